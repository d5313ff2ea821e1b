"""One run of an explored function, under the checker and the probe."""

from __future__ import annotations

import contextlib
import functools
import sys
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

from pypto_pro import _core, _observers
from pypto_pro._check import Schedule
from pypto_pro._check.checker import Checker
from pypto_pro._core import Outcome
from pypto_pro._explore.calls import Call
from pypto_pro._findings import Finding, KernelFault
from pypto_pro._reach.gaps import Reach

PATIENCE = 2**19
"""Trips after which a loop counts as a hang; see `make_probe`."""


class Discarded(Exception):
    """The function does not support these sizes."""


class Conditions(NamedTuple):
    """What the device leaves open."""

    schedule: int | None = None
    garbage: int = 0
    """The byte that buffers and empty tensors start with."""


@dataclass(slots=True)
class Trial:
    outcome: Outcome
    seen: _core.Observations
    findings: list[Finding]
    error: BaseException | None
    """What failed or discarded it."""


def _loaded(*paths: str) -> tuple[type[BaseException], ...]:
    """Classes of other packages, which nobody can raise before they are imported."""
    found = (
        getattr(sys.modules.get(module), name, None) for module, _, name in (p.rpartition(".") for p in paths)
    )
    return tuple(filter(None, found))


def skips() -> tuple[type[BaseException], ...]:
    return _loaded("_pytest.outcomes.Skipped", "unittest.SkipTest")


def _discards() -> tuple[type[BaseException], ...]:
    return Discarded, MemoryError, *skips(), *_loaded("hypothesis.errors.UnsatisfiedAssumption")


def _failures() -> tuple[type[BaseException], ...]:
    return AssertionError, KernelFault, *_loaded("_pytest.outcomes.Failed")


class _Probe(_observers.Observer):
    def __init__(self, seen: _core.Observations, patience: int) -> None:
        self._seen, self._patience = seen, patience

    def listener(self, launch: _observers.LaunchInfo) -> _core.Listener:
        for line, column, divides, left, right in launch.executable.transcript.folded:
            self._seen.add((line << 24 | column) << 1 | divides, divides, left, right)
        return self._seen.probe(self._patience)


class _BufferFiller(_observers.Observer):
    def __init__(self, garbage: int) -> None:
        self._garbage = garbage

    def listener(self, launch: _observers.LaunchInfo) -> _core.Listener:
        return _core.garbage_filler(self._garbage)


@functools.cache
def _filling(garbage: int) -> contextlib.AbstractContextManager[Any]:
    from pypto_pro._explore.empty_tensors import Filling

    return Filling(garbage)


class Runner:
    """Its own Python calls add noticeably to a small run, so it makes few, and uses a clean checker again."""

    def __init__(self, call: Call, reach: Reach) -> None:
        self._call, self._reach = call, reach
        self._spare: Checker | None = None

    def run(self, sizes: Mapping[str, Any], conditions: Conditions, patience: int) -> Trial:
        checker, self._spare = self._spare or Checker(reach=self._reach), None
        report, seen = checker.report, _core.Observations()
        report.launches = 0
        observers = [checker, _Probe(seen, patience)]
        if conditions.schedule is not None:
            observers.append(Schedule(conditions.schedule))
        if conditions.garbage:
            observers.append(_BufferFiller(conditions.garbage))
        error: BaseException | None = None
        discard: BaseException | None = None
        _observers.active.extend(observers)
        try:
            if "torch" in sys.modules:
                with _filling(conditions.garbage):
                    self._call(sizes)
            else:
                self._call(sizes)
        except _discards() as raised:
            discard = raised
        except _loaded("_pytest.outcomes.XFailed"):  # a verdict on the whole test, though a kind of `Failed`
            raise
        except _failures() as raised:
            error = raised
        except Exception as raised:
            # What the checker has found may be why the host's code broke.
            if not report.errors:
                raise
            error = raised
        finally:
            _observers.remove(observers)
        if error is not None or (report.findings and report.errors):
            findings = report.errors
            if isinstance(error, KernelFault):
                findings += [finding for finding in error.findings if finding not in findings]
            return Trial(Outcome.FAILED, seen, findings, error)
        if checker.is_as_new():
            self._spare = checker
        # A function may also discard sizes by returning before its launch.
        is_discarded = discard is not None or not report.launches
        return Trial(Outcome.DISCARDED if is_discarded else Outcome.PASSED, seen, [], discard)
