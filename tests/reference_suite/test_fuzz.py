"""`fuzz` finds and shrinks planted faults, gets past conventions and accepted findings, and reports nothing false."""

from dataclasses import replace
from pathlib import Path

import pytest

from reference.__main__ import main
from reference.core.compare import differences
from reference.core.known import KnownDifference
from reference.core.verdict import FAULT, PASSED
from reference.fuzz import fuzz
from reference.fuzz.failures import is_rounding
from reference.probing.answers import Answer
from reference.probing.judge import Judge, Verdict
from reference.probing.runners import Here
from tests import faulty
from tests.reference_suite.test_grade import TEACHING, edited, shown


@pytest.mark.parametrize(
    "fault", ["overwritten_gradients", "missing_unbroadcast", "wrong_second_derivative", "view_that_copies"]
)
def test_it_finds_the_fault_and_shrinks_it(fault):
    judge = Judge(Here(engine := faulty.engine(fault)))
    script = judge.reproduction(fuzz(judge, 100).fault)
    assert len([line for line in script.splitlines() if not line.startswith("#")]) <= 7, script
    assert shown(script) != shown(script.replace(engine, "minigrad")), script


def test_it_shrinks_a_fault_that_only_a_combination_shows_past_one_that_is_accepted():
    source = (
        TEACHING
        + "\nTensor.sin = lambda x, sin=Tensor.sin: sin(x) * (1.01 if x.inputs else 1)\nTensor.cos = Tensor.exp"
    )
    search = fuzz(
        Judge(Here("written", None, source), accepted=[KnownDifference("", "", "", entries=["grade:cos"])]), 500
    )
    assert search.programs and search.shrinks
    leaf, *middle, sine, _ = search.fault.program.splitlines()
    assert "torch.tensor" in leaf and len(middle) <= 2 and ".sin()" in sine


def test_it_finds_a_fault_that_needs_an_unused_branch():
    counting = "        for source, _ in inputs:\n            source.users = getattr(source, 'users', 0) + 1\n"
    source = edited(TEACHING, "        self.grad: Tensor | None = None\n", f"        self.grad = None\n{counting}")
    dead = "sum(each is node for other in self._history() for each, _ in other.inputs) < getattr(node, 'users', 0)"
    source = edited(source, "grads.pop(node)", f"grads.pop(node) * (not (node.inputs and {dead}))")
    twice = [KnownDifference("", "", "", entries=["grade:*two passes*", "grade:abs"])]
    assert fuzz(Judge(Here("written", None, source), accepted=twice), 300).fault


@pytest.mark.parametrize(
    ("engine", "programs"),
    [("minigrad", 100), ("examples.engines.scalar_engine", 50), ("tests.small_engines.contexts", 50)],
)
def test_it_finds_nothing_in_a_correct_engine(engine, programs):
    search = fuzz(judge := Judge(Here(engine)), programs)
    assert search.fault is None, judge.reproduction(search.fault)
    assert search.outcomes[PASSED] > 0.7 * programs


def test_the_command_names_what_to_accept_and_then_goes_on(tmp_path, capsys):
    command = ["fuzz", "--engine", str(Path(__file__).parents[1] / "small_engines/closures.py"), "--programs", "20"]
    assert main(command) == 1
    name = capsys.readouterr().out.rpartition(": ")[2].strip()
    assert name == "two passes through a shared result"
    (tmp_path / "accepted.txt").write_bytes(f"\ufeff# known\r\n{name}  # for later\r\n".encode())
    assert main([*command, "--accept", str(tmp_path / "accepted.txt")]) == 0


@pytest.mark.parametrize(
    ("last", "excused"), [("(t2 - t0).sign()", True), ("t2 * 2", False), ("(t0 - t0).sign()", False)]
)
def test_only_an_answer_that_rounding_decides_is_excused(last, excused):
    lines = ["t0 = torch.tensor(3.0)", "t1 = t0.log()", "t2 = t1.exp()", f"t3 = {last}", "print(t3)"]
    right = Answer("\n".join(lines)).values[-1]
    (difference,) = differences(right, replace(right, values=right.values + 1))
    assert is_rounding(Verdict(FAULT, lines, "values", difference)) == excused
