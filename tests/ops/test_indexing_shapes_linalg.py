"""Indexing, shapes, einsum and linear algebra: what PyTorch's own samples leave out."""

import random

import numpy as np
import pytest
import torch as pytorch

from reference.core.graph import read_graph
from reference.testing import assert_same

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


def leaf(torch, *shape):
    return torch.tensor(np.random.default_rng(shape).normal(size=shape), requires_grad=True)


def run(source, torch):
    """The value of an expression, the state of its operands afterwards, and gradients of the first two orders."""
    leaves = {"v": leaf(torch, 3), "M": leaf(torch, 2, 3), "S": leaf(torch, 3, 3), "B": leaf(torch, 4, 30, 30)}
    plain = {"n": torch.arange(12).view(3, 4), "x": torch.arange(12.0).view(3, 4), "i": torch.tensor([2, 0, 2])}
    result = eval(source, {"torch": torch, "T": torch.tensor, "L": torch.linalg, "nan": np.nan, **leaves, **plain})
    found = [result, plain]
    if getattr(result, "requires_grad", False):
        total = result
        for _ in range(2):
            grads = torch.autograd.grad(total.sin().sum(), list(leaves.values()), create_graph=True, allow_unused=True)
            found.append([None if grad is None else grad.detach() for grad in grads])
            total = sum(grad.sum() for grad in grads if grad is not None)
    return found


VALID = """
B.masked_fill(torch.ones(30, 30).triu(1) > 0, -2.5)
B.mT.masked_fill(B[0] > 0, 0).view(-1)
B.detach().log().masked_fill(B < 0, -torch.inf)
B.detach().half().masked_fill(B[0, 0] < 0, -0.0).reciprocal()
(B > 0).masked_fill(B[0] < -1, True)
(B * 9).long().masked_fill(B[0] < 0, -7)
x.double().masked_fill(n > 5, v[0])
n.masked_fill(n > 5, 2.9)
n.masked_fill(n > 5, T(2.9))
x.t().masked_fill_(n.t() > 5, nan)
B.gather(1, B.detach().abs().long())
B.mT.gather(-1, B.detach().abs().long()[:2, :5])
v.expand(4, 3).gather(1, i.expand(4, 3))
S.gather(0, i[None].int())
x.t().scatter_(0, i[None], -1)
x[:, ::2].scatter_add_(0, i[:, None], torch.ones(3, 1))
x.scatter(1, i[:, None], value=9)
x.scatter(0, i[:, None], 2, reduce="multiply")
n.scatter_reduce(0, i[:, None], -n, "mean")
x.scatter_reduce(0, i[:, None], x / x, "amax", include_self=False)
v.scatter_reduce(0, i, (v - v[0].item()), "prod")
v.scatter_reduce(0, i, v[[2, 1, 2]], "amax")
x.t().put_(i, T([1.0, 2, 3]), True)
B.index_select(0, i)
B.mT.index_select(1, i)
B[0].index_select(0, T(1))
B[T([[-1, 0], [3, -4]])]
B[0].index_add(0, i, B[1, :3], alpha=2)
x.t().index_add_(1, i, torch.ones(4, 3))
x.index_fill_(1, -i, 7)
M.take_along_dim(T([[-1], [0]]), 1)
[n.nonzero(), torch.where(n > 8), T(0).nonzero(), T(nan).nonzero(as_tuple=True)]
n[1:, None, ..., 2].add_(1)
[n[1, 2], n[:, :], n[..., 1], n[(1,)], n[()], n[1, 2]._base.shape]
n.__setitem__((1, 2), 7.9)
[n.__setitem__(1, T(5)), n._version]
x.__setitem__((0, slice(1, 3)), n[2, 2])
x.__setitem__((0, 1), v[0].float())
[x.__setitem__(slice(None), v[0].float()), n.__setitem__(False, 1)]
v.detach() @ S[None]
[M.clone().unsqueeze_(0).squeeze_(), M.clone().t_(), torch.fill(M, v[0])]
x.diagonal(1).zero_()
x.unfold(1, 2, 2)[:, 1].zero_()
B.unfold(2, 7, 3)
v.expand(2, 3).as_strided((2,), (1,), 1)
[x[1:, 2:].storage_offset(), x[1].as_strided((2, 2), (4, 1))]
[x.resize_(2, 2), x.resize_(4, 3), x[1].resize_(2, 2)]
x.resize_(20)[:12].clone().add(x.resize_(0).sum())
M.resize(3, 2)
M.t().resize_as(M)
[x.set_(x[1:]), n.set_(), i.set_(i, 1, (2,))]
x.apply_(lambda value: value % 5)
torch.zeros(7, 2).fill_diagonal_(1, True)
torch.zeros(2, 2, 2).fill_diagonal_(1)
x.t().fill_diagonal_(-1)
S.clone().fill_diagonal_(0)
[x.div(0).tril(), x.triu(99), x.tril(-99), n.triu_(1)]
B.tril(-2)
reversed(M)
M.repeat(2, 1, 3)
M.repeat_interleave(i, dim=1, output_size=4)
torch.repeat_interleave(i)
torch.constant_pad_nd(M, (-1, 2, 1, 0), 5)
M.roll((1, -4, 1), (0, 1, 1))
[torch.atleast_2d([i]), torch.atleast_3d(i, n), torch.atleast_1d()]
[torch.range(1, 4), torch.range(0, 2, 0.7), torch.arange(0, 4, 1.5, dtype=torch.long), torch.logspace(-3, 0, 7)]
[torch.asarray([1, 2.5]), torch.asarray(bytearray(8)), torch.asarray(x, copy=True).zero_(), torch.asarray(n).zero_()]
torch.frombuffer(b"abcd", dtype=torch.uint8, offset=1).clone()
torch.einsum(M, [0, 1], S, [1, ...], [..., 0])
torch.einsum("ij, kj -> ik", [n, n])
torch.einsum("ij,j,jk->ik", x, x[0], x.t())
torch.tensordot(n, n, ([0], [0]))
torch.cross(S, S.sin())
torch.cdist(B[0], B[1].cos())
torch.cdist(B.detach().repeat(1, 3, 1), B.detach()[0], 3)
L.solve_triangular(B[0].repeat(3, 3) + 30 * torch.eye(90), B[1].repeat(3, 1), upper=False)
L.solve_triangular(T([[1.0, 1], [0, 0]]), torch.ones(2, 1), upper=True)
L.matrix_exp(S * 6 - S.T * 6)
L.matrix_exp(T([[[1e-9]], [[20.0]], [[nan]]]))
n[:, :3].matrix_power(5)
[L.matrix_rank(x), x[:, :3].mul(0).logdet(), T([[0.0, 1], [1, 0]]).logdet()]
L.lstsq(M.T, v, driver="gelsd").residuals
[repr(L.slogdet(torch.eye(2))), repr(torch.svd(torch.eye(1))), repr(L.qr(torch.eye(2), "r"))]
[torch.autograd.grad(S.mul(T([1, 1, 0])).det(), S, create_graph=keep)[0].detach() for keep in (False, True)]
"""

INVALID = """
x.masked_fill(n, 0)
x.masked_fill(i > 0, 0)
x[0].masked_fill_(n > 0, 0)
x.half().masked_fill(n > 0, -1e9)
x.gather(1, -i[:, None])
x.gather(1, i[:, None] + 2)
x.gather(1, i)
x.gather(1, x)
x.gather(1, [[0]])
x.scatter(0, i[None] + 1, 1)
x.scatter(0, i[None], n)
x.scatter(0, i[None])
M.scatter(1, i[None], 2, reduce="add").sum().backward()
M.scatter(1, i[None], S).sum().backward()
x.index_select(0, i + 1)
x.index_select(0, -i)
x.index_select(1, i + 2)
x.index_select(0, n)
x.index_select(0, x[0])
x.index_add(0, i + 1, x)
x[0].index_add(0, i + 2, x[:, 0])
x.index_add(0, i, n)
x.index_add(0, i[:2], x)
x.index_copy(0, i + 1, x)
x.index_fill(0, i + 1, 0)
x.take(i + 10)
B.detach()[0].index_put_((i + 28,), B.detach()[1, :3], True)
n[3, 0]
n[0, 0, 0]
n[:, ::-1]
n[0, 1.5:]
T(1).__setitem__(0, 1)
n.__setitem__((0, 4), 1)
v.__setitem__(0, 1)
x.repeat(2)
x.repeat(-1, 1)
x.repeat_interleave(-1)
x.repeat_interleave(i, 1)
x.unflatten(1, (3, -1))
x.unfold(0, 4, 1)
x.as_strided((13,), (1,))
v.resize_(4)
v.apply_(abs)
v.tril()
x.tril(0.5)
x.repeat_interleave(2.0)
x.split(2.0)
v.H
torch.constant_pad_nd(x, (-5, 0))
torch.broadcast_shapes((2,), (3,))
torch.asarray([1], copy=False)
torch.frombuffer(b"abc", dtype=torch.int16)
torch.einsum("ij,jk", x, x)
torch.einsum("ij,kj", x, n)
torch.einsum("i.j", x)
torch.einsum("ij->k", x)
torch.einsum("ij", x.numpy())
torch.tensordot(x, x, 1)
L.inv(x)
L.inv(n[:, :3])
L.inv(torch.ones(2, 2))
L.solve(torch.ones(2, 2), torch.ones(2))
L.solve(S, M)
L.cholesky(-torch.eye(2))
L.cholesky(T([[nan]]))
L.svd(T([[nan]]))
L.qr(S, "r").R.sum().backward()
L.norm(B, 2)
L.multi_dot([M, M])
"""


@pytest.mark.parametrize("source", VALID.strip().splitlines())
def test_valid(source):
    assert_same(lambda torch: run(source, torch))


@pytest.mark.parametrize("source", INVALID.strip().splitlines())
def test_invalid(source):
    assert_same(lambda torch: run(source, torch), raises=True)


def test_a_singular_matrix_raises_linalg_error():
    def program(torch):
        with pytest.raises(torch.linalg.LinAlgError, match="singular"):
            torch.inverse(torch.zeros(2, 2))

    assert_same(program)


@pytest.mark.parametrize("seed", range(200))
def test_random_einsum(seed, monkeypatch):
    # With the optional package opt_einsum, PyTorch reorders three or more operands.
    monkeypatch.setattr(pytorch.backends.opt_einsum, "enabled", False)
    draw = random.Random(seed)
    sizes = {letter: draw.choice([1, 2, 2, 3]) for letter in "abcD"}
    terms = ["".join(draw.choices("abcD", k=draw.randint(0, 3))) for _ in range(draw.choice([1, 2, 2, 3, 4]))]
    shapes = [[sizes[letter] for letter in term] for term in terms]
    letters = sorted(set("".join(terms)))
    output = draw.sample(letters, draw.randint(0, len(letters)))
    if seed % 3 == 0:
        terms = ["..." + term for term in terms]
        shapes = [draw.choice([[], [2], [3, 1], [3, 2]]) + shape for shape in shapes]
        output.insert(draw.randint(0, len(output)), draw.choice(["...", ""]))
    equation = ",".join(terms) + ("->" + "".join(output) if seed % 4 else "")

    def program(torch):
        operands = [leaf(torch, *shape) for shape in shapes]
        result = torch.einsum(equation, *operands)
        graph = str(read_graph(result))
        if len(operands) > 2:  # a known difference
            graph = graph.replace("ReshapeAlias", "View")
        return result.detach(), graph, torch.autograd.grad(result.sin().sum(), operands)

    assert_same(program)
