"""Neural networks: `Module`, the layers, and the functions that they call."""

from typing import TYPE_CHECKING

from minigrad.compat.missing import lazy_names
from minigrad.nn import functional as functional, init as init, utils as utils
from minigrad.nn.modules import *
from minigrad.nn.parallel import DataParallel as DataParallel
from minigrad.nn.parameter import (
    Buffer as Buffer,
    Parameter as Parameter,
    UninitializedBuffer as UninitializedBuffer,
    UninitializedParameter as UninitializedParameter,
)

if not TYPE_CHECKING:
    __getattr__ = lazy_names(__name__)
