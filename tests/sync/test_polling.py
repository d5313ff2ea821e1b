"""Scalar loops that wait for another core, or for nothing."""

import textwrap

import numpy as np
import pytest

import pypto_pro
from support import faults
from support.simt import define

KERNEL = """
@pl.vector_function
def double(tile):
    mask = vf.create_mask()
    vf.store_align(tile, vf.add(vf.load_align(tile), vf.load_align(tile), mask), mask)

@pl.vector_function(mode="simt", max_threads=32)
def fetch(tile, flags):
    tile[0, simt.thread_idx().x] = flags[0, simt.thread_idx().x]
    flags[1, simt.thread_idx().x] = 7

@pl.vector_function(mode="simt", max_threads=32)
def count(flags):
    if simt.thread_idx().x == 0:
        flags[1, 0] += 1
        flags[0, 0] = flags[1, 0] // 5000

@pl.jit
def kernel(flags: pl.Tensor[[8, 64], pl.DT_INT32]):
    kind = pl.TileType(shape=[1, 64], dtype=pl.DT_INT32)
    tiles = pl.make_tile_group(type=kind, addrs=[0, 256, 512], mutex_ids=[0, 1, 2])
    with pl.section_vector():
        core = pl.get_block_idx()
        spins = 0
{}
"""
WAITS = {
    "plain": "while flags[0, 0] == 0: pass",
    "counting": """
        most = 0
        while flags[0, 0] == 0:
            spins += 1
            if spins > most:
                most = spins
        flags[2, 0] = most
    """,
    "counting in records": """
        poll = pl.struct("Poll", wanted=1, tries=0, column=0)
        seen = pl.array(2, dtype=pl.DT_INT32)
        seen[1] = 0
        while flags[0, poll.column] != poll.wanted:
            poll.tries += 1
            poll.column = (poll.column + 1) % 3
            seen[1] += 1
        flags[2, 0] = poll.tries + seen[1]
    """,
    "counting in a struct array": """
        polls = pl.struct_array(3, "Poll", wanted=1, tries=0, seen=[0, 0, 0], column=0)
        while flags[0, polls[core].column] != polls[1].wanted:
            polls[0].tries += 1
            polls[core].tries += 2
            polls[core].seen[core] += polls[2].tries
            polls[core].column = (polls[core].column + 1) % 3
        flags[2, 0] = polls[core].tries + polls[1].seen[1]
    """,
    "counting at a run-time index": """
        poll = pl.struct("Poll", wanted=1, tries=[0, 0, 0], column=0)
        seen = pl.array(3, dtype=pl.DT_INT32)
        seen[core] = 0
        while flags[0, poll.column] != poll.wanted:
            poll.tries[core] += 1
            seen[core] += 1
        flags[2, 0] = poll.tries[0] + seen[core]
    """,
    "counting in a chosen struct": """
        polls = pl.struct("Poll", wanted=1, tries=0), pl.struct("Poll", wanted=1, tries=0)
        while flags[0, 0] != polls[core % 2].wanted:
            polls[core % 2].tries += 1
        flags[2, 0] = polls[0].tries
    """,
    "storing": "while flags[0, 0] == 0: flags[1, core] = 5",
    "scanning": "while flags[0, spins] == 0: spins = (spins + 1) % 61",
    "nested": """
        for i in pl.range(3):
            while flags[0, 0] == 0:
                for j in pl.range(4):
                    spins += j
            flags[2, i] = spins
    """,
    "transfers": """
        while True:
            tile = tiles.next()
            pl.load(tile, flags, [0, 0])
            double(tile)
            pl.store(flags, tile, [3, 0])
            if tile[0, 0] != 0:
                break
    """,
    "threads": """
        while True:
            fetch[32](tiles[0], flags)
            if tiles[0][0, 0] != 0:
                break
    """,
    "locks": """
        while flags[0, 0] == 0:
            pl.system.mutex_lock(pipe=pl.PipeType.V, mutex_id=9)
            pl.system.mutex_unlock(pipe=pl.PipeType.V, mutex_id=9)
    """,
}


@pytest.fixture(params=[1, 3], ids=["one host thread", "three"])
def host_threads(request, monkeypatch):
    monkeypatch.setenv("PYPTO_PRO_THREADS", str(request.param))
    return request.param


def launch(body, blocks=1):
    lines = textwrap.dedent(body).strip().splitlines()
    marked = [line + "  # faults" * line.lstrip().startswith("while") for line in lines]
    flags = np.zeros((8, 64), np.int32)
    define(KERNEL.format(textwrap.indent("\n".join(marked), " " * 8)))["kernel"][None, blocks](flags)
    return flags


@pytest.mark.parametrize("wait", WAITS)
def test_a_wait_that_nothing_ends_is_a_deadlock(wait, engine, host_threads):
    with faults("deadlock", match="nothing is left to end it"):
        launch(WAITS[wait], 3)


@pytest.mark.parametrize("wait", WAITS)
def test_a_slow_core_ends_the_wait(wait, engine, host_threads):
    slowly = "if core == 2:\n    for k in pl.range(300000): flags[7, 0] = k\n    flags[0, 0] = 1\nelse:\n"
    flags = launch(slowly + textwrap.indent(textwrap.dedent(WAITS[wait]), "    "), 3)
    assert flags[7, 0] == 299999


@pytest.mark.parametrize("watch", [pypto_pro.checking, pypto_pro.profiling])
def test_listeners_do_not_hide_a_deadlock(watch):
    with faults("deadlock"), watch():
        launch(WAITS["transfers"])


def test_a_flag_that_is_read_once_is_a_deadlock():
    with faults("deadlock", match="read it anew"):
        launch("seen = flags[0, 0]\nwhile seen == 0: spins += 1")


@pytest.mark.parametrize(
    "loop",
    [
        "while flags[0, 0] == 0:\n    spins += 1\n    flags[0, 0] = spins >> 14",
        "while flags[0, 0] == 0:\n    spins += 1\n    if spins == 20000:\n        flags[0, 0] = 1",
        "while flags[0, 0] == 0: count[32](flags)",
        """
        pl.expands(tiles[0], 0)
        while flags[0, 0] == 0:
            pl.add(tiles[0], tiles[0], 1)
            pl.shr(tiles[1], tiles[0], 13)
            pl.store(flags, tiles[1], [0, 0])
        """,
        """
        for i in pl.range(300):
            spins = 0
            while flags[1, 0] + spins < 251:
                spins += 1
        flags[0, 0] = 1
        """,
        """
        s = pl.struct("S", low=0, high=0)
        while flags[0, 0] == 0:
            flags[0, 0] = s.high
            s.high = s.low >> 16
            s.low += 1
        """,
        """
        a = pl.array(2, dtype=pl.DT_INT64)
        a[0] = 0
        while flags[0, 0] == 0:
            a[0] += 1
            flags[0, 0] = a[core] >> 16
        """,
        """
        all = pl.struct_array(2, "S", count=0)
        own = all[core]
        while flags[0, 0] == 0:
            all[0].count += 1
            flags[0, 0] = own.count >> 16
        """,
        """
        all = pl.struct_array(3, "S", idle=0, counts=[0, 0])
        while flags[0, 0] == 0:
            all[core + 2].counts[core + 1] += 1
            all[core + 2].idle += 1
            flags[0, 0] = all[2].counts[1] >> 16
        """,
        """
        pair = pl.struct("S", count=0), pl.struct("S", count=0)
        while flags[0, 0] == 0:
            pair[core + 1].count += 1
            flags[0, 0] = pair[1].count >> 16
        """,
    ],
    ids=[
        *("stored", "guarded", "in GM", "in UB", "entered again", "in fields", "in an array", "in an alias"),
        *("in an element's array", "in a chosen struct"),
    ],
)
def test_a_loop_that_hides_its_progress_is_no_deadlock(loop, engine):
    assert launch(loop)[0, 0] == 1


@pytest.mark.parametrize("blocks", [2, 48])
@pytest.mark.parametrize("trips", [1000, 2**40])
def test_counted_polling_lets_the_last_block_run(blocks, trips, host_threads):
    body = f"""
        if core == {blocks - 1}:
            flags[0, 0] = 1
        for spin in pl.range({trips}):
            if flags[0, 0] != 0:
                flags[1 + core // 64, core % 64] = 1
                break
    """
    # A bounded wait may run out while another host thread starts the last block.
    assert launch(body, blocks)[1:].sum() == blocks or (trips, host_threads) == (1000, 3)


def test_a_program_runs_ahead_for_a_core_that_polls(host_threads):
    body = """
        event = pl.CrossCoreSyncMode.INTER_BLOCK
        if core == 0:
            for spin in pl.range(1 << 40):
                if flags[0, 0] != 0:
                    break
        pl.system.set_cross_core(pipe=pl.PipeType.MTE3, event_id=1, sync_mode=event)
        pl.system.wait_cross_core(pipe=pl.PipeType.MTE2, event_id=1, sync_mode=event)
        flags[0, 0] = 1
    """
    assert launch(body, 2)[0, 0] == 1


def test_a_blocked_loop_queues_only_so_much():
    body = """
        for i in pl.range(1 << 40):
            pl.system.sync_dst(set_pipe=pl.PipeType.MTE2, wait_pipe=pl.PipeType.V, event_id=0)  # faults
    """
    with faults("deadlock", match="flag 0"):
        launch(body, 64)
