"""Tells a running coverage.py of the lines and branches that launches take, which Python itself never runs.

Its public `get_data` would also search the source folders for files that never ran, and warn of modules that are not imported yet. So this
writes through its collector, as its own tracers do.
"""

from __future__ import annotations

import sys
import weakref
from typing import Any

from pypto_pro import _core, _locking
from pypto_pro._findings import Finding
from pypto_pro._observers import LaunchInfo, Observer
from pypto_pro._reach.paths import Events, Paths


class _Recorder(Observer):
    """For one variant, in one context of one measurement."""

    def __init__(self, collector: Any, executable: _core.Executable) -> None:
        self._collector = weakref.ref(collector)
        self._context = collector.covdata._current_context
        verdicts = {
            file: collector.should_trace(file, None) for file in {file for file, _, _ in executable.lines()}
        }
        self.names = {
            file: collector.file_mapper(verdict.source_filename)
            for file, verdict in verdicts.items()
            if verdict.trace
        }
        self._tally = _core.Tally(executable)
        self._told: Events | None = None

    def serves(self, collector: Any) -> bool:
        return bool(self._context == collector.covdata._current_context) and self._collector() is collector

    def listener(self, launch: LaunchInfo) -> _core.Listener:
        return self._tally.listener()

    def finished(self, launch: LaunchInfo, listener: _core.Listener, fault: Finding | None) -> None:
        collector, events = self._collector(), self._tally.events()
        if collector is None or events == self._told:
            return
        self._told, paths = events, Paths()
        paths.add(launch.executable, events)
        arcs = {self.names[file]: arcs for file, arcs in paths.arcs.items() if file in self.names}
        with _locking.lock:
            if collector.branch:
                collector.covdata.add_arcs(arcs)
            else:
                collector.covdata.add_lines({file: {to for _, to in arcs[file] if to > 0} for file in arcs})


_recorders: dict[_core.Executable, _Recorder] = {}


def observers(executable: _core.Executable) -> tuple[Observer, ...]:
    """None unless one of the kernel's files is being measured."""
    measurement = getattr(sys.modules.get("coverage"), "Coverage", None)
    running = measurement and measurement.current()
    if not running:
        _recorders.clear()
        return ()
    collector: Any = running._collector
    recorder = _recorders.get(executable)
    if recorder is None or not recorder.serves(collector):
        recorder = _recorders[executable] = _Recorder(collector, executable)
    return (recorder,) if recorder.names else ()
