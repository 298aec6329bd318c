"""What `grade` and `fuzz` share. A program is a few lines that use ``torch`` and ``print`` what matters.

`catalog` lists the operations. `execution` runs a program, and `runners` does so on an engine that may hang. `answers`
holds what PyTorch makes of one, `conventions` the other ways to write and to read it, and `judge` gives the verdict.
`words` says which operations a program names, and `uses` which its answers rest on.
"""
