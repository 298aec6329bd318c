"""`python -m reference check`, end to end. A check starts two processes, so each script here tries many things."""

import fcntl
import json
import os
import re
import shutil
import subprocess
import sys
import time
from pathlib import Path
from textwrap import dedent

import pytest

from reference.__main__ import main
from reference.check import check
from reference.core.engines import load
from reference.core.verdict import Options
from reference.testing import assert_same

ROOT = Path(__file__).parents[2]


@pytest.fixture(autouse=True)
def workplace(tmp_path, monkeypatch, warm):
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)


def write(name, text):
    Path(name).write_text(dedent(text).lstrip(), encoding="utf-8")
    return name


def altered(changes, base="minigrad"):
    """An engine in a single file, which hands on whatever it does not define."""
    write(f"altered_{base}.py", f"import {base} as base\n__getattr__ = base.__getattribute__\n{dedent(changes)}")
    return f"altered_{base}"


def cold(*args, **options):
    return subprocess.Popen([sys.executable, "-m", "reference", "check", *args], **options)


def is_running(pid):
    state = subprocess.run(["ps", "-o", "stat=", "-p", str(pid)], capture_output=True, text=True).stdout.strip()
    return bool(state) and not state.startswith("Z")


def is_locked(name):
    with open(name) as file:
        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            return True
    return False


UNRULY = '''
    """Does everything that makes two runs of a script differ, or that rewriting it could break."""
    import collections, dataclasses, datetime, glob, os, pathlib, pickle, random, shutil, sys, tempfile, time
    import resource, timeit
    from time import perf_counter as clock
    import numpy as np
    import torch
    from torch.utils.data import DataLoader
    import neighbour

    assert __doc__ and sys.argv[1:] == ["--html", "a b"]
    start = clock()
    chance = [random.random(), random.Random().random(), np.random.rand(), np.random.default_rng().random()]
    x = torch.tensor([*chance, float(input())], requires_grad=True)
    print(sys.stdin.read(), id(x), x.exp().grad_fn, os.getpid(), datetime.datetime.now(), torch.__version__)
    print(torch.empty(40), torch.Tensor(2, 3), x.new_empty(3), f"{x.sum()=}")
    print(x.data.new(50), x.data.new([1, 2]), torch.ones(2).resize_(60), hash(x), torch.get_num_threads())
    print("time:", timeit.timeit(lambda: x * 2, number=3), resource.getrusage(resource.RUSAGE_SELF).ru_maxrss)

    @dataclasses.dataclass
    class Counter:
        count: int = 1 + 1
        def __hidden(self):
            return super().__eq__(self)
        def bump(self):
            self.count += self.__hidden()
            return self.count
    assert Counter().bump() == 3
    Pair = collections.namedtuple("Pair", "a b")
    match pickle.loads(pickle.dumps(Pair(1, -2))):
        case [1, -2]:
            print("matched")

    os.mkdir("out")
    with open("log.txt", "a") as log:
        log.write("once\\n")
    torch.save({"x": x}, "out/x.pt")
    pathlib.Path("out/a").write_text("a")
    os.rename("out/a", "out/b")
    print(open("log.txt").read(), torch.load("out/x.pt"), sorted(glob.glob("out/*")))
    shutil.rmtree("out")
    os.remove("old.txt")
    print(os.path.exists("out"), os.path.exists("old.txt"))
    with tempfile.TemporaryDirectory() as directory:
        print(directory)

    class Square(torch.autograd.Function):
        @staticmethod
        def forward(ctx, x):
            ctx.save_for_backward(x)
            return x * x
        @staticmethod
        def backward(ctx, grad):
            return grad * 2 * ctx.saved_tensors[0]
    y = Square.apply(neighbour.grow(x))
    y.register_hook(print)
    y.sum().backward()
    print(torch.autograd.gradcheck(Square.apply, x.double()))
    for batch in DataLoader([x.detach()] * 4, 2, num_workers=2):
        print(batch)
    try:
        x.exp().backward()
    except RuntimeError as error:
        print("refused:", error)
    while clock() - start < 0.5:
        time.sleep(0.05)
        x * 2
    print(clock() - start, end="")
    sys.exit(0)
'''


@pytest.mark.parametrize("engine", ["minigrad", "torch"])
def test_an_unruly_script_matches_and_has_its_effects_once(engine, warm):
    write("neighbour.py", "def grow(x):\n    return x.exp()\n")
    write("old.txt", "")
    arguments = "--engine", engine, "--json", "r.json", write("s.py", UNRULY), "--html", "a b"
    with open(write("input", "1.5\nrest")) as given:
        done = (cold if engine == "minigrad" else warm)(*arguments, stdin=given, stdout=subprocess.PIPE, text=True)
    output = done.communicate()[0]
    assert done.returncode == 0, output
    assert Path("log.txt").read_text() == "once\n" and not Path("old.txt").exists()
    report = json.loads(Path("r.json").read_text())
    assert report["verdict"] == "match" and report["compared"]["printed_lines"] > 10
    assert bool(report["known"]) == (engine == "minigrad")  # its version


TRAINING = """
    import torch
    from torch import nn
    import torch.nn.functional as F

    def train(model, inputs, labels, optimizer, steps):
        def closure():
            optimizer.zero_grad()
            loss = F.cross_entropy(model(inputs), labels)
            loss.backward()
            return loss
        for _ in range(steps):
            loss = optimizer.step(closure)
        print(loss.item(), (model.eval()(inputs).argmax(1) == labels).float().mean())

    class Reader(nn.Module):
        def __init__(self):
            super().__init__()
            self.attend, self.recur = nn.TransformerEncoderLayer(8, 2, 16, 0.0), nn.LSTM(8, 4)
        def forward(self, x):
            return self.recur(self.attend(x), self.recur(x)[1])[0][-1]

    labels = torch.randint(4, (16,))
    layers = nn.Conv2d(1, 4, 3), nn.BatchNorm2d(4), nn.ReLU(), nn.MaxPool2d(2), nn.Flatten(), nn.Linear(16, 4)
    cnn = nn.Sequential(*layers)
    train(cnn, torch.randn(16, 1, 6, 6), labels, torch.optim.Adam(cnn.parameters(), 0.1), 60)
    reader = Reader()
    train(reader, torch.randn(3, 16, 8), labels, torch.optim.AdamW(reader.parameters(), 0.02), 15)
    mlp = nn.Sequential(nn.Linear(3, 8), nn.ReLU(), nn.Linear(8, 4))
    train(mlp, torch.randn(16, 3), labels, torch.optim.LBFGS(mlp.parameters(), line_search_fn="strong_wolfe"), 3)

    x = torch.randn(500, 3) * 1000  # converged, its gradient is what is left when large terms cancel
    y, w = x.sum(1) + torch.randn(500) * 1000, torch.zeros(3, requires_grad=True)
    for _ in range(40):
        residual = x @ w - y
        (residual**2).mean().backward()
        by_hand = x.T @ residual
        w.data -= 4e-7 * w.grad
        w.grad = None
"""


def test_drift_in_training_is_no_divergence():
    report = check(write("s.py", TRAINING))
    assert report.status == 0, str(report)
    assert report.drift.rounded > 500
    assert "MkldnnRnnLayerBackward0" in str(report)


def test_one_percent_in_a_small_term_of_a_late_step_is_found_in_an_engine_built_on_pytorch():
    engine = altered(
        """
        calls = []
        def sin(x):
            calls.append(None)
            result = base.sin(x)
            if len(calls) == 300:
                result.register_hook(lambda grad: grad * 1.01)
            return result
        """,
        base="torch",
    )
    write("model.py", "import torch\ndef penalty(w):\n    return 1e-7 * torch.sin(w).sum()\n")
    script = """
        import torch, model
        w = torch.randn(5, requires_grad=True)
        for step in range(400):
            (w.sum() + model.penalty(w)).backward()
            w.grad.zero_()
    """
    report = check(write("s.py", script), engine=engine)
    (found,) = report.divergences
    assert (found.place.line, found.node, str(found.made_at), report.passes) == (4, "SinBackward0", "model.py:3", 300)


def test_one_percent_of_an_update_is_found_where_it_is_a_millionth_of_the_value():
    write("starred.py", "from minigrad import *\nTensor.__isub__ = lambda x, step: x.sub_(step, alpha=1.01)")
    engine = "starred"
    script = "import torch.nn.functional\nw = torch.tensor([1.0], dtype=torch.float64)\nw -= 1e-6\n"
    (found,) = check(write("s.py", script), engine=engine).divergences
    assert (found.place.line, found.variable) == (3, "w")


def test_the_node_at_fault_is_found_below_a_known_difference(monkeypatch):
    monkeypatch.syspath_prepend(ROOT)
    script = """
        import torch
        x = torch.randn(3, 2, 4, requires_grad=True)
        hidden = x.sin().tanh() * 2
        torch.nn.LSTM(4, 4)(hidden)[0].sum().backward()
    """
    report = check(write("s.py", script), engine="tests.faulty.tanh_gradient_off_by_one_percent")
    (found,) = report.divergences
    assert (found.variable, found.node, found.made_at.line, len(report.known)) == ("x.grad", "TanhBackward0", 3, 1)


ODD_GRAPHS = {
    "above": ("def tanh(x): return base.tanh(x).clone()", 4),
    "below the top, above the backend's node": ("def tanh(x): return base.tanh(x.clone())", 4),
    "within the layer, below the backend's node": (
        "run = base.nn.LSTM.forward\nbase.nn.LSTM.forward = lambda self, x: run(self, x.detach().requires_grad_())",
        3,
    ),
}


@pytest.mark.parametrize("fault", ODD_GRAPHS)
def test_the_node_of_a_backend_excuses_no_other(fault):
    changes, line = ODD_GRAPHS[fault]
    script = """
        import torch
        x = torch.randn(3, 2, 4, requires_grad=True).sin()
        hidden = torch.nn.LSTM(4, 4)(x)[0]
        torch.tanh(hidden * 2)
    """
    (found,) = check(write("s.py", script), engine=altered(changes)).divergences
    assert (found.place.line, found.mismatch.aspect) == (line, "graph")


def test_another_order_among_equal_values_is_known_but_a_wrong_index_is_not():
    script = """
        import torch
        x = torch.tensor([[1.0, 1.0, 0.0, 1.0] * 9] * 2, requires_grad=True)
        (x.topk(2).values.sum() + (torch.sort(x, descending=True).values * torch.arange(36)).sum()).backward()
        print(x.grad, x.kthvalue(20).indices)
        torch.argsort(x)
    """
    report = check(write("s.py", script), engine=altered("def argsort(x): return base.argsort(-x)"))
    assert [found.place.line for found in report.divergences] == [5] and len(report.known) == 1


WRONG_INDICES = {
    "all zero": ("torch.ones(1, 40)", "0 * indices"),
    "one entry under two names": ("torch.ones(2)", "base.tensor([1, -1])"),
    "valid along another dimension": ("torch.ones(3, 3)", "indices.T"),
}


@pytest.mark.parametrize("fault", WRONG_INDICES)
def test_indices_that_are_no_valid_answer_are_not_a_tie(fault):
    operand, wrong = WRONG_INDICES[fault]
    engine = altered(f"def sort(x):\n    values, indices = base.sort(x)\n    return values, {wrong}")
    report = check(write("s.py", f"import torch\nvalues, indices = torch.sort({operand})"), engine=engine)
    assert [found.variable for found in report.divergences] == ["indices"] and not report.known


LOADING = """
    import random
    import numpy as np
    import torch
    from torch.utils.data import DataLoader, Dataset, get_worker_info

    class Scaled(Dataset):
        def __init__(self):
            self.pixels = torch.full((4, 2), 255.0)
        def __len__(self):
            return 4
        def __getitem__(self, i):
            return self.pixels[i].div_(255)

    class Noisy(Scaled):
        def __getitem__(self, i):
            with open("read.txt", "a") as log:
                log.write("x")
            chance = [random.random(), np.random.rand(), np.random.default_rng().random(), get_worker_info().id]
            return torch.tensor(chance) + torch.rand(4) + torch.empty(4)

    if __name__ == "__main__":
        for data in Scaled(), Noisy():
            for persistent in False, True:
                loader = DataLoader(data, 2, shuffle=True, num_workers=2, persistent_workers=persistent)
                for epoch in range(2):
                    for batch in loader:
                        print(batch.mean())
"""


def test_loaders_with_workers_match():
    report = check(write("s.py", LOADING))
    assert report.status == 0 and report.lines == 16, str(report)
    assert Path("read.txt").read_text() == "x" * 16


def test_workers_that_share_their_dataset_are_found():
    engine = altered("""
        Loader = base.utils.data.DataLoader
        base.utils.data.DataLoader = lambda *args, num_workers, persistent_workers, **kwargs: Loader(*args, **kwargs)
    """)
    (found,) = check(write("s.py", LOADING), engine=engine).divergences
    assert found.place.source == "return self.pixels[i].div_(255)" or found.variable == "batch"


def test_an_engine_with_only_data_and_grad_can_be_checked():
    engine = """
        class Value:
            def __init__(self, data, *operands):
                self.data, self.grad, self.operands = data, 0.0, operands
            def __add__(self, other):
                return Value(self.data + other.data, self, other)
            def backward(self):
                for operand in self.operands:
                    operand.grad = 1.0
        def tensor(data, requires_grad=False):
            return Value(data)
    """
    write("bare_engine.py", engine)
    script = """
        import torch
        x, y = [torch.tensor(value, requires_grad=True) for value in (1.0, 2.0)]
        (x + x).backward()
    """
    (found,) = check(write("s.py", script), engine="bare_engine").divergences
    assert (found.place.line, found.variable, found.mismatch.aspect) == (3, "x.grad", "gradient")
    assert_same(lambda torch: torch.tensor(1.0, requires_grad=True) + torch.tensor(2.0), "bare_engine")


def test_a_star_import_is_a_whole_engine_less_what_it_deletes():
    Path("starred_engine").mkdir()
    write("starred_engine/__init__.py", "from minigrad import *\ndel exp")
    write("starred_engine/fft.py", "OWN = True")
    program = (
        "from reference.core.engines import load; t = load('starred_engine'); t.optim.SGD, t.save, t.fft.OWN, t.exp"
    )
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert "AttributeError: module 'starred_engine' has no attribute 'exp'" in done.stderr


def test_an_engine_that_picks_its_names_gets_no_others():
    write("picky_engine.py", "from minigrad import Tensor, tensor")
    assert not hasattr(load("picky_engine"), "optim")


def test_a_scalar_engine_without_graphs_can_be_checked(monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "examples" / "engines")
    script = """
        import torch
        x = torch.tensor(0.3, requires_grad=True)
        (x.sin() * x - 1 / x).backward()
        print(x)
    """
    report = check(write("s.py", script), engine="scalar_engine")
    (found,) = report.divergences
    assert (found.place.line, found.mismatch.aspect, report.passes) == (4, "printed text", 1)


SMALL_ENGINE = """
    import math

    class Value:
        def __init__(self, data, *slopes):
            self.data, self.grad, self.slopes = data, 0.0, slopes
        def __add__(self, other):
            return Value(self.data + other.data, (self, 1), (other, 1))
        def __mul__(self, other):
            return Value(self.data * other.data, (self, other.data), (other, self.data))
        def relu(self):
            return Value(max(self.data, 0), (self, self.data >= 0))
        def tanh(self):
            return Value(math.tanh(self.data), (self, 1 - math.tanh(self.data)))
        def exp(self):
            return Value(math.exp(self.data), (self, math.exp(self.data)))
        def backward(self, grad=1.0):
            self.grad += grad
            for operand, slope in self.slopes:
                operand.backward(grad * slope)

    def tensor(data, requires_grad=False):
        return Value(data)
"""
SMALL_SCRIPT = """
    import torch
    x, zero = torch.tensor(0.3, requires_grad=True), torch.tensor(0.0, requires_grad=True)
    (zero.relu() * x + x).backward()
    x.data -= 0.1 * x.grad
    hidden = (x * x).tanh()
    later = (hidden + x).exp() * x
    later.backward()
    x * x
"""


def test_without_graphs_conventions_pass_and_the_op_at_fault_is_found():
    engine, script = write("small.py", SMALL_ENGINE), write("s.py", SMALL_SCRIPT)
    report = check(script, engine=engine)
    (found,) = report.divergences
    assert (found.place.line, found.made_at.line, found.node, found.accept_as) == (7, 5, "TanhBackward0", "tanh")
    assert {name: place.line for name, place in report.conventions.items()} == {"subgradients": 3, "plain-numbers": 4}

    report = check(script, engine=engine, accept=write("accepted.txt", "tanh  # to be mended"))
    assert report.status == 0 and report.accepted["tanh"].line == 5, str(report)

    (found,) = check(script, engine=engine, options=Options(forbid=["subgradients"])).divergences
    assert (found.made_at.line, found.node) == (3, "ReluBackward0")


def test_an_engine_with_graphs_may_have_the_conventions_that_it_is_allowed():
    engine = altered("def ones(*size): return base.ones(*size).double()\ndef sin(x): return x.sin() * 1.01")
    script = write("s.py", "import torch\nx = torch.ones(3) / 3\ny = x.exp()\ntorch.sin(y)")
    report = check(script, engine=engine, options=Options(allow=["dtypes"]))
    assert [(found.place.line, found.mismatch.aspect) for found in report.divergences] == [(4, "values")]
    assert str(report).count("Convention (dtypes), first at s.py:2") == 1


def test_a_budget_ends_with_how_far_it_matches_though_nobody_reads_on(warm):
    write("log.txt", "old")
    script = write("s.py", "import torch\nopen('log.txt', 'w').close()\nwhile True:\n    torch.ones(2) + 1")
    reader, writer = os.pipe()
    os.close(reader)
    assert warm("--budget", "0.3", "--json", "r.json", script, stdout=writer, stderr=writer).wait() == 0
    os.close(writer)
    report = json.loads(Path("r.json").read_text())
    assert "matches up to here: s.py:4" in report["message"] and report["matches_up_to"]["line"] == 4
    assert Path("log.txt").read_text() == "old"


@pytest.mark.parametrize("rate, differs", [(3.99, True), (2.5, False)])
def test_it_says_when_drift_changes_the_printed_words(rate, differs):
    engine = altered("def mul(x, y): return x * y * (1 + 1e-6)")
    script = f"""
        import time, torch
        with open("runs.txt", "a") as runs:
            runs.write("once ")
        print(open("runs.txt").read(), "odd" if time.time_ns() // 1000 % 2 else "even")
        x = torch.tensor(0.3)
        for step in range(100):
            x = {rate} * torch.mul(x, 1 - x)
            print(x.item(), "high" if x > 0.5 else "low")
    """
    write("runs.txt", "earlier ")
    report = check(write("s.py", script), engine=engine)
    assert report.status == 0 and ("drift changes the printed words" in report.headline) == differs, str(report)
    assert not differs or report.other_words[0].line == 8
    assert Path("runs.txt").read_text() == "earlier once "


def test_a_difference_in_a_hook_names_the_backward_pass():
    script = """
        import torch
        x = torch.ones(2, requires_grad=True)
        x.register_hook(lambda grad: torch.sin(grad))
        x.sum().backward()
    """
    report = check(write("s.py", script), engine=altered("sin = base.cos"))
    assert report.divergences[0].place.line == 3 and "the backward pass of s.py:4" in str(report)


TRANSFORMS = """
    import torch
    import torch.autograd.forward_ad as forward_ad
    from torch import func, nn

    model = nn.Sequential(nn.Linear(3, 8), nn.Tanh(), nn.Linear(8, 1))
    parameters, x, y = dict(model.named_parameters()), torch.randn(6, 3), torch.randn(6)

    def loss(parameters, x, y):
        error = func.functional_call(model, parameters, (x,))[0] - y
        error *= 2
        return error**2

    @torch.vmap
    def norms(row):
        total = torch.zeros_like(row)
        total[0] = row.sum()
        return (row * row + total).sum().sqrt()

    each = func.vmap(func.grad(loss), (None, 0, 0))(parameters, x, y)
    print(each["0.weight"].shape, norms(x.abs()), func.jacrev(lambda x: x.sin() * x)(x[0]))
    print(func.jacfwd(lambda x: x.exp().cumsum(0))(x[0]), func.hessian(lambda x: model(x).sum())(x[0]).shape)
    value, pull = func.vjp(lambda x: x.tanh() * 2, x)
    pull(x)[0] + func.jvp(lambda x: x * x, (x,), (x,))[1]
    torch.vmap(lambda row: model(row) * 2)(x).sum().backward()
    leaf = x[0].clone().requires_grad_()
    torch.autograd.grad(leaf.sin() * leaf, leaf, torch.eye(3), is_grads_batched=True)

    with forward_ad.dual_level():
        dual = forward_ad.make_dual(x, torch.ones_like(x))
        result = model(dual * 2).sin()
        print(forward_ad.unpack_dual(result).tangent.detach())

    @torch.compile
    def step(x):
        return (model(x) ** 2).mean()
    for _ in range(7):
        step(x).backward()
        torch.compile(model)(x)
    torch.sin(x)
"""


def test_transforms_and_dual_tensors_hide_no_fault_and_make_up_none():
    report = check(write("s.py", TRANSFORMS), engine=altered("sin = base.cos"))
    assert [found.place.source for found in report.divergences] == ["torch.sin(x)"], str(report)


OVERRIDES = """
    import torch
    from torch import nn

    calls = []
    class Logged(torch.Tensor):
        @classmethod
        def __torch_function__(cls, func, types, args=(), kwargs=None):
            calls.append(func.__name__)
            return super().__torch_function__(func, types, args, kwargs or {})
    y = torch.randn(3).as_subclass(Logged) * torch.randn(3, requires_grad=True)
    y += 1
    y.sum().backward()
    assert calls == ["mul", "add_", "sum", "backward"], calls

    with torch.device("meta"):
        print(nn.Sequential(nn.Linear(3, 4), nn.BatchNorm1d(4))(torch.empty(2, 3)) * 2)
        torch.sin(torch.ones(2))
"""


def test_an_override_does_not_see_the_check_and_meta_tensors_have_their_shapes_compared():
    report = check(write("s.py", OVERRIDES), engine=altered("def sin(x): return x[None]", base="torch"))
    assert report.status == 1, str(report)
    assert [(found.place.line, found.mismatch.aspect) for found in report.divergences] == [(17, "shape")]


FAILING = {
    "gap": ("raise NotImplementedError('no sine')", "raises NotImplementedError: no sine"),
    "error": ("x.valeu", "at altered_minigrad.py:8 in sin"),
    "crash": ("os.kill(os.getpid(), signal.SIGSEGV)", "crashes (killed by SIGSEGV)"),
    "hang": ("time.sleep(600)", "hangs: it computed nothing for 2 s"),
}


@pytest.mark.parametrize("kind", FAILING)
def test_an_engine_that_fails_is_located_and_leaves_no_process(kind):
    failure, message = FAILING[kind]
    engine = altered(f"""
        import os, pathlib, signal, subprocess, time
        record = open("pids", "w")
        def sin(x):
            print(os.getpid(), subprocess.Popen(["sleep", "600"]).pid, file=record, flush=True)
            {failure}
    """)
    report = check(write("s.py", "import torch\nx = torch.ones(2)\n\ntorch.sin(x)\nx + 1\n"), engine=engine, timeout=2)
    (found,) = report.divergences
    assert (report.status, found.place.line, found.mismatch.aspect) == (1, 4, kind)
    assert message in str(report)
    assert not any(map(is_running, Path("pids").read_text().split()))


def test_killing_the_check_ends_both_runs(warm):
    script = """
        import fcntl, time
        lock = open("lock")
        fcntl.flock(lock, fcntl.LOCK_SH)
        print("started")
        open("started", "w").close()
        print("and stuck")
        time.sleep(600)
    """
    write("lock", "")
    with warm("--timeout", "60", write("s.py", script)) as running:
        while not Path("started").exists() and running.poll() is None:
            time.sleep(0.05)
        assert is_locked("lock")
        running.kill()
    deadline = time.monotonic() + 20
    while is_locked("lock"):
        assert time.monotonic() < deadline
        time.sleep(0.05)


@pytest.mark.parametrize(
    "args, message",
    [
        (["absent.py"], "there is no such script: absent.py"),
        (["--engine", "absent", "s.py"], "there is no engine named 'absent'"),
        (["s.py"], "the script fails under PyTorch at s.py:3: SystemExit: 3"),
        (["--json", "s.py", "s.py"], "would overwrite the script"),
    ],
)
def test_a_check_that_cannot_be_made_exits_with_2(args, message, capsys):
    write("s.py", "import sys, torch\ntorch.ones(2) + 1\nsys.exit(3)\n")
    assert main(["check", *args]) == 2
    assert message in capsys.readouterr().err


def test_the_reports_keep_odd_names_as_text(capsys):
    engine = altered("""
        class Odd(base.autograd.Function):
            forward = staticmethod(lambda ctx, x: x * 2)
            backward = staticmethod(lambda ctx, grad: grad * 2.02)
        def mul(x, two):
            result = Odd.apply(x)
            type(result.grad_fn).__name__ = '<b>"Odd"</b>'
            return result
    """)
    script = Path("é <i>", "l'été.py")
    script.parent.mkdir()
    source = """\
        import torch
        d = {'<img src="x">': torch.ones(2, requires_grad=True)}
        é = torch.mul(d['<img src="x">'], 2)  # </li><script>document.title = 'hacked'</script>
        é.sum().backward()
    """
    script.write_text(dedent(source), encoding="utf-8-sig", newline="\r\n")
    assert main(["check", "--engine", engine, "--html", "new/r.html", "--json", "r.json", str(script)]) == 1
    assert f"{script}:4: difference in gradient\n    é.sum().backward()" in capsys.readouterr().out

    report = json.loads(Path("r.json").read_text(encoding="utf-8"))
    found = report["divergence"]
    assert (found["line"], found["variable"], found["node"]) == (4, """d['<img src="x">'].grad""", "MulBackward0")
    assert (found["pytorch"], found["engine"]) == ("[2., 2.]", "[2.02, 2.02]")
    assert found["relative_error"] == pytest.approx(0.01, rel=1e-3)
    assert [(each["kind"], each["line"], each["variable"]) for each in report["related"]] == [("graph", 3, "é")]

    page = in_a_browser(Path("new/r.html"))
    assert not re.search(r"<(img|script|b|i)\b|(src|href)=\"(https?:)?//", page)
    assert re.search(r'<h1 id="verdict"[^>]*>Divergence', page)
    assert re.search(r'<li class="divergent"[^>]*>é.sum\(\).backward\(\)</li>', page)
    assert "<li></li>" not in page
    assert page.count("<svg") == 3 and page.count('fill="#ff9d8f"') == 2
    assert '&lt;b&gt;"Odd"&lt;/b&gt; </text>' in page
    assert page.count("""d['&lt;img src="x"&gt;'] </text>""") == 2  # the leaf, in both graphs


def in_a_browser(path):
    """The document as Chromium has parsed it."""
    browser = shutil.which("chromium") or pytest.skip("chromium is not on PATH")
    flags = "headless disable-gpu disable-quic no-first-run disable-background-networking disable-component-update"
    flags += " disable-sync dump-dom" + " no-sandbox" * (os.geteuid() == 0)
    arguments = [*(f"--{flag}" for flag in flags.split()), f"--user-data-dir={path.resolve().parent / 'profile'}"]
    done = subprocess.run([browser, *arguments, path.resolve().as_uri()], capture_output=True, check=True, timeout=120)
    return done.stdout.decode()
