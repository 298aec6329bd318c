"""Fisher and Yates's shuffle: step i swaps place i with its partner, a random place from i onwards."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from minigrad.kernels.basic import Array

_FEW = 256  # steps, for which arrays cost more than they save
_BITS = 14  # of a step's number within its batch


def shuffled(n: int, words: Callable[[int], Array]) -> Array:
    """0 to n - 1 in a random order. `words` gives so many random int64. The last step has no choice, and takes none."""
    if n <= _FEW:
        items = list(range(n))
        for place, word in enumerate(words(max(n - 1, 0)).tolist()):
            partner = place + word % (n - place)
            items[place], items[partner] = items[partner], items[place]
        return np.array(items, np.int64)
    order = np.arange(n, dtype=np.int64)
    for start in range(0, n - 1, 2**_BITS):
        steps = np.arange(min(2**_BITS, n - 1 - start))
        _swap_at_once(order[start:], steps, steps + words(len(steps)) % (n - start - steps))
    return order


def _swap_at_once(order: Array, steps: Array, partners: Array) -> None:
    """A step takes what the last step with the same partner left there, or else what the partner held at first."""
    keys = (partners << _BITS | steps).astype(np.uint32 if len(order) << _BITS <= 2**32 else np.int64, copy=False)
    keys.sort()  # by partner, and then by step. Narrow keys sort twice as fast.
    partner, step = (keys >> _BITS).astype(np.intp, copy=False), (keys & 2**_BITS - 1).astype(np.intp, copy=False)
    # What a step leaves is what its own place held, which the last step to pick that place left: follow the chain.
    origin, within = steps.copy(), partner.searchsorted(len(steps))
    origin[partner[:within]] = step[:within]
    while np.count_nonzero(origin != (further := origin.take(origin))):
        origin = further
    left, taken = order.take(origin.take(step)), order.take(partner)
    repeats = (partner[1:] == partner[:-1]).nonzero()[0]
    taken[1:][repeats] = left.take(repeats)
    order[partner] = left
    order[step] = taken
