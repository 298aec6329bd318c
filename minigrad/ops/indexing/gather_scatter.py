"""Reading and writing single elements through a tensor of indices.

Along dim 1, `gather` reads ``input[i][index[i][j]]`` and `scatter` writes there; each is the other's derivative.
`take` and `put` do the same on the flattened tensor.
"""

from __future__ import annotations

from minigrad.ops.creation.copy_fill import contiguous_destination
from minigrad.ops.shapes.expand_broadcast import expand
from minigrad.ops.shapes.view_reshape import reshape
from minigrad.ops.toolkit import *


@op
def gather(input: Tensor, dim: int, index: Tensor, *, sparse_grad: bool = False) -> Tensor:
    """Pick entries along `dim`. For a matrix and dim=1, result[i, j] = input[i, index[i, j]]."""
    if sparse_grad:
        raise NotImplementedError("minigrad does not support the argument 'sparse_grad' of gather()")
    data = input._data
    dim = _checked_dim(data, dim, index, "gather")
    return record(GatherBackward0, index_kernels.gather(data, dim, index._data), (input,), input, dim, index)


class GatherBackward0(Node):
    def backward(self, xp: Ops, grad: Value, needs: Needs, input: Value, dim: int, index: Value) -> Grads:
        return (xp.scatter_add_(xp.new_zeros(grad, input.shape), dim, index, grad),)


def _checked_dim(data: Array, dim: int, index: Tensor, name: str) -> int:
    """`dim` counted from the front, once it is clear that every index lands inside `data`."""
    dim, shape, extent = wrap_dim(dim, data.ndim), data.shape or (1,), index._data.shape or (1,)
    if not index._data.size:
        return dim
    if len(shape) != len(extent):
        raise RuntimeError("Index tensor must have the same number of dimensions as input tensor")
    for axis, size in enumerate(shape):
        if extent[axis] > size and axis != dim:
            raise RuntimeError(
                f"Size does not match at dimension {axis} expected index {list(extent)} to be no larger than self "
                f"{list(shape)} apart from dimension {dim}"
            )
    check_indices(index._data, dim, shape[dim], name, RuntimeError)
    return dim


def check_indices(index: Array, dim: int, size: int, name: str, error: type[Exception]) -> None:
    if index.dtype.kind != "i" or index.itemsize < 4:
        raise RuntimeError(f"{name}(): Expected dtype int32/int64 for index, but got torch.{index.dtype}")
    if index.size:
        # Read as unsigned, a negative index is huge, so one search finds both kinds of mistake.
        unsigned = index.view(np.uint64 if index.itemsize == 8 else np.uint32)
        if index.size >= kernels.SMALL and not index.flags.c_contiguous:  # `argmax` would copy it
            unsigned = kernels.unexpanded(unsigned).max(keepdims=True)
            index = unsigned.view(index.dtype)
        worst = index.item(unsigned.argmax())
        if not 0 <= worst < size:
            raise error(f"index {worst} is out of bounds for dimension {dim} with size {size}")


@op
def take_along_dim(input: Tensor, indices: Tensor, dim: int | None = None) -> Tensor:
    """`gather` with broadcasting, for the indices from `argsort` or `argmax`. Without `dim`, both are flattened."""
    if indices._data.dtype != dtypes.INT64:
        raise RuntimeError(f"torch.take_along_dim(): dtype of indices should be Long but got {indices.dtype}")
    if dim is None:
        return gather(reshape(input, -1), 0, reshape(indices, -1))
    shape, extent = list(input._data.shape), list(indices._data.shape)
    if len(shape) != len(extent):
        raise RuntimeError(
            "torch.take_along_dim(): input and indices should have the same number of dimensions, "
            f"but got {len(shape)} dimensions for input, and {len(extent)} dimensions for indices"
        )
    dim = wrap_dim(dim, len(shape))
    size, count = shape.pop(dim), extent.pop(dim)
    rest = broadcast_shape(shape, extent)
    indices = expand(wrap(np.array(from_the_front(indices._data, size))), (*rest[:dim], count, *rest[dim:]))
    return gather(expand(input, (*rest[:dim], size, *rest[dim:])), dim, indices)


def from_the_front(index: Array, size: int) -> Array:
    if not index.size or index.item(index.argmin()) >= 0:
        return index
    return np.where((index < 0) & (index >= -size), index + size, index)


@op
def scatter(
    input: Tensor,
    dim: int,
    index: Tensor,
    src: Operand | None = None,
    *,
    value: Number | None = None,
    reduce: str | None = None,
) -> Tensor:
    """The reverse of `gather`. For a matrix and dim=1, result[i, index[i, j]] = src[i, j]."""
    source: Any = value if src is None else src
    if reduce not in (None, "add", "multiply"):
        raise RuntimeError("reduce argument must be either add or multiply.")
    dim, values = _checked_dim(input._data, dim, index, "scatter"), _used_part(input._data, index._data, source)
    result = contiguous_destination(input)
    inputs = (input, source) if isinstance(source, TensorBase) else (input,)
    for piece, target, key in index_kernels.located_in_pieces(result, dim, index._data):
        part = (values[piece] if piece and values.ndim else values).reshape(-1)
        if reduce is None:
            target[key] = part
        else:
            getattr(np, reduce).at(target, key, part)
    if reduce is not None:
        return record(ScatterWithoutDerivative, result, inputs)
    return record(ScatterBackward0 if len(inputs) == 2 else ScatterBackward1, result, inputs, dim, index)


def _used_part(data: Array, index: Array, src: Operand) -> Array:
    """The values to write: the corner of `src` that has the shape of `index`."""
    if not isinstance(src, TensorBase):
        return np.array(fitting(src, data.dtype), data.dtype)
    values = src._data
    if values.dtype != data.dtype:
        raise RuntimeError("scatter(): Expected self.dtype to be equal to src.dtype")
    if values.shape == index.shape:
        return values
    if not index.size:
        return np.empty(index.shape, data.dtype)
    shape, extent = values.shape or (1,), index.shape or (1,)
    if len(shape) != len(extent):
        raise RuntimeError("Index tensor must have the same number of dimensions as src tensor")
    corner = values.reshape(shape)[tuple(map(slice, extent))]
    if corner.shape != extent:
        raise RuntimeError(f"Expected index {list(extent)} to be no larger than src {list(shape)}")
    return corner


class ScatterBackward0(Node):
    def backward(self, xp: Ops, grad: Value, needs: Needs, dim: int, index: Value) -> Grads:
        return needs[0] and xp.scatter(grad, dim, index, 0), needs[1] and _read_back(xp, grad, dim, index, needs[1])


def _read_back(xp: Ops, grad: Value, dim: int, index: Value, src: Node) -> Value:
    if 0 in index.shape:
        return xp.new_zeros(grad, src.shape)
    if index.shape != src.shape and math.prod(src.shape) != 1:
        raise RuntimeError(
            "scatter returned an invalid gradient: it has one only if src has the shape of index, "
            f"but got {list(src.shape)} and {list(index.shape)}"
        )
    return xp.gather(grad, dim, index).reshape(src.shape)


class ScatterBackward1(Node):
    def backward(self, xp: Ops, grad: Value, needs: Needs, dim: int, index: Value) -> Grads:
        return (xp.scatter(grad, dim, index, 0),)


class ScatterWithoutDerivative(Node, name="NotImplemented"):
    def backward(self, xp: Ops, grad: Value, needs: Needs) -> Grads:
        raise RuntimeError("derivative for scatter with reduce= is not implemented. Use scatter_reduce instead.")


@op
@widened
def scatter_add(input: Tensor, dim: int, index: Tensor, src: Tensor) -> Tensor:
    """`scatter` that adds, so repeats pile up. For dim=1, result[i, index[i, j]] += src[i, j]."""
    same_dtype(input._data, src._data)
    dim, values = _checked_dim(input._data, dim, index, "scatter_add"), _used_part(input._data, index._data, src)
    result = index_kernels.scatter_add_(contiguous_destination(input), dim, index._data, values)
    return record(ScatterAddBackward0, result, (input, src), dim, index)


class ScatterAddBackward0(Node):
    def backward(self, xp: Ops, grad: Value, needs: Needs, dim: int, index: Value) -> Grads:
        return grad, needs[1] and _read_back(xp, grad, dim, index, needs[1])


@op
@widened
def scatter_reduce(
    input: Tensor, dim: int, index: Tensor, src: Tensor, reduce: str, *, include_self: bool = True
) -> Tensor:
    """`scatter` that combines what lands on one place by "sum", "prod", "mean", "amax" or "amin"."""
    return reduce_into(ScatterReduceBackward0, input, dim, index, src, reduce, include_self)


_COMBINE = {"sum": np.add, "mean": np.add, "prod": np.multiply, "amax": np.maximum, "amin": np.minimum}


def reduce_into(
    kind: type[Node], input: Tensor, dim: int, index: Tensor, src: Tensor, reduce: str, include_self: bool
) -> Tensor:
    reduce = {"max": "amax", "min": "amin"}.get(reduce, reduce)
    if reduce not in _COMBINE:
        raise RuntimeError(f"reduce argument must be either sum, prod, mean, amax or amin, got {reduce}")
    same_dtype(input._data, src._data)
    dim, result = _checked_dim(input._data, dim, index, "scatter_reduce"), input._data.copy()
    values, combine = _used_part(result, index._data, src).reshape(-1), _COMBINE[reduce]
    flat, positions = result.reshape(-1), index_kernels.positions_along(result.shape, dim, index._data)
    if not include_self:  # start from a value that changes nothing: for a maximum, any of the candidates
        flat[positions] = values if combine.identity is None else combine.identity
    combine.at(flat, positions, values)
    if reduce == "mean":
        counts = np.maximum(np.bincount(positions.astype(np.intp), minlength=flat.size) + include_self, 1)
        flat[:] = flat / counts if flat.dtype.kind in FLOATING else flat // counts
    return record(kind, result, (input, src), input, dim, index, src, reduce, include_self, result)


class ScatterReduceBackward0(Node):
    def backward(
        self,
        xp: Ops,
        grad: Value,
        needs: Needs,
        input: Value,
        dim: int,
        index: Value,
        src: Value,
        reduce: str,
        include_self: bool,
        result: Value,
    ) -> Grads:
        def at_sources(value: Value) -> Value:
            return _read_back(xp, value, dim, index, needs[1]) if needs[1] else xp.gather(value, dim, index)

        def count(own: Value, given: Value) -> Value:
            return xp.scatter_add(xp.type_as(own, grad), dim, index, xp.type_as(given, grad))

        if 0 in index.shape:
            return grad, xp.zeros_like(src)
        if not needs[1] and src.ndim:
            src = src[tuple(map(slice, index.shape or (1,)))]
        # Which elements of the input take part: all of them, or only those that nothing is written to.
        kept = xp.ones_like(input, dtype=dtypes.bool)
        kept = kept if include_self else xp.scatter(kept, dim, index, False)
        if reduce == "prod":
            # Each factor's slope is the product of the others. Zeros are counted apart, so as not to divide by them:
            # beside one zero a slope is linear in that zero, and beside more it is flat.
            factors = xp.masked_fill(input, ~kept, 1), src
            zero = [factor == 0 for factor in factors]
            safe = [xp.masked_fill(factor, mask, 1) for factor, mask in zip(factors, zero)]
            lone = [xp.masked_fill(factor, ~mask, 0) for factor, mask in zip(factors, zero)]
            totals = grad * xp.scatter_reduce(safe[0], dim, index, safe[1], "prod"), count(*zero), count(*lone)
            own, given = [
                product / safe[i] * xp.where(zeros == zero[i], 1.0, (lones - lone[i]) * (zeros == zero[i] + 1))
                for i, (product, zeros, lones) in enumerate([totals, [at_sources(total) for total in totals]])
            ]
            return xp.masked_fill(own, ~kept, 0), given
        if reduce == "sum":
            return xp.masked_fill(grad, ~kept, 0), at_sources(grad)
        if reduce == "mean":
            share = grad / count(kept, xp.ones_like(src))
            return xp.masked_fill(share, ~kept, 0), at_sources(share)
        # Ties share the gradient. PyTorch counts an input that equals the result even if it was left out.
        own, given = input == result, src == at_sources(result)
        share = grad / count(own, given)
        return xp.masked_fill(share * own, ~kept, 0), at_sources(share) * given


@op
def take(input: Tensor, index: Tensor) -> Tensor:
    """The entries at `index` in the flattened tensor, in the shape of `index`."""
    source, key = index_kernels.locate(input._data, _flat_positions(input._data, index._data, "take"))
    return record(TakeBackward0, source[key].reshape(index._data.shape), (input,), input, index)


def _flat_positions(data: Array, index: Array, name: str) -> Array:
    if index.dtype != dtypes.INT64:
        raise RuntimeError(f"{name}(): Expected a long tensor for index, but got {dtypes.legacy_name(index.dtype)}")
    positions = from_the_front(index.reshape(-1), data.size)
    check_indices(positions, 0, data.size, name, IndexError)
    return positions


class TakeBackward0(Node):
    def backward(self, xp: Ops, grad: Value, needs: Needs, input: Value, index: Value) -> Grads:
        return (xp.put(xp.new_zeros(grad, input.shape), index, grad, True),)


@op
def put(input: Tensor, index: Tensor, source: Tensor, accumulate: bool = False) -> Tensor:
    """The reverse of `take`: `source` goes to (or, with `accumulate`, is added at) the flat positions `index`."""
    same_dtype(input._data, source._data)
    positions, values = _flat_positions(input._data, index._data, "put"), source._data.reshape(-1)
    if values.size != positions.size:
        raise IndexError(
            f"put(): Expected source and index to have the same number of elements, but got {values.size} "
            f"and {positions.size}"
        )
    result = destination(input)
    target, key = index_kernels.locate(result, positions)
    if accumulate:
        np.add.at(target, key, values)
    else:
        target[key] = values
    return record(PutBackward0, result, (input, source), index, source, accumulate)


class PutBackward0(Node):
    read_by = {"source": 1}

    def backward(self, xp: Ops, grad: Value, needs: Needs, index: Value, source: Value, accumulate: bool) -> Grads:
        rest = grad if accumulate else needs[0] and xp.put(grad, index, xp.new_zeros(grad, index.shape))
        return rest, needs[1] and xp.take(grad, index).reshape(source.shape)


scatter_add_ = inplace(scatter_add)
