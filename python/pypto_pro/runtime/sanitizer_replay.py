"""`pl.jit(sanitizer=True)`: checking mode for each launch of one kernel."""

from __future__ import annotations

import warnings
from collections.abc import Sequence
from typing import Any

from pypto_pro import _core, _observers
from pypto_pro._check.checker import Checker
from pypto_pro._findings import Finding, KernelFault
from pypto_pro.runtime import _launch

__all__ = ["SanitizerReplayError"]


def _kind(finding: Finding) -> str | None:
    """The name that the vendor's sanitizer has for the error, if it looks for it.

    Its names are finer than our codes, so the wording decides; tests/check/test_reports.py pins each phrase.
    """
    if finding.severity != "error" and not finding.message.startswith("this view has"):
        return None
    if finding.code == "out-of-bounds":
        return "GM_OUT_OF_BOUNDS" if "tensor `" in finding.message else "TILE_OUT_OF_BOUNDS"
    if finding.code == "unpaired-mutex":
        return "MUTEX_UNLOCK_BEFORE_LOCK" if "without a lock" in finding.message else "UNPAIRED_MUTEX_LOCK"
    return None


class SanitizerReplayError(KernelFault):
    """A launch with `sanitizer=True` made a stray access or misused a mutex."""

    def __str__(self) -> str:
        return "\n".join(f"{_kind(finding)}: {finding}" for finding in self.findings)

    def __reduce__(self) -> tuple[Any, ...]:
        return SanitizerReplayError, (self.findings,)


def run(
    name: str, executable: _core.Executable, blocks: int, given: Sequence[Any], converted: _core.Arguments
) -> None:
    """Raises for the errors that the vendor's sanitizer knows. The rest only warn, so that what runs there runs here."""
    if any(isinstance(observer, Checker) for observer in _observers.active):
        return _launch.run(name, executable, blocks, given, converted)
    checker = Checker()
    try:
        _launch.run(name, executable, blocks, given, converted, checker)
    except KernelFault as fault:
        if not any(map(_kind, fault.findings)):
            raise
    for finding in checker.report.findings:
        if _kind(finding) is None:
            place = finding.locations[0]
            warnings.warn_explicit(str(finding), RuntimeWarning, place.file, place.line)
    if errors := list(filter(_kind, checker.report.findings)):
        raise SanitizerReplayError(errors)
