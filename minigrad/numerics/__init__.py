"""Numerical methods that ops draw on: special functions, the random stream, and working in cache-sized blocks."""
