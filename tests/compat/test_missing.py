"""What minigrad lacks, it says that it lacks."""

import pytest
import torch

import minigrad
from minigrad.compat.missing import LACKING_ON_TENSOR, LackingMethods


def test_the_list_is_pytorchs_tensor_attributes_less_ours():
    ours = {name for base in minigrad.Tensor.__mro__ if base is not LackingMethods for name in vars(base)}
    assert set(LACKING_ON_TENSOR) == {name for name in dir(torch.Tensor) if not name.startswith("_")} - ours


def test_a_lacking_attribute_says_so_and_can_be_set():
    x = minigrad.ones(2)
    with pytest.raises(AttributeError, match="torch.Tensor.to_sparse, minigrad lacks it"):
        x.to_sparse()
    assert not hasattr(x, "name") and not hasattr(minigrad.Tensor, "name") and "name" not in dir(x)
    x.name = "mine"
    assert x.name == "mine" and "name" in dir(x)
