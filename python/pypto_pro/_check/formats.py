"""Reports for machines. A field is only added within a version, never changed or removed."""

from __future__ import annotations

import json
import pathlib
import urllib.parse
from typing import Any

from pypto_pro._check.codes import CODES
from pypto_pro._check.report import Report
from pypto_pro._findings import Finding, Location

JSON_VERSION = 1
SARIF_VERSION = "2.1.0"
_SARIF_SCHEMA = "https://json.schemastore.org/sarif-2.1.0.json"


def _place(location: Location) -> dict[str, Any]:
    return {name: getattr(location, name) for name in ("file", "line", "column", "function")}


def _party(location: Location) -> dict[str, Any]:
    return _place(location) | {"label": location.label, "callers": list(map(_place, location.callers))}


def to_json(report: Report, tool_version: str) -> str:
    findings = [
        {name: getattr(finding, name) for name in ("code", "severity", "message", "help", "count")}
        | {"locations": list(map(_party, finding.locations))}
        for finding in report.findings
    ]
    document = {
        "version": JSON_VERSION,
        "tool": {"name": "pypto-pro-cpu", "version": tool_version},
        "launches": report.launches,
        "suppressed": report.suppressed,
        "findings": findings,
    }
    return json.dumps(document, indent=2)


def _sarif_text(text: str) -> dict[str, str]:
    # SARIF reads braces as placeholders and square brackets as links, even in plain text.
    return {"text": text.translate(str.maketrans({"{": "{{", "}": "}}", "[": r"\[", "]": r"\]"}))}


def _sarif_uri(file: str) -> str:
    """Relative where it can be, which is how code scanning finds a file in a repository."""
    path = pathlib.Path(file).absolute()
    if not path.is_relative_to(pathlib.Path.cwd()):
        return path.as_uri()
    return urllib.parse.quote(path.relative_to(pathlib.Path.cwd()).as_posix(), errors="surrogateescape")


def _sarif_location(location: Location) -> dict[str, Any]:
    region = {"startLine": max(location.line, 1), "startColumn": max(location.column, 1)}
    physical = {"artifactLocation": {"uri": _sarif_uri(location.file)}, "region": region}
    return {"physicalLocation": physical} | (
        {"message": _sarif_text(location.label)} if location.label else {}
    )


def _sarif_result(finding: Finding) -> dict[str, Any]:
    locations = list(map(_sarif_location, finding.locations))
    return {
        "ruleId": finding.code,
        "level": finding.severity,
        "message": _sarif_text(finding.message + (f"\nhelp: {finding.help}" if finding.help else "")),
        "locations": locations[:1],
        "relatedLocations": [{"id": number} | other for number, other in enumerate(locations[1:], 1)],
        "occurrenceCount": finding.count,
    }


def to_sarif(report: Report, tool_version: str) -> str:
    rules = [{"id": code, "shortDescription": _sarif_text(summary)} for code, summary in CODES.items()]
    run = {
        "tool": {"driver": {"name": "pypto-pro-cpu", "version": tool_version, "rules": rules}},
        "columnKind": "unicodeCodePoints",
        "results": list(map(_sarif_result, report.findings)),
    }
    return json.dumps({"$schema": _SARIF_SCHEMA, "version": SARIF_VERSION, "runs": [run]}, indent=2)
