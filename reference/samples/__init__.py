"""Runs the samples that PyTorch ships for testing its own operations, modules and optimizers on an engine.

`ops`, `modules` and `optimizers` turn samples into cases. `carry` hands a sample to an engine, `observe` records
what the engine makes of it, `judge` compares that with PyTorch's record, and `command` and `table` report.
"""
