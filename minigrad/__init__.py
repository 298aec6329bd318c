"""A small autograd engine on NumPy that stands in for ``import torch``."""

from math import e as e, inf as inf, nan as nan, pi as pi
from typing import TYPE_CHECKING, Any

from minigrad import autograd as autograd
from minigrad._tensor import Tensor as Tensor
from minigrad.autograd.anomaly_mode import is_anomaly_enabled as is_anomaly_enabled
from minigrad.autograd.grad_mode import (
    enable_grad as enable_grad,
    inference_mode as inference_mode,
    is_grad_enabled as is_grad_enabled,
    is_inference_mode_enabled as is_inference_mode_enabled,
    no_grad as no_grad,
    set_grad_enabled as set_grad_enabled,
)
from minigrad.compat.legacy import (
    BoolTensor as BoolTensor,
    ByteTensor as ByteTensor,
    CharTensor as CharTensor,
    DoubleTensor as DoubleTensor,
    FloatTensor as FloatTensor,
    HalfTensor as HalfTensor,
    IntTensor as IntTensor,
    LongTensor as LongTensor,
    ShortTensor as ShortTensor,
    set_default_tensor_type as set_default_tensor_type,
    typename as typename,
)
from minigrad.compat.missing import lazy_names
from minigrad.compat.settings import (
    are_deterministic_algorithms_enabled as are_deterministic_algorithms_enabled,
    get_default_device as get_default_device,
    get_float32_matmul_precision as get_float32_matmul_precision,
    get_num_interop_threads as get_num_interop_threads,
    get_num_threads as get_num_threads,
    is_autocast_enabled as is_autocast_enabled,
    set_default_device as set_default_device,
    set_float32_matmul_precision as set_float32_matmul_precision,
    set_flush_denormal as set_flush_denormal,
    set_num_interop_threads as set_num_interop_threads,
    set_num_threads as set_num_threads,
    use_deterministic_algorithms as use_deterministic_algorithms,
)
from minigrad.core.base import Size as Size
from minigrad.core.devices import (
    device as device,
    layout as layout,
    sparse_coo as sparse_coo,
    sparse_csr as sparse_csr,
    strided as strided,
)
from minigrad.core.dtypes import (
    bfloat16 as bfloat16,
    bool as bool,
    complex32 as complex32,
    complex64 as complex64,
    complex128 as complex128,
    dtype as dtype,
    float16 as float16,
    float32 as float32,
    float64 as float64,
    get_default_dtype as get_default_dtype,
    int8 as int8,
    int16 as int16,
    int32 as int32,
    int64 as int64,
    set_default_dtype as set_default_dtype,
    uint8 as uint8,
    uint16 as uint16,
    uint32 as uint32,
    uint64 as uint64,
)
from minigrad.kernels.formats import (
    channels_last as channels_last,
    channels_last_3d as channels_last_3d,
    contiguous_format as contiguous_format,
    memory_format as memory_format,
    preserve_format as preserve_format,
)
from minigrad.ops import *
from minigrad.ops.creation.generator import Generator as Generator, default_generator as default_generator
from minigrad.ops.methods import IN_PLACE_FUNCTIONS
from minigrad.random import (
    get_rng_state as get_rng_state,
    initial_seed as initial_seed,
    manual_seed as manual_seed,
    seed as seed,
    set_rng_state as set_rng_state,
)

# The release of PyTorch that is mirrored, since scripts and torchviz test this. minigrad's own is in its metadata.
__version__ = "2.13.0+minigrad"

half, float, double, cfloat, cdouble = float16, float32, float64, complex64, complex128
short, int, long = int16, int32, int64
newaxis = None
globals().update({name: getattr(Tensor, name) for name in IN_PLACE_FUNCTIONS})

# The rest loads on first use, which keeps the import short. Type checkers are told the same names directly.
if TYPE_CHECKING:
    from minigrad import (
        distributions as distributions,
        func as func,
        linalg as linalg,
        nn as nn,
        optim as optim,
        serialization as serialization,
        special as special,
        testing as testing,
        utils as utils,
        viz as viz,
    )
    from minigrad.compat.amp import GradScaler as GradScaler, autocast as autocast
    from minigrad.compat.compiled import compile as compile
    from minigrad.compat.dropin import install as install
    from minigrad.func import vmap as vmap
    from minigrad.nn.functional import (
        adaptive_avg_pool1d as adaptive_avg_pool1d,
        avg_pool1d as avg_pool1d,
        bilinear as bilinear,
        celu as celu,
        celu_ as celu_,
        channel_shuffle as channel_shuffle,
        conv1d as conv1d,
        conv2d as conv2d,
        conv3d as conv3d,
        conv_transpose1d as conv_transpose1d,
        conv_transpose2d as conv_transpose2d,
        conv_transpose3d as conv_transpose3d,
        cosine_similarity as cosine_similarity,
        group_norm as group_norm,
        layer_norm as layer_norm,
        max_pool1d as max_pool1d,
        max_pool2d as max_pool2d,
        max_pool3d as max_pool3d,
        pairwise_distance as pairwise_distance,
        pdist as pdist,
        pixel_shuffle as pixel_shuffle,
        pixel_unshuffle as pixel_unshuffle,
        rms_norm as rms_norm,
        rrelu as rrelu,
        selu as selu,
        selu_ as selu_,
        threshold as threshold,
        threshold_ as threshold_,
    )
    from minigrad.nn.functional.positional import batch_norm as batch_norm, dropout as dropout, embedding as embedding
    from minigrad.printing import set_printoptions as set_printoptions
    from minigrad.serialization import load as load, save as save

    accelerator: Any
    amp: Any
    backends: Any
    cuda: Any
    mps: Any
    version: Any
else:
    __getattr__ = lazy_names(
        __name__,
        {
            "install": "minigrad.compat.dropin",
            "set_printoptions": "minigrad.printing",
            "compile": "minigrad.compat.compiled",
            "vmap": "minigrad.func",
            **dict.fromkeys(["GradScaler", "autocast"], "minigrad.compat.amp"),
            **dict.fromkeys(
                "adaptive_avg_pool1d avg_pool1d bilinear celu celu_ channel_shuffle conv1d conv2d conv3d "
                "conv_transpose1d conv_transpose2d conv_transpose3d cosine_similarity group_norm layer_norm "
                "max_pool1d max_pool2d max_pool3d pairwise_distance pixel_shuffle pixel_unshuffle rms_norm rrelu selu "
                "selu_ threshold threshold_ pdist".split(),
                "minigrad.nn.functional",
            ),
            **dict.fromkeys(["batch_norm", "dropout", "embedding"], "minigrad.nn.functional.positional"),
            **dict.fromkeys(["load", "save"], "minigrad.serialization"),
        },
    )
