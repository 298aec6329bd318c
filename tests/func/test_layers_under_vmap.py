"""Each of PyTorch's sample layers gives under `vmap` what a loop gives. Set ALL_SAMPLES=1 to run all their samples."""

import os

import numpy as np
import pytest
import torch

import minigrad
from minigrad.overrides.watcher import map_tensors, tensors_in
from reference.samples.carry import Carrier
from reference.samples.modules import module_db, set_rng_seed

COUNT = 40 if os.environ.get("ALL_SAMPLES") else 2


@pytest.mark.filterwarnings("ignore::UserWarning", "ignore::FutureWarning")
@pytest.mark.parametrize("info", [info for info in module_db if "LinearCross" not in info.name], ids=lambda i: i.name)
def test_results_and_per_sample_gradients(info):
    set_rng_seed(0)
    samples = list(
        info.module_inputs_func(info, device="cpu", dtype=torch.float64, requires_grad=False, training=False)
    )
    for sample in samples[:: 1 + len(samples) // COUNT]:
        carry, built, called = Carrier(minigrad), sample.constructor_input, sample.forward_input
        layer = carry.name(info.name)(*carry(built.args), **carry(built.kwargs)).double().eval()
        arguments = carry([called.args, called.kwargs])
        layer(*arguments[0], **arguments[1])  # a lazy layer learns its shapes
        first = tensors_in(arguments)[0]

        def run(parameters, input):
            args, kwargs = map_tensors(lambda each: input.clone() if each is first else each, arguments)
            minigrad.manual_seed(0)
            results = tensors_in([minigrad.func.functional_call(layer, parameters, tuple(args), kwargs)])
            return results[0].sin().sum(), results

        def both(input):
            parameters = {name: each.detach() for name, each in layer.named_parameters()}
            found = minigrad.func.grad(run, has_aux=True)(parameters, input) if parameters else run({}, input)
            return tensors_in(found)

        inputs = [first, first * 0.875 if first.is_floating_point() else first.flip(0)]
        mapped = minigrad.vmap(both, randomness="same")(minigrad.stack(inputs))
        for got, parts in zip(mapped, zip(*map(both, inputs)), strict=True):
            np.testing.assert_allclose(got.detach().numpy(), minigrad.stack(parts).detach().numpy(), 1e-6, 1e-7)


@pytest.mark.parametrize("name", ["RNN", "GRU", "LSTM"])
@pytest.mark.parametrize("packed", [False, True])
def test_recurrent_layers_in_float32_under_vmap_and_forward_mode(name, packed):
    minigrad.manual_seed(0)
    layer, inputs = getattr(minigrad.nn, name)(2, 3, batch_first=True, bidirectional=True), minigrad.randn(3, 2, 4, 2)

    def run(x):
        if packed:
            return layer(minigrad.nn.utils.rnn.pack_padded_sequence(x, [3, 4], True, False))[0].data
        return layer(x)[0]

    slope = minigrad.func.grad(lambda x: run(x).sin().sum())
    minigrad.testing.assert_close(minigrad.vmap(slope)(inputs), minigrad.stack([slope(x) for x in inputs]))
    minigrad.testing.assert_close(minigrad.func.jacfwd(run)(inputs[0]), minigrad.func.jacrev(run)(inputs[0]))
