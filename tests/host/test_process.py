"""Launches among threads, forks, signals and notebooks."""

import multiprocessing
import os
import signal
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import pypto_pro.language as pl
from support.host import KERNEL_SOURCE, Counts, blocks_run, count_vector_blocks, python, write_program


def test_threads_compile_and_launch_at_once(engine):
    kernel = pl.jit(count_vector_blocks.__wrapped__)
    counts = list(range(1, 65)) * 4
    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(lambda count: blocks_run(kernel[count]), counts)) == counts


def launch_in_child():
    sys.exit(int(blocks_run(pl.jit(count_vector_blocks.__wrapped__)[42])))


@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_forked_child_can_launch(engine, monkeypatch):
    monkeypatch.setenv("PYPTO_PRO_THREADS", "4")
    assert blocks_run(count_vector_blocks[64]) == 64
    child = multiprocessing.get_context("fork").Process(target=launch_in_child, daemon=True)
    child.start()
    child.join(120)
    assert child.exitcode == 42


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
def endless(started: Counts):
    with pl.section_vector():
        while started[1] == 0:
            started[0] = 1


@pytest.mark.parametrize("blocks", [1, 8])
def test_ctrl_c_stops_an_endless_kernel(blocks, engine):
    started = np.zeros(2, np.int64)

    def interrupt():
        while not started[0]:
            time.sleep(0.001)
        os.kill(os.getpid(), signal.SIGINT)

    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt):
            threading.Thread(target=interrupt, daemon=True).start()
            endless[blocks](started)
    finally:
        signal.signal(signal.SIGINT, previous)
    assert blocks_run(count_vector_blocks[3]) == 3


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
