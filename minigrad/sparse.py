"""Sparse tensors are out of scope: this imports, and using it is an error."""

from minigrad.missing import lazy_names, out_of_scope

FloatTensor = LongTensor = mm = addmm = sum = softmax = out_of_scope("sparse tensors")

__getattr__ = lazy_names(__name__)
