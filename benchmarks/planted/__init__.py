"""Kernels with a bug that few shapes show, for `python -m benchmarks.exploring`.

Each is made by a function of `bug`, so that its cured twin is the same text. Those in `development` were at hand while
the search was tuned. Those in `held_out` were written afterwards.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

import pypto_pro.language as pl

Line = pl.Tensor[[1, pl.DYNAMIC], pl.DT_FP32]
Matrix = pl.Tensor[[pl.DYNAMIC, pl.DYNAMIC], pl.DT_FP32]
# Threads need a tensor of fixed shape, so they work on the start of this one.
POOL = 32768
Pool = pl.Tensor[[1, POOL], pl.DT_FP32]
Halves = pl.Tensor[[pl.DYNAMIC, pl.DYNAMIC], pl.DT_FP16]


@dataclass(frozen=True)
class Case:
    kind: str
    make: Callable[[bool], Callable[..., None]]
    domains: dict[str, Sequence[int]]
    shows: Callable[..., np.ndarray]
    """Whether the bug shows at these sizes, as derived from the source. It takes arrays."""

    @property
    def name(self) -> str:
        return self.make.__name__

    def failing(self) -> tuple[float, list[np.ndarray]]:
        """The share of the domain that shows the bug, and those sizes."""
        axes = [np.array(values, np.int32) for values in self.domains.values()]
        shows = np.broadcast_to(self.shows(*np.ix_(*axes)), [len(axis) for axis in axes])
        return float(shows.mean()), [axis[at] for axis, at in zip(axes, np.nonzero(shows), strict=True)]


def planted(
    cases: list[Case], kind: str, shows: Callable[..., np.ndarray], **domains: Sequence[int]
) -> Callable:
    return lambda make: cases.append(Case(kind, make, domains, shows))


def numbers(*shape: int, dtype: type = np.float32) -> np.ndarray:
    """Small and positive, so that sums are exact and every element counts."""
    return np.resize(np.arange(1, 14, dtype=dtype), math.prod(shape)).reshape(shape)


def doubles(launch: Callable[..., None], shape: Sequence[int], *scalars: int) -> None:
    x = numbers(*shape)
    out = np.zeros_like(x)
    launch(x, out, *scalars)
    assert np.array_equal(out, 2 * x)


def doubles_in_pool(launch: Callable[..., None], count: int, *scalars: int) -> None:
    x, out = numbers(1, POOL), np.zeros((1, POOL), np.float32)
    launch(x, out, *scalars)
    assert np.array_equal(out[:, :count], 2 * x[:, :count]) and not out[:, count:].any()


def multiplies(launch: Callable[..., None], m: int, k: int, n: int) -> None:
    a, b = numbers(m, k), numbers(k, n)
    out = np.zeros((m, n), np.float32)
    launch(a.astype(np.float16), b.astype(np.float16), out)
    assert np.array_equal(out, a @ b)


def vec_slots(shape, address=0, mutex=0):
    tile = pl.TileType(shape, pl.DT_FP32, valid_shape=[-1, -1])
    return pl.make_tile_group(type=tile, addrs=address, mutex_ids=[mutex, mutex + 1])


def fetch(slots, x, offsets, shape):
    tile = slots.next()
    pl.set_validshape(tile, shape)
    pl.load(tile, x, offsets)
    return tile


def double_piece(slots, x, out, offsets, shape):
    tile = fetch(slots, x, offsets, shape)
    pl.add(tile, tile, tile)
    pl.store(out, tile, offsets)


def _cube_slots(space, shape, dtype, address, mutex):
    tile = pl.TileType(shape=shape, dtype=dtype, target_memory=space, compact=1)
    return pl.make_tile_group(type=tile, addrs=address, mutex_ids=[mutex, mutex + 1])


def cube_slots(m, k, n):
    return (
        _cube_slots(pl.MemorySpace.Mat, [m, k], pl.DT_FP16, 0x00000, 0),
        _cube_slots(pl.MemorySpace.Mat, [k, n], pl.DT_FP16, 0x10000, 2),
        _cube_slots(pl.MemorySpace.Left, [m, k], pl.DT_FP16, 0, 4),
        _cube_slots(pl.MemorySpace.Right, [k, n], pl.DT_FP16, 0, 6),
        _cube_slots(pl.MemorySpace.Acc, [m, n], pl.DT_FP32, 0, 8),
    )


def _stage(l1_slots, l0_slots, tensor, offsets, shape):
    l1, l0 = fetch(l1_slots, tensor, offsets, shape), l0_slots.next()
    pl.set_validshape(l0, shape)
    pl.move(l0, l1)
    return l0


def multiply_piece(slots, a, b, out, row, col, rows, cols, k, tile_k):
    """One tile of the result, over the first `k` of the depth."""
    acc = slots[4].next()
    for step in pl.range(0, k, tile_k):
        depth = pl.min(tile_k, k - step)
        left = _stage(slots[0], slots[2], a, [row, step], [rows, depth])
        right = _stage(slots[1], slots[3], b, [step, col], [depth, cols])
        if step == 0:
            pl.matmul(acc, left, right)
        else:
            pl.matmul_acc(acc, acc, left, right)
    pl.set_validshape(acc, [rows, cols])
    pl.store(out, acc, [row, col])
