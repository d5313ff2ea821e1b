"""A loop's code suits its first launch. Its guards must notice each later one that wraps, falls or strays."""

import random

import numpy as np
import pytest

from support.simt import define

WIDTH, ROWS, LANES = 1024, 3, 64
NARROW_START = 2**31 - 512
# In the kernel and in the model alike. `a` and `b` are arguments, and `cursor` grows by `b` in each trip.
# So does `narrow`, an INT32 that soon wraps.
OFFSETS = [
    "i * 64",
    "a + i * b",
    "a - (i << 6)",
    "cursor",
    "min(i * 64, a)",
    "max(a - i * 64, 128)",
    "(a + i * b) & 511",
    "(a + i * b) // 16 * 8",
    "narrow & 1023",
    "i * i * 8",
]
COUNTS = ["64", "min(64, n - i * 64)", "n - i * 64", "i * 16", "max(n - cursor, 0)", "narrow + 2**31"]

KERNEL = """
from pypto_pro.language import Vf as vf
LINE = pl.TileType(shape=[1, {width}], dtype=pl.DT_FP32, target_memory=pl.MemorySpace.Vec)
Rows = pl.Tensor[[{rows}, {width}], pl.DT_FP32]

@pl.vector_function
def body(source, target, trips, a, b, n, narrow, stride):
    cursor = a
    for i in pl.range(trips):
        mask = vf.update_mask({count})
        value = vf.load_align(source, {read})
        vf.store_align(target, vf.adds(value, 1.0, mask), mask, {write})
        if {twice}:
            vf.store_align(target, value, mask, ({write}) + 64)
        cursor += b
        narrow += stride

@pl.jit
def kernel(x: Rows, y: Rows, trips: pl.DT_INT64, a: pl.DT_INT64, b: pl.DT_INT64, n: pl.DT_INT64):
    source, target = pl.make_tile(LINE, addr=0), pl.make_tile(LINE, addr=4 * {width})
    spare = pl.make_tile(LINE, addr=8 * {width})
    with pl.section_vector():
        for row in pl.range({rows}):
            pl.load(source, x, [row, 0])
            pl.system.bar_all()
            body(source, target, trips, a, b, n, pl.astype(a + {start}, pl.DT_INT32), pl.astype(b, pl.DT_INT32))
            pl.system.bar_all()
            pl.store(y, target, [row, 0])
"""


def model(x, forms, trips, **names):
    """None if an access leaves the three tiles."""
    memory, y = np.zeros(3 * WIDTH, np.float32), np.empty_like(x)
    for row in range(ROWS):
        memory[:WIDTH] = x[row]
        for i in range(trips):
            names.update(i=i, cursor=names["a"] + i * names["b"])
            names["narrow"] = (names["cursor"] + NARROW_START + 2**31) % 2**32 - 2**31
            read, write, count = (eval(forms[part], names) for part in ("read", "write", "count"))
            if not (0 <= read <= 3 * WIDTH - LANES and -WIDTH <= write <= 2 * WIDTH - 2 * LANES):
                return None
            value = memory[read : read + min(count % 2**32, LANES)].copy()
            memory[WIDTH + write :][: value.size] = value + 1
            if forms["twice"]:
                memory[WIDTH + write + LANES :][: value.size] = value
        y[row] = memory[WIDTH : 2 * WIDTH]
    return y


@pytest.mark.parametrize("seed", range(2 * len(OFFSETS)))
def test_offsets_and_counts_that_move_with_the_counter(seed):
    rng = random.Random(seed)
    offsets = [OFFSETS[seed % len(OFFSETS)], rng.choice(OFFSETS[:4])]
    read, write = offsets if seed < len(OFFSETS) else offsets[::-1]
    forms = {"read": read, "write": write, "count": COUNTS[seed % len(COUNTS)], "twice": seed % 4 == 3}
    kernel = define(KERNEL.format(width=WIDTH, rows=ROWS, start=NARROW_START, **forms))["kernel"]
    x = np.arange(ROWS * WIDTH, dtype=np.float32).reshape(ROWS, WIDTH)
    launches = 0
    while launches < 25:
        arguments = {
            "trips": rng.choice([1, 2, 7, 8, 16, 17, 20]),
            "a": rng.choice([0, 0, 64, 456, 960, 1280]),
            "b": rng.choice([64, 64, 128, 0, 8, 72, -64]),
            "n": rng.choice([0, 64, 500, 1024, 2000]),
        }
        if (expected := model(x, forms, **arguments)) is None:
            continue
        y = np.full_like(x, -1)
        kernel(x, y, *arguments.values())
        np.testing.assert_array_equal(y, expected, err_msg=f"{forms} {arguments}")
        launches += 1
