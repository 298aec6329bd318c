"""Trains the examples on minigrad's wheel under Pyodide, in Node, and compares what they print with PyTorch."""

import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
from sklearn.datasets import load_digits

from reference.check.text import same_text

HERE = Path(__file__).parent
ROOT = HERE.parent.parent
PIP = [sys.executable, "-m", "pip", "--quiet"]
WASM = ["--python-version", "3.14", "--platform", "pyemscripten_2026_0_wasm32", "--only-binary", ":all:"]

# pip has no scikit-learn for Pyodide, and the examples want only its digits. So they get those from a file.
DIGITS = """
import numpy, types
def load_digits(return_X_y=False):
    digits = types.SimpleNamespace(**numpy.load("/site/digits.npz"))
    return (digits.data, digits.target) if return_X_y else digits
"""


def output(*command, **options):
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, encoding="utf-8", **options).stdout


def prepare(folder):
    output("npm", "install", "--silent", "--prefix", folder, "pyodide@314")
    output(*PIP, "wheel", "--no-deps", "--wheel-dir", folder / "site", ROOT)
    output(*PIP, "download", *WASM, "--dest", folder / "site", "numpy")
    digits = load_digits()
    np.savez(folder / "site/digits.npz", data=digits.data, images=digits.images, target=digits.target)
    (folder / "site/sklearn").mkdir()
    (folder / "site/sklearn/datasets.py").write_text(DIGITS)


def main():
    failed = False
    with tempfile.TemporaryDirectory() as folder:
        prepare(Path(folder))
        for script in sorted(ROOT.glob("examples/*.py")):
            if "torchvision" in script.read_text("utf-8"):  # which has no wheel for Pyodide
                continue
            expected, actual = output(sys.executable, script), output("node", HERE / "run.cjs", folder, script)
            if same_text(expected, actual):
                print(f"{script.name}: prints what PyTorch prints")
            else:
                failed = True
                print(f"{script.name} differs.\nPyTorch:\n{expected}Pyodide:\n{actual}")
        print(output("node", HERE / "run.cjs", folder, HERE / "graphs.py"), end="")
    return failed


if __name__ == "__main__":
    sys.exit(main())
