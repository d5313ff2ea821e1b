import itertools

import numpy as np
import pytest

import pypto_pro.language as pl
from support import assert_same_bits
from support.cube import (
    HOST,
    Space,
    from_strips,
    matrix,
    multiplied,
    operands,
    random_operand,
    random_product,
    stored,
    sum_dtype,
    tile,
    to_strips,
)

E4M3, E5M2 = pl.DT_FP8E4M3FN, pl.DT_FP8E5M2
PAIRS = [(dtype, dtype) for dtype in (pl.DT_FP16, pl.DT_BF16, pl.DT_FP32, pl.DT_HF8, pl.DT_INT8, E4M3, E5M2)]
PAIRS += [(E4M3, E5M2), (E5M2, E4M3)]
# The layout in L1, and whether GM holds the transpose.
ROUTES = [(pl.NZ, False), (pl.ZN, True), (pl.NZ, True)]
Halves, Floats = matrix(pl.DT_FP16), matrix(pl.DT_FP32)


def tiled_matmul(dtypes, routes, shape, compact=1):
    (a_dtype, b_dtype), ((a_layout, a_turned), (b_layout, b_turned)), (tm, tk, tn) = dtypes, routes, shape
    sums = sum_dtype(a_dtype)

    def fetch(l0, l1, tensor, row, col, rows, cols, turned):
        pl.set_validshape(l1, [rows, cols])
        pl.set_validshape(l0, [rows, cols])
        if turned:
            pl.load(l1, tensor, [col, row], order=[1, 0])
        else:
            pl.load(l1, tensor, [row, col])
        pl.move(l0, l1)

    @pl.jit
    def kernel(a: matrix(a_dtype), b: matrix(b_dtype), out: matrix(sums), k: pl.DT_INT64):
        with pl.section_cube():
            a_l1 = tile(Space.Mat, [tm, tk], a_dtype, 0, 0, a_layout)
            b_l1 = tile(Space.Mat, [tk, tn], b_dtype, 0x20000, 1, b_layout)
            left = tile(Space.Left, [tm, tk], a_dtype, 0, 2, compact=compact)
            right = tile(Space.Right, [tk, tn], b_dtype, 0, 3, compact=compact)
            acc = tile(Space.Acc, [tm, tn], sums, 0, 4, compact=compact)
            for i in pl.range(pl.get_block_idx() * tm, out.shape[0], pl.get_block_num() * tm):
                for j in pl.range(0, out.shape[1], tn):
                    rows, cols = pl.min(tm, out.shape[0] - i), pl.min(tn, out.shape[1] - j)
                    for t in pl.range(0, k, tk):
                        fetch(left, a_l1, a, i, t, rows, pl.min(tk, k - t), a_turned)
                        fetch(right, b_l1, b, t, j, pl.min(tk, k - t), cols, b_turned)
                        if t == 0:
                            pl.matmul(acc, left, right)
                        else:
                            pl.matmul_acc(acc, acc, left, right)
                    pl.set_validshape(acc, [rows, cols])
                    pl.store(out, acc, [i, j])

    def run(a, b, blocks=2):
        out = np.full((a.shape[0], b.shape[1]), 77, HOST[sums])
        kernel[None, blocks](stored(a, a_dtype, a_turned), stored(b, b_dtype, b_turned), out, a.shape[1])
        return out

    return run


@pytest.mark.parametrize("dtypes", PAIRS, ids=str)
def test_random_shapes_tails_and_transposes(dtypes, engine):
    rng = np.random.default_rng([PAIRS.index(dtypes), len(engine)])
    for routes in itertools.product(ROUTES, ROUTES):
        run = tiled_matmul(dtypes, routes, [32 * int(size) for size in rng.integers(1, 4, 3)])
        for m, k, n in [(1, 1, 1), *rng.integers(1, 200, (4, 3))]:
            (a, a_values), (b, b_values) = map(random_operand, (rng, rng), ((m, k), (k, n)), dtypes)
            np.testing.assert_array_equal(run(a, b), a_values @ b_values, f"{routes} {m} x {k} x {n}")


@pytest.mark.parametrize("shape", [(512, 32, 64), (32, 480, 32), (32, 32, 512), (288, 32, 96)])
@pytest.mark.parametrize("dtype", [pl.DT_FP32, pl.DT_FP16, pl.DT_INT8], ids=str)
def test_tiles_that_are_long_on_one_axis(shape, dtype):
    a, b, expected = random_product(*(size - 1 for size in shape), dtype)
    np.testing.assert_array_equal(tiled_matmul((dtype, dtype), ROUTES[:1] * 2, shape)(a, b), expected)


@pytest.mark.parametrize("dtype", [pl.DT_FP16, pl.DT_BF16, pl.DT_FP32], ids=str)
@pytest.mark.parametrize("threads", ["1", "2"])
def test_terms_are_fused_in_order_of_k(dtype, threads, isa, monkeypatch):
    monkeypatch.setenv("PYPTO_PRO_THREADS", threads)
    a, b = np.random.default_rng(0).standard_normal((2, 150, 150)).astype(HOST[dtype])
    expected = np.zeros((150, 150), np.float32)
    for column, row in zip(a.T.astype(np.float64), b.astype(np.float64), strict=True):
        expected = (np.outer(column, row) + expected).astype(np.float32)
    assert_same_bits(tiled_matmul((dtype, dtype), ROUTES[:1] * 2, (48, 144, 80))(a, b, 4), expected)


@pytest.mark.parametrize("dtype", [pl.DT_INT8, E4M3, pl.DT_FP16, pl.DT_FP32], ids=str)
def test_each_isa_transposes_and_multiplies(dtype, isa):
    a, b, expected = random_product(70, 99, 83, dtype)
    np.testing.assert_array_equal(tiled_matmul((dtype, dtype), ROUTES[1:], (64, 64, 64))(a, b), expected)


def test_special_values_spoil_only_their_row_and_column():
    a, b, expected = random_product(20, 20, 20, pl.DT_FP32)
    a[3, 5], b[:, 7], a[9], b[:, 11] = np.nan, np.inf, 2.0**-140, 1
    out = tiled_matmul((pl.DT_FP32,) * 2, ROUTES[:1] * 2, (32, 32, 32))(a, b)
    assert np.isnan(out[3]).all() and not np.isfinite(out[:, 7]).any()
    assert out[9, 11] == 20 * 2.0**-140
    clean = np.ix_(np.setdiff1d(range(20), [3, 9]), np.setdiff1d(range(20), [7, 11]))
    np.testing.assert_array_equal(out[clean], expected[clean])


def test_a_tail_without_compact_is_scrambled_as_on_the_device():
    a, b, right_answer = random_product(72, 32, 32)
    out = tiled_matmul((pl.DT_FP16,) * 2, ROUTES[:1] * 2, (128, 32, 32), compact=0)(a, b, 1)

    # The move writes strips of 128 rows and the product reads strips of 80; for Acc it is the reverse.
    written = to_strips(np.pad(a, ((0, 56), (0, 0))), 16)
    product = from_strips(written.ravel()[: 80 * 32].reshape(80, 32), 16).astype(np.float32) @ b
    in_acc = np.pad(to_strips(product, 16).ravel(), (0, 48 * 32)).reshape(128, 32)
    np.testing.assert_array_equal(out, from_strips(in_acc, 16)[:72])
    assert (out != right_answer).mean() > 0.9


def test_garbage_beyond_the_tails_of_a_full_size_product_is_ignored():
    @pl.jit
    def kernel(poison: Halves, a: Halves, b: Halves, out: Floats):
        with pl.section_cube():
            left, right = operands(poison, poison, 64, 64, 64, pl.DT_FP16)
            a_l1, b_l1 = (
                tile(Space.Mat, [64, 64], pl.DT_FP16, 0, 0),
                tile(Space.Mat, [64, 64], pl.DT_FP16, 0x20000, 1),
            )
            pl.set_validshape(a_l1, [a.shape[0], a.shape[1]])
            pl.set_validshape(b_l1, [b.shape[0], b.shape[1]])
            pl.load(a_l1, a, [0, 0])
            pl.load(b_l1, b, [0, 0])
            pl.move(left, a_l1)
            pl.move(right, b_l1)
            pl.set_validshape(left, [64, a.shape[1]])
            acc = tile(Space.Acc, [64, 64], pl.DT_FP32, 0, 4)
            pl.set_validshape(acc, [a.shape[0], b.shape[1]])
            pl.matmul(acc, left, right)
            pl.store(out, acc, [0, 0])

    a, b, expected = random_product(21, 37, 43)
    out = np.zeros_like(expected)
    kernel(np.full((64, 64), np.nan, np.float16), a, b, out)
    np.testing.assert_array_equal(out, expected)


@pytest.mark.parametrize(
    ("dtype", "bias_dtype"),
    [(pl.DT_FP16, pl.DT_FP32), (pl.DT_FP16, pl.DT_FP16), (pl.DT_FP32, pl.DT_BF16), (pl.DT_INT8, pl.DT_INT32)],
    ids=str,
)
def test_bias_starts_the_sum(dtype, bias_dtype, engine):
    sums = sum_dtype(dtype)

    @pl.jit
    def kernel(a: matrix(dtype), b: matrix(dtype), bias: matrix(bias_dtype), out: matrix(sums)):
        with pl.section_cube():
            pl.system.set_mm_layout_transform(enabled=True)
            left, right = operands(a, b, 32, 64, 96, dtype)
            bias_l1, row = (
                tile(Space.Mat, [1, 96], bias_dtype, 0x40000, 5),
                tile(Space.Bias, [1, 96], sums, 64, 6),
            )
            pl.load(bias_l1, bias, [0, 0])
            pl.move(row, bias_l1)
            acc = tile(Space.Acc, [32, 96], sums, 0, 4)
            pl.matmul(acc, left, right)
            pl.matmul(acc, left, right, row)
            pl.matmul_acc(acc, acc, left, right)
            pl.store(out, acc, [0, 0])

    a, b, product = random_product(32, 64, 96, dtype)
    bias = np.arange(-40, 56).astype(HOST[bias_dtype])[None]
    out = np.zeros_like(product)
    kernel(a, b, bias, out)
    np.testing.assert_array_equal(out, 2 * product + bias.astype(product.dtype))


def test_matmul_acc_adds_to_its_destination_and_not_to_acc_tile():
    @pl.jit
    def kernel(a: Halves, b: Halves, out: Floats):
        with pl.section_cube():
            left, right = operands(a, b, 16, 16, 16, pl.DT_FP16)
            first, second = (
                tile(Space.Acc, [16, 16], pl.DT_FP32, 0, 4),
                tile(Space.Acc, [16, 16], pl.DT_FP32, 1024, 5),
            )
            pl.matmul(first, left, right)
            pl.matmul(second, left, right)
            pl.matmul_acc(second, second, left, right)
            pl.matmul_acc(first, second, left, right)
            pl.store(out, first, [0, 0])

    a, b, product = random_product(16, 16, 16)
    out = np.zeros_like(product)
    kernel(a, b, out)
    np.testing.assert_array_equal(out, 2 * product)


@pytest.mark.parametrize("dtype", [pl.DT_FP16, pl.DT_FP32, pl.DT_INT8], ids=str)
@pytest.mark.parametrize("turned", [False, True])
def test_moves_extract_at_offsets_rounded_down_to_boxes(dtype, turned):
    sums, layout, order = sum_dtype(dtype), pl.ZN if turned else pl.NZ, [1, 0] if turned else [0, 1]

    @pl.jit
    def kernel(x: matrix(dtype), out: matrix(sums), row: pl.DT_INT64, col: pl.DT_INT64):
        with pl.section_cube():
            l1 = tile(Space.Mat, [96, 128], dtype, 0, 0, layout)
            left, right = tile(Space.Left, [32, 32], dtype, 0, 2), tile(Space.Right, [32, 64], dtype, 0, 3)
            acc = tile(Space.Acc, [32, 64], sums, 0, 4)
            pl.load(l1, x, [0, 0], order=order)
            pl.set_validshape(l1, [1, 1])
            pl.move(left, l1, [row, col])
            pl.move(right, l1, offset=[64, 32])
            pl.matmul(acc, left, right)
            pl.store(out, acc, [0, 0])

    x, values = random_operand(np.random.default_rng(0), (96, 128), dtype)
    out = np.zeros((32, 64), HOST[sums])
    for row, col in (32, 96), (39, 5):
        kernel(stored(x, dtype, turned), out, row, col)
        np.testing.assert_array_equal(out, values[32:64, col // 32 * 32 :][:, :32] @ values[64:, 32:96])


def test_neighbouring_tiles_are_one_wider_tile():
    @pl.jit
    def kernel(a: Halves, b: Halves, out: Floats):
        with pl.section_cube():
            whole, right = operands(b, b, 32, 64, 64, pl.DT_FP16)
            l1 = tile(Space.Mat, [32, 64], pl.DT_FP16, 0, 0)
            pl.load(l1, a, [0, 0])
            pl.move(tile(Space.Left, [32, 32], pl.DT_FP16, 0, 2), l1, [0, 32])
            pl.move(tile(Space.Left, [32, 32], pl.DT_FP16, 2048, 2), l1, [0, 0])
            pl.matmul(tile(Space.Acc, [32, 64], pl.DT_FP32, 0, 4), whole, right)
            pl.store(out, tile(Space.Acc, [32, 16], pl.DT_FP32, 3 * 2048, 4), [0, 0])

    a, b, _ = random_product(32, 64, 64)
    out = np.zeros((32, 16), np.float32)
    kernel(a, b, out)
    np.testing.assert_array_equal(out, np.roll(a, 32, axis=1).astype(np.float32) @ b[:, 48:])


def test_a_load_zeroes_its_last_blocks_and_nothing_else():
    @pl.jit
    def kernel(old: Halves, new: Halves, identity: Halves, out: Floats, turned: pl.DT_BOOL):
        with pl.section_cube():
            left, right = operands(old, identity, 32, 48, 48, pl.DT_FP16)
            l1 = tile(Space.Mat, [32, 48], pl.DT_FP16, 0, 0)
            pl.set_validshape(l1, [5, 19])
            if turned:
                pl.load(l1, new, [0, 0], order=[1, 0])
            else:
                pl.load(l1, new, [0, 0])
            pl.move(left, l1)
            acc = tile(Space.Acc, [32, 48], pl.DT_FP32, 0, 4)
            pl.matmul(acc, left, right)
            pl.store(out, acc, [0, 0])

    expected = np.ones((32, 48), np.float32)
    expected[:5, :32] = [2] * 19 + [0] * 13
    for turned in False, True:
        out = np.zeros_like(expected)
        kernel(
            np.ones((32, 48), np.float16),
            np.full((32, 32), 2, np.float16),
            np.eye(48, dtype=np.float16),
            out,
            turned,
        )
        np.testing.assert_array_equal(out, expected)


@pytest.mark.parametrize("turned", [False, True])
def test_three_axes_merge_two_of_them_into_the_lines(turned):
    @pl.jit
    def kernel(x: pl.Tensor[[20, 2, 3, 32], pl.DT_FP16], other: Halves, out: Floats):
        with pl.section_cube():
            left, right = operands(other, other, 32, 32, 32, pl.DT_FP16)
            l1 = tile(Space.Mat, [32, 32], pl.DT_FP16, 0x40000, 5, pl.ZN if turned else pl.NZ)
            pl.load(l1, x, [4, 1, 0, 0], order=[3, 2, 0] if turned else [0, 2, 3])
            pl.move(left, l1)
            acc = tile(Space.Acc, [32, 32], pl.DT_FP32, 0, 4)
            pl.matmul(acc, left, right)
            pl.store(out, acc, [0, 0])

    x, values = random_operand(np.random.default_rng(0), (20, 2, 3, 32), pl.DT_FP16)
    out = np.zeros((32, 32), np.float32)
    kernel(x, np.eye(32, dtype=np.float16), out)
    merged = values[4:, 1].reshape(-1, 32)[:32]
    np.testing.assert_array_equal(out, merged.T if turned else merged)


@pytest.mark.parametrize("dtype", [pl.DT_FP16, pl.DT_FP32, pl.DT_INT8], ids=str)
def test_nz_tensors_are_loaded_by_strips(dtype):
    sums, strip = sum_dtype(dtype), 256 // dtype.bits()
    Batch = pl.Tensor[[2, pl.DYNAMIC, pl.DYNAMIC], dtype, pl.NZ]

    @pl.jit
    def kernel(x: Batch, b: matrix(dtype), out: matrix(sums), copy: Batch):
        with pl.section_cube():
            left, right = operands(b, b, 32, 64, 64, dtype)
            l1 = tile(Space.Mat, [32, 64], dtype, 0x40000, 5)
            pl.load(l1, x, [1, 16, 32])
            pl.move(left, l1)
            acc = tile(Space.Acc, [32, 64], sums, 0, 4)
            pl.matmul(acc, left, right)
            pl.store(out, acc, [0, 0])
        with pl.section_vector():
            ub = tile(Space.Vec, [48, 64], dtype, 0, 0, pl.NZ)
            pl.set_validshape(ub, [32, 32])
            pl.load(ub, x, [pl.get_subblock_idx(), 16, 64])
            pl.store(copy, ub, [pl.get_subblock_idx(), 0, 32])

    rng = np.random.default_rng(0)
    (x, values), (b, b_values) = random_operand(rng, (2, 48, 96), dtype), random_operand(rng, (64, 64), dtype)
    out, copy = np.zeros((32, 64), HOST[sums]), np.zeros_like(x)
    kernel(to_strips(x, strip), b, out, copy)
    np.testing.assert_array_equal(out, values[1, 16:, 32:] @ b_values)
    np.testing.assert_array_equal(
        from_strips(copy, strip), np.pad(x[:, 16:, 64:], ((0, 0), (0, 16), (32, 32)))
    )


def test_a_load_that_ends_in_the_allocators_padding_is_clipped():
    @pl.jit
    def kernel(a: Halves, b: Halves, out: Floats):
        with pl.section_cube():
            acc = multiplied(a, b, 16, 16, 16, pl.DT_FP16)
            pl.set_validshape(acc, [out.shape[0], 16])
            pl.store(out, acc, [0, 0])

    a, b, expected = random_product(9, 16, 16)
    out = np.zeros_like(expected)
    with pytest.warns(Warning, match="past the end"):
        kernel(a, b, out)
    np.testing.assert_array_equal(out, expected)
