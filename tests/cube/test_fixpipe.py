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
    random_product,
    sum_dtype,
    tile,
)
from support.formats import encode_float

M, K, N = 80, 32, 96
RELU = pl.ReluPreMode.NormalRelu
SIGNED = 1 << 46
Halves, Floats = matrix(pl.DT_FP16), matrix(pl.DT_FP32)

UNSCALED = [(pl.DT_FP16, to) for to in (pl.DT_FP32, pl.DT_FP16, pl.DT_BF16)] + [(pl.DT_INT8, pl.DT_INT32)]
SCALED = [
    (of, to) for of in (pl.DT_FP16, pl.DT_INT8) for to in (pl.DT_INT8, pl.DT_UINT8, pl.DT_FP16, pl.DT_BF16)
]
SCALED += [(pl.DT_FP16, to) for to in (pl.DT_FP32, pl.DT_HF8, pl.DT_FP8E4M3FN)]


def float_bits(values):
    return np.asarray(values, np.float32).view(np.uint32).astype(np.int64)


def quantised(sums, words, dtype):
    x = sums.astype(np.float32) * (words & 0xFFFFE000).astype(np.uint32).view(np.float32)
    if dtype in (pl.DT_INT8, pl.DT_UINT8):
        offsets = ((words >> 37 & 511) ^ 256) - 256
        lowest = np.where((words & SIGNED != 0) & (dtype == pl.DT_INT8), -128, 0)
        return np.clip(np.clip(np.rint(x), -256, 255).astype(int) + offsets, lowest, lowest + 255).astype(
            HOST[dtype]
        )
    if dtype == pl.DT_HF8:
        return encode_float("HF8", x.astype(np.float64), "ROUND", saturates=True).astype(np.uint8)
    limit = {pl.DT_FP16: 65504, pl.DT_FP8E4M3FN: 448}.get(dtype, np.inf)
    return np.clip(x, -limit, limit).astype(HOST[dtype])


@pytest.mark.parametrize(("dtype", "to"), UNSCALED, ids=str)
@pytest.mark.parametrize("relu", [None, RELU])
def test_a_store_converts_exactly_its_valid_region(dtype, to, relu, engine):
    sums = sum_dtype(dtype)

    @pl.jit
    def kernel(a: matrix(dtype), b: matrix(dtype), out: pl.Tensor[[90, 2, 100], to]):
        with pl.section_cube():
            acc = multiplied(a, b, M, K, N, dtype, sums)
            pl.set_validshape(acc, [67, 83])
            pl.store(out, acc, [3, 1, 5], order=[0, 2], relu_pre_mode=relu)

    a, b, product = random_product(M, K, N, dtype)
    out = np.full((90, 2, 100), 7, HOST[to])
    expected = out.copy()
    expected[3:70, 1, 5:88] = (np.maximum(product, 0) if relu is RELU else product)[:67, :83]
    kernel(a, b, out)
    assert_same_bits(out, expected)


@pytest.mark.parametrize(("dtype", "to"), SCALED, ids=str)
def test_each_column_has_its_quantisation_word(dtype, to, engine, isa):
    sums = sum_dtype(dtype)

    @pl.jit
    def kernel(
        a: matrix(dtype), b: matrix(dtype), words: matrix(pl.DT_INT64), out: matrix(to), older: matrix(to)
    ):
        with pl.section_cube():
            acc = multiplied(a, b, M, K, N, dtype, sums)
            l1 = tile(Space.Mat, [1, N], pl.DT_INT64, 0x40000, 5, pl.ND)
            scales = tile(Space.Scaling, [1, N], pl.DT_INT64, 128, 6)
            pl.load(l1, words, [0, 0])
            pl.move(scales, l1)
            pl.set_validshape(acc, [M, N - 3])
            pl.store(out, acc, [0, 0], scale=scales)
            pl.store_fp(older, acc, scales, [0, 0])

    rng = np.random.default_rng(0)
    a, b, product = random_product(M, K, N, dtype)
    scales = rng.choice([-1, 1], (1, N)) * 2 ** rng.uniform(-2, 18, (1, N)) / np.abs(product).mean()
    scales[0, :4] = [0.5, 0.25, 1, 2]
    words = float_bits(scales) | rng.integers(0, 1024, (1, N)) << 37
    out, older = np.zeros((2, M, N - 3), HOST[to])
    kernel(a, b, words, out, older)
    assert_same_bits(out, quantised(product, words, to)[:, :-3])
    assert_same_bits(older, out)


@pytest.mark.parametrize("to", [pl.DT_INT8, pl.DT_UINT8, pl.DT_FP32], ids=str)
def test_scalar_scales(to):
    @pl.jit
    def kernel(
        a: Halves,
        b: Halves,
        out: pl.Tensor[[6, M, N], to],
        real: pl.DT_FP32,
        low: pl.DT_INT32,
        word: pl.DT_INT64,
    ):
        with pl.section_cube():
            acc = multiplied(a, b, M, K, N, pl.DT_FP16)
            pl.store(out, acc, [0, 0, 0], scale=0.3)
            pl.store(out, acc, [1, 0, 0], scale=3)
            pl.store(out, acc, [2, 0, 0], scale=real)
            pl.store(out, acc, [3, 0, 0], scale=low)
            pl.store(out, acc, [4, 0, 0], scale=word)
            pl.store_tile(out, acc, [5, 0, 0], scale=real, relu_pre_mode=RELU)

    a, b, product = random_product(M, K, N)
    negative = int(np.float32(-2).view(np.int32))  # its sign extends into the offset
    word = int(float_bits(1.5)) | 9 << 37
    out = np.zeros((6, M, N), HOST[to])
    kernel(a, b, out, -1.7, negative, word)
    words = np.array([*float_bits([0.3, 3, -1.7]), negative, word, float_bits(-1.7)]) | SIGNED
    sums = np.stack([product] * 5 + [np.maximum(product, 0)])
    np.testing.assert_array_equal(out, quantised(sums, words[:, None, None], to))


def test_overflow_and_nan():
    @pl.jit
    def kernel(a: Floats, b: Floats, plain: Halves, scaled: Halves, narrow: matrix(pl.DT_INT8)):
        with pl.section_cube():
            acc = multiplied(a, b, 16, 16, 16, pl.DT_FP32)
            pl.set_validshape(acc, [1, 4])
            pl.store(plain, acc, [0, 0])
            pl.store(scaled, acc, [0, 0], scale=1.0)
            pl.store(narrow, acc, [0, 0], scale=1.0)

    b = np.zeros((16, 16), np.float32)
    b[0, :4] = [1e6, -1e6, np.inf, np.nan]
    (plain, scaled), narrow = np.zeros((2, 1, 4), np.float16), np.ones((1, 4), np.int8)
    kernel(np.eye(16, dtype=np.float32), b, plain, scaled, narrow)
    np.testing.assert_array_equal(plain[0], [np.inf, -np.inf, np.inf, np.nan])
    np.testing.assert_array_equal(scaled[0], [65504, -65504, np.inf, np.nan])
    np.testing.assert_array_equal(narrow[0], [127, -128, 127, 0])


@pytest.mark.parametrize(("dtype", "to"), [*UNSCALED, (pl.DT_INT8, pl.DT_BF16)], ids=str)
def test_atomic_stores_add_in_the_tensors_dtype(dtype, to):
    sums = sum_dtype(dtype)

    @pl.jit
    def kernel(a: matrix(dtype), b: matrix(dtype), out: matrix(to)):
        with pl.section_cube():
            pl.store(out, multiplied(a, b, M, K, N, dtype, sums), [0, 0], atomic=pl.AtomicType.AtomicAdd)

    a, b, product = random_product(M, K, N, dtype)
    out, expected = np.ones((2, M, N), HOST[to])
    kernel[None, 5](a, b, out)
    for _ in range(5):
        expected += product.astype(np.float32 if to != pl.DT_INT32 else np.int32).astype(HOST[to])
    assert_same_bits(out, expected)


@pytest.mark.parametrize(
    ("to", "scale"), [(pl.DT_FP32, None), (pl.DT_FP16, None), (pl.DT_INT8, 1.0)], ids=str
)
def test_a_store_to_an_nz_tensor(to, scale):
    @pl.jit
    def kernel(a: Halves, b: Halves, out: pl.Tensor[[2, M, 2 * N], to, pl.NZ]):
        with pl.section_cube():
            pl.store(out, multiplied(a, b, M, K, N, pl.DT_FP16), [1, 0, 64], scale=scale)

    a, b, product = random_product(M, K, N)
    out, expected = np.zeros((2, 2, M, 2 * N), HOST[to])
    expected[1, :, 64 : 64 + N] = product if scale is None else np.clip(np.rint(product), -128, 127)
    kernel(a, b, out)
    np.testing.assert_array_equal(from_strips(out, 256 // to.bits()), expected)


def test_the_control_word_makes_a_store_atomic():
    @pl.jit
    def kernel(a: matrix(pl.DT_FP16), b: matrix(pl.DT_FP16), out: matrix(pl.DT_FP32)):
        with pl.section_cube():
            acc = multiplied(a, b, 16, 16, 16, pl.DT_FP16)
            pl.set_ctrl_spr(6, 10, 0b00001)
            pl.store(out, acc, [0, 0])

    a, b, product = random_product(16, 16, 16)
    out = np.ones((16, 16), np.float32)
    kernel(a, b, out)
    np.testing.assert_array_equal(out, product + 1)
