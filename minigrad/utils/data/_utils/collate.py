"""Turning a list of samples into one batch of the same structure, with a tensor at each place that holds numbers."""

from __future__ import annotations

import copy
from collections.abc import Mapping, MutableMapping, Sequence
from typing import Any

import numpy as np

from minigrad import ops
from minigrad._tensor import Tensor
from minigrad.core import dtypes
from minigrad.core.base import wrap
from minigrad.utils.data.dataset import Subset, TensorDataset


def default_collate(batch: Sequence[Any]) -> Any:
    """Stack a list of samples into a batch. Tuples, lists and dicts keep their shape, with a tensor in each place."""
    first = batch[0]
    if isinstance(first, Tensor):
        return ops.stack(list(batch))
    if isinstance(first, np.ndarray):
        return ops.stack([ops.as_tensor(sample) for sample in batch])
    if isinstance(first, str | bytes):
        return batch
    if isinstance(first, int | float | np.number | np.bool_):
        return ops.tensor(batch, dtype=dtypes.float64 if type(first) is float else None)
    if isinstance(first, Mapping):
        return _rebuilt(first, {key: default_collate([sample[key] for sample in batch]) for key in first})
    if isinstance(first, Sequence):
        if len(set(map(len, batch))) > 1:
            raise RuntimeError("each element in list of batch should be of equal size")
        return _rebuilt(first, [default_collate(column) for column in zip(*batch)])
    raise TypeError(
        f"default_collate: batch must contain tensors, numpy arrays, numbers, dicts or lists; found {type(first)}"
    )


def default_convert(data: Any) -> Any:
    """For a loader that makes no batches: only NumPy's numbers become tensors."""
    if isinstance(data, np.ndarray | np.generic):
        return data if data.dtype.kind in "SUO" else ops.as_tensor(data)
    if isinstance(data, Mapping):
        return _rebuilt(data, {key: default_convert(value) for key, value in data.items()})
    if isinstance(data, Sequence) and not isinstance(data, str | bytes):
        return _rebuilt(data, [default_convert(item) for item in data])
    return data


def _rebuilt(original: Any, contents: Any) -> Any:
    """`contents` in a container like the original. A plain tuple becomes a list."""
    if isinstance(original, tuple):
        return type(original)(*contents) if hasattr(original, "_fields") else contents
    if isinstance(original, MutableMapping):
        result = copy.copy(original)
        result.update(contents)
        return result
    try:
        return type(original)(contents)
    except TypeError:  # such as a range
        return contents


def rows_at_once(dataset: Any, indices: Any) -> list[Tensor] | None:
    """The batch that `default_collate` would make of a TensorDataset, by one lookup per tensor. None for other data."""
    while type(dataset) is Subset:
        dataset, indices = dataset.dataset, list(map(dataset.indices.__getitem__, indices))
    if type(dataset) is not TensorDataset or any(tensor.requires_grad for tensor in dataset.tensors):
        return None
    rows = np.array(indices)
    if rows.dtype.kind != "i":
        return None
    arrays = [tensor._data for tensor in dataset.tensors]
    # `take` is the faster, but would first copy the whole of an array that is not contiguous.
    return [
        wrap(data.take(rows, 0) if data.flags.c_contiguous else np.ascontiguousarray(data[rows])) for data in arrays
    ]
