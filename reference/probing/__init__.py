"""What `grade` and `fuzz` share: a catalog of operations, a process for the engine, and the verdict on a program.

A program is a few lines of source that use ``torch`` and ``print`` what matters, so it is its own reproduction.
"""
