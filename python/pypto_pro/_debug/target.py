"""A launch under the debugger, and the core, thread and frame that commands look at."""

from __future__ import annotations

import functools
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from pypto_pro import _core
from pypto_pro._debug import values
from pypto_pro._debug.scopes import Scopes
from pypto_pro._findings import Finding, Location, finding_from_core, location_from_core, thread_of


class Core(NamedTuple):
    id: int
    side: str
    number: int
    block: int
    warp: int
    """-1 outside SIMT functions."""
    active_lanes: int
    is_finished: bool

    @property
    def threads(self) -> list[int]:
        """Those that are running together."""
        lanes = range(_core.WARP_SIZE if self.warp >= 0 else 0)
        return [self.warp * _core.WARP_SIZE + lane for lane in lanes if self.active_lanes >> lane & 1]

    def __str__(self) -> str:
        return f"{self.side} core {self.number}"


class Target(_core.Debugger):  # type: ignore[misc]
    def __init__(
        self, name: str, scopes: Scopes, on_stop: Callable[[Target, str, Finding | None], None]
    ) -> None:
        super().__init__()
        self.name = name
        self._scopes = scopes
        self._on_stop = on_stop
        self.core: Core | None = None
        """None once the launch has ended."""
        self.thread: int | None = None
        self.frames: list[tuple[Location, int]] = []
        """Innermost first, each with the number of its statement."""
        self.depth = 0
        self.recording: _core.Recording | str = ""
        """Of this launch, or why there is none."""

    def stopped(self, reason: str, fault: tuple[Any, ...] | None) -> None:
        """The core calls this, and goes on when it returns."""
        self.look_at(self.current_core())
        if fault is not None and self.core is not None and thread_of(fault) in self.core.threads:
            self.thread = thread_of(fault)
        self._on_stop(self, reason, None if fault is None else finding_from_core(fault))

    def live_cores(self) -> list[Core]:
        return [Core(*fields) for fields in self.cores()]

    def frames_of(self, core: int) -> list[tuple[Location, int]]:
        return [(location_from_core(frames), statement) for frames, statement in self.backtrace(core)]

    def look_at(self, core: int) -> None:
        self.core = next((live for live in self.live_cores() if live.id == core), None)
        self.frames = self.frames_of(core) if self.core else []
        self.depth = 0
        self.thread = next(iter(self.core.threads if self.core else ()), None)

    @property
    def location(self) -> Location | None:
        return self.frames[self.depth][0] if self.frames else None

    @property
    def is_at_call(self) -> bool:
        return self._scopes[self.frames[self.depth][1]].is_call

    def variables(self, thread: int | None = None) -> Mapping[str, Any]:
        if self.core is None or not self.frames:
            return self._arguments
        lane = (self.thread or 0 if thread is None else thread) % _core.WARP_SIZE
        return values.Variables(
            self, self._scopes[self.frames[self.depth][1]], self.core.id, self.depth, lane
        )

    @functools.cached_property
    def _arguments(self) -> dict[str, Any]:
        return {name: values.from_core(self, found) for name, found in self.arguments().items()}

    def _namespaces(self, thread: int | None) -> tuple[Mapping[str, Any], ...]:
        """The kernel's arguments can be named in any frame, and so can where the kernel stands."""
        where: dict[str, Any] = {}
        if self.core is not None:
            where = {"core": self.core.number, "block": self.core.block, "side": self.core.side}
            where["thread"] = self.thread if thread is None else thread
        where |= {f"_{name}": value for name, value in where.items()}
        outer = self._scopes[self.frames[self.depth][1]].outer_names if self.frames else {}
        return self.variables(thread), where, self._arguments, outer

    def knows(self, name: str) -> bool:
        return any(name in namespace for namespace in self._namespaces(None))

    def evaluate(self, expression: str, thread: int | None = None) -> Any:
        return values.evaluate(expression, *self._namespaces(thread))

    def describe_focus(self) -> str:
        return str(self.core) + ("" if self.thread is None else f", thread {self.thread}")
