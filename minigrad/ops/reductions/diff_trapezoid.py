"""Differences between neighbours, slopes from them, and integrals by the trapezoid rule. All are made of other ops."""

from __future__ import annotations

from minigrad.ops.pointwise.arithmetic import scale, shrink
from minigrad.ops.shapes.cat_stack import cat
from minigrad.ops.shapes.select_narrow import slice_along
from minigrad.ops.toolkit import *


@op
def diff(
    input: Tensor, n: int = 1, dim: int = -1, prepend: Tensor | None = None, append: Tensor | None = None
) -> Tensor:
    """x[i + 1] - x[i] along `dim`, taken `n` times, after `prepend` and `append` are joined on."""
    if not input._data.ndim:
        raise RuntimeError("diff expects input to be at least one-dimensional")
    if n < 0:
        raise RuntimeError(f"order must be non-negative but got {n}")
    dim = wrap_dim(dim, input._data.ndim)
    if n == 0:
        return input.new_empty(input.shape).copy_(input)
    if prepend is not None or append is not None:
        input = cat([part for part in (prepend, input, append) if part is not None], dim)
    for _ in range(min(n, input.shape[dim])):
        earlier, later = _neighbours(input, dim)
        input = later ^ earlier if input.dtype is dtypes.bool else later - earlier
    return input


def _neighbours(input: Tensor, dim: int) -> tuple[Tensor, Tensor]:
    return slice_along(input, dim, slice(-1)), slice_along(input, dim, slice(1, None))


@op
def gradient(input: Tensor, *, spacing: Any = None, dim: Dims = None, edge_order: int = 1) -> tuple[Tensor, ...]:
    """Slopes along each dim from central differences. A spacing is a step, or a vector of coordinates."""
    wrap_dims(dim, input.ndim)  # refuses a repeated dim, but sorts, and the results come in the order asked for
    dims = range(input.ndim) if dim is None else [wrap_dim(each, input.ndim) for each in integers((dim,))]
    steps = spacing if isinstance(spacing, list | tuple) else [1 if spacing is None else spacing] * len(dims)
    if input.dtype is dtypes.uint8 or edge_order not in (1, 2):
        raise RuntimeError("torch.gradient does not support uint8 input, and only supports edge_order 1 and 2")
    if len(steps) != len(dims):
        raise RuntimeError(f"torch.gradient expected one spacing for each of {len(dims)} dims, but got {len(steps)}")
    if any(input.shape[each] <= edge_order for each in dims):
        raise RuntimeError("torch.gradient expected each dimension size to be at least edge_order+1")
    return tuple(_slopes(input, each, step, edge_order) for each, step in zip(dims, steps))


def _slopes(y: Tensor, dim: int, step: Any, edge_order: int) -> Tensor:
    """The slope of the parabola through each three points. With `edge_order` 1, an end has that of its chord."""

    def run(count: int, start: int, stop: int) -> list[Tensor]:
        """`count` slices of y, each one entry further on than the last."""
        return [slice_along(y, dim, slice(start + i, stop + i or None)) for i in range(count)]

    ends = run(edge_order + 1, 0, 1), run(edge_order + 1, -edge_order - 1, -edge_order)
    if not getattr(step, "ndim", 0):
        step, (before, _, after) = number(step), run(3, 0, -2)
        middle = shrink(shrink(after - before, step), 2)
        if edge_order == 1:
            first, last = (shrink(b - a, step) for a, b in ends)
        else:
            (a, b, c), (d, e, f) = ends
            first = shrink(scale(a, -1.5) + scale(b, 2) - scale(c, 0.5), step)
            last = shrink(scale(d, 0.5) - scale(e, 2) + scale(f, 1.5), step)
        return cat([first, middle, last], dim)
    if step.shape != (y.shape[dim],):
        raise RuntimeError(f"torch.gradient expected {y.shape[dim]} coordinates, but got {list(step.shape)}")
    gaps = diff(step)
    left, right = _neighbours(gaps.view([-1 if each == dim else 1 for each in range(y.ndim)]), dim)
    middle = _parabola_slope(run(3, 0, -2), left, right, 0)
    if edge_order == 1:
        first, last = ((b - a) / gaps[end] for (a, b), end in zip(ends, (0, -1)))
    else:
        first = _parabola_slope(ends[0], gaps[0], gaps[1], -gaps[0])
        last = _parabola_slope(ends[1], gaps[-2], gaps[-1], gaps[-1])
    return cat([first, middle, last], dim)


def _parabola_slope(y: Sequence[Tensor], left: Tensor, right: Tensor, x: Any) -> Tensor:
    """At `x`, for the points at -left, 0 and right: each y times the slope of its Lagrange polynomial."""
    span = left + right
    weights = (2 * x - right) / (left * span), (right - left - 2 * x) / (left * right), (2 * x + left) / (right * span)
    return weights[0] * y[0] + weights[1] * y[1] + weights[2] * y[2]


@op
def trapezoid(y: Tensor, x: Tensor | None = None, *, dx: Number = 1, dim: int = -1) -> Tensor:
    """The area under y along `dim`: Σ (x[i + 1] - x[i]) (y[i] + y[i + 1]) / 2, or with even steps `dx`."""
    dim = _integration_dim(y, x, dim)
    if not y.shape[dim]:
        return y.new_zeros(y.shape[:dim] + y.shape[dim + 1 :])
    if x is None:
        return scale(y.sum(dim) - scale(y.select(dim, 0) + y.select(dim, -1), 0.5), number(dx))
    return shrink(_doubled_areas(y, x, dim).sum(dim), 2)


@op
def cumulative_trapezoid(y: Tensor, x: Tensor | None = None, *, dx: Number = 1, dim: int = -1) -> Tensor:
    """The running sums of the areas that `trapezoid` adds up."""
    dim = _integration_dim(y, x, dim)
    if x is None:
        left, right = _neighbours(y, dim)
        return scale(left + right, number(dx) / 2).cumsum(dim)
    return shrink(_doubled_areas(y, x, dim).cumsum(dim), 2)


def _integration_dim(y: Tensor, x: Tensor | None, dim: int) -> int:
    if y._data.dtype.kind == "b" or (x is not None and x._data.dtype.kind == "b"):
        raise RuntimeError("trapezoid: received a bool input for `x` or `y`, but bool is not supported")
    y.size(dim)  # refuses a 0-d tensor
    return wrap_dim(dim, y.ndim)


def _doubled_areas(y: Tensor, x: Tensor, dim: int) -> Tensor:
    if x.ndim == 1:
        if len(x) != y.shape[dim]:
            raise RuntimeError("trapezoid: There must be one `x` value for each sample point")
        x = x.view([len(x) if each == dim else 1 for each in range(y.ndim)])
    elif x.ndim < y.ndim:
        x = x.view((1,) * (y.ndim - x.ndim) + x.shape)
    (left, right), (start, end) = _neighbours(y, dim), _neighbours(x, dim)
    return (left + right) * (end - start)


trapz = trapezoid
