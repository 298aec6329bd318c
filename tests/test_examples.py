"""The training examples print the same on both engines, and learn what they set out to."""

import re
import runpy
import subprocess
import sys
from pathlib import Path

import pytest

EXAMPLES = Path(__file__).parents[1] / "examples"
NUMBER = re.compile(r"\d+\.\d+")
ADDRESS = re.compile(r" at 0x[0-9a-f]+")
LEARNED = {
    "mlp_classifier": r"test accuracy 0\.9",
    "digits_cnn": r"test accuracy 0\.9",
    "char_transformer": r"the house that jack built",
    "physics_informed": r"largest error 0\.00",
}


def assert_prints_the_same(script, capsys):
    """Run a script on both engines, and return minigrad's finished process."""
    runpy.run_path(str(script), run_name="__main__")
    expected = ADDRESS.sub("", capsys.readouterr().out)
    done = subprocess.run([sys.executable, "-m", "minigrad", script], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    printed = ADDRESS.sub("", done.stdout)
    assert NUMBER.sub("#", printed) == NUMBER.sub("#", expected)
    # A value may lie on the boundary between two printed ones, so the last digit may differ by one.
    for ours, theirs in zip(NUMBER.findall(printed), NUMBER.findall(expected)):
        assert int(ours.replace(".", "")) - int(theirs.replace(".", "")) in (-1, 0, 1), (ours, theirs)
    return done


@pytest.mark.parametrize("name", LEARNED)
def test_example_prints_the_same(name, capsys):
    done = assert_prints_the_same(EXAMPLES / f"{name}.py", capsys)
    assert done.stderr == ""
    assert re.search(LEARNED[name], done.stdout.splitlines()[-1])
