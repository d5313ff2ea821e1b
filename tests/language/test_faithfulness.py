"""Programs that are easy to compile into something else. Each gives Python's value, or is refused."""

import contextlib
import ctypes
import ctypes.util
import dataclasses
import functools
import platform

import numpy as np
import pytest

import pypto_pro.language as pl
from pypto_pro.language.parser import ParserError
from support import assert_same_bits, rejected
from support.sources import import_source, kernel_source, run_body

PREAMBLE = """
import collections, enum, functools, os, statistics
import numpy as np

K, SIZES, TABLE = 3, [1, 2], {"a": 1}
A = np.zeros(2000, np.int64)
B = A.copy()
B[500] = 7
Pair = collections.namedtuple("Pair", "low high")

class Opaque:
    def __init__(self, size): self.size = size
    def __repr__(self): return "opaque"
    def take(self):
        self.size += 32
        return self.size
ONE, TWO = Opaque(1), Opaque(2)

def doubled(f):
    @functools.wraps(f)
    def wrapper(*args, **keywords):
        return 2 * f(*args, **keywords)
    return wrapper

def shifted(K):
    def decorate(f):
        @functools.wraps(f)
        def wrapper(v, unit=10):
            return f(v + K * unit)
        return wrapper
    return decorate

@doubled
@shifted(5)
def helper(v: pl.DT_INT64):
    return v + 1

def kind(value):
    return 1 if isinstance(value, list) else 2

def sorts(values):
    values.sort()
    return values[0]
"""


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ("out[0] = helper(3)", 108),
        ("out[0] = helper(n, unit=100)", 1012),
        ("v = 0.0 if n < 0 else -0.0\nout[0] = 1.0 / v < 0", 1),
        ("v = (0.0, 'a') if n < 0 else (-0.0, 'a')\nout[0] = 1.0 / v[0] < 0", 1),
        ("v = [1, 2] if n < 0 else SIZES\nout[0] = pl.TileType([v[1], 8], pl.DT_FP32).shape[0]", 2),
        ("v = Pair(1, 2) if n < 0 else Pair(3, 4)\nout[0] = v.high", 4),
        ("v = list(A[499:501]) if n < 0 else list(B[499:501])\nout[0] = v[1]", 7),
        ("out[0] = (True, 7)[n - 4]", 7),
        ("out[0] = ((True, 1), (7, 1))[n - 4][0]", 7),
        ("for i in pl.range(n):\n    K = K + 1\nout[0] = K", 8),
        ("if n < 0:\n    K = K + 1\nout[0] = K", 3),
        ("v = K\nif n < 0:\n    K = 9\nout[0] = K + v", 6),
        ("for i in pl.range(n):\n    out[0] += K\n    K = 10", 43),
        ("for i in pl.range(n):\n    if i == 0:\n        A = 1\n    else:\n        A += 2\nout[0] = A", 9),
        ("out[0] = kind([1, 2]) * 100 + kind((1, 2)) * 10 + kind([0] * 2 + [1])", 121),
        ("out[0] = [K for K in range(K)][2] + len([len for len in range(len(SIZES))])", 4),
        ("out[0] = sum(i * K for i in SIZES)\nK = 0", 9),
        ("out[0] = statistics.mode([4, 4, 5])", 4),
        ("out[0] = tile[0:4:1, :].valid_shape[0]", 4),
    ],
)
def test_the_value_is_pythons(tmp_path, body, expected):
    assert run_body(tmp_path, body, PREAMBLE)[0][0] == expected


@pytest.mark.parametrize(
    ("body", "words"),
    [
        ("t = A if n < 0 else B\nout[0] = t[500]", "no single type"),
        ("t = ONE\nif n > 0:\n    t = TWO\nout[0] = t.size", "no single type"),
        ("t = ONE\nfor i in pl.range(n):\n    t = TWO\nout[0] = t.size", "no single type"),
        ("t = tile[0:4:2, :]", "step"),
        ("t = [1, 2] if n < 0 else SIZES\nout[0] = t is SIZES", "`is`"),
        ("if n < 0:\n    SIZES.append(3)", "changes a Python object"),
        ("t = [0 for _ in range(2)]\nif n < 0:\n    t.pop()", "changes a Python object"),
        ("TABLE.update(a=2)", "changes a Python object"),
        ("out[0] = ONE.take()", "changes a Python object"),
        ("out[0] = sorts([2, 1])", "changes a Python object"),
        ("v = 1\nt = [v := 2 for _ in range(1)]", "cannot be computed"),
        ("v = 1\nf = lambda: v  # refused\nv = 2\nout[0] = f()", "assigned again"),
    ],
)
def test_what_cannot_be_compiled_is_refused(tmp_path, body, words):
    is_join = words == "no single type" and " if " in body
    marked = body.replace("\n", "  # refused\n", 1) if is_join else f"{body}  # refused"
    with rejected(ParserError, match=words):
        run_body(tmp_path, marked, PREAMBLE)


def logged(function):
    @functools.wraps(function)
    def wrapper(*args):
        return function(*args)

    return wrapper


def test_a_decorator_under_jit_or_vector_function_is_not_dropped():
    @pl.jit
    @logged
    def kernel(n: pl.DT_INT64):  # refused
        pass

    @pl.vector_function
    @logged
    def registers():  # refused
        pass

    @pl.jit
    def caller(n: pl.DT_INT64):
        with pl.section_vector():
            registers()

    for each in (kernel, pl.jit(kernel), caller):
        with rejected(ParserError, match="decorator"):
            each(1)


STRUCTS = """
@pl.vector_function
def registers(tile, s, a):
    {}
"""
PASS_STRUCTS = """
s, a = pl.struct("S", v=1.0, w=[2.0, 3.0]), pl.struct_array(2, "A", v=4.0)
for i in pl.range(2):
    s.v += 10
    a[i].v += i
    registers(tile, s, a)
    real[0, i] = tile[0, 0]
"""


@pytest.mark.parametrize("statement", ["s.v = 5", "s.v += 1", "s.w[0] = 5", "s.w = [1, 2]", "a[1].v = 5"])
def test_a_vector_function_cannot_assign_a_field(tmp_path, statement):
    with rejected(ParserError, match="copy of the struct"):
        run_body(tmp_path, PASS_STRUCTS, STRUCTS.format(f"{statement}  # refused"))


def test_a_vector_function_reads_a_struct_as_it_is_at_the_call(engine, tmp_path):
    store = "vf.store_align(tile, vf.full(s.v + s.w[1] + a[1].v, dtype=pl.DT_FP32), vf.create_mask())"
    assert run_body(tmp_path, PASS_STRUCTS, STRUCTS.format(store))[1][:2] == [18, 29]


@dataclasses.dataclass
class Gain:
    gain: float


def test_threads_cannot_assign_a_field():
    @pl.jit(mode="simt", max_threads=4)
    def kernel(out: pl.Tensor[[4], pl.DT_INT64], record: Gain):  # refused
        record.gain = 2.0

    with rejected(ParserError, match="struct"):
        kernel[1, 4](np.zeros(4, np.int64), Gain(1.0))


@contextlib.contextmanager
def float_mode(bits):
    """Sets bits of MXCSR, which is the last field of glibc's `fenv_t`."""
    libm = ctypes.CDLL(ctypes.util.find_library("m"))
    saved, changed = (ctypes.c_uint32 * 8)(), (ctypes.c_uint32 * 8)()
    libm.fegetenv(saved)
    changed[:] = [*saved[:7], saved[7] | bits]
    libm.fesetenv(changed)
    try:
        yield
        libm.fegetenv(changed)
        assert changed[7] & bits == bits
    finally:
        libm.fesetenv(saved)


@pytest.mark.skipif((platform.machine(), platform.libc_ver()[0]) != ("x86_64", "glibc"), reason="sets MXCSR")
@pytest.mark.parametrize("bits", [0x8040, 0x2000, 0x4000], ids=["flush to zero", "downwards", "upwards"])
def test_the_hosts_float_mode_reaches_no_constant_or_argument(engine, tmp_path, bits):
    body = """
    real[0, 0] = 1e-40; real[0, 1] = 0.1; real[0, 2] = 0.7; real[0, 3] = 2**24 + 1
    real[0, 4] = (1.0 + TINY - 1.0) * 2.0**60 + (1.0 - TINY - 1.0) * 2.0**60
    real[0, 5] = 1e-310 * HUGE; real[0, 6] = x
    """
    kernel = import_source(tmp_path, kernel_source(body, "TINY, HUGE = 2.0**-60, 1e300")).kernel

    @pl.jit
    def from_record(out: pl.Tensor[[1], pl.DT_FP32], record: Gain):
        out[0] = record.gain

    real = np.zeros((2, 8), np.float32)
    for x in (1e-40, 0.1, 0.7):
        with float_mode(bits):
            kernel(np.zeros(16, np.int64), real, None, 0, x)
            from_record(real[0, 7:], Gain(x))
        assert_same_bits(real[0], np.float32([1e-40, 0.1, 0.7, 2**24, 0, 1e-310 * 1e300, x, x]))


def test_a_table_too_long_for_a_count_of_16_bits(tmp_path):
    table = "TABLE = [i % 1000 for i in range(2**16 + 1)]"
    out, _ = run_body(tmp_path, "for i in pl.range(2): out[i] = TABLE[n + i * 2**16 - i * n]", table, n=1005)
    assert out[:2] == [5, 536]
