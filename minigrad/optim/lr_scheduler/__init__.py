"""Schedules for the learning rate."""

# mypy: implicit-reexport
from minigrad.compat.missing import lazy_names
from minigrad.optim.lr_scheduler.base import LRScheduler, _LRScheduler
from minigrad.optim.lr_scheduler.combining import ChainedScheduler, SequentialLR
from minigrad.optim.lr_scheduler.cycles import CosineAnnealingLR, CosineAnnealingWarmRestarts, CyclicLR, OneCycleLR
from minigrad.optim.lr_scheduler.plateau import ReduceLROnPlateau
from minigrad.optim.lr_scheduler.scaling import (
    ConstantLR,
    ExponentialLR,
    LambdaLR,
    LinearLR,
    MultiplicativeLR,
    MultiStepLR,
    PolynomialLR,
    StepLR,
)

for _kind in [value for value in globals().values() if isinstance(value, type)]:
    _kind.__module__ = __name__  # where PyTorch will look for a scheduler that was saved whole

__getattr__ = lazy_names(__name__)
