"""``torch.profiler``: how long each op and each derivative took. `recording` measures, and `events` adds up."""

from minigrad.compat.missing import lazy_names
from minigrad.profiler.recording import record_function
from minigrad.profiler.scheduling import ProfilerAction, ProfilerActivity, profile, schedule, tensorboard_trace_handler

__getattr__ = lazy_names(__name__)
