"""Adjacent operations on large tiles are compiled as one loop. No kernel may be able to tell."""

import random

import numpy as np
import pytest
import torch

import pypto_pro.language as pl
from support.tiles import NUMPY, Bench, canonical

SHAPE = [16, 128]


def test_every_tile_of_a_chain_gets_its_values(engine):
    bench = Bench()
    a, b, t, out = bench.tiles("a b t out", SHAPE)
    half = bench.tile("half", SHAPE, "FP16")
    column = bench.tile("column", [16, 1], options="layout=pl.DN")
    row = bench.tile("row", [1, 128])
    a[0, :2] = np.inf, -np.nan
    lines = "pl.sub(t, a, a); pl.expand_add(t, t, column); pl.neg(out, t); pl.col_expand_mul(b, b, row)"
    with bench.running(lines + "; pl.maximum(t, b, 0.5); pl.cast(half, t, mode=pl.RoundMode.CAST_RINT)"):
        out[...] = canonical(-(a - a + column))
        b *= row
        half[...] = np.maximum(b, 0.5)
        t[...] = np.maximum(b, 0.5)


def test_another_name_for_the_same_bytes_sees_each_step(engine):
    bench = Bench()
    a, out = bench.tiles("a out", SHAPE)
    bench.tile("same", SHAPE, at="a")
    with bench.running("pl.add(a, a, 1.0); pl.mul(same, same, 3.0); pl.sub(out, a, 2.0)"):
        a[...] = (a + 1) * 3
        out[...] = a - 2


def test_only_the_valid_shape_is_written(engine):
    bench = Bench()
    a, out = bench.tiles("a out", [40, 128], valid=[33, 96], options="valid_shape=[-1, -1]")
    with bench.running("pl.abs(out, a); pl.add(out, out, a)"):
        out[:33, :96] = (abs(a) + a)[:33, :96]


@pytest.mark.parametrize("rows", [64, 16384], ids=["cached", "streamed"])
@pytest.mark.parametrize("in_place", [False, True])
def test_a_chain_between_a_load_and_a_store(engine, rows, in_place):
    matrix = pl.Tensor[[pl.DYNAMIC, 512], pl.DT_FP32]

    @pl.jit(auto_mutex=True)
    def kernel(x: matrix, y: matrix, again: matrix):
        band = pl.TileType(shape=[8, 512], dtype=pl.DT_FP32)
        inputs = pl.make_tile_group(type=band, addrs=0, mutex_ids=[0, 1])
        outputs = pl.make_tile_group(type=band, addrs=32768, mutex_ids=[2, 3])
        with pl.section_vector():
            for i in pl.range(pl.get_block_idx(), x.shape[0] // 8, pl.get_block_num()):
                source, result = inputs.next(), outputs.next()
                pl.load_tile(source, x, [i, 0])
                pl.mul(result, source, 2.0)
                pl.add(result, result, 1.0)
                pl.store_tile(y, result, [i, 0])
                pl.sub(result, result, source)
                pl.store_tile(again, result, [i, 0])

    values = torch.arange(rows * 512).remainder(4093).float().reshape(rows, 512)
    for _ in range(2):  # copies are left out once there is machine code
        x, again = values.clone(), torch.zeros(rows, 512)
        y = x if in_place else torch.zeros(rows, 512)
        kernel[None, 4](x, y, again)
        assert torch.equal(y, values * 2 + 1)
        assert torch.equal(again, values + 1)


def test_row_reductions_between_a_load_and_a_chain(engine):
    matrix = pl.Tensor[[pl.DYNAMIC, 512], pl.DT_FP32]

    @pl.jit(auto_mutex=True)
    def kernel(x: matrix, y: matrix):
        bands = pl.make_tile_group(
            type=pl.TileType(shape=[8, 512], dtype=pl.DT_FP32), addrs=0, mutex_ids=[0, 1, 2]
        )
        column = pl.TileType(shape=[8, 1], dtype=pl.DT_FP32)
        peaks, sums = pl.make_tile(column, addr=49152), pl.make_tile(column, addr=49184)
        with pl.section_vector():
            for i in pl.range(x.shape[0] // 8):
                source, result, scratch = bands.next(), bands.next(), bands.next()
                pl.load_tile(source, x, [i, 0])
                pl.maximum(peaks, source, scratch, dim=0)
                pl.sum(sums, source, scratch)
                pl.expand_sub(result, source, peaks)
                pl.expand_add(result, result, sums)
                pl.store_tile(y, result, [i, 0])

    x = np.random.default_rng(0).integers(-99, 99, (24, 512)).astype(np.float32)
    for _ in range(2):
        y = np.zeros_like(x)
        kernel(x, y)
        np.testing.assert_array_equal(y, x - x.max(1, keepdims=True) + x.sum(1, keepdims=True))


FLOAT_STEPS = [
    *(f"pl.{name}({{0}}, {{1}})" for name in ["abs", "neg", "exp", "log", "sqrt", "rsqrt", "recip", "relu"]),
    *(f"pl.{name}({{0}}, {{1}}, {{2}})" for name in ["add", "sub", "mul", "div", "maximum", "minimum"]),
    *(f"pl.{name}({{0}}, {{1}}, -0.0)" for name in ["add", "mul", "maximum", "minimum"]),
    *(f"pl.expand_{name}({{0}}, {{1}}, {{3}})" for name in ["add", "div", "max"]),
    "pl.col_expand_sub({0}, {1}, {4})",
    "pl.axpy({0}, {1}, 3.0)",
]
INTEGER_STEPS = [
    *(
        f"pl.{name}({{0}}, {{1}}, {{2}})"
        for name in ["add", "mul", "div", "rem", "and_", "shl", "shr", "maximum"]
    ),
    "pl.sub({0}, {1}, pl.get_block_num())",
]
CASTS = {
    "FP32": ["FP16", "BF16", "INT32", "INT16", "FP8E4M3FN", "HF8", "FP32"],
    "FP16": ["FP32", "INT32", "INT16", "INT8", "HF8"],
    "BF16": ["FP32", "FP16", "INT32"],
    "INT32": ["FP32", "INT16"],
    "INT16": ["FP16", "FP32", "INT32"],
    "INT8": ["FP16", "INT32"],
    "FP8E4M3FN": ["FP32"],
    "HF8": ["FP32"],
}
MODES = ["RINT", "ROUND", "FLOOR", "CEIL", "TRUNC"]


def _random_chain(rng):
    lines, dtype = [], rng.choice(list(CASTS))
    source = f"{dtype}_0"
    for _ in range(10):
        steps = {"FP32": FLOAT_STEPS, "FP16": FLOAT_STEPS, "INT32": INTEGER_STEPS}.get(dtype)
        if steps and rng.random() < 0.7:
            target, other = (f"{dtype}_{rng.randrange(2)}" for _ in range(2))
            by_row = rng.choice([f"{dtype}_column", f"{dtype}_blocks"])
            lines.append(rng.choice(steps).format(target, source, other, by_row, f"{dtype}_row"))
        else:
            dtype = rng.choice(CASTS[dtype])
            target = f"{dtype}_{rng.randrange(2)}"
            lines.append(f"pl.cast({target}, {source}, mode=pl.RoundMode.CAST_{rng.choice(MODES)})")
        source = target
    return "\n".join(lines)


def _awkward(rng, shape, dtype):
    noise = rng.integers(0, 256, (shape[0], shape[1] * NUMPY[dtype].itemsize), np.uint8).view(NUMPY[dtype])
    if dtype in ("FP32", "FP16", "BF16"):
        usual = rng.choice([0.0, -0.0, np.inf, -np.inf, np.nan, 1e-40, 2.5, -0.5, 88.7, 3.0], shape)
        np.copyto(noise, usual.astype(noise.dtype), where=rng.random(shape) < 0.5)
    return noise


@pytest.mark.parametrize("seed", range(24))
def test_a_random_chain_is_the_same_on_both_engines(seed, monkeypatch):
    lines = _random_chain(random.Random(seed))
    results = []
    for engine in ("interpreter", "jit"):
        monkeypatch.setenv("PYPTO_PRO_ENGINE", engine)
        bench, rng = Bench(), np.random.default_rng(seed)
        tiles = [
            bench.tile(f"{dtype}_{i}", SHAPE, dtype, values=_awkward(rng, SHAPE, dtype))
            for dtype in CASTS
            for i in (0, 1)
        ]
        for dtype in ("FP32", "FP16"):
            bench.tile(f"{dtype}_column", [16, 1], dtype, options="layout=pl.DN")
            bench.tile(f"{dtype}_blocks", [16, 32 // NUMPY[dtype].itemsize], dtype)
            bench.tile(f"{dtype}_row", [1, 128], dtype)
        bench.run(lines)
        results.append([bench.actual(tile).tobytes() for tile in tiles])
    assert results[0] == results[1], lines
