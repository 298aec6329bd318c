"""`grade` finds planted faults, tells them from conventions and gaps, and survives broken engines."""

import contextlib
import importlib
import io
import json
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

import minigrad
from reference.__main__ import main
from reference.core.compare import differences
from reference.core.known import KnownDifference
from reference.core.observe import Raised, tensor_values
from reference.core.verdict import ACCEPTED, FAULT, GAP, PASSED, Options
from reference.grade import grade, grade_source
from reference.grade.cases import record
from reference.grade.recorded import LEVELS, cases_at
from reference.grade.scoring import score
from reference.probing.answers import Answer, from_json
from reference.probing.conventions import REFUSED
from reference.probing.execution import statements
from reference.probing.judge import Judge
from reference.probing.runners import Here, Sandbox
from tests import faulty

ROOT = Path(__file__).parents[2]
TEACHING = (ROOT / "examples/engines/scalar_engine.py").read_text()
CLOSURES, ARRAYS, CONTEXTS = (
    (ROOT / f"tests/small_engines/{name}.py").read_text() for name in ("closures", "arrays", "contexts")
)


def edited(source, old, new):
    assert old in source
    return source.replace(old, new)


def graded(source, levels=LEVELS, **settings):
    """Without the tracing that stops a loop, which is slow."""
    return grade(Here("written", None, source), levels, **settings)


def names(report, status):
    return {result.name for result in report.results if result.verdict.status == status}


def heads(report):
    return [fault.first.name for fault in report.faults]


def shown(script):
    output = io.StringIO()
    try:
        with contextlib.redirect_stdout(output):
            exec(script, {})
    except RuntimeError:
        return "an error"
    return output.getvalue()


@pytest.mark.parametrize("level", LEVELS)
def test_the_recorded_answers_are_pytorchs(level):
    """After changing the cases, run `python -m reference.grade.cases`."""
    fresh = json.loads(record(level), object_hook=from_json)
    assert [name for name, _ in fresh] == [case.name for case in cases_at(level)]
    for (name, answers), case in zip(fresh, cases_at(level)):
        assert [answer.program for answer in answers] == [answer.program for answer in case.answers]
        for new, old in zip(answers, case.answers):
            assert not list(differences([new.values, new.others], [old.values, old.others])), new.program
            np.testing.assert_allclose(new.slopes, old.slopes, atol=1e-5)
            meant = new.program.endswith(REFUSED) or name == "overwriting a saved value"
            assert isinstance(new.values[-1], Raised) == meant, new.program
            assert meant or len(new.values) == len(statements(new.program))


@pytest.mark.parametrize("fault", faulty.FAULTS)
def test_a_planted_fault_is_named_first_and_reproduced(fault):
    engine = faulty.engine(fault)
    judge = Judge(Here(engine))
    results = score(judge, (case for level in LEVELS for case in cases_at(level)))
    first = next(result for result in results if result.verdict.status == FAULT)
    assert first.name == faulty.FAULTS[fault].case
    script = judge.reproduction(first.verdict)
    assert len([line for line in script.splitlines() if not line.startswith("#")]) <= 9, script
    assert shown(script) != shown(script.replace(engine, "minigrad")), script


def test_planting_a_fault_leaves_minigrad_whole():
    copy = importlib.import_module(faulty.engine("swapped_subtraction"))
    assert ((5 - copy.tensor(2.0)).item(), (5 - minigrad.tensor(2.0)).item()) == (-3, 3)


def test_minigrad_passes_every_case_with_no_convention():
    report = grade(Here("minigrad"))
    assert (set(report.counts()), report.conventions) == ({PASSED}, {}), str(report)


def test_the_teaching_engine_completes_the_first_level_and_lacks_the_rest():
    report = graded(TEACHING)
    assert (set(report.counts(1)), set(report.counts(5)), report.status) == ({PASSED}, {GAP}, 0)


def test_a_first_engine_hears_of_its_two_bugs_and_of_nothing_false():
    report = graded(CLOSURES)
    assert heads(report) == ["two passes through a shared result", "a long chain"]
    assert "# PyTorch: 14.\n# engine:  20." in report.faults[0].reproduction
    assert {"tensor exponent", "reflected subtraction", "exp", "a step under no_grad"} <= names(report, GAP)


@pytest.mark.parametrize(
    ("source", "conventions", "passed"),
    [
        (ARRAYS, {"plain-numbers", "numpy"}, {"broadcasting", "matmul", "tanh", "repeated indices"}),
        (CONTEXTS, {"scalars", "fresh-gradients", "subgradients", "defaults"}, {"relu", "matmul", "sum"}),
    ],
    ids=["arrays", "contexts"],
)
def test_a_sound_engine_has_conventions_and_gaps_but_no_fault(source, conventions, passed):
    report = graded(source)
    assert report.status == 0, str(report)
    assert conventions <= report.conventions.keys() and passed <= names(report, PASSED)


BENEATH = {  # one bug, in an engine with many conventions
    "a slope of 2 at the kink": ("(self.saved[0] >= 0)", "((self.saved[0] >= 0) * 1 + (self.saved[0] == 0))", "relu"),
    "no transpose": ("self.saved[0].T @ grad", "self.saved[0].reshape(self.saved[0].shape[::-1]) @ grad", "matmul"),
    "no unbroadcast of ones": ("if size == 1)", "if size == 1 and axis)", "broadcasting"),
    "swapped factors": ("self.saved[1], grad * self.saved[0]", "self.saved[0], grad * self.saved[1]", "multiplication"),
}


@pytest.mark.parametrize(("old", "new", "name"), BENEATH.values(), ids=BENEATH)
def test_a_bug_beneath_the_conventions_is_one_fault_under_its_own_name(old, new, name):
    assert heads(graded(edited(CONTEXTS, old, new), [2])) == [name]


def test_a_forbidden_convention_is_one_fault_and_hides_no_other():
    source = edited(CONTEXTS, *BENEATH["no transpose"][:2])
    report = graded(source, [1, 2], options=Options(forbid=["scalars"]))
    assert heads(report) == ["making a tensor", "matmul"] and "--allow scalars" in str(report)


@pytest.mark.parametrize(
    ("options", "status"), [(Options(), 1), (Options(allow=["subgradients"]), 0), (Options(False), 0)]
)
def test_an_engine_with_grad_fn_is_held_to_pytorchs_conventions_unless_told(options, status):
    judge = Judge(Here(faulty.engine("wrong_tie_in_max")), options)
    results = score(judge, [case for case in cases_at(2) if case.name == "ties in max"])
    assert any(result.verdict.status == FAULT for result in results) == status


def test_a_typo_is_a_fault_with_its_line_and_spoils_what_calls_it():
    source = edited(TEACHING, "math.tanh(self.value)", "math.tanh(self.valeu)")
    line = source[: source.index("valeu")].count("\n") + 1
    report = graded(source, [1])
    assert f"Fault 1: tanh (level 1): raises AttributeError at written.py:{line} in tanh" in str(report)
    assert heads(report) == ["tanh"] and "sigmoid" in {echo.name for echo in report.faults[0].echoes}


def test_a_second_fault_is_not_filed_under_the_first(monkeypatch):
    module = importlib.import_module(faulty.engine("wrong_tie_in_max"))
    total = module.Tensor.sum
    monkeypatch.setattr(module.Tensor, "sum", lambda x, *dims, **options: total(x, *dims, **options) * 1.5)
    report = grade(Here(module.__name__), [2])
    assert heads(report)[:2] == ["sum", "ties in max"] and len(report.faults[0].echoes) > 200


def test_accepting_a_fault_accepts_what_it_spoils():
    source = edited(TEACHING, "1 - result**2", "1 - result")
    report = graded(source, [1], accepted=[KnownDifference("", "", "", entries=["grade:tanh"])])
    assert report.status == 0 and {"tanh", "sigmoid"} <= names(report, ACCEPTED)


def test_a_functional_engine_needs_no_tensors():
    report = grade(Here("tests.small_engines.functional"), [1])
    assert heads(report) == ["cos"] and {"sin", "a long chain", "a value used twice"} <= names(report, PASSED)
    assert float(shown(report.faults[0].reproduction)) == pytest.approx(np.sin(-0.75))


def test_a_name_that_a_star_import_lacks_is_missing():
    report = graded("from tests.small_engines.contexts import *", [5])
    assert set(report.counts()) == {GAP}


def test_a_fault_that_needs_an_earlier_print_keeps_it():
    source = TEACHING + "\ndef tolist(x):\n    x.inputs = x.inputs[:1]\n    return x.value\nTensor.tolist = tolist"
    (fault,) = (report := graded(source, [1])).faults
    assert "print(out)\nout.backward()" in fault.reproduction and "once a result has been read" in str(report)


@pytest.mark.parametrize(
    ("source", "status", "message"),
    [
        (
            TEACHING + "\ndef no(self): raise NotImplementedError\nTensor.backward = no",
            1,
            "No gradient could be checked",
        ),
        (TEACHING + "\nTensor.backward = lambda self: None", 1, "Wrong: backward"),
        ("class Value:\n    def __init__(self, x): self.secret = x\n    def backward(self): pass", 2, "`tolist()`"),
        ("def tensor(label, value): pass", 2, "no tensor can be made"),
        ("def tensor(:", 2, "SyntaxError"),
        ("x = 1\n1 / 0", 2, "my_engine.py:2"),
        ("exit()", 2, "SystemExit"),
        ("", 2, "has no function `tensor`"),
        ("while True: pass", 2, "still running"),
        (TEACHING + "\ndef sin(self):\n    while True: pass\nTensor.sin = sin", 1, "sin (level 1): hangs"),
        ("\ufeff" + TEACHING.replace("\n", "\r\n") + "\nprint('noise')", 0, "Nothing is wrong"),
    ],
    ids=range(11),
)
def test_source_is_graded_in_this_process(source, status, message, capsys, monkeypatch):
    monkeypatch.setattr("reference.grade.cases_at", lambda level: cases_at(level)[:55])
    report = grade_source(source, [1], timeout=0.5)
    assert report.status == status and message in str(report), str(report)
    assert json.dumps(report.to_dict()) and not capsys.readouterr().out and "my_engine" not in sys.modules


def test_the_command_needs_numpy_alone_and_prints_a_reproduction_that_runs(tmp_path):
    path = tmp_path / "é 1.py"
    path.write_text(edited(TEACHING, "self**-1 * other", "self / other"), "utf-8-sig")
    blocked = "import sys; sys.modules.update(dict.fromkeys('torch minigrad rich jinja2 hypothesis'.split()))"
    command = [sys.executable, "-c", f"{blocked}; from reference.__main__ import main; sys.exit(main())", "grade", path]
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    heading, script, *_ = done.stdout.split("\n\n")
    assert (done.returncode, heading) == (1, "Fault 1: reflected division (level 1): wrong result"), done.stderr
    done = subprocess.run([sys.executable, "-c", script], cwd=ROOT, capture_output=True, text=True, check=True)
    assert float(done.stdout) == pytest.approx(1 / 3)


@pytest.mark.parametrize(
    ("body", "reason"), [("all(iter(lambda: True, 0))", "hang"), ("os._exit(9)", "crash"), ("input()", "error")]
)
def test_an_operation_that_never_returns_costs_only_its_own_cases(tmp_path, body, reason):
    (tmp_path / "written.py").write_text(f"{TEACHING}\nimport os\nTensor.sin = lambda x: {body}")
    report = grade(str(tmp_path / "written.py"), [1], timeout=2)
    (fault,) = report.faults
    assert (fault.first.name, fault.first.verdict.reason) == ("sin", reason)
    assert {result.name for result in report.results if result.verdict.status != PASSED} == {"sin"}


def test_an_engine_that_dies_at_import_is_not_graded(tmp_path, capsys):
    (tmp_path / "written.py").write_text("import os; os._exit(3)")
    assert main(["grade", str(tmp_path / "written.py")]) == 2
    assert "exited with status 3" in capsys.readouterr().err


def test_the_reproduction_runs_for_a_submodule_that_a_star_import_leaves_out(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    source = "from minigrad import *\nimport minigrad\nminigrad.optim.SGD.step = lambda self: None"
    (tmp_path / "idle_engine.py").write_text(source)
    program = "x = torch.ones(1, requires_grad=True)\nx.sum().backward()\ntorch.optim.SGD([x], 1.0).step()\nprint(x)"
    with contextlib.closing(Sandbox("idle_engine", 10)) as runner:
        judge = Judge(runner)
        script = judge.reproduction(judge.verdict(Answer(program)))
    done = subprocess.run([sys.executable, "-c", script], cwd=tmp_path, capture_output=True, text=True)
    assert done.stdout == "[1.0]\n", done.stderr


OTHER_MEANINGS = {
    "a keyword that vanishes": ("keepdims=False):", "keepdims=False, **ignored):"),
    "a flag in place of a gradient": ("def backward(self):", "def backward(self, verbose=False):"),
    "a reduction that keeps its dim": (
        "    def backward(",
        "    def argmax(self, axis):\n        return Array(self.data.argmax(axis, keepdims=True))\n\n    def backward(",
    ),
    "a namesake": (
        "    def backward(",
        "    def expand(self, dim, n):\n        return Array(np.stack([self.data] * n, dim))\n\n    def backward(",
    ),
    "equality of the whole": (
        "    def backward(",
        "    __hash__ = object.__hash__\n    __eq__ = lambda self, other: self is other\n\n    def backward(",
    ),
    "a method for an attribute": ("    def backward(", "    ndim = lambda self: self.data.ndim\n\n    def backward("),
    "requires_grad on leaves alone": (
        "    return Array(data)\n",
        "    Array.requires_grad, leaf = False, Array(data)\n    leaf.requires_grad = requires_grad\n    return leaf\n",
    ),
    "flat storage": (
        "    def backward(",
        "    def tolist(self):\n        return self.data.ravel().tolist()\n\n    def backward(",
    ),
}


@pytest.mark.parametrize(("old", "new"), OTHER_MEANINGS.values(), ids=OTHER_MEANINGS)
def test_another_interface_is_no_fault(old, new):
    assert heads(graded(edited(ARRAYS, old, new), [2])) == []


@pytest.mark.parametrize(
    "fields",
    [
        {"data": [1.0, 2.0, 3.0, 4.0, 5.0, 6.0], "shape": (2, 3)},
        {"data": [1.0, 4.0, 2.0, 5.0, 3.0, 6.0], "shape": (2, 3), "strides": (1, 2)},
        {"data": [1.0, 2.0, 3.0, 4.0, 5.0, 6.0], "shape": (2, 3), "strides": (24, 8)},
        {"data": np.array([[1.0, 2.0, 3.0], [4.0, 5.0, 6.0]], object)},
        {"data": [[SimpleNamespace(value=3.0 * row + column) for column in (1, 2, 3)] for row in (0, 1)]},
    ],
    ids=["flat", "strided", "strides in bytes", "objects", "scalars"],
)
def test_numbers_are_read_however_they_are_stored(fields):
    assert tensor_values(SimpleNamespace(**fields)).tolist() == [[1, 2, 3], [4, 5, 6]]


def test_the_tensor_class_may_have_any_name():
    source = edited(ARRAYS, "def tensor(", "def unused(")
    assert graded(source, [1]).counts() == graded(ARRAYS, [1]).counts()


def test_a_backward_that_always_refuses_does_not_pass_by_refusing_misuse():
    source = edited(ARRAYS, "        pending = {", "        raise RuntimeError('not supported')\n        pending = {")
    assert graded(source, [2]).status == 1


def test_an_engine_of_vectors_lacks_matrices():
    source = edited(ARRAYS, "np.array(data, dtype=float)", "np.array(data, dtype=float).reshape(np.shape(data)[:1])")
    report = graded(source, [2])
    assert report.status == 0 and "tensors with two dimensions" in str(report)
