"""Indexing."""

import numpy as np

from parity.inputs import error_of, grads, nested


def case_duplicates_accumulate_gradient(torch):
    """An element read several times collects every gradient."""
    i = torch.tensor([2, 0, 2, 2])
    fns = [
        lambda x: x[i],
        lambda x: x[[0, 0, -3], [1, 1, 1]],
        lambda x: x.index_select(1, i),
        lambda x: x.gather(1, torch.tensor([[1, 1], [0, 2], [2, 2]])),
    ]
    return [grads(torch, lambda x: f(x).sin(), nested(3, 3)) for f in fns]


def case_duplicates_in_writes(torch):
    """x[i] += 1 counts a repeated index once, while the accumulating writers count each."""
    i, ones = torch.tensor([1, 1, 2]), torch.ones(3)
    x = torch.zeros(3)
    x[i] += 1
    return (
        x,
        torch.zeros(3).index_add_(0, i, ones),
        torch.zeros(3).scatter_add_(0, i, ones),
        torch.zeros(3).index_put_((i,), ones, accumulate=True),
    )


def case_boolean_masks(torch):
    """Full, row, column and all-false masks read and write with the right gradient."""

    def overwrite(x, v):
        y = x * 2
        y[x < 0] = v
        return y * y

    fns = [
        lambda x: x[x > 0],
        lambda x: x[torch.tensor([False, True])],
        lambda x: x[:, [True, False, True]],
        lambda x: x[x > 9],
    ]
    return [grads(torch, lambda x: f(x) ** 2, nested(2, 3)) for f in fns], grads(torch, overwrite, nested(2, 3), 0.5)


def case_none_ellipsis_and_slices(torch):
    """None, Ellipsis, steps and overlong slices give the usual shapes and scatter gradients back."""
    keys = [
        np.s_[None],
        np.s_[..., None],
        np.s_[:, None, -1],
        np.s_[..., 1],
        np.s_[-1, ..., ::2],
        np.s_[:, 1:99],
        np.s_[:, 2:1],
        np.s_[1, 2, 3],
        (),
    ]
    return [grads(torch, lambda x: x[key] ** 2, nested(2, 3, 4)) for key in keys]


def case_mixed_advanced(torch):
    """Separated index arrays move to the front, but a plain integer is applied first, unlike NumPy."""
    rows, cols = torch.tensor([[0], [1]]), torch.tensor([3, 0, 1])
    keys = [
        np.s_[0, :, [1, 3]],
        np.s_[[0, 1], :, [1, 3]],
        np.s_[:, [2, 0], [1, 3]],
        np.s_[rows, :, cols],
        np.s_[torch.tensor(1), :, [0, 2]],
        np.s_[:, np.array([2, 2]), 1:3],
    ]
    return [grads(torch, lambda x: x[key] ** 2, nested(2, 3, 4)) for key in keys]


def case_negative_step_raises(torch):
    """Reversing with a slice is not supported."""
    x = torch.arange(4)
    x[::-1]


def case_error_types(torch):
    """Bad indices raise IndexError, except in gather and in a misshapen assignment."""
    x = torch.ones(2, 3)
    keys = {
        "range": 2,
        "list range": [0, 5],
        "too many": (0, 0, 0),
        "float": torch.tensor([0.0]),
        "mask shape": torch.tensor([True, False, True]),
        "unbroadcastable": ([0, 1], [0, 1, 2]),
    }
    return (
        {name: error_of(lambda: x[key]) for name, key in keys.items()},
        error_of(lambda: x.gather(1, torch.tensor([[-1]]))),
        error_of(lambda: x.__setitem__(0, torch.ones(2))),
    )
