"""The older spellings of `minigrad.amp`."""

import functools

from minigrad import amp

autocast = functools.partial(amp.autocast, "cuda")
GradScaler = functools.partial(amp.GradScaler, "cuda")
