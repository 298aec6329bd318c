"""``run.py OUTPUT FILE...``: run every job of some files in `jobs` on whatever ``import torch`` gives.

What each returns is pickled as plain data, so that a process with another engine can compare it.
"""

import os
import pickle
import runpy
import sys
import tempfile
import traceback
from collections.abc import Mapping
from pathlib import Path

import numpy as np
import torch


def plain(value):
    if isinstance(value, torch.Tensor):
        facts = type(value).__name__, str(value.dtype), value.requires_grad
        return [*facts, np.array((value.float() if value.dtype == torch.bfloat16 else value).detach().numpy())]
    if isinstance(value, Mapping):
        return {str(key): plain(each) for key, each in value.items()}
    if isinstance(value, list | tuple):
        return [plain(each) for each in value]
    if isinstance(value, float) or hasattr(value, "__array_interface__"):  # PIL's images too
        return np.array(value)
    return value if isinstance(value, int | str | bytes | None) else repr(value)


def jobs_in(name):
    """A job is a function named ``job_...``, or an entry of the file's table JOBS."""
    found = runpy.run_path(str(Path(__file__).parent / "jobs" / f"{name}.py"))
    return {key[4:]: job for key, job in found.items() if key.startswith("job_")} | found.get("JOBS", {})


if __name__ == "__main__":
    output, *names = sys.argv[1:]
    if "minigrad" not in torch.__version__:
        # torchvision's compiled part may not load beside a CPU build. Its import then needs these two declared.
        from importlib.util import find_spec

        sys.path.extend(filter(None, [os.environ.get("LIBRARIES")]))
        try:
            torch.ops.load_library(Path(find_spec("torchvision").origin).with_name("_C.so"))
        except OSError:
            for op in "nms", "qnms":
                torch.library.define(f"torchvision::{op}", "(Tensor dets, Tensor scores, float limit) -> Tensor")
    results = {}
    for name in names:
        for key, job in jobs_in(name).items():
            with tempfile.TemporaryDirectory(prefix="données ") as folder:
                torch.manual_seed(0)
                try:
                    results[name, key] = "returned", plain(job(Path(folder)))
                except Exception:
                    results[name, key] = "raised", traceback.format_exc()
    Path(output).write_bytes(pickle.dumps((str(torch.__version__), results)))
