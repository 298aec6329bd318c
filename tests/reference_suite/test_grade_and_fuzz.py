"""`grade` and `fuzz` find planted faults, say nothing against correct engines, and survive broken ones."""

import contextlib
import functools
import importlib
import io
import multiprocessing
import subprocess
import sys
from pathlib import Path

import pytest
import torch

import minigrad
from reference.__main__ import main
from reference.compare import Raised
from reference.fuzz import fuzz
from reference.fuzz.failures import is_rounding
from reference.fuzz.search import Search
from reference.grade import NUMBERS, grade
from reference.grade.cases import cases
from reference.grade.scoring import faults, score
from reference.probing.execution import execute, statements
from reference.probing.judge import MISSING, PASSED, REFUSED, WRONG, Judge, Verdict
from tests import faulty

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
ROOT = Path(__file__).parents[2]
TEACHING = "examples.engines.scalar_engine"


class QuickJudge(Judge):
    """Saves a process for an engine that is known neither to hang nor to crash."""

    def __init__(self, engine):
        self.module = importlib.import_module(engine)
        super().__init__(engine, timeout=0)

    def run(self, program, grace=0):
        return list(execute(program, self.module))


@functools.cache
def all_cases():
    return [(level, case) for level in NUMBERS for case in cases(level)]


def names(results, status):
    return {result.name for result in results if result.verdict.status == status}


def shown(script):
    output = io.StringIO()
    try:
        with contextlib.redirect_stdout(output):
            exec(script, {})
    except RuntimeError:
        return "an error"
    return output.getvalue()


def assert_reproduces(verdict, engine, most_lines):
    """The script shows one thing on the faulty engine and another on the sound one that it was copied from."""
    script = verdict.reproduction(engine)
    assert len([line for line in script.splitlines() if not line.startswith("#")]) <= most_lines, script
    assert shown(script) != shown(verdict.reproduction("minigrad")), script


@pytest.fixture
def write_engine(tmp_path, monkeypatch):
    """An engine that starts as the teaching one."""
    monkeypatch.syspath_prepend(tmp_path)

    def write(source):
        (tmp_path / "written.py").write_text(f"import os\nfrom {TEACHING} import *\n{source}\n")
        return "written"

    return write


@pytest.mark.parametrize("fault", faulty.FAULTS)
def test_grade_names_the_fault_first_and_reproduces_it(fault):
    engine = faulty.engine(fault)
    first = next(result for result in score(QuickJudge(engine), all_cases()) if result.verdict.status == WRONG)
    assert first.name == faulty.FAULTS[fault].case
    assert_reproduces(first.verdict, engine, most_lines=9)


def test_planting_a_fault_leaves_minigrad_whole():
    copy = importlib.import_module(faulty.engine("swapped_subtraction"))
    assert ((5 - copy.tensor(2.0)).item(), (5 - minigrad.tensor(2.0)).item()) == (-3, 3)


@pytest.mark.parametrize("engine", ["torch", "minigrad"])
def test_a_complete_engine_passes_every_case(engine):
    results = list(score(QuickJudge(engine), all_cases()))
    assert [(result.name, result.verdict) for result in results if result.verdict.status != PASSED] == []


def test_pytorch_raises_only_where_a_case_means_it_to():
    for _, case in all_cases():
        for program in case.programs:
            steps = list(execute(program, torch))
            meant = program.endswith(REFUSED) or case.name == "overwriting a saved value"
            assert (len(steps), isinstance(steps[-1].value, Raised)) == (len(statements(program)), meant), program


def test_the_teaching_engine_completes_the_first_level_and_lacks_the_rest():
    results = list(score(QuickJudge(TEACHING), all_cases()))
    assert {result.verdict.status for result in results if result.level == 1} == {PASSED}
    assert {result.verdict.status for result in results if result.level > 2} == {MISSING}
    assert not names(results, WRONG)


def test_a_first_engine_hears_of_its_stack_overflow_and_of_nothing_false():
    results = list(score(QuickJudge("tests.small_engines.closures"), all_cases()))
    assert names(results, WRONG) == {"a long chain"}
    assert {"tensor exponent", "reflected subtraction", "exp", "misuse", "a step under no_grad"} <= names(
        results, MISSING
    )
    assert {"addition", "division", "a value used twice"} <= names(results, PASSED)


def test_a_partial_array_engine_is_missing_much_and_wrong_in_nothing():
    results = list(score(QuickJudge("tests.small_engines.arrays"), all_cases()))
    assert not names(results, WRONG)
    assert {"broadcasting", "matmul", "tanh", "repeated indices"} <= names(results, PASSED)
    assert {"dim=", "keepdim=", "__iadd__"} <= {result.verdict.reason for result in results}


def test_cases_spoiled_by_one_fault_are_filed_under_it_and_a_second_fault_is_not(monkeypatch):
    judge = QuickJudge(faulty.engine("wrong_tie_in_max"))
    total = judge.module.Tensor.sum
    monkeypatch.setattr(judge.module.Tensor, "sum", lambda x, *dims, **options: total(x, *dims, **options) * 1.5)
    found = faults(list(score(judge, [entry for entry in all_cases() if entry[0] == 2])))
    assert [fault.first.name for fault in found[:2]] == ["sum", "ties in max"]
    assert len(found[0].echoes) > 200


def test_the_command_prints_a_reproduction_that_runs(capsys):
    assert main(["grade", "--level", "1", "--engine", faulty.engine("swapped_division")]) == 1
    heading, script, *_ = capsys.readouterr().out.split("\n\n")
    assert heading == "Fault 1: reflected division (level 1): wrong result"
    assert "# PyTorch: 3." in script
    done = subprocess.run([sys.executable, "-c", script], cwd=ROOT, capture_output=True, text=True, check=True)
    assert float(done.stdout) == pytest.approx(1 / 3)


@pytest.mark.parametrize(
    ("body", "reason"), [("all(iter(lambda: True, 0))", "hang"), ("os._exit(9)", "crash"), ("exit(0)", "error")]
)
def test_an_operation_that_never_returns_costs_only_its_own_cases(write_engine, body, reason):
    results = grade(write_engine(f"Tensor.sin = lambda x: {body}"), [1], timeout=2)
    (fault,) = faults(results)
    assert (fault.first.name, fault.first.verdict.reason) == ("sin", reason)
    assert {result.name for result in results if result.verdict.status != PASSED} == {"sin"}
    assert not multiprocessing.active_children()


@pytest.mark.parametrize(
    ("source", "message"),
    [("1 / 0", "ZeroDivisionError"), ("os._exit(3)", "exit status 3"), ("del tensor", "has no function `tensor`")],
)
def test_an_engine_that_cannot_start_is_not_graded(write_engine, capsys, source, message):
    assert main(["grade", "--engine", write_engine(source)]) == 2
    assert message in capsys.readouterr().err


@pytest.mark.parametrize(
    "fault", ["overwritten_gradients", "missing_unbroadcast", "wrong_second_derivative", "view_that_copies"]
)
def test_fuzz_finds_the_fault_and_shrinks_it(fault):
    search = Search(QuickJudge(faulty.engine(fault)))
    search.run(100, 0, 10, lambda: None)
    assert_reproduces(search.fault, faulty.engine(fault), most_lines=7)


def test_fuzz_shrinks_a_fault_that_only_a_combination_shows(write_engine):
    engine = write_engine("Tensor.sin = lambda x, sin=Tensor.sin: sin(x) * (1.01 if x.inputs else 1)")
    search = fuzz(engine, programs=500)
    assert search.programs and search.shrinks
    leaf, *middle, sine, _ = search.fault.program.splitlines()
    assert "torch.tensor" in leaf and len(middle) <= 2 and ".sin()" in sine


@pytest.mark.parametrize(("engine", "programs"), [("torch", 30), ("minigrad", 200), (TEACHING, 100)])
def test_fuzz_finds_nothing_in_a_correct_engine(engine, programs):
    search = Search(QuickJudge(engine))
    search.run(programs, 0, 10, lambda: None)
    assert search.fault is None, search.fault.reproduction(engine)
    assert search.outcomes[PASSED] > 0.8 * programs


@pytest.mark.parametrize(
    ("last", "excused"), [("(t2 - t0).sign()", True), ("t2 * 2", False), ("(t0 - t0).sign()", False)]
)
def test_only_an_answer_that_rounding_decides_is_excused(last, excused):
    program = f"t0 = torch.tensor(3.0)\nt1 = t0.log()\nt2 = t1.exp()\nt3 = {last}\nprint(t3)"
    assert is_rounding(Verdict(WRONG, program, "values")) == excused


def test_the_reproduction_runs_for_a_submodule_that_a_star_import_leaves_out(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    source = "from minigrad import *\nimport minigrad\nminigrad.optim.SGD.step = lambda self: None"
    (tmp_path / "idle_engine.py").write_text(source)
    program = "x = torch.ones(1, requires_grad=True)\nx.sum().backward()\ntorch.optim.SGD([x], 1.0).step()\nprint(x)"
    with contextlib.closing(Judge("idle_engine", 10)) as judge:
        script = judge.verdict(program).reproduction("idle_engine")
    done = subprocess.run([sys.executable, "-c", script], cwd=tmp_path, capture_output=True, text=True)
    assert done.stdout == "[1.0]\n", done.stderr
