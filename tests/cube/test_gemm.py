import re

import numpy as np
import pytest

import pypto_pro.language as pl
from pypto_pro._errors import InvalidArgument, InvalidType, InvalidVal, NotSupported
from support import rejected
from support.checking import assert_silent, finds
from support.cube import HOST, Space, matrix, random_operand, random_product, stored, sum_dtype, tile, up
from support.profiling import line_of, profiled
from support.sources import import_source

FP16, FP32, E8M0 = pl.DT_FP16, pl.DT_FP32, pl.DT_FP8E8M0
Scales = pl.Tensor[[pl.DYNAMIC, pl.DYNAMIC, 2], E8M0]
SQUARE = [64, 64]


def two_slots(space, shape, dtype, mutex, second=0x8000):
    kind = pl.TileType(shape=shape, dtype=dtype, target_memory=space, compact=1)
    return pl.make_tile_group(type=kind, addrs=[0, second], mutex_ids=[mutex, mutex + 1])


def loaded(tensor, shape, dtype, index, turned=False):
    l1 = tile(Space.Mat, shape[::-1] if turned else shape, dtype, index * 0x10000, index)
    pl.set_validshape(l1, [tensor.shape[0], tensor.shape[1]])
    pl.load(l1, tensor, [0, 0])
    return l1


@pytest.mark.parametrize("seed", range(36))
def test_random_shapes_tails_splits_and_transposes(seed, engine):
    rng = np.random.default_rng(seed)
    form = ["plain", "splitk", "splitn"][seed % 3]
    dtype = [FP16, pl.DT_BF16, FP32, pl.DT_INT8][seed % 4]
    sums = sum_dtype(dtype)
    rows, depth, cols = (int(size) * 32 for size in rng.integers(1, 4, 3))
    m, k, n = (int(rng.choice([size, rng.integers(1, size)])) for size in (rows, depth, cols))
    m, n = (rows, max(n, 32)) if form == "splitn" else (m, n)
    trans_a, trans_b, twice, has_bias = map(bool, rng.integers(2, size=4))
    has_bias &= form != "splitn"
    splitk, splitn = (32 if form == name else None for name in ("splitk", "splitn"))

    def multiply(t, init, bias):
        pl.gemm(
            t.acc,
            t.a,
            t.b,
            l0a=t.left,
            l0b=t.right,
            m=t.m,
            n=t.n,
            k=t.k,
            splitk=splitk,
            splitn=splitn,
            trans_a=trans_a,
            trans_b=trans_b,
            init=init,
            bias=bias,
        )

    @pl.jit
    def kernel(a: matrix(dtype), b: matrix(dtype), row: matrix(sums), out: matrix(sums), terms: pl.DT_INT64):
        with pl.section_cube():
            a_l1, b_l1 = (
                loaded(a, [rows, depth], dtype, 0, trans_a),
                loaded(b, [depth, cols], dtype, 1, trans_b),
            )
            bias = tile(Space.Bias, [1, cols], sums, 0, 3)
            pl.move(bias, loaded(row, [1, cols], sums, 2))
            left = two_slots(Space.Left, [rows, depth if splitk is None else splitk], dtype, 4, 0x6000)
            right_shape = [depth if splitk is None else splitk, cols if splitn is None else splitn]
            right = two_slots(Space.Right, right_shape, dtype, 6, 0x6000)
            acc = tile(Space.Acc, [rows, cols], sums, 0x400, 8, compact=1)
            height = out.shape[0] if splitn is None else None
            width = out.shape[1] if splitn is None else n
            length = terms if splitk is None else k
            t = pl.make_tuple(acc=acc, a=a_l1, b=b_l1, left=left, right=right, m=height, n=width, k=length)
            multiply(t, True, bias if has_bias else None)
            if twice:
                multiply(t, False, None)
            pl.store(out, acc, [0, 0])

    a, b, product = random_product(m, k, n, dtype, seed)
    row, out = rng.integers(-9, 9, (1, n)).astype(HOST[sums]), np.zeros_like(product)
    arguments = stored(a, dtype, trans_a), stored(b, dtype, trans_b), row, out, k
    kernel(*arguments)
    np.testing.assert_array_equal(out, product * (1 + twice) + row * has_bias)
    if engine == "interpreter":
        assert_silent(kernel, *arguments)


@pytest.mark.parametrize("seed", range(8))
def test_scaled_products(seed, engine):
    rng = np.random.default_rng(seed)
    dtype = [pl.DT_FP8E4M3FN, pl.DT_FP4E2M1][seed % 2]
    trans_a, trans_b = seed & 2 > 0, seed & 4 > 0
    m, k, n = 2 * int(rng.integers(1, 33)), 64 * int(rng.integers(1, 4)), 2 * int(rng.integers(1, 65))

    @pl.jit
    def kernel(a: matrix(dtype), b: matrix(dtype), sa: Scales, sb: Scales, out: matrix(FP32)):
        with pl.section_cube():
            a_l1, b_l1 = loaded(a, [64, 256], dtype, 0, trans_a), loaded(b, [256, 128], dtype, 1, trans_b)
            sa_l1, sb_l1 = (
                tile(Space.Mat, [64, 8], E8M0, 0x20000, 2, pl.ZZ),
                tile(Space.Mat, [8, 128], E8M0, 0x30000, 3, pl.NN),
            )
            pl.set_validshape(sa_l1, [m, k // 32])
            pl.set_validshape(sb_l1, [k // 32, n])
            pl.load(sa_l1, sa, [0, 0, 0])
            pl.load(sb_l1, sb, [0, 0, 0])
            left, right = (
                two_slots(Space.Left, [64, 192], dtype, 4),
                two_slots(Space.Right, [192, 128], dtype, 6),
            )
            scale_a, scale_b = (
                two_slots(Space.ScaleLeft, [64, 6], E8M0, 8, 0x800),
                two_slots(Space.ScaleRight, [6, 128], E8M0, 10, 0x800),
            )
            acc = tile(Space.Acc, [64, 128], FP32, 0, 12, compact=1)
            pl.gemm_mx(
                acc,
                a_l1,
                b_l1,
                sa_l1,
                sb_l1,
                l0a=left,
                l0b=right,
                scale_a=scale_a,
                scale_b=scale_b,
                m=m,
                n=n,
                k=k,
                trans_a=trans_a,
                trans_b=trans_b,
            )
            pl.gemm_mx(
                acc,
                a_l1,
                b_l1,
                sa_l1,
                sb_l1,
                l0a=left,
                l0b=right,
                scale_a=scale_a,
                scale_b=scale_b,
                m=out.shape[0],
                n=out.shape[1],
                k=64 * sa.shape[1],
                trans_a=trans_a,
                trans_b=trans_b,
                init=False,
            )
            pl.store(out, acc, [0, 0])

    (a, a_values), (b, b_values) = random_operand(rng, (m, k), dtype), random_operand(rng, (k, n), dtype)
    a_powers, b_powers = rng.integers(-1, 2, (m, k // 32)), rng.integers(-1, 2, (n, k // 32))
    sa, sb = ((powers + 127).astype(np.uint8).reshape(len(powers), -1, 2) for powers in (a_powers, b_powers))
    out = np.zeros((m, n), np.float32)
    kernel(stored(a, dtype, trans_a), stored(b, dtype, trans_b), sa, sb.swapaxes(0, 1).copy(), out)
    expected = (a_values * 2.0 ** a_powers.repeat(32, 1)) @ (b_values * 2.0 ** b_powers.repeat(32, 1).T)
    np.testing.assert_array_equal(out, 2 * expected)


@pl.jit
def in_two_slices(a: matrix(FP16), b: matrix(FP16), out: matrix(FP32)):
    with pl.section_cube():
        a_l1, b_l1 = loaded(a, SQUARE, FP16, 0), loaded(b, SQUARE, FP16, 1)
        left, right = two_slots(Space.Left, [64, 32], FP16, 2), two_slots(Space.Right, [32, 64], FP16, 4)
        acc = tile(Space.Acc, SQUARE, FP32, 0, 6)
        pl.gemm(acc, a_l1, b_l1, l0a=left, l0b=right, k=40, splitk=32)
        pl.store(out, acc, [0, 0])
        pl.printf("%d %d %d\n", left[0].valid_shape[1], left.current().valid_shape[1], a_l1.valid_shape[1])


def test_each_slice_takes_a_slot_and_leaves_its_valid_shape(capfd):
    a, b, product = random_product(64, 48, 64)
    in_two_slices(a, b, product)
    assert "32 8 48" in capfd.readouterr().out
    np.testing.assert_array_equal(product, a[:, :40].astype(np.float32) @ b[:40])


def test_the_profile_shows_the_expansion_on_the_line_of_the_call():
    launch = profiled(in_two_slices, 1, *random_product(64, 64, 64))
    line = line_of(in_two_slices, "pl.gemm")
    assert launch.counters(line=line, pipe="M")["cube_macs"] == 64 * 40 * 64
    assert launch.counters(line=line, pipe="MTE1")["moved_bytes"] == 2 * 64 * up(40, 16) * 2


@finds("pipe-race")
def test_a_race_is_reported_at_the_call(cured):
    @pl.jit
    def kernel(a: matrix(FP16), b: matrix(FP16), out: matrix(FP32)):
        with pl.section_cube():
            a_l1, b_l1 = loaded(a, SQUARE, FP16, 0), loaded(b, SQUARE, FP16, 1)
            left, right = tile(Space.Left, SQUARE, FP16, 0, 2), two_slots(Space.Right, [64, 32], FP16, 3)
            acc = tile(Space.Acc, SQUARE, FP32, 0, 5)
            alias = tile(Space.Acc, SQUARE, FP32, 0, 5 if cured else 6)
            pl.gemm(acc, a_l1, b_l1, l0a=left, l0b=right, splitn=32)  # here
            pl.store(out, alias, [0, 0])  # here

    kernel(*random_product(64, 64, 64))


def test_a_type_may_fix_the_valid_shape_that_the_call_would_set():
    def fixed(space, dtype, mutex):
        return pl.make_tile_group(type=pl.TileType(SQUARE, dtype, space, SQUARE), addrs=0, mutex_ids=[mutex])

    @pl.jit
    def kernel(a: matrix(FP16), b: matrix(FP16), out: matrix(FP32)):
        with pl.section_cube():
            acc, a_l1, b_l1 = (
                fixed(Space.Acc, FP32, 2).next(),
                loaded(a, SQUARE, FP16, 0),
                loaded(b, SQUARE, FP16, 1),
            )
            pl.gemm(
                acc, a_l1, b_l1, l0a=fixed(Space.Left, FP16, 3), l0b=fixed(Space.Right, FP16, 4), init=None
            )
            pl.store(out, acc, [0, 0])

    a, b, product = random_product(64, 64, 64)
    out = np.zeros_like(product)
    kernel(a, b, out)
    np.testing.assert_array_equal(out, product)


REFUSALS = """
import pypto_pro.language as pl
from support.cube import Space, tile

@pl.jit
def kernel(r: pl.DT_INT64):
    with pl.section_cube():
        H, F, E, S = pl.DT_FP16, pl.DT_FP32, pl.DT_FP8E4M3FN, pl.DT_FP8E8M0
        c, a, zn = tile(Space.Acc, [64, 64], F, 0, 0), tile(Space.Mat, [64, 64], H, 0, 1), tile(Space.Mat, [64, 64], H, 0, 1, pl.ZN)
        short, wide = tile(Space.Mat, [32, 64], H, 0, 1), tile(Space.Acc, [64, 128], F, 0, 0)
        conv = tile(Space.Mat, [4, 4, 16, 16], H, 0, 1, pl.FRACTAL_Z)
        la, lb, bias = tile(Space.Left, [64, 64], H, 0, 2), tile(Space.Right, [64, 64], H, 0, 3), tile(Space.Bias, [1, 64], F, 0, 4)
        thin, narrow = tile(Space.Left, [64, 32], H, 0, 2), tile(Space.Right, [64, 32], H, 0, 3)
        e, ea, eb = tile(Space.Mat, [64, 64], E, 0, 1), tile(Space.Left, [64, 64], E, 0, 2), tile(Space.Right, [64, 64], E, 0, 3)
        sa, sb = tile(Space.Mat, [64, 2], S, 0, 5, pl.ZZ), tile(Space.Mat, [2, 64], S, 0, 6, pl.NN)
        la_s, lb_s = tile(Space.ScaleLeft, [64, 2], S, 0, 7), tile(Space.ScaleRight, [2, 64], S, 0, 8)
        pl.{}  # refused
"""
PLAIN = "gemm(c, a, a, l0a=la, l0b=lb, {})".format
SCALED = "gemm_mx(c, e, e, sa, sb, l0a=ea, l0b=eb, scale_a=la_s, scale_b=lb_s, {})".format


@pytest.mark.parametrize(
    ("call", "error", "text"),
    [
        (PLAIN("init=r == 0"), InvalidType, "'init' of pl.gemm must be True or False"),
        (PLAIN("trans_a=1"), InvalidType, "'trans_a'"),
        (PLAIN("splitk=r"), InvalidType, "known at compile time"),
        (PLAIN("splitk=True"), InvalidType, "must be an integer"),
        (PLAIN("m=1.5"), InvalidType, "must be an integer"),
        (PLAIN("k=r, splitk=64"), InvalidType, "known at compile time"),
        (PLAIN("n=r, splitn=64"), InvalidType, "known at compile time"),
        ("gemm(c, a, conv, l0a=la, l0b=lb)", InvalidType, "two axes"),
        ("gemm(c, a, r, l0a=la, l0b=lb)", InvalidType, "must be a tile"),
        ("gemm(c, a, a, l0a=lb, l0b=la)", InvalidType, "'l0a' of pl.gemm must be in MemorySpace.Left"),
        ("gemm(c, e, a, l0a=ea, l0b=lb)", InvalidType, "pl.gemm cannot multiply"),
        (PLAIN("splitk=64, splitn=64"), InvalidArgument, "not both"),
        (PLAIN("phase=None"), InvalidArgument, "unexpected keyword"),
        ("gemm(*(c, a, a), l0a=la, l0b=lb)", NotSupported, "unpacked"),
        (SCALED("bias=bias"), NotSupported, "takes no 'bias'"),
        (SCALED("splitk=64, splitn=None"), NotSupported, "takes no 'splitk'"),
        (PLAIN("splitn=64, m=64"), NotSupported, "neither 'm' nor 'bias'"),
        (PLAIN("splitn=64, bias=bias"), NotSupported, "neither 'm' nor 'bias'"),
        ("gemm(c, a, zn, l0a=la, l0b=lb, trans_b=True)", NotSupported, "NZ layout"),
        ("gemm(c, a, short, l0a=la, l0b=lb)", InvalidVal, "one K"),
        (PLAIN("m=0"), InvalidVal, "in 1..64"),
        (PLAIN("k=65"), InvalidVal, "in 1..64"),
        (
            "gemm(c, a, a, l0a=thin, l0b=lb, k=48)",
            InvalidVal,
            "'l0a' of pl.gemm has 32 columns, but 'k' is 48",
        ),
        ("gemm(wide, a, a, l0a=la, l0b=lb)", InvalidVal, "'acc' of pl.gemm has 128 columns"),
        (PLAIN("bias=bias, init=False"), InvalidVal, "init=False"),
        (PLAIN("splitk=0"), InvalidVal, "positive"),
        (PLAIN("splitk=32"), InvalidVal, "'splitk' is 32"),
        (PLAIN("splitn=24"), InvalidVal, "multiple of 16"),
        (PLAIN("splitn=64, n=48"), InvalidVal, "up to n = 48"),
        ("gemm(wide, a, a, l0a=la, l0b=narrow, splitn=32)", InvalidVal, "64 columns wide"),
        (PLAIN("k=48"), InvalidVal, "compact=1"),
        (PLAIN("m=r"), InvalidVal, "may use fewer"),
        (SCALED("k=32"), InvalidVal, "multiple of 64"),
    ],
)
def test_refused(call, error, text, tmp_path):
    with rejected(error, match=re.escape(text)):
        import_source(tmp_path, REFUSALS.format(call)).kernel(64)
