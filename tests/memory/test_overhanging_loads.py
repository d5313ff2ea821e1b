"""Tuned kernels load past the end of a tensor, into rows that they never use. Up to 2 MiB, that only warns."""

import numpy as np
import pytest

import pypto_pro
import pypto_pro.language as pl
from support import faults
from support.cube import matrix, multiplied

pytestmark = pytest.mark.usefixtures("engine")
Halves, Floats = matrix(pl.DT_FP16), matrix(pl.DT_FP32)
ROWS_IN_2_MIB = 2**21 // 512


def doubling():
    """Made anew, since a line warns only once."""

    @pl.jit
    def kernel(x: Floats, y: Floats, first: pl.DT_INT64, live: pl.DT_INT64):
        band = pl.make_tile_group(type=pl.TileType([64, 128], pl.DT_FP32), addrs=0, mutex_ids=[0]).next()
        with pl.section_vector():
            pl.load(band, x, [first, 0])  # faults
            pl.add(band, band, band)
            pl.set_validshape(band, [live, 128])
            pl.store(y, band, [0, 0])  # faults

    return kernel


X = np.arange(65 * 128, dtype=np.float32).reshape(65, 128).copy()


@pytest.mark.parametrize("has_run", [False, True])
def test_the_live_rows_of_a_vec_load_arrive(has_run):
    kernel, y = doubling(), np.zeros((1, 128), np.float32)
    if has_run:
        kernel(X, y, 0, 1)
    with pytest.warns(Warning, match="past the end"):
        kernel(X, y, 64, 1)
    np.testing.assert_array_equal(y, 2 * X[64:])


def test_the_limit_is_2_mib():
    kernel, y = doubling(), np.ones((64, 128), np.float32)
    with pytest.warns(Warning, match="past the end"):
        kernel(X, y, 1 + ROWS_IN_2_MIB, 64)
    assert not y.any()
    with faults("out-of-bounds", match="read"):
        kernel(X, y, 2 + ROWS_IN_2_MIB, 64)


def test_a_store_has_no_such_room():
    with faults("out-of-bounds", match="write"):
        doubling()(X, np.zeros((60, 128), np.float32), 0, 64)


def test_the_checker_still_reports_it():
    with pypto_pro.checking() as report:
        doubling()(X, np.zeros((1, 128), np.float32), 64, 1)
    assert [finding.code for finding in report.errors] == ["out-of-bounds"]


def test_the_live_rows_of_a_mat_load_arrive():
    @pl.jit
    def kernel(a: Halves, b: Halves, out: Floats):
        with pl.section_cube():
            pl.store(out, multiplied(a, b, 64, 64, 64, pl.DT_FP16), [0, 0])

    a, out = np.arange(3 * 64).reshape(3, 64).astype(np.float16), np.empty((64, 64), np.float32)
    with pytest.warns(Warning, match="past the end"):
        kernel(a, np.eye(64, dtype=np.float16), out)
    np.testing.assert_array_equal(out[:3], a)
