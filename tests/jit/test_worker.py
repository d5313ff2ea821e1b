"""LLVM runs on a thread of its own, which no Ctrl-C, fork, exit or failure may leave a launch waiting for."""

import signal
import threading

import numpy as np
import pytest

from pypto_pro._jit import llvm, worker
from support.host import in_forked_children, python, write_program
from support.optimised import RowKernel, numbers

DOUBLE = "pl.load(a, x, [i, 0]); pl.add(b, a, a); pl.store(y, b, [i, 0])"
# Only a failing test waits so long.
PATIENCE_SECONDS = 60


@pytest.fixture(autouse=True)
def _nothing_cached(tmp_path, monkeypatch):
    monkeypatch.setenv("PYPTO_PRO_ENGINE", "jit")
    monkeypatch.setenv("PYPTO_PRO_CACHE_DIR", str(tmp_path / "cache"))


@pytest.fixture
def stalled(monkeypatch):
    """An event that is set as a compilation begins, and one that lets it go on."""
    begun, resumed, compile_object = threading.Event(), threading.Event(), llvm.compile_object

    def stall(*arguments):
        begun.set()
        assert resumed.wait(PATIENCE_SECONDS)
        return compile_object(*arguments)

    monkeypatch.setattr(llvm, "compile_object", stall)
    yield begun, resumed
    resumed.set()


def assert_runs_compiled(kernel):
    np.testing.assert_array_equal(kernel(), 2 * numbers())
    assert kernel.compiled.run_versions()


def test_launches_go_on_while_their_code_compiles(stalled, monkeypatch):
    (begun, resumed), kernel, x = stalled, RowKernel(DOUBLE), numbers(1024)
    monkeypatch.setenv("PYPTO_PRO_ENGINE", "auto")
    while not begun.is_set():
        kernel(x)
    np.testing.assert_array_equal(kernel(x), 2 * x)
    assert not kernel.compiled.run_versions()
    resumed.set()
    while not kernel.compiled.run_versions():
        np.testing.assert_array_equal(kernel(x), 2 * x)


def test_ctrl_c_is_heard_while_llvm_works(stalled):
    (begun, resumed), kernel = stalled, RowKernel(DOUBLE)
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt):
            threading.Thread(
                target=lambda: begun.wait() and signal.raise_signal(signal.SIGINT), daemon=True
            ).start()
            kernel()
    finally:
        signal.signal(signal.SIGINT, previous)
    resumed.set()
    assert_runs_compiled(kernel)


def interrupted_before_its_job(monkeypatch):
    def interrupt(job):
        raise KeyboardInterrupt

    kernel = RowKernel(DOUBLE)
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(worker, "submit", interrupt)
        kernel()
    return kernel


def test_ctrl_c_before_the_job_is_queued(monkeypatch):
    assert_runs_compiled(interrupted_before_its_job(monkeypatch))


def test_a_child_compiles_what_its_parent_only_asked_for(monkeypatch):
    kernel = interrupted_before_its_job(monkeypatch)
    in_forked_children(lambda: assert_runs_compiled(kernel), count=2)


def test_a_fork_waits_for_the_job_in_hand():
    begun, done = threading.Event(), threading.Event()
    worker.submit(lambda: (begun.set(), done.wait(0.1), done.set()))
    assert begun.wait(PATIENCE_SECONDS)

    def child():
        assert done.is_set()
        assert_runs_compiled(RowKernel(DOUBLE))

    in_forked_children(child)


@pytest.mark.parametrize("blocks", [1, 4])
def test_a_failure_reaches_the_launch_and_spares_the_next_kernel(blocks, monkeypatch):
    def fail(*_):
        raise MemoryError("no room for LLVM")

    monkeypatch.setenv("PYPTO_PRO_THREADS", "2")
    kernel, y = RowKernel(DOUBLE), np.zeros_like(numbers())
    with monkeypatch.context() as patch:
        patch.setattr(llvm, "compile_object", fail)
        for _ in range(2):
            with pytest.raises(MemoryError, match="no room"):
                kernel(y=y, blocks=blocks)
    assert not y.any()
    assert_runs_compiled(RowKernel(DOUBLE))


def test_exit_ends_the_job_in_hand_and_still_serves_exit_handlers(tmp_path):
    program = """
        import atexit, threading, time
        import numpy as np
        import pypto_pro.language as pl

        @pl.jit
        def count(out: pl.Tensor[[4], pl.DT_INT64]):
            with pl.section_vector():
                for i in pl.range(4):
                    out[i] = i

        @atexit.register
        def after_the_workers_handler():
            out = np.zeros(4, np.int64)
            count(out)
            print(out)

        from pypto_pro._jit import worker

        begun = threading.Event()
        worker.submit(lambda: (begun.set(), time.sleep(0.2), print("ended")))
        begun.wait()
    """
    done = python(write_program(tmp_path, program))
    assert (done.stdout, done.stderr) == ("ended\n[0 1 2 3]\n", "")
