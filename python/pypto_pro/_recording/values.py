"""What `values` returns."""

from __future__ import annotations

import operator
import os
from typing import Any, NamedTuple

from pypto_pro import _core
from pypto_pro._debug.values import array_from_core
from pypto_pro._recording import text
from pypto_pro._recording.arrays import Array
from pypto_pro._text import short_path


class Occasion(NamedTuple):
    launch: int
    """From 0."""
    side: str
    core: int
    counters: dict[str, int]
    """Of the loops round the line; in a SIMT function, as the first of the threads has them."""
    threads: tuple[int, ...]
    """In a SIMT function, those that the array's elements belong to."""


class Values(list[Array]):
    """An array for each run of a line: by launch, then by core, then in time; within a SIMT call, by warp."""

    occasions: list[Occasion]
    """Who computed each."""


def _is_named(path: str, name: str) -> bool:
    return path in (name, os.path.abspath(name)) or path.endswith(os.sep + name)


def of_line(core: _core.Recording, line: Any, file: Any) -> Values:
    if hasattr(line, "line"):
        line, file = line.line, line.file
    try:
        number = operator.index(line)
    except TypeError:
        raise TypeError(f"expected a line number, not {line!r}") from None
    lines: list[text.Line] = core.lines()
    files = [path for path in dict.fromkeys(path for path, _ in lines) if path]
    chosen = [path for path in files if file is None or _is_named(path, os.fspath(file))]
    if not chosen:
        raise ValueError(
            f"the recorded kernels have no code in {file}, only in {', '.join(map(short_path, files))}"
        )
    runs = {own: core.values(i) for i, own in enumerate(lines) if own[1] == number and own[0] in chosen}
    if not runs:
        raise ValueError(
            f"line {number} never ran: the recorded kernels have no run-time code on that line of "
            f"{' or '.join(map(short_path, chosen))}. It may be folded at compile time, or its result unused"
        )
    ran = {own: found for own, found in runs.items() if found is not None}
    if not ran:
        raise ValueError(f"line {number} never ran in the recorded launches: {text.quoted(next(iter(runs)))}")
    if len(ran) > 1:
        raise ValueError(
            f"line {number} ran in {' and in '.join(short_path(path) for path, _ in ran)}; say which with file="
        )
    ((own, found),) = ran.items()
    if not found:
        raise ValueError(
            f"line {number} ran, but computed and stored no numbers of its own: {text.quoted(own)}"
        )
    values = Values(array_from_core(*each[:3]).copy() for each in found)
    values.occasions = [Occasion(*each[3]) for each in found]
    return values
