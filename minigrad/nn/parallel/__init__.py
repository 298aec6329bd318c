"""Running a model on several devices. There is only the CPU, so `DataParallel` passes through."""

# mypy: implicit-reexport
from minigrad.compat.missing import lazy_names
from minigrad.nn.parallel.data_parallel import DataParallel

__getattr__ = lazy_names(__name__)
