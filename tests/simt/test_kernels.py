"""Kernels that the host starts with a grid of their own: `@pl.jit(mode="simt")`."""

import numpy as np
import pytest

import pypto_pro.language as pl
from pypto_pro._errors import (
    DynamicShapeUnsupported,
    InvalidArgument,
    InvalidOperation,
    InvalidShape,
    OutOfRange,
)
from support import faults

simt = pl.simt
Numbers = pl.Tensor[[pl.STATIC], pl.DT_INT64]


@pl.jit(mode="simt", max_threads=64)
def positions(out: pl.Tensor[[pl.STATIC, 8], pl.DT_INT64], count: pl.DT_INT32):
    grid = simt.this_grid()
    rank = grid.thread_rank()
    if rank >= count or not grid.is_valid():
        return
    x, y, z = grid.block_index()
    out[rank, 0] = x
    out[rank, 1] = y
    out[rank, 2] = z
    out[rank, 3] = grid.block_rank()
    out[rank, 4] = grid.num_blocks()
    out[rank, 5] = grid.size()
    out[rank, 6] = grid.group_dim().y
    out[rank, 7] = simt.thread_idx().y


@pytest.mark.parametrize(
    ("grid", "block"), [((3, 2, 4), (5, 2)), ([300, 7], [1, 2]), ((1,), (32, 2))], ids=str
)
def test_the_grid_has_three_dimensions(engine, grid, block):
    x, y, z = (*grid, 1, 1)[:3]
    blocks = [(i, j, k) for k in range(z) for j in range(y) for i in range(x)]
    size = block[0] * block[1]
    expected = [
        [*place, rank, len(blocks), len(blocks) * size, y, t // block[0]]
        for rank, place in enumerate(blocks)
        for t in range(size)
    ]
    out = np.zeros((len(expected), 8), np.int64)
    positions[None, grid, block](out, count=len(out) - 1)
    assert out.tolist() == [*expected[:-1], [0] * 8]


@pl.jit(mode="simt", max_threads=64)
def rotate(values: Numbers, trips: pl.DT_INT32):
    grid = simt.this_grid()
    for _ in pl.range(0, trips):
        value = values[(grid.thread_rank() + 50) % grid.size()]
        grid.sync()  # faults
        values[grid.thread_rank()] = value
        grid.sync()


@pytest.mark.parametrize("host_threads", ["1", "3"])
def test_the_whole_grid_meets_at_its_sync(engine, monkeypatch, host_threads):
    monkeypatch.setenv("PYPTO_PRO_THREADS", host_threads)
    values = np.arange(7 * 40)
    rotate[7, 40](values, 3)
    np.testing.assert_array_equal(values, np.roll(np.arange(7 * 40), -150))


def test_a_grid_larger_than_the_chip_cannot_sync(engine):
    with faults("deadlock", match="500 blocks"):
        rotate[500, 1](np.arange(500), 1)


@pytest.mark.parametrize(
    ("brackets", "error"),
    [
        (4, InvalidArgument),
        ((None, 1, 1, 1), InvalidArgument),
        ((0, 1), InvalidShape),
        ((1, (1, 1, 1, 1)), InvalidShape),
        ((1, True), InvalidShape),
        (((256, 256), 1), OutOfRange),
        ((1, 65), OutOfRange),
    ],
)
def test_wrong_brackets(brackets, error):
    with pytest.raises(error):
        rotate[brackets](np.arange(4), 0)


def test_brackets_are_required():
    with pytest.raises(InvalidOperation):
        rotate(np.arange(4), 0)


def test_tensors_must_be_static():
    @pl.jit(mode="simt", max_threads=1)
    def kernel(x: pl.Tensor[[pl.DYNAMIC], pl.DT_INT64]):
        x[0] = 1

    with pytest.raises(DynamicShapeUnsupported):
        kernel[1, 1](np.arange(4))
