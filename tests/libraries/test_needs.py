"""What the libraries need of minigrad, tested without them."""

import io

import pytest
import torch

import minigrad
from minigrad.compat import names

FILTERS = ("bilinear", False), ("bilinear", True), ("bicubic", False), ("bicubic", True), ("lanczos", True)


@pytest.mark.parametrize(("mode", "antialias"), FILTERS)
def test_resized_bytes_are_exact(mode, antialias):
    torch.manual_seed(0)
    for case in range(40):
        height, width, *size = torch.randint(1, 60, (4,)).tolist()
        image = torch.randint(256, (2, height, width, 1 + case % 5), dtype=torch.uint8).permute(0, 3, 1, 2)
        image = image.contiguous() if case % 2 else image
        options = {"mode": mode, "antialias": antialias, "align_corners": case % 3 == 0 and not antialias}
        options |= {"size": size} if case % 4 else {"scale_factor": 1 + size[0] / 23}
        ours = minigrad.nn.functional.interpolate(minigrad.from_numpy(image.numpy()), **options)
        assert ours.tolist() == torch.nn.functional.interpolate(image, **options).tolist(), (image.shape, options)


def test_lanczos_on_floats():
    def resize(engine):
        engine.manual_seed(0)
        image = engine.rand(1, 2, 9, 20, dtype=engine.float64, requires_grad=True)
        result = engine.nn.functional.interpolate(image, (13, 6), mode="lanczos", antialias=True)
        result.square().sum().backward()
        return result.flatten().tolist() + image.grad.flatten().tolist(), type(result.grad_fn).__name__

    (ours, our_node), (theirs, their_node) = resize(minigrad), resize(torch)
    assert ours == pytest.approx(theirs, abs=1e-12) and our_node == their_node


@pytest.mark.parametrize("name", [name for name in names.MODULES["minigrad"] if name.startswith("_foreach_")])
def test_for_each(name):
    def call(engine):
        first, second = ([engine.tensor([0.5, 2.0]) + k, engine.tensor([3.0]) / k] for k in (1, 2))
        method = name.removeprefix("_foreach_").rstrip("_")
        unary = method in "abs exp neg norm reciprocal sign sqrt zero".split()
        more = (
            [] if unary else [second, second, [2, 3]] if "addc" in method else [second, 0.3][: 1 + (method == "lerp")]
        )
        return [value for each in [*getattr(engine, name)(first, *more), *first] for value in each.flatten().tolist()]

    assert call(minigrad) == pytest.approx(call(torch))


@pytest.mark.parametrize("other", ["2.2", "2.13", "2.13.0", "2.13.1", "10.0", "1.12.0a0", (2, 2), (2, 13), (3,)])
def test_the_version_compares_as_one(other):
    ours, theirs = ([v < other, v <= other, v > other, v >= other] for v in (minigrad.__version__, torch.__version__))
    assert ours == theirs


def test_the_version_is_saved_as_text():
    minigrad.save({"version": minigrad.__version__}, file := io.BytesIO())
    assert torch.load(io.BytesIO(file.getvalue())) == {"version": "2.13.0+minigrad"}


@pytest.mark.parametrize("name", ["float8_e4m3fn", "float8_e5m2"])
def test_float8_has_limits_and_no_tensors(name):
    assert repr(minigrad.finfo(getattr(minigrad, name))) == repr(torch.finfo(getattr(torch, name)))
    with pytest.raises(NotImplementedError, match=name):
        minigrad.ones(1).to(getattr(minigrad, name))


@pytest.mark.parametrize("engine", [minigrad, torch])
def test_checks_raise(engine):
    engine._assert(engine.tensor(True), "unused"), engine._check(True)
    with pytest.raises(AssertionError, match="why"):
        engine._assert(False, "why")
    with pytest.raises(ValueError, match="why"):
        engine._check_tensor_all_with(ValueError, engine.tensor([True, False]), lambda: "why")


@pytest.mark.parametrize("engine", [minigrad, torch])
def test_a_custom_op_has_the_derivative_that_it_is_given(engine):
    schema = "(Tensor x, float k) -> Tensor"
    op = engine.library.custom_op("tested::scale", lambda x, k: x * k, mutates_args=(), schema=schema)
    x = engine.ones(2, requires_grad=True)
    with pytest.raises(RuntimeError, match="no autograd formula"):
        op(x, 3.0).sum().backward()
    engine.library.register_autograd(
        "tested::scale",
        lambda ctx, grad: (grad * ctx.k * 10, None),
        setup_context=lambda ctx, inputs, output: setattr(ctx, "k", inputs[1]),
    )
    y = engine.ops.tested.scale(x, k=3.0)
    y.sum().backward()
    assert (y.tolist(), x.grad.tolist()) == ([3, 3], [30, 30])
    assert type(y.grad_fn).__name__ == "GeneratedBackwardFor_tested_scale_defaultBackward"


def test_a_checkpoint_loads_onto_the_meta_device():
    torch.save({"w": torch.ones(2, 3).half().t()}, file := io.BytesIO())
    ours, theirs = (engine.load(io.BytesIO(file.getvalue()), "meta")["w"] for engine in (minigrad, torch))
    assert (repr(ours), ours.stride()) == (repr(theirs), theirs.stride())
