from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

import pypto_pro.language as pl
from pypto_pro import _observers
from pypto_pro._profile.part import DEFAULT, load_part
from pypto_pro._profile.profile import Profiler


@dataclass(frozen=True)
class Timing:
    name: str
    published_us: float
    launch: Callable[[], Callable[[], None]]
    """Makes the arguments, and returns what launches the kernel on them."""
    held_out: bool = False
    """No figure is fitted to it."""
    family: str = ""
    """Shared by the versions of one kernel, which the model should put in the right order."""
    warm: bool = False
    scale: float = 1
    """How many times as much work the published kernel does."""

    def profile(self, part=DEFAULT):
        run = self.launch()
        with _observers.observing(Profiler(load_part(part), is_dry=True)) as profiler:
            for _ in range(2 if self.warm else 1):
                run()
        return profiler.profile.launches[-1]

    def estimate_us(self, part=DEFAULT):
        return self.scale * self.profile(part).device_time_us


def launching(kernel, blocks, *arguments):
    """A tuple stands for an array of zeros, as `(rows, cols)` or `(rows, cols, dtype)`. A function makes its own."""

    def array(*fields):
        is_typed = not isinstance(fields[-1], int)
        return np.zeros(fields[:-1], fields[-1]) if is_typed else np.zeros(fields, np.float32)

    def prepare():
        given = [
            array(*item) if isinstance(item, tuple) else item() if callable(item) else item
            for item in arguments
        ]
        return lambda: kernel[blocks if isinstance(blocks, tuple) else (None, blocks)](*given)

    return prepare


def tensor(dtype, rank=2):
    return pl.Tensor[[pl.STATIC] * rank, dtype]


def tile_type(rows, cols, dtype=pl.DT_FP32, space=pl.MemorySpace.Vec, **fields):
    return pl.TileType(shape=[rows, cols], dtype=dtype, target_memory=space, **fields)


def group(kind, address, first_mutex, slots):
    return pl.make_tile_group(type=kind, addrs=address, mutex_ids=[first_mutex + i for i in range(slots)])
