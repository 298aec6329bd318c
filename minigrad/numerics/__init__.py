"""Array code that ops draw on: special functions, the random stream, indexed reads and sums, cache-sized blocks."""
