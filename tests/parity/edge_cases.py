"""Ties, kinks, NaN, infinity and empty tensors."""

from parity.inputs import INF, NAN, error_of, grads, wave


def case_ties_in_reductions(torch):
    """max() and amax share the gradient among ties; max(dim) gives it all to the first."""
    data = [[3.0, 3.0, 1.0], [1.0, 3.0, 1.0]]
    fns = [
        lambda x: x.max(),
        lambda x: x.min(),
        lambda x: x.amax(1),
        lambda x: x.max(1).values,
        lambda x: x.min(1).values,
    ]
    return [grads(torch, f, data) for f in fns], torch.tensor(data).max(1).indices, torch.tensor(data).argmin()


def case_kinks(torch):
    """At a kink relu and abs give 0, clamp gives 1, maximum gives a half, leaky_relu its slope."""
    F, data = torch.nn.functional, [-1.0, 0.0, 1.0]
    fns = {
        "relu": torch.relu,
        "abs": torch.abs,
        "clamp min": lambda x: x.clamp(min=0),
        "clamp": lambda x: x.clamp(-1, 1),
        "hardtanh": F.hardtanh,
        "leaky": lambda x: F.leaky_relu(x, 0.2),
        "sign": torch.sign,
        "maximum": lambda x: torch.maximum(x, torch.zeros(3)),
        "minimum": lambda x: torch.minimum(x, -x),
    }
    return {name: grads(torch, f, data) for name, f in fns.items()}


def case_pow_at_zero_and_negative_base(torch):
    """0**0 is 1 with zero gradients, and a negative base poisons only the exponent's gradient."""
    return (
        [grads(torch, lambda x: x**p, [0.0, -2.0]) for p in (0, 1, 2, 0.5, -1)],
        grads(torch, lambda x, p: x**p, [0.0, 0.0, 0.0, 0.0, -2.0], [0.0, 1.0, 2.0, 0.5, 3.0]),
        grads(torch, lambda p: 0**p, [0.0, 2.0]),
    )


def case_domain_errors_are_silent(torch):
    """Leaving an op's domain gives inf or NaN, forward and backward, without a warning."""
    fns = [torch.log, torch.sqrt, lambda x: 1 / x, lambda x: x / 0, lambda x: (x * 200).exp()]
    return [grads(torch, f, [-1.0, 0.0, 1.0]) for f in fns]


def case_nan_propagation(torch):
    """NaN wins in max, relu and clamp, and sorts last."""
    x = torch.tensor([1.0, NAN, -INF, INF])
    return (
        x.max(),
        x.argmax(),
        x.relu(),
        x.clamp(-2, 2),
        torch.minimum(x, torch.zeros(4)),
        x.sort().indices,
        x == x,
        x.isfinite(),
        x.nan_to_num(0.0, 9.0, -9.0),
    )


def case_where_and_the_unselected_branch(torch):
    """A bad unselected branch leaks NaN, while an infinite incoming gradient is masked cleanly."""
    data = [-1.0, 0.0, 4.0]
    return (
        grads(torch, lambda x: torch.where(x > 0, x.sqrt(), x), data),
        grads(torch, lambda x: torch.where(x > 0, x, 1.0).sqrt(), data),
        grads(torch, lambda x: x.relu().sqrt(), data),
        grads(torch, lambda x: x.masked_fill(x <= 0, 0.0).sqrt(), data),
    )


def case_empty_tensors(torch):
    """Empty tensors reduce to identities or NaN, keep their shape in gradients, and have no max."""
    x = torch.zeros(0, 3, requires_grad=True)
    w = torch.ones(3, 2, requires_grad=True)
    (x @ w).sum().backward()
    return (
        x.sum(),
        x.mean(),
        x.prod(),
        x.sum(0),
        x.softmax(1),
        x.t() @ x,
        x.grad,
        w.grad,
        torch.tensor([]),
        torch.cat([x, torch.ones(1, 3)]),
        error_of(x.max),
    )


def case_zero_dim_tensors(torch):
    """A 0-d tensor accepts dim 0 and -1, converts to Python scalars, and has no length."""
    x = torch.tensor(2.5)
    return (
        x.sum(0),
        x.mean(-1),
        x.softmax(0),
        x.max(0).indices,
        x.flatten(),
        x.squeeze(),
        x[None],
        x.tolist(),
        float(x),
        int(x),
        bool(x),
        error_of(lambda: len(x)),
        error_of(lambda: x[0]),
        error_of(lambda: bool(torch.ones(2))),
        grads(torch, lambda a: a.sum(0) * a, 3.0),
    )


def case_softmax_family_at_extremes(torch):
    """softmax, log_softmax and logsumexp survive huge logits and -inf entries."""
    data = [[1000.0, 0.0, -1000.0], [-INF, 1.0, 2.0], [-500.0, -501.0, -502.0]]
    pick = torch.tensor([0.0, 1.0, 2.0])
    masked = torch.full((2,), -INF)
    return (
        grads(torch, lambda x: x.softmax(1) * pick, data),
        grads(torch, lambda x: x.log_softmax(1)[:, 2], data),
        grads(torch, lambda x: x.logsumexp(1), data),
        masked.logsumexp(0),
        masked.softmax(0),
    )


def case_bce_at_extremes(torch):
    """BCE clamps its log at -100 and its gradient at 1e12; the logit forms stay finite."""
    F, target = torch.nn.functional, torch.tensor([1.0, 0.0, 0.0, 1.0])
    logits = [-200.0, 200.0, 0.0, 200.0]
    return (
        grads(torch, lambda p: F.binary_cross_entropy(p, target, reduction="none"), [0.0, 1.0, 0.0, 1.0]),
        grads(torch, lambda z: F.binary_cross_entropy_with_logits(z, target, reduction="none"), logits),
        grads(torch, F.softplus, logits),
        grads(torch, F.logsigmoid, logits),
    )


def case_norm_and_std_at_zero(torch):
    """norm and std have zero gradient at their kink, though the spelled-out formula gives NaN."""
    zeros = [0.0, 0.0, 0.0]
    return (
        grads(torch, lambda x: x.norm(), zeros),
        grads(torch, lambda x: x.norm(p=1), zeros),
        grads(torch, lambda x: x.norm(dim=1), [zeros, [3.0, 0.0, 4.0]]),
        grads(torch, lambda x: (x * x).sum().sqrt(), zeros),
        grads(torch, lambda x: x.std(), [2.0, 2.0]),
        torch.ones(1).var(),
    )


def case_prod_with_zeros(torch):
    """prod and cumprod differentiate rows with no, one and two zeros."""
    data = [[2.0, 3.0, 4.0], [2.0, 0.0, 4.0], [0.0, 3.0, 0.0]]
    return (
        grads(torch, lambda x: x.prod(1), data),
        grads(torch, lambda x: x.prod(), data[1]),
        grads(torch, lambda x: x.cumprod(1), data),
    )


def case_large_inputs_take_other_routes(torch):
    """Sorting, masked assignment, tan, log1p, relu and sums each change their method from a few thousand elements."""
    x = (wave(torch, 130, 140) * 4).round()
    x[0, :4] = torch.tensor([NAN, -0.0, -INF, -NAN])
    filled = x.clone()
    filled[x > 1] = -0.5
    orders = [x.sort(dim=dim, descending=down, stable=True) for dim in (0, 1) for down in (False, True)]
    return (
        orders,
        x.median(1).values,
        filled,
        x.tan(),
        x.log1p(),
        (x * 1e-8).log1p() * 1e8,
        x.relu(),
        x[1:].sum(0),
        x[1:].view(3, -1).sum(1),
    )


def case_result_lies_as_its_first_operand(torch):
    turned, plain = wave(torch, 2, 3, 4).transpose(0, 1), wave(torch, 3, 2, 4)
    results = [turned + plain, plain + turned, turned * plain[..., :1], turned / plain[0]]
    return [result.stride() for result in results], torch.nn.functional.dropout(results[0])


def case_one_narrow_entry_overflows(torch):
    """Filling a single float16 entry, assigning a number and filling from a tensor do not check the range."""
    one, two, big = torch.ones(1).half(), torch.ones(2).half(), torch.tensor(1e6)
    (assigned := two.clone())[:] = -1e6
    filled = torch.full((), 1e6, dtype=torch.half), torch.full_like(one, 1e6), one.clone().fill_(1e6)
    return filled, assigned, two.clone().fill_(big), two.char().fill_(big), error_of(lambda: two.fill_(1e6))


def case_addbmm_grows_its_tensor(torch):
    left, right = wave(torch, 2, 2, 3), wave(torch, 2, 3, 4)
    return torch.ones(1).addbmm_(left, right), grads(torch, lambda x: (x * 2).addbmm_(left, right), [1.0, 2, 3, 4])


def case_expand_keeps_the_stride_of_a_dim_that_stays_1(torch):
    x = torch.ones(5, 1, 1, 1).permute(1, 2, 3, 0).expand(1, 3, 1, 5)
    return x.stride(), x.exp().stride(), torch.ones(3, 1).expand(1, 3, 2).stride()
