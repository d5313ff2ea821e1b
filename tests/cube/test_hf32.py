import numpy as np
import pytest

import pypto_pro.language as pl
from pypto_pro._errors import InvalidOperation, InvalidType, InvalidVal
from support import rejected
from support.checking import finds
from support.cube import Space, matrix, multiplied, operands, random_product, tile
from support.profiling import profiled

FP32 = pl.DT_FP32
Floats, Mode = matrix(FP32), pl.HF32RoundMode
IDENTITY = np.eye(32, dtype=np.float32)


def rounded(values, ties_away):
    fraction, exponent = np.frexp(values.astype(np.float64))
    scaled = fraction * 2**11
    return np.ldexp(
        np.trunc(scaled + np.copysign(0.5, scaled)) if ties_away else np.rint(scaled), exponent - 11
    )


def with_ties():
    rng = np.random.default_rng(0)
    values = np.ldexp(rng.standard_normal((32, 32)), rng.integers(-100, 100, (32, 32))).astype(np.float32)
    values[::2] = (values[::2].view(np.uint32) & 0xFFFFE000 | 0x1000).view(np.float32)
    return values


@pl.jit
def four_products(a: Floats, b: Floats, out: Floats, mode: pl.DT_INT32):
    with pl.section_cube():
        left, right = operands(a, b, 32, 32, 32, FP32)
        acc = tile(Space.Acc, [32, 32], FP32, 0, 4)
        for step in pl.range(4):
            pl.system.bar_m()
            if step == 0:
                pl.system.enable_hf32()
            elif step == 1:
                pl.system.set_hf32_round_mode(Mode.NEAREST_AWAY)
            elif step == 2:
                pl.system.disable_hf32()
            else:
                pl.system.set_hf32_round_mode(mode)
                pl.system.enable_hf32()
            pl.matmul(acc, left, right)
            pl.store(out, acc, [32 * step, 0])


@pytest.mark.parametrize("mode", [0, 1])
@pytest.mark.parametrize("on_the_left", [True, False])
def test_each_factor_is_rounded_while_it_is_on(mode, on_the_left, engine, isa):
    values, out = with_ties(), np.zeros((128, 32), np.float32)
    four_products(*((values, IDENTITY) if on_the_left else (IDENTITY, values)), out, mode)
    expected = [rounded(values, False), rounded(values, True), values, rounded(values, mode == 0)]
    np.testing.assert_array_equal(out, np.vstack(expected))


def test_a_nan_stays_one_whatever_its_payload():
    a, out = IDENTITY.copy(), np.zeros((128, 32), np.float32)
    a.view(np.uint32)[:2, 0] = 0x7F800001, 0xFFFFFFFF
    four_products(a, IDENTITY, out, 0)
    assert np.isnan(out[:2]).all()


def test_sums_and_other_dtypes_keep_their_bits():
    @pl.jit
    def kernel(a: matrix(pl.DT_FP16), b: matrix(pl.DT_FP16), out: Floats):
        with pl.section_cube():
            pl.system.enable_hf32()
            pl.store(out, multiplied(a, b, 32, 32, 32, pl.DT_FP16), [0, 0])

    a, out = np.full((32, 32), 2047, np.float16), np.zeros((32, 32), np.float32)
    kernel(a, np.full((32, 32), 3, np.float16), out)
    assert (out == 2047 * 3 * 32).all()


def test_the_profiler_times_it_at_half_the_rate_of_fp16():
    def cycles(dtype):
        @pl.jit
        def kernel(a: matrix(dtype), b: matrix(dtype), out: Floats):
            with pl.section_cube():
                pl.system.enable_hf32()
                pl.store(out, multiplied(a, b, 64, 64, 64, dtype), [0, 0])

        launch = profiled(kernel, 1, *random_product(64, 64, 64, dtype))
        return launch.utilisation("M", "cube") * launch.cycles

    assert cycles(FP32) - cycles(pl.DT_FP16) == pytest.approx(64**3 / 2048 - 64**3 / 4096)


@pytest.mark.parametrize(
    ("mode", "error"), [(2, InvalidVal), (0.0, InvalidType), (pl.AccPhase.Final, InvalidType)]
)
def test_other_modes_are_refused(mode, error):
    @pl.jit
    def kernel(_: pl.DT_INT64):
        with pl.section_cube():
            pl.system.set_hf32_round_mode(mode)  # refused

    with rejected(error):
        kernel(0)


def test_it_is_for_cube_code():
    @pl.jit
    def kernel(_: pl.DT_INT64):
        with pl.section_vector():
            pl.system.enable_hf32()  # refused

    with rejected(InvalidOperation, match="section_cube"):
        kernel(0)


@finds("undefined-operation", match="no rounding mode 2")
def test_a_run_time_mode_is_checked(cured):
    @pl.jit
    def kernel(mode: pl.DT_INT64):
        with pl.section_cube():
            pl.system.set_hf32_round_mode(mode)  # here

    kernel(1 if cured else 2)
