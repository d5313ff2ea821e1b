"""The findings of many launches."""

from __future__ import annotations

from dataclasses import dataclass, field

from pypto_pro._findings import Finding
from pypto_pro._text import counted

SEVERITIES = ("error", "warning", "note")


def fails(finding: Finding, *, strict: bool) -> bool:
    return finding.severity == "error" or (strict and finding.severity == "warning")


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


@dataclass(frozen=True)
class Verdict:
    """On one run of a script."""

    report: Report
    script_status: int
    strict: bool
    folder: str
    """Where the run began, which the script may have left."""

    @property
    def has_failures(self) -> bool:
        return any(fails(finding, strict=self.strict) for finding in self.report.findings)

    @property
    def gap(self) -> str:
        """Why a lack of findings proves nothing; empty if the run was complete."""
        if self.script_status:
            return f"the script failed with exit status {self.script_status}, so the check is incomplete"
        return "" if self.report.launches else "the script launched no kernel, so nothing was checked"

    def summary(self) -> str:
        if not self.gap:
            return self.report.summary()
        if self.report.findings:
            return f"{self.report.summary()}; {self.gap}"
        checked = counted(self.report.launches, "launch", "launches")
        return f"{self.gap} (it got through {checked})" if self.script_status else self.gap
