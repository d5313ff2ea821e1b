"""Puts cures in until no more are found, and keeps those that the script bears out."""

from __future__ import annotations

import dataclasses
import os
import time
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field

from pypto_pro._findings import Finding, Location
from pypto_pro._fix import trial
from pypto_pro._fix.outline import RACES
from pypto_pro._fix.sources import Source, why_untouchable

# A script that failed gets further after each round, and threads may need a cure in each of three.
_MOST_ROUNDS = 12
# What a misplaced cure causes, perhaps on lines other than its own.
_SYNC_MISTAKES = ("deadlock", "divergent-barrier", "lost-flag", "raised-flag", "bad-sync-id")

Lines = frozenset[tuple[str, int]]
"""Those of a race, as they are numbered without any cures."""


@dataclass
class Attempt:
    """Some cures, and how the script ran with them."""

    sources: dict[str, Source]
    outcome: trial.Outcome
    cures: dict[int, tuple[trial.Cure, Lines]] = field(default_factory=dict)

    def lines_of(self, places: Iterable[Location]) -> Lines:
        def original(file: str, line: int) -> tuple[str, int]:
            return file, self.sources[file].original_line(line) if file in self.sources else line

        return frozenset(original(os.path.realpath(place.file), place.line) for place in places)

    def is_new(self, place: Location) -> bool:
        source = self.sources.get(os.path.realpath(place.file))
        return source is not None and source.cure_at(place.line) is not None

    @property
    def races(self) -> dict[Lines, Finding]:
        found = (finding for finding in self.outcome.findings if finding.code in RACES)
        return {self.lines_of(finding.locations[:2]): finding for finding in found}


class Search:
    def __init__(self, script: str, args: Sequence[str], schedule: int | None) -> None:
        self._request = trial.Request(script, args, schedule, {})
        began = time.monotonic()
        self.first = Attempt({}, trial.run(self._request, None))
        self._timeout = 120 + 20 * (time.monotonic() - began)
        self.runs = 1
        self._numbered = 0
        self._refusals: dict[Lines, str] = {}
        self.best = self._settle(self._grow())

    def _try(self, sources: dict[str, Source], cures: dict[int, tuple[trial.Cure, Lines]]) -> Attempt:
        sources = {path: source for path, source in sources.items() if source.added}
        if not sources:
            return self.first
        self.runs += 1
        contents = {path: source.content for path, source in sources.items()}
        return Attempt(
            sources, trial.run(dataclasses.replace(self._request, contents=contents), self._timeout), cures
        )

    def _grow(self) -> Attempt:
        attempt = self.first
        for _ in range(_MOST_ROUNDS):
            planned = attempt.outcome
            if not planned.cures:
                break
            sources = dict(attempt.sources)
            for path, lines in planned.lines.items():
                numbered = [line._replace(cure=self._numbered + line.cure) for line in lines]
                sources[path] = (sources.get(path) or Source.read(path)).with_lines(numbered)
            cures = {
                number: (cure, attempt.lines_of(cure.race))
                for number, cure in enumerate(planned.cures, self._numbered)
            }
            self._numbered += len(cures)
            before, attempt = attempt, self._try(sources, attempt.cures | cures)
            if self._is_stuck(before, attempt):
                break
        return attempt

    @staticmethod
    def _is_stuck(before: Attempt, after: Attempt) -> bool:
        """Whether the run has ignored its cures, as it does if the script reads its kernels by itself."""
        return before.outcome.lines == after.outcome.lines

    def _without(self, attempt: Attempt, numbers: Collection[int], reason: str) -> Attempt:
        for number in numbers:
            self._refusals.setdefault(attempt.cures[number][1], reason)
        sources = {path: source.without(numbers) for path, source in attempt.sources.items()}
        return self._try(
            sources, {number: cure for number, cure in attempt.cures.items() if number not in numbers}
        )

    def _harm(self, attempt: Attempt) -> str:
        """What is worse than without the cures."""
        before, after = self.first.outcome, attempt.outcome
        known = {(finding.code, self.first.lines_of(finding.locations)) for finding in before.findings}
        for finding in after.findings:
            is_new = (finding.code, attempt.lines_of(finding.locations)) not in known
            if any(map(attempt.is_new, finding.locations)) or (is_new and finding.code in _SYNC_MISTAKES):
                return f"its cure led to `{finding.code}`: {finding.message}"
        if after.status and (not before.status or after.launches < before.launches):
            return f"with its cure the script fails, with exit status {after.status}"
        if after.status and any(cure.orders_cores for cure, _ in attempt.cures.values()):
            return "the script fails with the cure as without it, so nothing confirms the order of the cores"
        return ""

    def _culprits(self, attempt: Attempt) -> list[int]:
        """The cures to give up next: first those that a finding names, then the boldest, a kernel at a time."""
        places = (place for finding in attempt.outcome.findings for place in finding.locations)
        named = {
            attempt.sources[os.path.realpath(at.file)].cure_at(at.line) for at in places if attempt.is_new(at)
        }
        if named:
            return [number for number in attempt.cures if number in named]

        def group(number: int) -> tuple[bool, str]:
            return attempt.cures[number][0].orders_cores, attempt.cures[number][0].kernel

        last = max(attempt.cures, key=lambda number: (group(number)[0], number))
        return [number for number in attempt.cures if group(number) == group(last)]

    def _settle(self, attempt: Attempt) -> Attempt:
        while attempt.cures:
            races = attempt.races
            if harm := self._harm(attempt):
                attempt = self._without(attempt, self._culprits(attempt), harm)
            elif useless := [number for number, (_, race) in attempt.cures.items() if race in races]:
                attempt = self._without(attempt, useless, "it is still there with the cure that was tried")
            elif races.keys() == self.first.races.keys():
                attempt = self._without(
                    attempt, list(attempt.cures), "the cure that was tried changed nothing"
                )
            else:
                break
        return attempt

    def why_left(self, race: Lines) -> str:
        if race in self._refusals:
            return self._refusals[race]
        for file, _ in sorted(race):
            if reason := why_untouchable(file):
                return f"{file} {reason}"
        related = (reason for lines, reason in self._refusals.items() if lines & race)
        return self.best.outcome.why_unplanned or next(
            related, "no flag, barrier, fence or event between two lines orders it"
        )
