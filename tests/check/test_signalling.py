"""What flags, counters and the scalar cache do and do not order."""

import numpy as np
import pytest

import pypto_pro.language as pl
from support.checking import Floats, Integers, S, findings_of, finds, random, silent, tile, zeros

threads = pl.jit(mode="simt", max_threads=64)
ONE_LINE = pl.CacheLine.SINGLE_CACHE_LINE


def counters(count=16):
    return zeros(1, count, dtype=np.int32)


@finds("thread-race")
def test_one_of_many_reading_threads_is_not_waited_for(cured):
    @threads
    def kernel(value: Floats, done: Integers, out: Floats):
        t = pl.simt.block_idx().x * 8 + pl.simt.linear_thread_idx()
        out[0, t] = value[0, 0]  # here
        if cured or t != 21:
            pl.simt.threadfence()
            if pl.simt.atomic_add(done[0, 0], 1) == (47 if cured else 46):
                value[0, 0] = 0.0  # here

    kernel[6, 8](random(1, 1), counters(), zeros(1, 48))


@finds("thread-race")
def test_a_warps_sync_waits_for_no_other_warps_reads(cured):
    @threads
    def kernel(value: Floats, out: Floats):
        t, warp = pl.simt.linear_thread_idx(), pl.simt.tiled_partition(pl.simt.this_thread_block(), 32)
        if t < 32 or (t == 40 and not cured):
            out[0, t] = value[0, 0]  # here
        warp.sync()
        if t == 0:
            value[0, 0] = 0.0  # here

    kernel[1, 64](random(1, 1), zeros(1, 64))


@finds("core-race")
def test_one_of_many_reading_cores_is_not_waited_for(cured):
    @pl.jit
    def kernel(x: Floats, done: Integers):
        with pl.section_vector():
            row, core = tile(0, 0), pl.get_block_idx()
            pl.load(row, x, [0, 0])  # here
            if cured or core != 4:
                pl.system.bar_all()
            if pl.atomic_add(done, 0, 1) == 7:
                pl.store(x, row, [0, 0])  # here

    kernel[None, 8](random(1, 64), counters())


@finds("thread-race")
def test_a_flag_releases_only_what_came_before_it(cured):
    @threads
    def kernel(parts: Floats, flags: Integers, out: Floats):
        block = pl.simt.block_idx().x
        if not cured:
            parts[0, block] = 1.0  # here
            pl.simt.threadfence()
            pl.simt.atomic_exch(flags[0, block], 1)
        while block > 0 and pl.simt.atomic_add(flags[0, max(block, 1) - 1], 0) == 0:
            pass
        if cured:
            parts[0, block] = 1.0
            pl.simt.threadfence()
            pl.simt.atomic_exch(flags[0, block], 1)
        out[0, block] = parts[0, 0]  # here

    kernel[4, 1](zeros(1, 4), counters(), zeros(1, 4))


@finds("thread-race")
def test_a_counter_is_reset_while_others_may_poll_it(cured):
    @threads
    def kernel(state: Integers):
        pl.simt.threadfence()
        pl.simt.atomic_add(state[0, 0], 1)
        while pl.simt.atomic_add(state[0, 0], 0) < 3:  # here
            pass
        pl.simt.threadfence()
        if (pl.simt.atomic_add(state[0, 1], 1) == 2) if cured else (pl.simt.block_idx().x == 1):
            state[0, 0] = 0  # here

    kernel[3, 1](counters())


@finds("thread-race")
def test_an_atomic_that_follows_excuses_no_load(cured):
    @threads
    def kernel(bins: Integers, out: Integers):
        t = pl.simt.linear_thread_idx()
        pl.simt.atomic_add(bins[0, t % 5], 1)  # here
        if cured:
            pl.simt.syncthreads()
        if bins[0, t] > 12:  # here
            pl.simt.atomic_add(bins[1, 0], 1)

    kernel[1, 64](zeros(2, 64, dtype=np.int32), counters())


@silent
def test_a_load_that_seeds_a_compare_and_swap():
    @threads
    def kernel(total: Integers, out: Integers):
        t = pl.simt.linear_thread_idx()
        old = total[0, 0]
        while True:
            seen = pl.simt.atomic_cas(total[0, 0], old, pl.simt.cast(old + 3, pl.DT_INT32))
            if seen == old:
                break
            old = seen
        out[pl.simt.block_idx().x, t] = old

    kernel[2, 40](counters(), zeros(2, 40, dtype=np.int32))


def hand_over(fences_first, syncs_before, syncs_after):
    @threads
    def kernel(data: Floats, flag: Integers, out: Floats):
        t, warp = pl.simt.linear_thread_idx(), pl.simt.tiled_partition(pl.simt.this_thread_block(), 32)
        if pl.simt.block_idx().x == 0:
            data[0, t] = 1.0
            if fences_first:
                pl.simt.threadfence()
            if syncs_before:
                warp.sync()
            if t == 0:
                if not fences_first:
                    pl.simt.threadfence()
                pl.simt.atomic_add(flag[0, 0], 1)
        else:
            if t == 0:
                while pl.simt.atomic_add(flag[0, 0], 0) == 0:
                    pass
            if syncs_after:
                warp.sync()
            out[0, t] = data[0, 31 - t]

    return {found.code for found in findings_of(kernel[2, 32], zeros(1, 32), counters(), zeros(1, 32))}


def test_release_and_acquire_pass_through_a_warps_sync():
    assert hand_over(True, True, True) == hand_over(False, True, True) == set()
    assert hand_over(True, False, True) == hand_over(True, True, False) == {"thread-race"}


@finds("core-race", match="shared scalar buffer, bytes 0 to 7")
def test_the_shared_scalar_buffer_needs_an_event(cured):
    @pl.jit
    def kernel(out: Floats):
        task = pl.struct("Task", rows=9)
        with pl.section_cube():
            pl.ssbuf_store(task, 0)  # here
            if cured:
                pl.system.set_cross_core(pipe=S, event_id=0)
        with pl.section_vector():
            if cured:
                pl.system.wait_cross_core(pipe=S, event_id=0)
            pl.ssbuf_load(task, 0)  # here

    kernel(zeros(1, 1))


@finds("missing-dcci")
def test_a_flush_of_one_line_leaves_the_others(cured):
    @pl.jit
    def kernel(table: Floats, out: Floats):
        with pl.section_vector():
            for i in pl.range(32):
                table[1, i] = 1.0  # here
            pl.system.dcci(table, [1, 3], cache_line=ONE_LINE)
            if cured:
                pl.system.dcci(table, 64 + 16, cache_line=ONE_LINE)
            pl.load(tile(0, 0), table, [1, 0])  # here
            pl.store(out, tile(0, 0), [0, 0])

    kernel(zeros(2, 64), zeros(1, 64))


@finds("missing-dcci", match="may undo")
def test_a_dirty_line_is_written_back_over_a_later_transfer(cured):
    @pl.jit
    def kernel(out: Floats):
        with pl.section_vector():
            out[0, 8] = 1.0  # here
            if cured:
                pl.system.dcci(out)
            half = tile(0, 0, [1, 8])
            pl.expands(half, 2.0)
            pl.store(out, half, [0, 0])  # here

    kernel(zeros(1, 64))


def notify(producer, waits_for_the_store=True, flushes=True):
    @pl.jit
    def kernel(work: Floats, flag: Integers, out: Floats):
        with pl.section_vector():
            row = tile(0, 0)
            if pl.get_block_idx() == producer:
                pl.expands(row, 1.0)
                pl.store(work, row, [0, 0])
                if waits_for_the_store:
                    pl.system.bar_all()
                flag[0, 0] = 1
                if flushes:
                    pl.system.dcci(flag)
            else:
                seen = flag[0, 0]
                while seen == 0:
                    pl.system.dcci(flag)
                    seen = flag[0, 0]
                pl.load(row, work, [0, 0])
                pl.store(out, row, [0, 0])

    return {found.code for found in findings_of(kernel[None, 2], zeros(1, 64), counters(), zeros(1, 64))}


@pytest.mark.parametrize("producer", [0, 1])
def test_a_scalar_flag_in_gm(producer):
    assert notify(producer) == set()
    assert notify(producer, waits_for_the_store=False) == {"core-race"}
    assert notify(producer, flushes=False) == {"missing-dcci"}
