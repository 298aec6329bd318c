"""PyTorch's stream of random numbers: the Mersenne Twister's 32-bit words, and how they become floats and integers."""

from __future__ import annotations

import collections
import dataclasses
import functools
import math
import os
import struct
import threading
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np

from minigrad.compat.public_paths import public
from minigrad.core import devices
from minigrad.core.base import TensorBase, wrap
from minigrad.kernels import ONE, SMALL, Array, twister
from minigrad.kernels.blocks import in_blocks
from minigrad.kernels.twister import WORDS

if TYPE_CHECKING:
    from minigrad._tensor import Tensor

# PyTorch's saved state: the seed, words left plus one, "is seeded", words used, the words, a spare normal, "has one".
_STATE = struct.Struct(f"<QiiQ{8 * WORDS}s8xd8xi12x")
_PIECE = 2**14  # numbers that are made at a time, so that their words stay in the cache
_TABLE = 2**13  # the most words that are turned into numbers before they are asked for

Convert = Callable[[Array], Array]  # from a stretch of a block to a new array of numbers


@dataclasses.dataclass(slots=True)
class _Table:
    """Numbers of one kind, made in advance from the words of `block` between `start` and `stop`."""

    numbers: Array = None
    block: Array = None
    start: int = 0
    stop: int = 0
    used: int = 0  # how many of those words were drawn as this kind


class Generator:
    """A stream of random numbers of its own, which from the same seed gives the numbers that PyTorch gives."""

    device = devices.CPU

    def __init__(self, device: Any = "cpu") -> None:
        devices.require_cpu(device)
        self._lock = threading.RLock()
        self._tables: dict[Convert, _Table] = collections.defaultdict(_Table)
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
            self._block, self._place = twister.NO_WORDS, 0
        return self

    def seed(self) -> int:
        """Start the stream afresh from an unpredictable seed, and return that seed."""
        return self.manual_seed(int.from_bytes(os.urandom(8))).initial_seed()

    def initial_seed(self) -> int:
        """The seed that the stream started from."""
        return self._seed

    def get_state(self) -> Tensor:
        """The stream's position, as a tensor of bytes for `set_state`."""
        block, place, seed, spare = self._mark()
        words, position = twister.state_at(block, place, seed)
        used = 0 if position == WORDS and words[0] == seed % 2**32 else position
        state = words.astype("<u8").tobytes()
        packed = _STATE.pack(seed, WORDS + 1 - position, 1, used, state, spare or 0.0, spare is not None)
        return wrap(np.frombuffer(packed, np.uint8).copy())

    def set_state(self, new_state: Tensor) -> Generator:
        """Go back to a position that `get_state` gave."""
        if not isinstance(new_state, TensorBase) or new_state._data.dtype != np.uint8:
            raise TypeError("RNG state must be a torch.ByteTensor")
        if new_state._data.size != _STATE.size:
            raise RuntimeError(f"Expected an RNG state of size {_STATE.size} but found size {new_state._data.size}")
        seed, left, seeded, used, state, spare, has_spare = _STATE.unpack(new_state._data.tobytes())
        if not (seeded and 0 < left <= WORDS and used <= WORDS):
            raise RuntimeError("Invalid mt19937 state")
        block = twister.block_of(np.frombuffer(state, "<u8").astype(np.uint32))
        self._rewind((block, WORDS + 1 - left, seed, spare if has_spare else None))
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

    def _mark(self) -> tuple[Array, int, int, float | None]:
        """The place in the stream, for `_rewind`. It is far quicker than `get_state`."""
        with self._lock:
            place = self._bits(0)
            return self._block, place, self._seed, self._spare

    def _rewind(self, mark: tuple[Array, int, int, float | None]) -> None:
        with self._lock:
            self._bits(0)  # which tells a tracer that the stream is being moved
            self._block, self._place, self._seed, self._spare = mark

    def _bits(self, count: int) -> int:
        """Take `count` words, and say where in the block they start. The caller holds the lock."""
        place = self._place
        if place + count > len(self._block):
            self._block, place = twister.extended(self._block, place, count, self._seed)
        self._place = place + count
        return place

    def _draw(self, convert: Convert, count: int, words_each: int) -> Array:
        with self._lock:
            if count <= _PIECE:
                start = self._bits(count * words_each)
                return convert(self._block[start : self._place])
            result = np.empty(count, convert(twister.NO_WORDS).dtype)
            for (piece,) in in_blocks(result, step=_PIECE):
                piece[:] = self._draw(convert, len(piece), words_each)
            self._block, self._place = twister.trimmed(self._block, self._place)
            return result

    def _look_up(self, convert: Convert, count: int, words_each: int) -> Array:
        """Like `_draw`, but the result is a view of a table, and goes on beyond the `count` numbers.

        A small draw would spend its time starting NumPy's calls. So a table also covers the words to come: twice as
        many as were used of the last one, which keeps the waste small where draws of other kinds take most words.
        """
        with self._lock:
            table, place, words = self._tables[convert], self._place, count * words_each
            offset = place - table.start
            if table.block is not self._block or offset < 0 or offset % words_each or place + words > table.stop:
                place, offset = self._bits(min(words + 2 * table.used, _TABLE)), 0
                numbers = convert(self._block[place : self._place])
                table = self._tables[convert] = _Table(numbers, self._block, place, self._place)
            self._place = place + words
            table.used += words
            return table.numbers[offset // words_each :]

    # The draws, each a flat array of `count` numbers.

    def _words(self, count: int) -> Array:
        """32 random bits in each int64."""
        return self._draw(_short, count, 1)

    def _long_words(self, count: int) -> Array:
        """64 random bits in each uint64."""
        return self._draw(_long, count, 2)

    def _uniform(self, count: int, double: bool = True) -> Array:
        """On [0, 1): as many of the low bits as a float64, or a float32, holds."""
        convert, words_each = (_doubles, 2) if double else (_singles, 1)
        if count < SMALL:
            return self._look_up(convert, count, words_each)[:count].copy()
        return self._draw(convert, count, words_each)

    def _one_uniform(self) -> float:
        """``_uniform(1)`` as a Python number, which is quicker. The caller holds the lock."""
        place, word = self._bits(2), self._block.item
        return ((word(place) & 2**21 - 1) << 32 | word(place + 1)) * 2.0**-53

    def _below(self, count: int, span: int, long: bool) -> Array:
        """Integers in [0, span), as int64; those from 2**63 wrap around."""
        words = self._draw(_long, count, 2) if long else self._draw(_short, count, 1)
        if span < 2**64 and count < SMALL // 4:
            words %= span
        elif span < 2**64:
            for (piece,) in in_blocks(words):  # NumPy divides by a constant several times faster than it takes the rest
                piece -= piece // span * span
        return words.view(np.int64) if long else words

    def _normal_in_pairs(self, count: int) -> Array:
        """A normal that is left over waits for the next draw."""
        with self._lock:
            normals: Any = [] if self._spare is None else [self._spare]
            pairs = (count - len(normals) + 1) // 2
            if count < 16:
                uniforms = iter(self._look_up(_doubles, 2 * pairs, 2)[: 2 * pairs].tolist())
                for turn, chance in zip(uniforms, uniforms):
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
        drawn = whole + wasted + 16 if ragged else whole
        if count < _TABLE // 2 and itemsize < 8:
            return self._look_up(_normals, drawn, 1).take(_table_places(count, drawn))
        values = self._uniform(drawn, itemsize == 8)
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
_SINGLE = np.array(2**24 - 1, np.int32), np.array(2.0**-24, np.float32)
_DOUBLE = np.array(2**53 - 1, np.int64), np.array(2.0**-53, np.float64)
_FACTORS = {kind: (np.array(-2, kind), np.array(math.tau, kind)) for kind in "fd"}


def _short(words: Array) -> Array:
    return words.astype(np.int64)


def _long(words: Array) -> Array:
    return words.view(">u8").astype(np.uint64)


def _singles(words: Array) -> Array:
    return _fractions(words, *_SINGLE)


def _doubles(words: Array) -> Array:
    return _fractions(words.view(">u8"), *_DOUBLE)


def _fractions(words: Array, mask: Array, unit: Array) -> Array:
    return (words.astype(mask.dtype) & mask).astype(unit.dtype) * unit


def _normals(words: Array) -> Array:
    """The two normals from each word and the one 8 later, at its place and `_TABLE` further on.

    So wherever a draw starts among the words, its normals are there.
    """
    uniforms, table = _singles(words), np.empty((2, _TABLE), np.float32)
    pairs = table[:, : len(words) - 8]
    pairs[0], pairs[1] = uniforms[:-8], uniforms[8:]
    _from_uniforms(pairs)
    return table.ravel()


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
def _table_places(count: int, drawn: int) -> Array:
    """Where each normal of a small draw is in the table of `_normals`."""
    block = np.add.outer([0, _TABLE], np.arange(8)).ravel()
    return np.append(np.add.outer(np.arange(0, count, 16), block).ravel()[: count - 16], drawn - 16 + block)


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
