import itertools

import numpy as np
import pytest

import pypto_pro
import pypto_pro.language as pl
from support.cube import FP4S, Space, matrix, operands, random_operand, stored, tile

FP8S = (pl.DT_FP8E4M3FN, pl.DT_FP8E5M2)
E8M0 = pl.DT_FP8E8M0
Scales = pl.Tensor[[pl.DYNAMIC, pl.DYNAMIC, 2], E8M0]
M, K, N = 128, 256, 64


def scaled_matmul(dtypes, turned):
    """One result tile. L1 holds all of K, and L0 takes it 192 terms at a time."""
    a_dtype, b_dtype = dtypes
    layout, order = (pl.ZN, [1, 0]) if turned else (pl.NZ, [0, 1])

    def loaded(tensor, shape, valid, dtype, index, layout, offsets):
        l1 = tile(Space.Mat, shape, dtype, index * 0x10000, index, layout)
        pl.set_validshape(l1, valid)
        pl.load(l1, tensor, offsets, order=order)
        return l1

    def moved(space, l1, shape, valid, dtype, address, mutex, offset):
        l0 = tile(space, shape, dtype, address, mutex, compact=1)
        pl.set_validshape(l0, valid)
        pl.move(l0, l1, offset)
        return l0

    @pl.jit
    def kernel(
        a: matrix(a_dtype),
        b: matrix(b_dtype),
        sa: Scales,
        sb: Scales,
        out: matrix(pl.DT_FP32),
        k: pl.DT_INT64,
    ):
        m, n = out.shape[0], out.shape[1]
        with pl.section_cube():
            a_l1 = loaded(a, [M, K], [m, k], a_dtype, 0, layout, [0, 0])
            b_l1 = loaded(b, [K, N], [k, n], b_dtype, 1, layout, [0, 0])
            sa_l1 = loaded(sa, [M, K // 32], [m, k // 32], E8M0, 2, pl.ZZ, [0, 0, 0])
            sb_l1 = loaded(sb, [K // 32, N], [k // 32, n], E8M0, 3, pl.NN, [0, 0, 0])
            acc = tile(Space.Acc, [M, N], pl.DT_FP32, 0, 8, compact=1)
            for t in pl.range(0, k, 192):
                depth = pl.min(192, k - t)
                left = moved(Space.Left, a_l1, [M, 192], [m, depth], a_dtype, 0x2000, 4, [0, t])
                right = moved(Space.Right, b_l1, [192, N], [depth, n], b_dtype, 0x4000, 5, [t, 0])
                scale_a = moved(
                    Space.ScaleLeft, sa_l1, [M, 6], [m, depth // 32], E8M0, 0x200, 6, [0, t // 32]
                )
                scale_b = moved(
                    Space.ScaleRight, sb_l1, [6, N], [depth // 32, n], E8M0, 0x400, 7, [t // 32, 0]
                )
                if t == 0:
                    pl.matmul_mx(acc, left, right, scale_a, scale_b)
                else:
                    pl.matmul_mx_acc(acc, acc, left, right, scale_a, scale_b)
            pl.set_validshape(acc, [m, n])
            pl.store(out, acc, [0, 0])

    def run(a, b, a_codes, b_codes):
        """The codes are [m, groups] and [n, groups]."""
        sa, sb = (codes.astype(np.uint8).reshape(len(codes), -1, 2) for codes in (a_codes, b_codes))
        sa, sb = (sa.swapaxes(0, 1).copy(), sb) if turned else (sa, sb.swapaxes(0, 1).copy())
        out = np.zeros((a.shape[0], b.shape[1]), np.float32)
        kernel(stored(a, a_dtype, turned), stored(b, b_dtype, turned), sa, sb, out, a.shape[1])
        return out

    return run


@pytest.mark.parametrize("dtypes", [*itertools.product(FP8S, FP8S), *itertools.product(FP4S, FP4S)], ids=str)
@pytest.mark.parametrize("turned", [False, True])
def test_each_group_of_terms_has_its_scales(dtypes, turned, engine):
    rng = np.random.default_rng([turned, len(engine)])
    run = scaled_matmul(dtypes, turned)
    for m, k, n in [(M, K, N), *(rng.integers(1, [M // 2, 5, N // 2], (4, 3)) * [2, 64, 2])]:
        (a, a_values), (b, b_values) = map(random_operand, (rng, rng), ((m, k), (k, n)), dtypes)
        a_codes, b_codes = rng.integers(126, 129, (m, k // 32)), rng.integers(126, 129, (n, k // 32))
        a_scales, b_scales = (2.0 ** (codes.repeat(32, axis=1) - 127) for codes in (a_codes, b_codes))
        np.testing.assert_array_equal(
            run(a, b, a_codes, b_codes), (a_values * a_scales) @ (b_values * b_scales.T)
        )


def test_each_isa_transposes_nibbles_and_scales(isa):
    rng = np.random.default_rng(0)
    (a, a_values), (b, b_values) = map(random_operand, (rng, rng), ((M, K), (K, N)), FP4S)
    codes = np.full((M, K // 32), 128)
    np.testing.assert_array_equal(scaled_matmul(FP4S, True)(a, b, codes, codes[:N]), 4 * a_values @ b_values)


def test_exponents_are_added_before_they_are_applied():
    one = np.uint8(0x38)
    a_codes, b_codes = np.array([[0, 0], [254, 254], [255, 127]]), np.array([[254, 254], [0, 0]])
    out = scaled_matmul(FP8S[:1] * 2, False)(np.full((3, 64), one), np.full((64, 2), one), a_codes, b_codes)
    np.testing.assert_array_equal(out, [[64, 0], [np.inf, 64], [np.nan, np.nan]])


def test_scales_made_in_ub_are_inserted_as_plain_bytes(engine):
    @pl.jit
    def kernel(a: matrix(FP8S[0]), b: matrix(FP8S[0]), boxes: matrix(E8M0), out: matrix(pl.DT_FP32)):
        sa_l1 = tile(Space.Mat, [32, 4], E8M0, 0x40000, 8, pl.ZZ)
        sb_l1 = tile(Space.Mat, [4, 32], E8M0, 0x41000, 9, pl.NN)
        with pl.section_vector():
            half = pl.get_subblock_idx()
            row = tile(Space.Vec, [1, 64], E8M0, 0, 0)
            pl.load(row, boxes, [0, 64 * half])
            pl.insert(sa_l1, row, [16 * half, 0])
            pl.load(row, boxes, [1, 64 * half])
            pl.insert(sb_l1, row, [2 * half, 0])
            pl.system.set_cross_core(pipe=pl.PipeType.MTE3, event_id=0)
        with pl.section_cube():
            left, right = operands(a, b, 32, 128, 32, FP8S[0])
            scale_a = tile(Space.ScaleLeft, [32, 4], E8M0, 0, 5)
            scale_b = tile(Space.ScaleRight, [4, 32], E8M0, 0, 6)
            acc = tile(Space.Acc, [32, 32], pl.DT_FP32, 0, 4)
            pl.system.wait_cross_core(pipe=pl.PipeType.MTE1, event_id=0)
            pl.move(scale_a, sa_l1)
            pl.move(scale_b, sb_l1)
            pl.matmul_mx(acc, left, right, scale_a, scale_b)
            pl.store(out, acc, [0, 0])

    rng = np.random.default_rng(0)
    (a, a_values), (b, b_values) = (random_operand(rng, shape, FP8S[0]) for shape in [(32, 128), (128, 32)])
    codes = rng.integers(126, 129, (2, 32, 4), np.uint8)
    boxes = codes.reshape(2, 2, 16, 2, 2).swapaxes(2, 3).reshape(2, 128)
    a_scales, b_scales = np.repeat(2.0 ** (codes - 127.0), 32, axis=2)
    out = np.zeros((32, 32), np.float32)
    with pypto_pro.checking() as report:
        kernel[None, 1](a, b, boxes, out)
    assert report.findings == []
    np.testing.assert_array_equal(out, (a_values * a_scales) @ (b_values * b_scales.T))
