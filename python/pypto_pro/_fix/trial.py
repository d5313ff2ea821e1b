"""One run of the script with cures that no file holds yet. It has a process of its own, so runs share nothing."""

from __future__ import annotations

import importlib.util
import io
import itertools
import linecache
import os
import pickle
import subprocess
import sys
import tempfile
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from importlib.machinery import SourceFileLoader
from pathlib import Path
from types import CodeType

from pypto_pro import _core, _observers
from pypto_pro._check.checker import Checker
from pypto_pro._cli import script
from pypto_pro._findings import Finding, Location, location_from_core
from pypto_pro._fix.outline import Outline
from pypto_pro._fix.sources import NewLine, why_untouchable

# Of one variant of a kernel. Later launches are still checked; they only do not shape the cures.
_TRACES_KEPT = 8
_ENTRIES_KEPT = 8_000_000


@dataclass(frozen=True)
class Request:
    script: str
    args: Sequence[str]
    schedule: int | None
    contents: dict[str, bytes]
    """What the files are to hold, by their real paths."""


@dataclass(frozen=True)
class Cure:
    kernel: str
    race: tuple[Location, ...]
    orders_cores: bool
    """Its direction is inferred, and may change the values."""


@dataclass
class Outcome:
    status: int
    launches: int = 0
    findings: list[Finding] = field(default_factory=list)
    cures: list[Cure] = field(default_factory=list)
    """For the races that are left."""
    lines: dict[str, list[NewLine]] = field(default_factory=dict)
    why_unplanned: str = ""


def run(request: Request, timeout: float | None) -> Outcome:
    with tempfile.TemporaryDirectory(prefix="pypto-pro-fix-") as folder:
        asked, answered = Path(folder, "request"), Path(folder, "outcome")
        asked.write_bytes(pickle.dumps(request))
        program = f"import sys; sys.path[:] = sys.argv[3:]; import {__name__} as trial; trial.serve()"
        command = [sys.executable, "-c", program, str(asked), str(answered), *sys.path]
        try:
            nowhere = subprocess.DEVNULL
            status = subprocess.run(
                command, stdin=nowhere, stdout=nowhere, stderr=nowhere, timeout=timeout
            ).returncode
        except subprocess.TimeoutExpired:
            status = 1
        return pickle.loads(answered.read_bytes()) if answered.exists() else Outcome(status or 1)


class _TracingChecker(Checker):
    def __init__(self) -> None:
        super().__init__()
        self.traces: list[tuple[_core.Trace, _core.Executable]] = []  # a trace points into its kernel
        self.was_too_long = False
        self._counts: Counter[tuple[_core.Executable, bool]] = Counter()

    def listener(self, launch: _observers.LaunchInfo) -> _core.Listener:
        listener = super().listener(launch)
        listener.sync_log.is_for_cures = True
        return listener

    def finished(
        self, launch: _observers.LaunchInfo, listener: _core.Listener, fault: Finding | None
    ) -> None:
        super().finished(launch, listener, fault)
        trace = listener.sync_log.trace
        self.was_too_long |= trace.is_cut and trace.has_races
        kind = launch.executable, trace.has_races
        self._counts[kind] += 1
        is_first_racy = trace.has_races and self._counts[kind] == 1
        has_room = sum(kept.size for kept, _ in self.traces) < _ENTRIES_KEPT
        if is_first_racy or (has_room and self._counts[kind] <= _TRACES_KEPT):
            self.traces.append((trace, launch.executable))

    def plan(self, outcome: Outcome) -> None:
        traces = [trace for trace, _ in self.traces]
        if not any(trace.has_races for trace in traces):
            return
        outline = Outline()
        files = sorted({os.fsdecode(file) for trace in traces for file in trace.files()})
        for file in files:
            outline.add_file(file, may_change=not why_untouchable(file))
        cures, lines = outline.core.plan(traces)
        outcome.cures = [
            Cure(kernel, tuple(map(location_from_core, race)), rest) for kernel, race, rest in cures
        ]
        text = "".join(line for file in files for line in linecache.getlines(file))
        free_names = (name for count in itertools.count(1) if (name := f"slot_{count}") not in text)
        turns: dict[int, str] = defaultdict(lambda: next(free_names))
        # Where suites end together, the lines of the innermost come first.
        for cure, number, insertion, side in sorted(
            lines, key=lambda line: -len(outline.gap(line[1]).indent)
        ):
            gap, turn = outline.gap(number), turns[cure] if insertion.ids > 1 else ""
            new = outcome.lines.setdefault(os.path.realpath(gap.file), [])
            new += (NewLine(gap.after_line, text, cure) for text in gap.lines(insertion, turn, side))


def _show_as(file: str, content: bytes) -> None:
    """To the frontend, which reads kernels through `linecache`."""
    lines = io.StringIO(importlib.util.decode_source(content)).readlines()
    linecache.cache[file] = (len(content), None, lines, file)


def _import_from(contents: dict[str, bytes]) -> None:
    from_disk = SourceFileLoader.get_code

    def get_code(self: SourceFileLoader, fullname: str) -> CodeType | None:
        content = contents.get(os.path.realpath(self.path))
        if content is None:
            return from_disk(self, fullname)
        _show_as(self.path, content)
        return self.source_to_code(content, self.path)

    SourceFileLoader.get_code = get_code  # type: ignore[assignment]


def serve() -> None:
    asked, answered = map(Path, sys.argv[1:3])
    request: Request = pickle.loads(asked.read_bytes())
    _import_from(request.contents)
    source = request.contents.get(os.path.realpath(request.script))
    if source is not None:
        _show_as(os.path.abspath(request.script), source)
    checker, process = _TracingChecker(), os.getpid()
    with _observers.observing(checker), script.scheduled(request.schedule):
        status = script.run_script(request.script, request.args, source)
    if os.getpid() != process:  # the script has forked
        sys.exit(status)
    outcome = Outcome(status, checker.report.launches, checker.report.findings)
    if checker.was_too_long:
        outcome.why_unplanned = "the launch is too long to plan for; try a smaller shape"
    try:
        checker.plan(outcome)
    except Exception as error:  # nobody reads this process's traceback
        outcome.cures, outcome.why_unplanned = [], f"planning failed with {error!r}"
    answered.write_bytes(pickle.dumps(outcome))
