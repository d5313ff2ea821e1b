"""The tools that are watching launches: the checker, the profiler, the debugger and recordings."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, TypeVar

from pypto_pro import _core
from pypto_pro._findings import Finding

if TYPE_CHECKING:
    from pypto_pro.runtime._streams import Stream


@dataclass(frozen=True)
class LaunchInfo:
    name: str
    executable: _core.Executable
    blocks: int
    arguments: Sequence[Any]
    """As the user passed them, in the order of the parameters."""
    findings: Sequence[Any]
    """About the arguments, in the core's form."""
    stream: Stream | None = None
    """None for the current one."""
    bound: _core.Arguments | None = None
    """The arguments as the core takes them."""


class Observer:
    def listener(self, launch: LaunchInfo) -> _core.Listener | None:
        """Makes the listener for a launch that is about to start, if it needs one."""
        raise NotImplementedError

    def finished(self, launch: LaunchInfo, listener: Any, fault: Finding | None) -> None:
        """Takes what the listener recorded. `KernelFault` is raised afterwards if there is a fault."""

    def allocated(self, storage: Any) -> None:
        """A storage on `npu` is new, and holds garbage."""

    def written(self, storage: Any, first: int, end: int) -> None:
        """Something other than a launch may write those bytes of a storage on `npu`."""


# For the whole process, so that launches from a script's own threads are seen too.
active: list[Observer] = []

_Observer = TypeVar("_Observer", bound=Observer)


def remove(observers: Sequence[Observer]) -> None:
    for observer in observers:
        if observer in active:  # in a forked child it may have left already
            active.remove(observer)


@contextlib.contextmanager
def observing(observer: _Observer) -> Iterator[_Observer]:
    active.append(observer)
    try:
        yield observer
    finally:
        remove([observer])
