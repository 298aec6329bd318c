"""Every op, in six families. This namespace is also what a derivative's `xp` reaches.

A file is named after its best-known ops, and holds each beside its derivative. `toolkit` has what it takes to write
one, and `methods` makes them methods of Tensor.
"""

from typing import TYPE_CHECKING

from minigrad.compat.missing import lazy_names
from minigrad.ops.creation.arange_linspace import *
from minigrad.ops.creation.clone_to import *
from minigrad.ops.creation.copy_fill import *
from minigrad.ops.creation.finfo_dtypes import *
from minigrad.ops.creation.options import *
from minigrad.ops.creation.rand_normal import *
from minigrad.ops.creation.randint_multinomial import *
from minigrad.ops.creation.random_out import *
from minigrad.ops.creation.tensor_from_numpy import *
from minigrad.ops.creation.zeros_ones import *
from minigrad.ops.indexing.gather_scatter import *
from minigrad.ops.indexing.getitem_setitem import *
from minigrad.ops.indexing.index_select_add import *
from minigrad.ops.indexing.meshgrid import *
from minigrad.ops.indexing.repeat_interleave import *
from minigrad.ops.indexing.where_masked import *
from minigrad.ops.linalg.cdist import *
from minigrad.ops.linalg.cholesky_svd import *
from minigrad.ops.linalg.det import *
from minigrad.ops.linalg.diag_trace import *
from minigrad.ops.linalg.einsum import *
from minigrad.ops.linalg.matmul import *
from minigrad.ops.linalg.solve_inverse import *
from minigrad.ops.linalg.tensordot_cross import *
from minigrad.ops.linalg.tril_triu import *
from minigrad.ops.pointwise.abs_sign import *
from minigrad.ops.pointwise.activations import *
from minigrad.ops.pointwise.arithmetic import *
from minigrad.ops.pointwise.clamp import *
from minigrad.ops.pointwise.comparison import *
from minigrad.ops.pointwise.erf_gamma import *
from minigrad.ops.pointwise.exp_log import *
from minigrad.ops.pointwise.isnan_isinf import *
from minigrad.ops.pointwise.lerp_addcmul import *
from minigrad.ops.pointwise.logical_bitwise import *
from minigrad.ops.pointwise.maximum_minimum import *
from minigrad.ops.pointwise.pow_sqrt import *
from minigrad.ops.pointwise.remainder import *
from minigrad.ops.pointwise.round_floor import *
from minigrad.ops.pointwise.trigonometry import *
from minigrad.ops.reductions.any_all import *
from minigrad.ops.reductions.cov_corrcoef import *
from minigrad.ops.reductions.cumsum_prod import *
from minigrad.ops.reductions.diff_trapezoid import *
from minigrad.ops.reductions.histogram_searchsorted import *
from minigrad.ops.reductions.max_min import *
from minigrad.ops.reductions.median_mode import *
from minigrad.ops.reductions.norm import *
from minigrad.ops.reductions.quantile import *
from minigrad.ops.reductions.softmax_logsumexp import *
from minigrad.ops.reductions.sort_topk import *
from minigrad.ops.reductions.sum_mean import *
from minigrad.ops.reductions.unique import *
from minigrad.ops.reductions.var_std import *
from minigrad.ops.shapes.cat_stack import *
from minigrad.ops.shapes.expand_broadcast import *
from minigrad.ops.shapes.flip_roll import *
from minigrad.ops.shapes.repeat_pad import *
from minigrad.ops.shapes.select_narrow import *
from minigrad.ops.shapes.split_chunk import *
from minigrad.ops.shapes.squeeze_unsqueeze import *
from minigrad.ops.shapes.transpose_permute import *
from minigrad.ops.shapes.unfold_as_strided import *
from minigrad.ops.shapes.view_reshape import *

if not TYPE_CHECKING:
    # What `@op` marked becomes ``torch.name``, so a new op needs no entry in a list.
    __all__ = [name for name, value in globals().items() if getattr(value, "is_function", False)]
    __getattr__ = lazy_names(__name__)  # this package is also ``torch.ops``, where libraries look for compiled ops
