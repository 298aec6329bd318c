"""Matrix products. `matmul` has no node of its own: it reshapes its way to one of four that do, as PyTorch's does."""

from __future__ import annotations

from minigrad.ops.creation.clone_to import contiguous
from minigrad.ops.pointwise.arithmetic import MulBackward0, mul
from minigrad.ops.shapes.expand_broadcast import expand
from minigrad.ops.shapes.squeeze_unsqueeze import SqueezeBackward4, squeeze, unsqueeze
from minigrad.ops.shapes.transpose_permute import TBackward0, t, transpose
from minigrad.ops.shapes.view_reshape import reshape, unsafe_view
from minigrad.ops.toolkit import *


@op
@widened
def mm(input: Tensor, mat2: Tensor) -> Tensor:
    """The product of two matrices, result[i, k] = Σⱼ input[i, j] mat2[j, k]. Only `matmul` broadcasts."""
    return record(MmBackward0, _matrix_product(input._data, mat2._data), (input, mat2), input, mat2)


spmm = mm  # with no sparse tensors here, only the dense case is left


# PyTorch words a mismatch of dtypes anew for each product, and for `mm` it gives the names of C++.
_MM_DTYPES = "expected m1 and m2 to have the same dtype, but got: {2} != {3}"


_ADDMM_DTYPES = "mat1 and mat2 must have the same dtype, but got {} and {}"


_C_NAMES = {
    "Long": "long int",
    "Short": "short int",
    "Char": "signed char",
    "Byte": "unsigned char",
    "Half": "c10::Half",
    "BFloat16": "c10::BFloat16",
}


def _matrix_product(a: Array, b: Array, mismatch: str = _MM_DTYPES) -> Array:
    if a.ndim != 2 or b.ndim != 2:
        raise RuntimeError(f"{'self' if a.ndim != 2 else 'mat2'} must be a matrix")
    if a.shape[1] != len(b):
        raise RuntimeError("mat1 and mat2 shapes cannot be multiplied ({}x{} and {}x{})".format(*a.shape, *b.shape))
    if a.dtype is not b.dtype or a.dtype.kind not in FLOATING:
        _check_dtypes(a, b, mismatch)
    return kernels.mm(a, b)


def _check_dtypes(a: Array, b: Array, mismatch: str) -> None:
    if a.dtype != b.dtype:
        names = dtypes.legacy_name(a.dtype), dtypes.legacy_name(b.dtype)
        raise RuntimeError(mismatch.format(*names, *[_C_NAMES.get(name, name.lower()) for name in names]))
    if a.dtype.kind == "b":
        require_float(a, "matmul")


class MmBackward0(Node):
    read_by = {"input": 1, "mat2": 0}

    def backward(self, xp: Ops, grad: Value, needs: Needs, input: Value, mat2: Value) -> Grads:
        return needs[0] and xp.mm(grad, xp.t(mat2)), needs[1] and _right_grad(xp, grad, input, needs[1])


def _right_grad(xp: Ops, grad: Value, left: Value, right: Node) -> Value:
    # A layer multiplies by its weight transposed. Computing the transposed gradient leaves the weight's in row order.
    if type(right) is TBackward0:
        return xp.t(xp.mm(xp.t(grad), left))
    return xp.mm(xp.t(left), grad)


@op
@widened
def addmm(input: Tensor, mat1: Tensor, mat2: Tensor, *, beta: Number = 1, alpha: Number = 1) -> Tensor:
    """beta · input + alpha · (mat1 @ mat2)."""
    result = add_to_product(input._data, _matrix_product(mat1._data, mat2._data, _ADDMM_DTYPES), beta, alpha)
    if beta == alpha == 1:
        return record(AddmmBackward0, result, (input, mat1, mat2), mat1, mat2)
    return record(AddmmBackward0, result, (input, mat1, mat2), mat1, mat2, beta, alpha)


def add_to_product(addend: Array, product: Array, beta: Number, alpha: Number) -> Array:
    """``beta * addend + alpha * product``, written over the product. With beta 0 even NaN in the addend is ignored."""
    if addend.dtype is not product.dtype:
        _check_dtypes(addend, product, "self and mat2 must have the same dtype, but got {} and {}")
    if alpha != 1:
        product *= product.dtype.type(fitting(alpha, product.dtype))
    if beta == 0:
        np.broadcast_to(addend, product.shape)  # the shapes must fit all the same
    else:
        product += addend if beta == 1 else addend * product.dtype.type(fitting(beta, product.dtype))
    return product


class AddmmBackward0(Node):
    read_by = {"mat1": 2, "mat2": 1}

    def backward(
        self, xp: Ops, grad: Value, needs: Needs, mat1: Value, mat2: Value, beta: float = 1, alpha: float = 1
    ) -> Grads:
        scaled = grad if alpha == 1 else grad * alpha
        return (
            grad if beta == 1 else grad * beta,
            needs[1] and xp.mm(scaled, xp.t(mat2)),
            needs[2] and _right_grad(xp, scaled, mat1, needs[2]),
        )


def _times(xp: Ops, grad: Value, factor: float) -> Value:
    return grad if factor == 1 else grad * factor


@op
@widened
def mv(input: Tensor, vec: Tensor) -> Tensor:
    """A matrix times a vector: result[i] = Σⱼ input[i, j] vec[j]."""
    return record(MvBackward0, _vector_product(input._data, vec._data), (input, vec), input, vec)


def _vector_product(a: Array, b: Array) -> Array:
    if a.ndim != 2 or b.ndim != 1:
        raise RuntimeError(f"vector + matrix @ vector expected, got 1, {a.ndim}, {b.ndim}")
    if a.shape[1] != b.shape[0]:
        raise RuntimeError(f"size mismatch, got input ({len(a)}), mat ({len(a)}x{a.shape[1]}), vec ({len(b)})")
    _check_dtypes(a, b, "addmv input tensors must have the same dtype, but got {1}, {0}, and {1}")
    return kernels.mv(a, b)


class MvBackward0(Node):
    read_by = {"input": 1, "vec": 0}

    def backward(self, xp: Ops, grad: Value, needs: Needs, input: Value, vec: Value) -> Grads:
        return needs[0] and grad.reshape(grad.shape[0], 1) * vec, needs[1] and xp.mv(xp.t(input), grad)


@op
@widened
def addmv(input: Tensor, mat: Tensor, vec: Tensor, *, beta: Number = 1, alpha: Number = 1) -> Tensor:
    """beta · input + alpha · (mat @ vec)."""
    result = add_to_product(input._data, _vector_product(mat._data, vec._data), beta, alpha)
    return record(AddmvBackward0, result, (input, mat, vec), mat, vec, beta, alpha)


class AddmvBackward0(Node):
    read_by = {"mat": 2, "vec": 1}

    def backward(self, xp: Ops, grad: Value, needs: Needs, mat: Value, vec: Value, beta: float, alpha: float) -> Grads:
        scaled = _times(xp, grad, alpha)
        return _times(xp, grad, beta), needs[1] and scaled[:, None] * vec, needs[2] and xp.mv(xp.t(mat), scaled)


@op
def outer(input: Tensor, vec2: Tensor) -> Tensor:
    """Every product of two vectors' entries: result[i, j] = input[i] vec2[j]."""
    _check_vectors(input._data, vec2._data)
    return mul(reshape(input, (input._data.size, 1)), vec2)


@op
@widened
def addr(input: Tensor, vec1: Tensor, vec2: Tensor, *, beta: Number = 1, alpha: Number = 1) -> Tensor:
    """beta · input + alpha · outer(vec1, vec2)."""
    addend, a, b = promote_all(input, vec1, vec2)
    _check_vectors(a, b)
    result = add_to_product(addend, a[:, None] * b, beta, alpha)
    return record(AddrBackward0, result, (input, vec1, vec2), vec1, vec2, beta, alpha)


class AddrBackward0(Node):
    read_by = {"vec1": 2, "vec2": 1}

    def backward(
        self, xp: Ops, grad: Value, needs: Needs, vec1: Value, vec2: Value, beta: float, alpha: float
    ) -> Grads:
        scaled = _times(xp, grad, alpha)
        return (
            _times(xp, grad, beta),
            needs[1] and scaled @ xp.type_as(vec2, grad),
            needs[2] and xp.type_as(vec1, grad) @ scaled,
        )


@op
@widened
def dot(input: Tensor, tensor: Tensor) -> Tensor:
    """Σ input[i] tensor[i], for two vectors of one length."""
    return record(DotBackward0, _dot_product(input._data, tensor._data), (input, tensor), input, tensor)


def _check_vectors(a: Array, b: Array) -> None:
    if a.ndim != 1 or b.ndim != 1:
        raise RuntimeError(f"1D tensors expected, but got {a.ndim}D and {b.ndim}D tensors")


def _dot_product(a: Array, b: Array) -> Array:
    _check_vectors(a, b)
    if a.shape != b.shape:
        raise RuntimeError(
            f"inconsistent tensor size, expected tensor [{len(a)}] and src [{len(b)}] "
            f"to have the same number of elements, but got {len(a)} and {len(b)} elements respectively"
        )
    _check_dtypes(a, b, "dot : expected both vectors to have same dtype, but found {} and {}")
    return kernels.mv(a, b)


class DotBackward0(MulBackward0):
    pass


@op
@widened
def vdot(input: Tensor, other: Tensor) -> Tensor:
    """The same as `dot`, since there are no complex numbers to conjugate."""
    return record(VdotBackward0, _dot_product(input._data, other._data), (input, other), input, other)


class VdotBackward0(MulBackward0):
    pass


@op
@widened
def bmm(input: Tensor, mat2: Tensor) -> Tensor:
    """A batch of matrix products: (b, n, m) and (b, m, p) give (b, n, p)."""
    return record(BmmBackward0, batch_product(input._data, mat2._data), (input, mat2), input, mat2)


def batch_product(a: Array, b: Array) -> Array:
    if a.ndim != 3 or b.ndim != 3:
        raise RuntimeError(f"batch{1 if a.ndim != 3 else 2} must be a 3D tensor")
    if b.shape[:2] != a.shape[::2]:
        raise RuntimeError(
            f"Expected size for first two dimensions of batch2 tensor to be: {list(a.shape[::2])} "
            f"but got: {list(b.shape[:2])}."
        )
    _check_dtypes(a, b, "expected scalar type {} but found {}")
    return kernels.bmm(a, b)


class BmmBackward0(Node):
    read_by = {"input": 1, "mat2": 0}

    def backward(self, xp: Ops, grad: Value, needs: Needs, input: Value, mat2: Value) -> Grads:
        return needs[0] and xp.bmm(grad, mat2.mT), needs[1] and xp.bmm(input.mT, grad)


@op
@widened
def baddbmm(input: Tensor, batch1: Tensor, batch2: Tensor, *, beta: Number = 1, alpha: Number = 1) -> Tensor:
    """beta · input + alpha · bmm(batch1, batch2)."""
    result = add_to_product(input._data, batch_product(batch1._data, batch2._data), beta, alpha)
    return record(BaddbmmBackward0, result, (input, batch1, batch2), batch1, batch2, beta, alpha)


class BaddbmmBackward0(Node):
    read_by = {"batch1": 2, "batch2": 1}

    def backward(
        self, xp: Ops, grad: Value, needs: Needs, batch1: Value, batch2: Value, beta: float, alpha: float
    ) -> Grads:
        scaled = _times(xp, grad, alpha)
        return needs[0] and _times(xp, grad, beta), needs[1] and scaled @ batch2.mT, needs[2] and batch1.mT @ scaled


@op
@widened
def addbmm(input: Tensor, batch1: Tensor, batch2: Tensor, *, beta: Number = 1, alpha: Number = 1) -> Tensor:
    """beta · input + alpha · Σᵢ batch1[i] @ batch2[i]."""
    result = add_to_product(input._data, kernels.sum(batch_product(batch1._data, batch2._data), 0), beta, alpha)
    return record(AddbmmBackward0, result, (input, batch1, batch2), batch1, batch2, beta, alpha)


class AddbmmBackward0(BaddbmmBackward0):
    pass


@op
def matmul(input: Tensor, other: Tensor) -> Tensor:
    """``input @ other``: the matrix product of the last two dimensions, while the others broadcast.

    A vector counts as a row on the left and as a column on the right, and that dimension is dropped from the result.
    """
    ranks = input._data.ndim, other._data.ndim
    if ranks == (2, 2):
        return mm(input, other)
    if 0 in ranks:
        raise RuntimeError("both arguments to matmul need to be at least 1D, but they are {}D and {}D".format(*ranks))
    if ranks == (1, 1):
        return dot(input, other)
    if ranks == (2, 1):
        return mv(input, other)
    if ranks == (1, 2):
        row = mm(unsqueeze(input, 0), other)
        return record(SqueezeBackward4, row._data[0], (row,), row._data.shape)
    if ranks[1] <= 2 and (other.requires_grad or _folds(input, -1)):
        return _folded(input, other)
    if ranks[0] == 1 and (input.requires_grad or _folds(other, -2)):
        return _folded(transpose(other, -2, -1), input)
    if ranks[0] == 2 and input.requires_grad:
        return contiguous(transpose(_folded(transpose(other, -2, -1), t(input)), -2, -1))
    return _batched(input, other)


def _folds(batch: Tensor, inner: int) -> bool:
    """Whether the dims other than `inner` follow one another in memory, and so can be merged without a copy."""
    if batch._data.size == 0 or (inner == -1 and batch._data.flags.c_contiguous):
        return True
    dims = list(zip(batch._data.shape, batch.stride()))
    del dims[inner]
    return all(outer == size * step for (_, outer), (size, step) in zip(dims, dims[1:]))


def _folded(batch: Tensor, other: Tensor) -> Tensor:
    """A stack of matrices times one matrix or vector is a single tall product."""
    *leading, inner = batch._data.shape
    tall = reshape(batch, (math.prod(leading), inner))
    product = mm(tall, other) if other._data.ndim == 2 else mv(tall, other)
    return unsafe_view(product, (*leading, *other._data.shape[1:]))


def _batched(input: Tensor, other: Tensor) -> Tensor:
    a, b = input._data.shape, other._data.shape
    if len(a) == len(b) == 3 and a[0] != b[0]:
        if a[0] == 1 and input.requires_grad:
            return matmul(squeeze(input, 0), other)
        if b[0] == 1 and other.requires_grad:
            return matmul(input, squeeze(other, 0))
    batch = a[:-2] if a[:-2] == b[:-2] else broadcast_shape(a[:-2], b[:-2])
    count, left, right = math.prod(batch), (1, *a)[-2:], b[-2:]
    first = reshape(expand(input, batch + left), (count, *left))
    second = reshape(expand(other, batch + right), (count, *right))
    if len(b) == 1:
        return unsafe_view(squeeze(bmm(first, unsqueeze(second, 2)), -1), batch + a[-2:-1])
    return unsafe_view(bmm(first, second), batch + a[-2:-1] + b[-1:])


ger = outer
