"""The engine. `docs/engine.md` gives a reading order; each module builds only on those above it here.

dtypes, devices, mode    element types and how they mix; the one device; grad mode and other switches
base, hooks, namespace   a tensor's fields; the tables of users' hooks; `xp`, which derivatives are written against
saved, graph             tensors kept for a derivative; nodes and their edges
record, views            how an op's result gets its node; shared memory
conform, running_hooks   undoing broadcasts; hooks and anomaly detection
backward                 the backward pass
arguments, precision     operands, dims and sizes, read as PyTorch reads them; float16
writing, keywords        what a write must satisfy; ``out=`` and NumPy's keywords
door, inplace            `@op`, which every public op passes; in-place forms
"""
