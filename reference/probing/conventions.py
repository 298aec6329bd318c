"""The other ways to write a program, and to read one, that an engine without PyTorch's `grad_fn` may have."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import Any, NamedTuple

REFUSED = "  # PyTorch refuses"  # marks a misuse that a small engine may well put up with
EITHER = "  # or: "  # then a convention, under which any other answer to this statement is right
MAY_RAISE = ("non-finite", "one-pass")  # the marks that excuse an exception too
PROMPT = "  # at once"  # marks what takes either no time or for ever

_SUBJECT = r"((?<![\w.])\w+|(?<!\w)\((?:[^()]|\([^()]*\))*\))"
_NUMPY_NAMES = {
    "cat": "concatenate",
    "clamp": "clip",
    "pow": "power",
    "mul": "multiply",
    "sub": "subtract",
    "div": "divide",
    "neg": "negative",
    "unsqueeze": "expand_dims",
    **{f"a{name}": f"arc{name}" for name in ("sin", "cos", "tan", "tanh", "tan2")},
}

# What the engine is asked when it lacks PyTorch's spelling: a convention if it is one, a pattern and its replacement.
SPELLINGS = [
    ("", r"(\w+) @ (\w+)", r"\1.matmul(\2)"),
    ("", r"(\w+) @ (\w+)", r"torch.matmul(\1, \2)"),
    ("", rf"{_SUBJECT}\.(sum|exp|log|sigmoid|tanh|relu)\(\)", r"torch.\2(\1)"),
    ("", r"(?<![\w.])([a-z]|t\d+)\.(?!backward|double|float|long)(\w*[a-z\d])\(\)", r"torch.\2(\1)"),
    ("", r"(?<=\* 3\.0\)\.backward\()retain_graph=True", ""),  # an engine without it keeps its graph, or says so
    ("", rf"{_SUBJECT}\.abs\(\)", r"abs(\1)"),
    ("numpy", r"\b(a|s) @ (m|s)\b", r"\1.dot(\2)"),
    ("plain-numbers", r"\.backward\(torch\.tensor\(", ".backward(__import__('numpy').array("),
    ("numpy", r"\bdim=", "axis="),
    ("numpy", r"\bkeepdim=", "keepdims="),
    ("numpy", r"\b(unbiased=False|correction=0)", "ddof=0"),
    ("numpy", r"(\.(?:max|min)\(.*\))\.values", r"\1"),
    ("numpy", r"\.(sum|mean|max|min|prod|var|std|softmax|log_softmax)\((-?\d|\(-?\d, -?\d\))", r".\1(axis=\2"),
    ("numpy", r"\.(zeros|ones|reshape)\((-?\d(?:, -?\d)*)\)", r".\1((\2,))"),
    ("numpy", r"\.transpose\(((?:\w+, )?-?\d, -?\d)\)", r".swapaxes(\1)"),
    ("numpy", r"\.permute\(\(?(-?\d(?:, -?\d)+)\)+", r".transpose((\1))"),
    *(("numpy", rf"\.{name}\(", f".{other}(") for name, other in _NUMPY_NAMES.items()),
]
# NumPy has these names too, with other arguments. So an error in such a call is a gap, and no fault.
CLASHES = re.compile(
    r"\.(transpose|expand|repeat|split|view|size|sort|argsort|flatten|squeeze)\((?!\))|\.(sort)\(\)"
    r"|\.(zeros|ones)\(\d+, \d|\.(max|min)\(.*\)\.(?:values|indices)"
    r"|\.(pad)\(|\.(backward)\(torch"
)
# Libraries agree on no meaning for these names. So a result of another shape is that of another function.
NAMESAKES = re.compile(r"\.(expand|repeat|split|chunk|unbind|pad|diag|topk|gather)\(")


def _biased(call: re.Match[str]) -> str:
    return f"{call[0][:-1]}{', ' * bool(call[2])}correction=0)"


_REDUCTIONS = "sum|mean|prod|logsumexp|var|std|norm(?=\\(dim)|(?:a|arg)?m(?:ax|in)"
_DIMS = r"(?:(?:dim=)?-?\d|\([-\d, ]+\))"
_LEAVES = "for each in list(globals().values()) if torch.is_tensor(each) and each.is_leaf and each.requires_grad"
_FORGET_ALL = f"[setattr(each, 'grad', None) {_LEAVES}]; "
_FORGET_REACHED = f"[each.register_hook(lambda _, each=each: setattr(each, 'grad', None)) {_LEAVES}]; "
# What else a program may mean: a convention, a pattern, and the replacement that says so to PyTorch.
READINGS: list[tuple[str, str, Any]] = [
    ("numpy", r"\.(var|std)\((?![^)]*(?:unbiased|correction))([^)]+)\)|\.(var|std)\(\)", _biased),
    ("numpy", r"\.transpose\((\d, \d)\)", r".permute(\1)"),
    ("numpy", r"torch\.transpose\((\w+), (\d, \d)\)", r"\1.permute(\2)"),
    ("numpy", r"\.median\((\w*)\)", lambda call: f".quantile({call[1]}{', ' * bool(call[1])}0.5)"),
    ("numpy", r"\.repeat\((\d, \d)\)", r".repeat_interleave(\1)"),
    ("numpy", r"\.zeros\(2, 3\)", ".zeros(2)"),
    ("numpy", r"\.split\(", ".tensor_split("),
    ("defaults", rf"(\.(?:{_REDUCTIONS})\({_DIMS}(?:, (?:unbiased|correction)=\w+)?)\)", r"\1, keepdim=True)"),
    ("defaults", rf"(\.(?:var|std)\({_DIMS})\)", r"\1, keepdim=True, correction=0)"),
    ("defaults", r"\.gelu\((\w+)\)", r".gelu(\1, approximate='tanh')"),
    ("defaults", r"(functional\.(?:\w+_loss|\w*cross_entropy\w*)\((?!.*reduction).*)\)", r"\1, reduction='none')"),
    ("defaults", r"(\.AdamW\((?!.*weight_decay).*)\)", r"\1, weight_decay=0)"),
    ("defaults", r"\.GELU\(\)", ".GELU('tanh')"),
    *(("fresh-gradients", r"(?m)^(?=.*\.backward\()(?=\S)", forget) for forget in (_FORGET_REACHED, _FORGET_ALL)),
    ("one-pass", rf"(?m)^.*{EITHER}one-pass", "pass"),
    ("copies", r"(?m)^((?:other|view) = .*|out = base\b.*)$", r"\1.clone()"),
    ("copies", r"(?m)^saved\S*\.(add|mul|zero)_\(.*", "pass"),
]


class Feature(NamedTuple):
    """Something whose absence raises no telling error: without ``__isub__``, Python just rebinds the name."""

    name: str
    used_by: str  # a pattern for the source that needs it
    probes: dict[str, Any]  # an engine has the feature if any of these programs prints its value; none: if strict


def _overrides(method: str) -> dict[str, Any]:
    return {f"print(getattr(type(torch.tensor(1.0)), {method!r}, None) is getattr(object, {method!r}, None))": False}


_PAIR = "x = torch.tensor([1.0, 2.0])\n"
ARRAYS = Feature(
    "tensors with dimensions", r"tensor\(\[", {f"{_PAIR}print(x + x)": [2, 4], f"{_PAIR}print(x.shape)": [2]}
)
INTEGERS = Feature(
    "integer tensors", r"tensor\(\[+\d+[,\]]", {"print('int' in str(torch.tensor([1, 2]).dtype ).lower())": True}
)
FLOAT32 = Feature("float32", "", {"print(torch.tensor(1.0).dtype)": "float32"})
_MATRIX = "print(torch.tensor([[1.0, 2.0, 3.0], [4.0, 5.0, 6.0]]))"
SHAPES = Feature("numbers that read back in their shape, as by `tolist()`", ARRAYS.used_by, {_MATRIX: (2, 3)})
_FLAG = "[*__import__('inspect').signature(torch.tensor(1.0).backward).parameters.values()][0].default"
_HOOKS = {"+=": "iadd", "-=": "isub", "*=": "imul", "/=": "itruediv", "**=": "ipow"}
_SQUARE = "x = torch.tensor([[1.0, 2.0], [3.0, 4.0]])\n"
_MATRICES = {f"{_SQUARE}print(x * x)": [1, 4, 9, 16], f"{_SQUARE}print(x.shape)": [2, 2]}
FEATURES = (
    ARRAYS,
    Feature("tensors with two dimensions", r"tensor\(\[\[", _MATRICES),
    Feature("PyTorch's checks for misuse", REFUSED, {}),
    Feature("PyTorch's names and shapes of parameters", r"print\(layer\.\w+\.shape\)", {}),
    *(
        Feature(f"__{hook}__", rf"(?<!data|grad) {re.escape(sign)} ", _overrides(f"__{hook}__"))
        for sign, hook in _HOOKS.items()
    ),
    *(
        Feature(f"elementwise {sign}", f" {sign} ", {f"{_PAIR}print(x {sign} x)": [sign == "=="] * 2})
        for sign in ("==", "!=")
    ),
    Feature("backward with a gradient", r"\.backward\((torch|__import__)", {f"print(type({_FLAG}) is bool)": False}),
    Feature("__bool__", r"\bbool\(\w", _overrides("__bool__")),
    Feature(
        "requires_grad",
        r"\.requires_grad\)|\.is_leaf\)",
        {"print([(torch.tensor(1.0, requires_grad=flag) * 2.0).requires_grad for flag in (False, True)])": [0, 1]},
    ),
)


def readings(program: str) -> Iterator[tuple[str, str]]:
    """Each convention that would give the program another meaning, and that meaning in PyTorch's terms."""
    for convention, pattern, replacement in READINGS:
        other = re.sub(pattern, replacement, program)
        if other != program and (convention != "fresh-gradients" or program.count(".backward(") > 1):
            yield convention, other
