"""``torch._C``: the few names of PyTorch's compiled part that libraries use."""

from minigrad._tensor import Tensor, disabled_torch_function
from minigrad.compat.missing import lazy_names
from minigrad.ops.creation.generator import Generator as Generator
from minigrad.overrides.functions import (
    DisableTorchFunction as DisableTorchFunction,
    DisableTorchFunctionSubclass as DisableTorchFunctionSubclass,
    has_torch_function,
    has_torch_function_variadic,
    state,
)
from minigrad.overrides.helpers import has_torch_function_unary

TensorBase = _TensorBase = Tensor
_disabled_torch_function_impl = disabled_torch_function
_has_torch_function = has_torch_function
_has_torch_function_unary, _has_torch_function_variadic = has_torch_function_unary, has_torch_function_variadic


def _is_torch_function_enabled() -> bool:
    return state.subclasses and state.anything


def _is_torch_function_mode_enabled() -> bool:
    return state.anything and bool(state.modes)


__getattr__ = lazy_names(__name__)
