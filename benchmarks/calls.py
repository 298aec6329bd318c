"""Single calls, at a small and a large size. A result that requires grad is also taken backward."""

from __future__ import annotations

import io
from typing import Any

from benchmarks.steps import Step

SIZES = {"small": 16, "large": 512}

# x, y: (n, n) and require grad; p: the same, positive; c: constant; v: a vector; i: n indices; mask: (n, n)
EXPRESSIONS = """
x + y; x - 2; x * y; x / p; 2 / p; x ** 2; x ** 3; p ** 1.5; p ** y; -x; x + v; x % 0.3; c > 0; mask & mask
x.sin(); x.cos(); x.tan(); x.exp(); p.log(); p.log1p(); p.sqrt(); p.rsqrt(); x.abs(); x.tanh(); x.sigmoid(); x.erf()
x.round(); x.sign(); x.atan2(y); x.lerp(y, 0.3); x.addcmul(y, p); x.clamp(-1, 1); torch.maximum(x, y); c.isnan()
torch.where(mask, x, y); x.masked_fill(mask, 0); x.double(); x.clone(); c.clone().add_(c, alpha=2); c.clone().zero_()
x.sum(); x.sum(0); x.mean(1); x.max(); x.max(1)[0]; x.amax(0); c.argmax(1); x.var(1); x.std(); x.norm(); x.norm(dim=1)
p.prod(1); x.cumsum(1); x.logsumexp(1); mask.sum(); mask.any(); torch.allclose(c, c); x.median(1)[0]
x.sort(1)[0]; x.topk(5)[0]; i.unique(); i.bincount(); mask.nonzero()
x.view(-1); x.t().contiguous(); x.permute(1, 0); x.unsqueeze(0); v.expand(n, n); v.repeat(n, 1); x.flip(0); x.roll(1, 1)
x.repeat_interleave(2, 0); x.tril(); x.diag(); torch.cat([x, y], 1); torch.stack([x, y]); x.chunk(4, 1)[1]; list(c)
x[1]; x[1, 2]; c[1, 2].item(); x[:, 1:5]; x[i]; x[:, i]; x[i, i]; x[mask]; x.index_select(0, i); x.gather(1, i[:, None])
c.__setitem__((1, 2), 3.0); c.__setitem__(mask, 0.5); c.__setitem__(i, v.detach()); x.index_add(0, i, y)
c.scatter(1, i[:, None], 1.0); x.scatter_add(1, i.expand(n, n), y)
x @ y; x @ v; v @ v; seq @ seq.mT; torch.outer(v, v); torch.einsum('ij,kj->ik', x, y); torch.cdist(x, y)
torch.linalg.solve(x, y); torch.linalg.inv(x); torch.linalg.svdvals(x); torch.linalg.cholesky(x @ x.T + torch.eye(n))
x.softmax(1); x.view(-1, 8).softmax(1); x.log_softmax(1); F.relu(x); F.leaky_relu(x); F.gelu(x); F.silu(x); F.elu(x)
F.gelu(x, approximate='tanh'); F.softplus(x); F.dropout(x); F.normalize(x); F.one_hot(i, n); F.pad(image, (1, 1, 1, 1))
F.mse_loss(x, c); F.l1_loss(x, c); F.smooth_l1_loss(x, c); F.cross_entropy(x, i); F.nll_loss(x, i)
F.binary_cross_entropy(p, p.detach()); F.binary_cross_entropy_with_logits(x, p.detach()); F.cosine_similarity(x, y)
F.max_pool2d(image, 2); F.max_pool2d(image, 3, 2, 1); F.avg_pool2d(image, 2); F.adaptive_avg_pool2d(image, 1)
F.interpolate(image, scale_factor=2); F.interpolate(image, scale_factor=2, mode='bilinear')
F.scaled_dot_product_attention(heads, heads, heads, is_causal=True); F.pdist(x)
torch.zeros(n, n); torch.ones_like(c); torch.arange(n * n); torch.linspace(0, 1, n * n); torch.eye(n)
torch.tensor(rows); torch.tensor(1.5); torch.from_numpy(array); c.numpy(); c.tolist(); repr(c); save_and_load(c)
torch.rand(n, n); torch.randn(n, n); torch.randint(9, (n, n)); torch.randperm(n * n); torch.bernoulli(p.detach())
c.clone().uniform_(-1, 1); c.clone().normal_(); torch.distributions.Gamma(2.0, 1.0).sample((n, n))
torch.poisson(p.detach()); c.to(torch.device('cpu')); c.clone().clamp_(-1, 1); c.__setitem__(1, v.detach()); i == 3
torch.multinomial(p.detach(), 1); torch.distributions.Categorical(logits=x).log_prob(i)
torch.distributions.Normal(x, p).rsample(); list(data.DataLoader(data.TensorDataset(c, i), 8, shuffle=True))
"""
# Each is made once, and called on the input named after the arrow.
LAYERS = """
Linear(n, n) -> x; Embedding(n, n) -> i; LayerNorm(n) -> x; RMSNorm(n) -> x; BatchNorm1d(n) -> x
Conv1d(k, k, 3) -> signal; Conv2d(k, k, 3, padding=1) -> image; Conv2d(k, k, 5, 2) -> image
Conv2d(k, k, 3, groups=k) -> image; ConvTranspose2d(k, k, 4, 2, 1) -> image; BatchNorm2d(k) -> image
GroupNorm(2, k) -> image; RNN(4 * k, 4 * k) -> seq; GRU(4 * k, 4 * k) -> seq; LSTM(4 * k, 4 * k) -> seq
GRUCell(n, n) -> x; LSTMCell(n, n) -> x; TransformerEncoderLayer(4 * k, 2, 8 * k) -> seq
"""
OPTIMIZERS = """
SGD([x, y], 1e-3); SGD([x, y], 1e-3, 0.9)
Adam([x, y]); AdamW([x, y]); RMSprop([x, y]); Adagrad([x, y]); Adadelta([x, y])
"""


def _entries(table: str) -> list[str]:
    return [entry.strip() for entry in table.replace("\n", ";").split(";") if entry.strip()]


NAMES = [*_entries(EXPRESSIONS), *_entries(LAYERS), *_entries(OPTIMIZERS)]


def _inputs(torch: Any, n: int) -> dict[str, Any]:
    def save_and_load(value: Any) -> Any:
        file = io.BytesIO()
        torch.save(value, file)
        file.seek(0)
        return torch.load(file)

    k = max(4, n // 16)
    shapes = {"x": (n, n), "y": (n, n), "v": (n,), "image": (k, k, k + 4, k + 4), "signal": (k, k, n)}
    shapes |= {"seq": (k, k, 4 * k), "heads": (k // 2, 4, 2 * k, k)}
    constant = torch.randn(n, n)
    return {
        **{name: torch.randn(shape, requires_grad=True) for name, shape in shapes.items()},
        **{"p": torch.empty(n, n).uniform_(0.1, 0.9).requires_grad_(), "c": constant, "mask": constant > 0},
        **{"i": torch.randint(n, (n,)), "rows": constant.tolist(), "array": constant.numpy(), "n": n, "k": k},
        **{"torch": torch, "F": torch.nn.functional, "data": torch.utils.data, "save_and_load": save_and_load},
    }


def build(torch: Any, name: str, size: str) -> Step:
    scope = _inputs(torch, SIZES[size])
    if name in _entries(OPTIMIZERS):
        (scope["x"] * scope["y"]).sum().backward()
        return eval(f"torch.optim.{name}", scope).step
    layer, arrow, source = name.partition(" -> ")
    leaves = [value for value in scope.values() if torch.is_tensor(value) and value.requires_grad]
    if arrow:
        scope["layer"] = eval(f"torch.nn.{layer}", scope)
        leaves += scope["layer"].parameters()
    call = eval(f"lambda: layer({source})" if arrow else f"lambda: {name}", scope)

    def forward() -> Any:
        result = call()
        return result[0] if type(result) is tuple else result

    first = forward()
    if not getattr(first, "requires_grad", False):
        return call
    seed = torch.randn(first.shape, dtype=first.dtype)
    first.backward(seed)
    leaves = [leaf for leaf in leaves if leaf.grad is not None]

    def step() -> None:
        for leaf in leaves:
            leaf.grad = None
        forward().backward(seed)

    return step
