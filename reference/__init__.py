"""Runs the same program on PyTorch and on another engine, and says where they part."""
