"""What is recorded of a call on one engine: its result, layout, graph and gradients, stage by stage."""

from __future__ import annotations

import dataclasses
import functools
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
import torch

from reference.core.graph import read_graph
from reference.core.observe import TensorData, dtype_of, is_tensor, snapshot
from reference.samples.carry import Carrier

Stages = Iterator[tuple[str, Any]]  # (name, snapshot); "graph" and "layout" are compared in their own ways


class Layout(NamedTuple):
    contiguous: bool
    aliases_input: bool


def tensors_in(value: Any) -> list[Any]:
    if isinstance(value, dict):
        value = list(value.values())
    if isinstance(value, list | tuple):
        return [tensor for item in value for tensor in tensors_in(item)]
    return [value] if is_tensor(value) else []


def _beyond_numpy(value: Any) -> bool:
    return isinstance(value, torch.Tensor) and (
        value.dtype is torch.complex32 or value.layout != torch.strided or value.is_meta or value.is_conj()
    )


def _memory(tensor: Any) -> np.ndarray:
    """An array on the tensor's memory. NumPy lacks bfloat16, whose bits come as integers."""
    tensor = tensor.detach()
    if dtype_of(tensor) == "bfloat16":
        tensor = tensor.view(tensor.short().dtype)
    return tensor.numpy()


def record(value: Any) -> Any:
    """A snapshot. A PyTorch tensor that NumPy cannot hold is recorded as it prints."""
    if isinstance(value, list | tuple):
        return [record(item) for item in value]
    return str(value) if _beyond_numpy(value) else snapshot(value)


def without_values(recorded: Any) -> Any:
    """For uninitialised memory, of which only the shape and dtype mean anything."""
    if isinstance(recorded, TensorData):
        return dataclasses.replace(recorded, values=np.zeros_like(recorded.values))
    return recorded


def structure(outputs: Any, inputs: Sequence[Any], graphs: bool) -> Stages:
    memory = [_memory(tensor) for tensor in inputs if not _beyond_numpy(tensor)]
    tensors = [tensor for tensor in tensors_in(outputs) if not _beyond_numpy(tensor)]
    layouts = []
    for tensor in tensors:
        array = _memory(tensor)
        layouts.append(Layout(array.flags.c_contiguous, any(np.may_share_memory(array, other) for other in memory)))
    yield "layout", layouts
    if graphs:
        yield "graph", [read_graph(tensor) for tensor in tensors]


@functools.lru_cache(maxsize=1024)
def _uneven(shape: tuple[int, ...], seed: int) -> np.ndarray:
    """Multiples of 1/256, which every float dtype holds exactly."""
    return np.asarray(np.random.default_rng(seed).integers(-512, 512, shape) / 256)


def uneven_like(carry: Carrier, tensors: Sequence[Any], seed: int = 0) -> list[Any]:
    """Gradients to send back. Ones would prove little: the sum of a softmax has no gradient at all."""
    return [
        _typed_as(carry, _uneven(tuple(tensor.shape), seed + position), tensor)
        for position, tensor in enumerate(tensors)
    ]


def _typed_as(carry: Carrier, values: np.ndarray, tensor: Any) -> Any:
    if dtype_of(tensor) == "bfloat16":
        return carry.engine.from_numpy(values.astype(np.float32)).bfloat16()
    return carry.engine.from_numpy(values.astype(tensor.detach().numpy().dtype))


def _differentiable(value: Any) -> list[Any]:
    return [tensor for tensor in tensors_in(value) if tensor.requires_grad]


def _values(gradients: Sequence[Any]) -> list[Any]:
    # Cloning gives memory to the placeholder that PyTorch returns for some zero gradients.
    return [None if gradient is None else record(gradient.detach().clone()) for gradient in gradients]


def gradients(carry: Carrier, outputs: Any, inputs: Any, second: bool) -> Stages:
    """First gradients by a plain backward pass; with `second`, again by a recorded one, and the gradients of those."""
    outputs, inputs = _differentiable(outputs), _differentiable(inputs)
    if not outputs or not inputs:
        return
    grad = functools.partial(carry.name("autograd.grad"), retain_graph=True, allow_unused=True)
    incoming = uneven_like(carry, outputs)
    yield "gradient", _values(grad(outputs, inputs, incoming))
    if not second:
        return
    incoming = [tensor.requires_grad_() for tensor in uneven_like(carry, outputs)]
    first = grad(outputs, inputs, incoming, create_graph=True)
    yield "gradient with create_graph", _values(first)
    sources = [*inputs, *incoming]
    weights = uneven_like(carry, inputs, seed=100)
    pairs = [(one, weight) for one, weight in zip(first, weights) if one is not None and one.requires_grad]
    found = (
        grad([one for one, _ in pairs], sources, [weight for _, weight in pairs]) if pairs else [None] * len(sources)
    )
    # A second gradient that is zero everywhere may as well be None.
    values = [value or without_values(zero) for value, zero in zip(_values(found), _values(sources))]
    yield "second gradient", {"input": values[: len(inputs)], "incoming gradient": values[len(inputs) :]}


def show(value: Any) -> str:
    """An argument of a sample, on one line."""
    if isinstance(value, torch.Tensor):
        notes = [f"{str(value.dtype).removeprefix('torch.')}{list(value.shape)}"]
        if not _beyond_numpy(value):
            if 0 < value.numel() <= 6 and value.ndim <= 4 and value.dtype is not torch.bfloat16:
                notes.append(" ".join(np.array2string(value.detach().numpy(), precision=4, separator=", ").split()))
            if not value.is_contiguous():
                notes.append(f"strides={value.stride()}")
        return f"<{' '.join(notes + ['grad'] * value.requires_grad)}>"
    if isinstance(value, dict):
        return "{" + ", ".join(f"{key!r}: {show(item)}" for key, item in value.items()) + "}"
    if type(value) is list:
        return f"[{show_arguments(value, {})}]"
    if type(value) is tuple:
        return f"({show_arguments(value, {})}{',' * (len(value) == 1)})"
    return getattr(value, "__name__", None) or " ".join(repr(value).split())


def show_arguments(args: Sequence[Any], kwargs: dict[str, Any]) -> str:
    return ", ".join([*map(show, args), *(f"{name}={show(value)}" for name, value in kwargs.items())])
