"""Pointwise maths, reductions and sorting where PyTorch's own samples do not go: NaN, ties, narrow types, misuse."""

import copy
import math
import pickle

import numpy as np
import pytest

import minigrad
from reference.testing import assert_same

inf, nan = math.inf, math.nan
AWKWARD = [0.0, -0.0, 1, -1, 0.5, -0.5, 2, -2.5, 3, 1e-3, 20, -20.25, inf, -inf, nan, 0.25]
TIES = [[1, 1, 0], [0, 0, 0], [0.1, 0.1, 0.1], [2, -2, 2]]

UNARY = """
    neg abs sign sgn reciprocal square sin cos exp log sqrt tanh sigmoid relu tan asin acos atan sinh cosh asinh acosh
    atanh sinc deg2rad rad2deg rsqrt expm1 exp2 log1p log2 log10 logit erf erfc erfinv lgamma digamma floor ceil round
    trunc frac nan_to_num angle isnan isinf isfinite isposinf isneginf signbit
""".split()
BINARY = """
    add sub mul div pow maximum minimum fmax fmin atan2 hypot copysign logaddexp xlogy remainder fmod floor_divide
    heaviside float_power clamp_min clamp_max isclose gcd lcm ldexp dist isin
""".split()
ALONG_A_DIM = """
    x.max(d) x.min(d) x.max() x.min() x.amax(d) x.amin(d) x.amax() x.amin((0,-1),True) x.aminmax(dim=d) x.aminmax()
    x.argmax(d) x.argmin(d) x.argmax(keepdim=True) x.any(d) x.all(d) x.var(d) x.std(d) x.std(False) torch.var_mean(x,d)
    torch.std_mean(x,d) x.logsumexp(d) x.norm() x.norm(dim=d) x.norm(1,d) x.norm(3,d) x.norm(1.5,d) x.norm(0.5,d)
    x.norm(0,d) x.norm(-1,d) x.norm(inf,d) x.norm(-inf,d) x.cumsum(d) x.prod(d) x.logcumsumexp(d) x.nansum(d)
    x.nanmean(d) x.median() x.median(d) x.nanmedian() x.nanmedian(d).values x.mode(d) x.sort(d) x.sort(d,True)
    x.argsort(d) x.count_nonzero(d) x.quantile(0.3,d) x.nanquantile(0.3,d) x.diff(dim=d) x.clamp(0,1) x.clamp(2,1)
    x.clamp(nan) x.clamp(max=0) x%2 x//2 x%-1.5 x//0.3 x.round(decimals=1) x.logit(0.1) x.renorm(2,0,1)
    x.detach().unique(return_inverse=True,return_counts=True) x.detach().unique_consecutive(True,True)
""".split()

CALLS = """
    repr(x.max(1)), repr(x.sort()), repr(x.aminmax()), str(type(x.topk(1)))
    x.max(axis=1, keepdims=True).indices, torch.max(x, other=-x), torch.min(x, dim=0)[0]
    isinstance(x.max(0), torch.return_types.max), isinstance(x.min(0), torch.return_types.max)
    torch.max(x.detach(), 1, out=(torch.empty(0), torch.empty(0, dtype=torch.long)))
    x.var(0, False, True), x.var(unbiased=False), x.std(dim=(0, 1), correction=0.5)
    x.clamp(torch.tensor(1.0), 2), x.clamp(np.float32(1), np.int64(2)), x.long().clamp(0.5), x.clip(max=x[0])
    7 // x, 7 % x, x.long().__ifloordiv__(2), x.clone().__imod__(2), np.float64(7) % x
    torch.sin_(x.clone()), torch.relu_(-x), torch.clamp_(x * 1, max=2), torch.round_(x / 3, decimals=2)
    x.real is x, x.conj() is x, torch.numel(x), torch.is_floating_point(x), torch.is_nonzero(x[0, 0])
    [repr(torch.finfo(kind)) for kind in (torch.half, torch.float, torch.double)], torch.finfo().bits
    [repr(torch.iinfo(kind)) for kind in (torch.uint8, torch.int32, torch.int64)], torch.iinfo(torch.long).max
    torch.result_type(x.long(), 1.5), torch.promote_types(torch.uint8, torch.int8), torch.can_cast(float, int)
    torch.equal(x, x.double()), torch.equal(x, x[0]), torch.allclose(x, x + 1e-7), x.allclose(x + 1, atol=0.5)
    torch.special.expit(x), torch.special.gammaln(x), torch.special.log_ndtr(-9 * x), torch.special.ndtri(x / 7)
    torch.tensor([2.0, nan, 1, 3]).topk(2), torch.tensor([2.0, nan, 1, 3]).topk(3, largest=False)
    wide.topk(12, 0), wide.clamp(min=0).log().topk(5).values, wide.log().topk(4).values.isnan(), wide.topk(15)
    wide.topk(5), wide.topk(3, 0, False), wide.topk(1), wide.topk(0), wide.amax(1), wide.logsumexp(1), wide.var(0)
    wide.round().sort(dim=0, descending=True, stable=True), wide.t().max(1), wide.t().cumsum(1)
""".strip().splitlines()

MISTAKES = """
    x.clamp()
    x.clamp(x, 2)
    x.half().clamp(max=1e9)
    torch.maximum(x, 1)
    x.max((0, 1))
    x.max(keepdim=True)
    x.amax((0, -2))
    x.topk(4)
    x.topk(1.0)
    x.long().var()
    x.long().norm()
    x.long() % 0
    (x // 2).sum().backward()
    x.unique().sum().backward()
    x.isclose(x.double())
    x.lerp(x.double(), 0.5)
    torch.finfo(torch.int64)
    torch.sin_(x)
    -torch.tensor(np.array([True]))
""".strip().splitlines()


def make(torch, values, dtype):
    array = np.array(values, float)
    if not dtype.startswith("float"):
        array = np.nan_to_num(np.abs(array) if dtype == "uint8" else array, posinf=5, neginf=-5)
    return torch.tensor(array.astype(dtype), requires_grad=dtype in ("float32", "float64"))


def results_and_gradients(torch, function, *inputs):
    """An error counts as a result, so a dtype that PyTorch refuses must be refused too."""
    try:
        results = function(*inputs)
        results = list(results) if isinstance(results, tuple) else [results]
        tracked = [result for result in results if result.requires_grad]
        if not tracked or "NotImplemented" in str(tracked[0].grad_fn):
            return results
        weights = [torch.arange(1, each.numel() + 1).reshape(each.shape).to(each.dtype) for each in tracked]
        grads = torch.autograd.grad(tracked, inputs, weights, allow_unused=True)
        return results, [grad if grad is None else grad.clone() for grad in grads]
    except (RuntimeError, IndexError) as error:
        return [error]


def check(function, dtype, *values):
    def program(torch):
        inputs = [make(torch, each, dtype) for each in values]
        return results_and_gradients(torch, lambda *inputs: function(torch, *inputs), *inputs)

    program.__name__ = f"the {dtype} case of shape {np.shape(values[0])}"
    assert_same(program)


DTYPES = "float64", "float32", "float16", "int64", "uint8", "bool"


@pytest.mark.parametrize("name", UNARY)
def test_one_operand_at_awkward_values(name):
    for dtype in DTYPES:
        for values in (AWKWARD, 0.5, []):
            check(lambda torch, x: getattr(torch, name)(x), dtype, values)


@pytest.mark.parametrize("name", BINARY)
def test_every_pair_of_awkward_values(name):
    for dtype in DTYPES[:-1]:
        first, second = np.meshgrid(AWKWARD, AWKWARD)
        if not dtype.startswith("float"):
            second = np.where(np.abs(second) >= 1, second, 2)  # one zero would end an integer division
        check(lambda torch, x, y: getattr(torch, name)(x, y), dtype, first, second)


@pytest.mark.filterwarnings("ignore:.*degrees of freedom")
@pytest.mark.parametrize("expression", ALONG_A_DIM)
def test_ties_nan_and_empty_dims(expression):
    square, empty = np.reshape(AWKWARD, (4, 4)), np.zeros((0, 3))
    for dtype in DTYPES:
        for values, dim in ((square, 0), (square, 1), (TIES, 1), (2, 0), (empty, 0), (empty, 1)):
            check(eval(f"lambda torch, x, d={dim}: {expression}"), dtype, values)


def evaluating(expression):
    def program(torch):
        x = torch.tensor([[1.0, 2, 3], [4, 6, 5]], requires_grad=True)
        wide = torch.tensor(np.random.default_rng(0).normal(size=(300, 20)), requires_grad=True)
        return eval(expression, {"torch": torch, "np": np, "nan": nan, "x": x, "wide": wide})

    return program


@pytest.mark.parametrize("expression", [line.strip() for line in CALLS])
def test_spellings(expression):
    assert_same(evaluating(expression))


@pytest.mark.parametrize("expression", [line.strip() for line in MISTAKES])
def test_mistakes(expression):
    assert_same(evaluating(expression), raises=True)


@pytest.mark.parametrize("name", ["prod", "cumprod"])
def test_third_derivative_of_a_product_with_zeros(name):
    def program(torch):
        x = torch.tensor([[2.0, 0, 3, 0, 5], [1, 2, 0, 4, 3]], dtype=torch.float64, requires_grad=True)
        found = [getattr(x, name)(1)]
        for _ in range(3):
            found += torch.autograd.grad((found[-1] + 1).square().sum(), x, create_graph=True)
        return found

    assert_same(program, graphs=False)


@pytest.mark.parametrize(
    "select", ["sort(d)", "topk(4, d)", "topk(4, d, False)", "kthvalue(7, d, True)", "mode(d, True)"]
)
@pytest.mark.parametrize("dim", [0, 1])
def test_indices_among_ties_are_distinct_and_point_at_the_values(select, dim):
    def program(torch):
        x = torch.tensor(np.random.default_rng(0).integers(5, size=(50, 60)))
        values, indices = eval(f"x.{select}", {"x": x, "d": dim})
        return values, x.gather(dim, indices), indices.sort(dim).values.diff(dim=dim).all()

    assert_same(program)


@pytest.mark.parametrize(
    ("name", "dtype", "low", "high", "relative"),
    [
        ("erf", "float32", -6, 6, 3e-7),
        ("erf", "float32", 1e-30, 1e-3, 3e-7),
        ("erf", "float64", -7, 7, 5e-16),
        ("erfc", "float64", -7, 26, 1e-15),
        ("lgamma", "float64", 3, 1000, 2e-14),
    ],
)
def test_accuracy_against_the_math_module(name, dtype, low, high, relative):
    x = np.linspace(low, high, 50_000, dtype=dtype)
    expected = [getattr(math, name)(each) for each in x.tolist()]
    np.testing.assert_allclose(getattr(minigrad, name)(minigrad.tensor(x)).numpy(), expected, rtol=relative)


def test_ndtri_keeps_its_digits_in_the_tail():
    p = np.logspace(-300, -1, 300)
    x = minigrad.special.ndtri(minigrad.tensor(p))
    np.testing.assert_allclose([math.erfc(-each / math.sqrt(2)) / 2 for each in x.tolist()], p, rtol=1e-12)


def test_named_results_survive_copying():
    result = minigrad.tensor([[1, 3, 2]]).max(1)
    for duplicate in (copy.deepcopy(result), pickle.loads(pickle.dumps(result))):
        assert type(duplicate) is type(result)
        assert (duplicate.values.item(), duplicate.indices.item()) == (3, 1)
