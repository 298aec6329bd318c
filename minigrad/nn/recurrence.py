"""The maths of recurrent layers: one step of each kind, the loop over time, and a fused loop for the LSTM.

A step takes its input already multiplied by `weight_ih`, since a layer does that for all time steps in one product.
"""

from __future__ import annotations

from minigrad._tensor import Tensor
from minigrad.autograd.gradients import grad as gradients_of
from minigrad.kernels.blocks import ranges
from minigrad.kernels.threads import share
from minigrad.nn.functional import linear
from minigrad.ops import cat, stack
from minigrad.ops.shapes.split_chunk import SplitBackward0
from minigrad.ops.toolkit import *

State = Sequence[Tensor]  # (h,), or for an LSTM (h, c)
Step = Callable[..., State]


def tanh_step(input: Tensor, state: State, weight: Tensor, bias: Tensor | None = None) -> State:
    """h' = tanh(W h + b + input)"""
    return ((linear(state[0], weight, bias) + input).tanh(),)


def relu_step(input: Tensor, state: State, weight: Tensor, bias: Tensor | None = None) -> State:
    """h' = relu(W h + b + input)"""
    return ((linear(state[0], weight, bias) + input).relu(),)


def gru_step(input: Tensor, state: State, weight: Tensor, bias: Tensor | None = None) -> State:
    """h' = update * h + (1 - update) * new, where the reset gate scales the part of `new` that comes from h."""
    (h,) = state
    input_reset, input_update, input_new = _gates(input, 3)
    hidden_reset, hidden_update, hidden_new = _gates(linear(h, weight, bias), 3)
    reset, update = (hidden_reset + input_reset).sigmoid(), (hidden_update + input_update).sigmoid()
    new = (input_new + hidden_new * reset).tanh()
    return ((h - new) * update + new,)


def lstm_step(
    input: Tensor, state: State, weight: Tensor, bias: Tensor | None = None, projection: Tensor | None = None
) -> State:
    """c' = forget * c + write * new, and h' = read * tanh(c')"""
    h, c = state
    write, forget, new, read = _gates(linear(h, weight, bias) + input, 4)
    c = forget.sigmoid() * c + write.sigmoid() * new.tanh()
    h = read.sigmoid() * c.tanh()
    return h if projection is None else h @ projection.t(), c


STEPS: dict[str, Step] = {"RNN_TANH": tanh_step, "RNN_RELU": relu_step, "GRU": gru_step, "LSTM": lstm_step}


@method
def _gates(joined: Tensor, count: int) -> list[Tensor]:
    """`chunk` of a temporary that nobody writes to. The pieces are copied, as ops on contiguous arrays are quicker."""
    batch, width = joined._data.shape
    gates = joined._data.reshape(batch, count, width // count).swapaxes(0, 1).copy()
    return record_many(UnsafeSplitBackward0, [gates[i] for i in range(count)], (joined,), 1)


class UnsafeSplitBackward0(SplitBackward0):
    pass


def scan(step: Step, inputs: Tensor, state: State, weights: Sequence[Any], reverse: bool) -> tuple[Tensor, State]:
    """Every step's `h`, stacked, and the last state."""
    direction, outputs = -1 if reverse else 1, []
    for input in inputs.unbind()[::direction]:
        state = step(input, state, *weights)
        outputs.append(state[0])
    return stack(outputs[::direction]), state


def scan_packed(
    step: Step, inputs: Tensor, initial: State, weights: Sequence[Any], reverse: bool, batch_sizes: list[int]
) -> tuple[Tensor, State]:
    """`scan` for sequences sorted longest first. The batch shrinks as they end or, in reverse, grows as they begin."""
    direction, starts = -1 if reverse else 1, np.cumsum([0, *batch_sizes]).tolist()
    state = [part[: batch_sizes[-1]] for part in initial] if reverse else initial
    outputs, ended = [], []
    for start, size in list(zip(starts, batch_sizes))[::direction]:
        active = len(state[0])
        if size < active:
            ended.append([part[size:] for part in state])
            state = [part[:size] for part in state]
        elif size > active:
            state = [cat([part, first[active:size]]) for part, first in zip(state, initial)]
        state = step(inputs[start : start + size], state, *weights)
        outputs.append(state[0])
    return cat(outputs[::direction]), state if reverse else [cat(parts) for parts in zip(state, *ended[::-1])]


# PyTorch runs a float32 LSTM layer as one node, and so does this: `scan(lstm_step, ...)` on bare arrays.


@method
def lstm_layer(
    inputs: Tensor, h: Tensor, c: Tensor, weight: Tensor, bias: Tensor | None, reverse: bool
) -> list[Tensor]:
    """Returns every step's `h`, the last `h` and the last `c`."""
    order = slice(None, None, -1 if reverse else 1)
    length, (batch, size) = len(inputs), h._data.shape
    gates = np.empty((length, 4, batch, size), np.float32)  # each gate is contiguous
    hs, cs, tanh_cs = states = np.empty((3, length + 1, batch, size), np.float32)
    hs[0], cs[0], tanh_cs[-1] = h._data, c._data, 0
    recurrent = weight._data.T.copy() if length > 8 else weight._data.T  # BLAS is faster on rows, once the copy pays
    biased = inputs._data if bias is None else inputs._data + bias._data
    share(_lstm_forward, [(recurrent, *parts) for parts in _by_samples(size, biased[order], gates, hs, cs, tanh_cs)])
    operands = inputs, h, c, weight, bias
    results = hs[1:][order].copy(), hs[-1].copy(), cs[-1].copy()
    return record_many(LstmLayerBackward0, results, operands, *operands, reverse, gates, states)


def _by_samples(size: int, *arrays: Array) -> list[Sequence[Array]]:
    """Each sequence is independent of the others, so threads take parts of a large batch through all the steps."""
    batch = arrays[0].shape[-2]
    if batch < 32 or batch * size < 2**13:
        return [arrays]
    return [[each[..., part, :] for each in arrays] for part in ranges(batch, 2 * -(-batch // 128))]


def _lstm_forward(recurrent: Array, inputs: Array, gates: Array, hs: Array, cs: Array, tanh_cs: Array) -> None:
    _, batch, size = hs.shape
    one, joined = kernels.ONE["f"], np.empty((batch, 4 * size), np.float32)
    by_gate = joined.reshape(batch, 4, size).swapaxes(0, 1)
    for t, (input, gate) in enumerate(zip(inputs, gates)):
        hs[t].dot(recurrent, joined)
        joined += input
        gate[...] = by_gate
        new = np.tanh(gate[2])
        np.exp(np.negative(gate, gate), gate)  # one sigmoid of all four is quicker than one of each of the three
        gate += one
        np.divide(one, gate, gate)
        gate[2] = new
        cell = np.multiply(gate[1], cs[t], cs[t + 1])
        new *= gate[0]
        cell += new
        np.multiply(gate[3], np.tanh(cell, tanh_cs[t]), hs[t + 1])


class LstmLayerBackward0(MultiNode):
    def backward(self, xp: Ops, grad: Value, needs: Needs, *saved: Any) -> Grads:
        *operands, reverse, gates, states = saved
        if xp.records:
            return _lstm_backward_by_steps(self.filled(xp, grad), needs, operands, reverse)
        return _lstm_backward(self.filled(xp, grad), needs, operands[3], reverse, gates, *states[:, :-1])


def _lstm_backward(
    grads: Grads, needs: Needs, weight: Array, reverse: bool, gates: Array, hs: Array, cs: Array, tanh_cs: Array
) -> Grads:
    order = slice(None, None, -1 if reverse else 1)
    length, _, batch, size = gates.shape
    grad_h, grad_c = grads[1].copy(), grads[2].copy()
    grad_joined = np.empty((length, batch, 4 * size), np.float32)
    arrays = gates, cs, tanh_cs, grads[0][order], grad_h, grad_c, grad_joined
    share(_back_through_time, [(weight, *parts) for parts in _by_samples(size, *arrays)])
    rows = grad_joined.reshape(length * batch, 4 * size)
    grad_weight = needs[3] and rows.T @ hs.reshape(length * batch, size)
    return grad_joined[order], grad_h, grad_c, grad_weight, needs[4] and kernels.sum(rows, 0)


def _back_through_time(
    weight: Array, gates: Array, cs: Array, tanh_cs: Array, grad_hs: Array, grad_h: Array, grad_c: Array, joined: Array
) -> None:
    """Takes `grad_h` and `grad_c` back to the start, and fills `joined` with the gradient of the gates' inputs."""
    length, _, batch, size = gates.shape
    by_gate = joined.reshape(length, batch, 4, size).swapaxes(1, 2)
    for steps in ranges(length, -(-gates.size // 2**17))[::-1]:
        # For several steps at once: the derivative of c (for the last gate, of h) in each gate's input, and of h in c.
        write, forget, new, read = gates[steps].swapaxes(0, 1)
        slopes = 1 - gates[steps]
        slopes *= gates[steps]
        slopes[:, 0] *= new
        slopes[:, 1] *= cs[steps]
        slopes[:, 2] = (1 - new * new) * write
        slopes[:, 3] *= tanh_cs[steps]
        h_by_c = (1 - np.square(tanh_cs[steps])) * read
        for t in reversed(range(len(slopes))):
            grad_h += grad_hs[steps.start + t]
            grad_c += h_by_c[t] * grad_h
            slope = slopes[t]
            slope[:3] *= grad_c
            slope[3] *= grad_h
            by_gate[steps.start + t] = slope
            joined[steps.start + t].dot(weight, grad_h)
            grad_c *= forget[t]


def _lstm_backward_by_steps(grads: Grads, needs: Needs, operands: Sequence[Any], reverse: bool) -> Grads:
    """For a second derivative, run the steps again as ops. Clones keep out paths from one operand to another."""
    inputs, h, c, *weights = operands = [each.clone() if need else each for each, need in zip(operands, needs)]
    outputs, state = scan(lstm_step, inputs, (h, c), weights, reverse)
    wanted = [each for each, need in zip(operands, needs) if need]
    found = iter(gradients_of([outputs, *state], wanted, grads, create_graph=True))
    return [need and next(found) for need in needs]
