"""Runs every case in parity/ on both engines, graphs included."""

import importlib
import pkgutil

import parity
import pytest

from reference.testing import assert_same

CASES = [
    pytest.param(case, id=f"{module.name.removesuffix('_cases')}-{name.removeprefix('case_')}")
    for module in pkgutil.iter_modules(parity.__path__)
    for name, case in vars(importlib.import_module(f"parity.{module.name}")).items()
    if name.startswith("case_")
]


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("case", CASES)
def test_case(case):
    assert_same(case, raises=case.__name__.endswith("_raises"))
