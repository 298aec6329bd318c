"""Linear systems, inverses and powers of matrices, on NumPy's LAPACK. Every op takes a batch of matrices.

Those that are only in ``torch.linalg`` are marked `@method`, and `minigrad.linalg` gathers them.
"""

from __future__ import annotations

from minigrad.ops.creation.clone_to import clone
from minigrad.ops.creation.copy_fill import copy_
from minigrad.ops.linalg.matmul import matmul
from minigrad.ops.toolkit import *


class LinAlgError(RuntimeError):
    """A matrix is singular, not positive-definite, or otherwise cannot be factored."""

    __module__ = "torch.linalg"


def matrices(input: Tensor, name: str, square: bool = True, floats: bool = True) -> Array:
    """The array of a tensor that has to be a matrix, or a batch of them."""
    data = input._data
    if data.ndim < 2:
        raise RuntimeError(f"{name}: The input tensor A must have at least 2 dimensions.")
    if square and data.shape[-2] != data.shape[-1]:
        sizes = "{} by {}".format(*data.shape[-2:])
        raise RuntimeError(f"{name}: A must be batches of square matrices, but they are {sizes} matrices")
    if floats and data.dtype.char not in "fd":
        fault = (
            "Low precision dtypes not supported" if data.dtype.kind in FLOATING else "Expected a floating point tensor"
        )
        raise RuntimeError(f"{name}: {fault}. Got {dtypes.legacy_name(data.dtype)}")
    return data


def lapack(failure: str, function: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
    try:
        return function(*args, **kwargs)
    except np.linalg.LinAlgError:
        raise LinAlgError(failure) from None


def by_columns(data: Array) -> Array:
    """Each matrix in column order, as LAPACK leaves it in PyTorch."""
    return np.ascontiguousarray(data.mT).mT


def identity(xp: Ops, like: Value) -> Value:
    """An identity matrix as wide as `like`."""
    return xp.type_as(xp.eye(like.shape[-1]), like)


@method
def inv(A: Tensor) -> Tensor:
    """A⁻¹ for each square matrix. For A⁻¹ B, `solve` is faster and more accurate."""
    failure = "linalg.inv: The inversion could not be completed because the input matrix is singular."
    result = by_columns(lapack(failure, np.linalg.inv, matrices(A, "linalg.inv")))
    return record(LinalgInvExBackward0, result, (A,), result)


class LinalgInvExBackward0(Node):
    def backward(self, xp: Ops, grad: Value, needs: Needs, inverse: Value) -> Grads:
        return (-(inverse.mT @ grad @ inverse.mT),)


@op
def inverse(input: Tensor) -> Tensor:
    """A⁻¹ for each square matrix, as `linalg.inv`."""
    return inv(input)


@method
def solve(A: Tensor, B: Tensor, *, left: bool = True) -> Tensor:
    """X such that A X = B or, with left=False, X A = B."""
    a, b = matrices(A, "linalg.solve"), B._data
    vector = b.ndim == 1 or b.shape == a.shape[:-1]
    if vector and not left:
        raise RuntimeError("linalg.solve: Vector broadcasting of the left hand side is not supported for left=False.")
    failure = "torch.linalg.solve: The solver failed because the input matrix is singular."
    result = lapack(failure, np.linalg.solve, *_system(a, b[..., None] if vector else b, left, "linalg.solve"))
    result = result[..., 0] if vector else result if left else result.mT
    return record(LinalgSolveExBackward0, result, (A, B), A, left, vector, result)


def _system(a: Array, b: Array, left: bool, name: str) -> tuple[Array, Array]:
    """The two sides of a system, transposed if need be so that it reads a x = b."""
    same_dtype(a, b)
    if b.ndim < 2:
        raise RuntimeError(f"{name}: The input tensor B must have at least 2 dimensions.")
    if a.shape[-1] != b.shape[-2 if left else -1]:
        raise RuntimeError(
            f"{name}: Incompatible shapes of A and B for the equation {'AX' if left else 'XA'} = B "
            "({}x{} and {}x{})".format(*a.shape[-2:], *b.shape[-2:])
        )
    broadcast_shape(a.shape[:-2], b.shape[:-2])
    return (a, b) if left else (a.mT, b.mT)


class LinalgSolveExBackward0(Node):
    def backward(self, xp: Ops, grad: Value, needs: Needs, A: Value, left: bool, vector: bool, result: Value) -> Grads:
        if vector:
            grad, result = grad[..., None], result[..., None]
        through = xp.solve(xp.expand(A.mT, (*grad.shape[:-2], *A.shape[-2:])), grad, left=left)
        return needs[0] and _matrix_grad(through, result, left), through[..., 0] if vector else through


def _matrix_grad(through: Value, solution: Value, left: bool) -> Value:
    """From dX = A⁻¹ (dB - dA X), where `through` is the gradient of B."""
    return -(through @ solution.mT if left else solution.mT @ through)


@method
def solve_triangular(
    input: Tensor, B: Tensor, *, upper: bool, left: bool = True, unitriangular: bool = False
) -> Tensor:
    """The X with A X = B (X A = B unless `left`), reading only one triangle of A."""
    a, b = _system(matrices(input, "linalg.solve_triangular"), B._data, left, "linalg.solve_triangular")
    if unitriangular:
        a = np.where(np.eye(a.shape[-1], dtype=bool), 1, a)
    result = _substitute(a, b, upper == left)
    result = result if left else result.mT
    return record(LinalgSolveTriangularBackward0, result, (input, B), input, upper, left, unitriangular, result)


def _substitute(a: Array, b: Array, upper: bool) -> Array:
    """Solve with one triangle of `a`, half at a time. A zero on the diagonal gives inf or NaN rather than an error."""
    if not upper:  # read backwards, a lower triangle is an upper one
        return _substitute(a[..., ::-1, ::-1], b[..., ::-1, :], True)[..., ::-1, :].copy()
    size = a.shape[-1]
    if size == 1:
        return b / a
    if size <= 32 and a.diagonal(0, -2, -1).all():
        return np.linalg.solve(np.triu(a), b)  # which finds nothing to eliminate
    half = size // 2
    last = _substitute(a[..., half:, half:], b[..., half:, :], True)
    first = _substitute(a[..., :half, :half], b[..., :half, :] - a[..., :half, half:] @ last, True)
    return np.concatenate([first, last], -2)


class LinalgSolveTriangularBackward0(Node):
    def backward(
        self, xp: Ops, grad: Value, needs: Needs, input: Value, upper: bool, left: bool, unit: bool, result: Value
    ) -> Grads:
        through = xp.solve_triangular(input.mT, grad, upper=not upper, left=left, unitriangular=unit)
        if not needs[0]:
            return None, through
        whole = _matrix_grad(through, result, left)
        return xp.triu(whole, int(unit)) if upper else xp.tril(whole, -int(unit)), through


@op
def cholesky_solve(input: Tensor, input2: Tensor, upper: bool = False) -> Tensor:
    """X such that L Lᵀ X = input, where `input2` is L or, with `upper`, Lᵀ."""
    result = _solve_factored(*_system(matrices(input2, "cholesky_solve"), input._data, True, "cholesky_solve"), upper)
    return record(CholeskySolveBackward0, result, (input, input2), input2, upper, result)


def _solve_factored(factor: Array, b: Array, upper: bool) -> Array:
    lower = factor.mT if upper else factor
    return _substitute(lower.mT, _substitute(lower, b, False), True)


class CholeskySolveBackward0(Node):
    def backward(self, xp: Ops, grad: Value, needs: Needs, input2: Value, upper: bool, result: Value) -> Grads:
        through = xp.cholesky_solve(grad, input2, upper)
        return through, needs[1] and _factor_grad(_matrix_grad(through, result, True), input2, upper)


def _factor_grad(grad: Value, factor: Value, upper: bool) -> Value:
    """From the gradient of L Lᵀ to that of L."""
    return factor @ (grad + grad.mT) if upper else (grad + grad.mT) @ factor


@op
def cholesky_inverse(input: Tensor, upper: bool = False) -> Tensor:
    """A⁻¹ from the Cholesky factor of A: (L Lᵀ)⁻¹ or, with `upper`, (Uᵀ U)⁻¹."""
    factor = matrices(input, "cholesky_inverse")
    if not factor.diagonal(0, -2, -1).all():
        raise LinAlgError("cholesky_inverse: The inversion could not be completed because the input is singular.")
    result = _solve_factored(factor, np.eye(factor.shape[-1], dtype=factor.dtype), upper)
    return record(CholeskyInverseBackward0, result, (input,), input, upper, result)


class CholeskyInverseBackward0(Node):
    def backward(self, xp: Ops, grad: Value, needs: Needs, input: Value, upper: bool, result: Value) -> Grads:
        return (_factor_grad(-(result @ grad @ result), input, upper),)


@op
def matrix_power(input: Tensor, n: int) -> Tensor:
    """Aⁿ, the product of n copies of a square matrix, or of its inverse if n is negative."""
    data, (n,) = matrices(input, "linalg.matrix_power", floats=False), integers((n,))
    if n == 0:
        return copy_(clone(input), wrap(np.eye(data.shape[-1], dtype=data.dtype)))
    if n == 1:
        return clone(input)
    power, n = inv(input) if n < 0 else input, abs(n)
    if n == 3:
        return matmul(matmul(power, power), power)
    # Square repeatedly, and multiply in the powers that the bits of n name.
    powers = [power]
    while 1 << len(powers) <= n:
        powers.append(matmul(powers[-1], powers[-1]))
    return functools.reduce(matmul, [each for bit, each in enumerate(powers) if n >> bit & 1])


@op
@widened
def matrix_exp(input: Tensor) -> Tensor:
    """exp(A) = exp(A / 2ᵏ) squared k times, with k so large that a short Taylor series is exact."""
    data = matrices(input, "linalg.matrix_exp").astype(np.float64)
    halvings = np.maximum(np.frexp(np.abs(data).sum(-2, keepdims=True).max(-1, keepdims=True, initial=0))[1], 0)
    small, one = np.ldexp(data, -halvings), np.eye(data.shape[-1])
    result = one
    for term in range(18, 0, -1):
        result = one + small @ result / term
    for done in range(halvings.max(initial=0)):
        result = np.where(done < halvings, result @ result, result)
    return record(LinalgMatrixExpBackward0, result.astype(input._data.dtype), (input,), input)


class LinalgMatrixExpBackward0(Node):
    def backward(self, xp: Ops, grad: Value, needs: Needs, input: Value) -> Grads:
        # The top right block of exp([[Aᵀ, G], [0, Aᵀ]]) is the derivative of exp at Aᵀ in the direction G.
        block = xp.cat([xp.cat([input.mT, grad], -1), xp.cat([xp.zeros_like(grad), input.mT], -1)], -2)
        size = input.shape[-1]
        return (xp.matrix_exp(block)[..., :size, size:],)
