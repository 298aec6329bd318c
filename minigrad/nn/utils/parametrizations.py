"""Ready-made parametrizations: a weight with a learned norm, with a spectral norm of 1, or with orthonormal columns."""

from __future__ import annotations

from minigrad import linalg, ops
from minigrad._tensor import Tensor
from minigrad.compat.missing import lazy_names
from minigrad.nn import functional as F
from minigrad.nn.modules.module import Module
from minigrad.nn.utils.parametrize import register_parametrization
from minigrad.nn.utils.reparametrize import AnyModule
from minigrad.nn.utils.spectral_norm import SpectralNorm, output_dim
from minigrad.nn.utils.weight_norm import WeightNorm


class _WeightNorm(Module):
    def __init__(self, formula: WeightNorm) -> None:
        super().__init__()
        self.formula = formula

    def forward(self, g: Tensor, v: Tensor) -> Tensor:
        return self.formula.weight_of(g, v)

    def right_inverse(self, weight: Tensor) -> tuple[Tensor, Tensor]:
        """The g and v that give this weight."""
        return self.formula.norm(weight), weight


def weight_norm(module: AnyModule, name: str = "weight", dim: int | None = 0) -> AnyModule:
    """Learn a weight's length and direction apart: weight = g · v / ‖v‖, with one norm for each slice along `dim`."""
    return register_parametrization(module, name, _WeightNorm(WeightNorm(name, dim)), unsafe=True)


class _SpectralNorm(Module):
    def __init__(self, formula: SpectralNorm, weight: Tensor) -> None:
        super().__init__()
        self.formula = formula
        if weight.ndim > 1:
            matrix = formula.as_matrix(weight.detach())
            for name, size in zip(("_u", "_v"), matrix.shape):
                self.register_buffer(name, formula.unit(ops.randn(size, dtype=weight.dtype)))
            self._iterate(matrix, 15)

    def _iterate(self, matrix: Tensor, count: int) -> None:
        for _ in range(count):
            self._u.copy_(self.formula.unit(matrix @ self._v))
            self._v.copy_(self.formula.unit(self._u @ matrix))

    def forward(self, weight: Tensor) -> Tensor:
        if weight.ndim == 1:
            return self.formula.unit(weight)
        matrix = self.formula.as_matrix(weight)
        self._iterate(matrix.detach(), self.formula.n_power_iterations if self.training else 0)
        return weight / self._u.clone().dot(matrix.mv(self._v.clone()))

    def right_inverse(self, weight: Tensor) -> Tensor:
        """The weight itself, since normalizing it again changes nothing."""
        return weight


def spectral_norm(
    module: AnyModule, name: str = "weight", n_power_iterations: int = 1, eps: float = 1e-12, dim: int | None = None
) -> AnyModule:
    """Divide a weight by its largest singular value, which power iteration estimates anew in training."""
    formula = SpectralNorm(name, n_power_iterations, output_dim(module, dim), eps)
    return register_parametrization(module, name, _SpectralNorm(formula, _tensor_named(module, name)))


class _Orthogonal(Module):
    """weight = base @ map(free), where the map gives orthonormal columns (Lezcano-Casado, 2019)."""

    def __init__(self, orthogonal_map: str) -> None:
        super().__init__()
        self.orthogonal_map = orthogonal_map
        self.register_buffer("base", None)

    def forward(self, free: Tensor) -> Tensor:
        rows, columns = free.shape[-2:]
        if rows < columns:
            return self.forward(free.mT).mT
        eye = ops.eye(rows, dtype=free.dtype)
        if self.orthogonal_map == "householder":  # one reflection for each column, and its sign from the diagonal
            turn = eye[:, :columns] * free.diagonal(0, -2, -1).int().unsqueeze(-2)
            for normal in reversed((free.tril(-1) + eye[:, :columns]).split(1, -1)):
                turn = turn - 2 * normal / (normal.mT @ normal) * (normal.mT @ turn)
            return self.base @ turn
        lower = F.pad(free.tril(), (0, rows - columns))
        skew = lower - lower.mT
        turn = (
            skew.matrix_exp() if self.orthogonal_map == "matrix_exp" else linalg.solve(eye - skew / 2, eye + skew / 2)
        )
        return self.base @ turn[..., :columns]

    def right_inverse(self, weight: Tensor) -> Tensor:
        """The weight, made orthonormal and completed at random, becomes the base."""
        tall = weight.mT if weight.shape[-2] < weight.shape[-1] else weight
        *batch, rows, columns = tall.shape
        q, r = linalg.qr(ops.cat([tall, ops.randn(*batch, rows, rows - columns, dtype=tall.dtype)], -1))
        self.base = q * r.diagonal(0, -2, -1).sign().unsqueeze(-2)
        free = ops.zeros_like(weight)
        free.diagonal(0, -2, -1).fill_(-1)
        return free


def orthogonal(
    module: AnyModule, name: str = "weight", orthogonal_map: str | None = None, *, use_trivialization: bool = True
) -> AnyModule:
    """Keep a weight's rows or columns, whichever are fewer, orthonormal throughout training."""
    weight = _tensor_named(module, name)
    if weight.ndim < 2:
        raise ValueError(f"Expected a matrix or batch of matrices. Got a tensor of {weight.ndim} dimensions.")
    if orthogonal_map not in (None, "matrix_exp", "cayley", "householder"):
        raise ValueError(f"orthogonal_map has to be 'matrix_exp', 'cayley' or 'householder'. Got: {orthogonal_map}")
    if not use_trivialization:
        raise NotImplementedError("minigrad does not support use_trivialization=False")
    usual = "matrix_exp" if weight.shape[-2] == weight.shape[-1] else "householder"
    return register_parametrization(module, name, _Orthogonal(orthogonal_map or usual), unsafe=True)


def _tensor_named(module: Module, name: str) -> Tensor:
    tensor = getattr(module, name, None)
    if not isinstance(tensor, Tensor):
        raise ValueError(f"Module '{module}' has no parameter or buffer with name '{name}'")
    return tensor


__getattr__ = lazy_names(__name__)
