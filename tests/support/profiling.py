"""Small kernels whose counts and times can be worked out on paper."""

import inspect

import numpy as np

import pypto_pro
import pypto_pro.language as pl
from benchmarks.device_timings import TIMINGS

Matrix = pl.Tensor[[pl.DYNAMIC, pl.DYNAMIC], pl.DT_FP32]


def tile_type(rows, cols, dtype=pl.DT_FP32, space=pl.MemorySpace.Vec):
    return pl.TileType(shape=[rows, cols], dtype=dtype, target_memory=space)


def ones(*shape):
    return np.ones(shape, np.float32)


def profiled(kernel, blocks, *arguments, launches=1, **options):
    with pypto_pro.profiling(**options) as profile:
        for _ in range(launches):
            kernel[None, blocks](*arguments)
    return profile.launches[-1]


def line_of(function, text):
    lines, first = inspect.getsourcelines(getattr(getattr(function, "_capture", None), "function", function))
    (offset,) = [offset for offset, line in enumerate(lines) if text in line]
    return first + offset


def published(name):
    (timing,) = [timing for timing in TIMINGS if timing.name == name]
    return timing


def advice_codes(launch):
    return {advice.code for advice in launch.advice}


def doubling(slots=2, rotates=True, rows=8, cols=1024):
    """y = x + x, with each core taking tiles in turn."""
    ids = list(range(slots)), list(range(slots, 2 * slots))

    @pl.jit
    def double(x: Matrix, y: Matrix):
        inputs = pl.make_tile_group(type=tile_type(rows, cols), addrs=0, mutex_ids=ids[0])
        outputs = pl.make_tile_group(type=tile_type(rows, cols), addrs=0x10000, mutex_ids=ids[1])
        with pl.section_vector():
            for row in pl.range(rows * pl.get_block_idx(), x.shape[0], rows * pl.get_block_num()):
                source = inputs.next() if rotates else inputs.current()
                out = outputs.next() if rotates else outputs.current()
                pl.load(source, x, [row, 0])
                pl.add(out, source, source)
                pl.store(y, out, [row, 0])

    return double


def hand_over(source, target):
    pl.system.sync_src(set_pipe=source, wait_pipe=target, event_id=0)
    pl.system.sync_dst(set_pipe=source, wait_pipe=target, event_id=0)


@pl.jit
def later_blocks_do_more(x: Matrix):
    """The loads and the last operation decide the time, and the other runs beside them."""
    loaded, other = pl.make_tile(tile_type(8, 1024), addr=0), pl.make_tile(tile_type(8, 1024), addr=0x10000)
    with pl.section_vector():
        pl.add(other, other, other)
        for trip in pl.range(1 + 2 * pl.get_block_idx()):
            pl.load(loaded, x, [8 * trip, 0])
        hand_over(pl.PipeType.MTE2, pl.PipeType.V)
        pl.exp(loaded, loaded)


def in_registers(function):
    """Profiles one call of `function(out, source)`, on two tiles of [64, 128]."""

    @pl.jit
    def caller(x: Matrix):
        source = pl.make_tile(tile_type(64, 128), addr=0)
        out = pl.make_tile(tile_type(64, 128), addr=0x10000)
        with pl.section_vector():
            function(out, source)

    return profiled(caller, 1, ones(1, 1))


def in_threads(function, threads, x):
    """Profiles one launch of `function(x, tile)`, with a tile of [32, 64]."""

    @pl.jit
    def launcher(x: pl.Tensor[[pl.STATIC, pl.STATIC], pl.DT_FP32]):
        tile = pl.make_tile(tile_type(32, 64), addr=0)
        with pl.section_vector():
            function[threads](x, tile)

    return profiled(launcher, 1, x)
