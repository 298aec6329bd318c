"""What a namespace does with a name that it has not loaded: import it now, or say that minigrad lacks it."""

from __future__ import annotations

import ast
import functools
import importlib
import sys
from collections.abc import Callable, Iterable
from importlib.machinery import ModuleSpec, PathFinder
from types import FunctionType, ModuleType
from typing import Any

from minigrad.compat import PACKAGE, moved
from minigrad.core.graph import Node


def lazy_names(module: str) -> Callable[[str], Any]:
    """A module's ``__getattr__``. This also gives the module a ``__dir__`` and an ``__all__`` of its public names.

    What loads on first use is a submodule, a name in the table, or a name that the module imports under
    ``if TYPE_CHECKING:``. So one list serves both the type checker and the running program.
    """
    namespace = vars(sys.modules[module])
    _publish(module, namespace)
    namespace["__dir__"] = lambda: [*_public(module), *(name for name in namespace if name.startswith("__"))]

    def find(name: str) -> Any:
        # A star import loads nothing more. The top level has no such list, which would grow as the program runs.
        if name == "__all__" and module != PACKAGE:
            lazy = _imported_by(module).keys() | _submodules_in_table(module)
            return [each for each in _public(module) if each in namespace or each not in lazy]
        if not name.startswith("__"):
            home, original = _imported_by(module).get(name, (module, name))
            if home != module and "__path__" in namespace:
                namespace[name] = getattr(importlib.import_module(home), original)
                _publish(module, {name: namespace[name]})
                return namespace[name]
            try:
                return importlib.import_module(f"{module}.{name}")
            except ModuleNotFoundError as error:
                if error.name != f"{module}.{name}":
                    raise
            if name in _table().MODULES.get(module, ()):
                return namespace.setdefault(name, _table().make(module, name))
            if name in moved.NAMES and module in _table().OLD:
                return moved.finder(module)(name)
        raise lacking(f"module {module!r}", module.replace(PACKAGE, "torch", 1), name)

    return find


_FACADES = PACKAGE, "minigrad.linalg", "minigrad.nn.functional", "minigrad.special"
_INNER = tuple(f"{PACKAGE}.{path}." for path in "ops core compat func serialization nn.functional linalg".split())


def _publish(module: str, values: dict[str, Any]) -> None:
    """Give each function from an inner file its public path, which is the one that a pickle then holds."""
    if module not in _FACADES:
        return
    toolkit = vars(sys.modules["minigrad.ops.toolkit"])
    functions = {name: each for name, each in values.items() if type(each) is FunctionType and name not in toolkit}
    for name, function in functions.items():
        home = function.__module__
        borrowed = home in _FACADES and vars(sys.modules[home]).get(function.__qualname__) is not function  # by `wraps`
        if (borrowed or home.startswith(_INNER)) and function is not lazy_names:
            function.__module__ = module
            function.__qualname__ = function.__name__ if functions.get(function.__name__) is function else name


@functools.cache
def _imported_by(package: str) -> dict[str, tuple[str, str]]:
    """Each name that a package's ``__init__.py`` imports from minigrad, with its module and its name there."""
    spec: Any = sys.modules[package].__spec__
    if not (spec.has_location and spec.submodule_search_locations):
        return {}
    statements = ast.parse(spec.loader.get_source(package) or "").body
    statements += [inner for each in statements if isinstance(each, ast.If) for inner in each.body]
    return {
        alias.asname or alias.name: (each.module.replace("minigrad", PACKAGE, 1), alias.name)
        for each in statements
        if isinstance(each, ast.ImportFrom) and each.module and each.module.startswith("minigrad")
        for alias in each.names
        if alias.name not in ("*", "lazy_names")
    }


def _submodules_in_table(module: str) -> set[str]:
    paths = (path.rpartition(".") for path in (*_table().MODULES, *_table().FILES))
    return {name for parent, _, name in paths if parent == module}


def _public(module: str) -> list[str]:
    """Lazy names are in. Out are the names that a file needs only for its own work, and inner submodules."""
    namespace = vars(sys.modules[module])
    helpers = {"TYPE_CHECKING": False} if "__path__" in namespace else vars(sys.modules["minigrad.ops.toolkit"])
    names = {name for name, value in namespace.items() if helpers.get(name, helpers) is not value and _is_ours(value)}
    names |= {*_imported_by(module), *_submodules_in_table(module), *_table().MODULES.get(module, ())}
    return sorted(name for name in names if not name.startswith("_"))


def _is_ours(value: Any) -> bool:
    if isinstance(value, ModuleType) or isinstance(value, type) and issubclass(value, Node) and value is not Node:
        return False
    home = getattr(value, "__module__", PACKAGE) or ""
    return home.startswith((PACKAGE, "torch")) and value is not lazy_names


def lacking(owner: str, pytorch_owner: str, name: str) -> AttributeError:
    """An AttributeError, so that `hasattr` still works."""
    return AttributeError(
        f"{owner} has no attribute {name!r}. If PyTorch has {pytorch_owner}.{name}, minigrad lacks it: "
        "it does not support that yet."
    )


def _table() -> Any:
    return importlib.import_module("minigrad.compat.names")  # by name, since it lies above all that calls this


def _makeable() -> tuple[Any, ...]:
    return _table().MODULES, _table().FILES, _table().OLD


class MadeModules:
    """An import hook that makes the modules that have no file, such as ``minigrad.cuda``, from their rows."""

    def find_spec(self, name: str, path: Any = None, target: object = None) -> ModuleSpec | None:
        """A file wins over the table. A bare folder, as an upgrade leaves behind with its ``__pycache__``, does not."""
        if not name.startswith(f"{PACKAGE}."):
            return None
        spec = PathFinder.find_spec(name, path)
        if not (spec and spec.has_location) and any(name in each for each in _makeable()):
            return ModuleSpec(name, self, is_package=True)  # type: ignore[arg-type]
        return spec

    def create_module(self, spec: ModuleSpec) -> None:
        """Leave it to Python."""

    def exec_module(self, module: ModuleType) -> None:
        """Give the module its names."""
        table, path = _table(), module.__name__
        if path in table.OLD and path not in table.MODULES:
            vars(module)["__getattr__"] = moved.finder(path)
            return
        if path in table.FILES:
            sys.modules[path] = importlib.import_module(table.FILES[path])
            return
        vars(module).update({name: table.make(path, name) for name in table.MODULES[path]})
        vars(module).update(__doc__="Made from the table in `minigrad.compat.names`.", __getattr__=lazy_names(path))


sys.meta_path.insert(sys.meta_path.index(PathFinder), MadeModules())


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


class ListsWhatItHas(type):
    """The type of Tensor, for ``dir(Tensor)``."""

    def __dir__(cls) -> list[str]:
        return _present(cls, super().__dir__())


def _present(owner: Any, names: Iterable[str]) -> list[str]:
    return [name for name in names if name not in LACKING_ON_TENSOR or hasattr(owner, name)]


class LackingMethods(metaclass=ListsWhatItHas):
    """Tensor's last base class. A ``__getattr__`` would say the same, but would slow every attribute that is there."""

    __slots__ = ()

    def __dir__(self) -> list[str]:
        return _present(self, super().__dir__())


LACKING_ON_TENSOR = """
as_strided_scatter ccol_indices cdouble cfloat chalf coalesce col_indices conj_physical_ const_data_ptr crow_indices
dense_dim dequantize diagonal_scatter dim_order eig frexp geqrf grad_dtype hash_tensor i0 i0_ igamma igamma_ igammac
igammac_ imag index indices int_repr ipu is_coalesced is_distributed is_ipu is_maia is_mkldnn is_mtia is_set_to
is_sparse_csr is_vulkan is_xla istft lstsq lu lu_solve map2_ map_ module_load mtia name narrow_copy new_empty_strided
nonzero_static orgqr ormqr q_per_channel_axis q_per_channel_scales q_per_channel_zero_points q_scale q_zero_point qr
qscheme record_stream reinforce resize_as_sparse_ row_indices select_scatter slice_inverse slice_scatter
smm solve sparse_dim sparse_mask sparse_resize_ sparse_resize_and_clear_ sspaddmm stft storage_type symeig
to_mkldnn to_padded_tensor to_sparse to_sparse_bsc to_sparse_bsr to_sparse_coo to_sparse_csc to_sparse_csr
triangular_solve unsafe_chunk unsafe_split unsafe_split_with_sizes values xpu
""".split()
for _name in LACKING_ON_TENSOR:
    setattr(LackingMethods, _name, _LackingAttribute(_name))
