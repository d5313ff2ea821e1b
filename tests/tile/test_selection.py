"""Comparisons, selections, gathers, scatters and transposes."""

import operator

import numpy as np
import pytest

from support import faults
from support.tiles import ALL, FP8, I8, I16, I32, I64, NUMPY, Bench, F, raw

COMPARISONS = ["eq", "ne", "lt", "le", "gt", "ge"]
MOVABLE = ALL + FP8


@pytest.mark.parametrize("name", COMPARISONS)
def test_comparisons_write_whole_groups_of_bits(engine, name):
    mode = COMPARISONS.index(name)
    for dtype in ALL:
        bench = Bench()
        a, b = (
            bench.tile(n, [3, 1120], dtype, valid=[2, 1100], values=bench.rng.integers(0, 4, (3, 1120)))
            for n in "ab"
        )
        if dtype in F:
            a[0, 0] = np.nan
        masks = bench.tiles("p q r s", [3, 192], "UINT8", valid=[1, 1])
        lines = f"pl.{name}(p, a, b); pl.{name}(q, a, 2); pl.cmp(r, a, b, cmp_mode={mode}); pl.cmps(s, a, 2, cmp_mode={mode})"
        with bench.running(lines):
            for mask, other in zip(masks, [b, 2, b, 2], strict=True):
                mask[:2, : 160 if dtype in I8 else 144] = 0
                mask[:2, :138] = np.packbits(
                    getattr(operator, name)(a, other)[:2, :1100], 1, bitorder="little"
                )


def test_select_copies_bits(engine):
    for dtype in ALL:
        bench = Bench()
        p, q, r, a, b = bench.tiles("p q r a b", [3, 1120], dtype, valid=[2, 1101])
        raw(a)[0, :8] = np.iinfo(raw(a).dtype).max
        chosen = np.unpackbits(bench.tile("mask", [3, 160], "UINT8"), 1, bitorder="little")[:2, :1101] == 1
        region = np.s_[:2, :1101]
        lines = "pl.select(p, mask, a, 7, b); pl.sels(q, mask, a, b, 7); pl.sel(r, mask, a, b, a); pl.select(b, mask, a, b, a)"
        with bench.running(lines):
            p[region] = q[region] = np.where(chosen, a[region], NUMPY[dtype].type(7))
            r[region] = b[region] = np.where(chosen, a[region], b[region])


def test_gather_indexes_physical_storage(engine):
    for dtype in MOVABLE:
        for index_dtype in I32 + (I16 if NUMPY[dtype].itemsize <= 2 else []):
            bench = Bench()
            p, q = bench.tiles("p q", [4, 96], dtype, valid=[3, 70])
            a = bench.tile("a", [5, 64], dtype, valid=[1, 1])
            idx = bench.tile("idx", [4, 80], index_dtype, values=bench.rng.integers(0, 320, (4, 80)))
            with bench.running("pl.gather(p, a, idx); pl.gather(q, a, idx, a, offset=5)"):
                p[:3, :70] = q[:3, :70] = a.reshape(-1)[idx[:3, :70]]


@pytest.mark.parametrize("call", ["gather(out, a, idx)", "gatherb(out, a, idx)", "scatter(out, a, idx)"])
@pytest.mark.parametrize("index", [2**30, -(2**20)])
def test_index_outside_ub_faults(call, index):
    bench = Bench()
    bench.tiles("out a", [1, 8])
    bench.tile("idx", [1, 8], "INT32", values=index)
    with faults("out-of-bounds"):
        bench.run(f"pl.{call}  # faults")


@pytest.mark.parametrize("dtype", I8 + I16 + I32 + F)
@pytest.mark.parametrize(("mode", "test"), [(0, operator.eq), (4, operator.gt)])
def test_gather_lists_matching_positions(dtype, mode, test):
    bench = Bench()
    a = bench.tile("a", [3, 608], dtype, valid=[2, 600], values=bench.rng.integers(0, 8, (3, 608)))
    out, counts = bench.tile("out", [3, 608], "INT32"), bench.tile("counts", [8, 1], "INT32")
    bench.tile("k", [1, 16], "UINT16", values=[5, 3] * 8)
    a[0, 0] = {"FP32": 5.25, "INT16": -1}.get(dtype, 0)
    seen = np.rint(a) if dtype == "FP32" else raw(a) if dtype == "INT16" else a
    with bench.running(f"pl.gather(out, a, k, counts, a, cmp_mode={mode}, offset=1000)"):
        for row, key in enumerate([5, 3]):
            hits = 1000 + 640 * row + np.flatnonzero(test(seen[row, :600], key))
            out[row, : len(hits)], counts[row] = hits, 4 * len(hits)


def test_gatherb_moves_blocks(engine):
    for dtype in set(MOVABLE) - set(I64):
        bench = Bench()
        block = 32 // NUMPY[dtype].itemsize
        out, a = (
            bench.tile("out", [4, 6 * block], dtype, valid=[3, 5 * block - 1]),
            bench.tile("a", [10, block], dtype),
        )
        offsets = bench.tile("offsets", [4, 8], "UINT32", values=32 * bench.rng.integers(0, 10, (4, 8)))
        with bench.running("pl.gatherb(out, a, offsets)"):
            out[:3, : 5 * block] = a[offsets[:3, :5] // 32].reshape(3, -1)


def test_gathermask_packs_its_result(engine):
    patterns = [np.s_[0::2], np.s_[1::2], np.s_[0::4], np.s_[1::4], np.s_[2::4], np.s_[3::4], np.s_[:]]
    for dtype in MOVABLE:
        bench = Bench()
        a = bench.tile("a", [4, 288], dtype, valid=[3, 270])
        outs = bench.tiles("p1 p2 p3 p4 p5 p6 p7", [4, 288], f"UINT{8 * a.itemsize}")
        with bench.running(
            "; ".join(f"pl.gathermask(p{mode}, a, pattern_mode={mode})" for mode in range(1, 8))
        ):
            for out, pattern in zip(outs, patterns, strict=True):
                kept = raw(a)[:3, :270][:, pattern].reshape(-1)
                out.reshape(-1)[: kept.size] = kept


def test_scatter_zeroes_the_whole_destination(engine):
    for dtype in MOVABLE:
        bench = Bench()
        out, a = bench.tile("out", [4, 96], dtype, valid=[1, 1]), bench.tile("a", [3, 64], dtype)
        places = bench.rng.permutation(384)[:144].reshape(3, 48)
        idx = bench.tile(
            "idx", [3, 48], "INT16" if a.itemsize <= 2 else "INT32", valid=[2, 37], values=places
        )
        idx[1, 36] = idx[0, 0]
        with bench.running("pl.scatter(out, a, idx)"):
            raw(out)[...] = 0
            out.reshape(-1)[idx[:2, :37]] = a[:2, :37]


@pytest.mark.parametrize("valid", [[64, 96], [37, 70], [3, 5], [32, 33]])
def test_transpose(engine, valid):
    rows, cols = valid
    for dtype in set(MOVABLE) - set(I64):
        bench = Bench()
        out, a = (
            bench.tile("out", [96, 64], dtype, valid=[1, 1]),
            bench.tile("a", [64, 96], dtype, valid=valid),
        )
        with bench.running("pl.transpose(out, a, axis1=0, axis2=1)"):
            out[:cols, :rows] = a[:rows, :cols].T
