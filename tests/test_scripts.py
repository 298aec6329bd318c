"""Scripts in the styles of public tutorials, old and new, run unchanged and print what PyTorch prints."""

from pathlib import Path

import matplotlib.pyplot as plt
import pytest
import torch
from test_examples import assert_prints_the_same

SCRIPTS = sorted(Path(__file__).with_name("scripts").glob("*.py"))


@pytest.fixture(autouse=True)
def restore_settings():
    """PyTorch's side runs in this process, which saves importing it for each script."""
    yield
    torch.set_default_device(None)
    torch.use_deterministic_algorithms(False)
    torch.set_float32_matmul_precision("highest")
    plt.close("all")


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("script", SCRIPTS, ids=lambda script: script.stem)
def test_script_prints_the_same(script, capsys):
    assert_prints_the_same(script, capsys)
