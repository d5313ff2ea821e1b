"""What this machine can do at best, measured in the same run."""

from __future__ import annotations

import functools

import numba
import numpy as np
import torch

from benchmarks.harness import race


@numba.njit(parallel=True)
def _copy(out, source):
    for i in numba.prange(out.size):
        out[i] = source[i]


@functools.cache
def copy_seconds(bytes_moved: int) -> float:
    """The faster of two parallel copies that read and write this many bytes in all."""
    source = np.ones(bytes_moved // 8, np.float32)
    out = np.ones_like(source)
    pair = torch.from_numpy(out), torch.from_numpy(source)
    return min(
        race(
            {"numba": lambda: _copy(out, source), "torch": lambda: pair[0].copy_(pair[1])}, rounds=10
        ).values()
    )


@numba.njit(parallel=True, fastmath=True)
def _multiply_add(lanes, trips):
    for thread in numba.prange(lanes.shape[0]):
        row = lanes[thread]
        for _ in range(trips):
            for i in range(row.size):
                x = row[i]
                for _ in range(12):
                    x = x * x + np.float32(0.125)
                row[i] = x


@functools.cache
def peak_flops() -> float:
    """The better of a loop of nothing but fused multiply-adds and a large FP32 `mm`."""
    lanes, trips = np.zeros((numba.get_num_threads(), 2048), np.float32), 2000
    square, out = torch.ones(1536, 1536), torch.empty(1536, 1536)
    times = race(
        {"fma": lambda: _multiply_add(lanes, trips), "mm": lambda: torch.mm(square, square, out=out)},
        rounds=10,
    )
    return max(24 * lanes.size * trips / times["fma"], 2 * 1536**3 / times["mm"])
