"""The one rule by which every tool tells three things apart.

A *fault* is a wrong answer, or a crash inside something that the engine has. A *convention* is another right answer:
it is reported once, and the comparison goes on beneath it. A *gap* is something that the engine does not have.
"""

from __future__ import annotations

import argparse
import dis
import re
from collections.abc import Collection, Iterable
from types import ModuleType
from typing import Any, NamedTuple

from reference.core import functional
from reference.core.compare import Difference
from reference.core.engines import CannotCompare
from reference.core.observe import Raised, engine_calls

PASSED, FAULT, GAP, ACCEPTED = "passed", "wrong", "missing", "accepted"
CONVENTIONS = {
    "dtypes": "other dtypes than PyTorch's, such as float64 for float32",
    "plain-numbers": "a float, a list or an array where PyTorch has a tensor, as in a gradient",
    "scalars": "a single number has a shape such as (1,), not ()",
    "zero-gradients": "a gradient of zero where PyTorch has None, or the reverse",
    "tracking": "constants or intermediate results have gradients too",
    "fresh-gradients": "each backward pass starts its gradients from zero",
    "one-pass": "a graph serves one backward pass",
    "subgradients": "another valid slope at a kink or a tie",
    "numpy": "NumPy's names and defaults, such as axis= and a variance over n",
    "defaults": "other usual defaults, such as a reduction that keeps its dim",
    "copies": "other rules for which results share memory with their input",
    "errors": "other types of exception",
    "non-finite": "an exception or a finite number in place of an infinity or NaN",
    "graphs": "other backward nodes",
}
BACKWARD = re.compile(r"\bbackward\(|\.grad\(")


class Missing(Exception):
    """The engine lacks a name that PyTorch has."""


class Options(NamedTuple):
    """What the user says about conventions. With `strict` left at None, the engine's own `grad_fn` decides."""

    strict: bool | None = None
    allow: Collection[str] = ()
    forbid: Collection[str] = ()

    @classmethod
    def of(cls, args: argparse.Namespace) -> Options:
        return cls(args.strict, args.allow, args.forbid)


def add_options(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group(
        "conventions", f"An engine with PyTorch's grad_fn may have none, and any other all: {', '.join(CONVENTIONS)}."
    )
    either = group.add_mutually_exclusive_group()
    either.add_argument("--strict", action="store_const", const=True, help="count every convention as a fault")
    either.add_argument("--lenient", action="store_const", const=False, dest="strict", help="count none as a fault")
    for name, summary in ("--allow", "let this convention pass"), ("--forbid", "count this convention as a fault"):
        group.add_argument(name, action="append", default=[], choices=CONVENTIONS, metavar="NAME", help=summary)


class Rules(NamedTuple):
    """What one engine is held to."""

    strict: bool
    allowed: frozenset[str]

    @classmethod
    def of(cls, like_pytorch: bool, options: Options = Options()) -> Rules:  # noqa: B008
        if unknown := {*options.allow, *options.forbid} - CONVENTIONS.keys():
            raise CannotCompare(f"there is no convention {min(unknown)!r}; there are {', '.join(CONVENTIONS)}")
        strict = like_pytorch if options.strict is None else options.strict
        return cls(strict, frozenset(options.allow if strict else CONVENTIONS).difference(options.forbid))

    def sort(self, found: Iterable[Difference]) -> tuple[list[Difference], set[str]]:
        """The faults, with wrong answers ahead of forbidden conventions, and the names of the allowed conventions."""
        found = sorted(found, key=lambda difference: bool(difference.convention))
        faults = [difference for difference in found if difference.convention not in self.allowed]
        return faults, {difference.convention for difference in found} & self.allowed


def follows_pytorch(engine: Any) -> bool:
    """Whether its tensors have PyTorch's `grad_fn`, and not merely an attribute of that name."""
    if hasattr(getattr(getattr(engine, "autograd", None), "graph", None), "Node"):
        return True  # known without making a tensor, which a program might notice
    try:
        x = engine.tensor(2.0, requires_grad=True)
        return hasattr((x * x).grad_fn, "next_functions")
    except Exception:
        return False


def lack(error: BaseException, source: str = "", strict: bool = True) -> str:
    """What the engine lacks, if the error says "I don't have that". Empty if something that it has went wrong.

    `source` is the statement that raised. Without it, only an outright refusal is a gap.
    """
    message = str(error).strip().partition("\n")[0]
    summary = f"{type(error).__name__}: {message}".removesuffix(": ")
    if isinstance(error, NotImplementedError | Missing):
        return summary if message else f"{summary} at {Raised.of(error).place}".removesuffix(" at ")
    if not source or message.startswith("'NoneType'"):  # a gradient or a result that never arrived
        return ""
    words, calls = re.findall(r"\w+", source), engine_calls(error)
    if calls and calls[-1].tb_next and calls[-1].tb_next.tb_frame.f_code.co_filename == functional.__file__:
        calls = []  # a functional engine meets the program's calls only as it differentiates them
    at_the_call = all(call.tb_frame.f_code.co_name.startswith("__getattr") for call in calls)
    if isinstance(error, AttributeError):
        name = error.name or "".join(re.findall(r"'(\w+)'", message)[-1:])
        if name in words and (at_the_call or isinstance(error.obj, ModuleType)):
            return name
    if (keyword := re.search(r"unexpected keyword argument '(\w+)'", message)) and keyword[1] in words:
        return f"{keyword[1]}="
    wrong_kind = isinstance(error, TypeError | AttributeError)
    says_so = not isinstance(error, TypeError) and re.search(r"(?i)support|implemented", message)
    if says_so or isinstance(error, ImportError) or (wrong_kind and at_the_call):
        return summary
    if not calls or (BACKWARD.search(source) and _is_in_backward(calls)):
        return ""
    last = calls[-1]
    on_purpose = last.tb_next is None and last.tb_frame.f_code.co_code[last.tb_lasti] == dis.opmap["RAISE_VARARGS"]
    if on_purpose and (not strict or wrong_kind or isinstance(error, AssertionError)):
        return summary
    # `other.data` fails on a number, and `self.data ** other` on a tensor: a kind of argument that it does not take.
    plain = isinstance(error, TypeError) or isinstance(getattr(error, "obj", None), int | float | list | tuple | slice)
    has_arguments = re.search(r"\b\d|\*\*|pow\(|\[|\w=", re.sub(r"torch\.tensor\(.*?\)", "", source))
    bad_index = message.startswith(("only integers, slices", "arrays used as indices"))
    if bad_index or ("optimizer" in words and message.startswith("'list'")):
        return summary  # NumPy was handed a tensor or a mask of floats as an index, or an optimizer wants a module
    mistyped = re.search(r"not callable|required positional", message)
    return summary if plain and not mistyped and (has_arguments or "tensor(" in source) else ""


def _is_in_backward(calls: list[Any]) -> bool:
    return any(re.search("backward|grad", call.tb_frame.f_code.co_name) for call in calls)
