"""The cases in parity/, with minigrad in the Python that `--child-python` names, which needs no PyTorch."""

import pickle
import subprocess
import sys
from pathlib import Path

import pytest
import torch
from test_parity import CASES

from reference.core.compare import differences
from reference.core.known import excuses_node, known_differences
from reference.testing import outcome

CHILD = """
import pickle, sys, minigrad
from reference.testing import outcome
cases = pickle.load(sys.stdin.buffer)
with open(sys.argv[1], "wb") as file:
    pickle.dump({name: outcome(case, minigrad, graphs=True) for name, case in cases.items()}, file)
"""


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.skipif("not config.getoption('--child-python')", reason="test_parity.py covers this Python")
def test_parity_cases(tmp_path):
    cases, answers = {case.id: case.values[0] for case in CASES}, tmp_path / "answers.pickle"
    subprocess.run(
        [sys.executable, "-c", CHILD, answers], input=pickle.dumps(cases), cwd=Path(__file__).parent, check=True
    )
    actual = pickle.loads(answers.read_bytes())
    expected = {name: outcome(case, torch, graphs=True) for name, case in cases.items()}
    found = differences(expected, actual, "cases", excuses_node(known_differences("minigrad")))
    assert "\n".join(map(str, found)) == ""
