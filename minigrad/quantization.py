"""Quantized tensors are out of scope: this imports, and using it is an error."""

from minigrad.missing import lazy_names, out_of_scope

quantize_dynamic = prepare = convert = QuantStub = DeQuantStub = out_of_scope("quantization")

__getattr__ = lazy_names(__name__)
