"""Eigenvalues, QR, rank and least squares."""

from __future__ import annotations

from minigrad.ops.linalg.cholesky_svd import (
    gaps,
    linalg_svd,
    mirrored,
    significant,
    singular_values,
    symmetric,
    through_pinv,
)
from minigrad.ops.linalg.solve_inverse import LinAlgError, lapack, matrices
from minigrad.ops.toolkit import *


@method
def svdvals(A: Tensor, *, driver: str | None = None) -> Tensor:
    """The singular values of each matrix, largest first."""
    if A.requires_grad or driver is not None:  # the derivative needs the vectors too
        return linalg_svd(A, False, driver=driver).S
    return wrap(singular_values(matrices(A, "linalg.svdvals", square=False), compute_uv=False))


@method
def matrix_rank(
    input: Tensor,
    tol: Operand | None = None,
    hermitian: bool = False,
    *,
    atol: Operand | None = None,
    rtol: Operand | None = None,
) -> Tensor:
    """How many singular values lie above max(atol, rtol · the largest)."""
    name = "linalg.matrix_rank"
    data = symmetric(input, name) if hermitian else matrices(input, name, square=False)
    if tol is not None:
        atol, rtol = tol, 0
    return wrap(significant(singular_values(data, compute_uv=False), data, atol, rtol).sum(-1, np.int64))


@method
def eigh(input: Tensor, UPLO: str = "L") -> return_types.Fields:
    """The rising eigenvalues w and the eigenvectors Q (its columns) of a symmetric A = Q diag(w) Qᵀ."""
    if UPLO.upper() not in ("L", "U"):
        raise RuntimeError(f"Expected UPLO argument to be 'L' or 'U', but got {UPLO}")
    failure = "linalg.eigh: The algorithm failed to converge because the input matrix is ill-conditioned."
    factors = lapack(failure, np.linalg.eigh, matrices(input, "linalg.eigh"), UPLO)
    return return_types.linalg_eigh(record_many(LinalgEighBackward0, factors, (input,), *factors))


class LinalgEighBackward0(MultiNode):
    def backward(self, xp: Ops, grad: Value, needs: Needs, eigenvalues: Value, eigenvectors: Value) -> Grads:
        inner = xp.diag_embed(self.filled(xp, grad)[0])
        if 1 in grad:  # the vectors rotate, the faster the closer two values are
            turning = eigenvectors.mT @ grad[1]
            inner = inner + (turning - turning.mT) / (2 * gaps(xp, eigenvalues))
        return (eigenvectors @ inner @ eigenvectors.mT,)


@method
def eigvalsh(input: Tensor, UPLO: str = "L") -> Tensor:
    """The eigenvalues of a symmetric matrix, smallest first. Only the triangle `UPLO` is read."""
    return eigh(input, UPLO).eigenvalues


@method
def qr(A: Tensor, mode: str = "reduced") -> return_types.Fields:
    """Q with orthonormal columns and an upper triangular R, such that A = Q R."""
    data = matrices(A, "linalg.qr", square=False)
    if mode not in ("reduced", "complete", "r"):
        raise RuntimeError(f"qr received unrecognized mode '{mode}' but expected one of 'reduced', 'r', or 'complete'")
    factors: Any = np.linalg.qr(data, mode)  # type: ignore[call-overload]
    Q, R = (np.empty(0, data.dtype), factors) if mode == "r" else factors
    return return_types.linalg_qr(record_many(LinalgQrBackward0, (Q, R), (A,), mode, Q, R))


class LinalgQrBackward0(MultiNode):
    def backward(self, xp: Ops, grad: Value, needs: Needs, mode: str, Q: Value, R: Value) -> Grads:
        rows, columns = R.shape[-2:]
        if mode == "r" or rows > columns:
            raise RuntimeError(f"This QR decomposition is not differentiable with mode='{mode}'. Use mode='reduced'.")
        grad_Q, grad_R = self.filled(xp, grad)
        # Qᵀ dA R⁻¹ is a rotation of Q, which is skew, plus dR R⁻¹, which is upper triangular.
        mixed = R @ grad_R.mT - grad_Q.mT @ Q
        if rows == columns:
            return (xp.solve_triangular(R.mT, grad_Q + Q @ mirrored(xp, mixed), upper=False, left=False),)
        # A wide matrix: its first columns alone decide Q.
        first = xp.solve_triangular(R[..., :rows].mT, Q @ xp.tril(mixed - mixed.mT), upper=False, left=False)
        return (xp.constant_pad_nd(first, (0, columns - rows)) + Q @ grad_R,)


@method
def lstsq(input: Tensor, b: Tensor, rcond: float | None = None, *, driver: str | None = None) -> return_types.Fields:
    """Always solved by the SVD. As in PyTorch, `driver` decides which of the other results are filled in."""
    a, driver = matrices(input, "linalg.lstsq", square=False), (driver or "gelsy").lower()
    if driver not in ("gels", "gelsy", "gelsd", "gelss"):
        raise RuntimeError("torch.linalg.lstsq: parameter `driver` should be one of (gels, gelsy, gelsd, gelss)")
    same_dtype(a, b._data)
    vector = b._data.ndim == 1 or b._data.shape == a.shape[:-1]
    targets = b._data[..., None] if vector else b._data
    if not (a.ndim - b._data.ndim in (0, 1) and b._data.ndim and targets.shape[-2] == a.shape[-2]):
        raise RuntimeError(f"torch.linalg.lstsq: shapes {list(a.shape)} and {list(b.shape)} do not make a system")
    a = np.broadcast_to(a, broadcast_shape(a.shape[:-2], targets.shape[:-2]) + a.shape[-2:])
    U, S, Vh = singular_values(a, full_matrices=False)
    kept = significant(S, a, None, 0 if driver == "gels" else rcond)
    if driver == "gels" and not kept.all():
        raise LinAlgError("torch.linalg.lstsq: the input matrix does not have full rank, which 'gels' needs.")
    solution = Vh.mT @ (np.where(kept, 1 / S, 0)[..., None] * (U.mT @ targets))
    residuals = np.empty(0, a.dtype)
    if a.shape[-2] > a.shape[-1] and driver != "gelsy" and kept.all():
        residuals = np.square(a @ solution - targets).sum(-2)
    solution = solution[..., 0] if vector else solution
    fit = record_many(LinalgLstsqBackward0, (solution, residuals), (input, b), input, b, vector, solution)
    rank = np.empty(0, np.int64) if driver == "gels" else kept.sum(-1, np.int64)
    return return_types.linalg_lstsq(
        (*fit, wrap(rank), wrap(S if driver in ("gelsd", "gelss") else np.empty(0, a.dtype)))
    )


class LinalgLstsqBackward0(MultiNode):
    def backward(
        self, xp: Ops, grad: Value, needs: Needs, input: Value, b: Value, vector: bool, solution: Value
    ) -> Grads:
        grad_X, grad_residuals = self.filled(xp, grad)
        if vector:
            b, solution, grad_X = b[..., None], solution[..., None], grad_X[..., None]
        inverse = xp.pinv(input)  # the solution is its product with b
        grad_A, grad_b = through_pinv(grad_X @ b.mT, input, inverse), inverse.mT @ grad_X
        if 1 in grad and 0 not in grad_residuals.shape:
            errors = 2 * (input @ solution - b) * grad_residuals[..., None, :]
            grad_A, grad_b = grad_A + errors @ solution.mT, grad_b - errors
        return grad_A, grad_b[..., 0] if vector else grad_b
