"""Measures an engine's error in a large case against PyTorch's own, with PyTorch in float64 as the truth."""

from __future__ import annotations

import warnings
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
import torch

from reference.core.compare import LONG_SUMS, largest, last_place
from reference.core.observe import dtype_of, tensor_values
from reference.core.verdict import lack
from reference.large.cases import CASES
from reference.large.inputs import DTYPES, LAYOUTS, Inputs


class Verdict(NamedTuple):
    status: str  # "pass", "wrong", "unsupported" by the engine, or "not in PyTorch"
    text: str


class Part(NamedTuple):
    values: np.ndarray  # bfloat16 comes widened to float32
    dtype: str


def _run(name: str, inputs: Inputs) -> dict[str, Part]:
    """The results of a case and the gradients of its inputs."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        warnings.simplefilter("error", RuntimeWarning)  # NumPy's warnings must not reach users
        returned = CASES[name](inputs.engine, inputs)
        results = returned if isinstance(returned, tuple) else (returned,)
        found = {f"result {position}": result for position, result in enumerate(results)}
        if outputs := [result for result in results if result.requires_grad]:
            incoming = [inputs.constant(*output.shape) for output in outputs]
            gradients = inputs.engine.autograd.grad(outputs, inputs.leaves, incoming)
            found |= {f"gradient {position}": gradient for position, gradient in enumerate(gradients)}
    return {part: Part(tensor_values(tensor), dtype_of(tensor)) for part, tensor in found.items()}


def _fault(*parts: Part) -> str | None:
    """What is wrong with the `actual` answer, given PyTorch's `exact` one and its `own` in the same dtype."""
    (exact, _), (own, name), (actual, actual_name) = parts
    if (actual.shape, actual_name) != (own.shape, name):
        return f"is {actual_name}{list(actual.shape)} for {name}{list(own.shape)}"
    dtype = own.dtype
    exact, own, actual = (np.asarray(array, np.float64).ravel() for array in (exact, own, actual))
    with np.errstate(all="ignore"):
        noise, error = largest(own - exact), np.abs(actual - exact)
        unit = last_place(exact, dtype) * (2**16 if name == "bfloat16" else 1)  # it has 16 bits fewer than float32
        allowed = LONG_SUMS.own_error * noise + LONG_SUMS.last_places[name] * unit
        (off,) = np.nonzero(~(error <= allowed))
        # An overflow or a NaN is right where PyTorch has the same, or where the exact number rounds to it.
        for right in own, exact.astype(dtype) if off.size else exact:
            off = off[(actual[off] != right[off]) & ~(np.isnan(actual[off]) & np.isnan(right[off]))]
    if not off.size:
        return None
    worst = off[error[off].argmax()]
    return f"has {actual[worst]:.8g} for {exact[worst]:.8g} (PyTorch: {own[worst]:.8g}; allowed error: {allowed:.2g})"


def _verdict(name: str, inputs: Inputs, exact: dict[str, Part]) -> Verdict:
    try:
        own = _run(name, Inputs(torch, inputs.dtype, inputs.layout))
    except NotImplementedError as error:
        return Verdict("not in PyTorch", str(error))
    try:
        actual = _run(name, inputs)
    except Exception as error:
        status = "unsupported" if lack(error) else "wrong"
        return Verdict(status, f"raises {type(error).__name__}: {' '.join(str(error).split())}")
    faults = {part: _fault(exact[part], own[part], actual[part]) if part in actual else "is absent" for part in own}
    text = "; ".join(f"{part} {fault}" for part, fault in faults.items() if fault)
    return Verdict("wrong" if text else "pass", text)


def judge(
    name: str, engine: Any, layouts: Sequence[str] = LAYOUTS, dtypes: Sequence[str] = DTYPES
) -> Iterator[Verdict]:
    """A verdict on one case for each dtype and layout, with a text of one line."""
    for dtype in dtypes:
        exact: dict[str, dict[str, Part]] = {}
        for layout in layouts:
            numbers = "expanded" if layout == "expanded" else "contiguous"  # the other layouts hold the same ones
            if numbers not in exact:
                exact[numbers] = _run(name, Inputs(torch, dtype, numbers, widen=True))
            status, text = _verdict(name, Inputs(engine, dtype, layout), exact[numbers])
            yield Verdict(status, f"{name} {dtype} {layout}: {text}")
