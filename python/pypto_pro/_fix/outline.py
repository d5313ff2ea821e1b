"""Tells the core where a file's statements are, and remembers how a line is written in each gap between them."""

from __future__ import annotations

import ast
import linecache
import os
import warnings
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from pypto_pro import _core
from pypto_pro._check import comments
from pypto_pro._findings import Finding, Location

RACES = ("pipe-race", "core-race", "thread-race", "missing-mem-bar", "missing-dcci")

_Kind = _core.Statement.Kind
_KINDS = {
    ast.For: _Kind.LOOP,
    ast.While: _Kind.LOOP,
    ast.With: _Kind.SECTION,
    ast.Return: _Kind.RETURN,
    ast.Break: _Kind.LEAVES_TRIP,
    ast.Continue: _Kind.LEAVES_TRIP,
}
_SCOPES = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)
_LANGUAGE = "pypto_pro.language"


@dataclass(frozen=True)
class Gap:
    file: str
    after_line: int
    indent: str
    step: str
    """One more level of indentation."""
    language: str
    """The name of `pl` there."""
    registers: str

    def lines(self, insertion: _core.Insertion, turn: str, side: str | None) -> list[str]:
        heads = [f"with {self.language}.section_{side}():"] if side else []
        calls = insertion.spell(self.language, self.registers, turn)
        return [self.indent + line for line in (*heads, *(self.step * len(heads) + call for call in calls))]


def _own_nodes(node: ast.AST) -> Iterator[ast.AST]:
    """The statements in it, but not those in a nested definition."""
    for child in ast.iter_child_nodes(node):
        if not isinstance(child, ast.expr):
            yield child
            if not isinstance(child, _SCOPES):
                yield from _own_nodes(child)


def _imports(scope: ast.AST) -> dict[str, str]:
    """The scope's own name for each module or member that it imports."""
    names = {}
    for node in _own_nodes(scope):
        for alias in node.names if isinstance(node, (ast.Import, ast.ImportFrom)) else ():
            whole = f"{node.module}.{alias.name}" if isinstance(node, ast.ImportFrom) else alias.name
            names[whole] = alias.asname or alias.name
    return names


def _may_jump_out(node: ast.stmt, in_loop: bool = False) -> bool:
    if isinstance(node, (ast.Break, ast.Continue)):
        return not in_loop
    in_loop |= isinstance(node, (ast.For, ast.While))
    inner = () if isinstance(node, _SCOPES) else ast.iter_child_nodes(node)
    return isinstance(node, ast.Return) or any(
        _may_jump_out(child, in_loop) for child in inner if isinstance(child, ast.stmt)
    )


def _name_in_use(tree: ast.AST) -> str:
    """For a file that gets the language in some other way than by importing it."""
    for node in ast.walk(tree):
        if isinstance(node, ast.Attribute) and node.attr in (
            "jit",
            "vector_function",
            "load",
            "store",
            "simt",
        ):
            name = ast.unparse(node.value)
            if node.attr not in ("load", "store") or name == "pl":
                return name
    return ""


class _File:
    def __init__(self, outline: Outline, name: str, may_change: bool) -> None:
        self._outline, self._name, self._may_change = outline, name, may_change
        self._lines = linecache.getlines(name)
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # Python has already shown them
            tree = ast.parse("".join(self._lines))
        self._fallback = _name_in_use(tree)
        self._add_scope(tree, {})

    def _add_scope(self, scope: ast.AST, outer_names: dict[str, str]) -> None:
        names = outer_names | _imports(scope)
        if isinstance(scope, ast.FunctionDef):
            self._add_suite(scope, scope.body, -1, names)
        for node in _own_nodes(scope):
            if isinstance(node, _SCOPES):
                self._add_scope(node, names)

    def _before(self, line: int, offset: int) -> str:
        return self._lines[line - 1].encode()[:offset].decode()

    def _indent_of(self, node: ast.stmt) -> str | None:
        """None if it does not begin its line."""
        before = self._before(node.lineno, node.col_offset)
        return None if before.strip() else before

    def _statement(self, node: ast.stmt) -> _core.Statement:
        last_line = node.end_lineno or node.lineno
        first = node.lineno, 1 + len(self._before(node.lineno, node.col_offset))
        last = last_line, len(self._before(last_line, node.end_col_offset or 0))
        lines = range(node.lineno, node.lineno if hasattr(node, "body") else last_line + 1)
        places = tuple(Location(self._name, line) for line in lines if "#" in self._lines[line - 1])
        is_silenced = any(comments.is_silenced(Finding(code, "error", "", "", places)) for code in RACES)
        return _core.Statement(
            first, last, _KINDS.get(type(node), _Kind.PLAIN), _may_jump_out(node), is_silenced
        )

    def _line_before(self, body: Sequence[ast.stmt], index: int) -> int | None:
        """The line after which a statement can go in before that one, if there is any."""
        following = body[index] if index < len(body) else None
        if following is not None and self._indent_of(following) is None:
            return None
        if index > 0:
            ends = isinstance(body[index - 1], (ast.Return, ast.Break, ast.Continue))
            return None if ends else body[index - 1].end_lineno
        is_docstring = isinstance(body[0], ast.Expr) and isinstance(body[0].value, ast.Constant)
        if is_docstring or isinstance(body[0], _SCOPES):
            return None
        line = body[0].lineno - 1
        while self._lines[line - 1].lstrip().startswith("#"):  # comments stay with their statement
            line -= 1
        return line

    def _add_suite(self, owner: ast.stmt, body: list[ast.stmt], parent: int, names: dict[str, str]) -> None:
        indent, outer = self._indent_of(body[0]), self._indent_of(owner) or ""
        language = names.get(_LANGUAGE, self._fallback)
        registers = names.get(f"{_LANGUAGE}.Vf", f"{language}.Vf")
        # An `elif` is a suite that stands at its owner's indentation.
        is_open = self._may_change and bool(language) and indent is not None and indent != outer
        lines = [self._line_before(body, index) if is_open else None for index in range(len(body) + 1)]
        step = (indent or "").removeprefix(outer)
        first = self._outline.add_suite(
            self._name,
            parent,
            list(map(self._statement, body)),
            [
                Gap(self._name, line, indent or "", step, language, registers) if line else None
                for line in lines
            ],
        )
        for number, node in enumerate(body, first):
            for field in () if isinstance(node, _SCOPES) else ("body", "orelse"):
                if inner := getattr(node, field, None):
                    self._add_suite(node, inner, number, names)


class Outline:
    def __init__(self) -> None:
        self.core = _core.Outline()
        self._gaps: list[Gap | None] = []
        self._statements = 0

    def add_file(self, name: str, *, may_change: bool) -> None:
        _File(self, name, may_change)

    def gap(self, number: int) -> Gap:
        gap = self._gaps[number]
        assert gap is not None
        return gap

    def add_suite(
        self, file: str, parent: int, statements: list[_core.Statement], gaps: list[Gap | None]
    ) -> int:
        """Returns the number of its first statement."""
        self.core.add_suite(os.fsencode(file), parent, statements, [gap is not None for gap in gaps])
        self._gaps += gaps
        self._statements += len(statements)
        return self._statements - len(statements)
