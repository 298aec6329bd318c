"""Sobol points, which fill the unit cube more evenly than random ones do."""

from __future__ import annotations

import numpy as np

from minigrad import ops
from minigrad._tensor import Tensor
from minigrad.core import dtypes
from minigrad.core.base import wrap
from minigrad.kernels import Array
from minigrad.ops.creation.generator import Generator

BITS = 30
# For each dimension after the first: a primitive polynomial over GF(2), as bits, and the first direction numbers
# (Joe and Kuo, 2008).
_SEEDS = {
    3: [1],
    7: [1, 3],
    11: [1, 3, 1],
    13: [1, 1, 1],
    19: [1, 1, 3, 3],
    25: [1, 3, 5, 13],
    37: [1, 1, 5, 5, 17],
    41: [1, 1, 5, 5, 5],
    47: [1, 1, 7, 11, 19],
    55: [1, 1, 5, 1, 1],
    59: [1, 1, 1, 3, 11],
    61: [1, 3, 5, 5, 31],
    67: [1, 3, 3, 9, 7, 49],
    91: [1, 1, 1, 15, 21, 21],
    97: [1, 3, 1, 13, 27, 49],
}


def _directions(polynomial: int, first: list[int]) -> list[int]:
    numbers, degree = list(first), len(first)
    while len(numbers) < BITS:
        new = numbers[-degree]
        for back in range(1, degree + 1):
            new ^= (polynomial >> (degree - back) & 1) * numbers[-back] << back
        numbers.append(new)
    return numbers


class SobolEngine:
    """Point n is the XOR of the direction numbers that the bits of n's Gray code select."""

    def __init__(self, dimension: int, scramble: bool = False, seed: int | None = None) -> None:
        if dimension < 1:
            raise ValueError(f"SobolEngine needs at least one dimension, but got {dimension}")
        if dimension > len(_SEEDS) + 1:
            raise NotImplementedError(f"minigrad does not support Sobol points in over {len(_SEEDS) + 1} dimensions")
        self.dimension, self.scramble, self.seed, self.num_generated = dimension, scramble, seed, 0
        places = np.arange(BITS, dtype=np.int64)[::-1]
        table = [[1] * BITS, *(_directions(*each) for each in _SEEDS.items())]
        self._directions: Array = np.array(table[:dimension], np.int64) << places
        self._shift: Array = np.zeros(dimension, np.int64)
        if scramble:  # a random shift, and a random triangular mixing of each number's binary digits
            generator = None if seed is None else Generator().manual_seed(seed)
            self._shift = ops.randint(2, (dimension, BITS), generator=generator)._data @ (1 << places[::-1])
            mixing = np.tril(ops.randint(2, (dimension, BITS, BITS), generator=generator)._data)
            digits = self._directions[..., None] >> places & 1
            self._directions = (digits @ (mixing | np.eye(BITS, dtype=np.int64)).mT & 1) @ (1 << places)

    def draw(self, n: int = 1, *, dtype: dtypes.dtype | None = None) -> Tensor:
        """The next `n` points, one to a row."""
        index = np.arange(self.num_generated, self.num_generated + n)[:, None]
        gray, points = index ^ index >> 1, np.tile(self._shift, (n, 1))
        for bit in range(BITS):
            points ^= (gray >> bit & 1) * self._directions[:, bit]
        self.num_generated += n
        return wrap(points / 2**BITS).to(dtype or dtypes.get_default_dtype())

    def draw_base2(self, m: int, *, dtype: dtypes.dtype | None = None) -> Tensor:
        """The next 2^m points."""
        if (self.num_generated + 2**m).bit_count() != 1:
            raise ValueError("The balance properties of Sobol' points require the total drawn to be a power of 2.")
        return self.draw(2**m, dtype=dtype)

    def fast_forward(self, n: int) -> SobolEngine:
        """Skip `n` points."""
        self.num_generated += n
        return self

    def reset(self) -> SobolEngine:
        """Go back to the first point."""
        return self.fast_forward(-self.num_generated)
