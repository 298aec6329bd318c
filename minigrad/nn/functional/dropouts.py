"""Dropout: a product with a random mask, drawn as PyTorch draws it."""

from __future__ import annotations

import warnings
from typing import TYPE_CHECKING

import numpy as np

from minigrad.kernels import FLOATING, formats
from minigrad.ops.creation.rand_normal import lay_out
from minigrad.ops.creation.randint_multinomial import coin_flips
from minigrad.ops.toolkit import (
    method,
    watchable,
    wrap,
)

if TYPE_CHECKING:
    from minigrad._tensor import Tensor


@watchable
def dropout(input: Tensor, p: float = 0.5, training: bool = True, inplace: bool = False) -> Tensor:
    """In training, zero each entry with probability p, and divide the rest by 1 - p to keep the mean."""
    return _drop(input, p, training, inplace, by_channel=False)


@watchable
def dropout1d(input: Tensor, p: float = 0.5, training: bool = True, inplace: bool = False) -> Tensor:
    """`dropout` of whole channels of an (N, C, L) or (C, L) input."""
    if input.ndim not in (2, 3):
        raise RuntimeError(f"dropout1d: Expected 2D or 3D input, but received a {input.ndim}D input.")
    return _drop_channels(input, p, training, inplace, batched=input.ndim == 3)


@watchable
def dropout2d(input: Tensor, p: float = 0.5, training: bool = True, inplace: bool = False) -> Tensor:
    """`dropout` of whole channels of an (N, C, H, W) input."""
    if input.ndim != 4:
        warnings.warn(f"dropout2d: Received a {input.ndim}D input, and reads dim 1 as its channels.", stacklevel=3)
    return _drop_channels(input, p, training, inplace, batched=True)


@watchable
def dropout3d(input: Tensor, p: float = 0.5, training: bool = True, inplace: bool = False) -> Tensor:
    """`dropout` of whole channels of an (N, C, D, H, W) or (C, D, H, W) input."""
    if input.ndim not in (4, 5):
        warnings.warn(f"dropout3d: Received a {input.ndim}D input, and reads dim 0 as its channels.", stacklevel=3)
    return _drop_channels(input, p, training, inplace, batched=input.ndim == 5)


@watchable
def alpha_dropout(input: Tensor, p: float = 0.5, training: bool = False, inplace: bool = False) -> Tensor:
    """Dropout for `selu`: entries drop to its lowest value, and all are rescaled to keep mean 0 and variance 1."""
    return _drop(input, p, training, inplace, by_channel=False, saturate=True)


@watchable
def feature_alpha_dropout(input: Tensor, p: float = 0.5, training: bool = False, inplace: bool = False) -> Tensor:
    """`alpha_dropout` of whole channels."""
    return _drop(input, p, training, inplace, by_channel=True, saturate=True)


def _drop_channels(input: Tensor, p: float, training: bool, inplace: bool, batched: bool) -> Tensor:
    if batched:
        return _drop(input, p, training, inplace, by_channel=True)
    if inplace:
        return _drop(input.unsqueeze_(0), p, training, inplace, by_channel=True).squeeze_(0)
    return _drop(input.unsqueeze(0), p, training, inplace, by_channel=True).squeeze(0)


_SATURATION = 1.7580993408473766  # minus the limit of SELU at -inf


@method
def _drop(input: Tensor, p: float, training: bool, inplace: bool, by_channel: bool, saturate: bool = False) -> Tensor:
    if not 0 <= p <= 1:
        raise ValueError(f"dropout probability has to be between 0 and 1, but got {p}")
    data = input._data
    if not (training and p and data.size):
        return input
    multiply = input.mul_ if inplace else input.mul
    if p == 1:
        return multiply(wrap(np.zeros((), data.dtype)))
    if data.dtype.kind not in FLOATING:
        raise RuntimeError(f"result type Float can't be cast to the desired output type {input.dtype.legacy_name}")
    if by_channel and data.ndim < 2:
        raise RuntimeError("Feature dropout requires at least 2 dimensions in the input")
    channels = data.shape[:2] + (1,) * (data.ndim - 2)
    blank = np.empty(channels, data.dtype) if by_channel else formats.empty_like(data)
    kept = 1 - float(p)
    mask = wrap(lay_out(blank, coin_flips(blank.size, kept)))
    if not saturate:
        mask._data *= blank.dtype.type(1) / kept
        return multiply(mask)
    # Dropped units take SELU's lowest value, and an affine map then restores mean 0 and variance 1.
    gain = (kept * (1 + p * _SATURATION**2)) ** -0.5
    offset = (mask - kept) * (gain * _SATURATION)
    return multiply(mask * gain).add_(offset)
