"""Rebuilds a PyTorch sample out of another engine's parts: its tensors, dtypes, functions and modules."""

from __future__ import annotations

import dis
import functools
import inspect
from collections.abc import Callable
from types import CellType, CodeType, FunctionType, ModuleType
from typing import Any

import numpy as np
import torch

from reference.core.verdict import Missing as Missing

NAMESPACES = ("nn.functional", "nn", "optim", "optim.lr_scheduler", "linalg", "special", "Tensor", "")
NUMPY_LACKS = (torch.bfloat16, torch.complex32)
NUMPY_MAX_DIMS = 64


def resolve(engine: ModuleType, path: str) -> Any:
    """What ``torch.<path>`` means on an engine."""
    try:
        return functools.reduce(getattr, filter(None, path.split(".")), engine)
    except AttributeError:
        raise Missing(f"torch.{path} is missing") from None


@functools.cache
def _public_paths() -> dict[int, str]:
    paths: dict[int, str] = {}
    for namespace in NAMESPACES:
        for name, value in inspect.getmembers_static(resolve(torch, namespace), callable):
            paths.setdefault(id(value), f"{namespace}.{name}".lstrip("."))
    return paths


@functools.cache
def _names_read(code: CodeType, *opcodes: str) -> frozenset[str]:
    """The names that these instructions load, in a function and in those nested in it."""
    nested = [_names_read(constant, *opcodes) for constant in code.co_consts if isinstance(constant, CodeType)]
    return frozenset(step.argval for step in dis.get_instructions(code) if step.opname in opcodes).union(*nested)


def _constructor_arguments(module: Any) -> dict[str, Any]:
    """Most modules keep each argument under its own name."""
    arguments = {
        name: vars(module)[name] for name in inspect.signature(type(module)).parameters if name in vars(module)
    }
    if isinstance(module, torch.nn.TransformerEncoderLayer):
        attention = module.self_attn
        arguments.update(d_model=attention.embed_dim, nhead=attention.num_heads, batch_first=attention.batch_first)
        arguments.update(dim_feedforward=module.linear1.out_features, bias=module.linear1.bias is not None)
        arguments.update(dropout=module.dropout.p, layer_norm_eps=module.norm1.eps)
    return arguments


class Carrier:
    """Copies the values of one sample to `engine`. Tensors keep their strides and the memory that they share.

    With `widen`, float32 becomes float64, which shows how much of a float32 result is rounding.
    """

    def __init__(self, engine: ModuleType, widen: bool = False) -> None:
        self.engine = engine
        self.widen = widen
        self.tensors: dict[int, Any] = {}  # the copies so far, by the id of their original
        self._storages: dict[tuple[int, Any], np.ndarray] = {}
        self._originals: list[Any] = []  # kept alive, so that their ids and addresses stay theirs

    def __call__(self, value: Any) -> Any:
        match value:
            case None | int() | float() | str():
                return value
            case torch.Tensor():
                if id(value) not in self.tensors:
                    self.tensors[id(value)] = self._tensor(value)
                return self.tensors[id(value)]
            case torch.Size():
                return self.name("Size")(value)
            case list() | tuple() | set():
                return type(value)([self(item) for item in value])
            case dict():
                return {key: self(item) for key, item in value.items()}
            case torch.dtype() | torch.layout() | torch.memory_format():
                return self._constant(value)
            case torch.device():
                return self.name("device")(str(value))
            case torch.nn.Module():
                return self._module(value)
            case ModuleType() if value.__name__.partition(".")[0] == "torch":
                return self.name(value.__name__.removeprefix("torch"))
            case functools.partial():
                return functools.partial(self(value.func), *self(value.args), **self(value.keywords))
        return self._callable(value) if callable(value) else value

    def name(self, path: str) -> Any:
        return resolve(self.engine, path)

    def _constant(self, value: Any) -> Any:
        name = "float64" if self.widen and value is torch.float32 else str(value).removeprefix("torch.")
        if not hasattr(self.engine, name):
            raise NotImplementedError(f"the sample needs {value}")
        return getattr(self.engine, name)

    def _tensor(self, tensor: Any) -> Any:
        self._originals.append(tensor)
        if tensor.layout != torch.strided:
            layout = self(tensor.layout)
            if not hasattr(self.name("Tensor"), "to_sparse"):
                raise NotImplementedError(f"the sample needs {tensor.layout}")
            copy = self._tensor(tensor.detach().to_dense()).to_sparse(layout=layout)
        elif tensor.is_meta:
            copy = self._tensor(torch.zeros_like(tensor, device="cpu")).to("meta")
        elif tensor.ndim > NUMPY_MAX_DIMS:
            copy = self._tensor(tensor.detach().reshape(-1)).reshape(tuple(tensor.shape))
        elif tensor.dtype in NUMPY_LACKS:
            dtype = self(tensor.dtype)
            copy = self._tensor(tensor.detach().to(torch.promote_types(tensor.dtype, torch.float32))).to(dtype)
        else:
            self(tensor.dtype)  # refuses a dtype that the engine lacks
            copy = self._strided(tensor.detach().resolve_conj())
        if isinstance(tensor, torch.nn.Parameter):
            copy = self.name("nn.Parameter")(copy, tensor.requires_grad)
            copy.grad = self(tensor.grad)
        return copy.requires_grad_() if tensor.requires_grad else copy

    def _strided(self, tensor: Any) -> Any:
        storage = tensor.untyped_storage()
        key = storage.data_ptr(), tensor.dtype
        if key not in self._storages:
            whole = tensor.as_strided([storage.nbytes() // tensor.itemsize], [1], 0).numpy()
            self._storages[key] = whole.astype(np.float64 if self.widen and whole.dtype == np.float32 else whole.dtype)
        memory = self._storages[key]
        offset = tensor.storage_offset() if tensor.numel() else 0
        if offset and hasattr(self.name("Tensor"), "as_strided"):  # which can see the memory before the tensor
            return self.name("from_numpy")(memory).as_strided(tuple(tensor.shape), tensor.stride(), offset).detach()
        strides = [stride * memory.itemsize for stride in tensor.stride()]
        array = np.ndarray(tuple(tensor.shape), memory.dtype, memory, offset * memory.itemsize, strides)
        return self.name("from_numpy")(array)

    def _module(self, module: Any) -> Any:
        copy = self(type(module))(**self(_constructor_arguments(module)))
        state = module.state_dict()
        if state:
            copy.to(self(next(iter(state.values())).dtype))
            copy.load_state_dict(Carrier(self.engine, self.widen)(dict(state)))
        return copy.train(module.training)

    def _callable(self, function: Any) -> Any:
        if id(function) in _public_paths():
            return self.name(_public_paths()[id(function)])
        home = getattr(function, "__module__", None) or "torch"
        if isinstance(function, FunctionType) and home.startswith("torch.testing"):
            return self._rebind(function)
        if home.partition(".")[0] == "torch" and self.engine is not torch:
            raise Missing(f"{getattr(function, '__name__', function)} is internal to PyTorch")
        return function

    def _rebind(self, function: FunctionType) -> Callable[..., Any]:
        """One of the samples' own helper functions, with ``torch`` and all else that it refers to carried over."""
        if function.__name__ == "wrapper_set_seed":  # every case is seeded already
            return lambda op, /, *args, **kwargs: op(*args, **kwargs)
        code = function.__code__
        names = _names_read(code, "LOAD_GLOBAL") & function.__globals__.keys()
        scope = {name: self(function.__globals__[name]) for name in names}
        cells = tuple(CellType(self(cell.cell_contents)) for cell in function.__closure__ or ())
        copy = FunctionType(code, scope, None, self(function.__defaults__), cells)
        copy.__kwdefaults__ = self(function.__kwdefaults__)

        def call(*args: Any, **kwargs: Any) -> Any:
            try:
                return copy(*args, **kwargs)
            except AttributeError as error:
                if error.name in _names_read(code, "LOAD_ATTR", "LOAD_METHOD"):
                    raise Missing(f"{error.name} is missing") from None
                raise

        call.unguarded = copy  # type: ignore[attr-defined]
        return call
