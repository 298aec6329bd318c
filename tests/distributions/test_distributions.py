"""Each distribution's samples, densities, moments, divergences and their gradients are PyTorch's."""

import numpy as np
import pytest
import torch as pytorch

import minigrad
from reference.testing import assert_same


def covariance(x):
    return x.mT @ x + x.new_ones(3).diag()


# Each is made from two positive matrices of shape (2, 3).
KINDS = {
    "Normal": lambda d, a, b: d.Normal(a, b[0]),
    "Normal_of_numbers": lambda d, a, b: d.Normal(a[0, 0], 2),
    "Uniform": lambda d, a, b: d.Uniform(-a, b),
    "Exponential": lambda d, a, b: d.Exponential(a),
    "Laplace": lambda d, a, b: d.Laplace(a, b),
    "Bernoulli": lambda d, a, b: d.Bernoulli(a),
    "Bernoulli_logits": lambda d, a, b: d.Bernoulli(logits=a - b),
    "Categorical": lambda d, a, b: d.Categorical(a),
    "Categorical_logits": lambda d, a, b: d.Categorical(logits=a[0]),
    "OneHotCategorical": lambda d, a, b: d.OneHotCategorical(a),
    "Multinomial": lambda d, a, b: d.Multinomial(6, logits=a),
    "Independent": lambda d, a, b: d.Independent(d.Normal(a, b), 1),
    "MultivariateNormal": lambda d, a, b: d.MultivariateNormal(a, covariance(b)),
    "MultivariateNormal_precision": lambda d, a, b: d.MultivariateNormal(a[0], precision_matrix=covariance(b)),
    "MultivariateNormal_factor": lambda d, a, b: d.MultivariateNormal(a[0], scale_tril=b.diag_embed()),
}
QUESTIONS = {
    "description": lambda p, q: (repr(p), p.batch_shape, p.event_shape, p.has_rsample, p.support.is_discrete),
    "sample": lambda p, q: (p.sample(), p.sample((4, 5))),
    "rsample": lambda p, q: p.rsample((7,)),
    "log_prob": lambda p, q: p.log_prob(p.sample((3,))),
    "cdf": lambda p, q: p.cdf(p.sample((3,))),
    "icdf": lambda p, q: p.icdf(p.mean.new_tensor(0.3)),
    "entropy": lambda p, q: p.entropy(),
    "mean": lambda p, q: p.mean,
    "mode": lambda p, q: p.mode,
    "stddev": lambda p, q: p.stddev,
    "variance": lambda p, q: p.variance,
    "support": lambda p, q: (p.enumerate_support(), p.enumerate_support(False)),
    "expand": lambda p, q: (wide := p.expand((4, *p.batch_shape))).log_prob(wide.sample()),
    "parameters": lambda p, q: [getattr(p, name) for name in p.arg_constraints],
}


def answer(torch, make, question):
    a, b = (torch.rand(2, 3).requires_grad_() for _ in range(2))
    try:
        result = question(make(torch.distributions, a, b), make(torch.distributions, b, a))
    except NotImplementedError:
        return "not defined"
    if not getattr(result, "requires_grad", False):
        return result
    return result, torch.autograd.grad(result, (a, b), torch.rand(result.shape), allow_unused=True)


@pytest.mark.parametrize("kind", KINDS)
def test_against_pytorch(kind):
    def program(torch):
        asked = QUESTIONS | {"kl": torch.distributions.kl_divergence}
        if kind == "Multinomial":
            del asked["entropy"]  # which minigrad refuses
        return {name: answer(torch, KINDS[kind], question) for name, question in asked.items()}

    assert_same(program, graphs=False)


@pytest.mark.parametrize("question", ["rsample", "log_prob", "entropy", "cdf"])
@pytest.mark.parametrize("kind", list(KINDS)[:9])
def test_graphs(kind, question):
    assert_same(lambda torch: answer(torch, KINDS[kind], QUESTIONS[question]))


@pytest.mark.parametrize("kind", ["Uniform", "Exponential", "Laplace"])
def test_divergence_from_a_normal(kind):
    def program(torch):
        d = torch.distributions
        return answer(torch, KINDS[kind], lambda p, q: d.kl.kl_divergence(p, d.Normal(q.mean, q.stddev)))

    assert_same(program, graphs=False)


def test_impossible_outcomes():
    def program(torch):
        d, edges = torch.distributions, torch.tensor([0.0, 1.0, 0.5])
        masked = d.Categorical(logits=edges.log())
        return (
            (masked.entropy(), masked.log_prob(torch.arange(3)), d.Categorical(edges).logits),
            (d.kl_divergence(masked, d.Categorical(1 - edges)), d.kl_divergence(masked, masked)),
            (
                d.Bernoulli(edges).entropy(),
                d.kl_divergence(d.Bernoulli(edges[:, None].expand(3, 3)), d.Bernoulli(edges.expand(3, 3))),
            ),
            d.Multinomial(2, logits=edges.log()).log_prob(torch.tensor([0.0, 1, 1])),
            d.Uniform(0, 1, validate_args=False).log_prob(edges * 2),
        )

    assert_same(program)


MISTAKES = {
    "negative_scale": lambda t, d: d.Normal(0, -1),
    "nan": lambda t, d: d.Categorical(logits=t.tensor([t.nan, 1])),
    "reversed_bounds": lambda t, d: d.Uniform(1, 0),
    "both_forms": lambda t, d: d.Bernoulli(0.5, 0.5),
    "a_list": lambda t, d: d.Normal([0], 1),
    "not_a_tensor": lambda t, d: d.Normal(0, 1).log_prob(1.0),
    "outside_support": lambda t, d: d.Categorical(t.ones(2)).log_prob(t.tensor(2)),
    "wrong_batch": lambda t, d: d.Normal(t.ones(2), 1).log_prob(t.ones(3)),
    "wrong_event": lambda t, d: d.MultivariateNormal(t.ones(2), t.eye(2)).log_prob(t.ones(1)),
    "not_definite": lambda t, d: d.MultivariateNormal(t.ones(2), -t.eye(2)),
}


@pytest.mark.parametrize("name", MISTAKES)
def test_mistakes(name, monkeypatch):
    # PyTorch switches validation off for the whole process when anything first uses its compiler.
    monkeypatch.setattr(pytorch.distributions.Distribution, "_validate_args", True)
    assert_same(lambda torch: MISTAKES[name](torch, torch.distributions), raises=True)


def test_what_is_lacking_says_so():
    with pytest.raises(NotImplementedError, match="Multinomial does not implement entropy"):
        minigrad.distributions.Multinomial(2, minigrad.ones(2)).entropy()


# Draws by rejection: each pattern of parameters takes another way through the tables, and each size another end.
PARAMETERS = {
    "one": lambda r, n: np.ones(n),
    "small": lambda r, n: np.full(n, 0.3),
    "nine": lambda r, n: np.full(n, 9.0),
    "forty": lambda r, n: np.full(n, 40.0),
    "around_one": lambda r, n: r.random(n) * 2,
    "any_size": lambda r, n: np.exp(r.normal(size=n) * 3),
    "with_zeros": lambda r, n: r.integers(0, 3, n) * 1.0,
}
DRAWN = {
    "Gamma": lambda d, a: d.Gamma(a, 2.0, False),
    "Beta": lambda d, a: d.Beta(a, a.flip(0), False),
    "Poisson": lambda d, a: d.Poisson(a),
}


@pytest.mark.parametrize("parameters", PARAMETERS)
@pytest.mark.parametrize("kind", DRAWN)
def test_draws_by_rejection_and_the_numbers_after_them(kind, parameters):
    for size, dtype in zip((0, 1, 3, 50, 51, 300, 9001), "fdfdfdf"):
        values, found = PARAMETERS[parameters](np.random.default_rng(size), size).astype(dtype), []
        for torch in (pytorch, minigrad):
            torch.manual_seed(size)
            torch.randn(size % 2, dtype=torch.float64)  # an odd count leaves a spare normal
            draws = DRAWN[kind](torch.distributions, torch.from_numpy(values)).sample()
            found.append(np.append(draws.numpy(), torch.randn(3, dtype=torch.float64).numpy()))
        np.testing.assert_allclose(*found, rtol=3e-7 if dtype == "f" else 1e-11)


CONCENTRATED = {
    "Gamma": lambda d, a, b: d.Gamma(a * 3, b),
    "Beta": lambda d, a, b: d.Beta(a * 3, b * 3),
    "Dirichlet": lambda d, a, b: d.Dirichlet(a * 3),
    "Poisson": lambda d, a, b: d.Poisson(a * 3),
}


@pytest.mark.parametrize("kind", CONCENTRATED)
def test_modes_and_divergences(kind):
    def program(torch):
        asked = QUESTIONS["description"], QUESTIONS["mode"], torch.distributions.kl_divergence
        return [answer(torch, CONCENTRATED[kind], question) for question in asked]

    assert_same(program, graphs=False)


@pytest.mark.parametrize("kind", list(CONCENTRATED)[:3])
def test_implicit_gradients_are_within_pytorchs_own_error(kind):
    found = []
    for torch in (pytorch, minigrad):
        torch.manual_seed(0)
        draws, (grad, _) = answer(torch, CONCENTRATED[kind], QUESTIONS["rsample"])
        found.append((type(draws.grad_fn).__name__, grad.numpy()))
    assert found[0][0] == found[1][0]
    np.testing.assert_allclose(found[0][1], found[1][1], 4e-3, 1e-4)


@pytest.mark.parametrize("a", [0.02, 0.5, 1.0, 3.0, 70.0, 1e5, 1e9])
def test_implicit_gradients_against_closed_forms(a):
    """Beta(a, 1) is u ** (1 / a) for a uniform u. A gamma draw has the mean a, which moves at 1."""
    minigrad.manual_seed(0)
    d, shapes = minigrad.distributions, minigrad.full((200,), a, dtype=minigrad.float64, requires_grad=True)
    draws = d.Dirichlet(minigrad.stack([shapes, minigrad.ones_like(shapes)], -1)).rsample()[:, 0]
    (slopes,), x = minigrad.autograd.grad(draws.sum(), shapes), draws.detach().numpy()
    np.testing.assert_allclose(slopes.numpy(), -x * np.log(x) / a, 1e-9 + 1e-12 * a)
    (slopes,) = minigrad.autograd.grad(d.Gamma(shapes, 1.0).rsample((20,)).mean(0).sum(), shapes)
    assert abs(slopes.mean() - 1) < 4 * slopes.std() / 200**0.5
