"""The findings of many launches."""

from __future__ import annotations

from dataclasses import dataclass, field

from pypto_pro._findings import Finding
from pypto_pro._text import counted

SEVERITIES = ("error", "warning", "note")


@dataclass(eq=False)
class Report:
    """What checking mode has found so far."""

    findings: list[Finding] = field(default_factory=list)
    """In the order of the launches, and the gravest of each first."""
    suppressed: int = 0
    """How many findings comments have silenced."""
    launches: int = 0

    @property
    def errors(self) -> list[Finding]:
        return [finding for finding in self.findings if finding.severity == "error"]

    def __str__(self) -> str:
        return "\n\n".join([*map(str, self.findings), self.summary()])

    def summary(self) -> str:
        severities = [finding.severity for finding in self.findings]
        counts = [counted(severities.count(name), name) for name in SEVERITIES if name in severities]
        launches = counted(self.launches, "launch", "launches")
        silenced = f" ({self.suppressed} suppressed)" if self.suppressed else ""
        return f"{', '.join(counts) or 'no findings'} in {launches}{silenced}"
