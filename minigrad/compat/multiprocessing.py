"""``torch.multiprocessing``: Python's own. A tensor that it sends moves to shared memory; see `shared_memory`."""

from multiprocessing import *  # noqa: F403
