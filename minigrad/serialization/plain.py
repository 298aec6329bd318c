"""What a plain pickle of PyTorch's calls, under the names that it uses. Each storage in it is a small checkpoint."""

import io
from typing import Any

from minigrad.core import devices
from minigrad.serialization import names
from minigrad.serialization.reading import load

_rebuild_tensor_v2, _rebuild_tensor_v3 = names.rebuild_tensor, names.rebuild_from_bytes
_rebuild_parameter, _rebuild_parameter_with_state = names.rebuild_parameter, names.rebuild_parameter_with_state
_rebuild_from_type_v2, _rebuild_meta_tensor_no_storage = names.rebuild_subclass, names.rebuild_meta


def _load_from_bytes(content: bytes) -> Any:
    return load(io.BytesIO(content), weights_only=True)


def _get_layout(name: str) -> devices.layout:
    return getattr(devices, name.removeprefix("torch."))
