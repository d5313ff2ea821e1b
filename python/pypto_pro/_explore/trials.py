"""One run of an explored function, under the checker and the probe."""

from __future__ import annotations

import contextlib
import sys
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

from pypto_pro import _core, _observers
from pypto_pro._check import schedule
from pypto_pro._check.checker import Checker
from pypto_pro._core import Outcome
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


@dataclass(frozen=True)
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


def run(call: Callable[[], Any], conditions: Conditions, reach: Reach, patience: int = PATIENCE) -> Trial:
    checker, seen = Checker(reach=reach), _core.Observations()
    error: BaseException | None = None
    discard: BaseException | None = None
    with contextlib.ExitStack() as stack:
        stack.enter_context(_observers.observing(checker))
        stack.enter_context(_observers.observing(_Probe(seen, patience)))
        if conditions.schedule is not None:
            stack.enter_context(schedule(conditions.schedule))
        if conditions.garbage:
            stack.enter_context(_observers.observing(_BufferFiller(conditions.garbage)))
        if "torch" in sys.modules:
            from pypto_pro._explore.empty_tensors import Filling

            stack.enter_context(Filling(conditions.garbage))
        try:
            call()
        except _discards() as raised:
            discard = raised
        except _loaded("_pytest.outcomes.XFailed"):  # a verdict on the whole test, though a kind of `Failed`
            raise
        except _failures() as raised:
            error = raised
        except Exception as raised:
            # What the checker has found may be why the host's code broke.
            if not checker.report.errors:
                raise
            error = raised
    findings = checker.report.errors
    if isinstance(error, KernelFault):
        findings += [finding for finding in error.findings if finding not in findings]
    if error is not None or findings:
        return Trial(Outcome.FAILED, seen, findings, error)
    # A function may also discard sizes by returning before its launch.
    is_discarded = discard is not None or not checker.report.launches
    return Trial(Outcome.DISCARDED if is_discarded else Outcome.PASSED, seen, [], discard)
