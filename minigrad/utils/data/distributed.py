"""Scripts import this whether or not they use it."""

from minigrad.missing import out_of_scope

DistributedSampler = out_of_scope("distributed training")
