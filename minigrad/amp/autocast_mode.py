"""`autocast`: a watcher of the door that casts the operands of the ops that PyTorch lists for the CPU."""

from __future__ import annotations

import contextlib
import functools
import inspect
import threading
import warnings
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple, Self

import numpy as np

from minigrad import ops
from minigrad.autograd.grad_mode import enable_grad, is_inference_mode_enabled
from minigrad.core import devices, dtypes
from minigrad.core.door import PASS
from minigrad.kernels import NARROW, WIDE
from minigrad.overrides.watcher import Rank, Watcher, map_tensors, tensors_in

# An op that is in no list keeps its types, but the ops that it is made of are cast in their turn.
NARROWED = """
addbmm addmm baddbmm bmm conv1d conv2d conv3d conv_transpose1d conv_transpose2d conv_transpose3d linear matmul mm prelu
scaled_dot_product_attention vecdot
"""
IN_FLOAT32 = """
adaptive_avg_pool3d adaptive_max_pool3d avg_pool3d binary_cross_entropy binary_cross_entropy_with_logits cdist cholesky
cholesky_ex cholesky_inverse cholesky_solve cond cosine_embedding_loss cross_entropy ctc_loss eigh eigvalsh
fractional_max_pool2d fractional_max_pool3d grid_sample hinge_embedding_loss huber_loss inv inv_ex inverse kl_div
l1_loss lstsq margin_ranking_loss matrix_rank max_pool3d max_unpool1d max_unpool2d max_unpool3d mse_loss
multi_margin_loss multilabel_margin_loss nanquantile nll_loss pad pinverse poisson_nll_loss prod qr quantile
smooth_l1_loss soft_margin_loss solve svd svdvals tensorinv tensorsolve trace triplet_margin_loss
"""
IN_THE_WIDEST = "cat concat concatenate index_copy stack"
_LISTS = {name: names for names in (NARROWED, IN_FLOAT32, IN_THE_WIDEST) for name in names.split()}


class Settings(NamedTuple):
    """What the innermost block for the CPU asks for."""

    enabled: bool = False
    dtype: dtypes.dtype = dtypes.bfloat16
    cache_enabled: bool = True


class _Caster(Watcher):
    rank = Rank.AUTOCAST

    def handle(self, op: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        listed = _LISTS.get(op.__name__.removeprefix("linalg_"))
        if listed is None or _is_exempt(op, args, kwargs):
            return PASS
        with self.paused():
            wide = listed is IN_FLOAT32 or (listed is IN_THE_WIDEST and _has_float32(args, kwargs))
            args, kwargs = _cast((args, kwargs), dtypes.float32 if wide else _state.settings.dtype)
            return op(*args, **kwargs)


class _State(threading.local):
    def __init__(self) -> None:
        self.settings, self.caster = Settings(), _Caster()
        self.outer: list[Settings] = []  # what each open block will put back
        self.copies: dict[tuple[int, Any], Any] = {}  # each weight that was cast, and its copy

    def apply(self, settings: Settings) -> None:
        if settings.enabled:
            dtypes.to_numpy(settings.dtype)  # a missing extra is named here, not at some op
        if settings.enabled != self.settings.enabled:
            self.caster.__enter__() if settings.enabled else self.caster.remove()
        self.settings = settings

    def push(self, settings: Settings) -> None:
        before = self.settings
        self.apply(settings)
        self.outer.append(before)

    def pop(self) -> None:
        self.apply(self.outer.pop())
        if not self.outer:
            self.copies.clear()


_state = _State()


def _is_exempt(op: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> bool:
    """PyTorch lists only some forms of two ops, and none that is given ``out=``."""
    if op.__name__ not in ("pad", "max_pool3d"):
        return kwargs.get("out") is not None
    given = inspect.signature(op).bind(*args, **kwargs).arguments
    if op.__name__ == "max_pool3d":
        return bool(given.get("return_indices"))
    return not (given.get("mode") == "replicate" or (given.get("mode") == "reflect" and len(given["pad"]) <= 4))


def _has_float32(*values: Any) -> bool:
    return any(tensor._data.dtype == WIDE for tensor in tensors_in(*values))


def _cast(values: Any, target: dtypes.dtype) -> Any:
    """Every float tensor among `values` as `target`, except those of float64 or on the meta device.

    As in PyTorch, a weight is cast once until the outermost block ends, so an optimizer must step outside it.
    """
    kind = dtypes.to_numpy(target)

    def cast(tensor: Any) -> Any:
        given = tensor._data.dtype
        if given == kind or (given != WIDE and given.char not in NARROW) or tensor.is_meta:
            return tensor
        is_plain = given == WIDE and isinstance(tensor._data, np.ndarray)  # not one of vmap's batches
        is_weight = is_plain and tensor._requires_grad and tensor._node is None and tensor._view is None
        if not (is_weight and _state.settings.cache_enabled) or is_inference_mode_enabled():
            return ops.cast(tensor, kind)
        if (id(tensor), target) not in _state.copies:
            with enable_grad():
                _state.copies[id(tensor), target] = tensor, ops.cast(tensor, kind)
        return _state.copies[id(tensor), target][1]

    return map_tensors(cast, values)


class autocast(contextlib.ContextDecorator):
    """A block or decorator in which products and convolutions run in `dtype`, and losses in float32.

    `dtype` is bfloat16 or float16. For a GPU it warns and does nothing, as in PyTorch without one.
    """

    def __init__(
        self,
        device_type: str,
        dtype: dtypes.dtype | None = None,
        enabled: bool = True,
        cache_enabled: bool | None = None,
    ) -> None:
        if not isinstance(device_type, str):
            raise ValueError(f"Expected `device_type` of type `str`, got: `{type(device_type)}`")
        if not is_autocast_available(device_type):
            raise RuntimeError(f"User specified an unsupported autocast device_type '{device_type}'")
        self.device, self.fast_dtype = device_type, dtype or get_autocast_dtype(device_type)
        if enabled and not _is_cpu(device_type):
            warnings.warn(f"{device_type} is not available. Disabling autocast.", stacklevel=2)
        elif enabled and self.fast_dtype not in (dtypes.bfloat16, dtypes.float16):
            warnings.warn("CPU autocast only supports bfloat16 and float16. Disabling autocast.", stacklevel=2)
            enabled = False
        caches = is_autocast_cache_enabled() if cache_enabled is None else cache_enabled
        self._settings = Settings(bool(enabled), self.fast_dtype, caches)

    def __enter__(self) -> Self:
        _state.push(self._settings if _is_cpu(self.device) else _state.settings)
        return self

    def __exit__(self, *error: object) -> None:
        _state.pop()


def current_settings() -> Settings:
    """The settings of this thread, for code that will run again in the backward pass."""
    return _state.settings


@contextlib.contextmanager
def restored(settings: Settings) -> Iterator[None]:
    """A block that runs under settings that were noted earlier."""
    _state.push(settings)
    try:
        yield
    finally:
        _state.pop()


def _is_cpu(device_type: str) -> bool:
    return devices.device(device_type).type == "cpu"


def is_autocast_available(device_type: str) -> bool:
    """Whether `autocast` accepts this kind of device."""
    return devices.device(device_type).type in ("cpu", "cuda", "mps", "xpu", "hpu", "xla", "mtia", "ipu", "maia")


def is_autocast_enabled(device_type: str = "cuda") -> bool:
    """Whether ops on this kind of device are being cast."""
    return _is_cpu(device_type) and _state.settings.enabled


def set_autocast_enabled(device_type: str | bool, enabled: bool = False) -> None:
    """Switch `autocast` on or off outside a block. A flag alone is for the GPU, and so changes nothing."""
    if isinstance(device_type, str) and _is_cpu(device_type):
        _state.apply(_state.settings._replace(enabled=enabled))


def get_autocast_dtype(device_type: str) -> dtypes.dtype:
    """The type that `autocast` narrows to on this kind of device."""
    return _state.settings.dtype if _is_cpu(device_type) else dtypes.float16


def set_autocast_dtype(device_type: str, dtype: dtypes.dtype) -> None:
    """Choose the type that `autocast` narrows to."""
    if _is_cpu(device_type):
        _state.apply(_state.settings._replace(dtype=dtype))


def is_autocast_cache_enabled() -> bool:
    """Whether a weight is cast only once in a block."""
    return _state.settings.cache_enabled


def clear_autocast_cache() -> None:
    """Forget the copies of weights, as is needed after they have changed inside a block."""
    _state.copies.clear()


def custom_fwd(fwd: Any = None, *, device_type: str, cast_inputs: dtypes.dtype | None = None) -> Any:
    """For a Function's `forward`. Under `autocast`, with `cast_inputs`, it gets that type and runs with no casting."""
    if fwd is None:
        return functools.partial(custom_fwd, device_type=device_type, cast_inputs=cast_inputs)

    @functools.wraps(fwd)
    def forward(ctx: Any, *args: Any, **kwargs: Any) -> Any:
        target = cast_inputs if is_autocast_enabled(device_type) else None
        ctx._autocast = Settings(False, _state.settings.dtype, False) if target else _state.settings
        with restored(ctx._autocast):
            if target:
                args, kwargs = _cast((args, kwargs), target)
            return fwd(ctx, *args, **kwargs)

    return forward


def custom_bwd(bwd: Callable[..., Any] | None = None, *, device_type: str) -> Any:
    """For a Function's `backward`, which then runs under the same `autocast` as its `custom_fwd` did."""
    if bwd is None:
        return functools.partial(custom_bwd, device_type=device_type)

    @functools.wraps(bwd)
    def backward(ctx: Any, *grads: Any) -> Any:
        with restored(ctx._autocast):
            return bwd(ctx, *grads)

    return backward
