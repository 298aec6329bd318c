"""What must hold before a tensor's memory is written to."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

from minigrad.core import dtypes
from minigrad.core.base import INFERENCE, TensorBase
from minigrad.core.mode import mode
from minigrad.kernels import Array
from minigrad.kernels.memory import check_not_expanded, partly_overlap

if TYPE_CHECKING:
    from minigrad._tensor import Tensor


def check_writable(target: Tensor, operands: Iterable[Any]) -> None:
    if not isinstance(target, TensorBase):
        raise TypeError(f"an in-place operation needs a Tensor to write to, not {type(target).__name__}")
    if target._writes[0] == INFERENCE and not mode.inference:
        raise RuntimeError("Inplace update to inference tensor outside InferenceMode is not allowed. Clone it first.")
    if not mode.recording:
        return
    view = target._view
    if view is not None:
        if view.restriction and any(getattr(tensor, "requires_grad", False) for tensor in (target, *operands)):
            view.check_unrestricted("is being modified inplace with grad mode enabled")
        if target.requires_grad and view.base._node is None:
            raise RuntimeError("a view of a leaf Variable that requires grad is being used in an in-place operation.")
    elif target._requires_grad and target._node is None:
        raise RuntimeError("a leaf Variable that requires grad is being used in an in-place operation.")


def check_fits(result: Array, target: Array) -> None:
    if result.shape != target.shape:
        raise RuntimeError(
            f"output with shape {list(target.shape)} doesn't match the broadcast shape {list(result.shape)}"
        )
    if result.dtype is not target.dtype and not dtypes.castable(result.dtype, target.dtype):
        raise RuntimeError(
            f"result type {dtypes.legacy_name(result.dtype)} can't be cast to the desired output type "
            f"{dtypes.legacy_name(target.dtype)}"
        )


def check_overlap(target: Tensor, operands: Iterable[Any]) -> None:
    data = target._data
    check_not_expanded(data)
    for operand in operands:
        if (
            isinstance(operand, TensorBase)
            and operand._writes is target._writes
            and partly_overlap(data, operand._data)
        ):
            raise RuntimeError(
                "unsupported operation: some elements of the input tensor and the written-to tensor refer to a single "
                "memory location. Please clone() the tensor before performing the operation."
            )
