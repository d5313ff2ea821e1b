"""Tile operations on 32 cores, which take double-buffered bands of rows in turn."""

from __future__ import annotations

import torch

import pypto_pro.language as pl
from benchmarks.harness import Case, workload
from benchmarks.rows import COLUMNS, row_case

CORES = 32
BAND = 8
BAND_BYTES = BAND * COLUMNS * 4

Matrix = pl.Tensor[[pl.DYNAMIC, COLUMNS], pl.DT_FP32]


def band_group(position, mutex_ids):
    band = pl.TileType(shape=[BAND, COLUMNS], dtype=pl.DT_FP32)
    return pl.make_tile_group(type=band, addrs=2 * position * BAND_BYTES, mutex_ids=mutex_ids)


@pl.jit(auto_mutex=True)
def silu_kernel(x: Matrix, out: Matrix):
    inputs, outputs, work = band_group(0, [0, 1]), band_group(1, [2, 3]), band_group(2, [4, 5])
    with pl.section_vector():
        for band in pl.range(pl.get_block_idx(), x.shape[0] // BAND, pl.get_block_num()):
            source, result, gate = inputs.next(), outputs.next(), work.next()
            pl.load_tile(source, x, [band, 0])
            pl.mul(gate, source, -1.0)
            pl.exp(gate, gate)
            pl.add(gate, gate, 1.0)
            pl.recip(gate, gate)
            pl.mul(result, source, gate)
            pl.store_tile(out, result, [band, 0])


@pl.jit(auto_mutex=True)
def softmax_kernel(x: Matrix, out: Matrix):
    inputs, outputs, work = band_group(0, [0, 1]), band_group(1, [2, 3]), band_group(2, [4, 5])
    per_row = pl.make_tile(pl.TileType(shape=[BAND, 1], dtype=pl.DT_FP32), addr=6 * BAND_BYTES)
    with pl.section_vector():
        for band in pl.range(pl.get_block_idx(), x.shape[0] // BAND, pl.get_block_num()):
            source, result, scratch = inputs.next(), outputs.next(), work.next()
            pl.load_tile(source, x, [band, 0])
            pl.maximum(per_row, source, scratch, dim=0)
            pl.expand_sub(result, source, per_row)
            pl.exp(result, result)
            pl.sum(per_row, result, scratch)
            pl.expand_div(result, result, per_row)
            pl.store_tile(out, result, [band, 0])


@workload("SiLU", group="Tile", target=1.0)
def silu(size: str) -> Case:
    return row_case("SiLU", torch.float32, size, lambda x, weight, bias, y: silu_kernel[None, CORES](x, y))


@workload("softmax", group="Tile", target=1.0)
def softmax(size: str) -> Case:
    return row_case(
        "softmax", torch.float32, size, lambda x, weight, bias, y: softmax_kernel[None, CORES](x, y)
    )
