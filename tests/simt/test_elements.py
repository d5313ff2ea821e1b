"""Loads and stores: where they land, and what happens when that is nowhere."""

import numpy as np
import pytest

from pypto_pro._errors import NotSupported
from support import assert_same_bits, faults, rejected
from support.simt import BOOL, FLOATS, I8, I16, I32, I64, INTEGERS, U32, U64, define, run_threads, samples


@pytest.mark.parametrize("dtype", INTEGERS + FLOATS)
def test_gathers_and_scatters_through_a_tile(engine, dtype):
    rng = np.random.default_rng(0)
    x, order = samples(dtype, 100), rng.permutation(100).astype(I16)
    dense, scattered = np.zeros((2, 100), dtype)
    body = """
        shared[t // 32, t % 32] = x[t]
        simt.syncthreads()
        dense[t] = shared[0, order[t]]
        if t % 3 != 0:
            scattered[order[t]] = x[t]
    """
    run_threads(
        body, 100, tiles={"shared": ((4, 32), dtype)}, x=x, order=order, dense=dense, scattered=scattered
    )
    assert_same_bits(dense, x[order])
    assert_same_bits(scattered[order], np.where(np.arange(100) % 3 != 0, x, np.zeros_like(x)))


FP8_PROGRAM = """
@pl.jit(mode="simt", max_threads=64)
def kernel(x: pl.Tensor[[64], pl.DT_FP8E4M3FN], out: pl.Tensor[[64], pl.DT_FP8E4M3FN]):
    t = simt.linear_thread_idx()
    out[t] = {}  # refused
"""


def test_8_bit_floats_can_only_be_copied(engine):
    x, out = np.arange(100, 164, dtype=np.uint8), np.zeros(64, np.uint8)
    define(FP8_PROGRAM.format("x[63 - t] if t < 40 else x[0]"))["kernel"][1, 64](x, out)
    assert out.tolist() == [163 - t if t < 40 else 100 for t in range(64)]
    for value in ("x[t] + x[t]", "x[t] * 2.0", "1.0"):
        with rejected(NotSupported):
            define(FP8_PROGRAM.format(value))["kernel"][1, 64](x, out)


def test_any_byte_but_zero_is_true(engine):
    out = np.zeros(3, I32)
    run_threads("out[t] = flags[t] + 0", 3, flags=np.array([0, 1, 128], np.uint8).view(BOOL), out=out)
    assert out.tolist() == [0, 1, 1]


def test_a_column_past_the_end_lands_in_the_next_row(engine):
    x = np.zeros((2, 3, 4), I32)
    run_threads("x[0, 1, t] = t + 1", 9, x=x)
    assert x.ravel().tolist() == [0] * 4 + list(range(1, 10)) + [0] * 11


def test_unsigned_indices_of_stride_one_add_modulo_their_width(engine):
    x = np.zeros((4, 1), I32)
    run_threads("x[t + one, -one] = t + 1", 4, x=x, one=U32.type(1))
    assert x.ravel().tolist() == [1, 2, 3, 4]


def test_the_strides_of_a_view_are_ignored(engine):
    kernel = define("""
        @pl.vector_function(mode="simt", max_threads=4)
        def entry(view):
            t = simt.thread_idx()
            view[t.y, t.x] = view.shape[-1]

        @pl.jit
        def kernel(p: pl.Ptr[pl.DT_INT32]):
            with pl.section_vector():
                entry[2, 2](pl.make_tensor(p + 1, [2, 2], [4, 1]))
    """)["kernel"]
    x = np.zeros(8, I32)
    kernel(x)
    assert x.tolist() == [0, 2, 2, 2, 2, 0, 0, 0]


def test_the_value_is_computed_before_the_targets_index(engine):
    x = np.zeros(3, I32)
    run_threads("x[simt.atomic_add(n[0], 1)] = simt.atomic_add(n[0], 1) + 10", 1, x=x, n=np.zeros(1, I32))
    assert x.tolist() == [0, 10, 0]


def test_a_discarded_read_may_lie_anywhere(engine):
    out, calls = np.zeros(64, BOOL), np.zeros(1, I32)
    body = "out[t] = t < 3 and x[t * t * t * t * t] > 0 and simt.atomic_add(calls[0], 1) >= 0"
    run_threads(body, 64, x=np.ones(33, I32), out=out, calls=calls)
    assert out.tolist() == [True] * 3 + [False] * 61
    assert calls[0] == 64


@pytest.mark.parametrize(
    ("statement", "message"),
    [
        ("out[0, t] = x[i]", r"block 1, thread 36 reads tensor `x` at \[100\]"),
        ("out[0, t] = t < 50 and x[i] > 0", r"block 1, thread 36 reads tensor `x` at \[100\]"),
        ("out[1, i] = 1", r"block 1, thread 36 writes tensor `out` at \[1, 100\]"),
        ("simt.atomic_add(x[t - 1], 1)", r"thread 0 updates tensor `x` at \[-1\]"),
        ("shared[t * 1000, 0] = 1", r"thread 9 writes tile `shared` at \[9000, 0\]"),
    ],
)
def test_a_fault_names_the_block_the_thread_and_the_index(engine, statement, message):
    with faults("out-of-bounds", match=message):
        run_threads(
            f"i = simt.block_idx().x * 64 + t\n{statement}  # faults",
            64,
            2,
            tiles={"shared": ((1, 8), I32)},
            x=np.zeros(100, I32),
            out=np.zeros((2, 100), I32),
        )


@pytest.mark.parametrize(
    "wild",
    [I64.type(2**62), I64.type(2**63 - 1), I64.type(-(2**63)), U64.type(2**64 - 40), I8.type(-100)],
    ids=str,
)
@pytest.mark.parametrize("index", ["wild + t", "wild if t == 5 else wild - wild"])
def test_a_wild_index_never_wraps_into_range(engine, wild, index):
    with faults("out-of-bounds"):
        run_threads(f"x[{index}] = 1  # faults", x=np.zeros(64, I32), wild=wild)


def test_threads_cannot_write_a_read_only_array(engine):
    x = np.zeros(32, I32)
    x.flags.writeable = False
    with faults("read-only"):
        run_threads("x[t] = 1  # faults", x=x)


def test_a_gathering_loop_reads_values_that_are_the_same_in_every_trip(engine):
    links, out = np.random.default_rng(0).permutation(64), np.zeros(64, np.int64)
    body = """
        total = 0
        for i in pl.range(t % 4):
            total += links[links[links[(i + t % 32 + 2 * n) & 63]]]
        out[t] = total
    """
    run_threads(body, 64, links=links, out=out, n=np.int64(5))
    assert out.tolist() == [
        sum(links[links[links[i + t % 32 + 10]]] for i in range(t % 4)) for t in range(64)
    ]


@pytest.mark.parametrize(("first", "last", "index"), [(0, 200, 7), (-1, 200, 7), (0, 201, 7), (0, 200, 50)])
def test_a_gathering_loop_checks_every_trip(engine, first, last, index):
    rng = np.random.default_rng(0)
    starts = np.array([first, *range(5, 160, 5), last], I32)
    columns, x, out = rng.integers(0, 50, 200).astype(I32), np.arange(50, dtype=I32), np.zeros(32, I32)
    columns[17] = index
    body = """
        total = 0
        for k in pl.range(starts[t], starts[t + 1]):
            total += x[columns[k]]  # faults
        out[t] = total
    """
    if (first, last, index) != (0, 200, 7):
        with faults("out-of-bounds"):
            run_threads(body, 32, starts=starts, columns=columns, x=x, out=out)
        return
    run_threads(body, 32, starts=starts, columns=columns, x=x, out=out)
    np.testing.assert_array_equal(out, np.add.reduceat(x[columns], starts[:-1]))


def test_a_gathering_loop_keeps_the_bounds_that_it_started_with(engine):
    columns, x, out = np.arange(200, dtype=I32) % 7, np.arange(7, dtype=I32), np.zeros(32, I32)
    body = """
        total, stop = 0, columns[t] + 0
        for k in pl.range(columns[t + 7] // 2, stop):
            total += x[columns[k]]
            stop += 1
        out[t] = total
    """
    run_threads(body, 32, columns=columns, x=x, out=out)
    np.testing.assert_array_equal(out, [sum(range(t % 7 // 2, t % 7)) for t in range(32)])
