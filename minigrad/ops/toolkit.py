"""Everything from the layers below that writing an op takes, under one import."""

from minigrad.core import dtypes, kernels
from minigrad.core.arguments import (
    Dims,
    Number,
    Operand,
    broadcast_shape,
    fitting,
    float_pair,
    floating,
    integers,
    number,
    promote,
    promote_all,
    require_float,
    require_tensor,
    same_dtype,
    tensor_pair,
    wrap_dim,
    wrap_dims,
    wrong_dtype,
)
from minigrad.core.base import Size, TensorBase, wrap
from minigrad.core.door import elementwise, fused, method, op, operator, watchable
from minigrad.core.graph import Grads, MultiNode, Needs, Node, Ops, Value
from minigrad.core.inplace import destination, inplace, inplace_layout
from minigrad.core.kernels import Array, Shape
from minigrad.core.precision import widened
from minigrad.core.record import record, record_many
from minigrad.core.views import record_view, record_views
