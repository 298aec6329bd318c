"""Trees of lists, tuples and dicts, taken apart into their leaves and put together again."""

from __future__ import annotations

import collections
import dataclasses
from collections.abc import Callable, Iterable, Iterator
from typing import TYPE_CHECKING, Any

from minigrad.compat.missing import lazy_names
from minigrad.return_types import Fields

Context = PyTree = Any

# For each kind of branch: branch -> (children, context), and (children, context) -> branch.
_BRANCHES: dict[Any, tuple[Callable[[Any], Any], Callable[[Any, Any], Any]]] = {}


def register_pytree_node(
    cls: Any,
    flatten_fn: Callable[[Any], Any],
    unflatten_fn: Callable[[Any, Any], Any],
    *,
    serialized_type_name: str | None = None,
    to_dumpable_context: Any = None,
    from_dumpable_context: Any = None,
    flatten_with_keys_fn: Any = None,
) -> None:
    """Make a class a branch. `flatten_fn` gives its children and a context, from which `unflatten_fn` rebuilds it.

    The options serve only the saving of a `TreeSpec` and the paths to leaves, neither of which is here.
    """
    _BRANCHES[cls] = flatten_fn, unflatten_fn


_kind: Any
for _kind in list, tuple:
    register_pytree_node(_kind, lambda items: (list(items), type(items)), lambda children, kind: kind(children))
for _kind in dict, collections.OrderedDict:
    register_pytree_node(
        _kind,
        lambda items: (list(items.values()), (type(items), list(items))),
        lambda children, context: context[0](zip(context[1], children)),
    )
_BRANCHES[Fields] = _BRANCHES[tuple]
_BRANCHES[collections.namedtuple] = _BRANCHES[tuple][0], lambda children, kind: kind(*children)


@dataclasses.dataclass(frozen=True)
class TreeSpec:
    """A tree without its leaves. A leaf has no `type`."""

    type: Any = None
    context: Any = None
    children_specs: list[TreeSpec] = dataclasses.field(default_factory=list)

    @property
    def num_leaves(self) -> int:
        return 1 if self.type is None else sum(child.num_leaves for child in self.children_specs)


def _kind_of(tree: Any) -> Any:
    if type(tree) in _BRANCHES:
        return type(tree)
    if isinstance(tree, tuple):
        return Fields if isinstance(tree, Fields) else collections.namedtuple if hasattr(tree, "_fields") else None
    return None


def tree_flatten(tree: Any, is_leaf: Callable[[Any], bool] | None = None) -> tuple[list[Any], TreeSpec]:
    """The leaves from left to right, and the structure around them."""
    leaves: list[Any] = []

    def visit(branch: Any) -> TreeSpec:
        kind = None if is_leaf and is_leaf(branch) else _kind_of(branch)
        if kind is None:
            leaves.append(branch)
            return TreeSpec()
        children, context = _BRANCHES[kind][0](branch)
        return TreeSpec(kind, context, [visit(child) for child in children])

    return leaves, visit(tree)


def tree_unflatten(leaves: Iterable[Any], treespec: TreeSpec) -> Any:
    """The inverse of `tree_flatten`."""
    leaves = list(leaves)
    if len(leaves) != treespec.num_leaves:
        raise ValueError(f"tree_unflatten() got {len(leaves)} leaves for a tree that holds {treespec.num_leaves}")
    return _build(iter(leaves), treespec)


def _build(leaves: Iterator[Any], spec: TreeSpec) -> Any:
    if spec.type is None:
        return next(leaves)
    return _BRANCHES[spec.type][1]([_build(leaves, child) for child in spec.children_specs], spec.context)


def tree_leaves(tree: Any, is_leaf: Callable[[Any], bool] | None = None) -> list[Any]:
    """The leaves from left to right."""
    return tree_flatten(tree, is_leaf)[0]


def tree_map(func: Callable[..., Any], tree: Any, *rests: Any, is_leaf: Callable[[Any], bool] | None = None) -> Any:
    """Apply a function to each leaf, together with what stands in its place in the other trees."""
    leaves, spec = tree_flatten(tree, is_leaf)
    return tree_unflatten(map(func, leaves, *[branches_at(spec, rest) for rest in rests]), spec)


def branches_at(spec: TreeSpec, tree: Any) -> list[Any]:
    """The parts of a tree that stand where `spec` has its leaves."""
    if spec.type is None:
        return [tree]
    if _kind_of(tree) is not spec.type:
        raise ValueError(f"Node type mismatch; expected {spec.type}, but got {type(tree)}.")
    children, context = _BRANCHES[spec.type][0](tree)
    if isinstance(tree, dict) and spec.type in (dict, collections.OrderedDict) and set(tree) == set(spec.context[1]):
        children, context = [tree[key] for key in spec.context[1]], spec.context
    if context != spec.context or len(children) != len(spec.children_specs):
        raise ValueError(f"Node mismatch; a {type(tree).__name__} has other keys or another length than expected.")
    return [part for child, each in zip(spec.children_specs, children) for part in branches_at(child, each)]


if not TYPE_CHECKING:
    __getattr__ = lazy_names(__name__)
