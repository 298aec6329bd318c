"""Where libraries look for the class of a compiled module."""

from minigrad._dynamo.eval_frame import OptimizedModule as OptimizedModule
from minigrad.missing import lazy_names

__getattr__ = lazy_names(__name__)
