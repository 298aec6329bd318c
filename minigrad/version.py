"""What scripts ask about the build: it has no GPU support."""

from minigrad import __version__ as __version__

cuda = hip = xpu = None
debug = False
