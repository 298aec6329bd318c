"""The profiler is out of scope: this imports, and using it is an error."""

import enum

from minigrad.missing import lazy_names, out_of_scope

ProfilerActivity = enum.Enum("ProfilerActivity", ["CPU", "CUDA", "XPU"])
profile = record_function = schedule = tensorboard_trace_handler = out_of_scope("the profiler")

__getattr__ = lazy_names(__name__)
