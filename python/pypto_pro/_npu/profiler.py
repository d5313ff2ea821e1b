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
from pypto_pro._profile.profile import Profile, Profiler, Warmer
from pypto_pro._profile.results import LaunchProfile
from pypto_pro.runtime._streams import selected
from pypto_pro.runtime.platform import get_platform_info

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
    "cube": (
        "aic",
        {"mac": "M", "scalar": "S", "mte1": "MTE1", "mte2": "MTE2", "mte3": "MTE3", "fixpipe": "FIX"},
    ),
    "vector": ("aiv", {"vec": "V", "scalar": "S", "mte2": "MTE2", "mte3": "MTE3"}),
}
_DTYPE_NAMES = {"float32": "FLOAT", "bfloat16": "DT_BF16"}
_NO_LAUNCH = LaunchProfile("", 0, True, 1, 0, "", "", 0, 0, 0, [], {}, [], [], [], [], [], [], [], False)
# What earlier steps left in L2 has been used again or pushed out since.
_STEPS_THAT_WARM = 16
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


def _side_columns(launch: LaunchProfile, side: str, start_up: float) -> dict[str, Any]:
    """As on the device, a side's time is the mean over its cores, and a pipe's ratio is a share of that."""
    prefix, pipes = _PIPE_COLUMNS[side]
    running = [core.end_cycles - start_up for core in launch.cores if core.side == side]
    busy = {entry.pipe: entry.busy_cycles for entry in launch.pipes if entry.side == side}
    cycles = max([sum(running) / max(len(running), 1), *busy.values()])
    columns = {
        f"{'aicore' if side == 'cube' else prefix}_time(us)": round(launch.microseconds(cycles), 3),
        f"{prefix}_total_cycles": round(sum(running)),
    }
    for name, pipe in pipes.items():
        columns[f"{prefix}_{name}_time(us)"] = round(launch.microseconds(busy.get(pipe, 0)), 3)
        columns[f"{prefix}_{name}_ratio"] = round(busy.get(pipe, 0) / (cycles or 1), 3)
    return columns | {f"{prefix}_icache_miss_rate": 0}


def _details(recorded: Profile, launch: LaunchProfile, step: int, task: int, start: float) -> dict[str, Any]:
    """The vendor's versions call the count of blocks `Block Dim` or `Block Num`."""
    kind = _core_kind(launch)
    mixed = 2 * launch.blocks if kind == "MIX_AIC" else 0
    arrays = [argument.rstrip("]").split("[") for argument in launch.arguments]
    cube, vector = (
        _side_columns(launch, side, recorded.figures["launch_cycles"]["value"]) for side in _PIPE_COLUMNS
    )
    cube_share = cube["aic_total_cycles"] / (get_platform_info().cube_core_num * launch.cycles or 1)
    return {
        "Step Id": step,
        "Device_id": selected.device,
        "Task ID": task,
        "Name": launch.name,
        "Type": launch.name,
        "Accelerator Core": kind,
        "Start Time(us)": round(start, 3),
        "Duration(us)": round(launch.device_time_us, 3),
        "Wait Time(us)": 0,
        "Block Dim": launch.blocks,
        "Block Num": launch.blocks,
        "Mix Block Dim": mixed,
        "Mix Block Num": mixed,
        "Shapes": ";".join(launch.arguments),
        "Input Shapes": ";".join(shape.replace(" ", "") for _, shape in arrays),
        "Input Data Types": ";".join(_DTYPE_NAMES.get(dtype, dtype.upper()) for dtype, _ in arrays),
        **cube,
        **vector,
        "cube_utilization(%)": round(100 * cube_share, 3),
        "Timing": "estimated",
    }


def _kernel_details(recorded: Profile, steps: list[int]) -> Iterator[list[Any]]:
    yield list(_details(recorded, _NO_LAUNCH, 0, 0, 0))
    starts = formats.start_times(recorded.launches)
    for task, (step, launch, start) in enumerate(zip(steps, recorded.launches, starts, strict=True)):
        yield list(_details(recorded, launch, step, task, start).values())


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
        coming = map(self._schedule, range(self.step_num + 1, self.step_num + 1 + _STEPS_THAT_WARM))
        if self._action in _RECORDING:
            self._attachment.enter_context(_observers.observing(self._profiler))
        elif any(action in _RECORDING for action in coming):
            self._attachment.enter_context(_observers.observing(Warmer(self._profiler.model)))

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
