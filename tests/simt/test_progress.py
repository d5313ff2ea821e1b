"""Barriers, and threads that wait for each other."""

import textwrap

import numpy as np
import pytest

from support import faults
from support.simt import I32, define, run_threads


@pytest.fixture(params=[1, 3], ids=["one host thread", "three"])
def host_threads(request, monkeypatch):
    monkeypatch.setenv("PYPTO_PRO_THREADS", str(request.param))


def test_barriers_in_loops_and_helpers(engine):
    helpers = """
        @pl.vector_function(mode="simt")
        def from_neighbour(shared, t, value):
            shared[0, t] = value
            simt.syncthreads()
            result = shared[0, (t + 37) % 1000]
            simt.syncthreads()
            return result
    """
    body = """
        value = t + 0
        for _ in pl.range(0, trips):
            value = from_neighbour(shared, t, value)
        out[simt.block_idx().x, t] = value
    """
    out = np.zeros((2, 1000), I32)
    run_threads(body, 1000, 2, helpers, {"shared": ((1, 1024), I32)}, out=out, trips=I32.type(5))
    assert (out == (np.arange(1000) + 5 * 37) % 1000).all()


def test_a_barrier_does_not_wait_for_threads_that_returned(engine):
    body = """
        if t >= 40:
            return
        shared[t] = t
        simt.syncthreads()
        out[t] = shared[39 - t]
    """
    out = np.zeros(40, I32)
    run_threads(body, 128, out=out, shared=np.zeros(40, I32))
    assert out.tolist() == list(range(39, -1, -1))


def test_barriers_in_different_branches_release_each_other(engine):
    body = """
        shared[t] = t
        if t % 2 == 0:
            simt.syncthreads()
            out[t] = shared[63 - t]
        else:
            simt.syncthreads()
            out[t] = -shared[63 - t]
    """
    out = np.zeros(64, I32)
    run_threads(body, 64, out=out, shared=np.zeros(64, I32))
    assert out.tolist() == [(63 - t) * (-1) ** t for t in range(64)]


@pytest.mark.parametrize("flag", ["ub[0, 0]", "gm[0]"])
@pytest.mark.parametrize("read", ["simt.atomic_add({}, 0)", "{}"])
def test_a_warp_waits_for_a_later_one(engine, flag, read):
    body = f"""
        if t == 0:
            {flag} = 3
        simt.syncthreads()
        warp = t // 32
        if t % 32 == 0:
            while {read.format(flag)} != warp:
                pass
            order[3 - warp] = warp
            simt.threadfence_block()
            simt.atomic_sub({flag}, 1)
    """
    order = np.zeros(4, I32)
    run_threads(body, 128, tiles={"ub": ((1, 8), I32)}, gm=np.zeros(1, I32), order=order)
    assert order.tolist() == [3, 2, 1, 0]


@pytest.mark.parametrize("loop", ["while True:", "for _ in pl.range(0, 1000000000):"])
def test_a_block_waits_for_a_later_one(engine, host_threads, loop):
    body = f"""
        block = simt.block_idx().x
        if t == 0:
            {loop}
                if simt.atomic_add(turn[0], 0) == 7 - block:
                    break
        simt.syncthreads()
        data[block, t] = data[block + 1, 39 - t] + t
        simt.threadfence()
        simt.syncthreads()
        if t == 0:
            simt.atomic_add(turn[0], 1)
    """
    data, expected = np.zeros((2, 9, 40), I32)
    run_threads(body, 40, 8, turn=np.zeros(1, I32), data=data)
    for block in reversed(range(8)):
        expected[block] = expected[block + 1, ::-1] + np.arange(40)
    np.testing.assert_array_equal(data, expected)


def test_a_whole_block_polls_through_barriers(engine, host_threads):
    body = """
        if simt.block_idx().x == 1:
            simt.atomic_exch(flag[0], 5)
            return
        while True:
            if t == 0:
                seen[0, 0] = simt.atomic_add(flag[0], 0)
            simt.syncthreads()
            value = seen[0, 0]
            simt.syncthreads()
            if value != 0:
                break
        out[t] = value
    """
    out = np.zeros(64, I32)
    run_threads(body, 64, 2, tiles={"seen": ((1, 8), I32)}, flag=np.zeros(1, I32), out=out)
    assert (out == 5).all()


@pytest.mark.parametrize("blocks", [1, 2], ids=["the same core", "another"])
def test_threads_wait_for_the_scalar_code_of_a_core(engine, host_threads, blocks):
    kernel = define("""
        @pl.vector_function(mode="simt", max_threads=32)
        def wait(flags):
            while simt.atomic_add(flags[0], 0) == 0:
                pass
            simt.atomic_add(flags[1], 1)

        @pl.jit
        def kernel(flags: pl.Tensor[[2], pl.DT_INT32]):
            with pl.section_vector():
                if pl.get_block_idx() == 0:
                    wait[32](flags)
                if pl.get_block_idx() == pl.get_block_num() - 1:
                    flags[0] = 1
    """)["kernel"]
    flags = np.zeros(2, I32)
    kernel[None, blocks](flags)
    assert flags.tolist() == [1, 32]


def test_a_lock_released_inside_its_loop_works(engine, host_threads):
    body = """
        done = False
        while not done:
            if simt.atomic_cas(lock[0], 0, 1) == 0:
                total[0] += 1
                simt.threadfence()
                simt.atomic_exch(lock[0], 0)
                done = True
    """
    total = np.zeros(1, I32)
    run_threads(body, 100, 4, lock=np.zeros(1, I32), total=total)
    assert total[0] == 400


def test_the_last_ticket_sees_what_was_published(engine, host_threads):
    body = """
        block = simt.block_idx().x
        parts[block] = block + 1
        simt.threadfence()
        if simt.atomic_inc(tickets[0], 100) == 11:
            for k in pl.range(0, 12):
                total[0] += parts[k]
    """
    total = np.zeros(1, I32)
    run_threads(body, 1, 12, parts=np.zeros(12, I32), tickets=np.zeros(1, np.uint32), total=total)
    assert total[0] == 78


@pytest.mark.parametrize("blocks", [1, 3])
def test_waiting_for_a_masked_lane_is_a_deadlock(engine, host_threads, blocks):
    body = """
        tries = 0
        while simt.atomic_cas(lock[0], 0, 1) != 0:  # faults
            tries += 1
        lock[1] = tries
        simt.atomic_exch(lock[0], 0)
    """
    with faults("deadlock", match="poll"):
        run_threads(body, 64, blocks, lock=np.zeros(2, I32))


@pytest.mark.parametrize(("threads", "guard"), [(45, "True"), (64, "t < 45")])
def test_a_deadlock_beside_lanes_that_take_no_part(engine, threads, guard):
    body = f"""
        if {guard}:
            while simt.atomic_add(flag[0], 0) == 0:  # faults
                k = 0
                while k < t % 3:
                    k += 1
    """
    with faults("deadlock", match="poll"):
        run_threads(body, threads, flag=np.zeros(1, I32))


def test_the_report_names_the_masked_lane(engine):
    body = """
        if t == 0:
            while simt.atomic_add(flag[0], 0) == 0:  # faults
                pass
        else:
            simt.atomic_exch(flag[0], 1)
    """
    with faults("deadlock", match="thread 1 is masked off"):
        run_threads(body, 2, flag=np.zeros(1, I32))


def test_a_long_search_is_no_deadlock(engine):
    body = """
        at = 0
        while links[at] != 0:
            at = links[at] + 0
        out[t] = at
    """
    out = np.zeros(64, I32)
    run_threads(body, 64, links=(np.arange(1, 3001, dtype=I32) % 3000), out=out)
    assert (out == 2999).all()


@pytest.mark.parametrize("trips", range(0, 256, 32))
def test_a_deadlock_is_reported_whenever_the_next_check_for_cancellation_falls(engine, trips):
    body = """
        for i in pl.range(trips):
            lock[1] = i
        while simt.atomic_cas(lock[0], 0, 1) != 0:  # faults
            pass
        simt.atomic_exch(lock[0], 0)
    """
    with faults("deadlock", match="poll"):
        run_threads(body, lock=np.zeros(2, I32), trips=np.int64(trips))


WAITS = {
    "scanning": "j = 0\nwhile j < 3:  # faults\n    if flags[j] != 0:\n        j += 1",
    "circling": "j = 0\nwhile flags[j] == 0:  # faults\n    j = (j + 1) % 3",
    "gathering": "j = t + 0\nwhile flags[zeros[zeros[j & 63]]] == 0:  # faults\n    j = zeros[j & 63] + 0",
    "counting": "n = 0\nwhile flags[0] == 0:  # faults\n    n += 1\nout[t] = n",
    "one lane": """if t == 0:
    n, done = 0, False
    while not done:  # faults
        n += 3
        if simt.atomic_add(flags[0], 0) != 0:
            done = True
    out[t] = n""",
    "storing": "while simt.atomic_or(flags[0], 0) == 0:  # faults\n    out[t] = t",
    "barriers": "while flags[0] == 0:  # faults\n    simt.syncthreads()\n    ub[0, t] = t\n    simt.syncthreads()",
    "nested": "for i in pl.range(t, 640, 64):\n    while flags[0] == 0:  # faults\n        out[t] = i",
}


def run_wait(body, blocks):
    arrays = {name: np.zeros(64, I32) for name in ("flags", "zeros", "out")}
    run_threads(body, 64, blocks, tiles={"ub": ((1, 64), I32)}, **arrays)
    return arrays


@pytest.mark.parametrize("wait", WAITS)
def test_any_wait_that_nothing_ends_is_a_deadlock(wait, engine, host_threads):
    with faults("deadlock", match="poll"):
        run_wait(WAITS[wait], 2)


@pytest.mark.parametrize("wait", WAITS)
def test_any_wait_lets_a_slow_block_end_it(wait, engine, host_threads):
    slowly = """
if simt.block_idx().x == 2:
    while simt.atomic_add(flags[9], 1) < 100000:
        pass
    flags[t % 3] = 1
    return
"""
    assert run_wait(slowly + WAITS[wait], 3)["flags"][9] == 100064


def test_a_flag_that_is_read_once_is_a_deadlock(engine):
    with faults("deadlock", match="read it anew"):
        run_wait("seen = flags[t]\nwhile seen == 0:  # faults\n    pass", 1)


@pytest.mark.parametrize("container", ["flags[t]", "ub[0, t]"])
def test_a_loop_that_hides_its_progress_is_no_deadlock(engine, container):
    body = f"n = 0\nwhile {container} == 0:\n    n += 1\n    {container} = n >> 13\nout[t] = n"
    assert (run_wait(body, 1)["out"] == 2**13).all()


def test_counted_polling_lets_the_last_of_many_blocks_run(engine, host_threads):
    body = """
        if simt.block_idx().x == 299:
            flag[0] = 1
        for _ in pl.range(1 << 40):
            if flag[0] != 0:
                break
        simt.atomic_add(flag[1], 1)
    """
    flag = np.zeros(2, I32)
    define(f"""
        @pl.jit(mode="simt", max_threads=1)
        def kernel(flag: pl.Tensor[[2], pl.DT_INT32]):{textwrap.indent(body, "    ")}
    """)["kernel"][300, 1](flag)
    assert flag[1] == 300


def test_long_walks_of_uneven_length_outlast_many_turns(engine):
    body = """
        at = t * 29
        steps = 0
        while links[links[at]] != 2900:
            at = links[links[at]] + 0
            steps += 1
        out[t] = steps
    """
    out = np.zeros(70, I32)
    run_threads(body, 70, links=np.arange(1, 3001, dtype=I32).clip(0, 2900), out=out)
    assert out.tolist() == [(2899 - 29 * t) // 2 for t in range(70)]
