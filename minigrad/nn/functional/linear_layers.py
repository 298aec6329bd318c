"""Fully connected layers."""

from __future__ import annotations

from minigrad import ops
from minigrad.ops.toolkit import *

_t, _addmm = bare(ops.t), bare(ops.addmm)


@method
def linear(input: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """input @ weightᵀ + bias, for a weight of shape (out_features, in_features)."""
    data, transposed = input._data, _t(weight)
    if bias is None:
        return ops.matmul(input, transposed)
    if data.ndim == 2:
        return _addmm(bias, input, transposed)
    if data.ndim and data.flags.c_contiguous and (bias._data.ndim == 1 or bias._data.squeeze().ndim == 1):
        *leading, features = data.shape
        result = _addmm(bias, ops.view(input, math.prod(leading), features), transposed)
        return ops.view(result, *leading, result._data.shape[1])
    product = ops.matmul(input, transposed)
    same_dtype(product._data, bias._data)
    return product + bias


@method
@widened
def bilinear(input1: Tensor, input2: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """result[k] = input1ᵀ weight[k] input2 + bias[k], over the last dimension of each input."""
    leading, shape = input1._data.shape[:-1], weight._data.shape
    if len(shape) != 3 or (input1._data.shape, input2._data.shape) != ((*leading, shape[1]), (*leading, shape[2])):
        raise RuntimeError(
            f"bilinear(): inputs of sizes {list(input1.shape)} and {list(input2.shape)} do not match each other "
            f"or the weight of size {list(shape)}"
        )
    if bias is not None and bias._data.shape[:1] != shape[:1]:
        raise RuntimeError(f"bilinear(): bias size does not match weight size: got {list(bias.shape)}")
    same_dtype(input1._data, input2._data, weight._data)
    left, right = input1.reshape(math.prod(leading), shape[1]), input2.reshape(math.prod(leading), shape[2])
    data = np.ascontiguousarray(np.vecdot(left._data @ weight._data, right._data).T)
    result = record(TrilinearBackward0, data, (left, weight, right), left, weight, right).reshape(*leading, shape[0])
    return result if bias is None else result + bias


class TrilinearBackward0(Node):
    def backward(self, xp: Ops, grad: Value, needs: Needs, i1: Value, i2: Value, i3: Value) -> Grads:
        each = grad.mT[:, :, None]  # (outputs, batch, 1)
        return (
            needs[0] and xp.sum((each * i3) @ i2.mT, 0),
            needs[1] and i1.mT @ (each * i3),
            needs[2] and xp.sum((each * i1) @ i2, 0),
        )
