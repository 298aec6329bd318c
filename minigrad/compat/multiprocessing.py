"""``torch.multiprocessing``: Python's own. Tensors travel between processes as copies, never as shared memory."""

from multiprocessing import *  # noqa: F403
