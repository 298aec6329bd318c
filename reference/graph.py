"""Moved to `reference.core`."""

from reference.core.graph import *  # noqa: F403
