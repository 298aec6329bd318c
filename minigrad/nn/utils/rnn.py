"""Batches of sequences of different lengths: padded to the longest, or packed with the padding left out."""

from __future__ import annotations

import itertools
from collections.abc import Iterable
from typing import NamedTuple, Self

import minigrad
from minigrad._tensor import Tensor
from minigrad.ops.toolkit import *


def pad_sequence(
    sequences: Iterable[Tensor], batch_first: bool = False, padding_value: float = 0.0, padding_side: str = "right"
) -> Tensor:
    """Stack sequences of different lengths as (longest, batch, ...), filling the gaps with `padding_value`."""
    sequences = list(sequences)
    if not sequences:
        raise RuntimeError("received an empty list of sequences")
    if padding_side not in ("left", "right"):
        raise RuntimeError(f"Expected padding_side to be one of left or right, but got {padding_side}.")
    longest = max(map(len, sequences))
    leading = (len(sequences), longest) if batch_first else (longest, len(sequences))
    padded = sequences[0].new_full((*leading, *sequences[0].shape[1:]), padding_value)
    for index, sequence in enumerate(sequences):
        start = 0 if padding_side == "right" else longest - len(sequence)
        padded.select(0 if batch_first else 1, index).narrow(0, start, len(sequence)).copy_(sequence)
    return padded


def unpad_sequence(padded_sequences: Tensor, lengths: Tensor, batch_first: bool = False) -> list[Tensor]:
    """Cut a padded batch back into a list of sequences of the given lengths."""
    rows = padded_sequences.unbind(0 if batch_first else 1)
    return [row[minigrad.arange(len(row)) < length] for row, length in zip(rows, lengths)]


def invert_permutation(permutation: Tensor | None) -> Tensor | None:
    """The order that undoes an order: result[permutation[i]] = i. None stays None."""
    return None if permutation is None else permutation.argsort()


class _PackedFields(NamedTuple):
    data: Tensor
    batch_sizes: Tensor
    sorted_indices: Tensor | None
    unsorted_indices: Tensor | None


class PackedSequence(_PackedFields):
    """`data` holds step 0 of every sequence, longest first, then step 1 of the ``batch_sizes[1]`` that have one..."""

    def __new__(
        cls,
        data: Tensor,
        batch_sizes: Any = None,
        sorted_indices: Tensor | None = None,
        unsorted_indices: Tensor | None = None,
    ) -> Self:
        if unsorted_indices is None:
            unsorted_indices = invert_permutation(sorted_indices)
        return super().__new__(cls, data, batch_sizes, sorted_indices, unsorted_indices)

    def to(self, *args: Any, **kwargs: Any) -> Self:
        """The same sequences, with `data` converted as by `Tensor.to`."""
        return self._replace(data=self.data.to(*args, **kwargs))

    def cpu(self) -> Self:
        """Itself, since it is on the CPU already."""
        return self

    def float(self) -> Self:
        """The same sequences in float32."""
        return self.to(minigrad.float32)

    def double(self) -> Self:
        """The same sequences in float64."""
        return self.to(minigrad.float64)


def pack_padded_sequence(
    input: Tensor, lengths: Tensor | Sequence[int], batch_first: bool = False, enforce_sorted: bool = True
) -> PackedSequence:
    """Leave a batch's padding out, so that a recurrent layer stops at the true end of each sequence."""
    lengths, order = minigrad.as_tensor(lengths, dtype=minigrad.int64), None
    if lengths.ndim != 1:
        raise RuntimeError(f"'lengths' argument should be a 1D CPU int64 tensor, but got {lengths.ndim}D")
    if not enforce_sorted:
        lengths, order = lengths.sort(descending=True)
        input = input.index_select(0 if batch_first else 1, order)
    (time, batch), counts = input.shape[1::-1] if batch_first else input.shape[:2], lengths._data
    if not input.numel():
        raise RuntimeError("Cannot pack empty tensors.")
    if len(counts) != batch:
        raise RuntimeError(
            f"Expected `len(lengths)` to be equal to batch_size, but got {len(counts)} (batch_size={batch})"
        )
    if counts.min() <= 0 or counts.max() > time:
        raise RuntimeError(f"Length of all samples has to be greater than 0 and at most {time}, got {counts.tolist()}")
    if (counts[1:] > counts[:-1]).any():
        raise RuntimeError("`lengths` array must be sorted in decreasing order when `enforce_sorted` is True.")
    present = np.arange(time)[:, None] < counts
    rows = _present_rows(input, wrap(present), batch_first)
    return PackedSequence(rows, wrap(present[: counts[0]].sum(1, np.int64)), order)


@method
def _present_rows(input: Tensor, present: Tensor, batch_first: bool) -> Tensor:
    data = input._data.swapaxes(0, 1) if batch_first else input._data
    return record(PackPaddedSequenceBackward0, data[present._data], (input,), data.shape, present, batch_first)


class PackPaddedSequenceBackward0(Node):
    """Each row's gradient goes back to its place in the padded batch, and the padding gets zeros."""

    def backward(self, xp: Ops, grad: Value, needs: Needs, shape: Shape, present: Value, batch_first: bool) -> Grads:
        padded = xp.new_zeros(grad, shape)
        padded[present] = grad
        return (xp.transpose(padded, 0, 1) if batch_first else padded,)


def pad_packed_sequence(
    sequence: PackedSequence, batch_first: bool = False, padding_value: float = 0.0, total_length: int | None = None
) -> tuple[Tensor, Tensor]:
    """A packed batch as a padded one in its first order, and the lengths. It undoes `pack_padded_sequence`."""
    data, sizes = sequence.data, sequence.batch_sizes._data
    if total_length is not None and total_length < len(sizes):
        raise ValueError(
            "Expected total_length to be at least the length of the longest sequence in input, "
            f"but got total_length={total_length} and max sequence length being {len(sizes)}"
        )
    padded = data.new_full((total_length or len(sizes), int(sizes[0]), *data.shape[1:]), padding_value)
    step = row = 0
    for size, run in itertools.groupby(sizes.tolist()):  # steps with the same batch size are one block
        count = len(list(run))
        padded[step : step + count, :size].copy_(data[row : row + count * size].view(count, size, *data.shape[1:]))
        step, row = step + count, row + count * size
    lengths = wrap((np.arange(sizes[0])[:, None] < sizes).sum(1, np.int64))
    padded = padded.transpose(0, 1) if batch_first else padded
    if (order := sequence.unsorted_indices) is None:
        return padded, lengths
    return padded.index_select(0 if batch_first else 1, order), lengths[order]


def pack_sequence(sequences: Sequence[Tensor], enforce_sorted: bool = True) -> PackedSequence:
    """Pack a list of sequences, which must come longest first if `enforce_sorted`."""
    return pack_padded_sequence(pad_sequence(sequences), list(map(len, sequences)), enforce_sorted=enforce_sorted)


def unpack_sequence(packed_sequences: PackedSequence) -> list[Tensor]:
    """A packed batch as a list of sequences. It undoes `pack_sequence`."""
    return unpad_sequence(*pad_packed_sequence(packed_sequences, batch_first=True), batch_first=True)
