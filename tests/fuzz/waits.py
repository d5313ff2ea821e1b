"""Blocks that hand a token on in a random order, each polling in a random way. Some never pass it on."""

import os
import random
from unittest import mock

import numpy as np

import pypto_pro
from fuzz.threads import indented
from support.simt import define

KERNEL = """
@pl.vector_function(mode="simt", max_threads=128)
def threads(token, scratch, tile, turn):
    t = simt.linear_thread_idx()
    core = simt.block_idx().x
{}

@pl.jit
def kernel(token: pl.Tensor[[1, 8], pl.DT_INT32], scratch: pl.Tensor[[8, 128], pl.DT_INT32],
           turns: pl.Tensor[[8], pl.DT_INT32], order: pl.Tensor[[8], pl.DT_INT32], lazy: pl.DT_INT64):
    tile = pl.make_tile(pl.TileType(shape=[1, 8], dtype=pl.DT_INT32), addr=0)
    with pl.section_vector():
        core = pl.get_block_idx()
        turn = turns[core]
        t = 0
        if core % {} == 0:
            threads[{}](token, scratch, tile, turn)
        else:
{}
        pl.system.bar_all()
        order[token[0, 0]] = core
        if turn != lazy:
            token[0, 0] = turn + 1
"""


def _wait(rng, reads, is_bounded):
    """`reads` lists ways to set `seen`."""
    chores = [
        ["spins += 1"],
        ["phase = (phase + 1) % 7", "if phase == 3:", "    scratch[core, t] = 2"],
        ["scratch[core, t] = 2"],
        ["for k in pl.range(3):", "    spins += k"],
        ["k = 0", "while k < t % 3:", "    k += 1"],
    ]
    body = [line for chore in rng.sample(chores, rng.randrange(3)) for line in chore] + rng.choice(reads)
    loops = [
        ["while True:", *indented([*body, "if seen == turn:", "    break"])],
        ["while True:", *indented([*body, "if seen != turn:", "    continue", "break"])],
        ["done = False", "while not done:", *indented([*body, "if seen == turn:", "    done = True"])],
        ["j = 0", "while j < 3:", *indented([*body, "if seen == turn:", "    j += 1"])],
    ]
    if is_bounded:
        loops += [["for _ in pl.range(1 << 50):", *indented([*body, "if seen == turn:", "    break"])]] * 2
    lines = [*rng.choice(loops), "scratch[core, t] = spins"]
    if rng.random() < 0.3:
        lines = ["for again in pl.range(2):", *indented(lines)]
    return ["spins = 0", "phase = 0", *lines]


def _program(seed):
    rng = random.Random(seed)
    blocks = rng.randint(2, 8)
    lazy = rng.choice([-1, -1, rng.randrange(blocks - 1)])
    together = ["if t == 0:", "    tile[0, 0] = token[0, 0]", "simt.syncthreads()", "seen = tile[0, 0]"]
    in_threads = [
        ["seen = token[0, 0]"],
        ["seen = simt.atomic_add(token[0, 0], 0)"],
        ["seen = token[0, scratch[core, t] * 0]"],
        [*together, "simt.syncthreads()"],
    ]
    in_scalars = [
        ["seen = token[0, 0]"],
        ["pl.load(tile, token, [0, 0])", "pl.system.bar_all()", "seen = tile[0, 0]"],
    ]
    text = KERNEL.format(
        "\n".join(indented(_wait(rng, in_threads, lazy < 0))),
        rng.choice([1, 2, 8]),
        rng.choice([1, 32, 45, 128]),
        "\n".join(" " * 12 + line for line in _wait(rng, in_scalars, lazy < 0)),
    )
    return text, rng.sample(range(blocks), blocks), lazy


def source(seed):
    return _program(seed)[0]


def check(seed):
    text, turns, lazy = _program(seed)
    passed = len(turns) if lazy < 0 else lazy + 1
    for engine, host_threads in [("interpreter", 1), ("jit", 1), (["interpreter", "jit"][seed % 2], 3)]:
        order, fault = np.full(8, -1, np.int32), None
        arrays = np.zeros((1, 8), np.int32), np.zeros((8, 128), np.int32), np.resize(np.int32(turns), 8)
        with mock.patch.dict(os.environ, PYPTO_PRO_ENGINE=engine, PYPTO_PRO_THREADS=str(host_threads)):
            try:
                define(text)["kernel"][None, len(turns)](*arrays, order, lazy)
            except pypto_pro.KernelFault as error:
                fault = error.findings[0].code
        assert fault == (None if lazy < 0 else "deadlock"), (engine, host_threads, fault)
        assert order.tolist() == np.argsort(turns)[:passed].tolist() + [-1] * (8 - passed), (engine, order)
    return "ran" if lazy < 0 else "faulted"
