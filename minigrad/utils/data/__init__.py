"""From samples to batches: a dataset holds them, a sampler orders them, and a loader collates them."""

# mypy: implicit-reexport
from minigrad.compat.missing import lazy_names
from minigrad.utils.data._utils.collate import default_collate, default_convert
from minigrad.utils.data._utils.worker import get_worker_info
from minigrad.utils.data.dataloader import DataLoader
from minigrad.utils.data.dataset import (
    ChainDataset,
    ConcatDataset,
    Dataset,
    IterableDataset,
    StackDataset,
    Subset,
    TensorDataset,
    random_split,
)
from minigrad.utils.data.sampler import (
    BatchSampler,
    RandomSampler,
    Sampler,
    SequentialSampler,
    SubsetRandomSampler,
    WeightedRandomSampler,
)

__getattr__ = lazy_names(__name__)
