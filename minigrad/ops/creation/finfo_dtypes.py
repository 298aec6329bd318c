"""Questions about element types: their limits, and how they mix."""

from __future__ import annotations

import builtins

from minigrad.ops.toolkit import *


class finfo:
    """The limits of a float type: `min`, `max`, the gap `eps` after 1, and the smallest normal number `tiny`."""

    __module__ = "torch"
    is_function = True  # exported like an op

    bits: int
    dtype: str
    min: float
    max: float
    eps: float
    tiny: float
    smallest_normal: float
    resolution: float

    def __init__(self, type: dtypes.dtype | builtins.type | None = None) -> None:
        known = getattr(type, "limits", None)  # of a type that NumPy does not have
        vars(self).update(known or _float_limits(dtypes.default_float if type is None else dtypes.to_numpy(type)))

    def __eq__(self, other: object) -> bool:
        return isinstance(other, finfo) and self.dtype == other.dtype

    def __repr__(self) -> str:
        names = "resolution", "min", "max", "eps", "smallest_normal", "tiny"
        return f"finfo({''.join(f'{name}={getattr(self, name):g}, ' for name in names)}dtype={self.dtype})"


@functools.cache
def _float_limits(kind: np.dtype) -> dict[str, Any]:
    if kind.kind not in FLOATING:
        raise TypeError("torch.finfo() requires a floating point input type. Use torch.iinfo for integers.")
    limits = np.finfo(kind)
    numbers = {name: float(getattr(limits, name)) for name in ("min", "max", "eps", "tiny", "smallest_normal")}
    return {"bits": limits.bits, "dtype": kind.name, **numbers, "resolution": 10.0**-limits.precision}


class iinfo:
    """The limits of an integer type: `min`, `max` and `bits`."""

    __module__ = "torch"
    is_function = True

    def __init__(self, type: dtypes.dtype | builtins.type) -> None:
        kind = dtypes.to_numpy(type)
        if kind.kind not in "iu":
            raise TypeError("torch.iinfo() requires an integer input type. Use torch.finfo for floats.")
        limits = np.iinfo(kind)
        self.bits, self.dtype, self.min, self.max = limits.bits, kind.name, limits.min, limits.max

    def __eq__(self, other: object) -> bool:
        return isinstance(other, iinfo) and self.dtype == other.dtype

    def __repr__(self) -> str:
        return f"iinfo(min={self.min:g}, max={self.max:g}, dtype={self.dtype})"


@op
def result_type(tensor: Operand, other: Operand) -> dtypes.dtype:
    """The type that arithmetic on these two operands would give."""
    operands = [each._data if isinstance(each, TensorBase) else number(each) for each in (tensor, other)]
    return dtypes.BY_NUMPY[dtypes.of_operands(*operands)]


@op
def promote_types(type1: dtypes.dtype, type2: dtypes.dtype) -> dtypes.dtype:
    """The type in which tensors of these two types meet."""
    return dtypes.BY_NUMPY[dtypes.common(dtypes.to_numpy(type1), dtypes.to_numpy(type2))]


@op
def can_cast(from_: dtypes.dtype, to: dtypes.dtype) -> bool:
    """Whether a result may be written to a tensor of type `to`: no float to an integer, no number to a bool."""
    return dtypes.castable(dtypes.to_numpy(from_), dtypes.to_numpy(to))


@op
def numel(input: Tensor) -> int:
    """The number of entries: the product of the sizes."""
    return input._data.size


@op
def is_floating_point(input: Tensor) -> bool:
    """Whether the entries are floats."""
    return input._data.dtype.kind in FLOATING


@op
def is_complex(input: Tensor) -> bool:
    """Whether the entries are complex numbers, which in minigrad they never are."""
    return input._data.dtype.kind == "c"


@op
def is_inference(input: Tensor) -> bool:
    """Whether the tensor was made under `inference_mode`."""
    return input.is_inference()


@op
def is_signed(input: Tensor) -> bool:
    """Whether the tensor's type can hold negative numbers."""
    return input._data.dtype.kind not in "bu"


@op
def is_nonzero(input: Tensor) -> bool:
    """Whether the tensor's only entry differs from 0."""
    return bool(wrap(input._data))


@op
def is_same_size(input: Tensor, other: Tensor) -> bool:
    """Whether the two have the same shape."""
    return input._data.shape == other._data.shape
