"""What a profile consists of. The field names are also those of its JSON form."""

from __future__ import annotations

import functools
import struct
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import MISSING, dataclass, field, fields
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar

from pypto_pro import _core
from pypto_pro._dtypes import LanguageEnum

COUNTERS: dict[str, str] = _core.counter_meanings()
PIPES = ("S", "V", "M", "MTE1", "MTE2", "MTE3", "FIX")  # in the core's order
SIDES = ("vector", "cube")
SPAN_KINDS = ("work", "wait", "summary")

_Record = TypeVar("_Record")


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
    critical_cycles: float = 0.0
    """Its part of the critical path."""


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
class Change:
    file: str
    line: int
    code: str
    message: str
    help: str


@dataclass(frozen=True)
class Advice(Change):
    """One change, or several that pay only together. The place and the code are those of the first."""

    share: float
    """The saving, as a share of the launch's time."""
    saving_us: float | None = None
    """By how much the estimate falls once it is followed. A stored profile may lack it."""
    changes: list[Change] = field(default_factory=list, hash=False)


@dataclass(frozen=True)
class Step:
    """A command on the critical path, or with `commands` above 1 all the later ones of its line."""

    file: str
    line: int
    function: str
    pipe: str
    """`"S"` for the program's own work before the command."""
    core: int
    """Its position in `cores`."""
    start: float
    end: float
    cycles: float
    commands: int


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
    critical: bool | None = None
    """True if it lies on the critical path."""


class PackedSpans:
    """The core's `TimeSpan` records, which are only unpacked if somebody looks."""

    _RECORD = struct.Struct("=dddqIhhBBB?4x")

    def __init__(self, records: bytes) -> None:
        self._records = records

    def __len__(self) -> int:
        return len(self._records) // self._RECORD.size

    def __iter__(self) -> Iterator[Span]:
        for record in self._RECORD.iter_unpack(self._records):
            start, end, busy, commands, line, core, other, kind, pipe, other_pipe, critical = record
            details: Any = (
                (None, None, None, None, critical or None),
                (other, PIPES[other_pipe]),
                (None, None, commands, busy),
            )[kind]
            yield Span(start, end, SPAN_KINDS[kind], core, PIPES[pipe], line, *details)


def unpack_steps(records: bytes, lines: list[Line]) -> list[Step]:
    """The core's `CriticalStep` records."""
    return [
        Step(
            lines[at].file,
            lines[at].line,
            lines[at].function,
            PIPES[pipe],
            core,
            start,
            end,
            cycles,
            commands,
        )
        for start, end, cycles, commands, at, core, pipe in struct.iter_unpack("=dddqIhBx", records)
    ]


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
    timeline_dropped: bool
    """Whether later launches needed the room of its timeline."""
    critical_path: list[Step] = field(default_factory=list, repr=False)
    """The commands that decide the time, in order."""
    callers: list[Line] = field(default_factory=list, repr=False)
    """The lines that call a helper or a function, with all the cycles that are spent inside."""
    slowest_block: int = field(default=0, repr=False)
    constants: dict[str, str] = field(default_factory=dict, repr=False)
    """The Python values that the kernel was compiled with, as text."""
    variant: str = field(default="", repr=False)
    """The same for launches of the same code."""

    if not TYPE_CHECKING:

        def __getattr__(self, name: str) -> Any:
            if name not in vars(self).get("_deferred", ()):
                raise AttributeError(f"a LaunchProfile has no attribute {name!r}")
            return vars(self).setdefault(name, self._deferred[name]())

    def __getstate__(self) -> dict[str, Any]:
        return {known.name: getattr(self, known.name) for known in fields(self)}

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
        self, *, line: int | None = None, pipe: str | LanguageEnum | None = None, side: str | None = None
    ) -> dict[str, int]:
        """Every counter, summed over the launch or over what the keywords select."""
        pipe, side = _one_of(PIPES, pipe, "pipe"), _one_of(SIDES, side, "side")
        return total(
            entry
            for entry in self.lines
            if line in (None, entry.line) and pipe in (None, entry.pipe) and side in (None, entry.side)
        )

    def utilisation(self, pipe: str | LanguageEnum, side: str = "vector") -> float:
        """The share of the launch for which the pipe is busy, on an average working core."""
        wanted = _one_of(PIPES, pipe, "pipe"), _one_of(SIDES, side, "side")
        busy = sum(entry.busy_cycles for entry in self.pipes if (entry.pipe, entry.side) == wanted)
        return busy / self.cycles if self.cycles else 0.0


def defer(launch: LaunchProfile, name: str, work_out: Callable[[], Any]) -> None:
    """Leaves a field to be worked out when it is first read."""
    vars(launch).pop(name, None)
    vars(launch).setdefault("_deferred", {})[name] = work_out


@dataclass
class ProfileData:
    """The fields of a `Profile`, for the modules that present it."""

    part: str
    figures: dict[str, dict[str, Any]] = field(repr=False)
    launches: list[LaunchProfile] = field(default_factory=list)
    sources: dict[str, list[str]] = field(default_factory=dict, repr=False)
    """The lines of each file that holds kernel code. Those outside kernels and their helpers are blank."""
    tables: str = field(default="", repr=False)
    """A digest of the part's tables."""


def _one_of(names: tuple[str, ...], given: str | LanguageEnum | None, what: str) -> str | None:
    name = given.name if isinstance(given, LanguageEnum) else given
    if name is not None and name not in names:
        raise ValueError(f"the {what} must be one of {', '.join(names)}, not {given!r}")
    return name


@functools.cache
def _fields_of(kind: Any) -> list[tuple[str, bool]]:
    return [(known.name, known.default is known.default_factory is MISSING) for known in fields(kind)]


def _record(kind: type[_Record], given: dict[str, Any]) -> _Record:
    """Fields that a later release has added are left out, and those that an earlier one lacks get their defaults."""
    known = _fields_of(kind)  # type: ignore[arg-type]
    return kind(**{name: given[name] for name, is_needed in known if is_needed or name in given})


def launch_from_fields(given: dict[str, Any]) -> LaunchProfile:
    """From what the core reports, or from the JSON form."""
    kinds = {"lines": Line, "pipes": Pipe, "cores": Core, "functions": Function}
    parts: dict[str, Any] = {key: [_record(kind, item) for item in given[key]] for key, kind in kinds.items()}
    parts["callers"] = [_record(Line, item) for item in given.get("callers", ())]
    parts["critical_path"] = [_record(Step, item) for item in given.get("critical_path", ())]
    parts["advice"] = [
        _record(
            Advice, advice | {"changes": [_record(Change, change) for change in advice.get("changes", ())]}
        )
        for advice in given["advice"]
    ]
    parts["buffers"] = [
        _record(Buffer, buffer | {"slots": [_record(Slot, slot) for slot in buffer["slots"]]})
        for buffer in given["buffers"]
    ]
    spans = given["timeline"]
    parts["timeline"] = (
        PackedSpans(spans)
        if isinstance(spans, bytes)
        else [Span(*span[: len(Span._fields)]) for span in spans]
    )
    return _record(LaunchProfile, given | parts)


def source_of(line: Line | Step, sources: dict[str, list[str]]) -> str:
    lines = sources.get(line.file, [])
    return lines[line.line - 1].strip() if 0 < line.line <= len(lines) else ""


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
