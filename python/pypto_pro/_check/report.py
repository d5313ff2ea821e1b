"""The findings of many launches."""

from __future__ import annotations

import dataclasses
import re
import threading
from collections.abc import Hashable

from pypto_pro import _core
from pypto_pro._findings import Finding, finding_from_core
from pypto_pro._observers import LaunchInfo, Observer

SEVERITIES = ("error", "warning", "note")
_SUPPRESSION = re.compile(r"#\s*pypto-pro:\s*ignore\b(?:\s*\[([^\]]*)\]?)?")
_NUMBERS = re.compile(r"elements? (\[[^\]]*\]|-?\d+)( to (\[[^\]]*\]|-?\d+))?|-?\b\d\w*")


def is_suppressed(finding: Finding) -> bool:
    """Whether any of its lines has `# pypto-pro: ignore`, or `# pypto-pro: ignore[its-code, ...]`."""
    for location in finding.locations:
        for place in (location, *location.callers):
            comment = _SUPPRESSION.search(place.source)
            if comment and (comment[1] is None or finding.code in re.split(r"[\s,]+", comment[1])):
                return True
    return False


def _identity(finding: Finding) -> Hashable:
    lines = tuple((place.file, place.line) for place in finding.locations)
    return finding.code, finding.severity, lines, _NUMBERS.sub("", finding.message)


class Report(Observer):
    """What checking mode has found so far."""

    def __init__(self, *, notes: bool = False, numerics: bool = False) -> None:
        self.findings: list[Finding] = []
        """In the order of the launches, and the gravest of each first."""
        self.suppressed = 0
        """How many findings comments have silenced."""
        self.launches = 0
        self._options = (notes, numerics)
        self._positions: dict[Hashable, int] = {}
        self._silenced: set[Hashable] = set()
        self._lock = threading.Lock()

    @property
    def errors(self) -> list[Finding]:
        return [finding for finding in self.findings if finding.severity == "error"]

    def __str__(self) -> str:
        return "\n\n".join([*map(str, self.findings), self.summary()])

    def summary(self) -> str:
        severities = [finding.severity for finding in self.findings]
        counts = [_counted(severities.count(name), name) for name in SEVERITIES if name in severities]
        launches = "1 launch" if self.launches == 1 else f"{self.launches} launches"
        silenced = f" ({self.suppressed} suppressed)" if self.suppressed else ""
        return f"{', '.join(counts) or 'no findings'} in {launches}{silenced}"

    def listener(self, launch: LaunchInfo) -> _core.Listener:
        return _core.make_checker(*self._options)

    def finished(self, launch: LaunchInfo, listener: _core.Listener, fault: Finding | None) -> None:
        with self._lock:
            self.launches += 1
            if fault is not None:
                self._add(fault)
            for finding in map(finding_from_core, listener.findings(launch.executable)):
                if is_suppressed(finding):
                    self._silenced.add(_identity(finding))
                else:
                    self._add(finding)
            self.suppressed = len(self._silenced)

    def _add(self, finding: Finding) -> None:
        identity = _identity(finding)
        position = self._positions.get(identity, len(self.findings))
        # The list is the user's, who may have cleared it.
        if position < len(self.findings) and _identity(known := self.findings[position]) == identity:
            self.findings[position] = dataclasses.replace(known, count=known.count + finding.count)
        else:
            self._positions[identity] = len(self.findings)
            self.findings.append(finding)


def _counted(count: int, noun: str) -> str:
    return f"{count} {noun}{'' if count == 1 else 's'}"
