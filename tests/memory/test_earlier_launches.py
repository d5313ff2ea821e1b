"""No launch sees the bytes that an earlier one left in a buffer."""

import numpy as np
import pytest

import pypto_pro.language as pl
from pypto_pro.language import Vf as vf
from support.cube import Space, matrix, tile
from support.simt import define

pytestmark = pytest.mark.usefixtures("engine")
Halves, Floats = matrix(pl.DT_FP16), matrix(pl.DT_FP32)


@pytest.fixture(autouse=True)
def _same_buffers(monkeypatch):
    monkeypatch.setenv("PYPTO_PRO_THREADS", "1")


@pl.vector_function
def soil(words):
    for j in pl.range(1024):
        vf.store_align(words, vf.full(7.0, dtype=pl.DT_FP32), vf.create_mask(), j * 64)


@pl.jit
def soil_all_of_ub(out: Floats, n: pl.DT_INT64):
    words = pl.make_tile(pl.TileType([1, 64], pl.DT_FP32), addr=0)
    with pl.section_vector():
        soil(words)
        out[0, 0] = words[0, n]


READER = """
from pypto_pro.language import Vf as vf

@pl.vector_function
def aligned(a, n):
    vf.store_align(a, vf.load_align(a, n), vf.create_mask())

@pl.vector_function
def gathered(a, n):
    every = vf.create_mask()
    vf.store_align(a, vf.gather(a, vf.arange(n, dtype=pl.DT_UINT32), every), every)

@pl.vector_function(mode="simt", max_threads=64)
def threads(a, far):
    a[0, simt.thread_idx().x] = far[0, simt.thread_idx().x]

@pl.jit
def kernel(out: pl.Tensor[[1, 64], pl.DT_FP32], n: pl.DT_INT64):
    a = pl.make_tile(pl.TileType([1, 64], pl.DT_FP32), addr=0)
    far = pl.make_tile(pl.TileType([1, 64], pl.DT_FP32), addr=0x20000)
    with pl.section_vector():
        {}
        pl.store(out, a, [0, 0])
"""


@pytest.mark.parametrize(
    "statement",
    [
        "pass",
        "pl.add(a, far, far)",
        "pl.add(a, a[:, n:], far)",
        "pl.set_validshape(a, [1, 8]); pl.expands(a, 0.0); pl.set_validshape(a, [1, 64])",
        "pl.expands(far, 0.0); pl.gathermask(a, a, pattern_mode=7)",
        "for j in pl.range(64): a[0, j] = far[0, n + j]",
        "aligned(a, n)",
        "gathered(a, n)",
        "threads[64](a, far)",
    ],
)
def test_ub(statement):
    kernel, out = define(READER.format(statement))["kernel"], np.zeros((1, 64), np.float32)
    for offset in (0, 64, 1024, 32000):
        soil_all_of_ub(out, 65535)
        assert out[0, 0] == 7
        kernel(out, offset)
        assert not out.any()


@pytest.mark.parametrize("unwritten", ["Mat", "Left", "Right", "Acc", "Bias"])
def test_the_buffers_of_the_cube(unwritten):
    def launch(skipped):
        @pl.jit
        def kernel(x: Halves, bias: Floats, out: Floats):
            with pl.section_cube():
                staged, staged_bias = (
                    tile(Space.Mat, [64, 64], pl.DT_FP16, 0, 0),
                    tile(Space.Mat, [1, 64], pl.DT_FP32, 0x40000, 1),
                )
                left, right = (
                    tile(Space.Left, [64, 64], pl.DT_FP16, 0, 2),
                    tile(Space.Right, [64, 64], pl.DT_FP16, 0, 3),
                )
                acc, row = (
                    tile(Space.Acc, [64, 64], pl.DT_FP32, 0, 4),
                    tile(Space.Bias, [1, 64], pl.DT_FP32, 0, 5),
                )
                pl.load(staged_bias, bias, [0, 0])
                if skipped != "Mat":
                    pl.load(staged, x, [0, 0])
                if skipped != "Left":
                    pl.move(left, staged)
                if skipped != "Right":
                    pl.move(right, staged)
                if skipped != "Bias":
                    pl.move(row, staged_bias)
                if skipped != "Acc":
                    pl.matmul(acc, left, right, row)
                pl.store(out, acc, [0, 0])

        out = np.full((64, 64), -1, np.float32)
        kernel(np.ones((64, 64), np.float16), np.full((1, 64), 5, np.float32), out)
        return out

    assert (launch(None) == 69).all()
    assert (launch(unwritten) == {"Acc": 0, "Bias": 64}.get(unwritten, 5)).all()
