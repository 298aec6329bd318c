"""The Mersenne Twister's words, made a block ahead of their use.

The Twister's state is 624 words, which it renews all at once. It hands each of them out through a scrambling that can
be undone. So a block of whole states says all there is to know about a stream, and one NumPy Twister can serve every
stream of its thread.

A block is big-endian, so that two of its words read as one of 64 bits with the high one first, as PyTorch joins them.
"""

from __future__ import annotations

import functools
import threading
from typing import Any

import numpy as np

from minigrad.kernels.basic import Array

WORDS = 624
NO_WORDS = np.empty(0, ">u4")  # the block of a stream that has just been seeded
_FEWEST, _MANY = 4 * WORDS, 32 * WORDS  # words: that are worth a call, and that are quicker to make in pairs


class _Twister(threading.local):
    block: Array = None  # the one at whose end it stands

    @functools.cached_property  # since numpy.random is slow to import
    def numpy(self) -> tuple[Any, Any]:
        bits = np.random.MT19937(0)
        return bits, np.random.RandomState(bits)

    def seed(self, seed: int) -> None:
        self.block = None
        self.numpy[1].seed(seed % 2**32)

    def load(self, state: Array, used: int) -> None:
        self.block = None
        self.numpy[0].state = {"bit_generator": "MT19937", "state": {"key": state.tolist(), "pos": used}}

    def words(self, count: int) -> Array:
        (bits, numbers), self.block = self.numpy, None
        if count < _MANY:
            return bits.random_raw(count).astype(">u4")
        return numbers.randint(0, 2**64, count // 2, np.uint64).astype(">u8").view(">u4")


_twister = _Twister()


def _start_of_state(place: int) -> int:
    """Of the one that gave the last word before `place`. A block keeps it, so place 0 always means a fresh seed."""
    return max(place - 1, 0) // WORDS * WORDS


def extended(block: Array, place: int, count: int, seed: int) -> tuple[Array, int]:
    """A later block, which holds `count` words from `place` on, and where that place is in it."""
    if not len(block):
        _twister.seed(seed)
    elif block is not _twister.block:
        _twister.load(_unscrambled(block[-WORDS:]), WORDS)
    spent, missing = _start_of_state(place), place + count - len(block)
    fresh = _twister.words(max(missing + -missing % WORDS, _FEWEST))
    _twister.block = block = np.concatenate([block[spent:], fresh], dtype=">u4")
    return block, place - spent


def trimmed(block: Array, place: int) -> tuple[Array, int]:
    """The block without the states that are spent, and where `place` is in that."""
    spent = _start_of_state(place)
    rest = block[spent:].copy()
    if block is _twister.block:
        _twister.block = rest
    return rest, place - spent


def state_at(block: Array, place: int, seed: int) -> tuple[Array, int]:
    """The state that gave the last word before `place`, and how many of its words are used."""
    if not place:
        _twister.seed(seed)
        return _twister.numpy[0].state["state"]["key"], WORDS
    start = _start_of_state(place)
    return _unscrambled(block[start : start + WORDS]), place - start


def block_of(state: Array) -> Array:
    """The words that a state gives."""
    _twister.load(state, 0)
    _twister.block = block = _twister.words(WORDS)
    return block


def _unscrambled(words: Array) -> Array:
    """Undo the four steps of Matsumoto and Nishimura's "tempering", last first."""
    words = words.astype(np.uint32)
    words ^= words >> 18
    words ^= words << 15 & 0xEFC60000
    for shift, mask in (7, 0x9D2C5680), (14, 0x94284000), (28, 0x10000000):  # the step, its square, and that squared
        words ^= words << shift & mask
    return words ^ words >> 11 ^ words >> 22
