"""PyTorch's op samples under `vmap`, in forward mode and on the meta device: each is right, or refused by name.

Right means equal to a loop over the samples, or to the Jacobian of reverse mode, which the parity tests prove. Each op
runs one of its samples here; `make test-samples` runs them all.
"""

import itertools
import os
import re

import numpy as np
import pytest
import torch

import minigrad
from minigrad.autograd import forward_ad
from minigrad.overrides.watcher import map_tensors, tensors_in
from reference.core.observe import tensor_values
from reference.samples.carry import Carrier, Missing
from reference.samples.ops import _forms, op_db, set_rng_seed

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning", "ignore::FutureWarning")
REFUSALS = (
    "minigrad does not support|Batch norm got|one_hot|cannot be called on meta tensors"
    "|vmap: (We do not support|It looks like|called random|Batching rule|inplace)"
)
NAMES_A_DEVICE = re.compile("_like$|^new_|space$|^to$")
ALL = bool(os.environ.get("ALL_SAMPLES"))
OPS = [op for op in op_db if torch.float64 in op.supported_dtypes("cpu") and not op.has_nondeterministic_output]


def written_out(call, arguments, in_place):
    names, scope = [], {"call": call}

    def spell(value):
        if isinstance(value, minigrad.Tensor):
            names.append(f"x{len(names)}")
            return names[-1]
        if isinstance(value, list | tuple) and tensors_in(value):
            return f"{type(value).__name__}([{', '.join(map(spell, value))}])"
        scope[name := f"c{len(scope)}"] = value
        return name

    first, args, kwargs = arguments
    given = [spell(first) + ".clone()" * in_place, *map(spell, args), *[f"{k}={spell(v)}" for k, v in kwargs.items()]]
    return eval(f"lambda {', '.join(names)}: call({', '.join(given)})", scope)


def samples(op, plain=False):
    """For each sample that minigrad runs: a function of its tensors, and those."""
    set_rng_seed(0)
    drawn = list(op.sample_inputs_func(op, "cpu", torch.float64, False))
    for sample, form in itertools.product(drawn if ALL else drawn[len(drawn) // 2 :][:1], _forms(op)):
        try:
            carry = Carrier(minigrad)
            call, arguments = form.on(carry), carry([sample.input, sample.args, sample.kwargs])

            def function(*tensors, call=call, arguments=arguments, sample=sample, form=form):
                given = iter(tensors)
                first, args, kwargs = map_tensors(lambda _: next(given), arguments)
                minigrad.manual_seed(0)
                result = call(first.clone() if form.in_place else first, *args, **kwargs)
                return tensors_in(sample.output_process_fn_grad(result))

            tensors = tensors_in(arguments)
            if plain:  # as a user would write it, with nothing but the op and its other arguments in reach
                function = written_out(getattr(call, "unguarded", call), arguments, form.in_place)
            if tensors and tensors_in(function(*[tensor.clone() for tensor in tensors])):
                yield function, tensors
        except (Missing, NotImplementedError, RuntimeError, TypeError, AttributeError):
            continue  # the parity run judges these


def assert_close(got, wanted):
    assert [(each.shape, each.dtype) for each in got] == [(each.shape, each.dtype) for each in wanted]
    for ours, theirs in zip(got, wanted):
        np.testing.assert_allclose(tensor_values(ours), tensor_values(theirs), 1e-6, 1e-7)


def attempt(call):
    try:
        return call()
    except RuntimeError as error:
        if not re.search(REFUSALS, str(error)):
            raise


def wave(like, phase):
    return minigrad.arange(like.numel(), dtype=like.dtype).mul(1.7).add(phase).cos().view(like.shape)


@pytest.mark.parametrize("op", OPS, ids=lambda op: op.full_name)
def test_vmap(op):
    for function, tensors in samples(op):
        for chosen in {(True,) * len(tensors), *[tuple(each is one for each in tensors) for one in tensors[:3]]}:
            pairs = [
                (t.clone(), t * 0.875 if on and t.is_floating_point() else t.clone()) for t, on in zip(tensors, chosen)
            ]
            try:
                looped = [function(*[pair[index].clone() for pair in pairs]) for index in range(2)]
                wanted = [minigrad.stack(parts) for parts in zip(*looped, strict=True)]
            except (RuntimeError, ValueError):
                continue  # the second sample is not valid, or has another shape
            inputs = [minigrad.stack(pair) if on else pair[0] for pair, on in zip(pairs, chosen)]
            got = attempt(lambda: minigrad.vmap(function, tuple(0 if on else None for on in chosen))(*inputs))
            if got is not None:
                assert_close(got, wanted)


@pytest.mark.parametrize("op", [op for op in OPS if op.supports_autograd], ids=lambda op: op.full_name)
def test_forward_mode_and_batched_gradients(op):
    """Forward mode is reverse mode transposed: u·(J t) = (uᵀJ)·t."""
    for function, tensors in samples(op):
        moving = [tensor.is_floating_point() for tensor in tensors]
        try:
            leaves = [tensor.clone().requires_grad_(on) for tensor, on in zip(tensors, moving)]
            results = function(*leaves)
            outputs, inputs = ([each for each in group if each.requires_grad] for group in (results, leaves))
            seeds = [[wave(output, phase) for output in outputs] for phase in (0, 1)]
            pulled = [minigrad.autograd.grad(outputs, inputs, seed, True, materialize_grads=True) for seed in seeds]
        except (RuntimeError, ValueError):
            continue
        stacked = [minigrad.stack(parts) for parts in zip(*seeds)]
        got = attempt(
            lambda: minigrad.autograd.grad(outputs, inputs, stacked, is_grads_batched=True, materialize_grads=True)
        )
        if got is not None:
            assert_close(got, [minigrad.stack(parts) for parts in zip(*pulled)])
        with forward_ad.dual_level():
            duals = [forward_ad.make_dual(t.clone(), wave(t, 2)) if on else t for t, on in zip(tensors, moving)]
            moved = attempt(lambda: [each for each, own in zip(function(*duals), results) if own.requires_grad])
            if moved is None:
                continue
            assert not any(each.requires_grad for each in moved)
            forward = sum((u * forward_ad.unpack_dual(each).tangent).sum() for u, each in zip(seeds[0], moved))
        reverse = sum((slope * wave(slope, 2)).sum() for slope in pulled[0])
        if op.name == "nn.functional.embedding":  # whose options bend the gradient on purpose, and not the tangent
            reverse = (seeds[0][0] * wave(inputs[0], 2)[tensors[1]]).sum()
        if reverse.isfinite() and all(each.isfinite().all() for each in outputs):
            rounding = 100 * max(minigrad.finfo(each.dtype).eps for each in (*outputs, *inputs)) + 1e-9
            np.testing.assert_allclose(forward.item(), reverse.item(), rounding, rounding)


def outline(tensor):
    strides = [step for size, step in zip(tensor.shape, tensor.stride()) if size > 1 and tensor.numel()]
    return tensor.shape, tensor.dtype, strides, type(tensor.grad_fn).__name__


# Not those whose samples ask for the CPU.
@pytest.mark.parametrize("op", [op for op in OPS if not NAMES_A_DEVICE.search(op.name)], ids=lambda op: op.full_name)
def test_meta_device(op):
    """The results and gradients are like those on the CPU."""
    for function, tensors in samples(op):
        leaves = [each.clone().requires_grad_(each.is_floating_point() and op.supports_autograd) for each in tensors]
        blanks = [each.detach().to("meta").requires_grad_(each.requires_grad) for each in leaves]
        try:
            wanted = function(*leaves)
        except RuntimeError:
            continue
        got = attempt(lambda: function(*blanks))
        if got is not None:
            assert all(each.is_meta for each in got) and [*map(outline, got)] == [*map(outline, wanted)]
            if total := [each.sum() for each in got if each.requires_grad]:
                sum(total).backward()
                found = [(each, each.grad) for each in blanks if each.grad is not None]
                assert found and all(grad.is_meta and grad.shape == each.shape for each, grad in found)
