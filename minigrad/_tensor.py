"""`Tensor`: the table of methods, and what ties a tensor to autograd."""

from __future__ import annotations

import builtins  # inside the class, `bool`, `int` and `type` name methods
import functools
import warnings
import weakref
from collections.abc import Callable, Iterator, Sequence
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from minigrad import ops
from minigrad.autograd import gradients
from minigrad.compat.legacy import construct, resolve_type
from minigrad.compat.missing import LackingMethods, lazy_names
from minigrad.compat.pickling import deep_copy, reduce_tensor
from minigrad.core import dtypes
from minigrad.core.base import INFERENCE, TensorBase, alias, follows_base, wrap
from minigrad.core.door import overrides, watchable
from minigrad.core.graph import Node, edge_to
from minigrad.core.hooks import Hooks, RemovableHandle
from minigrad.core.mode import mode
from minigrad.core.running_hooks import call_node
from minigrad.kernels import FLOATING, formats
from minigrad.ops.creation.item_numpy import ExportingMethods
from minigrad.ops.methods import OpMethods
from minigrad.ops.namespaces import TENSORS
from minigrad.ops.shapes.size_stride import AttributeMethods


def disabled_torch_function(func: Callable[..., Any], types: Any, args: Any = (), kwargs: Any = None) -> Any:
    """As a class's ``__torch_function__``, this makes ops treat its instances as plain tensors."""
    with overrides("functions").DisableTorchFunctionSubclass():
        return func(*args, **kwargs or {})


class Tensor(TensorBase, OpMethods, AttributeMethods, ExportingMethods, LackingMethods, made_by_ops=True):
    """An array of numbers that can remember how it was computed, so that gradients can flow back through it."""

    __module__ = "torch"
    __slots__ = ()

    def __new__(cls, *args: Any, **kwargs: Any) -> Self:
        """``Tensor(2, 3)`` or ``Tensor([1, 2])``, of the default float type."""
        if len(args) == 1 and isinstance(args[0], TensorBase):
            return Tensor.as_subclass(args[0], cls)  # type: ignore[arg-type]
        return wrap(construct(dtypes.get_default_dtype(), *args, **kwargs)._data, cls)  # type: ignore[return-value]

    def __init_subclass__(cls, **kwargs: Any) -> None:
        super().__init_subclass__(**kwargs)
        if hasattr(cls, "__torch_dispatch__"):
            raise NotImplementedError("minigrad does not support __torch_dispatch__. Use __torch_function__ instead.")
        if cls.__torch_function__ not in (None, disabled_torch_function):
            overrides("functions").watch_subclasses()

    @classmethod
    def __torch_function__(cls, func: Callable[..., Any], types: Any, args: Any = (), kwargs: Any = None) -> Any:
        """Is given every op on a subclass's instances. This default runs it, and gives the results that class."""
        return overrides("functions").keep_subclass(cls, func, types, args, kwargs)

    # Autograd

    @watchable
    def backward(
        self,
        gradient: Tensor | None = None,
        retain_graph: builtins.bool | None = None,
        create_graph: builtins.bool = False,
        inputs: Tensor | Sequence[Tensor] | None = None,
    ) -> None:
        """Add this tensor's gradient to the ``.grad`` of each leaf behind it. Only a scalar may omit `gradient`."""
        gradients.backward((self,), gradient, retain_graph, create_graph, inputs)

    @property
    @watchable
    def requires_grad(self) -> builtins.bool:
        """Whether ops on this tensor are recorded, so that a gradient can reach it."""
        return self._requires_grad or follows_base(self)

    @requires_grad.setter
    def requires_grad(self, wanted: builtins.bool) -> None:
        if not isinstance(wanted, bool):
            raise TypeError(f"requires_grad must be a bool, not {type(wanted).__name__}")
        if self._node is not None:
            raise RuntimeError(
                "you can only change requires_grad flags of leaf variables. If you want to use a computed variable in "
                "a subgraph that doesn't require differentiation use var_no_grad = var.detach()."
            )
        if wanted and self._data.dtype.kind not in FLOATING:
            raise RuntimeError("Only Tensors of floating point and complex dtype can require gradients")
        if wanted and self._writes[0] == INFERENCE and not mode.inference:
            raise RuntimeError("Setting requires_grad=True on inference tensor outside InferenceMode is not allowed.")
        self._requires_grad = wanted

    @watchable
    def requires_grad_(self, requires_grad: builtins.bool = True) -> Self:
        """Set `requires_grad`, and return this tensor."""
        if requires_grad and self._data.dtype.kind not in FLOATING:
            raise RuntimeError("only Tensors of floating point dtype can require gradients")
        if self._node is None or not requires_grad:
            self.requires_grad = requires_grad
        return self

    @property
    @watchable
    def grad(self) -> Tensor | None:
        """The sum of the gradients that backward passes have left here, or None before the first."""
        if self._grad is None and self._node is not None and not self.retains_grad:
            warnings.warn(
                "The .grad attribute of a Tensor that is not a leaf Tensor is being accessed. A backward pass fills it "
                "only after .retain_grad().",
                stacklevel=3,
            )
        return self._grad

    @grad.setter
    def grad(self, grad: Tensor | None) -> None:
        if grad is not None:
            if not isinstance(grad, TensorBase):
                raise TypeError(
                    f"assigned grad expected to be a Tensor or None but got grad of type {type(grad).__name__}"
                )
            if grad is self:
                raise RuntimeError("can't assign Variable as its own grad")
            if grad._data.dtype != self._data.dtype or grad._data.shape != self._data.shape:
                raise RuntimeError(
                    f"attempting to assign a gradient of size {list(grad.shape)} and dtype {grad.dtype} to a tensor "
                    f"of size {list(self.shape)} and dtype {self.dtype}. They must be the same."
                )
        self._grad = grad

    @grad.deleter
    def grad(self) -> None:
        self._grad = None

    @property
    @watchable
    def grad_fn(self) -> Node | None:
        """The node of the op that made this tensor, or None for a leaf."""
        if self._view is not None:
            self._view.refresh(self)
        return self._node and self._node.origin()[0]

    @property
    def output_nr(self) -> builtins.int:
        """Which of the results of `grad_fn` this tensor is."""
        return self._node.origin()[1] if self._node else 0

    @property
    @watchable
    def is_leaf(self) -> builtins.bool:
        """Whether no recorded op made this tensor. Only leaves get a `grad` unasked."""
        return self.grad_fn is None

    @property
    @watchable
    def data(self) -> Tensor:
        """Like `detach`, but writes through it are not counted, so a backward pass cannot notice them."""
        return wrap(self._data)

    @data.setter
    def data(self, value: Tensor) -> None:
        if not isinstance(value, TensorBase):
            raise TypeError(f"Variable data has to be a tensor, but got {type(value).__name__}")
        old, new = self._data, value._data
        if self._requires_grad and new.dtype.kind not in FLOATING:
            raise RuntimeError("data set to a tensor that requires gradients must be floating point or complex dtype")
        if new is not old:
            self._data, self._view = new, None
        if new.dtype != old.dtype or new.shape != old.shape:
            self._accumulator = None

    @watchable
    def detach_(self) -> Self:
        """Forget this tensor's history, which makes it a leaf that does not require grad."""
        if self._view is not None:
            raise RuntimeError("Can't detach views in-place. Use detach() instead.")
        self._node, self._requires_grad = None, False
        return self

    _pass_through = staticmethod(functools.partial(call_node, TENSORS))  # for `Node.__call__`, which has no ops

    def _own_hooks(self, action: str) -> Hooks:
        node = edge_to(self)
        if node is None:
            raise RuntimeError(f"cannot {action} a tensor that doesn't require gradient")
        if self._node is None:
            self._hooks = node.own_hooks()
        return node.own_hooks()

    @watchable
    def register_hook(self, hook: Callable[[Tensor], Tensor | None]) -> RemovableHandle:
        """Call ``hook(grad)`` when this tensor's gradient is ready. What it returns, if anything, replaces that."""
        return RemovableHandle(self._own_hooks("register a hook on").on_tensor, hook)

    @watchable
    def register_post_accumulate_grad_hook(self, hook: Callable[[Tensor], None]) -> RemovableHandle:
        """Call ``hook(tensor)`` each time that this leaf's `grad` has been updated."""
        if not self.is_leaf:
            raise RuntimeError("post accumulate grad hooks cannot be registered on non-leaf tensors")
        return RemovableHandle(self._own_hooks("register a hook on").accumulated, hook)

    @watchable
    def retain_grad(self) -> None:
        """Have backward passes fill `grad` although this tensor is no leaf."""
        hooks = self._own_hooks("retain_grad on")
        if self._node is not None:
            hooks.retained = weakref.ref(self)

    @property
    def retains_grad(self) -> builtins.bool:
        """Whether `retain_grad` has been called on this tensor, which is no leaf."""
        return self._node is not None and self._node.hooks is not None and self._node.hooks.retained is not None

    @property
    def _version(self) -> builtins.int:
        if self.is_inference():
            raise RuntimeError("Inference tensors do not track version counter.")
        return self._writes[0]

    def is_inference(self) -> builtins.bool:
        """Whether this tensor was made in inference mode."""
        return self._writes[0] == INFERENCE

    @property
    def _base(self) -> Tensor | None:
        return None if self._view is None else self._view.base

    def _is_view(self) -> builtins.bool:
        return self._view is not None

    # Other types and devices

    @watchable
    def type(self, dtype: Any = None, non_blocking: builtins.bool = False) -> Any:
        """The name of the type, such as "torch.FloatTensor"; or, given a type, the tensor converted to it."""
        return f"torch.{self.dtype.legacy_name}Tensor" if dtype is None else self.to(resolve_type(dtype))

    @watchable
    def new(self, *args: Any, **kwargs: Any) -> Tensor:
        """A tensor of this one's type, from sizes or from data."""
        return construct(self.dtype, *args, **kwargs)

    def as_subclass(self, cls: builtins.type[Any]) -> Any:
        """A view of this tensor, in its graph, whose class is `cls`."""
        with overrides("functions").DisableTorchFunction():
            result = ops.getitem(self, ...)
        result.__class__ = cls
        return result

    @staticmethod
    def _make_subclass(cls: builtins.type[Any], data: Tensor, require_grad: builtins.bool = False) -> Any:
        result = alias(data).requires_grad_(require_grad)
        result.__class__ = cls
        return result

    @watchable
    def cpu(self, memory_format: formats.memory_format | None = None) -> Tensor:
        """This tensor on the CPU: itself, unless `memory_format` asks for another layout."""
        return self if memory_format is None else self.to(memory_format=memory_format)

    @watchable
    def cuda(self, *args: Any, **kwargs: Any) -> Tensor:
        """Raises an error, since minigrad has no GPU."""
        return self.to("cuda")

    # Iterating, printing and copying

    @watchable
    def __iter__(self) -> Iterator[Tensor]:
        if not self._data.ndim:
            raise TypeError("iteration over a 0-d tensor")
        return iter(ops.unbind(self))

    @watchable
    def __contains__(self, element: Any) -> builtins.bool:
        if not isinstance(element, TensorBase | int | float | np.number):
            raise RuntimeError(
                f"Tensor.__contains__ only supports Tensor or scalar, but you passed in a {type(element)}."
            )
        return bool(ops.eq(self, element)._data.any())  # type: ignore[arg-type]

    @watchable
    def __repr__(self) -> str:
        from minigrad.printing import tensor_text

        return tensor_text(self)

    @watchable
    def __format__(self, spec: str) -> str:
        return (
            format(self._data.item(), spec)
            if self._data.ndim == 0 and type(self) is Tensor
            else object.__format__(self, spec)
        )

    @watchable
    def __deepcopy__(self, memo: dict[Any, Any]) -> Self:
        return deep_copy(self, memo)

    def __reduce_ex__(self, protocol: Any) -> tuple[Any, ...]:
        return reduce_tensor(self, None if type(self) is Tensor else type(self))

    def __copy__(self) -> Tensor:
        result = rebuild(self._data, self.requires_grad, type(self))
        result.__dict__.update(self.__dict__)
        return result


def rebuild(data: np.ndarray, requires_grad: bool, kind: type | None = None) -> Tensor:
    """Pickles from 0.1.0 call this. An unpickled array may be read-only, and has a dtype that is equal but not `is`."""
    data = data.view(dtypes.to_numpy(dtypes.BY_NUMPY[data.dtype]))
    result = wrap(data if data.flags.writeable else data.copy("K"), kind)
    result._requires_grad = requires_grad
    return result


if not TYPE_CHECKING:
    __getattr__ = lazy_names(__name__)
