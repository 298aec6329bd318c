"""The mainstream operations, as expressions over one-letter operands.

`grade` runs each on the operands below, and `fuzz` chains them. A row holds the forms of one operation, with
semicolons between them.
"""

from __future__ import annotations

import re
from typing import Any

import numpy as np


def _spread(*shape: int) -> list[Any]:
    """Distinct, unordered, short numbers on both sides of zero."""
    count = int(np.prod(shape))
    return ((np.random.RandomState(count).permutation(count) - count // 2 + 0.5) / 4).reshape(shape).tolist()


OPERANDS: dict[str, Any] = {
    "x": 2.0,
    "y": 3.0,
    "z": -0.75,
    "o": 0.0,
    "v": [0.5, -1.5, 2.0],
    "w": [1.25, 0.75, -0.5],
    "a": [[0.5, -1.5, 2.0], [-0.25, 1.0, 3.0]],
    "b": [[1.5, 0.25, -2.0], [0.75, -1.0, 2.5]],
    "c": [[2.0], [-0.5]],
    "m": [[1.0, -0.5], [2.0, 0.25], [-1.5, 0.75]],
    "s": [[2.0, 0.5], [-1.0, 3.0]],  # square, and far from singular
    "p": [[0.5, 1.5, 2.0], [0.25, 1.0, 3.0]],  # positive
    "q": [[0.25, 0.5, 0.125], [0.75, 0.375, 0.625]],  # between 0 and 1
    "u": [[0.5, 2.0, -1.5], [3.0, -0.25, 1.0]],  # no two alike
    "k": [[2.0, 0.0, 2.0], [-1.0, -1.0, 1.0]],  # ties, and the kinks at 0 and 1
    "l": [[2.0, 0.0, 1.0], [-1.0, 0.5, 1.0]],  # ties with k
    "t": _spread(2, 2, 3),
    "n": _spread(2, 3, 2),
    "e": _spread(1, 3, 2),  # a batch of one, which broadcasts
    "r": _spread(2, 1, 1, 3),  # batches that broadcast against those of n
    "g": _spread(1, 2, 4, 4),  # an image
    "f": _spread(2, 2, 2, 2),  # filters for it
    "i": [2, 0],  # a class for each row of a
    "j": [[2, 0, 2], [1, 1, 0]],  # repeated indices
}

SCALARS = {
    "addition": "x + y; x + 1.5; 1.5 + x; x + 1",
    "multiplication": "x * y; x * 1.5; 4 * x; x * o",
    "negation": "-x",
    "subtraction": "x - y; x - 5",
    "reflected subtraction": "5 - x",
    "division": "x / y; x / 4; o / z",
    "reflected division": "6 / x",
    "power": "x ** 3; z ** 2; z ** 3; x ** 0.5; x ** -2; x ** 1; x ** 0; o ** 2",
    "tensor exponent": "x ** y; y ** z",
    "reflected power": "3 ** x; 0.5 ** z",
    "exp": "z.exp()",
    "log": "y.log()",
    "sqrt": "y.sqrt()",
    "sin": "z.sin()",
    "cos": "z.cos()",
    "tanh": "z.tanh(); x.tanh()",
    "sigmoid": "z.sigmoid(); x.sigmoid()",
    "relu": "x.relu(); z.relu(); o.relu()",
    "abs": "z.abs(); x.abs(); o.abs()",
}

TENSORS = {
    "addition": "a + b; 2 + a; a.add(b, alpha=2)",
    "multiplication": "a * b; 0.5 * a; a.mul(b)",
    "negation": "-a; a.neg()",
    "subtraction": "a - b; a - 2; a.sub(b, alpha=2)",
    "reflected subtraction": "5 - a",
    "division": "a / p; a / 4; a.div(p)",
    "reflected division": "6 / p",
    "power": "a ** 2; a ** 3; p ** 0.5; p ** -1; k ** 2; k ** 0; a.pow(2)",
    "tensor exponent": "p ** b; p.pow(b)",
    "reflected power": "2 ** a",
    "sum": "a.sum(); a.sum(0); a.sum(1); s.sum(1); a.sum(dim=-1); a.sum(1, keepdim=True); t.sum((0, 2)); t.sum(1); "
    "a.sum(-1); t.sum(-2); t.sum((0, -1))",
    "broadcasting": "a + v; v + a; a + c; a + x; c + v; t + c; v - a; a - c; a * v; c * a; x * a; c * v; t * a; "
    "v / p; a / x; p ** v",
    "mean": "a.mean(); a.mean(0); a.mean(1); s.mean(1); a.mean(dim=-1); a.mean(1, keepdim=True); t.mean((0, 2)); "
    "a.mean(-1); t.mean(-2)",
    **{name: f"a.{name}()" for name in ("exp", "expm1", "sin", "cos", "tan", "atan", "sinh", "cosh", "erf", "square")},
    **{name: f"p.{name}()" for name in ("log", "log1p", "log2", "log10", "sqrt", "rsqrt", "reciprocal")},
    **{name: f"q.{name}()" for name in ("asin", "acos", "atanh")},
    **{name: f"a.{name}(); k.{name}()" for name in ("relu", "abs", "sign", "floor", "ceil", "round")},
    **{name: f"a.{name}()" for name in ("tanh", "sigmoid")},
    **{f"{name} of large numbers": f"(a * 100).{name}()" for name in ("tanh", "sigmoid")},
    "remainder": "a % 0.75; a.remainder(p)",
    "atan2": "a.atan2(p)",
    "clamp": "a.clamp(-1, 1.5); a.clamp(min=0.25); a.clamp(max=0.75); k.clamp(0, 1)",
    "maximum": "a.maximum(b); a.maximum(v); k.maximum(l)",
    "minimum": "a.minimum(b); a.minimum(v); k.minimum(l)",
    "comparison": "k < l; k <= l; k > 0; k >= 1; k == l; k != l; (k > 0) & (l < 2); ~(k > 0); "
    "(k > 0).any(); (k > 0).all()",
    "where": "torch.where(a > 0, a, b); torch.where(a > 0, v, c); torch.where(a > 0, a, 0.0); a * (a > 0)",
    "masked_fill": "a.masked_fill(a > 0.75, 2.0)",
    "max": "a.max(); a.max(1).values; a.max(0).indices; a.max(dim=1, keepdim=True).values; a.amax(1); a.max(-1).values",
    "min": "a.min(); a.min(1).values; a.min(0).indices; a.amin(1)",
    "ties in max": "k.max(); k.max(1).values; k.amax(1)",
    "ties in min": "k.min(); k.min(1).values; k.amin(1)",
    "argmax": "a.argmax(); a.argmax(1); k.argmax(1); a.argmin(0); k.argmin(1)",
    "prod": "a.prod(); a.prod(1); k.prod(); k.prod(1)",
    "var": "a.var(); a.var(1); a.var(0, keepdim=True); a.var(1, unbiased=False)",
    "std": "u.std(); u.std(1); u.std(1, correction=0)",
    "norm": "u.norm(); u.norm(dim=1); a.norm(p=1); torch.linalg.norm(u)",
    "logsumexp": "a.logsumexp(1); (a * 400).logsumexp(0)",
    "cumsum": "a.cumsum(1); a.cumsum(0); t.cumsum(-2)",
    "cumprod": "a.cumprod(1); k.cumprod(1)",
    "sort": "u.sort().values; u.sort(0, descending=True).indices; u.argsort(); u.topk(2).values",
    "median": "u.median()",
    "softmax": "a.softmax(1); a.softmax(0); t.softmax(dim=-1); (a + 1000).softmax(1); t.softmax(-2)",
    "log_softmax": "a.log_softmax(1); a.log_softmax(0); (a * 400).log_softmax(1)",
    "matmul": "a @ m; s @ s; a.matmul(m); a.mm(m)",
    "matmul with vectors": "a @ v; v @ m; v @ w; t @ v; v.dot(w); v.outer(w)",
    "batched matmul": "t @ n; t.bmm(n); t @ m; s @ t; t @ e; r @ n",
    "einsum": "torch.einsum('ij,jk->ik', a, m); torch.einsum('ij,ij->i', a, b); torch.einsum('ii', s)",
    "linear algebra": "torch.linalg.inv(s); torch.linalg.det(s); torch.linalg.solve(s, a); s.trace()",
    "reshape": "a.reshape(3, 2); a.reshape(-1); a.reshape((3, 2)); a.view(3, 2); a.view(-1); a.T.reshape(-1)",
    "flatten": "t.flatten(); t.flatten(1)",
    "transpose": "a.T; s.T; a.t(); a.transpose(0, 1); t.transpose(0, 2); t.transpose(-1, -2)",
    "permute": "t.permute(2, 0, 1); t.permute((1, 2, 0)); t.permute(1, 0, 2); t.permute(-1, 0, 1)",
    "squeeze": "c.squeeze(); c.squeeze(1); c.squeeze(-1); a.squeeze(0)",
    "unsqueeze": "a.unsqueeze(0); a.unsqueeze(-1); a.unsqueeze(-2)",
    "expand": "c.expand(2, 3); v.expand(2, -1); v.expand_as(a)",
    "repeat": "a.repeat(2, 1); v.repeat(2, 2); a.repeat_interleave(2, 1)",
    "clone": "a.clone(); a.T.contiguous()",
    "detach": "a.detach() * a",
    "flip": "a.flip([1]); a.roll(1, 1)",
    "triangles": "a.tril(); a.triu(1); v.diag(); a.diagonal()",
    "cat": "torch.cat([a, b]); torch.cat([a, c], 1); torch.cat([a, b, a], dim=-1)",
    "stack": "torch.stack([a, b]); torch.stack([v, w], 1); torch.stack([x, y, x]); torch.stack([v, w], -1)",
    "split": "a.split(2, 1)[1]; a.chunk(2)[0]; a.unbind(1)[2]",
    "indexing": "v[1]; a[0]; a[1, 2]; a[-1]; a[:, 1]; a[:, 1:]; a[:, ::2]; a[..., 0]; a[None]; t[1, :, :2]",
    "index lists": "v[[2, 0]]; a[[0, 1], [2, 0]]; a[:, i]; a.index_select(1, i)",
    "repeated indices": "v[[0, 0, 2]]; v[j]; m[j]",
    "masks": "a[a > 0]",
    "gather": "a.gather(1, j); a.scatter_add(1, j, b)",
}

FUNCTIONAL = {
    "linear": "F.linear(a, b); F.linear(t, b); F.linear(s, m, v)",
    "relu": "F.relu(k)",
    "leaky_relu": "F.leaky_relu(a); F.leaky_relu(k, 0.2)",
    "gelu": "F.gelu(a); F.gelu(a, approximate='tanh')",
    **{name: f"F.{name}(a)" for name in ("silu", "elu", "softplus", "logsigmoid")},
    "softmax": "F.softmax(a, dim=1); F.softmax(a, dim=0)",
    "log_softmax": "F.log_softmax(a, dim=1)",
    "mse_loss": "F.mse_loss(a, b); F.mse_loss(a, b, reduction='sum'); F.mse_loss(a, b, reduction='none')",
    "l1_loss": "F.l1_loss(a, b); F.smooth_l1_loss(a, b)",
    "cross_entropy": "F.cross_entropy(a, i); F.cross_entropy(a * 100, i); F.cross_entropy(a, i, reduction='sum'); "
    "F.cross_entropy(a, i, ignore_index=0); F.cross_entropy(a, i, label_smoothing=0.1)",
    "nll_loss": "F.nll_loss(a, i)",
    "binary_cross_entropy": "F.binary_cross_entropy(q, (b > 0) * 1.0); F.binary_cross_entropy_with_logits(a, q)",
    "embedding": "F.embedding(j, m)",
    "one_hot": "F.one_hot(i, 3)",
    "normalize": "F.normalize(u); F.cosine_similarity(u, p)",
    "layer_norm": "F.layer_norm(u, (3,)); F.layer_norm(u, (3,), v, w, 0.5)",
    "pad": "F.pad(a, (1, 0, 0, 1))",
    "convolution": "F.conv2d(g, f); F.conv2d(g, f, stride=2); F.conv2d(g, f, stride=2, padding=1); "
    "F.conv2d(g, f, dilation=2); F.conv1d(t, t, padding=1)",
    "pooling": "F.max_pool2d(g, 2); F.max_pool2d(g, 3, 1); F.avg_pool2d(g, 2); F.avg_pool2d(g, 3, 2, 1)",
    "attention": "F.scaled_dot_product_attention(t, t, t); F.scaled_dot_product_attention(t, t, t, is_causal=True)",
}

# Statements that write into h, which has the shape of a.
WRITES = {
    "in-place addition": "h.add_(b); h += b; h.add_(v, alpha=2)",
    "in-place subtraction": "h.sub_(b); h -= v",
    "in-place multiplication": "h.mul_(b); h *= 3; h *= v",
    "in-place division": "h.div_(p); h /= 4",
    "in-place functions": "h.relu_(); h.exp_(); h.tanh_(); h.neg_(); h.clamp_(0.25, 1.5); h.pow_(2)",
    "filling": "h.zero_(); h.fill_(2.0); h.copy_(b); h.copy_(v); h.masked_fill_(h > 0.75, 0.0)",
    "indexed assignment": "h[0] = 5.0; h[1] = v; h[0, 1] = x; h[:, 1:] = c; h[h > 0] = 0.0; h[[0, 1], [2, 0]] = x; "
    "h[0] += v; h[:, 1] *= x",
}

OPERAND = re.compile(r"(?<![\w.'])[a-z](?![\w'=])")


def forms(table: dict[str, str]) -> list[tuple[str, str]]:
    """Each form in a table, with the name of its row."""
    return [(name, qualified(form)) for name, row in table.items() for form in row.split("; ")]


def qualified(source: str) -> str:
    return re.sub(r"(?<![\w.])nn\.", "torch.nn.", re.sub(r"\bF\.", "nn.functional.", source))


def operands(source: str) -> list[str]:
    return [letter for letter in dict.fromkeys(OPERAND.findall(source)) if letter in OPERANDS]


def is_float(values: Any) -> bool:
    return np.array(values).dtype.kind == "f"


def definition(name: str, values: Any, requires_grad: bool = True) -> str:
    return f"{name} = torch.tensor({values}{', requires_grad=True' if requires_grad and is_float(values) else ''})"


def spellings(expression: str) -> list[str]:
    """``a.exp()`` and ``torch.exp(a)``. An engine may offer either, and each that it offers must be right."""
    call = re.fullmatch(r"([a-z]|\([^()]*\))\.(\w+)\((.*)", expression)
    if call is None:
        return [expression]
    subject, name, rest = call.groups()
    return [expression, f"torch.{name}({subject.strip('()')}{'' if rest.startswith(')') else ', '}{rest}"]


def weighted(name: str, shape: tuple[int, ...]) -> str:
    """A scalar that sends an uneven gradient back. A plain sum would hide a transposed or shuffled one."""
    if not shape:
        return f"({name} * 1.5)"
    weights = np.resize([1.0, -2.0, 0.5, 3.0, -1.5, 2.0, 0.25], shape)
    return f"({name} * torch.tensor({weights.tolist()})).sum()"
