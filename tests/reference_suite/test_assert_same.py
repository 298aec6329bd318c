"""`assert_same` passes rounding and a backend's node, and catches the planted faults that resemble them."""

import sys
from types import SimpleNamespace

import pytest
import torch as pytorch

import minigrad
from reference.core.engines import CannotCompare
from reference.core.graph import read_graph, unmatched_node
from reference.testing import ConventionWarning, assert_same


def answers(theirs, ours):
    return lambda torch: (theirs if torch is pytorch else ours)(torch)


def tensors(theirs, ours, dtype="float32", read=lambda tensor: tensor):
    return lambda torch: read(torch.tensor(theirs if torch is pytorch else ours, dtype=getattr(torch, dtype)))


def item(tensor):
    return tensor.item()


def attention(torch, before=lambda x: x.sin(), after=lambda x: x.exp()):
    x = torch.ones(1, 2, 3, 4, requires_grad=True)
    return after(torch.nn.functional.scaled_dot_product_attention(before(x), x, x).sum())


WRONG = {
    "sign of a small number": tensors([-4e-6], [4e-6]),
    "sign of a small number beside a large one": tensors([1.0, -4e-6], [1.0, 4e-6]),
    "sign of a small item": tensors(-4e-6, 4e-6, read=item),
    "tiny float64": tensors([1e-12], [2e-12], "float64"),
    "small number for zero": tensors([0.0], [4e-6]),
    "float64 item": tensors(0.7, 0.70005, "float64", item),
    "float64 item that float32 could hold": tensors(1.0, 1.00005, "float64", item),
    "node above a backend's": answers(
        attention, lambda torch: attention(torch, after=lambda x: x.clone().exp().clone())
    ),
    "node below a backend's": answers(attention, lambda torch: attention(torch, before=lambda x: x.clone().sin())),
}
RIGHT = {
    "float32 item": tensors(0.7, 0.7000002, read=item),
    "arithmetic on float32 items": tensors(0.7, 0.7000002, read=lambda tensor: tensor.item() / 3),
    "sum that cancels": answers(lambda t: t.tensor([0.1, 0.2, -0.3]).sum(), lambda t: t.tensor(-3e-8)),
    "backend's node": attention,
    "backend's node in a chain": lambda torch: torch.nn.LSTM(2, 2, 2)(torch.ones(3, 1, 2))[0].sin(),
}


@pytest.mark.parametrize("program", WRONG.values(), ids=WRONG)
def test_a_fault_is_caught(program):
    with pytest.raises(AssertionError, match="mismatch in"):
        assert_same(program)


@pytest.mark.parametrize("program", RIGHT.values(), ids=RIGHT)
def test_a_right_answer_passes(program):
    assert_same(program)


@pytest.mark.parametrize("limit", [2, 3, 5, None])
def test_graphs_that_were_cut_off_are_compared_as_far_as_they_go(limit):
    x = pytorch.ones(2, requires_grad=True).exp().cos()
    expected, right, wrong = (read_graph(y, limit) for y in (x.square().sin(), (x * x.clone()).sin(), (x * x).tan()))
    assert unmatched_node(expected, right, "PowBackward0".__eq__) is None
    assert unmatched_node(expected, wrong, "PowBackward0".__eq__) == 0


def square_plus(torch):
    x = torch.tensor(2.0, requires_grad=True)
    y = x * x + x
    y.backward()
    return y, x.grad


def kink(slope):
    def program(torch):
        x = torch.tensor(0.0, requires_grad=True)
        (x.relu() * (1 if torch.__name__ == "torch" else slope)).backward()
        return x.grad

    return program


@pytest.mark.parametrize("engine", ["closures", "arrays", "contexts", "functional"])
def test_a_convention_is_a_warning_unless_it_is_forbidden(engine):
    with pytest.warns(ConventionWarning):
        assert_same(square_plus, f"tests.small_engines.{engine}")
    with pytest.raises(AssertionError, match="mismatch in"):
        assert_same(square_plus, f"tests.small_engines.{engine}", strict=True)
    with pytest.raises(AssertionError, match="mismatch in values"):
        assert_same(
            lambda torch: square_plus(torch)[1] * (1 if torch.__name__ == "torch" else 1.01),
            f"tests.small_engines.{engine}",
        )


def test_only_a_valid_slope_passes_at_a_kink():
    assert_same(kink(0.5), "tests.small_engines.contexts", allow=["subgradients", "scalars"])
    with pytest.raises(AssertionError, match="mismatch in values"):
        assert_same(kink(1.5), "tests.small_engines.contexts")


@pytest.mark.parametrize("stand_in", [minigrad, SimpleNamespace(__name__="torch", __version__="2.13.0+minigrad")])
def test_a_stand_in_is_not_taken_for_pytorch(monkeypatch, stand_in):
    monkeypatch.setitem(sys.modules, "torch", stand_in)
    with pytest.raises(CannotCompare, match="stand-in"):
        assert_same(square_plus)


def test_a_gradient_may_be_the_engines_own_kind_of_array():
    gradient = SimpleNamespace(data=[1.0, 1.0], shape=(2, 1))
    assert_same(lambda torch: torch.ones(2, 1) if torch is pytorch else gradient)
    assert_same(lambda torch: torch.Tensor)  # which has a `shape` too


@pytest.mark.parametrize(
    ("program", "gap"),
    [
        (lambda torch: torch.tensor(0.5).erfinv(), "erfinv"),
        (lambda torch: torch.tensor([[0.5]]).sum(0, keepdim=True), "keepdim="),
    ],
)
def test_a_gap_fails_and_is_called_one(program, gap):
    with pytest.raises(AssertionError, match=f"It lacks: {gap}"):
        assert_same(program, "tests.small_engines.arrays")
