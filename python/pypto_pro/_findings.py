"""What a launch can have to say about a kernel's lines."""

from __future__ import annotations

import linecache
import unicodedata
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

from pypto_pro._text import printable, printable_lines


@dataclass(frozen=True)
class Location:
    """A place in a kernel's source."""

    file: str
    line: int
    column: int = 0
    function: str = ""
    label: str = ""
    """What happened there."""
    callers: tuple[Location, ...] = ()
    """The helper calls that led there, innermost first."""

    def __str__(self) -> str:
        return f"{self.file}:{self.line}"

    @property
    def source(self) -> str:
        return linecache.getline(self.file, self.line).rstrip()


@dataclass(frozen=True)
class Finding:
    """A mistake in a kernel, or a remark on it."""

    code: str
    severity: str
    """`"error"`, `"warning"` or `"note"`."""
    message: str
    help: str
    locations: tuple[Location, ...]
    count: int = 1
    """How many occurrences it stands for."""
    kind: str = ""
    """What the vendor's sanitizer calls it, such as `"GM_OUT_OF_BOUNDS"`, if that looks for it."""
    axis: int | None = None
    """The one that a SIMT thread's index has left."""

    def __str__(self) -> str:
        lines = [f"{self.severity}[{self.code}]: {self.message}"]
        for location in self.locations:
            lines += excerpt(location)
        if self.help:
            lines.append(f"  help: {self.help}")
        return printable_lines("\n".join(lines))


class KernelFault(RuntimeError):
    """A kernel could not go on. `findings` says why; the next launch is not affected."""

    __module__ = "pypto_pro"

    def __init__(self, findings: Iterable[Finding]) -> None:
        self.findings = list(findings)
        super().__init__("\n".join(map(str, self.findings)))

    def __reduce__(self) -> tuple[Any, ...]:
        return KernelFault, (self.findings,)


def location_from_core(frames: Sequence[tuple[str, int, int, str]], label: str = "") -> Location:
    if not frames:
        return Location("<unknown>", 0, label=label)
    return Location(*frames[0], label, tuple(Location(*frame) for frame in frames[1:]))


def finding_from_core(fields: tuple[Any, ...]) -> Finding:
    code, severity, message, help_text, parties, count, kind, axis, _ = fields
    locations = tuple(location_from_core(frames, label) for label, frames, _ in parties)
    return Finding(code, severity, message, help_text, locations, count, kind, axis if axis >= 0 else None)


def variant_of(fields: tuple[Any, ...]) -> int:
    """Tells apart the core's findings of one code on the same lines."""
    return int(fields[-1])


def thread_of(fields: tuple[Any, ...]) -> int | None:
    """The SIMT thread that the core's finding blames first."""
    threads = [thread for _, _, thread in fields[4]]
    return threads[0] if threads and threads[0] >= 0 else None


def excerpt(location: Location) -> list[str]:
    """The place, its line of source with a caret, and the calls that led to it."""
    lines = [f"  {location}" + (f"  ({location.label})" if location.label else "")]
    if source := location.source:
        before = printable(source[: max(location.column - 1, 0)].lstrip())
        indent = sum(2 if unicodedata.east_asian_width(letter) in "WF" else 1 for letter in before)
        lines += [f"    {source.strip()}", f"    {' ' * indent}^"]
    lines += [f"  called from {caller} in {caller.function}" for caller in location.callers]
    return list(map(printable, lines))
