"""Finding the text that a function was compiled from."""

from __future__ import annotations
import __future__

import ast
import contextlib
import functools
import linecache
import os
import sys
import time
import warnings
from collections.abc import Iterator
from importlib.machinery import SourceFileLoader
from types import CodeType, FunctionType
from typing import Any

from pypto_pro import _core
from pypto_pro._locking import cached_property

_IMPORTED_AT = time.time()
_FUTURE_FLAGS = __future__.annotations.compiler_flag
# For each file, its lines and their join, which all its functions share.
_texts: dict[str, tuple[list[str], str]] = {}


def codes_in(code: CodeType) -> Iterator[CodeType]:
    """It, and those of the functions and comprehensions inside it."""
    pending = [code]
    while pending:
        yield (code := pending.pop())
        pending += (constant for constant in code.co_consts if isinstance(constant, CodeType))


def _meaning(constant: Any) -> Any:
    """A code object without its positions, in a form that `is_same` can compare."""
    if isinstance(constant, CodeType):
        code = constant
        names = code.co_names, code.co_varnames, code.co_freevars, code.co_cellvars
        counts = code.co_argcount, code.co_posonlyargcount, code.co_kwonlyargcount
        return code.co_code, names, counts, tuple(map(_meaning, code.co_consts))
    if isinstance(constant, frozenset):
        return sorted(map(repr, constant))
    if isinstance(constant, slice):  # a constant from Python 3.14 on
        return [slice, *map(_meaning, (constant.start, constant.stop, constant.step))]
    if isinstance(constant, tuple):
        return tuple(map(_meaning, constant))
    return [constant.real, constant.imag] if isinstance(constant, complex) else constant


@contextlib.contextmanager
def _parsing() -> Iterator[None]:
    with warnings.catch_warnings(), _core.DefaultFloats(), contextlib.suppress(SyntaxError, ValueError):
        warnings.simplefilter("ignore")  # Python has already shown them
        yield


@functools.lru_cache(maxsize=16)
def _definitions(text: str) -> dict[tuple[int, str], ast.FunctionDef]:
    """The functions of a file, by their first line and name.

    The whole file is parsed, because a nested function cannot be cut out of it and dedented without
    harming strings and comments that start further left.
    """
    pending: list[ast.AST] = []
    with _parsing():
        pending.append(ast.parse(text))
    found = {}
    while pending:
        node = pending.pop()
        if isinstance(node, ast.FunctionDef):
            found[(node.decorator_list[0] if node.decorator_list else node).lineno, node.name] = node
        pending += (child for child in ast.iter_child_nodes(node) if not isinstance(child, ast.expr))
    return found


@functools.lru_cache(maxsize=16)
def _codes(text: str, flags: int) -> dict[tuple[int, str], CodeType]:
    with _parsing():
        module = compile(text, "", "exec", flags, dont_inherit=True)
        return {(code.co_firstlineno, code.co_name): code for code in codes_in(module)}
    return {}


def _timed_cell(code: CodeType) -> str:
    """IPython keeps no source for a `%%time` cell. This finds it in the history, and gives it a file name."""
    shell = sys.modules["IPython"].get_ipython()
    for number, cell in reversed(list(enumerate(shell.history_manager.input_hist_raw))):
        magic, _, body = cell.lstrip().partition("\n")
        if not magic.startswith("%%time"):
            continue
        text = shell.transform_cell(body)
        if (code.co_firstlineno, code.co_name) in _definitions(text):
            file = f"<timed cell {number}>"
            linecache.cache[file] = (len(text), None, text.splitlines(keepends=True), file)
            return file
    return code.co_filename


def _may_be_compiled_otherwise(file: str, names: dict[str, Any]) -> bool:
    """Whether a function may differ from what its unedited text compiles to here.

    A notebook compiles each statement alone, pytest rewrites `assert`, and cached bytecode may be that of
    another release of Python.
    """
    entry = linecache.cache.get(file, ())
    if len(entry) != 4 or entry[1] is None:  # the text is not from a file, so nobody edits it
        return True
    with contextlib.suppress(OSError):
        changed, cached = os.stat(entry[3]).st_ctime, names.get("__cached__")
        is_rewritten = type(names.get("__loader__")) is not SourceFileLoader
        return changed < _IMPORTED_AT and (
            is_rewritten or (cached is not None and changed <= os.stat(cached).st_ctime)
        )
    return False


class Source:
    """The text of a function's file, as it is now."""

    def __init__(self, function: FunctionType) -> None:
        code = function.__code__
        self.file = _timed_cell(code) if code.co_filename == "<timed exec>" else code.co_filename
        linecache.checkcache(self.file)
        self.lines = linecache.getlines(self.file, function.__globals__)
        self.is_trusted = _may_be_compiled_otherwise(self.file, function.__globals__)

    @cached_property
    def _text(self) -> str:
        if self.file not in _texts or _texts[self.file][0] is not self.lines:
            _texts[self.file] = self.lines, "".join(self.lines)
        return _texts[self.file][1]

    def definition_of(self, code: CodeType) -> ast.FunctionDef | None:
        return _definitions(self._text).get((code.co_firstlineno, code.co_name))

    def compiles_to(self, code: CodeType) -> bool:
        found = _codes(self._text, code.co_flags & _FUTURE_FLAGS).get((code.co_firstlineno, code.co_name))
        return found is not None and _core.is_same(_meaning(found), _meaning(code))

    def column(self, node: ast.stmt | ast.expr | ast.arg) -> int:
        """From 1, in characters; the syntax tree counts UTF-8 bytes."""
        line = self.lines[node.lineno - 1]
        return 1 + (node.col_offset if line.isascii() else len(line.encode()[: node.col_offset].decode()))

    def text_of(self, node: ast.stmt | ast.expr | ast.arg) -> str:
        lines = [line.encode() for line in self.lines[node.lineno - 1 : node.end_lineno]]
        lines[-1] = lines[-1][: node.end_col_offset]
        lines[0] = lines[0][node.col_offset :]
        return " ".join(line.decode().strip() for line in lines)
