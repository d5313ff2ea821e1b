"""Launches among threads, forks, signals and notebooks."""

import gc
import os
import signal
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import pypto_pro.language as pl
from support.host import (
    KERNEL_SOURCE,
    blocks_run,
    count_vector_blocks,
    in_forked_children,
    python,
    write_program,
)
from support.simt import define


def test_threads_compile_and_launch_at_once(engine):
    kernel = pl.jit(count_vector_blocks.__wrapped__)
    counts = list(range(1, 65)) * 4
    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(lambda count: blocks_run(kernel[count]), counts)) == counts


@pl.vector_function(mode="simt", max_threads=32)
def square(out):
    out[pl.simt.block_idx().x * 32 + pl.simt.thread_idx().x] = pl.simt.thread_idx().x * pl.simt.thread_idx().x


def test_a_forked_child_can_use_large_tensors_on_the_device(tmp_path):
    program = """
        import multiprocessing, pypto_pro, torch

        def work(device):
            assert torch.ones(1 << 20, device=device).sum() == 1 << 20

        torch.set_num_threads(2)
        for device in ("cpu", "npu"):
            work(device)
            child = multiprocessing.get_context("fork").Process(target=work, args=("npu",), daemon=True)
            child.start()
            child.join(60)
            assert child.exitcode == 0
    """
    python(write_program(tmp_path, program))


@pl.jit
def squares(out: pl.Tensor[[128], pl.DT_INT64]):
    with pl.section_vector():
        square[32](out)


def launch_squares(kernel=None):
    """By default of a kernel that is made anew, so that its body is compiled or fetched from the cache."""
    out = np.zeros((4, 32), np.int64)
    (kernel or pl.jit(squares.__wrapped__))[None, 4](out.reshape(-1))
    assert (out == np.arange(32) ** 2).all()


@pytest.fixture
def no_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("PYPTO_PRO_CACHE_DIR", str(tmp_path / "cache"))
    monkeypatch.setenv("PYPTO_PRO_CACHE_MB", "0")
    monkeypatch.setenv("PYPTO_PRO_THREADS", "4")


def test_threads_compile_one_body_and_bodies_of_their_own_at_once(engine, no_cache):
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(launch_squares, [pl.jit(squares.__wrapped__)] * 8 + [None] * 8))


def test_children_that_are_forked_while_a_thread_compiles_and_launches(engine, no_cache):
    launch_squares(squares)
    done = threading.Event()

    def keep_busy():
        while not done.is_set():
            launch_squares()

    with ThreadPoolExecutor(1) as pool:
        busy = pool.submit(keep_busy)
        try:
            in_forked_children(lambda: (launch_squares(squares), launch_squares()), count=6)
        finally:
            done.set()
        busy.result()


def test_a_kernel_is_sent_to_spawned_processes(tmp_path):
    program = """
        import multiprocessing

        def launched(kernel, value):
            out = np.zeros(1, np.int64)
            kernel(out, value)
            return int(out[0])

        if __name__ == "__main__":
            with multiprocessing.get_context("spawn").Pool(2) as pool:
                print(launched(fill, 1), *pool.starmap(launched, [(fill, 2), (fill, 3)]))
    """
    assert python(write_program(tmp_path, KERNEL_SOURCE, program)).stdout == "1 2 3\n"


@pytest.mark.parametrize("launches", ["while True: kernel[2](started, 1)", "kernel[2](started, 2**62)"])
def test_the_process_exits_cleanly_while_a_daemon_thread_launches(launches, engine, tmp_path):
    program = f"""
        import threading, time

        def work():
            {launches}

        started = np.zeros(10, np.int64)
        threading.Thread(target=work, daemon=True).start()
        while not started[0]:
            time.sleep(0.01)
    """
    kernel = ENDLESS_SOURCE.format(ENDLESS["counting threads"])
    assert python(write_program(tmp_path, KERNEL_SOURCE, "simt = pl.simt", kernel, program)).stderr == ""


# Each has written `started[0]` by the time that it can be interrupted.
ENDLESS = {
    "scalar": "while started[1] == 0: started[2] += 1",
    "tiles": "for i in pl.range(n): pl.add(tile, tile, tile)",
    "registers": "for i in pl.range(n): registers(tile, n)",
    "nested registers": "nested_registers(tile, n)",
    "counting threads": "counting[64](started, n)",
    "threads that count in 32 bits": "counting_in_32_bits[64](started, n)",
    "threads at a barrier": "meeting[64](started, n)",
    "striding threads": "striding[64](started, n)",
    "gathering threads": "gathering[64](started, n)",
    "diverged threads": "diverging[64](started, n)",
}
PATIENCE_SECONDS = 10  # of processor time, with room for a sanitizer
ENDLESS_SOURCE = """
@pl.vector_function
def registers(tile, n):
    for i in pl.range(n):
        vf.store_align(tile, vf.load_align(tile, 64), vf.create_mask())

@pl.vector_function
def nested_registers(tile, n):
    for i in pl.range(n):
        for j in pl.range(n):
            for k in pl.range(n):
                mask = vf.update_mask(n - k)
                vf.store_align(tile, vf.exp(vf.load_align(tile), mask), mask)

@pl.vector_function(mode="simt", max_threads=64)
def counting(out, n):
    for i in pl.range(n):
        out[2 + simt.block_idx().x] = i

@pl.vector_function(mode="simt", max_threads=64)
def counting_in_32_bits(out, n):
    total = simt.cast(simt.thread_idx().x, pl.DT_FP32)
    for i in pl.range(n & 0x7FFFFFFF):
        total = simt.exp(-total)
    out[2 + simt.block_idx().x] = simt.cast(total, pl.DT_INT64)

@pl.vector_function(mode="simt", max_threads=64)
def meeting(out, n):
    for i in pl.range(n):
        simt.syncthreads()

@pl.vector_function(mode="simt", max_threads=64)
def striding(out, n):
    for i in pl.range(simt.thread_idx().x, n, 64):
        out[2 + simt.block_idx().x] = i

@pl.vector_function(mode="simt", max_threads=64)
def gathering(out, n):
    total = n
    for i in pl.range(n - simt.thread_idx().x * simt.thread_idx().x):
        total += out[out[i & 1] & 1]
    out[2 + simt.block_idx().x] = total

@pl.vector_function(mode="simt", max_threads=64)
def diverging(out, n):
    state = simt.thread_idx().x & n
    while state != n:
        state = state * 5 & 63
        n -= 1
    out[2 + simt.block_idx().x] = state

@pl.jit
def kernel(started: pl.Tensor[[10], pl.DT_INT64], n: pl.DT_INT64):
    tile = pl.make_tile(pl.TileType(shape=[1, 128], dtype=pl.DT_FP32), addr=0)
    with pl.section_vector():
        started[0] = 1
        {}
"""


@pytest.fixture
def ctrl_c():
    """A process that was started in the background ignores it."""
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, previous)


@pytest.mark.parametrize("blocks", [1, 8])
@pytest.mark.parametrize("code", ENDLESS)
def test_ctrl_c_stops_an_endless_kernel(code, blocks, engine, ctrl_c):
    kernel, started = define(ENDLESS_SOURCE.format(ENDLESS[code]))["kernel"], np.zeros(10, np.int64)

    def interrupt():
        while not started[0]:
            time.sleep(0.001)
        sent.append(time.process_time())
        os.kill(os.getpid(), signal.SIGINT)

    sent = []
    with pytest.raises(KeyboardInterrupt):
        threading.Thread(target=interrupt, daemon=True).start()
        kernel[blocks](started, 2**62 - 1)
    assert time.process_time() - sent[0] < PATIENCE_SECONDS
    launch_squares(squares)


def launch_with_ctrl_c(kernel, moment):
    """It comes as that many Python functions have been entered or left. Returns their number."""
    events = 0

    def count(frame, event, _):
        nonlocal events
        events += event in ("call", "return")
        if events == moment:
            sys.setprofile(None)
            signal.raise_signal(signal.SIGINT)

    sys.setprofile(count)
    try:
        launch_squares(kernel)
    finally:
        sys.setprofile(None)
    return events


@pytest.mark.filterwarnings("ignore::pytest.PytestUnraisableExceptionWarning")
def test_ctrl_c_at_any_point_of_a_first_launch_leaves_the_kernel_usable(ctrl_c, no_cache, monkeypatch):
    monkeypatch.setenv("PYPTO_PRO_ENGINE", "jit")
    launch_squares()
    gc.collect()  # or the finalisers of other tests would be counted
    events = min(launch_with_ctrl_c(pl.jit(squares.__wrapped__), None) for _ in range(3))
    interrupted = 0
    moments = range(1, events, events // 50)
    for moment in moments:
        kernel = pl.jit(squares.__wrapped__)
        try:
            launch_with_ctrl_c(kernel, moment)
        except KeyboardInterrupt:
            interrupted += 1
        with ThreadPoolExecutor(1) as another_thread:  # which would meet a lock that was left held
            another_thread.submit(launch_squares, kernel).result()
    # Python itself drops one that falls into a finaliser.
    assert interrupted > 0.8 * len(moments)


def test_memory_stays_flat_over_many_launches(tmp_path):
    launches = """
        import resource, sys

        def peak_after(launches):
            for value in range(launches):
                fill[None, 1](np.zeros(1, np.int64), value)
            return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss, sys.getallocatedblocks()

        before, after = peak_after(2_000), peak_after(100_000)
        print(after[0] / before[0], after[1] - before[1])
    """
    growth, objects = python(write_program(tmp_path, KERNEL_SOURCE, launches)).stdout.split()
    assert float(growth) < 1.03 and int(objects) < 1000


def test_memory_stays_flat_over_many_compilations(tmp_path, no_cache, monkeypatch):
    monkeypatch.setenv("PYPTO_PRO_ENGINE", "jit")
    compilations = """
        import resource
        import numpy as np
        import pypto_pro.language as pl

        def kernel_for(value):
            @pl.vector_function(mode="simt", max_threads=32)
            def threads(out):
                out[0] = value

            @pl.jit
            def kernel(out: pl.Tensor[[1], pl.DT_INT64]):
                with pl.section_vector():
                    threads[1](out)

            return kernel

        def peak_after(values):
            for value in values:
                kernel_for(value)(out := np.zeros(1, np.int64))
                assert out[0] == value
            return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss

        before, after = peak_after(range(100)), peak_after(range(100, 1100))
        print(after / before)
    """
    assert float(python(write_program(tmp_path, compilations)).stdout) < 1.03


def test_kernels_from_ipython_cells(tmp_path, monkeypatch):
    monkeypatch.setenv("IPYTHONDIR", str(tmp_path))
    cells = [
        KERNEL_SOURCE,
        "def twice(value):\n    return 2 * value",
        "%xmode Plain\n" + KERNEL_SOURCE.replace("= value", "= twice(value)"),
        "out = np.zeros(1, np.int64)\nfill(out, 21)\nprint('first', out[0])",
        KERNEL_SOURCE.replace("= value", "= value + 1"),
        "%time fill(out, 21)\nprint('second', out[0])",
        "%%time\ndef thrice(value):\n    return 3 * value",
        "%%time\n"
        + KERNEL_SOURCE.replace("= value", "= thrice(value)")
        + "fill(out, 21)\nprint('third', out[0])",
        KERNEL_SOURCE.replace("= value", "= valeu") + "fill(out, 1)",
    ]
    session = f"""
        from IPython.core.interactiveshell import InteractiveShell

        for cell in {cells!r}:
            InteractiveShell.instance().run_cell(cell, store_history=True)
    """
    printed = python(write_program(tmp_path, session)).stdout
    assert all(text in printed for text in ("first 42", "second 22", "third 63", "out[0] = valeu")), printed


@pl.vector_function(mode="simt", max_threads=1)
def _announce_from_a_thread():
    pl.printf("thread\n")


@pl.jit
def _announce_and_count(counter: pl.Tensor[[1], pl.DT_INT64], last: pl.DT_INT64):
    with pl.section_vector():
        pl.printf("core\n")
        _announce_from_a_thread[1]()
        for i in pl.range(last):
            counter[0] = i
        pl.trap()


def test_what_was_printed_survives_ctrl_c_and_a_fault(engine, ctrl_c, capsys):
    counter = np.zeros(1, np.int64)
    with pytest.raises(RuntimeError, match="trap"):
        _announce_and_count(counter, 1)
    assert capsys.readouterr().out == "core\n[block 0, thread 0] thread\n"

    def interrupt_once_counting():
        while counter[0] == 0:
            time.sleep(0.001)
        os.kill(os.getpid(), signal.SIGINT)

    threading.Thread(target=interrupt_once_counting, daemon=True).start()
    with pytest.raises(KeyboardInterrupt):
        _announce_and_count(counter, 2**62)
    assert capsys.readouterr().out == "core\n[block 0, thread 0] thread\n"
