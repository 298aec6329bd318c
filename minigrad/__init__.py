"""A small autograd engine on NumPy that stands in for ``import torch``."""
