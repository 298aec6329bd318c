"""``torch.functional``, which scripts sometimes import: its functions are those of the top level."""

from minigrad.missing import lazy_names
from minigrad.ops import *  # noqa: F403

__getattr__ = lazy_names(__name__)
