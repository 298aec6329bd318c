"""A quick part of `reference ops --large`, and the faults that it is there to see."""

import numpy as np
import pytest
import torch

import minigrad
from reference.__main__ import main
from reference.samples.judge import judge
from reference.samples.large import entry
from reference.samples.large.inputs import DTYPES, LAYOUTS, Inputs

# A case of each family, in the layout that is hardest for it.
QUICK = {
    "contiguous": "sum.tall sum.constant var.tall softmax.tall einsum.columns add.row linear repeat embedding mse_loss",
    "sliced": "trace embedding_bag mean.all var.all norm.2.tall dot mv nll_loss.weighted",
    "permuted": "mean.channels cumsum.wide corrcoef batch_norm.images layer_norm.wide avg_pool2d conv2d",
    "expanded": "mean.wide mul.row cov as_strided index_add scatter_add scatter_reduce.mean cross_entropy.pixels",
}


@pytest.mark.parametrize(("name", "layout"), [(name, layout) for layout in QUICK for name in QUICK[layout].split()])
def test_large_case(name, layout):
    dtypes = DTYPES if layout == "sliced" or name == "conv2d" else ("float32", "float16")
    report = judge("large", entry(name, [layout], dtypes), minigrad)
    assert report.status == "pass" and report.passed, report.explain()


def test_layouts_are_what_they_say():
    strides = [Inputs(torch, "float32", layout)(3, 2).stride() for layout in LAYOUTS]
    assert strides == [(2, 1), (4, 2), (1, 3), (1, 0)]


def with_mean(value, slope=lambda grad, count: grad / count):
    """The mean of a whole tensor, from the given formulas for an array and for the gradient."""

    class Mean(torch.autograd.Function):
        @staticmethod
        def forward(ctx, x):
            ctx.shape = x.shape
            return torch.tensor(value(x.float().numpy() if x.dtype is torch.bfloat16 else x.numpy()), dtype=x.dtype)

        @staticmethod
        def backward(ctx, grad):
            return slope(grad, ctx.shape.numel()).expand(ctx.shape)

    class Tensor(torch.Tensor):
        def mean(self):
            return Mean.apply(self)

    return {"from_numpy": lambda array: torch.from_numpy(array).as_subclass(Tensor)}


def exact_mean(array):
    return array.mean(dtype=np.float64)


FAULTS = {
    "none": (with_mean(exact_mean), "1 large cases: 1 pass"),
    "running sum": (
        with_mean(lambda a: a.cumsum(dtype=np.float32)[-1] / a.size),
        "float32 contiguous\n    result[0]: mismatch in values",
    ),
    "one layout": (
        with_mean(lambda a: exact_mean(a) * (1 if all(a.strides) else 1.0001)),
        "float32 expanded\n    result[0]",
    ),
    "count in float16": (
        with_mean(exact_mean, lambda grad, count: grad / torch.tensor(count).to(grad.dtype)),
        "float16 contiguous\n    gradient[0]: mismatch in values",
    ),
    "NaN": (with_mean(lambda a: np.nan), "engine:  nan"),
    "crash": (with_mean(lambda a: {}[0]), "raises KeyError"),
}


@pytest.mark.parametrize("fault", FAULTS)
def test_planted_fault_is_caught(fault, alter, capsys):
    changes, phrase = FAULTS[fault]
    alter(changes)
    assert main(["ops", "--large", "--engine", "altered", "mean.all"]) == (fault != "none")
    assert phrase in capsys.readouterr().out
