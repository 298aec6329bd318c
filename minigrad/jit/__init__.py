"""``torch.jit``, run eagerly: what is scripted or traced stays Python, and gives the results that it gave before.

There is no TorchScript here, so whatever would show or save it refuses.
"""

from __future__ import annotations

import builtins
import contextlib
import copy
import functools
import types
import typing
from collections.abc import Callable, Sequence
from typing import Any, Final as Final, NamedTuple, NoReturn

from minigrad.compat.missing import lazy_names
from minigrad.nn.modules.module import Module


def _refuse(name: str) -> NoReturn:
    raise NotImplementedError(
        f"minigrad does not support {name}: it runs scripted and traced code as Python, and has no TorchScript. "
        "To keep a model, use torch.save(model.state_dict(), path)."
    )


class _WithoutTorchScript:
    def save(self, *args: Any, **kwargs: Any) -> NoReturn:
        """Refuses, since the file would hold TorchScript."""
        _refuse("torch.jit.save")

    save_to_buffer = _save_for_lite_interpreter = save

    def __getattr__(self, name: str) -> Any:
        try:
            return super().__getattr__(name)  # type: ignore[misc]
        except AttributeError:
            if name in ("code", "graph", "inlined_graph", "graph_for", "code_with_constants"):
                raise AttributeError(f"minigrad does not support .{name}: it has no TorchScript") from None
            raise AttributeError(f"{type(self).__name__!r} object has no attribute {name!r}") from None


class ScriptFunction(_WithoutTorchScript):
    """What `script` and `trace` make of a function. Calling it calls the function."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self.__wrapped__, self.name = function, getattr(function, "__name__", "forward")
        functools.update_wrapper(self, function, updated=())

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        return self.__wrapped__(*args, **kwargs)


class ScriptModule(_WithoutTorchScript, Module):
    """A module like any other, and the base class of what `script` and `trace` make of one."""

    def __setattr__(self, name: str, value: Any) -> None:
        super().__setattr__(name, value.value if builtins.isinstance(value, Attribute) else value)


class RecursiveScriptModule(ScriptModule):
    """A twin of a module. It shares the parameters and buffers, and has a training mode of its own."""

    original_name: str

    def extra_repr(self) -> str:
        """The name of the original's class."""
        return f"original_name={self.original_name}"

    def __repr__(self) -> str:
        return Module.__repr__(self)

    def __reduce_ex__(self, protocol: Any) -> NoReturn:
        raise RuntimeError("Tried to serialize a scripted or traced module. Save its state_dict(), or the original.")

    def __copy__(self) -> Any:
        twin = object.__new__(type(self))
        twin.__setstate__(self.__getstate__())
        return twin

    def __deepcopy__(self, memo: dict[int, Any]) -> Any:
        twin = memo[id(self)] = object.__new__(type(self))
        twin.__setstate__(copy.deepcopy(self.__getstate__(), memo))
        return twin


class TracedModule(RecursiveScriptModule):
    """The same, but it stays in the mode in which it was traced."""

    def train(self, mode: bool = True) -> Any:
        """Changes nothing: a trace has dropout and batch statistics either on or off for good."""
        return self

    def _get_name(self) -> str:
        return self.original_name


@functools.cache
def _twin_class(base: type, original: type) -> type:
    return type(base.__name__, (base, original), {"original_name": original.__name__, "__module__": __name__})


def _twin(module: Any, base: type, made: dict[int, Any]) -> Any:
    if module is None or builtins.isinstance(module, ScriptModule):
        return module
    if id(module) not in made:
        original: type = type(module)
        twin: Any = object.__new__(_twin_class(base, original))
        made[id(module)] = twin
        for name, value in vars(module).items():
            value = value.value if builtins.isinstance(value, Attribute) else value
            vars(twin)[name] = copy.copy(value) if builtins.isinstance(value, dict | list | set) else value
        twin._modules.update({name: _twin(child, base, made) for name, child in module._modules.items()})
    return made[id(module)]


def script(obj: Any, optimize: Any = None, _frames_up: int = 0, _rcb: Any = None, example_inputs: Any = None) -> Any:
    """A function or module that computes what `obj` does. A class, list or dict comes back as it is."""
    if builtins.isinstance(obj, Module):
        return _twin(obj, RecursiveScriptModule, {})
    if builtins.isinstance(obj, type) and issubclass(obj, Module):
        raise RuntimeError(
            f"Type '{obj}' cannot be compiled since it inherits from nn.Module, pass an instance instead"
        )
    if builtins.isinstance(obj, type | list | dict | ScriptFunction):
        return obj
    if not callable(obj):
        raise TypeError(f"script() takes a function, a class or a module, not {type(obj).__name__}")
    return ScriptFunction(obj)


def trace(func: Any, example_inputs: Any = None, *args: Any, example_kwarg_inputs: Any = None, **options: Any) -> Any:
    """Run `func` on the example, and return what `script` would. Its branches still follow each later input."""
    if example_inputs is None and example_kwarg_inputs is None:
        raise RuntimeError("example_kwarg_inputs should be a dict")
    if builtins.isinstance(getattr(func, "__self__", None), Module) and func.__name__ == "forward":
        func = func.__self__
    traced = _twin(func, TracedModule, {}) if builtins.isinstance(func, Module) else script(func)
    traced(*_as_arguments(example_inputs), **example_kwarg_inputs or {})
    return traced


def trace_module(mod: Module, inputs: dict[str, Any], *args: Any, **options: Any) -> Any:
    """`trace` for several methods: `inputs` has an example for each, by name."""
    traced = _twin(mod, TracedModule, {})
    for name, example in inputs.items():
        if options.get("example_inputs_is_kwarg"):
            getattr(traced, name)(**example)
        else:
            getattr(traced, name)(*_as_arguments(example))
    return traced


def _as_arguments(example: Any) -> Sequence[Any]:
    return () if example is None else example if builtins.isinstance(example, tuple | list) else (example,)


def freeze(mod: ScriptModule, preserved_attrs: Any = None, optimize_numerics: bool = True) -> Any:
    """A copy of a scripted module in eval mode, whose weights no longer need gradients."""
    if not builtins.isinstance(mod, ScriptModule):
        raise RuntimeError("Freezing expects a ScriptModule as input. Please use torch.jit.script or torch.jit.trace.")
    if mod.training and not builtins.isinstance(mod, TracedModule):
        raise RuntimeError("Freezing is currently only implemented for modules in eval mode. Please call .eval().")
    return copy.deepcopy(mod).requires_grad_(False)


def optimize_for_inference(mod: ScriptModule, other_methods: Any = None) -> Any:
    """`freeze`, in eval mode."""
    return freeze(mod.eval())


def save(m: Any, f: Any, _extra_files: Any = None) -> NoReturn:
    """Refuses, since the file would hold TorchScript."""
    _refuse("torch.jit.save")


def load(f: Any, *args: Any, **kwargs: Any) -> NoReturn:
    """Refuses, since the file holds TorchScript."""
    _refuse("torch.jit.load")


class Attribute(NamedTuple):
    """A module's attribute with its type. In a scripted module it is the plain value."""

    value: Any
    type: Any


def annotate(the_type: Any, the_value: Any) -> Any:
    """`the_value`. The type is a hint for PyTorch's compiler."""
    return the_value


def isinstance(obj: Any, target_type: Any) -> bool:
    """Python's `isinstance`, which also looks inside containers for a type such as ``List[Tensor]``."""
    origin, inner = typing.get_origin(target_type), typing.get_args(target_type)
    if origin is None and not builtins.isinstance(target_type, tuple):
        return target_type is Any or builtins.isinstance(obj, target_type)
    if origin not in (list, dict, tuple):
        return any(isinstance(obj, each) for each in inner or target_type)
    if not inner:
        raise RuntimeError(f"Attempted to use {origin.__name__} without a contained type. Please add a contained type")
    if not builtins.isinstance(obj, origin):
        return False
    if origin is tuple:
        return len(obj) == len(inner) and all(map(isinstance, obj, inner))
    keys_fit = all(isinstance(each, inner[0]) for each in obj)
    return keys_fit and (origin is list or all(isinstance(each, inner[1]) for each in obj.values()))


def export(fn: Any) -> Any:
    """`fn` itself. This decorator, under each of its names, is a hint for PyTorch's compiler."""
    return fn


unused = interface = script_method = script_if_tracing = _script_if_tracing = export
_overload = _overload_method = _unwrap_optional = export


def ignore(drop: Any = False, **kwargs: Any) -> Any:
    """The same as `export`, with or without arguments."""
    return export if builtins.isinstance(drop, bool) else drop


def is_scripting() -> bool:
    """False: everything runs as Python."""
    return False


is_tracing = is_scripting


class Future:
    """A result that is already there."""

    __class_getitem__: Any = classmethod(types.GenericAlias)

    def __init__(self, result: Any) -> None:
        self._result = result

    def wait(self) -> Any:
        """The result."""
        return self._result


def fork(func: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Future:
    """Call `func` now, and keep its result for `wait`."""
    return Future(func(*args, **kwargs))


def wait(future: Future) -> Any:
    """The result of a `fork`."""
    return future.wait()


def optimized_execution(should_optimize: Any) -> contextlib.nullcontext[None]:
    """A block that would tune PyTorch's compiler."""
    return contextlib.nullcontext()


fuser = optimized_execution


class TracerWarning(Warning):
    """Never given here. Programs name it in their warning filters."""


__getattr__ = lazy_names(__name__)
