"""The loop behind every optimizer that updates each number by itself, so that each of them is only its formula."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

import numpy as np

from minigrad._tensor import Tensor
from minigrad.autograd.grad_mode import enable_grad
from minigrad.core import dtypes
from minigrad.core.base import count_write, wrap
from minigrad.core.kernels import SMALL, Array
from minigrad.core.mode import silence
from minigrad.numerics.blocks import in_blocks
from minigrad.optim.optimizer import Group, Optimizer, ParamsT, check_settings

# ``update(step, param, grad, *buffers)`` changes the parameter and the buffers in place, and leaves `grad` alone.
Update = Callable[..., None]
# The names in the state of a parameter's buffers, and the update that takes them in that order.
Rule = tuple[Sequence[str], Update]

BLOCK = 2**16  # an update passes over its arrays many times; this many elements of each stay in the cache meanwhile


class ElementwiseOptimizer(Optimizer):
    def __init__(self, params: ParamsT, names: str, arguments: dict[str, Any]) -> None:
        """`names` picks the settings out of a constructor's `arguments`, in the order in which PyTorch saves them."""
        super().__init__(params, check_settings({name: arguments[name] for name in names.split()}))

    def _update_rule(self, group: Group) -> Rule:
        raise NotImplementedError

    def step(self, closure: Callable[[], Any] | None = None) -> Any:
        loss = None
        if closure is not None:
            with enable_grad():
                loss = closure()
        for group in self.param_groups:
            silence().run(self._step_group, group)
        return loss

    def _step_group(self, group: Group) -> None:
        names, update = self._update_rule(group)
        if group.get("weight_decay") or group["maximize"]:
            update = _with_decay_and_sign(update, group)
        small: dict[tuple[Any, str], dict[int, list[Tensor]]] = {}
        for param in group["params"]:
            if param._grad is None:
                continue
            data, step = param._data, None
            tensors = [param, param._grad]
            if names:
                state = self.state[param]
                step = self._advance_clock(state, group)
                for name in names:
                    if state.get(name) is None:
                        state[name] = self._new_buffer(param, group)
                    tensors.append(state[name])
            shape, arrays = data.shape, []
            for tensor in tensors:
                arrays.append(tensor._data)
                if tensor._data.shape != shape:
                    raise RuntimeError(
                        f"The size of a parameter {list(shape)} must match the size of its gradient and of the "
                        f"optimizer's state for it, but one is {list(tensor.shape)}"
                    )
            count_write(param)
            # A long formula costs more in calls than in arithmetic on small parameters, so they go through together.
            # Two that share memory cannot, as one's update would overwrite the other's.
            if len(names) > 1 and data.size <= SMALL:
                batch = small.setdefault((step, data.dtype.char), {})
                if batch.setdefault(id(data if data.base is None else data.base), tensors) is tensors:
                    continue
            if shape and data.size <= BLOCK:
                update(step, *arrays)
            else:
                for block in _blocks(arrays):
                    update(step, *block)
        for (step, _), batch in small.items():
            params, grads, *buffers = zip(*batch.values())
            joined = _joined(params)
            packed = [self._side_by_side((params[0], name), each) for name, each in zip(names, buffers)]
            update(step, joined, _joined(grads), *packed)
            for param, values in zip(params, _parts(joined, params)):
                param._data[...] = values

    def _side_by_side(self, key: tuple[Tensor, str], buffers: Sequence[Tensor]) -> Array:
        """One flat array that the buffers are parts of. They move there once, and are found there at later steps."""
        flat, parts = self._packed.get(key, (None, []))
        if [id(buffer._data) for buffer in buffers] != [*map(id, parts)]:
            flat = _joined(buffers)
            _, parts = self._packed[key] = flat, [*_parts(flat, buffers)]
            for buffer, part in zip(buffers, parts):
                buffer._data = part
        return flat

    @functools.cached_property
    def _packed(self) -> dict[tuple[Tensor, str], tuple[Array, list[Array]]]:
        """The flat arrays of `_side_by_side` and their parts, by a batch's first parameter and the buffer's name."""
        return {}

    def _advance_clock(self, state: dict[str, Any], group: Group) -> Any:
        """Advance a parameter's clock, and return what the update should know of it."""
        counter = state.get("step", 0)
        if not isinstance(counter, Tensor):  # older checkpoints hold a plain number
            counter = state["step"] = scalar(counter)
        step = counter._data[()] = counter._data.item() + 1
        return step

    def _new_buffer(self, param: Tensor, group: Group) -> Tensor:
        return wrap(np.zeros_like(param._data))

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)
        for group in self.param_groups:  # older checkpoints lack the newer settings
            group.update({name: value for name, value in self.defaults.items() if name not in group})


def scalar(value: float) -> Tensor:
    return wrap(np.array(value, np.promote_types(dtypes.default_float, np.float32)))


def _joined(tensors: Sequence[Tensor]) -> Array:
    return np.concatenate([tensor._data for tensor in tensors], None)


def _parts(flat: Array, tensors: Sequence[Tensor]) -> Iterator[Array]:
    end = 0
    for tensor in tensors:
        start, end = end, end + tensor._data.size
        yield flat[start:end].reshape(tensor._data.shape)


def _blocks(arrays: list[Array]) -> Iterable[list[Array]]:
    if not all(array.flags.c_contiguous for array in arrays):
        return [arrays]
    # Flattening also turns 0-d arrays, whose arithmetic gives scalars, into 1-d.
    return in_blocks(*[array.reshape(-1) for array in arrays], step=BLOCK)


def _with_decay_and_sign(update: Update, group: Group) -> Update:
    lr, decay, maximize = float(group["lr"]), float(group.get("weight_decay", 0)), group["maximize"]
    decoupled = group.get("decoupled_weight_decay")

    def adjusted(step: Any, param: Array, grad: Array, *buffers: Array) -> None:
        if maximize:
            grad = -grad
        if decay and decoupled:
            param *= 1 - lr * decay
        elif decay:  # the gradient of a penalty, decay * param**2 / 2
            penalty = param * decay
            grad = np.add(grad, penalty, penalty)
        update(step, param, grad, *buffers)

    return adjusted


# The pieces that the formulas share. Each returns its one temporary, for the caller to use again.


def average(mean: Array, value: Array, decay: float) -> Array:
    """mean = decay * mean + (1 - decay) * value"""
    change = value - mean
    change *= 1 - decay
    mean += change
    return change


def average_square(mean: Array, value: Array, decay: float, spare: Array = None) -> Array:
    """mean = decay * mean + (1 - decay) * value**2"""
    share = np.multiply(value, 1 - decay, spare)
    share *= value
    mean *= decay
    mean += share
    return share


def over_root(value: Array, square: Array, eps: float, spare: Array) -> Array:
    """value / (sqrt(square) + eps)"""
    root = np.sqrt(square, spare)
    root += eps
    return np.divide(value, root, root)


def descend(param: Array, direction: Array, size: float) -> None:
    """param -= size * direction, which must be a temporary."""
    direction *= size
    param -= direction
