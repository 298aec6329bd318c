"""Devices and layouts. Scripts may name any; tensors are dense, and on the CPU or the meta device."""

from __future__ import annotations

import importlib
from typing import Any

import numpy as np

from minigrad.compat.public_paths import public
from minigrad.kernels.formats import Constant

_DEVICE_TYPES = "cpu cuda ipu xpu mkldnn opengl opencl ideep hip ve fpga maia xla lazy vulkan mps meta hpu mtia".split()


class device:
    """Where a tensor is: "cpu", or "meta" for one without values. In a ``with`` block, new tensors go there."""

    __module__ = "torch"

    def __init__(self, type: str | int | device, index: int | None = None) -> None:
        name, colon, number = (f"cuda:{type}" if isinstance(type, int) else str(type)).partition(":")
        if name not in _DEVICE_TYPES or (colon and not number.isdigit()):
            raise RuntimeError(
                f"Expected one of {', '.join(_DEVICE_TYPES)} device type at start of device string: {type}"
            )
        self.type = name
        self.index = int(number) if colon else index

    def __str__(self) -> str:
        return self.type if self.index is None else f"{self.type}:{self.index}"

    def __repr__(self) -> str:
        return f"device(type={self.type!r}" + (")" if self.index is None else f", index={self.index})")

    def __eq__(self, other: object) -> bool:
        return isinstance(other, device) and str(self) == str(other)

    def __hash__(self) -> int:
        return hash(str(self))

    def __enter__(self) -> device:
        require_cpu(None if self.type == "meta" else self)
        importlib.import_module("minigrad.overrides.meta").enter(self)
        return self

    def __exit__(self, *error: object) -> None:
        importlib.import_module("minigrad.overrides.meta").leave()

    def __reduce__(self) -> tuple[Any, ...]:
        return public("device"), (str(self),)


CPU, META = device("cpu"), device("meta")
NO_VALUES = np.dtype([("meta", "u1")])  # marks the memory that meta tensors look into


class MetaDeviceAsked(NotImplementedError):
    """The door answers this by handing the call to `overrides.meta`."""


def is_meta(data: Any) -> bool:
    return getattr(data.base, "dtype", None) is NO_VALUES


def require_cpu(where: str | int | device | None) -> None:
    if where is not None and getattr(where, "type", where) != "cpu" and device(where).type != "cpu":
        if device(where).type == "meta":
            raise MetaDeviceAsked("minigrad does not support the meta device in this call")
        raise NotImplementedError(
            f"minigrad runs on the CPU only, so the device '{device(where)}' is not available. "
            "To use it, run this script with PyTorch; checkpoints carry over."
        )


class layout(Constant):
    """How a tensor's elements are stored. Only `strided` is supported."""


strided, sparse_coo, sparse_csr = layout("strided"), layout("sparse_coo"), layout("sparse_csr")
