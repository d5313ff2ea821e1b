"""The kernels that were at hand while the search was tuned."""

import pypto_pro.language as pl
from benchmarks.planted import (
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
    planted,
    vec_slots,
)
from pypto_pro.language import Vf as vf

CASES: list[Case] = []


@planted(CASES, "tile", lambda n: (n % 512 == 1) & (n > 1), n=range(2, 50001))
def tail_of_one(bug):
    @pl.jit
    def kernel(x: Line, out: Line):
        n = x.shape[1]
        with pl.section_vector():
            slots = vec_slots([1, 512])
            for first in pl.range(0, n - 1 if bug else n, 512):
                double_piece(slots, x, out, [0, first], [1, pl.min(512, n - first)])

    return lambda n: doubles(kernel, [1, n])


@planted(
    CASES,
    "tile",
    lambda n, cores: (n % 256 == 255) & (n // 256 // cores % 3 == 2),
    n=range(1, 40001),
    cores=[1, 4, 8],
)
def tail_in_third_slot(bug):
    @pl.jit
    def kernel(x: Line, out: Line):
        n, cores = x.shape[1], pl.get_block_num()
        with pl.section_vector():
            slots = pl.make_tile_group(
                type=pl.TileType([1, 256], pl.DT_FP32, valid_shape=[-1, -1]), addrs=0, mutex_ids=[0, 1, 2]
            )
            for number in pl.range(pl.get_block_idx(), pl.ceildiv(n, 256), cores):
                slot, left = number // cores % 3, n - number * 256
                tile = slots[slot]
                pl.set_validshape(tile, [1, 256])
                if left < (256 - slot // 2 if bug else 256):
                    pl.set_validshape(tile, [1, left])
                pl.load(tile, x, [0, number * 256])
                pl.add(tile, tile, tile)
                pl.store(out, tile, [0, number * 256])

    return lambda n, cores: doubles(kernel[None, cores], [1, n])


@planted(
    CASES, "tile", lambda n, cores: -(-n // cores) * (cores - 1) > n, n=range(100, 60001), cores=[8, 16, 32]
)
def core_without_work(bug):
    @pl.jit
    def kernel(x: Line, out: Line):
        share = pl.ceildiv(x.shape[1], pl.get_block_num())
        first = pl.get_block_idx() * share
        count = pl.min(share, x.shape[1] - first)
        with pl.section_vector():
            slots = vec_slots([1, 8192])
            if count != 0 if bug else count > 0:
                double_piece(slots, x, out, [0, first], [1, pl.max(count, 1)])

    return lambda n, cores: doubles(kernel[None, cores], [1, n])


@planted(CASES, "tile", lambda n: n % 768 == 0, n=range(1, 50001))
def ragged_piece_first_hangs(bug):
    @pl.jit
    def kernel(x: Line, out: Line):
        n, done = x.shape[1], 0
        with pl.section_vector():
            slots = vec_slots([1, 768])
            count = n % 768 if bug else (n - 1) % 768 + 1
            while done < n:
                if count > 0:
                    double_piece(slots, x, out, [0, done], [1, count])
                    done += count
                    count = 768

    return lambda n: doubles(kernel, [1, n])


@planted(CASES, "register", lambda n: n % 512 == 0, n=range(1, 16001))
def unrolled_registers_filled_exactly(bug):
    @pl.vector_function
    def double(tile, n):
        groups = (n - 1) // 512
        every = vf.create_mask()
        for at in pl.range(0, groups * 512, 64):
            vf.store_align(tile, vf.muls(vf.load_align(tile, at), 2.0, every), every, at)
        rest = n % 512 if bug else n - groups * 512
        for at in pl.range(0, rest, 64):
            mask = vf.update_mask(pl.min(64, rest - at))
            value = vf.load_align(tile, groups * 512 + at)
            vf.store_align(tile, vf.muls(value, 2.0, mask), mask, groups * 512 + at)

    @pl.jit
    def kernel(x: Line, out: Line):
        with pl.section_vector():
            tile = fetch(vec_slots([1, 16384]), x, [0, 0], [1, x.shape[1]])
            double(tile, x.shape[1])
            pl.store(out, tile, [0, 0])

    return lambda n: doubles(kernel, [1, n])


@planted(
    CASES,
    "register",
    lambda rows, cols: (rows % 8 == 1) & (cols % 64 == 0),
    rows=range(1, 201),
    cols=range(1, 513),
)
def lone_row_fills_a_register(bug):
    @pl.vector_function
    def double(tile, rows, cols, last):
        for row in pl.range(rows):
            for at in pl.range(0, cols, 64):
                mask = vf.update_mask(64 if at + 64 < cols else last)
                vf.store_align(tile, vf.muls(vf.load_align(tile, [row, at]), 2.0, mask), mask, [row, at])

    @pl.jit
    def kernel(x: Matrix, out: Matrix):
        cols = x.shape[1]
        with pl.section_vector():
            slots = vec_slots([8, 512])
            for first in pl.range(0, x.shape[0], 8):
                rows = pl.min(8, x.shape[0] - first)
                tile = fetch(slots, x, [first, 0], [rows, cols])
                if rows == 1:
                    double(tile, 1, cols, cols % 64 if bug else (cols - 1) % 64 + 1)
                else:
                    double(tile, rows, cols, (cols - 1) % 64 + 1)
                pl.store(out, tile, [first, 0])

    return lambda rows, cols: doubles(kernel, [rows, cols])


@planted(CASES, "SIMT", lambda items: (3 * items + 5) % 640 == 1, items=range(1, 8001))
def grid_from_the_host(bug):
    @pl.vector_function(mode="simt", max_threads=640)
    def double(x, out, n):
        i = pl.simt.block_idx().x * 640 + pl.simt.linear_thread_idx()
        if i < n:
            out[0, i] = x[0, i] * 2.0

    @pl.jit
    def kernel(x: Pool, out: Pool, n: pl.DT_INT64):
        with pl.section_vector():
            double[640](x, out, n)

    def run(items):
        n = 3 * items + 5
        doubles_in_pool(kernel[None, (n + (638 if bug else 639)) // 640], n, n)

    return run


@planted(CASES, "SIMT", lambda rows, cols: rows * cols % 256 == 255, rows=range(1, 151), cols=range(1, 151))
def flat_size_one_short(bug):
    @pl.vector_function(mode="simt", max_threads=256)
    def double(x, out, total):
        t = pl.simt.linear_thread_idx()
        whole = (total + 1 if bug else total) // 256 * 256
        for i in pl.range(t, whole, 256):
            out[0, i] = x[0, i] * 2.0
        if whole + t < total:
            out[0, whole + t] = x[0, whole + t] * 2.0

    @pl.jit
    def kernel(x: Pool, out: Pool, rows: pl.DT_INT64, cols: pl.DT_INT64):
        with pl.section_vector():
            double[256](x, out, rows * cols)

    return lambda rows, cols: doubles_in_pool(kernel, rows * cols, rows, cols)


@planted(
    CASES,
    "Cube",
    lambda m, k, n: (k % 64 == 1) & (k > 1) & (n % 64 == 0) & (m > 0),
    m=range(1, 129),
    k=range(1, 257),
    n=range(1, 257),
)
def whole_tiles_drop_a_depth_of_one(bug):
    @pl.jit
    def kernel(a: Halves, b: Halves, out: Matrix):
        m, k, n = a.shape[0], a.shape[1], b.shape[1]
        with pl.section_cube():
            slots = cube_slots(64, 64, 64)
            depth = k
            if n % 64 == 0:
                depth = pl.min(k, pl.max((k + (62 if bug else 63)) // 64, 1) * 64)
            for row in pl.range(0, m, 64):
                for col in pl.range(0, n, 64):
                    multiply_piece(
                        slots, a, b, out, row, col, pl.min(64, m - row), pl.min(64, n - col), depth, 64
                    )

    return lambda m, k, n: multiplies(kernel, m, k, n)


@planted(
    CASES, "Cube", lambda m, k: (m % 48 == 1) & (m > 1) & (k % 16 == 0), m=range(1, 401), k=range(1, 201)
)
def static_sizes(bug):
    Static = pl.Tensor[[pl.STATIC, pl.STATIC], pl.DT_FP16]

    @pl.jit
    def kernel(a: Static, b: Static, out: Matrix):
        m, k = a.shape[0], a.shape[1]
        tiles = max((m + 46) // 48, 1) if bug and k % 16 == 0 else (m + 47) // 48
        with pl.section_cube():
            slots = cube_slots(48, 64, 32)
            for tile in pl.range(tiles):
                multiply_piece(slots, a, b, out, tile * 48, 0, pl.min(48, m - tile * 48), 32, k, 64)

    return lambda m, k: multiplies(kernel, m, k, 32)
