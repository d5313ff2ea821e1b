"""Races and undefined data among SIMT threads."""

import numpy as np

import pypto_pro
import pypto_pro.language as pl
from support.checking import (
    MTE2,
    ROW,
    Floats,
    Integers,
    V,
    findings_of,
    finds,
    order,
    random,
    silent,
    zeros,
)
from support.simt import I64, run_threads

threads = pl.vector_function(mode="simt", max_threads=256)


def run(body, blocks=1, count=64):
    """Starts `body(shared, x, out, counter)`."""

    @pl.jit
    def kernel(x: Floats, out: Floats, counter: Integers):
        with pl.section_vector():
            shared = pl.make_tile(pl.TileType([1, 256], pl.DT_FP32), addr=0)
            body[count](shared, x, out, counter)

    kernel[None, blocks](random(4, 256), zeros(4, 256), zeros(1, 16, dtype=np.int32))


@finds(
    "thread-race", match=r"tile `shared`, element \[0, \d+\].*by thread \d+.*by thread \d+(?s:.*)syncthreads"
)
def test_neighbours_in_one_warp(cured):
    @threads
    def body(shared, x, out, counter):
        i = pl.simt.thread_idx().x
        shared[0, i] = x[0, i]  # here
        if cured:
            pl.simt.syncthreads()
        out[0, i] = shared[0, i ^ 1]  # here

    run(body)


@finds("thread-race", match="while still being read")
def test_a_loop_needs_a_second_barrier(cured):
    @threads
    def body(shared, x, out, counter):
        i = pl.simt.thread_idx().x
        for row in pl.range(4):
            shared[0, i] = x[row, i]  # here
            pl.simt.syncthreads()
            out[row, i] = shared[0, 0] + shared[0, 63 - i]  # here
            if cured:
                pl.simt.syncthreads()

    run(body)


@finds("thread-race", match="written both")
def test_lanes_that_store_different_values_to_one_element(cured):
    @threads
    def body(shared, x, out, counter):
        i = pl.simt.thread_idx().x
        out[0, i // 2] = x[0, i // 2 if cured else i]  # here

    run(body)


@finds("thread-race", match="other blocks")
def test_a_plain_sum_over_blocks(cured):
    @threads
    def body(shared, x, out, counter):
        if cured:
            pl.simt.atomic_add(out[0, 0], x[0, 0])
        else:
            out[0, 0] += x[0, 0]  # here

    run(body, blocks=4, count=1)


@silent
def test_every_block_does_the_same_work():
    @threads
    def body(shared, x, out, counter):
        i = pl.simt.thread_idx().x
        out[0, i] = x[0, i]
        out[1, i] = out[0, i] * 2
        x[1, i] = pl.simt.floor(x[1, i])

    run(body, blocks=4)


@finds("thread-race")
def test_publication_needs_a_fence(cured):
    @threads
    def body(shared, x, out, counter):
        block, i = pl.simt.block_idx().x, pl.simt.thread_idx().x
        out[block, i] = x[block, i]  # here
        if cured:
            pl.simt.threadfence()
        else:
            pl.simt.threadfence_block()
        if pl.simt.atomic_add(counter[0, 0], 1) == 3 * 64 - 1:
            for other in pl.range(3 * 64):
                out[3, other] = out[other // 64, other % 64]  # here

    run(body, blocks=3)


@finds("thread-race")
def test_one_thread_publishes_for_its_block(cured):
    @threads
    def body(shared, x, out, counter):
        block, i = pl.simt.block_idx().x, pl.simt.thread_idx().x
        out[block, i] = x[block, i]  # here
        if cured:
            pl.simt.syncthreads()
        if i == 0:
            pl.simt.threadfence()
            shared[0, 0] = pl.simt.atomic_add(counter[0, 0], 1)
        pl.simt.syncthreads()
        if shared[0, 0] == 2:
            out[3, i] = out[0, i] + out[1, i]  # here

    run(body, blocks=3)


@finds("thread-race", match="atomically updated")
def test_bins_cleared_without_a_barrier(cured):
    @threads
    def body(shared, x, out, counter):
        i = pl.simt.thread_idx().x
        shared[0, i] = 0.0  # here
        if cured:
            pl.simt.syncthreads()
        pl.simt.atomic_add(shared[0, i % 7], x[0, i])  # here
        pl.simt.syncthreads()
        out[0, i] = shared[0, i]

    run(body)


@finds("pipe-race", match="on V.*on MTE2")
def test_threads_read_a_tile_that_is_still_loading(cured):
    @threads
    def body(row, out):
        out[0, pl.simt.thread_idx().x] = row[0, pl.simt.thread_idx().x]  # here

    @pl.jit
    def kernel(x: Floats, out: Floats):
        with pl.section_vector():
            row = pl.make_tile(ROW, addr=0)
            pl.load(row, x, [0, 0])  # here
            if cured:
                order(MTE2, V)
            body[64](row, out)
            body[32](row, out)

    kernel(random(1, 64), zeros(1, 64))


@finds("uninitialized", match="never written")
def test_atomics_on_bins_that_were_never_cleared(cured):
    @threads
    def body(shared, x, out, counter):
        i = pl.simt.thread_idx().x
        if cured:
            shared[0, i] = 0.0
        pl.simt.atomic_add(shared[0, i], x[0, i])  # here
        out[0, i] = shared[0, i] * 2  # here

    run(body)


@finds("uninitialized", match="inactive lane")
def test_a_shuffle_from_a_lane_that_does_not_exist(cured):
    @threads
    def body(shared, x, out, counter):
        i = pl.simt.thread_idx().x
        after = pl.simt.warp_shfl_down(x[0, i], 1)  # here
        if not cured or i < 19:
            out[0, i] = after  # here

    run(body, count=20)


@finds("uninitialized", match="`value`")
def test_a_variable_that_only_some_threads_assign(cured):
    @threads
    def body(shared, x, out, counter):
        i = pl.simt.thread_idx().x
        if i < 40:
            value = x[0, i]
        if i < (40 if cured else 41):
            out[0, i] = value  # here

    run(body)


@finds("out-of-bounds", match="outside its shape")
def test_an_index_that_runs_into_the_next_row(cured):
    @threads
    def body(shared, x, out, counter):
        i = pl.simt.thread_idx().x
        out[0, i] = x[0, i + (192 if cured else 200)]  # here

    run(body)


@finds("divergent-barrier")
def test_a_barrier_after_some_threads_have_returned(cured):
    @threads
    def body(shared, x, out, counter):
        if not cured and pl.simt.thread_idx().x >= 40:
            return
        pl.simt.syncthreads()  # here

    run(body)


@finds("thread-race", match="atomically updated")
def test_bins_read_without_a_barrier(cured):
    @threads
    def body(shared, x, out, counter):
        i = pl.simt.thread_idx().x
        shared[0, i] = 0.0
        pl.simt.syncthreads()
        pl.simt.atomic_add(shared[0, i % 7], x[0, i])  # here
        if cured:
            pl.simt.syncthreads()
        out[0, i] = shared[0, i]  # here

    run(body)


@silent
def test_a_peek_before_an_atomic_and_a_counter_reset_by_its_last_user():
    @threads
    def body(shared, x, out, counter):
        value = x[pl.simt.block_idx().x, pl.simt.thread_idx().x]
        if value > out[0, 0]:
            pl.simt.atomic_max(out[0, 0], value)
        pl.simt.threadfence()
        if pl.simt.atomic_add(counter[0, 0], 1) == 3 * 64 - 1:
            out[1, 0] = out[0, 0]
            counter[0, 0] = 0

    run(body, blocks=3)


@silent
def test_the_last_ticket_outlasts_many_other_atomics():
    @threads
    def body(bins, counter):
        is_last = pl.simt.atomic_add(counter[0, 0], 1) == 2 * 32 - 1
        for row in pl.range(256):
            pl.simt.atomic_add(bins[row, 31 - pl.simt.lane_id()], 1.0)
        if is_last:
            counter[0, 0] = 0

    @pl.jit
    def kernel(bins: Floats, counter: Integers):
        with pl.section_vector():
            body[32](bins, counter)

    kernel[None, 2](zeros(256, 32), zeros(1, 16, dtype=np.int32))


def test_findings_do_not_depend_on_where_arrays_lie():
    @threads
    def body(first, second, out):
        i = pl.simt.lane_id()
        for _ in pl.range(4):
            out[0, i] = first[0, 31 - i] + second[0, 31 - i]
        first[0, i] += 1.0
        second[0, i] += 1.0

    @pl.jit
    def kernel(first: Floats, second: Floats, out: Floats):
        with pl.section_vector():
            body[32](first, second, out)

    def report(distance):
        memory = bytearray(4 * 8192)
        first, second = (np.frombuffer(memory, np.float32, 32, 4 * at)[None] for at in (0, distance))
        found = findings_of(kernel[None, 2], first, second, zeros(1, 32))
        return [(finding.message, finding.count) for finding in found]

    assert report(4096) == report(1000) != []


@finds("thread-race", match="atomically updated")
def test_bins_read_without_a_barrier_in_a_loop_over_rows(cured):
    @threads
    def body(shared, x, out, counter):
        i, row = pl.simt.thread_idx().x, 0
        while row < 2:
            shared[0, i] = 0.0
            pl.simt.syncthreads()
            pl.simt.atomic_add(shared[0, i % 7], x[row, i])  # here
            if cured:
                pl.simt.syncthreads()
            out[row, i] = shared[0, i]  # here
            pl.simt.syncthreads()
            row += 1

    run(body)


@finds("uninitialized", match="inactive lane")
def test_a_shuffle_inside_a_branch(cured):
    @threads
    def body(shared, x, out, counter):
        i = pl.simt.thread_idx().x
        value = x[0, i]
        if i < (32 if cured else 16):
            value += pl.simt.warp_shfl_down(value, 16)  # here
        if i == 0:
            out[0, 0] = value  # here

    run(body)


@silent
def test_a_sum_over_a_partial_warp_that_discards_the_missing_lanes():
    @threads
    def body(shared, x, out, counter):
        i = pl.simt.thread_idx().x
        value = x[0, i]
        for step in pl.range(5):
            distance = pl.simt.cast(16 >> step, pl.DT_UINT32)
            other = pl.simt.warp_shfl_down(value, distance)
            if i + distance < 20:
                value += other
        out[0, i] = value

    run(body, count=20)


@finds("thread-race")
def test_a_lock_needs_a_fence_before_its_release(cured):
    @threads
    def body(shared, x, out, counter):
        if pl.simt.lane_id() == 0:
            while pl.simt.atomic_cas(counter[0, 0], 0, 1) != 0:
                pass
            out[0, 0] += 1.0  # here
            if cured:
                pl.simt.threadfence()
            pl.simt.atomic_exch(counter[0, 0], 0)

    run(body, blocks=3)


def test_garbage_in_hand_changes_no_value(engine):
    """A warp keeps what its lanes agree on in one lane, until garbage makes the checker follow every step."""
    body = """
        total = simt.cast(t, pl.DT_INT64)
        step = 1
        for trip in pl.range(4):
            step = step * 3 + trip + 1
            half = step // 2
            spare = never_written[0, t] if trip == 1 else 0
            if half % 2 == 0:
                total += 100
            simt.syncthreads()
            never_written[1, t] = spare
        out[t] = total
    """
    out = np.zeros(45, np.int64)
    with pypto_pro.checking() as report:
        run_threads(body, 45, tiles={"never_written": ((2, 64), I64)}, out=out)
    assert not report.findings
    even_halves = sum(step // 2 % 2 == 0 for step in (4, 14, 45, 139))
    assert out.tolist() == [t + 100 * even_halves for t in range(45)]


def total_by_the_last_block(has_fence, has_barrier):
    @threads
    def body(shared, x, out, counter):
        i = pl.simt.thread_idx().x
        if i < 16:
            pl.simt.atomic_add(out[0, i], x[0, i])
        if has_fence:
            pl.simt.threadfence()
        if has_barrier:
            pl.simt.syncthreads()
        if i == 0:
            shared[0, 0] = pl.simt.atomic_add(counter[0, 0], 1)
        pl.simt.syncthreads()
        if shared[0, 0] == 2 and i < 16:
            out[1, i] = out[0, i]

    return [finding.code for finding in findings_of(run, body, 3)]


def test_the_last_block_learns_nothing_from_its_own_share_of_a_total():
    assert total_by_the_last_block(has_fence=True, has_barrier=True) == []
    assert total_by_the_last_block(has_fence=False, has_barrier=True) == ["thread-race"]
    assert total_by_the_last_block(has_fence=True, has_barrier=False) == ["thread-race"]


@finds("thread-race", match="its own element, or update it with an atomic")
def test_threads_that_meet_on_one_line_need_an_atomic(cured):
    @threads
    def body(shared, x, out, counter):
        if cured:
            pl.simt.atomic_add(counter[0, 0], 1)
        else:
            counter[0, 0] += 1  # here

    run(body)
