"""Programs on which the fuzzer once saw minigrad depart from PyTorch."""

import pytest

from reference.testing import assert_same


def leaf(torch, values):
    return torch.tensor(values, requires_grad=True)


def two_orders(torch, loss, source):
    (slope,) = torch.autograd.grad(loss, [source], create_graph=True)
    ((slope * slope).sum() + loss).backward()
    return slope.detach(), source.grad


def one_element_assigned_under_create_graph(torch):
    x, base = leaf(torch, 1.0), leaf(torch, [[1.5, 0.0], [-2.0, 3.0]]) * 1.0
    base[0, 1] = x
    return two_orders(torch, (base * base).sum(), x)


def second_derivative_where_the_pieces_of_a_loss_meet(torch):
    losses = torch.nn.functional.smooth_l1_loss, torch.nn.functional.huber_loss
    inputs = [leaf(torch, [-1.0, 0.5, 1.0, 2.0]) for _ in losses]
    return [two_orders(torch, loss(x, torch.zeros(4)), x) for loss, x in zip(losses, inputs)]


def second_derivative_of_elu_at_zero(torch):
    functions = torch.nn.functional.elu, torch.nn.functional.celu, torch.nn.functional.selu
    inputs = [leaf(torch, [-1.0, 0.0, 1.0]) for _ in functions]
    return [two_orders(torch, function(x).sum(), x) for function, x in zip(functions, inputs)]


def a_constant_divisor_may_be_overwritten(torch):
    x, divisor = leaf(torch, [-2.0, 1.5]), torch.tensor([0.75, -1.0])
    loss = (x.remainder(divisor) + x.fmod(divisor)).sum()
    divisor[0] = 5.0
    return torch.autograd.grad(loss, x)


FINDINGS = [
    a_constant_divisor_may_be_overwritten,
    second_derivative_of_elu_at_zero,
    one_element_assigned_under_create_graph,
    second_derivative_where_the_pieces_of_a_loss_meet,
]


@pytest.mark.parametrize("program", FINDINGS)
def test_finding(program):
    assert_same(program, graphs=False)


@pytest.mark.filterwarnings("ignore:Using a target size")
def test_a_loss_expands_only_the_operand_that_needs_it():
    assert_same(lambda torch: torch.nn.functional.mse_loss(leaf(torch, [1.0, 2.0]), leaf(torch, [[0.0, 1.0]])))
