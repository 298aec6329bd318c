"""The playground's Python, and the lesson's exercises. The browser tests are in playground/tests."""

import json
import re
import subprocess
import sys
import textwrap

import pytest

from playground.documents import ENGINES, PROGRAMS, ROOT, lesson

LESSON = lesson((ROOT / "docs/lesson.md").read_text("utf-8"))
STARTER = (ROOT / "examples/engines/starter_engine.py").read_text("utf-8")
MENDED = STARTER.replace("grads[source] = ", "grads[source] = grads.get(source, 0.0) + ")
SOLUTIONS = {
    "return torch.cos(t**2)": "return 2 * t * torch.cos(t**2)",
    "return t * torch.exp(t)": "return (1 + t) * torch.exp(t)",
    "(300):\n    loss(w, b)": "(300):\n    optimizer.zero_grad()\n    loss(w, b)",
    "return grad\n": "return grad * torch.sigmoid(t)\n",
    "(self, 0), (other, 0)": "(self, other.number), (other, self.number)",
    "source.backward(grad + slope)": "source.backward(grad * slope)",
}

# A session takes over `import torch` and `__main__`, so it gets a process of its own.
SERVER = """
import json, sys
from playground.session import Session
sys.dont_write_bytecode = False
events = []
session = Session(events.append)
for line in sys.stdin:
    method, *args = json.loads(line)
    getattr(session, method)(*args)
    print(json.dumps(events), flush=True)
    events.clear()
"""


@pytest.fixture(scope="module")
def ask():
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", SERVER], cwd=ROOT, text=True, **pipes) as process:

        def ask(*request):
            print(json.dumps(request), file=process.stdin, flush=True)
            return json.loads(process.stdout.readline())

        yield ask


def printed(events):
    assert [event for event in events if event["type"] == "error"] == []
    return "".join(event["text"] for event in events if event["type"] == "out")


def test_nothing_outlives_its_program(ask):
    ask("run", ["import torch\nleft = torch.set_default_dtype(torch.float64), torch.set_grad_enabled(False)"])
    events = ask("run", ["import torch\n'left' in dir(), torch.ones(1).dtype, torch.is_grad_enabled()"])
    assert printed(events) == "(False, torch.float32, True)\n"


def test_cells_give_what_running_from_the_top_gives(ask):
    first, second = "n = 1; print('first')", "n += 1; n"
    assert printed(ask("run", [first])) == "first\n"
    assert printed(ask("run", [first, second])) == "2\n"
    assert printed(ask("run", [first, second])) == "first\n2\n"
    ask("run", [first, second, "n = 50; 1 / 0"])
    assert printed(ask("run", [first, second, "n"])) == "first\n2\n2\n"


@pytest.mark.parametrize(
    ("cells", "cell", "line", "message"),
    [
        (["import torch\n\ntorch.ones(2) + torch.ones(3)"], 0, 3, "RuntimeError: The size of tensor a"),
        (["x = 1\nif x\n    pass"], 0, 2, "SyntaxError: expected ':'"),
        (["x = 1\nreturn x"], 0, 2, "SyntaxError: 'return' outside function"),
        (["\nexec('1 +')"], 0, 2, "SyntaxError"),
        (["def f():\n    return 1 / 0", "\n\nf()"], 0, 2, "ZeroDivisionError"),
        (["def f():\n    f()\nf()"], 0, 2, "RecursionError"),
        (["", "raise SystemExit(3)"], 1, 1, "SystemExit: 3"),
        (["input()"], 0, 1, "EOFError"),
    ],
)
def test_an_error_names_the_users_line(ask, cells, cell, line, message):
    error = ask("run", cells)[-1]
    assert error["place"] == {"cell": cell, "line": line}
    assert message in error["message"]
    assert set(re.findall(r'File "(.*?)"', error["trace"])) <= {"main.py", "cell 1", "cell 2"}


def test_the_starter_engine_has_the_one_mistake_that_it_promises(ask):
    before, after = ask("grade", STARTER, 1)[-1], ask("grade", MENDED, 1)[-1]
    assert before["faults"][0]["name"] == "a value used twice"
    assert after["faults"] == []
    assert after["counts"]["passed"] > before["counts"]["passed"] > 0
    assert "not an engine" in ask("grade", "x = 1", 1)[-1]["message"]


def test_the_lesson_quotes_its_own_listing_and_its_exercises_check_themselves(ask):
    cells = list(LESSON["cells"].values())
    text = printed(ask("run", cells))
    quoted = re.search("```text\n(.*?)```", (ROOT / "docs/lesson.md").read_text("utf-8"), re.DOTALL)[1]
    assert textwrap.indent(quoted, "    ") in text
    assert re.findall("^(Right|Not yet)", text, re.MULTILINE) == ["Not yet"] * 5
    for blank, solution in SOLUTIONS.items():
        assert sum(blank in cell for cell in cells) == 1
        cells = [cell.replace(blank, solution) for cell in cells]
    assert re.findall("^(Right|Not yet)", printed(ask("run", cells)), re.MULTILINE) == ["Right"] * 5


def test_the_lesson_links_only_to_what_the_playground_has():
    links = re.findall(r'(?:href|src)="(.*?)"', "".join(LESSON["prose"]))
    assert links == ["#mlp_classifier", "#starter_engine"]
    assert all((ROOT / path).exists() for path in PROGRAMS | ENGINES)


def test_a_trace_may_free_nodes_in_the_browsers_way(ask):
    program = """
import torch
from minigrad.compat.deep_graphs import free_in_a_loop
from minigrad.core.graph import Node

Node.__del__ = free_in_a_loop
w = torch.ones(2, requires_grad=True)
print(torch.compiler.explain(lambda: torch.autograd.grad((w * w).sum(), w))().reason)
"""
    assert printed(ask("run", [program])) == "None\n"
