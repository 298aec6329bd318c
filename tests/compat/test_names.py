"""The table of names that only need to exist, and what `dir`, a star import and mypy say of a namespace."""

import importlib
import re
import subprocess
import sys

import pytest

import minigrad
from minigrad.compat import names


def on_both(path):
    return [importlib.import_module(f"{engine}.{path}".rstrip(".")) for engine in ("minigrad", "torch")]


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("module", names.MODULES)
def test_each_row_can_be_imported_and_refuses_where_it_says_so(module):
    made = importlib.import_module(module)
    for name, meaning in names.MODULES[module].items():
        value = getattr(made, name)
        assert name in dir(made) or name.startswith("_")
        if isinstance(meaning, names.Refuses):
            with pytest.raises(NotImplementedError, match=re.escape(meaning.feature)):
                value()


def test_no_name_is_answered_without_a_row():
    assert not hasattr(minigrad.cuda, "graphs") and not hasattr(minigrad, "no_such_name")
    with pytest.raises(ModuleNotFoundError):
        importlib.import_module("minigrad.cuda.graphs")


def test_the_table_loads_only_when_it_is_needed():
    code = """
import sys, minigrad
minigrad.nn, minigrad.save
assert "minigrad.compat.names" not in sys.modules
import minigrad.cuda.amp
minigrad.install()
import torch.cuda.amp
assert torch.cuda.amp is minigrad.cuda.amp is sys.modules["torch.cuda.amp"]
"""
    subprocess.run([sys.executable, "-c", code], check=True)


@pytest.mark.parametrize(
    ("path", "some", "own"),
    [
        ("", "save conv2d nn cuda jit relu_ pi", "install viz"),
        ("nn.functional", "relu conv2d", ""),
        ("linalg", "svd norm", ""),
        ("special", "expit ndtr", ""),
    ],
)
def test_dir_has_the_lazy_names_and_no_helpers(path, some, own):
    ours, theirs = on_both(path)
    listed = [name for name in dir(ours) if not name.startswith("__")]
    assert set(some.split()) <= set(listed) and all(hasattr(ours, name) for name in listed)
    assert [name for name in listed if not hasattr(theirs, name)] == own.split()
    assert not {"math", "warnings", "core", "TYPE_CHECKING", "Any"} & set(listed)


def test_a_star_import_leaves_a_scripts_own_names_alone():
    namespace = {"dataset": 1, "sgd": 2}
    exec("from minigrad.utils.data import *\nfrom minigrad.optim import *", namespace)
    assert (namespace["dataset"], namespace["sgd"]) == (1, 2)
    assert {"DataLoader", "DistributedSampler", "SGD", "lr_scheduler"} <= namespace.keys()
