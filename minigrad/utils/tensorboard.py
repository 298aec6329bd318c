"""TensorBoard is out of scope: this imports, and using it is an error."""

from minigrad.missing import lazy_names, out_of_scope

SummaryWriter = out_of_scope("TensorBoard")

__getattr__ = lazy_names(__name__)
