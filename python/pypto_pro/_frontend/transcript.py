"""What one compilation has made of the source: the statements that it compiled, and the arithmetic that it folded.

The IR keeps no trace of either, and those who ask what a launch has reached need both.
"""

from __future__ import annotations

import ast
import operator
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

_DIVISIONS = (operator.floordiv, operator.mod)
_COMPARISONS = (operator.eq, operator.ne, operator.lt, operator.le, operator.gt, operator.ge)


@dataclass
class Suite:
    """One compilation of a function's body, or of a compound statement's."""

    file: str
    function: ast.FunctionDef
    source: Sequence[ast.stmt]
    locations: Mapping[Any, int]
    """The core's numbers for the function's nodes."""
    statements: list[tuple[ast.stmt, list[Suite]]] = field(default_factory=list)
    """Each with its own suites, and the bodies of the functions that it calls."""


@dataclass
class Transcript:
    programs: dict[str, list[Suite]] = field(default_factory=dict)
    """By side."""
    open: list[Suite] = field(default_factory=list)
    """The suites of the statement that is being compiled."""
    folded: set[tuple[int, int, bool, int, int]] = field(default_factory=set)
    """The line and column of each comparison or division of integers, whether it divides, and its operands."""

    def fold(self, node: Any, function: Callable[..., Any], operands: Sequence[Any]) -> None:
        divides = function in _DIVISIONS
        if (divides or function in _COMPARISONS) and all(type(n) is int and abs(n) < 2**63 for n in operands):
            self.folded.add((node.lineno, node.end_col_offset, divides, operands[0], operands[1]))
