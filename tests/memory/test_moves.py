import textwrap

import numpy as np
import pytest

from support.tiles import ALL, BUILD, FP8, I64, SYNTAX, Bench, F, compile_kernel, raw

NZ, ZN, DN = "layout=pl.NZ", "layout=pl.ZN", "layout=pl.DN"
INSERTABLE = ["INT8", "INT32", "BF16", *F, *FP8]


def strips(tile, pitch):
    """The bytes of a boxed tile as [strip, line, element]."""
    block = 32 // tile.itemsize
    flat = tile.reshape(-1)
    return flat[: flat.size // (pitch * block) * pitch * block].reshape(-1, pitch, block)


def write_boxed(tile, pitch, values):
    lines, positions = np.indices(values.shape)
    strips(tile, pitch)[positions // (32 // tile.itemsize), lines, positions % (32 // tile.itemsize)] = values


def test_copy_takes_the_smaller_valid_shape(engine):
    for dtype in ALL + FP8:
        bench = Bench()
        p, q = bench.tiles("p q", [4, 96], dtype, valid=[2, 70])
        a = bench.tile("a", [4, 96], dtype, valid=[3, 33])
        with bench.running("pl.move(p, a); pl.ub_copy(q, a)"):
            p[:2, :33] = q[:2, :33] = a[:2, :33]


@pytest.mark.parametrize("dtype", ["UINT8", "FP16", "FP32"])
@pytest.mark.parametrize(("compact", "pitch"), [(0, 32), (1, 32), (2, 33)])
def test_nd_to_nz_packs_by_the_valid_rows(dtype, compact, pitch):
    bench = Bench()
    a = bench.tile("a", [49, 96], dtype, valid=[19, 96])
    out = bench.tile("out", [49, 96], dtype, valid=[21, 70], options=f"{NZ}, compact={compact}")
    with bench.running("pl.move(out, a)"):
        write_boxed(out, pitch, a[:19, :70])


@pytest.mark.parametrize("dtype", ["INT8", "FP16", "FP32"])
def test_nd_to_zn(dtype):
    bench = Bench()
    a, out = bench.tile("a", [64, 64], dtype), bench.tile("out", [64, 64], dtype, valid=[32, 48], options=ZN)
    with bench.running("pl.move(out, a)"):
        write_boxed(out, 48, a[:32, :48].T)


def test_other_copies_keep_logical_indices():
    bench = Bench()
    a = bench.tile("a", [32, 48], valid=[21, 35])
    turned, _ = bench.tile("turned", [32, 48], options=DN), bench.tile("boxed", [32, 48], options=NZ)
    back = bench.tile("back", [32, 48], valid=[21, 35])
    column, copy = bench.tiles("column copy", [16, 1], valid=[11, 1])
    bench.run("pl.move(turned, a); pl.move(boxed, turned); pl.move(back, boxed); pl.move(copy, column)")
    assert (bench.actual(turned).reshape(48, 32).T[:21, :35] == a[:21, :35]).all()
    assert (bench.actual(back)[:21, :35] == a[:21, :35]).all()
    assert (bench.actual(copy) == np.concatenate([column[:11], copy[11:]])).all()


def test_extract_and_insert_between_nd_tiles(engine):
    for dtype in INSERTABLE:
        bench = Bench()
        small = bench.tile("small", [4, 32], dtype, valid=[3, 21])
        a, p, q = bench.tiles("a p q", [8, 64], dtype, valid=[1, 1])
        bench.argument("n", "pl.DT_INT64", 5)
        with bench.running(
            "pl.move(small, a, [2, n]); pl.insert(p, small, [n, 3]); pl.move(q, small, offset=[1, 40])"
        ):
            small[:3, :21] = p[5:8, 3:24] = q[1:4, 40:61] = a[2:5, 5:26]


def test_extract_and_insert_between_nz_tiles():
    bench = Bench()
    small = strips(bench.tile("small", [17, 32], "FP16", valid=[16, 20], options=f"{NZ}, compact=2"), 17)
    a, out = (strips(tile, 40) for tile in bench.tiles("a out", [40, 64], "FP16", options=NZ))
    with bench.running("pl.move(small, a, [3, 16]); pl.insert(out, small, [21, 32])"):
        small[0, :16], small[1, :16, :4] = a[1, 3:19], a[2, 3:19, :4]
        out[2:, 21:37] = small[:, :16]


def test_fp4_moves_whole_bytes():
    bench = Bench()
    a, out = bench.tile("a", [16, 128], "FP4E2M1"), bench.tile("out", [16, 128], "FP4E2M1", options=NZ)
    with bench.running("pl.move(out, a)"):
        write_boxed(out, 16, a)


THROUGH_L1 = """
def tile(shape, space, address=0, layout=None, pad=None, compact=None):
    kind = pl.TileType(shape=shape, dtype=pl.DT_FP32, target_memory=space, layout=layout, pad=pad, compact=compact)
    return pl.make_tile(kind, addr=address)

Square = pl.Tensor[[32, 32], pl.DT_FP32]
Space = pl.MemorySpace

@pl.jit
def kernel(x: Square, identity: Square, out: Square):
    mat, ones = tile([32, 32], Space.Mat, layout=pl.{layout}, pad=pl.TilePad.zero), tile([32, 32], Space.Mat, 4096)
    with pl.section_vector():
{vector}
        pl.system.bar_all()
        pl.system.set_cross_core(pipe=pl.PipeType.MTE3, event_id=0)
    with pl.section_cube():
        left, right, acc = tile([32, 32], Space.Left), tile([32, 32], Space.Right), tile([32, 32], Space.Acc)
        pl.system.wait_cross_core(pipe=pl.PipeType.MTE2, event_id=0)
        {cube}
        pl.load(ones, identity, [0, 0])
        pl.move(left, mat); pl.move(right, ones)
        pl.matmul(acc, left, right)
        pl.store(out, acc, [0, 0])
"""
WHOLE = """
    rows, boxes = tile([32, 32], Space.Vec), tile([32, 32], Space.Vec, 4096, layout=pl.NZ)
    pl.load(rows, x, [0, 0]); pl.move(boxes, rows); pl.move(mat, boxes)
"""
HALVES = """
    rows, boxes = tile([17, 32], Space.Vec), tile([17, 32], Space.Vec, 4096, layout=pl.NZ, compact=2)
    first = 16 * pl.get_subblock_idx()
    pl.set_validshape(rows, [16, 32]); pl.set_validshape(boxes, [16, 32])
    pl.load(rows, x, [first, 0]); pl.move(boxes, rows); pl.insert(mat, boxes, [first, 0])
"""
SPARE_ROW = """
    rows, boxes = tile([32, 32], Space.Vec), tile([33, 32], Space.Vec, 4096, layout=pl.NZ, compact=2)
    pl.set_validshape(boxes, [32, 32])
    pl.load(rows, x, [0, 0]); pl.move(boxes, rows); pl.insert(mat, boxes, [0, 0])
"""
EXTRACT = """
    rows, boxes = tile([48, 40], Space.Vec), tile([48, 40], Space.Vec, 8192, layout=pl.NZ)
    pl.load(rows[16:, 8:], x, [0, 0]); pl.move(boxes, rows); pl.move(mat, boxes, [16, 8])
"""
RAW = "rows = tile([32, 32], Space.Vec); pl.load(rows, x, [0, 0]); pl.{}"
CORNER = (np.arange(32) < 19)[:, None]


@pytest.mark.parametrize(
    ("layout", "vector", "cube", "oracle"),
    [
        ("NZ", WHOLE, "", lambda x: x),
        ("ZN", WHOLE, "", lambda x: x.T),
        ("NZ", HALVES, "", lambda x: x),
        ("ZN", HALVES, "", lambda x: x.T),
        ("NZ", SPARE_ROW, "", lambda x: x),
        ("NZ", EXTRACT, "", lambda x: x),
        (
            "NZ",
            RAW.format("move(mat, rows)"),
            "",
            lambda x: x.reshape(4, 32, 8).transpose(1, 0, 2).reshape(32, 32),
        ),
        (
            "NZ",
            RAW.format("insert(mat, rows, [0, 0])"),
            "",
            lambda x: x.reshape(4, 32, 8).transpose(1, 0, 2).reshape(32, 32),
        ),
        (
            "NZ",
            WHOLE,
            "pl.set_validshape(mat, [19, 13]); pl.expands(mat, 2)",
            lambda x: np.where(CORNER & (np.arange(32) < 13), 2, x),
        ),
        (
            "NZ",
            WHOLE,
            "pl.set_validshape(mat, [19, 13]); pl.fillpad(mat, mat)",
            lambda x: np.where(CORNER & (np.arange(32) < 16), x, 0),
        ),
    ],
    ids=[
        "copy",
        "transposing copy",
        "insert",
        "transposing insert",
        "spare row",
        "extract",
        "raw copy",
        "raw insert",
        "expands",
        "fillpad",
    ],
)
def test_writes_to_l1_as_a_matmul_sees_them(layout, vector, cube, oracle):
    source = THROUGH_L1.format(
        layout=layout, vector=textwrap.indent(textwrap.dedent(vector), " " * 8), cube=cube
    )
    x, out = np.arange(1024, dtype=np.float32).reshape(32, 32), np.zeros((32, 32), np.float32)
    compile_kernel(source)[None, 1](x, np.eye(32, dtype=np.float32), out)
    np.testing.assert_array_equal(out, oracle(x))


def test_fillpad_modes(engine):
    for dtype in set(ALL + FP8) - set(I64):
        bench = Bench()
        a, b = bench.tiles("a b", [6, 64], dtype, valid=[3, 21])
        normal = bench.tile("normal", [6, 64], dtype, valid=[5, 1], options="pad=pl.TilePad.max")
        wide, wider = bench.tiles("wide wider", [8, 96], dtype, options="pad=pl.TilePad.max")
        bench.tile("alias", [6, 64], dtype, at="b", options="pad=pl.TilePad.max")
        padding = 0 if dtype in FP8 else np.iinfo(a.dtype).max if "INT" in dtype else np.inf
        lines = "pl.fillpad(normal, a); pl.fillpad(wide, a, mode=pl.FillPadMode.EXPAND); pl.fillpad_expand(wider, a); pl.fillpad_inplace(alias, b)"
        with bench.running(lines):
            for out, source in [(normal[:5], a), (wide, a), (wider, a), (b, b.copy())]:
                out[...] = padding
                raw(out)[:3, :21] = raw(source)[:3, :21]


def test_fillpad_of_one_descriptor_pads_columns_only():
    bench = Bench()
    a = bench.tile("a", [6, 64], valid=[3, 21], options="pad=pl.TilePad.zero")
    with bench.running("pl.fillpad(a, a)"):
        a[:3, 21:] = 0


@pytest.fixture
def bench():
    bench = Bench()
    bench.tiles("a b", [32, 32])
    bench.tile("small", [16, 16])
    bench.tile("wide", [16, 64])
    bench.tile("half", [32, 32], "FP16")
    bench.tiles("shorts more", [16, 16], "INT16")
    bench.tiles("boxed other", [32, 32], options=NZ)
    bench.tile("padded", [32, 32], options="pad=pl.TilePad.zero")
    bench.tile("longs", [32, 32], "INT64", options="pad=pl.TilePad.zero")
    bench.tile("spaced", [32, 32], options=f"{NZ}, compact=2")
    return bench


IN_L1 = (
    "pl.make_tile(pl.TileType(shape=[32, 32], dtype=pl.DT_FP32, target_memory=pl.MemorySpace.Mat), addr=0)"
)


@pytest.mark.parametrize(
    ("call", "older", "newer", "match"),
    [
        (f"move(a, {IN_L1})", SYNTAX, "InvalidType", "no path from Mat to Vec"),
        (f"insert({IN_L1}, {IN_L1}, [0, 0])", SYNTAX, "InvalidType", "no path from Mat to Mat"),
        ("move(a, small)", SYNTAX, "InvalidShape", "equal shapes"),
        ("move(wide, a, [0, 0])", SYNTAX, "InvalidShape", "out of"),
        ("move(small, a, [32, 0])", SYNTAX, "OutOfRange", "row offset"),
        ("move(small, a, [0])", SYNTAX, "InvalidShape", "row, column"),
        ("insert(a, small, [0, 32])", SYNTAX, "OutOfRange", "column offset"),
        ("move(a, half)", BUILD, "InvalidType", "one dtype"),
        ("move(a, b, scale=2.0)", BUILD, "InvalidArgument", "Acc"),
        ("insert(shorts, more, [0, 0])", BUILD, "InvalidType", "DT_INT16"),
        ("insert(boxed, small, [0, 0])", BUILD, "InvalidFormat", "ND to Vec NZ"),
        ("move(small, boxed, [0, 0])", BUILD, "InvalidFormat", "NZ to Vec ND"),
        ("fillpad(a, b)", SYNTAX, "InvalidArgument", "no pad value"),
        ("fillpad(padded, small)", SYNTAX, "InvalidShape", "NORMAL"),
        ("fillpad(padded, wide, mode=pl.FillPadMode.EXPAND)", SYNTAX, "InvalidShape", "EXPAND"),
        ("fillpad(padded, a, mode=pl.FillPadMode.INPLACE)", SYNTAX, "InvalidArgument", "one address"),
        ("fillpad(padded, padded, mode=pl.FillPadMode.EXPAND)", BUILD, "InvalidArgument", "different"),
        ("fillpad(padded, half)", BUILD, "InvalidType", "one dtype"),
        ("fillpad(longs, longs)", BUILD, "InvalidType", "DT_INT64"),
    ],
)
def test_rejections(bench, call, older, newer, match):
    bench.refuses(f"pl.{call}", older, newer, match)


@pytest.mark.parametrize(
    ("lines", "findings"),
    [
        ("pl.insert(a, small, [0, 20])", {("error", "out-of-bounds")}),
        ("pl.set_validshape(boxed, [16, 8]); pl.insert(other, boxed, [0, 4])", {("error", "misaligned")}),
        (
            "pl.set_validshape(boxed, [16, 32]); pl.move(boxed, a[:16, :]); pl.insert(other, boxed, [0, 0])",
            {("error", "pitch-mismatch")},
        ),
        ("pl.move(boxed, a); pl.insert(other, boxed, [0, 0])", set()),
        ("pl.move(spaced, a); pl.insert(other, spaced, [0, 0])", set()),
    ],
)
def test_findings(bench, lines, findings):
    assert bench.findings(lines) == findings
