"""The source that a profile holds: that of kernels and their helpers, and none of the script around them."""

from __future__ import annotations

import functools
import inspect
import re
import tokenize
from collections import defaultdict
from collections.abc import Iterable, Sequence

from pypto_pro._profile.results import LaunchProfile

_DEFINITION = re.compile(r"\s*def\s")


def named_lines(launches: Iterable[LaunchProfile]) -> dict[str, set[int]]:
    """The line numbers that the launches mention, by file."""
    numbers = defaultdict(set)
    for launch in launches:
        slots = [slot for buffer in launch.buffers for slot in buffer.slots]
        for places in (launch.lines, launch.functions, launch.callers, slots):
            for place in places:
                if place.line > 0:
                    numbers[place.file].add(place.line)
    return numbers


@functools.lru_cache(maxsize=256)
def _function_around(lines: tuple[str, ...], index: int) -> range:
    """The innermost one. Found by tokens, because an excerpt cannot be parsed."""
    for first in range(index, -1, -1):
        if not _DEFINITION.match(lines[first]):
            continue
        try:
            end = first + len(inspect.getblock([f"{line}\n" for line in lines[first:]]))
        except (tokenize.TokenError, SyntaxError):  # the word was in a string
            continue
        if end > index:
            while first > 0 and lines[first - 1].lstrip().startswith("@"):
                first -= 1
            return range(first, end)
    return range(index, index + 1)


def excerpt(lines: Sequence[str], numbers: Iterable[int]) -> list[str]:
    """The functions that hold those lines, in their places. All other lines are blank."""
    kept: set[int] = set()
    for number in sorted(numbers):
        if number - 1 not in kept and number <= len(lines):
            kept.update(_function_around(tuple(lines), number - 1))
    return [lines[index] if index in kept else "" for index in range(max(kept, default=-1) + 1)]
