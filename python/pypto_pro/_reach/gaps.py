"""What launches have not reached, as notes and as one line."""

from __future__ import annotations

import ast
import itertools
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from pypto_pro import _core
from pypto_pro._check import comments
from pypto_pro._core import Event, Subject
from pypto_pro._findings import Finding, Location, location_from_core
from pypto_pro._reach.paths import Paths, place_of
from pypto_pro._text import counted

# What the line counts, in the singular and the plural.
_LINE = "line never ran", "lines never ran"
_BRANCH = "branch went only one way", "branches went only one way"
_LOOP = "loop never made a second trip", "loops never made a second trip"
_GROUP = "tile group never came round", "tile groups never came round"

_SEARCH = "pypto_pro.explore searches for one"


@dataclass
class Gaps:
    notes: list[Finding] = field(default_factory=list)
    counts: Counter[tuple[str, str]] = field(default_factory=Counter)
    left_out: list[Location] = field(default_factory=list)
    """Where each stretch starts that no variant has compiled."""

    def __str__(self) -> str:
        kinds = (kind for kind in (_LINE, _BRANCH, _LOOP, _GROUP) if self.counts[kind])
        missed = ", ".join(counted(self.counts[kind], *kind) for kind in kinds)
        every = "reached every line, branch, second trip and slot" + " that was compiled" * bool(
            self.left_out
        )
        return f"not reached: {missed}" if missed else every

    def add(self, kinds: dict[tuple[str, str], int], message: str, cure: str, *locations: Location) -> None:
        note = Finding("not-reached", "note", message, f"{cure}; {_SEARCH}", locations)
        if not comments.is_silenced(note):
            self.notes.append(note)
            self.counts.update(kinds)


class _FunctionGaps:
    def __init__(self, gaps: Gaps, paths: Paths, file: str, function: ast.FunctionDef) -> None:
        self._gaps, self._paths, self._file, self._name = gaps, paths, file, function.name
        self._visit(function.body[ast.get_docstring(function) is not None :])

    def _at(self, node: ast.stmt, label: str = "") -> Location:
        return Location(self._file, node.lineno, node.col_offset + 1, self._name, label)

    def _is_compiled(self, node: ast.AST) -> bool:
        """What a compile-time condition leaves out is no part of the kernel."""
        return isinstance(node, ast.stmt) and place_of(self._file, node) in self._paths.compiled

    def _has_run(self, node: ast.stmt) -> bool:
        return place_of(self._file, node) in self._paths.statements

    def _visit(self, suite: Sequence[ast.stmt], owner: ast.stmt | None = None, label: str = "") -> None:
        left_out = (node for node in suite if not self._is_compiled(node) and not isinstance(node, ast.Pass))
        if first := next(left_out, None):
            self._gaps.left_out.append(self._at(first))
        for has_run, group in itertools.groupby(filter(self._is_compiled, suite), self._has_run):
            nodes = list(group)
            if has_run:
                for node in nodes:
                    self._look_into(node)
            else:
                self._note_lines(nodes, owner if nodes[0] is suite[0] else None, label)

    def _note_lines(self, nodes: Sequence[ast.stmt], owner: ast.stmt | None, label: str) -> None:
        lines = {
            part.lineno
            for node in nodes
            for part in ast.walk(node)
            if isinstance(part, ast.stmt) and self._is_compiled(part)
        }
        first, last = min(lines), max(lines)
        self._gaps.add(
            {_LINE: len(lines), _BRANCH: int(isinstance(owner, ast.If))},
            f"line {first} never ran" if first == last else f"lines {first} to {last} never ran",
            "launch a shape that leads here",
            self._at(nodes[0]),
            *([self._at(owner, label)] if owner and label else []),
        )

    def _look_into(self, node: ast.stmt) -> None:
        events = self._paths.decisions.get(place_of(self._file, node))
        if isinstance(node, ast.If):
            self._visit(node.body, node, "never true")
            self._visit(node.orelse, node, "never false")
            if events is not None and not node.orelse and not events & Event.SKIPPED:
                cure = "launch a shape that makes it false"
                self._gaps.add({_BRANCH: 1}, "this condition was never false", cure, self._at(node))
        elif isinstance(node, (ast.For, ast.While)):
            if events and events & Event.ENTERED and not events & Event.REPEATED:
                message = "this loop made at most one trip on each core"
                cure = "races between trips need a larger shape, or fewer cores"
                self._gaps.add({_LOOP: 1}, message, cure, self._at(node))
            self._visit(node.body, node, "made no trip")
        elif isinstance(node, ast.With):
            self._visit(node.body)


class Reach:
    """Counts over the launches that it gives listeners to."""

    def __init__(self) -> None:
        self._tallies: dict[_core.Executable, _core.Tally] = {}

    @property
    def has_launches(self) -> bool:
        return bool(self._tallies)

    def listener(self, executable: _core.Executable) -> _core.Listener:
        tally = self._tallies.get(executable) or self._tallies.setdefault(executable, _core.Tally(executable))
        return tally.listener()

    def gaps(self) -> Gaps:
        gaps, paths = Gaps(), Paths()
        groups: dict[Location, int] = defaultdict(int)
        for executable, tally in list(self._tallies.items()):
            events = tally.events()
            paths.add(executable, events)
            for location, bits in _groups(executable, events):
                groups[location] |= bits
        for (file, _, _), function in sorted(paths.functions.items(), key=lambda item: item[0]):
            _FunctionGaps(gaps, paths, file, function)
        for location, bits in groups.items():
            if not bits & Event.REPEATED:
                message = "the slots of this group never came round: no core took one a second time"
                gaps.add(
                    {_GROUP: 1}, message, "launch a shape with more tiles for a core than slots", location
                )
        return gaps


def _groups(
    executable: _core.Executable, events: dict[tuple[Subject, int], int]
) -> Iterator[tuple[Location, int]]:
    for (subject, location), bits in events.items():
        if subject is Subject.GROUP:
            yield location_from_core(_core.frames_at(executable, location)), bits
