import pytest

import pypto_pro.language as pl
from pypto_pro._errors import InvalidOperation
from pypto_pro.language.parser import FinalRejectionError
from support import rejected
from support.tiles import BUILD, SYNTAX, TYPE, Bench


@pytest.fixture
def bench():
    bench = Bench()
    bench.tiles("out a b", [8, 64])
    bench.tile("half", [8, 64], "FP16")
    bench.tile("brain", [8, 64], "BF16")
    bench.tile("byte", [8, 64], "INT8")
    bench.tile("mask", [8, 32], "UINT8")
    bench.tile("zeros", [8, 64], "INT32", values=0)
    bench.tile("words", [8, 64], "INT32", values=600)
    bench.tile("column", [8, 1])
    bench.tile("boxed", [16, 64], options="layout=pl.NZ")
    bench.argument("n", "pl.DT_INT64", 1)
    return bench


IN_L1 = (
    "pl.make_tile(pl.TileType(shape=[16, 64], dtype=pl.DT_FP32, target_memory=pl.MemorySpace.Mat), addr=0)"
)


@pytest.mark.parametrize(
    ("call", "older", "newer", "match"),
    [
        ("add(out, a)", SYNTAX, "InvalidArgument", "missing 1 required"),
        ("add(out, a, b, b)", SYNTAX, "InvalidArgument", "takes 3 positional"),
        ("add(out, a, b, dim=0)", SYNTAX, "InvalidArgument", "unexpected keyword"),
        ("add(1.0, a, b)", SYNTAX, "InvalidType", "must be a tile"),
        ("xor(words, words, words)", SYNTAX, "InvalidArgument", "tmp"),
        ("add(out, a, half)", BUILD, "InvalidType", "never promoted"),
        ("mul(byte, byte, byte)", BUILD, "InvalidType", "does not support DT_INT8"),
        ("muls(byte, byte, 2)", BUILD, "InvalidType", "pl.muls does not support"),
        ("exp(brain, brain)", BUILD, "InvalidType", "DT_FP16"),
        ("and_(out, a, b)", BUILD, "InvalidType", "does not support DT_FP32"),
        (f"add(out, a, {IN_L1})", BUILD, "InvalidType", "MemorySpace.Vec"),
        ("add(boxed, boxed, boxed)", BUILD, "InvalidFormat", "row-major"),
        ("sum(brain, brain, brain)", BUILD, "InvalidType", "does not support DT_BF16"),
        ("sum(column, a, b, dim=n)", TYPE, "InvalidType", "compile time"),
        ("maximum(column, a, 1.0, dim=0)", SYNTAX, "InvalidType", "must be a tile"),
        ("argmax(column, a, b)", BUILD, "InvalidType", "DT_INT32"),
        ("expand_sub(out, a, 1.0)", SYNTAX, "InvalidType", "must be a tile"),
        ("cast(half, a, mode=1)", FinalRejectionError, "InvalidType", "RoundMode"),
        ("mul_cast(half, a, b, target_type=1)", FinalRejectionError, "InvalidType", "dtype"),
        ("mul_cast(half, a, b)", SYNTAX, "InvalidArgument", "target_type"),
        ("quant(mask, a, column, mode=pl.QuantMode.ASYM)", SYNTAX, "InvalidArgument", "offset"),
        ("quant(mask, a, column)", BUILD, "InvalidType", "DT_INT8"),
        ("lt(out, a, b)", BUILD, "InvalidType", "cannot be DT_FP32"),
        ("cmp(mask, a, b, cmp_mode=6)", SYNTAX, "InvalidVal", "0..5"),
        ("gather(out, a, zeros, cmp_mode=4)", SYNTAX, "InvalidArgument", "five operands"),
        ("gather(out, a, b)", BUILD, "InvalidType", "DT_INT32"),
        ("scatter(half, half, zeros)", BUILD, "InvalidType", "DT_INT16"),
        ("gathermask(half, a, pattern_mode=1)", BUILD, "InvalidType", "equally wide"),
        ("gathermask(out, a, pattern_mode=8)", BUILD, "InvalidVal", "1..7"),
        ("sort32(words, words, zeros)", BUILD, "InvalidType", "does not support"),
        ("histogram(words, words, mask, is_msb=True)", BUILD, "InvalidType", "does not support"),
    ],
)
def test_rejections(bench, call, older, newer, match):
    bench.refuses(f"pl.{call}", older, newer, match)


def test_parse_error_wins_over_an_earlier_build_error(bench):
    bench.refuses("pl.add(out, a, half)\npl.add(out, a)  # refused", SYNTAX, "InvalidArgument", "missing")


def test_refused_on_a_cube_core():
    @pl.jit
    def kernel(n: pl.DT_INT64):
        tile = pl.make_tile(pl.TileType(shape=[1, 8], dtype=pl.DT_FP32), addr=0)
        with pl.section_cube():
            pl.exp(tile, tile)  # refused

    with rejected(SYNTAX, InvalidOperation, match="section_vector"):
        kernel[None, 1](0)


def test_refused_outside_a_kernel():
    with pytest.raises(RuntimeError):
        pl.add(1, 2, 3)


def test_undocumented_spellings_are_no_attributes():
    assert not any(hasattr(pl, name) for name in ["row_sum", "row_expand_sub", "reshape"])


@pytest.mark.parametrize(
    ("lines", "finding"),
    [
        ("pl.exp(column, column)", ("error", "undefined-operation")),
        ("pl.exp(a[:, 8:], a[:, :56])", ("error", "undefined-operation")),
        ("pl.exp(out[:, 1:9], a)", ("error", "misaligned")),
        ("pl.div(words, words, zeros)", ("error", "division-by-zero")),
        ("pl.expands(a, 1e6); pl.cast(half, a)", ("warning", "lossy-conversion")),
        ("pl.set_validshape(a, [7, 64]); pl.expand_sub(out, a, column)", ("warning", "suspicious")),
        ("pl.partadd(out, a[:4, :], b[:, :8])", ("error", "undefined-operation")),
        ("pl.gather(out, a, words)", ("error", "out-of-bounds")),
        ("pl.gather(out, a, zeros, offset=1)", ("warning", "ignored-argument")),
        ("pl.scatter(out, a, zeros)", ("error", "undefined-operation")),
        ("pl.mrgsort(out, a, block_len=64)", ("error", "undefined-operation")),
        ("pl.add(byte, byte, 300)", ("note", "portability")),
        ("pl.add(out, a, 1e-8)", ("warning", "portability")),
        ("pl.mul_add_dst(out, a, b); pl.exp(b, a)", ("warning", "portability")),
    ],
)
def test_findings(bench, lines, finding):
    assert bench.findings(lines) == {finding}


@pytest.mark.parametrize(
    "lines",
    [
        "pl.add(a[:, :32], a[:, 32:], 1.0)",
        "pl.sum(column, a, out); pl.expand_div(out, a, column)",
        "pl.expands(column, 0.0)",
        "pl.expands(a, 1.0); pl.scatter(out, a, zeros)",
        "pl.set_validshape(a, [2, 8]); pl.add(out, a, b)",
        "pl.lt(mask, a, b); pl.select(a, mask, a, 0.5, b)",
        "pl.mul_add_dst(out, a, b); pl.exp(a, b); pl.exp(b, a)",
    ],
)
def test_correct_lines_stay_silent(bench, lines):
    assert bench.findings(lines) == set()
