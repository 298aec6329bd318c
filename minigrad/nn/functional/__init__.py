"""The functions behind the layers, one family to a file."""

# mypy: implicit-reexport
from minigrad.compat.missing import lazy_names
from minigrad.nn.functional.activations import (
    celu,
    celu_,
    elu,
    elu_,
    glu,
    gumbel_softmax,
    hardsigmoid,
    hardswish,
    hardtanh,
    hardtanh_,
    leaky_relu,
    leaky_relu_,
    log_softmax,
    logsigmoid,
    mish,
    relu,
    relu6,
    relu_,
    rrelu,
    rrelu_,
    selu,
    selu_,
    silu,
    softmax,
    softmin,
    softplus,
    softshrink,
    softsign,
    tanhshrink,
    threshold,
    threshold_,
)
from minigrad.nn.functional.attention import scaled_dot_product_attention
from minigrad.nn.functional.class_losses import cross_entropy, multi_margin_loss, multilabel_margin_loss, nll_loss
from minigrad.nn.functional.convolution import (
    conv1d,
    conv2d,
    conv3d,
    conv_transpose1d,
    conv_transpose2d,
    conv_transpose3d,
)
from minigrad.nn.functional.ctc import ctc_loss
from minigrad.nn.functional.distances import (
    cosine_embedding_loss,
    cosine_similarity,
    hinge_embedding_loss,
    margin_ranking_loss,
    normalize,
    pairwise_distance,
    pdist,
    triplet_margin_loss,
    triplet_margin_with_distance_loss,
)
from minigrad.nn.functional.dropouts import (
    alpha_dropout,
    dropout,
    dropout1d,
    dropout2d,
    dropout3d,
    feature_alpha_dropout,
)
from minigrad.nn.functional.embeddings import embedding, embedding_bag, one_hot
from minigrad.nn.functional.fractional_pooling import fractional_max_pool2d, fractional_max_pool3d
from minigrad.nn.functional.gelus import gelu
from minigrad.nn.functional.grid_sampling import affine_grid, grid_sample
from minigrad.nn.functional.interpolation import interpolate, upsample, upsample_bilinear, upsample_nearest
from minigrad.nn.functional.linear_layers import bilinear, linear
from minigrad.nn.functional.linear_loss import linear_cross_entropy
from minigrad.nn.functional.losses import (
    binary_cross_entropy,
    binary_cross_entropy_with_logits,
    gaussian_nll_loss,
    huber_loss,
    kl_div,
    l1_loss,
    mse_loss,
    multilabel_soft_margin_loss,
    poisson_nll_loss,
    smooth_l1_loss,
    soft_margin_loss,
)
from minigrad.nn.functional.max_pooling import (
    adaptive_max_pool1d,
    adaptive_max_pool2d,
    adaptive_max_pool3d,
    max_pool1d,
    max_pool2d,
    max_pool3d,
    max_unpool1d,
    max_unpool2d,
    max_unpool3d,
)
from minigrad.nn.functional.multihead import multi_head_attention_forward
from minigrad.nn.functional.normalization import batch_norm, group_norm, instance_norm, layer_norm, rms_norm
from minigrad.nn.functional.padding import pad
from minigrad.nn.functional.patches import channel_shuffle, fold, pixel_shuffle, pixel_unshuffle, unfold
from minigrad.nn.functional.pooling import (
    adaptive_avg_pool1d,
    adaptive_avg_pool2d,
    adaptive_avg_pool3d,
    avg_pool1d,
    avg_pool2d,
    avg_pool3d,
    local_response_norm,
    lp_pool1d,
    lp_pool2d,
    lp_pool3d,
)
from minigrad.nn.functional.with_indices import (
    adaptive_max_pool1d_with_indices,
    adaptive_max_pool2d_with_indices,
    adaptive_max_pool3d_with_indices,
    fractional_max_pool2d_with_indices,
    fractional_max_pool3d_with_indices,
    max_pool1d_with_indices,
    max_pool2d_with_indices,
    max_pool3d_with_indices,
)
from minigrad.ops import hardshrink, prelu, sigmoid, tanh

__getattr__ = lazy_names(__name__)
