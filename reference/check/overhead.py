"""Measures what checking costs on long loops, beyond starting up: ``python -m reference.check.overhead``."""

from __future__ import annotations

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

LOOP = """\
import sys
import torch
from torch import nn

inputs = torch.randn(64, 10)
labels = (inputs[:, 0] * inputs[:, 1] > 0).long()
model = nn.Sequential(nn.Linear(10, 32), nn.ReLU(), nn.Linear(32, 2))
optimizer = torch.optim.Adam(model.parameters())
for step in range(int(sys.argv[1])):
    optimizer.zero_grad()
    loss = nn.functional.cross_entropy(model(inputs), labels)
    loss.backward()
    optimizer.step()
"""
TINY_OPS = """\
import sys
import torch

weights = [torch.tensor(0.1 * i, requires_grad=True) for i in range(8)]
for step in range(int(sys.argv[1])):
    hidden = torch.tensor(0.5)
    for weight in weights * 5:
        hidden = torch.tanh(hidden * weight + 0.3)
    ((hidden - 0.2) ** 2).backward()
    with torch.no_grad():
        for weight in weights:
            weight -= 0.01 * weight.grad
            weight.grad.zero_()
"""
RUNS = [("MLP", LOOP, 5_000), ("scalars", TINY_OPS, 3_000)]


def _cost(*arguments: object) -> np.ndarray:
    """Seconds on the clock, processor seconds of all the processes, and megabytes of the largest."""
    start = time.perf_counter()
    process = subprocess.Popen([sys.executable, *map(str, arguments)], stdout=sys.stderr)
    _, process.returncode, usage = os.wait4(process.pid, 0)
    if process.returncode:
        sys.exit(f"failed: {arguments}")
    megabytes = usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)
    return np.array([time.perf_counter() - start, usage.ru_utime + usage.ru_stime, megabytes])


def main() -> None:
    with tempfile.TemporaryDirectory() as directory:
        script = Path(directory, "loop.py")
        for name, source, steps in RUNS:
            script.write_text(source)
            alone = _cost(script, steps) - _cost(script, 1)
            whole = _cost("-m", "reference", "check", script, steps)
            checked = whole - _cost("-m", "reference", "check", script, 1)
            clock, processor = checked[:2] / alone[:2]
            times = (
                f"PyTorch {alone[0]:.1f} s, check {checked[0]:.1f} s, {clock:.1f} times ({processor:.1f} in CPU time)"
            )
            print(f"{name:8} {steps:6,} steps: {times}; largest process {whole[2]:.0f} MB")


if __name__ == "__main__":
    main()
