"""Races between the pipes of one core, and misused flags and mutexes."""

import numpy as np

import pypto_pro.language as pl
from pypto_pro.language import Vf as vf
from support.checking import (
    FIX,
    MTE1,
    MTE2,
    MTE3,
    ROW,
    Acc,
    Floats,
    Halves,
    Left,
    M,
    Mat,
    Right,
    V,
    finds,
    operands,
    order,
    random,
    slots,
    tile,
    zeros,
)


@finds(
    "pipe-race",
    match=r"`row`, elements \[0, 0\] to \[0, 63\], may be read on MTE3 before being written on V(?s:.*)only the tiles of a pl.make_tile_group",
)
def test_auto_mutex_leaves_a_bare_tile_alone(cured):
    @pl.jit
    def kernel(out: Floats):
        with pl.section_vector():
            row = pl.make_tile(ROW, addr=0)
            pl.expands(row, 1.0)  # here
            if cured:
                order(V, MTE3)
            pl.store(out, row, [0, 0])  # here

    kernel(zeros(1, 64))


@finds("pipe-race", match="tile `loaded` and tile `view` overlap but share no mutex id")
def test_groups_at_one_address_need_one_id(cured):
    @pl.jit
    def kernel(x: Floats, out: Floats):
        with pl.section_vector():
            loaded = pl.make_tile_group(type=ROW, addrs=0, mutex_ids=[0])
            view = pl.make_tile_group(type=ROW, addrs=0, mutex_ids=[0 if cured else 1])
            result = tile(256, 2)
            for i in pl.range(4):
                pl.load(loaded.next(), x, [i, 0])  # here
                pl.exp(result, view.next())  # here
                pl.store(out, result, [i, 0])
                pl.system.bar_mte2()

    kernel(random(4, 64), zeros(4, 64))


@finds("pipe-race", match="tensor `work`.*read on MTE2 before being written on MTE3(?s:.*)never GM")
def test_a_reload_from_gm_through_another_slot(cured):
    @pl.jit
    def kernel(work: Floats, out: Floats):
        with pl.section_vector():
            rows = slots(0, [0] if cured else [0, 1])
            pl.expands(rows.next(), 1.0)
            pl.store(work, rows.current(), [0, 0])  # here
            pl.load(rows.next(), work, [0, 0])  # here
            pl.store(out, rows.current(), [0, 0])

    kernel(zeros(1, 64), zeros(1, 64))


@finds("pipe-race", match="written on MTE2 while still being read on V")
def test_forward_flags_alone_even_with_equal_data(cured):
    @pl.jit(auto_mutex=False)
    def kernel(x: Floats, out: Floats):
        with pl.section_vector():
            row = pl.make_tile(ROW, addr=0)
            total = pl.make_tile(ROW, addr=256)
            pl.expands(total, 0.0)
            for i in pl.range(3):
                pl.load(row, x, [i, 0])  # here
                order(MTE2, V)
                pl.add(total, total, row)  # here
                if cured:
                    order(V, MTE2)
            order(V, MTE3)
            pl.store(out, total, [0, 0])

    kernel(np.ones((3, 64), np.float32), zeros(1, 64))


@finds("pipe-race", match="share no mutex id")
def test_a_second_slot_that_overlaps_the_next_group(cured):
    @pl.jit
    def kernel(x: Floats, out: Floats):
        with pl.section_vector():
            rows = slots(0, [0, 1])
            result = tile(512 if cured else 256, 2)
            pl.expands(result, 0.0)
            pl.store(out, result, [0, 0])  # here
            order(V, MTE2)
            pl.load(rows[1], x, [0, 0])  # here

    kernel(random(1, 64), zeros(1, 64))


@finds("pipe-race", match="on MTE1 before being written on MTE2")
def test_a_move_out_of_l1_before_its_load(cured):
    @pl.jit(auto_mutex=False)
    def kernel(a: Halves):
        with pl.section_cube():
            staged = tile(0, 0, [32, 32], pl.DT_FP16, Mat)
            pl.load(staged, a, [0, 0])  # here
            if cured:
                order(MTE2, MTE1)
            pl.move(tile(0, 1, [32, 32], pl.DT_FP16, Left), staged)  # here

    kernel(random(32, 32, dtype=np.float16))


@finds("pipe-race", match="read on S")
def test_the_program_does_not_wait_for_its_pipes(cured):
    @pl.jit
    def kernel(x: Floats, out: Floats):
        with pl.section_vector():
            row = pl.make_tile(ROW, addr=0)
            pl.load(row, x, [0, 0])  # here
            if cured:
                pl.system.bar_all()
            out[0, 0] = row[0, 5]  # here

    kernel(random(1, 64), zeros(1, 1))


@finds("pipe-race")
def test_a_dump_hides_no_race(cured):
    @pl.jit
    def kernel(x: Floats, out: Floats):
        with pl.section_vector():
            row = pl.make_tile(ROW, addr=0)
            pl.load(row, x, [0, 0])  # here
            pl.dump_data(row)
            if cured:
                order(MTE2, MTE3)
            pl.store(out, row, [0, 0])  # here

    kernel(random(1, 64), zeros(1, 64))


@finds("pipe-race", match="read on V before being written on MTE2")
def test_a_vector_function_counts_as_one_command(cured):
    @pl.vector_function
    def every_other_row(rows):
        for i in pl.range(2):
            value = vf.load_align(rows, 128 * i)  # here
            vf.store_align(rows, value, vf.create_mask(), 256 + 64 * i)

    @pl.jit
    def kernel(x: Floats):
        with pl.section_vector():
            rows = pl.make_tile(pl.TileType([6, 64], pl.DT_FP32), addr=0)
            first = 1 if cured else 2
            pl.load(rows[first : first + 1, :], x, [0, 0])  # here
            every_other_row(rows)

    kernel(random(1, 64))


@finds("pipe-race", match="bar_mte3")
def test_two_stores_to_one_place(cured):
    @pl.jit
    def kernel(out: Floats):
        with pl.section_vector():
            rows = slots(0, [0, 1])
            for i in pl.range(2):
                pl.expands(rows.next(), i + 1)
                pl.store(out, rows.current(), [0, 0])  # here
                if cured:
                    pl.system.bar_mte3()

    kernel(zeros(1, 64))


@finds("pipe-race", match="bar_mte2")
def test_a_load_over_a_fill_of_l1(cured):
    @pl.jit
    def kernel(a: Halves):
        with pl.section_cube():
            staged = tile(0, 0, [32, 32], pl.DT_FP16, Mat)
            pl.expands(staged, 0.0)  # here
            if cured:
                pl.system.bar_mte2()
            pl.set_validshape(staged, [16, 32])
            pl.load(staged, a, [0, 0])  # here
            pl.move(tile(0, 1, [32, 32], pl.DT_FP16, Left), staged)  # here

    kernel(random(16, 32, dtype=np.float16))


@finds("pipe-race", match="give phase= to both")
def test_a_phased_product_drained_without_a_phase(cured):
    @pl.jit
    def kernel(a: Halves, out: Floats):
        with pl.section_cube():
            left, right = operands(a, a)
            product = tile(0, 0, [32, 32], space=Acc)
            pl.matmul(product, left, right, phase=pl.AccPhase.Final)  # here
            if cured:
                order(M, FIX)
            pl.store(out, product, [0, 0])  # here

    kernel(random(32, 32, dtype=np.float16), zeros(32, 32))


@finds("pipe-race")
def test_one_array_passed_twice(cured):
    @pl.jit
    def kernel(x: Floats, out: Floats):
        with pl.section_vector():
            rows = slots(0, [0, 1])
            pl.load(rows.next(), x, [1, 0])  # here
            pl.expands(rows.next(), 1.0)
            pl.store(out, rows.current(), [0, 0])  # here

    both = random(3, 64)
    kernel(both[:2], both[2:] if cured else both[1:2])


@finds("tile-overlap", match="bytes 0 to 32767.*bytes 16384 to 49151")
def test_two_tiles_of_l1_that_partly_overlap(cured):
    @pl.jit
    def kernel(a: Halves, b: Halves):
        with pl.section_cube():
            first = tile(0, 0, [128, 128], pl.DT_FP16, Mat)
            second = tile(32768 if cured else 16384, 1, [128, 128], pl.DT_FP16, Mat)
            pl.load(first, a, [0, 0])  # here
            pl.system.bar_mte2()
            pl.load(second, b, [0, 0])  # here
            order(MTE2, MTE1)
            pl.move(tile(0, 2, [128, 128], pl.DT_FP16, Left), first)  # here
            pl.move(tile(0, 3, [128, 128], pl.DT_FP16, Right), second)

    kernel(random(128, 128, dtype=np.float16), -random(128, 128, dtype=np.float16))


@finds("tile-overlap", match="overwritten through tile `b`")
def test_two_tiles_at_one_address(cured):
    @pl.jit
    def kernel(x: Floats, out: Floats):
        with pl.section_vector():
            a = tile(0, 0)
            b = tile(256 if cured else 0, 0)
            pl.load(a, x, [0, 0])  # here
            pl.load(b, x, [1, 0])  # here
            pl.add(a, a, b)  # here
            pl.store(out, a, [0, 0])

    kernel(random(2, 64), zeros(1, 64))


@finds("lost-flag")
def test_a_flag_set_twice(cured):
    @pl.jit
    def kernel(out: Floats):
        with pl.section_vector():
            pl.system.sync_src(set_pipe=V, wait_pipe=MTE2, event_id=0)  # here
            pl.system.sync_src(set_pipe=V, wait_pipe=MTE2, event_id=int(cured))  # here
            pl.system.sync_dst(set_pipe=V, wait_pipe=MTE2, event_id=0)
            pl.system.sync_dst(set_pipe=V, wait_pipe=MTE2, event_id=int(cured))

    kernel(zeros(1, 1))


@finds("raised-flag", "warning")
def test_a_flag_left_raised(cured):
    @pl.jit
    def kernel(out: Floats):
        with pl.section_vector():
            pl.system.sync_src(set_pipe=V, wait_pipe=MTE2, event_id=0)  # here
            if cured:
                pl.system.sync_dst(set_pipe=V, wait_pipe=MTE2, event_id=0)

    kernel(zeros(1, 1))


@finds("unpaired-mutex", match="still locked")
def test_a_lock_held_at_the_end(cured):
    @pl.jit
    def kernel(out: Floats):
        with pl.section_vector():
            pl.system.mutex_lock(pipe=V, mutex_id=1)  # here
            if cured:
                pl.system.mutex_unlock(pipe=V, mutex_id=1)

    kernel(zeros(1, 1))


@finds("unpaired-mutex", match="unlocked on MTE3, but was locked on V")
def test_an_unlock_on_another_pipe(cured):
    @pl.jit
    def kernel(out: Floats):
        with pl.section_vector():
            pl.system.mutex_lock(pipe=V, mutex_id=1)  # here
            pl.system.mutex_unlock(pipe=V if cured else MTE3, mutex_id=1)  # here

    kernel(zeros(1, 1))


@finds("deadlock", match="Final")
def test_an_accumulator_that_is_never_finalised(cured):
    @pl.jit
    def kernel(a: Halves, out: Floats):
        with pl.section_cube():
            left, right = operands(a, a)
            product = tile(0, 0, [32, 32], space=Acc)
            pl.matmul(product, left, right, phase=pl.AccPhase.Final if cured else pl.AccPhase.Partial)
            pl.store(out, product, [0, 0], phase=pl.STPhase.Final)  # here

    kernel(random(32, 32, dtype=np.float16), zeros(32, 32))


@finds("unused-slot", "note", notes=True)
def test_a_group_that_never_rotates(cured):
    @pl.jit
    def kernel(x: Floats):
        with pl.section_vector():
            rows = pl.make_tile_group(type=ROW, addrs=0, mutex_ids=[0, 1])  # here
            pl.load(rows.next() if cured else rows.current(), x, [0, 0])  # here

    kernel(random(1, 64))
