"""PyTorch's stream of random numbers: the Mersenne Twister's 32-bit words, and how they become floats and integers."""

from __future__ import annotations

import functools
import math
import os
import struct
import threading
from typing import TYPE_CHECKING, Any

import numpy as np

from minigrad.compat.public_paths import public
from minigrad.core import devices
from minigrad.core.base import TensorBase, wrap
from minigrad.kernels import ONE, SMALL, Array

if TYPE_CHECKING:
    from minigrad._tensor import Tensor

_WORDS = 624  # in the Twister's state
# PyTorch's saved state: the seed, words left plus one, "is seeded", words used, the words, a spare normal, "has one".
_STATE = struct.Struct(f"<QiiQ{_WORDS}Q8xd8xi12x")


class Generator:
    """A stream of random numbers of its own, which from the same seed gives the numbers that PyTorch gives."""

    device = devices.CPU

    def __init__(self, device: Any = "cpu") -> None:
        devices.require_cpu(device)
        self._lock = threading.RLock()
        self._twister: Any = None  # made at the first draw, since numpy.random is slow to import
        self.manual_seed(67280421310721)

    def manual_seed(self, seed: int) -> Generator:
        """Start the stream afresh from `seed`, and return the generator."""
        if isinstance(seed, bool) or not isinstance(seed, int):
            error = TypeError if isinstance(seed, np.integer) else RuntimeError
            raise error(f"manual_seed expected a long, but got {type(seed).__name__}")
        if not -(2**63) <= seed < 2**64:
            raise ValueError("Overflow when unpacking long long: a seed must fit in 64 bits")
        with self._lock:
            self._seed = seed % 2**64
            self._spare: float | None = None  # normals are made in pairs
            self._seeded = False
        return self

    def seed(self) -> int:
        """Start the stream afresh from an unpredictable seed, and return that seed."""
        return self.manual_seed(int.from_bytes(os.urandom(8))).initial_seed()

    def initial_seed(self) -> int:
        """The seed that the stream started from."""
        return self._seed

    def _bits(self) -> Any:
        if not self._seeded:
            with self._lock:
                if self._twister is None:
                    self._twister = np.random.MT19937(0)
                    self._numpy = np.random.RandomState(self._twister)
                if not self._seeded:
                    self._numpy.seed(self._seed % 2**32)
                    self._seeded = True
        return self._twister

    def get_state(self) -> Tensor:
        """The stream's position, as a tensor of bytes for `set_state`."""
        with self._lock:
            state, spare = self._bits().state["state"], self._spare
        words, position = state["key"].tolist(), state["pos"]
        used = 0 if position == _WORDS and words[0] == self._seed % 2**32 else position
        packed = _STATE.pack(self._seed, _WORDS + 1 - position, 1, used, *words, spare or 0.0, spare is not None)
        return wrap(np.frombuffer(packed, np.uint8).copy())

    def set_state(self, new_state: Tensor) -> Generator:
        """Go back to a position that `get_state` gave."""
        if not isinstance(new_state, TensorBase) or new_state._data.dtype != np.uint8:
            raise TypeError("RNG state must be a torch.ByteTensor")
        if new_state._data.size != _STATE.size:
            raise RuntimeError(f"Expected an RNG state of size {_STATE.size} but found size {new_state._data.size}")
        seed, left, seeded, used, *words, spare, has_spare = _STATE.unpack(new_state._data.tobytes())
        if not (seeded and 0 < left <= _WORDS and used <= _WORDS):
            raise RuntimeError("Invalid mt19937 state")
        state = {"key": np.array(words, np.uint64).astype(np.uint32), "pos": _WORDS + 1 - left}
        with self._lock:
            self._bits().state = {"bit_generator": "MT19937", "state": state}
            self._seed, self._spare = seed, spare if has_spare else None
        return self

    def clone_state(self) -> Generator:
        """A second generator that will draw the same numbers as this one."""
        return Generator().set_state(self.get_state())

    def __repr__(self) -> str:
        return f"<torch._C.Generator object at {id(self):#x}>"

    def __reduce__(self) -> tuple[Any, ...]:
        return (
            public("Generator"),
            (self.device,),
            (self._seed, None, self.get_state()),
        )  # None is a GPU generator's offset

    def __setstate__(self, state: tuple[int, None, Tensor]) -> None:
        self.set_state(state[-1])

    def _mark(self) -> Any:
        """The place in the stream, for `_rewind`. It is far quicker than `get_state`."""
        return self._bits().state, self._spare

    def _rewind(self, mark: Any) -> None:
        self._bits().state, self._spare = mark

    # The draws, each a flat array of `count` numbers.

    def _words(self, count: int) -> Array:
        """32 random bits in each uint64."""
        return self._bits().random_raw(count)

    def _long_words(self, count: int) -> Array:
        """64 random bits: two words, the high one first."""
        bits = self._bits()
        if count > SMALL // 4:
            return self._numpy.randint(0, 2**64, count, np.uint64)
        return bits.random_raw((count, 2)).dot(_HIGH_AND_LOW)

    def _uniform(self, count: int, double: bool = True) -> Array:
        """On [0, 1): as many of the low bits as a float64, or a float32, holds."""
        words, (mask, unit) = (self._long_words(count), _DOUBLE) if double else (self._words(count), _SINGLE)
        words &= mask
        result = (words if count < SMALL else words.view(np.int64)).astype(unit.dtype)  # signed converts faster
        result *= unit
        return result

    def _one_uniform(self) -> float:
        """``_uniform(1)`` as a Python number, which is quicker."""
        word = self._bits().random_raw
        return _from_words(word(), word())

    def _below(self, count: int, span: int, long: bool) -> Array:
        """Integers in [0, span), as int64; those from 2**63 wrap around."""
        words = self._long_words(count) if long else self._words(count)
        if span < 2**64 and count < SMALL // 4:
            words %= span
        elif span < 2**64:
            words -= words // span * span  # NumPy's division by a constant is several times faster than its remainder
        return words.view(np.int64)

    def _normal_in_pairs(self, count: int) -> Array:
        """A normal that is left over waits for the next draw."""
        with self._lock:
            normals: Any = [] if self._spare is None else [self._spare]
            pairs = (count - len(normals) + 1) // 2
            if count < 16:
                words = iter(self._words(4 * pairs).tolist())
                for first, second, third, fourth in zip(words, words, words, words):
                    turn, chance = _from_words(first, second), _from_words(third, fourth)
                    angle, radius = math.tau * turn, math.sqrt(-2 * math.log1p(-chance))
                    normals += radius * math.cos(angle), radius * math.sin(angle)
            else:
                turn, chance = self._uniform(2 * pairs).reshape(-1, 2).T
                normals = np.append(normals, _box_muller(np.stack([np.log1p(-chance), turn])).T)
            self._spare = float(normals[-1]) if len(normals) > count else None
        return np.asarray(normals[:count])

    def _normal_in_blocks(self, count: int, itemsize: int) -> Array:
        """Box-Muller on the two halves of each block of 16. A ragged end is covered by drawing one more block."""
        ragged = count % 16
        whole, wasted = count - ragged, ragged if itemsize > 2 else 0  # only float16 skips the words of the ragged end
        values = self._uniform(whole + wasted + 16 if ragged else whole, itemsize == 8)
        if count < SMALL:
            sources, places = _block_places(count, len(values))
            return _from_uniforms(values.take(sources)).take(places)
        if ragged:
            values[whole : whole + 16] = values[-16:]
        halves = values[: whole + 16].reshape(-1, 2, 8).swapaxes(0, 1)
        for start in range(0, halves.shape[1], SMALL):  # in pieces that stay in the cache
            piece = halves[:, start : start + SMALL]
            piece[...] = _from_uniforms(piece.copy())
        if ragged:
            values[count - 16 : count] = values[whole : whole + 16]
        return values[:count]


# As arrays, which NumPy takes faster than Python's numbers.
_HIGH_AND_LOW = np.array([2**32, 1], np.uint64)
_SINGLE = np.array(2**24 - 1, np.uint64), np.array(2.0**-24, np.float32)
_DOUBLE = np.array(2**53 - 1, np.uint64), np.array(2.0**-53, np.float64)


_FACTORS = {kind: (np.array(-2, kind), np.array(math.tau, kind)) for kind in "fd"}


def _from_words(high: int, low: int) -> float:
    return ((high & 2**21 - 1) << 32 | low) * 2.0**-53


def _box_muller(pairs: Array) -> Array:
    """Turn rows of log chances and of turns, in place, into two rows of independent normals.

    They are a point at a uniform angle, and at the radius that is exceeded with the given chance.
    """
    first, second, (minus_two, tau) = pairs[0], pairs[1], _FACTORS[pairs.dtype.char]
    radius, angle = np.sqrt(first * minus_two), second * tau
    np.multiply(radius, np.cos(angle), first)
    np.multiply(radius, np.sin(angle), second)
    return pairs


def _from_uniforms(pairs: Array) -> Array:
    chance = pairs[0]
    np.log(ONE[chance.dtype.char] - chance, chance)
    return _box_muller(pairs)


@functools.lru_cache(64)
def _block_places(count: int, drawn: int) -> tuple[Array, Array]:
    """For a small draw: where the halves of the blocks are among the uniforms, and where each result is among them."""
    whole = count - count % 16
    blocks = np.append(np.arange(whole), np.arange(drawn - 16 if count > whole else drawn, drawn))
    places = np.arange(len(blocks)).reshape(2, -1, 8).swapaxes(0, 1).ravel()
    return blocks.reshape(-1, 2, 8).swapaxes(0, 1).reshape(2, -1), np.append(places[: count - 16], places[-16:])


default_generator = Generator()
default_generator.seed()


class _Current(threading.local):
    generator = default_generator  # a DataLoader's worker puts its own here while it runs


current = _Current()


def chosen_generator(generator: Generator | None) -> Generator:
    if generator is None or generator is default_generator:
        return current.generator
    if not isinstance(generator, Generator):
        raise TypeError(f"argument 'generator' must be torch.Generator, not {type(generator).__name__}")
    return generator
