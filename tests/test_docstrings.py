"""What `help` and `inspect` say about the public names."""

import functools
import importlib.util
import inspect
import pkgutil
from pathlib import Path

import pytest

import minigrad
import minigrad.nn.functional as F

PYTORCH = Path(importlib.util.find_spec("torch").origin).parent


def is_public(module):
    """A module is public if PyTorch has one at the same path."""
    path = PYTORCH.joinpath(*module.split(".")[1:])
    return "._" not in module and (path.is_dir() or path.with_suffix(".py").is_file())


FOUND = [module.name for module in pkgutil.walk_packages(minigrad.__path__, "minigrad.")]
NAMESPACES = ["minigrad", "minigrad.amp", "minigrad.viz", *filter(is_public, FOUND)]


def is_ours(value):
    return str(getattr(value, "__module__", "")).partition(".")[0] in ("minigrad", "torch")


def members(kind):
    """The public methods and properties of a class. One that overrides another may share its docstring."""
    for name in dir(kind):
        found = [vars(base)[name] for base in kind.__mro__ if is_ours(base) and name in vars(base)]
        kinds = property, functools.cached_property, staticmethod, classmethod
        found = [each for each in found if inspect.isfunction(each) or isinstance(each, kinds)]
        if found and not name.startswith("_"):
            yield name, any(each.__doc__ for each in found)


def belongs(value, module):
    """A package offers all that it imports. A single file also imports what it needs for its own work."""
    return hasattr(module, "__path__") or value.__module__ == module.__name__ or value.__module__.startswith("torch")


def undocumented(module):
    for name in getattr(module, "__all__", dir(module)):
        value = None if name.startswith("_") else getattr(module, name)
        if is_ours(value) and (inspect.isfunction(value) or inspect.isclass(value)) and belongs(value, module):
            if not value.__doc__:
                yield name
            if inspect.isclass(value):
                yield from (f"{name}.{member}" for member, has_one in members(value) if not has_one)


def test_every_public_name_has_a_docstring():
    assert {"minigrad.nn.functional", "minigrad.optim.lr_scheduler", "minigrad.utils.data"} <= set(NAMESPACES)
    assert [f"{path}.{name}" for path in NAMESPACES for name in undocumented(importlib.import_module(path))] == []


def test_a_missing_docstring_is_noticed(monkeypatch):
    monkeypatch.setattr(minigrad.Tensor.sin, "__doc__", None)
    monkeypatch.setattr(minigrad.sin, "__doc__", None)
    monkeypatch.setattr(minigrad.Size, "__doc__", None)
    assert {"sin", "Tensor.sin", "Size"} <= set(undocumented(minigrad))


@pytest.mark.parametrize("owner", [minigrad, minigrad.Tensor, F, minigrad.linalg, minigrad.special])
def test_every_op_has_its_name_signature_and_source(owner):
    names = [name for name in dir(owner) if owner is minigrad.Tensor or not name.startswith("_")]
    functions = [getattr(owner, name, None) for name in names]
    functions = [each for each in functions if inspect.isfunction(each) and is_ours(each)]
    assert len(functions) > 20
    for function in functions:
        assert "<locals>" not in function.__qualname__
        assert list(inspect.signature(function).parameters) != ["args", "kwargs"], function
        assert "def public(" not in inspect.getsource(function)


@pytest.mark.parametrize(
    "function, name, parameters",
    [
        (minigrad.lt, "lt", "input other"),
        (minigrad.std, "std", "input dim unbiased keepdim correction"),
        (minigrad.Tensor.clamp_, "clamp_", "input min max"),
        (minigrad.Tensor.normal_, "normal_", "input mean std generator"),
        (minigrad.Tensor.new_full, "new_full", "input size fill_value options"),
        (minigrad.Tensor.__rsub__, "__rsub__", "self other"),
        (F.leaky_relu_, "leaky_relu_", "input negative_slope"),
        (F.adaptive_max_pool2d, "adaptive_max_pool2d", "input output_size return_indices"),
    ],
)
def test_derived_ops_show_their_own_parameters(function, name, parameters):
    assert (function.__name__, function.__qualname__) == (name, name)
    assert list(inspect.signature(function).parameters) == parameters.split()


def test_an_in_place_method_shows_the_op_that_it_writes_the_result_of():
    assert "def clamp(" in inspect.getsource(minigrad.Tensor.clamp_)
    assert minigrad.Tensor.clamp_.__doc__.startswith("Like `clamp`, but in place")


@pytest.mark.parametrize("owner", [minigrad.Tensor, minigrad.nn.Parameter, minigrad.ones(1, 1), F])
def test_dir_lists_only_what_is_there(owner):
    assert [name for name in dir(owner) if not hasattr(owner, name)] == []


class Double(minigrad.autograd.Function):
    @staticmethod
    def forward(ctx, x):
        return x * 2


@pytest.mark.parametrize(
    "compute, name, written_as",
    [
        (minigrad.sin, "SinBackward0", "SinBackward0"),
        (lambda x: F.max_pool2d(x, 2), "MaxPool2DWithIndicesBackward0", "MaxPoolBackward"),
        (lambda x: x.clone().uniform_(), "UniformBackward0", "FlatBackward"),
        (Double.apply, "DoubleBackward", "Double"),
    ],
)
def test_a_node_leads_to_its_source(compute, name, written_as):
    kind = type(compute(minigrad.ones(1, 2, 2, requires_grad=True)).grad_fn)
    assert kind.__name__ == name
    assert inspect.getsource(kind).startswith(f"class {written_as}(")
