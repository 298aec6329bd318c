"""The profiler is out of scope: this imports, and using it is an error."""

from minigrad.profiler import profile, record_function

__all__ = ["profile", "record_function"]
