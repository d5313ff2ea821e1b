"""Each optimisation of compiled threads applies where it should, and changes no result."""

import functools
import linecache

import numpy as np
import pytest

from support import faults
from support.optimised import compiling
from support.simt import I32, define, run_threads

STRIDING = "for i in pl.range(t, 4096, 64):\n    out[i] = x[i] * 2"
CASES = {
    "affine": (STRIDING, lambda x: 2 * x),
    "interchange": (STRIDING, lambda x: 2 * x),
    "whole-rounds": (STRIDING, lambda x: 2 * x),
    "prefetch": (STRIDING, lambda x: 2 * x),
    "streaming": (STRIDING, lambda x: 2 * x),
    "ranges": ("for i in pl.range(t, 4096, 64):\n    out[i] = x[i] + 1", lambda x: x + 1),
    "private-sums": (
        "for i in pl.range(t, 4096, 64):\n    simt.atomic_add(out[x[i]], 1)",
        lambda x: np.bincount(x, minlength=4096),
    ),
    "batched-atomics": ("for i in pl.range(t, 4096, 64):\n    simt.atomic_max(out[i], x[i])", lambda x: x),
    "strides": ("for i in pl.range(t, 4096, 64):\n    out[i] = x[4095 - i]", lambda x: x[::-1]),
    "division": (
        "for i in pl.range(t, 4096, 64):\n    out[i] = x[i] // (i + 1)",
        lambda x: x // np.arange(1, 4097),
    ),
    "unrolling": (
        "for i in pl.range(t, 4096, 64):\n    for k in pl.range(3):\n        out[i] += x[i] * k",
        lambda x: 3 * x,
    ),
    "splitting": (
        "for i in pl.range(t, 4096, 64):\n    out[i] = x[i // 100] + x[i % 100]",
        lambda x: x[np.arange(4096) // 100] + x[np.arange(4096) % 100],
    ),
    "outlining": (
        "for i in pl.range(t, 4096, 64):\n    v = x[i] + 0\n"
        + "".join(f"    if v & 1 == {k % 2}: v += x[i]\n" for k in range(48))
        + "    out[i] = v",
        lambda x: functools.reduce(lambda v, k: v + x * (v % 2 == k % 2), range(48), x),
    ),
    "narrow-warps": (
        "for i in pl.range(t, 4096, 64):\n    out[i] = x[x[i // 16] // 16 * 16 + i % 16]",
        lambda x: x.reshape(-1, 16)[x[:256] // 16].ravel(),
    ),
    "whole-trips": (
        "for row in pl.range(t // 32, 32, 2):\n    for i in pl.range(t % 32, 100, 32):\n"
        "        out[row * 128 + i] = x[row * 128 + i] + x[row]",
        lambda x: ((x.reshape(32, -1) + x[:32, None]) * (np.arange(128) < 100)).ravel(),
    ),
    "scalar-guards": (
        "for i in pl.range(t, 4096, 64):\n    if i != 70 and (i <= 99 or 4000 < i):\n        out[i] = x[i]",
        lambda x: x * np.isin(np.arange(4096), np.r_[:70, 71:100, 4001:4096]),
    ),
    "interleaving": (
        "for i in pl.range(t, 2048, 64):\n    a, b = x[2 * i], x[2 * i + 1]\n"
        "    out[2 * i] = b\n    out[2 * i + 1] = a",
        lambda x: x.reshape(-1, 2)[:, ::-1].ravel(),
    ),
    "block-series": (STRIDING, lambda x: 2 * x),
    "serial-loops": (
        "for j in pl.range(64):\n    out[t * 64 + j] = x[x[t * 64 + j]]",
        lambda x: x[x],
    ),
}


@pytest.mark.parametrize("is_on", [True, False], ids=["on", "off"])
@pytest.mark.parametrize("name", CASES)
def test_an_optimisation_applies_unless_it_is_off(name, is_on, monkeypatch):
    monkeypatch.setenv("PYPTO_PRO_ENGINE", "jit")
    monkeypatch.setenv("PYPTO_PRO_JIT_WITHOUT", "" if is_on else name)
    body, expected = CASES[name]
    x, out = np.random.default_rng(0).integers(0, 4096, 4096, I32), np.zeros(4096, I32)
    with compiling() as compiled:
        run_threads(body, 64, x=x, out=out)
    assert (name in compiled.passes_applied()) == is_on
    np.testing.assert_array_equal(out, expected(x))


@pytest.mark.parametrize(
    ("line", "name", "applied", "text"),
    [
        ("out[t] = 1", "affine", True, "one vector"),
        ("out[x[t]] = 1", "affine", False, "loaded data"),
        ("x[t] = simt.atomic_add(out[t], 1)", "batched-atomics", False, "its result is read"),
        ("pl.pto_assert(t < 64)", "threads", False, "it may print"),
    ],
)
def test_a_remark_names_the_line_and_the_reason(line, name, applied, text, monkeypatch):
    monkeypatch.setenv("PYPTO_PRO_ENGINE", "jit")
    with compiling() as compiled:
        run_threads(f"x[t] = t\n{line}", 64, x=np.zeros(64, I32), out=np.zeros(64, I32))
    assert any(
        (remark.pass_name, remark.applied) == (name, applied)
        and text in remark.text
        and line in linecache.getline(remark.location.file, remark.location.line)
        for remark in compiled.remarks()
    )


@pytest.mark.parametrize("start", [0, 64, 80, 128], ids=["before", "same", "inside", "after"])
@pytest.mark.parametrize(
    ("access", "seen", "left"),
    [
        ("out[t] = view[at]", 5, 5),
        ("view[at] = 9", 0, 9),
        ("out[t] = simt.atomic_exch(view[at], 9)", 5, 9),
        ("simt.atomic_add(view[at], 2)", 0, 7),
    ],
)
@pytest.mark.parametrize("update", ["add", "max"], ids=["private", "batched"])
def test_atomics_are_seen_through_any_view(engine, update, start, access, seen, left):
    kernel = define(f"""
        @pl.vector_function(mode="simt", max_threads=64)
        def threads(view, bins, out):
            t = simt.linear_thread_idx()
            simt.atomic_{update}(bins[t], 5)
            simt.syncthreads()
            at = t + {64 - start}
            {access}

        @pl.jit
        def kernel(p: pl.Ptr[pl.DT_INT32], out: pl.Tensor[[64], pl.DT_INT32]):
            with pl.section_vector():
                threads[64](pl.make_tensor(p + {start}, [8]), pl.make_tensor(p + 64, [64]), out)
    """)["kernel"]
    memory, out = np.zeros(192, I32), np.zeros(64, I32)
    kernel(memory, out)
    assert memory.tolist() == [0] * 64 + [left] * 64 + [0] * 64
    assert (out == seen).all()


@pytest.mark.parametrize("dtype", [I32, np.float32], ids=["private", "batched"])
def test_sums_before_a_fault_reach_memory(engine, dtype):
    bins = np.zeros(64, dtype)
    with faults("out-of-bounds"):
        body = "simt.atomic_add(bins[t], 5)\nsimt.syncthreads()\nout[t + 1000] = 1  # faults"
        run_threads(body, 64, bins=bins, out=np.zeros(64, I32))
    assert (bins == 5).all()


def test_lanes_that_exchange_through_a_tile_stay_in_step(engine):
    body = """
        ub[0, t * 2] = t
        for k in pl.range(3):
            ub[0, t * 2] = ub[0, (t * 2 + 62) % 64]
        out[t] = ub[0, t * 2]
    """
    out = np.zeros(32, I32)
    run_threads(body, tiles={"ub": ((1, 64), I32)}, out=out)
    np.testing.assert_array_equal(out, np.roll(np.arange(32), 3))


def test_half_warps_that_exchange_through_a_tile_stay_in_step(engine):
    body = """
        ub[t // 16, t % 16] = t
        out[t] = ub[1 - t // 16, t % 16]
    """
    out = np.zeros(32, I32)
    run_threads(body, tiles={"ub": ((2, 24), I32)}, out=out)
    np.testing.assert_array_equal(out, np.roll(np.arange(32), 16))


@pytest.mark.parametrize("row", [8, 16])
def test_a_fault_in_a_narrow_row_names_its_thread(engine, row):
    body = f"out[t // {row} * 40 + t % {row}] = 1  # faults"
    with faults("out-of-bounds", "thread 59 writes"):
        run_threads(body, 64, out=np.zeros(59 // row * 40 + 59 % row, I32))


def test_the_trips_before_a_fault_are_made_once(engine):
    out = np.zeros(200, I32)
    body = """
        for i in pl.range(t, 200, 32):
            out[i] += 1
            out[i] += x[i]  # faults
    """
    with faults("out-of-bounds"):
        run_threads(body, x=np.ones(100, I32), out=out)
    assert out.tolist() == [2] * 96 + [1] * 32 + [0] * 72


@pytest.mark.parametrize("first", [0, -1000, 2**63 - 40])
def test_a_division_is_split_whatever_its_range(first, monkeypatch):
    monkeypatch.setenv("PYPTO_PRO_ENGINE", "jit")
    out, ub = np.zeros((2, 64), np.int64), ((1, 64), np.dtype(np.int64))
    body = """
        a[0, t] = t
        i = first + t
        b[0, t] = a[0, t] + i // width
        out[1, t] = i % width
        out[0, t] = b[0, t]
    """
    with compiling() as compiled:
        run_threads(body, 64, tiles={"a": ub, "b": ub}, first=np.int64(first), width=np.int64(77), out=out)
    assert "splitting" in compiled.passes_applied()
    np.testing.assert_array_equal(out, np.divmod(first + np.arange(64), 77) + np.outer([1, 0], np.arange(64)))


@pytest.mark.parametrize("row", ["ids[k]", "k % 20 * 3 + k // 20"], ids=["index", "tiles"])
def test_a_row_that_jumps_about_is_fetched_a_trip_ahead(row, monkeypatch):
    monkeypatch.setenv("PYPTO_PRO_ENGINE", "jit")
    ids = np.arange(60, dtype=I32).reshape(20, 3).T.ravel()
    table, out = np.arange(2**18, dtype=I32).reshape(-1, 32), np.zeros((60, 32), I32)
    body = f"for k in pl.range(60):\n    row = {row}\n    for i in pl.range(t, 32, 32):\n        out[k, i] = table[row, i]"
    with compiling() as compiled:
        run_threads(body, ids=ids, table=table, out=out)
    assert "prefetch" in compiled.passes_applied()
    np.testing.assert_array_equal(out, table[ids])


def test_each_block_of_a_series_finds_its_tile_zeroed(engine, monkeypatch):
    monkeypatch.setenv("PYPTO_PRO_THREADS", "1")
    out, total = np.zeros((5, 32), I32), np.zeros(1, I32)
    body = """
        ub[0, t] += simt.block_idx().x + 1
        out[simt.block_idx().x, t] = ub[0, t]
        simt.atomic_add(total[0], 1)
    """
    run_threads(body, blocks=5, tiles={"ub": ((1, 32), I32)}, out=out, total=total)
    assert out.tolist() == [[block + 1] * 32 for block in range(5)]
    assert total == 160


def test_a_fault_in_a_series_names_its_block(engine, monkeypatch):
    monkeypatch.setenv("PYPTO_PRO_THREADS", "1")
    total = np.zeros(1, I32)
    with faults("out-of-bounds", "block 3, thread 4 writes"):
        body = "simt.atomic_add(total[0], 1)\nout[simt.block_idx().x * 32 + t] = 1  # faults"
        run_threads(body, blocks=5, out=np.zeros(100, I32), total=total)
    assert total == 128


@pytest.mark.parametrize("far", [2**32, -(2**32), 2**31])
def test_a_gather_faults_on_an_index_whose_low_bits_are_in_range(engine, far):
    index = np.arange(32)[::-1] + (np.arange(32) == 7) * far
    with faults("out-of-bounds", "thread 7 reads"):
        run_threads("out[t] = x[index[t]]  # faults", x=np.ones(32, I32), index=index, out=np.zeros(32, I32))


def test_a_block_of_a_series_may_outlast_its_turn(engine):
    body = """
        b, k = simt.block_idx().x, 0
        while k < 40000 * (b % 2) + 3:
            k += 1
        simt.atomic_add(out[b, t], k)
    """
    out = np.zeros((6, 32), np.int64)
    run_threads(body, blocks=6, out=out)
    assert out.tolist() == [[3] * 32, [40003] * 32] * 3


def test_an_endless_block_of_a_series_is_a_deadlock(engine):
    with faults("deadlock", "block 2, thread 0"):
        run_threads(
            "while simt.block_idx().x == 2:  # faults\n    out[t] = 1", blocks=4, out=np.zeros(32, I32)
        )
