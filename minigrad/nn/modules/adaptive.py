"""A softmax in two levels for large vocabularies, with the rare words in clusters (Grave et al., 2017)."""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from typing import Any, NamedTuple

from minigrad import ops
from minigrad._tensor import Tensor
from minigrad.nn.modules.container import ModuleList, Sequential
from minigrad.nn.modules.linear import Linear
from minigrad.nn.modules.module import Module


class _ASMoutput(NamedTuple):
    output: Tensor
    loss: Tensor


class AdaptiveLogSoftmaxWithLoss(Module):
    """A cheap softmax and its loss for many classes, numbered from common to rare and split at `cutoffs`."""

    def __init__(
        self,
        in_features: int,
        n_classes: int,
        cutoffs: Sequence[int],
        div_value: float = 4.0,
        head_bias: bool = False,
        device: Any = None,
        dtype: Any = None,
    ) -> None:
        super().__init__()
        self.cutoffs = [*cutoffs, n_classes]
        if len(cutoffs) == 0 or any(low >= high for low, high in itertools.pairwise([0, *self.cutoffs])):
            raise ValueError("cutoffs should be a sequence of increasing integers between 1 and n_classes-1")
        self.in_features, self.n_classes, self.div_value, self.head_bias = in_features, n_classes, div_value, head_bias
        self.shortlist_size, self.n_clusters = cutoffs[0], len(cutoffs)
        self.head_size = self.shortlist_size + self.n_clusters
        self.head = Linear(in_features, self.head_size, head_bias, device, dtype)
        self.tail = ModuleList()
        for rank, (low, high) in enumerate(itertools.pairwise(self.cutoffs), 1):
            sizes = itertools.pairwise([in_features, int(in_features // div_value**rank), high - low])
            self.tail.append(Sequential(*(Linear(*pair, False, device, dtype) for pair in sizes)))

    def reset_parameters(self) -> None:
        """Draw the weights of the head and of every cluster anew."""
        for layer in (self.head, *[part for cluster in self.tail for part in cluster.children()]):
            layer.reset_parameters()

    def forward(self, input_: Tensor, target_: Tensor) -> _ASMoutput:
        """log p(word) = log p(its cluster) + log p(word | cluster). A cluster sees only the rows that need it."""
        if target_.ndim > 1 or input_.shape[:-1] != target_.shape:
            raise RuntimeError(f"Input {input_.shape} and target {target_.shape} should have the same batch dimension.")
        input, target = input_.reshape(-1, input_.shape[-1]), target_.reshape(-1)
        if ((target < 0) | (target >= self.n_classes)).any():
            raise RuntimeError(f"Target values should be in [0, {self.n_classes - 1}]")
        output, in_head = input.new_zeros(len(target)), target.clone()
        for rank, (low, high) in enumerate(itertools.pairwise(self.cutoffs)):
            rows = ((target >= low) & (target < high)).nonzero()[:, 0]
            if len(rows):
                in_head[rows] = self.shortlist_size + rank
                within = self.tail[rank](input.index_select(0, rows)).log_softmax(1)
                output.index_copy_(0, rows, within.gather(1, target[rows, None] - low).squeeze(1))
        output += self.head(input).log_softmax(1).gather(1, in_head[:, None]).squeeze()
        return _ASMoutput(output if target_.ndim else output.squeeze(0), (-output).mean())

    def log_prob(self, input: Tensor) -> Tensor:
        """The log-probability of every class, as (N, n_classes)."""
        common, *shares = self.head(input).log_softmax(1).split([self.shortlist_size] + [1] * self.n_clusters, 1)
        return ops.cat([common, *(tail(input).log_softmax(1) + share for tail, share in zip(self.tail, shares))], 1)

    def predict(self, input: Tensor) -> Tensor:
        """The likeliest class of each row."""
        return self.log_prob(input).argmax(1)
