"""What can be told of a function from its text alone."""

from __future__ import annotations

import ast
import dis
from collections import Counter
from collections.abc import Iterator
from types import CodeType

from pypto_pro._frontend.definitions import codes_in

_Position = tuple[int, int]
_CONDITIONAL = (ast.IfExp, ast.BoolOp, ast.Lambda, ast.ListComp, ast.SetComp, ast.DictComp, ast.GeneratorExp)


def global_names(code: CodeType) -> list[str]:
    """The names that the code looks up outside all functions. Unlike `co_names`, they hold no attributes."""
    steps = (step for inner in codes_in(code) for step in dis.get_instructions(inner))
    return list(dict.fromkeys(step.argval for step in steps if step.opname in ("LOAD_GLOBAL", "LOAD_NAME")))


def targets_of(statement: ast.stmt) -> Iterator[str]:
    """The names that it binds itself, rather than through the statements inside it."""
    for target in getattr(statement, "targets", None) or [getattr(statement, "target", None)]:
        yield from (name.id for name in getattr(target, "elts", [target]) if isinstance(name, ast.Name))


def _start(node: ast.stmt | ast.expr) -> _Position:
    return node.lineno, node.col_offset


def _end(node: ast.stmt | ast.expr) -> _Position:
    return node.end_lineno or 0, node.end_col_offset or 0


def _dominated_spans(definition: ast.FunctionDef) -> Iterator[tuple[str, _Position, _Position]]:
    """For each assignment, the text that cannot be reached without passing it."""
    blocks = [definition.body]
    while blocks:
        block = blocks.pop()
        for statement in block:
            inner = getattr(statement, "body", [])
            start, end = (_start(inner[0]), _end(inner[-1])) if inner else (_end(statement), _end(block[-1]))
            if not isinstance(statement, ast.AugAssign):
                yield from ((name, start, end) for name in targets_of(statement))
            blocks += inner, getattr(statement, "orelse", [])


def _certain_calls(definition: ast.FunctionDef) -> Iterator[ast.expr]:
    for statement in definition.body:
        pending: list[ast.AST] = [] if hasattr(statement, "body") else [statement]
        while pending:
            node = pending.pop()
            if isinstance(node, ast.Call):
                yield node.func
            if not isinstance(node, _CONDITIONAL):
                pending += ast.iter_child_nodes(node)
        if any(isinstance(node, ast.Return) for node in ast.walk(statement)):
            return


class Syntax:
    def __init__(self, definition: ast.FunctionDef) -> None:
        nodes = list(ast.walk(definition))
        self.has_while_loop = any(isinstance(node, ast.While) for node in nodes)
        self.certain_calls = list(_certain_calls(definition))
        """The callees of the calls that are compiled whatever the arguments are."""
        self._last_stores: dict[str, _Position] = {}
        loads: dict[str, list[_Position]] = {}
        stores = Counter(node.arg for node in nodes if isinstance(node, ast.arg))
        for node in nodes:
            if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Load):
                loads.setdefault(node.id, []).append(_start(node))
            elif isinstance(node, ast.Name):
                stores[node.id] += 1
            elif isinstance(node, ast.stmt):
                for name in targets_of(node):
                    self._last_stores[name] = max(_start(node), self._last_stores.get(name, (0, 0)))
        self.locals = {
            *self._last_stores,
            *(node.arg for node in ast.walk(definition.args) if isinstance(node, ast.arg)),
        }
        self.temporaries = {
            name
            for name, start, end in _dominated_spans(definition)
            if stores[name] == 1 and all(start <= load <= end for load in loads.get(name, ()))
        }
        """The names that are dead wherever paths meet: each is assigned once, and only read further down that block."""

    def is_assigned_after(self, name: str, node: ast.expr) -> bool:
        return self._last_stores.get(name, (0, 0)) > _start(node)
