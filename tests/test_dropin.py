"""`python -m minigrad SCRIPT` is `python SCRIPT`, but for what `torch` means."""

import subprocess
import sys
import zipapp

import pytest


def run(*args, cwd):
    done = subprocess.run([sys.executable, *args], cwd=cwd, capture_output=True, encoding="utf-8", timeout=120)
    return done.returncode, done.stdout, done.stderr


SCRIPTS = {
    "argv and path": "import sys, neighbour\nprint(sys.argv, sys.path[0], __name__, __file__, neighbour.VALUE)",
    "exit status": "import sys\nsys.exit(7)",
    "exit message": "raise SystemExit('stop')",
    "traceback": "def inner():\n    raise KeyError('é')\ntry:\n    inner()\nexcept KeyError:\n    1 / 0",
    "syntax error": "x = (1,\n",
    "interrupt": "raise KeyboardInterrupt",
    "pickled class": "import pickle\nclass A: pass\nprint(type(pickle.loads(pickle.dumps(A()))))",
    "bom and crlf": "\ufeffprint('é')\r\nprint(2)\r\n",
}


@pytest.mark.parametrize("name", SCRIPTS)
def test_runs_as_python_does(name, tmp_path):
    folder = tmp_path / "mes exercices é"
    folder.mkdir()
    (folder / "neighbour.py").write_text("VALUE = 3")
    (folder / "script.py").write_bytes(SCRIPTS[name].encode())
    command = ["mes exercices é/script.py", "--help", "--", "two words"]
    assert run("-m", "minigrad", *command, cwd=tmp_path) == run(*command, cwd=tmp_path)


IMPORTS = """
import torch, torch.nn.functional as F, torch.onnx, torch.functional, torch.backends.cudnn as cudnn
from torch.autograd.gradcheck import gradcheck
from torch.nn.modules.module import Module
from torch.utils.data.dataloader import DataLoader
from torch.utils.tensorboard import SummaryWriter
import importlib.metadata, sys, minigrad
assert torch is minigrad and Module is minigrad.nn.Module and F is minigrad.nn.functional
assert callable(torch.autograd.gradcheck) and "torch._C" not in sys.modules
print(importlib.metadata.version("torch"))
import torch.nested
"""


@pytest.mark.parametrize(
    "launch", [["-m", "minigrad", "script.py"], ["-c", "import minigrad; minigrad.install(); import script"]]
)
def test_torch_and_its_submodules_stand_for_minigrad(launch, tmp_path):
    (tmp_path / "script.py").write_text(IMPORTS)
    status, out, err = run(*launch, cwd=tmp_path)
    assert (status, out) == (1, "2.13.0+minigrad\n"), err
    assert err.endswith("No module named 'torch.nested': minigrad does not have it\n")


@pytest.mark.parametrize("target", ["app", "app.pyz"])
def test_runs_a_folder_or_a_zip(target, tmp_path):
    (tmp_path / "app").mkdir()
    (tmp_path / "app" / "neighbour.py").write_text("VALUE = 3")
    (tmp_path / "app" / "__main__.py").write_text(SCRIPTS["argv and path"])
    zipapp.create_archive(tmp_path / "app")
    assert run("-m", "minigrad", target, "-x", cwd=tmp_path) == run(target, "-x", cwd=tmp_path)


SPAWNS = """
import multiprocessing, torch
def double(x): return torch.__name__, x * 2
if __name__ == "__main__":
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        print(pool.apply(double, (torch.ones(2),)))
"""


def test_spawned_processes_use_minigrad_too(tmp_path):
    (tmp_path / "script.py").write_text(SPAWNS)
    assert run("-m", "minigrad", "script.py", cwd=tmp_path) == (0, "('minigrad', tensor([2., 2.]))\n", "")


def test_missing_script(tmp_path):
    status, _, err = run("-m", "minigrad", "absent.py", cwd=tmp_path)
    assert status == 2 and "absent.py" in err


def test_install_refuses_once_pytorch_is_loaded():
    import torch

    import minigrad

    with pytest.raises(RuntimeError, match="restart the kernel"):
        minigrad.install()
    assert sys.modules["torch"] is torch


def test_import_loads_only_the_core(tmp_path):
    heavy = ["torch", "minigrad.nn", "minigrad.optim", "numpy.random"]
    code = f"import minigrad, sys; print([name for name in {heavy} if name in sys.modules])"
    assert run("-c", code, cwd=tmp_path) == (0, "[]\n", "")
