"""`torch_npu.profiler`: the vendor's interface and files, filled with our estimates."""

from __future__ import annotations

import contextlib
import dataclasses
import enum
import itertools
import json
import os
import time
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any

from pypto_pro import _files, _observers
from pypto_pro._profile import formats
from pypto_pro._profile.part import DEFAULT, load_part
from pypto_pro._profile.profile import Profile, Profiler
from pypto_pro._profile.results import LaunchProfile
from pypto_pro.runtime._streams import selected

ProfilerActivity = enum.Enum("ProfilerActivity", "CPU NPU")
ProfilerAction = enum.Enum("ProfilerAction", "NONE WARMUP RECORD RECORD_AND_SAVE")
ProfilerLevel = enum.Enum("ProfilerLevel", "Level0 Level1 Level2 Level_none")
ExportType = enum.Enum("ExportType", "Text Db")
AiCMetrics = enum.Enum(
    "AiCMetrics",
    "PipeUtilization ArithmeticUtilization Memory MemoryL0 MemoryUB ResourceConflictRatio L2Cache MemoryAccess AiCoreNone",
)

_RECORDING = (ProfilerAction.RECORD, ProfilerAction.RECORD_AND_SAVE)
_PIPE_COLUMNS = {
    "aic_mac": ("M", "cube"),
    "aic_scalar": ("S", "cube"),
    "aic_mte1": ("MTE1", "cube"),
    "aic_mte2": ("MTE2", "cube"),
    "aic_fixpipe": ("FIX", "cube"),
    "aiv_vec": ("V", "vector"),
    "aiv_scalar": ("S", "vector"),
    "aiv_mte2": ("MTE2", "vector"),
    "aiv_mte3": ("MTE3", "vector"),
}
_folder_numbers = itertools.count()


class _ExperimentalConfig:
    """Its options choose among the device's counters. Here there is one set, so they have no effect."""

    def __init__(self, *args: Any, **options: Any) -> None:
        vars(self).update(options)


def supported_activities() -> set[ProfilerActivity]:
    return set(ProfilerActivity)


def schedule(
    wait: int = 0,
    active: int = 1,
    warmup: int = 0,
    repeat: int = 0,
    skip_first: int = 0,
    skip_first_wait: int = 0,
) -> Callable[[int], ProfilerAction]:
    """After `skip_first` steps, `repeat` cycles (0: without end) of waiting, warming up and recording.

    With `skip_first_wait`, the first cycle does not wait.
    """
    if min(wait, warmup, repeat, skip_first) < 0 or active < 1:
        raise ValueError("a schedule needs at least one active step, and no negative count")

    def action(step: int) -> ProfilerAction:
        cycle, position = divmod(step - skip_first + (wait if skip_first_wait else 0), wait + warmup + active)
        if step < skip_first or 0 < repeat <= cycle or position < wait:
            return ProfilerAction.NONE
        if position < wait + warmup:
            return ProfilerAction.WARMUP
        return (
            ProfilerAction.RECORD if position < wait + warmup + active - 1 else ProfilerAction.RECORD_AND_SAVE
        )

    return action


def _core_kind(launch: LaunchProfile) -> str:
    sides = {core.side for core in launch.cores}
    return "MIX_AIC" if len(sides) == 2 else "AI_CORE" if "cube" in sides else "AI_VECTOR_CORE"


def _kernel_details(recorded: Profile, steps: list[int]) -> Iterator[list[Any]]:
    """The vendor's versions call the count of blocks `Block Dim` or `Block Num`."""
    yield [
        *("Step Id", "Device_id", "Task ID", "Name", "Type", "Accelerator Core"),
        *(
            "Start Time(us)",
            "Duration(us)",
            "Wait Time(us)",
            "Block Dim",
            "Block Num",
            "Mix Block Num",
            "Shapes",
        ),
        *("aicore_time(us)", "aiv_time(us)"),
        *(f"{column}_{unit}" for column in _PIPE_COLUMNS for unit in ("time(us)", "ratio")),
        "Timing",
    ]
    starts = formats.start_times(recorded.launches)
    for task, (step, launch, start) in enumerate(zip(steps, recorded.launches, starts, strict=True)):
        kind, duration = _core_kind(launch), round(launch.device_time_us, 3)
        ratios = [launch.utilisation(*pipe) for pipe in _PIPE_COLUMNS.values()]
        yield [
            *(step, selected.device, task, launch.name, launch.name, kind),
            *(round(start, 3), duration, 0, launch.blocks, launch.blocks),
            *(2 * launch.blocks if kind == "MIX_AIC" else 0, ";".join(launch.arguments)),
            *(0 if kind == "AI_VECTOR_CORE" else duration, 0 if kind == "AI_CORE" else duration),
            *(round(figure, 3) for ratio in ratios for figure in (ratio * launch.device_time_us, ratio)),
            "estimated",
        ]


def tensorboard_trace_handler(
    dir_name: str | os.PathLike[str] | None = None,
    worker_name: str | None = None,
    analyse_flag: bool = True,
    async_mode: bool = False,
) -> Callable[[profile], None]:
    """Writes `trace_view.json` and `kernel_details.csv` into a new folder under `dir_name`."""
    root = Path(dir_name or os.environ.get("ASCEND_WORK_PATH") or ".").absolute()

    def write(finished: profile) -> None:
        stamp = f"{time.strftime('%Y%m%d%H%M%S')}{next(_folder_numbers):03}"
        folder = root / f"{worker_name or os.getpid()}_{stamp}_ascend_pt" / "ASCEND_PROFILER_OUTPUT"
        folder.mkdir(parents=True, exist_ok=True)
        finished.export_chrome_trace(folder / "trace_view.json")
        details = formats.to_csv(_kernel_details(finished.recorded, finished.steps))
        _files.write_text(folder / "kernel_details.csv", details)
        if finished.metadata:
            _files.write_text(folder.parent / "profiler_metadata.json", json.dumps(finished.metadata))

    return write


class profile:
    """Records the launches of the steps that `schedule` names, and hands each cycle to `on_trace_ready`."""

    def __init__(
        self,
        *,
        activities: Iterable[ProfilerActivity] | None = None,
        schedule: Callable[[int], ProfilerAction] | None = None,
        on_trace_ready: Callable[[profile], None] | None = None,
        record_shapes: bool = False,
        profile_memory: bool = False,
        with_stack: bool = False,
        with_flops: bool = False,
        with_modules: bool = False,
        experimental_config: _ExperimentalConfig | None = None,
        custom_trace_id_callback: Callable[[], str] | None = None,
        use_cuda: bool | None = None,
    ) -> None:
        self._schedule = schedule or (lambda _: ProfilerAction.RECORD)
        self._on_trace_ready = on_trace_ready
        self._profiler = Profiler(load_part(DEFAULT))
        self._attachment = contextlib.ExitStack()
        self._action = ProfilerAction.NONE
        self._is_saved = False
        self.step_num = 0
        self.recorded = dataclasses.replace(self._profiler.profile, launches=[])
        self.steps: list[int] = []
        """The step of each recorded launch."""
        self.metadata: dict[str, Any] = {}

    def _begin_step(self) -> None:
        self._action = self._schedule(self.step_num)
        # Warm-up steps are profiled too, for what they leave in L2.
        if self._action is not ProfilerAction.NONE:
            self._attachment.enter_context(_observers.observing(self._profiler))

    def _end_step(self, is_last: bool) -> None:
        self._attachment.close()
        launches = self._profiler.profile.launches
        action, self._action = self._action, ProfilerAction.NONE
        if action in _RECORDING:
            # A cycle that has only just begun is not worth a folder of its own.
            if self._is_saved and is_last and not launches:
                return
            if self._is_saved:
                self.recorded, self.steps = dataclasses.replace(self.recorded, launches=[]), []
            self.recorded.launches += launches
            self.steps += [self.step_num] * len(launches)
            self._is_saved = is_last or action is ProfilerAction.RECORD_AND_SAVE
            if self._is_saved and self._on_trace_ready is not None:
                self._on_trace_ready(self)
        launches.clear()

    def start(self) -> None:
        self._begin_step()

    def step(self) -> None:
        self._end_step(is_last=False)
        self.step_num += 1
        self._begin_step()

    def stop(self) -> None:
        self._end_step(is_last=True)

    def __enter__(self) -> profile:
        self.start()
        return self

    def __exit__(self, *exception: object) -> None:
        self.stop()

    def add_metadata(self, key: str, value: str) -> None:
        self.metadata[key] = value

    def add_metadata_json(self, key: str, value: str) -> None:
        self.metadata[key] = json.loads(value)

    def __getattr__(self, name: str) -> Any:
        raise AttributeError(
            f"`torch_npu.profiler.profile.{name}` is not supported by the stand-in of pypto-pro-cpu"
        )

    def export_chrome_trace(self, output_path: str | os.PathLike[str]) -> None:
        """As the vendor's does, the file holds a bare list of events."""
        _files.write_text(output_path, formats.dumps(formats.trace_events(self.recorded)))


def __getattr__(name: str) -> object:
    raise AttributeError(f"`torch_npu.profiler.{name}` is not supported by the stand-in of pypto-pro-cpu")
