"""The machinery that every op shares. Each module builds only on those before it:

dtypes, mode -> kernels -> base -> hooks -> graph -> record -> views -> inplace -> arguments -> calls
"""
