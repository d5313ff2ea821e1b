"""Random chains of float arithmetic and casts in registers, which aim at the special cases that the JIT leaves out.

Most registers hold at most one rare value, so that the tests for those go both ways.
"""

import random

import numpy as np

from fuzz.threads import indented
from fuzz.ways import compare

LANES, REGISTERS, STEPS = 64, 48, 8
# Where a format overflows, rounds to even or turns subnormal.
EDGES = [448, 464, 480, 57344, 61440, 65504, 65520, 2**31, 127.5, 128.5, 255.5, 32767.5, 0.5, 1, 2.5]
EDGES += [2.0**-n for n in (6, 9, 10, 14, 16, 17, 24, 25, 100, 101, 125, 126, 127, 149)] + [
    3.39e38,
    3.4028e38,
    88.7,
]
RARE_BITS = [0, 0x7F800000, 0x7FC00000, 0x7FFFFFFF, 0x7F800001, 0x7FC12345]

CONSTANTS = [1.0, 0.0, -0.0, 2.0, -1.0, 1e-4, 1e-30, 1e-38, 1e-40, -1e-40, 448.0, 1e38]
ARITHMETIC = [
    *(f"vf.{name}({{a}}, {{mask}})" for name in ("abs", "abs", "neg", "relu", "exp", "sqrt", "ln")),
    *(
        f"vf.{name}({{a}}, {{b}}, {{mask}})"
        for name in ("add", "sub", "mul", "div", "div", "max", "max", "min")
    ),
    *(f"vf.{name}({{a}}, {{constant}}, {{mask}})" for name in ("adds", "adds", "muls", "maxs", "mins")),
    *(f"vf.full(vf.reduce_{name}({{a}}, {{mask}}), every)" for name in ("max", "min", "sum")),
    "vf.reduce_max({a}, {mask})",
    *(
        f"vf.bit_cast(vf.{name}(vf.bit_cast({{a}}, dtype=pl.DT_BF16), vf.bit_cast({{b}}, dtype=pl.DT_BF16), halves), dtype=pl.DT_FP32)"
        for name in ("add", "sub", "mul")
    ),
    *["vf.div({a}, vf.full({b}, every), {mask})"] * 2,
    "vf.mul({a}, {a}, {mask})",
    "vf.select({a}, {b}, vf.lt({a}, {b}, {mask}))",
    "vf.bit_cast(vf.adds(vf.bit_cast({a}, dtype=pl.DT_INT32), 1, {mask}), dtype=pl.DT_FP32)",
]
ROUTES = [
    ["FP16"],
    ["BF16"],
    ["FP8E4M3FN"],
    ["FP8E5M2"],
    ["INT16"],
    ["INT32"],
    ["FP16", "BF16"],
    ["BF16", "FP16"],
]
ROUTES += [["FP16", narrow, "FP16"] for narrow in ("INT8", "UINT8", "INT16")]
ROUTES += [["FP16", "INT4", wide] for wide in ("FP16", "BF16", "INT16")] + [
    ["BF16", f"FP4E{n}", "BF16"] for n in ("2M1", "1M2")
]
ROUNDED = {"INT4", "FP4E2M1", "FP4E1M2", "FP16", "BF16", "INT8", "UINT8", "INT16", "INT32"}

TEXT = """
from pypto_pro.language import Vf as vf

@pl.vector_function
def function(x, y, work, out):
    every, some = vf.create_mask(dtype=pl.DT_FP32), vf.update_mask(41, dtype=pl.DT_FP32)
    halves = vf.create_mask(dtype=pl.DT_BF16)
    held = vf.full({first})
    for j in pl.range({registers}):
        v0, v1 = vf.load_align(x, j * 64), vf.load_align(y, j * 64)
{body}

Row = pl.TileType([1, {size}], pl.DT_FP32)
Rows = pl.Tensor[[pl.DYNAMIC, {size}], pl.DT_FP32]

@pl.jit
def kernel(x: Rows, out: Rows):
    a = pl.make_tile(Row, addr=0)
    b = pl.make_tile(Row, addr=4 * {size})
    work = pl.make_tile(Row, addr=8 * {size})
    results = pl.make_tile(pl.TileType([{steps}, {size}], pl.DT_FP32), addr=12 * {size})
    with pl.section_vector():
        pl.load(a, x, [0, 0])
        pl.load(b, x, [1, 0])
        function(a, b, work, results)
        pl.store(out, results, [0, 0])
"""


def _cast(rng, value, route):
    for before, dtype in zip(["FP32", *route], route, strict=False):
        options = f"dtype=pl.DT_{dtype}"
        if dtype in ROUNDED and not before.endswith(("INT8", "INT4", "M1", "M2")):
            options += f", round_mode=pl.VFRoundMode.CAST_{rng.choice(['RINT'] * 3 + ['ROUND', 'ROUND', 'FLOOR', 'TRUNC'])}"
        if (
            "INT" not in before
            and "FP4" not in before + dtype
            and (before, dtype) != ("FP16", "BF16")
            and rng.random() < 0.5
        ):
            options += f", saturate=pl.SaturateMode.{rng.choice(['ON', 'OFF'])}"
        if "4" in before[2:4] + dtype[2:4]:
            options += f", layout=pl.CastLayout.{rng.choice(['ZERO', 'ZERO', 'ONE', 'THREE'])}"
        value = f"vf.astype({value}, {rng.choice(['every', 'every', 'some'])}, {options})"
    return (
        f"vf.astype({value}, every, dtype=pl.DT_FP32)"
        if rng.random() < 0.6
        else f"vf.bit_cast({value}, dtype=pl.DT_FP32)"
    )


def source(seed):
    rng = random.Random(seed)
    names, lines = ["held", "v0", "v1"], []
    for step in range(STEPS):
        for _ in range(rng.randint(1, 4)):
            a, b = rng.choice([names[-1], rng.choice(names)]), rng.choice(names)
            mask = rng.choice(["every"] * 5 + ["some"])
            value = rng.choice(ARITHMETIC).format(a=a, b=b, mask=mask, constant=rng.choice(CONSTANTS))
            if rng.random() < 0.25:
                value = _cast(rng, value, rng.choice(ROUTES))
            names.append(f"v{len(names)}")
            if rng.random() < 0.1:
                lines.append(f"vf.store_align(work + {64 * len(names)}, {value}, every)")
                value = f"vf.load_align(work + {64 * len(names)})"
            lines.append(f"{names[-1]} = {value}")
        lines.append(f"vf.store_align(out + {step * REGISTERS * LANES}, {names[-1]}, every, j * 64)")
    lines.append(f"held = {rng.choice(names)}")
    body = "\n".join(indented(indented(lines)))
    return TEXT.format(
        first=rng.choice(CONSTANTS), registers=REGISTERS, size=REGISTERS * LANES, steps=STEPS, body=body
    )


def _launches(seed):
    rng, shape = np.random.default_rng(seed), (2 * REGISTERS, LANES)
    edges = np.float32(EDGES).view(np.uint32)
    rare = np.concatenate([edges - 1, edges, edges + 1, np.repeat(RARE_BITS, 4)]).astype(np.uint32)
    for share in (0.01, 0.01, 0.05, 0.5):
        scales = rng.choice([1, 1, 1, 100, 1e-3, 1e-38, 0], (shape[0], 1))
        bits = (rng.standard_normal(shape) * scales).astype(np.float32).view(np.uint32)
        chosen = rng.choice(rare, shape) | (rng.integers(0, 2, shape, np.uint32) << 31)
        x = np.where(rng.random(shape) < share, chosen, bits).view(np.float32).reshape(2, -1)
        yield {"x": x, "out": np.zeros((STEPS, x.shape[1]), np.float32)}


def check(seed):
    return compare(seed, source(seed), _launches)
