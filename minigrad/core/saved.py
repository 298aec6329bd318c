"""Tensors that a node keeps for its derivative. Each refuses to be read if it has been written to since."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from minigrad.core import dtypes
from minigrad.core.base import INFERENCE, TensorBase, wrap
from minigrad.kernels import Array

if TYPE_CHECKING:
    from minigrad._tensor import Tensor
    from minigrad.core.graph import Node


class SavedTensor:
    """One of an op's inputs. The tensor itself is kept, so a derivative sees what ``.data = ...`` put there."""

    __slots__ = ("tensor", "version")

    def __init__(self, tensor: Any) -> None:
        self.tensor, self.version = tensor, tensor._writes[0]
        if self.version == INFERENCE:
            raise RuntimeError(
                "Inference tensors cannot be saved for backward. Use a clone made outside inference mode, "
                "or make the tensor under no_grad instead."
            )

    def array(self, node: Node) -> Array:
        """The values, for an ordinary backward pass through `node`."""
        tensor = self.tensor
        if tensor._writes[0] != self.version:
            raise self._overwritten(self.maker(node))
        data = tensor._data
        return data if data.ndim else data[()]  # a NumPy scalar is ten times quicker than a 0-d array

    def with_history(self, node: Node) -> Tensor:
        """The tensor, so that a derivative computed from it has a graph of its own."""
        self.array(node)
        return self.tensor

    def maker(self, node: Node) -> Node | None:
        """The node that made the tensor."""
        return self.tensor._node

    def _overwritten(self, maker: Node | None) -> RuntimeError:
        data, (op, index) = self.tensor._data, maker.origin() if maker else (None, 0)
        made_by = f", which is output {index} of {op.op_name()}," if op else ""
        return RuntimeError(
            "one of the variables needed for gradient computation has been modified by an inplace operation: "
            f"[torch.{dtypes.legacy_name(data.dtype)}Tensor {list(data.shape)}]{made_by} is at version "
            f"{self.tensor._writes[0]}; expected version {self.version} instead. Hint: enable anomaly detection to "
            "find the operation that failed to compute its gradient, with torch.autograd.set_detect_anomaly(True, "
            "check_nan=False)."
        )


class SavedResult(SavedTensor):
    """One of the op's own results. That holds the node, so to avoid a cycle it keeps only the result's memory."""

    __slots__ = ("index",)

    def __init__(self, result: Any, index: int = 0) -> None:
        self.tensor = twin = TensorBase()
        twin._data, twin._writes = result._data, result._writes
        self.version, self.index = result._writes[0], index

    def with_history(self, node: Node) -> Tensor:
        result = wrap(super().with_history(node)._data)
        result._node, result._requires_grad, result._writes = self.maker(node), True, self.tensor._writes
        return result

    def maker(self, node: Node) -> Node:
        return node.output(self.index)
