"""Where scripts import the handle of a hook from."""

from minigrad.core.hooks import RemovableHandle as RemovableHandle
