import functools

import numpy as np
import pytest

from support import formats
from support.formats import bits_of, code_type
from support.registers import NUMPY, check, evaluate, random_masks, samples

pytestmark = [pytest.mark.usefixtures("engine"), pytest.mark.filterwarnings("ignore::RuntimeWarning")]
LAYOUTS = ["ZERO", "ONE", "TWO", "THREE"]
FIVE, EXACT = ["RINT", "ROUND", "FLOOR", "CEIL", "TRUNC"], ["RINT"]
EITHER, NEVER, ALWAYS = [False, True], [False], [True]
PAIRS = [
    (source, target, modes, saturations)
    for sources, targets, modes, saturations in [
        ("FP32", "FP16", [*FIVE, "ODD"], EITHER),
        ("FP32", "BF16 INT16 INT32 INT64", FIVE, EITHER),
        ("FP32", "FP8E4M3FN FP8E5M2", EXACT, EITHER),
        ("FP32 FP16", "HF8", ["ROUND"], EITHER),
        ("FP16 BF16 FP8E4M3FN FP8E5M2 HF8 INT16", "FP32", EXACT, NEVER),
        ("FP16", "BF16", FIVE, NEVER),
        ("FP16", "INT32 INT16 INT8 UINT8 INT4", FIVE, EITHER),
        ("BF16", "FP16 INT32", FIVE, EITHER),
        ("BF16", "FP4E2M1 FP4E1M2", FIVE, ALWAYS),
        ("HF8 INT4 INT8 UINT8", "FP16", EXACT, NEVER),
        ("FP4E2M1 FP4E1M2 INT4", "BF16", EXACT, NEVER),
        ("INT4", "INT16", EXACT, NEVER),
        ("INT8", "INT16 INT32", EXACT, NEVER),
        ("UINT8", "UINT16 UINT32", EXACT, NEVER),
        ("INT16", "INT32", EXACT, NEVER),
        ("INT16", "UINT32", EXACT, ALWAYS),
        ("INT16", "FP16", FIVE, NEVER),
        ("INT16", "INT4 UINT8", EXACT, EITHER),
        ("UINT16", "UINT8", EXACT, EITHER),
        ("UINT16", "UINT32", EXACT, NEVER),
        ("INT32 INT64", "FP32", FIVE, NEVER),
        ("INT32", "INT64", EXACT, NEVER),
        ("INT32 UINT32", "INT16 UINT16 UINT8", EXACT, EITHER),
        ("INT64", "INT32", EXACT, EITHER),
    ]
    for source in sources.split()
    for target in targets.split()
]


@functools.cache
def source_codes(name):
    """Every code of a narrow format. Of a wide one: ties at every position, their neighbours, and random bits."""
    bits = bits_of(name)
    if bits <= 16:
        return np.resize(np.arange(1 << bits), max(1 << bits, 256)).astype(code_type(name))
    rng = np.random.default_rng(3)
    codes = rng.integers(0, 2**bits, 4096, code_type(name))
    if name == "FP32":
        codes[:3072] = (
            (rng.normal(size=3072) * 2.0 ** rng.integers(-28, 34, 3072)).astype(np.float32).view(np.uint32)
        )
    else:
        codes = (codes.view(NUMPY[name]) >> rng.integers(0, bits, 4096).astype(NUMPY[name])).view(codes.dtype)
    position = rng.integers(0, 24 if name == "FP32" else bits - 24, 4096).astype(codes.dtype)
    ties = (codes >> position | 1) << position
    limits = np.array(
        [
            448,
            464,
            465,
            32768,
            40959,
            40960,
            57344,
            61440,
            65504,
            65520,
            2**31,
            2**63,
            2**-23,
            2**-24,
            2**-25,
            0.5,
        ],
        np.float32,
    )
    edges = np.resize(np.concatenate([limits, -limits]), 64).view(codes.dtype)
    return np.concatenate(
        [codes, ties, ties[:1024] - 1, ties[:1024] + 1, edges, samples(name)[0].view(codes.dtype).ravel()]
    )


@functools.cache
def converted(source, target, mode, saturates):
    return formats.convert(source, target, source_codes(source), mode, saturates)


def registers(name, codes, other, layout=0):
    """Registers that hold the codes where a conversion to or from `other` has them."""
    ratio = max(bits_of(other) // bits_of(name), 1)
    if bits_of(name) == 4:
        codes = codes[0::2] | codes[1::2] << 4
    lanes = np.zeros((len(codes), ratio), codes.dtype)
    lanes[:, layout] = codes
    return lanes.reshape(-1, 256 // codes.itemsize)


@pytest.mark.parametrize(
    ("source", "target", "modes", "saturations"), PAIRS, ids=[f"{pair[0]}-{pair[1]}" for pair in PAIRS]
)
def test_values(source, target, modes, saturations):
    cases = {}
    for mode in modes:
        for saturates in saturations:
            flag = f", saturate=SaturateMode.{'ON' if saturates else 'OFF'}" if saturations == EITHER else ""
            statement = f"r = vf.astype(a, on, dtype=DT_{target}, round_mode=VFRoundMode.CAST_{mode}{flag})"
            cases[statement] = registers(target, converted(source, target, mode, saturates), source)
    by_default = "INT" in target or (source == "FP32" and bits_of(target) == 8)
    saturates = by_default if saturations == EITHER else saturations[0]
    cases[f"r = vf.astype(a, on, dtype=DT_{target})"] = registers(
        target, converted(source, target, modes[0], saturates), source
    )
    check(cases, source, registers(source, source_codes(source), target))


@pytest.mark.parametrize(
    ("wide", "narrow"),
    [
        ("FP32", "INT32"),
        ("FP32", "FP16"),
        ("FP16", "INT8"),
        ("UINT32", "UINT8"),
        ("INT64", "INT32"),
        ("INT16", "INT4"),
    ],
)
def test_placement_and_masks(wide, narrow):
    m = random_masks()
    ratio, piece = bits_of(wide) // bits_of(narrow), code_type(narrow).itemsize
    slot, saturates = ratio * piece, "INT" in narrow
    a, b = samples(wide)[0].view(code_type(wide)), samples(narrow)[0].view(code_type(narrow))
    cases = {}
    for layout, spelling in enumerate(LAYOUTS[:ratio]):
        narrowed = registers(
            narrow, formats.convert(wide, narrow, a.ravel(), "RINT", saturates), wide, layout
        )
        cases[f"r = vf.astype(a, m, dtype=DT_{narrow}, layout=CastLayout.{spelling})"] = narrowed * m[
            :, ::slot
        ].repeat(ratio, 1)
        read = b[:, layout::ratio] * m[:, layout * piece :: slot]
        if bits_of(narrow) == 4:
            read = np.stack([read & 15, read >> 4], axis=2).reshape(len(m), -1)
        cases[f"r = vf.astype(b, m, dtype=T, layout=CastLayout.{spelling})"] = formats.convert(
            narrow, wide, read
        )
    check(cases, [wide, narrow], a, b, m=m)


def test_e8m0_is_the_exponent_field():
    halves, codes = source_codes("BF16"), source_codes("FP8E8M0")
    fields = np.where(halves & 0x7FFF == 0x7F80, 0xFE, halves >> 7 & 0xFF).astype(np.uint8)
    check(
        {"r = vf.astype(a, on, dtype=DT_FP8E8M0)": registers("FP8E8M0", fields, "BF16")},
        "BF16",
        halves.reshape(-1, 128),
    )
    widened = np.where(codes == 0xFF, 0x7FFF, codes.astype(np.uint16) << 7).reshape(-1, 128)
    check({"r = vf.astype(a, on, dtype=DT_BF16)": widened}, "FP8E8M0", registers("FP8E8M0", codes, "BF16"))


@pytest.mark.parametrize("source", ["FP16", "FP32"])
def test_hybrid_rounding_takes_its_threshold_from_the_last_bits(source):
    codes = source_codes(source)
    statement = (
        "r = vf.astype(a, on, dtype=DT_HF8, round_mode=VFRoundMode.CAST_HYBRID, saturate=SaturateMode.ON)"
    )
    actual = evaluate([statement], source, registers(source, codes, "HF8"))[0].ravel()[:: codes.itemsize]
    values = formats.decode(source, codes)
    exponent = np.frexp(values)[1] - 1
    unit = 2.0 ** (exponent - np.select([abs(exponent) < 8, abs(exponent) < 16], [2, 1], 0)).clip(-22)
    kept, discarded = np.divmod(np.abs(values) / unit, 1)
    up = discarded * 4 >= 2 * (codes & 1) + 1 if source == "FP16" else discarded * 2**14 >= codes & 0x3FFF
    hybrid = np.where(exponent < -23, 0, np.copysign((kept + up) * unit, values))
    expected = np.where((abs(exponent) < 4) | ~np.isfinite(values), values, hybrid)
    np.testing.assert_array_equal(actual, formats.encode_float("HF8", expected, "ROUND", True))
