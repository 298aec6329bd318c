"""The large cases. Each takes the engine `t` and the maker of inputs `x`, and returns one tensor or several.

A name is the op, and after a dot its variant. ``.tall`` works down the columns of a matrix and ``.wide`` along its
rows, so that between them and the layouts the long dim is both the innermost in memory and not.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any

from reference.samples.large.inputs import Inputs

Program = Callable[[Any, Inputs], Any]

N = 250_000
TALL, WIDE, IMAGES = (N, 4), (4, N), (64, 4, 64, 64)
NEAR_ONE = {"low": 0.999, "high": 1.001}
FAR = {"low": 100.0, "high": 101.0}  # a mean that dwarfs the spread

# Each of these is called as (engine, matrix, the long dim).
ALONG_A_DIM: dict[str, Callable[[Any, Any, int], Any]] = {
    "sum": lambda t, a, dim: a.sum(dim),
    "nansum": lambda t, a, dim: a.nansum(dim),
    "mean": lambda t, a, dim: a.mean(dim),
    "nanmean": lambda t, a, dim: a.nanmean(dim),
    "var": lambda t, a, dim: a.var(dim),
    "std": lambda t, a, dim: a.std(dim),
    "var_mean": lambda t, a, dim: t.var_mean(a, dim),
    "std_mean": lambda t, a, dim: t.std_mean(a, dim),
    "amax": lambda t, a, dim: a.clamp(max=0.15625).amax(dim),  # the gradient is shared among a count of ties
    "logsumexp": lambda t, a, dim: a.logsumexp(dim),
    "cumsum": lambda t, a, dim: a.cumsum(dim),
    "logcumsumexp": lambda t, a, dim: a.logcumsumexp(dim),
    "trapezoid": lambda t, a, dim: t.trapezoid(a, dim=dim),
    "cumulative_trapezoid": lambda t, a, dim: t.cumulative_trapezoid(a, dim=dim),
    "norm.1": lambda t, a, dim: a.norm(1, dim),
    "norm.2": lambda t, a, dim: a.norm(2, dim),
    "linalg.vector_norm.3": lambda t, a, dim: t.linalg.vector_norm(a, 3, dim),
    "linalg.vecdot": lambda t, a, dim: t.linalg.vecdot(a, a, dim=dim),
    "renorm": lambda t, a, dim: a.renorm(2, 1 - dim, 1.0),
    "softmax": lambda t, a, dim: a.softmax(dim),
    "log_softmax": lambda t, a, dim: a.log_softmax(dim),
    "softmin": lambda t, a, dim: t.nn.functional.softmin(a, dim),
    "normalize": lambda t, a, dim: t.nn.functional.normalize(a, dim=dim),
    "cosine_similarity": lambda t, a, dim: t.nn.functional.cosine_similarity(a, a.detach().flip(dim), dim),
}

REDUCTIONS: dict[str, Program] = {
    "sum.all": lambda t, x: x(*TALL, low=0.03, high=0.06).sum(),
    "sum.constant": lambda t, x: x(1, 4).expand(TALL).sum(0),
    "sum.channels": lambda t, x: x(*IMAGES).sum((0, 2, 3)),
    "sum_to_size": lambda t, x: x(*TALL).sum_to_size(1, 4),
    "mean.all": lambda t, x: x(*TALL).mean(),
    "mean.channels": lambda t, x: x(*IMAGES).mean((0, 2, 3)),
    "var.all": lambda t, x: x(*TALL, **FAR).var(),
    "std.channels": lambda t, x: x(*IMAGES, **FAR).std((0, 2, 3)),
    "max.ties": lambda t, x: x(*TALL).clamp(max=0.15625).max(),
    "prod": lambda t, x: x(*TALL, **NEAR_ONE).prod(0),
    "cumprod": lambda t, x: x(*TALL, **NEAR_ONE).cumprod(0),
    "trace": lambda t, x: x(1000, 1000).trace(),
    "cov": lambda t, x: t.cov(x(*WIDE, **FAR)),
    "cov.weighted": lambda t, x: t.cov(x(*WIDE), aweights=x.constant(N)),
    "corrcoef": lambda t, x: t.corrcoef(x(*WIDE, **FAR)),
    "norm.all": lambda t, x: x(*TALL).norm(),
    "linalg.matrix_norm.fro": lambda t, x: t.linalg.matrix_norm(x(*TALL)),
    "linalg.matrix_norm.1": lambda t, x: t.linalg.matrix_norm(x.constant(*TALL), 1),
    "dist": lambda t, x: t.dist(x(*TALL), x(*TALL, low=0.5, high=1)),
    "cdist.long": lambda t, x: t.cdist(x(2, N), x(2, N, low=0.5, high=1)),
    "cdist.many": lambda t, x: t.cdist(x(*TALL), x(3, 4, low=0.5, high=1)),
    "cdist.1": lambda t, x: t.cdist(x(2, N), x(2, N, low=0.3, high=0.4), p=1),
    "pdist": lambda t, x: t.pdist(x(*WIDE)),
    "pairwise_distance": lambda t, x: t.nn.functional.pairwise_distance(x(*WIDE), x(*WIDE, low=0.5, high=1)),
}

PRODUCTS: dict[str, Program] = {
    "dot": lambda t, x: x(4 * N).dot(x(4 * N)),
    "inner": lambda t, x: t.inner(x(*WIDE), x(*WIDE)),
    "outer": lambda t, x: t.outer(x(N), x(4)),
    "mv": lambda t, x: x(*WIDE) @ x(N),
    "mv.tall": lambda t, x: x(*TALL) @ x(4),
    "mm": lambda t, x: x(*WIDE) @ x(*TALL),
    "bmm": lambda t, x: x(2, 2, N) @ x(2, N, 2),
    "matmul.broadcast": lambda t, x: x(N // 4, 4, 4) @ x(1, 4, 2),
    "addmm": lambda t, x: t.addmm(x(4), x(*TALL), x(4, 4)),
    "addbmm": lambda t, x: t.addbmm(x(8, 8), x(2000, 8, 64), x(2000, 64, 8)),
    "baddbmm": lambda t, x: t.baddbmm(x(4), x(4, N // 4, 4), x(4, 4, 4)),
    "tensordot": lambda t, x: t.tensordot(x(*IMAGES), x(*IMAGES), ([0, 2, 3], [0, 2, 3])),
    "kron": lambda t, x: t.kron(x(500, 500).contiguous(), x(2, 2).contiguous()),
    "einsum.sum": lambda t, x: t.einsum("ij->j", x(*TALL)),
    "einsum.columns": lambda t, x: t.einsum("ij,ij->j", x(*TALL), x(*TALL)),
    "einsum.all": lambda t, x: t.einsum("ij,ij->", x(*TALL), x(*TALL)),
    "einsum.gram": lambda t, x: t.einsum("ij,ik->jk", x(*TALL), x(*TALL)),
    "einsum.three": lambda t, x: t.einsum("ij,i,ij->j", x(*TALL), x(N), x(*TALL)),
    "linear": lambda t, x: t.nn.functional.linear(x(*TALL), x(4, 4), x(4)),
    "linear.batches": lambda t, x: t.nn.functional.linear(x(500, 500, 4), x(4, 4), x(4)),
    "bilinear": lambda t, x: t.nn.functional.bilinear(x(N // 4, 8), x(N // 4, 8), x(2, 8, 8), x(2)),
    "scaled_dot_product_attention": lambda t, x: t.nn.functional.scaled_dot_product_attention(
        x(2, 2, 4, 4), x(2, 2, N // 4, 4), x(2, 2, N // 4, 4)
    ),
}

# The long sum of most of these is in the gradient.
BROADCASTS: dict[str, Program] = {
    "add.row": lambda t, x: x(*TALL) + x(4),
    "add.channels": lambda t, x: x(*IMAGES) + x(4, 1, 1),
    "add.then_mean": lambda t, x: (x(*TALL) + x(4)).mean() * 1024,
    "sub.column": lambda t, x: x(*WIDE) - x(4, 1),
    "mul.row": lambda t, x: x(*TALL) * x(4),
    "mul.number": lambda t, x: x(*TALL) * x(),
    "div.row": lambda t, x: x(*TALL) / x(4, low=1, high=2),
    "pow.row": lambda t, x: x(*TALL) ** x(4, low=1, high=2),
    "where": lambda t, x: t.where(x.indices(*TALL) > 0, x(4), x(*TALL)),
    "masked_fill": lambda t, x: x(*TALL).masked_fill(x.indices(*TALL) == 0, x()),
    "lerp": lambda t, x: t.lerp(x(*TALL), x(4, low=0.5, high=1), x(4)),
    "addcmul": lambda t, x: t.addcmul(x(4), x(*TALL), x(4)),
    "copy_": lambda t, x: x.constant(*TALL).clone().copy_(x(4)),
    "expand": lambda t, x: x(4).expand(TALL),
    "repeat": lambda t, x: x(1, 4).repeat(N, 1),
    "repeat_interleave": lambda t, x: x(2, 2).repeat_interleave(N, 0),
    "as_strided": lambda t, x: x(4).clone().as_strided(TALL, (0, 1)),
    "unfold": lambda t, x: x(2000).unfold(0, 1000, 1),
    "prelu": lambda t, x: t.nn.functional.prelu(-x(*IMAGES), x(4)),
    "pad": lambda t, x: t.nn.functional.pad(x(2, 2, 4), (N, 0), "replicate"),
}

INDEXING: dict[str, Program] = {
    "__getitem__": lambda t, x: x(4, 4)[x.indices(N)],
    "index_select": lambda t, x: x(4, 4).index_select(0, x.indices(N)),
    "gather": lambda t, x: x(4, 4).gather(0, x.indices(*TALL)),
    "take": lambda t, x: x(4, 4).take(x.indices(*TALL, below=16)),
    "index_add": lambda t, x: x(4, 4).index_add(0, x.indices(N), x(*TALL)),
    "index_put": lambda t, x: x(4, 4).index_put((x.indices(N),), x(*TALL), accumulate=True),
    "scatter_add": lambda t, x: x(4, 4).scatter_add(0, x.indices(*TALL), x(*TALL)),
    "scatter_reduce.mean": lambda t, x: x(4, 4).scatter_reduce(0, x.indices(*TALL), x(*TALL), "mean"),
    "bincount": lambda t, x: t.bincount(x.indices(4 * N), x.constant(4 * N)),
    "embedding": lambda t, x: t.nn.functional.embedding(x.indices(N), x(4, 4)),
    "embedding_bag": lambda t, x: t.nn.functional.embedding_bag(x.indices(2, N // 2), x(4, 4), mode="mean"),
}

# Each of these is called as (the engine's nn.functional, the maker of inputs).
LAYERS: dict[str, Program] = {
    "batch_norm.rows": lambda F, x: F.batch_norm(x(*TALL), None, None, x(4), x(4), training=True),
    "batch_norm.images": lambda F, x: F.batch_norm(x(*IMAGES, **FAR), None, None, x(4), x(4), training=True),
    "batch_norm.running": lambda F, x: (
        F.batch_norm(x(*IMAGES), mean := x.constant(4), var := x.constant(4), training=True, momentum=1.0),
        mean,
        var,
    ),
    "batch_norm.eval": lambda F, x: F.batch_norm(x(*IMAGES), x.constant(4) / 2, x.constant(4), x(4), x(4)),
    "instance_norm": lambda F, x: F.instance_norm(x(2, 2, 500, 500), weight=x(2), bias=x(2)),
    "group_norm": lambda F, x: F.group_norm(x(2, 4, 250, 500), 2, x(4), x(4)),
    "group_norm.many": lambda F, x: F.group_norm(x(N // 8, 4, 8), 2, x(4), x(4)),
    "layer_norm.wide": lambda F, x: F.layer_norm(x(*WIDE), (N,), x(N), x(N)),
    "layer_norm.tall": lambda F, x: F.layer_norm(x(N // 4, 16), (16,), x(16), x(16)),
    "rms_norm.wide": lambda F, x: F.rms_norm(x(*WIDE), (N,), x(N), 1e-6),
    "rms_norm.tall": lambda F, x: F.rms_norm(x(*TALL), (4,), x(4), 1e-6),
    "local_response_norm": lambda F, x: F.local_response_norm(x(4, 256, 32, 32), 9, alpha=1.0),
    "avg_pool1d": lambda F, x: F.avg_pool1d(x(2, 2, N), N // 50),
    "avg_pool2d": lambda F, x: F.avg_pool2d(x(2, 2, 500, 500), 100),
    "avg_pool3d": lambda F, x: F.avg_pool3d(x(2, 2, 64, 64, 64), 16),
    "lp_pool2d": lambda F, x: F.lp_pool2d(x(2, 2, 500, 500), 2, 50),
    "adaptive_avg_pool1d": lambda F, x: F.adaptive_avg_pool1d(x(2, 2, N), 3),
    "adaptive_avg_pool2d.global": lambda F, x: F.adaptive_avg_pool2d(x(2, 2, 500, 500), 1),
    "adaptive_avg_pool2d.uneven": lambda F, x: F.adaptive_avg_pool2d(x(2, 2, 500, 500), 3),
    "max_pool2d": lambda F, x: F.max_pool2d(x(*IMAGES), 3, 1),
    "interpolate.nearest": lambda F, x: F.interpolate(x(2, 2, 2, 2), (512, 512)),
    "interpolate.bilinear": lambda F, x: F.interpolate(x(2, 2, 2, 2), (512, 512), mode="bilinear"),
    "conv1d": lambda F, x: F.conv1d(x(4, 4, N // 4), x(4, 4, 3), x(4)),
    "conv2d": lambda F, x: F.conv2d(x(*IMAGES), x(4, 4, 3, 3), x(4), padding=1),
    "conv2d.depthwise": lambda F, x: F.conv2d(x(*IMAGES), x(4, 1, 3, 3), x(4), stride=2, groups=4),
    "conv3d": lambda F, x: F.conv3d(x(8, 4, 32, 32, 32), x(2, 4, 2, 2, 2), x(2), stride=2),
    "conv_transpose2d": lambda F, x: F.conv_transpose2d(x(*IMAGES), x(4, 2, 2, 2), x(2)),
    "fold": lambda F, x: F.fold(x(2, 256, 2304), (63, 63), 16),
    "mse_loss": lambda F, x: F.mse_loss(x(*TALL), x(*TALL, low=0.5, high=1)),
    "mse_loss.sum": lambda F, x: F.mse_loss(x(*TALL), x(*TALL), reduction="sum"),
    "l1_loss": lambda F, x: F.l1_loss(x(*TALL), x(*TALL, low=0.5, high=1)),
    "smooth_l1_loss": lambda F, x: F.smooth_l1_loss(x(*TALL), x(*TALL, low=0.5, high=2)),
    "huber_loss": lambda F, x: F.huber_loss(x(*TALL), x(*TALL, low=0.5, high=2)),
    "kl_div": lambda F, x: F.kl_div(-x(*TALL), x(*TALL), reduction="batchmean"),
    "binary_cross_entropy": lambda F, x: F.binary_cross_entropy(x(*TALL), x.constant(*TALL, low=0.5, high=1)),
    "binary_cross_entropy_with_logits": lambda F, x: F.binary_cross_entropy_with_logits(x(*TALL), x(*TALL)),
    "soft_margin_loss": lambda F, x: F.soft_margin_loss(x(*TALL), x.constant(*TALL).sign()),
    "poisson_nll_loss": lambda F, x: F.poisson_nll_loss(x(*TALL), x(*TALL)),
    "gaussian_nll_loss": lambda F, x: F.gaussian_nll_loss(x(*TALL), x(*TALL), x(*TALL)),
    "hinge_embedding_loss": lambda F, x: F.hinge_embedding_loss(x(*TALL), x.constant(*TALL).sign()),
    "margin_ranking_loss": lambda F, x: F.margin_ranking_loss(x(*TALL), x(*TALL), x.constant(*TALL).sign(), margin=1),
    "cosine_embedding_loss": lambda F, x: F.cosine_embedding_loss(x(*WIDE), x(*WIDE), -x.constant(4).sign()),
    "triplet_margin_loss": lambda F, x: F.triplet_margin_loss(x(*TALL), x(*TALL, low=0.5, high=1), x(*TALL, high=0.13)),
    "multi_margin_loss": lambda F, x: F.multi_margin_loss(x(*TALL), x.indices(N)),
    "multilabel_soft_margin_loss": lambda F, x: F.multilabel_soft_margin_loss(x(*TALL), x.constant(*TALL)),
    "nll_loss": lambda F, x: F.nll_loss(x(*TALL), x.indices(N)),
    "nll_loss.weighted": lambda F, x: F.nll_loss(x(*TALL), x.indices(N), x.constant(4)),
    "cross_entropy.tall": lambda F, x: F.cross_entropy(x(*TALL), x.indices(N)),
    "cross_entropy.wide": lambda F, x: F.cross_entropy(x(*WIDE), x.indices(4)),
    "cross_entropy.pixels": lambda F, x: F.cross_entropy(x(*IMAGES), x.indices(64, 64, 64), label_smoothing=0.1),
    "cross_entropy.soft": lambda F, x: F.cross_entropy(x(*TALL), x(*TALL)),
}


def _along(op: Callable[[Any, Any, int], Any], dim: int, t: Any, x: Inputs) -> Any:
    return op(t, x(*(TALL, WIDE)[dim]), dim)


def _functional(layer: Program, t: Any, x: Inputs) -> Any:
    return layer(t.nn.functional, x)


CASES: dict[str, Program] = dict(
    **{
        f"{name}.{variant}": partial(_along, op, dim)
        for name, op in ALONG_A_DIM.items()
        for dim, variant in enumerate(["tall", "wide"])
    },
    **REDUCTIONS,
    **PRODUCTS,
    **BROADCASTS,
    **INDEXING,
    **{name: partial(_functional, layer) for name, layer in LAYERS.items()},
)
