"""Register kernels on 32 cores, each working through double-buffered tiles of whole rows."""

from __future__ import annotations

from functools import partial

import torch

import pypto_pro.language as pl
from benchmarks.harness import Case, workload
from benchmarks.rows import COLUMNS, EPSILON, FORMULAS, row_case
from pypto_pro.language import Vf as vf

CORES = 32
TILE_ROWS = 8
LANES = 64
DTYPES = {torch.float32: pl.DT_FP32, torch.float16: pl.DT_FP16, torch.bfloat16: pl.DT_BF16}


def row_kernel(function, dtype):
    """Calls `function(x, y, weight, bias, scratch, rows, columns)` on each tile."""
    size = COLUMNS * (4 if dtype == pl.DT_FP32 else 2)
    matrix = pl.Tensor[[pl.DYNAMIC, pl.DYNAMIC], dtype]

    @pl.jit(auto_mutex=True)
    def kernel(x: matrix, weight: matrix, bias: matrix, y: matrix):
        block = pl.TileType(
            shape=[TILE_ROWS, COLUMNS], dtype=dtype, target_memory=pl.MemorySpace.Vec, valid_shape=[-1, -1]
        )
        line = pl.TileType(shape=[1, COLUMNS], dtype=dtype, target_memory=pl.MemorySpace.Vec)
        floats = pl.TileType(shape=[1, COLUMNS], dtype=pl.DT_FP32, target_memory=pl.MemorySpace.Vec)
        inputs = pl.make_tile_group(type=block, addrs=0, mutex_ids=[0, 1])
        outputs = pl.make_tile_group(type=block, addrs=2 * TILE_ROWS * size, mutex_ids=[2, 3])
        lines = pl.make_tile_group(type=line, addrs=4 * TILE_ROWS * size, mutex_ids=[4, 5])
        scratch = pl.make_tile(floats, addr=(4 * TILE_ROWS + 2) * size)
        with pl.section_vector():
            scale, shift = lines.next(), lines.next()
            pl.load(scale, weight, [0, 0])
            pl.load(shift, bias, [0, 0])
            for first in pl.range(pl.get_block_idx() * TILE_ROWS, x.shape[0], pl.get_block_num() * TILE_ROWS):
                rows = pl.min(TILE_ROWS, x.shape[0] - first)
                source, target = inputs.next(), outputs.next()
                pl.set_validshape(source, [rows, x.shape[1]])
                pl.set_validshape(target, [rows, x.shape[1]])
                pl.load(source, x, [first, 0])
                function(source, target, scale, shift, scratch, rows, x.shape[1])
                pl.store(y, target, [first, 0])

    return kernel


def vector_functions(dtype):
    """They compute in FP32, whatever the tiles hold."""

    @pl.vector_function
    def get(value, tile, offset, mask):
        if dtype == pl.DT_FP32:
            value = vf.load_align(tile, offset)
        else:
            halves = vf.load_align(tile, offset, dist=pl.LoadDist.UNPK_B16)
            value = vf.astype(halves, mask, dtype=pl.DT_FP32)  # noqa: F841

    @pl.vector_function
    def put(tile, offset, value, mask):
        if dtype == pl.DT_FP32:
            vf.store_align(tile, value, mask, offset)
        else:
            halves = vf.astype(value, mask, dtype=dtype)
            vf.store_align(tile, halves, mask, offset, dist=pl.StoreDist.PACK_B32)

    @pl.vector_function
    def average(total, columns):
        every = vf.create_mask()
        total = vf.reduce_sum(total, every)
        total = vf.full(total, every)
        total = vf.div(total, vf.full(columns, dtype=pl.DT_FP32), every)

    @pl.vector_function
    def reciprocal_root(variance):
        every = vf.create_mask()
        variance = vf.sqrt(vf.adds(variance, EPSILON, every), every)
        variance = vf.div(vf.full(1.0), variance, every)

    @pl.vector_function
    def softmax(x, y, weight, bias, scratch, rows, columns):
        every, value = vf.create_mask(), vf.full(0.0)
        steps = (columns + LANES - 1) // LANES
        for row in pl.range(rows):
            peak, total = vf.full(-3.0e38), vf.full(0.0)
            for i in pl.range(steps):
                mask = vf.update_mask(pl.min(LANES, columns - i * LANES))
                get(value, x, row * COLUMNS + i * LANES, mask)
                peak = vf.max(peak, value, mask, mode=pl.MergeMode.MERGING)
            peak = vf.full(vf.reduce_max(peak, every), every)
            for i in pl.range(steps):
                mask = vf.update_mask(pl.min(LANES, columns - i * LANES))
                get(value, x, row * COLUMNS + i * LANES, mask)
                value = vf.exp_sub(value, peak, mask)
                total = vf.add(total, value, every)
                vf.store_align(scratch, value, mask, i * LANES)
            scale = vf.div(vf.full(1.0), vf.full(vf.reduce_sum(total, every), every), every)
            vf.mem_bar(pl.MemBarMode.VST_VLD)
            for i in pl.range(steps):
                mask = vf.update_mask(pl.min(LANES, columns - i * LANES))
                value = vf.load_align(scratch, i * LANES)
                put(y, row * COLUMNS + i * LANES, vf.mul(value, scale, mask), mask)
            vf.mem_bar(pl.MemBarMode.VLD_VST)

    @pl.vector_function
    def rms_norm(x, y, weight, bias, scratch, rows, columns):
        every, value, gain = vf.create_mask(), vf.full(0.0), vf.full(0.0)
        steps = (columns + LANES - 1) // LANES
        for row in pl.range(rows):
            scale = vf.full(0.0)
            for i in pl.range(steps):
                mask = vf.update_mask(pl.min(LANES, columns - i * LANES))
                get(value, x, row * COLUMNS + i * LANES, mask)
                scale = vf.add(scale, vf.mul(value, value, mask), every)
            average(scale, columns)
            reciprocal_root(scale)
            for i in pl.range(steps):
                mask = vf.update_mask(pl.min(LANES, columns - i * LANES))
                get(value, x, row * COLUMNS + i * LANES, mask)
                get(gain, weight, i * LANES, mask)
                put(y, row * COLUMNS + i * LANES, vf.mul(vf.mul(value, scale, mask), gain, mask), mask)

    @pl.vector_function
    def layer_norm(x, y, weight, bias, scratch, rows, columns):
        every = vf.create_mask()
        steps = (columns + LANES - 1) // LANES
        for row in pl.range(rows):
            mean, scale = vf.full(0.0), vf.full(0.0)
            for i in pl.range(steps):
                mask = vf.update_mask(pl.min(LANES, columns - i * LANES))
                mean = vf.add(mean, vf.load_align(x, [row, i * LANES]), mask, mode=pl.MergeMode.MERGING)
            average(mean, columns)
            for i in pl.range(steps):
                mask = vf.update_mask(pl.min(LANES, columns - i * LANES))
                value = vf.sub(vf.load_align(x, [row, i * LANES]), mean, mask)
                scale = vf.mul_add_dst(value, value, every)
            average(scale, columns)
            reciprocal_root(scale)
            for i in pl.range(steps):
                mask = vf.update_mask(pl.min(LANES, columns - i * LANES))
                value = vf.mul(vf.sub(vf.load_align(x, [row, i * LANES]), mean, mask), scale, mask)
                value = vf.mul_dst_add(vf.load_align(weight, i * LANES), vf.load_align(bias, i * LANES), mask)
                vf.store_align(y, value, mask, [row, i * LANES])

    return {
        "softmax": softmax,
        "RMS norm": rms_norm,
        "layer norm": layer_norm,
        "SiLU": silu,
        "10-operation chain": chain,
    }


@pl.vector_function
def silu(x, y, weight, bias, scratch, rows, columns):
    for row in pl.range(rows):
        for i in pl.range((columns + LANES - 1) // LANES):
            mask = vf.update_mask(pl.min(LANES, columns - i * LANES))
            value = vf.load_align(x, [row, i * LANES])
            denominator = vf.adds(vf.exp(vf.neg(value, mask), mask), 1.0, mask)
            vf.store_align(y, vf.div(value, denominator, mask), mask, [row, i * LANES])


@pl.vector_function
def chain(x, y, weight, bias, scratch, rows, columns):
    for row in pl.range(rows):
        for i in pl.range((columns + LANES - 1) // LANES):
            mask = vf.update_mask(pl.min(LANES, columns - i * LANES))
            value = vf.load_align(x, [row, i * LANES])
            a = vf.adds(vf.muls(value, 1.5, mask), 0.25, mask)
            b = vf.abs(vf.sub(vf.mul(a, a, mask), value, mask), mask)
            c = vf.add(vf.mul(vf.mins(b, 6.0, mask), value, mask), a, mask)
            vf.store_align(y, vf.muls(vf.relu(c, mask), 0.5, mask), mask, [row, i * LANES])


def _case(name: str, dtype: torch.dtype, size: str) -> Case:
    kernel = row_kernel(vector_functions(DTYPES[dtype])[name], DTYPES[dtype])
    return row_case(name, dtype, size, lambda x, weight, bias, y: kernel[None, CORES](x, weight, bias, y))


for _name in FORMULAS:
    workload(_name, group="Register", target=1.4)(partial(_case, _name, torch.float32))
for _name in ("softmax", "RMS norm"):
    workload(f"{_name}, FP16", group="Register", target=1.0)(partial(_case, _name, torch.float16))
    workload(f"{_name}, BF16", group="Register", target=1.0)(partial(_case, _name, torch.bfloat16))
