"""The functions behind the layers, one family to a file."""

from minigrad.missing import lazy_names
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
from minigrad.nn.functional.dense import bilinear, linear
from minigrad.nn.functional.dropouts import (
    alpha_dropout,
    dropout,
    dropout1d,
    dropout2d,
    dropout3d,
    feature_alpha_dropout,
)
from minigrad.nn.functional.embeddings import embedding, embedding_bag, one_hot
from minigrad.nn.functional.gelus import gelu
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
from minigrad.nn.functional.norms import batch_norm, group_norm, instance_norm, layer_norm, rms_norm
from minigrad.ops import hardshrink, prelu, sigmoid, tanh

__getattr__ = lazy_names(__name__)
