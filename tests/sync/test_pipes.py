import numpy as np
import pytest

import pypto_pro
import pypto_pro.language as pl
from pypto_pro.language.parser.diagnostics import ParserSyntaxError
from support import faults, rejected
from support.sync import Pipe, Rows, order, row_slots, row_tile


def numbered(rows=4):
    return np.arange(rows * 8, dtype=np.int32).reshape(rows, 8)


def on_vector(body, auto_mutex=True):
    @pl.jit(auto_mutex=auto_mutex)
    def kernel(x: Rows):
        with pl.section_vector():
            body(x)

    x = numbered()
    kernel(x)
    return x


def test_flags_and_barriers_order_a_loop(engine):
    @pl.jit
    def kernel(x: Rows):
        with pl.section_vector():
            tile = row_tile()
            for row in pl.range(pl.get_subblock_idx(), x.shape[0], 2):
                pl.load(tile, x, [row, 0])
                pl.system.bar_mte2()
                order(Pipe.MTE2, Pipe.V, row % 8)
                pl.add(tile, tile, tile)
                order(Pipe.V, Pipe.MTE3, 7)
                pl.store(x, tile, [row, 0])
                pl.system.bar_mte3()
                pl.system.bar_all()
        with pl.section_cube():
            pl.system.bar_m()
            pl.system.bar_mte1()
            pl.system.bar_fix()

    x = numbered(20)
    kernel(x)
    np.testing.assert_array_equal(x, 2 * numbered(20))


def test_a_wait_issued_before_its_set_holds_only_its_pipe():
    def body(x):
        tile = row_tile()
        pl.system.sync_dst(set_pipe=Pipe.MTE2, wait_pipe=Pipe.MTE3, event_id=0)
        pl.store(x, tile, [0, 0])
        pl.load(tile, x, [3, 0])
        pl.system.sync_src(set_pipe=Pipe.MTE2, wait_pipe=Pipe.MTE3, event_id=0)

    np.testing.assert_array_equal(on_vector(body), numbered()[[3, 1, 2, 3]])


def test_a_flag_from_a_pipe_to_itself_orders_that_pipe():
    def body(x):
        tile = row_tile()
        pl.load(tile, x, [1, 0])
        order(Pipe.MTE2, Pipe.MTE2, 0)
        pl.load(tile, x, [3, 0])
        order(Pipe.MTE2, Pipe.MTE3, 0)
        pl.store(x, tile, [0, 0])

    with pypto_pro.checking(notes=True) as report:
        np.testing.assert_array_equal(on_vector(body), numbered()[[3, 1, 2, 3]])
    assert {(finding.severity, finding.code) for finding in report.findings} == {("note", "portability")}


def test_a_queued_command_keeps_the_arguments_of_its_issue():
    def body(x):
        tile = row_tile()
        pl.system.sync_dst(set_pipe=Pipe.MTE2, wait_pipe=Pipe.MTE3, event_id=0)
        for row in pl.range(3):
            pl.set_validshape(tile, [1, row + 1])
            pl.store(x, tile, [row, 0])
        pl.set_validshape(tile, [1, 8])
        pl.load(tile, x, [3, 0])
        pl.system.sync_src(set_pipe=Pipe.MTE2, wait_pipe=Pipe.MTE3, event_id=0)

    np.testing.assert_array_equal(on_vector(body), np.where(np.tri(4, 8), numbered()[3], numbered()))


def held_load_then_store(x):
    """The load is held until the program's end, so only a mutex can keep the store behind it."""
    tile = row_slots(0, [5]).next()
    pl.expands(tile, -1)
    pl.system.sync_dst(set_pipe=Pipe.S, wait_pipe=Pipe.MTE2, event_id=0)
    pl.load(tile, x, [3, 0])
    pl.store(x, tile, [0, 0])
    pl.system.sync_src(set_pipe=Pipe.S, wait_pipe=Pipe.MTE2, event_id=0)


def test_auto_mutex_orders_the_users_of_an_id():
    np.testing.assert_array_equal(on_vector(held_load_then_store)[0], numbered()[3])
    np.testing.assert_array_equal(on_vector(held_load_then_store, auto_mutex=False)[0], -1)


@pytest.mark.parametrize(("ids", "is_ordered"), [([5], True), ([[4, 5]], True), ([6], False)])
def test_aliases_are_ordered_only_through_a_shared_id(ids, is_ordered):
    def body(x):
        loaded, stored = row_slots(0, [5]).next(), row_slots(0, ids).next()
        pl.expands(stored, -1)
        pl.system.sync_dst(set_pipe=Pipe.S, wait_pipe=Pipe.MTE2, event_id=0)
        pl.load(loaded, x, [3, 0])
        pl.store(x, stored, [0, 0])
        pl.system.sync_src(set_pipe=Pipe.S, wait_pipe=Pipe.MTE2, event_id=0)

    np.testing.assert_array_equal(on_vector(body)[0], numbered()[3] if is_ordered else -1)


def test_manual_locks_are_granted_in_program_order_and_mix_with_automatic_ones(engine):
    def body(x):
        bare, managed = row_tile(), row_slots(0, [9]).next()
        pl.system.sync_dst(set_pipe=Pipe.S, wait_pipe=Pipe.MTE2, event_id=0)
        for row in pl.range(3):
            pl.system.mutex_lock(pipe=Pipe.MTE2, mutex_id=9)
            pl.load(bare, x, [3, 0])
            pl.system.mutex_unlock(pipe=Pipe.MTE2, mutex_id=9)
            pl.add(managed, managed, row)
            pl.mutex.mutex_lock(pipe=Pipe.MTE3, mutex_id=9, mode=0)
            pl.store(x, bare, [row, 0])
            pl.mutex.mutex_unlock(pipe=Pipe.MTE3, mutex_id=9)
        pl.system.sync_src(set_pipe=Pipe.S, wait_pipe=Pipe.MTE2, event_id=0)

    np.testing.assert_array_equal(on_vector(body), numbered()[3] + np.array([[0], [1], [2], [0]]))


def test_an_element_read_stalls_the_program_for_its_tile():
    def body(x):
        tile = row_slots(0, [1]).next()
        pl.system.sync_dst(set_pipe=Pipe.V, wait_pipe=Pipe.MTE2, event_id=0)
        pl.load(tile, x, [3, 0])
        pl.system.sync_src(set_pipe=Pipe.V, wait_pipe=Pipe.MTE2, event_id=0)
        x[0, 0] = tile[0, 2]

    assert on_vector(body)[0, 0] == numbered()[3, 2]


def unanswered_wait(x):
    order(Pipe.MTE2, Pipe.V, 3)
    pl.system.sync_dst(set_pipe=Pipe.MTE2, wait_pipe=Pipe.V, event_id=3)  # faults


def wait_on_the_scalar_pipe_before_its_set(x):
    pl.system.sync_dst(set_pipe=Pipe.V, wait_pipe=Pipe.S, event_id=1)  # faults
    pl.system.sync_src(set_pipe=Pipe.V, wait_pipe=Pipe.S, event_id=1)


def barrier_between_a_wait_and_its_set(x):
    pl.system.sync_dst(set_pipe=Pipe.V, wait_pipe=Pipe.MTE3, event_id=2)  # faults
    pl.system.bar_all()
    pl.system.sync_src(set_pipe=Pipe.V, wait_pipe=Pipe.MTE3, event_id=2)


def locked_twice(x):
    pl.system.mutex_lock(pipe=Pipe.V, mutex_id=4)
    pl.system.mutex_lock(pipe=Pipe.MTE2, mutex_id=4)  # faults


def automatic_lock_of_a_held_id(x):
    pl.system.mutex_lock(pipe=Pipe.V, mutex_id=4)
    pl.load(row_slots(0, [4]).next(), x, [0, 0])  # faults


@pytest.mark.parametrize(
    ("body", "reason"),
    [
        (unanswered_wait, r"V waits for flag 3 from MTE2 \(1 sets, 2 waits\)"),
        (wait_on_the_scalar_pipe_before_its_set, "S waits for flag 1"),
        (barrier_between_a_wait_and_its_set, "MTE3 waits for flag 2"),
        (locked_twice, "locked again"),
        (automatic_lock_of_a_held_id, "mutex 4"),
    ],
)
def test_deadlocks(body, reason):
    with faults("deadlock", match=reason):
        on_vector(body)


def flag_id_of_a_cross_core_event(x):
    pl.system.sync_src(set_pipe=Pipe.V, wait_pipe=Pipe.MTE3, event_id=8)  # refused


def all_pipes(x):
    pl.system.mutex_lock(pipe=Pipe.ALL, mutex_id=0)  # refused


def pipe_of_the_cube(x):
    pl.system.sync_dst(set_pipe=Pipe.M, wait_pipe=Pipe.MTE2, event_id=0)  # refused


def barrier_of_the_cube(x):
    pl.system.bar_fix()  # refused


def mutex_id_too_high(x):
    pl.system.mutex_lock(pipe=Pipe.V, mutex_id=32)  # refused


@pytest.mark.parametrize(
    ("body", "message"),
    [
        (flag_id_of_a_cross_core_event, "0..7"),
        (all_pipes, "one pipe"),
        (pipe_of_the_cube, "no pipe M"),
        (barrier_of_the_cube, "cube core"),
        (mutex_id_too_high, "0..31"),
    ],
)
def test_refused(body, message):
    with rejected(ParserSyntaxError, ValueError, match=message):
        on_vector(body)


@pytest.mark.parametrize("wild", [33, -31, 2**40 + 1])
def test_a_run_time_mutex_id_is_taken_modulo_32(engine, wild):
    @pl.jit
    def kernel(x: Rows, mutex: pl.DT_INT64):
        with pl.section_vector():
            pl.system.mutex_lock(pipe=Pipe.S, mutex_id=mutex)
            pl.system.mutex_unlock(pipe=Pipe.S, mutex_id=mutex)
            pl.system.mutex_lock(pipe=Pipe.S, mutex_id=1)
            x[0, 0] = 7
            pl.system.mutex_unlock(pipe=Pipe.S, mutex_id=1)

    x = numbered()
    kernel(x, wild)
    assert x[0, 0] == 7
