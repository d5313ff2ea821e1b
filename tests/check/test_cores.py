"""Races and hangs between cores."""

import numpy as np

import pypto_pro.language as pl
from support.checking import (
    FIX,
    MTE2,
    MTE3,
    Acc,
    Floats,
    Halves,
    S,
    V,
    finds,
    operands,
    random,
    silent,
    slots,
    tile,
    zeros,
)


@finds(
    "core-race",
    match="tensor `work`.*by vector core 0 on MTE2.*by cube core 0 on FIX|by cube core 0.*by vector core 0",
)
def test_a_workspace_shared_without_an_event(cured):
    @pl.jit
    def kernel(a: Halves, work: Floats, out: Floats):
        with pl.section_cube():
            left, right = operands(a, a)
            product = tile(0, 0, [32, 32], space=Acc)
            pl.matmul(product, left, right)
            pl.store(work, product, [0, 0])  # here
            if cured:
                pl.system.set_cross_core(pipe=FIX, event_id=9)
        with pl.section_vector():
            half = tile(0, 0, [16, 32])
            if cured:
                pl.system.wait_cross_core(pipe=MTE2, event_id=9)
            pl.load(half, work, [16 * pl.get_subblock_idx(), 0])  # here
            pl.store(out, half, [16 * pl.get_subblock_idx(), 0])

    kernel(random(32, 32, dtype=np.float16), zeros(32, 32), zeros(32, 32))


@finds("core-race", match="fwd_ids and bwd_ids do nothing")
def test_pipeline_ids_without_a_pipeline(cured):
    @pl.jit
    def kernel(a: Halves, out: Floats):
        shared = pl.make_tile_group(
            type=pl.TileType([16, 32], pl.DT_FP32), addrs=0, mutex_ids=[0], fwd_ids=[1]
        )
        with pl.section_cube():
            left, right = operands(a, a)
            product = tile(0, 1, [32, 32], space=Acc)
            pl.matmul(product, left, right)
            pl.move(shared.next(), product, acc_to_vec_mode=pl.AccToVecMode.DualModeSplitM)  # here
            if cured:
                pl.system.set_cross_core(pipe=FIX, event_id=1)
        with pl.section_vector():
            if cured:
                pl.system.wait_cross_core(pipe=MTE3, event_id=1)
            pl.store(out, shared.next(), [16 * pl.get_subblock_idx(), 0])  # here

    kernel(random(32, 32, dtype=np.float16), zeros(32, 32))


@finds("suspicious", "warning", match="disagree on the extent")
def test_a_handoff_narrowed_only_by_the_consumer(cured):
    @pl.jit
    def kernel(a: Halves, out: Floats):
        shared = pl.make_tile(pl.TileType([32, 32], pl.DT_FP32), addr=0)
        with pl.section_cube():
            left, right = operands(a, a)
            product = tile(0, 1, [32, 32], space=Acc)
            pl.matmul(product, left, right)
            if cured:
                pl.set_validshape(shared, [32, 16])
                pl.set_validshape(product, [32, 16])
            pl.move(shared, product)  # here
            pl.system.set_cross_core(pipe=FIX, event_id=1)
        with pl.section_vector():
            pl.system.wait_cross_core(pipe=MTE3, event_id=1)
            pl.set_validshape(shared, [32, 16])
            if pl.get_subblock_idx() == 0:
                pl.store(out, shared, [0, 0])  # here

    kernel(random(32, 32, dtype=np.float16), zeros(32, 16))


@silent
def test_a_handoff_whose_producer_sets_the_whole_shape():
    @pl.jit
    def kernel(a: Halves, out: Floats):
        shared = pl.make_tile(pl.TileType([32, 32], pl.DT_FP32, valid_shape=[-1, -1]), addr=0)
        with pl.section_cube():
            left, right = operands(a, a)
            product = tile(0, 1, [32, 32], space=Acc)
            pl.matmul(product, left, right)
            pl.set_validshape(shared, [32, 32])
            pl.move(shared, product)
            pl.system.set_cross_core(pipe=FIX, event_id=1)
        with pl.section_vector():
            pl.system.wait_cross_core(pipe=MTE3, event_id=1)
            pl.set_validshape(shared, [11, 32])
            if pl.get_subblock_idx() == 0:
                pl.store(out, shared, [0, 0])

    kernel(random(32, 32, dtype=np.float16), zeros(11, 32))


@finds("core-race")
def test_every_block_may_store_what_it_loaded_if_the_bytes_are_equal(cured):
    @pl.jit
    def kernel(x: Floats):
        with pl.section_vector():
            row = tile(0, 0)
            pl.load(row, x, [0, 0])  # here
            if cured:
                pl.maximum(row, row, 1.5)
            else:
                pl.add(row, row, 1.5)
            pl.store(x, row, [0, 0])  # here

    kernel[None, 4](random(1, 64))


@finds("core-race", match="sync_all")
def test_a_read_of_another_blocks_result(cured):
    @pl.jit
    def kernel(work: Floats, out: Floats):
        with pl.section_vector():
            core = pl.get_block_idx()
            row = tile(0, 0)
            pl.expands(row, core)
            pl.store(work, row, [core, 0])  # here
            if cured:
                pl.system.sync_all(core_type=pl.SyncCoreType.AIV_ONLY)
            pl.load(row, work, [(core + 1) % 4, 0])  # here
            pl.store(out, row, [core, 0])

    kernel[None, 4](zeros(4, 64), zeros(4, 64))


@finds("core-race", match="while still being read")
def test_the_last_of_many_readers_overwrites(cured):
    @pl.jit
    def kernel(x: Floats):
        with pl.section_vector():
            row = tile(0, 0)
            pl.load(row, x, [0, 0])  # here
            pl.exp(row, row)
            if cured:
                pl.system.sync_all(core_type=pl.SyncCoreType.AIV_ONLY)
            if pl.get_block_idx() == 7:
                pl.store(x, row, [0, 0])  # here

    kernel[None, 8](random(1, 64))


@finds("core-race", match=r"get_block_idx\(\) is 2 \* block")
def test_two_cores_that_store_different_values(cured):
    @pl.jit
    def kernel(out: Floats):
        with pl.section_vector():
            row = tile(0, 0)
            pl.expands(row, pl.get_block_idx())
            pl.store(out, row, [pl.get_block_idx() // (1 if cured else 2), 0])  # here

    kernel[None, 4](zeros(4, 64))


@finds("core-race", "note", match="with equal values", notes=True)
def test_two_cores_that_store_equal_values(cured):
    @pl.jit
    def kernel(out: Floats):
        with pl.section_vector():
            row = tile(0, 0)
            pl.expands(row, 3.0)
            pl.store(out, row, [0, 0])  # here

    kernel[None, 1 if cured else 4](zeros(1, 64))


@finds("core-race", match="INTER_SUBBLOCK")
def test_both_vector_cores_update_in_place(cured):
    @pl.jit
    def kernel(x: Floats):
        with pl.section_cube():
            pass
        with pl.section_vector():
            row = tile(0, 0)
            if not cured or pl.get_subblock_idx() == 0:
                pl.load(row, x, [0, 0])  # here
                pl.add(row, row, 1.0)
                pl.store(x, row, [0, 0])  # here

    x = zeros(1, 64)
    kernel(x)
    assert (x == 1).all()


@finds("core-race", match="atomically updated")
def test_atomic_sums_into_an_output_that_is_still_being_cleared(cured):
    @pl.jit
    def kernel(x: Floats, out: Floats):
        with pl.section_vector():
            row = tile(0, 0)
            if pl.get_block_idx() == 0:
                pl.expands(row, 0.0)
                pl.store(out, row, [0, 0])  # here
            if cured:
                pl.system.sync_all(core_type=pl.SyncCoreType.AIV_ONLY)
            pl.load(row, x, [pl.get_block_idx(), 0])
            pl.store(out, row, [0, 0], atomic=pl.AtomicType.AtomicAdd)  # here

    kernel[None, 4](random(4, 64), zeros(1, 64))


@finds("core-race", match="64-byte cache line")
def test_scalar_stores_to_one_line(cured):
    @pl.jit
    def kernel(out: Floats):
        with pl.section_vector():
            pl.setval(out, pl.get_block_idx() * (16 if cured else 1), 1.0)  # here

    kernel[None, 4](zeros(1, 64))


@finds("core-race", match="64-byte cache line")
def test_scalar_stores_in_turns_must_wait_for_the_write_back(cured):
    @pl.jit
    def kernel(out: Floats):
        with pl.section_cube():
            out[0, 0] = 1.0  # here
            pl.system.dcci(out)
            if cured:
                pl.system.bar_all()
            pl.system.set_cross_core(pipe=FIX, event_id=0)
        with pl.section_vector():
            pl.system.wait_cross_core(pipe=S, event_id=0)
            if pl.get_subblock_idx() == 0:
                out[0, 1] = 2.0  # here

    kernel(zeros(1, 64))


@finds("missing-dcci", match="still be in its core's cache")
def test_a_scalar_store_for_another_core(cured):
    @pl.jit
    def kernel(flag: Floats, out: Floats):
        with pl.section_vector():
            if pl.get_block_idx() == 0:
                flag[0, 0] = 1.0  # here
                if cured:
                    pl.system.dcci(flag)
            pl.system.sync_all(core_type=pl.SyncCoreType.AIV_ONLY)
            out[pl.get_block_idx(), 0] = flag[0, 0]  # here

    kernel[None, 2](zeros(1, 16), zeros(2, 16))


@finds("missing-dcci", match="may get an old value")
def test_a_scalar_read_of_a_cached_line(cured):
    @pl.jit
    def kernel(x: Floats, out: Floats):
        with pl.section_vector():
            row = tile(0, 0)
            pl.expands(row, x[0, 0] + 1)  # here
            pl.store(x, row, [0, 0])
            pl.system.bar_all()
            if cured:
                pl.system.dcci(x)
            out[0, 0] = x[0, 1]  # here

    kernel(random(1, 64), zeros(1, 1))


@finds("deadlock", match=r"0 sets, 1 waits")
def test_a_handshake_in_a_loop_of_no_trips(cured):
    @pl.jit
    def kernel(out: Floats, trips: pl.DT_INT32):
        with pl.section_cube():
            for _ in pl.range(trips):
                pl.system.set_cross_core(pipe=FIX, event_id=0)
        with pl.section_vector():
            pl.system.wait_cross_core(pipe=V, event_id=0)  # here

    kernel(zeros(1, 1), int(cured))


@finds("deadlock", match="AIV_ONLY")
def test_sync_all_for_cores_that_were_not_launched(cured):
    @pl.jit
    def kernel(out: Floats):
        with pl.section_vector():
            pl.system.sync_all(core_type=pl.SyncCoreType.AIV_ONLY if cured else pl.SyncCoreType.MIX)  # here

    kernel[None, 2](zeros(1, 1))


@finds("raised-flag", "warning", match="cross-core event 3")
def test_an_event_left_set(cured):
    @pl.jit
    def kernel(out: Floats):
        with pl.section_cube():
            pl.system.set_cross_core(pipe=FIX, event_id=3)  # here
        with pl.section_vector():
            if cured:
                pl.system.wait_cross_core(pipe=V, event_id=3)

    kernel(zeros(1, 1))


@finds("core-race")
def test_one_overlap_in_a_launch_that_is_checked_on_several_threads(cured):
    @pl.jit
    def kernel(x: Floats, out: Floats, same: Floats):
        with pl.section_vector():
            rows = slots(0, [0, 1], [8, 1024])
            core = pl.get_block_idx()
            for i in pl.range(32 * core, 32 * core + (40 if core == 5 and not cured else 32), 8):
                pl.load(rows.next(), x, [i, 0])
                pl.add(rows.current(), rows.current(), core)
                pl.store(out, rows.current(), [i, 0])  # here
            for i in pl.range(0, 64, 8):
                pl.load(rows.next(), x, [i, 0])
                pl.store(same, rows.current(), [i, 0])

    kernel[None, 16](random(512, 1024), zeros(512, 1024), zeros(64, 1024))
