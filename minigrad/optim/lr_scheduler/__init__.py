"""Schedules for the learning rate."""

from minigrad.compat.missing import lazy_names
from minigrad.optim.lr_scheduler.base import LRScheduler as LRScheduler, _LRScheduler as _LRScheduler
from minigrad.optim.lr_scheduler.combining import ChainedScheduler as ChainedScheduler, SequentialLR as SequentialLR
from minigrad.optim.lr_scheduler.cycles import (
    CosineAnnealingLR as CosineAnnealingLR,
    CosineAnnealingWarmRestarts as CosineAnnealingWarmRestarts,
    CyclicLR as CyclicLR,
    OneCycleLR as OneCycleLR,
)
from minigrad.optim.lr_scheduler.plateau import ReduceLROnPlateau as ReduceLROnPlateau
from minigrad.optim.lr_scheduler.scaling import (
    ConstantLR as ConstantLR,
    ExponentialLR as ExponentialLR,
    LambdaLR as LambdaLR,
    LinearLR as LinearLR,
    MultiplicativeLR as MultiplicativeLR,
    MultiStepLR as MultiStepLR,
    PolynomialLR as PolynomialLR,
    StepLR as StepLR,
)

for _kind in [value for value in globals().values() if isinstance(value, type)]:
    _kind.__module__ = __name__  # where PyTorch will look for a scheduler that was saved whole

__getattr__ = lazy_names(__name__)
