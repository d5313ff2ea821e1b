"""`stream-race`: launches on different streams that touch the same bytes, with no wait between them."""

from __future__ import annotations

import sys
import weakref
from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from pypto_pro import _core, _locking
from pypto_pro._check.garbage import owner_of
from pypto_pro._findings import Finding, location_from_core
from pypto_pro._observers import LaunchInfo
from pypto_pro.runtime import _streams
from pypto_pro.runtime._streams import Stream

_LAUNCHES_KEPT = 256  # for each stream


@dataclass(frozen=True)
class _Launch:
    name: str
    executable: _core.Executable
    stream: Stream
    number: int
    traffic: _core.Traffic
    owners: list[weakref.ref[Any] | None]
    """Of each argument's memory, whose addresses mean nothing once it is freed."""

    def still_owns(self, parameter: int) -> bool:
        owner = self.owners[parameter]
        return owner is not None and owner() is not None


def _name_of(stream: Stream) -> str:
    is_default = stream is _streams.default_stream(stream.device_index)
    return "the default stream" if is_default else f"stream {stream.stream_id}"


def _races(later: _Launch, earlier: _Launch) -> Iterator[Finding]:
    for own, other in later.traffic.clashes(later.executable, earlier.traffic, earlier.executable):
        if not earlier.still_owns(other[0]):
            continue
        labels = [
            f"{'written' if writes else 'read'} by `{launch.name}` on {_name_of(launch.stream)}"
            for launch, (_, _, _, writes) in ((later, own), (earlier, other))
        ]
        yield Finding(
            "stream-race",
            "error",
            f"{own[1]} may be {labels[0]} while still being {labels[1]}",
            "before the second launch, let its stream wait for that of the first: second.wait_stream(first)",
            (location_from_core(own[2], labels[0]), location_from_core(other[2], labels[1])),
        )


class StreamRaces:
    """Remembers the launches that the host has not waited for."""

    def __init__(self) -> None:
        self._pending: dict[Stream, deque[_Launch]] = {}

    def has_pending(self) -> bool:
        return bool(self._pending)

    @staticmethod
    def prepare(log: _core.SyncLog) -> None:
        if "torch" in sys.modules:  # only it makes streams
            log.keep_traffic(_streams.has_side_streams())

    def launched(self, launch: LaunchInfo, log: _core.SyncLog) -> list[Finding]:
        if log.traffic is None:
            return []
        stream = launch.stream or _streams.current_stream()
        owners = [
            None if (owner := owner_of(value)) is None else weakref.ref(owner) for value in launch.arguments
        ]
        with _locking.lock:
            new = _Launch(launch.name, launch.executable, stream, stream._count_launch(), log.traffic, owners)
            found = []
            for other, launches in list(self._pending.items()):
                while launches and _streams.host_has_seen(other, launches[0].number):
                    launches.popleft()
                if not launches:
                    del self._pending[other]
                elif other is not stream:
                    unordered = (old for old in launches if not stream._follows(other, old.number))
                    found += [race for old in unordered for race in _races(new, old)]
            self._pending.setdefault(stream, deque(maxlen=_LAUNCHES_KEPT)).append(new)
        return found
