"""``python -m reference ops --large``: every op that adds many numbers up, at about a million elements.

`inputs` makes data in each layout, `cases` is the table, and `judge` measures an engine against PyTorch in float64.
"""
