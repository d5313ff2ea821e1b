import json
import statistics

import numpy as np
import pytest

import pypto_pro
import pypto_pro.language as pl
from benchmarks.device_timings import TIMINGS, pairs
from pypto_pro._profile import profile as profile_module
from pypto_pro.language import Vf as vf
from support.profiling import Matrix, advice_codes, doubling, in_registers, line_of, ones, profiled, tile_type

Pipe = pl.PipeType
# The first two imply more bandwidth than L2 has. The others were left out of the fit, and stay so.
MISSED = {
    "Elementwise, 512 x 4096, mask hoisted",
    "Elementwise, 2046 x 4096, mask hoisted",
    "Gated delta rule, local value gradient",
    "Histogram of bytes in UB",
    "Histogram of floats, 64 x 512",
}


@pytest.fixture(scope="module")
def estimates():
    return {timing: timing.estimate_us() for timing in TIMINGS}


@pytest.mark.parametrize("held_out", [False, True])
def test_the_published_times(estimates, held_out):
    errors = {
        timing.name: abs(time / timing.published_us - 1)
        for timing, time in estimates.items()
        if timing.held_out == held_out
    }
    far = {name for name, error in errors.items() if error > 0.25}
    assert far <= MISSED and len(far) <= len(errors) / 10
    assert statistics.median(errors.values()) < 0.1


def test_versions_of_a_kernel_are_ranked_as_published(estimates):
    wrong = [(fast.name, slow.name) for fast, slow in pairs(TIMINGS) if estimates[fast] >= estimates[slow]]
    # The second took as long as two waves of blocks would, as on a part with 56 Vector cores.
    assert wrong == [("Histogram of floats, 32 x 512", "Histogram of floats, 64 x 512")]


def test_two_slots_beat_one():
    x, y = ones(512, 1024), ones(512, 1024)
    one, unused, two = (profiled(doubling(*form), 4, x, y, launches=2) for form in ((1,), (2, False), (2,)))
    assert one.cycles == pytest.approx(unused.cycles, rel=0.01)
    assert one.cycles > 1.4 * two.cycles
    assert (one.bottleneck, two.bottleneck) == ("dependencies", "MTE3")
    assert "single-slot" in advice_codes(one)
    assert "unused-slot" in advice_codes(unused)
    assert advice_codes(two) == {"idle-cores"}


def test_a_slot_that_lacks_only_more_trips_gets_no_advice():
    @pl.jit
    def kernel(x: Matrix):
        tiles = pl.make_tile_group(type=tile_type(8, 1024), addrs=0, mutex_ids=[0, 1])
        with pl.section_vector():
            for row in pl.range(0, x.shape[0], 8):
                tile = tiles.next()
                pl.load(tile, x, [row, 0])
                for _ in pl.range(10):
                    pl.add(tile, tile, tile)

    launch = profiled(kernel, 1, ones(8, 1024))
    assert [slot.uses for slot in launch.buffers[0].slots] == [11, 0]
    assert "unused-slot" not in advice_codes(launch)


def vector_cycles(launch):
    return launch.utilisation("V") * launch.cycles


def test_a_dependent_chain_cannot_dual_issue():
    @pl.vector_function
    def one_chain(out, source):
        mask = vf.create_mask(dtype=pl.DT_FP32)
        a = vf.load_align(source, 0)
        for _ in pl.range(6000):
            a = vf.add(a, a, mask)
        vf.store_align(out, a, mask)

    @pl.vector_function
    def independent(out, source):
        mask = vf.create_mask(dtype=pl.DT_FP32)
        a = vf.load_align(source, 0)
        for _ in pl.range(3000):
            vf.store_align(out, vf.add(vf.add(a, a, mask), a, mask), mask)

    # An add can be used after 3 cycles, and two start in each cycle.
    chained, free = in_registers(one_chain), in_registers(independent)
    assert vector_cycles(chained) == pytest.approx(6000 * 3, rel=0.01)
    assert vector_cycles(free) == pytest.approx(6000 / 2, rel=0.03)
    assert "dependent-chain" in advice_codes(chained) - advice_codes(free)


def test_the_slow_instruction_bears_the_cost_of_a_loop():
    @pl.vector_function
    def function(out, source):
        mask = vf.create_mask(dtype=pl.DT_FP32)
        for i in pl.range(128):
            value = vf.load_align(source, 64 * i)
            value = vf.exp(vf.exp(value, mask), mask)
            vf.store_align(out + 64 * i, value, mask)

    launch = in_registers(function)
    assert max(launch.lines, key=lambda line: line.busy_cycles).line == line_of(function, "vf.exp")
    shared = sum(line.busy_cycles for line in launch.lines if line.pipe == "V")
    assert shared == pytest.approx(vector_cycles(launch), abs=1)


def test_a_barrier_in_a_register_loop():
    @pl.vector_function
    def function(out, source):
        mask = vf.create_mask(dtype=pl.DT_FP32)
        for _ in pl.range(1000):
            vf.store_align(out, vf.load_align(out, 0), mask)
            vf.mem_bar(mode=pl.MemBarMode.VST_VLD)

    launch = in_registers(function)
    assert launch.microseconds(vector_cycles(launch)) == pytest.approx(16, rel=0.25)  # measured: 16 ns a trip
    assert "barrier-in-loop" in advice_codes(launch)


@pytest.fixture
def round_figures(tmp_path):
    """A load of 4096 bytes and an add on them each take 1000 cycles. Nothing else takes any time."""
    free = "launch_cycles issue_cycles sync_cycles handoff_cycles tile_overlap_cycles burst_cycles"
    figures = dict.fromkeys(free.split(), 0) | dict.fromkeys(("gm_read_gb_per_s", "l2_gb_per_s"), 1e6)
    tables = {
        "path": {"GM to UB": {"bytes_per_cycle": 4.096, "latency": 0}},
        "tile": {"add": {"setup": 1000, "per_vector": 0}},
        "scalar": {"other": {"interval": 0}},
    }
    path = tmp_path / "round.json"
    path.write_text(json.dumps({"extends": "950pr", "figures": figures, "tables": tables}))
    return path


@pytest.mark.parametrize(
    ("ordering", "cycles"), [("none", 1000), ("flag", 2000), ("bar_all", 2000), ("mutex", 2000)]
)
def test_pipes_overlap_unless_something_orders_them(ordering, cycles, round_figures):
    @pl.jit
    def kernel(x: Matrix):
        tile = pl.make_tile(tile_type(1, 1024), addr=0)
        with pl.section_vector():
            pl.system.mutex_lock(pipe=Pipe.MTE2, mutex_id=0)
            pl.load(tile, x, [0, 0])
            pl.system.mutex_unlock(pipe=Pipe.MTE2, mutex_id=0)
            if ordering == "flag":
                # The wait is issued before its set.
                pl.system.sync_dst(set_pipe=Pipe.MTE2, wait_pipe=Pipe.V, event_id=0)
                pl.system.sync_src(set_pipe=Pipe.MTE2, wait_pipe=Pipe.V, event_id=0)
            elif ordering == "bar_all":
                pl.system.bar_all()
            elif ordering == "mutex":
                pl.system.mutex_lock(pipe=Pipe.V, mutex_id=0)
                pl.system.mutex_unlock(pipe=Pipe.V, mutex_id=0)
            pl.add(tile, tile, tile)

    assert profiled(kernel, 1, ones(1, 1024), part=round_figures).cycles == pytest.approx(cycles, abs=1)


@pl.jit
def uneven(x: Matrix, meets: pl.DT_INT32):
    tile = pl.make_tile(tile_type(1, 1024), addr=0)
    with pl.section_vector():
        for _ in pl.range(pl.get_block_idx()):
            pl.add(tile, tile, tile)
        if meets:
            pl.system.sync_all(core_type=pl.SyncCoreType.AIV_ONLY)
        for _ in pl.range(3 - pl.get_block_idx()):
            pl.add(tile, tile, tile)


def test_sync_all_waits_for_the_slowest_core(round_figures):
    assert [profiled(uneven, 4, ones(1, 1), meets, part=round_figures).cycles for meets in (0, 1)] == [
        3000,
        6000,
    ]


def test_the_cube_core_waits_for_both_vector_cores(round_figures):
    @pl.jit
    def kernel(x: Matrix):
        tile = pl.make_tile(tile_type(1, 1024), addr=0)
        with pl.section_cube():
            pl.system.wait_cross_core(pipe=Pipe.MTE2, event_id=0)
        with pl.section_vector():
            for _ in pl.range(1 + pl.get_subblock_idx()):
                pl.add(tile, tile, tile)
            pl.system.set_cross_core(pipe=Pipe.V, event_id=0)

    launch = profiled(kernel, 1, ones(1, 1), part=round_figures)
    assert [core.end_cycles for core in launch.cores] == [2000, 1000, 2000]
    last_wait = [span for span in launch.timeline if span.kind == "wait"][-1]
    assert (last_wait.core, last_wait.pipe, last_wait.awaited_core, last_wait.awaited_pipe) == (
        0,
        "MTE2",
        2,
        "V",
    )


def test_an_idle_core_shows():
    launch = profiled(doubling(), 64, ones(8 * 16, 1024), ones(8 * 16, 1024), launches=2)
    assert sum(core.end_cycles > launch.cycles / 2 for core in launch.cores) == 16
    assert "imbalance" in advice_codes(launch)


def test_l2_stays_warm_between_launches():
    x, y = ones(2048, 1024), ones(2048, 1024)
    cold = profiled(doubling(), 64, x, y)
    warm = profiled(doubling(), 64, x, y, launches=2)
    emptied = profiled(doubling(), 64, x, y, launches=2, cold_l2=True)
    assert (cold.l2_hit_rate, warm.l2_hit_rate, emptied.l2_hit_rate) == (0, 1, 0)
    assert emptied.cycles == cold.cycles > 2 * warm.cycles
    assert (cold.bottleneck, advice_codes(cold)) == ("GM", {"cold-l2"})
    assert profiled(doubling(), 64, x, y, part="950dt").cycles < 0.7 * cold.cycles


def test_blocks_beyond_the_chip_run_in_waves():
    @pl.jit(mode="simt", max_threads=256)
    def kernel(x: pl.Tensor[[pl.STATIC], pl.DT_FP32]):
        x[pl.simt.block_idx().x * 256 + pl.simt.thread_idx().x] = 2.0

    x = ones(640 * 256)
    with pypto_pro.profiling() as profile:
        for blocks in (640, 64, 128, 640):
            kernel[blocks, 256](x)
    _, one_wave, two_waves, ten_waves = profile.launches
    assert len(ten_waves.cores) == 64
    assert ten_waves.cycles - one_wave.cycles == pytest.approx(
        9 * (two_waves.cycles - one_wave.cycles), rel=0.05
    )
    assert ten_waves.counters()["gm_write_bytes"] == x.nbytes


def test_neither_threads_nor_a_log_on_disk_change_the_estimate(monkeypatch):
    x, y = np.ones((2, 4096, 64), np.float32)
    found = []
    for threads, log_memory in (("1", 1 << 30), ("4", 1 << 30), ("4", 0)):
        monkeypatch.setenv("PYPTO_PRO_THREADS", threads)
        monkeypatch.setattr(profile_module, "LOG_MEMORY", log_memory)
        launch = profiled(doubling(rows=1, cols=64), 8, x, y)
        found.append((launch.cycles, launch.counters(), list(launch.timeline)))
    assert found[0] == found[1] == found[2]
