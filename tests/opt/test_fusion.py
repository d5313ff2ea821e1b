"""Adjacent operations are compiled as one loop. No kernel may be able to tell."""

import numpy as np

import pypto_pro.language as pl
from support.optimised import RowKernel, numbers
from support.tiles import Bench, canonical

SHAPE = [16, 128]


def test_every_tile_of_a_chain_gets_its_values():
    bench = Bench()
    a, b, t, out = bench.tiles("a b t out", SHAPE)
    half = bench.tile("half", SHAPE, "FP16")
    column = bench.tile("column", [16, 1], options="layout=pl.DN")
    row = bench.tile("row", [1, 128])
    a[0, :2] = np.inf, -np.nan
    lines = "pl.sub(t, a, a); pl.expand_add(t, t, column); pl.neg(out, t); pl.col_expand_mul(b, b, row)"
    with bench.running(lines + "; pl.maximum(t, b, 0.5); pl.cast(half, t, mode=pl.RoundMode.CAST_RINT)"):
        out[...] = canonical(-(a - a + column))
        b *= row
        half[...] = np.maximum(b, 0.5)
        t[...] = np.maximum(b, 0.5)


def test_another_name_for_the_same_bytes_sees_each_step():
    bench = Bench()
    a, out = bench.tiles("a out", SHAPE)
    bench.tile("same", SHAPE, at="a")
    with bench.running("pl.add(a, a, 1.0); pl.mul(same, same, 3.0); pl.sub(out, a, 2.0)"):
        a[...] = (a + 1) * 3
        out[...] = a - 2


def test_only_the_valid_shape_is_written():
    bench = Bench()
    a, out = bench.tiles("a out", [40, 128], valid=[33, 96], options="valid_shape=[-1, -1]")
    with bench.running("pl.abs(out, a); pl.add(out, out, a)"):
        out[:33, :96] = (abs(a) + a)[:33, :96]


def test_a_chain_with_a_store_in_its_middle():
    kernel = RowKernel("""
        pl.load(a, x, [i, 0])
        pl.mul(b, a, 2.0)
        pl.add(b, b, 1.0)
        pl.store(y, b, [i, 0])
        pl.sub(c, b, a)
        pl.mul(b, c, c)
        pl.store(x, b, [i, 0])
    """)
    x = numbers()
    np.testing.assert_array_equal(kernel(x), numbers() * 2 + 1)
    np.testing.assert_array_equal(x, (numbers() + 1) ** 2)
    assert kernel.applied("fuse-sweeps", "pl.add") and kernel.applied("fuse-sweeps", "pl.sub")
    assert "finished with a tile" in kernel.declined("fuse-sweeps", "pl.mul(b, c, c)")


def test_a_later_launch_in_which_the_shapes_differ():
    kernel = RowKernel("""
        pl.set_validshape(b, [1, n])
        pl.load(a, x, [i, 0])
        pl.add(b, a, a)
        pl.add(c, b, a)
        pl.store(y, c, [i, 0])
    """)
    np.testing.assert_array_equal(kernel(), numbers() * 3)
    assert kernel.applied("fuse-sweeps") and not kernel.declined("fuse-sweeps")
    np.testing.assert_array_equal(kernel(n=100), numbers() * np.where(np.arange(256) < 100, 3, 1))
    assert "its valid shape differs" in kernel.declined("fuse-sweeps")


def test_each_comparison_clears_its_own_group_of_bits():
    bench = Bench()
    bench.tile("narrow", [2, 64], "INT8")
    wide, bits = bench.tile("wide", [2, 64]), bench.tile("bits", [2, 64], "UINT8")
    with bench.running("pl.gt(bits, narrow, 0); pl.gt(bits, wide, 0.0)"):
        bits[:, :32] = 0
        bits[:, :8] = np.packbits(wide > 0, axis=1, bitorder="little")


def test_row_reductions_between_a_load_and_a_chain():
    matrix = pl.Tensor[[pl.DYNAMIC, 512], pl.DT_FP32]

    @pl.jit(auto_mutex=True)
    def kernel(x: matrix, y: matrix):
        bands = pl.make_tile_group(
            type=pl.TileType(shape=[8, 512], dtype=pl.DT_FP32), addrs=0, mutex_ids=[0, 1, 2]
        )
        column = pl.TileType(shape=[8, 1], dtype=pl.DT_FP32)
        peaks, sums = pl.make_tile(column, addr=49152), pl.make_tile(column, addr=49184)
        with pl.section_vector():
            for i in pl.range(x.shape[0] // 8):
                source, result, scratch = bands.next(), bands.next(), bands.next()
                pl.load_tile(source, x, [i, 0])
                pl.maximum(peaks, source, scratch, dim=0)
                pl.sum(sums, source, scratch)
                pl.expand_sub(result, source, peaks)
                pl.expand_add(result, result, sums)
                pl.store_tile(y, result, [i, 0])

    x = np.random.default_rng(0).integers(-99, 99, (24, 512)).astype(np.float32)
    y = np.zeros_like(x)
    kernel(x, y)
    np.testing.assert_array_equal(y, x - x.max(1, keepdims=True) + x.sum(1, keepdims=True))


def test_whole_rows_are_cut_to_fuse_with_work_on_their_halves():
    kernel = RowKernel("""
        pl.load(a, x, [i, 0])
        pl.mul(b, a, 2.0)
        pl.sub(c[:, :128], b[:, :128], b[:, 128:])
        pl.add(c[:, 128:], b[:, :128], b[:, 128:])
        pl.add(a, c, 1.0)
        pl.store(y, a, [i, 0])
    """)
    low, high = np.hsplit(2 * numbers(), 2)
    np.testing.assert_array_equal(kernel(), np.hstack([low - high, low + high]) + 1)
    assert "128 columns" in kernel.applied("split-sweeps", "pl.mul") and not kernel.declined("fuse-sweeps")


def test_a_scalar_is_read_ahead_of_a_chain_that_does_not_write_it():
    kernel = RowKernel("""
        pl.load(a, x, [i, 0])
        pl.mul(b, a, 2.0)
        pl.add(b, b, x[i, 1])
        pl.sub(c, b, b[0, 0])
        pl.store(y, c, [i, 0])
    """)
    np.testing.assert_array_equal(kernel(), 2 * (numbers() - numbers()[:, :1]))
    assert kernel.applied("fuse-sweeps", "pl.add") and not kernel.applied("fuse-sweeps", "pl.sub")


def test_a_ragged_part_is_added_to_a_total_in_place():
    kernel = RowKernel(
        "pl.load(a, x, [i, 0]); pl.partadd(b, b, a)",
        before="pl.expands(b, 1.0); pl.set_validshape(a, [1, n])",
        after="pl.store(y, b, [0, 0])",
    )
    np.testing.assert_array_equal(kernel(n=100)[0], 1 + numbers().sum(0) * (np.arange(256) < 100))
    assert not kernel.declined("lower") and kernel.applied("forward-loads")
