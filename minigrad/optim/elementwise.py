"""The loop behind every optimizer that updates each number by itself, so that each of them is only its formula."""

from __future__ import annotations

import functools
import itertools
import math
from collections.abc import Callable, Collection, Sequence
from operator import attrgetter
from threading import get_ident
from typing import Any

import numpy as np

from minigrad._tensor import Tensor
from minigrad.autograd.grad_mode import enable_grad
from minigrad.core import dtypes
from minigrad.core.base import count_write, wrap
from minigrad.core.door import watchers
from minigrad.core.mode import silence
from minigrad.kernels import NARROW, SMALL, Array, Shape
from minigrad.kernels.blocks import LARGE, SHARED_BLOCK, pieces
from minigrad.kernels.threads import share
from minigrad.optim.optimizer import Group, Optimizer, ParamsT, check_settings

# ``update(step, param, grad, *buffers)`` changes the parameter and the buffers in place, and leaves `grad` alone.
Update = Callable[..., None]
# The names in the state of a parameter's buffers, and the update that takes them in that order.
Rule = tuple[Sequence[str], Update]
_WORTH_A_JOB = SHARED_BLOCK // 2  # elements


class ElementwiseOptimizer(Optimizer):
    """An optimizer that is one formula on arrays, which a subclass returns from `_update_rule`.

    One that looks at whole matrices replaces the loop, `_step_group`, instead.
    """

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
        small: dict[tuple[Any, str], dict[int, list[Array]]] = {}
        large: dict[int, tuple[Any, list[Array]]] = {}  # by the owner of the memory, like each batch of small ones
        for param in group["params"]:
            if param._grad is None:
                continue
            data, step = param._data, None
            arrays = [data, param._grad._data]
            if names:
                state = self.state[param]
                step = self._advance_clock(state, group)
                for name in names:
                    if (buffer := state.get(name)) is None:
                        buffer = state[name] = self._new_buffer(param, group)
                    arrays.append(buffer._data)
            shape = data.shape
            for array in arrays:
                if array.shape != shape:
                    raise RuntimeError(
                        f"The size of a parameter {list(shape)} must match the size of its gradient and of the "
                        f"optimizer's state for it, but one is {list(array.shape)}"
                    )
            count_write(param)
            if watchers and param.is_meta:  # which has no values to update
                continue
            # A long formula costs more in calls than in arithmetic on small parameters, so they go through together.
            # So do large ones, in threads. Two that share memory cannot, as one's update would overwrite the other's.
            owner = id(data if data.base is None else data.base)
            if len(names) > 1 and data.size <= SMALL:
                batch = small.setdefault((step, data.dtype.char), {})
                if batch.setdefault(owner, arrays) is arrays:
                    continue
            if data.dtype.char in NARROW or not shape:
                _update_copies(update, step, [arrays])
            elif data.size < _WORTH_A_JOB or not all(array.flags.c_contiguous for array in arrays):
                update(step, *arrays)
            else:
                if owner in large:
                    _update_in_blocks(update, large.values())
                    large.clear()
                large[owner] = step, arrays
        for (step, _), batch in small.items():
            _update_copies(update, step, list(batch.values()))
        if large:
            _update_in_blocks(update, large.values())

    def _advance_clock(self, state: dict[str, Any], group: Group) -> Any:
        """Advance a parameter's clock, and return what the update should know of it."""
        counter = state.get("step", 0)
        if not isinstance(counter, Tensor):  # older checkpoints hold a plain number
            counter = state["step"] = scalar(counter)
        step = counter._data[()] = counter._data.item() + 1
        return step

    def _new_buffer(self, param: Tensor, group: Group) -> Tensor:
        return param.detach().clone().zero_() if param.is_meta else wrap(np.zeros_like(param._data))

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)
        for group in self.param_groups:  # older checkpoints lack the newer settings
            group.update({name: value for name, value in self.defaults.items() if name not in group})


def scalar(value: float) -> Tensor:
    """A 0-d tensor for an optimizer's state, in at least float32."""
    return wrap(np.array(value, np.promote_types(dtypes.default_float, np.float32)))


def _update_in_blocks(update: Update, parameters: Collection[tuple[Any, list[Array]]]) -> None:
    """An update passes over its arrays many times, and a block of each stays in the cache meanwhile."""
    if sum(arrays[0].size for _, arrays in parameters) < LARGE:
        for step, arrays in parameters:
            update(step, *arrays)
        return
    jobs = [
        (step, *[array[piece] for array in arrays])
        for step, arrays in parameters
        for piece in pieces(arrays[0].shape, SHARED_BLOCK)
    ]
    share(update, jobs, uses_blas=False)


def _update_copies(update: Update, step: Any, batch: Sequence[Sequence[Array]]) -> None:
    """Update flat, wide copies of several parameters and their buffers at once, and write the results back."""
    params, grads, *buffers = zip(*batch)
    lay_out = _kept_side_by_side if sum(map(_size, params)) <= SHARED_BLOCK else _side_by_side
    kind = "f" if params[0].dtype.char in NARROW else params[0].dtype.char
    (param, grad, *state), places = lay_out(tuple(map(_shape, params)), 2 + len(buffers), kind, get_ident())
    changed = sum(buffers, params)
    for place, array in zip(places, changed + grads):
        place[...] = array
    update(step, param, grad, *state)
    for place, array in zip(places, changed):
        array[...] = place


def _side_by_side(shapes: Sequence[Shape], count: int, kind: str, thread: int) -> tuple[list[Array], list[Array]]:
    """`count` flat arrays, and views that cut each into `shapes`. Those of the second, the gradients, come last."""
    ends = [*itertools.accumulate(map(math.prod, shapes), initial=0)]
    param, grad, *state = flats = [np.empty(ends[-1], kind) for _ in range(count)]
    cuts = [*zip(ends, ends[1:], shapes)]
    return flats, [flat[start:end].reshape(shape) for flat in (param, *state, grad) for start, end, shape in cuts]


_kept_side_by_side = functools.lru_cache(32)(_side_by_side)  # by thread, as they are written to; views are slow to make
_size, _shape = attrgetter("size"), attrgetter("shape")


def _with_decay_and_sign(update: Update, group: Group) -> Update:
    lr, decay, maximize = float(group["lr"]), float(group.get("weight_decay", 0)), group["maximize"]
    decoupled = group.get("decoupled_weight_decay")

    def adjusted(step: Any, param: Array, grad: Array, *buffers: Array) -> None:
        if maximize:
            grad = -grad
        if decay and decoupled:
            param *= 1 - lr * decay
        elif decay:  # the gradient of a penalty, decay * param**2 / 2
            grad = grad + decay * param
        update(step, param, grad, *buffers)

    return adjusted
