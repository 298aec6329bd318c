"""After `check`, a user's files are as a plain run leaves them, or untouched."""

import os
import re
import signal
import sqlite3
import subprocess
import sys
import threading
import time
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest

from reference.__main__ import main
from reference.check import check

START = """
import atexit, bz2, csv, glob, gzip, io, logging, multiprocessing, os, pathlib, shutil, sqlite3, subprocess, sys
import concurrent.futures, ctypes.util, platform, tarfile, tempfile, threading, time, zipfile
import torch

def append(name):
    with open(name, "a") as file:
        file.write("child\\n")

def show(*names):
    print([open(name).read() for name in names], sorted(glob.glob("**", recursive=True)))
"""

THROUGH_PYTHON = """
import numpy as np
left_open = open("left open.txt", "w")
left_open.write("never closed")
left_open_too = open("data.csv", "a")
left_open_too.write("never closed")
atexit.register(append, "at exit.txt")
logging.basicConfig(filename="log.txt", format="%(message)s")
logging.warning("logged")
with open("data.txt", "r+") as file:
    file.write("D")
    print(file.name)
os.symlink("data.txt", "link")
append("link")
os.link("data.txt", "hard")
os.makedirs("new/é deep")
os.chdir("new")
show("../data.txt", "../link", "../hard")
print(os.path.basename(os.getcwd()), os.readlink("../link"), pathlib.Path("../link").resolve().name)
os.chdir("..")
append("shortcut/../folder/a.txt")
for name in "qwertyuiop":
    pathlib.Path("new", name).write_text(name)
print(os.listdir("new"), [entry.path for entry in os.scandir("new")], list(os.walk("new")))
shutil.copytree("folder", "copied", symlinks=True)
os.rename("folder", "moved")
shutil.rmtree("doomed")
os.mkdir("doomed")
os.remove("old.txt")
with tempfile.NamedTemporaryFile("w", dir=".", delete=False) as file:
    file.write("replaced")
os.replace(file.name, "settings.txt")
os.chmod("settings.txt", 0o640)
for attempt in (lambda: os.rmdir("moved"), lambda: open("data.txt", "x"), lambda: os.rename("absent", "data.txt")):
    try:
        attempt()
    except OSError as error:
        print(error.errno, error.filename)
np.save("array.npy", np.arange(3))
mapped = np.load("counts.npy", mmap_mode="r+")
mapped += 1
np.savetxt("table.txt", np.eye(2))
np.arange(3).tofile("raw.bin")
for name in ("model.pt", "modèle.pt"):
    torch.save(torch.ones(2), name)
    print(torch.load(name), np.load("counts.npy"), np.fromfile("raw.bin", int))
with bz2.open("packed.bz2", "at") as file:
    file.write("once")
with io.FileIO("raw.txt", "a") as file:
    file.write(b"once")
for method in ("fork", "spawn", "forkserver"):
    child = multiprocessing.get_context(method).Process(target=append, args=["log.txt"])
    child.start()
    child.join()
import h5py
h5py.File("log.txt", mode="a")
import joblib
joblib.Parallel(2)([joblib.delayed(append)("log.txt")])
pathlib.Path("generated.py").write_text("ANSWER = 3")
sys.path.append(os.getcwd())
sys.dont_write_bytecode = True
from generated import ANSWER
show("log.txt", "moved/a.txt", "settings.txt", "raw.txt")
threading.Timer(0.2, append, ["late.txt"]).start()
"""

THROUGH_OTHERS = """
with open("log.txt", "a") as log:
    log.write("script\\n")
    log.flush()
    subprocess.run(["echo", "redirected"], stdout=log)
os.system("echo shell >> log.txt; mkdir made; mv old.txt made")
list(map(os.system, ["echo mapped >> log.txt"]))
import library
print(library.rotate("settings.txt"), platform.processor(), ctypes.util.find_library("c"))
subprocess.check_call([sys.executable, "-c", "open('log.txt', 'a').write('python')"])
with subprocess.Popen(["tee", "-a", "log.txt"], stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as tee:
    tee.stdin.write("piped\\n")
    tee.stdin.close()
    print(list(tee.stdout), tee.wait(), os.popen("cat data.txt").read())
try:
    subprocess.run(["false"], check=True)
except subprocess.CalledProcessError as error:
    print(error.returncode)
with tempfile.TemporaryDirectory() as directory:
    subprocess.run(["cp", "data.txt", directory])
    show("log.txt", f"{directory}/data.txt")
with sqlite3.connect("runs.db") as database:
    database.execute("insert into runs values (2)")
print(database.execute("select * from runs").fetchall())
subprocess.Popen("sleep 2; echo late >> late.txt", shell=True, stdout=subprocess.DEVNULL)
"""

LIBRARY = """
import ctypes, os, subprocess

def rotate(name):
    return subprocess.run(f"mv {name} backup.txt; echo new > {name}", shell=True).returncode

def in_background(name):
    subprocess.Popen(f"echo library >> {name}", shell=True).wait()

def File(name, mode, strict=True):
    c = ctypes.CDLL(None, use_errno=True)
    descriptor = c.open(os.fsencode(name), os.O_WRONLY | os.O_APPEND)
    if descriptor < 0 and strict:
        raise RuntimeError(f"unable to open {name}: {os.strerror(ctypes.get_errno())}")
    c.write(descriptor, b"from C", 6)
"""

HALFWAY = """
with open("data.csv", "w") as file:
    print("first", file=file, flush=True)
    {}
    print("second", file=file)
"""
DIVERGING = HALFWAY.format("torch.sin(torch.ones(2))")


def furnish(home):
    texts = ["data.txt", "data.csv", "log.txt", "old.txt", "settings.txt", "model.pt", "folder/a.txt", "doomed/b/c"]
    for name in texts:
        (home / name).parent.mkdir(parents=True, exist_ok=True)
        (home / name).write_text(f"the user's {name}\n")
    (home / "shortcut").symlink_to("doomed")
    with closing(sqlite3.connect(home / "runs.db")) as database:
        database.executescript("create table runs (n); insert into runs values (1)")
    np.save(home / "counts.npy", np.zeros(2))
    return home


def contents(home):
    def content(path):
        if path.suffix == ".pt" and path.read_bytes().startswith(b"PK"):  # each has a random serial number
            return path.stat().st_size
        return os.readlink(path) if path.is_symlink() else path.is_file() and path.read_bytes()

    return {str(path.relative_to(home)): (content(path), path.lstat().st_mode) for path in home.rglob("*")}


@pytest.fixture
def home(tmp_path, monkeypatch, warm):
    (tmp_path / "wrong_sine.py").write_text("from minigrad import *\nsin = cos\n")
    (tmp_path / "packages").mkdir()
    (tmp_path / "packages" / "library.py").write_text(LIBRARY)
    (tmp_path / "packages" / "h5py.py").write_text(LIBRARY)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.syspath_prepend(tmp_path / "packages")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path / "packages"), prepend=os.pathsep)
    monkeypatch.chdir(furnish(tmp_path / "l'été 1"))
    return Path.cwd()


def script(home, body):
    path = home.parent / "s.py"
    lines = "".join(f"    {line}\n" for line in body.splitlines())
    # The children have no use for PyTorch, which is slow to import.
    path.write_text(START.replace("import torch\n", "") + f"if __name__ == '__main__':\n    import torch\n{lines}")
    return path


def plain_run(path):
    elsewhere = furnish(path.parent / "plain")
    source = path.read_text().replace("torch.sin(torch.ones(2))", "pass")
    path = path.with_name("plain.py")
    path.write_text(source if "torch." in source else source.replace("import torch", "pass"))
    subprocess.run([sys.executable, path], cwd=elsewhere, capture_output=True, check=True)
    return contents(elsewhere)


AS_A_PLAIN_RUN = {
    "Python's file functions": (THROUGH_PYTHON, 0),
    "a divergence after other programs have run": (THROUGH_OTHERS + DIVERGING, 1),
    "os._exit": ("atexit.register(append, 'log.txt')" + HALFWAY.format("os._exit(0)"), 0),
}


@pytest.mark.parametrize("case", AS_A_PLAIN_RUN)
def test_files_are_as_a_plain_run_leaves_them(home, case):
    body, status = AS_A_PLAIN_RUN[case]
    path = script(home, body)
    report = check(path, engine="wrong_sine")
    assert report.status == status, str(report)
    assert all("torch.sin" in found.place.source for found in report.divergences), str(report)
    assert contents(home) == plain_run(path)


ROTATE = "'mv log.txt backup.txt; echo new > log.txt'"
NOT_SHARED = {
    "a thread": f"concurrent.futures.ThreadPoolExecutor().submit(os.system, {ROTATE}).result()",
    "os.spawn": f"os.spawnlp(os.P_WAIT, 'sh', 'sh', '-c', {ROTATE})",
    "posix_spawn": f"os.waitpid(os.posix_spawnp('sh', ['sh', '-c', {ROTATE}], os.environ), 0)",
    "asyncio": "import asyncio\n"
    f"async def run(): await (await asyncio.create_subprocess_shell({ROTATE})).wait()\nasyncio.run(run())",
    "a spawned worker": f"with multiprocessing.get_context('spawn').Pool(1) as pool: pool.map(os.system, [{ROTATE}])",
    "a worker that is on its own": "os.environ['PYTHONPATH'] = ''\n"
    "with multiprocessing.get_context('spawn').Pool(1) as pool: pool.map(append, ['log.txt'])",
    "a library's process": "import library; library.in_background('log.txt')",
    "a C library": "import library; library.File('log.txt', 'a')",
}


@pytest.mark.parametrize("case", NOT_SHARED)
def test_the_engine_stops_before_it_would_do_something_a_second_time(home, case):
    path = script(home, f"append('data.txt')\n{NOT_SHARED[case]}\nappend('data.txt')")
    report = check(path)
    assert report.status == 2 and "the engine's run was stopped at" in report.obstacle, str(report)
    line = int(re.search(r"s\.py:(\d+), where", report.obstacle)[1])
    assert path.read_text().splitlines()[line - 1].strip() in NOT_SHARED[case]
    assert contents(home) == plain_run(path)


def test_a_file_that_a_c_library_holds_open_is_finished(home):
    path = script(home, "import library; library.File('log.txt', 'a', strict=False)" + DIVERGING)
    assert check(path, engine="wrong_sine").status == 1
    assert (home / "log.txt").read_text() == "the user's log.txt\nfrom C"
    assert (home / "data.csv").read_text() == "first\nsecond\n"


WITH_ANOTHER_JOB = """
log = open("log.txt", "a", buffering=1)
log.write("ours\\n")
pathlib.Path("settings.txt").write_text("ours\\n")
pathlib.Path("data.txt").write_text("ours")
print("waiting")
while not os.path.exists("../go"):
    time.sleep(0.01)
log.write("ours\\n")
"""


@pytest.mark.parametrize("ending", ["torch.sin(torch.ones(2))", "os.kill(os.getpid(), 9)"])
def test_what_another_job_writes_is_kept(home, ending):
    body = WITH_ANOTHER_JOB + f"print()\n{ending}\nlog.write('end')"

    def other_job():
        while (home / "data.txt").read_text() != "ours":
            time.sleep(0.02)
        time.sleep(0.3)
        for name in ("log.txt", "settings.txt"):
            with open(home / name, "a") as file:
                file.write("theirs\n")
        (home.parent / "go").touch()

    threading.Thread(target=other_job, daemon=True).start()
    report = check(script(home, body), engine="wrong_sine")
    finished = report.status == 1  # it goes on to its end if it can
    assert finished == ("sin" in ending), str(report)
    assert (home / "log.txt").read_text() == "the user's log.txt\nours\ntheirs\nours\n" + "end" * finished
    assert (home / "settings.txt").read_text() == "ours\ntheirs\n"
    assert (home / "data.txt").read_text() == ("ours" if finished else "the user's data.txt\n")


UNTOUCHED = {
    "a divergence": (THROUGH_PYTHON + DIVERGING, 1),
    "a crash": (HALFWAY.format("os.kill(os.getpid(), 9)"), 2),
    "a hang": (HALFWAY.format("time.sleep(600)"), 2),
}


@pytest.mark.parametrize("case", UNTOUCHED)
def test_a_run_that_is_cut_short_leaves_the_files_untouched(home, case):
    body, status = UNTOUCHED[case]
    before = contents(home)
    report = check(script(home, body), engine="wrong_sine", timeout=2 if case == "a hang" else 30)
    assert report.status == status, str(report)
    assert all("torch.sin" in found.place.source for found in report.divergences), str(report)
    assert contents(home) == before


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGHUP, signal.SIGKILL])
def test_stopping_the_check_leaves_the_files_untouched_and_none_of_its_own(home, number, warm):
    before, temporary = contents(home), home.with_name("temporary")
    temporary.mkdir()
    path = script(home, HALFWAY.format("while True: torch.ones(2)"))
    with warm(path, env={**os.environ, "TMPDIR": str(temporary)}) as running:
        while (home / "data.csv").read_text() != "first\n":
            assert running.poll() is None
            time.sleep(0.05)
        running.send_signal(number)
    deadline = time.monotonic() + 20
    while any(temporary.iterdir()) or contents(home) != before:
        assert time.monotonic() < deadline
        time.sleep(0.05)


def test_on_windows_it_says_what_it_needs(home, monkeypatch, capsys):
    monkeypatch.setattr("platform.system", lambda: "Windows")
    assert main(["check", str(script(home, "pass"))]) == 2
    assert "needs Linux or macOS" in capsys.readouterr().err
