"""Batching rules for `nn.functional`. Most layers take a batch already, and `vmap`'s is merged with that."""

from __future__ import annotations

from typing import Any

from minigrad import ops
from minigrad._tensor import Tensor
from minigrad.core.dtypes import float32
from minigrad.func.batched import Call, named, rule
from minigrad.func.rules import along, elementwise
from minigrad.nn import functional as F
from minigrad.nn.functional.attention_blocks import attend_in_blocks
from minigrad.nn.functional.attention_steps import _masked, attend_by_steps, repeat_heads
from minigrad.nn.functional.gelus import _slope
from minigrad.nn.functional.reductions import chosen_reduction, reduced
from minigrad.nn.modules.rnn import _batch_first
from minigrad.nn.recurrence import _gates, lstm_layer, lstm_step, scan
from minigrad.overrides.watcher import map_tensors, tensors_in

rule(F.logsigmoid, _slope)(elementwise)
rule(F.glu)(along)


@rule(F.linear)
def _linear(call: Call) -> Any:
    product = call.input @ call["weight"].t()
    return product if call["bias"] is None else product + call["bias"]


@rule(_masked)
def _mask_scores(call: Call) -> Any:
    scores, mask = call.input, call["mask"]
    return scores + mask if mask.is_floating_point() else ops.where(mask, scores, -float("inf"))


@rule(attend_in_blocks)
def _attend_at_once(call: Call) -> Any:
    query, key, value, how = call.input, call["key"], call["value"], call["how"]
    if not how.flash:
        return attend_by_steps(query, key, value, call["mask"], how)
    kind = ops.promote_types(query.dtype, float32)
    key, value = repeat_heads(key, query).to(kind), repeat_heads(value, query).to(kind)
    return attend_by_steps(query.to(kind), key, value, call["mask"], how).to(query.dtype)


@rule(_gates)
def _split_gates(call: Call) -> Any:
    return call.input.chunk(call["count"], 1)


@rule(_batch_first)
def _transposed_output(call: Call) -> Any:
    return call.input.transpose(0, 1)


@rule(lstm_layer)
def _lstm_by_steps(call: Call) -> Any:
    outputs, state = scan(
        lstm_step, call.input, (call["h"], call["c"]), (call["weight"], call["bias"]), call["reverse"]
    )
    return [outputs, *state]


def _merged(call: Call, **changes: Any) -> Any:
    """The samples one after another along the op's own first dim."""
    shape = call.level.size, len(call.input)
    result = call.run(call.lift(call.input).flatten(0, 1), **changes)
    return call.wrap(map_tensors(lambda tensor: tensor.unflatten(0, shape), result))


@rule(
    *[getattr(F, f"{kind}_pool{rank}d") for kind in ("max", "avg", "adaptive_max", "adaptive_avg") for rank in "123"],
    F.interpolate,
)
def _on_each_plane(call: Call) -> Any:
    return _merged(call) if call.input.ndim > 1 else NotImplemented


@rule(*named(F, "conv1d conv2d conv3d conv_transpose1d conv_transpose2d conv_transpose3d"))
def _convolve(call: Call) -> Any:
    input, weight, bias = call.input, call["weight"], call["bias"]
    if input.ndim != weight.ndim:
        return call.run(input[None])[0] if input.ndim == weight.ndim - 1 else NotImplemented
    if call.is_batched(weight):  # each sample's filters become groups of their own
        size, images = call.level.size, call.lift(input).transpose(0, 1).flatten(1, 2)
        result = call.run(images, weight=call.lift(weight).flatten(0, 1), bias=None, groups=call["groups"] * size)
        result = call.wrap(result.unflatten(1, (size, -1)).transpose(0, 1))
    else:
        result = _merged(call, bias=None) if call.is_batched(input) else call.run(input, bias=None)
    return _affine(result, None, bias, result.ndim - 2)


def _affine(values: Tensor, weight: Tensor | None, bias: Tensor | None, trailing: int) -> Tensor:
    spread = (..., *[None] * trailing)
    values = values if weight is None else values * weight[spread]
    return values if bias is None else values + bias[spread]


@rule(F.layer_norm, F.group_norm)
def _normalise(call: Call) -> Any:
    plain = {"weight": None, "bias": None}
    if not call.is_batched(call.input):
        values = call.run(call.input, **plain)
    else:
        values = (
            _merged(call, **plain) if call.op is F.group_norm else call.wrap(call.run(call.lift(call.input), **plain))
        )
    return _affine(values, call["weight"], call["bias"], values.ndim - 2 if call.op is F.group_norm else 0)


@rule(F.batch_norm, F.instance_norm)
def _normalise_with_statistics(call: Call) -> Any:
    mean, variance = call["running_mean"], call["running_var"]
    if call["training"] or call["use_input_stats"]:
        if mean is not None and call.is_batched(call.input) and not call.is_batched(mean):
            raise RuntimeError(
                "Batch norm got a batched tensor as input while the running_mean or running_var, which will be "
                "updated in place, were not batched. Use eval(), or torch.func.replace_all_batch_norm_modules_."
            )
        return NotImplemented
    if mean is None or variance is None or call.is_batched(mean, variance) or not call.is_batched(call.input):
        return NotImplemented
    return _affine(_merged(call, weight=None, bias=None), call["weight"], call["bias"], call.input.ndim - 2)


@rule(F.embedding)
def _look_up(call: Call) -> Any:
    weight = call["weight"]
    if call["scale_grad_by_freq"] or call["max_norm"] is not None:
        return NotImplemented
    if not call.is_batched(weight):
        return call.wrap(call.run(call.lift(call.input)))
    if call["padding_idx"] is not None or weight.ndim != 2:
        return NotImplemented
    return weight[call.input]


@rule(F.one_hot)
def _one_hot(call: Call) -> Any:
    if call["num_classes"] == -1:
        raise RuntimeError("When vmap-ing torch.nn.functional.one_hot, please provide an explicit positive num_classes")
    return call.wrap(call.run(call.lift(call.input)))


def _unreduced(call: Call) -> tuple[str, dict[str, Any]]:
    legacy: dict[str, Any] = {name: None for name in ("size_average", "reduce") if name in call.names}
    return chosen_reduction(call["size_average"], call["reduce"], call["reduction"]), {**legacy, "reduction": "none"}


@rule(*named(F, "mse_loss huber_loss smooth_l1_loss binary_cross_entropy binary_cross_entropy_with_logits"))
def _compare(call: Call) -> Any:
    if call.input.shape != call["target"].shape or tensors_in(call["weight"], call["pos_weight"]):
        return NotImplemented
    reduction, changes = _unreduced(call)
    return reduced(call.wrap(call.run(call.lift(call.input), target=call.lift(call["target"]), **changes)), reduction)


@rule(F.nll_loss, F.cross_entropy)
def _classify(call: Call) -> Any:
    input, target, weight = call.input, call["target"], call["weight"]
    if target.is_floating_point() or call.is_batched(weight) or target.ndim != input.ndim - 1:
        return NotImplemented
    reduction, changes = _unreduced(call)
    if input.ndim == 1:
        losses = call.wrap(call.run(call.lift(input), target=call.lift(target), **changes))
    else:
        losses = _merged(call, target=call.lift(target).flatten(0, 1), **changes)
    if reduction != "mean":
        return reduced(losses, reduction)
    counted = target != call["ignore_index"]
    return losses.sum() / (counted if weight is None else weight[target.long() * counted] * counted).sum()


@rule(F.prelu)
def _prelu(call: Call) -> Any:
    input, weight = call.input, call["weight"]
    return ops.where(
        input > 0, input, _affine(input, weight.reshape(-1 if input.ndim else ()), None, max(input.ndim - 2, 0))
    )
