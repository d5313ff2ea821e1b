"""Writes a profile as JSON, as a Chrome trace and as CSV."""

from __future__ import annotations

import bisect
import csv
import dataclasses
import io
import json
import operator
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, NamedTuple

from pypto_pro._profile.results import LaunchProfile, ProfileData, Span, source_of

FORMAT = "pypto-pro-profile"
VERSION = 1
DISCLAIMER = "Counts are exact. Cycles and times are estimates from a model, not measurements."


def _plain(value: Any) -> Any:
    if dataclasses.is_dataclass(value):
        return {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    return [_trimmed(span) for span in value]


def _trimmed(span: Span) -> list[Any]:
    items = [round(item, 2) if isinstance(item, float) else item for item in span]
    while items[-1] is None:
        items.pop()
    return items


def dumps(document: Any) -> str:
    """ASCII only, so that a file name that is no valid text survives too."""
    return json.dumps(document, default=_plain, separators=(",", ":"), allow_nan=False)


def launch_document(launch: LaunchProfile) -> dict[str, Any]:
    return {"device_time_us": launch.device_time_us, **_plain(launch), "timeline": _plain(launch.timeline)}


def to_json(profile: ProfileData) -> str:
    launches = [launch_document(launch) for launch in profile.launches]
    return dumps(
        {"format": FORMAT, "version": VERSION, "note": DISCLAIMER, **_plain(profile), "launches": launches}
    )


def start_times(launches: Sequence[LaunchProfile]) -> Iterator[float]:
    """In microseconds, with the launches back to back."""
    start = 0.0
    for launch in launches:
        yield start
        start += launch.device_time_us


class _Slice(NamedTuple):
    track: dict[str, int]
    start: int
    """In nanoseconds."""
    end: int


_start = operator.attrgetter("start")


def _has_inside(piece: _Slice) -> bool:
    return piece.end - piece.start >= 2


class _Trace:
    """A process for each core and a thread for each pipe, with a flow along each wait."""

    def __init__(self, profile: ProfileData) -> None:
        self.events: list[dict[str, Any]] = []
        self._profile = profile
        self._tracks: dict[tuple[str, str], dict[str, int]] = {}
        self._processes: dict[str, int] = {}

    def _track(self, process: str, thread: str) -> dict[str, int]:
        if process not in self._processes:
            pid = self._processes[process] = len(self._processes) + 1
            self.events.append({"ph": "M", "name": "process_name", "pid": pid, "args": {"name": process}})
        if (process, thread) not in self._tracks:
            track = {"pid": self._processes[process], "tid": len(self._tracks) + 1}
            self._tracks[process, thread] = track
            self.events.append({"ph": "M", "name": "thread_name", **track, "args": {"name": thread}})
        return self._tracks[process, thread]

    def _add_slice(
        self, track: dict[str, int], kind: str, name: str, start: float, end: float, **details: Any
    ) -> _Slice:
        # Rounded alike, so that neighbours touch and never overlap.
        made = _Slice(track, round(1000 * start), round(1000 * end))
        times = {"ts": made.start / 1000, "dur": (made.end - made.start) / 1000}
        self.events.append({"ph": "X", "cat": kind, "name": name, **track, **times, "args": details})
        return made

    def add_launch(self, launch: LaunchProfile, origin: float) -> None:
        def time(cycles: float) -> float:
            return origin + launch.microseconds(cycles)

        self._add_slice(
            self._track("estimated launches", "kernels"),
            "launch",
            launch.name,
            origin,
            time(launch.cycles),
            bottleneck=launch.verdict,
            summarised_commands=launch.summarised_commands,
            timeline_dropped=launch.timeline_dropped,
        )
        spans = list(launch.timeline)
        works: dict[tuple[int | None, str | None], list[_Slice]] = {}
        slices = []
        for span in spans:
            line = launch.lines[span.line]
            track = self._track(str(launch.cores[span.core]), span.pipe)
            name = {
                "work": source_of(line, self._profile.sources) or line.function,
                "wait": f"waits for {span.awaited_pipe}",
                "summary": f"{span.commands} commands",
            }[span.kind]
            details = {"line": f"{line.file}:{line.line}"} | ({"critical": True} if span.critical else {})
            slices.append(
                self._add_slice(track, span.kind, name, time(span.start), time(span.end), **details)
            )
            if span.kind != "wait":
                works.setdefault((span.core, span.pipe), []).append(slices[-1])
        for span, wait in zip(spans, slices, strict=True):
            if span.kind == "wait":
                awaited = works.get((span.awaited_core, span.awaited_pipe), [])
                self._add_flow(awaited, wait, works.get((span.core, span.pipe), []))
        self._add_critical_path(launch, time)

    def _add_flow(self, awaited: list[_Slice], wait: _Slice, own: list[_Slice]) -> None:
        """From the last work that was awaited to the first that may then start, or else to the wait.

        Perfetto drops an arrow that lies on a slice's edge, so both ends lie a nanosecond inside.
        """
        before = bisect.bisect_left(awaited, wait.end - 1, key=_start)
        after = bisect.bisect_left(own, wait.end, key=_start)
        source = next(filter(_has_inside, reversed(awaited[max(before - 4, 0) : before])), None)
        ends = [(work, work.start + 1) for work in own[after : after + 1]] + [(wait, wait.end - 1)]
        target = next((end for end in ends if _has_inside(end[0])), None)
        if source is None or target is None:
            return
        flow = {"cat": "sync", "name": "sync", "id": len(self.events), "bp": "e"}
        self.events.append({"ph": "s", **flow, **source.track, "ts": (source.start + 1) / 1000})
        self.events.append({"ph": "f", **flow, **target[0].track, "ts": target[1] / 1000})

    def _add_critical_path(self, launch: LaunchProfile, time: Callable[[float], float]) -> None:
        for step in launch.critical_path:
            if step.commands > 1:
                break
            name = (
                "scalar code" if step.pipe == "S" else source_of(step, self._profile.sources) or step.function
            )
            self._add_slice(
                self._track("estimated launches", "critical path"),
                "critical",
                f"{step.pipe}: {name}",
                time(step.start),
                time(step.end),
                line=f"{step.file}:{step.line}",
                core=str(launch.cores[step.core]),
            )


def trace_events(profile: ProfileData) -> list[dict[str, Any]]:
    trace = _Trace(profile)
    for launch, origin in zip(profile.launches, start_times(profile.launches), strict=True):
        trace.add_launch(launch, origin)
    return trace.events


def to_trace(profile: ProfileData) -> str:
    about = {"format": f"{FORMAT}-trace", "version": VERSION, "part": profile.part, "note": DISCLAIMER}
    return dumps({"traceEvents": trace_events(profile), "displayTimeUnit": "ns", "otherData": about})


def to_csv(rows: Iterable[Sequence[Any]]) -> str:
    """A quote goes before any text that a spreadsheet would take for a formula."""

    def cell(value: Any) -> Any:
        is_formula = isinstance(value, str) and (
            value.lstrip()[:1] in tuple("=+-@") or value[:1] in tuple("\t\r")
        )
        return f"'{value}" if is_formula else value

    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(map(cell, row) for row in rows)
    return text.getvalue()
