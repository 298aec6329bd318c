"""`load` gives an engine as the suite sees it, for a reproduction that a plain ``import`` would not serve."""

from reference.core.engines import CannotCompare, load
from reference.core.known import KnownDifference, excuses_node, known_differences

__all__ = ["CannotCompare", "KnownDifference", "excuses_node", "known_differences", "load"]
