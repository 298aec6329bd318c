"""Large seeded inputs: the same numbers for every engine, in a chosen dtype and layout."""

from __future__ import annotations

import functools
from dataclasses import dataclass, field
from typing import Any

import numpy as np

LAYOUTS = ("contiguous", "sliced", "permuted", "expanded")
DTYPES = ("float32", "float16", "bfloat16")


@functools.lru_cache(maxsize=32)
def _uniform(shape: tuple[int, ...], seed: int, low: float, high: float, dtype: str) -> np.ndarray:
    values = np.random.default_rng(seed).uniform(low, high, shape)
    if dtype == "bfloat16":  # which NumPy lacks: these are float32 numbers with no bits beyond its 8
        fraction, exponent = np.frexp(values)
        return np.asarray(np.ldexp(np.rint(fraction * 256), exponent - 8), "float32")
    return values.astype(dtype)


@dataclass
class Inputs:
    """Makes a case's tensors. With `widen`, they hold the numbers of `dtype` in float64."""

    engine: Any
    dtype: str
    layout: str
    widen: bool = False
    leaves: list[Any] = field(default_factory=list)
    made: int = 0

    def __call__(self, *shape: int, low: float = 0.125, high: float = 0.25) -> Any:
        """A tensor whose gradient is judged. It is positive, so that its sums grow, yet stay within float16."""
        self.leaves.append(self.constant(*shape, low=low, high=high).requires_grad_())
        return self.leaves[-1]

    def constant(self, *shape: int, low: float = 0.125, high: float = 0.25) -> Any:
        """A tensor that needs no gradient."""
        self.made += 1
        values = _uniform(shape, self.made, low, high, self.dtype)
        return self._laid_out(values.astype("float64" if self.widen else values.dtype))

    def indices(self, *shape: int, below: int = 4) -> Any:
        """Contiguous indices, each of which occurs many times."""
        self.made += 1
        return self.engine.from_numpy(_uniform(shape, self.made, 0, below, "float64").astype("int64"))

    def _tensor(self, values: np.ndarray) -> Any:
        tensor = self.engine.from_numpy(values)
        return tensor.bfloat16() if self.dtype == "bfloat16" and not self.widen else tensor

    def _laid_out(self, values: np.ndarray) -> Any:
        tensor, dims = self._tensor, range(values.ndim)
        if self.layout == "sliced" and dims:
            return tensor(values.repeat(2, -1))[..., ::2]
        if self.layout == "permuted" and values.ndim > 1:  # dim 1 is innermost, or for a matrix dim 0
            order = [0, *dims[2:], 1] if values.ndim > 2 else [1, 0]
            return tensor(values.transpose(order).copy()).permute(*np.argsort(order).tolist())
        if self.layout == "expanded" and values.ndim > 1:  # along the shortest dim, so that the long ones still vary
            return tensor(values.take([0], int(np.argmin(values.shape)))).expand(*values.shape)
        return tensor(values)
