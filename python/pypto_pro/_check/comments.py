"""The comments that silence findings: `# pypto-pro: ignore` and `# pypto-pro: ignore[code, ...]`."""

from __future__ import annotations

import difflib
import functools
import linecache
import re
import unicodedata
from collections.abc import Collection
from dataclasses import dataclass

from pypto_pro import _core
from pypto_pro._findings import Finding, Location

# With NFKC, this reads what a Chinese or Japanese keyboard types.
_CJK_PUNCTUATION = str.maketrans("【〔〖】〕〗、", "[[[]]],")
_MEANT_FOR_US = re.compile(r"#\s*pypto[-_ ]?pro\s*:?\s*(?:ign|noqa|disable).*", re.IGNORECASE)
# A reason may follow the codes. Without codes it must be set apart, or it could be a code in disguise.
_WELL_FORMED = re.compile(r"#\s*pypto-pro:\s*ignore\s*(?:\[(?P<codes>[^\]]*)\]|$|#|--?\s)")
_FORMS = (
    "write `# pypto-pro: ignore[CODE, ...]`, or `# pypto-pro: ignore` for all codes; a reason may follow `--`"
)


@dataclass(frozen=True)
class _Comment:
    column: int
    codes: Collection[str] = ()
    mistake: str = ""
    cure: str = _FORMS


def _comment_on(source: str) -> _Comment | None:
    typed = _MEANT_FOR_US.search(unicodedata.normalize("NFKC", source).translate(_CJK_PUNCTUATION))
    if typed is None:
        return None
    from pypto_pro._check.codes import CODES

    column = typed.start() + 1
    form = _WELL_FORMED.match(typed[0])
    if form and form["codes"] is None:
        return _Comment(column, CODES)
    codes = re.findall(r"[^\s,]+", form["codes"]) if form else []
    if not codes:
        return _Comment(column, mistake="this comment is mistyped, and silences nothing")
    if unknown := [code for code in codes if code not in CODES]:
        (nearest,) = difflib.get_close_matches(unknown[0].lower(), CODES, n=1, cutoff=0)
        mistake = f"no finding has the code `{unknown[0]}`, so that silences nothing"
        return _Comment(column, codes, mistake, f"the nearest is `{nearest}`; `pypto-pro explain` lists all")
    return _Comment(column, codes)


def is_silenced(finding: Finding) -> bool:
    """Whether a comment on any of its lines, or on a call that led there, covers its code."""
    places = (place for location in finding.locations for place in (location, *location.callers))
    comments = (_comment_on(place.source) for place in places)
    return any(comment is not None and finding.code in comment.codes for comment in comments)


def mistakes_on(file: str, line: int, function: str) -> list[Finding]:
    comment = _comment_on(linecache.getline(file, line).rstrip())
    if comment is None or not comment.mistake:
        return []
    place = Location(file, line, comment.column, function)
    return [Finding("bad-ignore", "warning", comment.mistake, comment.cure, (place,))]


@functools.lru_cache(maxsize=64)
def mistakes_in(executable: _core.Executable) -> list[Finding]:
    """On the lines of a kernel and of what it calls."""
    return [finding for place in executable.lines() for finding in mistakes_on(*place)]
