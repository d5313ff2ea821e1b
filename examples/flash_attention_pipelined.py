"""Causal FlashAttention with `pl.pipeline`.

The arithmetic is that of flash_attention.py. Here the four stages are written as one serial loop:
the pipeline overlaps them, and inserts every cross-core event from the groups' ids.
"""

import numpy as np
from flash_attention import (
    BLOCK,
    HEAD,
    LANES,
    Tokens,
    causal_attention,
    cube_tiles,
    decay_and_add,
    exponentiate,
    hide_future,
    locate,
    multiply,
    normalise,
    slots,
)

import pypto_pro.language as pl
from pypto_pro.language import Vf as vf

PRELOAD = 2


@pl.vector_function
def fill(tile, rows, value):
    every = vf.create_mask(dtype=pl.DT_FP32)
    for row in pl.range(rows):
        vf.store_align(tile, vf.full(value), every, row * LANES)


@pl.pipeline.stage
def score(cube, scores, q, k, task):
    if task.step == 0:
        pl.load(cube.queries.next(), q, [task.head, task.first, 0], order=[2, 1])
    pl.load(cube.keys.next(), k, [task.head, task.step * BLOCK, 0])
    acc = multiply(cube, cube.keys.current(), cube.queries.current())
    pl.move(scores, acc, acc_to_vec_mode=pl.AccToVecMode.DualModeSplitN)


@pl.pipeline.stage
def softmax(vector, weights, scores, decay, total, task):
    first_query = pl.get_subblock_idx() * LANES
    if task.step == 0:
        fill(vector.peak, 1, -1e30)
        fill(total, 1, 0.0)
    if task.is_last:
        hide_future(scores, first_query)
    exponentiate(vector.weights, decay, scores, vector.peak, total)
    pl.move(vector.boxed.next(), vector.weights)
    pl.insert(weights, vector.boxed.current(), [0, first_query])


@pl.pipeline.stage
def weigh(cube, products, weights, v, task):
    pl.load(cube.values.next(), v, [task.head, task.step * BLOCK, 0])
    acc = multiply(cube, weights, cube.values.current())
    pl.move(products, acc, acc_to_vec_mode=pl.AccToVecMode.DualModeSplitM)


@pl.pipeline.stage
def accumulate(vector, out, products, decay, total, task):
    if task.step == 0:
        fill(vector.result, HEAD, 0.0)
    decay_and_add(vector.result, decay, products)
    if task.is_last:
        normalise(vector.narrow, vector.result, total)
        pl.store(out, vector.narrow, [task.head, task.first + pl.get_subblock_idx() * LANES, 0])


def shared(space, shape, dtype, address, ids, layout=None):
    """Two slots that pass from one kind of core to the other."""
    tile = pl.TileType(shape=shape, dtype=dtype, target_memory=space, layout=layout)
    return pl.make_tile_group(
        type=tile, addrs=address, mutex_ids=[ids, ids + 1], fwd_ids=[ids], bwd_ids=[ids + 1]
    )


@pl.jit(pipeline=pl.pipeline.PipelineConfig(preload=PRELOAD))
def flash_attention(q: Tokens, k: Tokens, v: Tokens, out: Tokens):
    scores = shared(pl.MemorySpace.Vec, [BLOCK, LANES], pl.DT_FP32, 0x00000, 0)
    weights = shared(pl.MemorySpace.Mat, [BLOCK, BLOCK], pl.DT_FP16, 0x00000, 2, pl.ZN)
    products = shared(pl.MemorySpace.Vec, [LANES, HEAD], pl.DT_FP32, 0x10000, 4)
    cube = cube_tiles()
    vector = pl.make_tuple(
        result=slots(pl.MemorySpace.Vec, [LANES, HEAD], pl.DT_FP32, 0x20000, [6]).next(),
        narrow=slots(pl.MemorySpace.Vec, [LANES, HEAD], pl.DT_FP16, 0x28000, [7]).next(),
        weights=slots(pl.MemorySpace.Vec, [BLOCK, LANES], pl.DT_FP16, 0x2C000, [8]).next(),
        boxed=slots(pl.MemorySpace.Vec, [BLOCK, LANES], pl.DT_FP16, 0x30000, [9, 10], pl.NZ),
        peak=slots(pl.MemorySpace.Vec, [1, LANES], pl.DT_FP32, 0x38000, [11]).next(),
    )
    # `accumulate` runs PRELOAD tasks after `softmax`, so what the two share needs a slot more than that.
    decays = slots(pl.MemorySpace.Vec, [1, LANES], pl.DT_FP32, 0x38100, [12, 13, 14])
    totals = slots(pl.MemorySpace.Vec, [1, LANES], pl.DT_FP32, 0x38400, [15, 16, 17])
    task = pl.struct("Task", head=0, first=0, step=0, is_last=False)

    blocks = q.shape[1] // BLOCK
    for row in pl.range(pl.get_block_idx() // pl.get_subblock_num(), q.shape[0] * blocks, pl.get_block_num()):
        head, first, steps = locate(row, blocks, True)
        total = totals.next()
        for step in pl.range(steps):
            task.head = head
            task.first = first
            task.step = step
            task.is_last = step == steps - 1
            s, w, p, decay = scores.next(), weights.next(), products.next(), decays.next()
            with pl.section_cube():
                score(cube, s, q, k, task)
            with pl.section_vector():
                softmax(vector, w, s, decay, total, task)
            with pl.section_cube():
                weigh(cube, p, w, v, task)
            with pl.section_vector():
                accumulate(vector, out, p, decay, total, task)


def main(heads=2, tokens=4 * BLOCK, cores=3):
    q, k, v = np.random.default_rng(0).standard_normal((3, heads, tokens, HEAD)).astype(np.float16)
    out = np.empty_like(q)
    flash_attention[None, cores](q, k, v, out)
    np.testing.assert_allclose(out, causal_attention(q, k, v), rtol=2e-3, atol=2e-3)
    print(f"pipelined causal attention over {tokens} tokens agrees with NumPy")


if __name__ == "__main__":
    main()
