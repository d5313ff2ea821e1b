"""Source files with lines put in. Every byte that was there stays."""

from __future__ import annotations

import difflib
import io
import os
import site
import sysconfig
import tokenize
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from pypto_pro import _files

_MOST_MIB = 64


def why_untouchable(file: str) -> str:
    """Empty if cures may be written to it."""
    path = Path(os.path.realpath(file))
    if not path.is_file():
        return "is no file"
    libraries = [*map(sysconfig.get_path, ("stdlib", "purelib", "platlib")), site.getusersitepackages()]
    is_library = any(path.is_relative_to(os.path.realpath(folder)) for folder in libraries)
    if is_library or {"site-packages", "dist-packages"} & set(path.parts):
        return "is installed"
    # The mode counts too, since the superuser may write anything.
    if not all(os.access(part, os.W_OK) and part.stat().st_mode & 0o222 for part in (path, path.parent)):
        return "is read-only, or its folder is"
    return ""


class NewLine(NamedTuple):
    after_line: int
    text: str
    cure: int


class _Line(NamedTuple):
    content: bytes
    cure: int | None = None


@dataclass(frozen=True)
class Source:
    original: bytes
    lines: tuple[_Line, ...]

    @staticmethod
    def read(path: str) -> Source:
        original = _files.read_bytes(path, _MOST_MIB)
        return Source(original, tuple(map(_Line, original.splitlines(keepends=True))))

    @property
    def _encoding(self) -> str:
        return tokenize.detect_encoding(io.BytesIO(self.original).readline)[0].removesuffix("-sig")

    def _ended_lines(self) -> list[bytes]:
        """A new line ends as the one before it does, and the file ends as it did."""
        lines, ending = [], b"\n"
        for line in self.lines:
            text = line.content.rstrip(b"\r\n")
            ending = line.content[len(text) :] or ending
            lines.append(text + ending)
        if not self.original.endswith((b"\n", b"\r")):
            lines[-1] = lines[-1].rstrip(b"\r\n")
        return lines

    @property
    def content(self) -> bytes:
        return b"".join(self._ended_lines())

    @property
    def added(self) -> int:
        return sum(line.cure is not None for line in self.lines)

    def with_lines(self, new: Sequence[NewLine]) -> Source:
        lines = list(self.lines)
        for line in sorted(new, key=lambda line: line.after_line)[::-1]:
            lines.insert(line.after_line, _Line(line.text.encode(self._encoding), line.cure))
        return Source(self.original, tuple(lines))

    def without(self, cures: Collection[int]) -> Source:
        return Source(self.original, tuple(line for line in self.lines if line.cure not in cures))

    def cure_at(self, number: int) -> int | None:
        return self.lines[number - 1].cure if 0 < number <= len(self.lines) else None

    def original_line(self, number: int) -> int:
        return number - sum(line.cure is not None for line in self.lines[:number])

    def patch(self, name: str) -> bytes:
        """As `patch -p0` and `git apply -p0` take it, in the file's own encoding."""
        label, before = os.fsencode(name), self.original.splitlines(keepends=True)
        lines = difflib.diff_bytes(difflib.unified_diff, before, self._ended_lines(), label, label)
        unended = b"\n\\ No newline at end of file\n"
        return b"".join(line if line.endswith((b"\n", b"\r")) else line + unended for line in lines)
