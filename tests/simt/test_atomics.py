"""Atomics on tiles and Tensors, against one thread after another."""

import numpy as np
import pytest

from support import faults
from support.simt import BF16, F16, F32, FLOATS, I32, I64, U32, U64, assert_same_numbers, define, run_threads

WORDS = (I32, U32, I64, U64)
ATOMICS = {
    "add": (WORDS + FLOATS, lambda old, value, compare: old + value),
    "sub": ((*WORDS, F32), lambda old, value, compare: old - value),
    "max": (WORDS + FLOATS, lambda old, value, compare: max(old, value)),
    "min": (WORDS + FLOATS, lambda old, value, compare: min(old, value)),
    "exch": ((*WORDS, F32), lambda old, value, compare: value),
    "cas": ((*WORDS, F32), lambda old, value, compare: value if old == compare else old),
    "and": (WORDS, lambda old, value, compare: old & value),
    "or": (WORDS, lambda old, value, compare: old | value),
    "xor": (WORDS, lambda old, value, compare: old ^ value),
    "inc": ((U32, U64), lambda old, limit, compare: 0 if old >= limit else old + 1),
    "dec": ((U32, U64), lambda old, limit, compare: limit if old == 0 or old > limit else old - 1),
}


@pytest.mark.filterwarnings("ignore:overflow")
@pytest.mark.parametrize(
    ("dtype", "space"),
    [
        (dtype, space)
        for dtype in WORDS + FLOATS
        for space in ("gm", "ub")
        if (dtype.itemsize, space) != (8, "ub")
    ],
)
def test_every_atomic_in_lane_order(engine, dtype, space):
    atomics = {name: update for name, (dtypes, update) in ATOMICS.items() if dtype in dtypes}
    rng = np.random.default_rng(0)
    scale = 0.37 if dtype in FLOATS else 1
    start, values, compares = (
        (rng.integers(-3, 5, shape) * scale).astype(dtype) for shape in [(len(atomics), 8), 70, 70]
    )
    slots = rng.integers(0, 8, 70).astype(I32)
    gm, seen = start.copy(), np.zeros((len(atomics), 70), dtype)
    has_result = dtype not in (F16, BF16)
    calls = [
        f"    {f'seen[{row}, t] = ' * has_result}simt.atomic_{name}({space}[{row}, slots[t]], {'compares[t], ' * (name == 'cas')}values[t])"
        for row, name in enumerate(atomics)
    ]
    copy = f"for k in pl.range(t, {start.size}, 70):\n    {{}}[k // 8, k % 8] = {{}}[k // 8, k % 8]"
    lines = ["if t % 7 != 3:", *calls]
    if space == "ub":
        lines = [
            copy.format("ub", "gm"),
            "simt.syncthreads()",
            *lines,
            "simt.syncthreads()",
            copy.format("gm", "ub"),
        ]
    tiles = {"ub": ((len(atomics), 32), dtype)}
    run_threads(
        "\n".join(lines), 70, tiles=tiles, gm=gm, seen=seen, slots=slots, values=values, compares=compares
    )

    expected, olds = start.copy(), np.zeros_like(seen)
    for row, update in enumerate(atomics.values()):
        for t in (t for t in range(70) if t % 7 != 3):
            olds[row, t] = old = expected[row, slots[t]]
            expected[row, slots[t]] = update(old, values[t], compares[t])
    assert_same_numbers(gm, expected)
    assert_same_numbers(seen, olds if has_result else np.zeros_like(olds))


def test_blocks_on_several_host_threads_lose_no_update(engine, monkeypatch):
    monkeypatch.setenv("PYPTO_PRO_THREADS", "4")
    counts, total, tickets = np.zeros(3, I64), np.zeros(1, F32), np.zeros(16 * 512, I32)
    body = """
        for k in pl.range(0, 8):
            simt.atomic_add(counts, [k % 2], 1)
            simt.atomic_add(total[0], 1)
        tickets[simt.atomic_add(counts[2], 1)] += 1
    """
    run_threads(body, 512, 16, counts=counts, total=total, tickets=tickets)
    assert counts.tolist() == [32768, 32768, 8192]
    assert total[0] == 65536
    assert (tickets == 1).all()


def test_literals_take_the_targets_dtype(engine):
    small, large, half = np.zeros(1, I32), np.zeros(1, U64), np.zeros(2, F16)
    body = """
        simt.atomic_add(small[0], -2147483648)
        simt.atomic_or(large[0], 0xFFFFFFFFFFFFFFFF)
        simt.atomic_add(half[0], 3)
        simt.atomic_min(half[1], -0.5)
    """
    run_threads(body, 1, small=small, large=large, half=half)
    assert (small[0], large[0], half.tolist()) == (-(2**31), 2**64 - 1, [3, -0.5])


def test_floats_ignore_nans_and_compare_bits(engine):
    x = np.array([1.0, np.nan, -0.0, np.nan], F32)
    body = """
        simt.atomic_max(x[0], nan)
        simt.atomic_min(x[1], 2.0)
        simt.atomic_cas(x[2], 0.0, 3.0)
        simt.atomic_cas(x[3], x[3], 4.0)
    """
    run_threads(body, 1, x=x, nan=F32.type("nan"))
    assert_same_numbers(x, np.array([1.0, 2.0, -0.0, 4.0], F32))


def test_a_misaligned_atomic_faults(engine):
    kernel = define("""
        @pl.vector_function(mode="simt", max_threads=1)
        def entry(words):
            words[1] = simt.atomic_add(words[0], 1)  # faults

        @pl.jit
        def kernel(raw: pl.Ptr[pl.DT_UINT8]):
            with pl.section_vector():
                entry[1](pl.make_tensor(raw + 1, [2], dtype=pl.DT_INT32))
    """)["kernel"]
    with faults("misaligned"):
        kernel(np.zeros(4, I32).view(np.uint8))


@pytest.mark.filterwarnings("ignore:overflow")
@pytest.mark.parametrize("space", ["gm", "ub"])
@pytest.mark.parametrize("dtype", [U32, F32, BF16])
@pytest.mark.parametrize("slot", ["t", "t * t % 8", "3"])
def test_atomics_without_results_keep_each_thread_s_order(engine, dtype, space, slot):
    atomics = {name: ATOMICS[name][1] for name in ATOMICS if dtype in ATOMICS[name][0] and name != "cas"}
    values = np.random.default_rng(0).integers(1, 9, (40, 32)).astype(dtype)
    calls = [
        f"        simt.atomic_{name}({space}[0, {slot}], values[(k + {i}) % 40, t])"
        for i, name in enumerate(atomics)
    ]
    lines = ["for k in pl.range(40):", "    if k % 4 != 1 or t % 3 == 0:", *calls, "simt.syncthreads()"]
    lines += ["gm[0, t] = ub[0, t]"] * (space == "ub")
    gm, expected = np.zeros((1, 32), dtype), np.zeros(32, dtype)
    run_threads("\n".join(lines), tiles={"ub": ((1, 32), dtype)}, gm=gm, values=values)
    for k in range(40):
        for i, update in enumerate(atomics.values()):
            for t in (t for t in range(32) if k % 4 != 1 or t % 3 == 0):
                expected[eval(slot)] = update(expected[eval(slot)], values[(k + i) % 40, t], None)
    assert_same_numbers(gm[0], expected)


def test_runs_scattered_lanes_and_transfers_lose_no_update(engine, monkeypatch):
    monkeypatch.setenv("PYPTO_PRO_THREADS", "3")
    kernel = define("""
        @pl.vector_function(mode="simt", max_threads=256)
        def add(total):
            for i in pl.range(simt.thread_idx().x, 2048, 256):
                simt.atomic_add(total[0, i], 1)
                simt.atomic_add(total[0, i * 5 % 2048], 1)

        @pl.jit
        def kernel(total: pl.Tensor[[1, 2048], pl.DT_FP32]):
            ones = pl.make_tile(pl.TileType(shape=[1, 2048], dtype=pl.DT_FP32), addr=0)
            with pl.section_vector():
                pl.expands(ones, 1.0)
                for _ in pl.range(100):
                    add[256](total)
                    pl.store(total, ones, [0, 0], atomic=pl.AtomicType.AtomicAdd)
    """)["kernel"]
    total = np.zeros((1, 2048), F32)
    kernel[None, 6](total)
    assert (total == 1800).all()
