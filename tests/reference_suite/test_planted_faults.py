"""`check` catches each planted fault in one ordinary script, and names the line, the variable and the node."""

from pathlib import Path

import pytest

from reference.check import check
from tests import faulty

SCRIPT = """\
import torch
from torch import nn

x = torch.tensor([1.5, 2.0, 3.0], requires_grad=True)
n = torch.tensor([2.0, 0.5, 1.0], requires_grad=True)
difference = 5 - x
quotient = 6 / x
power = x**n
power.sum().backward()
twice = x * x
twice.sum().backward()
x.grad = n.grad = None

row = torch.tensor([[1.0, 2.0, 3.0]], requires_grad=True)
table = torch.arange(6.0).reshape(2, 3) * row
table.sum().backward()
ties = torch.tensor([1.0, 4.0, 4.0], requires_grad=True)
best = ties.max()
best.backward()

base = torch.zeros(4)
square = base.view(2, 2)
square[0] = 7
copy = base.clone()
copy += 1
constant = x.detach()
with torch.no_grad():
    frozen = x * 2
spread = x.var()


def network(weights):
    hidden = weights.tanh()
    waves = [part.cos() for part in (hidden, weights)]
    gated = (weights - weights[0, 0]).relu()
    mixed = (waves[0] + waves[1]) @ gated
    chances = mixed.softmax(1)
    rows = (chances * torch.tensor([1.0, 3.0])).mean(1)
    return rows.sum()


w = torch.tensor([[0.1, 0.7], [0.9, -0.4]], requires_grad=True)
network(w).backward()
(slope,) = torch.autograd.grad(x.tanh().sum(), x, create_graph=True)
slope.sum().backward()

saved = x.exp()
saved += 1
try:
    saved.sum().backward()
except RuntimeError:
    pass

model = nn.Sequential(nn.Linear(3, 4), nn.Dropout(), nn.Linear(4, 1))
inputs, targets = torch.randn(5, 3), torch.randn(5, 1)
model.eval()
outputs = model(inputs)
error = nn.functional.mse_loss(outputs, targets)
error.backward()
model.zero_grad()
optimizer = torch.optim.SGD(model.parameters(), lr=0.01, momentum=0.9)
for _ in range(2):
    model(inputs).sum().backward()
    optimizer.step()
"""

# For each fault: the line reported, the variable, and for a gradient the node at fault and the line that made it.
FOUND = {
    "swapped_subtraction": ("difference = 5 - x", "difference"),
    "swapped_division": ("quotient = 6 / x", "quotient"),
    "wrong_exponent_gradient": ("power.sum().backward()", "n.grad", "PowBackward1", "power = x**n"),
    "overwritten_gradients": ("twice.sum().backward()", "x.grad", "AccumulateGrad", None),
    "overwritten_between_passes": ("twice.sum().backward()", "x.grad", "AccumulateGrad", None),
    "missing_unbroadcast": ("table.sum().backward()", "row.grad", "MulBackward0", "table = torch.arange"),
    "wrong_tie_in_max": ("best.backward()", "ties.grad", "MaxBackward1", "best = ties.max()"),
    "silent_float64": ("x = torch.tensor", "x"),
    "view_that_copies": ("square[0] = 7", "base"),
    "clone_that_shares": ("copy += 1", "base"),
    "detach_keeps_the_graph": ("constant = x.detach()", "constant"),
    "idle_no_grad": ("frozen = x * 2", "frozen"),
    "biased_variance": ("spread = x.var()", "spread"),
    "tanh_gradient_off_by_one_percent": ("network(w).backward()", "w.grad", "TanhBackward0", "hidden ="),
    "cos_gradient_sign": ("network(w).backward()", "w.grad", "CosBackward0", "waves ="),
    "leaking_relu_gradient": ("network(w).backward()", "w.grad", "ReluBackward0", "gated ="),
    "matmul_gradient_halved": ("network(w).backward()", "w.grad", "MmBackward0", "mixed ="),
    "softmax_gradient_diagonal_only": ("network(w).backward()", "w.grad", "SoftmaxBackward0", "chances ="),
    "mean_gradient_doubled": ("network(w).backward()", "w.grad", "MeanBackward1", "rows ="),
    "float64_mean": ("rows =", "rows"),
    "wrong_second_derivative": ("slope.sum().backward()", "x.grad", "TanhBackwardBackward0", "(slope,) ="),
    "no_version_check": ("saved.sum().backward()", ""),
    "dropout_in_eval": ("outputs = model(inputs)", "outputs, from the output of Dropout"),
    "summed_mse_loss": ("error = nn.functional", "error"),
    "idle_zero_grad": ("model.zero_grad()", "model.0.weight.grad"),
    "ignored_momentum": ("optimizer.step()", "model.0.weight"),
}


@pytest.fixture
def script(tmp_path, monkeypatch, warm):
    monkeypatch.syspath_prepend(Path(__file__).parents[2])
    path = tmp_path / "script.py"
    path.write_text(SCRIPT)
    return path


def line_of(start):
    return next(number for number, line in enumerate(SCRIPT.splitlines(), 1) if line.strip().startswith(start))


def test_the_script_is_clean_without_a_fault(script):
    report = check(script)
    assert report.status == 0, str(report)


@pytest.mark.parametrize("fault", FOUND)
def test_the_fault_is_caught_and_located(script, fault):
    start, variable, node, made = (*FOUND[fault], "", None)[:4]
    report = check(script, engine=faulty.engine(fault))
    assert report.status == 1, str(report)
    found = report.divergences[0]
    assert (found.place.line, found.variable, found.node) == (line_of(start), variable, node), str(report)
    assert (found.made_at and found.made_at.line) == (made and line_of(made)), str(report)
