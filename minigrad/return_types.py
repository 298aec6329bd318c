"""The tuples with named fields that ops such as ``max(dim)`` and ``sort`` return."""

from __future__ import annotations

from operator import itemgetter
from typing import TYPE_CHECKING, Any

from minigrad.compat.public_paths import public

if TYPE_CHECKING:
    from minigrad._tensor import Tensor


class Fields(tuple["Tensor", ...]):
    """Built from one iterable, like a plain tuple, and printed with a line for each field."""

    __slots__ = ()
    __match_args__: tuple[str, ...] = ()

    def __repr__(self) -> str:
        lines = ",\n".join(f"{name}={value!r}" for name, value in zip(self.__match_args__, self))
        return f"torch.return_types.{type(self).__name__}(\n{lines})"

    def __reduce__(self) -> tuple[Any, ...]:
        return public(f"return_types.{type(self).__name__}"), (tuple(self),)

    if TYPE_CHECKING:

        def __getattr__(self, name: str) -> Tensor: ...


def _define(name: str, fields: str = "values indices") -> type[Fields]:
    names = tuple(fields.split())
    getters = {field: property(itemgetter(position), doc=f"Item {position}.") for position, field in enumerate(names)}
    doc = f"What `{name.replace('_', '.')}` returns: the tuple ({', '.join(names)}), whose items are also attributes."
    members = {"__slots__": (), "__module__": "torch.return_types", "__match_args__": names, "__doc__": doc}
    return type(name, (Fields,), members | getters)


max, min, cummax, cummin = map(_define, ("max", "min", "cummax", "cummin"))
sort, topk, kthvalue, mode = map(_define, ("sort", "topk", "kthvalue", "mode"))
median, nanmedian = map(_define, ("median", "nanmedian"))
aminmax = _define("aminmax", "min max")
histogram = _define("histogram", "hist bin_edges")
svd, linalg_svd = _define("svd", "U S V"), _define("linalg_svd", "U S Vh")
slogdet, linalg_slogdet = _define("slogdet", "sign logabsdet"), _define("linalg_slogdet", "sign logabsdet")
linalg_eigh, linalg_qr = _define("linalg_eigh", "eigenvalues eigenvectors"), _define("linalg_qr", "Q R")
linalg_lstsq = _define("linalg_lstsq", "solution residuals rank singular_values")
