"""Warp collectives and thread groups, with and without divergence."""

import functools
import operator

import numpy as np
import pytest

from support import assert_same_bits
from support.simt import F16, F32, FLOATS, I32, I64, U32, U64, run_threads, samples, wrapped

THREADS = 75  # the last warp is partial


def lanes_with(t, condition=lambda t: True):
    return [other for other in range(t - t % 32, min(t - t % 32 + 32, THREADS)) if condition(other)]


def mask_of(threads):
    return sum(1 << t % 32 for t in threads)


def check(table, condition="True", setup="", **arguments):
    """Each expression against its function of the thread, in the threads that meet the condition."""
    out = np.zeros((len(table), THREADS), I64)
    lines = [*setup.splitlines(), *(f"out[{row}, t] = {expression}" for row, expression in enumerate(table))]
    run_threads(f"if {condition}:\n    " + "\n    ".join(lines), THREADS, out=out, **arguments)
    for row, (expression, function) in zip(out, table.items(), strict=True):
        expected = [function(t) if eval(condition, {"t": t}) else 0 for t in range(THREADS)]
        assert row.tolist() == expected, expression


def test_lane_masks_are_signed_and_ignore_activity(engine):
    def masked(compare):
        return lambda t: int(wrapped([mask_of(k for k in range(32) if compare(k, t % 32))], I32)[0])

    masks = {
        f"simt.lanemask_{name}()": masked(getattr(operator, name)) for name in ("eq", "lt", "le", "gt", "ge")
    }
    check(masks | {"simt.lane_id()": lambda t: t % 32, "simt.warp_size()": lambda t: 32}, "t % 5 != 0")


def test_votes_count_the_active_lanes(engine):
    def active(t):
        return lanes_with(t, lambda t: t % 3 != 1)

    check(
        {
            "simt.warp_active_mask()": lambda t: mask_of(active(t)),
            "simt.warp_ballot(t % 2 == 0)": lambda t: mask_of(k for k in active(t) if k % 2 == 0),
            "simt.warp_ballot(simt.lane_id())": lambda t: mask_of(active(t)) & ~1,
            "simt.warp_ballot(7)": lambda t: mask_of(active(t)),
            "simt.warp_any(t == 33 or t == 1)": lambda t: int(32 <= t < 64),
            "simt.warp_all(t != 33 and t != 1)": lambda t: int(not 32 <= t < 64),
        },
        "t % 3 != 1",
    )


def source_lane(kind, lane, control, width):
    rank = lane % width
    return {
        "": lane - rank + control % width,
        "_up": lane - control if control <= rank else lane,
        "_down": lane + control if rank + control < width else lane,
        "_xor": lane - rank + (rank ^ control),
    }[kind]


@pytest.mark.parametrize("dtype", (I32, U32, I64, U64, *FLOATS))
def test_shuffles(engine, dtype):
    rng = np.random.default_rng(0)
    x, widths = samples(dtype, THREADS), (2 ** rng.integers(0, 6, THREADS)).astype(I32)
    controls = (rng.integers(0, 32, THREADS) % widths).astype(I32)
    cases = {}
    for kind in ("", "_up", "_down", "_xor"):
        control = "deltas[t]" if kind in ("_up", "_down") else "controls[t]"
        cases[f"simt.warp_shfl{kind}(x[t], 5)"] = (kind, np.full(THREADS, 5), np.full(THREADS, 32))
        cases[f"simt.warp_shfl{kind}(x[t], 3, width=8)"] = (kind, np.full(THREADS, 3), np.full(THREADS, 8))
        cases[f"simt.warp_shfl{kind}(x[t], {control}, widths[t])"] = (kind, controls, widths)
    out = np.zeros((len(cases), THREADS), dtype)
    body = "if t != 9:" + "".join(f"\n    out[{row}, t] = {call}" for row, call in enumerate(cases))
    run_threads(body, THREADS, x=x, out=out, widths=widths, controls=controls, deltas=controls.astype(U32))
    for row, (kind, control, width) in zip(out, cases.values(), strict=True):
        sources = [t - t % 32 + source_lane(kind, t % 32, control[t], width[t]) for t in range(THREADS)]
        expected = x[[t if source == 9 or source >= THREADS else source for t, source in enumerate(sources)]]
        expected[9] = 0
        assert_same_bits(row, expected)


def test_wild_shuffle_controls_stay_in_the_warp(engine):
    out, wild = np.zeros((4, 64), I32), samples(I32, 64)
    calls = ["shfl(t, wild[t]", "shfl_xor(t, wild[t]", "shfl_up(t, -t", "shfl_down(t, t * t"]
    run_threads(
        "\n".join(f"out[{row}, t] = simt.warp_{call}, wild[63 - t])" for row, call in enumerate(calls)),
        64,
        out=out,
        wild=wild,
    )
    assert (out // 32 == np.arange(64) // 32).all()


def tree_sum(values):
    while len(values) > 1:
        pairs = [
            [value for value in values[i : i + 2] if value is not None] for i in range(0, len(values), 2)
        ]
        values = [functools.reduce(operator.add, pair) if pair else None for pair in pairs]
    return values[0]


@pytest.mark.filterwarnings("ignore:overflow")
@pytest.mark.parametrize("dtype", (I32, U32, F16, F32))
def test_reductions_pair_adjacent_lanes(engine, dtype):
    rng = np.random.default_rng(0)
    x = (rng.standard_normal(THREADS) * 100).astype(dtype) if dtype in FLOATS else samples(dtype, THREADS)
    keep = (np.arange(THREADS) < 32) | (rng.random(THREADS) < 0.6)
    out, expected = np.zeros((2, 3, THREADS), dtype)
    calls = "".join(
        f"\n    out[{row}, t] = simt.warp_reduce_{name}(x[t])"
        for row, name in enumerate(["add", "max", "min"])
    )
    run_threads("if keep[t]:" + calls, THREADS, x=x, keep=keep, out=out)
    for t in np.flatnonzero(keep):
        active = x[lanes_with(t, keep.__getitem__)]
        expected[:, t] = (
            tree_sum([x[k] if keep[k] else None for k in lanes_with(t)]),
            active.max(),
            active.min(),
        )
    assert_same_bits(out, expected)


def test_lanes_meet_again_where_the_structure_says(engine):
    helpers = """
        @pl.vector_function(mode="simt")
        def first_multiple(t):
            for k in pl.range(1, 9):
                if t * k % 4 == 0:
                    return simt.warp_active_mask()
            return t
    """
    body = """
        if t == 31:
            return
        for k in pl.range(0, 3):
            if t % 3 == k:
                continue
            if t % 8 == k:
                break
            out[k, t] = simt.warp_active_mask()
        out[3, t] = simt.warp_active_mask()
        out[4, t] = first_multiple(t)
        out[5, t] = simt.warp_active_mask()
    """
    out = np.zeros((6, 32), U32)
    run_threads(body, helpers=helpers, out=out)
    alive = looping = set(range(31))
    groups = []
    for k in range(3):
        looping = looping - {t for t in looping if t % 3 != k and t % 8 == k}
        groups.append([{t for t in looping if t % 3 != k}])
    groups += [[alive], [{t for t in alive if np.gcd(t, 4) == divisor} for divisor in (1, 2, 4)], [alive]]
    for row, together in zip(out, groups, strict=True):
        assert row.tolist() == [sum(mask_of(group) for group in together if t in group) for t in range(32)]


def collectives(members):
    """What a group's methods give, where `members(t)` lists the threads of the group of `t`."""

    def of(function):
        return lambda t: function(members(t), members(t).index(t))

    return {
        "g.size()": of(lambda group, rank: len(group)),
        "g.thread_rank()": of(lambda group, rank: rank),
        "g.shfl(t, 11)": of(lambda group, rank: group[11 % len(group)]),
        "g.shfl(t, t)": of(lambda group, rank: group[group[rank] % len(group)]),
        "g.shfl_up(t, 2)": of(lambda group, rank: group[rank - 2 if rank >= 2 else rank]),
        "g.shfl_down(t, 1)": of(lambda group, rank: group[min(rank + 1, len(group) - 1)]),
        "g.shfl_down(t, 0xFFFFFFFF)": of(lambda group, rank: group[rank]),
        "g.any(t % 13 == 0)": of(lambda group, rank: int(any(t % 13 == 0 for t in group))),
        "g.all(t % 13)": of(lambda group, rank: int(all(t % 13 for t in group))),
        "g.ballot(t % 5 < 2)": of(lambda group, rank: sum((t % 5 < 2) << i for i, t in enumerate(group))),
    }


@pytest.mark.parametrize(("size", "written"), [(1, "1"), (8, "8"), (32, "32"), (4, "n")])
def test_tiled_partitions(engine, size, written):
    table = collectives(lambda t: list(range(t - t % size, t - t % size + size))) | {
        "g.meta_group_rank()": lambda t: t // size,
        "g.meta_group_size()": lambda t: THREADS // size,
        f"g.shfl_xor(t, {size // 2})": lambda t: t ^ size // 2,
        "simt.tiled_partition(g, 1).meta_group_rank()": lambda t: t % size,
    }
    check(
        table,
        "t < 64",
        f"g = simt.tiled_partition(simt.this_thread_block(), {written})\ng.sync()",
        n=I32.type(size),
    )


def test_coalesced_threads(engine):
    table = collectives(lambda t: lanes_with(t, lambda t: t % 3 != 0))
    check(
        table | {"g.meta_group_rank()": lambda t: 0, "g.meta_group_size()": lambda t: 1},
        "t % 3 != 0",
        "g = simt.coalesced_threads()",
    )


def test_binary_partitions(engine):
    def side(t):
        return t % 3 == 0 or t >= 48

    table = collectives(lambda t: lanes_with(t, lambda k: k // 16 == t // 16 and side(k) == side(t))) | {
        "g.meta_group_rank()": lambda t: int(side(t) and t < 48),
        "g.meta_group_size()": lambda t: 2 if t < 48 else 1,
    }
    check(
        table,
        setup="g = simt.binary_partition(simt.tiled_partition(simt.this_thread_block(), 16), t % 3 == 0 or t >= 48)",
    )


def test_the_block_as_a_group(engine):
    table = {
        "g.size()": lambda t: THREADS,
        "g.thread_rank()": lambda t: t,
        "g.thread_index().x + g.group_index().x": lambda t: t,
        "g.group_dim()[0]": lambda t: THREADS,
        "shared[74 - t]": lambda t: 74 - t,
    }
    check(table, setup="g = simt.this_thread_block()\nshared[t] = t\ng.sync()", shared=np.zeros(THREADS, I32))
