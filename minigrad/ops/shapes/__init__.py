"""Ops that rearrange a tensor, as a view or as a copy."""
