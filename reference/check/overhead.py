"""Measures what checking costs on a long training loop: ``python -m reference.check.overhead``."""

from __future__ import annotations

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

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
RUNS = [
    ("PyTorch alone", [], 10_000),
    ("minigrad alone", ["-m", "minigrad"], 10_000),
    ("check", ["-m", "reference", "check"], 1_000),
    ("check", ["-m", "reference", "check"], 10_000),
]


def main() -> None:
    with tempfile.TemporaryDirectory() as directory:
        script = Path(directory, "loop.py")
        script.write_text(LOOP)
        for name, arguments, steps in RUNS:
            start = time.perf_counter()
            process = subprocess.Popen([sys.executable, *arguments, script, str(steps)], stdout=sys.stderr)
            _, process.returncode, usage = os.wait4(process.pid, 0)
            if process.returncode:
                sys.exit(f"{name} failed")
            megabytes = usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)
            print(
                f"{name:15} {steps:6,} steps {time.perf_counter() - start:6.1f} s, largest process {megabytes:.0f} MB"
            )


if __name__ == "__main__":
    main()
