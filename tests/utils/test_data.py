"""Datasets, samplers and loaders give PyTorch's batches, and draw what it draws."""

import collections
import itertools
import random

import numpy as np
import pytest

import minigrad
from reference.testing import assert_same

pytestmark = pytest.mark.filterwarnings("ignore:.*(pin_memory|worker processes)")
Pair = collections.namedtuple("Pair", "left right")


def table(torch, rows=11):
    return torch.utils.data.TensorDataset(torch.arange(rows * 2.0).view(2, rows).T, torch.arange(rows))


def stream(torch):
    class Stream(torch.utils.data.IterableDataset):
        start = 0

        def __iter__(self):
            return iter(range(self.start, 7))

        def __len__(self):
            return 7

    return Stream()


def noisy(torch):
    class Noisy(torch.utils.data.Dataset):
        def __len__(self):
            return 7

        def __getitem__(self, index):
            worker = torch.utils.data.get_worker_info()
            return index, torch.randn(1), random.random(), np.random.rand(), worker.id, torch.initial_seed() % 1000

    return Noisy()


def doubled(torch):
    class Doubled(torch.utils.data.Subset):
        def __getitem__(self, index):
            return super().__getitem__(index)[1] * 2

        def __getitems__(self, indices):
            return [self[index] for index in indices]

    return Doubled(table(torch), [4, 2, 9])


def narrow(d):
    return lambda id: setattr(d.get_worker_info().dataset, "start", 4 * id)


LOADERS = {
    "plain": lambda t, d: d.DataLoader(table(t), 4, pin_memory=True),
    "shuffled": lambda t, d: d.DataLoader(table(t), 4, True, drop_last=True),
    "own_generator": lambda t, d: d.DataLoader(table(t), 4, True, generator=t.Generator().manual_seed(1)),
    "unbatched": lambda t, d: d.DataLoader([(np.ones(2), np.int32(1), "a", 2)] * 2, None),
    "bare_tensor": lambda t, d: d.DataLoader(t.arange(5), 2, True),
    "bare_array": lambda t, d: d.DataLoader(np.eye(3), 2),
    "requires_grad": lambda t, d: d.DataLoader(d.TensorDataset(t.ones(3, 2, requires_grad=True)), 2),
    "collate_fn": lambda t, d: d.DataLoader(table(t), 5, collate_fn=len),
    "split": lambda t, d: d.DataLoader(d.random_split(d.random_split(table(t), [0.75, 0.25])[0], [5, 4])[1], 3, True),
    "subset_by_tensor": lambda t, d: d.DataLoader(d.Subset(table(t), t.tensor([3, -1, 0])), 2),
    "subset_subclass": lambda t, d: d.DataLoader(doubled(t), 2),
    "concat": lambda t, d: d.DataLoader(table(t, 3) + table(t, 4), 4, True),
    "stack": lambda t, d: d.DataLoader(d.StackDataset(x=table(t, 3), y="abc"), 2),
    "noisy_stack": lambda t, d: d.DataLoader(d.StackDataset(noisy(t), noisy(t)), 3, num_workers=1),
    "replacement": lambda t, d: d.DataLoader(table(t), 30, sampler=d.RandomSampler(range(11), True, 70)),
    "several_shuffles": lambda t, d: d.DataLoader(table(t), 9, sampler=d.RandomSampler(range(11), num_samples=25)),
    "subset_sampler": lambda t, d: d.DataLoader(table(t), 2, sampler=d.SubsetRandomSampler(np.array([1, 5, 7]))),
    "weighted": lambda t, d: d.DataLoader(table(t), 4, sampler=d.WeightedRandomSampler([1, 5, 2, 0.5], 9)),
    "batch_sampler": lambda t, d: d.DataLoader(table(t), batch_sampler=[[0, 3], [2]]),
    "batches_as_indices": lambda t, d: d.DataLoader(table(t), None, sampler=d.BatchSampler(range(5), 2, False)),
    "stream": lambda t, d: d.DataLoader(stream(t) + stream(t), 4, drop_last=True),
    "unbatched_stream": lambda t, d: d.DataLoader(stream(t), None),
    "workers": lambda t, d: d.DataLoader(noisy(t), 2, True, num_workers=2),
    "persistent_workers": lambda t, d: d.DataLoader(noisy(t), 2, True, num_workers=2, persistent_workers=True),
    "stream_workers": lambda t, d: d.DataLoader(stream(t), 3, num_workers=2, worker_init_fn=narrow(d)),
}


@pytest.mark.parametrize("name", LOADERS)
def test_loaders(name):
    def program(torch):
        random.seed(0)
        np.random.seed(0)
        loader = LOADERS[name](torch, torch.utils.data)
        first = iter(loader)
        between = torch.rand(1)
        return len(loader), list(first), between, list(loader), torch.rand(1), random.random(), np.random.rand()

    assert_same(program)


def test_an_endless_sampler_is_lazy():
    def program(torch):
        sampler = torch.utils.data.RandomSampler(table(torch), True, 10**10)
        loader = torch.utils.data.DataLoader(table(torch), 20, sampler=sampler, num_workers=1)
        return len(loader), list(itertools.islice(loader, 3))

    assert_same(program)


def test_collation_keeps_the_structure():
    sample = {
        "numbers": (1, 2.5, True, np.float32(1), np.float64(2), np.uint8(3), np.bool_(True)),
        "array": np.ones((2, 1), np.int32),
        "nested": Pair(["a", b"b"], collections.OrderedDict(span=range(2))),
    }
    assert_same(lambda torch: repr(torch.utils.data.dataloader.default_collate([sample, sample])))


def test_batches_are_contiguous_copies():
    dataset = table(minigrad)
    rows, _ = next(iter(minigrad.utils.data.DataLoader(dataset, 4)))
    rows.view(-1).zero_()
    assert dataset[1][0].tolist() == [1, 12]


MISTAKES = {
    "unequal_tensors": lambda t, d: d.TensorDataset(t.ones(2), t.ones(3)),
    "arrays": lambda t, d: d.TensorDataset(np.ones(2)),
    "bad_split": lambda t, d: d.random_split(table(t), [3, 3]),
    "shuffle_and_sampler": lambda t, d: d.DataLoader(table(t), shuffle=True, sampler=[0]),
    "shuffled_stream": lambda t, d: d.DataLoader(stream(t), shuffle=True),
    "shuffled_nothing": lambda t, d: d.DataLoader([], shuffle=True),
    "no_batch": lambda t, d: d.DataLoader(table(t), 0),
    "changed_later": lambda t, d: setattr(d.DataLoader(table(t)), "batch_size", 2),
    "out_of_range": lambda t, d: list(d.DataLoader(table(t), sampler=[11])),
    "ragged_tensors": lambda t, d: d.default_collate([t.ones(2), t.ones(3)]),
    "ragged_lists": lambda t, d: d.default_collate([[1], [1, 2]]),
    "none": lambda t, d: d.default_collate([None]),
    "text_array": lambda t, d: d.default_collate([np.array(["a"])]),
}


@pytest.mark.parametrize("name", MISTAKES)
def test_mistakes(name):
    assert_same(lambda torch: MISTAKES[name](torch, torch.utils.data), raises=True)
