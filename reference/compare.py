"""Moved to `reference.core`."""

from reference.core.compare import *  # noqa: F403
from reference.core.observe import *  # noqa: F403
