"""The names that only need to exist, or that refuse when they are used. This file loads when one is first asked for.

A name may be inert only if it cannot change a result. A module that has a row here and no file is made from its rows;
one that has a file gains them. A name with no row stays an AttributeError.
"""

from __future__ import annotations

import contextlib
import functools
import importlib
import os
from types import SimpleNamespace
from typing import IO, Any, NamedTuple

import minigrad
from minigrad.compat import PACKAGE, amp, moved
from minigrad.compat.missing import out_of_scope


class Refuses(NamedTuple):
    """A class that can be imported and subclassed. Calling it is an error that names `feature`."""

    feature: str

    def make(self, module: str, name: str) -> Any:
        """The class."""
        return out_of_scope(self.feature, name, module)


class Returns(NamedTuple):
    """A function that does nothing but give `answer`."""

    answer: Any

    def make(self, module: str, name: str) -> Any:
        """The function."""

        def inert(*args: Any, **kwargs: Any) -> Any:
            return self.answer

        inert.__module__, inert.__name__, inert.__qualname__ = module, name, name
        inert.__doc__ = f"Does nothing in minigrad, and always returns {self.answer}."
        return inert


class From(NamedTuple):
    """What has the same name in a module of minigrad."""

    home: str

    def make(self, module: str, name: str) -> Any:
        """That very object."""
        return getattr(importlib.import_module(f"{PACKAGE}.{self.home}"), name)


class Row(NamedTuple):
    """Each of `names` in each of `modules`, which lie below ``torch``, is `meaning`: a kind above, or a plain value."""

    modules: str
    names: str
    meaning: Any
    wanted_by: str = "scripts"


NO, NOTHING = Returns(False), Returns(None)
BLOCK = contextlib.contextmanager(lambda *args, **kwargs: (yield))  # a block or decorator that does nothing
DISTRIBUTED, DOWNLOADS = Refuses("distributed training"), Refuses("downloading models")

TABLE = [
    # There is no GPU. Scripts may ask, and may seed each of no devices.
    Row("accelerator cuda mps xpu", "is_available", NO),
    Row("accelerator cuda mps xpu", "device_count", Returns(0)),
    Row("accelerator", "current_accelerator", NOTHING),
    Row("cuda mps xpu", "manual_seed empty_cache", NOTHING),
    Row("cuda", "manual_seed_all seed seed_all", NOTHING),
    Row("cuda", "is_initialized is_bf16_supported", NO),
    Row("cuda", "memory_allocated max_memory_allocated memory_reserved max_memory_reserved", Returns(0)),
    Row("cuda", "current_device set_device synchronize get_device_name get_device_properties", Refuses("CUDA")),
    Row("cuda", "Event Stream FloatTensor DoubleTensor HalfTensor", Refuses("CUDA")),
    Row("cuda", "LongTensor IntTensor ByteTensor BoolTensor", Refuses("CUDA")),
    Row("version", "cuda hip xpu", None),
    Row("version", "debug", False),
    Row("version", "__version__", minigrad.__version__),
    # Switches of GPU libraries. Scripts may set them; as in PyTorch, they do nothing on the CPU.
    Row("backends.cuda backends.cudnn backends.mps backends.mkl backends.mkldnn", "is_available is_built", NO),
    Row("backends.cuda", "matmul", SimpleNamespace(allow_tf32=False)),
    Row("backends.cudnn", "enabled allow_tf32", True),
    Row("backends.cudnn", "benchmark deterministic", False),
    Row("backends.cudnn", "version", NOTHING),
    Row("backends.mkldnn", "enabled", False),
    Row("backends.cudnn backends.mkldnn", "flags", BLOCK),
    Row("backends.cuda", "sdp_kernel", BLOCK),
    Row("backends.cuda", "enable_flash_sdp enable_math_sdp enable_mem_efficient_sdp enable_cudnn_sdp", NOTHING),
    Row("backends.cuda", "SDPBackend", From("nn.attention")),
    # What tunes TorchScript, or marks a timeline for another tool
    Row("jit", "set_fusion_strategy enable_onednn_fusion", NOTHING),
    Row("autograd.profiler", "emit_nvtx emit_itt", BLOCK),
    # PyTorch's paths to what minigrad keeps elsewhere
    Row("amp", "autocast GradScaler", From("compat.amp")),
    Row("cuda.amp", "autocast", functools.partial(amp.autocast, "cuda")),
    Row("cuda.amp", "GradScaler", functools.partial(amp.GradScaler, "cuda")),
    Row("_dynamo _dynamo.eval_frame", "OptimizedModule", From("compiler.entry")),
    Row("functional", " ".join(vars(minigrad.ops)["__all__"]), From("ops")),
    Row("nn.utils.stateless", "functional_call", From("func")),
    Row("nn.functional", "grad", From("nn")),
    Row("autograd.profiler", "profile record_function", From("profiler.recording")),
    Row("utils.hooks", "RemovableHandle", From("core.hooks")),
    # What PyTorch's plain pickles call
    Row("_utils", "_rebuild_tensor_v2 _rebuild_tensor_v3", From("serialization.plain"), "pickle"),
    Row("_utils", "_rebuild_parameter _rebuild_parameter_with_state", From("serialization.plain"), "pickle"),
    Row("_utils", "_set_obj_state", From("compat.pickling"), "pickle"),
    Row("_tensor", "_rebuild_from_type_v2", From("serialization.plain"), "pickle"),
    Row("storage", "_load_from_bytes", From("serialization.plain"), "pickle"),
    Row("serialization", "_get_layout", From("serialization.plain"), "pickle"),
    # For annotations
    Row("types", "Tensor", minigrad.Tensor),
    Row("types", "Size", minigrad.Size),
    Row("types", "Number", int | float | bool),
    Row("types", "Device", minigrad.device | str | int | None),
    Row("types", "FileLike", str | os.PathLike[str] | IO[bytes]),
    Row("types", "_size", minigrad.Size | list[int] | tuple[int, ...]),
    *(Row("types", f"_{kind.__name__}", kind) for kind in (int, float, bool, minigrad.dtype, minigrad.device)),
    # Out of scope
    Row("distributed", "is_available is_initialized", NO),
    Row("distributed", "init_process_group destroy_process_group get_rank get_world_size", DISTRIBUTED),
    Row("nn", "CrossMapLRN2d", Refuses("CrossMapLRN2d (LocalResponseNorm is the usual form)")),
    Row("nn", "LinearCrossEntropyOptions", Refuses("LinearCrossEntropyOptions, which compute the loss in chunks")),
    Row("optim", "SparseAdam", Refuses("SparseAdam, which needs sparse gradients (Adam takes dense ones)")),
    Row("nn.parallel", "DistributedDataParallel", Refuses("DistributedDataParallel")),
    Row("utils.data utils.data.distributed", "DistributedSampler", DISTRIBUTED),
    Row("fft", "fft ifft rfft irfft fft2 ifft2 rfft2 irfft2", Refuses("Fourier transforms or complex tensors")),
    Row("fx", "symbolic_trace GraphModule Tracer", Refuses("torch.fx")),
    Row("hub", "load load_state_dict_from_url download_url_to_file", DOWNLOADS),
    Row("utils.model_zoo", "load_url", DOWNLOADS),
    Row("onnx", "export", Refuses("ONNX export")),
    Row("quantization", "quantize_dynamic prepare convert QuantStub DeQuantStub", Refuses("quantization")),
    Row("sparse", "FloatTensor LongTensor mm addmm sum softmax", Refuses("sparse tensors")),
    Row("utils.tensorboard", "SummaryWriter", Refuses("TensorBoard")),
]

# Modules that have PyTorch's name outside, and a file in this folder.
FILES = {"minigrad.multiprocessing": "minigrad.compat.multiprocessing"}
OLD = {f"{PACKAGE}.{path}" for path in moved.MODULES}


def _by_module() -> dict[str, dict[str, Any]]:
    modules: dict[str, dict[str, Any]] = {}
    for row in TABLE:
        for path in row.modules.split() or [""]:
            module = f"{PACKAGE}.{path}".rstrip(".")
            modules.setdefault(module, {}).update(dict.fromkeys(row.names.split(), row.meaning))
            while module := module.rpartition(".")[0]:
                modules.setdefault(module, {})
    return modules


MODULES = _by_module()


def make(module: str, name: str) -> Any:
    """The value that the table gives to a name."""
    meaning = MODULES[module][name]
    return meaning.make(module, name) if isinstance(meaning, Refuses | Returns | From) else meaning
