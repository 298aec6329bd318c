"""Tracing programs is out of scope: this imports, and using it is an error."""

from minigrad.missing import lazy_names, out_of_scope

symbolic_trace = GraphModule = Tracer = out_of_scope("torch.fx")

__getattr__ = lazy_names(__name__)
