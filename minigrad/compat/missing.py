"""What a namespace does with a name that it has not loaded: import it now, or say that minigrad lacks it."""

from __future__ import annotations

import importlib
import sys
from collections.abc import Callable, Mapping
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any


def lazy_names(module: str, homes: Mapping[str, str] | None = None) -> Callable[[str], Any]:
    """A module's ``__getattr__``. Submodules load on first use, as does each name in `homes` from its module."""

    def find(name: str) -> Any:
        if homes and name in homes:
            value = getattr(importlib.import_module(homes[name]), name)
            setattr(sys.modules[module], name, value)
            return value
        if not name.startswith("__"):
            try:
                return importlib.import_module(f"{module}.{name}")
            except ModuleNotFoundError as error:
                if error.name != f"{module}.{name}":
                    raise
            if name in _table().MODULES.get(module, ()):
                return vars(sys.modules[module]).setdefault(name, _table().make(module, name))
        raise lacking(f"module {module!r}", module.replace("minigrad", "torch", 1), name)

    return find


def lacking(owner: str, pytorch_owner: str, name: str) -> AttributeError:
    """An AttributeError, so that `hasattr` still works."""
    return AttributeError(
        f"{owner} has no attribute {name!r}. If PyTorch has {pytorch_owner}.{name}, minigrad lacks it: "
        "it does not support that yet."
    )


def _table() -> Any:
    return importlib.import_module("minigrad.compat.names")  # by name, since it lies above all that calls this


class MadeModules:
    """The last import hook: it makes the modules that have no file, such as ``minigrad.cuda``, from their rows."""

    def find_spec(self, name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        """A spec, if the table has the module."""
        if name.startswith("minigrad.") and (name in _table().MODULES or name in _table().FILES):
            return ModuleSpec(name, self, is_package=True)  # type: ignore[arg-type]
        return None

    def create_module(self, spec: ModuleSpec) -> None:
        """Leave it to Python."""

    def exec_module(self, module: ModuleType) -> None:
        """Give the module its names."""
        table, path = _table(), module.__name__
        if path in table.FILES:
            sys.modules[path] = importlib.import_module(table.FILES[path])
            return
        vars(module).update({name: table.make(path, name) for name in table.MODULES[path]})
        vars(module).update(__doc__="Made from the table in `minigrad.compat.names`.", __getattr__=lazy_names(path))


sys.meta_path.append(MadeModules())


def out_of_scope(feature: str, name: str = "Unsupported", module: str = __name__) -> Any:
    """A class that can be imported and subclassed, and says what minigrad leaves out when it is called."""

    def refuse(*args: Any, **kwargs: Any) -> Any:
        raise NotImplementedError(f"minigrad does not support {feature}. Run this part with PyTorch.")

    return type(name, (), {"__new__": refuse, "__module__": module, "__doc__": f"minigrad does not support {feature}."})


class _LackingAttribute:
    def __init__(self, name: str) -> None:
        self.name = name

    def __get__(self, tensor: Any, owner: Any = None) -> Any:
        raise lacking("'Tensor' object", "torch.Tensor", self.name)


class LackingMethods:
    """Tensor's last base class. A ``__getattr__`` would say the same, but would slow every attribute that is there."""

    __slots__ = ()

    def __dir__(self) -> list[str]:
        return [name for name in super().__dir__() if name not in LACKING_ON_TENSOR or hasattr(self, name)]


LACKING_ON_TENSOR = """
as_strided_scatter ccol_indices cdouble cfloat chalf coalesce col_indices conj_physical_ const_data_ptr crow_indices
dense_dim dequantize diagonal_scatter dim_order eig frexp geqrf grad_dtype hash_tensor i0 i0_ igamma igamma_ igammac
igammac_ imag index indices int_repr ipu is_coalesced is_distributed is_ipu is_maia is_mkldnn is_mtia is_set_to
is_sparse_csr is_vulkan is_xla istft lstsq lu lu_solve map2_ map_ module_load mtia name narrow_copy new_empty_strided
nonzero_static orgqr ormqr q_per_channel_axis q_per_channel_scales q_per_channel_zero_points q_scale q_zero_point qr
qscheme record_stream reinforce resize_as_sparse_ row_indices select_scatter share_memory_ slice_inverse slice_scatter
smm solve sparse_dim sparse_mask sparse_resize_ sparse_resize_and_clear_ sspaddmm stft storage_type symeig to_dense
to_mkldnn to_padded_tensor to_sparse to_sparse_bsc to_sparse_bsr to_sparse_coo to_sparse_csc to_sparse_csr
triangular_solve unsafe_chunk unsafe_split unsafe_split_with_sizes values xpu
""".split()
for _name in LACKING_ON_TENSOR:
    setattr(LackingMethods, _name, _LackingAttribute(_name))
