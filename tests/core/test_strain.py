"""The engine under strain: depth, threads, interruptions, long runs and impossible requests."""

import gc
import tracemalloc
import weakref
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import minigrad as torch


@pytest.fixture
def no_collector():
    gc.collect()
    gc.disable()
    yield
    gc.enable()


@pytest.mark.parametrize(
    ("step", "count"), [(lambda y: -y, 1_000_000), (lambda y: y * 0.25 + y * 0.75, 1_000)], ids=["chain", "diamonds"]
)
def test_deep_graphs_run_and_are_freed(step, count, no_collector):
    x = torch.tensor(1.5, requires_grad=True)
    y = x.exp().log()
    deepest = weakref.ref(y.grad_fn)
    for _ in range(count):
        y = step(y)
    y.backward()
    assert x.grad.item() == pytest.approx(1)
    del y
    assert deepest() is None


@pytest.mark.parametrize("error", [KeyboardInterrupt, ValueError])
@pytest.mark.parametrize("create_graph", [False, True])
def test_an_interrupted_backward_leaves_the_engine_usable(error, create_graph):
    def interrupt(grad):
        raise error

    x, before = torch.tensor(3.0, requires_grad=True), np.geterr()
    hidden = x * x
    hidden.register_hook(interrupt)
    loss = hidden.exp()
    with torch.set_grad_enabled(not create_graph):
        with pytest.raises(error):
            loss.backward(create_graph=create_graph)
        assert torch.is_grad_enabled() is not create_graph
    (x * x).backward()
    assert x.grad.item() == 6 and np.geterr() == before


def test_users_numpy_settings_are_theirs_alone():
    seen, x = [], torch.tensor([0.0, -1.0], requires_grad=True)
    x.register_hook(lambda grad: seen.append(np.geterr()["divide"]))
    with np.errstate(all="raise"):
        (x.log() + 1 / x).sum().backward()
        str(x.grad)
    assert seen == ["raise"]


def train(seed, steps):
    numbers = np.random.default_rng(seed)
    model = torch.nn.Sequential(torch.nn.Linear(4, 8), torch.nn.ReLU(inplace=True), torch.nn.Linear(8, 3))
    for parameter in model.parameters():
        parameter.data = torch.tensor(numbers.normal(size=parameter.shape), dtype=torch.float32)
    x, y = torch.tensor(numbers.normal(size=(16, 4))).float(), torch.arange(16) % 3
    optimizer = torch.optim.Adam(model.parameters())
    for _ in range(steps):
        optimizer.zero_grad()
        logits = model(x)
        logits[:, 0] *= 0.5
        torch.nn.functional.cross_entropy(torch.cat(logits.split(8)), y).backward()
        optimizer.step()
        with torch.no_grad():
            assert not model(x).requires_grad
    return [parameter.tolist() for parameter in model.parameters()]


def test_four_threads_train_at_once():
    with ThreadPoolExecutor(4) as pool:
        together = list(pool.map(train, range(4), [300] * 4))
    assert together == [train(seed, 300) for seed in range(4)]


def test_a_long_run_leaks_nothing_with_the_collector_off(no_collector):
    def peak(steps):
        tracemalloc.start()
        train(0, steps)
        size = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return size

    train(0, 2500)  # loads what is lazy, and fills Python's free lists
    assert peak(1000) < peak(100) + 30_000  # a single node kept at each step would come to 200,000


def self_containing():
    loop = []
    loop += [loop, loop]
    return loop


REFUSALS = [
    (lambda: torch.zeros(10**7, 10**7), RuntimeError, "allocate"),
    (lambda: torch.ones(2**62, 2**62), RuntimeError, "allocate"),
    (lambda: torch.arange(10**15), RuntimeError, "allocate"),
    (lambda: torch.rand(10**15), RuntimeError, "allocate"),
    (lambda: torch.ones(1).expand(10**7, 10**7) + 1, RuntimeError, "allocate"),
    (lambda: torch.tensor([[1.0, 2.0], [3.0]]), ValueError, "length 2 at dim 1"),
    (lambda: torch.tensor(self_containing()), ValueError, "contain itself"),
    (lambda: torch.ones(2) + torch.ones(3), RuntimeError, r"tensor a \(2\) must match the size of tensor b \(3\)"),
    (lambda: torch.ones(2, 3) @ torch.ones(2, 3), RuntimeError, "2x3 and 2x3"),
    (lambda: torch.ones(2) @ torch.ones(2).double(), RuntimeError, "Float and Double"),
    (lambda: torch.ones(2)[torch.tensor([5])], IndexError, "index 5 is out of bounds"),
    (lambda: torch.sin([1.0]), TypeError, "must be Tensor, not list"),
    (lambda: torch.ones(1, dtype=torch.complex64), NotImplementedError, "complex64"),
    (lambda: torch.ones(1, layout=torch.sparse_coo), NotImplementedError, "layout"),
    (lambda: torch.ones(1).clone(memory_format=torch.channels_last), RuntimeError, "required rank 4"),
    (lambda: torch.ones(1).cuda(), NotImplementedError, "CPU only"),
    (lambda: torch.ones(1, device="mps"), NotImplementedError, "CPU only"),
    (lambda: torch.jit.save(torch.jit.script(abs), "f.pt"), NotImplementedError, "TorchScript"),
    (lambda: torch.onnx.export(None), NotImplementedError, "ONNX"),
    (lambda: torch.autograd.profiler.profile(with_flops=True), NotImplementedError, "profiler"),
    (lambda: torch.nested, AttributeError, "minigrad lacks"),
    (lambda: torch.nn.intrinsic, AttributeError, "minigrad lacks"),
]


@pytest.mark.parametrize(("call", "kind", "cause"), REFUSALS)
def test_refusals_name_their_cause(call, kind, cause):
    with pytest.raises(kind, match=cause):
        call()
