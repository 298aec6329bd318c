"""Large kernels share their blocks among threads, and `set_num_threads` limits those and BLAS's."""

import os
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import threadpoolctl

import minigrad as torch
from minigrad.kernels.blocks import LARGE, blockwise
from minigrad.kernels.threads import share
from reference.testing import assert_same


@pytest.mark.skipif(sys.platform != "linux", reason="elsewhere the limit does not reach BLAS")
def test_the_limit_is_the_one_that_numpys_blas_reports():
    before = torch.get_num_threads()
    try:
        for count in 2, 1:
            torch.set_num_threads(count)
            (pool,) = [each for each in threadpoolctl.threadpool_info() if "numpy" in each["filepath"]]
            assert pool["num_threads"] == min(count, os.cpu_count())
            assert torch.get_num_threads() == count
    finally:
        torch.set_num_threads(before)


@pytest.mark.parametrize("count", [0, 1.5, True])
def test_the_count_is_a_positive_integer(count):
    with pytest.raises(RuntimeError, match="set_num_threads expects"):
        torch.set_num_threads(count)


def test_jobs_run_side_by_side_and_answer_in_order(three_threads):
    meeting = threading.Barrier(3, timeout=60)
    assert share(lambda job: (meeting.wait(), job)[1], zip(range(6))) == [*range(6)]


def test_one_thread_means_the_callers(three_threads):
    torch.set_num_threads(1)
    assert set(share(threading.get_ident, [()] * 50)) == {threading.get_ident()}


def test_every_job_has_the_callers_numpy_settings(three_threads):
    meeting = threading.Barrier(3, timeout=60)
    with np.errstate(all="raise"):
        assert share(lambda: (meeting.wait(), np.geterr()["over"])[1], [()] * 3) == ["raise"] * 3


@pytest.mark.parametrize("error", [IndexError, MemoryError, SystemExit, KeyboardInterrupt])
def test_an_error_reaches_the_caller_and_leaves_the_threads_usable(three_threads, error):
    def work():
        if error is not KeyboardInterrupt or threading.current_thread() is threading.main_thread():
            meeting.wait()
            raise error
        meeting.wait()

    meeting, before = threading.Barrier(3, timeout=60), threadpoolctl.threadpool_info()
    with pytest.raises(error):
        share(work, [()] * 3)
    assert threadpoolctl.threadpool_info() == before
    assert sorted(share(meeting.wait, [()] * 3)) == [0, 1, 2]


def test_no_job_outlasts_an_interrupt(three_threads):
    meeting, ended = threading.Barrier(3, timeout=60), []

    def work():
        meeting.wait()
        if threading.current_thread() is threading.main_thread():
            raise KeyboardInterrupt
        time.sleep(0.05)
        ended.append(True)

    with pytest.raises(KeyboardInterrupt):
        share(work, [()] * 3)
    assert len(ended) == 2


@pytest.mark.skipif(sys.platform != "linux", reason="elsewhere the limit does not reach BLAS")
def test_holding_blas_to_one_thread_is_not_taken_for_the_setting(monkeypatch):
    def blas_threads():
        return [each["num_threads"] for each in threadpoolctl.threadpool_info() if "numpy" in each["filepath"]]

    monkeypatch.setattr("minigrad.kernels.threads._chosen", None)
    monkeypatch.setattr("minigrad.kernels.threads._CORES", 2)
    with threadpoolctl.threadpool_limits(2, "blas"):
        assert share(lambda: (torch.get_num_threads(), blas_threads()), [()] * 2) == [(2, [1])] * 2
        assert share(blas_threads, [()] * 2, uses_blas=False) == [[2]] * 2
        share(torch.set_num_threads, [(1,)] * 2)
        assert blas_threads() == [1]


def test_an_optimizer_shares_parameters_unless_they_overlap(three_threads):
    def program(t):
        base = t.rand(3, 50_000)
        parameters = [each.requires_grad_() for each in (base[0], t.rand(300, 300), base[:2], t.rand(40_000), base[2])]
        for parameter in parameters:
            parameter.grad = t.rand(parameter.shape)
        t.optim.Adam(parameters, 0.1, weight_decay=0.5).step()
        return parameters

    assert_same(program)


def test_jobs_may_share_too_and_so_may_several_callers(three_threads):
    def table(size):
        return share(lambda row: share(lambda column: row * column, zip(range(size))), zip(range(size)))

    with ThreadPoolExecutor(3) as callers:
        for size, found in enumerate(callers.map(table, range(20))):
            assert found == np.outer(range(size), range(size)).tolist()


def _mixture(x, y, z, number):
    return x * y + number, None, x > z


_random = np.random.default_rng(0).standard_normal
OPERANDS = {
    "flat": lambda: (_random(LARGE + 1), _random(LARGE + 1), _random(())),
    "long rows": lambda: (_random((2, LARGE)), _random(LARGE), _random((2, 1))),
    "transposed": lambda: (_random((300, 500)).T, _random((300, 500)).T, _random(300)),
    "channels last": lambda: (_random((3, 70, 70, 9)).transpose(0, 3, 1, 2), _random((9, 1, 1)), _random(1)),
    "expanded": lambda: (np.broadcast_to(2.0, (500, 300)), _random((500, 300)), _random((500, 300))),
    "gaps": lambda: (_random((600, 600))[::2], _random((600, 1200))[:300, ::2], _random(600)),
    "grows": lambda: (_random(LARGE), _random((3, 1)), _random((3, LARGE))),
    "empty": lambda: (_random(LARGE), _random((0, 1)), _random((0, 1))),
}


@pytest.mark.parametrize("case", OPERANDS)
def test_blocks_give_what_the_whole_gives(three_threads, case):
    x, y, z = OPERANDS[case]()
    found, expected = blockwise(_mixture)(x, y, z, 0.5), _mixture(x, y, z, 0.5)
    assert found[1] is None
    for ours, whole in [*zip(found[::2], expected[::2]), (blockwise(np.hypot)(x, y), np.hypot(x, y))]:
        np.testing.assert_array_equal(ours, whole, strict=True)
        assert ours.strides == whole.strides


AROUND_A_FORK = """
import os, sys, threading
{first}
import minigrad as torch
from minigrad.kernels.threads import share

def meet():
    x = torch.ones(300, 300)
    return sorted(share(threading.Barrier(2, timeout=60).wait, [()] * 2)), (x @ x).min().item()

torch.set_num_threads(2)
print(meet(), "OPENBLAS_THREAD_TIMEOUT" in os.environ, flush=True)
if not os.fork():
    print(meet())
    sys.exit()
os.wait()
"""


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
@pytest.mark.parametrize("first", ["", "import numpy; numpy.ones((300, 300)) @ numpy.ones((300, 300))"])
def test_threads_work_after_a_fork_whichever_is_imported_first(first):
    settings = {name: value for name, value in os.environ.items() if "THREAD" not in name}
    done = subprocess.run(
        [sys.executable, "-c", AROUND_A_FORK.format(first=first)],
        capture_output=True,
        text=True,
        env=settings,
        timeout=120,
    )
    assert done.stdout == "([0, 1], 300.0) False\n([0, 1], 300.0)\n", done.stderr
