"""Every layer, in the file that PyTorch keeps it in, since scripts import from these paths and pickles name them."""

from typing import TYPE_CHECKING

from minigrad.nn.modules.container import *
from minigrad.nn.modules.linear import *
from minigrad.nn.modules.module import Module

if not TYPE_CHECKING:
    from minigrad.missing import lazy_names

    __all__ = [
        name for name, value in globals().items() if name[0] != "_" and Module in getattr(value, "__mro__", ())
    ]
    __getattr__ = lazy_names(__name__)
