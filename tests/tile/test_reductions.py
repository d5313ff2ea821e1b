import functools

import numpy as np
import pytest

from support.tiles import ALL, I8, I16, I32, I64, INTEGERS, Bench, F, canonical


def row_sums(a):
    lanes = 256 // a.itemsize
    padded = np.pad(a, [(0, 0), (0, -a.shape[1] % lanes)]).reshape(len(a), -1, lanes)
    while padded.shape[2] > 1:
        padded = padded[:, :, 0::2] + padded[:, :, 1::2]
    return functools.reduce(np.add, padded[:, :, 0].T, np.zeros(len(a), a.dtype))


def column_sums(a):
    total = a[0]
    for row in range(1, len(a) - 1, 2):
        total = total + (a[row] + a[row + 1])
    return total + a[-1] if len(a) % 2 == 0 else total


def in_order(function):
    return (lambda a: functools.reduce(function, a.T)), (lambda a: functools.reduce(function, a))


NARROW = [dtype for dtype in ALL if dtype not in I64]
REDUCTIONS = {
    "sum sum": (row_sums, column_sums, ["INT16", "INT32", *I64, *F], ALL),
    "maximum max": (*in_order(np.maximum), INTEGERS + F, ALL),
    "minimum min": (*in_order(np.minimum), INTEGERS + F, ALL),
    "prod prod": (*in_order(np.multiply), ["INT16", "INT32", *F], [*I16, *I32, *F, "BF16"]),
    "argmax argmax": (lambda a: a.argmax(1), lambda a: a.argmax(0), F, NARROW),
    "argmin argmin": (lambda a: a.argmin(1), lambda a: a.argmin(0), F, NARROW),
}


@pytest.mark.parametrize("dim", [0, 1])
@pytest.mark.parametrize("names", REDUCTIONS)
def test_reductions(engine, names, dim):
    name, suffix = names.split()
    oracle, dtypes = REDUCTIONS[names][dim], REDUCTIONS[names][2 + dim]
    prefix, position = ["row", "col"][dim], list(REDUCTIONS).index(names)
    for dtype in dtypes:
        bench = Bench()
        a, _ = bench.tile("a", [8, 672], dtype, valid=[6, 650]), bench.tile("tmp", [1, 32], dtype)
        if name == "prod":
            a[...] = a | 1 if dtype in INTEGERS else 1 + a.astype(np.float32) / 64
        elif name.startswith("arg"):
            a[...] = a.astype(np.float32).round() if dtype not in I8 + I16 + I32 else a
        outs = bench.tiles("p q r", [[32, 1], [1, 672]][dim], "INT32" if name.startswith("arg") else dtype)
        lines = f"pl.{name}(p, a, tmp, dim={dim}); pl.{prefix}_{suffix}(q, a, tmp)"
        if position < 4:
            lines += f"; pl.{prefix}_reduce(r, a, tmp, op_type={position})"
        with bench.running(lines):
            expected = oracle(a[:6, :650])
            for out in outs[: 3 if position < 4 else 2]:
                out.reshape(-1)[: len(expected)] = expected


@pytest.mark.parametrize("dtype", F)
@pytest.mark.parametrize("valid", [[1, 1], [70, 5], [3, 64], [33, 129], [2, 4500], [7, 1024]])
def test_sums_keep_the_device_order(dtype, valid):
    bench = Bench()
    rows, cols = valid
    a = bench.tile("a", [rows, -(-cols // 16) * 16], dtype, valid=valid)
    a[:, cols:] = np.nan
    by_row, by_column = (
        bench.tile("by_row", [rows, 16], dtype),
        bench.tile("by_column", [1, a.shape[1]], dtype),
    )
    with bench.running("pl.sum(by_row, a, a); pl.sum(by_column, a, a, dim=1)"):
        by_row[:, 0], by_column[0, :cols] = row_sums(a[:, :cols]), column_sums(a[:, :cols])


@pytest.mark.parametrize("dtype", F)
def test_special_values_in_rows(dtype):
    nan, inf = np.nan, np.inf
    rows = [
        [-0.0, 0.0, -1],
        [0.0, -0.0, 1],
        [1, -nan, 2],
        [nan, 3, 3],
        [-inf] * 3,
        [inf, -inf, 0],
        [60000, 60000, -60000],
        [-3, -2, -4],
    ]
    bench = Bench()
    a = bench.tile("a", [8, 16], dtype, valid=[8, 3])
    a[:, :3] = rows
    high, low, total = bench.tiles("high low total", [16, 1], dtype)
    first_high, first_low = bench.tiles("first_high first_low", [8, 1], "UINT32")
    lines = "pl.row_max(high, a, a); pl.row_min(low, a, a); pl.sum(total, a, a); pl.argmax(first_high, a, a); pl.argmin(first_low, a, a)"
    with bench.running(lines):
        high[:8, 0] = canonical(np.array([0.0, 1, nan, nan, -inf, inf, 60000, -2], a.dtype))
        low[:8, 0] = canonical(np.array([-1, -0.0, nan, nan, -inf, -inf, -60000, -4], a.dtype))
        total[:8, 0] = canonical(row_sums(a[:, :3]))
        first_high[:, 0], first_low[:, 0] = [0, 2, 2, 1, 0, 0, 0, 1], [2, 0, 0, 1, 0, 1, 2, 2]


def test_column_vector_and_row_share_their_bytes():
    bench = Bench()
    a, column = bench.tile("a", [8, 64]), bench.tile("column", [8, 1])
    bench.tile("row", [1, 8], at="column")
    with bench.running("pl.sum(column, a, a); pl.recip(row, row); pl.expand_mul(a, a, column)"):
        column[:, 0] = 1 / row_sums(a)
        a *= column
