"""Modules that hold other modules, or parameters, as a list or a dict does."""

from __future__ import annotations

import itertools
import operator
import warnings
from collections import OrderedDict
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, Self

from minigrad._tensor import Tensor
from minigrad.nn.modules.module import Module
from minigrad.nn.parameter import Parameter


class Container(Module):
    """Deprecated: a module whose children are its keyword arguments. Any `Module` can hold children."""

    def __init__(self, **kwargs: Module) -> None:
        warnings.warn("nn.Container is deprecated. Subclass nn.Module instead.", FutureWarning, stacklevel=2)
        super().__init__()
        for name, module in kwargs.items():
            self.add_module(name, module)


class _ModuleSequence(Module):
    """Children by position. Inserting or deleting one names them all "0", "1", ... afresh.

    Here and below, a method goes through another that a subclass may override only where PyTorch's does.
    """

    def __len__(self) -> int:
        return len(self._modules)

    def __iter__(self) -> Iterator[Module]:
        return iter(self._modules.values())

    def __delitem__(self, index: int | slice) -> None:
        modules = list(self._modules.values())
        del modules[index]
        self._modules = _numbered(modules)

    def append(self, module: Module) -> Self:
        """Add a module at the end."""
        self.add_module(str(len(self)), module)
        return self

    def insert(self, index: int, module: Module) -> Self:
        """Put a module before position `index`, and number them all afresh."""
        if not isinstance(module, Module):
            raise TypeError(f"{type(module).__name__} is not a Module subclass")
        modules = list(self._modules.values())
        modules.insert(index, module)
        self._modules = _numbered(modules)
        return self

    def pop(self: Any, key: int | slice) -> Module:
        """Remove the module at a position, and return it."""
        module = self[key]
        del self[key]
        return module


class Sequential(_ModuleSequence):
    """A chain of modules, each fed the output of the one before. An `OrderedDict` gives them names."""

    def __init__(self, *args: Any) -> None:
        super().__init__()
        named = len(args) == 1 and isinstance(args[0], OrderedDict)
        for name, module in args[0].items() if named else zip(map(str, itertools.count()), args):
            self.add_module(name, module)

    def forward(self, input: Any) -> Any:
        for module in self:
            input = module(input)
        return input

    def __getitem__(self, index: int | slice) -> Any:
        if isinstance(index, slice):
            return type(self)(OrderedDict(list(self._modules.items())[index]))
        return self._get_item_by_idx(self._modules.values(), index)

    def __setitem__(self, index: int, module: Module) -> None:
        setattr(self, self._get_item_by_idx(self._modules, index), module)

    def _get_item_by_idx(self, iterator: Iterable[Any], idx: int) -> Any:
        return list(iterator)[_position(idx, len(self))]

    def extend(self, sequential: Iterable[Module]) -> Self:
        """Add several modules at the end."""
        for module in list(sequential):
            self.append(module)
        return self

    def __add__(self, other: Sequential) -> Sequential:
        if not isinstance(other, Sequential):
            raise ValueError(f"add operator supports only objects of Sequential class, but {type(other)} is given.")
        return Sequential(*self, *other)

    def __iadd__(self, other: Iterable[Module]) -> Self:
        _add_after_last(self, other)
        return self

    def __mul__(self, count: int) -> Sequential:
        if operator.index(count) <= 0:
            raise ValueError(f"Non-positive multiplication factor {count} for Sequential")
        return Sequential(*list(self) * count)

    __rmul__ = __mul__

    def __imul__(self, count: int) -> Self:
        _add_after_last(self, list(Sequential(*self._modules.values()) * count)[len(self) :])
        return self


class ModuleList(_ModuleSequence):
    """A list of modules that their owner can see: those in a plain list are missing from `parameters()`."""

    def __init__(self, modules: Iterable[Module] | None = None) -> None:
        super().__init__()
        if modules is not None:
            self.extend(modules)

    def _get_abs_string_index(self, index: int) -> str:
        return str(_position(index, len(self)))

    def __getitem__(self, index: int | slice) -> Any:
        if isinstance(index, slice):
            return type(self)(list(self._modules.values())[index])
        return self._modules[self._get_abs_string_index(index)]

    def __setitem__(self, index: int, module: Module) -> None:
        setattr(self, self._get_abs_string_index(index), module)

    def extend(self, modules: Iterable[Module]) -> Self:
        """Add several modules at the end."""
        _add_after_last(self, modules)
        return self

    def __iadd__(self, modules: Iterable[Module]) -> Self:
        return self.extend(modules)

    def __add__(self, other: Iterable[Module]) -> ModuleList:
        return ModuleList([*self, *other])

    def _child_lines(self) -> Iterator[str]:
        """A run of children that print alike takes one line."""
        start = 0
        for text, run in itertools.groupby(map(repr, self)):
            count = len(list(run))
            yield f"({start}): {text}" if count == 1 else f"({start}-{start + count - 1}): {count} x {text}"
            start += count


class _Dictionary(Module):
    """What the two dictionaries share."""

    def pop(self: Any, key: str) -> Any:
        """Remove the entry at `key`, and return its value."""
        value = self[key]
        del self[key]
        return value


class ModuleDict(_Dictionary):
    """A dict of modules that their owner can see: those in a plain dict are missing from `parameters()`."""

    def __init__(self, modules: Any = None) -> None:
        super().__init__()
        if modules is not None:
            self.update(modules)

    def __len__(self) -> int:
        return len(self._modules)

    def __iter__(self) -> Iterator[str]:
        return iter(self._modules)

    def __contains__(self, key: str) -> bool:
        return key in self._modules

    def clear(self) -> None:
        """Remove every module."""
        self._modules.clear()

    def update(self, modules: Any) -> None:
        """Add or replace modules, from a mapping or from (name, module) pairs."""
        _set_items(self, modules)

    def __getitem__(self, key: str) -> Module:
        return self._modules[key]

    def __setitem__(self, key: str, module: Module) -> None:
        self.add_module(key, module)

    def __delitem__(self, key: str) -> None:
        del self._modules[key]

    def keys(self) -> Iterable[str]:
        """The names, in the order in which they were added."""
        return self._modules.keys()

    def values(self) -> Iterable[Module]:
        """The modules, in the order in which they were added."""
        return self._modules.values()

    def items(self) -> Iterable[tuple[str, Module]]:
        """The (name, module) pairs, in the order in which they were added."""
        return self._modules.items()


class ParameterList(Module):
    """A list of parameters that their owner can see. A plain tensor that is put in becomes a parameter."""

    def __init__(self, values: Iterable[Any] | None = None) -> None:
        super().__init__()
        self._size = 0
        if values is not None:
            self.extend(values)

    def __len__(self) -> int:
        return self._size

    def __iter__(self) -> Iterator[Any]:
        return (self[position] for position in range(len(self)))

    def __getitem__(self, index: int | slice) -> Any:
        if isinstance(index, slice):
            part = type(self)()
            for position in range(len(self))[index]:
                part.append(self[position])
            return part
        return getattr(self, self._get_abs_string_index(index))

    def __setitem__(self, index: int, value: Any) -> None:
        setattr(self, self._get_abs_string_index(index), _as_parameter(value))

    def _get_abs_string_index(self, index: int) -> str:
        return str(_position(index, self._size))

    def append(self, value: Any) -> Self:
        """Add a value at the end."""
        self._size += 1
        self[self._size - 1] = value
        return self

    def extend(self, values: Iterable[Any]) -> Self:
        """Add several values at the end."""
        if isinstance(values, Tensor):
            raise TypeError("ParameterList.extend should be called with an iterable, but got a Tensor")
        for value in list(values):
            self.append(value)
        return self

    def __iadd__(self, values: Iterable[Any]) -> Self:
        return self.extend(values)

    def extra_repr(self) -> str:
        return _describe(enumerate(self), lambda tensor: tensor.dtype)


class ParameterDict(_Dictionary):
    """A dict of parameters that their owner can see. A plain tensor that is put in becomes a parameter."""

    def __init__(self, parameters: Any = None) -> None:
        super().__init__()
        self._keys: dict[str, None] = {}
        if parameters is not None:
            self.update(parameters)

    def __len__(self) -> int:
        return len(self._keys)

    def __iter__(self) -> Iterator[str]:
        return iter(self._keys)

    def __reversed__(self) -> Iterator[str]:
        return reversed(self._keys)

    def __contains__(self, key: str) -> bool:
        return key in self._keys

    def clear(self) -> None:
        """Remove every entry."""
        for key in list(self._keys):
            del self[key]

    def __getitem__(self, key: str) -> Any:
        return getattr(self, key)

    def __setitem__(self, key: str, value: Any) -> None:
        setattr(self, key, _as_parameter(value))
        self._keys[key] = None

    def __delitem__(self, key: str) -> None:
        del self._keys[key]
        delattr(self, key)

    def keys(self) -> Iterable[str]:
        """The names, in the order in which they were added."""
        return self._keys.keys()

    def values(self) -> Iterable[Any]:
        """The values, in the order in which they were added."""
        return (self[key] for key in self._keys)

    def items(self) -> Iterable[tuple[str, Any]]:
        """The (name, value) pairs, in the order in which they were added."""
        return ((key, self[key]) for key in self._keys)

    def get(self, key: str, default: Any = None) -> Any:
        """The value at `key`, or `default` if there is none."""
        return self[key] if key in self else default  # noqa: SIM401

    def setdefault(self, key: str, default: Any = None) -> Any:
        """The value at `key`, which is first set to `default` if there is none."""
        if key not in self:
            self[key] = default
        return self[key]

    def copy(self) -> ParameterDict:
        """A new dictionary that holds the very same parameters."""
        return ParameterDict((key, self[key]) for key in self._keys)

    def popitem(self) -> tuple[str, Any]:
        """Remove the last entry, and return its key and value."""
        if not self._keys:
            raise KeyError("popitem(): dictionary is empty")
        key = next(reversed(self._keys))
        return key, _Dictionary.pop(self, key)

    def fromkeys(self, keys: Iterable[str], default: Any = None) -> ParameterDict:
        """A new dictionary with `default` at each key."""
        return ParameterDict((key, default) for key in keys)

    def __or__(self, other: Any) -> ParameterDict:
        result = self.copy()
        result.update(other)
        return result

    def __ror__(self, other: Any) -> Any:
        result = other.copy()
        result.update(self)
        return result

    def __ior__(self, other: Any) -> Self:
        self.update(other)
        return self

    def update(self, parameters: Any) -> None:
        """Add or replace entries. As in PyTorch, those of a plain dict are taken in the order of their names."""
        unordered = isinstance(parameters, Mapping) and not isinstance(parameters, OrderedDict)
        _set_items(self, sorted(parameters.items()) if unordered else parameters)

    def extra_repr(self) -> str:
        return _describe(self.items(), Tensor.type)


def _position(index: int, length: int) -> int:
    index = operator.index(index)
    if not -length <= index < length:
        raise IndexError(f"index {index} is out of range")
    return index % length


def _numbered(modules: Iterable[Module]) -> dict[str, Module]:
    return {str(position): module for position, module in enumerate(modules)}


def _add_after_last(sequence: _ModuleSequence, modules: Iterable[Module]) -> None:
    for position, module in enumerate(list(modules), len(sequence)):
        sequence.add_module(str(position), module)


def _set_items(dictionary: Any, entries: Any) -> None:
    for key, value in entries.items() if isinstance(entries, Mapping | _Dictionary) else entries:
        dictionary[key] = value


def _as_parameter(value: Any) -> Any:
    return Parameter(value) if isinstance(value, Tensor) and not isinstance(value, Parameter) else value


def _describe(entries: Iterable[tuple[Any, Any]], type_of: Any) -> str:
    return "\n".join(
        f"  ({key}): Parameter containing: [{type_of(value)} of size {'x'.join(map(str, value.size()))}]"
        if isinstance(value, Tensor)
        else f"  ({key}): Object of type: {type(value).__name__}"
        for key, value in entries
    )
