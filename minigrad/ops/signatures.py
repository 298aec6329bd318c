"""How a type checker sees an op. Nothing imports this when a program runs.

The door gives every op the keywords ``out=``, ``axis=`` and ``keepdims=``. Python's types cannot add a keyword to a
signature, so each is an overload of its own, in which the op's other arguments go unchecked.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, Concatenate, ParamSpec, Protocol, Self, TypeAlias, TypedDict, TypeVar, overload

from minigrad.core.arguments import Dims

if TYPE_CHECKING:
    from minigrad._tensor import Tensor

Params = ParamSpec("Params")
Rest = ParamSpec("Rest")
Result = TypeVar("Result", covariant=True)
Out: TypeAlias = "Tensor | Sequence[Tensor] | None"


class Extras(TypedDict, total=False):
    """For an op that has overloads of its own."""

    out: Out
    keepdims: bool


class Public(Protocol[Params, Result]):
    """A function behind the door. As an attribute of Tensor, it is a method."""

    __name__: str
    __qualname__: str

    @overload
    def __call__(self, *args: Params.args, **kwargs: Params.kwargs) -> Result: ...
    @overload
    def __call__(self, *args: Any, out: Out, axis: Dims = ..., keepdims: bool = ..., **kwargs: Any) -> Result: ...
    @overload
    def __call__(self, *args: Any, axis: Dims, keepdims: bool = ..., out: None = ..., **kwargs: Any) -> Result: ...
    @overload
    def __call__(self, *args: Any, keepdims: bool, axis: None = ..., out: None = ..., **kwargs: Any) -> Result: ...

    @overload
    def __get__(self, tensor: None, owner: type, /) -> Self: ...
    @overload
    def __get__(self: Public[Concatenate[Any, Rest], Result], tensor: Any, owner: type, /) -> Public[Rest, Result]: ...
