"""Compiled functions may work on GM in place of their tiles. No kernel may be able to tell."""

import numpy as np
import pytest

import pypto_pro.language as pl
import support
from pypto_pro.language import Vf as vf

pytestmark = pytest.mark.usefixtures("engine")
WIDTH = 512
Rows = pl.Tensor[[pl.DYNAMIC, WIDTH], pl.DT_FP32]
X = np.arange(12 * WIDTH, dtype=np.float32).reshape(-1, WIDTH)
LINE = pl.TileType(shape=[1, WIDTH], dtype=pl.DT_FP32, target_memory=pl.MemorySpace.Vec)


def launch(step, in_place=False, rows=X):
    """Calls `step(x, y, row, a, b, c)` for each row, with three neighbouring tiles."""

    @pl.jit
    def kernel(x: Rows, y: Rows):
        a, b, c = (
            pl.make_tile(LINE, addr=0),
            pl.make_tile(LINE, addr=4 * WIDTH),
            pl.make_tile(LINE, addr=8 * WIDTH),
        )
        with pl.section_vector():
            for row in pl.range(x.shape[0]):
                step(x, y, row, a, b, c)
                pl.system.bar_all()

    source = rows.copy()
    result = source if in_place else np.zeros_like(rows)
    kernel(source, result)
    return result


def fetch(tile, tensor, row):
    pl.load(tile, tensor, [row, 0])
    pl.system.bar_all()


def put(tensor, tile, row):
    pl.system.bar_all()
    pl.store(tensor, tile, [row, 0])
    pl.system.bar_all()


@pl.vector_function
def double(source, target, count, shift=0):
    for i in pl.range((count + 63) // 64):
        mask = vf.update_mask(count - i * 64)
        vf.store_align(target, vf.muls(vf.load_align(source + shift, i * 64), 2.0, mask), mask, i * 64)


@pl.vector_function
def reverse_registers(source, target):
    for i in pl.range(WIDTH // 64):
        vf.store_align(target, vf.load_align(source, i * 64), vf.create_mask(), WIDTH - 64 - i * 64)


@pytest.mark.parametrize("in_place", [False, True])
def test_load_compute_store(in_place):
    def step(x, y, row, a, b, c):
        fetch(a, x, row)
        double(a, b, WIDTH)
        put(y, b, row)

    np.testing.assert_array_equal(launch(step, in_place), 2 * X)


def test_a_tile_that_is_updated_in_place_leaves_its_tensor_alone():
    def step(x, y, row, a, b, c):
        fetch(a, x, 1)
        double(a, a, WIDTH)
        put(y, a, row)

    np.testing.assert_array_equal(launch(step), np.tile(2 * X[1], (12, 1)))


def test_a_partly_written_output_keeps_the_bytes_of_earlier_rounds():
    def step(x, y, row, a, b, c):
        fetch(a, x, row)
        double(a, b, WIDTH - row % 3 * 96)
        put(y, b, row)

    expected = 2 * X
    for row in range(12):
        expected[row, WIDTH - row % 3 * 96 :] = expected[row - 1, WIDTH - row % 3 * 96 :]
    np.testing.assert_array_equal(launch(step), expected)


def test_an_output_that_is_written_backwards():
    def step(x, y, row, a, b, c):
        fetch(a, x, row)
        reverse_registers(a, b)
        put(y, b, row)

    np.testing.assert_array_equal(launch(step), X.reshape(12, -1, 64)[:, ::-1].reshape(X.shape))


def test_a_load_runs_on_into_the_next_tile_and_not_the_next_row():
    def step(x, y, row, a, b, c):
        fetch(a, x, row)
        fetch(b, x, 0)
        double(a, c, WIDTH, 96)
        put(y, c, row)

    np.testing.assert_array_equal(launch(step), 2 * np.hstack([X[:, 96:], np.tile(X[0, :96], (12, 1))]))


def test_a_tile_keeps_its_bytes_when_gm_is_overwritten():
    def step(x, y, row, a, b, c):
        fetch(a, x, row)
        double(a, b, WIDTH)
        put(x, b, row)
        double(b, c, WIDTH)
        put(x, c, row)
        pl.add(c, a, b)
        put(y, c, row)

    np.testing.assert_array_equal(launch(step), 3 * X)


def test_scalar_code_sees_the_tiles():
    def step(x, y, row, a, b, c):
        fetch(a, x, row)
        double(a, b, WIDTH)
        put(y, b, row)
        y[row, 0] = a[0, 5] + b[0, 7]

    np.testing.assert_array_equal(launch(step)[:, 0], X[:, 5] + 2 * X[:, 7])


def test_an_atomic_store_still_adds():
    def step(x, y, row, a, b, c):
        fetch(a, x, row)
        double(a, b, WIDTH)
        pl.system.bar_all()
        pl.store(y, b, [0, 0], atomic=pl.AtomicType.AtomicAdd)

    np.testing.assert_array_equal(launch(step)[0], 2 * X.sum(0))


def test_a_store_outside_the_tensor_faults_on_its_own_line():
    def step(x, y, row, a, b, c):
        fetch(a, x, row)
        double(a, b, WIDTH)
        pl.store(y, b, [row + 1, 0])  # faults

    with support.faults("out-of-bounds"):
        launch(step)


def test_outputs_beyond_the_caches_are_stored_whole():
    def step(x, y, row, a, b, c):
        fetch(a, x, row)
        pl.add(b, a, a)
        put(y, b, row)

    large = np.arange(8192 * WIDTH, dtype=np.float32).reshape(-1, WIDTH)
    np.testing.assert_array_equal(launch(step, rows=large), 2 * large)
