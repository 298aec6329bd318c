"""The same answers as `mps` gives: there is no GPU."""

from minigrad.missing import lazy_names
from minigrad.mps import *  # noqa: F403

__getattr__ = lazy_names(__name__)
