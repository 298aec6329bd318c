"""A small autograd engine on NumPy that stands in for ``import torch``."""

# mypy: implicit-reexport
from math import e, inf, nan, pi
from typing import TYPE_CHECKING, Any

from minigrad.compat import blas as _blas  # first, as it may have to precede NumPy

# isort: split
from minigrad import autograd, random, return_types, storage
from minigrad._tensor import Tensor
from minigrad.autograd.anomaly_mode import is_anomaly_enabled
from minigrad.autograd.grad_mode import (
    enable_grad,
    inference_mode,
    is_grad_enabled,
    is_inference_mode_enabled,
    no_grad,
    set_grad_enabled,
)
from minigrad.compat import moved as _moved
from minigrad.compat.in_place_functions import *
from minigrad.compat.legacy import (
    BFloat16Tensor,
    BoolTensor,
    ByteTensor,
    CharTensor,
    DoubleTensor,
    FloatTensor,
    HalfTensor,
    IntTensor,
    LongTensor,
    ShortTensor,
    set_default_tensor_type,
    typename,
)
from minigrad.compat.missing import lazy_names
from minigrad.compat.settings import (
    are_deterministic_algorithms_enabled,
    get_default_device,
    get_float32_matmul_precision,
    get_num_interop_threads,
    get_num_threads,
    set_default_device,
    set_float32_matmul_precision,
    set_flush_denormal,
    set_num_interop_threads,
    set_num_threads,
    use_deterministic_algorithms,
)
from minigrad.core.base import Size
from minigrad.core.devices import device, layout, sparse_coo, sparse_csr, strided
from minigrad.core.dtypes import (
    bfloat16,
    bool,
    complex32,
    complex64,
    complex128,
    dtype,
    float16,
    float32,
    float64,
    get_default_dtype,
    int8,
    int16,
    int32,
    int64,
    set_default_dtype,
    uint8,
    uint16,
    uint32,
    uint64,
)
from minigrad.kernels.formats import channels_last, channels_last_3d, contiguous_format, memory_format, preserve_format
from minigrad.ops import *  # type: ignore[no-redef]
from minigrad.ops.creation.generator import Generator, default_generator
from minigrad.random import get_rng_state, initial_seed, manual_seed, seed, set_rng_state
from minigrad.storage import TypedStorage, UntypedStorage
from minigrad.torch_version import TorchVersion as _TorchVersion

# The release of PyTorch that is mirrored, since scripts and torchviz test this. minigrad's own is in its metadata.
__version__ = _TorchVersion("2.13.0+minigrad")

half, float, double, cfloat, cdouble = float16, float32, float64, complex64, complex128
short, int, long = int16, int32, int64
newaxis = None
_moved.keep_old_paths()

# The rest loads on first use, which keeps the import short. `lazy_names` reads this block to find them.
if TYPE_CHECKING:
    from minigrad import (
        amp,
        compiler,
        distributions,
        func,
        hub,
        jit,
        library,
        linalg,
        nn,
        optim,
        overrides,
        profiler,
        quasirandom,
        serialization,
        special,
        testing,
        utils,
        viz,
    )
    from minigrad.amp import GradScaler, autocast
    from minigrad.amp.autocast_mode import (
        clear_autocast_cache,
        get_autocast_dtype,
        is_autocast_cache_enabled,
        is_autocast_enabled,
        set_autocast_dtype,
        set_autocast_enabled,
    )
    from minigrad.compat.dropin import install
    from minigrad.compiler.entry import compile
    from minigrad.func import vmap
    from minigrad.nn.functional import (
        adaptive_avg_pool1d,
        avg_pool1d,
        bilinear,
        celu,
        celu_,
        channel_shuffle,
        conv1d,
        conv2d,
        conv3d,
        conv_transpose1d,
        conv_transpose2d,
        conv_transpose3d,
        cosine_similarity,
        group_norm,
        layer_norm,
        max_pool1d,
        max_pool2d,
        max_pool3d,
        pairwise_distance,
        pdist,
        pixel_shuffle,
        pixel_unshuffle,
        rms_norm,
        rrelu,
        selu,
        selu_,
        threshold,
        threshold_,
    )
    from minigrad.nn.functional.positional import batch_norm, dropout, embedding
    from minigrad.printing import set_printoptions
    from minigrad.serialization import load, save

    _made: Any = ...  # from the table in `compat.names`
    accelerator = backends = cpu = cuda = distributed = fft = functional = fx = mps = _made
    multiprocessing = onnx = quantization = sparse = types = version = xpu = _made
else:
    __getattr__ = lazy_names(__name__)
