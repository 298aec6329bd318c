"""What only imitates PyTorch's surroundings. No maths is here.

`dropin` makes ``import torch`` mean minigrad. `names` is the table of names that only need to exist, and `missing`
makes modules such as ``torch.cuda`` from it. `public_paths`, `pickling` and `moved` are about pickles, new and old.
The other files hold old spellings, settings and the like.
"""

PACKAGE = __name__.rpartition(".")[0]  # "minigrad", unless a copy of it is loaded under another name
