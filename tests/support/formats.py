"""Conversions between number formats, found by searching the list of each format's values."""

import functools

import ml_dtypes
import numpy as np

from support.registers import NUMPY, canonical

_BY_ML_DTYPES = {
    **NUMPY,
    "FP8E4M3FN": ml_dtypes.float8_e4m3fn,
    "FP8E5M2": ml_dtypes.float8_e5m2,
    "FP8E8M0": ml_dtypes.float8_e8m0fnu,
    "FP4E2M1": ml_dtypes.float4_e2m1fn,
}
# Codes for a NaN, and for a positive infinity or what stands in for it.
_SPECIAL_CODES = {
    "FP16": (0x7FFF, 0x7C00),
    "BF16": (0x7FFF, 0x7F80),
    "FP8E4M3FN": (0x7F, 0x7F),
    "FP8E5M2": (0x7F, 0x7C),
    "HF8": (0x80, 0x6F),
    "FP4E2M1": (0, 7),
    "FP4E1M2": (0, 7),
}


def bits_of(name):
    return NUMPY[name].itemsize * 8 if name in NUMPY else 4 if name[:3] == "FP4" or name == "INT4" else 8


def code_type(name):
    return np.dtype(f"u{max(bits_of(name) // 8, 1)}")


def _hifloat8(code):
    text, sign = f"{code & 0x7F:07b}", -1 if code & 0x80 else 1
    if code & 0x7F in (0, 0x6F):
        return np.nan if code == 0x80 else sign * (np.inf if code & 0x7F else 0.0)
    for prefix, exponent_bits in (("11", 3), ("10", 2), ("01", 1), ("001", 0)):
        if text.startswith(prefix):
            negative, rest = text[len(prefix)] == "1", text[len(prefix) + 1 :]
            exponent, mantissa = int("1" + rest[:exponent_bits], 2), rest[exponent_bits:]
            return (
                sign
                * 2.0 ** (-exponent if negative else exponent)
                * int("1" + mantissa, 2)
                / 2 ** len(mantissa)
            )
    return sign * (1 + (code & 7) / 8 if code & 8 else 2.0 ** ((code & 7) - 23))


def decode(name, codes):
    """Exact values: floats as float64, integers as Python's own."""
    if name == "HF8":
        return np.array([_hifloat8(code) for code in range(256)])[codes]
    if name == "FP4E1M2":
        return np.where(codes & 8, -1.0, 1.0) * (codes & 7) / 4
    if name == "INT4":
        return (codes.astype(object) ^ 8) - 8
    return codes.view(_BY_ML_DTYPES[name]).astype(object if "INT" in name else np.float64)


def _rounds_up(mode, negative, twice_rest, gap, lower_is_odd):
    """Whether a magnitude that lies `twice_rest / 2` above the lower of two neighbours takes the upper one."""
    inexact = twice_rest > 0
    return {
        "RINT": (twice_rest > gap) | ((twice_rest == gap) & lower_is_odd),
        "ROUND": twice_rest >= gap,
        "FLOOR": inexact & negative,
        "CEIL": inexact & ~negative,
        "TRUNC": inexact & False,
        "ODD": inexact & ~lower_is_odd,
    }[mode]


@functools.cache
def _ladder(name):
    """The finite magnitudes in order with their codes, and then the step at which the format overflows."""
    codes = np.arange(1 << (bits_of(name) - 1), dtype=code_type(name))
    values = decode(name, codes)
    order = np.argsort(values)[: np.isfinite(values).sum()]
    values = values[order]
    return np.append(values, 2 * values[-1] - values[-2] if name != "HF8" else 49152.0), codes[order]


def encode_float(name, values, mode="RINT", saturates=False):
    steps, codes = _ladder(name)
    nan, infinity = _SPECIAL_CODES[name]
    negative, magnitudes = np.signbit(values), np.minimum(np.abs(np.nan_to_num(values)), steps[-1] * 2)
    lower = np.minimum(np.searchsorted(steps, magnitudes, "right") - 1, len(codes) - 1)
    up = _rounds_up(
        mode, negative, 2 * (magnitudes - steps[lower]), steps[lower + 1] - steps[lower], lower % 2 == 1
    )
    rung = np.where(np.isinf(values), len(codes), lower + up)
    result = np.append(codes, codes[-1] if saturates else infinity)[rung]
    signed = negative & ((result != 0) | (name != "HF8"))
    return np.where(np.isnan(values), 0 if saturates else nan, result | signed << (bits_of(name) - 1))


def _encode_integer(name, values, mode, saturates):
    bits = bits_of(name)
    low, high = (0, 2**bits - 1) if name[0] == "U" else (-(2 ** (bits - 1)), 2 ** (bits - 1) - 1)
    whole = values
    if values.dtype != object:
        magnitudes = np.where(np.isfinite(values), np.abs(values), 0)
        lower = np.floor(magnitudes)
        rounded = np.copysign(
            lower + _rounds_up(mode, values < 0, 2 * (magnitudes - lower), 1, lower % 2 == 1), values
        )
        whole = np.frompyfunc(int, 1, 1)(rounded)
        whole[values == np.inf], whole[values == -np.inf] = high, low
    return (np.clip(whole, low, high) if saturates else whole) & (2**bits - 1)


def _float32_of_integer(value, mode):
    gap = 1 << max(abs(value).bit_length() - 24, 0)
    lower, rest = divmod(abs(value), gap)
    return (
        (lower + int(_rounds_up(mode, np.bool_(value < 0), 2 * rest, gap, np.bool_(lower % 2))))
        * gap
        * (-1 if value < 0 else 1)
    )


def convert(source, target, codes, mode="RINT", saturates=False):
    """The codes of `target` for these codes of `source`."""
    values = decode(source, codes)
    if "INT" in target:
        result = _encode_integer(target, values, mode, saturates)
    elif target == "FP32":
        if "INT" in source and bits_of(source) > 16:
            values = np.frompyfunc(_float32_of_integer, 2, 1)(values, mode)
        result = canonical(values.astype(np.float32)).view(np.uint32)
    else:
        result = encode_float(target, values.astype(np.float64), mode, saturates)
    return result.astype(code_type(target))
