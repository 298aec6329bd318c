"""The sums over all alignments behind the CTC loss (Graves et al., 2006), in logarithms and for a whole batch at once.

A target of n labels has 2n + 1 states: its labels, with a blank before, between and after them. At each step an
alignment stays in its state, moves on by one, or skips the blank between two labels that differ.
"""

from __future__ import annotations

import numpy as np

from minigrad.kernels.basic import Array


def states_of(labels: Array, blank: int) -> Array:
    """The class of each state, for (batch, longest) labels."""
    states = np.full((len(labels), 2 * labels.shape[1] + 1), blank)
    states[:, 1::2] = labels
    return states


def _arrivals(emitted: Array, states: Array) -> Array:
    """For each (step, sample, state), the log-probability of all the ways to get there, before its own emission."""
    arrivals, row = np.full(emitted.shape, -np.inf), np.full((len(states), states.shape[1] + 2), -np.inf)
    skips = np.full(states.shape, -np.inf)
    skips[:, 2:][states[:, 2:] != states[:, :-2]] = 0
    arrivals[:1, :, :2] = 0
    for step in range(1, len(emitted)):
        np.add(arrivals[step - 1], emitted[step - 1], row[:, 2:])
        stay, move, skip = row[:, 2:], row[:, 1:-1], row[:, :-2] + skips
        top = np.maximum(np.maximum(stay, move), np.maximum(skip, -1e300))
        arrivals[step] = np.log(np.exp(stay - top) + np.exp(move - top) + np.exp(skip - top)) + top
    return arrivals


def forward(log_probs: Array, states: Array, steps: Array, lengths: Array) -> tuple[Array, Array]:
    """-log p(target) for each sample, and the paper's log α: the ways up to and including each (step, state)."""
    samples = np.arange(len(states))
    emitted = log_probs[:, samples[:, None], states]
    alpha = _arrivals(emitted, states) + emitted
    on_blank, on_label = (alpha[steps - 1, samples, np.maximum(2 * lengths - back, 0)] for back in (0, 1))
    total = np.where(lengths > 0, np.logaddexp(on_blank, on_label), on_blank)
    return -np.where(steps > 0, total, np.where(lengths > 0, -np.inf, 0)), alpha


def gradient(
    log_probs: Array, states: Array, steps: Array, lengths: Array, losses: Array, alpha: Array, zero_infinity: bool
) -> Array:
    """p minus the chance that an alignment emits that class at that step: the gradient before a `log_softmax`."""
    time, batch, classes = log_probs.shape
    samples = np.arange(batch)[:, None]
    # The ways to finish are the ways to arrive, with each sample's steps and states reversed.
    when, where = (steps - 1 - np.arange(time)[:, None])[..., None], 2 * lengths[:, None] - np.arange(states.shape[1])
    inside, backwards = (when >= 0) & (where >= 0), states[samples, where]
    beta = _arrivals(log_probs[when, samples, backwards], backwards)[when, samples, where]
    chances = np.where(inside, np.exp(alpha + beta + losses[:, None]), 0)
    places = (np.arange(time)[:, None, None] * batch + samples) * classes + states
    result = np.exp(log_probs) - np.bincount(places.ravel(), chances.ravel(), log_probs.size).reshape(log_probs.shape)
    impossible = (losses == np.inf)[:, None]
    result[impossible | (log_probs == -np.inf)] = np.nan  # as in PyTorch, which divides by both probabilities
    return np.where((when < 0) | (impossible & zero_infinity), 0, result).astype(log_probs.dtype)
