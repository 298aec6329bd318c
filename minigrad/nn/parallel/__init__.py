"""Running a model on several devices. There is only the CPU, so `DataParallel` passes through."""

from typing import Any

from minigrad.missing import lazy_names
from minigrad.nn.parallel.data_parallel import DataParallel as DataParallel


class DistributedDataParallel:
    """Scripts import this even when they run in one process."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        raise NotImplementedError("minigrad does not support DistributedDataParallel. Run this script with PyTorch.")


__getattr__ = lazy_names(__name__)
