"""Parametrizations: `module.weight` becomes a property, f(original), so that it always meets a constraint."""

from __future__ import annotations

import contextlib
import copy
import functools
from collections.abc import Iterator
from typing import Any

from minigrad._tensor import Tensor
from minigrad.autograd.grad_mode import no_grad
from minigrad.compat.missing import lazy_names
from minigrad.nn.modules.container import ModuleDict, ModuleList
from minigrad.nn.modules.module import Module
from minigrad.nn.parameter import Parameter
from minigrad.nn.utils.reparametrize import AnyModule

_caches: list[dict[Module, Tensor]] = []  # one for each `cached` block that is open; the outermost is used


@contextlib.contextmanager
def cached() -> Iterator[None]:
    """Inside the block, each parametrized tensor is computed once."""
    _caches.append({})
    try:
        yield
    finally:
        _caches.pop()


class ParametrizationList(ModuleList):
    """The functions behind one tensor, and what the first takes: `original`, or `original0`, `original1`..."""

    def __init__(self, modules: list[Module], original: Tensor, unsafe: bool = False) -> None:
        super().__init__(modules)
        model, free = original.detach(), self._preimage(original)
        self.is_tensor, self.unsafe = isinstance(free, Tensor), unsafe
        if self.is_tensor:
            original.data = free.data  # the same object, since an optimizer may hold it
            _keep(self, "original", original)
        else:
            for index, part in enumerate(free):
                part = Parameter(part, original.requires_grad) if isinstance(original, Parameter) else part
                _keep(self, f"original{index}", part)
        try:
            if not unsafe:
                _check_like(self(), model)
        except Exception:
            original.data = model
            raise

    def _originals(self) -> list[Tensor]:
        return [*self._parameters.values(), *self._buffers.values()]

    @no_grad()
    def _preimage(self, value: Any) -> Any:
        for step in reversed(list(self)):
            with contextlib.suppress(NotImplementedError):  # a step with no inverse starts from the value itself
                value = step.right_inverse(value) if hasattr(step, "right_inverse") else value
        return value

    def forward(self) -> Tensor:
        """The tensor: the functions applied in turn to the originals."""
        values = self._originals()
        for step in self:
            values = [step(*values)]
        return values[0]

    @no_grad()
    def right_inverse(self, value: Any) -> None:
        """Set the originals so that the tensor comes out as `value`."""
        for step in reversed(list(self)):
            if not hasattr(step, "right_inverse"):
                raise RuntimeError(f"parametrization {type(step).__name__} does not implement right_inverse.")
            value = step.right_inverse(value)
        for original, part in zip(self._originals(), [value] if self.is_tensor else value, strict=True):
            if part.dtype != original.dtype:
                raise ValueError(f"`right_inverse` returned dtype {part.dtype}, while `original` has {original.dtype}")
            original.data = part.data


def _keep(module: Module, name: str, tensor: Tensor) -> None:
    if isinstance(tensor, Parameter):
        module.register_parameter(name, tensor)
    else:
        module.register_buffer(name, tensor)


def _check_like(result: Any, model: Tensor) -> None:
    if not isinstance(result, Tensor):
        raise ValueError(f"A parametrization must return a tensor. Got {type(result).__name__}.")
    for what in ("dtype", "shape"):
        if getattr(result, what) != getattr(model, what):
            raise ValueError(
                f"Registering a parametrization may not change the {what} of the tensor, unless the `unsafe` flag is "
                f"enabled: {getattr(model, what)} became {getattr(result, what)}"
            )


def register_parametrization(
    module: AnyModule, tensor_name: str, parametrization: Module, *, unsafe: bool = False
) -> AnyModule:
    """Make ``module.<tensor_name>`` read as ``parametrization(original)``, and train the original in its place."""
    parametrization.train(module.training)
    if is_parametrized(module, tensor_name):
        if not unsafe:
            before = getattr(module, tensor_name)
            _check_like(parametrization(before), before)
        module.parametrizations[tensor_name].append(parametrization)
    elif tensor_name in module._parameters or tensor_name in module._buffers:
        steps = ParametrizationList([parametrization], getattr(module, tensor_name), unsafe)
        plain = type_before_parametrizations(module)
        delattr(module, tensor_name)
        if not is_parametrized(module):
            module.parametrizations = ModuleDict()
        module.parametrizations[tensor_name] = steps
        _give_properties(module, plain)
    else:
        raise ValueError(f"Module '{module}' does not have a parameter or a buffer with name '{tensor_name}'")
    return module


def remove_parametrizations(module: AnyModule, tensor_name: str, leave_parametrized: bool = True) -> AnyModule:
    """Make a tensor plain again: at its present value if `leave_parametrized`, and otherwise at the original's."""
    if not is_parametrized(module, tensor_name):
        raise ValueError(f"Module {module} does not have a parametrization on {tensor_name}")
    steps, plain = module.parametrizations[tensor_name], type_before_parametrizations(module)
    if steps.is_tensor:
        tensor = steps.original
        if leave_parametrized:
            tensor.data = getattr(module, tensor_name).data
    elif leave_parametrized:
        tensor = getattr(module, tensor_name)
        tensor = Parameter(tensor) if tensor.requires_grad else tensor
    else:
        raise ValueError("Cannot leave unparametrized a tensor that is parametrized in terms of a sequence of tensors.")
    del module.parametrizations[tensor_name]
    _give_properties(module, plain)
    _keep(module, tensor_name, tensor)
    return module


def is_parametrized(module: Module, tensor_name: str | None = None) -> bool:
    """Whether the named tensor of a module, or with no name any of them, has a parametrization."""
    table = getattr(module, "parametrizations", None)
    return isinstance(table, ModuleDict) and (len(table) > 0 if tensor_name is None else tensor_name in table)


def type_before_parametrizations(module: Module) -> type:
    """The class that a module had before a parametrization gave it one of its own."""
    return type(module).__bases__[0] if is_parametrized(module) else type(module)


def transfer_parametrizations_and_params(
    from_module: Module, to_module: AnyModule, tensor_name: str | None = None
) -> AnyModule:
    """Give another module the parametrizations of one tensor, or of all. The two then share the originals."""
    for name in (
        () if not is_parametrized(from_module) else [tensor_name] if tensor_name else from_module.parametrizations
    ):
        steps = from_module.parametrizations[name]
        if not hasattr(to_module, name):
            to_module.register_parameter(name, Parameter(getattr(from_module, name)))
        for step in steps:
            register_parametrization(to_module, name, step)
        for key, original in (steps._parameters | steps._buffers).items():
            setattr(to_module.parametrizations[name], key, original)
    return to_module


def _give_properties(module: Module, plain: type) -> None:
    """A property lives on a class, so the module gets one of its own, anew after each change: copies share the old."""
    members: dict[str, Any] = {
        name: property(functools.partial(_read, name), functools.partial(_write, name))
        for name in module.parametrizations
    }
    if members:
        members |= {"__deepcopy__": _deepcopy, "__getstate__": _refuse_pickling}
        plain = type(f"Parametrized{plain.__name__}", (plain,), members)
    else:
        del module.parametrizations
    object.__setattr__(module, "__class__", plain)


def _read(name: str, module: Module) -> Tensor:
    steps, cache = module.parametrizations[name], _caches[0] if _caches else {}
    if steps not in cache:
        cache[steps] = steps()
    return cache[steps]


def _write(name: str, module: Module, value: Tensor) -> None:
    module.parametrizations[name].right_inverse(value)


def _deepcopy(module: Module, memo: dict[int, Any]) -> Module:
    twin = memo[id(module)] = object.__new__(type(module))
    twin.__setstate__(copy.deepcopy(Module.__getstate__(module), memo))
    return twin


def _refuse_pickling(module: Module) -> None:
    raise RuntimeError("Serialization of parametrized modules is only supported through state_dict().")


__getattr__ = lazy_names(__name__)
