import itertools
import operator

import ml_dtypes
import numpy as np
import pytest

import pypto_pro
import pypto_pro.language as pl
from support import assert_same_bits
from support.sources import import_source, run_body

TYPES = {
    name: np.dtype(name.lower())
    for name in ["BOOL", "INT8", "INT16", "INT32", "INT64", "UINT8", "UINT16", "UINT32", "UINT64"]
}
TYPES |= {"FP16": np.dtype("float16"), "BF16": np.dtype(ml_dtypes.bfloat16), "FP32": np.dtype("float32")}
OPERATORS = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "/": operator.truediv,
    "//": operator.floordiv,
    "%": operator.mod,
    "<": operator.lt,
    "==": operator.eq,
    ">=": operator.ge,
}
BITWISE = {"&": operator.and_, "|": operator.or_, "^": operator.xor}


def is_float(dtype):
    return dtype.kind not in "biu"


def promoted(left, right, symbol):
    left, right = (np.dtype("int64") if dtype.kind == "b" else dtype for dtype in (left, right))
    wider = right if right.itemsize > left.itemsize else left
    return (
        np.dtype("float32")
        if is_float(left) != is_float(right) or (symbol == "/" and not is_float(wider))
        else wider
    )


def samples(dtype, seed):
    values = np.random.default_rng(seed).integers(1, 120, 24) * np.resize([1, -1, 1], 24)
    return (values / 4 if is_float(dtype) else values).astype(dtype)


@pytest.mark.parametrize("left", TYPES)
def test_operators_promote_their_operands(tmp_path, left):
    for right in TYPES:
        a, b = samples(TYPES[left], 1), samples(TYPES[right], 2)[::-1].copy()
        operators = OPERATORS if is_float(a.dtype) or is_float(b.dtype) else OPERATORS | BITWISE
        lines = [f"out[{row}, i] = a[i] {symbol} b[i]" for row, symbol in enumerate(operators)]
        source = f"""import pypto_pro.language as pl
@pl.jit
def kernel(a: pl.Tensor[[24], pl.DT_{left}], b: pl.Tensor[[24], pl.DT_{right}], out: pl.Tensor[[12, 24], pl.DT_FP32]):
    with pl.section_vector():
        for i in pl.range(24): {"; ".join(lines)}
"""
        out = np.zeros((12, 24), np.float32)
        import_source(tmp_path, source).kernel(a, b, out)
        for row, (symbol, function) in enumerate(operators.items()):
            dtype = promoted(a.dtype, b.dtype, symbol)
            carrier = np.float32 if is_float(dtype) else np.int32 if dtype.itemsize < 4 else dtype
            expected = function(
                a.astype(np.float32 if is_float(dtype) else dtype).astype(dtype).astype(carrier),
                b.astype(np.float32 if is_float(dtype) else dtype).astype(dtype).astype(carrier),
            )
            expected = expected.astype(dtype) if is_float(dtype) else expected
            np.testing.assert_array_equal(out[row], expected.astype(np.float32), f"{left} {symbol} {right}")


@pytest.mark.parametrize(("source", "target"), list(itertools.product(TYPES, TYPES)))
def test_astype_converts_as_c_does(engine, source, target):
    source_dtype, target_dtype = getattr(pl, f"DT_{source}"), getattr(pl, f"DT_{target}")

    @pl.jit
    def kernel(a: pl.Tensor[[24], source_dtype], out: pl.Tensor[[24], target_dtype]):
        with pl.section_vector():
            for i in pl.range(24):
                pl.setval(out, i, pl.astype(pl.getval(a, i), target_dtype))

    a, out = samples(TYPES[source], 3), np.zeros(24, TYPES[target])
    kernel(a, out)
    exact = a.astype(np.float64) if is_float(a.dtype) or is_float(out.dtype) else a
    if is_float(a.dtype) and out.dtype.kind == "u":
        exact = np.maximum(exact, 0)
    with np.errstate(over="ignore"):
        assert_same_bits(out, exact.astype(out.dtype))


U32 = "pl.astype(n, pl.DT_UINT32)"
I8 = "pl.astype(n * 25, pl.DT_INT8)"
INTEGER_CASES = {
    "-7 // 2": -4,
    "-7 % 2": 1,
    "(n - 12) // 2": -4,
    "(n - 12) % 2": 1,
    "n % -3": -1,
    "n // 0": 0,
    "7 // 0 + 7 % 0": 0,
    "(-(2**63) + n - 5) // -1": -(2**63),
    "n * 2**62": 2**62,
    f"{U32} - 6": -1,
    f"{U32} - pl.const(6, pl.DT_INT32)": 2**32 - 1,
    f"pl.const(4, pl.DT_INT32) - {U32}": -1,
    f"-{U32}": 2**32 - 5,
    f"{I8} + {I8}": 250,
    f"pl.astype({I8} + {I8}, pl.DT_INT8)": -6,
    "-n >> 1": -3,
    f"-{U32} >> pl.const(28, pl.DT_UINT32)": 15,
    "1 << n + 64": 32,
    "~n": -6,
    "+n": 5,
    "not n": 0,
    "-(n > 1)": -1,
    "((n > 1) & (n > 2)) << 40": 2**40,
    "True + True": 2,
    "x * -1.1": -2,
    "x * 1e30": 2**63 - 1,
    "x * float('nan')": 0,
    "pl.min(n, 3) + pl.max(n, 30) + min(9, n) + max(n, -n)": 43,
    "pl.min(2, 3) + max(4, 5) + max([1, 7, 2])": 14,
    "pl.const(-2.9, pl.DT_INT32)": -2,
    "pl.const(18446744073709551615, pl.DT_UINT64)": -1,
    "n and 7": 1,
    "0 or n - 5": 0,
    "False and undefined_name": 0,
    "n > 9 and out[1000] > 0": 0,
    "n < 9 or out[-1000] // 0 > 0": 1,
    "n if n > 1 else out[1000]": 5,
    "7 if 2 > 1 else undefined_name": 7,
    f"({U32} if n > 9 else -1) + 0": -1,
    "n in (1, 5)": 1,
    "n not in [n + 1, 2]": 1,
    "(n in pl.range(1, 9, 2)) + 2 * (n in pl.range(5)) + 4 * (n in pl.range(2, 9, 2))": 1,
    "(10, 20, 30)[n - 4]": 20,
    "((1, 2), (3, 4))[n - 4][n - 5]": 3,
    "(n, 2 * n)[-1] + (1, 2, 3)[1:][0] + ((1,) + (n,))[1]": 17,
    "pl.DT_FP16 == pl.DT_FP16 and pl.MemorySpace.Vec != pl.MemorySpace.Mat": 1,
    "out.shape[0] + real.shape[-1] + tile.valid_shape[-2]": 28,
    "ptr is not None": 1,
}


@pytest.mark.parametrize("expression", INTEGER_CASES)
def test_integer_expressions(engine, tmp_path, expression):
    assert run_body(tmp_path, f"out[0] = {expression}")[0][0] == INTEGER_CASES[expression]


FLOAT_CASES = {
    "pl.astype(n + 4, pl.DT_INT32) / 4": 2.25,
    "-x // 2": -2,
    "-x % 2": 1.5,
    "x % -2": -1.5,
    "x / 0": np.inf,
    "-1.0 / 0": -np.inf,
    "x * 1e-8": np.float32(2.5) * np.float32(1e-8),
    "16777216.0 + 1.0 + 1.0": 16777218,
    "(x - 2.5 + 16777216.0) + 1.0 + 1.0": 16777216,
    "pl.astype(x, pl.DT_FP16) * 0.1": np.float32(2.5) * np.float32(0.1),
    "pl.const(0.1, pl.DT_FP16)": np.float16(0.1),
    "pl.max(n, x) + pl.min(x, float('nan'))": 7.5,
    "pl.min(1, 2.5)": 1,
}


@pytest.mark.parametrize("expression", FLOAT_CASES)
def test_float_expressions(tmp_path, expression):
    assert run_body(tmp_path, f"real[0, 0] = {expression}")[1][0] == FLOAT_CASES[expression]


def test_an_annotation_converts_nothing(tmp_path):
    assert run_body(tmp_path, "v: pl.DT_INT8 = n * 100\nout[0] = v")[0][0] == 500


def test_dtypes_describe_themselves():
    assert pl.DT_FP32 is pypto_pro.DataType.FP32 is pypto_pro.DT_FP32
    assert pl.DataType.INDEX == pl.DT_INT64
    assert [dtype.get_bit() for dtype in (pl.DT_BOOL, pl.DT_FP4E2M1, pl.DT_UINT64)] == [8, 4, 64]
    assert [str(dtype) for dtype in (pl.DT_BF16, pl.DT_FP16, pl.DT_INT8)] == ["bfloat16", "fp16", "int8"]
    assert [dtype.to_c_type_string() for dtype in (pl.DT_FP16, pl.DT_UINT8, pl.DT_INT4)] == [
        "half",
        "uint8_t",
        "unknown",
    ]
    kinds = [
        (dtype.is_float(), dtype.is_int(), dtype.is_signed(), dtype.is_unsigned_int())
        for dtype in (pl.DT_BOOL, pl.DT_HF8, pl.DT_UINT4)
    ]
    assert kinds == [(False, False, False, False), (True, False, False, False), (False, True, False, True)]
