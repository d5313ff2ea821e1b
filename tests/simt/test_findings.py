"""What the SIMT operations themselves report when checking, and the correct neighbours that stay silent."""

import numpy as np
import pytest

import pypto_pro
from support.simt import I32, define, run_threads


def findings_of(body):
    with pypto_pro.checking() as report:
        run_threads(body, 64, x=np.zeros((2, 64), I32), flag=np.zeros(1, I32), n=I32.type(3))
    return report.findings


@pytest.mark.parametrize(
    ("body", "code", "message"),
    [
        ("x[0, t + 1] = 1  # here", "out-of-bounds", "thread 63 writes tensor `x` at [0, 64]"),
        ("if t < 40:\n    simt.syncthreads()  # here", "divergent-barrier", "40 of the block's 64 threads"),
        ("if t == 63:\n    return\nsimt.syncthreads()  # here", "divergent-barrier", "1 have returned"),
        (
            "if t < 32:\n    simt.syncthreads()  # here\nelse:\n    simt.syncthreads()",
            "divergent-barrier",
            "32 wait at another",
        ),
        (
            "if t != 5:\n    simt.tiled_partition(simt.this_thread_block(), 4).sync()  # here",
            "divergent-barrier",
            "thread 5",
        ),
        ("x[0, t] = simt.warp_shfl(t, -n)  # here", "undefined-operation", "a shuffle by -3"),
        ("x[0, t] = simt.warp_shfl(t, 0, n)  # here", "undefined-operation", "width is 3"),
        ("x[0, t] = 7 // t  # here", "division-by-zero", "division by 0"),
    ],
)
def test_a_mistake_is_reported_on_its_line(body, code, message):
    (finding,) = findings_of(body)
    assert (finding.code, finding.severity) == (code, "error")
    assert message in finding.message
    assert "# here" in finding.locations[0].source


POLLING = """
if t == 0:
    while {} == 0:  # here
        pass
if t == 32:
    simt.atomic_exch(flag[0], 1)
"""


def test_polling_with_plain_loads_may_hang():
    (finding,) = [finding for finding in findings_of(POLLING.format("flag[0]")) if finding.code == "deadlock"]
    assert "# here" in finding.locations[0].source


@pytest.mark.parametrize(
    "body",
    [
        POLLING.format("simt.atomic_add(flag[0], 0)"),
        "for _ in pl.range(0, n):\n    x[0, t] = 1\n    simt.syncthreads()\n    x[1, t] = x[0, 63 - t]\n    simt.syncthreads()",
        "if t < 8:\n    simt.tiled_partition(simt.this_thread_block(), 4).sync()",
        "k = 0\nwhile x[0, k] == 0 and k < 5:\n    k += 1\nx[1, t] = k",
        "x[1, t] = t < 10 and x[0, t * 6] > 0",
        "x[0, t] = 7 // t if t > 0 else 0",
    ],
)
def test_correct_threads_are_silent(body):
    assert findings_of(body) == []


def test_indices_are_held_to_the_valid_shape():
    kernel = define("""
        @pl.vector_function(mode="simt", max_threads=8)
        def clear(tile):
            tile[0, simt.linear_thread_idx()] = 0

        @pl.jit
        def kernel(count: pl.DT_INT32):
            row = pl.TileType(shape=[1, 8], dtype=pl.DT_INT32, target_memory=pl.MemorySpace.Vec, valid_shape=[-1, -1])
            tile = pl.make_tile(row, addr=0)
            with pl.section_vector():
                pl.set_validshape(tile, [1, count])
                clear[8](tile)
    """)["kernel"]
    with pypto_pro.checking() as report:
        kernel(8)
        assert report.findings == []
        kernel(6)
    (finding,) = report.findings
    assert "thread 6 writes tile `tile` at [0, 6], outside its valid shape [1, 6]" in finding.message


def test_arguments_that_the_device_would_mistake():
    kernel = define("""
        @pl.vector_function(mode="simt", max_threads=8)
        def clear(tile):
            tile[0, simt.linear_thread_idx()] = 0

        @pl.jit
        def kernel(x: pl.Tensor[[1, 8], pl.DT_INT32]):
            tile = pl.make_tile(pl.TileType(shape=[2, 16], dtype=pl.DT_INT32, target_memory=pl.MemorySpace.Vec), addr=0)
            with pl.section_vector():
                clear[8](tile[1:2, 8:16])
                clear[8](pl.make_tile(pl.TileType(shape=[1, 8], dtype=pl.DT_INT32, target_memory=pl.MemorySpace.Vec), addr=256))
    """)["kernel"]
    with pypto_pro.checking() as report:
        kernel(np.zeros((1, 8), I32))
    first, second = report.findings
    assert (first.code, second.code) == ("portability", "portability")
    assert "slice" in first.message
    assert "first call" in second.message
