"""Random programs full of repeats, constants, views and writes, which is where tidying a trace can go wrong."""

import os
import random

import numpy as np
import pytest

import minigrad as torch
from minigrad.compiler.compiled import Compiled

VALUES = """
A * 2; 1 - A; A.tanh(); A ** 2; A.clone(); A.detach(); A.data; A.sum(); A.sum(0); A.max(); A.softmax(-1); A.double()
A.t(); A[0]; A[1:]; A[None]; A[k]; A[rows]; A.reshape(-1); A.expand(3, 3); A.flip(0); A * A.sum().item(); A > 0
torch.ones_like(A); torch.zeros(3, 3); torch.tensor(1.5); torch.rand_like(A); A.masked_select(B > 0)
A + B; A - B; A * B; A / B; A + B; A * B; A @ B; torch.where(A > 0, A, B); torch.stack([A, B])
"""
WRITES = """
A += B; A -= B; A *= 0.5; A.copy_(B); A.zero_(); A[0] = B; A[k] += 1; A[1:] *= 2; A.relu_(); A.data.mul_(0.9)
A.t().add_(B); torch.mul(A, B.expand_as(A), out=A); A.index_add_(0, rows, B); A.normal_()
"""
VALUES, WRITES = ([each.strip() for each in table.strip().replace("\n", ";").split(";")] for table in (VALUES, WRITES))
# From the sixth call on, an argument may be a view of another tensor.
SHARING = ["pass"] * 3 + ["x = m.detach()", "y = m[1]", "y, s = x[0], x[1, 1]", "s, x = n[0], w.detach()", "y = n"]
WORLD = "w, p, m, n = randn(3, 3).requires_grad_(), randn(()).requires_grad_(), randn(3, 3), randn(3)"
BATCH = "x, y, s, k, rows = randn(3, 3), randn(3), randn(()), torch.tensor(1), torch.randint(3, (3,))"


def world():
    torch.manual_seed(0)
    exec(f"{WORLD}\n{BATCH}", scope := {"torch": torch, "randn": torch.randn})
    return scope


def program(seed):
    choose, scope = random.Random(seed), world()
    names, lines, calls = list("xysmn" + choose.choice(["", "wp"])), [], []
    for number in range(choose.randint(5, 30)):
        first, second = (choose.choice(names[-4:] if choose.random() < 0.6 else names) for _ in "AB")
        is_write = choose.random() < 0.2
        call = choose.choice(WRITES if is_write else VALUES).replace("A", first).replace("B", second)
        call = choose.choice(calls[-5:]) if calls and not is_write and choose.random() < 0.3 else call
        line = call if is_write else f"v{number} = {call}"
        try:
            exec(line, scope)
        except (RuntimeError, IndexError, TypeError):
            continue
        lines.append(line)
        if not is_write:
            names.append(f"v{number}")
            calls.append(call)
    results = [f"{name}.detach().clone()" for name in choose.sample(names, 4)]
    if loss := " + ".join([f"{name}.sum()" for name in names[7:] if scope[name].requires_grad][-3:]):
        lines.append(f"({loss}).backward()") if choose.random() < 0.5 else results.append(loss)
    body = ["w, p, m, n = state", *lines, f"return [{', '.join(results)}]"]
    return "def function(x, y, s, k, rows):\n    " + "\n    ".join(body), choose.choice(SHARING)


def history(source, sharing, is_compiled):
    scope, seen = world(), []
    scope["state"] = state = [scope[name] for name in "wpmn"]
    exec(source, scope)
    compiled = Compiled(scope["function"], fullgraph=False)
    for call in range(8):
        exec(BATCH if call < 5 else f"{BATCH}\n{sharing}", scope)
        batch = tuple(scope[name] for name in ("x", "y", "s", "k", "rows"))
        try:
            results = compiled.run(batch, {}) if is_compiled else compiled.function(*batch)
            if results[-1].requires_grad:
                results[-1].backward()
        except (RuntimeError, IndexError) as error:
            results = []
            seen.append(str(error)[:50])
        tensors = [*results, *batch, *state, *[each.grad for each in state if each.grad is not None]]
        seen += [(each.dtype, each.detach().numpy().copy() + 0) for each in tensors] + [each._version for each in state]
    return seen, bool(compiled.replays)


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_random_programs_replay_to_the_bit():
    count, replayed = 3000 if os.environ.get("ALL_SAMPLES") else 120, 0
    for seed in range(count):
        source, sharing = program(seed)
        (eager, _), (compiled, replays) = (history(source, sharing, each) for each in (False, True))
        np.testing.assert_equal(compiled, eager, err_msg=f"{sharing}\n{source}")
        replayed += replays
    assert replayed > 0.6 * count
