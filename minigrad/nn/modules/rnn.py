"""Recurrent layers and their cells: parameters, checks and layouts. The maths is in `recurrence`."""

from __future__ import annotations

import itertools
import math
import warnings
from collections.abc import Sequence
from typing import Any

import minigrad
from minigrad._tensor import Tensor
from minigrad.amp.autocast_mode import get_autocast_dtype, is_autocast_enabled
from minigrad.nn import functional as F, init
from minigrad.nn.modules.module import Module
from minigrad.nn.modules.utils import Device, DType, changed_settings, new_parameter
from minigrad.nn.parameter import Parameter
from minigrad.nn.recurrence import STEPS, State, lstm_layer, scan, scan_packed
from minigrad.nn.utils.rnn import PackedSequence
from minigrad.ops.shapes.transpose_permute import TransposeBackward0
from minigrad.ops.toolkit import method, record_view

GATES = {"RNN_TANH": 1, "RNN_RELU": 1, "GRU": 3, "LSTM": 4}


class _Recurrent(Module):
    input_size: int
    hidden_size: int

    def reset_parameters(self) -> None:
        """Draw every parameter uniformly within ±1/√hidden_size."""
        bound = 1 / math.sqrt(self.hidden_size or 1)
        for parameter in self.parameters():
            init.uniform_(parameter, -bound, bound)

    def _settings(self, **defaults: Any) -> str:
        return f"{self.input_size}, {self.hidden_size}{changed_settings(defaults | self.__dict__, **defaults)}"


def _plain_mode(nonlinearity: str) -> str:
    if nonlinearity not in ("tanh", "relu"):
        raise ValueError(f"Unknown nonlinearity '{nonlinearity}'. Select from 'tanh' or 'relu'.")
    return f"RNN_{nonlinearity.upper()}"


class RNNCellBase(_Recurrent):
    """The parameters of one recurrent step, with the weights of its `num_chunks` gates stacked along dim 0."""

    weight_ih: Parameter
    weight_hh: Parameter
    bias_ih: Parameter
    bias_hh: Parameter

    def __init__(
        self, input_size: int, hidden_size: int, bias: bool, num_chunks: int, device: Device = None, dtype: DType = None
    ) -> None:
        super().__init__()
        self.input_size, self.hidden_size, self.bias = input_size, hidden_size, bias
        self.weight_ih = new_parameter((num_chunks * hidden_size, input_size), device, dtype)
        self.weight_hh = new_parameter((num_chunks * hidden_size, hidden_size), device, dtype)
        for name in ("bias_ih", "bias_hh"):
            self.register_parameter(name, new_parameter((num_chunks * hidden_size,), device, dtype, bias))
        self.reset_parameters()

    def _step(self, mode: str, input: Tensor, state: State | None) -> State:
        for name, tensor in (("input", input), *zip(("hidden", "cell"), state or ())):
            if tensor.ndim not in (1, 2):
                raise ValueError(f"{self._get_name()}: Expected {name} to be 1D or 2D, got {tensor.ndim}D instead")
        if input.ndim == 1:
            state = self._step(mode, input.unsqueeze(0), state and [part.unsqueeze(0) for part in state])
            return [part.squeeze(0) for part in state]
        batch, features = input._data.shape
        if features != self.input_size:
            raise RuntimeError(f"input has inconsistent input_size: got {features} expected {self.input_size}")
        state = state or [input.new_zeros(batch, self.hidden_size)] * (2 if mode == "LSTM" else 1)
        for index, part in enumerate(state):
            if (shape := part._data.shape) != (batch, self.hidden_size):
                raise RuntimeError(
                    f"Input batch size {batch} doesn't match hidden{index} batch size {shape[0]}"
                    if shape[0] != batch
                    else f"hidden{index} has inconsistent hidden_size: got {shape[-1]}, expected {self.hidden_size}"
                )
        return STEPS[mode](F.linear(input, self.weight_ih, self.bias_ih), state, self.weight_hh, self.bias_hh)

    def extra_repr(self) -> str:
        return self._settings(bias=True, nonlinearity="tanh")


class RNNCell(RNNCellBase):
    """One step of a plain recurrent network: h' = tanh(W_ih x + b_ih + W_hh h + b_hh), or the same with ReLU."""

    def __init__(
        self,
        input_size: int,
        hidden_size: int,
        bias: bool = True,
        nonlinearity: str = "tanh",
        device: Device = None,
        dtype: DType = None,
    ) -> None:
        super().__init__(input_size, hidden_size, bias, 1, device, dtype)
        self.nonlinearity = nonlinearity

    def forward(self, input: Tensor, hx: Tensor | None = None) -> Tensor:
        """The next hidden state. `hx` is the present one, and zeros if left out."""
        if self.nonlinearity not in ("tanh", "relu"):
            raise RuntimeError(f"Unknown nonlinearity: {self.nonlinearity}")
        return self._step(_plain_mode(self.nonlinearity), input, None if hx is None else (hx,))[0]


class GRUCell(RNNCellBase):
    """One step of a GRU: h' = (1 - z) · n + z · h, where n = tanh(W_in x + b_in + r · (W_hn h + b_hn)).

    The gates r and z are each the sigmoid of a linear function of x and h.
    """

    def __init__(
        self, input_size: int, hidden_size: int, bias: bool = True, device: Device = None, dtype: DType = None
    ) -> None:
        super().__init__(input_size, hidden_size, bias, 3, device, dtype)

    def forward(self, input: Tensor, hx: Tensor | None = None) -> Tensor:
        """The next hidden state. `hx` is the present one, and zeros if left out."""
        return self._step("GRU", input, None if hx is None else (hx,))[0]


class LSTMCell(RNNCellBase):
    """One step of an LSTM: c' = f · c + i · g and h' = o · tanh(c').

    The gates i, f and o are each the sigmoid of a linear function of x and h, and g is the tanh of one.
    """

    def __init__(
        self, input_size: int, hidden_size: int, bias: bool = True, device: Device = None, dtype: DType = None
    ) -> None:
        super().__init__(input_size, hidden_size, bias, 4, device, dtype)

    def forward(self, input: Tensor, hx: State | None = None) -> tuple[Tensor, ...]:
        """The next (h, c). `hx` is the present pair, and zeros if left out."""
        if isinstance(hx, Tensor):
            raise TypeError("LSTMCell: hx must be a pair of tensors (h, c), not one Tensor")
        return tuple(self._step("LSTM", input, hx))


class RNNBase(_Recurrent):
    """What `RNN`, `GRU` and `LSTM` share: layers of cells, run along a sequence in one direction or both."""

    # The first layer's. Later ones end in _l1, _l2..., and those of the second direction in _reverse.
    weight_ih_l0: Parameter
    weight_hh_l0: Parameter
    bias_ih_l0: Parameter
    bias_hh_l0: Parameter

    def __init__(
        self,
        mode: str,
        input_size: int,
        hidden_size: int,
        num_layers: int = 1,
        bias: bool = True,
        batch_first: bool = False,
        dropout: float = 0.0,
        bidirectional: bool = False,
        proj_size: int = 0,
        device: Device = None,
        dtype: DType = None,
    ) -> None:
        super().__init__()
        self.mode, self.input_size, self.hidden_size, self.num_layers = mode, input_size, hidden_size, num_layers
        self.bias, self.batch_first, self.dropout = bias, batch_first, float(dropout)
        self.bidirectional, self.proj_size = bidirectional, proj_size
        self._check_settings(dropout)
        rows, outputs = GATES[mode] * hidden_size, proj_size or hidden_size
        suffixes = ("", "_reverse") if bidirectional else ("",)
        self._all_weights: list[list[str]] = []
        for layer, suffix in itertools.product(range(num_layers), suffixes):
            inputs = outputs * len(suffixes) if layer else input_size
            shapes: dict[str, Sequence[int]] = {"weight_ih": (rows, inputs), "weight_hh": (rows, outputs)}
            shapes |= {"bias_ih": (rows,), "bias_hh": (rows,)} if bias else {}
            shapes |= {"weight_hr": (proj_size, hidden_size)} if proj_size else {}
            self._all_weights.append([f"{name}_l{layer}{suffix}" for name in shapes])
            for name, shape in zip(self._all_weights[-1], shapes.values()):
                self.register_parameter(name, new_parameter(shape, device, dtype))
        self._flat_weights_names = [name for names in self._all_weights for name in names]
        self.reset_parameters()

    def _check_settings(self, dropout: float) -> None:
        if self.mode not in GATES:
            raise ValueError(f"Unrecognized RNN mode: {self.mode}")
        if isinstance(dropout, bool) or not 0 <= dropout <= 1:
            raise ValueError(f"dropout should be a number in range [0, 1], got {dropout}")
        if dropout and self.num_layers == 1:
            warnings.warn(
                f"dropout={dropout} acts between layers, so it expects num_layers greater than 1", stacklevel=3
            )
        for name, kind in (("bias", bool), ("batch_first", bool), ("input_size", int), ("hidden_size", int)):
            if not isinstance(getattr(self, name), kind):
                raise TypeError(f"{name} should be of type {kind.__name__}, got: {type(getattr(self, name)).__name__}")
        for name in ("input_size", "hidden_size", "num_layers"):
            if getattr(self, name) <= 0:
                raise ValueError(f"{name} must be greater than zero")
        if self.proj_size and self.mode != "LSTM":
            raise ValueError("proj_size argument is only supported for LSTM, not RNN or GRU")
        if not 0 <= self.proj_size < self.hidden_size:
            raise ValueError("proj_size has to be smaller than hidden_size, and not negative")

    @property
    def all_weights(self) -> list[list[Parameter]]:
        """The parameters, in one list for each layer and direction."""
        return [[getattr(self, name) for name in names] for names in self._all_weights]

    @property
    def _flat_weights(self) -> list[Parameter]:
        return [getattr(self, name) for name in self._flat_weights_names]

    def __getstate__(self) -> dict[str, Any]:
        return super().__getstate__() | {"_flat_weights": self._flat_weights}

    def flatten_parameters(self) -> None:
        """Do nothing: only cuDNN needs the weights in one block of memory."""

    def forward(self, input: Any, hx: Any = None) -> tuple[Any, Any]:
        """The last layer's output at every step, and every layer's final state: h, or (h, c) for an LSTM.

        `input` is (time, batch, features) unless `batch_first`, or a `PackedSequence`. `hx` is the first state.
        """
        if self.mode == "LSTM" and isinstance(hx, Tensor):
            raise TypeError("LSTM: hx must be a pair of tensors (h_0, c_0), not one Tensor")
        if isinstance(input, PackedSequence):
            hx = hx if hx is None else self.permute_hidden(hx, input.sorted_indices)
            state = self._initial_state(input.data, hx, input.batch_sizes)
            data, state = self._run_layers(input.data, state, input.batch_sizes.tolist())
            return input._replace(data=data), self.permute_hidden(self._as_hidden(state), input.unsorted_indices)
        if input.ndim not in (2, 3):
            raise ValueError(f"{self._get_name()}: Expected input to be 2D or 3D, got {input.ndim}D instead")
        for part in () if hx is None else self._as_state(hx):
            if part.ndim != input.ndim:
                kind = f"{'batched' if input.ndim == 3 else 'unbatched'} {input.ndim}-D"
                raise RuntimeError(f"For {kind} input, hx should also be {input.ndim}-D but got {part.ndim}-D tensor")
        if input.ndim == 3:
            output, state = self._run_batch(input, hx)
            return output, self._as_hidden(state)
        batch_dim = 0 if self.batch_first else 1
        hx = hx if hx is None else self._as_hidden([part.unsqueeze(1) for part in self._as_state(hx)])
        output, state = self._run_batch(input.unsqueeze(batch_dim), hx)
        return output.squeeze(batch_dim), self._as_hidden([part.squeeze(1) for part in state])

    # Callers give and get h, or (h, c). Inside, a state is always a sequence.

    def _as_state(self, hx: Any) -> State:
        return hx if self.mode == "LSTM" else (hx,)

    def _as_hidden(self, state: State) -> Any:
        return tuple(state) if self.mode == "LSTM" else state[0]

    def permute_hidden(self, hx: Any, permutation: Tensor | None) -> Any:
        """h, or (h, c), with its batch in the order `permutation`."""
        if permutation is None:
            return hx
        return self._as_hidden([part.index_select(1, permutation) for part in self._as_state(hx)])

    def get_expected_hidden_size(self, input: Tensor, batch_sizes: Tensor | None) -> tuple[int, int, int]:
        """The shape of h for this input: (layers · directions, batch, proj_size or hidden_size)."""
        batch = input.shape[0 if self.batch_first else 1] if batch_sizes is None else int(batch_sizes[0])
        return len(self._all_weights), batch, self.proj_size or self.hidden_size

    def _state_sizes(self, input: Tensor, batch_sizes: Tensor | None) -> list[tuple[int, int, int]]:
        size = self.get_expected_hidden_size(input, batch_sizes)
        return [size, (*size[:2], self.hidden_size)] if self.mode == "LSTM" else [size]

    def check_input(self, input: Tensor, batch_sizes: Tensor | None) -> None:
        """Raise unless the input has the weights' type, `input_size` features, and 3 dims, or 2 if it is packed."""
        dtype = getattr(self, self._flat_weights_names[0]).dtype
        if input.dtype is not dtype and not is_autocast_enabled("cpu"):
            raise ValueError(
                f"RNN input dtype ({input.dtype}) does not match weight dtype ({dtype}). Convert it by to()."
            )
        if input.ndim != (dims := 3 if batch_sizes is None else 2):
            raise RuntimeError(f"input must have {dims} dimensions, got {input.ndim}")
        if input.shape[-1] != self.input_size:
            raise RuntimeError(
                f"input.size(-1) must be equal to input_size. Expected {self.input_size}, got {input.shape[-1]}"
            )

    def check_hidden_size(
        self, hx: Tensor, expected_hidden_size: tuple[int, int, int], msg: str = "Expected hidden size {}, got {}"
    ) -> None:
        """Raise unless one part of the state has the expected shape."""
        if hx.shape != expected_hidden_size:
            raise RuntimeError(msg.format(expected_hidden_size, list(hx.shape)))

    def check_forward_args(self, input: Tensor, hidden: Any, batch_sizes: Tensor | None) -> None:
        """Raise unless a batched input and a first state, h or (h, c), fit this layer and each other."""
        self.check_input(input, batch_sizes)
        for index, size in enumerate(self._state_sizes(input, batch_sizes)):
            name = f"hidden[{index}]" if self.mode == "LSTM" else "hidden"
            self.check_hidden_size(self._as_state(hidden)[index], size, f"Expected {name} size {{}}, got {{}}")

    def _initial_state(self, input: Tensor, hx: Any, batch_sizes: Tensor | None) -> State:
        if hx is None:
            hx = self._as_hidden([input.new_zeros(size) for size in self._state_sizes(input, batch_sizes)])
        self.check_forward_args(input, hx, batch_sizes)
        for part in (state := self._as_state(hx)):
            if part.dtype is not input.dtype and not is_autocast_enabled("cpu"):
                raise RuntimeError(
                    f"Input and hidden tensors must have the same dtype, got {input.dtype} and {part.dtype}"
                )
        return state

    def _run_batch(self, input: Tensor, hx: Any) -> tuple[Tensor, State]:
        state = self._initial_state(input, hx, None)
        input = input.transpose(0, 1) if self.batch_first else input
        if not len(input):
            raise RuntimeError("Expected sequence length to be larger than 0 in RNN")
        output, state = self._run_layers(input, state)
        if self.batch_first:
            output = output.transpose(0, 1) if self.mode == "LSTM" else _batch_first(output)
        return output, state

    def _run_layers(self, input: Tensor, state: State, batch_sizes: list[int] | None = None) -> tuple[Tensor, State]:
        """`input` is (time, batch, features) or, with `batch_sizes`, the rows of a packed sequence."""
        # For its fused layer PyTorch picks each state out by index, and otherwise it unbinds them.
        fused = self.mode == "LSTM" and not self.proj_size and input.dtype is minigrad.float32 and batch_sizes is None
        if fused and is_autocast_enabled("cpu"):  # which narrows all of the fused layer's operands
            input, *state = [each.to(get_autocast_dtype("cpu")) for each in (input, *state)]
        states = [[part[i] for i in range(len(part))] if fused else part.unbind() for part in state]
        passes = zip(self.all_weights, zip(*states))
        finals = []
        for layer in range(self.num_layers):
            if layer and self.dropout:
                input = F.dropout(input, self.dropout, self.training)
            outputs = []
            for reverse in (False, True) if self.bidirectional else (False,):
                output, final = self._run_in_spans(input, *next(passes), reverse, batch_sizes)
                outputs.append(output)
                finals.append(final)
            input = minigrad.cat(outputs, -1) if self.bidirectional else outputs[0]
        return input, [minigrad.stack(parts) for parts in zip(*finals)]

    def _run_in_spans(
        self, input: Tensor, parameters: Sequence[Any], state: State, reverse: bool, batch_sizes: list[int] | None
    ) -> tuple[Tensor, State]:
        """With no graph to keep them for, hold the gates of only a short span of steps at a time."""
        span = min(max(2**19 // (input.shape[1] * len(parameters[0]) or 1), 16), 1024)
        if (
            batch_sizes is not None
            or len(input) <= span
            or (minigrad.is_grad_enabled() and any(each.requires_grad for each in (input, *parameters, *state)))
        ):
            return self._run_pass(input, parameters, state, reverse, batch_sizes)
        direction, outputs = -1 if reverse else 1, []
        for part in input.split(span)[::direction]:
            output, state = self._run_pass(part, parameters, state, reverse, None)
            outputs.append(output)
        return minigrad.cat(outputs[::direction]), state

    def _run_pass(
        self, input: Tensor, parameters: Sequence[Any], state: State, reverse: bool, batch_sizes: list[int] | None
    ) -> tuple[Tensor, State]:
        weight_ih, weight_hh, *rest = parameters
        bias_ih, bias_hh, *projection = rest if self.bias else (None, None, *rest)
        inputs, weights = F.linear(input, weight_ih, bias_ih), (weight_hh, bias_hh, *projection)
        if batch_sizes is not None:
            return scan_packed(STEPS[self.mode], inputs, state, weights, reverse, batch_sizes)
        if self.mode != "LSTM" or projection or input.dtype is not minigrad.float32 or input.is_meta:
            return scan(STEPS[self.mode], inputs, state, weights, reverse)
        output, *final = lstm_layer(inputs, state[0], state[1], weight_hh, bias_hh, reverse)
        return output, final

    def extra_repr(self) -> str:
        return self._settings(proj_size=0, num_layers=1, bias=True, batch_first=False, dropout=0, bidirectional=False)


@method
def _batch_first(output: Tensor) -> Tensor:
    return record_view(TransposeBackward1, output._data.swapaxes(0, 1), output, 0, 1)


class TransposeBackward1(TransposeBackward0):
    """PyTorch's name for it when done in place, as its RNN and GRU do."""


class RNN(RNNBase):
    """An `RNNCell` run along a sequence: hₜ = tanh(W_ih xₜ + b_ih + W_hh hₜ₋₁ + b_hh), in each of `num_layers`."""

    def __init__(
        self,
        input_size: int,
        hidden_size: int,
        num_layers: int = 1,
        nonlinearity: str = "tanh",
        *args: Any,
        **kwargs: Any,
    ) -> None:
        super().__init__(_plain_mode(nonlinearity), input_size, hidden_size, num_layers, *args, **kwargs)
        self.nonlinearity = nonlinearity


class GRU(RNNBase):
    """A `GRUCell` run along a sequence, in each of `num_layers`: hₜ = (1 - z) · n + z · hₜ₋₁."""

    def __init__(self, input_size: int, hidden_size: int, *args: Any, **kwargs: Any) -> None:
        super().__init__("GRU", input_size, hidden_size, *args, **kwargs)


class LSTM(RNNBase):
    """An `LSTMCell` run along a sequence, in each of `num_layers`: cₜ = f · cₜ₋₁ + i · g and hₜ = o · tanh(cₜ)."""

    def __init__(self, input_size: int, hidden_size: int, *args: Any, **kwargs: Any) -> None:
        super().__init__("LSTM", input_size, hidden_size, *args, **kwargs)

    def get_expected_cell_size(self, input: Tensor, batch_sizes: Tensor | None) -> tuple[int, int, int]:
        """The shape of c for this input: (layers · directions, batch, hidden_size)."""
        return self._state_sizes(input, batch_sizes)[1]
