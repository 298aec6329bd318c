"""Tensors filled with a constant."""

from __future__ import annotations

from minigrad.ops.creation.options import Options, chosen_dtype, fill_value_for, finish, new_shape
from minigrad.ops.naming import parameters_of, with_parameters
from minigrad.ops.toolkit import *


@op
def zeros(*sizes: Any, size: Sequence[int] | None = None, **options: Unpack[Options]) -> Tensor:
    """A tensor of zeros: ``zeros(2, 3)`` or ``zeros((2, 3))``."""
    return finish(np.zeros(new_shape(sizes, size), chosen_dtype(options)), options)


@op
def empty(*sizes: Any, size: Sequence[int] | None = None, **options: Unpack[Options]) -> Tensor:
    """A tensor to be filled later: do not rely on its values."""
    if options.get("memory_format") is formats.preserve_format:
        raise RuntimeError("unsupported memory format Preserve")
    # Fresh zeros cost no more, and keep runs repeatable.
    return finish(np.zeros(new_shape(sizes, size), chosen_dtype(options)), options)


@op
def ones(*sizes: Any, size: Sequence[int] | None = None, **options: Unpack[Options]) -> Tensor:
    """A tensor of ones: ``ones(2, 3)`` or ``ones((2, 3))``."""
    return _filled(np.empty(new_shape(sizes, size), chosen_dtype(options)), 1, options)


@op
def full(size: Sequence[int], fill_value: Operand, **options: Unpack[Options]) -> Tensor:
    """A tensor with `fill_value` in every entry, whose type by default follows from that value."""
    kind = chosen_dtype(options, dtypes.of_number(number(fill_value)))
    data = np.empty(new_shape((size,)), kind)
    return _filled(data, fill_value_for(data, fill_value), options)


def _filled(data: Array, value: float, options: Options) -> Tensor:
    data.fill(value)
    return finish(data, options)


@op
def full_like(input: Tensor, fill_value: Operand, **options: Unpack[Options]) -> Tensor:
    """`full`, in the shape and type of `input`."""
    data = blank_like(input, options)
    return _filled(data, fill_value_for(data, fill_value), options)


def blank_like(input: Tensor, options: Options) -> Array:
    data = input._data
    return formats.empty_like(data, chosen_dtype(options, data.dtype), options.get("memory_format"))


@op
def zeros_like(input: Tensor, **options: Unpack[Options]) -> Tensor:
    """Zeros, in the shape and type of `input`."""
    return _filled(blank_like(input, options), 0, options)


@op
def ones_like(input: Tensor, **options: Unpack[Options]) -> Tensor:
    """Ones, in the shape and type of `input`."""
    return _filled(blank_like(input, options), 1, options)


@op
def empty_like(input: Tensor, **options: Unpack[Options]) -> Tensor:
    """`empty`, in the shape and type of `input`."""
    return zeros_like(input, **options)


def of_same_dtype(factory: Callable[..., Tensor]) -> Callable[..., Tensor]:
    def new(input: Tensor, *args: Any, dtype: dtypes.dtype | None = None, **options: Any) -> Tensor:
        return factory(*args, dtype=dtype or input.dtype, **options)

    parameters = parameters_of(new)[:1] + parameters_of(factory)
    doc = f"`{factory.__name__}`, by default in the type of this tensor."
    return watchable(named(with_parameters(new, parameters), f"new_{factory.__name__}", doc))


new_zeros = of_same_dtype(zeros)


@op
def scalar_tensor(s: Operand, **options: Unpack[Options]) -> Tensor:
    """A number as a 0-d tensor, of the default float type unless told otherwise."""
    data = np.empty((), chosen_dtype(options))
    return _filled(data, fill_value_for(data, s), options)


@op
def eye(n: int, m: int | None = None, **options: Unpack[Options]) -> Tensor:
    """An n × m matrix (square without `m`) with ones on the diagonal and zeros elsewhere."""
    return finish(np.eye(*new_shape((n, n if m is None else m)), dtype=chosen_dtype(options)), options)
