"""There is no GPU: scripts may ask and seed, and using one is an error."""

from minigrad.accelerator import (
    device_count as device_count,
    is_available as is_available,
    on_every_device as on_every_device,
)
from minigrad.missing import lazy_names, out_of_scope

manual_seed = manual_seed_all = seed = seed_all = empty_cache = on_every_device
is_initialized = is_bf16_supported = is_available
current_device = set_device = synchronize = get_device_name = get_device_properties = Event = Stream = out_of_scope(
    "CUDA"
)
FloatTensor = DoubleTensor = HalfTensor = LongTensor = IntTensor = ByteTensor = BoolTensor = current_device


def memory_allocated(device: object = None) -> int:
    return 0


max_memory_allocated = memory_reserved = max_memory_reserved = memory_allocated
__getattr__ = lazy_names(__name__)
