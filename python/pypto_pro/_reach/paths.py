"""Follows a kernel's statements along the ways that its branches and loops have gone."""

from __future__ import annotations

import ast
import functools
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field

from pypto_pro import _core
from pypto_pro._core import Event, Subject
from pypto_pro._frontend.transcript import Suite

Events = dict[tuple[Subject, int], int]
"""By subject and location, as a tally gives them."""
Place = tuple[str, int, int]
"""A file, a line and a column."""

_EITHER_WAY = Event.ENTERED | Event.SKIPPED


@dataclass
class _Exits:
    """The lines from which a suite was left, by where they lead."""

    onward: set[int] = field(default_factory=set)
    breaks: set[int] = field(default_factory=set)
    continues: set[int] = field(default_factory=set)
    returns: set[int] = field(default_factory=set)

    def include(self, other: _Exits) -> None:
        for name, lines in vars(other).items():
            getattr(self, name).update(lines)


def place_of(file: str, node: ast.stmt) -> Place:
    return file, node.lineno, node.col_offset


class Paths:
    """Adds up over expansions, sides and variants."""

    def __init__(self) -> None:
        self.functions: dict[Place, ast.FunctionDef] = {}
        self.compiled: set[Place] = set()
        self.statements: set[Place] = set()
        """Those that have run."""
        self.decisions: dict[Place, int] = defaultdict(int)
        """The events of each branch and loop that is decided at run time."""
        self.arcs: dict[str, set[tuple[int, int]]] = defaultdict(set)
        """By file, from line to line. As in coverage.py, minus its first line stands for a function's outside."""
        self._events: Events = {}
        self._parts = functools.cache(lambda node: list(ast.walk(node)))  # variants share their trees

    def add(self, executable: _core.Executable, events: Events) -> None:
        self._events = events
        for side, runs in (("vector", executable.has_vector), ("cube", executable.has_cube)):
            for suite in executable.transcript.programs[side] if runs else ():
                self._note_compiled(suite)
                self._function(suite)

    def _note_compiled(self, suite: Suite) -> None:
        for node, inner in suite.statements:
            self.compiled.add(place_of(suite.file, node))
            for other in inner:
                self._note_compiled(other)

    def _join(self, suite: Suite, sources: set[int], target: int) -> None:
        self.arcs[suite.file].update((source, target) for source in sources)

    def _function(self, suite: Suite) -> None:
        function = self.functions[place_of(suite.file, suite.function)] = suite.function
        outside = -(function.decorator_list[0] if function.decorator_list else function).lineno
        exits = self._suite(suite, {outside})
        self._join(suite, exits.onward | exits.returns, outside)

    def _suite(self, suite: Suite, entries: set[int]) -> _Exits:
        exits = _Exits(set(entries))
        for node, inner in suite.statements:
            if not exits.onward or self._was_cut_off(suite, node):
                exits.onward = set()
                break
            self._join(suite, exits.onward, node.lineno)
            self.statements.add(place_of(suite.file, node))
            for called in inner:
                if called.source is called.function.body:
                    self._function(called)
            exits.onward = set()
            exits.include(self._statement(suite, node, inner))
        return exits

    def _was_cut_off(self, suite: Suite, node: ast.stmt) -> bool:
        """By a fault, or by the conditional expression that calls its function."""
        if hasattr(node, "body"):
            keys = [(subject, suite.locations.get(node, 0)) for subject in (Subject.BRANCH, Subject.LOOP)]
            keys = keys if isinstance(node, (ast.If, ast.For)) else []
        else:
            keys = [(Subject.INSTRUCTION, suite.locations.get(part, 0)) for part in self._parts(node)]
        known = [self._events[key] for key in keys if key[1] and key in self._events]
        return bool(known) and not any(known)

    def _enter(self, node: ast.stmt, inner: Sequence[Suite], source: Sequence[ast.stmt]) -> _Exits | None:
        """None if that part was not compiled."""
        suite = next((suite for suite in inner if suite.source is source), None)
        return None if suite is None else self._suite(suite, {node.lineno})

    def _statement(self, suite: Suite, node: ast.stmt, inner: Sequence[Suite]) -> _Exits:
        here = {node.lineno}
        if isinstance(node, ast.If):
            return self._branch(suite, node, inner)
        if isinstance(node, (ast.For, ast.While)):
            return self._loop(suite, node, inner)
        if isinstance(node, ast.With):
            return self._enter(node, inner, node.body) or _Exits(here)
        way = {ast.Break: "breaks", ast.Continue: "continues", ast.Return: "returns"}.get(
            type(node), "onward"
        )
        return _Exits(**{way: here})

    def _branch(self, suite: Suite, node: ast.If, inner: Sequence[Suite]) -> _Exits:
        # Without an instruction, it was decided when compiling, or neither way has an effect.
        events = self._events.get((Subject.BRANCH, suite.locations.get(node, 0)))
        if events is not None:
            self.decisions[place_of(suite.file, node)] |= events
        exits = _Exits()
        for event, source in ((Event.ENTERED, node.body), (Event.SKIPPED, node.orelse)):
            if (_EITHER_WAY if events is None else events) & event:
                exits.include(self._enter(node, inner, source) or _Exits())
        return exits

    def _loop(self, suite: Suite, node: ast.For | ast.While, inner: Sequence[Suite]) -> _Exits:
        location = suite.locations.get(node, 0)
        events = self._events.get((Subject.LOOP, location), _EITHER_WAY | Event.REPEATED)
        if isinstance(node, ast.While):
            # Its test is a branch that leaves it.
            test = self._events.get((Subject.BRANCH, location), Event.SKIPPED)
            events &= Event.REPEATED
            events |= (Event.ENTERED if test & Event.SKIPPED else 0) | (
                Event.EXHAUSTED if test & Event.ENTERED else 0
            )
        self.decisions[place_of(suite.file, node)] |= events
        body = (self._enter(node, inner, node.body) if events & Event.ENTERED else None) or _Exits()
        self._join(suite, body.onward | body.continues, node.lineno)
        ended = {node.lineno} if events & (Event.SKIPPED | Event.EXHAUSTED) else set()
        return _Exits(ended | body.breaks, returns=body.returns)
