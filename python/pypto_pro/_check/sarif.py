"""The report as SARIF, with what GitHub's code scanning asks for."""

from __future__ import annotations

import collections
import hashlib
import json
import pathlib
import re
import urllib.parse
from typing import Any

from pypto_pro._check.codes import CODES, explanation
from pypto_pro._check.report import Verdict
from pypto_pro._findings import Finding, Location

_VERSION = "2.1.0"
_SCHEMA = "https://json.schemastore.org/sarif-2.1.0.json"
# Even in plain text, SARIF reads `[text](target)` as a link and `{0}` as a placeholder.
_LINK = re.compile(r"\[([^\[\]]*)\](?=\()")


def _message(text: str) -> dict[str, str]:
    return {"text": _LINK.sub(r"\\[\1\\]", text).replace("{", "{{").replace("}", "}}")}


def _rule(code: str) -> dict[str, Any]:
    explained = explanation(code)
    examples = {"Wrong": explained.wrong, "Cured": explained.cured}.items()
    return {
        "id": code,
        "name": code.title().replace("-", ""),
        "shortDescription": {"text": explained.summary},
        "fullDescription": {"text": " ".join(explained.text.split())},
        "help": {
            "text": explained.text + "".join(f"\n\n{title}:\n\n{script}" for title, script in examples),
            "markdown": explained.text
            + "".join(f"\n\n**{title}**\n\n```python\n{script}```" for title, script in examples),
        },
        "defaultConfiguration": {"level": explained.severity},
    }


def _uri(file: str, folder: str) -> str:
    """Relative where it can be, which is how code scanning finds a file in a repository."""
    path = pathlib.Path(folder, file)
    for spelling in (path, path.resolve()):
        if spelling.is_relative_to(folder):
            return urllib.parse.quote(spelling.relative_to(folder).as_posix(), errors="surrogateescape")
    return path.as_uri()


def _location(location: Location, folder: str) -> dict[str, Any]:
    line, column = max(location.line, 1), max(location.column, 1)
    end = max(len(location.source), column) + 1
    region = {"startLine": line, "startColumn": column, "endLine": line, "endColumn": end}
    physical = {"artifactLocation": {"uri": _uri(location.file, folder)}, "region": region}
    return {"physicalLocation": physical} | ({"message": _message(location.label)} if location.label else {})


def _result(finding: Finding, folder: str, seen: collections.Counter[str]) -> dict[str, Any]:
    locations = [_location(place, folder) for place in finding.locations]
    # By the lines' text and not their numbers, so that an alert stays the same one when they move.
    lines = [(_uri(place.file, folder), place.function, place.source.strip()) for place in finding.locations]
    digest = hashlib.sha256(json.dumps([finding.code, lines]).encode()).hexdigest()[:16]
    seen[digest] += 1
    # Code scanning shows a related location only where the message links to it.
    message = _message(finding.message + (f"\nhelp: {finding.help}" if finding.help else ""))
    for number, place in enumerate(finding.locations[1:], 1):
        message["text"] += f"\nsee also [line {place.line}]({number})"
    return {
        "ruleId": finding.code,
        "ruleIndex": list(CODES).index(finding.code),
        "level": finding.severity,
        "message": message,
        "locations": locations[:1],
        "relatedLocations": [{"id": number} | other for number, other in enumerate(locations[1:], 1)],
        "partialFingerprints": {"primaryLocationLineHash": f"{digest}:{seen[digest]}"},
        "occurrenceCount": finding.count,
    }


def _invocation(verdict: Verdict) -> dict[str, Any]:
    problems = [{"level": "error", "message": _message(verdict.gap)}] if verdict.gap else []
    return {
        "executionSuccessful": not problems,
        "toolExecutionNotifications": problems,
        "workingDirectory": {"uri": pathlib.Path(verdict.folder).as_uri().rstrip("/") + "/"},
    }


def to_sarif(verdict: Verdict, tool_version: str) -> str:
    seen: collections.Counter[str] = collections.Counter()
    run = {
        "tool": {
            "driver": {"name": "pypto-pro-cpu", "version": tool_version, "rules": list(map(_rule, CODES))}
        },
        "invocations": [_invocation(verdict)],
        "columnKind": "unicodeCodePoints",
        "results": [_result(finding, verdict.folder, seen) for finding in verdict.report.findings],
    }
    return json.dumps({"$schema": _SCHEMA, "version": _VERSION, "runs": [run]}, indent=2)
