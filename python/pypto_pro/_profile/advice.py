"""Advice takes many replays of a launch, so it is worked out only when somebody reads it."""

from __future__ import annotations

import functools
import math
from collections import deque
from collections.abc import Hashable
from typing import Any

from pypto_pro import _core
from pypto_pro._profile.results import Advice, Change, LaunchProfile, defer

# Traces are kept for this many commands, which take some 150 bytes each. Older ones are worked out.
_MOST_COMMANDS = 400_000
_COMMANDS_OF_A_LAUNCH = range(2_000, 200_000)


class _Adviser:
    def __init__(self, launch: LaunchProfile, recorder: _core.Recorder, outline: _core.LaunchOutline) -> None:
        self._cycles = launch.cycles
        self._recording: tuple[_core.Recorder, _core.LaunchOutline] | None = recorder, outline
        self._found: list[dict[str, Any]] = []

    def work_out(self) -> None:
        if recording := self._recording:
            self._found, self._recording = recording[0].advice(recording[1]), None

    def advice(self, device_time_us: float) -> list[Advice]:
        self.work_out()
        return [_joined(fields, fields["saving"] / self._cycles, device_time_us) for fields in self._found]


def _joined(fields: dict[str, Any], share: float, device_time_us: float) -> Advice:
    changes = [Change(**change) for change in fields["changes"]]
    first = changes[0]
    message = "; ".join(change.message for change in changes)
    cure = "; ".join(filter(None, [*dict.fromkeys(change.help for change in changes), fields["caveat"]]))
    return Advice(first.file, first.line, first.code, message, cure, share, share * device_time_us, changes)


class Advisers:
    """Launches that do the same work in the same time share their advice."""

    def __init__(self) -> None:
        self._known: dict[Hashable, _Adviser] = {}
        self._waiting: deque[tuple[_Adviser, int]] = deque()
        self._commands = 0

    def add(
        self,
        launch: LaunchProfile,
        executable: _core.Executable,
        recorder: _core.Recorder,
        outline: _core.LaunchOutline,
    ) -> None:
        if not launch.completed or not launch.cycles:
            return
        commands = sum(
            line.counters.get("commands", 0) + line.counters.get("syncs", 0) for line in launch.lines
        )
        percents = round(100 * math.log(launch.cycles))
        key = executable, launch.blocks, commands, percents, launch.bottleneck, *launch.arguments
        if key not in self._known:
            self._known[key] = _Adviser(launch, recorder, outline)
            weight = min(max(commands, _COMMANDS_OF_A_LAUNCH.start), _COMMANDS_OF_A_LAUNCH.stop)
            self._waiting.append((self._known[key], weight))
            self._commands += weight
        defer(launch, "advice", functools.partial(self._known[key].advice, launch.device_time_us))
        while self._commands > _MOST_COMMANDS:
            oldest, weight = self._waiting.popleft()
            oldest.work_out()
            self._commands -= weight
