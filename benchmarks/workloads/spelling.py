"""One register kernel and one Tile kernel, each written in several ways that should cost the same."""

from __future__ import annotations

from dataclasses import dataclass
from functools import partial

import torch
import torch.nn.functional as F

import pypto_pro.language as pl
from benchmarks.harness import Case, Output, workload
from benchmarks.idioms import (
    CORES,
    FP32,
    LANES,
    MTE2,
    MTE3,
    V,
    dynamic,
    order,
    ping_pong,
    set_flag,
    slots,
    tile,
    wait_flag,
)
from benchmarks.inputs import ELEMENTS, Inputs
from pypto_pro.language import Vf as vf

WIDTH = 1024
EPSILON = 1e-5

Matrix = dynamic(FP32)


@dataclass(frozen=True)
class Spelling:
    guard: bool = False
    while_loop: bool = False
    flags: bool = False
    depth: int = 2
    rows: int = 8
    columns: int = WIDTH


SPELLINGS = {
    "plain": Spelling(),
    "guarded store": Spelling(guard=True),
    "while": Spelling(while_loop=True),
    "hand-written flags": Spelling(flags=True),
    "one slot": Spelling(depth=1),
    "quarter tiles": Spelling(rows=2),
    "ragged width": Spelling(columns=1000),
}


@pl.vector_function
def rms_norm_rows(y, x, rows, columns):
    every = vf.create_mask(dtype=FP32)
    for row in pl.range(rows):
        squares = vf.full(0.0)
        for at in pl.range(0, columns, LANES):
            value = vf.load_align(x, [row, at])
            squares = vf.add(
                squares, vf.mul(value, value, vf.update_mask(pl.min(LANES, columns - at))), every
            )
        mean = vf.div(vf.full(vf.reduce_sum(squares, every), every), vf.full(columns, dtype=FP32), every)
        inverse = vf.div(vf.full(1.0), vf.sqrt(vf.adds(mean, EPSILON, every), every), every)
        for at in pl.range(0, columns, LANES):
            live = vf.update_mask(pl.min(LANES, columns - at))
            vf.store_align(y, vf.mul(vf.load_align(x, [row, at]), inverse, live), live, [row, at])


def in_registers(result, source, scratch, rows, columns):
    rms_norm_rows(result, source, rows, columns)


def in_tile_operations(result, source, scratch, rows, columns):
    work, column, row = scratch.work, scratch.column, scratch.row
    pl.set_validshape(work, [rows, columns])
    pl.set_validshape(column, [rows, 1])
    pl.set_validshape(row, [1, rows])
    pl.neg(work, source)
    pl.exp(work, work)
    pl.add(work, work, 1.0)
    pl.div(result, source, work)
    pl.mul(work, result, result)
    pl.sum(column, work, scratch.workspace, dim=0)
    pl.add(row, row, EPSILON)
    pl.rsqrt(row, row)
    pl.expand_mul(result, result, column)


def spell(compute, how: Spelling):
    """The fields of `how` are compile-time, so each kernel holds only its own spelling."""
    band = [how.rows, WIDTH]

    def buffers(address, first_id):
        if how.flags:
            return ping_pong(band, FP32, address)
        return slots(band, FP32, address, [first_id + slot for slot in range(how.depth)])

    def process(inputs, outputs, scratch, x, y, first, wanted):
        rows, columns = pl.min(how.rows, x.shape[0] - first), x.shape[1]
        source, result = inputs.next(), outputs.next()
        pl.set_validshape(source, [rows, columns])
        pl.set_validshape(result, [rows, columns])
        if how.flags:
            slot = first // (pl.get_block_num() * how.rows) % 2
            wait_flag(V, MTE2, slot)
        pl.load(source, x, [first, 0])
        if how.flags:
            order(MTE2, V, slot)
            wait_flag(MTE3, V, slot)
        compute(result, source, scratch, rows, columns)
        if how.flags:
            set_flag(V, MTE2, slot)
            order(V, MTE3, slot)
        if how.guard:
            if wanted:
                pl.store(y, result, [first, 0])
        else:
            pl.store(y, result, [first, 0])
        if how.flags:
            set_flag(MTE3, V, slot)

    def for_both_slots(flag):
        if how.flags:
            for slot in pl.range(2):
                flag(V, MTE2, slot)
                flag(MTE3, V, slot)

    @pl.jit(auto_mutex=not how.flags)
    def kernel(x: Matrix, y: Matrix, wanted: pl.DT_BOOL):
        inputs, outputs = buffers(0x00000, 0), buffers(0x10000, 2)
        scratch = pl.make_tuple(
            work=tile(band, FP32, 0x20000),
            workspace=tile(band, FP32, 0x28000),
            column=tile([8, 1], FP32, 0x30000),
            row=tile([1, 8], FP32, 0x30000),  # the same eight values
        )
        with pl.section_vector():
            start, stride = pl.get_block_idx() * how.rows, pl.get_block_num() * how.rows
            for_both_slots(set_flag)
            if how.while_loop:
                while start < x.shape[0]:
                    process(inputs, outputs, scratch, x, y, start, wanted)
                    start += stride
            else:
                for first in pl.range(start, x.shape[0], stride):
                    process(inputs, outputs, scratch, x, y, first, wanted)
            for_both_slots(wait_flag)

    return kernel


def _normalised_silu(x: torch.Tensor) -> torch.Tensor:
    value = F.silu(x)
    return value * (value.square().sum(1, keepdim=True) + EPSILON).rsqrt()


KERNELS = {
    "register RMS norm": (in_registers, lambda x: F.rms_norm(x, x.shape[1:], eps=EPSILON)),
    "Tile SiLU and L2 norm": (in_tile_operations, _normalised_silu),
}


def spelt_case(name: str, spelling: str, size: str) -> Case:
    (compute, formula), how = KERNELS[name], SPELLINGS[spelling]
    kernel, x = spell(compute, how), Inputs().normal(ELEMENTS[size] // WIDTH, how.columns)
    y = torch.empty_like(x)
    return Case(
        f"{len(x)} x {how.columns}",
        lambda: kernel[None, CORES](x, y, True),
        dict,
        [Output(y)],
        lambda: formula(x),
        bytes_moved=2 * x.nbytes,
    )


for _name in KERNELS:
    for _spelling in SPELLINGS:
        workload(f"{_name}, {_spelling}", group="Spelling", target=None)(
            partial(spelt_case, _name, _spelling)
        )
