"""The report as JSON. A field is only added within a version, never changed or removed."""

from __future__ import annotations

import json
from typing import Any

from pypto_pro._check.report import Verdict
from pypto_pro._findings import Location

JSON_VERSION = 1


def _place(location: Location) -> dict[str, Any]:
    return {name: getattr(location, name) for name in ("file", "line", "column", "function")}


def _party(location: Location) -> dict[str, Any]:
    return _place(location) | {"label": location.label, "callers": list(map(_place, location.callers))}


def to_json(verdict: Verdict, tool_version: str) -> str:
    report = verdict.report
    findings = [
        {name: getattr(finding, name) for name in ("code", "severity", "message", "help", "count")}
        | {"locations": list(map(_party, finding.locations))}
        for finding in report.findings
    ]
    document = {
        "version": JSON_VERSION,
        "tool": {"name": "pypto-pro-cpu", "version": tool_version},
        "complete": not verdict.gap,
        "script_status": verdict.script_status,
        "launches": report.launches,
        "suppressed": report.suppressed,
        "findings": findings,
    }
    return json.dumps(document, indent=2)
