"""What a search raises when it finds a failure."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Any

from pypto_pro._findings import Finding


class Counterexample(AssertionError):
    """An explored function failed an assertion, or a launch in it faulted or had an error."""

    __module__ = "pypto_pro"

    def __init__(self, message: str, arguments: Mapping[str, Any], findings: Iterable[Finding]) -> None:
        super().__init__(message)
        self.arguments = dict(arguments)
        """The shrunk value of each explored parameter."""
        self.findings = list(findings)
        """The checker's errors at those values."""

    def __reduce__(self) -> tuple[Any, ...]:
        return Counterexample, (str(self), self.arguments, self.findings)


class Interrupted(Counterexample, KeyboardInterrupt):
    """The best failure so far, which still stops a script or a test session as Ctrl-C does."""
