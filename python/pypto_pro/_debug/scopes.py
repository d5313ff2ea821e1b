"""Marks each statement as it is compiled, and remembers the names that it can see."""

from __future__ import annotations

import ast
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from pypto_pro._frontend.context import Context
from pypto_pro._frontend.values import (
    NOTHING,
    ArrayField,
    Keywords,
    Record,
    RecordArray,
    TilePointer,
    Unusable,
    Value,
    is_run_time,
    peek,
)


@dataclass(frozen=True)
class Cell:
    """A run-time value, by its position among the arguments of the mark."""

    index: int
    holder: Value | Record | RecordArray | ArrayField


@dataclass(frozen=True)
class Compound:
    """A tuple with run-time parts, or `tile + offset`."""

    parts: tuple[Any, ...]
    names: tuple[str, ...]


@dataclass(frozen=True)
class Scope:
    names: dict[str, Any]
    """A `Cell`, a `Compound`, or a compile-time value as it is."""
    outer_names: Mapping[str, Any]
    is_call: bool
    """As `breakpoint()` is, and the `if` before it on one line is not."""


def is_marked(statement: ast.stmt) -> bool:
    """Docstrings are not."""
    return not (isinstance(statement, ast.Expr) and isinstance(statement.value, ast.Constant))


class Scopes(list[Scope]):
    """By the number of their mark."""

    def mark(self, context: Context, statement: ast.stmt) -> None:
        if not is_marked(statement):
            return
        values: list[Value] = []

        def binding(value: Any) -> Any:
            if isinstance(value, TilePointer):
                return Compound((binding(value.tile), binding(value.offset)), ("tile", "offset"))
            if not is_run_time(value):
                return value
            if isinstance(value, (tuple, list)):
                return Compound(tuple(map(binding, value)), getattr(value, "names", ()))
            values.append(value if isinstance(value, Value) else value.value)
            return Cell(len(values) - 1, value)

        # Only a peek: reading a name could change what the kernel compiles to.
        bound = {name: peek(value) for name, value in context.frame.names.items()}
        names = {
            name: binding(value)
            for name, value in bound.items()
            if value is not NOTHING and not isinstance(value, (Unusable, Keywords))
        }
        self.append(Scope(names, context.frame.outer_names, isinstance(statement, ast.Expr)))
        outer, context.node = context.node, statement
        context.emit("debug.statement", len(self) - 1, *values)
        context.node = outer
