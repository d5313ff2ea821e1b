"""The functions of `pl.simt`, against NumPy and SciPy in float64, and against Python's integers."""

import math
from fractions import Fraction

import ml_dtypes
import numpy as np
import pytest
from scipy import special

from support import assert_same_bits
from support.simt import (
    BF16,
    BOOL,
    F16,
    F32,
    FLOATS,
    I32,
    I64,
    INTEGERS,
    U32,
    U64,
    assert_same_numbers,
    elementwise,
    samples,
    wrapped,
)

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")

HALVES = (F16, BF16)


def rounded(wide, dtype):
    """Rounds float64 once; ml_dtypes would go through float32."""
    info = ml_dtypes.finfo(dtype)
    quantum = np.ldexp(1.0, np.maximum(np.frexp(wide)[1] - 1, info.minexp) - info.nmant)
    return (np.rint(wide / quantum) * quantum).astype(F32).astype(dtype)


def assert_within_one_ulp(actual, exact, name):
    nearest = exact.astype(F32)
    is_special = ~np.isfinite(nearest) | (exact == 0)
    assert_same_numbers(actual[is_special], nearest[is_special])
    error = np.abs(actual - exact)[~is_special] / np.spacing(np.abs(nearest[~is_special]))
    assert not (~(error <= 1)).any(), (
        name,
        actual[~is_special][~(error <= 1)][:5],
        exact[~is_special][~(error <= 1)][:5],
    )


def sinpi(x):
    whole = np.rint(x)
    return np.where(
        np.isfinite(x) & (x == whole), np.copysign(0, x), np.sin(np.pi * (x - whole)) * (1 - 2 * (whole % 2))
    )


def cospi(x):
    return np.where(np.abs(x) % 1 == 0.5, 0.0, np.cos(np.pi * (np.abs(x) % 2)))


def tanpi(x):
    rest = x - np.rint(x)
    return np.where(
        rest == 0, np.copysign(0, x), np.where(abs(rest) == 0.5, rest * np.inf, np.tan(np.pi * rest))
    )


COMMON = {
    "sqrt": np.sqrt,
    "rsqrt": lambda x: 1 / np.sqrt(x),
    "exp": np.exp,
    "exp2": np.exp2,
    "exp10": lambda x: 10.0**x,
    "log": np.log,
    "log2": np.log2,
    "log10": np.log10,
    "sin": np.sin,
    "cos": np.cos,
    "tanh": np.tanh,
}
FP32_ONLY = {
    "log1p": np.log1p,
    "expm1": np.expm1,
    "tan": np.tan,
    "asin": np.arcsin,
    "acos": np.arccos,
    "atan": np.arctan,
    "sinh": np.sinh,
    "cosh": np.cosh,
    "asinh": np.arcsinh,
    "acosh": np.arccosh,
    "atanh": np.arctanh,
    "cbrt": np.cbrt,
    "rcbrt": lambda x: 1 / np.cbrt(x),
    "sinpi": sinpi,
    "cospi": cospi,
    "tanpi": tanpi,
    "erf": special.erf,
    "erfc": special.erfc,
    "erfcx": special.erfcx,
    "erfinv": lambda x: np.copysign(special.erfinv(x), x),
    "erfcinv": lambda x: special.erfcinv(x) + 0.0,
    "normcdf": special.ndtr,
    "normcdfinv": special.ndtri,
}


@pytest.mark.parametrize("dtype", HALVES)
def test_every_half_is_rounded_correctly(engine, dtype):
    x = np.arange(65536, dtype=np.uint16).view(dtype)
    functions = COMMON | {"rcp": lambda x: 1 / x}
    results = elementwise({f"simt.{name}(x)": dtype for name in functions}, x=x)
    for result, function in zip(results, functions.values(), strict=True):
        assert_same_numbers(result, rounded(function(x.astype(float)), dtype))


@pytest.mark.parametrize("functions", [COMMON, FP32_ONLY], ids=["common", "rare"])
def test_fp32_is_within_one_ulp(engine, functions):
    # Among them the floats that lie nearest to a multiple of pi / 2.
    hard = [
        float.fromhex(text) for text in ("0x1.f37c8ap95", "0x1.47d0fep34", "0x1.f9cbe2p7", "0x1.921fb6p1")
    ]
    x = np.concatenate([samples(F32, 20000), np.array(hard, F32), 1 + np.arange(-50, 50, dtype=F32) * 2**-23])
    results = elementwise({f"simt.{name}(x)": F32 for name in functions}, x=x)
    for result, (name, function) in zip(results, functions.items(), strict=True):
        assert_within_one_ulp(result, function(x.astype(float)), name)


def test_exact_powers_stay_exact(engine):
    n = np.arange(-149, 128, dtype=F32)
    power, exponent = elementwise({"simt.exp2(n)": F32, "simt.log2(simt.exp2(n))": F32}, n=n)
    assert_same_bits(power, np.ldexp(F32.type(1), n.astype(int)).astype(F32))
    assert_same_bits(exponent, n)


def test_gamma_and_bessel_functions(engine):
    x = (np.random.default_rng(1).standard_normal(500) * np.repeat([1, 10, 150, 0.01], 125)).astype(F32)
    order = np.arange(500, dtype=I32) % 9
    wide = x.astype(float)
    expected = {
        "simt.tgamma(x)": special.gamma(wide),
        "simt.lgamma(x)": special.gammaln(wide),
        "simt.j0(x)": special.jv(0, wide),
        "simt.j1(x)": special.jv(1, wide),
        "simt.y0(x)": special.yv(0, wide),
        "simt.y1(x)": special.yv(1, wide),
        "simt.jn(order, x)": special.jv(order, wide),
        "simt.yn(order, x)": special.yv(order, wide),
        "simt.jn(2147483647, x)": np.zeros(500),
        "simt.cyl_bessel_i0(x)": special.i0(wide),
        "simt.cyl_bessel_i1(x)": special.i1(wide),
    }
    for result, (name, exact) in zip(
        elementwise(dict.fromkeys(expected, F32), x=x, order=order), expected.items(), strict=True
    ):
        assert_within_one_ulp(result + F32.type(0), exact + 0.0, name)


def test_functions_of_several_floats(engine):
    a, b, c, d = (samples(F32, 3000, seed) for seed in range(4))
    x, y, z, w = (part.astype(float) for part in (a, b, c, d))
    length3 = np.hypot(np.hypot(x, y), z)
    expected = {
        "simt.atan2(a, b)": np.arctan2(x, y),
        "simt.pow(a, b)": np.power(x, y),
        "simt.hypot(a, b)": np.hypot(x, y),
        "simt.rhypot(a, b)": 1 / np.hypot(x, y),
        "simt.norm3d(a, b, c)": length3,
        "simt.rnorm3d(a, b, c)": 1 / length3,
        "simt.norm4d(a, b, c, d)": np.hypot(length3, w),
        "simt.rnorm4d(x=a, y=b, z=c, w=d)": 1 / np.hypot(length3, w),
    }
    for result, (name, exact) in zip(
        elementwise(dict.fromkeys(expected, F32), a=a, b=b, c=c, d=d), expected.items(), strict=True
    ):
        assert_within_one_ulp(result, exact, name)


def test_powers_and_the_error_function_over_their_whole_range(engine):
    rng = np.random.default_rng(0)
    a = np.exp2(rng.uniform(-1, 1, 20000) * rng.choice([0.001, 0.6, 100], 20000)).astype(F32)
    b = (rng.uniform(-149, 128, 20000) / np.log2(a).clip(-1e9, 1e9)).astype(F32)
    c = rng.uniform(-4.5, 4.5, 20000).astype(F32)
    power, error = elementwise({"simt.pow(a, b)": F32, "simt.erf(c)": F32}, a=a, b=b, c=c)
    assert_within_one_ulp(power, np.power(a.astype(float), b.astype(float)), "pow")
    assert_within_one_ulp(error, special.erf(c.astype(float)), "erf")


def check_exact(expected, **operands):
    results = elementwise({expression: value.dtype for expression, value in expected.items()}, **operands)
    for result, value in zip(results, expected.values(), strict=True):
        assert_same_numbers(result, value)


def test_exact_functions_of_fp32(engine):
    a, b = samples(F32, 3000, 0), samples(F32, 3000, 1)
    n = np.concatenate([np.arange(-300, 300), samples(I32, 2400)]).astype(I32)
    exponent = np.frexp(a.astype(float))[1] - 1
    remainder = [
        math.nan if math.isinf(x) or y == 0 else math.remainder(x, y)
        for x, y in zip(a.tolist(), b.tolist(), strict=True)
    ]
    scaled = np.ldexp(a.astype(float), np.clip(n, -500, 500)).astype(F32)
    check_exact(
        {
            "simt.fmod(a, b)": np.fmod(a, b),
            "simt.remainder(a, b)": np.array(remainder, F32),
            "simt.fdim(a, b)": np.where(a <= b, F32.type(0), a - b),
            "simt.nextafter(a, b)": np.where(a == b, a, np.nextafter(a, b)),
            "simt.ldexp(a, n)": scaled,
            "simt.scalbn(a, n + 0)": scaled,
            "simt.saturate(a)": np.where(a > 0, np.minimum(a, 1), 0).astype(F32),
            "simt.signbit(a)": np.signbit(a).astype(I32),
            "simt.logb(a)": np.where(a == 0, -np.inf, np.where(np.isfinite(a), exponent, abs(a))).astype(F32),
            "simt.ilogb(a)": np.select([np.isinf(a), abs(a) > 0], [2**31 - 1, exponent], -(2**31)).astype(
                I32
            ),
        },
        a=a,
        b=b,
        n=n,
    )


def test_nans_have_the_stated_bits(engine):
    nan = np.array([0x7F800001, 0xFFC12345], U32).view(F32)
    moved, logarithm, following = elementwise(
        dict.fromkeys(["simt.copysign(x, -x)", "simt.logb(x)", "simt.nextafter(1.0, x)"], F32), x=nan
    )
    assert moved.view(U32).tolist() == [0xFF800001, 0x7FC12345]
    assert_same_bits(logarithm, nan)
    assert following.view(U32).tolist() == [0x7FFFFFFF] * 2


def fused(a, b, c, dtype):
    def one(x, y, z):
        if not math.isfinite(x * y + z) or (exact := Fraction(x) * Fraction(y) + Fraction(z)) == 0:
            return x * y + z
        near = float(exact)
        is_even = np.float64(near).view(U64) % 2 == 0
        return (
            math.nextafter(near, math.inf if exact > near else -math.inf)
            if is_even and exact != near
            else near
        )

    return rounded(np.array(list(map(one, *(part.astype(float).tolist() for part in (a, b, c))))), dtype)


@pytest.mark.parametrize("dtype", FLOATS)
def test_exact_functions_of_each_float(engine, dtype):
    a, b, c = (samples(dtype, 1500, seed) for seed in range(3))
    x, y = a.astype(float), b.astype(float)
    smaller = np.where(x == y, np.where(np.signbit(x), x, y), np.where(np.isnan(y) | (x < y), x, y))
    larger = np.where(x == y, np.where(np.signbit(x), y, x), np.where(np.isnan(y) | (x > y), x, y))
    unordered = np.isnan(x) | np.isnan(y)
    product = fused(a, b, c, dtype)
    away = np.copysign(np.floor(abs(x) + 0.5), x)
    expected = {
        "simt.abs(a)": abs(x),
        "simt.min(a, b)": smaller,
        "simt.max(lhs=a, rhs=b)": larger,
        "simt.fma(a, b, c)": product,
        "simt.rint(a)": np.rint(x),
        "simt.round(a)": away,
        "simt.floor(a)": np.floor(x),
        "simt.ceil(a)": np.ceil(x),
        "simt.trunc(a)": np.trunc(x),
        "simt.isnan(a)": np.isnan(x),
        "simt.isinf(a)": np.isinf(x),
    }
    if dtype != BF16:
        expected["simt.isfinite(a)"] = np.isfinite(x)
    if dtype != F32:
        expected |= {
            "simt.min_nan(a, b)": np.where(unordered, np.nan, smaller),
            "simt.max_nan(a, b)": np.where(unordered, np.nan, larger),
            "simt.fma_relu(a, b, c)": np.where(product.astype(float) <= 0, 0, product.astype(float)),
            "simt.equ(a, b)": unordered | (x == y),
            "simt.ltu(a, b)": unordered | (x < y),
            "simt.leu(a, b)": unordered | (x <= y),
            "simt.gtu(a, b)": unordered | (x > y),
            "simt.geu(a, b)": unordered | (x >= y),
        }
    check_exact(
        {name: value if value.dtype == BOOL else value.astype(dtype) for name, value in expected.items()},
        a=a,
        b=b,
        c=c,
    )


def test_rounding_to_int64_saturates(engine):
    x = np.array([2.5, -2.5, 3.5, 1e30, -1e30, np.nan], F32)
    even, away = elementwise({f"simt.{name}(x, dtype=pl.DT_INT64)": I64 for name in ("rint", "round")}, x=x)
    assert even.tolist() == [2, -2, 4, 2**63 - 1, -(2**63), 0]
    assert away.tolist() == [3, -3, 4, 2**63 - 1, -(2**63), 0]


def low_24(value, dtype):
    return value % 2**24 - (2**24 if dtype == I32 and value & 2**23 else 0)


@pytest.mark.parametrize("dtype", INTEGERS)
def test_integer_functions(engine, dtype):
    a, b, c = samples(dtype, seed=0), samples(dtype, seed=1), samples(U32, seed=2)
    bits = 8 * dtype.itemsize
    words, signed, unsigned = (I32, U32), (I32, I64), (U32, U64)
    table = {
        "simt.min(a, b)": (INTEGERS, dtype, lambda x, y, z: min(x, y)),
        "simt.max(a, b)": (INTEGERS, dtype, lambda x, y, z: max(x, y)),
        "simt.abs(a)": (signed, dtype, lambda x, y, z: abs(x)),
        "simt.mul_hi(a, b)": (signed + unsigned, dtype, lambda x, y, z: x * y >> bits),
        "simt.popcount(a)": (unsigned, I32, lambda x, y, z: x.bit_count()),
        "simt.brev(a)": (unsigned, dtype, lambda x, y, z: int(f"{x:0{bits}b}"[::-1], 2)),
        "simt.clz(a)": (signed, I32, lambda x, y, z: bits - (x % 2**bits).bit_length()),
        "simt.ffs(a)": (signed, I32, lambda x, y, z: (x & -x).bit_length()),
        "simt.hadd(a, b)": (words, dtype, lambda x, y, z: (x + y) // 2),
        "simt.rhadd(a, b)": (words, dtype, lambda x, y, z: (x + y + 1) // 2),
        "simt.mul24(a, b)": (words, dtype, lambda x, y, z: low_24(x, dtype) * low_24(y, dtype)),
        "simt.mul_i32_to_i64(a, b)": (words, I64 if dtype == I32 else U64, lambda x, y, z: x * y),
        "simt.sad(a, b, c)": (words, U32, lambda x, y, z: abs(x - y) + z),
        "simt.byte_perm(a, b, c)": (
            (U32,),
            U32,
            lambda x, y, z: sum(((y << 32 | x) >> 8 * (z >> 4 * k & 7) & 255) << 8 * k for k in range(4)),
        ),
    }
    expected = {
        name: wrapped(map(function, a.tolist(), b.tolist(), c.tolist()), result)
        for name, (dtypes, result, function) in table.items()
        if dtype in dtypes
    }
    check_exact(expected, a=a, b=b, c=c)
