"""What profiling and tuning cost, against a plain run: `python -m benchmarks.profiling [WORD...]`."""

from __future__ import annotations

import functools
import sys
import timeit
from collections.abc import Callable

import numpy as np

import pypto_pro
import pypto_pro.language as pl
from benchmarks.harness import race, workloads
from pypto_pro import _observers
from pypto_pro._profile.part import DEFAULT, load_part
from pypto_pro._profile.profile import Profiler
from pypto_pro.language import Vf as vf

Matrix = pl.Tensor[[8192, 1024], pl.DT_FP32]
DOMAINS = {"rows": [1, 2, 4, 8, 16], "slots": [1, 2], "cores": [4, 8, 12, 16, 24, 32, 40, 48, 56, 64]}


def _profiled(run: Callable[[], object]) -> Callable[[], None]:
    """As one launch among many inside `pypto_pro.profiling()`."""
    profiler = Profiler(load_part(DEFAULT))

    def profiled_run() -> None:
        with _observers.observing(profiler):
            run()

    return profiled_run


def starts_threads(run: Callable[[], object]) -> bool:
    with pypto_pro.profiling() as profile:
        run()
    return bool(profile.launches[0].counters()["warp_instructions"])


def silu_in_tiles(tile, spare, count):
    pl.neg(spare, tile)
    pl.exp(spare, spare)
    pl.add(spare, spare, 1.0)
    pl.div(tile, tile, spare)


@pl.vector_function
def silu_in_registers(tile, spare, count):
    every = vf.create_mask(dtype=pl.DT_FP32)
    for at in pl.range(0, count, 64):
        value = vf.load_align(tile, at)
        below = vf.adds(vf.exp(vf.neg(value, every), every), 1.0, every)
        vf.store_align(tile + at, vf.div(value, below, every), every)


@functools.cache
def _silu(compute, rows, slots):
    kind, ids = pl.TileType([rows, 1024], pl.DT_FP32), list(range(slots))

    @pl.jit
    def kernel(x: Matrix, y: Matrix):
        tiles, spare = pl.make_tile_group(type=kind, addrs=0, mutex_ids=ids), pl.make_tile(kind, addr=0x20000)
        with pl.section_vector():
            for row in pl.range(rows * pl.get_block_idx(), 8192, rows * pl.get_block_num()):
                tile = tiles.next()
                pl.load(tile, x, [row, 0])
                compute(tile, spare, rows * 1024)
                pl.store(y, tile, [row, 0])

    return kernel


def tuning(compute) -> tuple[float, float]:
    """The seconds of one plain run, and of 100 candidates that have been compiled."""
    x, y = np.random.default_rng(0).standard_normal((2, 8192, 1024), np.float32)

    def launch(rows=8, slots=2, cores=32):
        _silu(compute, rows, slots)[None, cores](x, y)

    def search():
        found = pypto_pro.tune(launch, progress=False, **DOMAINS)
        assert [trial.reason for trial in found.trials] == [None] * 100

    pypto_pro.tune(launch, progress=False, rows=DOMAINS["rows"], slots=DOMAINS["slots"])
    (plain,) = race({"plain": launch}, rounds=3).values()
    return plain, timeit.timeit(search, number=1)


def _print_row(name: str, plain: float, other: float, limit: int) -> None:
    print(f"| {name} | {plain * 1e3:.2f} | {other * 1e3:.2f} | {other / plain:.1f} | {limit} |", flush=True)


def main(words: list[str]) -> None:
    def is_wanted(name: str) -> bool:
        return not words or any(word in name for word in words)

    print("| Workload | Plain, ms | Profiled, ms | Ratio | Limit |\n|---|--:|--:|--:|--:|")
    for workload in workloads():
        if is_wanted(f"{workload.group} {workload.name}"):
            run = workload.make("usual").ours
            times = race({"plain": run, "profiled": _profiled(run)}, rounds=3).values()
            _print_row(workload.name, *times, 25 if starts_threads(run) else 5)
    for name, compute in (("Tile operations", silu_in_tiles), ("registers", silu_in_registers)):
        if is_wanted(name := f"tune, 100 candidates of a SiLU in {name}"):
            _print_row(name, *tuning(compute), 1000)


if __name__ == "__main__":
    main(sys.argv[1:])
