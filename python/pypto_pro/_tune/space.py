"""Which candidates to try. Each is a tuple of positions, one in each domain."""

from __future__ import annotations

import itertools
import math
import random
from collections.abc import Generator, Iterator, Mapping, Sequence

Point = tuple[int, ...]


def _sample(sizes: Sequence[int]) -> Iterator[Point]:
    """Every other one leans towards the start of each domain, since large tiles seldom fit."""
    draws = random.Random(0)
    while True:
        yield tuple(draws.randrange(size) for size in sizes)
        yield tuple(draws.randrange(min(size, 1 << draws.randrange(size.bit_length() + 1))) for size in sizes)


def _along(best: Point, axis: int, size: int, times: Mapping[Point, float]) -> Generator[Point, None, Point]:
    """Halves the gaps on both sides of the best on one axis, and returns the best at the end."""
    low, high = -1, size
    while high - low > 2:
        at = best[axis]
        place = (low + at + 1) // 2 if at - low > high - at else (at + high) // 2
        point = (*best[:axis], place, *best[axis + 1 :])
        yield point
        if times[point] < times[best]:
            low, high, best = (low, at, point) if place < at else (at, high, point)
        else:
            low, high = (place, high) if place < at else (low, place)
    return best


def _search(sizes: Sequence[int], samples: int, times: Mapping[Point, float]) -> Iterator[Point]:
    """It may name a point again."""
    sample = _sample(sizes)
    started: set[Point] = set()
    while True:
        yield from itertools.islice(sample, samples)
        starts = [point for point, time in times.items() if time < math.inf and point not in started]
        if not starts:
            continue
        best = min(starts, key=times.__getitem__)
        while best not in started:
            started.add(best)
            for axis in sorted(range(len(sizes)), key=sizes.__getitem__):
                best = yield from _along(best, axis, sizes[axis], times)


def candidates(sizes: Sequence[int], most: int, times: Mapping[Point, float]) -> Iterator[Point]:
    """All of them if they are few enough. Otherwise a sample, and from its fastest one axis after another.

    The caller adds each one's time to `times` before it takes the next; one that fails is infinite.
    """
    if math.prod(sizes) <= most:
        return itertools.product(*map(range, sizes))
    return itertools.islice(
        (point for point in _search(sizes, most // 4 + 1, times) if point not in times), most
    )
