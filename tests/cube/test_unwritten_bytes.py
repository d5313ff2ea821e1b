"""Buffers are zeroed late, and not where a load claims every byte. No earlier launch may ever show through."""

import numpy as np
import pytest

import pypto_pro.language as pl
from support.cube import Space, matrix, operands, tile, to_strips

pytestmark = pytest.mark.usefixtures("engine")
SIDE = 64
Halves, Floats = matrix(pl.DT_FP16), matrix(pl.DT_FP32)


def left_in_l1(load, declared, x):
    """The NZ tile that lies where `load(x)` has gone, after a launch that filled it with sevens."""
    address = 0x40000

    def launch(load, declared, x):
        @pl.jit
        def kernel(x: declared, identity: Halves, out: Floats):
            with pl.section_cube():
                left, right = operands(identity, identity, SIDE, SIDE, SIDE, pl.DT_FP16)
                load(x, address)
                pl.move(left, tile(Space.Mat, [SIDE, SIDE], pl.DT_FP16, address, 5))
                acc = tile(Space.Acc, [SIDE, SIDE], pl.DT_FP32, 0, 4)
                pl.matmul(acc, left, right)
                pl.store(out, acc, [0, 0])

        out = np.empty((SIDE, SIDE), np.float32)
        kernel(x, np.eye(SIDE, dtype=np.float16), out)
        return out

    assert (launch(load_plainly, Halves, np.full((SIDE, SIDE), 7, np.float16)) == 7).all()
    return launch(load, declared, x)


def load_row(x, address):
    pl.load(tile(Space.Mat, [1, SIDE * SIDE // 4], pl.DT_INT64, address, 5, pl.ND), x, [0, 0])


def load_plainly(x, address):
    pl.load(tile(Space.Mat, [SIDE, SIDE], pl.DT_FP16, address, 5), x, [0, 0])


def load_merged(x, address):
    empty = pl.make_tensor(x, [SIDE, x.shape[0] - SIDE, SIDE])
    pl.load(tile(Space.Mat, [SIDE, SIDE], pl.DT_FP16, address, 5), empty, [0, 0, 0], order=[0, 1, 2])


@pytest.mark.parametrize(
    ("load", "declared", "x"),
    [
        (load_row, matrix(pl.DT_INT64), np.ones((1, 62 * SIDE), np.float16).view(np.int64)),
        (load_plainly, pl.Tensor[[pl.DYNAMIC, SIDE], pl.DT_FP16, pl.NZ], np.ones((62, SIDE), np.float16)),
    ],
    ids=["ND", "NZ"],
)
def test_a_clipped_load_ends_in_zeros(load, declared, x):
    with pytest.warns(Warning, match="past the end"):
        out = left_in_l1(load, declared, x)
    np.testing.assert_array_equal(to_strips(out, 16).ravel(), np.arange(SIDE * SIDE) < 62 * SIDE)


def test_merging_an_empty_axis_loads_nothing():
    out = left_in_l1(load_merged, Halves, np.ones((SIDE, SIDE), np.float16))
    np.testing.assert_array_equal(out, 0)
