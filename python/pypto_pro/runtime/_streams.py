"""Streams, events and the selected device. Launches ask for the current stream, so torch is imported late."""

from __future__ import annotations

import itertools
import sys
import threading
import time
from typing import Any

from pypto_pro._errors import InvalidVal
from pypto_pro.runtime import _failures
from pypto_pro.runtime._graph_recording import GraphRecording, Task

# Launches end before they return, but the checker judges the order that the device would guarantee.
_Progress = dict[int, int]
"""For each stream's id, how many of its checked launches are known to have ended."""
_launched: _Progress = {}
_seen_by_host: _Progress = {}


def _learn(known: _Progress, more: _Progress) -> None:
    for stream_id, count in list(more.items()):
        known[stream_id] = max(known.get(stream_id, 0), count)


def host_has_seen(stream: Stream, launch: int) -> bool:
    return launch <= _seen_by_host.get(stream.stream_id, 0)


def wait_for_device() -> None:
    _learn(_seen_by_host, _launched)
    _failures.raise_pending()


unawaited: dict[Any, None] = {}
"""The collectives and transfers that are still running or have failed, and whose `wait` nobody has called."""


def has_side_streams() -> bool:
    return Stream._latest_id > len(_default_streams)


class Event:
    """A point in time on the host's clock: it measures this simulation, not a device."""

    def __init__(
        self, enable_timing: bool = False, blocking: bool = False, interprocess: bool = False
    ) -> None:
        self._seconds: float | None = None
        self._after: _Progress = {}

    def record(self, stream: Stream | None = None) -> None:
        self._seconds = time.perf_counter()
        self._after = dict((stream or current_stream())._after)

    def wait(self, stream: Stream | None = None) -> None:
        (stream or current_stream()).wait_event(self)

    def synchronize(self) -> None:
        self.query()
        _failures.raise_pending()

    def query(self) -> bool:
        _learn(_seen_by_host, self._after)
        return True

    def elapsed_time(self, end_event: Event) -> float:
        """Milliseconds from this event to `end_event`."""
        if self._seconds is None or end_event._seconds is None:
            raise RuntimeError("both events must be recorded before the time between them is asked for")
        return (end_event._seconds - self._seconds) * 1e3


class Stream:
    """A queue of launches. Each launch finishes before it returns, so there is never anything to wait for."""

    _ids = itertools.count(1)
    _latest_id = 0

    def __init__(self, device: object = None, priority: int = 0, **options: object) -> None:
        self.device_index = device_index(device)
        self.priority = priority
        self.stream_id = self.npu_stream = Stream._latest_id = next(Stream._ids)
        self._after: _Progress = {}  # what its next launch follows
        self._outer_streams: list[Stream | None] = []

    @property
    def device(self) -> Any:
        import torch

        return torch.device("npu", self.device_index)

    def synchronize(self) -> None:
        self.query()
        _failures.raise_pending()

    def query(self) -> bool:
        _learn(_seen_by_host, self._after)
        return True

    def wait_stream(self, stream: Stream) -> None:
        _learn(self._after, checked_stream(stream)._after)

    def wait_event(self, event: object) -> None:
        if isinstance(event, Event):
            _learn(self._after, event._after)

    def _count_launch(self) -> int:
        number = self._after[self.stream_id] = _launched[self.stream_id] = (
            _launched.get(self.stream_id, 0) + 1
        )
        return number

    def _follows(self, other: Stream, launch: int) -> bool:
        return launch <= self._after.get(other.stream_id, 0)

    def record_event(self, event: Event | None = None) -> Event:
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
    capture: GraphRecording | None = None  # of the graph that is being captured


selected = _Selection()
_default_streams: dict[int, Stream] = {}


def submit(task: Task) -> None:
    """Runs work of the device now, or records it if this thread is capturing a graph."""
    if selected.capture is None:
        task()
    else:
        selected.capture.tasks.append(task)


def note_use(tensor: Any) -> None:
    """Tells the graph that is being captured, if any, of a torch tensor that its work reads or writes."""
    if selected.capture is not None:
        selected.capture.use(tensor)


def checked_stream(stream: object) -> Stream:
    if not isinstance(stream, Stream):
        raise TypeError(f"expected a torch.npu.Stream, not {type(stream).__name__}")
    return stream


def is_npu(device: object) -> bool:
    """Whether it is a string or a `torch.device` that names ours."""
    torch_device = getattr(sys.modules.get("torch"), "device", str)
    return isinstance(device, (str, torch_device)) and str(device).partition(":")[0] == "npu"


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
