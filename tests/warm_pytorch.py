"""Importing PyTorch takes most of a short check. Here one process imports it, and each check forks from that one."""

import contextlib
import json
import os
import select
import signal
import socket
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest


class Forked:
    """As much of a `Popen` as the supervisor uses."""

    def __init__(self, server, job, environment, log):
        self.status, writer = os.pipe()
        socket.send_fds(
            server, [json.dumps([job, environment, os.getcwd(), sys.path]).encode()], [writer, log, *job[-2:]]
        )
        os.close(writer)
        self.pid, self.returncode = int(os.read(self.status, 16)), None

    def wait(self, timeout=None):
        if self.returncode is None and select.select([self.status], [], [], timeout)[0]:
            self.returncode = int(os.read(self.status, 16))
            os.close(self.status)
        return self.returncode

    def poll(self):
        return self.wait(0)

    def send_signal(self, number):
        if self.poll() is None:
            os.kill(self.pid, number)

    def kill(self):
        with contextlib.suppress(ProcessLookupError):
            self.send_signal(signal.SIGKILL)


@pytest.fixture(scope="session")
def pytorch_server():
    ours, theirs = socket.socketpair(type=socket.SOCK_DGRAM)
    environment = {**os.environ, "OMP_NUM_THREADS": "1", "PYTHONHASHSEED": "0", "TORCH_COMPILE_DISABLE": "1"}
    command, root = [sys.executable, "-m", __name__], Path(__file__).parents[1]
    with ours, theirs, subprocess.Popen(command, stdin=theirs, cwd=root, env=environment) as server:
        yield ours
        server.kill()


@pytest.fixture
def warm_pytorch(pytorch_server, monkeypatch):
    """Holds for `check` in the test's own process; on the command line, it starts PyTorch as it does for a user."""
    from reference.check.supervisor import _Worker

    def start(worker, *job, **options):
        if job[0]:  # the engine's run
            return cold(worker, *job, **options)
        worker.process = Forked(pytorch_server, job, options["env"], options["stdout"].fileno())

    cold = _Worker.start
    monkeypatch.setattr(_Worker, "start", start)


def reap(*signal_and_frame):
    with contextlib.suppress(ChildProcessError):
        while os.waitpid(-1, os.WNOHANG)[0]:
            pass


def serve():
    """Returns in each worker, with its job."""
    requests, parent = socket.socket(fileno=os.dup(0)), os.getppid()
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    signal.signal(signal.SIGCHLD, reap)
    while True:
        while not select.select([requests], [], [], 1)[0]:
            if os.getppid() != parent:
                sys.exit()
        message, descriptors, *_ = socket.recv_fds(requests, 1 << 20, 4)
        if not os.fork():
            break
        for descriptor in descriptors:
            os.close(descriptor)
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    status, log, *inherited = descriptors
    if worker := os.fork():
        for descriptor in inherited:
            os.close(descriptor)
        os.write(status, b"%16d" % os.waitstatus_to_exitcode(os.waitpid(worker, 0)[1]))
        os._exit(0)
    os.setsid()
    os.write(status, b"%16d" % os.getpid())
    job, environment, directory, sys.path[:] = json.loads(message)
    os.environ.clear()
    os.environ.update(environment)
    os.chdir(directory)
    tempfile.tempdir = None
    for stream in (1, 2):
        os.dup2(log, stream)
    return job[:-2] + inherited


if __name__ == "__main__":
    import gc

    import torch._dynamo  # an optimizer imports it

    from reference.check.worker import main

    torch.optim.SGD([torch.ones(1)]).step()
    gc.freeze()
    main(*serve())
