"""Says which operations a program uses, in the words of the methods that would implement them."""

from __future__ import annotations

import ast
import functools
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress

import numpy as np

TWICE, TWO_PASSES = "a value used twice", "two passes"
_OPERATORS = {"Mult": "mul", "Div": "truediv", "MatMult": "matmul", "USub": "neg"}


def _is_number(node: ast.AST) -> bool:
    return isinstance(node.operand if isinstance(node, ast.UnaryOp) else node, ast.Constant)


def _operator(node: ast.AST) -> str:
    return _OPERATORS.get(type(node).__name__, type(node).__name__.lower())


def _words(node: ast.AST, shapes: dict[str, tuple[int, ...]]) -> Iterator[str]:
    match node:
        case ast.BinOp(left, op, right):
            name = "r" * (_is_number(left) and _operator(op) not in ("add", "mul")) + _operator(op)
            yield from (name, f"{name} with a {'number' if _is_number(left) or _is_number(right) else 'tensor'}")
            known = {shapes.get(getattr(side, "id", "")) for side in (left, right)} - {None}
            if len(known) == 2 and name != "matmul":
                yield "broadcasting"
        case ast.UnaryOp(op) if not _is_number(node):
            yield _operator(op)
        case ast.AugAssign(op=op):
            yield f"i{_operator(op)}"
        case ast.Subscript(ctx=context):
            yield "getitem" if isinstance(context, ast.Load) else "setitem"
        case ast.Call(ast.Attribute(subject, name), args, keywords) if name != "tensor":
            yield from (f"{keyword.arg}=" for keyword in keywords)
            if len(args) + len(keywords) > (getattr(subject, "id", "") == "torch"):
                yield f"{name.lower()} with arguments"
        case ast.Attribute(attr=name) if name not in ("nn", "functional", "optim", "grad"):
            yield name.lower()


@functools.cache
def words(program: str) -> frozenset[str]:
    tree = ast.parse(program)
    shapes: dict[str, tuple[int, ...]] = {}
    uses: Counter[str] = Counter()
    for statement in tree.body:
        match statement:
            case ast.Assign([ast.Name(name)], ast.Call(ast.Attribute(attr="tensor"), [data])):
                with suppress(ValueError):
                    shapes[name] = np.shape(ast.literal_eval(data))
            case ast.Expr(ast.Call(ast.Name("print"))):
                pass
            case _:
                names = (node for node in ast.walk(statement) if isinstance(node, ast.Name))
                uses.update(node.id for node in names if isinstance(node.ctx, ast.Load) and node.id != "torch")
    shared = max(uses.values(), default=0) > 1 or any(isinstance(node, ast.GeneratorExp) for node in ast.walk(tree))
    found = {word for node in ast.walk(tree) for word in _words(node, shapes)}
    passes = program.count("backward(") + program.count(".grad(")
    found |= {TWO_PASSES} if passes > 1 else {TWICE} if passes and shared else set()
    return frozenset(found | {"dimensions"} if any(shapes.values()) else found)
