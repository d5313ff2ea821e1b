"""FlashAttention in two more styles than the example's, whose pipeline and Cube stages they keep."""

from __future__ import annotations

import pypto_pro.language as pl
from benchmarks.idioms import FP16, FP32, MTE2, MTE3, RINT, V, dynamic, tile
from examples.flash_attention import (
    BLOCK,
    HEAD,
    LANES,
    MASKED,
    PRODUCTS,
    SCALE,
    SCORES,
    WEIGHTS,
    Tokens,
    cube_tiles,
    decay_and_add,
    exponentiate,
    locate,
    multiply,
    normalise,
    reset,
    signal,
    slots,
    vector_tiles,
    wait,
    weigh,
)

Vec, Mat = pl.MemorySpace.Vec, pl.MemorySpace.Mat
FIX, MTE1 = pl.PipeType.FIX, pl.PipeType.MTE1
SPLIT_ROWS = pl.AccToVecMode.DualModeSplitM
HALF = BLOCK // 2  # the queries of one Vector core


def for_each_query(address):
    """Reductions and broadcasts take it as a column, and arithmetic as a row."""
    return pl.make_tuple(column=tile([HALF, 1], FP32, address), row=tile([1, HALF], FP32, address))


def tile_softmax(own, scores, decay):
    pl.mul(scores, scores, SCALE)
    pl.maximum(own.latest.column, scores, own.workspace, dim=0)
    pl.maximum(own.latest.row, own.latest.row, own.peak.row)
    pl.sub(decay, own.peak.row, own.latest.row)
    pl.exp(decay, decay)
    pl.move(own.peak.row, own.latest.row)
    pl.expand_sub(scores, scores, own.peak.column)
    pl.exp(scores, scores)
    pl.sum(own.latest.column, scores, own.workspace, dim=0)
    pl.mul(own.total.row, own.total.row, decay)
    pl.add(own.total.row, own.total.row, own.latest.row)
    pl.cast(own.halves, scores, mode=RINT)


@pl.jit
def tile_attention(q: Tokens, k: Tokens, v: Tokens, out: Tokens):
    """The softmax is in Tile operations, on scores laid out [query, key]."""
    blocks = q.shape[1] // BLOCK
    tasks = q.shape[0] * blocks
    scores = slots(Vec, [HALF, BLOCK], FP32, 0x00000, [0, 1])
    weights = slots(Mat, [BLOCK, BLOCK], FP16, 0x00000, [2, 3])
    products = slots(Vec, [HALF, HEAD], FP32, 0x10000, [4, 5])

    with pl.section_cube():
        cube = cube_tiles()
        # The example's transposed slots hold the keys here, and its plain ones the queries.
        keys, queries = cube.queries, cube.keys
        for _ in pl.range(2):
            signal(MTE1, WEIGHTS + 1)
        for task in pl.range(pl.get_block_idx(), tasks, pl.get_block_num()):
            head, first, steps = locate(task, blocks, False)
            pl.load(queries.next(), q, [head, first, 0])
            for step in pl.range(steps + 1):
                if step < steps:
                    pl.load(keys.next(), k, [head, step * BLOCK, 0], order=[2, 1])
                    acc = multiply(cube, queries.current(), keys.current())
                    wait(FIX, SCORES + 1)
                    pl.move(scores.next(), acc, acc_to_vec_mode=SPLIT_ROWS)
                    signal(FIX, SCORES)
                if step > 0:
                    weigh(
                        cube,
                        pl.make_tuple(weights=weights, products=products),
                        v,
                        [head, (step - 1) * BLOCK, 0],
                    )
        for _ in pl.range(2):
            wait(FIX, SCORES + 1)
            wait(FIX, PRODUCTS + 1)

    with pl.section_vector():
        result = tile([HALF, HEAD], FP32, 0x20000)
        boxed = slots(Vec, [HALF, BLOCK], FP16, 0x2C000, [7], pl.NZ).next()
        own = pl.make_tuple(
            halves=slots(Vec, [HALF, BLOCK], FP16, 0x28000, [6]).next(),
            workspace=tile([HALF, BLOCK], FP32, 0x30000),
            peak=for_each_query(0x38000),
            total=for_each_query(0x38100),
            latest=for_each_query(0x38200),
        )
        decay_rows, decay_columns = (
            slots(Vec, [1, HALF], FP32, 0x38300, [8, 9]),
            slots(Vec, [HALF, 1], FP32, 0x38300, [8, 9]),
        )
        offset = pl.get_subblock_idx() * HALF
        for _ in pl.range(2):
            signal(V, SCORES + 1)
            signal(V, PRODUCTS + 1)
        for task in pl.range(pl.get_block_idx() // 2, tasks, pl.get_block_num()):
            head, first, steps = locate(task, blocks, False)
            pl.expands(own.peak.row, MASKED)
            pl.expands(own.total.row, 0.0)
            pl.expands(result, 0.0)
            for step in pl.range(steps + 1):
                if step < steps:
                    wait(V, SCORES)
                    tile_softmax(own, scores.next(), decay_rows.next())
                    signal(V, SCORES + 1)
                    pl.move(boxed, own.halves)
                    wait(MTE3, WEIGHTS + 1)
                    pl.insert(weights.next(), boxed, [offset, 0])
                    signal(MTE3, WEIGHTS)
                if step > 0:
                    pl.expand_mul(result, result, decay_columns.next())
                    wait(V, PRODUCTS)
                    pl.add(result, result, products.next())
                    signal(V, PRODUCTS + 1)
            pl.expand_div(result, result, own.total.column)
            pl.cast(own.halves, result, mode=RINT)
            pl.store(out, own.halves, [head, first + offset, 0])
        for _ in pl.range(2):
            wait(MTE3, WEIGHTS + 1)


@pl.jit
def workspace_attention(
    q: Tokens,
    k: Tokens,
    v: Tokens,
    out: Tokens,
    scores: dynamic(FP32, 3),
    weights: dynamic(FP16, 3),
    products: dynamic(FP32, 3),
):
    """The example's register softmax, with every hand-off through two pages of GM for each block.

    No event says "free": a page is written again only after an answer that needed its contents.
    """
    blocks = q.shape[1] // BLOCK
    tasks = q.shape[0] * blocks

    with pl.section_cube():
        cube, weight_slots = cube_tiles(), slots(Mat, [BLOCK, BLOCK], FP16, 0x00000, [2, 3], pl.ZN)
        pages = 2 * pl.get_block_idx()
        for task in pl.range(pl.get_block_idx(), tasks, pl.get_block_num()):
            head, first, steps = locate(task, blocks, False)
            pl.load(cube.queries.next(), q, [head, first, 0], order=[2, 1])
            for step in pl.range(steps + 1):
                if step < steps:
                    pl.load(cube.keys.next(), k, [head, step * BLOCK, 0])
                    acc = multiply(cube, cube.keys.current(), cube.queries.current())
                    pl.store(scores, acc, [pages + step % 2, 0, 0])
                    signal(FIX, SCORES)
                if step > 0:
                    late = pages + (step - 1) % 2
                    pl.load(cube.values.next(), v, [head, (step - 1) * BLOCK, 0])
                    wait(MTE2, WEIGHTS)
                    pl.load(weight_slots.next(), weights, [late, 0, 0], order=[2, 1])
                    acc = multiply(cube, weight_slots.current(), cube.values.current())
                    pl.store(products, acc, [late, 0, 0])
                    signal(FIX, PRODUCTS)

    with pl.section_vector():
        own = vector_tiles()
        score_slots = slots(Vec, [BLOCK, LANES], FP32, 0x00000, [0, 1])
        product_slots = slots(Vec, [LANES, HEAD], FP32, 0x10000, [4, 5])
        pages, offset = pl.get_block_idx() // 2 * 2, pl.get_subblock_idx() * HALF
        for task in pl.range(pl.get_block_idx() // 2, tasks, pl.get_block_num()):
            head, first, steps = locate(task, blocks, False)
            reset(own.peak, own.total, own.result)
            for step in pl.range(steps + 1):
                late_decay = own.decay.current()
                if step < steps:
                    wait(MTE2, SCORES)
                    pl.load(score_slots.next(), scores, [pages + step % 2, 0, offset])
                    exponentiate(own.weights, own.decay.next(), score_slots.current(), own.peak, own.total)
                    pl.store(weights, own.weights, [pages + step % 2, 0, offset])
                    signal(MTE3, WEIGHTS)
                if step > 0:
                    wait(MTE2, PRODUCTS)
                    pl.load(product_slots.next(), products, [pages + (step - 1) % 2, offset, 0])
                    decay_and_add(own.result, late_decay, product_slots.current())
            normalise(own.narrow, own.result, own.total)
            pl.store(out, own.narrow, [head, first + offset, 0])
