"""Every layer, in the file that PyTorch keeps it in, since scripts import from these paths and pickles name them."""

# mypy: implicit-reexport
from typing import TYPE_CHECKING

from minigrad.nn.modules.activation import *
from minigrad.nn.modules.adaptive import *
from minigrad.nn.modules.batchnorm import *
from minigrad.nn.modules.channelshuffle import *
from minigrad.nn.modules.container import *
from minigrad.nn.modules.conv import *
from minigrad.nn.modules.distance import *
from minigrad.nn.modules.dropout import *
from minigrad.nn.modules.flatten import *
from minigrad.nn.modules.fold import *
from minigrad.nn.modules.instancenorm import *
from minigrad.nn.modules.linear import *
from minigrad.nn.modules.loss import *
from minigrad.nn.modules.module import Module
from minigrad.nn.modules.normalization import *
from minigrad.nn.modules.padding import *
from minigrad.nn.modules.pixelshuffle import *
from minigrad.nn.modules.pooling import *
from minigrad.nn.modules.rnn import *
from minigrad.nn.modules.sparse import *
from minigrad.nn.modules.transformer import *
from minigrad.nn.modules.upsampling import *

if not TYPE_CHECKING:
    from minigrad.compat.missing import lazy_names

    __all__ = [name for name, value in globals().items() if name[0] != "_" and Module in getattr(value, "__mro__", ())]
    __getattr__ = lazy_names(__name__)
