"""A module as a function of its parameters, which is what the transforms need."""

from __future__ import annotations

from typing import Any

from minigrad import ops
from minigrad._tensor import Tensor
from minigrad.nn import Module
from minigrad.nn.modules.batchnorm import _BatchNorm


def functional_call(
    module: Module,
    parameter_and_buffer_dicts: Any,
    args: Any = None,
    kwargs: dict[str, Any] | None = None,
    *,
    tie_weights: bool = True,
    strict: bool = False,
) -> Any:
    """Call a module with other tensors in the place of some that it holds, which are given by their names."""
    parts = [parameter_and_buffer_dicts] if isinstance(parameter_and_buffer_dicts, dict) else parameter_and_buffer_dicts
    if not isinstance(parts, list | tuple) or not all(isinstance(part, dict) for part in parts):
        raise ValueError("Expected parameter_and_buffer_dicts to be a dict, or a list/tuple of dicts")
    given = {name: value for part in parts for name, value in part.items()}
    if len(given) < sum(map(len, parts)):
        raise ValueError("A name appeared in multiple dictionaries; behavior of functional call is ambiguous")
    own = dict([*module.named_parameters(remove_duplicate=False), *module.named_buffers(remove_duplicate=False)])
    named = _with_ties(given, own) if tie_weights else given
    places = {name: _place(module, name) for name in named}
    unexpected, missing = [name for name, (table, key) in places.items() if key not in table], own.keys() - named.keys()
    if strict and (unexpected or missing):
        raise RuntimeError(
            f"Error(s) in reparametrizing for {type(module).__name__}: "
            f"Unexpected key(s): {unexpected}. Missing key(s): {sorted(missing)}."
        )
    originals = [(table, key, table.get(key), key in table) for table, key in places.values()]
    try:
        for name, (table, key) in places.items():
            if not isinstance(named[name], Tensor | None) or not isinstance(table.get(key), Tensor | None):
                raise TypeError(f"{name!r} must name a tensor of the module, and be given one")
            table[key] = named[name]
        result = module(*(() if args is None else args if isinstance(args, tuple) else (args,)), **(kwargs or {}))
        for part in parts:  # the module may have assigned new buffers
            part.update({name: places[name][0][places[name][1]] for name in part})
        return result
    finally:
        for table, key, original, existed in originals:
            table[key] = original
            if not existed:
                del table[key]


def _with_ties(given: dict[str, Any], own: dict[str, Tensor]) -> dict[str, Any]:
    stand_ins: dict[int, Any] = {}
    for name in given.keys() & own.keys():
        if stand_ins.setdefault(id(own[name]), given[name]) is not given[name]:
            raise ValueError(
                f"functional_call got multiple values for {name!r} and a key tied to it. Try tie_weights=False."
            )
    return given | {name: stand_ins[id(tensor)] for name, tensor in own.items() if id(tensor) in stand_ins}


def _place(module: Module, name: str) -> tuple[dict[str, Any], str]:
    """The table that holds a parameter, a buffer or a plain attribute, and its key."""
    path, _, key = name.rpartition(".")
    owner = module.get_submodule(path)
    tables: list[Any] = [owner._parameters, owner._buffers]
    return next((table for table in tables if key in table), vars(owner)), key


def stack_module_state(models: list[Module]) -> tuple[dict[str, Tensor], dict[str, Tensor]]:
    """The parameters and the buffers of an ensemble, each stacked along a new first dim for `vmap`."""
    if len({(type(model), model.training) for model in models}) != 1:
        raise RuntimeError("stack_module_state: Expected at least one model, all of the same class and training mode")

    def stacked(tables: list[dict[str, Any]]) -> dict[str, Tensor]:
        joined = {name: ops.stack([table[name] for table in tables]).detach() for name in tables[0]}
        return {name: tensor.requires_grad_(tables[0][name].requires_grad) for name, tensor in joined.items()}

    parameters = stacked([dict(model.named_parameters()) for model in models])
    return parameters, stacked([dict(model.named_buffers()) for model in models])


def replace_all_batch_norm_modules_(root: Module) -> Module:
    """Stop every batch norm in a model from keeping running statistics, which `vmap` could not update."""
    for module in root.modules():
        if isinstance(module, _BatchNorm):
            module._buffers.update(running_mean=None, running_var=None, num_batches_tracked=None)
            module.track_running_stats = False
    return root
