"""Checking mode. The checks themselves are in src/check."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Iterator

from pypto_pro import _core, _observers
from pypto_pro._check import children
from pypto_pro._check.checker import Checker
from pypto_pro._check.report import Report


@contextlib.contextmanager
def checking(*, notes: bool = False, numerics: bool = False) -> Iterator[Report]:
    """Checks the launches inside the block. Nothing is raised unless a kernel cannot go on.

    `notes` adds remarks on portability and style. `numerics` also reports where a NaN or an infinity that
    reaches an output was made, and elements of outputs that were never written. What child processes find is
    added when the block ends.
    """
    with Checker(notes=notes, numerics=numerics).attached() as report:
        yield report


_INHERITED_SEED = "_PYPTO_PRO_SCHEDULE"


class Schedule(_observers.Observer):
    def __init__(self, seed: int) -> None:
        self.seed = seed % 2**64

    def listener(self, launch: _observers.LaunchInfo) -> _core.Listener:
        return _core.schedule_setter(self.seed)


@contextlib.contextmanager
def schedule(seed: int) -> Iterator[None]:
    """Runs pipes, cores and warps in another legal order, the same one for the same seed."""
    if not isinstance(seed, int):
        raise TypeError(f"the seed of a schedule must be an int, not {seed!r}")
    with _observers.observing(Schedule(seed)):
        yield


@contextlib.contextmanager
def schedule_with_children(seed: int) -> Iterator[None]:
    """As `schedule`, and child processes take it over in `inherit`."""
    os.environ[_INHERITED_SEED] = str(seed)
    try:
        with schedule(seed):
            yield
    finally:
        os.environ.pop(_INHERITED_SEED, None)


def inherit() -> None:
    """Takes over the schedule and the checks under which this process was started."""
    if seed := os.environ.get(_INHERITED_SEED):
        _observers.active.append(Schedule(int(seed)))
    for path, options in children.inherited().items():
        if os.path.exists(path):
            _observers.active.append(Checker.for_parent(path, options))
