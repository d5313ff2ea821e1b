"""Compiled grid-stride loops make their whole rounds apart from the rest. Each trip must happen exactly once."""

import numpy as np
import pytest

import support
from support.simt import run_threads

pytestmark = pytest.mark.usefixtures("engine")
THREADS, BLOCKS, SIZE = 96, 2, 2000
FIRST = "simt.block_idx().x * 96 + t"


@pytest.mark.parametrize(
    ("start", "stop", "step"),
    [
        (FIRST, "n", "192"),
        (FIRST, "n", "step"),
        ("t + 5", "n", "step // 3"),
        ("t % 32 + t // 32 * 100", "n", "step * 2"),
        ("t", "n - t // 32 * 300", "step + t // 32"),
        ("t", "n", "step << 55"),
    ],
)
@pytest.mark.parametrize("n", [0, 31, 192, 384, 415, 416, 1919, 1920, SIZE])
def test_every_trip_is_made_once(start, stop, step, n):
    visits, sums = np.zeros(SIZE, np.int32), np.zeros(SIZE, np.int64)
    body = f"""
        own = t * 3 + 1
        for i in pl.range({start}, {stop}, {step}):
            simt.atomic_add(visits[i], 1)
            if i % 3 == 0:
                continue
            simt.atomic_add(sums[i], own)
        simt.atomic_add(visits[0], 1000)
    """
    run_threads(body, THREADS, BLOCKS, visits=visits, sums=sums, n=np.int64(n), step=np.int64(192))
    expected = np.zeros((2, SIZE), np.int64)
    expected[0, 0] = 1000 * THREADS * BLOCKS
    for block in range(BLOCKS):
        for t in range(THREADS):
            names = {"t": t, "n": n, "step": 192}
            for i in range(
                *(eval(part.replace("simt.block_idx().x", str(block)), names) for part in (start, stop, step))
            ):
                expected[:, i] += 1, (3 * t + 1) * (i % 3 != 0)
    np.testing.assert_array_equal([visits, sums], expected)


HISTOGRAM = f"""
    for i in pl.range({FIRST}, {SIZE}, 192):
        simt.atomic_add(bins[{{}}], weights[i])  # faults
"""


@pytest.mark.parametrize("dtype", [np.uint8, np.int16, np.int32, np.int64])
@pytest.mark.parametrize("narrows", [False, True])
def test_sums_at_loaded_offsets(dtype, narrows):
    generator = np.random.default_rng(0)
    data = generator.integers(0, 256 if dtype is np.uint8 else 1000, SIZE).astype(dtype)
    weights, bins = generator.integers(-9, 9, SIZE, np.int32), np.zeros(1000, np.int32)
    offset = "simt.cast(data[i], pl.DT_UINT8)" if narrows else "data[i]"
    run_threads(HISTOGRAM.format(offset), THREADS, BLOCKS, data=data, weights=weights, bins=bins)
    np.testing.assert_array_equal(
        bins, np.bincount(data.astype(np.uint8) if narrows else data, weights, 1000)
    )


@pytest.mark.parametrize("wild", [-1, 256])
def test_a_wild_loaded_offset_names_its_thread(wild):
    data, weights, bins = np.zeros(SIZE, np.int32), np.ones(SIZE, np.int32), np.zeros(256, np.int32)
    data[192 + 45] = wild
    with support.faults("out-of-bounds", "block 0, thread 45"):
        run_threads(HISTOGRAM.format("data[i]"), THREADS, BLOCKS, data=data, weights=weights, bins=bins)


@pytest.mark.parametrize(
    ("dtypes", "meant"),
    [(["INT8", "UINT32", "INT32"], 1), (["FP32", "BF16", "FP32", "INT32"], 256), (["UINT32", "INT32"], 257)],
)
def test_a_loaded_offset_goes_through_each_of_its_casts(dtypes, meant):
    data, weights, bins = np.full(SIZE, 257, np.int32), np.ones(SIZE, np.int32), np.zeros(1000, np.int32)
    offset = "data[i]"
    for dtype in dtypes:
        offset = f"simt.cast({offset}, pl.DT_{dtype})"
    run_threads(HISTOGRAM.format(offset), THREADS, BLOCKS, data=data, weights=weights, bins=bins)
    np.testing.assert_array_equal(bins, SIZE * (np.arange(1000) == meant))
