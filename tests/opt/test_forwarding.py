"""Compiled code may work on GM in place of its tiles. No kernel may be able to tell."""

import numpy as np
import pytest
from fuzz.ways import in_large_storage

import support
from support.optimised import WIDTH, RowKernel, numbers

X = numbers()
LOAD, STORE = "pl.load(a, x, [i, 0])", "pl.store(y, b, [i, 0])"
COMPUTATIONS = ["double(a, b, n)", "pl.add(b, a, a)"]


def between_transfers(*lines, **parts):
    return RowKernel("\n".join([LOAD, *lines, STORE]), **parts)


@pytest.mark.parametrize("in_place", [False, True])
@pytest.mark.parametrize("computation", COMPUTATIONS)
def test_neither_copy_is_made(computation, in_place):
    kernel, x = between_transfers(computation), numbers()
    np.testing.assert_array_equal(kernel(x, x if in_place else None), 2 * X)
    assert kernel.applied("forward-loads", LOAD) and kernel.applied("forward-stores", STORE)
    assert kernel.applied("remove-dead-writes", LOAD)
    assert kernel.applied("insert-prefetches", LOAD)


@pytest.mark.parametrize("shift", [-WIDTH, -64, -1, 1, 64, WIDTH])
@pytest.mark.parametrize("computation", COMPUTATIONS)
def test_a_later_launch_whose_arguments_overlap(computation, shift):
    kernel = between_transfers(computation)
    kernel()
    actual, expected = numbers(8).ravel(), numbers(8).ravel()
    views = [
        [memory[WIDTH + by :][: X.size].reshape(X.shape) for by in (0, shift)]
        for memory in (actual, expected)
    ]
    kernel(*views[0])
    for source, target in zip(*views[1], strict=True):
        target[:] = 2 * source
    np.testing.assert_array_equal(actual, expected)


def test_a_tile_that_is_updated_in_place_leaves_its_tensor_alone():
    kernel = RowKernel("pl.load(a, x, [1, 0]); double(a, a, n); pl.store(y, a, [i, 0])")
    np.testing.assert_array_equal(kernel(), np.tile(2 * X[1], (6, 1)))
    assert kernel.applied("forward-loads") and kernel.applied("forward-stores")


def test_a_store_behind_a_guard():
    kernel = RowKernel(f"{LOAD}\ndouble(a, b, n)\nif i % 3 == 1: {STORE}")
    np.testing.assert_array_equal(kernel(), 2 * X * (np.arange(6) % 3 == 1)[:, None])
    assert kernel.applied("forward-stores", STORE)


def test_a_partly_written_output_keeps_the_bytes_of_earlier_trips():
    kernel, expected = between_transfers("double(a, b, n - i % 3 * 96)"), 2 * X
    for row in range(6):
        expected[row, WIDTH - row % 3 * 96 :] = expected[row - 1, WIDTH - row % 3 * 96 :]
    np.testing.assert_array_equal(kernel(), expected)
    assert "not filled once" in kernel.declined("forward-stores", STORE)
    assert "a later read may see it" in kernel.declined("remove-dead-writes", "store_align")


def test_an_output_that_is_written_backwards():
    reverse = """
        @pl.vector_function
        def reverse(source, target):
            for j in pl.range(4):
                vf.store_align(target, vf.load_align(source, j * 64), vf.create_mask(), 192 - j * 64)
    """
    kernel = between_transfers("reverse(a, b)", preamble=reverse)
    np.testing.assert_array_equal(kernel(), X.reshape(6, -1, 64)[:, ::-1].reshape(X.shape))
    assert "from start to end" in kernel.declined("forward-stores", STORE)


def test_a_read_runs_on_into_the_next_tile_and_not_the_next_row():
    kernel = RowKernel(f"{LOAD}\npl.load(b, x, [0, 0])\ndouble(a, c, n, 96)\npl.store(y, c, [i, 0])")
    np.testing.assert_array_equal(kernel(), 2 * np.hstack([X[:, 96:], np.tile(X[0, :96], (6, 1))]))
    assert not kernel.applied("forward-loads")


def test_a_tile_keeps_its_bytes_when_gm_is_overwritten():
    kernel = between_transfers("double(a, c, n)", "pl.store(x, c, [i, 0])", "pl.add(b, a, c)")
    np.testing.assert_array_equal(kernel(), 3 * X)
    assert "its source is written" in kernel.declined("forward-loads", LOAD)


def test_scalar_code_sees_the_tiles():
    kernel = RowKernel(f"{LOAD}\ndouble(a, b, n)\n{STORE}\ny[i, 0] = a[0, 5] + b[0, 7]")
    np.testing.assert_array_equal(kernel()[:, 0], X[:, 5] + 2 * X[:, 7])
    assert kernel.applied("forward-stores", STORE)


def test_an_atomic_store_still_adds():
    kernel = RowKernel(f"{LOAD}\ndouble(a, b, n)\npl.store(y, b, [0, 0], atomic=pl.AtomicType.AtomicAdd)")
    np.testing.assert_array_equal(kernel()[0], 2 * X.sum(0))
    assert "atomic" in kernel.declined("forward-stores")


def test_outputs_beyond_the_caches_are_stored_whole():
    kernel, large = between_transfers("pl.add(b, a, a)"), numbers(16384)
    np.testing.assert_array_equal(kernel(large), 2 * large)
    assert kernel.applied("forward-stores", STORE)


@pytest.mark.parametrize("has_run", [False, True])
def test_nothing_of_a_function_that_faults_reaches_gm(has_run, engine):
    stride = """
        @pl.vector_function
        def stride(source, target, step):
            for j in pl.range(4):
                vf.store_align(target, vf.load_align(source, j * step), vf.create_mask(), j * 64)  # faults
    """
    kernel, y = between_transfers("stride(a, b, n if i == 2 else 64)", preamble=stride), np.zeros_like(X)
    if has_run:
        np.testing.assert_array_equal(kernel(n=64), X)
    with support.faults("out-of-bounds"):
        kernel(y=y, n=2**15)
    np.testing.assert_array_equal(y, X * (np.arange(6) < 2)[:, None])


def test_a_store_does_not_pass_a_wait(engine):
    flag = "(set_pipe=pl.PipeType.MTE2, wait_pipe=pl.PipeType.MTE3, event_id=1)"
    kernel = RowKernel(f"""
        {LOAD}
        pl.add(b, a, a)
        pl.system.sync_dst{flag}
        {STORE}
        pl.load(c, y, [i, 0])
        pl.system.sync_src{flag}
        pl.store(x, c, [i, 0])
        pl.system.bar_all()
    """)
    x = numbers()
    np.testing.assert_array_equal(kernel(x, np.full_like(X, 5)), 2 * X)
    assert (x == 5).all()


def test_cores_that_store_equal_values_never_show_each_other_their_scratch(monkeypatch):
    monkeypatch.setenv("PYPTO_PRO_THREADS", "2")
    twice = """
        @pl.vector_function
        def twice(source, target):
            every = vf.create_mask()
            for j in pl.range(0, 256, 64):
                vf.store_align(target, vf.adds(vf.load_align(source, j), 1.0, every), every, j)
            vf.mem_bar(pl.MemBarMode.VST_VLD)
            for j in pl.range(0, 256, 64):
                vf.store_align(target, vf.muls(vf.load_align(target, j), 3.0, every), every, j)
    """
    kernel, x = between_transfers("twice(a, b)", preamble=twice), numbers(256)
    for _ in range(200):
        np.testing.assert_array_equal(kernel(x, blocks=8), (x + 1) * 3)
    assert kernel.applied("forward-stores", STORE)


def test_a_flag_that_another_core_polls_is_stored_after_the_data(monkeypatch):
    monkeypatch.setenv("PYPTO_PRO_THREADS", "2")
    before = """
        if pl.get_block_idx() == 0:
            while y[0, 0] == 0:
                pass
            y[2, 0] = y[1, 255]
            return
        pl.expands(c, 1.0)
    """
    body = f"{LOAD}\npl.add(b, a, a)\npl.system.bar_all()\npl.store(y, b, [1, 0])"
    signal = "pl.store(y, c, [0, 0])"
    kernel, x = RowKernel(body, before=before, after=f"pl.system.bar_all()\n{signal}"), numbers(2000)
    for _ in range(20):
        assert kernel(x, blocks=2)[2, 0] == 2 * x[-1, -1]
    assert "as a signal" in kernel.declined("forward-stores", signal)


def test_a_load_is_over_before_a_store_that_another_core_may_poll():
    kernel = between_transfers("y[i, 0] = 1.0", "pl.add(b, a, a)", before="while y[0, 0] != 0: pass")
    np.testing.assert_array_equal(kernel(), 2 * X)
    assert "tell another core" in kernel.declined("forward-loads", LOAD)


@pytest.mark.parametrize(("step", "is_streamed"), [(16, True), (20, False)])
def test_only_aligned_registers_are_stored_past_the_caches(step, is_streamed):
    pieces = f"""
        @pl.vector_function
        def pieces(source, target):
            for _ in pl.range({320 // step}):
                vf.store(target, vf.load(source, {step}), {step})
    """
    kernel = RowKernel(
        "pl.load(wide, x, [i, 0]); pieces(wide, other); pl.store(y, other, [i, 0])",
        pieces,
        "wide = pl.make_tile(pl.TileType([1, 320], pl.DT_FP32), addr=4096)\n"
        "other = pl.make_tile(pl.TileType([1, 320], pl.DT_FP32), addr=8192)",
    )
    x = numbers(columns=320)
    np.testing.assert_array_equal(kernel(x, in_large_storage(0 * x)), x)
    assert kernel.applied("forward-stores")
    assert ("through the caches" not in kernel.declined("forward-stores")) == is_streamed
