"""Turns fragments into code objects, whose line numbers are those of the .kedi file.

A prelude is a module. Any other fragment is the body of a function, so that it can return, in which
the names that it shares with its surroundings are declared global.
"""

import __future__

import ast
import dataclasses
import functools
import warnings
from collections.abc import Iterable, Iterator
from inspect import CO_GENERATOR
from types import CodeType

# In every namespace, these name its Source, and the object that rewritten code calls on.
SOURCE = "__kedi_source__"
GLOBALS = "__kedi_globals__"

# The values of syntax.Form.
EXPRESSION, STATEMENT, FENCE, PRELUDE = range(4)

_FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef)
_COMPREHENSIONS = (ast.ListComp, ast.SetComp, ast.DictComp, ast.GeneratorExp)
_SCOPES = (*_FUNCTIONS, *_COMPREHENSIONS, ast.ClassDef, ast.Lambda)


@dataclasses.dataclass(eq=False)
class Source:
    """A fragment, which begins at line and col of file."""

    path: str
    file: str
    line: int
    col: int
    form: int
    text: str
    _codes: dict[frozenset[str], CodeType] = dataclasses.field(default_factory=dict)
    _nested_globals: frozenset[str] = frozenset()
    _nonlocals: frozenset[str] = frozenset()
    # The names that the first statement is sure to read. They are known once there is code.
    first_reads: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        if self.form in (EXPRESSION, STATEMENT):
            bare = self.text.lstrip(" \t")
            self.text, self.col = bare, self.col + len(self.text) - len(bare)

    @functools.cached_property
    def _lines(self) -> list[bytes]:
        return self.text.encode().split(b"\n")

    def column(self, line: int, offset: int) -> int:
        """Return the file's column for an offset in bytes into the fragment's part of line."""
        if not 0 <= line - self.line < len(self._lines):
            return self.col
        text = self._lines[line - self.line]
        return self.col + (offset if text.isascii() else len(text[:offset].decode(errors="ignore")))

    def parse(self) -> list[ast.stmt]:
        try:
            with warnings.catch_warnings(action="ignore"):
                tree = ast.parse(self.text, "<kedi>", "eval" if self.form == EXPRESSION else "exec")
        except SyntaxError as error:
            error.filename, error.lineno = self.path, self.line + (error.lineno or 1) - 1
            raise
        ast.increment_lineno(tree, self.line - 1)
        if isinstance(tree, ast.Module):
            return tree.body
        assert isinstance(tree, ast.Expression)
        return [ast.copy_location(ast.Return(tree.body), tree.body)]

    def compile(self, body: list[ast.stmt], shared: Iterable[str] = ()) -> CodeType:
        """Compile what parse gave, which is changed on the way."""
        flags = 0
        if self.form != PRELUDE:
            while body and isinstance(body[0], ast.ImportFrom) and body[0].module == "__future__":
                flags = __future__.annotations.compiler_flag
                del body[0]
            body = [self._function(body, sorted(shared))]
        module = ast.Module(body, [])
        if self.form != EXPRESSION or shared:  # Else no node lacks its place.
            ast.fix_missing_locations(module)
        with warnings.catch_warnings(action="ignore"):
            code: CodeType = compile(module, self.path, "exec", flags, dont_inherit=True)
        if self.form == PRELUDE:
            return code
        inner = next(const for const in code.co_consts if isinstance(const, CodeType))
        if inner.co_flags & CO_GENERATOR:
            raise SyntaxError("'yield' outside function", (self.path, self.line, 1, None))
        return inner

    def _function(self, body: list[ast.stmt], shared: list[str]) -> ast.stmt:
        function = ast.parse("def fragment(): pass").body[0]
        assert isinstance(function, ast.FunctionDef)
        for located in function, *function.body:
            located.lineno = located.end_lineno = self.line
        if self.form != EXPRESSION:
            for node in list(_own_nodes(body)):
                if isinstance(node, ast.AnnAssign):
                    node.simple = 0  # or its name could not be global
            body = _StarImports().rewrite(body)
        function.body = ([ast.Global(shared)] if shared else []) + body or function.body
        return function

    def code(self, shared: frozenset[str] = frozenset()) -> CodeType:
        """Return the code to run, if the fragment shares these of the names that it binds."""
        if shared not in self._codes:
            body = self.parse()
            match body:
                case [ast.Expr(read) | ast.Assign(_, read) | ast.Return(ast.expr() as read), *_]:
                    self.first_reads = tuple(dict.fromkeys(_certain_reads(read)))
                case [ast.AugAssign() as update, *_]:
                    self.first_reads = tuple(dict.fromkeys(_certain_reads(update)))
            if "global" in self.text or "nonlocal" in self.text:
                self._rewrite_declared(body)
            if shared:
                body = _Prefetches(shared, self.bound - shared).rewrite(body)
            self._codes[shared] = self.compile(body, shared)
        return self._codes[shared]

    @functools.cached_property
    def bound(self) -> frozenset[str]:
        """The names that a fragment other than a prelude binds in its own scope."""
        code = self.code()
        return frozenset(code.co_varnames + code.co_cellvars)

    def shared(self, variables: Iterable[str], outer: Iterable[str]) -> frozenset[str]:
        """Choose the globals, given which of the bound names are Kedi's and which lie beyond."""
        declared = self._nested_globals & self.bound
        return frozenset(variables) | (declared.union(outer) - self._nonlocals)

    @functools.cached_property
    def makes_closures(self) -> bool:
        return any(isinstance(const, CodeType) for const in self.code().co_consts)

    def _rewrite_declared(self, body: list[ast.stmt]) -> None:
        """Send assignments under a function's `global` through GLOBALS, which a dict cannot see."""
        for function in list(ast.walk(ast.Module(body, []))):
            if isinstance(function, ast.Nonlocal):
                self._nonlocals |= set(function.names)
            if isinstance(function, _FUNCTIONS):
                own = _own_nodes(function.body)
                names = {name for n in own if isinstance(n, ast.Global) for name in n.names}
                self._nested_globals |= names
                if names:
                    function.body = _GlobalStores(names).rewrite(function.body)


def _own_nodes(body: Iterable[ast.AST]) -> Iterator[ast.AST]:
    """Yield the nodes of body, but none from inside a nested scope."""
    pending = list(body)
    while pending:
        node = pending.pop()
        yield node
        if not isinstance(node, _SCOPES):
            pending.extend(ast.iter_child_nodes(node))


def _certain_reads(root: ast.AST) -> Iterator[str]:
    pending = [root]
    while pending:
        match node := pending.pop():
            case ast.Name(name):
                yield name
            case ast.NamedExpr(_, first):
                pending.append(first)
            case ast.IfExp(first) | ast.BoolOp(_, [first, *_]):
                pending.append(first)
            case ast.Compare(left, _, [right, *_]):
                pending += [right, left]
            case _ if isinstance(node, _COMPREHENSIONS):
                pending.append(node.generators[0].iter)
            case _ if not isinstance(node, ast.Lambda):
                pending += reversed(list(ast.iter_child_nodes(node)))


def _helper(name: str, at: ast.stmt, *args: str) -> ast.stmt:
    method = ast.Attribute(ast.Name(GLOBALS, ast.Load()), name, ast.Load())
    call = ast.Call(method, [ast.Constant(arg) for arg in args], [])
    return ast.copy_location(ast.Expr(call), at)


class _OwnScope(ast.NodeTransformer):
    def rewrite(self, body: list[ast.stmt]) -> list[ast.stmt]:
        module = ast.Module(body, [])
        self.generic_visit(module)
        return module.body

    def visit(self, node: ast.AST) -> ast.AST | list[ast.stmt]:
        return node if isinstance(node, _SCOPES) else super().visit(node)


class _GlobalStores(_OwnScope):
    def __init__(self, names: set[str]) -> None:
        self._names = names

    def visit_NamedExpr(self, node: ast.NamedExpr) -> ast.AST:
        return node  # Its target can only be a name.

    def visit_Name(self, node: ast.Name) -> ast.AST:
        if node.id not in self._names or isinstance(node.ctx, ast.Load):
            return node
        item = ast.Subscript(ast.Name(GLOBALS, ast.Load()), ast.Constant(node.id), node.ctx)
        return ast.copy_location(item, node)


class _Statements(_OwnScope):
    def visit(self, node: ast.AST) -> ast.AST | list[ast.stmt]:
        return node if isinstance(node, ast.expr) else super().visit(node)


class _StarImports(_Statements):
    """A function may not import *."""

    def visit_ImportFrom(self, node: ast.ImportFrom) -> ast.AST:
        if node.names[0].name != "*":
            return node
        return _helper("import_all", node, "." * node.level + (node.module or ""))


class _Prefetches(_Statements):
    """Has `total += score` wait for score before it reads total, which other tasks may change."""

    def __init__(self, shared: frozenset[str], local: frozenset[str]) -> None:
        self._shared, self._local = shared, local

    def _prefetch(self, node: ast.stmt, target: ast.expr, reads: list[str]) -> list[ast.stmt]:
        names = [name for name in dict.fromkeys(reads) if name not in self._local]
        if isinstance(target, ast.Name) and target.id in self._shared and target.id in names:
            return [_helper("prefetch", node, *names), node]
        return [node]

    def visit_AugAssign(self, node: ast.AugAssign) -> list[ast.stmt]:
        return self._prefetch(node, node.target, list(_certain_reads(node)))

    def visit_Assign(self, node: ast.Assign) -> list[ast.stmt]:
        return self._prefetch(node, node.targets[0], list(_certain_reads(node.value)))

    def visit_Delete(self, node: ast.Delete) -> list[ast.stmt]:
        return self._prefetch(node, node.targets[0], list(_certain_reads(node)))
