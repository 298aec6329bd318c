"""Run the same jobs in two processes, one on PyTorch and one on minigrad, and say where the results part."""

import os
import pickle
import subprocess
from pathlib import Path

import numpy as np

RUN = Path(__file__).with_name("run.py")
# Of the largest entry, since an output of a deep float32 model carries the rounding of every layer.
TOLERANCE = 1e-4


def results(python, names, output, **variables):
    done = subprocess.run(
        [*python, RUN, output, *names.split()], env=os.environ | variables, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    return pickle.loads(output.read_bytes())


def differences(ours, theirs, path):
    if type(ours) is not type(theirs):
        yield f"{path}: {ours!r} is not {theirs!r}"
    elif isinstance(theirs, dict):
        yield from differences([list(ours), *ours.values()], [list(theirs), *theirs.values()], path)
    elif isinstance(theirs, list) and len(ours) == len(theirs):
        for position, pair in enumerate(zip(ours, theirs)):
            yield from differences(*pair, f"{path}[{position}]")
    elif not isinstance(theirs, np.ndarray):
        if isinstance(theirs, list) or ours != theirs:
            yield f"{path}: {ours!r:.500} is not {theirs!r:.500}"
    elif (ours.shape, ours.dtype) != (theirs.shape, theirs.dtype):
        yield f"{path}: {ours.dtype}{ours.shape} is not {theirs.dtype}{theirs.shape}"
    else:
        allowed = TOLERANCE * np.abs(theirs[np.isfinite(theirs)]).max(initial=0) if theirs.dtype.kind == "f" else 0
        wrong = ~np.isclose(ours, theirs, 0, allowed, equal_nan=True)
        if wrong.any():
            yield f"{path}: {wrong.sum()} of {wrong.size} differ, such as {ours[wrong][:3]} for {theirs[wrong][:3]}"


def faults(ours, theirs):
    """A line for each job that raised on either engine, and for each result that differs."""
    (our_version, ours), (their_version, theirs) = ours, theirs
    assert "minigrad" in our_version and "minigrad" not in their_version
    assert ours and ours.keys() == theirs.keys()
    for job in theirs:
        if errors := [text for outcome, text in (theirs[job], ours[job]) if outcome == "raised"]:
            yield f"{job[1]}: {errors[0]}"
        else:
            yield from differences(ours[job][1], theirs[job][1], job[1])
