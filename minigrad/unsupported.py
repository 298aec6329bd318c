"""The parts of PyTorch that are out of scope. Each can be imported, and using it is an error that names it."""

import enum
from typing import Any

from minigrad.missing import lazy_names, new_module, out_of_scope


def _refuse(module: str, feature: str, names: str, **answers: Any) -> None:
    name = f"{__package__}.{module}"
    refusals = dict.fromkeys(names.split(), out_of_scope(feature))
    new_module(name, **refusals, **answers, __getattr__=lazy_names(name))


def _no() -> bool:
    return False


_refuse("fft", "Fourier transforms, which need complex tensors", "fft ifft rfft irfft fft2 ifft2 rfft2 irfft2")
_refuse("fx", "torch.fx", "symbolic_trace GraphModule Tracer")
_refuse("hub", "downloading models", "load load_state_dict_from_url download_url_to_file")
_refuse("jit", "TorchScript", "script trace trace_module save load ScriptModule", is_scripting=_no, is_tracing=_no)
_refuse("onnx", "ONNX export", "export")
_refuse("quantization", "quantization", "quantize_dynamic prepare convert QuantStub DeQuantStub")
_refuse("sparse", "sparse tensors", "FloatTensor LongTensor mm addmm sum softmax")
_refuse(
    "distributed",
    "distributed training",
    "init_process_group destroy_process_group get_rank get_world_size",
    is_available=_no,
    is_initialized=_no,
)
_refuse(
    "profiler",
    "the profiler",
    "profile record_function schedule tensorboard_trace_handler",
    ProfilerActivity=enum.Enum("ProfilerActivity", ["CPU", "CUDA", "XPU"]),
)
