"""Engines with one planted fault each: ``import tests.faulty.swapped_subtraction as torch``.

Each is a private copy of minigrad, compiled from its source under the new name, so the real one stays whole. The
names work wherever a module name does, as in ``python -m reference grade --engine tests.faulty.silent_float64``.
"""

import importlib
import importlib.util
import re
import sys
from collections.abc import Callable
from importlib.machinery import SourceFileLoader
from pathlib import Path
from typing import NamedTuple

import numpy as np

SOURCE = Path(importlib.util.find_spec("minigrad").origin).parent
__path__ = []  # lets this module have submodules


class Fault(NamedTuple):
    case: str  # what `grade` calls it
    plant: Callable = lambda torch: None
    edit: tuple[str, str, str] | None = None  # a file of minigrad, a pattern in it, and its replacement
    node: str | None = None  # the backward node at fault


def method(path, make):
    """Replace an attribute, such as "Tensor.view", by ``make(original)``."""

    def plant(torch):
        *owners, name = path.split(".")
        owner = torch
        for part in owners:
            owner = getattr(owner, part)
        setattr(owner, name, make(getattr(owner, name)))

    return plant


def derivative(case, node, change):
    """A node whose gradients become ``change(gradients, grad, *saved)``."""

    def plant(torch):
        kinds = [importlib.import_module(f"{torch.__name__}.core.graph").Node]
        for kind in kinds:
            kinds.extend(kind.__subclasses__())
        kind = next(kind for kind in kinds if kind.__name__ == node)
        right = kind.backward
        kind.backward = lambda self, xp, grad, needs, *saved: change(right(self, xp, grad, needs, *saved), grad, *saved)

    return Fault(case, plant, node=node)


def scaled(factor, position=0):
    return lambda grads, *_: [
        grad * factor if index == position and grad is not None else grad for index, grad in enumerate(grads)
    ]


def first_winner_takes_all(grads, grad, *_):
    shares = grads[0].reshape(-1)
    if not isinstance(shares, np.ndarray):
        return grads
    return ((grad * (np.arange(shares.size) == np.argmax(shares != 0))).reshape(grads[0].shape),)


def slope_one_at_zero(grads, grad, result):
    return (grads[0] + grad * (result == 0),)


def detach_does_nothing(torch):
    detach, numpy = torch.Tensor.detach, torch.Tensor.numpy
    torch.Tensor.detach = lambda x: x
    torch.Tensor.numpy = lambda x, **options: numpy(detach(x))


def zero_grad_does_nothing(torch):
    for path in ("optim.Optimizer.zero_grad", "nn.Module.zero_grad"):
        method(path, lambda _: lambda self, set_to_none=True: None)(torch)


def no_grad_does_nothing(torch):
    class no_grad(torch.no_grad):
        def __enter__(self):
            pass

        def __exit__(self, *error):
            pass

    torch.no_grad = no_grad


def with_defaults(**defaults):
    return lambda function: lambda *args, **options: function(*args, **defaults | options)


def without(*ignored):
    return lambda function: (
        lambda *args, **options: function(
            *args, **{name: value for name, value in options.items() if name not in ignored}
        )
    )


FAULTS = {
    "swapped_subtraction": Fault("reflected subtraction", method("Tensor.__rsub__", lambda _: lambda x, n: x - n)),
    "swapped_division": Fault("reflected division", method("Tensor.__rtruediv__", lambda _: lambda x, n: x / n)),
    "wrong_exponent_gradient": derivative("tensor exponent", "PowBackward1", scaled(0.5, position=1)),
    "overwritten_gradients": Fault(
        "a value used twice",
        edit=("core/backward.py", r"held \+ grad", "grad"),
    ),
    "overwritten_between_passes": Fault(
        "accumulating over two passes", edit=("core/graph.py", r"held, data = tensor\._grad", "held, data = None")
    ),
    "missing_unbroadcast": Fault(
        "broadcasting",
        edit=(
            "core/conform.py",
            r"xp\.sum\(grad, .*dims.*, True\)",
            "grad[tuple(slice(1 if d in dims else None) for d in range(grad.ndim))]",
        ),
    ),
    "wrong_tie_in_max": derivative("ties in max", "MaxBackward1", first_winner_takes_all),
    "silent_float64": Fault("default dtype", lambda torch: torch.set_default_dtype(torch.float64)),
    "float64_mean": Fault(
        "mean", method("Tensor.mean", lambda mean: lambda x, *dims, **kw: mean(x, *dims, **kw).double())
    ),
    "view_that_copies": Fault(
        "a view shares memory", method("Tensor.view", lambda view: lambda x, *shape: view(x, *shape).clone())
    ),
    "idle_zero_grad": Fault("zero_grad", zero_grad_does_nothing),
    "tanh_gradient_off_by_one_percent": derivative("tanh", "TanhBackward0", scaled(1.01)),
    "cos_gradient_sign": derivative("cos", "CosBackward0", scaled(-1)),
    "leaking_relu_gradient": derivative("relu", "ReluBackward0", slope_one_at_zero),
    "mean_gradient_doubled": derivative("mean", "MeanBackward1", scaled(2)),
    "softmax_gradient_diagonal_only": derivative(
        "softmax", "SoftmaxBackward0", lambda grads, grad, *saved: (grad * (p := max(saved, key=np.ndim)) * (1 - p),)
    ),
    "matmul_gradient_halved": derivative("matmul", "MmBackward0", scaled(0.5, position=1)),
    "wrong_second_derivative": derivative("tanh", "TanhBackwardBackward0", scaled(0, position=1)),
    "detach_keeps_the_graph": Fault("detach", detach_does_nothing),
    "idle_no_grad": Fault("no_grad", no_grad_does_nothing),
    "clone_that_shares": Fault("a copy shares nothing", method("Tensor.clone", lambda _: lambda x, **options: x)),
    "no_version_check": Fault(
        "overwriting a saved value", edit=("core/saved.py", r"if .* != self\.version:", "if False:")
    ),
    "biased_variance": Fault(
        "var",
        method("Tensor.var", lambda var: lambda x, *dim, **options: var(x, *dim, **options | {"unbiased": False})),
    ),
    "summed_mse_loss": Fault("mse_loss", method("nn.functional.mse_loss", with_defaults(reduction="sum"))),
    "ignored_momentum": Fault("SGD", method("optim.SGD.__init__", without("momentum", "nesterov"))),
    "dropout_in_eval": Fault("dropout", method("nn.Dropout.train", lambda _: lambda module, mode=True: module)),
}


def engine(fault):
    """The importable name of the engine with this fault."""
    return f"{__name__}.{fault}"


class _Copier(SourceFileLoader):
    def __init__(self, name, path, fault):
        super().__init__(name, str(path))
        self.engine, self.fault = engine(fault), FAULTS[fault]

    def get_code(self, name):  # never cached: the bytecode would land among minigrad's own
        source = re.sub(r'(from |")minigrad(?=\.\w| import)', rf"\1{self.engine}", self.get_source(name))
        source = re.sub(r"(?m)^( *)import minigrad$", rf"\1import {self.engine} as minigrad", source)
        if self.fault.edit and Path(self.path) == SOURCE / self.fault.edit[0]:
            source, count = re.subn(*self.fault.edit[1:], source)
            assert count, f"{self.path} has changed, and no longer contains {self.fault.edit[1]}"
        return compile(source, self.path, "exec", dont_inherit=True)

    def exec_module(self, module):
        super().exec_module(module)
        if module.__name__ == self.engine:
            self.fault.plant(module)


class _Finder:
    def find_spec(self, name, path=None, target=None):
        fault, *parts = name.removeprefix(f"{__name__}.").split(".")
        if not name.startswith(f"{__name__}.") or fault not in FAULTS:
            return None
        base = SOURCE.joinpath(*parts)
        file = base / "__init__.py" if base.is_dir() else base.with_suffix(".py")
        if not file.exists():
            return None
        return importlib.util.spec_from_file_location(name, file, loader=_Copier(name, file, fault))


sys.meta_path.insert(0, _Finder())
