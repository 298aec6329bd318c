"""All that writing an op takes, so that a file of ops can start with ``from minigrad.ops.toolkit import *``."""

# mypy: implicit-reexport
import functools
import math
import warnings
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, Unpack

import numpy as np

from minigrad import kernels, return_types
from minigrad.core import devices, dtypes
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
from minigrad.core.door import bare, elementwise, fused, method, op, operator, watchable
from minigrad.core.graph import Grads, MultiNode, Needs, Node, Ops, Value
from minigrad.core.inplace import destination, inplace, inplace_layout
from minigrad.core.precision import widened
from minigrad.core.record import record, record_many
from minigrad.core.views import record_view, record_views
from minigrad.kernels import FLOATING, Array, Shape, elementary, formats, indexing as index_kernels
from minigrad.kernels.blocks import blockwise, cheap_blockwise
from minigrad.ops.flat import FlatBackward, NoDerivative, only_where, quotient_or_zero, without_derivative
from minigrad.ops.naming import named, node_named

if TYPE_CHECKING:
    from minigrad._tensor import Tensor
    from minigrad.ops.signatures import Extras, Out
