"""The machinery that every op shares. Each module builds only on those above it.

dtypes, devices  element types and how they mix; the one device
mode             grad mode, anomaly detection, and NumPy's warnings
kernels          array versions of the ops that derivatives use most
memory           where the elements of an array lie
base, hooks      a tensor's fields; the tables of users' hooks
graph            nodes and their edges
record           how an op's result gets its node
views, inplace   shared memory, and writes to it
arguments        operands, dims and sizes, read as PyTorch reads them
calls            `@op`, the wrapper around every public op
"""
