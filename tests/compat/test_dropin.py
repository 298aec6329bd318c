"""`python -m minigrad SCRIPT` is `python SCRIPT`, but for what `torch` means."""

import os
import subprocess
import sys
import zipapp
from pathlib import Path

import pytest


def run(*args, cwd, **options):
    command = [sys.executable, *args]
    done = subprocess.run(command, cwd=cwd, capture_output=True, encoding="utf-8", timeout=120, **options)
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


FACTS = "import sys; print(sys.argv, sys.path, __name__, globals().get('__file__'), __spec__ and __spec__.name)"
COMMANDS = {
    "module": ["-m", "package.facts", "-m", "--help"],
    "package": ["-mpackage", "x"],
    "module that fails": ["-m", "package.fails"],
    "missing module": ["-m", "absent"],
    "code": ["-c", FACTS, "-c", "--"],
    "attached code": ["-cimport sys; sys.exit(3)"],
    "input": ["-", "a", "--version"],
    "end of options": ["--", "package/facts.py", "a"],
}


@pytest.mark.parametrize("name", COMMANDS)
def test_takes_a_program_as_python_does(name, tmp_path):
    (tmp_path / "package").mkdir()
    for file, text in {"facts": FACTS, "__main__": FACTS, "fails": "1 / 0"}.items():
        (tmp_path / "package" / f"{file}.py").write_text(text)
    options = {"cwd": tmp_path, "input": FACTS}
    assert run("-m", "minigrad", *COMMANDS[name], **options) == run(*COMMANDS[name], **options)


@pytest.mark.parametrize("command", [[], ["-m"], ["-c"], ["-u", "script.py"]])
def test_a_wrong_command_shows_the_usage(command, tmp_path):
    status, _, err = run("-m", "minigrad", *command, cwd=tmp_path)
    assert status == 2 and err.startswith("usage:")


CHILDREN = """
import joblib, multiprocessing, os, subprocess, sys, torch

def engine(layer):
    import torch
    return torch.__name__ if type(layer) is torch.nn.Linear else "mixed"

if __name__ == "__main__":
    layer = torch.nn.Linear(1, 1)
    for method in sorted(set(multiprocessing.get_all_start_methods()) - {"loky"}):  # which joblib adds
        with multiprocessing.get_context(method).Pool(1) as pool:
            assert pool.apply(engine, [layer]) == "minigrad", method
    assert joblib.Parallel(2)([joblib.delayed(engine)(layer)]) == ["minigrad"]
    child = [sys.executable, "-c", "import torch.nn as nn, torch; print(torch.__name__)"]
    subprocess.run(child)
    subprocess.run(child, env={})
    subprocess.run([sys.executable, "-c", f"import os; os.execv({child[0]!r}, {child!r})"], env={"PYTHONPATH": "."})
    subprocess.run([sys.executable, "-c", "import importlib.metadata as m; print(m.version('torch'))"])
"""


def test_every_child_is_on_minigrad(tmp_path):
    (tmp_path / "script.py").write_text(CHILDREN)
    assert run("-m", "minigrad", "script.py", cwd=tmp_path) == (0, "minigrad\n" * 3 + "2.13.0+minigrad\n", "")


OWN_PATHS = """
import os, subprocess, sys
code = "import sys, torch; print(torch.__name__, any(each.endswith('my src') for each in sys.path))"
python = f'{sys.executable} -c "{code}"'
os.system(f"A='b c' PYTHONPATH='my src' {python}")
subprocess.run(f'cd . && export PYTHONPATH="my src"; {python}', shell=True)
subprocess.run(["env", "PYTHONPATH=my src", sys.executable, "-c", code])
os.system("echo PYTHONPATH=a '; PYTHONPATH=b'")
os.environ["PYTHONPATH"] = "my src"
os.system(python)
assert os.environ["PYTHONPATH"] == "my src"
del os.environ["PYTHONPATH"]
os.system(python)
os.execve(sys.executable, [sys.executable, "-c", code], {"PYTHONPATH": "my src"})
"""


def test_a_child_with_a_path_of_its_own_is_on_minigrad(tmp_path):
    (tmp_path / "script.py").write_text(OWN_PATHS)
    lines = [*["minigrad True"] * 3, "PYTHONPATH=a ; PYTHONPATH=b", "minigrad True", "minigrad False", "minigrad True"]
    assert run("-m", "minigrad", "script.py", cwd=tmp_path) == (0, "\n".join(lines) + "\n", "")


def test_a_child_starts_as_it_would_have(tmp_path):
    """With the user's own sitecustomize and import path, and without the cost of an import that it does not need."""
    (tmp_path / "sitecustomize.py").write_text("print('mine')")
    child = "import sys, sitecustomize; print(sitecustomize.__file__, sys.path, 'minigrad' in sys.modules)"
    command = ["-u", "-c", f"import subprocess, sys; subprocess.run([sys.executable, '-c', {child!r}])"]
    environment = os.environ | {"PYTHONPATH": os.pathsep.join([str(tmp_path), str(Path(__file__).parents[2])])}
    expected = run(*command, cwd=tmp_path, env=environment)
    assert expected[1].count("mine\n") == 2
    assert run("-u", "-m", "minigrad", *command[1:], cwd=tmp_path, env=environment) == expected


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
