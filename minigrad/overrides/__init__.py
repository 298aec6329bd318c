"""``torch.overrides``: what watches the door to give ops another meaning."""

from typing import TYPE_CHECKING

from minigrad.compat.missing import lazy_names

# Every watcher imports this package for its base class, so the rest loads on first use.
if TYPE_CHECKING:
    from minigrad.overrides.functions import (
        BaseTorchFunctionMode,
        TorchFunctionMode,
        get_default_nowrap_functions,
        handle_torch_function,
        has_torch_function,
        has_torch_function_variadic,
        resolve_name,
    )
    from minigrad.overrides.helpers import (
        has_torch_function_unary,
        is_tensor_like,
        is_tensor_method_or_property,
        wrap_torch_function,
    )

__getattr__ = lazy_names(__name__)
