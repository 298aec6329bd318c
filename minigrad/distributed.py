"""Distributed training is out of scope: scripts may ask, and starting it is an error."""

from minigrad.missing import lazy_names, out_of_scope

init_process_group = destroy_process_group = get_rank = get_world_size = out_of_scope("distributed training")


def is_available() -> bool:
    return False


is_initialized = is_available
__getattr__ = lazy_names(__name__)
