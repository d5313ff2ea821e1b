"""Attaches the core's checker to launches, and merges what it finds into a report."""

from __future__ import annotations

import dataclasses
import re
import threading
from collections.abc import Hashable
from typing import Any

from pypto_pro import _core
from pypto_pro._check.garbage import Garbage
from pypto_pro._check.report import Report
from pypto_pro._findings import Finding, finding_from_core, variant_of
from pypto_pro._observers import LaunchInfo, Observer

_FAULT = -1  # as a variant
_SUPPRESSION = re.compile(r"#\s*pypto-pro:\s*ignore\b(?:\s*\[([^\]]*)\]?)?")


def _is_suppressed(finding: Finding) -> bool:
    """Whether any of its lines has `# pypto-pro: ignore`, or `# pypto-pro: ignore[its-code, ...]`."""
    for location in finding.locations:
        for place in (location, *location.callers):
            comment = _SUPPRESSION.search(place.source)
            if comment and (comment[1] is None or finding.code in re.split(r"[\s,]+", comment[1])):
                return True
    return False


def _identity(finding: Finding, variant: int) -> Hashable:
    lines = tuple((place.file, place.line) for place in finding.locations)
    return finding.code, finding.severity, lines, variant


class Checker(Observer):
    def __init__(self, *, notes: bool = False, numerics: bool = False, sanitizer: bool = False) -> None:
        self.report = Report()
        self._options = (notes, numerics, sanitizer)
        self._positions: dict[Hashable, int] = {}
        self._silenced: set[Hashable] = set()
        self._lock = threading.Lock()
        self._garbage = Garbage()

    def allocated(self, storage: Any) -> None:
        self._garbage.allocated(storage)

    def written(self, storage: Any, first: int, end: int) -> None:
        self._garbage.written(storage, first, end)

    def listener(self, launch: LaunchInfo) -> _core.Listener:
        self._garbage.before_launch(launch.arguments)
        return _core.make_checker(*self._options, self._garbage.known)

    def finished(self, launch: LaunchInfo, listener: _core.Listener, fault: Finding | None) -> None:
        self._garbage.after_launch(launch.arguments)
        with self._lock:
            self.report.launches += 1
            if fault is not None:
                self._add(fault, _FAULT)
            for fields in (*listener.findings(launch.executable), *launch.findings):
                finding, variant = finding_from_core(fields), variant_of(fields)
                if _is_suppressed(finding):
                    self._silenced.add(_identity(finding, variant))
                else:
                    self._add(finding, variant)
            self.report.suppressed = len(self._silenced)

    def _add(self, finding: Finding, variant: int) -> None:
        findings, identity = self.report.findings, _identity(finding, variant)
        position = self._positions.get(identity, len(findings))
        # The list is the user's, who may have cleared it.
        if position < len(findings) and _identity(known := findings[position], variant) == identity:
            findings[position] = dataclasses.replace(known, count=known.count + finding.count)
        else:
            self._positions[identity] = len(findings)
            findings.append(finding)
