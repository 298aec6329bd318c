"""Names for annotations."""

import os
from typing import IO

from minigrad._tensor import Tensor as Tensor
from minigrad.core import devices, dtypes
from minigrad.core.base import Size

Number = int | float | bool
Device = devices.device | str | int | None
FileLike = str | os.PathLike[str] | IO[bytes]
_size = Size | list[int] | tuple[int, ...]
_int, _float, _bool, _dtype, _device = int, float, bool, dtypes.dtype, devices.device
