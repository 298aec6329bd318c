"""Runs the samples that PyTorch ships for testing its own operations, modules and optimizers on an engine.

`ops`, `modules` and `optimizers` turn samples into cases. `carry` hands a sample to an engine, `observe` records
what the engine makes of it, `judge` compares that with PyTorch's record, and `command` and `table` report.
"""

import importlib

import hypothesis
import torch

# Importing PyTorch's test helpers switches Hypothesis to their profile and freezes the flags in torch.backends.
# Both would reach whatever else runs in this process, so both are put back.
_profile = hypothesis.settings.get_current_profile_name()
importlib.import_module("torch.testing._internal.common_utils")
hypothesis.settings.load_profile(_profile)
torch.backends.flags_frozen.__globals__["__allow_nonbracketed_mutation_flag"] = True
