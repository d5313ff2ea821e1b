"""`torch.npu`: devices, streams, events and seeds of the stand-in."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Iterator
from dataclasses import dataclass
from types import SimpleNamespace

import torch

from pypto_pro._dynamo import untraced
from pypto_pro._npu import activation, backend, memory, wrappers
from pypto_pro._npu import amp as amp
from pypto_pro._npu.generator import default_generator as default_generator
from pypto_pro._npu.graphs import NPUGraph as NPUGraph
from pypto_pro._npu.graphs import graph as graph
from pypto_pro._npu.graphs import graph_pool_handle as graph_pool_handle
from pypto_pro._npu.graphs import is_current_stream_capturing as is_current_stream_capturing
from pypto_pro.runtime import _limits, _streams
from pypto_pro.runtime._limits import CoreLimit
from pypto_pro.runtime._streams import Event as Event
from pypto_pro.runtime._streams import Stream as Stream
from pypto_pro.runtime._streams import checked_stream, device_index
from pypto_pro.runtime._streams import current_stream as current_stream
from pypto_pro.runtime._streams import default_stream as default_stream
from pypto_pro.runtime.platform import get_platform_info

_NAME = "Ascend950 (pypto-pro-cpu stand-in)"
_SOC_VERSION = 260
_DEFAULT_DEVICE_COUNT = 2  # the fewest with which a script for several cards does its work

npugraph_ex = SimpleNamespace(scope=SimpleNamespace(limit_core_num=_limits.limit_core_num))

# Switches of the vendor's operator library, which scripts set. Operators here always run as on the CPU.
config = SimpleNamespace(allow_internal_format=False)
matmul = SimpleNamespace(allow_hf32=False)
conv = SimpleNamespace(allow_hf32=False)

# Nothing is cached, so what is reserved is what is allocated.
memory_allocated = memory_reserved = memory.memory_allocated
max_memory_allocated = max_memory_reserved = memory.max_memory_allocated
reset_peak_memory_stats = reset_max_memory_allocated = memory.reset_peak_memory_stats
memory_stats = memory.memory_stats
mem_get_info = memory.mem_get_info


def init() -> None:
    """Gives the device its operators; torch does this by itself when a tensor first goes there."""
    activation.activate()


_lazy_init = init
_initialized = True  # or a checkpoint would recompute its dropout with other random numbers


def _is_in_bad_fork() -> bool:
    return False


def is_available() -> bool:
    return True


def is_initialized() -> bool:
    return True


def is_bf16_supported(including_emulation: bool = True) -> bool:
    return True


def get_amp_supported_dtype() -> list[torch.dtype]:
    return [torch.float16, torch.bfloat16]


def get_soc_version() -> int:
    return _SOC_VERSION


def device_count() -> int:
    """Any index works; this counts the visible devices, or up to the highest that the script is known to use."""
    visible = [name for name in os.environ.get("ASCEND_RT_VISIBLE_DEVICES", "").split(",") if name.strip()]
    index, ranks = (os.environ.get(name, "") for name in ("TILE_FWK_DEVICE_ID", "LOCAL_WORLD_SIZE"))
    return max(
        len(visible) or _DEFAULT_DEVICE_COUNT,
        current_device() + 1,
        int(index) + 1 if index.isdecimal() else 0,
        int(ranks) if ranks.isdecimal() else 0,
    )


def current_device() -> int:
    return _streams.selected.device


@untraced
def set_device(device: object) -> None:
    """Selects the device that a bare `"npu"` means in this thread."""
    _streams.selected.device = device_index(device)
    backend.forget_fake_results()
    if current_device() != 0:
        wrappers.follow_device_indices()


class device:
    """Selects a device for the length of a `with` statement."""

    def __init__(self, device: object) -> None:
        self.idx = device_index(device)
        self.prev_idx = -1

    def __enter__(self) -> None:
        self.prev_idx = current_device()
        set_device(self.idx)

    def __exit__(self, *exception: object) -> None:
        set_device(self.prev_idx)


def get_device_name(device_name: object = None, *, device: object = None) -> str:
    return _NAME


@dataclass(frozen=True)
class DeviceProperties:
    name: str
    cube_core_num: int
    vector_core_num: int
    total_memory: int  # the host's, in bytes


@untraced
def get_device_properties(device_name: object = None, *, device: object = None) -> DeviceProperties:
    platform = get_platform_info()
    return DeviceProperties(_NAME, platform.cube_core_num, platform.vector_core_num, memory.total_memory())


def synchronize(device: object = None) -> None:
    """Waits for collectives, and raises for an AI CPU kernel that has failed. Launches have finished anyway."""
    for work in list(_streams.unawaited):
        work.finish()
    _streams.wait_for_device()


def empty_cache() -> None:
    """Does nothing, since freed tensors go straight back to the host."""


def set_compile_mode(jit_compile: bool = False) -> None:
    """Does nothing, since torch's CPU operators are compiled already."""


def set_option(option: dict[str, str]) -> None:
    """Does nothing, since the options are those of the vendor's operator compiler."""


def set_stream(stream: Stream) -> None:
    _streams.selected.stream = checked_stream(stream)


@contextlib.contextmanager
def stream(stream: Stream | None) -> Iterator[None]:
    """Selects a stream for the length of a `with` statement."""
    with current_stream() if stream is None else checked_stream(stream):
        yield


def set_device_limit(device: object, cube_num: int = -1, vector_num: int = -1) -> None:
    """Limits the cores of launches on a device. A count of -1 stays as it is."""
    index = device_index(device)
    _limits.device_limits[index] = CoreLimit.of(cube_num, vector_num).within(_limits.device_limits.get(index))


def get_device_limit(device: object) -> dict[str, int]:
    return get_stream_limit(Stream(device))


def set_stream_limit(stream: Stream, cube_num: int = -1, vector_num: int = -1) -> None:
    """Limits the cores of launches on a stream. A count of -1 stays as it is."""
    earlier = _limits.stream_limits.get(checked_stream(stream))
    _limits.stream_limits[stream] = CoreLimit.of(cube_num, vector_num).within(earlier)


def get_stream_limit(stream: Stream) -> dict[str, int]:
    cube, vector = _limits.core_counts(checked_stream(stream))
    return {"cube_core_num": cube, "vector_core_num": vector}


def reset_stream_limit(stream: Stream) -> None:
    _limits.stream_limits.pop(checked_stream(stream), None)


def manual_seed(seed: int) -> None:
    """Seeds the generator behind the device's random factories."""
    default_generator.manual_seed(int(seed))


def seed() -> None:
    default_generator.seed()


manual_seed_all = manual_seed
seed_all = seed


def initial_seed() -> int:
    return default_generator.initial_seed()


def get_rng_state(device: object = None) -> torch.Tensor:
    return default_generator.get_state()


def set_rng_state(new_state: torch.Tensor, device: object = None) -> None:
    default_generator.set_state(new_state)


def __getattr__(name: str) -> object:
    raise AttributeError(f"`torch.npu.{name}` is not supported by the stand-in of pypto-pro-cpu")
