"""How each family of ops runs on a whole batch in one call. An op that is made of others needs no rule."""

from __future__ import annotations

import math
import string
from typing import Any

from minigrad import linalg, ops, special
from minigrad._tensor import Tensor
from minigrad.core import dtypes
from minigrad.core.arguments import integers, wrap_dim, wrap_dims
from minigrad.func.batched import RULES, Call, named, rule
from minigrad.kernels import formats
from minigrad.ops.indexing.getitem_setitem import _is_mask
from minigrad.overrides.watcher import tensors_in, unbatched


def _of_rank(tensor: Tensor, rank: int) -> Tensor:
    """With dims of size 1 in front."""
    return tensor[(None,) * (rank - tensor.ndim)] if tensor.ndim < rank else tensor


# Each element by itself


def aligned(call: Call) -> dict[str, Any]:
    """The tensor arguments, with dims of size 1 put behind the batch's so that they broadcast as samples would."""
    tensors = {name: call[name] for name in call.names if isinstance(call[name], Tensor)}
    rank = max(tensor.ndim for tensor in tensors.values())
    leading = [unbatched(tensor)._data.dtype for tensor in tensors.values() if tensor.ndim]
    for name, tensor in tensors.items():
        if call.is_batched(tensor):
            whole, own = call.lift(tensor), unbatched(tensor)._data.dtype
            # A 0-d sample has no say in the result's type beside one with dims, though its batch would have.
            kinds = [kind for kind in leading if dtypes.CATEGORY[kind.kind] >= dtypes.CATEGORY[own.kind] > 0]
            if not tensor.ndim and kinds and kinds[0] != own:
                whole = ops.cast(whole, kinds[0])
            tensors[name] = whole[(slice(None), *[None] * (rank - tensor.ndim))] if tensor.ndim < rank else whole
    return tensors


@rule(
    *named(ops, "scale shift shrink xlog1py rsub pow tanh_backward sigmoid_backward threshold_backward keep copy"),
    *named(special, "entr ndtri log_ndtr"),
)
def elementwise(call: Call, **changes: Any) -> Any:
    if call.op is ops.where and call["input"] is None:
        return _has_no_fixed_shape(call)
    tensors = aligned(call) | changes
    return call.wrap(call.run(tensors.pop(call.names[0], call.input), **tensors))


@rule(ops.masked_fill)
def _masked_fill(call: Call) -> Any:
    return NotImplemented if call.is_batched(call["value"]) else elementwise(call)


@rule(ops.clamp)
def _clamp(call: Call) -> Any:
    """A number may stand beside a 0-d tensor as a bound, but not beside a batch of them."""
    mixed = {isinstance(call[name], Tensor) for name in ("min", "max") if call[name] is not None} == {True, False}
    return NotImplemented if mixed else elementwise(call)


@rule(
    *named(ops, "clone contiguous detach cast zeros_like ones_like empty_like full_like fill zero positive real"),
    *named(Tensor, "double float half long int short char byte bool cpu requires_grad_ type"),
    Tensor.data.fget,  # type: ignore[attr-defined]
    Tensor.fill_.ordinary,  # type: ignore[attr-defined]
)
def whole(call: Call) -> Any:
    """The op does the same to a tensor with one more dim in front."""
    asked = [call["memory_format"], call["format"], (call["options"] or {}).get("memory_format")]
    if formats.channels_last in asked or formats.channels_last_3d in asked:
        raise NotImplementedError("minigrad does not support memory_format=torch.channels_last under vmap")
    if call.is_batched(*tensors_in([call[name] for name in call.names[1:]])):
        return NotImplemented
    return call.wrap(call.run(call.lift(call.input)))


@rule(ops.to, ops.type_as)
def _convert(call: Call) -> Any:
    """Another tensor may be given for the sake of its type."""
    if call.op is ops.type_as:
        return ops.cast(call.input, call["other"]._data.dtype)
    args = [arg.dtype if isinstance(arg, Tensor) else arg for arg in call["args"]]
    call.arguments["args"] = tuple(args)
    return whole(call) if call.is_batched(call.input) else call.run(call.input)


@rule(*[getattr(Tensor, name).fget for name in ("requires_grad", "grad_fn", "is_leaf")])
def _describe(call: Call) -> Any:
    return call.run(call.lift(call.input))


@rule(*named(Tensor, "new_zeros new_ones new_empty new_full"))
def _new(call: Call) -> Any:
    sample = call.run(call.lift(call.input))
    return call.wrap(call.lift(sample).contiguous())


# Along a dim


def _shifted(dims: Any, rank: int) -> Any:
    return [_shifted(dim, rank) for dim in dims] if isinstance(dims, list | tuple) else wrap_dim(dims, rank) + 1


@rule(*named(ops, "sum mean nansum amax amin logsumexp var std var_mean std_mean vector_norm any all"))
def _reduce(call: Call) -> Any:
    dim, rank = call["dim"], call.input.ndim
    if isinstance(dim, bool) or not rank or (dim in ((), []) and call.op in (ops.any, ops.all, ops.logsumexp)):
        return NotImplemented
    dims = wrap_dims(None if dim is ops.ALL else dim, rank)
    return call.wrap(call.run(call.lift(call.input), dim=_shifted(dims, rank)))


@rule(
    *named(ops, "softmax log_softmax safe_softmax softmax_backward cumsum cumprod cummax cummin logcumsumexp"),
    *named(
        ops, "sort argsort topk kthvalue mode unbind split split_with_sizes select narrow transpose diagonal unfold"
    ),
    *named(ops, "gather scatter scatter_add scatter_reduce"),
)
def along(call: Call) -> Any:
    """Every tensor gets the batch's dim, and every dim that is named moves up by one."""
    tensors = {name: call[name] for name in call.names if isinstance(call[name], Tensor)}
    if not all(tensor.ndim for tensor in tensors.values()):
        return NotImplemented
    changes = {name: _shifted(call[name], call.input.ndim) for name in call.names if name.startswith("dim")}
    changes |= call.lift(tensors)
    return call.wrap(call.run(changes.pop(call.names[0]), **changes))


@rule(*named(ops, "max min argmax argmin prod median nanmedian"))
def _reduce_one_dim(call: Call) -> Any:
    if call["other"] is not None or isinstance(call["dim"], Tensor):
        pair = call.input, call["dim"] if call["other"] is None else call["other"]
        return ops.maximum(*pair) if call.op is ops.max else ops.minimum(*pair)
    if call["dim"] is not None and call["dim"] is not ops.ALL:
        return along(call)
    if call["keepdim"] or call.op in (ops.median, ops.nanmedian) or not call.input.numel():
        return NotImplemented
    rows = call.lift(call.input.reshape(-1))
    shared = {ops.max: ops.amax, ops.min: ops.amin}.get(call.op)  # which share the gradient at a tie
    return call.wrap(shared(rows, 1) if shared else call.run(rows, dim=1))


@rule(*named(ops, "index_select index_add index_copy index_fill"))
def _by_shared_index(call: Call) -> Any:
    if call.is_batched(call["index"], call["value"]) or not call.input.ndim or not getattr(call["source"], "ndim", 1):
        return NotImplemented
    source = {} if call["source"] is None else {"source": call.lift(call["source"])}
    return call.wrap(call.run(call.lift(call.input), dim=_shifted(call["dim"], call.input.ndim), **source))


@rule(ops.flip, ops.roll)
def _rearrange(call: Call) -> Any:
    dims = call["chosen"] or call["dims"]
    if dims is None or not call.input.ndim or not integers(dims if isinstance(dims, list | tuple) else (dims,)):
        return NotImplemented
    dims = _shifted(integers(dims if isinstance(dims, list | tuple) else (dims,)), call.input.ndim)
    return call.wrap(call.run(call.lift(call.input), dims=dims, **({"chosen": ()} if call.op is ops.flip else {})))


@rule(ops.cat, ops.stack)
def _join(call: Call) -> Any:
    ranks = {tensor.ndim + (call.op is ops.stack) for tensor in call.input}
    if len(ranks) > 1 or 0 in ranks:
        return NotImplemented
    return call.wrap(call.op(call.lift(list(call.input)), _shifted(call["dim"], ranks.pop())))


# Shapes


@rule(ops.view, ops.reshape)
def _reshape(call: Call) -> Any:
    if call["sizes"] and isinstance(call["sizes"][0], dtypes.dtype):
        return whole(call) if call.input.ndim else NotImplemented
    shape = integers(call["sizes"], call["size"] if call.op is ops.view else call["shape"])
    if -1 in shape and 0 not in shape:  # an empty batch would leave it open
        shape = tuple(call.input.numel() // -math.prod(shape) if size == -1 else size for size in shape)
    return call.wrap(call.op(call.lift(call.input), (call.level.size, *shape)))


@rule(ops.unsqueeze)
def _unsqueeze(call: Call) -> Any:
    return call.wrap(call.lift(call.input).unsqueeze(_shifted(call["dim"], call.input.ndim + 1)))


@rule(ops.squeeze)
def _squeeze(call: Call) -> Any:
    given = call["dims"] if len(call["dims"]) > 1 else call["dims"][0] if call["dims"] else call["dim"]
    dims = () if given in ((), []) else wrap_dims(given, call.input.ndim)
    return call.wrap(call.lift(call.input).squeeze([dim + 1 for dim in dims]))


@rule(ops.t)
def _t(call: Call) -> Any:
    return NotImplemented if call.input.ndim > 2 else call.input.mT if call.input.ndim == 2 else call.input[...]


@rule(ops.permute)
def _permute(call: Call) -> Any:
    return call.wrap(
        call.lift(call.input).permute(0, *_shifted(integers(call["order"], call["dims"]), call.input.ndim))
    )


@rule(ops.expand, ops.repeat)
def _enlarge(call: Call) -> Any:
    sizes = integers(call[call.names[1]], call[call.names[2]])
    if len(sizes) < call.input.ndim:
        return NotImplemented
    padded = call.lift(_of_rank(call.input, len(sizes)))
    return call.wrap(call.op(padded, (-1 if call.op is ops.expand else 1, *sizes)))


@rule(ops.constant_pad_nd)
def _pad(call: Call) -> Any:
    return whole(call) if len(call["pad"]) <= 2 * call.input.ndim else NotImplemented


@rule(ops.select_backward, ops.slice_backward)
def _embed(call: Call) -> Any:
    shape, key = (call.level.size, *call["shape"]), (slice(None), *call["key"])
    return call.wrap(call.run(call.lift(call.input), shape=shape, key=key))


# Indexing


def _whole_key(call: Call) -> tuple[Any, ...] | None:
    """The key for the whole batch, if there is one that leaves the batch's dim in front."""
    key = call["key"] if isinstance(call["key"], tuple) else (call["key"],)
    advanced = [item for item in key if not (type(item) in (int, slice) or item is None or item is ...)]
    if not call.is_batched(*tensors_in(key)):
        simple = not advanced or (len(advanced) == 1 and not isinstance(call["key"], list | bool))
        return (slice(None), *key) if simple else None
    if all(isinstance(item, Tensor) and item._data.dtype.kind == "i" for item in key):
        rank = max(item.ndim for item in key)
        samples = ops.arange(call.level.size).view(-1, *[1] * rank)
        return samples, *[call.lift(_of_rank(item, rank)) for item in key]
    return None


@rule(ops.getitem)
def _getitem(call: Call) -> Any:
    if any(call.is_batched(item) and _is_mask(item) for item in tensors_in(call["key"])):
        return _has_no_fixed_shape(call)
    key = _whole_key(call)
    if key is not None and isinstance(key[0], Tensor) and not call.is_batched(call.input):
        return call.wrap(call.input[key[1:]])
    return NotImplemented if key is None else call.wrap(call.lift(call.input)[key])


@rule(ops.setitem)
def _setitem(call: Call) -> Any:
    key, value = _whole_key(call), call["value"]
    if key is None:
        return NotImplemented
    target = call.lift(call.input)
    if call.is_batched(value):
        missing = ops.detach(target)[key].ndim - 1 - value.ndim
        if missing < 0:
            return NotImplemented
        value = call.lift(_of_rank(value, value.ndim + missing))
    target[key] = value
    return None


@rule(*named(ops, "nonzero argwhere masked_select unique unique_consecutive bincount"))
def _has_no_fixed_shape(call: Call) -> Any:
    if call.op is ops.masked_select and not call.is_batched(call["mask"]):
        return NotImplemented
    raise RuntimeError(
        f"vmap: We do not support batching operators that can output dynamic shape, such as {call.op.__name__}() here. "
        "Each sample could have a result of another size."
    )


@rule(*named(Tensor, "item tolist numpy __array__ __bool__ __float__ __int__ __index__"), ops.equal, ops.allclose)
def _has_no_single_value(call: Call) -> Any:
    raise RuntimeError(
        f"vmap: It looks like you're calling {call.op.__name__}() on a Tensor, or using it in data-dependent control "
        "flow. It stands for a whole batch, and has no single value: try torch.where."
    )


@rule(*named(ops, "as_strided resize_ resize_as_ set_ storage untyped_storage storage_offset"))
def _reads_memory(call: Call) -> Any:
    raise NotImplementedError(f"minigrad does not support {call.op.__name__}() under vmap")


# Matrices

_RANKS = {ops.mm: (2, 2), ops.mv: (2, 1), ops.dot: (1, 1), ops.vdot: (1, 1), ops.bmm: (3, 3)}


@rule(ops.matmul, *_RANKS)
def _product(call: Call) -> Any:
    left, right = call.input, call[call.names[1]]
    ranks = left.ndim, right.ndim
    if 0 in ranks or _RANKS.get(call.op, ranks) != ranks or (call.op is ops.bmm and len(left) != len(right)):
        return NotImplemented
    if right.ndim <= 2 and not call.is_batched(right):  # the samples are more rows
        return call.wrap(ops.matmul(call.lift(left), right))
    if left.ndim <= 2 and right.ndim == 1 and not call.is_batched(left):
        return call.wrap(ops.matmul(call.lift(right), left.t()))
    pair = left[None] if left.ndim == 1 else left, right[:, None] if right.ndim == 1 else right
    rank = max(each.ndim for each in pair)
    a, b = (call.lift(_of_rank(each, rank)) if call.is_batched(each) else each for each in pair)
    result = call.wrap(ops.matmul(a, b))
    return result.squeeze([dim for dim, own in zip((-2, -1), ranks) if own == 1]) if 1 in ranks else result


@rule(ops.addmm, ops.addmv, ops.baddbmm)
def _add_product(call: Call) -> Any:
    if not call["beta"] == call["alpha"] == 1:
        return NotImplemented
    products: dict[Any, Any] = {ops.addmm: ops.mm, ops.addmv: ops.mv, ops.baddbmm: ops.bmm}
    product = products[call.op](*[call[name] for name in call.names[1:3]])
    return product + call.input.expand(product.shape)


@rule(ops.einsum)
def _einsum(call: Call) -> Any:
    equation, *operands = call.input
    if not isinstance(equation, str) or "->" not in equation:
        return NotImplemented
    operands = operands[0] if isinstance(operands[0], list | tuple) else operands
    terms, _, output = equation.partition("->")
    spare = next(letter for letter in string.ascii_letters if letter not in equation)
    marked = [spare * call.is_batched(each) + term for term, each in zip(terms.split(","), operands, strict=True)]
    operands = [call.lift(each) if call.is_batched(each) else each for each in operands]
    return call.wrap(ops.einsum(f"{','.join(marked)}->{spare}{output}", *operands))


@rule(
    *named(ops, "tril triu det slogdet inv matrix_exp linalg_cholesky linalg_svd"),
    *named(linalg, "eigh qr"),
)
def _on_matrices(call: Call) -> Any:
    return whole(call) if call.input.ndim >= 2 else NotImplemented


def rule_for(op: Any) -> Any:
    return RULES.get(op, elementwise if hasattr(op, "is_elementwise") else None)
