"""The strides of results and of gradients, for every op that has a rule of its own and every kind of input."""

import numpy as np
import pytest
import torch as pytorch

import minigrad


def noise(t, *shape):
    return t.from_numpy(np.random.default_rng(0).normal(size=shape).astype("f"))


def last(t, batch, channels, *pixels):
    return noise(t, batch, *pixels, channels).movedim(-1, 1)


def last_format(t, x):
    return t.channels_last if x.ndim == 4 else t.channels_last_3d


# Each makes a batch of images with 4 channels, or with 1, from the sizes of its pixels' dims.
LAYOUTS = {
    "contiguous": lambda t, s: noise(t, 2, 4, *s),
    "last": lambda t, s: last(t, 2, 4, *s),
    "last_with_gaps": lambda t, s: last(t, 2, 6, *s[:-1], 2 * s[-1])[:, 1:5, ..., ::2],
    "gaps": lambda t, s: noise(t, 2, 8, *s)[:, ::2],
    "transposed": lambda t, s: noise(t, 2, 4, *s[::-1]).permute(0, 1, *range(len(s) + 1, 1, -1)),
    "channels_first": lambda t, s: noise(t, 4, 2, *s).transpose(0, 1),
    "expanded_batch": lambda t, s: last(t, 1, 4, *s).expand(2, 4, *s),
    "expanded_channels": lambda t, s: last(t, 2, 1, *s).expand(2, 4, *s),
    "one_sample_last": lambda t, s: last(t, 1, 4, *s),
    "one_image_unsqueezed": lambda t, s: noise(t, *s, 4).movedim(-1, 0).unsqueeze(0),
    "one_image_indexed": lambda t, s: noise(t, *s, 4).movedim(-1, 0)[None],
    "grey": lambda t, s: noise(t, 2, *s).unsqueeze(1),
    "grey_last": lambda t, s: noise(t, 2, *s).unsqueeze(-1).movedim(-1, 1),
    "one_row_last": lambda t, s: last(t, 2, 4, 1, *s[1:]),
    "one_pixel_last": lambda t, s: last(t, 2, 4, *[1] * len(s)),
    "double_last": lambda t, s: last(t, 2, 4, *s).double(),
}
PIXELS = {1: (6,), 2: (4, 6), 3: (4, 2, 6)}


def ranked(t, name, x):
    return getattr(t.nn.functional, f"{name}{x.ndim - 2}d")


def convolve(t, x, make=noise, name="conv", groups=1, **options):
    channels = (6, x.shape[1] // groups) if name == "conv" else (x.shape[1], 3)
    weight = make(t, *channels, *[2] * (x.ndim - 2)).to(x.dtype).requires_grad_()
    result = ranked(t, name, x)(x, weight, padding=int(name == "conv"), groups=groups, **options)
    return result, t.autograd.grad(result, weight, t.ones_like(result), retain_graph=True)[0]


def resized(mode, **options):
    def resize(t, x):
        name = ["linear", "bilinear", "trilinear"][x.ndim - 3] if mode == "linear" else mode
        return t.nn.functional.interpolate(x, scale_factor=1.5, mode=name, **options)

    return resize


def padded(mode, amount=1):
    return lambda t, x: t.nn.functional.pad(x, (amount, 0) * (x.ndim - 2), mode)


def batch_norm(t, x, training):
    mean, variance = x.new_zeros(x.shape[1]), x.new_ones(x.shape[1])
    return t.nn.functional.batch_norm(x, mean, variance, training=training)


def unpool(t, x):
    indices = t.arange(x[0, 0].numel()).view(x.shape[2:]).expand(x.shape).contiguous()
    return ranked(t, "max_unpool", x)(x, indices, 2)


OPS = {
    "conv": convolve,
    "conv_weight_last": lambda t, x: convolve(t, x, last),
    "conv_groups": lambda t, x: convolve(t, x, groups=2),
    "conv_dilated": lambda t, x: convolve(t, x, dilation=2),
    "conv_unbatched": lambda t, x: ranked(t, "conv", x)(x[0], x.new_ones(3, x.shape[1], *[2] * (x.ndim - 2))),
    "conv_transpose": lambda t, x: convolve(t, x, name="conv_transpose", stride=2),
    "conv_transpose_weight_last": lambda t, x: convolve(t, x, last, "conv_transpose"),
    "conv_transpose_groups": lambda t, x: convolve(t, x, name="conv_transpose", groups=2),
    "max_pool": lambda t, x: ranked(t, "max_pool", x)(x, 2, 1, 1, return_indices=True),
    "max_pool_constant": lambda t, x: ranked(t, "max_pool", x)(x.detach(), 2, 1, 1),
    "max_pool_unbatched": lambda t, x: ranked(t, "max_pool", x)(x[0], 2, 1, 1),
    "max_unpool": unpool,
    "avg_pool": lambda t, x: ranked(t, "avg_pool", x)(x, 2, 1, 1),
    "avg_pool_unbatched": lambda t, x: ranked(t, "avg_pool", x)(x[0], 2, 1, 1),
    "lp_pool": lambda t, x: ranked(t, "lp_pool", x)(x, 2, 2, 1),
    "adaptive_avg_pool": lambda t, x: ranked(t, "adaptive_avg_pool", x)(x, 3),
    "global_avg_pool": lambda t, x: ranked(t, "adaptive_avg_pool", x)(x, 1),
    "adaptive_max_pool": lambda t, x: ranked(t, "adaptive_max_pool", x)(x, 3, True),
    "batch_norm": lambda t, x: batch_norm(t, x, True),
    "batch_norm_eval": lambda t, x: batch_norm(t, x, False),
    "group_norm": lambda t, x: t.nn.functional.group_norm(x, 1),
    "instance_norm": lambda t, x: t.nn.functional.instance_norm(x),
    "layer_norm": lambda t, x: t.nn.functional.layer_norm(x, x.shape[1:]),
    "rms_norm": lambda t, x: t.nn.functional.rms_norm(x, x.shape[1:]),
    "local_response_norm": lambda t, x: t.nn.functional.local_response_norm(x, 2),
    **{mode: resized(mode) for mode in ("nearest", "nearest-exact", "linear", "bicubic", "area")},
    "antialiased": resized("linear", antialias=True),
    **{f"pad_{mode}": padded(mode) for mode in ("constant", "reflect", "replicate", "circular")},
    "crop": padded("constant", -1),
    "pixel_shuffle": lambda t, x: t.nn.functional.pixel_shuffle(x, 2),
    "pixel_unshuffle": lambda t, x: t.nn.functional.pixel_unshuffle(x, 2),
    "channel_shuffle": lambda t, x: t.nn.functional.channel_shuffle(x, 2),
    "unfold": lambda t, x: t.nn.functional.unfold(x, 2),
    "grid_sample": lambda t, x: t.nn.functional.grid_sample(
        x, noise(t, len(x), *[3] * (x.ndim - 2), x.ndim - 2).to(x.dtype), align_corners=True
    ),
    "dropout": lambda t, x: t.nn.functional.dropout(x),
    "alpha_dropout": lambda t, x: t.nn.functional.alpha_dropout(x, training=True),
    "channel_dropout": lambda t, x: ranked(t, "dropout", x)(x),
    "cat": lambda t, x: (t.cat([x, x], 1), t.cat([x, x]), t.cat([x], -1), t.cat([x, x.double()], 2)),
    "cat_mixed": lambda t, x: (t.cat([x, x.contiguous()], 1), t.cat([t.tensor([]), x]), t.cat([x, x[:0]])),
    "stack": lambda t, x: tuple(t.stack([x, x], dim) for dim in range(x.ndim + 1)),
    "flip": lambda t, x: (x.flip(1, 2), x.rot90(1, (1, 2)), x.rot90(2, (0, 2)), x.rot90(0)),
    "roll": lambda t, x: (x.roll(1, 2), x.roll((1, 2), (0, 1)), x.roll(3), x.roll(0, 1)),
    "repeat": lambda t, x: (x.tile(2), x.repeat_interleave(2, 1)),
    "copies": lambda t, x: (x.clone(), x.half(), x.byte(), x.to(copy=True), t.tensor(x.detach().numpy())),
    "likes": lambda t, x: (t.zeros_like(x), t.full_like(x, 2), t.rand_like(x), t.randn_like(x), t.randint_like(x, 9)),
    "draws": lambda t, x: tuple(getattr(x.detach().clone(), name)() for name in ("uniform_", "normal_", "bernoulli_")),
    "normal": lambda t, x: (t.normal(x, 1.0), t.normal(1.0, x.abs()), t.normal(x, x.abs())),
    "fill": lambda t, x: t.fill(x, 2),
    "views": lambda t, x: (x.unsqueeze(2), x.unsqueeze(-1), x.squeeze(), x.flatten(2), x.reshape(len(x), -1)),
}
WITH_FORMAT = {
    "contiguous": lambda t, x, format: x.contiguous(memory_format=format),
    "to": lambda t, x, format: x.to(memory_format=format),
    "double": lambda t, x, format: x.double(memory_format=format),
    "clone": lambda t, x, format: x.clone(memory_format=format),
    "rand_like": lambda t, x, format: t.rand_like(x, memory_format=format),
    "randn_like": lambda t, x, format: t.randn_like(x, memory_format=format),
    "empty": lambda t, x, format: t.empty(x.shape, memory_format=format).zero_(),
    "resize_": lambda t, x, format: t.arange(x.numel()).resize_(x.shape, memory_format=format),
    "resize_as_": lambda t, x, format: t.arange(x.numel()).resize_as_(x, memory_format=format),
}
for name, call in WITH_FORMAT.items():
    for format in "contiguous_format", "preserve_format", "channels_last", "channels_last_3d":
        OPS[f"{name}-{format}"] = lambda t, x, call=call, format=format: call(t, x, getattr(t, format))


# Their layouts come from elementwise ops and sums, which keep only the order of the dims that are longer than 1.
COMPOSITE = {
    "lp_pool",
    "rms_norm",
    "local_response_norm",
    "dropout",
    "alpha_dropout",
    "channel_dropout",
    "repeat",
    "normal",
}
# PyTorch refuses some formats of the input or of the gradient here.
ROW_ORDER_ONLY = {("pixel_shuffle", 3), ("pixel_unshuffle", 3), ("max_pool_unbatched", 3)}


def layout_of(t, x):
    """The strides that place elements, and the formats that the tensor is in."""
    steps = [step for size, step in zip(x.shape, x.stride()) if size > 1]
    formats = [x.is_contiguous(memory_format=format) for format in (t.channels_last, t.channels_last_3d)]
    return (steps, *formats) if x.numel() else None


def observed(t, op, layout, rank, in_row_order=False):
    """The layouts and values of an op's results, and of the gradients for two layouts of the first result's."""
    t.manual_seed(0)
    prepare = t.Tensor.contiguous if in_row_order else lambda x: x
    x = prepare(LAYOUTS[layout](t, PIXELS[rank])).requires_grad_()
    try:
        results = OPS[op](t, x)
    except (RuntimeError, ValueError):
        return {"refused": True}, []
    results = results if isinstance(results, tuple) else (results,)
    first, seen, grads = results[0], dict(enumerate(results)), {}
    if first.requires_grad and first is not x:
        for make in (noise,) if (op, rank) in ROW_ORDER_ONLY else (noise, last):
            grad = prepare(make(t, *first.shape).to(first.dtype))
            (grads[make.__name__],) = t.autograd.grad(first, x, grad, retain_graph=True)
    values = [each.detach().numpy() for each in (seen | grads).values()]
    if op not in COMPOSITE:
        seen |= grads
        if first.ndim in (4, 5):  # what follows from the strides of dims of size 1
            seen["next"] = t.cat([first, first], 1)
    return {name: layout_of(t, each) for name, each in seen.items()} | {"same": first is x}, values


def is_comparable(op, layout, rank):
    if op.startswith("pixel") and rank == 3:
        return "last" not in layout
    return (op, layout, rank) != ("lp_pool", "one_sample_last", 1)


@pytest.mark.parametrize("op", OPS)
def test_layouts_and_values(op):
    for rank in PIXELS:
        for layout in filter(lambda layout: is_comparable(op, layout, rank), LAYOUTS):
            (ours, values), (theirs, expected) = (observed(t, op, layout, rank) for t in (minigrad, pytorch))
            if op.startswith(("batch_norm", "instance_norm")) and layout.startswith(("one_image", "one_sample")):
                # For a single sample PyTorch can misread the gradient's format, so it is asked in row order.
                expected = observed(pytorch, op, layout, rank, in_row_order=True)[1]
                ours.pop("last", None), theirs.pop("last", None)
            assert ours == theirs, (layout, rank)
            for value, wanted in zip(values, expected, strict=True):
                np.testing.assert_allclose(value, wanted, rtol=1e-4, atol=1e-4, err_msg=f"{layout} {rank}")
