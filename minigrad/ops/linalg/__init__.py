"""Matrices. `minigrad.linalg` adds what only ``torch.linalg`` has."""
