"""Downloading models is out of scope: this imports, and using it is an error."""

from minigrad.missing import lazy_names, out_of_scope

load_url = out_of_scope("downloading models")

__getattr__ = lazy_names(__name__)
