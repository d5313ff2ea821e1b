"""Streams, the selected device, and how many cores a launch may use.

Every launch comes through `block_limit`, so this module stays free of torch.
"""

from __future__ import annotations

import contextlib
import itertools
import threading
from collections.abc import Iterator
from typing import Any, NamedTuple

from pypto_pro._errors import InvalidType, InvalidVal
from pypto_pro.runtime.platform import get_platform_info

_has_limits = False  # until a script sets one, launches need not look for any


class CoreLimit(NamedTuple):
    """Counts of cores; `None` leaves the choice to the next level out."""

    cube: int | None = None
    vector: int | None = None

    @staticmethod
    def of(cube: object, vector: object) -> CoreLimit:
        """Checks counts given by a script, in which -1 means that there is no limit."""

        def count(kind: str, given: object) -> int | None:
            if not isinstance(given, int) or isinstance(given, bool):
                raise InvalidType(f"the limit of {kind} cores must be an int, not {type(given).__name__}")
            if given < 1 and given != -1:
                raise InvalidVal(f"the limit of {kind} cores must be at least 1, or -1 for none, not {given}")
            return None if given == -1 else given

        global _has_limits
        _has_limits = True
        return CoreLimit(count("Cube", cube), count("Vector", vector))

    def within(self, outer: CoreLimit | None) -> CoreLimit:
        return self if outer is None else CoreLimit(self.cube or outer.cube, self.vector or outer.vector)


class Stream:
    """A queue of launches. Each launch finishes before it returns, so there is never anything to wait for."""

    _ids = itertools.count(1)

    def __init__(self, device: object = None, priority: int = 0) -> None:
        self.device_index = device_index(device)
        self.priority = priority
        self.stream_id = self.npu_stream = next(Stream._ids)
        self.limit: CoreLimit | None = None
        self._outer_streams: list[Stream | None] = []

    @property
    def device(self) -> Any:
        import torch

        return torch.device("npu", self.device_index)

    def synchronize(self) -> None:
        pass

    def query(self) -> bool:
        return True

    def wait_stream(self, stream: Stream) -> None:
        pass

    def wait_event(self, event: object) -> None:
        pass

    def record_event(self, event: Any = None) -> Any:
        from pypto_pro._npu.device_module import Event

        event = event or Event()
        event.record(self)
        return event

    def __enter__(self) -> Stream:
        self._outer_streams.append(selected.stream)
        selected.stream = self
        return self

    def __exit__(self, *exception: object) -> None:
        selected.stream = self._outer_streams.pop()

    def __repr__(self) -> str:
        return f"<torch.npu.Stream device=npu:{self.device_index} stream_id={self.stream_id}>"


class _Selection(threading.local):
    device = 0
    stream: Stream | None = None  # None for the device's default stream
    scopes: tuple[tuple[Stream | None, CoreLimit], ...] = ()  # outermost first


selected = _Selection()
device_limits: dict[int, CoreLimit] = {}
_default_streams: dict[int, Stream] = {}


def device_index(device: object) -> int:
    """The index in an int, a string or a `torch.device`; without one, the selected device's."""
    if device is None:
        return selected.device
    if isinstance(device, int):
        return device if device >= 0 else selected.device
    kind, colon, index = str(device).partition(":")
    if kind != "npu" or (colon and not index.isdecimal()):
        raise InvalidVal(f"expected an npu device such as 0 or 'npu:0', not {device!r}")
    return int(index) if index else selected.device


def default_stream(device: object = None) -> Stream:
    """The stream that a device uses until another is selected."""
    index = device_index(device)
    return _default_streams.get(index) or _default_streams.setdefault(index, Stream(index))


def current_stream(device: object = None) -> Stream:
    """The stream of launches that name none."""
    stream = selected.stream
    if stream is not None and (device is None or stream.device_index == device_index(device)):
        return stream
    return default_stream(device)


@contextlib.contextmanager
def limit_core_num(
    op_aicore_num: int, op_vectorcore_num: int, stream: Stream | None = None
) -> Iterator[None]:
    """Limits the Cube and Vector cores of the launches inside; with `stream`, only of those on it."""
    outer = selected.scopes
    selected.scopes = (*outer, (stream, CoreLimit.of(op_aicore_num, op_vectorcore_num)))
    try:
        yield
    finally:
        selected.scopes = outer


def core_counts(stream: Stream | None) -> tuple[int, int]:
    """The Cube and Vector cores in effect: the innermost of scope, stream, device and platform."""
    platform = get_platform_info()
    cube, vector = platform.cube_core_num, platform.vector_core_num
    if not _has_limits:
        return cube, vector
    stream = stream or current_stream()
    limit = (stream.limit or CoreLimit()).within(device_limits.get(stream.device_index))
    for only, scope in selected.scopes:
        if only is None or only is stream:
            limit = scope.within(limit)
    return min(limit.cube or cube, cube), min(limit.vector or vector, vector)


def block_limit(has_cube: bool, has_vector: bool, stream: object) -> int:
    """The most blocks that a kernel with these kinds of code may run on `stream`."""
    if stream is not None and not isinstance(stream, Stream):
        raise InvalidType(f"the stream must be None or a torch.npu.Stream, not {type(stream).__name__}")
    cube, vector = core_counts(stream)
    if not has_cube:
        return vector
    if not has_vector:
        return cube
    if vector < 2:
        raise InvalidVal("a block of a mixed kernel needs 2 Vector cores, but the limit in effect is 1")
    return min(cube, vector // 2)
