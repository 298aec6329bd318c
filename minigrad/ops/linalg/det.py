"""Determinants."""

from __future__ import annotations

from minigrad.ops.indexing.where_masked import where
from minigrad.ops.linalg.solve_inverse import identity, matrices
from minigrad.ops.toolkit import *


@op
def det(input: Tensor) -> Tensor:
    """The determinant of each square matrix."""
    result = np.linalg.det(matrices(input, "linalg.det"))
    return record(LinalgDetBackward0, result, (input,), input, result)


class LinalgDetBackward0(Node):
    def backward(self, xp: Ops, grad: Value, needs: Needs, A: Value, result: Value) -> Grads:
        if A.shape[-1] == 1:
            return (grad[..., None, None],)
        singular = result == 0
        slopes = result[..., None, None] * _inverse_except(xp, A, singular).mT
        # At a singular matrix PyTorch gives 0, and the true slopes only under create_graph.
        if xp.records and singular.any():
            slopes = xp.index_put(slopes[None], (singular[None],), _cofactors(xp, A[None][singular[None]]))[0]
        return (grad[..., None, None] * slopes,)


def _inverse_except(xp: Ops, A: Value, singular: Value) -> Value:
    return xp.inv(xp.where(singular[..., None, None], identity(xp, A), A))


def _cofactors(xp: Ops, A: Value) -> Value:
    """det(A) A⁻ᵀ without a division: each singular value gives way to the product of the others."""
    U, S, Vh = xp.linalg_svd(A)
    others = xp.prod(xp.masked_fill(S[..., None, :], identity(xp, S) == 1, 1), -1)
    return (xp.det(U) * xp.det(Vh))[..., None, None] * (U * others[..., None, :]) @ Vh


@op
def slogdet(input: Tensor) -> return_types.Fields:
    """The sign of the determinant and log |det|, which stays finite where the determinant would overflow."""
    sign, logarithm = np.linalg.slogdet(matrices(input, "linalg.slogdet"))
    return return_types.slogdet(record_many(LinalgSlogdetBackward0, (sign, logarithm), (input,), input, sign))


class LinalgSlogdetBackward0(MultiNode):
    def backward(self, xp: Ops, grad: Value, needs: Needs, A: Value, sign: Value) -> Grads:
        if 1 not in grad:
            return (None,)
        singular = sign == 0
        slopes = _inverse_except(xp, A, singular).mT
        if singular.any():
            slopes = xp.where(singular[..., None, None], xp.from_tensor(_eliminated(xp.to_tensor(A))), slopes)
        return (grad[1][..., None, None] * slopes,)


def _eliminated(A: Tensor) -> Tensor:
    """A⁻ᵀ by Gaussian elimination that goes on past a zero pivot, giving the signed infinities that PyTorch gives."""
    results = np.empty_like(A._data)
    for index in np.ndindex(A.shape[:-2]):
        rows = np.array(A._data[index].T)
        solution = np.eye(len(rows), dtype=rows.dtype)
        for column in range(len(rows)):
            swap = [column, column + np.abs(rows[column:, column]).argmax()]
            rows[swap], solution[swap] = rows[swap[::-1]], solution[swap[::-1]]
            if rows[column, column]:
                factors = rows[column + 1 :, column, None] * (1 / rows[column, column])
                rows[column + 1 :] -= factors * rows[column]
                solution[column + 1 :] -= factors * solution[column]
        for row in reversed(range(len(rows))):
            solution[row] /= rows[row, row]
            solution[:row] -= rows[:row, row, None] * solution[row]
        results[index] = solution
    return wrap(results)


@op
def logdet(input: Tensor) -> Tensor:
    """log(det A): NaN for a negative determinant, and -inf for 0."""
    sign, logarithm = slogdet(input)
    return where(sign == -1, math.nan, logarithm)
