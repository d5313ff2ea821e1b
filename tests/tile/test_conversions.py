import ml_dtypes
import numpy as np
import pytest

from support.tiles import BUILD, NUMPY, Bench, canonical

ROUNDINGS = {
    "NONE": np.trunc,
    "RINT": np.rint,
    "ROUND": lambda v: np.trunc(v + np.copysign(0.5, v)),
    "FLOOR": np.floor,
    "CEIL": np.ceil,
    "TRUNC": np.trunc,
    "ODD": np.trunc,
}
WRAPPING = {
    ("FP32", "INT16"),
    ("FP16", "INT16"),
    ("FP16", "INT8"),
    ("FP16", "UINT8"),
    ("INT32", "INT16"),
    ("INT64", "INT32"),
}
PAIRS = {
    "FP32": "FP16 BF16 INT16 INT32 INT64 FP8E4M3FN FP8E5M2",
    "FP16": "FP32 INT32 INT16 INT8 UINT8",
    "BF16": "FP32 FP16 INT32",
    "INT8": "FP16 INT16 INT32",
    "UINT8": "FP16 UINT16",
    "INT16": "FP16 FP32 UINT8 INT32 UINT32",
    "INT32": "FP32 INT16 UINT16 UINT8 INT64",
    "UINT32": "UINT8 UINT16 INT16",
    "INT64": "FP32 INT32",
    "FP8E4M3FN": "FP32",
    "FP8E5M2": "FP32",
}


@pytest.mark.parametrize("source", PAIRS)
def test_each_pair(engine, source):
    for target in PAIRS[source].split():
        bench = Bench()
        out, a = bench.tile("out", [4, 96], target, valid=[3, 70]), bench.tile("a", [4, 128], source)
        if source in ("FP32", "FP16", "BF16") and "INT" in target:
            a[1] = a[1].astype(np.float32) * (3000 if source == "FP16" else 1e9)
        with bench.running("pl.cast(out, a, mode=pl.RoundMode.CAST_RINT)"):
            values = a[:3, :70]
            if "INT" not in target:
                out[:3, :70] = canonical(values.astype(NUMPY[target]))
                continue
            exact = (
                values.astype(np.int64)
                if "INT" in source
                else np.rint(values.astype(np.float64)).astype(np.int64)
            )
            limits = np.iinfo(out.dtype)
            out[:3, :70] = exact if (source, target) in WRAPPING else exact.clip(limits.min, limits.max)


@pytest.mark.parametrize("mode", ROUNDINGS)
def test_rounding_to_integers(mode):
    bench = Bench()
    a = bench.tile("a", [1, 32], values=np.arange(-16, 16) / 4)
    whole, integral = bench.tile("whole", [1, 32], "INT32"), bench.tile("integral", [1, 32])
    with bench.running(
        f"pl.cast(whole, a, mode=pl.RoundMode.CAST_{mode}); pl.cast(integral, a, mode=pl.RoundMode.CAST_{mode})"
    ):
        whole[...] = ROUNDINGS[mode](a)
        integral[...] = (np.rint if mode in ("NONE", "ODD") else ROUNDINGS[mode])(a)


@pytest.mark.parametrize(
    ("mode", "expected"),
    [
        ("", [2050, -2050, 2052, 2048]),
        (", mode=pl.RoundMode.CAST_NONE", [2048, -2048, 2052, 2048]),
        (", mode=pl.RoundMode.CAST_FLOOR", [2048, -2050, 2050, 2048]),
        (", mode=pl.RoundMode.CAST_ODD", [2050, -2050, 2050, 2050]),
    ],
)
def test_ties_to_fp16_go_away_from_zero_by_default(mode, expected):
    bench = Bench()
    bench.tile("a", [1, 16], values=[2049, -2049, 2051, 2048.5] * 4)
    out = bench.tile("out", [1, 16], "FP16")
    with bench.running(f"pl.cast(out, a{mode})"):
        out[...] = expected * 4


@pytest.mark.parametrize(
    ("source", "target", "expected"),
    [
        ("FP32", "FP16", [np.inf, -np.inf, np.inf, np.nan]),
        ("BF16", "FP16", [65504, -65504, 65504, 0]),
        ("FP32", "FP8E4M3FN", [448, -448, 448, 0]),
        ("FP32", "INT32", [2**31 - 1, -(2**31), 2**31 - 1, 0]),
        ("FP32", "INT16", [0, 0, 32767, 0]),
    ],
)
def test_overflow(source, target, expected):
    bench = Bench()
    bench.tile("a", [1, 32], source, values=[2.0**40, -(2.0**40), np.inf, np.nan] * 8)
    out = bench.tile("out", [1, 32], target)
    with bench.running("pl.cast(out, a)"):
        out[...] = canonical(np.array(expected * 8, out.dtype))


@pytest.mark.parametrize("dtype", ["FP4E2M1", "FP4E1M2"])
def test_fp4_holds_the_even_element_in_the_low_nibble(engine, dtype):
    magnitudes = np.array([0, 0.5, 1, 1.5, 2, 3, 4, 6]) if dtype == "FP4E2M1" else np.arange(8) / 4
    bench = Bench()
    packed, again = bench.tiles("packed again", [3, 128], dtype, valid=[2, 70])
    wide = bench.tile("wide", [3, 128], "BF16", valid=[2, 70])
    with bench.running("pl.cast(wide, packed); pl.cast(again, wide)"):
        codes = np.stack([packed & 15, packed >> 4], -1).reshape(3, -1)[:2, :70]
        wide[:2, :70] = np.concatenate([magnitudes, -magnitudes])[codes].astype(ml_dtypes.bfloat16)
        again[:2, :35] = packed[:2, :35]


def test_hifloat8_always_rounds_ties_away(engine):
    bench = Bench()
    values = [1.0625, -1.0625, 1.5, 1e9] * 8
    bench.tile("single", [1, 32], values=values)
    bench.tile("half", [1, 32], "FP16", values=np.minimum(values, 65504))
    p, q = bench.tiles("p q", [1, 32], "HF8")
    back = bench.tile("back", [1, 32])
    with bench.running(
        "pl.cast(p, single, mode=pl.RoundMode.CAST_FLOOR); pl.cast(q, half); pl.cast(back, p)"
    ):
        p[...] = q[...] = [0x09, 0x89, 0x0C, 0x6E] * 8
        back[...] = [1.125, -1.125, 1.5, 32768] * 8


@pytest.mark.parametrize("valid", [[4, 1024], [3, 1000]])
def test_narrowing_over_the_source(valid):
    bench = Bench()
    a = bench.tile("a", [4, 1024])
    out = bench.tile("out", [4, 1024], "FP16", at="a", valid=valid)
    region = np.s_[: valid[0], : valid[1]]
    with bench.running("pl.cast(out, a, mode=pl.RoundMode.CAST_RINT)"):
        out[region] = a[region].astype(np.float16)


@pytest.mark.parametrize(
    ("source", "target"),
    [("FP32", "INT8"), ("FP16", "BF16"), ("INT32", "FP16"), ("FP16", "FP16"), ("UINT16", "FP32")],
)
def test_illegal_pairs(source, target):
    bench = Bench()
    bench.tile("a", [1, 32], source)
    bench.tile("out", [1, 32], target)
    bench.refuses("pl.cast(out, a)", BUILD, "InvalidType", f"DT_{source}")


def test_quant_adds_the_offset_before_rounding(engine):
    bench = Bench()
    a = bench.tile("a", [8, 96], valid=[5, 70])
    scale, offset = (
        bench.tile("scale", [8, 1], values=np.arange(8)[:, None] * 6 + 1),
        bench.tile("offset", [8, 1], values=100.5),
    )
    signed, unsigned = bench.tile("signed", [8, 96], "INT8"), bench.tile("unsigned", [8, 128], "UINT8")
    a[0, :4] = 0.5, 1.5, 2, 3
    with bench.running(
        "pl.quant(signed, a, scale); pl.quant(unsigned, a, scale, mode=pl.QuantMode.ASYM, offset=offset)"
    ):
        signed[:5, :70] = np.rint(a * scale).clip(-128, 127)[:5, :70]
        unsigned[:5, :70] = np.rint(a * scale + offset).clip(0, 255)[:5, :70]


@pytest.mark.parametrize("dtype", ["INT8", "INT16"])
def test_dequant(engine, dtype):
    bench = Bench()
    out, a = bench.tile("out", [8, 96], valid=[5, 70]), bench.tile("a", [8, 96], dtype)
    scale, offset = bench.tiles("scale offset", [8, 1])
    with bench.running("pl.dequant(out, a, scale, offset)"):
        out[:5, :70] = ((a.astype(np.float32) - offset) * scale)[:5, :70]
