"""``torch.compile``: trace the NumPy calls that the kernels make during one call, and from then on replay them.

tape, patching      note each NumPy call
state, following    find the Python state that the call reads, and guard it
tracing             rehearse one call with all of these
tidying, memory     drop what a replay does not need, and give its temporaries a place to stay
spelling            write the rest as Python
guards, replay      make that a function, which first tests its inputs
nodes               give its results a graph
compiled, entry     choose between replaying, tracing and running eagerly
listing, controls   the same calls, for a person to read; `explain`, and the rest of ``torch.compiler``
"""

from minigrad.compat.missing import lazy_names
from minigrad.compiler.controls import (
    allow_in_graph,
    assume_constant_result,
    cudagraph_mark_step_begin,
    disable,
    explain,
    is_compiling,
    is_dynamo_compiling,
    is_exporting,
    reset,
)
from minigrad.compiler.entry import compile

__getattr__ = lazy_names(__name__)
