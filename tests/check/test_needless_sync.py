"""Barriers and flags that order nothing, or more than is needed."""

import numpy as np

import pypto_pro.language as pl
from pypto_pro.language import Vf as vf
from support.checking import MTE2, MTE3, ROW, Floats, V, findings_of, finds, random, slots, tile, zeros


def needless(match="orders nothing.*(?s:.*)other shapes may need it"):
    return finds("needless-sync", "note", match, notes=True)


@needless()
def test_barriers_beside_auto_mutex(cured):
    @pl.jit
    def kernel(x: Floats, out: Floats):
        with pl.section_vector():
            rows = slots(0, [0, 1])
            for i in pl.range(4):
                pl.load(rows.next(), x, [i, 0])
                if not cured:
                    pl.system.bar_all()  # here
                pl.store(out, rows.current(), [i, 0])
                if not cured:
                    pl.system.bar_mte3()  # here

    kernel(random(4, 64), zeros(4, 64))


@needless("remove these lines together")
def test_a_back_edge_that_others_imply(cured):
    @pl.jit
    def kernel(x: Floats, out: Floats):
        with pl.section_vector():
            row = tile(0, 0)
            if not cured:
                pl.system.sync_src(set_pipe=V, wait_pipe=MTE2, event_id=0)  # here
            for i in pl.range(4):
                if not cured:
                    pl.system.sync_dst(set_pipe=V, wait_pipe=MTE2, event_id=0)  # here
                pl.load(row, x, [i, 0])
                pl.exp(row, row)
                if not cured:
                    pl.system.sync_src(set_pipe=V, wait_pipe=MTE2, event_id=0)  # here
                pl.store(out, row, [i, 0])
            if not cured:
                pl.system.sync_dst(set_pipe=V, wait_pipe=MTE2, event_id=0)  # here

    kernel(random(4, 64), zeros(4, 64))


@needless()
def test_of_two_that_do_one_job_only_the_wider_is_named(cured):
    @pl.jit
    def kernel(x: Floats, out: Floats):
        with pl.section_vector():
            row = pl.make_tile(ROW, addr=0)
            pl.load(row, x, [0, 0])
            pl.system.sync_src(set_pipe=MTE2, wait_pipe=MTE3, event_id=0)
            pl.system.sync_dst(set_pipe=MTE2, wait_pipe=MTE3, event_id=0)
            if not cured:
                pl.system.bar_all()  # here
            pl.store(out, row, [0, 0])

    kernel(random(1, 64), zeros(1, 64))


@needless()
def test_sync_all_between_cores_that_share_nothing(cured):
    @pl.jit
    def kernel(work: Floats, out: Floats):
        with pl.section_vector():
            row, core = tile(0, 0), pl.get_block_idx()
            pl.expands(row, core)
            pl.store(work, row, [core, 0])
            pl.system.sync_all(core_type=pl.SyncCoreType.AIV_ONLY)  # here
            pl.load(row, work, [1 - core if cured else core, 0])
            pl.store(out, row, [core, 0])

    kernel[None, 2](zeros(2, 64), zeros(2, 64))


def on_rows(body):
    @pl.jit
    def kernel(x: Floats):
        with pl.section_vector():
            rows = tile(0, 0, [4, 64])
            pl.load(rows, x, [0, 0])
            body(rows)
            pl.store(x, rows, [0, 0])

    kernel(random(4, 64))


@needless()
def test_a_mem_bar_between_different_rows(cured):
    @pl.vector_function
    def body(rows):
        every = vf.create_mask()
        for i in pl.range(3):
            vf.store_align(rows, vf.exp(vf.load_align(rows, 64 * i), every), every, 64 * (i + int(cured)))
            vf.mem_bar()  # here

    on_rows(body)


@needless(r"replace it by vf.mem_bar\(mode=pl.MemBarMode.VST_VLD\)")
def test_a_mem_bar_for_all_pairs_where_one_would_do(cured):
    @pl.vector_function
    def body(rows):
        every = vf.create_mask()
        for i in pl.range(3):
            vf.store_align(rows, vf.exp(vf.load_align(rows, 64 * i), every), every, 64 * (i + 1))
            vf.mem_bar(pl.MemBarMode.VST_VLD if cured else pl.MemBarMode.VV_ALL)  # here

    on_rows(body)


@needless()
def test_syncthreads_among_threads_that_keep_to_their_elements(cured):
    @pl.jit(mode="simt", max_threads=64)
    def kernel(work: Floats, out: Floats):
        t = pl.simt.linear_thread_idx()
        work[0, t] = 1.0
        pl.simt.syncthreads()  # here
        out[0, t] = work[0, 63 - t if cured else t]

    kernel[1, 64](zeros(1, 64), zeros(1, 64))


def test_what_any_launch_needs_is_not_named():
    @pl.jit
    def kernel(out: pl.Tensor[[1, 64], pl.DT_FP32], trips: pl.DT_INT32):
        with pl.section_vector():
            rows = slots(0, [0, 1])
            for i in pl.range(trips):
                pl.expands(rows.next(), i)
                pl.store(out, rows.current(), [0, 0])
                pl.system.bar_mte3()

    def codes(*trips):
        launch = lambda: [kernel(np.zeros((1, 64), np.float32), count) for count in trips]  # noqa: E731
        return [finding.code for finding in findings_of(launch, notes=True)]

    assert codes(1) == ["needless-sync"]
    assert codes(1, 2) == codes(2, 1) == []
