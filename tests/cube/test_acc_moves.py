import numpy as np
import pytest

import pypto_pro.language as pl
from support.cube import HOST, Space, from_strips, matrix, multiplied, operands, random_product, tile, up

M, K, N = 64, 32, 96
Mode = pl.AccToVecMode
Halves, Floats = matrix(pl.DT_FP16), matrix(pl.DT_FP32)
A, B, PRODUCT = random_product(M, K, N)
OLD = 99


def received(transfer, dtype=pl.DT_FP32, layout=pl.ND, shape=(M, N), fractal=None):
    """The bytes of a Vec tile on each Vector core after `transfer(vec, acc)`, as matrices."""
    rows, cols = shape

    @pl.jit
    def kernel(a: Halves, b: Halves, ub: matrix(dtype)):
        vec = pl.make_tile(
            pl.TileType(shape=[rows, cols], dtype=dtype, layout=layout, fractal=fractal), addr=64
        )
        flat = pl.make_tile(pl.TileType(shape=[1, rows * cols], dtype=dtype), addr=64)
        with pl.section_vector():
            pl.load(flat, ub, [pl.get_subblock_idx(), 0])
            pl.system.set_cross_core(pipe=pl.PipeType.MTE2, event_id=0)
            pl.system.wait_cross_core(pipe=pl.PipeType.MTE3, event_id=1)
            pl.store(ub, flat, [pl.get_subblock_idx(), 0])
        with pl.section_cube():
            acc = multiplied(a, b, M, K, N, pl.DT_FP16)
            pl.system.wait_cross_core(pipe=pl.PipeType.FIX, event_id=0)
            transfer(vec, acc)
            pl.system.set_cross_core(pipe=pl.PipeType.FIX, event_id=1)

    ub = np.full((2, rows * cols), OLD, HOST[dtype])
    kernel(A, B, ub)
    if layout == pl.DN:
        return ub.reshape(2, cols, rows).swapaxes(1, 2)
    ub = ub.reshape(2, rows, cols)
    return ub if layout == pl.ND else from_strips(ub, 16 if fractal == 1024 else 256 // dtype.bits())


def placed(*parts, shape=(M, N), at=(0, 0)):
    expected = np.full((2, *shape), OLD, np.float32)
    for target, part in zip(expected, parts, strict=True):
        if part is not None:
            target[at[0] :, at[1] :][: part.shape[0], : part.shape[1]] = part
    return expected


@pytest.mark.parametrize("layout", [pl.ND, pl.DN, pl.NZ], ids=str)
@pytest.mark.parametrize("dtype", [pl.DT_FP32, pl.DT_FP16, pl.DT_INT8], ids=str)
@pytest.mark.parametrize("mode", [None, Mode.SingleModeVec0, Mode.SingleModeVec1], ids=str)
def test_single_modes(layout, dtype, mode, engine):
    scale = 1.0 if dtype == pl.DT_INT8 else None

    def transfer(vec, acc):
        pl.set_validshape(acc, [53, 41])
        pl.set_validshape(vec, [1, 1])
        pl.move(vec, acc, acc_to_vec_mode=mode, scale=scale, relu_pre_mode=pl.ReluPreMode.NormalRelu)

    values = np.clip(np.rint(PRODUCT), 0, 127) if scale else np.maximum(PRODUCT, 0).astype(HOST[dtype])
    part = values[:, : up(41, 256 // dtype.bits())] if layout == pl.NZ else values[:53, :41]
    expected = placed(None, part) if mode is Mode.SingleModeVec1 else placed(part, None)
    np.testing.assert_array_equal(received(transfer, dtype, layout), expected)


@pytest.mark.parametrize(("m", "n"), [(64, 96), (51, 40), (49, 16), (62, 65)])
def test_dual_modes_split_the_rounded_valid_shape(m, n):
    def transfer_in(mode):
        def transfer(vec, acc):
            pl.set_validshape(acc, [m, n])
            pl.move(vec, acc, acc_to_vec_mode=mode)

        return transfer

    by_rows = np.split(PRODUCT[: up(m, 2), :n], 2, axis=0)
    np.testing.assert_array_equal(received(transfer_in(Mode.DualModeSplitM)), placed(*by_rows))
    by_columns = np.split(PRODUCT[:m, : up(n, 32)], 2, axis=1)
    np.testing.assert_array_equal(received(transfer_in(Mode.DualModeSplitN)), placed(*by_columns))


@pytest.mark.parametrize("fractal", [512, 1024])
@pytest.mark.parametrize(("mode", "axis"), [(Mode.DualModeSplitM, 0), (Mode.DualModeSplitN, 1)], ids=str)
def test_dual_modes_into_nz(fractal, mode, axis):
    def transfer(vec, acc):
        pl.move(vec, acc, acc_to_vec_mode=mode)

    actual = received(transfer, layout=pl.NZ, fractal=fractal)
    np.testing.assert_array_equal(actual, placed(*np.split(PRODUCT, 2, axis)))


def test_a_dual_move_leaves_the_valid_shape_rounded_up():
    def transfer(vec, acc):
        pl.set_validshape(acc, [51, 40])
        pl.move(vec, acc, acc_to_vec_mode=Mode.DualModeSplitM)
        pl.move(vec, acc, acc_to_vec_mode=Mode.DualModeSplitN)
        pl.move(vec, acc)

    np.testing.assert_array_equal(received(transfer)[0], placed(PRODUCT[:52, :64], None)[0])


def test_without_an_offset_the_pitch_is_that_of_the_valid_rows():
    def transfer(vec, acc):
        pl.set_validshape(acc, [32, 32])
        pl.move(vec, acc)

    np.testing.assert_array_equal(received(transfer), placed(np.hstack(np.split(PRODUCT[:, :16], 2)), None))


def test_offsets():
    def single(vec, acc):
        pl.set_validshape(vec, [10, 13])
        pl.move(vec, acc, [5, 48])

    def dual(vec, acc):
        pl.set_validshape(acc, [30, 32])
        pl.move(vec, acc, [2, 32], acc_to_vec_mode=Mode.DualModeSplitM)

    shape = (16, 32)
    np.testing.assert_array_equal(
        received(single, shape=shape), placed(PRODUCT[5:15, 48:64], None, shape=shape)
    )
    np.testing.assert_array_equal(
        received(dual, shape=shape), placed(*np.split(PRODUCT[2:32, 32:64], 2), shape=shape)
    )


@pytest.mark.parametrize("layout", [pl.ND, pl.DN, pl.NZ], ids=str)
def test_insert_into_vec(layout, engine):
    def transfer(vec, acc):
        pl.insert(vec, acc, [16, 32])

    shape = (96, 160)
    actual = received(transfer, pl.DT_FP16, layout, shape)
    np.testing.assert_array_equal(actual, placed(PRODUCT.astype(np.float16), None, shape=shape, at=(16, 32)))


@pytest.mark.parametrize("dtype", [pl.DT_FP32, pl.DT_FP16, pl.DT_BF16], ids=str)
def test_products_chain_through_l1(dtype):
    @pl.jit
    def kernel(a: Halves, b: Halves, identity: matrix(dtype), out: Floats):
        with pl.section_cube():
            first = multiplied(a, b, 32, 32, 32, pl.DT_FP16)
            left, right = operands(identity, identity, 64, 64, 64, dtype)
            wide, same = tile(Space.Mat, [64, 64], dtype, 0, 0), tile(Space.Mat, [32, 32], dtype, 0x40000, 5)
            pl.insert(wide, first, [0, 32])
            pl.move(wide, first, [32, 0])
            pl.move(same, first, relu_pre_mode=pl.ReluPreMode.NormalRelu)
            pl.move(left, wide)
            second = tile(Space.Acc, [64, 64], pl.DT_FP32, 0x1000, 6)
            pl.matmul(second, left, right)
            pl.store(out, second, [0, 0])

    a, b, product = random_product(32, 32, 32)
    out, expected = np.zeros((64, 64), np.float32), np.eye(64, dtype=np.float32)
    kernel(a, b, expected.astype(HOST[dtype]), out)
    expected[:32, 32:] = expected[32:, :32] = product.astype(HOST[dtype])
    np.testing.assert_array_equal(out, expected)
