"""Refuses code that leaves the subset, so that a model hears why and not of a PermissionError.

This is no boundary. The kernel's sandbox is, and the daemon's distrust of what a worker sends.
"""

import ast
import builtins
from collections.abc import Container

FILE = "<code>"

# Public attributes that lead to the interpreter's frames.
_INTERNAL = ("ag_", "co_", "cr_", "f_", "gi_", "tb_")

# Nodes that need the value of a child, and so would never await it.
_CONSUMERS = (
    ast.Attribute,
    ast.BinOp,
    ast.BoolOp,
    ast.Compare,
    ast.Expr,
    ast.For,
    ast.FormattedValue,
    ast.If,
    ast.Subscript,
    ast.UnaryOp,
    ast.While,
    ast.comprehension,
)


def check(
    tree: ast.Module, defined: Container[str], awaitable: set[str], *, all_names: bool
) -> None:
    """Raise at the first thing that is refused. Any name may be undefined, unless all_names."""
    nodes = list(ast.walk(tree))
    bound = {name for node in nodes if (name := _binds(node))}
    awaitable = awaitable - bound
    for node in nodes:
        if problem := _problem(node):
            raise _refusal(node, problem)
        if isinstance(node, ast.Name) and node.id not in bound and node.id not in defined:
            if hasattr(builtins, node.id):
                raise _refusal(node, f"{node.id} is not available")
            if all_names:
                raise NameError(
                    f"name {node.id!r} is not defined (line {node.lineno})", name=node.id
                )
        for child in _consumed(node, bound):
            match child:
                case ast.Call(ast.Name(name)) if name in awaitable:
                    raise _refusal(child, f"{name} is async, so write `await {name}(...)`")


def _problem(node: ast.AST) -> str | None:
    match node:
        case ast.Import(names) if other := [a.name for a in names if a.name != "asyncio"]:
            return f"{other[0]} cannot be imported: the only module is asyncio"
        case ast.ImportFrom(module, level=level) if module != "asyncio" or level:
            return f"{module or '.'} cannot be imported: the only module is asyncio"
        case ast.ImportFrom(names=names) if any(a.name != "gather" for a in names):
            return "asyncio has only gather"
        case ast.Attribute(ast.Name("asyncio"), name) if name != "gather":
            return f"asyncio.{name} is not available: use `await` and asyncio.gather"
        case ast.ClassDef():
            return "classes are not available: use dicts and functions"
        case ast.Attribute(attr=name) if _is_internal(name):
            return f"the attribute {name} is not available"
        case ast.MatchClass(kwd_attrs=attributes) if any(map(_is_internal, attributes)):
            return "that attribute is not available"
        case ast.Name(name) if name.startswith("__") and name.endswith("__") and name.strip("_"):
            return f"{name} is not available"
    return None


def _is_internal(attribute: str) -> bool:
    return attribute != "__name__" and attribute.startswith(("_", *_INTERNAL))


def _binds(node: ast.AST) -> str | None:
    match node:
        case ast.Name(name, ast.Store()) | ast.arg(name):
            return name
        case ast.FunctionDef() | ast.AsyncFunctionDef():
            return node.name
        case ast.ExceptHandler() | ast.MatchAs() | ast.MatchStar():
            return node.name
        case ast.MatchMapping():
            return node.rest
        case ast.alias():
            return node.asname or node.name
    return None


def _consumed(node: ast.AST, bound: set[str]) -> list[ast.AST]:
    match node:
        case ast.Call(ast.Name(name), args) if name not in bound and hasattr(builtins, name):
            return list(args)
        case _ if isinstance(node, _CONSUMERS):
            return list(ast.iter_child_nodes(node))
    return []


def _refusal(node: ast.AST, problem: str) -> SyntaxError:
    return SyntaxError(problem, (FILE, getattr(node, "lineno", 1), 0, None))
