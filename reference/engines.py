"""`load` gives an engine as the suite sees it, for a reproduction that a plain ``import`` would not serve."""

from reference.core.engines import load as load
