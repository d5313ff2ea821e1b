"""A function's syntax tree, and the names that it can see."""

from __future__ import annotations

import ast
import contextlib
import functools
import inspect
import linecache
import sys
import warnings
from collections import ChainMap
from collections.abc import Callable, Mapping
from types import CodeType, FrameType, FunctionType
from typing import Any

from pypto_pro._errors import NotSupported
from pypto_pro._locking import cached_property
from pypto_pro._rejections import UnsupportedFeatureError, refusal


@functools.lru_cache(maxsize=16)
def _definitions(text: str) -> dict[tuple[int, str], ast.FunctionDef]:
    """The functions of a file, by their first line and name.

    The whole file is parsed, because a nested function cannot be cut out of it and dedented without
    harming strings and comments that start further left.
    """
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # Python has already shown them
        pending: list[ast.AST] = [ast.parse(text)]
    found = {}
    while pending:
        node = pending.pop()
        if isinstance(node, ast.FunctionDef):
            found[(node.decorator_list[0] if node.decorator_list else node).lineno, node.name] = node
        pending += (child for child in ast.iter_child_nodes(node) if not isinstance(child, ast.expr))
    return found


def _timed_cell(code: CodeType) -> str:
    """IPython keeps no source for a `%%time` cell. This finds it in the history, and gives it a file name."""
    shell = sys.modules["IPython"].get_ipython()
    for number, cell in reversed(list(enumerate(shell.history_manager.input_hist_raw))):
        magic, _, body = cell.lstrip().partition("\n")
        if not magic.startswith("%%time"):
            continue
        text = shell.transform_cell(body)
        with contextlib.suppress(SyntaxError):
            if (code.co_firstlineno, code.co_name) in _definitions(text):
                file = f"<timed cell {number}>"
                linecache.cache[file] = (len(text), None, text.splitlines(keepends=True), file)
                return file
    return code.co_filename


def _closure_of(function: FunctionType) -> dict[str, Any]:
    values = {}
    for name, cell in zip(function.__code__.co_freevars, function.__closure__ or (), strict=True):
        with contextlib.suppress(ValueError):  # not assigned yet
            values[name] = cell.cell_contents
    return values


class Capture:
    """A function, with its source and its surroundings as they were when it was decorated."""

    def __init__(self, function: Callable[..., Any], surroundings: Mapping[str, Any] | None = None) -> None:
        unwrapped = inspect.unwrap(function) if callable(function) else function
        if not isinstance(unwrapped, FunctionType):
            raise TypeError(f"expected a function written with `def`, not {function!r}")
        self.function = unwrapped
        self.name = unwrapped.__name__
        self.file = unwrapped.__code__.co_filename
        if self.file == "<timed exec>":
            self.file = _timed_cell(unwrapped.__code__)
        linecache.checkcache(self.file)
        self.lines = linecache.getlines(self.file, unwrapped.__globals__)
        self._closure = _closure_of(unwrapped)
        self._surroundings = dict(surroundings or {})

    @staticmethod
    def surroundings(frame: FrameType) -> dict[str, Any]:
        return {} if frame.f_locals is frame.f_globals else dict(frame.f_locals)

    def names(self) -> ChainMap[str, Any]:
        """Globals are read late, so that helpers and constants may be defined below a kernel."""
        return ChainMap(
            self._closure, self._surroundings, _closure_of(self.function), self.function.__globals__
        )

    def own_names(self) -> ChainMap[str, Any]:
        """As `names`, but what Python itself would find comes first."""
        return ChainMap(_closure_of(self.function), self.function.__globals__, self._surroundings)

    @cached_property
    def definition(self) -> ast.FunctionDef:
        code = self.function.__code__
        with contextlib.suppress(SyntaxError, KeyError):
            return _definitions("".join(self.lines))[code.co_firstlineno, code.co_name]
        if code.co_name == "<lambda>":
            problem, cure = "is a lambda", "write it with `def`"
        elif self.lines:
            problem, cure = (
                f"is no longer at line {code.co_firstlineno} of {self.file}",
                "run the program again",
            )
        else:
            problem = f"has no source file (it comes from {self.file})"
            cure = "kernels are compiled from their source: put the code in a .py file or a notebook cell"
        raise refusal(UnsupportedFeatureError, NotSupported, f"`{self.name}` {problem}", cure)

    def column(self, node: ast.stmt | ast.expr | ast.arg) -> int:
        """From 1, in characters; the syntax tree counts UTF-8 bytes."""
        line = self.lines[node.lineno - 1]
        return 1 + (node.col_offset if line.isascii() else len(line.encode()[: node.col_offset].decode()))

    def text_of(self, node: ast.expr) -> str:
        lines = [line.encode() for line in self.lines[node.lineno - 1 : node.end_lineno]]
        lines[-1] = lines[-1][: node.end_col_offset]
        lines[0] = lines[0][node.col_offset :]
        return " ".join(line.decode().strip() for line in lines)

    def annotation(self, name: str) -> Any:
        """Raises whatever evaluating it raises, if it is a string."""
        value = self.function.__annotations__.get(name, inspect.Parameter.empty)
        for _ in range(2):  # a quoted annotation under `from __future__ import annotations`
            if isinstance(value, str):
                value = eval(value, self.function.__globals__, self.names())
        return value
