"""Tile types, groups, valid shapes, slices and views: everything that moves no data."""

import numpy as np
import pytest

from support import faults
from support.tiles import BUILD, SYNTAX, TYPE, Bench

ROW = "pl.TileType(shape=[1, 8], dtype=pl.DT_FP32)"


def with_slots(count=3):
    """The group `g` lies on the rows of the returned view."""
    bench = Bench()
    slots = bench.tile("slots", [count, 8])
    return (
        bench,
        slots,
        f"g = pl.make_tile_group(type={ROW}, addrs={bench.addresses['slots']}, depth={count})\n",
    )


def tile_of(fields, address=0):
    return f"pl.make_tile(pl.TileType({fields}), addr={address})"


FP32, MAT = "dtype=pl.DT_FP32", "target_memory=pl.MemorySpace.Mat"


@pytest.mark.parametrize(
    ("line", "older", "newer", "match"),
    [
        (tile_of(f"shape=[n, 8], {FP32}"), TYPE, "InvalidType", "compile-time"),
        (tile_of(f"shape=[], {FP32}"), SYNTAX, "InvalidShape", "one or two"),
        (tile_of(f"shape=[1, 1, 8], {FP32}"), SYNTAX, "InvalidShape", "one or two"),
        (tile_of(f"shape=[0, 8], {FP32}"), SYNTAX, "InvalidShape", "positive"),
        (tile_of(f"shape=[2, 8], {FP32}, valid_shape=[3, 8]"), SYNTAX, "InvalidShape", "does not fit"),
        (tile_of(f"shape=[2, 8], {FP32}, valid_shape=[n, 8]"), TYPE, "InvalidType", "compile-time"),
        (tile_of(f"shape=[2, 8], {FP32}, pad=4"), SYNTAX, "InvalidVal", "0..3"),
        (tile_of(f"shape=[2, 8], {FP32}, pad='zero'"), SYNTAX, "InvalidType", "pad"),
        (tile_of(f"shape=[2, 8], {FP32}, fractal=64"), BUILD, "InvalidVal", "fractal"),
        (tile_of(f"shape=[2, 12], {FP32}"), BUILD, "InvalidShape", "32 bytes"),
        (tile_of(f"shape=[4, 1], {FP32}"), BUILD, "InvalidShape", "32 bytes"),
        (tile_of(f"shape=[16, 12], {FP32}, layout=pl.NZ"), BUILD, "InvalidShape", "boxes"),
        (tile_of(f"shape=[17, 16], {FP32}, {MAT}"), BUILD, "InvalidShape", "boxes"),
        (tile_of(f"shape=[16, 16], {FP32}, {MAT}, layout=pl.ND"), SYNTAX, "InvalidFormat", "layout"),
        (tile_of("shape=[1, 4], dtype=pl.DT_INT64, pad=pl.TilePad.max"), BUILD, "InvalidVal", "zero"),
        (tile_of(f"shape=[1, 8], {FP32}, target_memory=pl.MemorySpace.DDR"), BUILD, "InvalidType", "on-chip"),
        (tile_of(f"shape=[1024, 1024], {FP32}"), BUILD, "OutOfRange", "larger"),
        (tile_of(f"shape=[1, 8], {FP32}", 16), SYNTAX, "InvalidVal", "aligned"),
        (tile_of(f"shape=[1, 8], {FP32}", "n"), TYPE, "InvalidType", "addr"),
        (f"pl.make_tile({ROW}, 0)", TYPE, "InvalidArgument", "keyword"),
        (f"pl.make_tile({ROW}, addr=0, size=0)", TYPE, "InvalidVal", "positive"),
        ("pl.make_tile([1, 8], addr=0)", TYPE, "InvalidType", "TileType"),
        (f"pl.make_tile_group({ROW}, 0)", SYNTAX, "InvalidArgument", "positional"),
        (f"pl.make_tile_group(type={ROW}, addrs=0)", TYPE, "InvalidArgument", "depth"),
        (f"pl.make_tile_group(type={ROW}, addrs=0, mutex_ids=3)", TYPE, "InvalidType", "list"),
        (f"pl.make_tile_group(type={ROW}, addrs=0, mutex_ids=[32])", TYPE, "OutOfRange", "0 to 31"),
        (f"pl.make_tile_group(type={ROW}, addrs=0, mutex_ids=[[1, 1]])", TYPE, "InvalidVal", "distinct"),
        (
            f"pl.make_tile_group(type={ROW}, addrs=0, mutex_ids=[[1, 2], 3])",
            TYPE,
            "InvalidVal",
            "same number",
        ),
        (f"pl.make_tile_group(type={ROW}, addrs=0, mutex_ids=[1], depth=2)", TYPE, "InvalidVal", "depth"),
        (f"pl.make_tile_group(type={ROW}, addrs=[0], depth=2)", TYPE, "InvalidVal", "addresses"),
        (f"pl.make_tile_group(type={ROW}, addrs=[0, 8], depth=2)", SYNTAX, "InvalidVal", "aligned"),
        (f"pl.make_tile_group(type={ROW}, addrs=0, mutex_ids='auto')", TYPE, "InvalidArgument", "depth"),
        (f"pl.make_tile_group(type={ROW}, addrs=0, depth=2)[-1]", TYPE, "OutOfRange", "slot -1"),
        ("pl.set_validshape(a, [1])", SYNTAX, "InvalidShape", "rows, columns"),
        ("pl.set_validshape(fixed, [1, 8])", BUILD, "InvalidOperation", "fixes"),
        ("v = a.valid_shape[n]", SYNTAX, "InvalidType", "compile-time"),
        ("v = a.valid_shape[2]", TYPE, "OutOfRange", "2 axes"),
        ("v = a[16:, :]", SYNTAX, "OutOfRange", "starts at 16"),
        ("v = fixed[2:, :]", SYNTAX, "OutOfRange", "starts at 2"),
        ("v = boxed[:8, :8]", SYNTAX, "InvalidFormat", "sliced"),
        ("pl.reinterpret(a)", SYNTAX, "InvalidArgument", "at least one"),
        ("pl.reinterpret(a, dtype=pl.DT_INT32)", SYNTAX, "InvalidArgument", "'shape'"),
        ("pl.reinterpret(a, shape=[17, 64])", SYNTAX, "InvalidShape", "larger"),
        ("pl.reinterpret(a, shape=[n, 64])", TYPE, "InvalidType", "compile-time"),
        ("pl.reinterpret(a[:, 1:], dtype=pl.DT_INT64, shape=[1, 4])", SYNTAX, "InvalidVal", "aligned"),
        ("pl.reshape(a, boxed, [16, 64])", BUILD, "InvalidShape", "larger"),
        (
            "pl.getval(pl.reinterpret(a, dtype=pl.DT_HF8, shape=[1, 32]), 0)",
            SYNTAX,
            "InvalidType",
            "one by one",
        ),
    ],
)
def test_rejections(line, older, newer, match):
    bench = Bench()
    bench.tile("a", [16, 64])
    bench.tile("fixed", [4, 8], options="valid_shape=[2, -1]")
    bench.tile("boxed", [16, 16], options="layout=pl.NZ")
    bench.argument("n", "pl.DT_INT64", 1)
    bench.refuses(line, older, newer, match)


@pytest.mark.parametrize(
    ("accessors", "expected"),
    [
        ("next next next next", [0, 1, 2, 0]),
        ("current previous", [2, 1]),
        ("next current previous next previous", [0, 0, 2, 1, 0]),
    ],
)
def test_cursor_starts_on_the_last_slot(engine, accessors, expected):
    bench, slots, group = with_slots()
    lines = "\n".join(f"pl.expands(g.{name}(), {i})" for i, name in enumerate(accessors.split()))
    with bench.running(group + lines):
        for i, slot in enumerate(expected):
            slots[slot] = i


def test_slot_is_fixed_when_chosen_and_the_cursor_survives_loops():
    bench, slots, group = with_slots()
    with bench.running(
        group
        + "t = g.next()\nfor i in pl.range(4):\n    g.next()\npl.expands(t, 1); pl.expands(g.current(), 2)"
    ):
        slots[0], slots[1] = 1, 2


def test_declaring_a_group_again_resets_it_but_a_tile_keeps_its_shape():
    bench, slots, group = with_slots()
    lines = f"""for i in pl.range(2):
    {group}
    t = pl.make_tile({ROW}, addr={bench.addresses["slots"] + 64})
    pl.expands(g.next(), i); pl.expands(t, i)
    pl.set_validshape(g, [1, 2]); pl.set_validshape(t, [1, 2])"""
    with bench.running(lines):
        slots[0], slots[2] = 1, [1, 1, 0, 0, 0, 0, 0, 0]


def test_each_slot_keeps_its_own_valid_shape():
    bench, slots, group = with_slots(2)
    with bench.running(
        group + "pl.set_validshape(g.next(), [1, 3]); pl.expands(g.next(), 1); pl.expands(g.next(), 2)"
    ):
        slots[0, :3], slots[1] = 2, 1


def test_listed_addresses_and_run_time_indices():
    bench, slots, _ = with_slots()
    first = bench.addresses["slots"]
    bench.argument("n", "pl.DT_INT64", 1)
    group = f"g = pl.make_tile_group(type={ROW}, addrs=[{first + 64}, {first}], mutex_ids=[[0, 1], [2, 3]], unknown=1)\n"
    with bench.running(group + "pl.expands(g[n], 1); pl.expands(g[0], 2)"):
        slots[0], slots[2] = 1, 2
    with faults("out-of-bounds"):
        bench.run(group + "pl.expands(g[n + 1], 1)  # faults")


def test_names_share_a_descriptor_and_merges_copy_it():
    bench = Bench()
    a, _ = bench.tiles("a b", [1, 8])
    bench.argument("n", "pl.DT_INT64", 1)
    lines = """
        same = a
        pl.set_validshape(same, [1, 4])
        merged = a if n > 0 else b
        pl.set_validshape(merged, [1, 2])
        pl.expands(a, 1); pl.expands(merged, a.valid_shape[-1])
    """
    with bench.running(lines):
        a[0, :4] = 4, 4, 1, 1


@pytest.mark.parametrize(
    ("lines", "region"),
    [
        ("pl.set_validshape(a, [10, 30]); s = a[4:12, 8:]", np.s_[4:10, 8:30]),
        ("s = a[n:n + 3, :100]", np.s_[2:5, :]),
        ("s = a[4:, 8:][1:3, 8:24]", np.s_[5:7, 16:32]),
        ("s = a[4:, 8:]; pl.set_validshape(s, [1, 3])", np.s_[4:5, 8:11]),
    ],
)
def test_slices(lines, region):
    bench = Bench()
    a = bench.tile("a", [16, 64])
    bench.argument("n", "pl.DT_INT64", 2)
    with bench.running(lines + "; pl.expands(s, 1)"):
        a[region] = 1


def test_elements_use_the_flat_index(engine):
    bench = Bench()
    a, x = bench.tile("a", [4, 8], valid=[1, 1]), bench.tensor("x", [3, 5])
    with bench.running("a[2, 3] = x[1, 4]; pl.setval(a, 9, pl.getval(a, 31)); pl.setval(x, 14, 2)"):
        a[2, 3], a[1, 1] = x[1, 4], a[3, 7]
    assert x[2, 4] == 2


def test_reinterpret_starts_with_its_full_shape(engine):
    bench = Bench()
    a, column = bench.tile("a", [4, 16], valid=[1, 1]), bench.tile("column", [8, 1])
    lines = """
        pl.expands(pl.reinterpret(a, dtype=pl.DT_INT16, shape=[2, 32]), 7)
        row = pl.reinterpret(column, shape=[1, 8])
        pl.neg(row, row); pl.expands(a, 0)
    """
    with bench.running(lines):
        a[:2].view(np.int16)[...] = 7
        a[0, 0] = 0
        column *= -1


def test_reinterpreted_group_shares_the_cursor():
    bench, slots, group = with_slots()
    lines = """h = pl.reinterpret(g, dtype=pl.DT_INT32, shape=[1, 8])
pl.expands(h.next(), 1); pl.expands(g.next(), 2)
pl.expands(pl.reinterpret(h.next(), dtype=pl.DT_UINT8, shape=[1, 32]), 3)"""
    with bench.running(group + lines):
        slots[0].view(np.int32)[...], slots[1], slots[2].view(np.uint8)[...] = 1, 2, 3


def test_reshape_rebinds_its_first_operand(engine):
    bench = Bench()
    a, _ = bench.tile("a", [4, 16]), bench.tile("flat", [1, 64])
    with bench.running("pl.reshape(flat, a, [1, 64]); pl.set_validshape(flat, [1, 20]); pl.expands(flat, 1)"):
        a.reshape(-1)[:20] = 1


def automatic(name, address, depth=2, kind=ROW):
    return f"{name} = pl.make_tile_group(type={kind}, addrs={address}, mutex_ids='auto', depth={depth})"


@pytest.mark.parametrize(
    "alias",
    [automatic("h", 1 << 16), f"h = pl.make_tile_group(type={ROW}, addrs={1 << 16}, mutex_ids=[0, 9])"],
)
def test_automatic_ids_order_aliases(alias):
    bench = Bench()
    bench.tensor("x", [4, 8])
    loop = "for i in pl.range(4):\n    pl.load(g.next(), x, [i, 0]); t = h.next(); pl.neg(t, t); pl.store(x, g.current(), [i, 0])"
    assert bench.findings(f"{automatic('g', 1 << 16)}\n{alias}\n{loop}") == set()


def test_automatic_ids_are_shared_when_they_run_out():
    bench = Bench()
    bench.tensor("x", [40, 8])
    loop = "for i in pl.range(40):\n    pl.load(g.next(), x, [i, 0]); pl.store(x, g.current(), [i, 0])"
    assert bench.findings(f"{automatic('g', 1 << 16, 40)}\n{loop}") == {("note", "portability")}


@pytest.mark.parametrize(
    ("other", "match"),
    [
        (
            f"h = pl.make_tile_group(type=pl.TileType(shape=[2, 8], {FP32}), addrs={1 << 16}, mutex_ids=[1])",
            "partly overlaps",
        ),
        (f"h = pl.make_tile_group(type={ROW}, addrs={1 << 16}, mutex_ids=[[1, 2]])", "several mutex ids"),
    ],
)
def test_automatic_ids_refuse_ambiguous_aliases(other, match):
    Bench().refuses(f"{other}\n{automatic('g', 1 << 16)}", TYPE, "InvalidVal", match)
