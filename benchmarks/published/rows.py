"""Tile and register kernels in PyPTO Pro, timed after a warm-up."""

from __future__ import annotations

import pypto_pro.language as pl
from benchmarks.published.timing import Timing, group, launching, tensor, tile_type
from pypto_pro.language import Vf as vf

Matrix = tensor(pl.DT_FP32)
LANES = 64
ALL_VECTOR_CORES = 56
PIECE = 8192


def row_kernel(compute, rows=8, cols=1024):
    """Takes tiles in turn, with two slots each for input, output and workspace."""
    tile = tile_type(rows, cols)

    @pl.jit
    def kernel(x: Matrix, y: Matrix):
        inputs = pl.make_tile_group(type=tile, addrs=0x00000, mutex_ids=[0, 1])
        outputs = pl.make_tile_group(type=tile, addrs=0x10000, mutex_ids=[2, 3])
        scratch = pl.make_tile_group(type=tile, addrs=0x20000, mutex_ids=[4, 5])
        column = pl.make_tile(tile_type(rows, 1, layout=pl.DN), addr=0x30000)
        row = pl.make_tile(tile_type(1, rows), addr=0x30000)
        with pl.section_vector():
            for first in pl.range(rows * pl.get_block_idx(), x.shape[0], rows * pl.get_block_num()):
                source = inputs.next()
                out = outputs.next()
                pl.load(source, x, [first, 0])
                compute(out, source, scratch.next(), column, row)
                pl.store(y, out, [first, 0])

    return kernel


def l2_norm(out, source, tmp, column, row):
    pl.mul(out, source, source)
    pl.row_sum(column, out, tmp)
    pl.add(row, row, 1e-6)
    pl.rsqrt(row, row)
    pl.row_expand_mul(out, source, column)


def rms_norm(out, source, tmp, column, row):
    pl.mul(out, source, source)
    pl.row_sum(column, out, tmp)
    pl.mul(row, row, 1 / 1024)
    pl.add(row, row, 1e-6)
    pl.rsqrt(row, row)
    pl.row_expand_mul(out, source, column)


def gelu(out, source, tmp, column, row):
    pl.mul(tmp, source, -1.702)
    pl.exp(tmp, tmp)
    pl.add(tmp, tmp, 1.0)
    pl.recip(tmp, tmp)
    pl.mul(out, source, tmp)


@pl.jit
def row_sum(x: Matrix, y: Matrix):
    inputs = pl.make_tile_group(type=tile_type(8, 1024), addrs=0, mutex_ids=[0, 1])
    sums = pl.make_tile_group(type=tile_type(8, 1, layout=pl.DN), addrs=0x20000, mutex_ids=[2, 3])
    tmp = pl.make_tile(tile_type(8, 1024), addr=0x10000)
    with pl.section_vector():
        for first in pl.range(8 * pl.get_block_idx(), x.shape[0], 8 * pl.get_block_num()):
            source = inputs.next()
            out = sums.next()
            pl.load(source, x, [first, 0])
            pl.row_sum(out, source, tmp)
            pl.store(y, out, [first, 0])


@pl.jit
def layer_norm(x: Matrix, y: Matrix):
    """As published, it has one slot and no synchronisation, so its pipes run freely."""
    source = pl.make_tile(tile_type(16, 512), addr=0x00000)
    out = pl.make_tile(tile_type(16, 512), addr=0x08000)
    tmp = pl.make_tile(tile_type(16, 512), addr=0x10000)
    gamma = pl.make_tile(tile_type(1, 512), addr=0x18000)
    beta = pl.make_tile(tile_type(1, 512), addr=0x19000)
    column = pl.make_tile(tile_type(16, 1, layout=pl.DN), addr=0x20000)
    row = pl.make_tile(tile_type(1, 16), addr=0x20000)
    with pl.section_vector():
        for first in pl.range(16 * pl.get_block_idx(), x.shape[0], 16 * pl.get_block_num()):
            pl.load(source, x, [first, 0])
            pl.row_sum(column, source, tmp)
            pl.mul(row, row, 1 / 512)
            pl.row_expand_sub(source, source, column)
            pl.mul(out, source, source)
            pl.row_sum(column, out, tmp)
            pl.mul(row, row, 1 / 512)
            pl.add(row, row, 1e-5)
            pl.rsqrt(row, row)
            pl.row_expand_mul(out, source, column)
            pl.col_expand_mul(out, out, gamma)
            pl.col_expand_add(out, out, beta)
            pl.store(y, out, [first, 0])


@pl.jit
def copy(x: Matrix, y: Matrix):
    tiles = pl.make_tile_group(type=tile_type(8, 1024), addrs=0, mutex_ids=[0, 1, 2, 3])
    with pl.section_vector():
        for first in pl.range(8 * pl.get_block_idx(), x.shape[0], 8 * pl.get_block_num()):
            tile = tiles.next()
            pl.load(tile, x, [first, 0])
            pl.store(y, tile, [first, 0])


@pl.jit
def smallest(x: Matrix, y: Matrix):
    tiles = pl.make_tile_group(type=tile_type(1, LANES), addrs=0, mutex_ids=[0])
    with pl.section_vector():
        tile = tiles.next()
        pl.load(tile, x, [0, 0])
        pl.add(tile, tile, tile)
        pl.store(y, tile, [0, 0])


def gated_kernel(rebuilds_mask):
    """Four operations that make one row of 2048 elements from each row of 4096."""

    @pl.vector_function
    def gate(out, source, count):
        mask = vf.create_mask(dtype=pl.DT_FP32)
        for i in pl.range(count // LANES):
            if pl.constexpr(rebuilds_mask):
                mask = vf.update_mask(pl.min(LANES, count - i * LANES), dtype=pl.DT_FP32)
            a = vf.load_align(source, 2 * i * LANES)
            b = vf.load_align(source, (2 * i + 1) * LANES)
            clipped = vf.mins(vf.maxs(a, -7.0, mask), 7.0, mask)
            vf.store_align(out + i * LANES, vf.mul(clipped, vf.adds(b, 1.0, mask), mask), mask)

    @pl.jit
    def kernel(x: Matrix, y: Matrix):
        inputs = pl.make_tile_group(type=tile_type(2, 4096), addrs=0, mutex_ids=[0, 1])
        outputs = pl.make_tile_group(type=tile_type(2, 2048), addrs=0x10000, mutex_ids=[2, 3])
        with pl.section_vector():
            for first in pl.range(2 * pl.get_block_idx(), x.shape[0], 2 * pl.get_block_num()):
                source = inputs.next()
                out = outputs.next()
                pl.load(source, x, [first, 0])
                gate(out, source, 2 * y.shape[1])
                pl.store(y, out, [first, 0])

    return kernel


@pl.vector_function
def gather_columns(out, source, stride, count):
    mask = vf.create_mask(dtype=pl.DT_FP32)
    indices = vf.muls(vf.arange(0, dtype=pl.DT_UINT32), stride, mask)
    for i in pl.range(count):
        column = vf.gather(source, vf.adds(indices, i % LANES, mask), mask)
        vf.store_align(out + i % LANES * LANES, column, mask)


@pl.jit
def gathers(x: Matrix, stride: pl.DT_INT32, registers: pl.DT_INT32):
    source = pl.make_tile(tile_type(LANES, 72), addr=0)
    out = pl.make_tile(tile_type(LANES, LANES), addr=0x10000)
    with pl.section_vector():
        gather_columns(out, source, stride, registers // pl.get_block_num())


@pl.vector_function
def scale_piece(out, source, factor, count):
    scale = vf.load_align(factor, 0, dist=pl.LoadDist.BRC_B32)
    for i in pl.range((count + LANES - 1) // LANES):
        mask = vf.update_mask(count - i * LANES, dtype=pl.DT_FP32)
        vf.store_align(out + i * LANES, vf.mul(vf.load_align(source, i * LANES), scale, mask), mask)
    vf.mem_bar(mode=pl.MemBarMode.VST_VLD)


@pl.jit
def scale_in_place(x: Matrix, factors: Matrix):
    inputs, outputs = group(tile_type(1, PIECE), 0, 0, 2), group(tile_type(1, PIECE), 0x10000, 2, 2)
    scales = group(tile_type(1, 8), 0x20000, 4, 2)
    across = (x.shape[1] + PIECE - 1) // PIECE
    share = (x.shape[0] * across + pl.get_block_num() - 1) // pl.get_block_num()
    with pl.section_vector():
        first = share * pl.get_block_idx()
        for piece in pl.range(first, pl.min(first + share, x.shape[0] * across)):
            row, col = piece // across, piece % across * PIECE
            count = pl.min(PIECE, x.shape[1] - col)
            source, out, factor = inputs.next(), outputs.next(), scales.next()
            pl.set_validshape(factor, [1, 1])
            pl.set_validshape(source, [1, count])
            pl.set_validshape(out, [1, count])
            pl.load(factor, factors, [row, 0])
            pl.load(source, x, [row, col])
            scale_piece(out, source, factor, count)
            pl.store(x, out, [row, col])


def timings():
    rows, half = (8192, 1024), (8192, 512)

    def timing(name, published_us, *launch, **options):
        return Timing(name, published_us, launching(*launch), warm=True, **options)

    yield timing("L2 norm, 8192 x 1024", 17.8, row_kernel(l2_norm), 32, rows, rows)
    yield timing("RMS norm, 8192 x 1024", 18.0, row_kernel(rms_norm), 32, rows, rows, held_out=True)
    yield timing("GELU, 8192 x 1024", 22.5, row_kernel(gelu), 32, rows, rows)
    yield timing("Layer norm, 8192 x 512", 23.6, layer_norm, 32, half, half, held_out=True)
    yield timing("Row sum, 8192 x 1024", 14.2, row_sum, 32, rows, (8192, 1))
    for name, published, kernel, shape in (
        ("Row norm, 104448 x 128", 42.8, row_kernel(rms_norm, 64, 128), (104448, 128)),
        ("Row norm, 268 MB moved", 219.7, row_kernel(rms_norm), (32768, 1024)),
    ):
        yield timing(name, published, kernel, ALL_VECTOR_CORES, shape, shape, held_out=True)
    yield timing("Smallest kernel", 0.93, smallest, 1, (1, LANES), (1, LANES))
    for count, gb_per_s in ((4096, 5715), (13056, 3309), (32768, 1237)):
        megabytes, shape = count * 1024 * 8 / 1e6, (count, 1024)
        published = megabytes / gb_per_s * 1e3
        yield timing(f"Copy, {megabytes:.0f} MB moved", published, copy, ALL_VECTOR_CORES, shape, shape)
    for count, *times in ((512, 6.58, 1.50), (2046, 19.87, 3.85)):
        family = f"Elementwise, {count} x 4096"
        for how, published in zip(("rebuilt", "hoisted"), times, strict=True):
            launch = gated_kernel(how == "rebuilt"), ALL_VECTOR_CORES, (count, 4096), (count, 2048)
            yield timing(f"{family}, mask {how}", published, *launch, family=family)
    for stride, published in ((64, 51.0), (65, 7.0), (68, 9.8), (72, 15.9)):
        launch = gathers, ALL_VECTOR_CORES, (1, 1), stride, (4 << 20) // LANES
        yield timing(f"Gather of 4M elements, stride {stride}", published, *launch, family="gather in UB")
    for shape, published in (
        ((618, 157184), 551.2),
        ((810, 157184), 719.3),
        ((1002, 157184), 891.1),
        ((8192, 32000), 1469.9),
    ):
        name, launch = "Scaling in place, {} x {}".format(*shape), (scale_in_place, 64, shape, (shape[0], 1))
        yield timing(name, published, *launch, held_out=shape[0] != 618)
