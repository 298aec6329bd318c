"""Cholesky and singular value decompositions, and the pseudo-inverse."""

from __future__ import annotations

from minigrad.ops.linalg.solve_inverse import LinAlgError, by_columns, identity, lapack, matrices
from minigrad.ops.shapes.transpose_permute import adjoint
from minigrad.ops.toolkit import *


@method
def linalg_cholesky(input: Tensor, *, upper: bool = False) -> Tensor:
    """The lower triangular L with A = L Lᵀ, for a symmetric positive definite A. With `upper`, Lᵀ."""
    return _cholesky(LinalgCholeskyExBackward0, input, upper)


@op
def cholesky(input: Tensor, upper: bool = False) -> Tensor:
    """The older spelling of `linalg.cholesky`: the lower triangular L with A = L Lᵀ or, with `upper`, Lᵀ."""
    warnings.warn("torch.cholesky is deprecated in favor of torch.linalg.cholesky.", stacklevel=3)
    return _cholesky(CholeskyBackward0, input, upper)


def _cholesky(kind: type[Node], input: Tensor, upper: bool) -> Tensor:
    failure = "linalg.cholesky: The factorization could not be completed because the input is not positive-definite."
    result = lapack(failure, np.linalg.cholesky, matrices(input, "linalg.cholesky"), upper=upper)
    if np.isnan(result).any():
        raise LinAlgError(failure)
    return record(kind, result, (input,), upper, result)


class LinalgCholeskyExBackward0(Node):
    def backward(self, xp: Ops, grad: Value, needs: Needs, upper: bool, L: Value) -> Grads:
        # L⁻¹ dA L⁻ᵀ = L⁻¹ dL + (L⁻¹ dL)ᵀ, and the first term is its lower triangle with the diagonal halved.
        if upper:
            L, grad = L.mT, grad.mT
        half = xp.solve_triangular(L.mT, mirrored(xp, L.mT @ grad) / 2, upper=True)
        return (xp.solve_triangular(L, half, upper=False, left=False),)


class CholeskyBackward0(LinalgCholeskyExBackward0):
    pass


def mirrored(xp: Ops, square: Value) -> Value:
    """The symmetric matrix that has the same lower triangle."""
    return xp.tril(square) + xp.tril(square, -1).mT


@method
def linalg_svd(A: Tensor, full_matrices: bool = True, *, driver: str | None = None) -> return_types.Fields:
    """U, S and Vh with A = U diag(S) Vh: orthonormal columns, falling singular values, orthonormal rows."""
    if driver is not None:
        raise RuntimeError("torch.linalg.svd: keyword argument `driver=` is only supported on CUDA inputs")
    U, S, Vh = singular_values(matrices(A, "linalg.svd", square=False), full_matrices=full_matrices)
    factors = by_columns(U), S, by_columns(Vh)
    return return_types.linalg_svd(record_many(LinalgSvdBackward0, factors, (A,), *factors))


def singular_values(data: Array, **options: bool) -> Any:
    failure = "linalg.svd: The algorithm failed to converge because the input matrix contained non-finite values."
    if not np.isfinite(data).all():
        raise LinAlgError(failure)
    return lapack(failure, np.linalg.svd, data, **options)


class LinalgSvdBackward0(MultiNode):
    def backward(self, xp: Ops, grad: Value, needs: Needs, U: Value, S: Value, Vh: Value) -> Grads:
        rank = S.shape[-1]
        U, Vh, row = U[..., :rank], Vh[..., :rank, :], S[..., None, :]
        if list(grad) == [1]:
            return ((U * grad[1][..., None, :]) @ Vh,)
        grad_U, grad_S, grad_Vh = self.filled(xp, grad)
        grad_U, grad_Vh = grad_U[..., :rank], grad_Vh[..., :rank, :]
        # Within their own span, U and V can only rotate, and do so the faster the closer two singular values are.
        left, right = U.mT @ grad_U, Vh @ grad_Vh.mT
        turning = ((left - left.mT) * row + row.mT * (right - right.mT)) / gaps(xp, S * S)
        total = U @ (turning + xp.diag_embed(grad_S)) @ Vh
        # The factor on the longer side can also lean out of its span.
        if U.shape[-2] > rank and 0 in grad:
            total = total + ((grad_U - U @ left) / row) @ Vh
        if Vh.shape[-1] > rank and 2 in grad:
            total = total + U @ ((grad_Vh - right.mT @ Vh) / row.mT)
        return (total,)


def gaps(xp: Ops, values: Value) -> Value:
    """values[j] - values[i] at row i and column j, but 1 on the diagonal, so that it can be divided by."""
    return values[..., None, :] - values[..., :, None] + identity(xp, values)


@op
def svd(input: Tensor, some: bool = True, compute_uv: bool = True) -> return_types.Fields:
    """U, S and V with A = U diag(S) Vᵀ. `linalg.svd` is newer, and returns Vᵀ instead."""
    U, S, Vh = linalg_svd(input, not (some and compute_uv))
    if compute_uv:
        return return_types.svd((U, S, adjoint(Vh)))
    return return_types.svd((wrap(np.zeros(U.shape, S._data.dtype)), S, wrap(np.zeros(Vh.shape, S._data.dtype))))


@method
def pinv(
    input: Tensor,
    rcond: Operand | None = None,
    hermitian: bool = False,
    *,
    atol: Operand | None = None,
    rtol: Operand | None = None,
) -> Tensor:
    """The pseudoinverse V diag(1 / S) Uᵀ, in which singular values below the tolerance are left out."""
    data = matrices(input, "linalg.pinv", square=False)
    U, S, Vh = singular_values(symmetric(input, "linalg.pinv") if hermitian else data, full_matrices=False)
    kept = significant(S, data, atol, rtol if rcond is None else rcond)
    result = (Vh.mT * np.where(kept, 1 / S, 0)[..., None, :]) @ U.mT
    return record(LinalgPinvBackward0, result, (input,), input, result)


def symmetric(input: Tensor, name: str) -> Array:
    """A matrix that is said to be symmetric, of which only the lower triangle is read."""
    data = matrices(input, name)
    return np.where(np.tri(data.shape[-1], dtype=bool), data, data.mT)


def significant(values: Array, matrix: Array, atol: Operand | None, rtol: Operand | None) -> Array:
    """Which singular values stand above the noise: by default, the rounding error of the largest."""
    absolute, relative = (
        np.asarray(0 if tol is None else getattr(tol, "_data", tol))[..., None] for tol in (atol, rtol)
    )
    if rtol is None:
        relative = (absolute <= 0) * np.finfo(matrix.dtype).eps * max(matrix.shape[-2:])
    return values > np.maximum(absolute, relative * values[..., :1])


class LinalgPinvBackward0(Node):
    def backward(self, xp: Ops, grad: Value, needs: Needs, input: Value, result: Value) -> Grads:
        return (through_pinv(grad, input, result),)


def through_pinv(grad: Value, A: Value, P: Value) -> Value:
    """-Pᵀ G Pᵀ + (I - A P) Gᵀ P Pᵀ + Pᵀ P Gᵀ (I - P A), which holds for as long as the rank stays the same."""
    if A.shape[-2] > A.shape[-1]:  # so that every square product below has the shorter side
        return through_pinv(grad.mT, A.mT, P.mT).mT
    mixed = grad.mT @ P
    columns, rows = mixed @ P.mT, (P.mT @ P) @ grad.mT
    return -mixed.mT @ P.mT + columns - (A @ P) @ columns + rows - (rows @ P) @ A


@op
def pinverse(input: Tensor, rcond: float = 1e-15) -> Tensor:
    """`linalg.pinv`, leaving out singular values below `rcond` times the largest."""
    return pinv(input, rcond)
