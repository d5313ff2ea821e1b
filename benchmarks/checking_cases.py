"""Launches that are hard on the checker: garbage in every tile, large storages and long functions."""

from __future__ import annotations

import importlib.util
from collections.abc import Callable
from pathlib import Path

import numpy as np
import torch

import pypto_pro.language as pl
from benchmarks import rows
from benchmarks.workloads import registers

Launch = Callable[[], object]

CORES = 32
Floats = pl.Tensor[[pl.DYNAMIC, pl.DYNAMIC], pl.DT_FP32]
Halves = pl.Tensor[[pl.DYNAMIC, pl.DYNAMIC], pl.DT_FP16]


def _slots(shape, address, mutex, dtype=pl.DT_FP32, space=pl.MemorySpace.Vec):
    kind = pl.TileType(shape, dtype, space, compact=0)
    return pl.make_tile_group(type=kind, addrs=address, mutex_ids=[mutex, mutex + 1])


def _load_part(tile, tensor, offsets, shape):
    pl.set_validshape(tile, shape)
    pl.load(tile, tensor, offsets)
    pl.set_validshape(tile, tile.shape)


def register_softmax() -> Launch:
    kernel = registers.row_kernel(registers.vector_functions(pl.DT_FP32)["softmax"], pl.DT_FP32)
    x, y = torch.randn(2, rows.ROWS["usual"], 1000)
    weight = torch.ones(1, rows.COLUMNS)
    return lambda: kernel[None, CORES](x, weight, weight, y)


def tile_silu(width: int, columns: int) -> Launch:
    """It computes on whole tiles, and stores the valid columns."""
    band = 8192 // width

    @pl.jit
    def kernel(x: Floats, out: Floats):
        with pl.section_vector():
            inputs, outputs = _slots([band, width], 0, 0), _slots([band, width], 0x10000, 2)
            for first in pl.range(pl.get_block_idx() * band, x.shape[0], CORES * band):
                source, result = inputs.next(), outputs.next()
                _load_part(source, x, [first, 0], [band, columns])
                pl.set_validshape(result, [band, width])
                pl.mul(result, source, -1.0)
                pl.exp(result, result)
                pl.add(result, result, 1.0)
                pl.div(result, source, result)
                pl.set_validshape(result, [band, columns])
                pl.store(out, result, [first, 0])

    x, out = torch.randn(1024 * band, columns), torch.empty(1024 * band, columns)
    return lambda: kernel[None, CORES](x, out)


@pl.jit
def _matmul(a: Halves, b: Halves, out: Floats):
    """Products of 128 x 128, of which 100 x 100 are wanted."""
    with pl.section_cube():
        space, square = pl.MemorySpace, [128, 128]
        a_l1, b_l1 = (
            _slots(square, 0, 0, pl.DT_FP16, space.Mat),
            _slots(square, 0x10000, 2, pl.DT_FP16, space.Mat),
        )
        left, right = (
            _slots(square, 0, 4, pl.DT_FP16, space.Left),
            _slots(square, 0, 6, pl.DT_FP16, space.Right),
        )
        sums, across = _slots(square, 0, 8, space=space.Acc), out.shape[1] // 100
        for task in pl.range(pl.get_block_idx(), out.shape[0] // 100 * across, CORES):
            row, column, acc = task // across * 100, task % across * 100, sums.next()
            for k in pl.range(0, a.shape[1], 128):
                _load_part(a_l1.next(), a, [row, k], [100, 128])
                _load_part(b_l1.next(), b, [k, column], [128, 100])
                pl.move(left.next(), a_l1.current())
                pl.move(right.next(), b_l1.current())
                if k == 0:
                    pl.matmul(acc, left.current(), right.current())
                else:
                    pl.matmul_acc(acc, acc, left.current(), right.current())
            pl.set_validshape(acc, [100, 100])
            pl.store(out, acc, [row, column])


def matmul() -> Launch:
    a, b, out = torch.randn(1600, 1024).half(), torch.randn(1024, 1600).half(), torch.empty(1600, 1600)
    return lambda: _matmul[None, CORES](a, b, out)


WITH_TAILS: dict[str, Callable[[], Launch]] = {
    "register softmax, 1000 of 1024 columns": register_softmax,
    "Tile SiLU, 1000 of 1024 columns": lambda: tile_silu(1024, 1000),
    "Tile SiLU, 50 of 64 columns": lambda: tile_silu(64, 50),
    "matmul, 100 of 128 rows and columns": matmul,
}


@pl.jit
def _fill(out: Floats):
    with pl.section_vector():
        row = _slots([1, 1024], 0, 0).next()
        pl.expands(row, 1.0)
        pl.store(out, row, [0, 0])


def one_row_of(storage_rows: int) -> Launch:
    row = np.zeros((storage_rows, 1024), np.float32)[:1]
    return lambda: _fill(row)


def long_vector_function(folder: Path, statements: int) -> Launch:
    """One chain of loads and sums, with a store after each."""
    body = "".join(
        f"    total = vf.add(total, vf.load_align(src, at{i}), every)\n"
        f"    vf.store_align(dst, total, every, at{i})\n"
        "    vf.mem_bar(pl.MemBarMode.VST_VST)\n"
        f"    at{i + 1} = (at{i} + step) % 1024\n"
        for i in range(statements // 4)
    )
    path = folder / f"long_function_{statements}.py"
    path.write_text(
        "import pypto_pro.language as pl\nfrom pypto_pro.language import Vf as vf\n"
        "@pl.vector_function\ndef body(dst, src, step):\n"
        f"    every, total, at0 = vf.create_mask(), vf.full(0.0), step\n{body}"
        "@pl.jit\ndef kernel(step: pl.DT_INT64):\n    row = pl.TileType([1, 1024], pl.DT_FP32)\n"
        "    src, dst = pl.make_tile(row, addr=0), pl.make_tile(row, addr=4096)\n"
        "    with pl.section_vector():\n        pl.expands(src, 1.0)\n        body(dst, src, step)\n"
    )
    spec = importlib.util.spec_from_file_location(path.stem, path)
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return lambda: module.kernel(64)
