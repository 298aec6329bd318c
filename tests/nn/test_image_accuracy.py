"""Image layers at real sizes: in any layout, float32 stays close to PyTorch's answer in float64."""

import numpy as np
import pytest
import torch as pytorch

import minigrad
from reference.testing import assert_same


def tracked(name, **options):
    def run(F, x, w, b):
        mean, variance = x.new_zeros(x.shape[1]), x.new_ones(x.shape[1])
        return getattr(F, name)(x, mean, variance, w, b, momentum=1.0, **options), mean, variance

    return run


IMAGES, TABLE = (32, 3, 64, 64), (200_000, 3)
# The shapes of the input, the weight and the bias, and the layer.
LAYERS = {
    "batch_norm": ([IMAGES, 3, 3], tracked("batch_norm", training=True)),
    "batch_norm_of_a_table": ([TABLE, 3, 3], tracked("batch_norm", training=True)),
    "batch_norm_eval": ([IMAGES, 3, 3], tracked("batch_norm")),
    "instance_norm": ([(2, 3, 256, 256), 3, 3], tracked("instance_norm")),
    "group_norm": ([(2, 4, 256, 256), 4, 4], lambda F, x, w, b: F.group_norm(x, 2, w, b)),
    "layer_norm_of_many_rows": ([(20_000, 24), 24, 24], lambda F, x, w, b: F.layer_norm(x, (24,), w, b)),
    "layer_norm_of_long_rows": ([(2, 200_000), 200_000], lambda F, x, w: F.layer_norm(x, w.shape, w)),
    "rms_norm": ([(2, 200_000), 200_000], lambda F, x, w: F.rms_norm(x, w.shape, w)),
    "conv2d": ([IMAGES, (4, 3, 3, 3), 4], lambda F, x, w, b: F.conv2d(x, w, b)),
    "conv2d_depthwise": ([IMAGES, (3, 1, 3, 3), 3], lambda F, x, w, b: F.conv2d(x, w, b, groups=3)),
    "conv1d_of_many_samples": ([(1500, 1, 260), (2, 1, 3), 2], lambda F, x, w, b: F.conv1d(x, w, b)),
    "conv1d_to_one_channel": ([(1, 1, 400_000), (1, 1, 3), 1], lambda F, x, w, b: F.conv1d(x, w, b)),
    "conv1d_of_short_samples": ([(50_000, 1, 8), (1, 1, 1), 1], lambda F, x, w, b: F.conv1d(x, w, b)),
    "conv_transpose2d": ([IMAGES, (3, 2, 2, 2), 2], lambda F, x, w, b: F.conv_transpose2d(x, w, b, 2)),
    "global_pool": ([(1, 3, 400, 400)], lambda F, x: F.adaptive_avg_pool2d(x, 1)),
    "adaptive_pool": ([(1, 3, 400, 400)], lambda F, x: F.adaptive_avg_pool2d(x, 3)),
    "long_average": ([(1, 2, 200_000)], lambda F, x: F.avg_pool1d(x, 50_000)),
    "long_adaptive_average": ([(1, 2, 200_000)], lambda F, x: F.adaptive_avg_pool1d(x, 3)),
    "enlarged": ([(1, 2, 2, 2)], lambda F, x: F.interpolate(x, 400, mode="bilinear")),
    "antialiased": ([(1, 2, 400, 400)], lambda F, x: F.interpolate(x, 3, mode="bilinear", antialias=True)),
}


def results(t, name, channels_last, dtype):
    """The layer's results, and the gradients of all its arguments. The input is far from zero."""
    (shapes, layer), draw = LAYERS[name], np.random.default_rng(0).uniform
    x, *others = (draw(1, 2, shape).astype("f").astype(dtype) for shape in shapes)
    x = (x + 1000).astype("f").astype(dtype)
    if channels_last:
        x = np.moveaxis(np.moveaxis(x, 1, -1).copy(), -1, 1)
    leaves = [t.from_numpy(each).requires_grad_() for each in (x, *others)]
    outputs = layer(t.nn.functional, *leaves)
    outputs = outputs if isinstance(outputs, tuple) else (outputs,)
    outputs[0].backward(t.from_numpy(draw(0, 1, outputs[0].shape).astype("f").astype(dtype)))
    return [each.detach().numpy() for each in (*outputs, *[leaf.grad for leaf in leaves])]


@pytest.mark.parametrize("name", LAYERS)
def test_within_a_few_roundings(name):
    exact = results(pytorch, name, False, "d")
    for channels_last in False, True:
        for ours, wanted in zip(results(minigrad, name, channels_last, "f"), exact, strict=True):
            # A weight's gradient in a norm adds terms of both signs, which leaves less of it than of their rounding.
            allowed = 1e-4 if "norm" in name and wanted.size <= 4 else 2e-6
            assert abs(ours - wanted).max() <= allowed * abs(wanted).max()


def test_large_windows_of_max_pooling():
    image = np.random.default_rng(0).integers(0, 50, (2, 2, 150, 160)).astype("f")  # with many ties
    image[0, 0, 5:7, 5:7] = np.nan

    def pool(t):
        x = t.from_numpy(image).requires_grad_()
        result, indices = t.nn.functional.max_pool2d(x, (11, 13), 1, 5, return_indices=True)
        return (
            result,
            indices,
            t.autograd.grad(result, x, indices.float()),
            t.nn.functional.max_pool2d(x.detach(), 12, 1),
        )

    assert_same(pool)


def test_constant_rows_normalise_to_zero():
    assert not minigrad.nn.functional.layer_norm(minigrad.full((2, 777), 1000.1), (777,)).any()


@pytest.mark.parametrize("mode", ["bilinear", "bicubic"])
def test_antialiasing_to_one_column_is_that_to_one_row_transposed(mode):
    """PyTorch repeats its first pixel down a single column, but is right along a single row."""
    image = np.arange(20.0).reshape(1, 1, 4, 5) ** 2
    column = minigrad.nn.functional.interpolate(minigrad.tensor(image), (3, 1), mode=mode, antialias=True)
    row = pytorch.nn.functional.interpolate(pytorch.tensor(image).mT, (1, 3), mode=mode, antialias=True)
    np.testing.assert_allclose(column.numpy(), row.mT.numpy(), rtol=1e-12)
