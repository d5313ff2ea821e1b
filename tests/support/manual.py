"""Reads the manual's pages."""

import re
from pathlib import Path

ROOT = Path(__file__).parents[2]
PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md")])
_FENCE = re.compile(r"^```(\w*)\n(.*?)^```\n", re.DOTALL | re.MULTILINE)


def name(page):
    return page.relative_to(ROOT).as_posix()


def listings(page):
    """The language and the text of each."""
    return _FENCE.findall(page.read_text("utf-8"))


def prose(page):
    return _FENCE.sub("", page.read_text("utf-8"))
