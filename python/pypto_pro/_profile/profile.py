"""`pypto_pro.profiling()` and the profile that it fills."""

from __future__ import annotations

import contextlib
import functools
import hashlib
import linecache
import os
from collections import deque
from collections.abc import Iterator
from typing import Any

from pypto_pro import _core, _files, _observers
from pypto_pro._findings import Finding
from pypto_pro._profile import formats, html, loading, sources
from pypto_pro._profile.advice import Advisers
from pypto_pro._profile.comparison import Comparison, compare
from pypto_pro._profile.part import DEFAULT, Part, load_part
from pypto_pro._profile.results import (
    Core,
    LaunchProfile,
    ProfileData,
    defer,
    launch_from_fields,
    unpack_steps,
)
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

        return terminal.as_text(terminal.comparison(self.comparison(baseline)))

    def comparison(self, baseline: Profile) -> Comparison:
        """The same, as data."""
        return compare(baseline, self)

    def save_json(self, path: str | os.PathLike[str]) -> None:
        _files.write_text(path, formats.to_json(self))

    def save_trace(self, path: str | os.PathLike[str]) -> None:
        """In the Chrome trace format, which Perfetto opens."""
        _files.write_text(path, formats.to_trace(self))

    def save_html(self, path: str | os.PathLike[str], baseline: Profile | None = None) -> None:
        """With a `baseline`, the report lays that over each kernel which it has too."""
        _files.write_text(path, html.page(self, baseline))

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


def chip_blocks(launch: _observers.LaunchInfo) -> int:
    """How many of its blocks the chip can run at once."""
    chip = get_platform_info()
    return chip.cube_core_num if launch.executable.has_cube else chip.vector_core_num


class Model:
    """A part with its L2, which launches are replayed on."""

    def __init__(self, part: Part) -> None:
        self.part = part
        self.l2 = _core.L2Cache(part.model)
        self._sites: dict[_core.Executable, _core.Sites] = {}

    def sites(self, launch: _observers.LaunchInfo) -> _core.Sites:
        if launch.executable not in self._sites:
            self._sites[launch.executable] = _core.Sites(launch.executable, self.part.model)
        return self._sites[launch.executable]

    def recorder(
        self, launch: _observers.LaunchInfo, *, traces: bool = False, is_dry: bool = False
    ) -> _core.Recorder:
        return _core.Recorder(self.sites(launch), _core.RecorderOptions(LOG_MEMORY, traces, is_dry))

    def time_us(self, recorder: _core.Recorder, chip_blocks: int) -> float:
        return float(recorder.cycles(self.l2, chip_blocks) / self.part.figures["clock_mhz"]["value"])


class Warmer(_observers.Observer):
    """Only leaves in L2 what the launches would."""

    def __init__(self, model: Model) -> None:
        self._model = model

    def listener(self, launch: _observers.LaunchInfo) -> _core.Listener:
        return self._model.recorder(launch)

    def finished(
        self, launch: _observers.LaunchInfo, listener: _core.Listener, fault: Finding | None
    ) -> None:
        assert isinstance(listener, _core.Recorder)
        self._model.time_us(listener, chip_blocks(launch))


class Profiler(_observers.Observer):
    """With `is_dry`, a kernel whose time no value bears on skips its arithmetic and writes nothing."""

    def __init__(self, part: Part, *, cold_l2: bool = False, is_dry: bool = False) -> None:
        figures = {name: dict(figure) for name, figure in part.figures.items()}
        self.profile = Profile(part.name, figures, tables=part.tables)
        self.model = Model(part)
        self._cold_l2 = cold_l2
        self._is_dry = is_dry
        self._advisers = Advisers()
        self._variants: dict[_core.Executable, str] = {}
        self._with_timelines: deque[tuple[LaunchProfile, bytes]] = deque()
        self._spans = 0
        self._named_lines: dict[str, set[int]] = {}

    def listener(self, launch: _observers.LaunchInfo) -> _core.Listener:
        is_dry = self._is_dry and self.model.sites(launch).is_oblivious
        return self.model.recorder(launch, traces=True, is_dry=is_dry)

    def finished(
        self, launch: _observers.LaunchInfo, listener: _core.Listener, fault: Finding | None
    ) -> None:
        if self._cold_l2:
            self.model.l2.clear()
        assert isinstance(listener, _core.Recorder)
        fields, outline = listener.report(self.model.l2, SPANS_PER_LAUNCH, chip_blocks(launch))
        steps, cores = fields.pop("critical_path"), fields["cores"]
        if launch.executable not in self._variants:
            digest = hashlib.sha256(launch.executable.text().encode())
            self._variants[launch.executable] = digest.hexdigest()[:16]
        fields["name"] = launch.name
        fields["clock_mhz"] = self.profile.figures["clock_mhz"]["value"]
        fields["arguments"] = list(filter(None, map(_describe, launch.arguments)))
        fields["constants"] = dict(launch.executable.constants)
        fields["variant"] = self._variants[launch.executable]
        made = launch_from_fields(fields | {"timeline_dropped": False, "advice": (), "cores": ()})
        defer(made, "cores", lambda: [Core(**core) for core in cores])
        defer(made, "critical_path", functools.partial(unpack_steps, steps, made.lines))
        self._advisers.add(made, launch.executable, listener, outline)
        self._keep(made, fields["merged_path"])

    def _keep(self, launch: LaunchProfile, merged_path: bytes) -> None:
        self.profile.launches.append(launch)
        for file, numbers in sources.named_lines([launch]).items():
            known = self._named_lines.setdefault(file, set())
            if not numbers <= known:
                known |= numbers
                lines = [line.rstrip("\r\n") for line in linecache.getlines(file)]
                self.profile.sources[file] = sources.excerpt(lines, known)
        # The latest launches keep their timelines: they are the warm ones.
        self._with_timelines.append((launch, merged_path))
        self._spans += len(launch.timeline)
        while self._spans > LAUNCHES_OF_SPANS * SPANS_PER_LAUNCH and len(self._with_timelines) > 1:
            oldest, steps = self._with_timelines.popleft()
            self._spans -= len(oldest.timeline)
            oldest.timeline, oldest.timeline_dropped = [], True
            defer(oldest, "critical_path", functools.partial(unpack_steps, steps, oldest.lines))


@contextlib.contextmanager
def profiling(part: str | os.PathLike[str] = DEFAULT, *, cold_l2: bool = False) -> Iterator[Profile]:
    """Profiles the launches inside the `with` block.

    `part` is `"950pr"`, `"950dt"` or the path of a data file. L2 starts empty and stays warm from one
    launch to the next, unless `cold_l2` empties it each time.
    """
    with _observers.observing(Profiler(load_part(part), cold_l2=cold_l2)) as profiler:
        yield profiler.profile
