"""Decides whether a launch really stops, and lets it go on."""

from __future__ import annotations

import contextlib
import itertools
import os
import signal
import sys
import threading
from collections.abc import Callable, Iterator, Sequence

from pypto_pro import _core, _observers
from pypto_pro._debug.breakpoints import Breakpoint, Watchpoint
from pypto_pro._debug.scopes import Scopes
from pypto_pro._debug.target import Target
from pypto_pro._findings import Finding
from pypto_pro._frontend import compiler
from pypto_pro._recording.recorder import DEFAULT_LIMIT, Recorder

ANY_DEPTH = 2**30


class Session(_observers.Observer):
    def __init__(self, *files: str, stops_at_once: bool = True) -> None:
        self.breakpoints: dict[int, Breakpoint] = {}
        self.numbers = itertools.count(1)
        self.files = list(files)
        """Those in which kernels have stopped, the latest first."""
        self.stops_at_end = False
        self._scopes = Scopes()
        self._steps_into_next_launch = stops_at_once
        self._followed: tuple[int, int | None] | None = None
        self._destination: Breakpoint | None = None
        self._running: Target | None = None
        self._process = os.getpid()
        self._one_at_a_time = threading.Lock()
        self.interact: Callable[[Target, list[str]], None] = lambda target, news: None
        """Gets each stop, with lines that explain it."""

    @contextlib.contextmanager
    def marking(self) -> Iterator[None]:
        """Only kernels that are compiled inside can stop."""
        compiler.statement_hooks.append(self._scopes.mark)
        try:
            yield
        finally:
            compiler.statement_hooks.remove(self._scopes.mark)

    @contextlib.contextmanager
    def attached(self, interact: Callable[[Target, list[str]], None]) -> Iterator[None]:
        """Follows every launch inside."""
        self.interact = interact
        previous = signal.signal(signal.SIGINT, self._interrupt)
        try:
            with self.marking(), _observers.observing(self):
                yield
        finally:
            signal.signal(signal.SIGINT, previous)

    def _interrupt(self, *_: object) -> None:
        """Ctrl-C stops a running kernel at its next statement. A second one, or one elsewhere, is Python's."""
        running, self._running = self._running, None
        if running is None:
            raise KeyboardInterrupt
        running.step_anywhere()

    def listener(self, launch: _observers.LaunchInfo) -> _core.Listener:
        target = self._running = Target(launch.name, self._scopes, self._stopped)
        try:
            recorder = Recorder(DEFAULT_LIMIT)
            recorder.listener(launch)
            target.recording = recorder.core
        except _core.RecordingTooLarge:
            target.recording = f"the launch's arguments pass the limit of {DEFAULT_LIMIT >> 30} GiB"
        self._drop_watchpoints()
        self._take_over_breakpoints(launch.executable)
        self._arm(target)
        if self._steps_into_next_launch:
            target.step_anywhere()
        return target

    def finished(
        self, launch: _observers.LaunchInfo, listener: _core.Listener, fault: Finding | None
    ) -> None:
        self._running = None
        self._drop_watchpoints()

    def _drop_watchpoints(self) -> None:
        self.breakpoints = {
            n: point for n, point in self.breakpoints.items() if not isinstance(point, Watchpoint)
        }

    def _take_over_breakpoints(self, executable: _core.Executable) -> None:
        """Once, so that they can be cleared like any other."""
        if getattr(executable, "is_debugged", False):
            return
        executable.is_debugged = True
        known = {(point.file, point.line) for point in self.breakpoints.values()}
        for file, line in executable.breakpoints:
            if (file, line) not in known:
                point = Breakpoint(next(self.numbers), file, line, is_in_source=True)
                self.breakpoints[point.number] = point

    def _arm(self, target: Target) -> None:
        points = filter(None, (*self.breakpoints.values(), self._destination))
        target.break_at([(os.fsencode(point.file), point.line) for point in points if point.is_enabled])

    def run_until(self, target: Target, file: str, line: int) -> None:
        """Until the core and thread in focus reach the line, or something else stops the launch."""
        assert target.core is not None
        core = target.core
        # The line may be in the other section of a mixed kernel.
        condition = f"(_core == {core.number} if _side == {core.side!r} else _block == {core.block})"
        if target.thread is not None:
            condition += f" and _thread in (None, {target.thread})"
        self._destination = Breakpoint(0, file, line, condition)
        self.stops_at_end = True

    def step(self, target: Target, depth: int) -> None:
        """To the next statement of the core and thread in focus that has at most `depth` calls above it."""
        self._steps_into_next_launch = self.stops_at_end = True
        if target.core is not None:
            self._followed = target.core.id, target.thread
            target.step(target.core.id, -1 if target.thread is None else target.thread, depth)

    def _satisfies(self, target: Target, point: Breakpoint, news: list[str]) -> bool:
        """Whether it is here. Puts the focus on the first thread that meets its condition."""
        place = target.location
        if place is None or not point.is_enabled or (point.file, point.line) != (place.file, place.line):
            return False
        if point.is_in_source and not target.is_at_call:
            return False
        return self._meets_condition(target, point, target.core.threads if target.core else [], news)

    def _meets_condition(
        self, target: Target, point: Breakpoint, threads: Sequence[int | None], news: list[str]
    ) -> bool:
        if not point.condition:
            return True
        for thread in threads or [None]:
            try:
                if not target.evaluate(point.condition, thread):
                    continue
            except Exception as error:
                news.append(
                    f"*** the condition of breakpoint {point.number} failed: {type(error).__name__}: {error}"
                )
            target.thread = thread
            return True
        return False

    def _hits_breakpoint(self, target: Target, news: list[str]) -> bool:
        for point in list(self.breakpoints.values()):
            if not self._satisfies(target, point, news) or not point.count_hit():
                continue
            news.append(f"Breakpoint {point.number}")
            if point.is_temporary:
                del self.breakpoints[point.number]
            return True
        return self._destination is not None and self._satisfies(target, self._destination, news)

    def _hits_watchpoint(self, target: Target, news: list[str]) -> bool:
        stops = False
        for number, thread in target.hits():
            point = self.breakpoints.get(number)
            if not isinstance(point, Watchpoint):
                target.unwatch(number)
                continue
            old, point.last_value = point.last_value, point.read()
            target.thread = None if thread < 0 else thread
            if (
                point.is_enabled
                and self._meets_condition(target, point, [target.thread], news)
                and point.count_hit()
            ):
                news.append(
                    f"Watchpoint {number}: {point.element} was {old}, and this statement has written {point.last_value}"
                )
                stops = True
        return stops

    def _should_stop(self, target: Target, reason: str, fault: Finding | None, news: list[str]) -> bool:
        threads = target.core.threads if target.core else []
        if fault is not None:
            news += [str(fault), "The kernel cannot go on; `continue` raises KernelFault in the script."]
            return True
        if reason == "end":
            news.append(f"The launch of {target.name} has ended. Its tensors can still be looked at.")
            return self.stops_at_end
        if reason == "write":
            return self._hits_watchpoint(target, news)
        is_stepping = target.is_at_goal()
        if is_stepping and target.core and self._followed in [(target.core.id, thread) for thread in threads]:
            target.thread = self._followed[1]
        return (reason == "breakpoint" and self._hits_breakpoint(target, news)) or is_stepping

    def _stopped(self, target: Target, reason: str, fault: Finding | None) -> None:
        # A forked child shares the terminal, and must leave it alone.
        if os.getpid() != self._process:
            target.run_on()
            return
        with self._one_at_a_time:
            news: list[str] = []
            if not self._should_stop(target, reason, fault, news):
                return
            target.run_on()
            self._running = self._followed = self._destination = None
            self._steps_into_next_launch = self.stops_at_end = False
            self.files = list(dict.fromkeys([*(place.file for place, _ in target.frames), *self.files]))
            sys.stdout.flush()
            self.interact(target, news)
            self._arm(target)
            self._running = target
