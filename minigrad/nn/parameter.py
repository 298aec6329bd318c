"""The tensors that a module registers when they are assigned to it: parameters, buffers and lazy placeholders."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, Self

import numpy as np

from minigrad._tensor import Tensor, disabled_torch_function, rebuild
from minigrad.compat.missing import ListsWhatItHas
from minigrad.compat.pickling import reduce_tensor
from minigrad.core import dtypes
from minigrad.core.base import alias, wrap
from minigrad.ops import empty


class _MarkedAsParameter(ListsWhatItHas):
    def __instancecheck__(cls, instance: Any) -> bool:
        marked = cls is Parameter and isinstance(instance, Tensor) and hasattr(instance, "_is_param")
        return marked or type.__instancecheck__(cls, instance)


class Parameter(Tensor, metaclass=_MarkedAsParameter):
    """A leaf that shares the memory of `data`. Ops on it return plain tensors.

    Given an instance of another subclass of Tensor, the result keeps that class, and only counts as a Parameter.
    """

    __module__ = "torch.nn.parameter"
    __slots__ = ()
    __torch_function__ = staticmethod(disabled_torch_function)

    def __new__(cls, data: Tensor | None = None, requires_grad: bool = True) -> Self:
        if data is not None and not isinstance(data, Tensor):
            raise TypeError(f"Parameter() takes a Tensor, not {type(data).__name__}")
        parameter: Any
        if data is None or type(data) is Tensor or Parameter in type(data).__mro__:
            parameter = alias(empty(0) if data is None else data, cls)
        else:
            parameter = data.detach()
            if type(parameter) is not type(data):
                raise RuntimeError(f"Creating a Parameter from a {type(data).__name__} needs detach() to return one.")
            vars(parameter)["_is_param"] = True
        parameter.requires_grad = requires_grad
        return parameter

    def __repr__(self) -> str:
        return f"Parameter containing:\n{super().__repr__()}"

    def __reduce_ex__(self, protocol: Any) -> tuple[Any, ...]:
        return reduce_tensor(self, "nn.Parameter" if type(self) is Parameter else type(self))


def rebuild_parameter(data: np.ndarray, requires_grad: bool) -> Parameter:
    """Pickles from 0.1.0 call this."""
    return Parameter(rebuild(data, False), requires_grad)


class _MarkedAsBuffer(ListsWhatItHas):
    def __instancecheck__(cls, instance: Any) -> bool:
        return isinstance(instance, Tensor) and "_is_buffer" in instance.__dict__


class Buffer(Tensor, metaclass=_MarkedAsBuffer):
    """``self.mean = Buffer(tensor)`` does what `register_buffer` does. The result is a plain tensor with a mark."""

    __slots__ = ()
    __torch_function__ = staticmethod(disabled_torch_function)

    def __new__(cls, data: Tensor | None = None, *, persistent: bool = True) -> Any:
        buffer = empty(0) if data is None else data.detach().requires_grad_(data.requires_grad)
        buffer.__dict__.update(_is_buffer=True, persistent=persistent)
        return buffer


_ARRAY: Any = Tensor._data  # the slot, which a placeholder hides from the ops


class UninitializedTensorMixin(Tensor):
    """A lazy layer's tensor before the first input. It turns into the real one in place, so optimizers may hold it."""

    __slots__ = ()
    __torch_function__ = staticmethod(disabled_torch_function)
    cls_to_become: type[Tensor] = Tensor

    def __new__(cls, requires_grad: bool = False, device: Any = None, dtype: dtypes.dtype | None = None) -> Self:
        tensor: Any = empty(0, dtype=dtype, device=device)
        tensor._requires_grad, tensor.__class__ = requires_grad, cls
        return tensor

    @property
    def data(self) -> Tensor:
        """An empty tensor, so that code which initialises every ``weight.data`` passes over this one."""
        return wrap(_ARRAY.__get__(self))

    @data.setter
    def data(self, value: Tensor) -> None:
        _ARRAY.__set__(self, value._data)

    @property
    def dtype(self) -> dtypes.dtype:
        """The type that the real tensor will have."""
        return self.data.dtype

    @dtype.setter
    def dtype(self, kind: dtypes.dtype) -> None:
        self.data = self.data.to(kind)

    @property
    def is_meta(self) -> bool:
        """That of `data`."""
        return self.data.is_meta

    @property
    def ndim(self) -> int:
        """That of `data`."""
        return self.data.ndim

    def size(self, *args: Any, **kwargs: Any) -> Any:
        """That of `data`."""
        return self.data.size(*args, **kwargs)

    def is_floating_point(self) -> bool:
        """Whether the real tensor will be."""
        return self.data.is_floating_point()

    def to(self, *args: Any, **kwargs: Any) -> Any:
        """A placeholder of the type that the arguments ask for."""
        kind = self.data.to(*args, **kwargs).dtype
        return self if kind is self.dtype else type(self)(self._requires_grad, None, kind)

    @property
    def _data(self) -> Any:
        raise ValueError(
            "Attempted to use an uninitialized parameter. A lazy layer learns its shapes from its first input, "
            "so call the model on a batch first."
        )

    @property
    def shape(self) -> Any:
        raise RuntimeError("Can't access the shape of an uninitialized parameter or buffer. Call the model first.")

    def materialize(self, shape: Sequence[int], device: Any = None, dtype: dtypes.dtype | None = None) -> None:
        """Turn into a real tensor of this shape, whose values are still to be set."""
        values = empty(shape, dtype=dtype or self.dtype, device=device or self.device)
        tensor: Any = self
        tensor.__class__ = self.cls_to_become
        tensor._data = values._data

    def __repr__(self) -> str:
        return f"<{type(self).__name__}>"

    def __reduce_ex__(self, protocol: Any) -> tuple[Any, ...]:
        return type(self), (self._requires_grad, None, self.dtype)

    def __copy__(self) -> Self:
        return self.__deepcopy__({})

    def __deepcopy__(self, memo: dict[Any, Any]) -> Self:
        return type(self)(self._requires_grad, None, self.dtype)


class UninitializedParameter(UninitializedTensorMixin, Parameter):
    """A parameter whose shape is not known yet."""

    __slots__ = ()
    cls_to_become = Parameter

    def __new__(cls, requires_grad: bool = True, device: Any = None, dtype: dtypes.dtype | None = None) -> Self:
        return super().__new__(cls, requires_grad, device, dtype)


class UninitializedBuffer(UninitializedTensorMixin):
    """A buffer whose shape is not known yet."""

    __slots__ = ()


def is_lazy(param: Any) -> bool:
    """Whether `param` is a placeholder that still waits for its shape."""
    return isinstance(param, UninitializedTensorMixin)
