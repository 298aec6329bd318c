"""A loader's workers behave as PyTorch's, both as processes and where they have to take turns in one."""

import collections
import copy
import itertools
import multiprocessing
import os
import random
import signal
import subprocess
import sys
import threading
import tracemalloc

import numpy as np
import pytest

import minigrad
from minigrad.utils.data import DataLoader, get_worker_info
from minigrad.utils.data._utils import passes, processes
from reference.testing import assert_same

pytestmark = pytest.mark.filterwarnings("ignore:.*(worker processes|multi-threaded)")


@pytest.fixture(params=["processes", "turns"])
def either_way(request, monkeypatch):
    if request.param == "turns":
        monkeypatch.setattr(passes, "_default_context", lambda: None)


class Calls:
    """Sample i is function(self, i)."""

    def __init__(self, function, length=6, **attributes):
        vars(self).update(attributes, function=function, length=length)

    def __len__(self):
        return self.length

    def __getitem__(self, index):
        return self.function(self, index)


def load(torch, *args, **options):
    """Forked, as PyTorch's own default cannot start local classes on every Python."""
    context = None if torch is minigrad else "fork"
    return torch.utils.data.DataLoader(*args, **{"num_workers": 2, "multiprocessing_context": context, **options})


def stream(torch, function, **attributes):
    return type("Stream", (torch.utils.data.IterableDataset,), {"__iter__": function, **attributes})()


def outcomes(batches):
    seen = []
    for _ in range(len(batches)):
        try:
            seen.append(next(batches))
        except Exception as error:
            seen.append((type(error).__name__, str(error).splitlines()[0]))
    return seen, list(batches)  # PyTorch's workers are slow to end unless the pass does


def writes_to_its_copy(torch, width=2, **options):
    pixels = torch.full((4, width), 255.0)
    dataset = Calls(lambda self, i: self.pixels[i].div_(255)[:2], 4, pixels=pixels, lock=threading.Lock())
    loader = load(torch, dataset, 2, **options)
    return [batch.mean() for _ in range(3) for batch in loader], pixels[:, :2]


def shuffles_its_copy(torch):
    def shard(self):
        worker = torch.utils.data.get_worker_info()
        random.Random(0).shuffle(self.items)
        yield from self.items[worker.id :: worker.num_workers]

    dataset = stream(torch, shard)
    dataset.items = list(range(12))
    return list(load(torch, dataset, 2)), dataset.items


def uneven_streams(torch, **options):
    dataset = stream(torch, lambda self: iter(range([9, 0, 4][torch.utils.data.get_worker_info().id])))
    loader = load(torch, dataset, 2, num_workers=3, **options)
    return list(loader), list(loader)


def leaves_a_pass_early(torch):
    dataset = Calls(lambda self, i: (i, torch.rand(1), random.random(), np.random.rand()), 20)
    loader = load(torch, dataset, 2, True, persistent_workers=True, prefetch_factor=3)
    return next(iter(loader)), list(loader), iter(loader) is iter(loader), torch.rand(1)


def misses_later_changes(torch, persistent):
    dataset = Calls(lambda self, i: self.epoch, epoch=0)
    loader = load(torch, dataset, 3, persistent_workers=persistent)
    first = list(loader)
    dataset.epoch = 1
    return first, list(loader)


def initialised(torch):
    def init(id):
        torch.utils.data.get_worker_info().dataset.mark = 10 + id

    dataset = Calls(lambda self, i: self.mark, mark=0)
    return list(load(torch, dataset, worker_init_fn=init)), dataset.mark


def wrapped(torch):
    class Wrapper(Calls):
        def __getattr__(self, name):
            return getattr(self.inner, name)

    return list(load(torch, Wrapper(lambda self, i: self.count("a"), inner="banana" * 999)))


def eager_sampler(torch):
    class Eager:
        def __iter__(self):
            return iter(torch.randperm(6).tolist())

    return list(load(torch, range(6), None, sampler=Eager())), torch.rand(1)


def fails(error):
    def sample(self, index):
        if index == 3:
            raise error
        return index

    return lambda torch: outcomes(iter(load(torch, Calls(sample))))


PROGRAMS = {
    "writes": writes_to_its_copy,
    "writes_to_a_large_array": lambda t: writes_to_its_copy(t, 2**17),
    "persistent_writes": lambda t: writes_to_its_copy(t, persistent_workers=True),
    "shuffles": shuffles_its_copy,
    "uneven_streams": uneven_streams,
    "persistent_streams": lambda t: uneven_streams(t, persistent_workers=True, drop_last=True),
    "leaves_early": leaves_a_pass_early,
    "later_changes": lambda t: misses_later_changes(t, False),
    "persistent_later_changes": lambda t: misses_later_changes(t, True),
    "init": initialised,
    "init_fails": lambda t: outcomes(iter(load(t, range(2), worker_init_fn=lambda id: 1 / 0))),
    "wrapped": wrapped,
    "eager_sampler": eager_sampler,
    "any_order": lambda t: sorted(load(t, range(20), None, in_order=False)),
    "layout": lambda t: [x.stride() for x in load(t, [t.ones(2, 3, 4).permute(2, 0, 1)], None)],
    "larger_than_a_pipe": lambda t: [x.sum() for x in load(t, range(400_000), 100_000, collate_fn=t.tensor)],
    "gradients": lambda t: outcomes(iter(load(t, [t.ones(1, requires_grad=True)]))),
    "value_error": fails(ValueError("bad")),
    "key_error": fails(KeyError("bad")),
    "error_with_arguments": fails(UnicodeDecodeError("utf-8", b"", 0, 1, "bad")),
}


@pytest.mark.parametrize("name", PROGRAMS)
def test_workers(name, either_way):
    assert_same(PROGRAMS[name])
    assert get_worker_info() is None


MISTAKES = {
    "context_without_workers": lambda t: load(t, [1], num_workers=0, multiprocessing_context="fork"),
    "unknown_context": lambda t: load(t, [1], multiprocessing_context="thread"),
    "not_a_context": lambda t: load(t, [1], multiprocessing_context=3),
    "no_prefetch": lambda t: iter(load(t, [1], prefetch_factor=0)),
    "timeout_without_workers": lambda t: iter(t.utils.data.DataLoader([1], timeout=1)),
}


@pytest.mark.parametrize("name", MISTAKES)
@pytest.mark.filterwarnings("ignore::pytest.PytestUnraisableExceptionWarning")
def test_mistakes(name):
    assert_same(MISTAKES[name], raises=True)


def test_local_classes_come_back(either_way):
    Pair = collections.namedtuple("Pair", "left right")

    class Broken(Exception):
        pass

    def sample(self, index):
        if index:
            raise Broken
        return Pair(1, 2)

    batches = iter(DataLoader(Calls(sample), num_workers=1))
    assert type(next(batches)) is Pair
    with pytest.raises(Broken):
        next(batches)


def test_a_sample_that_cannot_be_sent_is_an_error(either_way):
    with pytest.raises(TypeError, match="cannot pickle"):
        list(DataLoader(Calls(lambda self, i: threading.Lock()), None, num_workers=1))


@pytest.mark.parametrize(
    "rows",
    [
        lambda: minigrad.ones(2**12, 2**10),
        lambda: [np.ones(2**14) for _ in range(99)],
        lambda: [bytes(2**17) for _ in range(99)],
    ],
)
def test_a_large_dataset_is_not_multiplied(rows, either_way):
    dataset = Calls(lambda self, i: self.rows[i][0], rows=rows())
    tracemalloc.start()
    assert len(list(DataLoader(dataset, num_workers=3))) == 6
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 2**22


@pytest.mark.parametrize(
    ("end", "message"),
    [(lambda: os._exit(3), "exit code 3"), (lambda: os.kill(os.getpid(), signal.SIGKILL), "killed by signal")],
)
def test_a_dead_worker_is_reported(end, message):
    before = set(multiprocessing.active_children())
    loader = DataLoader(Calls(lambda self, i: end() if i == self.bad else i, bad=3), None, num_workers=2)
    with pytest.raises(RuntimeError, match=f"exited unexpectedly.*{message}"):
        list(loader)
    assert set(multiprocessing.active_children()) <= before


def test_a_stuck_worker_times_out_and_is_ended(monkeypatch):
    monkeypatch.setattr(processes, "_GRACE", 0.1)
    before = set(multiprocessing.active_children())
    batches = iter(DataLoader(Calls(lambda self, i: threading.Event().wait()), num_workers=1, timeout=0.05))
    with pytest.raises(RuntimeError, match="timed out after 0.05 seconds"):
        next(batches)
    del batches
    assert set(multiprocessing.active_children()) <= before


@pytest.mark.parametrize("persistent", [False, True])
def test_workers_end_with_their_loader(persistent):
    loader = DataLoader(Calls(lambda self, i: os.getpid(), 99), None, num_workers=2, persistent_workers=persistent)
    pids = set(itertools.islice(loader, 4))
    assert len(pids - {os.getpid()}) == 2
    assert pids.isdisjoint(copy.deepcopy(loader))
    del loader
    for pid in pids:
        with pytest.raises(ProcessLookupError):  # a zombie would still be found
            os.kill(pid, 0)


SCRIPT = """
import multiprocessing, os, minigrad as torch

class Noise:
    def __len__(self): return 4
    def __getitem__(self, index): return torch.rand(1).item()

def noise(context=None):
    torch.manual_seed(0)
    return list(torch.utils.data.DataLoader(Noise(), None, num_workers=2, multiprocessing_context=context))

if __name__ == "__main__":
    with multiprocessing.get_context("fork").Pool(1) as pool:
        print(noise() == noise("spawn") == noise("forkserver") == pool.apply(noise), flush=True)
    left_running = iter(torch.utils.data.DataLoader(Noise(), num_workers=2))
    {end}
"""


@pytest.mark.parametrize("end", ["pass", "os._exit(0)"])
def test_every_start_method_agrees_and_no_worker_outlives_the_program(tmp_path, end):
    (tmp_path / "script.py").write_text(SCRIPT.format(end=end))
    # The output's pipe closes only when the workers are gone too.
    done = subprocess.run([sys.executable, tmp_path / "script.py"], capture_output=True, text=True, timeout=120)
    assert (done.stdout, done.stderr) == ("True\n", "")
