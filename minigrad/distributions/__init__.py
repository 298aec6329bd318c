"""Probability distributions: samples from the seeded stream, and differentiable densities."""

from minigrad.compat.missing import lazy_names
from minigrad.distributions import constraints as constraints, kl as kl, utils as utils
from minigrad.distributions.bernoulli import Bernoulli as Bernoulli
from minigrad.distributions.beta import Beta as Beta
from minigrad.distributions.categorical import Categorical as Categorical
from minigrad.distributions.dirichlet import Dirichlet as Dirichlet
from minigrad.distributions.distribution import Distribution as Distribution
from minigrad.distributions.exponential import Exponential as Exponential
from minigrad.distributions.gamma import Gamma as Gamma
from minigrad.distributions.gumbel import Gumbel as Gumbel
from minigrad.distributions.independent import Independent as Independent
from minigrad.distributions.kl import kl_divergence as kl_divergence, register_kl as register_kl
from minigrad.distributions.laplace import Laplace as Laplace
from minigrad.distributions.log_normal import LogNormal as LogNormal
from minigrad.distributions.mixture_same_family import MixtureSameFamily as MixtureSameFamily
from minigrad.distributions.multinomial import Multinomial as Multinomial
from minigrad.distributions.multivariate_normal import MultivariateNormal as MultivariateNormal
from minigrad.distributions.normal import Normal as Normal
from minigrad.distributions.one_hot_categorical import OneHotCategorical as OneHotCategorical
from minigrad.distributions.poisson import Poisson as Poisson
from minigrad.distributions.transformed_distribution import TransformedDistribution as TransformedDistribution
from minigrad.distributions.transforms import (
    AffineTransform as AffineTransform,
    ComposeTransform as ComposeTransform,
    ExpTransform as ExpTransform,
    SigmoidTransform as SigmoidTransform,
    TanhTransform as TanhTransform,
    Transform as Transform,
)
from minigrad.distributions.uniform import Uniform as Uniform

__getattr__ = lazy_names(__name__)
