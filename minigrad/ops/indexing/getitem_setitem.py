"""Square brackets. Integers, slices and None make views, one at a time; tensors and lists then pick elements."""

from __future__ import annotations

from minigrad.core.base import count_write
from minigrad.core.mode import silence
from minigrad.core.views import mark_view
from minigrad.core.writing import check_writable
from minigrad.kernels.blocks import BLOCK, pieces
from minigrad.kernels.layouts import in_order_of
from minigrad.kernels.memory import partly_overlap
from minigrad.ops.creation.copy_fill import copy_, fill_
from minigrad.ops.creation.tensor_from_numpy import tensor
from minigrad.ops.shapes.expand_broadcast import expand
from minigrad.ops.shapes.select_narrow import WHOLE, select_along, slice_along
from minigrad.ops.shapes.squeeze_unsqueeze import unsqueeze
from minigrad.ops.shapes.view_reshape import AliasBackward0, view
from minigrad.ops.toolkit import *
from minigrad.ops.updates import is_tracked

Indices = Sequence["Tensor | None"]  # one entry for each dim, where None takes the whole dim; a mask covers several


@watchable
def getitem(input: Tensor, key: Any) -> Tensor:
    """``input[key]``: a view for integers, slices, None and ``...``; a copy once a mask or list of indices is used."""
    if type(key) is int and input._data.ndim:
        return select_along(input, 0, key, 0)
    if type(key) is slice and input._data.ndim:
        return slice_along(input, 0, key)
    if key is None:
        return unsqueeze(input, 0)
    if type(key) is tuple and not input.requires_grad and (data := _view_at_once(input._data, key)) is not None:
        return mark_view(wrap(data), input)
    part, indices = _apply_views(input, key)
    if indices:
        return _index(part, indices)
    return record_view(AliasBackward0, input._data, input) if part is input else part


@watchable
def setitem(input: Tensor, key: Any, value: Operand) -> None:
    """``input[key] = value``, where the value broadcasts to the part that is chosen."""
    data = input._data
    if isinstance(value, TensorBase):
        values = value._data
        is_plain = values.dtype is data.dtype and not is_tracked(value)
    elif isinstance(value, _NUMBERS):
        narrow, is_plain = data.dtype.char in kernels.NARROW, True  # such a number may overflow to infinity
        values = silence().run(data.dtype.type, number(value)) if narrow else fitting(value, data.dtype)
    else:
        raise TypeError(f"can't assign a {type(value).__name__} to a {input.type()}")
    if is_plain and not is_tracked(input):  # no graph, as in a loop that counts or fills a table
        entries = key if type(key) is tuple else (key,)
        if (target := _view_at_once(data, entries)) is not None and _fits_plainly(values, target):
            return _write(input, target, ..., values)
        if target is None and data.size < kernels.SMALL and (arrays := _only_arrays(entries)):
            try:
                return _write(input, data, arrays, values)
            except (IndexError, TypeError, ValueError):
                pass  # nothing is written yet, and the long way round has PyTorch's words for it
    source = value if isinstance(value, TensorBase) else wrap(np.array(values, data.dtype))
    shape = source._data.shape
    if key is False:
        return
    part, indices = _apply_views(input, None if key is True else key)
    if shape and shape != part._data.shape:  # leading dims of size 1 do not count
        ones = next((dim for dim, size in enumerate(shape) if size != 1), len(shape))
        if ones or not indices:
            source = view(source, shape[ones:])
        if not indices and source._data.shape != part._data.shape:
            source = expand(source, part._data.shape)
    if indices:
        index_put_(part, indices, source)
    elif shape or not part._data.ndim:
        copy_(part, source)
    else:
        fill_(part, source)


def _write(input: Tensor, target: Array, key: Any, values: Array) -> None:
    check_writable(input, ())
    target[key] = values
    count_write(input)


def _only_arrays(key: tuple[Any, ...]) -> tuple[Array, ...]:
    """A key of nothing but masks and index tensors, for NumPy, which reads those as PyTorch does. Otherwise ()."""
    for item in key:
        if not (
            isinstance(item, TensorBase) and item._data.dtype.char in "?lq" and item._data.ndim and item._data.size
        ):
            return ()
    return tuple([item._data for item in key])


def _fits_plainly(values: Array, target: Array) -> bool:
    if 0 in target.strides:
        return False
    return not getattr(values, "ndim", 0) or (values.shape == target.shape and not partly_overlap(target, values))


def delitem(input: Tensor, key: Any) -> None:
    """``del input[key]``, which is always an error."""
    raise TypeError("Tensor does not support deleting items")


def _apply_views(input: Tensor, key: Any) -> tuple[Tensor, Indices]:
    """The view that the plain entries of `key` select, and the index tensors that remain to be applied to it."""
    if isinstance(key, TensorBase) and 0 < key._data.ndim <= input._data.ndim:  # the commonest key with no view in it
        return input, [key]  # type: ignore[list-item]
    items, used = [], 0
    for item in key if isinstance(key, tuple) else _entries(key):
        if type(item) not in _PLAIN:
            item = _read_index(item)
        items.append(item)
        used += _PLAIN[type(item)] if type(item) in _PLAIN else _dims_covered(item)
    ndim = input._data.ndim
    if used > ndim:
        if not ndim and type(key) is int:
            raise IndexError(
                "invalid index of a 0-dim tensor. Use `tensor.item()` in Python or `tensor.item<T>()` in C++ to "
                "convert a 0-dim tensor to a number"
            )
        raise IndexError(f"too many indices for tensor of dimension {ndim}")

    indices: list[Tensor | None] = []
    dim = covered = 0  # the next dim of the view, and how many of its dims `indices` covers
    for position, item in enumerate(items):
        if type(item) is int:
            input = select_along(input, dim, item, position)
        elif type(item) is slice:
            if not _takes_all(item, input._data.shape[dim]):
                input = slice_along(input, dim, item)
            dim += 1
        elif item is ...:
            dim, used = dim + ndim - used, ndim
        elif item is None:
            input = unsqueeze(input, dim)
            dim += 1
        else:
            if type(item) is bool:  # a new dim, of which True keeps the one entry and False none
                input, item = unsqueeze(input, dim), wrap(np.zeros(int(item), np.int64))
            indices += [None] * (dim - covered) + [item]
            dim = covered = dim + _dims_covered(item)
    return input, indices


def _view_at_once(data: Array, key: tuple[Any, ...]) -> Array:
    """With no graph to build, NumPy can apply a key of integers and slices in one go. None for any other key."""
    for item in key:
        if type(item) is slice:
            if item.step is not None and not (type(item.step) is int and item.step > 0):
                return None
        elif type(item) is not int and item is not ...:
            if not _is_integer(item):
                return None
            return _view_at_once(data, tuple([_read_index(each) if _is_integer(each) else each for each in key]))
    try:
        return data[key if ... in key else key + (...,)]
    except (IndexError, OverflowError):
        return None  # the long way round has PyTorch's words for it


def _is_integer(item: Any) -> bool:
    if isinstance(item, TensorBase):
        return not item._data.ndim and item._data.dtype.kind == "i"
    return isinstance(item, np.integer)


_NUMBERS = int, float, np.number
_PLAIN = {int: 1, slice: 1, bool: 0, type(None): 0, type(...): 0}  # and how many dims each uses up


def _entries(key: Any) -> Sequence[Any]:
    # A short list that holds more than numbers is an old spelling of a tuple.
    if type(key) is list and len(key) < 32:
        for item in key:
            if item is None or item is ... or isinstance(item, (TensorBase, slice, list, tuple, np.ndarray)):
                warnings.warn("Using a non-tuple sequence for multidimensional indexing is deprecated", stacklevel=6)
                return key
    return (key,)


def _read_index(item: Any) -> Any:
    if not isinstance(item, TensorBase):
        if isinstance(item, (int, np.integer, np.bool_)):
            return bool(item) if isinstance(item, np.bool_) else int(item)
        if isinstance(item, str) or not hasattr(item, "__len__"):
            raise IndexError(
                "only integers, slices (`:`), ellipsis (`...`), None and long or byte Variables are valid indices "
                f"(got {type(item).__name__})"
            )
        if type(item) in (list, range) and set(map(type, item)) == {int}:
            return wrap(np.array(item, np.int64))
        shared = type(item) is np.ndarray and item.dtype is dtypes.INT64  # a later write reaches the derivative
        item = wrap(item) if shared else tensor(item)
        if not _is_mask(item):
            item = wrap(item._data.astype(np.int64, copy=False))
    data = item._data
    if data.ndim == 0 and data.dtype.kind not in FLOATING:
        return bool(data) if _is_mask(item) else int(data)
    return item


def _is_mask(index: Tensor) -> bool:
    return index._data.dtype.char in "?B"  # bool, or the uint8 of old


def _dims_covered(index: Tensor) -> int:
    return index._data.ndim if _is_mask(index) else 1


def _takes_all(part: slice, size: int) -> bool:
    return (
        (part.start is None or part.start == 0) and (part.stop is None or part.stop >= size) and part.step in (None, 1)
    )


def _positions(data: Array, indices: Indices) -> list[Array | None]:
    """One integer array, or None, for each leading dim of `data`: masks become the positions where they are true."""
    arrays: list[Array | None] = []
    for index in indices:
        if index is None:
            arrays.append(None)
        elif _is_mask(index):
            mask, first = index._data, len(arrays)
            if mask.shape != data.shape[first : first + mask.ndim]:
                dim = np.not_equal(mask.shape, data.shape[first : first + mask.ndim]).argmax()
                raise IndexError(
                    f"The shape of the mask {list(mask.shape)} at index {dim} does not match the shape of the indexed "
                    f"tensor {list(data.shape)} at index {first + dim}"
                )
            arrays.extend(index_kernels.nonzero(mask))
        elif index._data.dtype.kind == "i" and index._data.itemsize >= 4:
            arrays.append(index._data)
        else:
            raise IndexError("tensors used as indices must be long, int, byte or bool tensors")
    if len(arrays) > data.ndim:
        raise IndexError(f"too many indices for tensor of dimension {data.ndim} (got {len(arrays)})")
    return arrays


def _key(arrays: Sequence[Array | None]) -> tuple[Any, ...]:
    return tuple([WHOLE if array is None else array for array in arrays])


def _reword(error: IndexError) -> IndexError:
    return IndexError(str(error).replace("axis", "dimension").replace("arrays", "tensors"))


@watchable
def _index(input: Tensor, indices: Indices) -> Tensor:
    data = input._data
    if data.size > BLOCK and (mask := _whole_mask(data, indices)) is not None:
        return record(IndexBackward0, _masked_entries(data, mask), (input,), data.shape, *indices)
    arrays = _positions(data, indices)
    try:
        if len(arrays) == 1 and data.flags.c_contiguous:
            result = data.take(arrays[0], 0)
        else:
            result = np.asarray(data[_key(arrays)], order="C")
    except IndexError as error:
        raise _reword(error) from None
    for each in (data, *arrays) if result.ndim > 1 else ():
        if each is not None and not each.flags.c_contiguous:
            result = _laid_out(result, data, arrays)
            break
    return record(IndexBackward0, result, (input,), data.shape, *indices)


def _whole_mask(data: Array, indices: Indices) -> Array:
    """The mask, if the key is one mask of the whole tensor. Its positions would take more room than the values."""
    mask = indices[0]._data if len(indices) == 1 and indices[0] is not None else None
    return mask if mask is not None and mask.dtype.kind == "b" and mask.shape == data.shape else None


def _masked_entries(data: Array, mask: Array) -> Array:
    return np.concatenate([data[piece].compress(mask[piece].ravel()) for piece in pieces(data.shape)])


def _laid_out(result: Array, data: Array, arrays: Sequence[Array | None]) -> Array:
    """As the result of an elementwise op on the indices, and on the dims of `data` that they leave whole."""
    indexed = [dim for dim, array in enumerate(arrays) if array is not None]
    whole = [step for dim, step in enumerate(data.strides) if dim not in indexed]
    first = indexed[0] if indexed[-1] - indexed[0] == len(indexed) - 1 else 0  # where the indices' dims go
    layouts = [(result.shape, (*whole[:first], *[0] * (result.ndim - len(whole)), *whole[first:]))]
    behind = len(whole) - first
    layouts += [(each.shape + (1,) * behind, each.strides + (0,) * behind) for each in arrays if each is not None]
    return in_order_of(result, layouts)


class IndexBackward0(Node):
    def backward(self, xp: Ops, grad: Value, needs: Needs, self_sym_sizes: Shape, *indices: Value) -> Grads:
        zeros = xp.new_zeros(grad, self_sym_sizes)
        if xp.records or any(index is not None and index.dtype.kind != "i" for index in indices):
            return (xp.call(index_put_, zeros, indices, grad, True),)
        try:
            index_kernels.add_at(zeros, indices + (None,) * (zeros.ndim - len(indices)), grad)
        except IndexError as error:
            raise _reword(error) from None
        return (zeros,)


@op
def index_put(input: Tensor, indices: Indices, values: Tensor, accumulate: bool = False) -> Tensor:
    """The tensor after ``input[indices] = values``. With `accumulate` they are added, and repeats pile up."""
    source = values._data
    # NumPy writes through a mask of the whole tensor several times faster than through the positions where it is true.
    mask = _whole_mask(input._data, indices)
    whole = mask is not None and source.ndim < 2 and (not accumulate or mask.size > BLOCK)
    arrays = [mask] if whole else _positions(input._data, indices)
    if source.dtype != input._data.dtype:
        names = dtypes.legacy_name(input._data.dtype), dtypes.legacy_name(source.dtype)
        if source.ndim or accumulate:
            raise RuntimeError(
                "Index put requires the source and destination dtypes match, "
                "got {} for the destination and {} for the source.".format(*names)
            )
    result = destination(input)
    try:
        if accumulate and whole:
            result[mask] += source  # a mask names no place twice
        elif accumulate:
            index_kernels.add_at(result, arrays + [None] * (result.ndim - len(arrays)), source)
        elif whole and not source.ndim and result.size >= kernels.SMALL:
            result[...] = kernels.masked_fill(result, mask, source)
        else:
            result[_key(arrays)] = source
    except IndexError as error:
        raise _reword(error) from None
    except ValueError as error:
        raise RuntimeError(str(error).replace("array", "tensor")) from None
    if result.dtype.kind not in FLOATING:
        return wrap(result)
    return record(IndexPutBackward0, result, (input, values), accumulate, *indices)


class IndexPutBackward0(Node):
    def backward(self, xp: Ops, grad: Value, needs: Needs, accumulate: bool, *indices: Value) -> Grads:
        # What was overwritten no longer matters, unless it was added to.
        rest = grad if accumulate else needs[0] and xp.index_put(grad, indices, xp.new_zeros(grad, ()))
        return rest, needs[1] and xp.call(_index, grad, indices)


index_put_ = inplace(index_put, allow_overlap=True)
