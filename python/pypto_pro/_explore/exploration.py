"""One search: the remembered failure, the runs that the core chooses, shrinking, and the report."""

from __future__ import annotations

import contextlib
import math
import random
import sys
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from pypto_pro import _core
from pypto_pro._core import Outcome
from pypto_pro._explore import trials
from pypto_pro._explore.calls import Call
from pypto_pro._explore.counterexample import Counterexample, Interrupted
from pypto_pro._explore.domains import Domain
from pypto_pro._explore.memory import Memory, Remembered
from pypto_pro._explore.progress import Bar
from pypto_pro._explore.trials import Conditions, Trial
from pypto_pro._findings import KernelFault
from pypto_pro._reach.gaps import Reach
from pypto_pro._text import counted, printable, printable_lines, short_path

# Half of each are the usual ones. As floats, the other bytes give NaN, huge, ordinary, and negative.
_GARBAGE = (0,) * 4 + (0xFF, 0x7B, 0x3C, 0xC1)
_SCHEDULES = (None,) * 999 + tuple(range(1, 1000))
# A domain with fewer points is gone through again, under other conditions.
_LEAST_RUNS = 16
_BATCH = 32
_LEAST_PATIENCE = 2**12


@dataclass(frozen=True)
class _Failure:
    point: list[int]
    conditions: Conditions
    trial: Trial


def _say(text: str) -> None:
    print(printable_lines(f"pypto-pro explore: {text}"), file=sys.stderr)


class Exploration:
    def __init__(
        self,
        call: Call,
        domains: Mapping[str, Domain],
        seed: int,
        conditions: Conditions | None = None,
    ) -> None:
        """Without `conditions`, they vary from run to run."""
        self._call, self._domains, self._conditions = call, domains, conditions
        self._name = call.function.__name__
        self._search = _core.Search([domain.to_core() for domain in domains.values()], seed % 2**64)
        self._random = random.Random(seed)
        self._reach = Reach()
        self._runner = trials.Runner(call, self._reach)
        self._bar = Bar()
        self._runs = 0
        self._runs_to_failure = 0
        self._passed: list[list[int]] = []
        self._most_trips = 0
        self._skip: BaseException | None = None
        self._first: _Failure | None = None
        self._best: _Failure | None = None

    def run(self, max_runs: int, *, remembers: bool) -> None:
        __tracebackhide__ = True
        memory = Memory(self._call, self._domains) if remembers else None
        try:
            with contextlib.closing(self._bar):
                if memory:
                    self._retry(memory)
                self._find(max_runs)
                if self._best and (remembers or max_runs > 1):
                    self._shrink(self._best)
        except KeyboardInterrupt:
            if self._best is None:
                _say(f"interrupted; {self._coverage()}")
                raise
            _say(text := f"interrupted while shrinking; {self._report(self._best)}")
            raise Interrupted(text, self._sizes(self._best.point), self._best.trial.findings) from None
        finally:
            if memory and self._best:
                memory.keep(Remembered(self._best.point, self._best.conditions))
        if best := self._best:
            # A fault's text is among the findings already.
            cause = None if isinstance(best.trial.error, KernelFault) else best.trial.error
            raise Counterexample(self._report(best), self._sizes(best.point), best.trial.findings) from cause
        if not self._passed and self._skip:
            raise self._skip
        if not self._passed:
            raise ValueError(
                f"{self._name}() discarded its sizes, or launched no kernel, in all of "
                f"{counted(self._runs, 'run')}, so nothing was checked; narrow its domains, as in range(16, 4097, 16)"
            )
        _say(self._coverage())

    def _sizes(self, point: Sequence[int]) -> dict[str, Any]:
        return {name: domain[key] for (name, domain), key in zip(self._domains.items(), point, strict=True)}

    def _trial(self, point: list[int], conditions: Conditions, patience: int = trials.PATIENCE) -> Trial:
        trial = self._runner.run(self._sizes(point), conditions, patience)
        self._runs += 1
        if trial.outcome is Outcome.FAILED:
            self._best = _Failure(point, conditions, trial)
            if self._first is None:
                self._first, self._runs_to_failure = self._best, self._runs
        elif trial.outcome is Outcome.PASSED:
            self._passed.append(point)
            self._most_trips = max(self._most_trips, trial.seen.most_trips)
        else:
            is_unbroken = self._skip or self._runs == 1
            self._skip = trial.error if is_unbroken and isinstance(trial.error, trials.skips()) else None
        return trial

    def _first_trial(self, point: list[int], conditions: Conditions) -> Trial:
        """An exception that is no failure ends the search."""
        __tracebackhide__ = True
        try:
            return self._trial(point, conditions)
        except Exception as error:
            self._bar.close()
            _say(f"{type(error).__name__} in {self._source(point, conditions)}")
            raise

    def _retry(self, memory: Memory) -> None:
        """If the remembered failure is gone, the search is as without it."""
        known = memory.recall()
        if known is None:
            return
        trial = self._first_trial(known.point, known.conditions)
        if trial.outcome is Outcome.FAILED:
            self._search.tell(known.point, trial.outcome, trial.seen)
        else:
            memory.forget()

    def _points(self) -> Iterator[tuple[list[int], bool]]:
        """Each with whether it is new."""
        while (point := self._search.next()) is not None:
            yield point, True
        while self._passed and self._runs < _LEAST_RUNS and self._conditions is None:
            yield from ((point, False) for point in self._passed[: _LEAST_RUNS - self._runs])

    def _varied_conditions(self) -> Iterator[Conditions]:
        yield Conditions()
        while True:  # in batches, since code that runs between launches finds the CPU's caches cold
            schedules = self._random.choices(_SCHEDULES, k=_BATCH)
            garbage = self._random.choices(_GARBAGE, k=_BATCH)
            yield from list(map(Conditions, schedules, garbage))

    def _find(self, max_runs: int) -> None:
        __tracebackhide__ = True
        points, conditions, doing = self._points(), self._varied_conditions(), f"exploring {self._name}"
        while self._best is None and self._runs < max_runs and (chosen := next(points, None)):
            point, is_new = chosen
            self._bar.show(doing, self._runs, max_runs)
            trial = self._first_trial(point, self._conditions or next(conditions))
            if is_new:
                self._search.tell(point, trial.outcome, trial.seen)

    def _shrink(self, found: _Failure) -> None:
        # Waiting in full for each of many hangs would take minutes, so only the last is confirmed.
        patience = max(_LEAST_PATIENCE, 16 * self._most_trips)
        if found.trial.seen.most_trips < trials.PATIENCE:
            patience = trials.PATIENCE

        def attempt(point: list[int], conditions: Conditions) -> Outcome:
            assert self._best is not None
            doing = f"shrinking {self._keywords(self._best.point)}"
            self._bar.show(doing, self._runs - self._runs_to_failure, None)
            try:
                trial = self._trial(point, conditions, patience)
            except Exception:  # another problem than the one in hand
                return Outcome.DISCARDED
            self._search.tell(point, trial.outcome, trial.seen)
            return trial.outcome

        conditions = found.conditions
        for simpler in ({"schedule": None}, {"garbage": 0}) if self._conditions is None else ():
            plainer = conditions._replace(**simpler)
            if plainer != conditions and attempt(found.point, plainer) is Outcome.FAILED:
                conditions = plainer
        try:
            smallest = self._search.shrink(found.point, lambda point: attempt(point, conditions))
        finally:  # Ctrl-C must not report a hang that is unconfirmed
            self._best = found if patience < trials.PATIENCE else self._best
        if patience < trials.PATIENCE:
            self._trial(smallest, conditions)

    def _keywords(self, point: Sequence[int]) -> str:
        return self._call.keywords(self._sizes(point))

    def _source(self, point: Sequence[int], conditions: Conditions) -> str:
        changed = {
            name: value
            for name, value in conditions._asdict().items()
            if value != getattr(Conditions(), name)
        }
        return printable(self._call.source(self._sizes(point), changed))

    def _report(self, best: _Failure) -> str:
        assert self._first is not None
        found = f"found in run {self._runs_to_failure}"
        if best.point != self._first.point:
            found += f" at {self._keywords(self._first.point)}, and then shrunk"
        parts = [f"{self._name} fails at {self._keywords(best.point)} ({found})"]
        parts += map(str, best.trial.findings)
        if (error := best.trial.error) and not isinstance(error, KernelFault):
            parts.append(f"{type(error).__name__}: {str(error).strip()}".removesuffix(": "))
        parts.append(f"To run it again: {self._source(best.point, best.conditions)}")
        return printable_lines("\n\n".join(parts))

    def _coverage(self) -> str:
        combinations = math.prod(len(domain.keys) for domain in self._domains.values())
        discarded = (
            f" and discarded {self._runs - len(self._passed)}" if self._runs > len(self._passed) else ""
        )
        lines = [
            f"{self._name} passed {counted(len(self._passed), 'run')}{discarded}, "
            f"at {len(set(map(tuple, self._passed))):,} of {combinations:,} combinations"
        ]
        for number, (name, domain) in enumerate(self._domains.items()):
            lines.append(f"{name}: {domain.describe({point[number] for point in self._passed})}")
        if self._reach.has_launches:
            gaps = self._reach.gaps()
            lines.append(str(gaps))
            lines += (f"  {short_path(str(note.locations[0]))}: {note.message}" for note in gaps.notes)
            if gaps.left_out:
                lines.append("left out by compile-time conditions in every run, and so not checked:")
                lines += (f"  {short_path(str(place))}: {place.source.strip()}" for place in gaps.left_out)
        return "\n  ".join(lines)
