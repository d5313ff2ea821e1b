import numpy as np
import pytest

from support import assert_same_bits, faults
from support.tiles import ALL, BUILD, FP8, NUMPY, SYNTAX, TYPE, Bench, raw


def test_only_the_valid_region_moves(engine):
    for dtype in ALL + FP8:
        bench = Bench()
        tile = bench.tile("t", [4, 64], dtype, valid=[3, 37])
        x, y = bench.tensor("x", [9, 50], dtype), bench.tensor("y", [5, 41], f"UINT{8 * tile.itemsize}")
        expected = y.copy()
        with bench.running("pl.load(t, x, [2, 5]); pl.store(y, t, [1, 3])"):
            tile[:3, :37] = x[2:5, 5:42]
        expected[1:4, 3:40] = raw(x)[2:5, 5:42]
        assert_same_bits(y, expected)


def test_tile_offsets_scale_by_the_declared_shape(engine):
    bench = Bench()
    tile, x, y = (
        bench.tile("t", [4, 8], valid=[2, 8]),
        bench.tensor("x", [3, 12, 2, 32]),
        bench.tensor("y", [8, 16]),
    )
    with bench.running("pl.load_tile(t, x, [2, 1, 1, 3], order=[1, 3]); pl.store_tile(y, t, [1, 1])"):
        tile[:2] = x[2, 4:6, 1, 24:]
    assert_same_bits(y[4:6, 8:], tile[:2])


def test_transposed_load_keeps_offsets_in_tensor_order():
    bench = Bench()
    tile, x = bench.tile("t", [32, 16], options="layout=pl.DN"), bench.tensor("x", [6, 40, 3, 32])
    with bench.running("pl.load(t, x, [2, 8, 1, 0], order=[3, 1])"):
        tile.reshape(16, 32)[...] = x[2, 8:24, 1]


def test_dn_tile_stores_its_logical_elements():
    bench = Bench()
    tile, x = bench.tile("t", [8, 4], valid=[5, 3], options="layout=pl.DN"), bench.tensor("x", [7, 6])
    expected = x.copy()
    bench.run("pl.store(x, t, [1, 2])")
    expected[1:6, 2:5] = tile.reshape(4, 8).T[:5, :3]
    assert_same_bits(x, expected)


def test_column_vectors_and_rank_one_tensors_are_consecutive():
    bench = Bench()
    column, row = bench.tile("column", [8, 1], valid=[6, 1]), bench.tile("row", [1, 8])
    x, flat = bench.tensor("x", [8, 4]), bench.tensor("flat", [40])
    with bench.running(
        "pl.load(column, x, [1, 2]); pl.load_tile(row, flat, [2]); pl.store_tile(flat, column, [4])"
    ):
        column[:6, 0], row[0] = x.reshape(-1)[6:12], flat[16:24]
    assert_same_bits(flat[32:38], column[:6, 0])


def test_a_row_runs_on_into_the_next():
    bench = Bench()
    tile, x = bench.tile("t", [1, 16]), bench.tensor("x", [4, 10])
    with bench.running("pl.load(t, x, [1, 5])"):
        tile[0] = x.reshape(-1)[15:31]


@pytest.mark.parametrize(
    ("dtype", "pad", "value"),
    [
        ("FP32", "min", -np.inf),
        ("BF16", "max", np.inf),
        ("INT8", "min", -128),
        ("UINT16", "max", 65535),
        ("FP8E5M2", "max", 0),
        ("INT64", "zero", 0),
    ],
)
def test_load_pads_only_the_last_block(dtype, pad, value):
    bench = Bench()
    tile, x = (
        bench.tile("t", [4, 64], dtype, valid=[2, 3], options=f"pad=pl.TilePad.{pad}"),
        bench.tensor("x", [4, 64], dtype),
    )
    with bench.running("pl.load(t, x, [0, 0])"):
        tile[:2, : 32 // tile.itemsize] = value
        tile[:2, :3] = x[:2, :3]


def test_set_stride_changes_steps_but_not_offsets(engine):
    bench = Bench()
    tile, turned = bench.tile("t", [2, 64]), bench.tile("turned", [8, 2], options="layout=pl.DN")
    x = bench.tensor("x", [10, 64])
    lines = "pl.set_stride(x, [320, 1]); pl.load(t, x, [3, 0]); pl.set_stride(x, [1, 128]); pl.load(turned, x, [1, 0], order=[1, 0])"
    with bench.running(lines):
        tile[...] = x[[3, 8]]
        turned.reshape(2, 8)[...] = x[[1, 3], :8]


def test_views_of_pointers(engine):
    bench = Bench()
    tile, x = bench.tile("t", [3, 16], "INT16"), bench.tensor("x", [10, 64])
    lines = "p = pl.addptr(pl.make_ptr(x, pl.DT_INT16), 3) + 2; pl.load(t, pl.make_tensor(p, [4, 16], [100, 1]), [1, 0])"
    with bench.running(lines):
        tile[...] = x.view(np.int16).reshape(-1)[105:405].reshape(3, 100)[:, :16]


@pytest.mark.parametrize("dtype", ["FP32", "FP16", "BF16", "INT32", "INT16", "INT8"])
def test_atomic_add_over_cores(dtype):
    bench = Bench()
    tile, x = bench.tile("t", [4, 64], dtype, valid=[3, 37]), bench.tensor("x", [5, 50], dtype)
    expected = x.copy()
    bench.run("pl.store(x, t, [1, 2], atomic=pl.AtomicType.AtomicAdd)", blocks=8)
    for _ in range(8):
        expected[1:4, 2:39] += tile[:3, :37]
    assert_same_bits(x, expected)


def test_control_word_makes_stores_atomic():
    bench = Bench()
    tile, x = bench.tile("t", [2, 8]), bench.tensor("x", [4, 8])
    expected = np.concatenate([np.maximum(x[:2], tile), tile])
    bench.run(
        "pl.set_ctrl_spr(6, 10, 0b01001); pl.store(x, t, [0, 0]); pl.reset_ctrl_spr(6, 10); pl.store(x, t, [2, 0])"
    )
    assert_same_bits(x, expected)


@pytest.mark.parametrize(
    ("declared", "lines"),
    [
        ("[6, 128]", "pl.load(t, x, [1, 16])"),
        ("[6, pl.DYNAMIC]", "pl.load(t, x, [1, 16])"),
        ("[6, 64]", "pl.set_stride(x, [128, 1]); pl.load(t, x, [1, 8])"),
        ("[6, pl.DYNAMIC]", "pl.set_stride(x, [128, 1]); pl.load(t, x, [1, 8])"),
        ("[6, 64]", "pl.load(t, pl.make_tensor(x, [6, 128]), [1, 16])"),
    ],
)
def test_both_conventions_for_4_bit_tensors(declared, lines):
    bench = Bench()
    tile, x = (
        bench.tile("t", [4, 64], "FP4E2M1", valid=[3, 41]),
        bench.tensor("x", [6, 64], "FP4E2M1", declared),
    )
    with bench.running(lines):
        tile[:3, :21] = x[1:4, 8:29]


def test_overhang_into_the_allocator_padding_is_clipped():
    bench = Bench()
    tile, x = bench.tile("t", [4, 32]), bench.tensor("x", [2, 36])
    before = x.copy()
    with (
        pytest.warns(Warning, match="past the end"),
        bench.running(
            "pl.set_stride(x, [32, 1]); pl.load(t, x, [0, 0]); pl.neg(t, t); pl.store(x, t, [0, 0])"
        ),
    ):
        tile.reshape(-1)[:72] = before.reshape(-1)
        tile *= -1
    assert_same_bits(x, -before)


@pytest.mark.parametrize(
    "call", ["load(t, x, [n, 0])", "store(x, t, [0, n])", "init_output(x, offset=n, size=2)"]
)
@pytest.mark.parametrize("offset", [-1, 2**20, 2**63 - 1, -(2**63)])
def test_leaving_the_storage_faults(call, offset):
    bench = Bench()
    bench.tile("t", [2, 8])
    bench.tensor("x", [16, 8])
    bench.argument("n", "pl.DT_INT64", offset)
    with faults("out-of-bounds"):
        bench.run(f"pl.{call}  # faults")


def test_leaving_ub_faults():
    bench = Bench()
    bench.tensor("x", [16, 8])
    with faults("out-of-bounds", match="UB"):
        bench.run(
            "pl.load(pl.make_tile(pl.TileType(shape=[2, 8], dtype=pl.DT_FP32), addr=262112), x, [0, 0])  # faults"
        )


def test_empty_valid_shape_transfers_nothing():
    bench = Bench()
    tile, x = bench.tile("t", [2, 8]), bench.tensor("x", [2, 8])
    before = x.copy()
    bench.argument("n", "pl.DT_INT64", 0)
    bench.run("pl.set_validshape(t, [n, 8]); pl.load(t, x, [n + 1000, 0]); pl.store(x, t, [n, 0])")
    assert (bench.actual(tile) == tile).all() and (x == before).all()


def test_vec_nz_tile_takes_an_nz_tensor():
    bench = Bench()
    tile = bench.tile("t", [32, 16], valid=[16, 16], options="layout=pl.NZ").reshape(2, 32, 8)
    x, y = (bench.tensor(name, [48, 32], layout="pl.NZ").reshape(4, 48, 8) for name in "xy")
    with bench.running("pl.load(t, x, [16, 8]); pl.store(y, t, [32, 16])"):
        tile[:, :16] = x[1:3, 16:32]
    assert_same_bits(y[2:, 32:], tile[:, :16])


def test_init_output(engine):
    for dtype in ALL:
        bench = Bench()
        x = bench.tensor("x", [9, 50], dtype)
        expected = x.copy()
        bench.argument("n", "pl.DT_INT64", 7)
        with bench.running("pl.init_output(x, size=5); pl.init_output(x, offset=n, size=n * 60, value=n)"):
            expected.reshape(-1)[:5], expected.reshape(-1)[7:427] = 0, NUMPY[dtype].type(7)
        assert_same_bits(x, expected)


@pytest.fixture
def bench():
    bench = Bench()
    bench.tile("t", [4, 32])
    bench.tile("turned", [8, 4], options="layout=pl.DN")
    bench.tile("column", [8, 1])
    bench.tile("boxed", [16, 16], options="layout=pl.NZ")
    bench.tile("unsigned", [4, 32], "UINT32")
    bench.tensor("x", [16, 32])
    bench.tensor("cube", [8, 32, 32])
    bench.tensor("flat", [64])
    bench.tensor("bytes", [16, 32], "UINT8")
    bench.tensor("words", [3, 32], "UINT32")
    bench.argument("n", "pl.DT_INT64", 0)
    return bench


@pytest.mark.parametrize(
    ("call", "older", "newer", "match"),
    [
        ("load(x, t, [0, 0])", SYNTAX, "InvalidType", "must be a tile"),
        ("store(t, x, [0, 0])", SYNTAX, "InvalidType", "must be a Tensor"),
        ("load(t, x, [0])", BUILD, "InvalidShape", "2 axes"),
        ("load(t, x, [-1, 0])", SYNTAX, "OutOfRange", "-1"),
        ("load_tile(t, x, [4, 0])", SYNTAX, "OutOfRange", "16"),
        ("load(t, x, [0, 0], order=[1, 1])", SYNTAX, "InvalidArgument", "different axes"),
        ("load(t, x, [0, 0], order=[0, 2])", SYNTAX, "InvalidArgument", "different axes"),
        ("load(t, x, [0, 0], order=[n, 1])", TYPE, "InvalidType", "compile time"),
        ("load(t, x, [0, 0], order=[1, 0])", BUILD, "InvalidFormat", "DN tile"),
        ("load(turned, x, [0, 0])", BUILD, "InvalidFormat", "ND tile"),
        ("load(boxed, x, [0, 0])", BUILD, "InvalidFormat", "NZ tensor"),
        ("load(t, flat, [0])", SYNTAX, "InvalidShape", "rank 1"),
        ("load(t, bytes, [0, 0])", BUILD, "InvalidType", "equally wide"),
        ("load(t, x, [0, 0], is_transpose=True)", SYNTAX, "InvalidArgument", "obsolete"),
        ("store(x, t, [0, 0], order=[1, 0])", SYNTAX, "InvalidArgument", "transpose"),
        ("store(x, t, [0, 0], scale=2.0)", BUILD, "InvalidArgument", "Acc"),
        ("set_stride(x, [1])", SYNTAX, "InvalidShape", "row_step"),
        ("make_tensor(x, [2, 2], [1])", SYNTAX, "InvalidShape", "strides"),
        ("addptr(pl.make_ptr(x, pl.DT_FP4E2M1), 1)", SYNTAX, "InvalidType", "elements"),
        ("init_output(x, size=0)", SYNTAX, "InvalidVal", "positive"),
        ("init_output(x, offset=500, size=13)", SYNTAX, "OutOfRange", "512"),
        ("init_output(bytes, size=1, value=256)", SYNTAX, "OutOfRange", "does not fit"),
    ],
)
def test_rejections(bench, call, older, newer, match):
    bench.refuses(f"pl.{call}", older, newer, match)


@pytest.mark.parametrize(
    ("lines", "findings"),
    [
        ("pl.load(t, cube, [0, 0, 0], order=[0, 1])", {("warning", "ignored-argument")}),
        ("pl.load(column, x, [0, 0])", {("warning", "ignored-argument")}),
        ("pl.load(t[:, 1:9], x, [0, 0])", {("error", "misaligned")}),
        ("pl.load(unsigned, words, [0, 0])", {("error", "out-of-bounds")}),
        (
            "pl.store(words, unsigned[:2, :], [0, 0], atomic=pl.AtomicType.AtomicAdd)",
            {("error", "undefined-operation")},
        ),
        ("pl.init_output(x, size=n)", {("error", "undefined-operation")}),
        ("pl.load(t, cube, [0, 0, 0], order=[0, 2]); pl.load(column, flat, [3])", set()),
    ],
)
def test_findings(bench, lines, findings):
    assert bench.findings(lines) == findings
