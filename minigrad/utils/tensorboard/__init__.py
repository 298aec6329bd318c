"""Logs for TensorBoard, whose own package writes the event files. It comes with the extra ``tensorboard``."""

from minigrad.compat.missing import lazy_names
from minigrad.utils.tensorboard.writer import SummaryWriter

__getattr__ = lazy_names(__name__)
