"""The training examples print the same on both engines, and learn what they set out to."""

import re
import runpy
import subprocess
import sys
from pathlib import Path

import pytest

EXAMPLES = Path(__file__).parents[1] / "examples"
NUMBER = re.compile(r"\d+\.\d+")
LEARNED = {
    "mlp_classifier": r"test accuracy 0\.9",
    "digits_cnn": r"test accuracy 0\.9",
    "char_transformer": r"the house that jack built",
    "physics_informed": r"largest error 0\.00",
}


@pytest.mark.parametrize("name", LEARNED)
def test_example_prints_the_same(name, capsys):
    script = str(EXAMPLES / f"{name}.py")
    runpy.run_path(script, run_name="__main__")
    expected = capsys.readouterr().out
    done = subprocess.run([sys.executable, "-m", "minigrad", script], capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")
    assert re.search(LEARNED[name], done.stdout.splitlines()[-1])
    assert NUMBER.sub("#", done.stdout) == NUMBER.sub("#", expected)
    # A value may lie on the boundary between two printed ones, so the last digit may differ by one.
    for ours, theirs in zip(NUMBER.findall(done.stdout), NUMBER.findall(expected)):
        assert int(ours.replace(".", "")) - int(theirs.replace(".", "")) in (-1, 0, 1), (ours, theirs)
