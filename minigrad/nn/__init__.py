"""Neural networks: `Module`, the layers, and the functions that they call."""

# mypy: implicit-reexport
from typing import TYPE_CHECKING

from minigrad.compat.missing import lazy_names
from minigrad.nn import functional, init, modules, parallel, parameter, utils
from minigrad.nn.modules import *
from minigrad.nn.parallel import DataParallel
from minigrad.nn.parameter import Buffer, Parameter, UninitializedBuffer, UninitializedParameter

if TYPE_CHECKING:
    from minigrad.nn import attention, grad
else:
    __getattr__ = lazy_names(__name__)
