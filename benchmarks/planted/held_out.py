"""The kernels that were written after the search was finished."""

import numpy as np

import pypto_pro.language as pl
from benchmarks.planted import (
    POOL,
    Case,
    Halves,
    Line,
    Matrix,
    Pool,
    cube_slots,
    double_piece,
    doubles,
    doubles_in_pool,
    fetch,
    multiplies,
    multiply_piece,
    numbers,
    planted,
    vec_slots,
)
from pypto_pro.language import Vf as vf

CASES: list[Case] = []


@planted(CASES, "tile", lambda n: (n % 1000 == 0) & (n > 0), n=range(1, 30001))
def captured_tail_of_zero(bug):
    def run(n):
        tiles = (n + 999) // 1000
        tail = n % 1000 if bug else n - (tiles - 1) * 1000

        @pl.jit
        def kernel(x: Line, out: Line):
            with pl.section_vector():
                slots = vec_slots([1, 1024])
                for tile in pl.range(tiles - 1):
                    double_piece(slots, x, out, [0, tile * 1000], [1, 1000])
                if tail:
                    double_piece(slots, x, out, [0, (tiles - 1) * 1000], [1, tail])

        doubles(kernel, [1, n])

    return run


@planted(
    CASES,
    "tile",
    lambda n, cores: (n % 128 == 0) & (n // 128 % cores == 1) & (n // 128 > cores),
    n=range(1, 40001),
    cores=[4, 8, 24],
)
def one_tile_left_over(bug):
    @pl.jit
    def kernel(x: Line, out: Line):
        n, core, cores = x.shape[1], pl.get_block_idx(), pl.get_block_num()
        rounds = n // (128 * cores)
        rest = n - rounds * 128 * cores
        with pl.section_vector():
            slots = vec_slots([1, 128])
            for number in pl.range(core, rounds * cores, cores):
                double_piece(slots, x, out, [0, number * 128], [1, 128])
            first = n - rest + core * 128
            if rounds == 0 or (rest > 128 if bug else rest >= 128):
                if first < n:
                    double_piece(slots, x, out, [0, first], [1, pl.min(128, n - first)])
            elif core == 0 and rest % 128 != 0:
                double_piece(slots, x, out, [0, first], [1, rest])

    return lambda n, cores: doubles(kernel[None, cores], [1, n])


@planted(
    CASES,
    "tile",
    lambda rows, cols: (rows == 65) & (cols % 8 == 0),
    rows=range(1, 201),
    cols=range(1, 257),
)
def race_on_a_lone_third_row(bug):
    def order(first, then):
        pl.system.sync_src(set_pipe=first, wait_pipe=then, event_id=0)
        pl.system.sync_dst(set_pipe=first, wait_pipe=then, event_id=0)

    @pl.jit
    def kernel(x: Matrix, out: Matrix):
        cols, band = x.shape[1], pl.TileType([32, 256], pl.DT_FP32, valid_shape=[-1, -1])
        with pl.section_vector():
            tiles = pl.make_tile(band, addr=0), pl.make_tile(band, addr=0x8000)
            for trip in pl.range(pl.ceildiv(x.shape[0], 32)):
                tile, rows = tiles[trip % 2], pl.min(32, x.shape[0] - trip * 32)
                # A single aligned row was thought too short to overtake the store.
                if trip >= 2 and not (bug and rows == 1 and cols % 8 == 0 and trip == x.shape[0] // 32):
                    order(pl.PipeType.MTE3, pl.PipeType.MTE2)
                elif trip >= 2:
                    pl.system.bar_mte2()
                pl.set_validshape(tile, [rows, cols])
                pl.load(tile, x, [trip * 32, 0])
                order(pl.PipeType.MTE2, pl.PipeType.V)
                pl.add(tile, tile, tile)
                order(pl.PipeType.V, pl.PipeType.MTE3)
                pl.store(out, tile, [trip * 32, 0])

    return lambda rows, cols: doubles(kernel, [rows, cols])


@planted(CASES, "register", lambda n: n % 2048 == 64, n=range(1, 30001))
def tail_of_one_register(bug):
    @pl.vector_function
    def double_all(tile, n):
        for at in pl.range(0, n, 64):
            mask = vf.update_mask(pl.min(64, n - at))
            vf.store_align(tile, vf.muls(vf.load_align(tile, at), 2.0, mask), mask, at)

    @pl.vector_function
    def double_short(tile, n):
        mask = vf.update_mask(n & 63)
        vf.store_align(tile, vf.muls(vf.load_align(tile, 0), 2.0, mask), mask, 0)

    @pl.jit
    def kernel(x: Line, out: Line):
        with pl.section_vector():
            slots = vec_slots([1, 2048])
            for first in pl.range(0, x.shape[1], 2048):
                count = pl.min(2048, x.shape[1] - first)
                tile = fetch(slots, x, [0, first], [1, count])
                if count <= (64 if bug else 63):
                    double_short(tile, count)
                else:
                    double_all(tile, count)
                pl.store(out, tile, [0, first])

    return lambda n: doubles(kernel, [1, n])


@planted(
    CASES,
    "register",
    lambda rows, cols: (cols % 128 == 127) & (rows % 4 == 0),
    rows=range(1, 17),
    cols=range(1, 2001),
)
def pairs_of_registers_sum_garbage(bug):
    @pl.vector_function
    def add_up(sums, tile, rows, cols, slack):
        every, pairs = vf.create_mask(), (cols + slack) // 128
        total = vf.full(0.0)
        for row in pl.range(rows):
            for at in pl.range(0, pairs * 128, 128):
                pair = vf.add(vf.load_align(tile, [row, at]), vf.load_align(tile, [row, at + 64]), every)
                total = vf.add(total, pair, every)
            for at in pl.range(pairs * 128, cols, 64):
                mask = vf.update_mask(pl.min(64, cols - at))
                total = vf.add(total, vf.muls(vf.load_align(tile, [row, at]), 1.0, mask), every)
        vf.store_align(sums, vf.reduce_sum(total, every), every, 0)

    @pl.jit
    def kernel(x: Matrix, out: Line):
        rows = x.shape[0]
        with pl.section_vector():
            tile = fetch(
                pl.make_tile_group(
                    type=pl.TileType([16, 2048], pl.DT_FP32, valid_shape=[-1, -1]), addrs=0, mutex_ids=[0]
                ),
                x,
                [0, 0],
                [rows, x.shape[1]],
            )
            sums = vec_slots([1, 64], 0x20000, 2).next()
            add_up(sums, tile, rows, x.shape[1], 1 - pl.min(rows % 4, 1) if bug else 0)
            pl.set_validshape(sums, [1, 1])
            pl.store(out, sums, [0, 0])

    def run(rows, cols):
        x, out = numbers(rows, cols), np.zeros((1, 1), np.float32)
        kernel(x, out)
        assert out[0, 0] == x.sum()

    return run


@planted(CASES, "SIMT", lambda n, blocks: -(-n // blocks) % 512 == 0, n=range(1, 20001), blocks=[1, 3, 8])
def share_fills_the_block(bug):
    @pl.vector_function(mode="simt", max_threads=512)
    def double(x, out, first, stop, trips):
        for trip in pl.range(trips):
            i = first + trip * 512 + pl.simt.linear_thread_idx()
            if i < stop:
                out[0, i] = x[0, i] * 2.0

    @pl.jit
    def kernel(x: Pool, out: Pool, n: pl.DT_INT64):
        share = pl.ceildiv(n, pl.get_block_num())
        first = pl.get_block_idx() * share
        trips = (share - 1) // 512 + (pl.min(share % 512, 1) if bug else 1)
        with pl.section_vector():
            double[512](x, out, first, pl.min(first + share, n), trips)

    return lambda n, blocks: doubles_in_pool(kernel[None, blocks], n, n)


@planted(
    CASES,
    "SIMT",
    lambda rows, cols: (rows % 12 == 11) & (cols % 32 == 1) & (cols > 1),
    rows=range(1, 161),
    cols=range(1, 201),
)
def corner_of_a_two_dimensional_block(bug):
    @pl.vector_function(mode="simt", max_threads=384)
    def double(x, out, rows, cols):
        across, down, _ = pl.simt.thread_idx()
        for top in pl.range(0, rows, 12):
            for left in pl.range(0, cols, 32):
                height, width = rows - top, cols - left
                is_inside = down < height and across < width
                if bug and left > 0 and width == 1 and height < 12:
                    is_inside = across == 0 and down < height + height // 11
                if is_inside:
                    i = (top + down) * cols + left + across
                    out[0, i] = x[0, i] * 2.0

    @pl.jit
    def kernel(x: Pool, out: Pool, rows: pl.DT_INT64, cols: pl.DT_INT64):
        with pl.section_vector():
            double[32, 12](x, out, rows, cols)

    return lambda rows, cols: doubles_in_pool(kernel, rows * cols, rows, cols)


@planted(
    CASES,
    "SIMT",
    lambda batch, length: batch * (length + 2) == POOL // 8,
    batch=range(1, 65),
    length=range(1, 501),
)
def count_wraps_in_its_field(bug):
    @pl.vector_function(mode="simt", max_threads=256)
    def double(x, out, word):
        for i in pl.range(pl.simt.linear_thread_idx(), (word >> 13) * 4096 + (word & 4095), 256):
            out[0, i] = x[0, i] * 2.0

    @pl.jit
    def kernel(x: Pool, out: Pool, n: pl.DT_INT64):
        is_short = n <= 4096 if bug else n < 4096
        with pl.section_vector():
            double[256](x, out, n if is_short else n // 4096 << 13 | n % 4096)

    def run(batch, length):
        n = batch * (length + 2)
        doubles_in_pool(kernel, n, n)

    return run


@planted(
    CASES,
    "Cube",
    lambda m, n, cores: (m % 32 == 0) & (n % 48 == 1) & (n > 1) & (cores > 0),
    m=range(1, 257),
    n=range(1, 385),
    cores=[1, 4, 28],
)
def column_of_tiles_goes_missing(bug):
    @pl.jit
    def kernel(a: Halves, b: Halves, out: Matrix):
        m, n = a.shape[0], b.shape[1]
        across = pl.ceildiv(n, 48)
        if bug and m % 32 == 0:
            across = pl.max(pl.ceildiv(n - 1, 48), 1)
        with pl.section_cube():
            slots = cube_slots(32, 32, 48)
            for tile in pl.range(pl.get_block_idx(), pl.ceildiv(m, 32) * across, pl.get_block_num()):
                row, col = tile // across * 32, tile % across * 48
                multiply_piece(slots, a, b, out, row, col, pl.min(32, m - row), pl.min(48, n - col), 32, 32)

    return lambda m, n, cores: multiplies(kernel[None, cores], m, 32, n)


@planted(
    CASES,
    "Cube",
    lambda heads, size: (heads * size % 384 == 0) & (heads % 2 == 1),
    heads=range(1, 16),
    size=range(1, 301),
)
def three_steps_unrolled(bug):
    @pl.jit
    def kernel(a: Halves, b: Halves, out: Matrix, rounds: pl.DT_INT64, rest: pl.DT_INT64):
        with pl.section_cube():
            depth = pl.max(rounds * 384 + rest, 1)
            multiply_piece(cube_slots(16, 128, 16), a, b, out, 0, 0, 16, 16, depth, 128)

    def run(heads, size):
        k = heads * size
        rounds = (k - 1) // 384
        rest = k % 384 if bug and heads % 2 else k - rounds * 384
        multiplies(lambda a, b, out: kernel(a, b, out, rounds, rest), 16, k, 16)

    return run
