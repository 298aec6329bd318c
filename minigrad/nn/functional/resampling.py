"""Average pooling, interpolation and padding from the edges are all one thing: a sparse matrix applied along each dim.

The derivative applies the transposed matrices.
"""

from __future__ import annotations

from minigrad.kernels.blocks import block_count, in_blocks, ranges, rows_per_block
from minigrad.kernels.threads import share
from minigrad.nn.functional.common import in_format
from minigrad.ops.toolkit import *

_MAX_DENSE = 384  # up to this many entries along a dim, a product with the whole matrix beats visiting its entries
_MAX_RUN = 32


class Mixing:
    """Along one dim, ``output[targets[i]] += weights[i] * input[sources[i]]``."""

    def __init__(self, targets: Array, sources: Array, weights: Array, size: int, new_size: int) -> None:
        self.targets, self.sources, self.weights, self.size, self.new_size = targets, sources, weights, size, new_size
        self.only_copies = np.array_equal(targets, np.arange(new_size)) and (weights == 1).all()

    @classmethod
    def of_taps(cls, sources: Array, weights: Array, size: int) -> Mixing:
        """From a row of sources and their weights for each entry of the output."""
        used = np.broadcast_to(weights, sources.shape) != 0
        weights = np.broadcast_to(weights, sources.shape)[used]
        return cls(used.nonzero()[0], sources[used].astype(np.intp), weights, size, len(sources))

    @functools.cached_property
    def transposed(self) -> Mixing:
        return Mixing(self.sources, self.targets, self.weights, self.new_size, self.size)

    @functools.cached_property
    def matrix(self) -> Array:
        matrix = np.zeros((self.new_size, self.size))
        np.add.at(matrix, (self.targets, self.sources), self.weights)
        return matrix

    def apply(self, block: Array, dense: bool) -> Array:
        """Along the middle dim of three."""
        before, _, after = block.shape
        if self.only_copies:
            return block.take(self.sources, 1)
        if dense and max(self.size, self.new_size) <= _MAX_DENSE:
            matrix = self.matrix.astype(block.dtype)
            return block[:, :, 0] @ matrix.T if after == 1 else matrix @ block
        # These are running totals, so long ones are kept in float64. The terms are made a few rows at a time.
        long = block.dtype.kind in FLOATING and len(self.targets) > _MAX_RUN * self.new_size
        result = np.zeros((before, self.new_size, after), np.float64 if long else block.dtype)
        weights = self.weights.astype(result.dtype)[:, None]
        for rows, totals in in_blocks(block, result, step=rows_per_block(len(weights) * after)):
            index_kernels.add_at(totals, (None, self.targets, None), rows.take(self.sources, 1) * weights)
        return result.astype(block.dtype, copy=False)


def resample(name: str, input: Tensor, mixings: Sequence[Mixing], counts: Array = None) -> Tensor:
    """Apply a mixing to each of the last dims, and divide by `counts` if given. `name` is for the node."""
    data = input._data
    keeps = data.ndim == len(mixings) + 2 and name not in _ROW_ORDER_ONLY
    format = formats.suggested(data) if keeps else formats.contiguous_format
    if counts is None:
        result = _mix(data, mixings)
    else:  # dividing last keeps the average of equal whole numbers exact
        result = _mix(kernels.wide(data), mixings)
        counts = counts.astype(result.dtype)
        result = np.divide(result, counts, result).astype(data.dtype, copy=False)
    result = formats.arranged(result, format)
    if name.startswith("Upsample"):  # PyTorch's node knows only the input's size
        return record(node_named(name, UpsampleBackward), result, (input,), mixings, name not in _GRADIENT_IN_ROW_ORDER)
    return record(node_named(name, ResampleBackward), result, (input,), mixings, counts, format)


# The kernels of PyTorch that cannot put the channels last.
_ROW_ORDER_ONLY = {"AvgPool3D", "AdaptiveAvgPool3D"}
_GRADIENT_IN_ROW_ORDER = {"UpsampleBicubic2D", "UpsampleBicubic2DAa", "UpsampleNearest3D", "UpsampleNearestExact3D"}


class ResampleBackward(Node):
    def backward(
        self,
        xp: Ops,
        grad: Value,
        needs: Needs,
        mixings: Sequence[Mixing],
        counts: Array,
        format: formats.memory_format,
    ) -> Grads:
        if counts is not None:
            grad = grad / xp.from_tensor(wrap(counts))
        return (in_format(_mix(grad, [mixing.transposed for mixing in mixings]), format),)


class UpsampleBackward(Node):
    def backward(self, xp: Ops, grad: Value, needs: Needs, mixings: Sequence[Mixing], keeps_format: bool) -> Grads:
        format = formats.suggested(xp.to_tensor(grad)._data) if keeps_format else formats.contiguous_format
        return (in_format(_mix(grad, [mixing.transposed for mixing in mixings]), format),)


class MixBackward0(Node):
    def backward(self, xp: Ops, grad: Value, needs: Needs, mixings: Sequence[Mixing]) -> Grads:
        return (_mix(grad, [mixing.transposed for mixing in mixings]),)


@fused(MixBackward0)
def _mix(input: Array, mixings: Sequence[Mixing]) -> Array:
    leading, sizes = input.shape[: -len(mixings)], [mixing.new_size for mixing in mixings]
    count = math.prod(leading)
    parts = ranges(count, block_count(max(input.size, count * math.prod(sizes))))
    if len(parts) == 1:
        return _mix_planes(input, mixings)
    planes, result = input.reshape(count, *input.shape[len(leading) :]), np.empty((count, *sizes), input.dtype)
    share(lambda part: kernels.copy_(result[part], _mix_planes(planes[part], mixings)), zip(parts))
    return result.reshape(*leading, *sizes)


def _mix_planes(input: Array, mixings: Sequence[Mixing]) -> Array:
    result = _mix_each(kernels.wide(input), mixings, dense=True)
    # The zeros of a whole matrix would spread one inf or NaN along its row.
    if not all(mixing.only_copies for mixing in mixings) and not kernels.every(np.isfinite(result)):
        result = _mix_each(kernels.wide(input), mixings, dense=False)
    return result.astype(input.dtype, copy=False)


def _mix_each(data: Array, mixings: Sequence[Mixing], dense: bool) -> Array:
    for dim, mixing in reversed(list(enumerate(mixings, data.ndim - len(mixings)))):
        before, after = data.shape[:dim], data.shape[dim + 1 :]
        block = data.reshape(math.prod(before), mixing.size, math.prod(after))
        data = mixing.apply(block, dense).reshape(*before, mixing.new_size, *after)
    return data
