"""What a profile consists of. The field names are also those of its JSON form."""

from __future__ import annotations

import struct
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from pypto_pro import _core

COUNTERS: dict[str, str] = _core.counter_meanings()
PIPES = ("S", "V", "M", "MTE1", "MTE2", "MTE3", "FIX")  # in the core's order


@dataclass(frozen=True)
class Line:
    """What one line did on one pipe, summed over the cores of one side."""

    file: str
    line: int
    function: str
    side: str
    pipe: str
    busy_cycles: float
    waiting_cycles: float
    live_registers: int
    counters: dict[str, int]
    """Only those that are not 0."""


@dataclass(frozen=True)
class Pipe:
    """The mean over the cores of one side that did any work."""

    side: str
    pipe: str
    busy_cycles: float
    waiting_cycles: float


@dataclass(frozen=True)
class Core:
    side: str
    index: int
    end_cycles: float

    def __str__(self) -> str:
        return f"{self.side} core {self.index}"


@dataclass(frozen=True)
class Function:
    """A VF or SIMT function, at one place that calls it."""

    file: str
    line: int
    name: str
    kind: str
    calls: int
    live_registers: int
    register_budget: int
    live_masks: int
    mask_budget: int


@dataclass(frozen=True)
class Slot:
    file: str
    line: int
    name: str
    type: str
    address: int
    size: int
    uses: int


@dataclass(frozen=True)
class Buffer:
    name: str
    capacity: int
    used: int
    slots: list[Slot]


@dataclass(frozen=True)
class Advice:
    file: str
    line: int
    code: str
    message: str
    help: str
    share: float
    """Roughly how much of the launch's time is at stake."""


class Span(NamedTuple):
    """A stretch of one pipe's time, in cycles."""

    start: float
    end: float
    kind: str
    """`"work"`, `"wait"`, or a `"summary"` of commands that the timeline has no room for."""
    core: int
    """Its position in `cores`."""
    pipe: str
    line: int
    """Its position in `lines`."""
    awaited_core: int | None = None
    awaited_pipe: str | None = None
    commands: int | None = None
    busy_cycles: float | None = None


class PackedSpans:
    """The core's `TimeSpan` records, which are only unpacked if somebody looks."""

    _RECORD = struct.Struct("=dddqIhhBBB5x")

    def __init__(self, records: bytes) -> None:
        self._records = records

    def __len__(self) -> int:
        return len(self._records) // self._RECORD.size

    def __iter__(self) -> Iterator[Span]:
        for start, end, busy, commands, line, core, other, kind, pipe, other_pipe in self._RECORD.iter_unpack(
            self._records
        ):
            details = ((), (other, PIPES[other_pipe]), (None, None, commands, busy))[kind]
            yield Span(start, end, ("work", "wait", "summary")[kind], core, PIPES[pipe], line, *details)


@dataclass
class LaunchProfile:
    """One launch. Counts are exact; cycles and times are estimates."""

    name: str
    blocks: int
    completed: bool
    """False if the kernel faulted."""
    clock_mhz: float
    cycles: float
    bottleneck: str
    """A pipe's name, `"GM"`, `"L2"`, `"launch"` or `"dependencies"`."""
    verdict: str
    memory_busy_cycles: float
    l2_hit_rate: float
    cube_macs_per_cycle: float
    arguments: list[str] = field(repr=False)
    paths: dict[str, int] = field(repr=False)
    """The bytes that transfers moved, by names such as `"GM>UB"`."""
    lines: list[Line] = field(repr=False)
    pipes: list[Pipe] = field(repr=False)
    cores: list[Core] = field(repr=False)
    functions: list[Function] = field(repr=False)
    buffers: list[Buffer] = field(repr=False)
    advice: list[Advice] = field(repr=False)
    timeline: PackedSpans | list[Span] = field(repr=False)
    timeline_dropped: bool = False
    """Whether later launches needed the room of its timeline."""

    @classmethod
    def from_fields(cls, fields: dict[str, Any]) -> LaunchProfile:
        def records(key: str, kind: type) -> dict[str, Any]:
            return {key: [kind(**record) for record in fields[key]]}

        spans = fields["timeline"]
        converted: dict[str, Any] = (
            records("lines", Line)
            | records("pipes", Pipe)
            | records("cores", Core)
            | records("functions", Function)
            | records("advice", Advice)
            | {
                "buffers": [
                    Buffer(**buffer | {"slots": [Slot(**slot) for slot in buffer["slots"]]})
                    for buffer in fields["buffers"]
                ],
                "timeline": PackedSpans(spans)
                if isinstance(spans, bytes)
                else [Span(*span) for span in spans],
            }
        )
        return cls(**fields | converted)

    @property
    def device_time_us(self) -> float:
        """The estimated time on the device."""
        return self.microseconds(self.cycles)

    @property
    def summarised_commands(self) -> int:
        """How many commands the timeline shows only in summaries."""
        return sum(span.commands or 0 for span in self.timeline)

    def microseconds(self, cycles: float) -> float:
        return cycles / self.clock_mhz

    def counters(
        self, *, line: int | None = None, pipe: str | None = None, side: str | None = None
    ) -> dict[str, int]:
        """Every counter, summed over the launch or over what the keywords select."""
        return total(
            entry
            for entry in self.lines
            if line in (None, entry.line) and pipe in (None, entry.pipe) and side in (None, entry.side)
        )

    def utilisation(self, pipe: str, side: str = "vector") -> float:
        """The share of the launch for which the pipe is busy, on an average working core."""
        busy = sum(entry.busy_cycles for entry in self.pipes if (entry.pipe, entry.side) == (pipe, side))
        return busy / self.cycles if self.cycles else 0.0


def total(lines: Iterable[Line]) -> dict[str, int]:
    sums = Counter(dict.fromkeys(COUNTERS, 0))
    for line in lines:
        sums.update(line.counters)
    return dict(sums)


def size_text(count: float) -> str:
    for unit in ("B", "KiB", "MiB"):
        if count < 999.5:
            return f"{count:.3g} {unit}"
        count /= 1024
    return f"{count:.4g} GiB"


def remarks(counts: dict[str, int]) -> list[str]:
    """What stands out in the counts of a line or a launch."""
    found = []
    if counts["moved_bytes"]:
        found.append(size_text(counts["moved_bytes"]))
    elif in_ub := counts["ub_read_bytes"] + counts["ub_write_bytes"]:
        found.append(f"{size_text(in_ub)} of UB")
    if counts["bank_conflicts"]:
        found.append(f"{counts['bank_conflicts']:,} bank conflicts")
    if counts["active_lanes"] < counts["lanes"]:
        found.append(f"{counts['active_lanes'] / counts['lanes']:.0%} of lanes")
    if counts["divergent_branches"]:
        found.append(f"{counts['divergent_branches'] / counts['branches']:.0%} divergent")
    if counts["warp_gm_accesses"]:
        lines = f"{counts['warp_gm_lines'] / counts['warp_gm_accesses']:.3g}"
        found.append(f"{lines} GM line{'s' * (lines != '1')} a warp")
    return found
