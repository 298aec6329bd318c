"""The wheel, installed outside the checkout beside NumPy alone, as a stranger would have it."""

import os
import shutil
import subprocess
import sys
import venv
from pathlib import Path

import numpy
import pytest

ROOT = Path(__file__).parent.parent


@pytest.fixture(scope="module")
def python(tmp_path_factory):
    folder = tmp_path_factory.mktemp("install")
    source = shutil.copytree(ROOT, folder / "source", ignore=shutil.ignore_patterns(".*", "build", "*.egg-info", "out"))
    venv.create(folder / "env", symlinks=True)
    executable = folder / "env/bin/python"
    (site,) = (folder / "env").glob("lib/*/site-packages")
    install = ["install", "--quiet", "--no-deps", "--no-build-isolation", "--no-compile", "--target", site, source]
    subprocess.run([sys.executable, "-m", "pip", *install], check=True)
    for part in Path(numpy.__file__).parent.parent.glob("numpy*"):
        (site / part.name).symlink_to(part)
    return executable


def run(*command):
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    return subprocess.run(command, cwd=ROOT.anchor, env=environment, capture_output=True, text=True)


def test_with_numpy_alone(python):
    assert "No module named 'torch'" in run(python, "-c", "import torch").stderr
    trained = run(python, "-m", "minigrad", ROOT / "examples/linear_regression.py")
    assert (trained.returncode, trained.stderr) == (0, "") and "loss after" in trained.stdout
    suite = run(python, "-m", "reference")
    assert suite.returncode == 2 and suite.stderr.count("\n") == 1 and "[reference]" in suite.stderr
    for package in "minigrad", "reference":
        assert "0.1.0" in run(python, "-m", package, "--version").stdout
        assert run(python, "-m", package, "--help").stdout.startswith("usage:")


SCRIPT = """
from typing import assert_type

import minigrad as torch
import minigrad.nn.functional as F
from minigrad import nn
from minigrad.core.graph import Ops
from minigrad.utils.data import DataLoader, TensorDataset

class Net(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.layer = nn.Linear(3, 2)

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return F.relu(self.layer(x)).view(-1, 2)

torch.manual_seed(0)
model = Net().to(torch.device("cuda" if torch.cuda.is_available() else "cpu"))
optimizer = torch.optim.Adam(model.parameters(), lr=0.1)
schedule = torch.optim.lr_scheduler.StepLR(optimizer, 2)
for x, y in DataLoader(TensorDataset(torch.randn(4, 3), torch.zeros(4, dtype=torch.long)), batch_size=2):
    loss = F.cross_entropy(model(x), y) + 0.1 * (2 - torch.ones(2)).pow(2).sum(dim=0)
    loss.backward()
    optimizer.step()
with torch.no_grad():
    best: torch.Tensor = torch.rand(2, 2).max(1).values[0].float()
torch.save(model.state_dict(), "model.pt")

t = torch.ones(2, 2, requires_grad=True)
assert_type(t.max(), torch.Tensor)
assert_type(t.max(0).values, torch.Tensor)
assert_type(torch.min(t, axis=0, keepdims=True)[1], torch.Tensor)
assert_type(t.size(), torch.Size)
assert_type(t.size(0), int)
assert_type(t.var(), torch.Tensor)
assert_type(t.grad, torch.Tensor | None)
assert_type(t.grad_fn.name() if t.grad_fn else "", str)
assert_type(torch.where(t > 0, t, 0.0), torch.Tensor)
assert_type(torch.where(t.eq(other=1)), tuple[torch.Tensor, ...])
assert_type(t.nonzero(), torch.Tensor)
assert_type(torch.autograd.grad(t.sum(), t)[0], torch.Tensor)
assert_type(t.add_(1).clamp_(min=0).exp_().normal_().zero_().unsqueeze_(0), torch.Tensor)
assert_type(torch.add(t, t, alpha=2, out=best), torch.Tensor)
assert_type(t.sum(axis=0, keepdims=True).mean(0, keepdims=True), torch.Tensor)

wrong: str = torch.sin(best).mean()  # wrong
torch.sine(best)  # wrong
t.sum(dims=0)  # wrong
t.sum(axis="rows")  # wrong
t.var(correction="none")  # wrong
t.clamp_(low=0)  # wrong
torch.sin(t, out=3)  # wrong
torch.mm(t)  # wrong

def derivative(xp: Ops, x: torch.Tensor) -> None:
    xp.cos(x)
    xp.coz(x)  # wrong
"""


def test_a_users_script_type_checks(python, tmp_path):
    (tmp_path / "script.py").write_text(SCRIPT)
    options = ["--strict", "--allow-any-generics", "--python-executable", python, "--cache-dir", tmp_path / "cache"]
    report = run(sys.executable, "-m", "mypy", *options, tmp_path / "script.py").stdout
    found = {int(line.rpartition("script.py:")[2].split(":")[0]) for line in report.splitlines() if ": error: " in line}
    assert found == {number for number, line in enumerate(SCRIPT.splitlines(), 1) if line.endswith("# wrong")}, report
