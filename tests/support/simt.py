"""SIMT kernels made from text, for tests that go through tables of operations and dtypes."""

import itertools
import linecache
import textwrap

import ml_dtypes
import numpy as np

import pypto_pro.language as pl

BF16, F16, F32 = map(np.dtype, (ml_dtypes.bfloat16, np.float16, np.float32))
I8, I16, I32, I64, U8, U16, U32, U64 = (np.dtype(f"{kind}{size}") for kind in "iu" for size in (1, 2, 4, 8))
BOOL = np.dtype(bool)
INTEGERS = (I8, I16, I32, I64, U8, U16, U32, U64)
FLOATS = (F16, BF16, F32)

_serial = itertools.count()


def spelled(dtype):
    return "pl.DT_" + {BF16: "BF16", F16: "FP16", F32: "FP32"}.get(dtype, dtype.name.upper())


def define(source):
    """Runs the text as a module, and returns its names."""
    file = f"<simt test {next(_serial)}>"
    text = textwrap.dedent(source)
    linecache.cache[file] = (len(text), None, text.splitlines(keepends=True), file)
    names = {"pl": pl, "simt": pl.simt, "__name__": "generated"}
    exec(compile(text, file, "exec"), names)
    return names


def _declared(name, value):
    if isinstance(value, np.ndarray):
        return f"{name}: pl.Tensor[{list(value.shape)}, {spelled(value.dtype)}]"
    return f"{name}: {spelled(value.dtype)}"


def run_threads(body, threads=32, blocks=1, helpers="", tiles=None, **arguments):
    """Runs `body` in each thread, with `t` as its linear index.

    The arguments are arrays and NumPy scalars; `tiles` maps further names to a shape and a dtype.
    """
    tiles = tiles or {}
    names = ", ".join([*arguments, *tiles])
    lines = [
        textwrap.dedent(helpers),
        '@pl.vector_function(mode="simt", max_threads=2048)',
        f"def entry({names}):",
        "    t = simt.linear_thread_idx()",
        textwrap.indent(textwrap.dedent(body), "    "),
        "@pl.jit",
        f"def kernel({', '.join(itertools.starmap(_declared, arguments.items()))}):",
        *(
            f"    {name} = pl.make_tile(pl.TileType(shape={list(shape)}, dtype={spelled(dtype)}, target_memory=pl.MemorySpace.Vec), addr={32768 * slot})"
            for slot, (name, (shape, dtype)) in enumerate(tiles.items())
        ),
        "    with pl.section_vector():",
        f"        entry[{threads}]({names})",
    ]
    kernel = define("\n".join(lines) + "\n")["kernel"]
    kernel[None, blocks](*(value if value.ndim else value.item() for value in arguments.values()))


def elementwise(expressions, **operands):
    """The value of each expression for each element of the operands. It must have the dtype that it maps to."""
    count = len(next(iter(operands.values())))
    results = {f"out{i}": np.zeros(count, dtype) for i, dtype in enumerate(expressions.values())}
    lines = [f"for i in pl.range(t, {count}, 96):", *(f"    {name} = all_{name}[i]" for name in operands)]
    for out, (expression, dtype) in zip(results, expressions.items(), strict=True):
        lines += [f"    result = {expression}", f"    {out}[i] = result"]
        if dtype != BOOL:
            lines.append(f"    simt.min(result, {out}[i])")  # refused unless the dtypes agree
    run_threads("\n".join(lines), 96, **{f"all_{name}": array for name, array in operands.items()}, **results)
    return list(results.values())


def samples(dtype, count=600, seed=0):
    """The extremes, small numbers and random bits, in a random order."""
    rng = np.random.default_rng(seed)
    bits = rng.integers(0, 256, count * dtype.itemsize, np.uint8).view(dtype)
    with np.errstate(all="ignore"):
        if dtype in FLOATS:
            info = ml_dtypes.finfo(dtype)
            edges = np.array(
                [0, 0.5, 1, 1.5, 2, 2.5, 3, np.inf, np.nan, info.max, info.tiny, info.smallest_subnormal]
            )
            edges = np.concatenate([edges, -edges]).astype(dtype)
            small = (rng.standard_normal(count // 2) * rng.choice([0.5, 4, 40], count // 2)).astype(dtype)
        else:
            info = np.iinfo(dtype)
            edges = np.array([0, 1, 2, info.min, info.min + 1, info.max - 1, info.max], dtype)
            small = (bits[: count // 2] >> rng.integers(0, info.bits, count // 2).astype(dtype)).astype(dtype)
    return rng.permutation(np.concatenate([np.tile(edges, 4), small, bits])[:count])


def wrapped(values, dtype):
    """Python's integers, modulo the dtype's range."""
    return np.array([int(value) % 2**64 for value in values], U64).astype(dtype)


def assert_same_numbers(actual, expected):
    """The same bits, except that one NaN is as good as another."""
    assert actual.dtype == expected.dtype
    unsigned = f"u{actual.itemsize}"
    differs = actual.view(unsigned) != expected.view(unsigned)
    with np.errstate(invalid="ignore"):
        differs &= ~((actual != actual) & (expected != expected))
    assert not differs.any(), (np.flatnonzero(differs)[:5], actual[differs][:5], expected[differs][:5])
