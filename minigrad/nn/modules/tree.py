"""A module as a tree: its three tables of members, how assignment fills them, and the walks over them."""

from __future__ import annotations

import weakref
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any

from minigrad._tensor import Tensor
from minigrad.nn.parameter import Buffer, Parameter

if TYPE_CHECKING:
    from minigrad.nn.modules.module import Module

TABLES = ("_parameters", "_buffers", "_modules")


def _then_mirror(change: Callable[..., Any]) -> Any:
    def method(table: Members, /, *args: Any, **kwargs: Any) -> Any:
        for name in table:
            table.unmirror(name)
        try:
            return change(table, *args, **kwargs)
        finally:
            for name in table:
                table.mirror(name)

    return method


class Members(dict[str, Any]):
    """A table that mirrors its entries in its module's ``__dict__``, so ``self.weight`` is an ordinary, fast read.

    The table is the truth: code that writes to ``module._parameters`` directly changes the attribute too.
    """

    __slots__ = ("owner",)

    def __init__(self, owner: ModuleTree, entries: Any) -> None:
        self.owner = weakref.ref(owner)  # weak, so that dropping a model frees it at once
        self.update(entries)

    def mirror(self, name: str) -> None:
        """Make an entry an attribute of the owner."""
        owner = self.owner()
        if owner is not None and not hasattr(type(owner), name):  # a method of the same name wins, as in PyTorch
            owner.__dict__[name] = self[name]

    def unmirror(self, name: str) -> None:
        """Take an entry's attribute away from the owner."""
        getattr(self.owner(), "__dict__", {}).pop(name, None)

    def __setitem__(self, name: str, value: Any) -> None:
        super().__setitem__(name, value)
        self.mirror(name)

    def __delitem__(self, name: str) -> None:
        super().__delitem__(name)
        self.unmirror(name)

    pop, popitem, clear = _then_mirror(dict.pop), _then_mirror(dict.popitem), _then_mirror(dict.clear)
    update, setdefault = _then_mirror(dict.update), _then_mirror(dict.setdefault)
    __ior__ = _then_mirror(dict.__ior__)

    def __reduce__(self) -> tuple[Any, ...]:
        return dict, (), None, None, iter(self.items())


class ModuleTree:
    """Internal methods have two underscores, here and in the other bases, to leave the plain names to users' models."""

    _parameters: dict[str, Any]
    _buffers: dict[str, Any]
    _modules: dict[str, Any]
    _non_persistent_buffers_set: set[str]

    # Registering

    def register_parameter(self, name: str, param: Parameter | None) -> None:
        """Add a parameter, as assigning one does. None keeps the name for a parameter that is switched off."""
        if getattr(param, "grad_fn", None) is not None and isinstance(param, Parameter):
            raise ValueError(f"Cannot assign non-leaf Tensor to parameter '{name}'. Compute it in forward() instead.")
        self.__register("parameter", Parameter, name, param)

    def register_buffer(self, name: str, tensor: Tensor | None, persistent: bool = True) -> None:
        """Add a tensor that is converted with the module, and saved with it if `persistent`, but is not trained."""
        self.__register("buffer", Tensor, name, tensor)
        if persistent:
            self._non_persistent_buffers_set.discard(name)
        else:
            self._non_persistent_buffers_set.add(name)

    def add_module(self, name: str, module: Module | None) -> None:
        """Add a child, as assigning one does."""
        self.__register("module", ModuleTree, name, module)

    register_module = add_module

    def __register(self, kind: str, expected: type, name: str, value: Any) -> None:
        table = self.__table(kind)
        if not isinstance(name, str):
            raise TypeError(f"{kind} name should be a string. Got {type(name).__name__}")
        _check_member(kind, expected, name, value)
        if not name or "." in name:
            raise KeyError(f'{kind} name can\'t contain "." or be an empty string, got: {name!r}')
        if name not in table and hasattr(self, name):
            raise KeyError(f"attribute '{name}' already exists")
        table[name] = value

    def __table(self, kind: str) -> dict[str, Any]:
        if "_parameters" not in self.__dict__:
            raise AttributeError(f"cannot assign {kind} before Module.__init__() call")
        return self.__dict__[f"_{kind}s"]

    def __setattr__(self, name: str, value: Any) -> None:
        state = self.__dict__
        if isinstance(value, Parameter):
            self.__vacate(name, self.__table("parameter"))
            self.register_parameter(name, value)
        elif name in state.get("_parameters", ()):
            self.register_parameter(name, value)
        elif isinstance(value, ModuleTree) or name in state.get("_modules", ()):
            _check_member("module", ModuleTree, name, value)
            self.__vacate(name, self.__table("module"))
            self._modules[name] = value
        elif isinstance(value, Buffer):
            self.__vacate(name, self.__table("buffer"))
            self.register_buffer(name, value, value.__dict__["persistent"])
        elif name in state.get("_buffers", ()):
            state.pop(name, None)
            self.register_buffer(name, value, name not in self._non_persistent_buffers_set)
        elif name in TABLES:
            for stale in state.get(name, ()):
                state.pop(stale, None)
            state[name] = Members(self, value)
        else:
            object.__setattr__(self, name, value)

    def __vacate(self, name: str, destination: dict[str, Any] | None = None) -> None:
        """Free a name. Its place in `destination` is kept, so a replaced member stays where it was in the order."""
        self.__dict__.pop(name, None)
        self._non_persistent_buffers_set.discard(name)
        for table in (self._parameters, self._buffers, self._modules):
            if table is not destination and name in table:
                del table[name]

    def __delattr__(self, name: str) -> None:
        if any(name in self.__dict__.get(table, ()) for table in TABLES):
            self.__vacate(name)
        else:
            object.__delattr__(self, name)

    def __getattr__(self, name: str) -> Any:
        """Reached for a member only if a subclass has filled ``__dict__`` by itself, as some do to unpickle."""
        for table in TABLES:
            if name in self.__dict__.get(table, ()):
                return self.__dict__[table][name]
        raise AttributeError(f"'{type(self).__name__}' object has no attribute '{name}'")

    def __dir__(self) -> list[str]:
        return [name for name in object.__dir__(self) if not name[0].isdigit()]

    # Walking

    def named_modules(
        self, memo: set[Any] | None = None, prefix: str = "", remove_duplicate: bool = True
    ) -> Iterator[tuple[str, Module]]:
        """This module and all below it, parents first, each with its dotted path."""
        seen = set() if memo is None else memo
        stack: list[tuple[str, Any]] = [(prefix, self)]
        while stack:
            path, module = stack.pop()
            if module is None or module in seen:
                continue
            if remove_duplicate:
                seen.add(module)
            yield path, module
            if module._modules:
                stem = path and path + "."
                stack += [(stem + name, child) for name, child in reversed(module._modules.items())]

    def _named_members(self, table: str, prefix: str, recurse: bool, remove_duplicate: bool) -> Iterator[Any]:
        seen = set()
        for path, module in self.named_modules(None, prefix, remove_duplicate) if recurse else [(prefix, self)]:
            for name, member in module.__dict__[table].items():
                if member is not None and id(member) not in seen:
                    if remove_duplicate:
                        seen.add(id(member))
                    yield f"{path}.{name}" if path else name, member

    def named_parameters(
        self, prefix: str = "", recurse: bool = True, remove_duplicate: bool = True
    ) -> Iterator[tuple[str, Parameter]]:
        """Each parameter with its dotted path, such as "fc.weight". One that is shared comes once."""
        yield from self._named_members("_parameters", prefix, recurse, remove_duplicate)

    def named_buffers(
        self, prefix: str = "", recurse: bool = True, remove_duplicate: bool = True
    ) -> Iterator[tuple[str, Tensor]]:
        """Each buffer with its dotted path, such as "norm.running_mean". One that is shared comes once."""
        yield from self._named_members("_buffers", prefix, recurse, remove_duplicate)

    def named_children(self) -> Iterator[tuple[str, Module]]:
        """The modules directly below this one, each with its name."""
        yield from self._named_members("_modules", "", False, True)

    def parameters(self, recurse: bool = True) -> Iterator[Parameter]:
        """The parameters of this module and, if `recurse`, of all below it: what an optimizer is given."""
        for _, parameter in self.named_parameters(recurse=recurse):
            yield parameter

    def buffers(self, recurse: bool = True) -> Iterator[Tensor]:
        """The buffers of this module and, if `recurse`, of all below it."""
        for _, buffer in self.named_buffers(recurse=recurse):
            yield buffer

    def children(self) -> Iterator[Module]:
        """The modules directly below this one."""
        for _, child in self.named_children():
            yield child

    def modules(self, remove_duplicate: bool = True) -> Iterator[Module]:
        """This module and all below it, parents first."""
        for _, module in self.named_modules(remove_duplicate=remove_duplicate):
            yield module

    # Members by dotted path

    def get_submodule(self, target: str) -> Module:
        """The module at a dotted path, such as "encoder.layers.0"."""
        module: Any = self
        for name in target.split(".") if target else ():
            module = getattr(module, name)
            if not isinstance(module, ModuleTree):
                raise AttributeError(f"`{name}` is not an nn.Module")
        return module

    def set_submodule(self, target: str, module: Module, strict: bool = False) -> None:
        """Put a module at a dotted path. If `strict`, it must replace one."""
        if not target or not isinstance(module, ModuleTree):
            raise ValueError(f"set_submodule() needs a name and an nn.Module, got {target!r}, {type(module).__name__}")
        path, _, name = target.rpartition(".")
        parent = self.get_submodule(path)
        if strict or hasattr(parent, name):
            parent.get_submodule(name)
        setattr(parent, name, module)

    def get_parameter(self, target: str) -> Parameter:
        """The parameter at a dotted path, such as "fc.weight"."""
        path, _, name = target.rpartition(".")
        parameter = getattr(self.get_submodule(path), name)
        if not isinstance(parameter, Parameter):
            raise AttributeError(f"`{name}` is not an nn.Parameter")
        return parameter

    def get_buffer(self, target: str) -> Tensor:
        """The buffer at a dotted path, such as "norm.running_mean"."""
        path, _, name = target.rpartition(".")
        buffers = self.get_submodule(path)._buffers
        if name not in buffers:
            raise AttributeError(f"`{name}` is not a buffer")
        return buffers[name]


def _check_member(kind: str, expected: type, name: str, value: Any) -> None:
    if value is not None and not isinstance(value, expected):
        given = value.type() if isinstance(value, Tensor) else type(value).__name__
        wanted = "torch.Tensor" if kind == "buffer" else f"torch.nn.{kind.title()}"
        raise TypeError(f"cannot assign '{given}' as {kind} '{name}' ({wanted} or None expected)")
