"""Breakpoints, and the statements that `[FILE:]LINE` and function names stand for."""

from __future__ import annotations

import ast
import linecache
import os
import sys
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from pypto_pro._debug.scopes import is_marked
from pypto_pro._text import counted, short_path


class CommandError(Exception):
    """A command cannot be carried out; the debugger says why and goes on."""


@dataclass
class Breakpoint:
    number: int
    file: str
    line: int
    condition: str = ""
    is_temporary: bool = False
    is_enabled: bool = True
    hits: int = 0
    to_ignore: int = 0
    is_in_source: bool = False
    """The kernel calls `breakpoint()` there."""

    @property
    def title(self) -> str:
        return f"Breakpoint {self.number} at {short_path(self.file)}:{self.line}"

    def count_hit(self) -> bool:
        """Returns whether it stops the kernel."""
        self.hits += 1
        stops, self.to_ignore = self.to_ignore == 0, max(self.to_ignore - 1, 0)
        return stops

    def __str__(self) -> str:
        notes = {
            f"if {self.condition}": self.condition,
            "temporary": self.is_temporary,
            "disabled": not self.is_enabled,
            f"hit {counted(self.hits, 'time')}": self.hits,
            f"ignored {counted(self.to_ignore, 'more time')}": self.to_ignore,
        }
        return ", ".join([self.title, *(note for note, applies in notes.items() if applies)])


@dataclass(kw_only=True)
class Watchpoint(Breakpoint):
    """It has no line, and lasts until its launch ends."""

    element: str
    read: Callable[[], Any]
    last_value: Any

    @property
    def title(self) -> str:
        return f"Watchpoint {self.number} on {self.element}"


def _functions_in(file: str) -> list[ast.FunctionDef]:
    try:
        tree = ast.parse("".join(linecache.getlines(file)))
    except SyntaxError as error:
        raise CommandError(f"{file} cannot be parsed: {error.msg}") from None
    return [node for node in ast.walk(tree) if isinstance(node, ast.FunctionDef)]


def _statements(function: ast.FunctionDef) -> list[ast.stmt]:
    found = (node for statement in function.body for node in ast.walk(statement))
    return [node for node in found if isinstance(node, ast.stmt) and is_marked(node)]


def _files_named(name: str, known: Sequence[str]) -> Iterator[str]:
    yield from (file for file in known if file == name or file.endswith(os.sep + name))
    paths = (os.path.abspath(os.path.join(folder, name)) for folder in ("", *sys.path))
    yield from filter(os.path.isfile, paths)


def function_at(file: str, line: int) -> ast.FunctionDef:
    """The innermost one."""
    for function in reversed(_functions_in(file)):
        first = min([function.lineno, *(decorator.lineno for decorator in function.decorator_list)])
        if first <= line <= (function.end_lineno or 0):
            return function
    raise CommandError(f"line {line} of {short_path(file)} is in no function, so no kernel runs it")


def statement_after(file: str, line: int) -> int:
    later = [node.lineno for node in _statements(function_at(file, line)) if node.lineno > line]
    if not later:
        raise CommandError(f"the function has no statement after line {line}")
    return min(later)


def _statement_at(file: str, line: int) -> int:
    """The statement that holds the line, not counting the body of a compound one; or else the next."""
    for node in _statements(function_at(file, line)):
        header = [part for part in ast.iter_child_nodes(node) if not isinstance(part, ast.stmt)]
        ends = [getattr(part, "end_lineno", 0) for part in (header if hasattr(node, "body") else [node])]
        if node.lineno <= line <= max([node.lineno, *ends]):
            return node.lineno
    return statement_after(file, line)


def checked_condition(condition: str) -> str:
    compile(condition.strip() or "True", "<condition>", "eval")
    return condition.strip()


def resolve(place: str, files: Sequence[str]) -> tuple[str, int]:
    """`files` are those with kernel code, the current one first."""
    name, _, target = (part.strip() for part in place.rpartition(":"))
    if name:
        files = list(_files_named(name, files))[:1]
        if not files:
            raise CommandError(f"there is no file {name}")
    if target.isdecimal():
        return files[0], _statement_at(files[0], int(target))
    for file in files:
        for function in _functions_in(file):
            if function.name == target and _statements(function):
                return file, min(node.lineno for node in _statements(function))
    raise CommandError(
        f"`{target}` is neither a line number nor a function of {', '.join(map(short_path, files))}"
    )
