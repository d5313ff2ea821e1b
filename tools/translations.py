"""Keeps the Chinese pages in step with the English ones.

A translation's first line has a hash of each section of its original. Once you have translated a change, run
`python -m tools.translations PAGE...` to renew those, and to copy the original's listings.
"""

from __future__ import annotations

import hashlib
import re
import sys
from collections.abc import Iterator
from pathlib import Path

ROOT = Path(__file__).parents[1]
_GUIDES = ("existing-code", "checking", "exploring", "rounding", "profiling")
ORIGINALS = {
    "README.zh.md": "README.md",
    "docs/zh/tutorial.md": "docs/tutorial.md",
    **{f"docs/zh/{guide}.md": f"docs/guides/{guide}.md" for guide in _GUIDES},
}
_LISTING = re.compile(r"^```.*?^```\n", re.DOTALL | re.MULTILINE)
_STAMP = re.compile(r"<!-- Follows \S+: ([\w ]*) -->\n")


def _sections(text: str) -> list[str]:
    return re.split(r"^(?=#)", _LISTING.sub("", text), flags=re.MULTILINE)[1:]


def _hash(section: str) -> str:
    return hashlib.sha256(" ".join(section.split()).encode()).hexdigest()[:6]


def _code(listing: str) -> str:
    """Comments at the ends of lines may be translated."""
    return re.sub(r"  # .*", "", listing)


def _shape(section: str) -> set[str]:
    """What a translation must have too."""
    rows = len(re.findall(r"^(?:\||- )", section, re.MULTILINE))
    return {*re.findall(r"`[^`\n]+`", section), f"{rows} rows and items"}


def differences(original: str, translation: str) -> Iterator[str]:
    stamp = _STAMP.match(translation)
    hashes = stamp[1].split() if stamp else []
    ours, theirs = _sections(original), _sections(translation)
    if len(ours) != len(theirs):
        yield f"{len(theirs)} sections stand for {len(ours)}"
    for english, chinese in zip(ours, theirs, strict=False):
        heading = english.splitlines()[0]
        if _hash(english) not in hashes:
            yield f"'{heading}' has changed"
        if missing := _shape(english) - _shape(chinese):
            yield f"'{heading}' lacks {', '.join(sorted(missing))}"
    if list(map(_code, _LISTING.findall(original))) != list(map(_code, _LISTING.findall(translation))):
        yield "the listings differ"


def renewed(page: str, original: str, translation: str) -> str:
    """An empty listing marks the place for a new one."""
    listings = _LISTING.findall(original)
    assert len(listings) == len(_LISTING.findall(translation)), f"give {page} {len(listings)} listings"

    def copy(old: re.Match[str]) -> str:
        new: str = listings.pop(0)
        return old[0] if _code(old[0]) == _code(new) else new

    stamp = f"<!-- Follows {ORIGINALS[page]}: {' '.join(map(_hash, _sections(original)))} -->\n"
    return stamp + _LISTING.sub(copy, _STAMP.sub("", translation))


def texts(page: str) -> tuple[str, str]:
    return (ROOT / ORIGINALS[page]).read_text("utf-8"), (ROOT / page).read_text("utf-8")


if __name__ == "__main__":
    for path in sys.argv[1:]:
        (ROOT / path).write_text(renewed(path, *texts(path)), encoding="utf-8")
        for difference in differences(*texts(path)):
            print(f"{path}: {difference}")
