"""Seven versions of one attention kernel. A short sequence is rebuilt, and its time scaled to the published one."""

from __future__ import annotations

import ml_dtypes

import pypto_pro.language as pl
from benchmarks.published.timing import Timing, group, launching, tensor, tile_type
from pypto_pro.language import Vf as vf

Space, Pipe, Split = pl.MemorySpace, pl.PipeType, pl.AccToVecMode
BF16, FP32 = pl.DT_BF16, pl.DT_FP32
SIDE, LANES, STEPS = 128, 64, 64
SCORES, WEIGHTS, PRODUCTS = 0, 1, 2
BLOCKS = pl.DataCopyMode.DATA_BLOCK_COPY


def signal(pipe, event):
    pl.system.set_cross_core(pipe=pipe, event_id=event)


def wait(pipe, event):
    pl.system.wait_cross_core(pipe=pipe, event_id=event)


@pl.vector_function
def narrow(weights, weight, key, every):
    halves = vf.astype(weight, every, dtype=BF16)
    packed, _ = vf.de_interleave(halves, halves)
    mask = vf.create_mask(pattern=pl.MaskPattern.H, dtype=BF16)
    vf.store_align(weights + key * 16, packed, mask, data_copy_mode=BLOCKS, block_stride=SIDE + 1)


@pl.vector_function
def exponentiate(scores, state):
    every, peak, total = vf.create_mask(dtype=FP32), vf.load_align(state), vf.load_align(state, LANES)
    for key in pl.range(SIDE):
        peak = vf.max(peak, vf.muls(vf.load_align(scores, key * LANES), 0.1, every), every)
    for key in pl.range(SIDE):
        weight = vf.exp_sub(vf.muls(vf.load_align(scores, key * LANES), 0.1, every), peak, every)
        total = vf.add(total, weight, every)
        vf.store_align(scores + key * LANES, weight, every)
    vf.store_align(state, peak, every)
    vf.store_align(state + LANES, total, every)


@pl.vector_function
def convert(weights, scores):
    every = vf.create_mask(dtype=FP32)
    for key in pl.range(SIDE):
        narrow(weights, vf.load_align(scores, key * LANES), key, every)


@pl.vector_function
def exponentiate_and_convert(weights, scores, state):
    every = vf.create_mask(dtype=FP32)
    a, b, c, d = vf.load_align(state), vf.full(0.0), vf.full(0.0), vf.full(0.0)
    for at in pl.range(0, SIDE * LANES, 4 * LANES):
        a = vf.max(a, vf.load_align(scores, at), every)
        b = vf.max(b, vf.load_align(scores, at + LANES), every)
        c = vf.max(c, vf.load_align(scores, at + 2 * LANES), every)
        d = vf.max(d, vf.load_align(scores, at + 3 * LANES), every)
    peak = vf.muls(vf.max(vf.max(a, b, every), vf.max(c, d, every), every), 0.1, every)
    for key in pl.range(0, SIDE, 4):
        weight = vf.exp_sub(vf.muls(vf.load_align(scores, key * LANES), 0.1, every), peak, every)
        narrow(weights, weight, key, every)
        a = vf.add(a, weight, every)
        weight = vf.exp_sub(vf.muls(vf.load_align(scores, (key + 1) * LANES), 0.1, every), peak, every)
        narrow(weights, weight, key + 1, every)
        b = vf.add(b, weight, every)
        weight = vf.exp_sub(vf.muls(vf.load_align(scores, (key + 2) * LANES), 0.1, every), peak, every)
        narrow(weights, weight, key + 2, every)
        c = vf.add(c, weight, every)
        weight = vf.exp_sub(vf.muls(vf.load_align(scores, (key + 3) * LANES), 0.1, every), peak, every)
        narrow(weights, weight, key + 3, every)
        d = vf.add(d, weight, every)
    vf.store_align(state, peak, every)
    vf.store_align(state + LANES, vf.add(vf.add(a, b, every), vf.add(c, d, every), every), every)


def accumulation(fused):
    @pl.vector_function
    def accumulate(result, product, state):
        every = vf.create_mask(dtype=FP32)
        for row in pl.range(LANES):
            decay = vf.load_align(state, row, dist=pl.LoadDist.BRC_B32)
            for at in pl.range(row * SIDE, (row + 1) * SIDE, LANES):
                value = vf.load_align(result, at)
                if pl.constexpr(fused):
                    value = vf.mul_dst_add(decay, vf.load_align(product, at), every)
                else:
                    value = vf.add(vf.mul(value, decay, every), vf.load_align(product, at), every)
                vf.store_align(result + at, value, every)

    return accumulate


def attention(slots=1, l0_slots=1, drains=False, in_gm=(), early_values=False, streams=False):
    """`in_gm` names the hand-offs that go through GM. With `streams`, the second stages run two steps late."""
    accumulate, late = accumulation(streams), 2 if streams else 0
    batch, deep = (1, 4) if streams else (slots, slots)
    weights_pipe = Pipe.MTE2 if WEIGHTS in in_gm else Pipe.MTE1
    vector_pipe = Pipe.MTE2 if SCORES in in_gm else Pipe.V

    def multiply(own, left, right):
        pl.move(own.rights.next(), right)
        pl.matmul(own.sums.next(), left, own.rights.current())
        return own.sums.current()

    def hand_over(slot, pages, acc, split, event):
        if pl.constexpr(event in in_gm):
            pl.store(pages, acc, [(2 * pl.get_block_idx() + event // 2) * SIDE, 0])
        else:
            pl.move(slot, acc, acc_to_vec_mode=split)
        signal(Pipe.FIX, event)
        if pl.constexpr(drains):
            pl.system.bar_all()

    @pl.jit
    def kernel(q: tensor(BF16), k: tensor(BF16), v: tensor(BF16), pages: tensor(FP32), spare: tensor(BF16)):
        square = tile_type(SIDE, SIDE, BF16, Space.Mat)
        scores, products = (
            group(tile_type(SIDE, LANES), 0, 0, slots),
            group(tile_type(LANES, SIDE), 0x10000, 2, slots),
        )
        weights = group(tile_type(SIDE, SIDE, BF16, Space.Mat, layout=pl.ZN), 0, 4, deep)
        with pl.section_cube():
            queries = group(tile_type(SIDE, SIDE, BF16, Space.Mat, layout=pl.ZN), 0x20000, 8, 1).next()
            keys, values = group(square, 0x28000, 9, slots), group(square, 0x38000, 11, deep)
            own = pl.make_tuple(
                lefts=group(tile_type(SIDE, SIDE, BF16, Space.Left), 0, 15, l0_slots),
                rights=group(tile_type(SIDE, SIDE, BF16, Space.Right), 0, 17, l0_slots),
                sums=group(tile_type(SIDE, SIDE, FP32, Space.Acc), 0, 19, l0_slots),
            )
            pl.load(queries, q, [pl.get_block_idx() * SIDE, 0], order=[1, 0])
            for first in pl.range(0, STEPS + late, batch):
                for step in pl.range(first, pl.min(first + batch, STEPS)):
                    pl.load(keys.next(), k, [step * SIDE, 0])
                    if pl.constexpr(early_values):
                        pl.load(values[step % deep], v, [step * SIDE, 0])
                    pl.move(own.lefts.next(), keys.current())
                    acc = multiply(own, own.lefts.current(), queries)
                    hand_over(scores.next(), pages, acc, Split.DualModeSplitN, SCORES)
                for step in pl.range(pl.max(first - late, 0), first - late + batch):
                    wait(weights_pipe, WEIGHTS)
                    weight = weights.next()
                    if pl.constexpr(WEIGHTS in in_gm):
                        pl.load(weight, spare, [pl.get_block_idx() * SIDE, 0], order=[1, 0])
                    pl.move(own.lefts.next(), weight)
                    if pl.constexpr(not early_values):
                        pl.system.sync_src(set_pipe=Pipe.MTE1, wait_pipe=Pipe.MTE2, event_id=0)
                        pl.system.sync_dst(set_pipe=Pipe.MTE1, wait_pipe=Pipe.MTE2, event_id=0)
                        pl.load(values[step % deep], v, [step * SIDE, 0])
                    acc = multiply(own, own.lefts.current(), values[step % deep])
                    hand_over(products.next(), pages, acc, Split.DualModeSplitM, PRODUCTS)
                if pl.constexpr(slots == 1):
                    wait(Pipe.MTE2, 3)
        with pl.section_vector():
            result = pl.make_tile(tile_type(LANES, SIDE), addr=0x20000)
            state = pl.make_tile(tile_type(2, LANES), addr=0x28000)
            boxed = group(tile_type(SIDE, LANES, BF16, layout=pl.NZ), [0x29000, 0x2E000][:slots], 8, slots)
            flat = group(tile_type(SIDE, LANES, BF16), [0x29000, 0x2E000][:slots], 8, slots)
            page, offset = pl.get_block_idx() // 2 * SIDE, pl.get_subblock_idx() * LANES
            for first in pl.range(0, STEPS + late, batch):
                for _ in pl.range(first, pl.min(first + batch, STEPS)):
                    score, weight = scores.next(), flat.next()
                    wait(vector_pipe, SCORES)
                    if pl.constexpr(SCORES in in_gm):
                        pl.load(score, pages, [2 * page, offset])
                    if pl.constexpr(streams):
                        exponentiate_and_convert(weight, score, state)
                    else:
                        exponentiate(score, state)
                        convert(weight, score)
                    if pl.constexpr(WEIGHTS in in_gm):
                        pl.store(spare, weight, [page, offset])
                    else:
                        pl.insert(weights.next(), boxed.next(), [0, offset])
                    signal(Pipe.MTE3, WEIGHTS)
                for _ in pl.range(pl.max(first - late, 0), first - late + batch):
                    product = products.next()
                    wait(vector_pipe, PRODUCTS)
                    if pl.constexpr(PRODUCTS in in_gm):
                        pl.load(product, pages, [2 * page + SIDE + offset, 0])
                    accumulate(result, product, state)
                if pl.constexpr(slots == 1):
                    signal(Pipe.V, 3)

    return kernel


def timings():
    tokens = (STEPS * SIDE, SIDE, ml_dtypes.bfloat16)
    for name, published, kernel in (
        ("everything through GM", 269403, attention(in_gm=(SCORES, WEIGHTS, PRODUCTS))),
        ("weights through GM", 139645, attention(in_gm=(WEIGHTS,))),
        ("one slot", 113837, attention()),
        ("two slots in L1 and UB", 75414, attention(2, drains=True)),
        ("two slots in L0 too", 51068, attention(2, 2)),
        ("V loaded with K", 46975, attention(2, 2, early_values=True)),
        ("four steps in flight", 21264, attention(2, 2, early_values=True, streams=True)),
    ):
        launch = launching(kernel, 32, tokens, tokens, tokens, (64 * SIDE, SIDE), tokens)
        yield Timing(
            f"Attention, {name}", published, launch, True, "attention", warm=True, scale=32768 / STEPS
        )
