"""Optimizers. Read `optimizer`, `elementwise` and `sgd` first; the rest are one formula each, except `lbfgs`."""

# mypy: implicit-reexport
from typing import TYPE_CHECKING

from minigrad.compat.missing import lazy_names
from minigrad.optim import lr_scheduler
from minigrad.optim.adadelta import Adadelta
from minigrad.optim.adafactor import Adafactor
from minigrad.optim.adagrad import Adagrad
from minigrad.optim.adam import Adam
from minigrad.optim.adamax import Adamax
from minigrad.optim.adamw import AdamW
from minigrad.optim.asgd import ASGD
from minigrad.optim.lbfgs import LBFGS
from minigrad.optim.muon import Muon
from minigrad.optim.nadam import NAdam
from minigrad.optim.optimizer import Optimizer
from minigrad.optim.radam import RAdam
from minigrad.optim.rmsprop import RMSprop
from minigrad.optim.rprop import Rprop
from minigrad.optim.sgd import SGD

if TYPE_CHECKING:
    from minigrad.optim import swa_utils

__getattr__ = lazy_names(__name__)
