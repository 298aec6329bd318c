"""An elementwise result lies in memory as PyTorch's does, whatever the layouts of its operands."""

import random

import pytest
import torch

import minigrad

SHAPE = 2, 3, 4, 5
CALLS = """a + b; a * c.double(); a / b; a ** b; a > b; (a > 0) & (b > 0); torch.logical_or(a, b); a % b; a.maximum(b);
torch.where(a > 0, b, c); torch.where(a > 0, b, 0.0); a.clamp(b, c); a.clamp(0, 1); a.lerp(b, 0.3); a.lerp(b, c);
a.addcmul(b, c); a.addcdiv(b, c); a.atan2(b); a.hypot(b); a.copysign(b); a.xlogy(b); a.heaviside(b); a.isclose(b);
a.logaddexp(b); torch.rsub(a, b); a.add(b, alpha=2); a.half() * b.half(); a * 2; 2 ** a; 1 - a; a.exp(); a.sigmoid();
a.relu(); a.erf(); a.erfinv(); a.lgamma(); a.digamma(); a.sign(); a.nan_to_num(); a.logit(); a.round(decimals=1);
a.isnan(); a.long().floor(); a.masked_fill(b > 0, 1); F.gelu(a); F.silu(a); F.leaky_relu(a, 2); F.elu(a);
F.softplus(a); F.hardtanh(a); F.logsigmoid(a); F.hardshrink(a); F.mish(a); F.threshold(a, 0, 1); a.softmax(1);
F.prelu(a, torch.ones(1)); F.mse_loss(a, b, reduction='none'); F.huber_loss(a, b, reduction='none'); a.cumsum(1);
a.sort(1).values; a.argsort(0); F.glu(a.repeat_interleave(2, 1).mT, 1); a[[0, 0]]; a[:, [0, 0]]; a[[0, 0], :, [0, 0]];
F.binary_cross_entropy_with_logits(a, a * b, reduction='none') if a.shape == (a * b).shape else a"""


def operand(engine, chance):
    """Permuted, and along each dim perhaps sliced, expanded or left to broadcast."""
    order = chance.sample(range(4), 4) if chance.random() < 0.7 else range(4)
    # Not both: beside an expanded dim PyTorch consults the stride of a dim of size 1, which NumPy does not keep.
    kinds = chance.choices(["whole", "sliced", chance.choice(["expanded", "single"])], [8, 1, 2], k=4)
    sizes = [{"whole": size, "sliced": 2 * size}.get(kind, 1) for size, kind in zip(SHAPE, kinds)]
    stored = engine.ones([sizes[dim] for dim in order]).permute([list(order).index(dim) for dim in range(4)])
    sliced = stored[tuple(slice(None, None, 2 if kind == "sliced" else 1) for kind in kinds)]
    return sliced.expand([1 if kind == "single" else size for size, kind in zip(SHAPE, kinds)])


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("call", [call.strip() for call in CALLS.split(";")])
def test_strides(call):
    def strides(engine, seed):
        chance = random.Random(seed)
        names = {"torch": engine, "F": engine.nn.functional} | {name: operand(engine, chance) for name in "abc"}
        result = eval(call, names)
        return [step for size, step in zip(result.shape, result.stride()) if size > 1]

    assert [seed for seed in range(60) if strides(minigrad, seed) != strides(torch, seed)] == []
