"""`pl.jit(sanitizer=True)`: checking mode for each launch of one kernel."""

from __future__ import annotations

import dataclasses
import warnings
from collections.abc import Iterable, Sequence
from typing import Any

from pypto_pro import _core, _observers
from pypto_pro._check import checker as checking  # the module, which is still loading when it imports this
from pypto_pro._findings import Finding, KernelFault
from pypto_pro.runtime import _launch
from pypto_pro.runtime._streams import Stream

__all__ = ["SanitizerFinding", "SanitizerReplayError"]


class SanitizerFinding(Finding):
    """A finding that has a `kind`, with the vendor's names for its other fields."""

    @property
    def hint(self) -> str:
        return self.help

    @property
    def location(self) -> str:
        """As `file:line`."""
        return str(self.locations[0])

    @property
    def hits(self) -> int:
        return self.count


class SanitizerReplayError(KernelFault):
    """A launch with `sanitizer=True` made a stray access, or misused a mutex, a flag or a phase."""

    def __str__(self) -> str:
        return "\n".join(f"{finding.kind}: {finding}" for finding in self.findings)

    def __reduce__(self) -> tuple[Any, ...]:
        return SanitizerReplayError, (self.findings,)


def _merged(findings: Iterable[Finding]) -> list[SanitizerFinding]:
    """One for each kind, line and axis."""
    merged: dict[tuple[Any, ...], SanitizerFinding] = {}
    for finding in findings:
        key = finding.kind, str(finding.locations[0]), finding.axis
        if known := merged.get(key):
            merged[key] = dataclasses.replace(known, count=known.count + finding.count)
        else:
            merged[key] = SanitizerFinding(**vars(finding))
    return list(merged.values())


def run(
    name: str,
    executable: _core.Executable,
    blocks: int,
    given: Sequence[Any],
    converted: _core.Arguments,
    *,
    stream: Stream | None = None,
) -> None:
    """Raises for the errors that the vendor's sanitizer knows. The rest only warn, so that what runs there runs here."""
    if any(isinstance(observer, checking.Checker) for observer in _observers.active):
        return _launch.run(name, executable, blocks, given, converted, stream=stream)
    checker = checking.Checker(sanitizer=True)
    try:
        _launch.run(name, executable, blocks, given, converted, checker)
    except KernelFault:
        if not any(finding.kind for finding in checker.report.findings):
            raise
    for finding in checker.report.findings:
        if not finding.kind:
            place = finding.locations[0]
            warnings.warn_explicit(str(finding), RuntimeWarning, place.file, place.line)
    if errors := _merged(finding for finding in checker.report.findings if finding.kind):
        raise SanitizerReplayError(errors)
