"""Type inference and promotion."""

import numpy as np

from parity.inputs import error_of, grads, leaf


def case_inferred_by_constructors(torch):
    """Python floats become float32 and ints int64, while NumPy data keeps its own type."""
    data = [1, 1.0, True, [1, 2.5], [True, 2], np.arange(2.0), np.arange(2, dtype=np.int32), np.float64(1.5)]
    return (
        [torch.tensor(d) for d in data],
        torch.arange(3),
        torch.arange(0, 1, 0.25),
        torch.full((2,), 7),
        torch.linspace(0, 2, 3),
        torch.Tensor([1, 2]),
        torch.ones_like(torch.tensor([1])),
    )


def case_promotion_table(torch):
    """Tensor pairs promote by category first, so int64 with float32 is float32."""
    names = "bool uint8 int8 int32 int64 float16 float32 float64".split()
    ones = {name: torch.ones(1, dtype=getattr(torch, name)) for name in names}
    return {f"{a} {b}": ones[a] + ones[b] for a in names for b in names}


def case_scalars_and_zero_dim(torch):
    """A Python scalar or 0-d tensor changes an n-d tensor's dtype only when its category is higher."""
    f32, i32 = torch.tensor([1.5]), torch.tensor([3], dtype=torch.int32)
    d0, l0 = torch.tensor(2.0, dtype=torch.float64), torch.tensor(2)
    return (
        f32 * d0,
        f32 * d0[None],
        f32[0] * d0,
        i32 * l0,
        i32 * d0,
        i32 * 2,
        i32 * 2.5,
        l0 * 0.5,
        i32[0] * l0,
        torch.tensor([True]) + 1,
        torch.tensor([250], dtype=torch.uint8) + 10,
    )


def case_integer_arithmetic(torch):
    """True division and transcendental ops give float32; // and % follow Python; sums widen to int64."""
    a, b = torch.tensor([7, -7]), torch.tensor([2, 2])
    return (
        a / b,
        a // b,
        a % b,
        torch.div(a, b, rounding_mode="trunc"),
        torch.fmod(a, b),
        a / 0,
        a**2,
        b.sqrt(),
        b.exp(),
        a.int().sum(),
        a.int().cumsum(0),
        torch.tensor([-1.7, 1.7]).long(),
        torch.tensor([0.5, 1.5, 2.5]).round(),
    )


def case_bool_and_refused_mixes(torch):
    """Masks count and scale, and the casts that NumPy would allow silently are errors."""
    m, f = torch.tensor([True, False, True]), torch.ones(3)
    return (
        m.sum(),
        m + m,
        ~m,
        m * 0.5,
        m.float().mean(),
        grads(torch, lambda x: x * (x > 0), [-1.0, 2.0]),
        {
            "int mean": error_of(m.long().mean),
            "mixed matmul": error_of(lambda: f @ f.double()),
            "int += float": error_of(lambda: m.long().add_(0.5)),
            "negative power": error_of(lambda: m.long() ** -1),
        },
    )


def case_numpy_operands(torch):
    """NumPy scalars work on either side; an ndarray is refused left of + and *, and beside a graph tensor."""
    x, plain, array = leaf(torch, [1.0, 2.0]), torch.tensor([1.0, 2.0]), np.array([3.0, 4.0])
    y = np.float64(2.0) * x + x / np.float32(4.0) + (np.int64(1) - x) + x ** np.int64(2)
    y.sum().backward()
    return (
        y,
        x.grad,
        plain + array,
        plain * array,
        np.asarray(plain),
        error_of(lambda: array + plain),
        error_of(lambda: array * plain),
        error_of(lambda: x * array),
    )


def case_gradient_matches_its_leaf(torch):
    """A gradient is cast back to its leaf's dtype, and a cast to integer leaves the graph."""
    single = leaf(torch, [1.5, 2.5])
    double = torch.tensor([3.0, 4.0], dtype=torch.float64, requires_grad=True)
    y = single * double + single.double() + double.float()
    y.sum().backward()
    return y, single.grad, double.grad, single.long()
