"""Long sums, float16, and numbers at the ends of a type's range."""

import numpy as np

from parity.inputs import INF, NAN, error_of, grads, noise, wave


def case_sums_channel_means_of_an_image_set(torch):
    pixels = np.random.default_rng(5).integers(0, 256, (50_000, 32, 32, 3), dtype=np.uint8)
    images = torch.from_numpy(pixels).permute(0, 3, 1, 2).float().div_(255)
    return images.mean((0, 2, 3)), images.std((0, 2, 3))


def case_sums_columns_of_a_table(torch):
    table = noise(torch, 2_000_000, 3, low=250, high=320)
    return table[:, :2].mean(0), table[::2].sum(0), torch.einsum("ij->j", table)


def case_sums_correlation(torch):
    return torch.corrcoef(noise(torch, 100_000, 2, low=1000, high=1001).T).round(decimals=2)


def case_sums_bias_gradient(torch):
    layer = torch.nn.Linear(2, 3)
    layer(torch.ones(1_000_000, 2)).mean().backward()
    return layer.bias.grad


def case_sums_spread_at_the_ends_of_the_range(torch):
    return torch.tensor([1e20, -1e20]).std() / 1e20, torch.tensor([1e-25, -1e-25]).std() * 1e25


def case_half_mean_losses(torch):
    F = torch.nn.functional
    losses = F.mse_loss, F.huber_loss, F.binary_cross_entropy_with_logits
    return [loss(torch.full((n,), -29.0).half(), torch.ones(n).half()) for loss in losses for n in (100, 65_536)]


def case_half_gradient_of_a_mean(torch):
    x = torch.ones(256, 256).half().requires_grad_()
    x.mean().backward()
    return x.grad[0, 0].item()


def case_half_large_numbers(torch):
    return (torch.tensor([0.0, 1.0]).half() * -1e9).softmax(0)


def case_half_clipping_and_adam(torch):
    w = torch.ones(100).half().requires_grad_()
    w.grad = torch.cat([torch.zeros(1), torch.full((99,), 30.0)]).half()
    norm = torch.nn.utils.clip_grad_norm_([w], 1.0)
    torch.optim.Adam([w], eps=1e-7).step()
    return norm, w.grad[:2], w[:2]


def case_numbers_beyond_a_small_type_raises(torch):
    x = torch.tensor([1, 100], dtype=torch.uint8)
    torch.where(x > 1, x, 256)


def case_half_with_python_numbers(torch):
    x = torch.tensor([-60000.0, 0.001, 1.0]).half()
    results = [x * 1e5, x * torch.tensor(1e5), x / 1e5, 1e5 / x, x // 1e5, x.div(1e-6, rounding_mode="trunc")]
    return results, torch.tensor([-INF, 4, 300]).half() ** 0.5, torch.tensor([300.0]).half() ** -2


def case_half_gradient_on_a_rounded_bound(torch):
    x = torch.tensor([0.1, 0.05]).half().requires_grad_()
    (x.clamp(min=0.1) + torch.nn.functional.hardtanh(x, 0.1, 1)).sum().backward()
    return x.grad


def case_half_saves_half(torch):
    x = wave(torch, 4).half().requires_grad_()
    y = torch.nn.functional.silu(x * 1, inplace=True).sigmoid()
    saved = y.grad_fn._saved_result
    (slope,) = torch.autograd.grad(y.sum(), x, create_graph=True)
    return saved, slope.detach(), torch.autograd.grad(slope.sum(), x)[0].dtype


def case_numbers_that_do_not_fit(torch):
    F, small, half = torch.nn.functional, torch.ones(3, dtype=torch.uint8), torch.ones(3).half()
    calls = [
        lambda: small.add(1, alpha=300),
        lambda: small**257,
        lambda: F.threshold(small, 3, 300),
        lambda: F.hardtanh(small.char(), -300, 300),
        lambda: F.threshold(half, 3, 1e9),
        lambda: half.add(half, alpha=1e5),
        lambda: torch.where(small > 0, small.float(), 1e300),
        lambda: torch.where(small > 0, half, -1e9),
    ]
    return [error_of(call) for call in calls]


def case_variance_with_nothing_to_divide_by(torch):
    forms = torch.var, torch.std, lambda x, **k: x.var(0, **k), lambda x, **k: x[None].std(1, **k)
    rows = [1.0, 2.0, 3.0], [1.0, 1.0, 1.0], [2.0]
    return [grads(torch, lambda x: f(x, correction=c), row) for f in forms for row in rows for c in (3, 5)]


def case_products_of_zeros_and_infinities(torch):
    rows = [0.0, INF, 2], [INF, 0, 2], [2, 0, NAN], [NAN, 0, 2], [0, 0, INF], [2, INF, 0, 0, 3], [2, 0, 3, 0, INF]
    return [grads(torch, f, row) for f in (torch.prod, lambda x: x.prod(0), lambda x: x.cumprod(0)) for row in rows]


def case_logarithm_of_a_zero_determinant(torch):
    singular = [[1.0, 2], [2, 4]], [[0.0, 0], [0, 0]], [[0.0]], [[[1.0, 0], [0, 0]], [[2, 1], [1, 3]]]
    return [grads(torch, lambda x: torch.linalg.slogdet(x)[1], matrix) for matrix in singular]


def case_half_draws_reach_every_category(torch):
    return torch.multinomial(torch.ones(10_000).half(), 2000, True).max() > 9900


def case_causal_attention_ignores_the_future(torch):
    query = key = torch.ones(1, 1, 4, 2)
    key = key.index_fill(2, torch.tensor([3]), NAN)
    return torch.nn.functional.scaled_dot_product_attention(query, key, query, is_causal=True)
