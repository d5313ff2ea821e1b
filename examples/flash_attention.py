"""Causal FlashAttention, with the Cube and Vector cores synchronised by hand.

For a block of 128 queries, each block of 128 keys passes through four stages:

    score (Cube) -> softmax (Vector) -> weigh (Cube) -> accumulate (Vector)

Each side runs its second stage one step late, so that it has work while the other side answers.
Scores are computed transposed, [key, query]. A Vector core then gets 64 queries, one to a lane, and
the softmax needs no operation across lanes.
"""

import numpy as np

import pypto_pro.language as pl
from pypto_pro.language import Vf as vf

BLOCK = 128  # queries, or keys; the number of tokens is a multiple of it
HEAD = 128
LANES = 64
SCALE = HEAD**-0.5
MASKED = -1e30

# Each hand-off has two slots and two cross-core events: this one says "filled", the next one "free".
SCORES, WEIGHTS, PRODUCTS = 0, 2, 4

Tokens = pl.Tensor[[pl.DYNAMIC, pl.DYNAMIC, HEAD], pl.DT_FP16]  # [head, token, channel]


def slots(space, shape, dtype, address, mutex_ids, layout=None):
    tile = pl.TileType(shape=shape, dtype=dtype, target_memory=space, layout=layout)
    return pl.make_tile_group(type=tile, addrs=address, mutex_ids=mutex_ids)


def signal(pipe, event):
    pl.system.set_cross_core(pipe=pipe, event_id=event)


def wait(pipe, event):
    pl.system.wait_cross_core(pipe=pipe, event_id=event)


@pl.vector_function
def reset(peak, total, result):
    every = vf.create_mask(dtype=pl.DT_FP32)
    zero = vf.full(0.0)
    vf.store_align(peak, vf.full(MASKED), every)
    vf.store_align(total, zero, every)
    for at in pl.range(0, LANES * HEAD, LANES):
        vf.store_align(result, zero, every, at)


@pl.vector_function
def hide_future(scores, first_query):
    every = vf.create_mask(dtype=pl.DT_FP32)
    query = vf.arange(first_query, dtype=pl.DT_INT32)
    hidden = vf.full(MASKED)
    for key in pl.range(BLOCK):
        vf.store_align(scores, hidden, vf.lt(query, key, every), key * LANES)


@pl.vector_function
def exponentiate(weights, decay, scores, peak, total):
    every = vf.create_mask(dtype=pl.DT_FP32)
    old_peak = vf.load_align(peak)
    highest = vf.full(MASKED)
    for key in pl.range(BLOCK):
        highest = vf.max(highest, vf.load_align(scores, key * LANES), every)
    new_peak = vf.max(old_peak, vf.muls(highest, SCALE, every), every)
    shrink = vf.exp_sub(old_peak, new_peak, every)
    added = vf.mul(vf.load_align(total), shrink, every)
    for key in pl.range(BLOCK):
        weight = vf.exp_sub(vf.muls(vf.load_align(scores, key * LANES), SCALE, every), new_peak, every)
        added = vf.add(added, weight, every)
        narrow = vf.astype(weight, every, dtype=pl.DT_FP16)
        vf.store_align(weights, narrow, every, key * LANES, dist=pl.StoreDist.PACK_B32)
    vf.store_align(peak, new_peak, every)
    vf.store_align(total, added, every)
    vf.store_align(decay, shrink, every)


@pl.vector_function
def decay_and_add(result, decay, product):
    every = vf.create_mask(dtype=pl.DT_FP32)
    for query in pl.range(LANES):
        shrink = vf.load_align(decay, query, dist=pl.LoadDist.BRC_B32)
        for at in pl.range(query * HEAD, (query + 1) * HEAD, LANES):
            value = vf.load_align(result, at)
            value = vf.mul_dst_add(shrink, vf.load_align(product, at), every)
            vf.store_align(result, value, every, at)


@pl.vector_function
def normalise(narrow, result, total):
    every = vf.create_mask(dtype=pl.DT_FP32)
    for query in pl.range(LANES):
        divisor = vf.load_align(total, query, dist=pl.LoadDist.BRC_B32)
        for at in pl.range(query * HEAD, (query + 1) * HEAD, LANES):
            value = vf.astype(vf.div(vf.load_align(result, at), divisor, every), every, dtype=pl.DT_FP16)
            vf.store_align(narrow, value, every, at, dist=pl.StoreDist.PACK_B32)


def multiply(cube, left, right):
    pl.move(cube.left.next(), left)
    pl.move(cube.right.next(), right)
    pl.matmul(cube.acc.next(), cube.left.current(), cube.right.current())
    return cube.acc.current()


def score(cube, shared, k, offsets):
    pl.load(cube.keys.next(), k, offsets)
    acc = multiply(cube, cube.keys.current(), cube.queries.current())
    wait(pl.PipeType.FIX, SCORES + 1)
    pl.move(shared.scores.next(), acc, acc_to_vec_mode=pl.AccToVecMode.DualModeSplitN)
    signal(pl.PipeType.FIX, SCORES)


def softmax(vector, shared, on_diagonal):
    scores, first_query = shared.scores.next(), pl.get_subblock_idx() * LANES
    wait(pl.PipeType.V, SCORES)
    if on_diagonal:
        hide_future(scores, first_query)
    exponentiate(vector.weights, vector.decay.next(), scores, vector.peak, vector.total)
    signal(pl.PipeType.V, SCORES + 1)
    pl.move(vector.boxed.next(), vector.weights)
    wait(pl.PipeType.MTE3, WEIGHTS + 1)
    # NZ bytes in a ZN tile are the transpose: [key, query] arrives as [query, key].
    pl.insert(shared.weights.next(), vector.boxed.current(), [0, first_query])
    signal(pl.PipeType.MTE3, WEIGHTS)


def weigh(cube, shared, v, offsets):
    pl.load(cube.values.next(), v, offsets)
    wait(pl.PipeType.MTE1, WEIGHTS)
    acc = multiply(cube, shared.weights.next(), cube.values.current())
    signal(pl.PipeType.MTE1, WEIGHTS + 1)
    wait(pl.PipeType.FIX, PRODUCTS + 1)
    pl.move(shared.products.next(), acc, acc_to_vec_mode=pl.AccToVecMode.DualModeSplitM)
    signal(pl.PipeType.FIX, PRODUCTS)


def accumulate(vector, shared, decay):
    wait(pl.PipeType.V, PRODUCTS)
    decay_and_add(vector.result, decay, shared.products.next())
    signal(pl.PipeType.V, PRODUCTS + 1)


def cube_tiles():
    return pl.make_tuple(
        queries=slots(pl.MemorySpace.Mat, [HEAD, BLOCK], pl.DT_FP16, 0x10000, [6, 7], pl.ZN),
        keys=slots(pl.MemorySpace.Mat, [BLOCK, HEAD], pl.DT_FP16, 0x20000, [8, 9]),
        values=slots(pl.MemorySpace.Mat, [BLOCK, HEAD], pl.DT_FP16, 0x30000, [10, 11]),
        left=slots(pl.MemorySpace.Left, [BLOCK, HEAD], pl.DT_FP16, 0, [12, 13]),
        right=slots(pl.MemorySpace.Right, [HEAD, BLOCK], pl.DT_FP16, 0, [14, 15]),
        acc=slots(pl.MemorySpace.Acc, [BLOCK, BLOCK], pl.DT_FP32, 0, [16, 17]),
    )


def vector_tiles():
    return pl.make_tuple(
        result=slots(pl.MemorySpace.Vec, [LANES, HEAD], pl.DT_FP32, 0x20000, [6]).next(),
        narrow=slots(pl.MemorySpace.Vec, [LANES, HEAD], pl.DT_FP16, 0x28000, [7]).next(),
        weights=slots(pl.MemorySpace.Vec, [BLOCK, LANES], pl.DT_FP16, 0x2C000, [8]).next(),
        boxed=slots(pl.MemorySpace.Vec, [BLOCK, LANES], pl.DT_FP16, 0x30000, [9, 10], pl.NZ),
        peak=slots(pl.MemorySpace.Vec, [1, LANES], pl.DT_FP32, 0x38000, [11]).next(),
        total=slots(pl.MemorySpace.Vec, [1, LANES], pl.DT_FP32, 0x38100, [12]).next(),
        decay=slots(pl.MemorySpace.Vec, [1, LANES], pl.DT_FP32, 0x38200, [13, 14]),
    )


def locate(task, blocks, causal):
    """The head, the first query, and the number of key blocks that it sees."""
    # Long and short rows of the causal triangle are spread over the cores.
    head = task // blocks
    block = (task + head) % blocks
    return head, block * BLOCK, block + 1 if causal else blocks


@pl.jit
def flash_attention(q: Tokens, k: Tokens, v: Tokens, out: Tokens, causal: pl.DT_BOOL):
    blocks = q.shape[1] // BLOCK
    tasks = q.shape[0] * blocks
    shared = pl.make_tuple(
        scores=slots(pl.MemorySpace.Vec, [BLOCK, LANES], pl.DT_FP32, 0x00000, [0, 1]),
        weights=slots(pl.MemorySpace.Mat, [BLOCK, BLOCK], pl.DT_FP16, 0x00000, [2, 3], pl.ZN),
        products=slots(pl.MemorySpace.Vec, [LANES, HEAD], pl.DT_FP32, 0x10000, [4, 5]),
    )

    with pl.section_cube():
        cube = cube_tiles()
        for _ in pl.range(2):
            signal(pl.PipeType.MTE1, WEIGHTS + 1)
        for task in pl.range(pl.get_block_idx(), tasks, pl.get_block_num()):
            head, first, steps = locate(task, blocks, causal)
            pl.load(cube.queries.next(), q, [head, first, 0], order=[2, 1])
            for step in pl.range(steps + 1):
                if step < steps:
                    score(cube, shared, k, [head, step * BLOCK, 0])
                if step > 0:
                    weigh(cube, shared, v, [head, (step - 1) * BLOCK, 0])
        for _ in pl.range(2):
            wait(pl.PipeType.FIX, SCORES + 1)
            wait(pl.PipeType.FIX, PRODUCTS + 1)

    with pl.section_vector():
        vector = vector_tiles()
        for _ in pl.range(2):
            signal(pl.PipeType.V, SCORES + 1)
            signal(pl.PipeType.V, PRODUCTS + 1)
        for task in pl.range(pl.get_block_idx() // 2, tasks, pl.get_block_num()):
            head, first, steps = locate(task, blocks, causal)
            reset(vector.peak, vector.total, vector.result)
            for step in pl.range(steps + 1):
                late_decay = vector.decay.current()
                if step < steps:
                    softmax(vector, shared, causal and step == steps - 1)
                if step > 0:
                    accumulate(vector, shared, late_decay)
            normalise(vector.narrow, vector.result, vector.total)
            pl.store(out, vector.narrow, [head, first + pl.get_subblock_idx() * LANES, 0])
        for _ in pl.range(2):
            wait(pl.PipeType.MTE3, WEIGHTS + 1)


def causal_attention(q, k, v):
    scores = q.astype(np.float32) @ k.astype(np.float32).transpose(0, 2, 1) * SCALE
    scores = np.where(np.tri(q.shape[1], dtype=bool), scores, -np.inf)
    weights = np.exp(scores - scores.max(axis=2, keepdims=True))
    return weights / weights.sum(axis=2, keepdims=True) @ v.astype(np.float32)


def main(heads=2, tokens=4 * BLOCK, cores=3):
    q, k, v = np.random.default_rng(0).standard_normal((3, heads, tokens, HEAD)).astype(np.float16)
    out = np.empty_like(q)
    flash_attention[None, cores](q, k, v, out, True)
    np.testing.assert_allclose(out, causal_attention(q, k, v), rtol=2e-3, atol=2e-3)
    print(f"causal attention over {tokens} tokens agrees with NumPy")


if __name__ == "__main__":
    main()
