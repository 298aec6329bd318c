"""Ops that work along dims: sums, extremes, statistics and sorting."""
