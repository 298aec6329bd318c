"""Connectionist temporal classification: the arguments and the derivative. The sums are in `kernels.ctc`."""

from __future__ import annotations

from minigrad import ops
from minigrad.kernels import ctc
from minigrad.nn.functional.reductions import chosen_reduction, reduced
from minigrad.ops.creation.rand_normal import insist
from minigrad.ops.toolkit import *


@method
def ctc_loss(
    log_probs: Tensor,
    targets: Tensor,
    input_lengths: Tensor | Sequence[int],
    target_lengths: Tensor | Sequence[int],
    blank: int = 0,
    reduction: str = "mean",
    zero_infinity: bool = False,
) -> Tensor:
    """-log Σ p(path), over the paths through (time, batch, classes) that spell a target without repeats and blanks.

    `targets` is (batch, longest), or all of them end to end. "mean" first divides each loss by its target's length.
    `zero_infinity` gives a loss and gradient of 0 to a sample that is too short for its target.
    """
    reduction, batched = chosen_reduction(None, None, reduction), log_probs.ndim != 2
    log_probs = log_probs if batched else log_probs.unsqueeze(1)
    data = log_probs._data
    insist(data.ndim == 3, f"ctc_loss expects log_probs of 2 or 3 dims, but got {data.ndim}")
    insist(data.size, "log_probs tensor must not be empty")
    if data.dtype not in (np.float32, np.float64):
        raise NotImplementedError(f"\"ctc_loss_cpu\" not implemented for '{dtypes.legacy_name(data.dtype)}'")
    time, batch, classes = data.shape
    insist(0 <= blank < classes, "blank must be in label range")
    steps, lengths = _lengths(input_lengths, batch, "input_lengths"), _lengths(target_lengths, batch, "target_lengths")
    insist(steps.max() <= time, f"Expected input_lengths to have value at most {time}, but got value {steps.max()}")
    states = ctc.states_of(_labels(targets._data, lengths, classes), blank)
    exact, alpha = ctc.forward(data, states, steps, lengths)
    alignment = states, steps, lengths, exact, alpha, bool(zero_infinity)
    losses = record(CtcLossBackward0, exact.astype(data.dtype), (log_probs,), log_probs, alignment)
    if zero_infinity:
        losses = ops.where(losses == math.inf, losses.new_zeros(()), losses)
    if reduction == "mean":
        losses = losses / wrap(np.maximum(lengths, 1).astype(data.dtype))
    return losses.squeeze(0) if reduction == "none" and not batched else reduced(losses, reduction)


def _lengths(given: Tensor | Sequence[int], batch: int, name: str) -> Array:
    lengths = np.array(given._data if isinstance(given, TensorBase) else given).ravel()
    insist(len(lengths) == batch, f"{name} must be of size batch_size")
    insist(lengths.dtype.kind in "iu", f"{name} must be integral")
    insist(lengths.min() >= 0, f"Expected {name} to have value at least 0, but got value {lengths.min()}")
    return lengths.astype(np.int64)


def _labels(targets: Array, lengths: Array, classes: int) -> Array:
    """(batch, longest), with zeros past the end of each target."""
    present = np.arange(lengths.max()) < lengths[:, None]
    wanted = [lengths.sum().item()] if targets.ndim == 1 else list(present.shape)
    if targets.ndim not in (1, 2) or len(targets) != wanted[0] or targets.shape[-1] < wanted[-1]:
        raise RuntimeError(f"Expected tensor to have size {wanted} for these target_lengths, got {list(targets.shape)}")
    labels = np.zeros(present.shape, np.int64)
    labels[present] = targets if targets.ndim == 1 else targets[:, : present.shape[1]][present]
    insist(((labels >= 0) & (labels < classes)).all(), f"ctc_loss: each target must be a class in [0, {classes})")
    return labels


class CtcLossBackward0(Node):
    """As in PyTorch, this takes `log_probs` to come from a `log_softmax`, and adds p, which that then removes."""

    def backward(self, xp: Ops, grad: Value, needs: Needs, log_probs: Value, alignment: tuple[Any, ...]) -> Grads:
        return (_slopes(log_probs, *alignment) * grad.reshape(-1, 1),)


class _SlopesBackward(Node, name="NotImplemented"):
    def backward(self, xp: Ops, grad: Value, needs: Needs) -> Grads:
        raise RuntimeError("derivative for aten::_ctc_loss_backward is not implemented")


_slopes = fused(_SlopesBackward)(ctc.gradient)
