"""Takes a copy of each launch's arguments before it starts."""

from __future__ import annotations

import contextlib
import numbers
from typing import Any

from pypto_pro import _core, _observers
from pypto_pro._check import Schedule

DEFAULT_LIMIT = 4 << 30

Layout = tuple[tuple[int, ...], tuple[int, ...], int]
"""A shape, strides in bytes, and the bytes of an item."""


def layout_of(array: Any) -> Layout | None:
    if hasattr(array, "element_size"):
        size = array.element_size()
        return tuple(array.shape), tuple(size * stride for stride in array.stride()), size
    if hasattr(array, "__dlpack__") and not hasattr(array, "itemsize"):
        import numpy as np

        try:
            array = np.from_dlpack(array)
        except (BufferError, RuntimeError):  # of a dtype that NumPy lacks
            return None
    return (array.shape, array.strides, array.itemsize) if hasattr(array, "strides") else None


def _as_written(scalar: Any) -> float | None:
    """An int may be too large for a float, and is then no float parameter's."""
    with contextlib.suppress(OverflowError):
        return float(scalar) if isinstance(scalar, numbers.Real) else None
    return None


class Recorder(_observers.Observer):
    def __init__(self, limit: int) -> None:
        self.core = _core.Recording(limit)
        self.launches: list[_observers.LaunchInfo] = []
        """They keep the arrays alive, so that no later one has the same address."""

    @property
    def names(self) -> list[str]:
        return list(dict.fromkeys(launch.name for launch in self.launches))

    def listener(self, launch: _observers.LaunchInfo) -> _core.Listener | None:
        seeds = [each.seed for each in _observers.active if isinstance(each, Schedule)]
        depends_on_order = self.core.add(
            launch.executable,
            launch.bound,
            launch.blocks,
            [layout_of(given) for given in launch.arguments],
            [_as_written(given) for given in launch.arguments],
            seeds[-1] if seeds else None,
        )
        self.launches.append(launch)
        # Any listener makes it run in the order that its replays will.
        return _core.plain_listener() if depends_on_order else None
