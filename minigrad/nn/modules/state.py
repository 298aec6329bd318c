"""A module's tensors as one flat dict, keyed by dotted path, and the way back."""

from __future__ import annotations

import functools
from collections import OrderedDict
from collections.abc import Mapping
from typing import Any, NamedTuple

from minigrad._tensor import Tensor
from minigrad.autograd.grad_mode import no_grad
from minigrad.core.hooks import Hook, RemovableHandle
from minigrad.nn.modules.tree import ModuleTree
from minigrad.nn.parameter import Parameter, is_lazy

EXTRA_STATE = "_extra_state"


class _IncompatibleKeys(NamedTuple):
    missing_keys: list[str]
    unexpected_keys: list[str]

    def __repr__(self) -> str:
        if not self.missing_keys and not self.unexpected_keys:
            return "<All keys matched successfully>"
        return f"_IncompatibleKeys(missing_keys={self.missing_keys}, unexpected_keys={self.unexpected_keys})"


class ModuleState(ModuleTree):
    """The part of `Module` that saves and loads its tensors."""

    _version = 1  # of this class's keys; stored in a state dict's `_metadata`
    _state_dict_pre_hooks: dict[int, Hook]
    _state_dict_hooks: dict[int, Hook]
    _load_state_dict_pre_hooks: dict[int, Hook]
    _load_state_dict_post_hooks: dict[int, Hook]

    def __own_state(self) -> dict[str, Any]:
        members = {**self._parameters, **self._buffers}
        left_out = self._non_persistent_buffers_set
        return {name: tensor for name, tensor in members.items() if tensor is not None and name not in left_out}

    def state_dict(self, destination: Any = None, prefix: str = "", keep_vars: bool = False) -> dict[str, Any]:
        """Every parameter and persistent buffer by its dotted path. They share the model's memory: copy to keep."""
        if destination is None:
            destination = OrderedDict()
            vars(destination)["_metadata"] = OrderedDict()
        metadata = getattr(destination, "_metadata", {})[prefix[:-1]] = {"version": self._version}
        for hook in self._state_dict_pre_hooks.values():
            hook(self, prefix, keep_vars)
        self._save_to_state_dict(destination, prefix, keep_vars)
        for name, child in self._modules.items():
            if child is not None:
                child.state_dict(destination=destination, prefix=f"{prefix}{name}.", keep_vars=keep_vars)
        for hook in self._state_dict_hooks.values():
            if (changed := hook(self, destination, prefix, metadata)) is not None:
                destination = changed
        return destination

    def _save_to_state_dict(self, destination: dict[str, Any], prefix: str, keep_vars: bool) -> None:
        for name, tensor in self.__own_state().items():
            destination[prefix + name] = tensor if keep_vars or is_lazy(tensor) else tensor.detach()
        if type(self).get_extra_state is not ModuleState.get_extra_state:
            destination[prefix + EXTRA_STATE] = self.get_extra_state()

    def get_extra_state(self) -> Any:
        """Override this to put something that is no tensor into the `state_dict`."""
        raise RuntimeError(f"{type(self).__name__} does not define get_extra_state()")

    def set_extra_state(self, state: Any) -> None:
        """Override this to take back what `get_extra_state` gave."""
        raise RuntimeError(f"{type(self).__name__} does not define set_extra_state()")

    def load_state_dict(
        self, state_dict: Mapping[str, Any], strict: bool = True, assign: bool = False
    ) -> _IncompatibleKeys:
        """Copy saved values in, and return the missing and the unexpected keys. If `strict`, either is an error."""
        if not isinstance(state_dict, Mapping):
            raise TypeError(f"Expected state_dict to be dict-like, got {type(state_dict)}.")
        keys, metadata = _IncompatibleKeys([], []), getattr(state_dict, "_metadata", {})
        errors: list[str] = []

        def load(module: ModuleState, entries: dict[str, Any], prefix: str) -> None:
            facts = {**metadata.get(prefix[:-1], {}), "assign_to_params_buffers": assign}
            module._load_from_state_dict(entries, prefix, facts, True, *keys, errors)
            by_child: dict[str, dict[str, Any]] = {}
            for key, value in entries.items():
                by_child.setdefault(key.removeprefix(prefix).partition(".")[0], {})[key] = value
            for name, child in module._modules.items():
                if child is not None:
                    load(child, by_child.get(name, {}), f"{prefix}{name}.")
            for hook in module._load_state_dict_post_hooks.values():
                hook(module, keys)

        load(self, dict(state_dict), "")
        for kind, names in (("Unexpected", keys.unexpected_keys), ("Missing", keys.missing_keys)):
            if strict and names:
                quoted = ", ".join(f'"{name}"' for name in names)
                errors.insert(0, f"{kind} key(s) in state_dict: {quoted}. ")
        if errors:
            raise RuntimeError("\n\t".join([f"Error(s) in loading state_dict for {type(self).__name__}:", *errors]))
        return keys

    def _load_from_state_dict(
        self,
        state_dict: dict[str, Any],
        prefix: str,
        local_metadata: dict[str, Any],
        strict: bool,
        missing_keys: list[str],
        unexpected_keys: list[str],
        error_msgs: list[str],
    ) -> None:
        """Load this module's own tensors, not its children's. Subclasses override it to read older checkpoints."""
        for hook in self._load_state_dict_pre_hooks.values():
            hook(self, state_dict, prefix, local_metadata, strict, missing_keys, unexpected_keys, error_msgs)
        has_extra = type(self).set_extra_state is not ModuleState.set_extra_state
        names = [*self.__own_state(), *[EXTRA_STATE] * has_extra]
        for name in names:
            key = prefix + name
            if key not in state_dict:
                missing_keys.append(key)
            elif name == EXTRA_STATE:
                self.set_extra_state(state_dict[key])
            elif problem := self.__load_tensor(name, key, state_dict[key], local_metadata):
                error_msgs.append(problem)
        for key in state_dict:
            name, dot, _ = key.removeprefix(prefix).partition(".")
            if key.startswith(prefix) and name not in (self._modules if dot else names):
                unexpected_keys.append(key)

    def __load_tensor(self, name: str, key: str, value: Any, metadata: dict[str, Any]) -> str | None:
        """Returns what is wrong with `value`, if anything."""
        own = self._parameters[name] if name in self._parameters else self._buffers[name]
        if not isinstance(value, Tensor):
            return f'While copying the parameter named "{key}", expected torch.Tensor but received {type(value)}'
        if is_lazy(value):
            return None if is_lazy(own) else f'The checkpoint holds no values for "{key}": it is uninitialized.'
        if is_lazy(own):
            own.materialize(value.shape)
        if own.shape == () and value.shape == (1,):
            value = value[0]
        if value.shape != own.shape:
            return (
                f"size mismatch for {key}: copying a param with shape {value.shape} from checkpoint, "
                f"the shape in current model is {own.shape}."
            )
        if not metadata.get("assign_to_params_buffers"):
            with no_grad():
                own.copy_(value)
        elif isinstance(own, Parameter):
            value = value if isinstance(value, Parameter) else Parameter(value, False)
            setattr(self, name, value.requires_grad_(own.requires_grad))
        else:
            setattr(self, name, value)
        return None

    def register_state_dict_pre_hook(self, hook: Hook) -> RemovableHandle:
        """Run ``hook(module, prefix, keep_vars)`` before `state_dict` collects this module's tensors."""
        return RemovableHandle(self._state_dict_pre_hooks, hook)

    def register_state_dict_post_hook(self, hook: Hook) -> RemovableHandle:
        """Run ``hook(module, state_dict, prefix, metadata)`` after `state_dict`. It may edit the dict."""
        return RemovableHandle(self._state_dict_hooks, hook)

    def register_load_state_dict_pre_hook(self, hook: Hook) -> RemovableHandle:
        """Run ``hook(module, state_dict, prefix, metadata, strict, missing, unexpected, errors)`` before loading."""
        return RemovableHandle(self._load_state_dict_pre_hooks, hook)

    def register_load_state_dict_post_hook(self, hook: Hook) -> RemovableHandle:
        """Run ``hook(module, incompatible_keys)`` after loading. It may edit the two lists of keys."""
        return RemovableHandle(self._load_state_dict_post_hooks, hook)

    # The older spellings, which libraries still use.

    _register_state_dict_hook = register_state_dict_post_hook

    def _register_load_state_dict_pre_hook(self, hook: Hook, with_module: bool = False) -> RemovableHandle:
        return self.register_load_state_dict_pre_hook(hook if with_module else functools.partial(_skip_module, hook))


def _skip_module(hook: Hook, module: ModuleState, *args: Any) -> Any:
    return hook(*args)
