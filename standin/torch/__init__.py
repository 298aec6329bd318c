"""Not PyTorch: importing this package puts minigrad in its place."""

import sys

try:
    from minigrad import install
except ImportError as error:
    raise ImportError(
        "This `torch` is minigrad's stand-in, and minigrad cannot be imported. Run `pip install .` in its clone."
    ) from error

del sys.modules[__name__]
install()
