"""`Tensor`: the methods of every op family, and what ties a tensor to autograd and to Python."""

from __future__ import annotations

import builtins
import copy
import warnings
import weakref
from collections.abc import Callable, Iterator, Sequence
from typing import Any, Self

import numpy as np

from minigrad import ops
from minigrad.autograd import gradients
from minigrad.backward.watching import call_node
from minigrad.core import devices, dtypes
from minigrad.core.arguments import wrap_dim
from minigrad.core.base import INFERENCE, Size, TensorBase, alias, wrap
from minigrad.core.graph import edge_to
from minigrad.core.hooks import Hooks, RemovableHandle
from minigrad.core.memory import memory_block
from minigrad.core.mode import mode
from minigrad.legacy import construct, resolve_type
from minigrad.missing import LackingMethods


class Tensor(
    TensorBase,  # first, where `isinstance` finds it soonest
    ops.ArithmeticMethods,
    ops.BlendingMethods,
    ops.BroadcastingMethods,
    ops.ClampingMethods,
    ops.ChoosingMethods,
    ops.ComparingMethods,
    ops.CopyingMethods,
    ops.CountingMethods,
    ops.CreationMethods,
    ops.CumulativeMethods,
    ops.DiagonalMethods,
    ops.DifferenceMethods,
    ops.ExponentialMethods,
    ops.ExtremeMethods,
    ops.FactoringMethods,
    ops.GatheringMethods,
    ops.IndexingMethods,
    ops.MaskingMethods,
    ops.NormMethods,
    ops.PairingMethods,
    ops.PointwiseMethods,
    ops.PredicateMethods,
    ops.ProductMethods,
    ops.RearrangingMethods,
    ops.RectifierMethods,
    ops.ReducingMethods,
    ops.RoundingMethods,
    ops.SamplingMethods,
    ops.SelectingMethods,
    ops.ShapeMethods,
    ops.SignMethods,
    ops.SlicingMethods,
    ops.SoftmaxMethods,
    ops.SolvingMethods,
    ops.SortingMethods,
    ops.SpecialFunctionMethods,
    ops.StatisticsMethods,
    ops.StridingMethods,
    ops.TrigonometryMethods,
    ops.TypeInfoMethods,
    ops.VarianceMethods,
    LackingMethods,
    made_by_ops=True,
):
    __module__ = "torch"
    __slots__ = ()

    def __new__(cls, *args: Any, **kwargs: Any) -> Self:
        """``Tensor(2, 3)`` or ``Tensor([1, 2])``, of the default float type."""
        if len(args) == 1 and isinstance(args[0], TensorBase):
            return Tensor.as_subclass(args[0], cls)  # type: ignore[arg-type]
        return wrap(construct(dtypes.get_default_dtype(), *args, **kwargs)._data, cls)  # type: ignore[return-value]

    # Autograd

    def backward(
        self,
        gradient: Tensor | None = None,
        retain_graph: builtins.bool | None = None,
        create_graph: builtins.bool = False,
        inputs: Tensor | Sequence[Tensor] | None = None,
    ) -> None:
        gradients.backward((self,), gradient, retain_graph, create_graph, inputs=inputs)

    @property
    def requires_grad(self) -> builtins.bool:
        return self._requires_grad or (self._view is not None and self._view.base._requires_grad)

    @requires_grad.setter
    def requires_grad(self, wanted: builtins.bool) -> None:
        if not isinstance(wanted, bool):
            raise TypeError(f"requires_grad must be a bool, not {type(wanted).__name__}")
        if self._node is not None:
            raise RuntimeError(
                "you can only change requires_grad flags of leaf variables. If you want to use a computed variable in "
                "a subgraph that doesn't require differentiation use var_no_grad = var.detach()."
            )
        if wanted and self._data.dtype.kind != "f":
            raise RuntimeError("Only Tensors of floating point and complex dtype can require gradients")
        if wanted and self._writes[0] == INFERENCE and not mode.inference:
            raise RuntimeError("Setting requires_grad=True on inference tensor outside InferenceMode is not allowed.")
        self._requires_grad = wanted

    def requires_grad_(self, requires_grad: builtins.bool = True) -> Self:
        if requires_grad and self._data.dtype.kind != "f":
            raise RuntimeError("only Tensors of floating point dtype can require gradients")
        if self._node is None or not requires_grad:
            self.requires_grad = requires_grad
        return self

    @property
    def grad(self) -> Any:
        if self._grad is None and self._node is not None and not self.retains_grad:
            warnings.warn(
                "The .grad attribute of a Tensor that is not a leaf Tensor is being accessed. A backward pass fills it "
                "only after .retain_grad().",
                stacklevel=2,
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
    def grad_fn(self) -> Any:
        if self._view is not None:
            self._view.refresh(self)
        return self._node and self._node.origin()[0]

    @property
    def output_nr(self) -> builtins.int:
        return self._node.origin()[1] if self._node else 0

    @property
    def is_leaf(self) -> builtins.bool:
        return self.grad_fn is None

    @property
    def data(self) -> Tensor:
        """Like `detach`, but writes through it are not counted, so a backward pass cannot notice them."""
        return wrap(self._data)

    @data.setter
    def data(self, value: Tensor) -> None:
        if not isinstance(value, TensorBase):
            raise TypeError(f"Variable data has to be a tensor, but got {type(value).__name__}")
        old, new = self._data, value._data
        if self._requires_grad and new.dtype.kind != "f":
            raise RuntimeError("data set to a tensor that requires gradients must be floating point or complex dtype")
        if new is not old:
            self._data, self._view = new, None
        if new.dtype != old.dtype or new.shape != old.shape:
            self._accumulator = None

    def detach_(self) -> Self:
        if self._view is not None:
            raise RuntimeError("Can't detach views in-place. Use detach() instead.")
        self._node, self._requires_grad = None, False
        return self

    _pass_through = staticmethod(call_node)

    def _own_hooks(self, action: str) -> Hooks:
        node = edge_to(self)
        if node is None:
            raise RuntimeError(f"cannot {action} a tensor that doesn't require gradient")
        if self._node is None:
            self._hooks = node.own_hooks()
        return node.own_hooks()

    def register_hook(self, hook: Callable[[Tensor], Tensor | None]) -> RemovableHandle:
        return RemovableHandle(self._own_hooks("register a hook on").on_tensor, hook)

    def register_post_accumulate_grad_hook(self, hook: Callable[[Tensor], None]) -> RemovableHandle:
        if not self.is_leaf:
            raise RuntimeError("post accumulate grad hooks cannot be registered on non-leaf tensors")
        return RemovableHandle(self._own_hooks("register a hook on").accumulated, hook)

    def retain_grad(self) -> None:
        hooks = self._own_hooks("retain_grad on")
        if self._node is not None:
            hooks.retained = weakref.ref(self)

    @property
    def retains_grad(self) -> builtins.bool:
        return self._node is not None and self._node.hooks is not None and self._node.hooks.retained is not None

    @property
    def _version(self) -> builtins.int:
        if self.is_inference():
            raise RuntimeError("Inference tensors do not track version counter.")
        return self._writes[0]

    def is_inference(self) -> builtins.bool:
        return self._writes[0] == INFERENCE

    @property
    def _base(self) -> Tensor | None:
        return None if self._view is None else self._view.base

    def _is_view(self) -> builtins.bool:
        return self._view is not None

    # Shape, type and memory

    @property
    def shape(self) -> Size:
        return Size(self._data.shape)

    def size(self, dim: builtins.int | None = None) -> Any:
        shape = self._data.shape
        if dim is None:
            return Size(shape)
        if not shape:
            raise IndexError(f"Dimension specified as {dim} but tensor has no dimensions")
        return shape[wrap_dim(dim, len(shape))]

    def dim(self) -> builtins.int:
        return self._data.ndim

    def numel(self) -> builtins.int:
        return self._data.size

    @property
    def ndim(self) -> builtins.int:
        return self._data.ndim

    ndimension, nelement = dim, numel

    @property
    def dtype(self) -> dtypes.dtype:
        return dtypes.BY_NUMPY[self._data.dtype]

    def type(self, dtype: Any = None, non_blocking: builtins.bool = False) -> Any:
        return f"torch.{self.dtype.legacy_name}Tensor" if dtype is None else self.to(resolve_type(dtype))

    def new(self, *args: Any, **kwargs: Any) -> Tensor:
        return construct(self.dtype, *args, **kwargs)

    def as_subclass(self, cls: builtins.type[Any]) -> Any:
        result = ops.getitem(self, ...)
        result.__class__ = cls
        return result

    @staticmethod
    def _make_subclass(cls: builtins.type[Any], data: Tensor, require_grad: builtins.bool = False) -> Any:
        return alias(data, cls).requires_grad_(require_grad)

    def is_floating_point(self) -> builtins.bool:
        return self._data.dtype.kind == "f"

    def is_complex(self) -> builtins.bool:
        return False

    is_conj = is_neg = is_complex

    def is_contiguous(self, memory_format: devices.memory_format = devices.contiguous_format) -> builtins.bool:
        devices.numpy_order(memory_format)
        return self._data.flags.c_contiguous

    def stride(self, dim: builtins.int | None = None) -> Any:
        # NumPy puts anything in the stride of a dim of size 1. PyTorch gives it the span of the next dim.
        data, strides, span = self._data, [], 1
        for size, step in zip(data.shape[::-1], data.strides[::-1]):
            strides.append(span if data.flags.c_contiguous or (size == 1 and step == 0) else step // data.itemsize)
            span = strides[-1] * max(size, 1)
        return tuple(strides[::-1]) if dim is None else strides[::-1][wrap_dim(dim, data.ndim)]

    def data_ptr(self) -> builtins.int:
        return self._data.ctypes.data if self._data.size else 0

    def element_size(self) -> builtins.int:
        return self._data.itemsize

    itemsize = property(element_size)
    nbytes = property(lambda self: self._data.nbytes)
    device, layout, is_cpu = devices.CPU, devices.strided, True
    is_cuda = is_mps = is_xpu = is_meta = is_sparse = is_quantized = is_nested = volatile = False

    def cpu(self, memory_format: devices.memory_format | None = None) -> Tensor:
        return self if memory_format is None else self.to(memory_format=memory_format)

    def cuda(self, *args: Any, **kwargs: Any) -> Tensor:
        return self.to("cuda")

    def is_shared(self) -> builtins.bool:
        """Memory is never shared with other processes, nor pinned for a GPU."""
        return False

    is_pinned = is_shared

    def pin_memory(self) -> Tensor:
        raise RuntimeError("Cannot access accelerator device when none is available.")

    def get_device(self) -> builtins.int:
        return -1

    # To Python and NumPy

    def item(self) -> Any:
        if self._data.size != 1:
            raise RuntimeError(f"a Tensor with {self._data.size} elements cannot be converted to Scalar")
        return self._data.item()

    def tolist(self) -> Any:
        return self._data.tolist()

    def numpy(self, *, force: builtins.bool = False) -> np.ndarray:
        if self.requires_grad and mode.recording and not force:
            raise RuntimeError("Can't call numpy() on Tensor that requires grad. Use tensor.detach().numpy() instead.")
        return self._data.view()

    __array_priority__ = 1000  # so that an array or a NumPy scalar on the left of an operator defers to the tensor

    def __array__(self, dtype: Any = None, copy: builtins.bool | None = None) -> np.ndarray:
        return np.array(self.numpy(), dtype, copy=copy)

    def __array_wrap__(self, array: np.ndarray, context: Any = None, return_scalar: builtins.bool = False) -> Tensor:
        return ops.from_numpy(array.astype(np.uint8) if array.dtype == bool else array)

    def __dlpack__(self, **options: Any) -> Any:
        if self.requires_grad:
            raise BufferError("Can't export tensors that require gradient, use tensor.detach()")
        return self._data.__dlpack__(**options)

    def __dlpack_device__(self) -> tuple[builtins.int, builtins.int]:
        return self._data.__dlpack_device__()

    def __bool__(self) -> builtins.bool:
        if self._data.size != 1:
            amount = "more than one value" if self._data.size else "no values"
            raise RuntimeError(f"Boolean value of Tensor with {amount} is ambiguous")
        return bool(self._data.item())

    def _number(self) -> Any:
        if self._data.size != 1:
            raise ValueError("only one element tensors can be converted to Python scalars")
        return self._data.item()

    def __float__(self) -> builtins.float:
        return float(self._number())

    def __int__(self) -> builtins.int:
        return int(self._number())

    def __index__(self) -> builtins.int:
        if self._data.size != 1 or self._data.dtype.kind == "f":
            raise TypeError("only integer tensors of a single element can be converted to an index")
        return int(self._data.item())

    def __len__(self) -> builtins.int:
        if not self._data.ndim:
            raise TypeError("len() of a 0-d tensor")
        return len(self._data)

    def __iter__(self) -> Iterator[Tensor]:
        if not self._data.ndim:
            raise TypeError("iteration over a 0-d tensor")
        return iter(ops.unbind(self))

    def __contains__(self, element: Any) -> builtins.bool:
        if not isinstance(element, TensorBase | int | float | np.number):
            raise RuntimeError(
                f"Tensor.__contains__ only supports Tensor or scalar, but you passed in a {type(element)}."
            )
        return bool(ops.eq(self, element)._data.any())  # type: ignore[arg-type]

    def __repr__(self) -> str:
        from minigrad.printing import tensor_text

        return tensor_text(self)

    def __format__(self, spec: str) -> str:
        return (
            format(self._data.item(), spec)
            if self._data.ndim == 0 and type(self) is Tensor
            else object.__format__(self, spec)
        )

    def __deepcopy__(self, memo: dict[Any, Any]) -> Self:
        if not self.is_leaf:
            raise RuntimeError(
                "Only Tensors created explicitly by the user (graph leaves) support the deepcopy protocol. "
                "Copy the tensor's detach() instead."
            )
        result: Any = wrap(_copy_memory(self._data, memo), type(self))
        memo[id(self)] = result
        result._requires_grad, result._grad = self._requires_grad, copy.deepcopy(self._grad, memo)
        result.__dict__.update(copy.deepcopy(self.__dict__, memo))
        return result

    def __reduce_ex__(self, protocol: Any) -> tuple[Any, ...]:
        kind = None if type(self) is Tensor else type(self)
        return rebuild, (self._data, self.requires_grad, kind), self.__dict__ or None


def rebuild(data: np.ndarray, requires_grad: bool, kind: type | None = None) -> Tensor:
    """The other half of pickling."""
    result = wrap(data, kind)
    result._requires_grad = requires_grad
    return result


def _copy_memory(data: np.ndarray, memo: dict[Any, Any]) -> np.ndarray:
    """Copy the whole block that an array looks into, once, so that tensors that shared memory still do."""
    block, offset, data = memory_block(data)
    # The memo keeps the original alive too, so that its address cannot be used again meanwhile.
    key = block.ctypes.data, block.size, block.dtype
    if key not in memo:
        memo[key] = block.copy(), block
    return np.ndarray(data.shape, data.dtype, memo[key][0], offset * data.itemsize, data.strides)
