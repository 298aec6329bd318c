"""The names that only need to exist, or that refuse when they are used. This file loads when one is first asked for.

A name may be inert only if it cannot change a result. A module that has a row here and no file is made from its rows;
one that has a file gains them. A name with no row stays an AttributeError.
"""

from __future__ import annotations

import contextlib
import enum
import importlib
import os
from types import SimpleNamespace
from typing import IO, Any, NamedTuple

import minigrad
from minigrad.compat import PACKAGE, helpers, moved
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
    """What has the same name in a module of minigrad, or else the name `original`."""

    home: str
    original: str = ""

    def make(self, module: str, name: str) -> Any:
        """That very object."""
        return getattr(importlib.import_module(f"{PACKAGE}.{self.home}"), self.original or name)


class Row(NamedTuple):
    """Each of `names` in each of `modules`, which lie below ``torch``, is `meaning`: a kind above, or a plain value."""

    modules: str
    names: str
    meaning: Any
    wanted_by: str = "scripts"


NO, NOTHING = Returns(False), Returns(None)
BLOCK = contextlib.contextmanager(lambda *args, **kwargs: (yield))  # a block or decorator that does nothing
DISTRIBUTED, QUANTIZATION = Refuses("distributed training"), Refuses("quantization")
COMPILED, FLEX = Refuses("the compiled part of torchvision"), Refuses("flex attention")
UNCHANGED = From("compiler.controls", "allow_in_graph")  # a decorator that gives back what it is given
FOR_EACH = "abs add addcdiv addcmul clamp_max clamp_min div exp lerp mul neg pow reciprocal sign sqrt sub".split()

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
    Row("utils.checkpoint", "get_device_states", Returns(((), ())), "sentence-transformers"),
    Row("utils.checkpoint", "set_device_states", NOTHING, "sentence-transformers"),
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
    Row("backends.cuda", "enable_math_sdp enable_mem_efficient_sdp enable_cudnn_sdp", NOTHING),
    Row("backends.cuda", "SDPBackend enable_flash_sdp flash_sdp_enabled sdp_kernel", From("nn.attention")),
    # What tunes TorchScript, or marks a timeline for another tool
    Row("jit", "set_fusion_strategy enable_onednn_fusion", NOTHING),
    Row("autograd.profiler", "emit_nvtx emit_itt", BLOCK),
    # PyTorch's paths to what minigrad keeps elsewhere
    Row("cpu.amp", "autocast GradScaler", From("amp.cpu")),
    Row("cuda.amp", "autocast GradScaler custom_fwd custom_bwd", From("amp.cuda")),
    Row("", "is_autocast_cpu_enabled get_autocast_cpu_dtype", From("amp.cpu")),
    Row("", "get_autocast_gpu_dtype", From("amp.cuda")),
    Row("_dynamo _dynamo.eval_frame", "OptimizedModule", From("compiler.entry")),
    Row("functional", " ".join(vars(minigrad.ops)["__all__"]), From("ops")),
    Row("nn.utils.stateless", "functional_call", From("func")),
    Row("nn.functional", "grad", From("nn")),
    Row("autograd.profiler", "profile record_function", From("profiler.recording")),
    Row("utils.hooks", "RemovableHandle", From("core.hooks")),
    # What PyTorch's plain pickles call
    Row("_utils", "_rebuild_tensor_v2 _rebuild_tensor_v3", From("serialization.plain"), "pickle"),
    Row("_utils", "_rebuild_parameter _rebuild_parameter_with_state", From("serialization.plain"), "pickle"),
    Row("_utils", "_rebuild_meta_tensor_no_storage", From("serialization.plain"), "pickle"),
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
    # What libraries call, and must work
    Row("", "_assert _check", From("compat.helpers"), "torchvision"),
    Row("", "_check_with _check_tensor_all _check_tensor_all_with", From("compat.helpers"), "transformers"),
    Row("", "_sample_dirichlet", From("ops.creation.gamma_dirichlet", "sample_dirichlet"), "torchvision"),
    Row("nn.modules.module", "_EXTRA_STATE_KEY_SUFFIX", From("nn.modules.state", "EXTRA_STATE"), "transformers"),
    Row("nn.modules.module", "_IncompatibleKeys", From("nn.modules.state"), "transformers"),
    Row("", "_assert_async", From("compat.helpers"), "timm"),
    *(
        Row("", f"_foreach_{method}", helpers.for_each(method), "timm")
        for method in [*FOR_EACH, *(f"{name}_" for name in FOR_EACH), "maximum", "minimum", "norm", "copy_", "zero_"]
    ),
    Row("", "_foreach_maximum_", helpers.for_each("clamp_min_"), "timm"),
    Row("", "_foreach_minimum_", helpers.for_each("clamp_max_"), "timm"),
    Row("backends.cpu", "get_cpu_capability", From("compat.helpers"), "torchvision"),
    Row("ops", "load_library", From("compat.helpers"), "torchvision"),
    Row("utils.model_zoo", "load_url", From("hub", "load_state_dict_from_url"), "torchvision"),
    Row("utils.model_zoo", "tqdm", From("hub"), "torchvision"),
    # What libraries tell tools that minigrad does not have: telemetry, tracers, exporters and compiled ops
    Row("_C", "_log_api_usage_once _get_tracing_state", NOTHING, "torchvision torchmetrics"),
    Row("_C", "DispatchKey", enum.Enum("DispatchKey", "AutocastCPU AutocastCUDA AutocastXPU"), "torchvision"),
    Row("_C", "DispatchKeySet", Returns(frozenset()), "torchvision"),
    Row("_dynamo", "is_compiling disable allow_in_graph reset", From("compiler.controls"), "timm transformers"),
    Row("_dynamo", "assume_constant_result", From("compiler.controls"), "transformers"),
    Row("_dynamo._trace_wrapped_higher_order_op", "TransformGetItemToIndex", BLOCK, "transformers"),
    Row("_dynamo", "mark_static_address mark_dynamic graph_break", NOTHING, "transformers"),
    Row("_dynamo.utils", "is_compile_supported", NO, "torchvision"),
    Row("fx", "wrap", UNCHANGED, "torchvision timm"),
    Row("onnx", "register_custom_op_symbolic", NOTHING, "torchvision"),
    Row("onnx", "is_in_onnx_export", NO, "timm"),
    Row("onnx.symbolic_helper", "parse_args", Returns(lambda function: function), "torchvision"),
    Row("jit.annotations", "BroadcastingList2 List", list, "torchvision"),
    # What libraries import, for parts that cannot run here
    Row("_custom_ops", "get_ctx", Refuses("custom compiled ops"), "torchvision"),
    Row("library", "Library define impl", Refuses("custom compiled ops"), "torchvision"),
    Row("ops.torchvision", "nms roi_align roi_pool ps_roi_align ps_roi_pool deform_conv2d", COMPILED, "torchvision"),
    Row("ops.image", "read_file write_file decode_image decode_jpeg decode_png", COMPILED, "torchvision"),
    Row("ops.image", "decode_gif decode_webp encode_jpeg encode_png", COMPILED, "torchvision"),
    Row("onnx.symbolic_opset11", "select squeeze unsqueeze", Refuses("ONNX export"), "torchvision"),
    Row("", "float8_e4m3fn float8_e5m2", From("compat.helpers"), "transformers"),
    Row("cuda", "CUDAGraph StreamContext graph stream device", Refuses("CUDA"), "transformers"),
    Row("nn.attention.flex_attention", "BlockMask create_block_mask flex_attention", FLEX, "transformers"),
    Row("nn.attention.flex_attention", "AuxRequest", FLEX, "transformers"),
    Row("nn.attention.flex_attention", "_DEFAULT_SPARSE_BLOCK_SIZE", 128, "transformers"),
    Row("utils._pytree", "_dict_flatten_with_keys", Refuses("paths to the leaves of a tree"), "transformers"),
    Row("_higher_order_ops.associative_scan", "associative_scan", Refuses("associative_scan"), "transformers"),
    Row("", "svd_lowrank", Refuses("svd_lowrank (linalg.svd is exact)"), "peft"),
    Row("distributions.wishart", "Wishart", Refuses("the Wishart distribution"), "peft"),
    Row("distributions.relaxed_bernoulli", "RelaxedBernoulli", Refuses("the RelaxedBernoulli distribution"), "peft"),
    Row("distributed.tensor", "DTensor", DISTRIBUTED, "transformers"),
    Row("fx.node", "Target", Any, "torchvision"),
    Row("fx.node", "Node", Refuses("torch.fx"), "torchvision"),
    Row("fx.proxy", "Proxy", Refuses("torch.fx"), "torchvision"),
    Row("fx", "Proxy Node Graph", Refuses("torch.fx"), "torchvision transformers"),
    Row("fx.graph_module", "_CodeOnlyModule _copy_attr", Refuses("torch.fx"), "torchvision"),
    Row("fx.graph_module", "_USER_PRESERVED_ATTRIBUTES_KEY", "_user_preserved_attributes", "torchvision"),
    Row("ao.quantization", "fuse_modules fuse_modules_qat prepare_qat QConfig", QUANTIZATION, "torchvision"),
    Row("nn.quantized", "FloatFunctional", QUANTIZATION, "torchvision"),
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
    Row("hub", "load list help", Refuses("torch.hub.load, which fetches and runs a repository's code")),
    Row("onnx", "export", Refuses("ONNX export")),
    Row("quantization ao.quantization", "quantize_dynamic prepare convert QuantStub DeQuantStub", QUANTIZATION),
    Row("sparse", "FloatTensor LongTensor mm addmm sum softmax", Refuses("sparse tensors")),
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
