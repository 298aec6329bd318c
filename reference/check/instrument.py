"""Rewrites a script so that it reports what it computes, without changing what it computes or its line numbers.

y = f(a @ b)      y = W.value(0, W.function(0, f)(W.value(1, W.operator(1, "matmul")(a, b))))
x.add_(1)         W.value(2, W.method(2, x, "add_")(1))
w -= step         W.before(3, w); w -= step; W.after(3, w)
m[i] = v          W.target(4, m)[i] = v

`W` is the run's `Host`, and each number is the position of a `Site` in its list.
"""

from __future__ import annotations

import ast
import io
import linecache
from dataclasses import dataclass
from importlib.util import decode_source
from types import CodeType
from typing import Any

OBSERVER = "__observer__"  # its name among the builtins
OPERATORS: dict[type, str] = {ast.Add: "add", ast.Sub: "sub", ast.Mult: "mul", ast.Div: "truediv", ast.Pow: "pow"}
OPERATORS |= {ast.MatMult: "matmul", ast.USub: "neg", ast.Subscript: "getitem"}


@dataclass(slots=True)
class Site:
    """A place in the script."""

    file: str
    line: int
    span: tuple[int, int, int, int] | None = None  # of the expression: first line and byte, last line and byte
    variable: str = ""  # what the statement assigns to
    called: str = ""  # the name of the function or method
    operator: str = ""  # or that of the operator, as in Python's module
    writes: bool = False  # whether the call is spelled like one that works in place
    visits: int = 0
    function: Any = None  # the last that was called here...
    handler: Any = None  # ...and what the observer called in its place

    def expression(self) -> str:
        if self.span is None:
            return ""
        first, start, last, end = self.span
        lines = [linecache.getline(self.file, number).encode() for number in range(first, last + 1)]
        lines[-1] = lines[-1][:end]
        return " ".join(b"".join(lines)[start:].decode(errors="replace").split())


def compile_watched(source: bytes, file: str, sites: list[Site], operators: bool) -> CodeType:
    """Compile a file's bytes, appending its sites to `sites`. With `operators`, those become calls, as @ does."""
    tree = ast.parse(source, file)
    # Reports quote the text that ran, whatever becomes of the file.
    linecache.cache[file] = (len(source), None, io.StringIO(decode_source(source)).readlines(), file)
    tree = _Rewriter(file, sites, operators).visit(tree)
    return compile(ast.fix_missing_locations(tree), file, "exec", dont_inherit=True)


def _hook(name: str, site: int, *args: ast.expr, at: ast.AST) -> ast.expr:
    method = ast.Attribute(ast.Name(OBSERVER, ast.Load()), name, ast.Load())
    return ast.copy_location(ast.Call(method, [ast.Constant(site), *args], []), at)


def _statement(name: str, site: int, *variables: str, at: ast.AST) -> ast.stmt:
    call = _hook(name, site, *[ast.Name(variable, ast.Load()) for variable in variables], at=at)
    return ast.copy_location(ast.Expr(call), at)


class _Rewriter(ast.NodeTransformer):
    def __init__(self, file: str, sites: list[Site], operators: bool) -> None:
        self.file, self.sites, self.operators = file, sites, operators
        self.variable = ""

    def site(self, node: Any, **facts: Any) -> int:
        span = (node.lineno, node.col_offset, node.end_lineno, node.end_col_offset)
        self.sites.append(Site(self.file, **{"line": node.lineno, "span": span, "variable": self.variable, **facts}))
        return len(self.sites) - 1

    def assigning(self, target: ast.expr, node: ast.AST) -> Any:
        self.variable = ", ".join(map(ast.unparse, getattr(target, "elts", [target])))
        self.generic_visit(node)
        self.variable = ""
        return node

    def watched(self, node: ast.expr, kind: ast.AST | None = None, *operands: ast.expr) -> ast.expr:
        """`kind` is the operator, if the node is one, and `operands` are its."""
        name = OPERATORS.get(type(kind), "")
        site = self.site(node, operator=name)
        if name == "matmul" or (name and self.operators):
            call = ast.Call(_hook("operator", site, ast.Constant(name), at=node), list(map(self.visit, operands)), [])
            return _hook("value", site, ast.copy_location(call, node), at=node)
        self.generic_visit(node)
        return _hook("value", site, node, at=node)

    # Expressions that can make a tensor.

    def visit_BinOp(self, node: ast.BinOp) -> ast.expr:
        return self.watched(node, node.op, node.left, node.right)

    def visit_UnaryOp(self, node: ast.UnaryOp) -> ast.AST:
        plain = isinstance(node.op, ast.Not) or isinstance(node.operand, ast.Constant)
        return self.generic_visit(node) if plain else self.watched(node, node.op, node.operand)

    def visit_Compare(self, node: ast.Compare) -> ast.AST:
        plain = isinstance(node.ops[0], ast.Is | ast.IsNot | ast.In | ast.NotIn)
        return self.generic_visit(node) if plain else self.watched(node)

    def visit_Call(self, node: ast.Call) -> ast.expr:
        callee = node.func
        name = getattr(callee, "attr", None) or getattr(callee, "id", "")
        writes = (name.endswith("_") and not name.endswith("__")) or any(
            keyword.arg in ("out", "inplace") for keyword in node.keywords
        )
        site = self.site(node, line=callee.end_lineno, called=name, writes=writes)
        if isinstance(callee, ast.Attribute) and not name.startswith("__"):  # the compiler renames `self.__private`
            node.func = callee.value
            hook, names = "method", [ast.Constant(name)]
        else:
            hook, names = "function", []
        self.generic_visit(node)
        node.func = _hook(hook, site, node.func, *names, at=callee)
        return _hook("value", site, node, at=node)

    def visit_Subscript(self, node: ast.Subscript) -> ast.AST:
        if isinstance(node.ctx, ast.Load):
            return self.watched(node, node, node.value, node.slice)
        return self.stored(node) if isinstance(node.ctx, ast.Store) else self.generic_visit(node)

    def visit_Attribute(self, node: ast.Attribute) -> ast.AST:
        if isinstance(node.ctx, ast.Load) and node.attr in ("T", "mT"):
            return self.watched(node)
        if isinstance(node.ctx, ast.Store) and node.attr == "data":
            return self.stored(node)
        return self.generic_visit(node)

    # Writes.

    def stored(self, node: ast.Subscript | ast.Attribute) -> ast.expr:
        site = self.site(node)
        self.generic_visit(node)
        node.value = _hook("target", site, node.value, at=node)
        return node

    def visit_Assign(self, node: ast.Assign) -> ast.stmt:
        return self.assigning(node.targets[0], node)

    def visit_AugAssign(self, node: ast.AugAssign) -> Any:
        target = node.target
        self.assigning(target, node)
        if isinstance(target, ast.Name):
            site = self.site(node, variable=target.id)
            return [_statement("before", site, target.id, at=node), node, _statement("after", site, target.id, at=node)]
        if isinstance(target, ast.Attribute) and target.attr != "data":
            target.value = _hook("target", self.site(node, variable=target.attr), target.value, at=target)
        return node

    # Statements that bind what no expression has shown.

    def visit_For(self, node: ast.For) -> ast.stmt:
        names = [name for name in ast.walk(node.target) if isinstance(name, ast.Name)]
        self.generic_visit(node)
        node.body[:0] = [
            _statement("value", self.site(name, variable=name.id), name.id, at=name)
            for name in names
            if isinstance(name.ctx, ast.Store)
        ]
        return node

    def visit_Import(self, node: ast.Import | ast.ImportFrom) -> Any:
        if getattr(node, "module", None) == "__future__":
            return node
        return [_statement("importing", self.site(node), at=node), node]

    visit_ImportFrom = visit_Import

    def visit_ExceptHandler(self, node: ast.ExceptHandler) -> ast.AST:
        self.generic_visit(node)
        node.body.insert(0, _statement("caught", self.site(node, span=None), at=node.body[0]))
        return node

    # Annotations and patterns are not ordinary expressions, and stay as they are.

    def visit_AnnAssign(self, node: ast.AnnAssign) -> ast.stmt:
        annotation, node.annotation = node.annotation, ast.Constant(None)
        self.assigning(node.target, node).annotation = annotation
        return node

    def visit_FunctionDef(self, node: Any) -> ast.stmt:
        if node.name in ("__torch_function__", "__torch_dispatch__"):  # when these run is the engine's own affair
            return node
        returns, node.returns = node.returns, None
        self.generic_visit(node)
        node.returns = returns
        return node

    visit_AsyncFunctionDef = visit_FunctionDef

    def visit_arg(self, node: ast.AST) -> ast.AST:
        return node

    visit_MatchValue = visit_MatchMapping = visit_arg
