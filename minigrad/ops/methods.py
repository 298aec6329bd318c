"""The one table of the ops that are methods or operators of Tensor, and of their in-place forms."""

from __future__ import annotations

from operator import iadd, imul, isub, itruediv

from minigrad import ops
from minigrad.core.base import count_write
from minigrad.core.door import Op, as_method
from minigrad.core.views import replace_node
from minigrad.core.writing import check_writable
from minigrad.ops.toolkit import *
from minigrad.ops.updates import updating


def both(function: Op) -> tuple[Op, Op]:
    """An op and its in-place form."""
    return function, inplace(function)


def filling(values: Op, name: str) -> Op:
    """An in-place method with no ordinary form of that name to refer to."""
    return named(inplace(values, name=name), name, f"{values.__doc__}\n\nThey replace the tensor's entries, in place.")


def growing(product: Op) -> Op:
    """An in-place product that gives a smaller tensor the product's shape, as PyTorch's `addbmm_` does."""
    write: Any = inplace(product)

    @functools.wraps(write.bare)
    def grow(input: Tensor, batch1: Tensor, batch2: Tensor, **factors: Any) -> Tensor:
        if input.shape == batch1.shape[1:2] + batch2.shape[2:]:
            return write.bare(input, batch1, batch2, **factors)
        check_writable(input, (batch1, batch2))
        result = product(input, batch1, batch2, **factors)
        input._data, input._view, input._accumulator = result._data, None, None
        count_write(input)
        if result._node is not None:
            replace_node(input, result._node)
        return input

    return method(grow)  # type: ignore[return-value]


class OpMethods:
    __slots__ = ()

    # Pointwise

    neg = negative = __neg__ = ops.neg
    positive = __pos__ = ops.positive
    add, sub, mul, div, pow, reciprocal, square = (
        ops.add,
        ops.sub,
        ops.mul,
        ops.div,
        ops.pow,
        ops.reciprocal,
        ops.square,
    )
    subtract, multiply, divide, true_divide = ops.sub, ops.mul, ops.div, ops.true_divide
    __add__ = __radd__ = operator(ops.add)
    __mul__ = __rmul__ = operator(ops.mul)
    __sub__, __rsub__ = operator(ops.sub), operator(ops.rsub)
    __truediv__, __rtruediv__ = operator(ops.div), operator(ops.divide_into)
    __rdiv__ = __rtruediv__
    __pow__, __rpow__ = operator(ops.pow), operator(ops.pow, reflected=True)
    neg_ = negative_ = inplace(ops.neg)
    add_, sub_ = updating(inplace(ops.add), iadd, scales=True), updating(inplace(ops.sub), isub, scales=True)
    mul_, div_, pow_ = updating(inplace(ops.mul), imul), updating(inplace(ops.div), itruediv, "fd"), inplace(ops.pow)
    subtract_, multiply_, divide_, true_divide_ = sub_, mul_, div_, inplace(ops.true_divide)
    reciprocal_, square_ = inplace(ops.reciprocal), inplace(ops.square)
    __iadd__, __isub__, __imul__ = operator(add_), operator(sub_), operator(mul_)
    __itruediv__, __ipow__ = operator(div_), operator(pow_)
    lerp, lerp_ = both(ops.lerp)
    addcmul, addcmul_ = both(ops.addcmul)
    addcdiv, addcdiv_ = both(ops.addcdiv)
    maximum, minimum, fmax, fmin = ops.maximum, ops.minimum, ops.fmax, ops.fmin
    clamp = clip = ops.clamp
    clamp_ = clip_ = inplace(ops.clamp)
    clamp_min, clamp_min_ = both(ops.clamp_min)
    clamp_max, clamp_max_ = both(ops.clamp_max)
    eq, ne, lt, le, gt, ge = ops.eq, ops.ne, ops.lt, ops.le, ops.gt, ops.ge
    not_equal, less, less_equal, greater, greater_equal = ops.ne, ops.lt, ops.le, ops.gt, ops.ge
    eq_, ne_, lt_, le_, gt_, ge_ = (
        inplace(ops.eq),
        inplace(ops.ne),
        inplace(ops.lt),
        inplace(ops.le),
        inplace(ops.gt),
        inplace(ops.ge),
    )
    not_equal_, less_, less_equal_, greater_, greater_equal_ = ne_, lt_, le_, gt_, ge_
    __eq__, __ne__ = operator(ops.equals), operator(ops.ne)  # type: ignore[assignment]
    __lt__, __le__, __gt__, __ge__ = operator(ops.lt), operator(ops.le), operator(ops.gt), operator(ops.ge)
    __hash__ = object.__hash__
    logical_and, logical_and_ = both(ops.logical_and)
    logical_or, logical_or_ = both(ops.logical_or)
    logical_xor, logical_xor_ = both(ops.logical_xor)
    logical_not, logical_not_ = both(ops.logical_not)
    bitwise_and, bitwise_and_ = both(ops.bitwise_and)
    bitwise_or, bitwise_or_ = both(ops.bitwise_or)
    bitwise_xor, bitwise_xor_ = both(ops.bitwise_xor)
    bitwise_not, bitwise_not_ = both(ops.bitwise_not)
    bitwise_left_shift, bitwise_left_shift_ = both(ops.bitwise_left_shift)
    bitwise_right_shift, bitwise_right_shift_ = both(ops.bitwise_right_shift)
    __and__ = __rand__ = operator(ops.bitwise_and)
    __or__ = __ror__ = operator(ops.bitwise_or)
    __xor__ = __rxor__ = operator(ops.bitwise_xor)
    __lshift__, __rlshift__ = operator(ops.bitwise_left_shift), operator(ops.bitwise_left_shift, reflected=True)
    __rshift__, __rrshift__ = operator(ops.bitwise_right_shift), operator(ops.bitwise_right_shift, reflected=True)
    __iand__, __ior__, __ixor__ = operator(bitwise_and_), operator(bitwise_or_), operator(bitwise_xor_)
    __ilshift__, __irshift__ = operator(bitwise_left_shift_), operator(bitwise_right_shift_)
    __invert__ = ops.invert
    rsqrt, rsqrt_ = both(ops.rsqrt)
    expm1, expm1_ = both(ops.expm1)
    exp2, exp2_ = both(ops.exp2)
    log1p, log1p_ = both(ops.log1p)
    log2, log2_ = both(ops.log2)
    log10, log10_ = both(ops.log10)
    logit, logit_ = both(ops.logit)
    xlogy, xlogy_ = both(ops.xlogy)
    ldexp, ldexp_ = both(ops.ldexp)
    float_power, float_power_ = ops.float_power, inplace(ops.float_power_in_place, name="float_power_")
    logsumexp, logaddexp, logaddexp2 = ops.logsumexp, ops.logaddexp, ops.logaddexp2
    sin, sin_ = both(ops.sin)
    cos, cos_ = both(ops.cos)
    exp, exp_ = both(ops.exp)
    log, log_ = both(ops.log)
    sqrt, sqrt_ = both(ops.sqrt)
    abs = absolute = __abs__ = ops.abs
    abs_ = absolute_ = inplace(ops.abs)
    sign, sign_ = both(ops.sign)
    tanh, tanh_ = both(ops.tanh)
    sigmoid, sigmoid_ = both(ops.sigmoid)
    relu, relu_ = both(ops.relu)
    isnan, isinf, isfinite, isposinf, isneginf = ops.isnan, ops.isinf, ops.isfinite, ops.isposinf, ops.isneginf
    isreal, signbit = ops.isreal, ops.signbit
    equal, isclose, allclose = ops.equal, ops.isclose, ops.allclose
    prelu, hardshrink = ops.prelu, ops.hardshrink
    floor, floor_ = both(ops.floor)
    ceil, ceil_ = both(ops.ceil)
    round, round_ = both(ops.round)
    trunc = fix = ops.trunc
    trunc_ = fix_ = inplace(ops.trunc)
    frac, frac_ = both(ops.frac)
    floor_divide, floor_divide_ = both(ops.floor_divide)
    remainder, remainder_ = both(ops.remainder)
    fmod, fmod_ = both(ops.fmod)
    gcd, gcd_, lcm, lcm_ = ops.gcd, inplace(ops.gcd), ops.lcm, inplace(ops.lcm)
    __floordiv__, __rfloordiv__ = operator(ops.floor_divide), operator(ops.floor_divide, reflected=True)
    __mod__, __rmod__ = operator(ops.remainder), operator(ops.remainder, reflected=True)
    __ifloordiv__, __imod__ = operator(floor_divide_), operator(remainder_)
    sgn, sgn_ = both(ops.sgn)
    copysign, copysign_ = both(ops.copysign)
    heaviside, heaviside_ = both(ops.heaviside)
    nan_to_num, nan_to_num_ = both(ops.nan_to_num)
    nextafter, nextafter_ = both(ops.nextafter)
    angle = ops.angle
    conj = conj_physical = resolve_conj = resolve_neg = ops.conj
    real = property(ops.real)
    erf, erf_ = both(ops.erf)
    erfc, erfc_ = both(ops.erfc)
    erfinv, erfinv_ = both(ops.erfinv)
    lgamma, lgamma_ = both(ops.lgamma)
    digamma, digamma_ = both(ops.digamma)
    polygamma, polygamma_ = ops.polygamma_method, inplace(ops.polygamma_method, name="polygamma_")
    mvlgamma, mvlgamma_ = both(ops.mvlgamma)
    tan, tan_ = both(ops.tan)
    asin, asin_ = arcsin, arcsin_ = both(ops.asin)
    acos, acos_ = arccos, arccos_ = both(ops.acos)
    atan, atan_ = arctan, arctan_ = both(ops.atan)
    atan2, atan2_ = arctan2, arctan2_ = both(ops.atan2)
    hypot, hypot_ = both(ops.hypot)
    sinh, sinh_ = both(ops.sinh)
    cosh, cosh_ = both(ops.cosh)
    asinh, asinh_ = arcsinh, arcsinh_ = both(ops.asinh)
    acosh, acosh_ = arccosh, arccosh_ = both(ops.acosh)
    atanh, atanh_ = arctanh, arctanh_ = both(ops.atanh)
    sinc, sinc_ = both(ops.sinc)
    deg2rad, deg2rad_ = both(ops.deg2rad)
    rad2deg, rad2deg_ = both(ops.rad2deg)

    # Reductions

    unique, unique_consecutive = ops.unique, ops.unique_consecutive
    bincount, histc, histogram = ops.bincount, ops.histc, ops.histogram
    cumsum, cumsum_, cumprod, cumprod_ = ops.cumsum, inplace(ops.cumsum), ops.cumprod, inplace(ops.cumprod)
    prod, logcumsumexp, cummax, cummin = ops.prod, ops.logcumsumexp, ops.cummax, ops.cummin
    diff = ops.diff
    max, min, argmax, argmin, amax, amin, aminmax = (
        ops.max,
        ops.min,
        ops.argmax,
        ops.argmin,
        ops.amax,
        ops.amin,
        ops.aminmax,
    )
    norm, dist, renorm, renorm_ = ops.norm, ops.dist, ops.renorm, inplace(ops.renorm)
    sum, mean, nansum, nanmean = ops.sum, ops.mean, ops.nansum, ops.nanmean
    any, all, count_nonzero = ops.any, ops.all, ops.count_nonzero
    softmax, log_softmax = ops.softmax, ops.log_softmax
    sort, argsort, msort, topk = ops.sort, ops.argsort, ops.msort, ops.topk
    kthvalue, median, nanmedian, mode = ops.kthvalue, ops.median, ops.nanmedian, ops.mode
    quantile, nanquantile, cov, corrcoef = ops.quantile, ops.nanquantile, ops.cov, ops.corrcoef
    var, std = ops.var, ops.std

    # Shapes

    broadcast_to, sum_to_size = ops.broadcast_to, ops.sum_to_size
    flip, flipud, fliplr, rot90, roll = ops.flip, ops.flipud, ops.fliplr, ops.rot90, ops.roll
    repeat, tile, repeat_interleave = ops.repeat, ops.tile, ops.repeat_interleave
    view, view_as, reshape, reshape_as, flatten = ops.view, ops.view_as, ops.reshape, ops.reshape_as, ops.flatten
    expand, expand_as, permute, adjoint = ops.expand, ops.expand_as, ops.permute, ops.adjoint
    ravel, unflatten, movedim, moveaxis = ops.ravel, ops.unflatten, ops.movedim, ops.movedim
    unsqueeze, unsqueeze_ = (
        ops.unsqueeze,
        inplace_layout(ops.unsqueeze, {ops.UnsqueezeBackward0: ops.UnsqueezeBackward1}),
    )
    squeeze = ops.squeeze
    squeeze_ = inplace_layout(
        ops.squeeze,
        {
            ops.SqueezeBackward0: ops.SqueezeBackward3,
            ops.SqueezeBackward1: ops.SqueezeBackward4,
            ops.SqueezeBackward2: ops.SqueezeBackward5,
        },
    )
    t, t_ = ops.t, inplace_layout(ops.t, {ops.TBackward0: ops.TBackward1})
    transpose = swapaxes = swapdims = ops.transpose
    transpose_ = swapaxes_ = swapdims_ = inplace_layout(ops.transpose, {ops.TransposeBackward0: ops.TransposeBackward1})
    storage, untyped_storage = ops.storage, ops.untyped_storage
    unfold, storage_offset, set_ = ops.unfold, ops.storage_offset, ops.set_
    as_strided, as_strided_ = (
        ops.as_strided,
        inplace_layout(ops.as_strided, {ops.StridedBackward: ops.AsStridedBackward1}),
    )
    resize, resize_, resize_as, resize_as_ = ops.resize, ops.resize_, ops.resize_as, ops.resize_as_

    # Indexing

    where = ops.where_method
    gather, take, take_along_dim = ops.gather, ops.take, ops.take_along_dim
    scatter, scatter_ = both(ops.scatter)
    scatter_add, scatter_add_ = ops.scatter_add, ops.scatter_add_
    scatter_reduce, scatter_reduce_ = both(ops.scatter_reduce)
    put, put_ = both(ops.put)
    __getitem__, __setitem__, __delitem__ = ops.getitem, ops.setitem, ops.delitem
    index_put, index_put_ = ops.index_put, ops.index_put_
    masked_fill, masked_fill_ = ops.masked_fill, inplace(ops.masked_fill, allow_overlap=True)
    masked_scatter, masked_scatter_ = both(ops.masked_scatter)
    masked_select, nonzero, argwhere = ops.masked_select, ops.nonzero, ops.argwhere
    index_select, index_add, index_add_ = ops.index_select, ops.index_add, ops.index_add_
    index_copy, index_copy_ = both(ops.index_copy)
    index_fill, index_fill_ = ops.index_fill, inplace(ops.index_fill, allow_overlap=True)
    index_reduce, index_reduce_ = both(ops.index_reduce)
    select, narrow, unbind, chunk = ops.select, ops.narrow, ops.unbind, ops.chunk
    split, split_with_sizes = ops.split_method, ops.split_with_sizes
    tensor_split, hsplit, vsplit, dsplit = ops.tensor_split, ops.hsplit, ops.vsplit, ops.dsplit

    # Linalg

    diagonal, diag, diag_embed, diagflat, trace = ops.diagonal, ops.diag, ops.diag_embed, ops.diagflat, ops.trace
    tril, tril_, triu, triu_, fill_diagonal_ = (
        ops.tril,
        inplace(ops.tril),
        ops.triu,
        inplace(ops.triu),
        ops.fill_diagonal_,
    )
    cholesky, svd, pinverse, det, slogdet, logdet = (
        ops.cholesky,
        ops.svd,
        ops.pinverse,
        ops.det,
        ops.slogdet,
        ops.logdet,
    )
    inner, kron, cross = ops.inner, ops.kron, ops.cross
    mm, mv, dot, bmm, matmul = ops.mm, ops.mv, ops.dot, ops.bmm, ops.matmul
    vdot, outer, ger = ops.vdot, ops.outer, ops.outer
    addmm, addmm_, addmv, addmv_, addr, addr_ = (
        ops.addmm,
        inplace(ops.addmm),
        ops.addmv,
        inplace(ops.addmv),
        ops.addr,
        inplace(ops.addr),
    )
    baddbmm, baddbmm_, addbmm, addbmm_ = ops.baddbmm, inplace(ops.baddbmm), ops.addbmm, growing(ops.addbmm)
    __matmul__, __rmatmul__ = operator(ops.matmul), operator(ops.matmul, reflected=True)
    inverse, cholesky_solve, cholesky_inverse = ops.inverse, ops.cholesky_solve, ops.cholesky_inverse
    matrix_power, matrix_exp = ops.matrix_power, ops.matrix_exp

    # Creation

    bernoulli, multinomial = ops.bernoulli, ops.multinomial
    random_, bernoulli_ = filling(ops.random_fill, "random_"), filling(ops.bernoulli_fill, "bernoulli_")
    clone, detach, contiguous, to, type_as = ops.clone, ops.detach, ops.contiguous, ops.to, ops.type_as
    copy_, fill_, zero_, apply_ = ops.copy_, ops.fill_, ops.zero_, ops.apply_
    double, float, half = ops.conversion(dtypes.float64), ops.conversion(dtypes.float32), ops.conversion(dtypes.float16)
    long, int, short = ops.conversion(dtypes.int64), ops.conversion(dtypes.int32), ops.conversion(dtypes.int16)
    char, byte, bool = ops.conversion(dtypes.int8), ops.conversion(dtypes.uint8), ops.conversion(dtypes.bool)
    bfloat16 = ops.conversion(dtypes.bfloat16)
    new_zeros, new_ones, new_empty = ops.new_zeros, ops.of_same_dtype(ops.ones), ops.of_same_dtype(ops.empty)
    new_full, new_tensor = ops.of_same_dtype(ops.full), ops.of_same_dtype(ops.tensor)
    uniform_, normal_, log_normal_ = (
        filling(ops.uniform, "uniform_"),
        filling(ops.normal_fill, "normal_"),
        filling(ops.log_normal, "log_normal_"),
    )
    exponential_, cauchy_, geometric_ = (
        filling(ops.exponential, "exponential_"),
        filling(ops.cauchy, "cauchy_"),
        filling(ops.geometric, "geometric_"),
    )
    is_signed, is_nonzero, is_same_size = ops.is_signed, ops.is_nonzero, ops.is_same_size

    @watchable
    def __reversed__(self: Any) -> Tensor:
        return ops.flip(self, 0) if self._data.ndim else self

    @property
    @watchable
    def T(self: Any) -> Tensor:
        """A view with all dimensions in reverse order: for a matrix, its transpose."""
        return ops.permute(self, tuple(range(self.ndim))[::-1])

    @property
    @watchable
    def mT(self: Any) -> Tensor:
        """A view with the last two dimensions swapped: each matrix of a batch, transposed."""
        return ops.adjoint(self)

    mH = mT  # there are no complex numbers to conjugate

    @property
    @watchable
    def H(self: Any) -> Tensor:
        """A view of a matrix, transposed. There are no complex numbers to conjugate."""
        if self._data.ndim not in (0, 2):
            raise RuntimeError(f"tensor.H is only supported on matrices (2-D tensors). Got {self._data.ndim}-D tensor.")
        return ops.adjoint(self)


for _name, _member in list(vars(OpMethods).items()):
    if hasattr(_member, "is_function"):
        setattr(OpMethods, _name, as_method(_member))
    # An operator learns its name only here.
    if getattr(_member, "__qualname__", "").startswith("operator.") or _name.endswith("etitem__"):
        _member.__name__ = _member.__qualname__ = _name
