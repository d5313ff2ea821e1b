import numpy as np
import pytest

import pypto_pro
import pypto_pro.language as pl
from pypto_pro.language.parser.diagnostics import ParserSyntaxError
from support import faults, rejected
from support.sync import Mode, Pipe, Rows, copy_row, order, row_tile

Cores = pl.SyncCoreType


def zeros(rows):
    return np.zeros((rows, 8), np.int32)


def mixed(vector, cube, rows, blocks=1):
    @pl.jit
    def kernel(x: Rows):
        with pl.section_vector():
            vector(x)
        with pl.section_cube():
            cube(x)

    x = zeros(rows)
    kernel[None, blocks](x)
    return x


def idle(x):
    pass


def test_cores_know_their_places():
    def record(x, row):
        x[row, 0] = pl.get_block_idx()
        x[row, 1] = pl.get_subblock_idx()
        x[row, 2] = pl.get_subblock_num()

    def vector(x):
        record(x, 2 + pl.get_block_idx())

    def cube(x):
        record(x, pl.get_block_idx())

    expected = [[0, 0, 1], [1, 0, 1], [0, 0, 2], [1, 1, 2], [2, 0, 2], [3, 1, 2]]
    assert mixed(vector, cube, 6, blocks=2)[:, :3].tolist() == expected


def test_the_sides_of_a_block_play_ping_pong(engine, threads):
    """Row 3b belongs to the Cube core of block b, and the next two to its Vector cores."""

    def vector(x):
        first = pl.get_block_idx() // 2 * 3
        for step in pl.range(20):
            pl.system.wait_cross_core(pipe=Pipe.MTE2, event_id=step % 16)
            copy_row(x, first + 1 + pl.get_subblock_idx(), first, 1 + pl.get_subblock_idx())
            pl.system.set_cross_core(pipe=Pipe.MTE3, event_id=15)

    def cube(x):
        first = pl.get_block_idx() * 3
        for step in pl.range(20):
            pl.system.set_cross_core(pipe=Pipe.S, event_id=step % 16)
            pl.system.wait_cross_core(pipe=Pipe.S, event_id=15)
            pl.system.dcci(x, [first + 1, 0])
            x[first, 0] = x[first + 1, 0] + x[first + 2, 0]
            pl.system.dcci(
                x, first * 8, cache_line=pl.CacheLine.SINGLE_CACHE_LINE, dst=pl.DcciDst.CACHELINE_OUT
            )

    np.testing.assert_array_equal(mixed(vector, cube, 3 * 32, blocks=32)[::3, 0], 3 * (2**20 - 1))


def test_unicast_serves_one_vector_core_and_shares_the_default_modes_counters():
    def vector(x):
        pl.system.wait_cross_core(pipe=Pipe.S, event_id=2)
        x[1 + pl.get_subblock_idx(), 0] = x[0, 0]
        pl.system.set_cross_core(pipe=Pipe.S, event_id=3, sync_mode=Mode.UNICAST_BLOCK)

    def cube(x):
        for core in pl.range(1, -1, -1):
            x[0, 0] = 10 + core
            pl.system.set_cross_core(pipe=Pipe.S, event_id=2 + 16 * core, sync_mode=Mode.UNICAST_BLOCK)
            pl.system.wait_cross_core(pipe=Pipe.S, event_id=3 + 16 * core, sync_mode=Mode.UNICAST_BLOCK)

    assert mixed(vector, cube, 3)[1:, 0].tolist() == [10, 11]


def rotate(x, meet, ring, index):
    """Five times, each core of a ring takes its neighbour's row and adds its own number."""
    first = index // ring * ring
    cores = x.shape[0] // 2
    for step in pl.range(5):
        copy_row(x, (step + 1) % 2 * cores + index, step % 2 * cores + first + (index + 1) % ring, index)
        meet()


def rotated(cores, ring):
    numbers = np.arange(cores).reshape(-1, ring)
    return sum(np.roll(numbers, -step, axis=1) for step in range(5)).ravel()


@pytest.mark.parametrize(("mode", "ring"), [(Mode.INTER_SUBBLOCK, 2), (Mode.INTER_BLOCK, 64)], ids=str)
def test_vector_cores_meet(mode, ring, threads):
    def meet():
        pl.system.set_cross_core(pipe=Pipe.MTE3, event_id=9, sync_mode=mode)
        pl.system.wait_cross_core(pipe=Pipe.MTE2, event_id=9, sync_mode=mode)

    def vector(x):
        rotate(x, meet, ring, pl.get_block_idx())

    def cube(x):
        if mode == Mode.INTER_BLOCK:
            pl.system.set_cross_core(pipe=Pipe.FIX, event_id=9, sync_mode=mode)
            pl.system.wait_cross_core(pipe=Pipe.MTE2, event_id=9, sync_mode=mode)

    np.testing.assert_array_equal(mixed(vector, cube, 128, blocks=32)[64:, 0], rotated(64, ring))


@pytest.mark.parametrize("form", ["hard", "soft", "event"])
def test_a_vector_only_kernel_meets(form, engine, threads):
    @pl.jit
    def kernel(x: Rows, counters: Rows):
        with pl.section_vector():
            for step in pl.range(5):
                index = pl.get_block_idx()
                copy_row(x, (step + 1) % 2 * 40 + index, step % 2 * 40 + (index + 1) % 40, index)
                if form == "hard":
                    pl.system.sync_all(core_type=Cores.AIV_ONLY)
                elif form == "soft":
                    pl.system.sync_all(
                        [counters, row_tile(64), 40], core_type=Cores.AIV_ONLY, mode=pl.SyncAllMode.SOFT
                    )
                else:
                    pl.system.set_cross_core(pipe=Pipe.MTE3, event_id=0, sync_mode=Mode.INTER_BLOCK)
                    pl.system.wait_cross_core(pipe=Pipe.MTE2, event_id=0, sync_mode=Mode.INTER_BLOCK)

    x = zeros(80)
    kernel[None, 40](x, zeros(40))
    np.testing.assert_array_equal(x[40:, 0], rotated(40, 40))


def test_sync_all_joins_the_kinds_of_core_that_it_names(threads):
    def vector(x):
        copy_row(x, pl.get_block_idx(), pl.get_block_idx(), pl.get_block_idx())
        pl.system.sync_all()
        pl.system.sync_all(core_type=Cores.AIC_ONLY)

    def cube(x):
        block = pl.get_block_idx()
        pl.system.sync_all(core_type=Cores.MIX)
        x[16 + block, 0] = x[15 - 2 * block, 0]
        pl.system.sync_all(core_type=Cores.AIC_ONLY)
        x[16 + block, 1] = x[16 + 7 - block, 0]

    assert mixed(vector, cube, 24, blocks=8)[16:, :2].tolist() == [[15 - 2 * b, 2 * b + 1] for b in range(8)]


def test_a_grid_wait_may_be_issued_before_its_set(threads):
    def vector(x):
        tile, index = row_tile(), pl.get_block_idx()
        pl.system.wait_cross_core(pipe=Pipe.MTE2, event_id=1, sync_mode=Mode.INTER_BLOCK)
        pl.load(tile, x, [7 - index, 0])
        pl.expands(row_tile(32), index)
        order(Pipe.V, Pipe.MTE3)
        pl.store(x, row_tile(32), [index, 0])
        pl.system.set_cross_core(pipe=Pipe.MTE3, event_id=1, sync_mode=Mode.INTER_BLOCK)
        order(Pipe.MTE2, Pipe.MTE3)
        pl.store(x, tile, [8 + index, 0])

    assert mixed(vector, idle, 16, blocks=4)[8:, 0].tolist() == list(range(7, -1, -1))


def test_the_two_vector_cores_take_turns_at_gm():
    def vector(x):
        for row in pl.range(3):
            copy_row(x, row, row, 5)

    np.testing.assert_array_equal(mixed(vector, idle, 3), 5)


def test_a_producer_that_runs_far_ahead_lets_its_consumer_keep_up():
    def vector(x):
        for _ in pl.range(100):
            pl.system.wait_cross_core(pipe=Pipe.S, event_id=0)
            x[pl.get_subblock_idx(), 0] += 1

    def cube(x):
        for _ in pl.range(100):
            pl.system.set_cross_core(pipe=Pipe.FIX, event_id=0)

    np.testing.assert_array_equal(mixed(vector, cube, 2)[:, 0], 100)


def test_structs_cross_through_the_shared_scalar_buffer(engine):
    def vector(x):
        message = pl.struct("Message", first=0, second=0.0, rest=[0, 0])
        pl.system.wait_cross_core(pipe=Pipe.S, event_id=0)
        pl.ssbuf_load(message, 64 * pl.get_subblock_idx())
        row = pl.get_block_idx()
        x[row, 0] = message.first
        x[row, 1] = message.second * 2
        x[row, 2] = message.rest[1]

    def cube(x):
        message = pl.struct("Message", first=0, second=1.5, rest=[0, 0])
        for core in pl.range(2):
            message.first = pl.get_block_idx()
            message.rest[1] = core
            pl.ssbuf_store(message, 64 * core)
        pl.system.set_cross_core(pipe=Pipe.S, event_id=0)

    assert mixed(vector, cube, 4, blocks=2)[:, :3].tolist() == [[0, 3, 0], [0, 3, 1], [1, 3, 0], [1, 3, 1]]


@pytest.mark.parametrize(
    ("offset", "code"), [(3068, "out-of-bounds"), (-4, "out-of-bounds"), (2, "misaligned")]
)
def test_the_shared_scalar_buffer_has_bounds(offset, code):
    def cube(x):
        message = pl.struct("Message", value=0)
        pl.ssbuf_store(message, offset)  # faults

    with faults(code):
        mixed(idle, cube, 1)


def test_a_deadlock_lists_each_wait_with_its_counts_and_folds_equal_cores(threads):
    def vector(x):
        for _ in pl.range(pl.get_subblock_idx() * 2):
            pl.system.set_cross_core(pipe=Pipe.V, event_id=4)

    def cube(x):
        pl.system.wait_cross_core(pipe=Pipe.MTE1, event_id=4)  # faults

    with faults("deadlock") as caught:
        mixed(vector, cube, 1, blocks=6)
    (party,) = caught.value.findings[0].locations
    assert (
        party.label
        == "cube cores 0-5: MTE1 waits for cross-core event 4 from its first vector core (0 sets, 1 waits)"
    )


def test_a_counter_that_nobody_consumes_overflows():
    def cube(x):
        for _ in pl.range(16):
            pl.system.set_cross_core(pipe=Pipe.FIX, event_id=0)  # faults

    with faults("deadlock", match="overflows after 15"):
        mixed(idle, cube, 1)


def test_sync_all_hangs_without_every_participant(threads):
    def vector(x):
        pl.system.sync_all()  # faults

    with faults("deadlock", match="6 of 9 cores"):
        mixed(vector, idle, 1, blocks=3)

    @pl.jit
    def vector_only(x: Rows):
        with pl.section_vector():
            vector(x)

    with faults("deadlock", match="AIV_ONLY"):
        vector_only(zeros(1))


def test_events_inside_a_block_need_a_mixed_kernel():
    @pl.jit
    def kernel(x: Rows):
        with pl.section_vector():
            pl.system.set_cross_core(pipe=Pipe.V, event_id=0)  # refused

    with rejected(ValueError, match="section_cube"):
        kernel(zeros(1))


def event_id_too_high(x):
    pl.system.set_cross_core(pipe=Pipe.V, event_id=16, sync_mode=Mode.UNICAST_BLOCK)  # refused


def event_on_all_pipes(x):
    pl.system.wait_cross_core(pipe=Pipe.ALL, event_id=0)  # refused


def hard_barrier_with_workspaces(x):
    pl.system.sync_all([x, row_tile()])  # refused


def soft_barrier_without_workspaces(x):
    pl.system.sync_all(mode=pl.SyncAllMode.SOFT)  # refused


def soft_barrier_without_a_tile(x):
    pl.system.sync_all([x], mode=pl.SyncAllMode.SOFT)  # refused


def cache_offset_of_another_rank(x):
    pl.system.dcci(x, [0])  # refused


@pytest.mark.parametrize(
    ("vector", "message"),
    [
        (event_id_too_high, "0..15"),
        (event_on_all_pipes, "one pipe"),
        (hard_barrier_with_workspaces, "takes no 'workspaces'"),
        (soft_barrier_without_workspaces, "needs 'workspaces'"),
        (soft_barrier_without_a_tile, "a Vec tile"),
        (cache_offset_of_another_rank, "one for each axis"),
    ],
)
def test_refused(vector, message):
    with rejected(ParserSyntaxError, ValueError, match=message):
        mixed(vector, idle, 1)


def test_checking_reports_a_set_that_sync_all_would_take_for_its_own():
    def vector(x):
        pl.system.sync_all()
        pl.system.wait_cross_core(pipe=Pipe.V, event_id=12)

    def cube(x):
        pl.system.set_cross_core(pipe=Pipe.FIX, event_id=12)
        pl.system.sync_all()

    with pypto_pro.checking() as report:
        mixed(vector, cube, 1)
    assert ["uses that id itself" in finding.message for finding in report.findings] == [True]


def test_checking_reports_a_struct_that_nobody_stored():
    def vector(x):
        message = pl.struct("Message", value=0)
        pl.ssbuf_load(message, 0)

    with pypto_pro.checking() as report:
        mixed(vector, idle, 1)
    assert [finding.code for finding in report.findings] == ["uninitialized"]
