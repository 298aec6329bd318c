"""The real libraries give PyTorch's results. `make test` runs two of them, and `make test-libraries` all."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from tests.libraries.comparing import faults, results

ROOT = Path(__file__).parents[2]
QUICK = "vision weights examples"


def output(*command):
    return subprocess.run(command, capture_output=True, text=True, check=True).stdout.strip()


@pytest.fixture
def standin(request):
    if python := request.config.getoption("--libraries-python"):
        return python
    pytest.skip("run by `make test-libraries`")


def test_torchvision_and_safetensors_under_the_launcher(tmp_path):
    ours = results([sys.executable, "-m", "minigrad"], QUICK, tmp_path / "ours")
    assert not "\n".join(faults(ours, results([sys.executable], QUICK, tmp_path / "theirs")))


@pytest.mark.parametrize("names", ["language", "vision_models", "tools", "programs", QUICK])
def test_libraries_on_the_standin(names, standin, tmp_path):
    libraries = output(standin, "-c", "import sysconfig; print(sysconfig.get_path('purelib'))")
    theirs = results([sys.executable], names, tmp_path / "theirs", LIBRARIES=libraries)
    assert not "\n".join(faults(results([standin], names, tmp_path / "ours"), theirs))


def test_pip_is_content_without_pytorch(standin):
    assert "Version: 2.13.0+minigrad" in output(standin, "-m", "pip", "show", "torch")
    output(standin, "-m", "pip", "check")


@pytest.mark.parametrize("first", ["import torch", "import torch.nn.functional", "from torch.cuda import amp"])
def test_the_standin_hands_over(first, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(ROOT / "standin"), prepend=":")
    code = f"{first}; import torch, minigrad; minigrad.install(); print(torch is minigrad, torch.nn.Linear)"
    assert output(sys.executable, "-c", code) == "True <class 'torch.nn.modules.linear.Linear'>"


def test_what_needs_the_compiled_part_says_so():
    code = """
import pytest, torch, torchvision
with pytest.raises(RuntimeError, match="C\\\\+\\\\+ ops"):
    torchvision.ops.nms(torch.ones(1, 4), torch.ones(1), 0.5)
with pytest.raises(RuntimeError, match="image extension|compiled part of torchvision"):
    torchvision.io.decode_image("cat.png")
"""
    output(sys.executable, "-m", "minigrad", "-c", code)


@pytest.mark.parametrize(
    "wrong", [np.array([1.0, 2.001]), np.array([1, 2]), np.array([1.0]), np.array([1, np.nan]), [1.0, 2.0], None]
)
def test_the_comparison_can_fail(wrong):
    ours, theirs = ({("file", "job"): ("returned", {"key": [value]})} for value in (wrong, np.array([1.0, 2.0])))
    assert list(faults(("+minigrad", ours), ("+cpu", theirs)))
    assert not list(faults(("+minigrad", theirs), ("+cpu", theirs)))
