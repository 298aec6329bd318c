"""`set_num_threads` reaches the BLAS behind matrix products."""

import os
import sys

import pytest
import threadpoolctl

import minigrad as torch


@pytest.mark.skipif(sys.platform != "linux", reason="elsewhere the number is only remembered")
def test_the_limit_is_the_one_that_numpys_blas_reports():
    before = torch.get_num_threads()
    try:
        for count in 2, 1:
            torch.set_num_threads(count)
            (pool,) = [each for each in threadpoolctl.threadpool_info() if "numpy" in each["filepath"]]
            assert pool["num_threads"] == min(count, os.cpu_count())
            assert torch.get_num_threads() == count
    finally:
        torch.set_num_threads(before)


@pytest.mark.parametrize("count", [0, 1.5, True])
def test_the_count_is_a_positive_integer(count):
    with pytest.raises(RuntimeError, match="set_num_threads expects"):
        torch.set_num_threads(count)
