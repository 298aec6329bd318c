"""Imports take most of a short check. Here two servers have made them, and each run of a check forks from one.

One has PyTorch, and serves its runs and those of engines with "torch" in their name. The other has minigrad.
"""

import contextlib
import gc
import importlib
import json
import os
import select
import signal
import socket
import subprocess
import sys
import tempfile
from pathlib import Path


class Forked:
    """As much of a `Popen` as the supervisor uses."""

    def __init__(self, server, job, environment, log):
        self.status, writer = os.pipe()
        socket.send_fds(
            server, [json.dumps([job, environment, os.getcwd(), sys.path]).encode()], [writer, 0, log, *job[-2:]]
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


def forking_from(servers):
    """A `start` for the supervisor's workers."""

    def start(worker, leads, engine, *job, **options):
        server = servers[leads and "torch" not in engine]
        worker.process = Forked(server, [leads, engine, *job], options["env"], options["stdout"].fileno())

    return start


@contextlib.contextmanager
def server_with(package):
    ours, theirs = socket.socketpair(type=socket.SOCK_DGRAM)
    environment = {**os.environ, "OMP_NUM_THREADS": "1", "PYTHONHASHSEED": "0", "TORCH_COMPILE_DISABLE": "1"}
    command, root = [sys.executable, "-m", __name__, package], Path(__file__).parents[1]
    with ours, theirs, subprocess.Popen(command, stdin=theirs, cwd=root, env=environment) as server:
        yield ours
        server.kill()


def start_check(servers, *args, **options):
    """`python -m reference check` in a process of its own."""
    descriptors = [server.fileno() for server in servers]
    command = [sys.executable, "-P", __file__, *map(str, descriptors), "check", *map(str, args)]
    return subprocess.Popen(command, pass_fds=descriptors, **options)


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
        message, descriptors, *_ = socket.recv_fds(requests, 1 << 20, 5)
        if not os.fork():
            break
        for descriptor in descriptors:
            os.close(descriptor)
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    status, given, log, *inherited = descriptors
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
    for stream, descriptor in enumerate((given, log, log)):
        os.dup2(descriptor, stream)
    return job[:-2] + inherited


if __name__ == "__main__" and "check" in sys.argv:
    from reference.__main__ import main
    from reference.check.supervisor import _Worker

    sys.path.insert(0, os.getcwd())
    _Worker.start = forking_from([socket.socket(fileno=int(number)) for number in sys.argv[1:3]])
    sys.exit(main(sys.argv[3:]))
elif __name__ == "__main__":
    from reference.check import worker

    library = importlib.import_module(sys.argv[1])
    library.nn.Linear(1, 1)
    library.optim.SGD([library.ones(1)]).step()  # makes further imports
    gc.freeze()
    worker.main(*serve())
