"""`pypto_pro.profiling()` and the profile that it fills."""

from __future__ import annotations

import contextlib
import linecache
import os
from collections import deque
from collections.abc import Iterator
from typing import Any

from pypto_pro import _core, _files, _observers
from pypto_pro._findings import Finding
from pypto_pro._profile import formats, html, loading, sources
from pypto_pro._profile.part import DEFAULT, Part, load_part
from pypto_pro._profile.results import LaunchProfile, ProfileData, launch_from_fields
from pypto_pro.runtime.platform import get_platform_info

SPANS_PER_LAUNCH = 20_000
LAUNCHES_OF_SPANS = 10
LOG_MEMORY = 32 << 20


class Profile(ProfileData):
    """The launches that were profiled, in order."""

    def summary(self) -> str:
        """What `pypto-pro profile` prints."""
        from pypto_pro._profile import terminal  # rich takes long to import

        return terminal.as_text(terminal.summary(self))

    def compare(self, baseline: Profile) -> str:
        """How this profile differs from an earlier one."""
        from pypto_pro._profile import terminal

        return terminal.as_text(terminal.comparison(baseline, self))

    def save_json(self, path: str | os.PathLike[str]) -> None:
        _files.write_text(path, formats.to_json(self))

    def save_trace(self, path: str | os.PathLike[str]) -> None:
        """In the Chrome trace format, which Perfetto opens."""
        _files.write_text(path, formats.to_trace(self))

    def save_html(self, path: str | os.PathLike[str]) -> None:
        _files.write_text(path, html.page(self))

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Profile:
        """Reads what `save_json` wrote."""
        return cls(**loading.read_json(path))

    def _repr_html_(self) -> str:
        return html.frame(self)


def _describe(argument: Any) -> str:
    if not hasattr(argument, "shape") or not hasattr(argument, "dtype"):
        return ""
    return f"{str(argument.dtype).removeprefix('torch.')}{list(argument.shape)}"


class Profiler(_observers.Observer):
    def __init__(self, part: Part, *, cold_l2: bool = False) -> None:
        self.profile = Profile(part.name, part.figures)
        self._part = part
        self._cold_l2 = cold_l2
        self._l2 = _core.L2Cache(part.model)
        self._sites: dict[_core.Executable, _core.Sites] = {}
        self._with_timelines: deque[LaunchProfile] = deque()
        self._spans = 0
        self._named_lines: dict[str, set[int]] = {}

    def listener(self, launch: _observers.LaunchInfo) -> _core.Listener:
        if launch.executable not in self._sites:
            self._sites[launch.executable] = _core.Sites(launch.executable, self._part.model)
        return _core.Recorder(self._sites[launch.executable], LOG_MEMORY)

    def finished(
        self, launch: _observers.LaunchInfo, listener: _core.Listener, fault: Finding | None
    ) -> None:
        if self._cold_l2:
            self._l2.clear()
        chip = get_platform_info()
        chip_blocks = chip.cube_core_num if launch.executable.has_cube else chip.vector_core_num
        assert isinstance(listener, _core.Recorder)
        fields = listener.report(self._l2, SPANS_PER_LAUNCH, chip_blocks)
        fields["name"] = launch.name
        fields["clock_mhz"] = self._part.figures["clock_mhz"]["value"]
        fields["arguments"] = list(filter(None, map(_describe, launch.arguments)))
        fields["timeline_dropped"] = False
        self._keep(launch_from_fields(fields))

    def _keep(self, launch: LaunchProfile) -> None:
        self.profile.launches.append(launch)
        for file, numbers in sources.named_lines([launch]).items():
            known = self._named_lines.setdefault(file, set())
            if not numbers <= known:
                known |= numbers
                lines = [line.rstrip("\r\n") for line in linecache.getlines(file)]
                self.profile.sources[file] = sources.excerpt(lines, known)
        # The latest launches keep their timelines: they are the warm ones.
        self._with_timelines.append(launch)
        self._spans += len(launch.timeline)
        while self._spans > LAUNCHES_OF_SPANS * SPANS_PER_LAUNCH and len(self._with_timelines) > 1:
            oldest = self._with_timelines.popleft()
            self._spans -= len(oldest.timeline)
            oldest.timeline, oldest.timeline_dropped = [], True


@contextlib.contextmanager
def profiling(part: str | os.PathLike[str] = DEFAULT, *, cold_l2: bool = False) -> Iterator[Profile]:
    """Profiles the launches inside the `with` block.

    `part` is `"950pr"`, `"950dt"` or the path of a data file. L2 starts empty and stays warm from one
    launch to the next, unless `cold_l2` empties it each time.
    """
    with _observers.observing(Profiler(load_part(part), cold_l2=cold_l2)) as profiler:
        yield profiler.profile
