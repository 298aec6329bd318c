"""Make ``import torch`` mean another package, in this process and in those that it starts."""

from __future__ import annotations

import functools
import importlib
import importlib.util
import os
import sys
from collections.abc import Iterator, Mapping
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from types import ModuleType
from typing import Any

_STARTUP = os.path.join(os.path.dirname(os.path.abspath(__file__)), "startup")


class Alias:
    """An import hook that answers ``torch.x.y`` with the very module ``engine.x.y``."""

    def __init__(self, engine: str) -> None:
        self.engine = engine

    def find_spec(self, name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        """A spec for any name below ``torch`` that the engine has."""
        if name.partition(".")[0] != "torch":
            return None
        real_name = self.engine + name.removeprefix("torch")
        if real_name not in sys.modules and importlib.util.find_spec(real_name) is None:
            raise ModuleNotFoundError(f"No module named {name!r}: {self.engine} does not have it", name=name)
        return ModuleSpec(name, self, loader_state=real_name)  # type: ignore[arg-type]

    def create_module(self, spec: ModuleSpec) -> None:
        """Leave it to Python."""

    def exec_module(self, placeholder: ModuleType) -> None:
        """Put the engine's module in the place of the new one."""
        assert placeholder.__spec__ is not None
        module = importlib.import_module(placeholder.__spec__.loader_state)
        sys.modules[placeholder.__name__] = module

    def find_distributions(self, context: Any) -> Iterator[Any]:
        """Answer ``importlib.metadata.version("torch")`` with the engine's ``__version__``."""
        if context.name != "torch":
            return
        from importlib.metadata import Distribution

        version = getattr(sys.modules[self.engine], "__version__", "0")

        class StandIn(Distribution):
            def read_text(self, filename: str) -> str | None:
                return f"Name: torch\nVersion: {version}\n" if filename == "METADATA" else None

            def locate_file(self, path: Any) -> Any:
                return path

        yield StandIn()


class _Relabel(SourceFileLoader):
    """Loads the packages whose layout is PyTorch's, so that their classes print as ``torch.nn...``."""

    PACKAGES = tuple(f"minigrad.{name}" for name in "nn optim utils autograd distributions storage".split())

    @classmethod
    def find_spec(cls, name: str, path: Any = None, target: object = None) -> ModuleSpec | None:
        spec = PathFinder.find_spec(name, path) if name.startswith(cls.PACKAGES) else None
        if spec is None or type(spec.loader) is not SourceFileLoader:
            return None
        spec.loader = cls(name, spec.loader.path)
        return spec

    def exec_module(self, module: ModuleType) -> None:
        super().exec_module(module)
        self.relabel(module)

    @classmethod
    def relabel(cls, module: ModuleType) -> None:
        for value in list(vars(module).values()):
            if isinstance(value, type) and value.__module__.startswith(cls.PACKAGES):
                value.__module__ = value.__module__.replace("minigrad", "torch", 1)
        # `pickle` and `inspect` look a class's module up under the name that it gives.
        sys.modules.setdefault(module.__name__.replace("minigrad", "torch", 1), module)


def install(engine: str = "minigrad") -> None:
    """From now on ``import torch``, and every import below it, gives `engine`."""
    module = importlib.import_module(engine)
    if sys.modules.get("torch") is module:
        return
    if sys.modules.get("torch") is not None:
        raise RuntimeError(
            f"torch is already imported, so {engine} cannot stand in for it. "
            "Call install() before the first `import torch`; in a notebook, restart the kernel first."
        )
    sys.meta_path.insert(0, Alias(engine))
    sys.modules["torch"] = module
    if engine == "minigrad":
        sys.meta_path.insert(0, _Relabel)
        for name in [name for name in sys.modules if name.startswith(_Relabel.PACKAGES)]:
            _Relabel.relabel(sys.modules[name])


@functools.cache
def install_in_child_processes() -> None:
    """From now on ``import torch`` gives minigrad in every Python that this process starts, however indirectly."""
    import subprocess
    from multiprocessing import spawn

    os.environ.update(_with_startup(os.environ))
    start, settings = subprocess.Popen.__init__, spawn.get_preparation_data

    @functools.wraps(start)
    def start_on_minigrad(self: Any, args: Any, *more: Any, **options: Any) -> None:
        """A program may give its child an environment, or a PYTHONPATH, of its own."""
        environment = os.environ if options.get("env") is None else options["env"]
        if (changed := _with_startup(environment)) != dict(environment):
            options["env"] = changed
        start(self, _in_arguments(args, options.get("shell", False)), *more, **options)

    subprocess.Popen.__init__ = start_on_minigrad  # type: ignore[method-assign]
    _keep_startup_in_os()
    # multiprocessing passes -I and -E on, under which a child ignores PYTHONPATH. But the child first unpickles a dict
    # of settings, and ignores keys that it does not know.
    spawn.get_preparation_data = lambda name: {**settings(name), "engine": _Installer()}


def _keep_startup_in_os() -> None:
    """`os.environ` goes on showing what the program put there. What its children inherit starts with our folder."""
    putenv, unsetenv, system = os.putenv, os.unsetenv, os.system

    def put(name: Any, value: Any, /) -> None:
        putenv(name, _with_startup({"PYTHONPATH": value})["PYTHONPATH"] if os.fsdecode(name) == "PYTHONPATH" else value)

    def unset(name: Any, /) -> None:
        put(name, "") if os.fsdecode(name) == "PYTHONPATH" else unsetenv(name)

    def with_environment(start: Any) -> Any:
        def call(path: Any, argv: Any, env: Any, **options: Any) -> Any:
            return start(path, argv, env if env is None else _with_startup(env), **options)

        return functools.wraps(start)(call)

    vars(os).update(
        putenv=functools.wraps(putenv)(put),
        unsetenv=functools.wraps(unsetenv)(unset),
        system=functools.wraps(system)(lambda command: system(_in_command(command))),
        **{
            name: with_environment(vars(os)[name])
            for name in ("execve", "posix_spawn", "posix_spawnp")
            if name in vars(os)
        },
    )


_QUOTED = r"""\\.|'[^']*'|"(?:\\.|[^"\\])*\""""
_WORD = rf"(?:{_QUOTED}|[^\s;&|()'\"\\])*"
# An assignment where a command starts, or else quoted text, which is passed over.
_ASSIGNMENT = (
    rf"((?:^|[;&|(\n])\s*(?:(?:export|env|then|do|time|nohup|\w+={_WORD})\s+)*?PYTHONPATH=)({_WORD})|{_QUOTED}"
)


def _in_command(command: Any) -> Any:
    """A shell command in which each PYTHONPATH that is assigned starts with our folder."""
    import re
    import shlex

    def rewrite(found: re.Match[str]) -> str:
        if not found[1]:
            return found[0]
        return found[1] + shlex.quote(_STARTUP) + ("" if found[2] in ("", "''", '""') else f":{found[2]}")

    if os.name != "posix" or not isinstance(command, str):
        return command
    head, mark, document = command.partition("<<")  # what follows may be text
    return re.sub(_ASSIGNMENT, rewrite, head) + mark + document


def _in_arguments(args: Any, shell: bool) -> Any:
    """The same for the arguments of `subprocess`: a shell command, ``sh -c COMMAND`` or ``env PYTHONPATH=...``."""
    if not isinstance(args, list | tuple) or not args:
        return _in_command(args) if shell else args
    program, words = os.path.basename(args[0]), list(args)
    if shell or (program in ("sh", "bash", "zsh") and words[1:2] == ["-c"] and words[2:]):
        words[0 if shell else 2] = _in_command(words[0 if shell else 2])
    for position, word in enumerate(map(str, words[1:]) if program == "env" else (), 1):
        if "=" not in word:
            break
        if word.startswith("PYTHONPATH="):
            words[position] = "PYTHONPATH=" + _with_startup({"PYTHONPATH": word.partition("=")[2]})["PYTHONPATH"]
    return args if words == list(args) else words


def _with_startup(environment: Mapping[Any, Any]) -> dict[Any, Any]:
    """The environment, with the folder of minigrad's sitecustomize at the head of PYTHONPATH."""
    result = dict(environment)
    path = os.fsdecode(result.pop(b"PYTHONPATH", None) or result.get("PYTHONPATH", ""))
    others = [folder for folder in path.split(os.pathsep) if folder != _STARTUP] if path else []
    return result | {"PYTHONPATH": os.pathsep.join([_STARTUP, *others])}


class _Installer:
    def __reduce__(self) -> tuple[Any, ...]:
        return _install_in_child, ()


def _install_in_child() -> None:
    install()
    install_in_child_processes()
