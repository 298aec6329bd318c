"""Every op, by family. This namespace is also what a derivative's `xp` reaches.

A file holds its ops, each beside its derivative, and ends with the table of those that are methods of Tensor.

start here       arithmetic, pointwise
each element     exponentials, trigonometry, special_functions, rounding, signs, clamping, blending, rectifiers,
                 comparing, predicates
along dims       reducing, extremes, variance, norms, softmaxes, cumulative, differences, sorting, statistics, counting
views            shapes, slicing, striding, diagonals
copies           copying, joining, rearranging, broadcasting
by index         indexing, gathering, selecting, masking
matrices         products, pairing, einstein, solving, factoring
new tensors      creation, ranges, sampling, choosing
about a tensor   attributes, exporting, type_info
for the others   toolkit, flat, in_place_functions
"""

from typing import TYPE_CHECKING

from minigrad.ops.arithmetic import *
from minigrad.ops.attributes import AttributeMethods as AttributeMethods
from minigrad.ops.blending import *
from minigrad.ops.broadcasting import *
from minigrad.ops.choosing import *
from minigrad.ops.clamping import *
from minigrad.ops.comparing import *
from minigrad.ops.copying import *
from minigrad.ops.counting import *
from minigrad.ops.creation import *
from minigrad.ops.cumulative import *
from minigrad.ops.diagonals import *
from minigrad.ops.differences import *
from minigrad.ops.einstein import *
from minigrad.ops.exponentials import *
from minigrad.ops.exporting import ExportingMethods as ExportingMethods
from minigrad.ops.extremes import *
from minigrad.ops.factoring import *
from minigrad.ops.gathering import *
from minigrad.ops.in_place_functions import *
from minigrad.ops.indexing import *
from minigrad.ops.joining import *
from minigrad.ops.masking import *
from minigrad.ops.norms import *
from minigrad.ops.pairing import *
from minigrad.ops.pointwise import *
from minigrad.ops.predicates import *
from minigrad.ops.products import *
from minigrad.ops.ranges import *
from minigrad.ops.rearranging import *
from minigrad.ops.rectifiers import *
from minigrad.ops.reducing import *
from minigrad.ops.rounding import *
from minigrad.ops.sampling import *
from minigrad.ops.selecting import *
from minigrad.ops.shapes import *
from minigrad.ops.signs import *
from minigrad.ops.slicing import *
from minigrad.ops.softmaxes import *
from minigrad.ops.solving import *
from minigrad.ops.sorting import *
from minigrad.ops.special_functions import *
from minigrad.ops.statistics import *
from minigrad.ops.striding import *
from minigrad.ops.trigonometry import *
from minigrad.ops.type_info import *
from minigrad.ops.variance import *

if not TYPE_CHECKING:
    # What `@op` marked becomes ``torch.name``, so a new op needs no entry in a list.
    __all__ = [name for name, value in globals().items() if getattr(value, "is_function", False)]
