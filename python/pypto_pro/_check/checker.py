"""Attaches the core's checker to launches, and merges what it finds into a report."""

from __future__ import annotations

import contextlib
import dataclasses
import os
import sys
from collections.abc import Hashable, Iterator, Sequence
from types import FrameType
from typing import Any

from pypto_pro import _core, _locking, _observers
from pypto_pro._check import children, comments
from pypto_pro._check.children import Sighting
from pypto_pro._check.garbage import Garbage
from pypto_pro._check.report import Report
from pypto_pro._check.streams import StreamRaces
from pypto_pro._findings import Finding, Location, finding_from_core, location_from_core, variant_of
from pypto_pro._observers import LaunchInfo, Observer
from pypto_pro._reach.gaps import Reach

_FAULT = -1  # as a variant


def _identity(finding: Finding, variant: int) -> Hashable:
    lines = tuple((place.file, place.line) for place in finding.locations)
    return finding.code, finding.severity, lines, variant


def _launch_site() -> Location:
    frame: FrameType = sys._getframe()
    while frame.f_back and frame.f_globals.get("__name__", "").partition(".")[0] in ("pypto_pro", "torch"):
        frame = frame.f_back
    return Location(frame.f_code.co_filename, frame.f_lineno, 0, frame.f_code.co_name, "launched here")


def _found(launch: LaunchInfo, listener: _core.Listener) -> Iterator[tuple[Finding, int]]:
    for fields in listener.findings(launch.executable):
        yield finding_from_core(fields), variant_of(fields)
    for fields in launch.findings:
        finding, site = finding_from_core(fields), _launch_site()
        yield dataclasses.replace(finding, locations=(*finding.locations, site)), variant_of(fields)
        yield from ((mistake, 0) for mistake in comments.mistakes_on(site.file, site.line, site.function))


class Checker(Observer):
    def __init__(
        self,
        *,
        notes: bool = False,
        numerics: bool = False,
        sanitizer: bool = False,
        reach: Reach | None = None,
    ) -> None:
        self.report = Report()
        self.reach = reach or (Reach() if notes else None)
        self._options = {"notes": notes, "numerics": numerics}
        self._sanitizer = sanitizer
        self._positions: dict[Hashable, int] = {}
        self._silenced: set[Hashable] = set()
        self._garbage = Garbage()
        self._streams = StreamRaces()
        self._needed_syncs: set[Location] = set()
        self._inbox: children.Inbox | None = None
        self._owner: int | None = os.getpid()  # the process that keeps the report
        self._outbox = ""  # where the others send their findings

    @staticmethod
    def for_parent(path: str, options: dict[str, bool]) -> Checker:
        checker = Checker(notes=options["notes"], numerics=options["numerics"])
        checker._owner, checker._outbox = None, path
        return checker

    @property
    def keeps_report(self) -> bool:
        """False in a child process, also a forked one."""
        return self._owner == os.getpid()

    @contextlib.contextmanager
    def attached(self) -> Iterator[Report]:
        """To the launches of this process, and of the children that it starts meanwhile."""
        inbox = self._inbox = children.Inbox(self._options)
        self._outbox = inbox.path
        try:
            with _observers.observing(self):
                yield self.report
        finally:
            if self.keeps_report:
                with contextlib.closing(inbox):
                    self.collect()
                self._inbox = None
                if self.reach and self._options["notes"]:
                    self.report.findings += self.reach.gaps().notes

    def collect(self) -> None:
        """Adds to the report what children have found so far."""
        if self._inbox is not None and self.keeps_report:
            for sightings in self._inbox.take():
                self._merge(sightings)

    def take_findings(self) -> list[tuple[Hashable, Finding]]:
        """What was found since the last call, with keys that are equal for the same finding."""
        self.collect()
        with _locking.lock:
            found = [(key, self.report.findings[position]) for key, position in self._positions.items()]
            self.report.findings.clear()
            self._positions.clear()
        return found

    def is_as_new(self) -> bool:
        """Whether the launches so far have left nothing but their count."""
        return not (self._positions or self._garbage.follows_memory() or self._streams.has_pending())

    def allocated(self, storage: Any) -> None:
        self._garbage.allocated(storage)

    def written(self, storage: Any, first: int, end: int) -> None:
        self._garbage.written(storage, first, end)

    def listener(self, launch: LaunchInfo) -> _core.Listener:
        self._garbage.before_launch(launch.arguments)
        checker = _core.make_checker(
            launch.executable,
            self._options["notes"],
            self._options["numerics"],
            self._sanitizer,
            self._garbage.known,
        )
        self._streams.prepare(checker.sync_log)
        if self.reach:
            checker.take_along(self.reach.listener(launch.executable))
        return checker

    def finished(self, launch: LaunchInfo, listener: _core.Listener, fault: Finding | None) -> None:
        self._garbage.after_launch(launch.arguments)
        sightings = [] if fault is None else [Sighting(fault, _FAULT, False)]
        self._note_needed(set(map(location_from_core, listener.sync_log.needed(launch.executable))))
        races = [(race, 0) for race in self._streams.launched(launch, listener.sync_log)]
        sightings += (
            Sighting(finding, variant, comments.is_silenced(finding))
            for finding, variant in (*_found(launch, listener), *races)
            if not self._is_refuted(finding)
        )
        sightings += (Sighting(mistake, 0, False) for mistake in comments.mistakes_in(launch.executable))
        if self.keeps_report:
            self._merge(sightings)
        elif not children.send(self._outbox, sightings):
            with contextlib.suppress(ValueError):
                _observers.active.remove(self)

    def _is_refuted(self, finding: Finding) -> bool:
        return finding.code == "needless-sync" and not self._needed_syncs.isdisjoint(finding.locations)

    def _note_needed(self, syncs: set[Location]) -> None:
        """What one launch needs is not needless, whatever earlier ones did without."""
        if syncs <= self._needed_syncs:
            return
        with _locking.lock:
            self._needed_syncs |= syncs
            findings = self.report.findings
            for position in reversed(range(len(findings))):
                if self._is_refuted(findings[position]):
                    del findings[position]
                    self._positions = {
                        key: at - (at > position) for key, at in self._positions.items() if at != position
                    }

    def _merge(self, sightings: Sequence[Sighting]) -> None:
        with _locking.lock:
            self.report.launches += 1
            for finding, variant, is_silenced in sightings:
                if is_silenced:
                    self._silenced.add(_identity(finding, variant))
                else:
                    self._add(finding, variant)
            self.report.suppressed = len(self._silenced)

    def _add(self, finding: Finding, variant: int) -> None:
        findings, key = self.report.findings, _identity(finding, variant)
        position = self._positions.get(key, len(findings))
        # The list is the user's, who may have cleared it.
        if position < len(findings) and _identity(known := findings[position], variant) == key:
            findings[position] = dataclasses.replace(known, count=known.count + finding.count)
        else:
            self._positions[key] = len(findings)
            findings.append(finding)
