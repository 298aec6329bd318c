"""Validation looks at the whole batch."""

import pytest
import torch as pytorch

import minigrad


@pytest.mark.parametrize("torch", [minigrad, pytorch])
def test_validation_under_vmap(torch):
    density = torch.vmap(lambda scale: torch.distributions.Normal(0.0, scale).log_prob(scale * 2))
    assert density(torch.tensor([1.0, 2.0])).tolist() == pytest.approx([-2.918939, -3.612086])
    with pytest.raises((ValueError, RuntimeError)):
        density(torch.tensor([1.0, -2.0]))
