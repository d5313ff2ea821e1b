import numpy as np
import pytest

import pypto_pro.language as pl
from support import formats
from support.registers import check, evaluate, samples, unsigned

pytestmark = [pytest.mark.usefixtures("engine"), pytest.mark.filterwarnings("ignore::RuntimeWarning")]
RESET_WORD = 0x1000000000000008


def turned(kind, on):
    return f"pl.set_saturation_flag(mode=SaturationFlagMode.{kind}, enable={on})"


def test_fields_are_written_read_and_reset():
    @pl.jit
    def kernel(out: pl.Tensor[[6], pl.DT_INT64], value: pl.DT_INT64):
        with pl.section_vector():
            out[0] = pl.get_ctrl_spr(0, 63)
            pl.set_ctrl_spr(6, 10, value)
            out[1] = pl.get_ctrl_spr(3, 11)
            out[2] = pl.get_saturation_flag(mode=pl.SaturationFlagMode.CAST)
            pl.set_saturation_flag(mode=pl.SaturationFlagMode.CAST, enable=False)
            pl.set_saturation_flag(mode=pl.SaturationFlagMode.INT, enable=True)
            out[3] = pl.get_saturation_flag(mode=pl.SaturationFlagMode.CAST)
            out[4] = pl.get_ctrl_spr(53, 60)
            pl.reset_ctrl_spr(0, 63)
            out[5] = pl.get_ctrl_spr(0, 63)
            pl.set_ctrl_spr(45, 45, 1)

    out = np.zeros(6, np.int64)
    for _ in range(2):  # nothing carries over to the next launch
        kernel(out, 0b110101)
        assert out.tolist() == [RESET_WORD | 1 << 48, 0b10101_001, 1, 0, 0b11000001, RESET_WORD]


@pytest.mark.parametrize("name", ["INT8", "UINT8", "INT16", "UINT16", "INT32", "UINT32"])
def test_integer_saturation(name):
    a, b = samples(name, 2)
    x, y, limits = a.astype(object), b.astype(object), np.iinfo(a.dtype)
    exact = {"r = vf.add(a, b, m)": x + y, "r = vf.sub(a, b, m)": x - y, "r = vf.adds(a, 100, m)": x + 100}
    if a.itemsize > 1:
        exact["r = vf.mul(a, b, m)"] = x * y
    cases = {
        statement: np.clip(values, limits.min, limits.max).astype(a.dtype)
        for statement, values in exact.items()
    }
    cases[f"r = vf.arange({limits.max}, dtype=T)"] = np.full_like(a, limits.max) + np.arange(
        a.shape[1]
    ).astype(a.dtype)
    check(cases, name, a, b, before=turned("INT", True))


def test_fp16_saturation_spares_bit_patterns_and_fp32():
    a, b = samples("FP16", 2)
    c = np.full((len(a), 64), 3e38, np.float32)
    total = np.zeros_like(a)
    total[:, 0] = 65504
    cases = {
        "r = vf.mul(a, b, m)": np.nan_to_num(a * b),
        "r = vf.neg(a, m)": np.nan_to_num(-a),
        "r = vf.reduce_sum(vf.full(1000.0, dtype=T), m)": total,
        "r = vf.or_(a, a, m)": a,
        "r = vf.add(c, c, m)": c + c,
        "r = vf.astype(c, m, dtype=T)": np.full(c.shape, 0x7BFF, np.uint32),
    }
    check(cases, ["FP16", "FP16", "FP32"], a, b, c, before=turned("FLOAT", True))


@pytest.mark.parametrize("before", [turned("CAST", False), "pl.set_ctrl_spr(60, 60, 0)"])
def test_casts_without_a_flag_follow_the_control_word(before):
    a = unsigned(samples("FP32")[0])
    cases = {
        "r = vf.astype(a, m, dtype=DT_INT32)": formats.convert("FP32", "INT32", a),
        "r = vf.astype(a, m, dtype=DT_INT32, saturate=SaturateMode.ON)": formats.convert(
            "FP32", "INT32", a, saturates=True
        ),
    }
    check(cases, "FP32", a, before=before)


def test_a_saturating_cast_to_fp8_can_keep_nan():
    a = np.resize(np.float32([np.nan, np.inf]), (1, 64))
    expected = np.resize(np.uint32([0x7F, 0x7E]), (1, 64))
    check({"r = vf.astype(a, m, dtype=DT_FP8E4M3FN)": expected}, "FP32", a, before=turned("FLOAT8", False))


def test_the_environment_says_how_fp16_overflows_at_each_launch(monkeypatch):
    def overflow(setting):
        monkeypatch.setenv("PYPTO_PRO_FP16_OVERFLOW", setting)
        return evaluate(["r = vf.adds(vf.full(6e4, dtype=T), 6e4, m)"], "FP16")[0].view("f2").max()

    assert [overflow(setting) for setting in ("infinity", "saturate", "")] == [np.inf, 65504, np.inf]
    with pytest.raises(
        ValueError, match="PYPTO_PRO_FP16_OVERFLOW must be infinity or saturate, not 'saturated'"
    ):
        overflow("saturated")
