"""Fixtures that several test files share."""

import os
import signal
import sys
from functools import partial
from types import ModuleType, SimpleNamespace

import pytest

import minigrad
from minigrad.core.door import watchers
from minigrad.core.hooks import Hooks
from minigrad.overrides.functions import subclasses
from tests import warm_workers

# A shell's background job ignores Ctrl-C and hands that on, so the tests that send one would wait for ever.
signal.signal(signal.SIGINT, signal.default_int_handler)


def pytest_addoption(parser):
    parser.addoption("--child-python", type=os.path.abspath, help="the Python that tests start, instead of this one")
    parser.addoption("--libraries-python", type=os.path.abspath, help="a Python with the stand-in and every library")


@pytest.fixture(autouse=True)
def child_python(request, monkeypatch):
    if python := request.config.getoption("--child-python"):
        monkeypatch.setattr(sys, "executable", python)


@pytest.fixture(autouse=True)
def short_paths():
    """One tensor subclass, or one hook, turns these off for good. Like most programs, each test has neither."""
    Hooks.in_use = False
    if subclasses in watchers:
        subclasses.remove()


@pytest.fixture
def three_threads():
    before = minigrad.get_num_threads()
    minigrad.set_num_threads(3)
    yield
    minigrad.set_num_threads(before)


@pytest.fixture(scope="session")
def servers():
    with warm_workers.server_with("torch") as pytorch, warm_workers.server_with("minigrad") as engine:
        yield pytorch, engine


@pytest.fixture
def warm(servers, monkeypatch):
    """Makes `check` quick to start in this process. Gives a function that starts its command line as quickly."""
    monkeypatch.setattr("reference.check.supervisor._Worker.start", warm_workers.forking_from(servers))
    return partial(warm_workers.start_check, servers)


class Altered(ModuleType):
    """A module or class, with some of its attributes replaced; None removes one."""

    def __init__(self, original, changes):
        super().__init__("altered")
        self.original, self.changes = original, changes

    def __getattr__(self, name):
        if name in self.changes:
            if self.changes[name] is None:
                raise AttributeError(name)
            return self.changes[name]
        inner = {path.partition(".")[2]: new for path, new in self.changes.items() if path.startswith(f"{name}.")}
        return Altered(getattr(self.original, name), inner) if inner else getattr(self.original, name)


@pytest.fixture
def alter(monkeypatch):
    """Makes the engine "altered": PyTorch, with changes such as {"nn.Linear": Faulty} and known differences."""
    import torch

    def install(changes, known=()):
        monkeypatch.setitem(sys.modules, "altered", Altered(torch, changes))
        monkeypatch.setitem(sys.modules, "altered.known_differences", SimpleNamespace(DIFFERENCES=known))
        return sys.modules["altered"]

    return install
