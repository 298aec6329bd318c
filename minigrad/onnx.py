"""ONNX is out of scope: this imports, and using it is an error."""

from minigrad.missing import lazy_names, out_of_scope

export = out_of_scope("ONNX export")

__getattr__ = lazy_names(__name__)
