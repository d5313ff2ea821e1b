"""Reads `text/*.md`: what the reference says beyond the operation table. docs/contributing has the format."""

from __future__ import annotations

import functools
import re
from dataclasses import dataclass
from pathlib import Path

from .examples import Example
from .legal import Table

FOLDER = Path(__file__).with_name("text")
_FENCE = re.compile(r"^```(example|legal) ?([^\n]*)\n(.*?)^```\n?", re.DOTALL | re.MULTILINE)
_ITEM = re.compile(r"^- ((?:`\w+`(?:, )?)+): (.*(?:\n  .*)*)\n?", re.MULTILINE)


@dataclass(frozen=True)
class Note:
    """One section. It serves each operation, or the enum, that its heading names."""

    names: tuple[str, ...]
    prose: str
    items: dict[str, str]
    """The text for each parameter, or for each member."""
    tables: tuple[Table, ...]
    examples: tuple[Example, ...]


@dataclass(frozen=True)
class Notes:
    introduction: str
    common: dict[str, str]
    """The text for parameters of which a section says nothing."""
    sections: tuple[Note, ...]

    def on(self, name: str) -> list[Note]:
        return [note for note in self.sections if name in note.names]


def _parse(heading: str, text: str) -> Note:
    names = tuple(heading.split())
    fences = _FENCE.findall(text)
    text = _FENCE.sub("", text)
    items = {
        name: " ".join(meaning.split())
        for listed, meaning in _ITEM.findall(text)
        for name in re.findall(r"\w+", listed)
    }
    return Note(
        names,
        re.sub(r"\n{3,}", "\n\n", _ITEM.sub("", text)).strip(),
        items,
        tuple(Table(caption, body) for kind, caption, body in fences if kind == "legal"),
        tuple(Example(names[0], frame, body) for kind, frame, body in fences if kind == "example"),
    )


@functools.cache
def read_notes(page: str) -> Notes:
    first, *rest = re.split(r"^## (.*)\n", (FOLDER / f"{page}.md").read_text("utf-8"), flags=re.MULTILINE)
    top = _parse("", first)
    return Notes(top.prose, top.items, tuple(map(_parse, rest[::2], rest[1::2])))
