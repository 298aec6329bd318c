"""What every optimizer shares, users' own too: groups of parameters with their settings, state, and hooks."""

from __future__ import annotations

import copy
import functools
import warnings
from collections import defaultdict
from collections.abc import Callable, Iterable
from typing import Any, TypeAlias

from minigrad._tensor import Tensor
from minigrad.core.hooks import Hook, RemovableHandle

ParamsT: TypeAlias = Iterable[Tensor] | Iterable[dict[str, Any]] | Iterable[tuple[str, Tensor]]
StateDict: TypeAlias = dict[str, Any]
Group: TypeAlias = dict[str, Any]


class _RequiredParameter:
    def __repr__(self) -> str:
        return "<required parameter>"


required = _RequiredParameter()  # as a default: every group must give its own value


_global_hooks: dict[str, dict[int, Hook]] = {}  # by event


def register_optimizer_step_pre_hook(hook: Hook) -> RemovableHandle:
    """Run ``hook(optimizer, args, kwargs)`` before each step of any optimizer, ahead of that one's own hooks."""
    return RemovableHandle(_global_hooks.setdefault("before step", {}), hook)


def register_optimizer_step_post_hook(hook: Hook) -> RemovableHandle:
    """Run ``hook(optimizer, args, kwargs)`` after each step of any optimizer, and after that one's own hooks."""
    return RemovableHandle(_global_hooks.setdefault("after step", {}), hook)


def _with_hooks(step: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(step)
    def hooked(self: Optimizer, *args: Any, **kwargs: Any) -> Any:
        self._opt_called = True
        # A call through super() must not run the hooks again.
        if not (self._optimizer_hooks or _global_hooks) or type(self).step is not hooked:
            return step(self, *args, **kwargs)
        args = (self, *args)
        for hook in self._hooks_on("before step"):
            args, kwargs = hook(self, args, kwargs) or (args, kwargs)
        result = step(*args, **kwargs)
        for hook in self._hooks_on("after step"):
            hook(self, args, kwargs)
        return result

    return hooked


class Optimizer:
    """The base of all optimizers: `param_groups` holds the parameters and settings, and `state` what is remembered."""

    _optimizer_hooks: dict[str, dict[int, Hook]] | None = None  # by event
    _opt_called = False  # lets a scheduler warn that it was stepped first

    def __init_subclass__(cls, **kwargs: Any) -> None:
        super().__init_subclass__(**kwargs)
        if "step" in vars(cls) or not hasattr(cls.step, "__wrapped__"):
            cls.step = _with_hooks(cls.step)  # type: ignore[method-assign]

    def __init__(self, params: ParamsT, defaults: dict[str, Any]) -> None:
        if isinstance(params, Tensor):
            raise TypeError(
                "params argument given to the optimizer should be an iterable of Tensors or dicts, "
                f"but got {params.type()}"
            )
        self.defaults = defaults
        self.state: defaultdict[Tensor, Any] = defaultdict(dict)
        self.param_groups: list[Group] = []
        entries: list[Any] = list(params)
        if not entries:
            raise ValueError("optimizer got an empty parameter list")
        for group in entries if isinstance(entries[0], dict) else [{"params": entries}]:
            self.add_param_group(group)

    def step(self, closure: Callable[[], Any] | None = None) -> Any:
        """Update each parameter that has a gradient. A `closure` is called first, and its loss is returned."""
        raise NotImplementedError(f"{type(self).__name__} must define step()")

    def zero_grad(self, set_to_none: bool = True) -> None:
        """Drop the gradients, or fill them with zeros, since `backward` adds to what is there."""
        for group in self.param_groups:
            for param in group["params"]:
                if set_to_none:
                    param._grad = None
                elif param._grad is not None:
                    (param._grad.detach_() if param._grad.requires_grad else param._grad).zero_()

    def add_param_group(self, param_group: Group) -> None:
        """Take on more parameters, as {"params": ..., "lr": ...}. Settings that are left out get the defaults."""
        if not isinstance(param_group, dict):
            raise TypeError(f"param_group must be a dict, but got {type(param_group)}")
        params, names = _read_parameters(param_group["params"])
        param_group["params"] = params
        if names:
            param_group["param_names"] = names
        for name, default in self.defaults.items():
            if param_group.setdefault(name, default) is required:
                raise ValueError(f"parameter group didn't specify a value of required optimization parameter {name}")
        if self.param_groups and ("param_names" in param_group) != ("param_names" in self.param_groups[0]):
            raise ValueError("all optimizer param groups should be with/without names.")
        if not set(params).isdisjoint(_parameters_of(self.param_groups)):
            raise ValueError("some parameters appear in more than one parameter group")
        self.param_groups.append(param_group)

    def __repr__(self) -> str:
        text = f"{type(self).__name__} ("
        for index, group in enumerate(self.param_groups):
            text += f"\nParameter Group {index}\n"
            text += "".join(f"    {name}: {group[name]}\n" for name in sorted(group) if name != "params")
        return text + ")"

    # Saving and resuming. A saved state names each parameter by its place in the groups.

    def state_dict(self) -> StateDict:
        """The state and the settings, for a checkpoint. Parameters are named by their positions."""
        for hook in self._hooks_on("before save"):
            hook(self)
        places: dict[Any, int] = {}
        for place, param in enumerate(_parameters_of(self.param_groups)):
            places.setdefault(param, place)
        saved = {
            "state": {places[key] if isinstance(key, Tensor) else key: value for key, value in self.state.items()},
            "param_groups": [
                {name: value for name, value in group.items() if name != "params"}
                | {"params": [places[param] for param in group["params"]]}
                for group in self.param_groups
            ],
        }
        return self._passed_through("after save", saved)

    def load_state_dict(self, state_dict: StateDict) -> None:
        """Resume from a `state_dict`. The parameters must be in the order in which they were when it was saved."""
        saved = self._passed_through("before load", state_dict.copy())
        groups = copy.deepcopy(saved["param_groups"])
        if len(groups) != len(self.param_groups):
            raise ValueError("loaded state dict has a different number of parameter groups")
        params: dict[int, Tensor] = {}
        for group, own in zip(groups, self.param_groups):
            if len(group["params"]) != len(own["params"]):
                raise ValueError(
                    "loaded state dict contains a parameter group that doesn't match the size of optimizer's group"
                )
            params.update(zip(group["params"], own["params"]))
            group["params"] = own["params"]
            if "param_names" in own:
                group.setdefault("param_names", own["param_names"])
        state: defaultdict[Any, Any] = defaultdict(dict)
        for key, value in saved["state"].items():
            state[params.get(key, key)] = _in_type_of(params[key], value) if key in params else value
        self.__setstate__({"state": state, "param_groups": groups})
        for hook in self._hooks_on("after load"):
            hook(self)

    def __getstate__(self) -> dict[str, Any]:
        return {"defaults": self.defaults, "state": self.state, "param_groups": self.param_groups}

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.__dict__.update(state)

    # Hooks

    def register_step_pre_hook(self, hook: Hook) -> RemovableHandle:
        """Run ``hook(optimizer, args, kwargs)`` before each step. It may return another (args, kwargs)."""
        return self._register("before step", hook)

    def register_step_post_hook(self, hook: Hook) -> RemovableHandle:
        """Run ``hook(optimizer, args, kwargs)`` after each step."""
        return self._register("after step", hook)

    def register_state_dict_pre_hook(self, hook: Hook, prepend: bool = False) -> RemovableHandle:
        """Run ``hook(optimizer)`` before `state_dict`."""
        return self._register("before save", hook, prepend)

    def register_state_dict_post_hook(self, hook: Hook, prepend: bool = False) -> RemovableHandle:
        """Run ``hook(optimizer, state_dict)`` after `state_dict`. It may return another dict."""
        return self._register("after save", hook, prepend)

    def register_load_state_dict_pre_hook(self, hook: Hook, prepend: bool = False) -> RemovableHandle:
        """Run ``hook(optimizer, state_dict)`` before loading. It may return another dict."""
        return self._register("before load", hook, prepend)

    def register_load_state_dict_post_hook(self, hook: Hook, prepend: bool = False) -> RemovableHandle:
        """Run ``hook(optimizer)`` after loading."""
        return self._register("after load", hook, prepend)

    def _register(self, event: str, hook: Hook, prepend: bool = False) -> RemovableHandle:
        self._optimizer_hooks = self._optimizer_hooks or {}
        table = self._optimizer_hooks.setdefault(event, {})
        handle = RemovableHandle(table, hook)
        for earlier in list(table)[:-1] if prepend else ():
            table[earlier] = table.pop(earlier)
        return handle

    def _hooks_on(self, event: str) -> list[Hook]:
        own, shared = (table.get(event, {}).values() for table in (self._optimizer_hooks or {}, _global_hooks))
        return [*shared, *own] if event == "before step" else [*own, *shared]

    def _passed_through(self, event: str, saved: StateDict) -> StateDict:
        for hook in self._hooks_on(event):
            replacement = hook(self, saved)
            saved = saved if replacement is None else replacement
        return saved


def _parameters_of(groups: list[Group]) -> list[Tensor]:
    return [param for group in groups for param in group["params"]]


def _read_parameters(given: Any) -> tuple[list[Tensor], list[str]]:
    """A group's tensors and, if they came as (name, tensor) pairs, their names."""
    if isinstance(given, set):
        raise TypeError("optimizer parameters need to be organized in ordered collections: a set's order changes")
    entries: list[Any] = [given] if isinstance(given, Tensor) else list(given)
    names = [entry[0] for entry in entries if isinstance(entry, tuple)]
    params = [entry[1] if isinstance(entry, tuple) else entry for entry in entries]
    if 0 < len(names) < len(params):
        raise ValueError("all optimizer params should be with/without names. Some param names are missing")
    for param in params:
        if not isinstance(param, Tensor):
            raise TypeError(f"optimizer can only optimize Tensors, but one of the params is {type(param).__name__}")
        if not (param.is_leaf or param.retains_grad):
            raise ValueError("can't optimize a non-leaf Tensor")
    if len(set(params)) < len(params):
        warnings.warn("optimizer contains a parameter group with duplicate parameters", stacklevel=4)
    return params, names


def _in_type_of(param: Tensor, value: Any) -> Any:
    if isinstance(value, Tensor):
        return value.type_as(param) if param.is_floating_point() else value
    if isinstance(value, dict):
        return {name: item if name == "step" else _in_type_of(param, item) for name, item in value.items()}
    if isinstance(value, list | tuple):
        return type(value)(_in_type_of(param, item) for item in value)
    return value


def check_settings(settings: dict[str, Any]) -> dict[str, Any]:
    """The defaults of a built-in optimizer, once they are known to make sense."""
    if isinstance(settings["lr"], Tensor) and settings["lr"].numel() != 1:
        raise ValueError("Tensor lr must be 1-element")
    for name, called in _NOT_NEGATIVE.items():
        if isinstance(settings.get(name), tuple | list):  # Adafactor's two epsilons, which it checks itself
            continue
        if name in settings and not 0 <= settings[name] <= (1 if name == "rho" else float("inf")):
            raise ValueError(f"Invalid {called or name + ' value'}: {settings[name]}")
    for index, beta in enumerate(settings.get("betas", ())):
        if not 0 <= beta < 1:
            raise ValueError(f"Invalid beta parameter at index {index}: {beta}")
    # `foreach` and `fused` choose among PyTorch's implementations of one update. Here there is only one.
    if settings.get("fused") and (settings["foreach"] or settings["differentiable"]):
        raise RuntimeError("`fused` cannot be `True` together with `foreach` or `differentiable`")
    for name in ("capturable", "differentiable"):
        if settings.get(name):
            raise NotImplementedError(f"minigrad does not support optimizers with {name}=True")
    return settings


_NOT_NEGATIVE = {"lr": "learning rate", "eps": "epsilon value"} | dict.fromkeys(
    ["momentum", "weight_decay", "alpha", "rho", "lr_decay", "initial_accumulator_value", "momentum_decay"], ""
)
