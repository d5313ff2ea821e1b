"""Runs statements of a vector function on arrays, one register at a time, and NumPy's view of lanes."""

import itertools
import linecache
import re

import ml_dtypes
import numpy as np

NUMPY = {
    **{
        f"{sign}INT{bits}": np.dtype(f"{sign}int{bits}".lower())
        for sign in ("", "U")
        for bits in (8, 16, 32, 64)
    },
    "FP16": np.dtype(np.float16),
    "BF16": np.dtype(ml_dtypes.bfloat16),
    "FP32": np.dtype(np.float32),
}
INTEGERS = [name for name in NUMPY if "INT" in name]
FLOATS = ["FP16", "BF16", "FP32"]
BYTES = ["BOOL", "FP8E4M3FN", "FP8E5M2", "HF8", "FP8E8M0"]
NIBBLES = ["INT4", "FP4E2M1", "FP4E1M2", "FP4"]
ROWS = 24

_PROGRAM = """
import pypto_pro.language as pl
from pypto_pro.language import *
T = pl.DT_{types[0]}
{steps}
@pl.vector_function
def body(out, src, n, f):
    a = vf.bit_cast(vf.load_align(src, 0), dtype=pl.DT_{types[0]})
    b = vf.bit_cast(vf.load_align(src, 256), dtype=pl.DT_{types[1]})
    c = vf.bit_cast(vf.load_align(src, 512), dtype=pl.DT_{types[2]})
    m, p, on = vf.create_mask(), vf.create_mask(), vf.create_mask(dtype=pl.DT_UINT8)
    m = vf.load_align(src, 768)
    p = vf.load_align(src, 800)
{calls}

def rows(tensor, address):
    row = pl.TileType(shape=[1, tensor.shape[1]], dtype=pl.DT_UINT8, target_memory=pl.MemorySpace.Vec)
    return pl.make_tile_group(type=row, addrs=address, mutex_ids=[address // 1024]).next()

@pl.jit
def kernel(out: pl.Tensor[[pl.DYNAMIC, {size}], pl.DT_UINT8], src: pl.Tensor[[pl.DYNAMIC, 832], pl.DT_UINT8],
           n: pl.DT_INT64, f: pl.DT_FP32):
    with pl.section_vector():
        {before}
        operands, results = rows(src, 0), rows(out, 1024)
        for row in pl.range(src.shape[0]):
            pl.load(operands, src, [row, 0])
            body(results, operands, n, f)
            pl.store(out, results, [row, 0])
"""
_serial = itertools.count()


def _assigned(statement):
    targets = " ".join(re.findall(r"(?:^|; )([\w, ]+) = ", statement))
    return [name for name in "krs" if name in re.findall(r"\w+", targets)]


def _kernel(statements, types, before):
    steps, calls, size = [], [], 0
    for number, statement in enumerate(statements):
        signature = f"step{number}(out, src, a, b, c, m, p, on, n, f)"
        steps += ["@pl.vector_function", f"def {signature}:", f"    {statement}  # refused"]
        for name in _assigned(statement):
            value = name if name == "k" else f"vf.bit_cast({name}, dtype=pl.DT_UINT8), on"
            steps.append(f"    vf.store_align(out + {size}, {value})")
            size += 32 if name == "k" else 256
        calls.append(f"    {signature}")
    source = _PROGRAM.format(
        types=types, steps="\n".join(steps), calls="\n".join(calls), size=size or 32, before=before
    )
    path = f"<registers {next(_serial)}>"
    linecache.cache[path] = (len(source), None, source.splitlines(keepends=True), path)
    scope = {"__name__": "generated"}
    exec(compile(source, path, "exec"), scope)
    return scope["kernel"], size or 32


def evaluate(statements, types, *operands, m=None, p=None, n=0, f=0.0, before="pass"):
    """The bytes of each statement's results, a row for each row of the operands.

    A statement sees the registers `a`, `b` and `c` of `types` (one name serves for all), their first dtype `T`,
    the masks `m`, `p` and `on`, the tile `src` and the scalars `n` and `f`. Its results are whichever of the mask
    `k` and the registers `r` and `s` it assigns, side by side in that order. `before` runs in the kernel.
    """
    types = [types] * 3 if isinstance(types, str) else [*types, types[0], types[0]]
    kernel, size = _kernel(statements, types, before)
    src = np.zeros((len(operands[0]) if operands else 1, 832), np.uint8)
    for start, operand in zip((0, 256, 512), operands, strict=False):
        src[:, start : start + 256] = as_bytes(operand)
    for start, mask in ((768, m), (800, p)):
        src[:, start : start + 32] = 0xFF if mask is None else packed(mask)
    out = np.zeros((len(src), size), np.uint8)
    kernel(out, src, n, f)
    sizes = [sum(32 if name == "k" else 256 for name in _assigned(statement)) for statement in statements]
    return [np.ascontiguousarray(part) for part in np.split(out, np.cumsum(sizes)[:-1], axis=1)]


def check(cases, types, *operands, **settings):
    """`cases` maps each statement to its expected result, or to a tuple of them. Bits must be equal."""
    for (statement, expected), actual in zip(
        cases.items(), evaluate(list(cases), types, *operands, **settings), strict=True
    ):
        parts = expected if isinstance(expected, tuple) else (expected,)
        view = f"u{parts[-1].itemsize}"
        wanted = np.hstack([as_bytes(part) for part in parts])
        np.testing.assert_array_equal(actual.view(view), wanted.view(view), err_msg=statement)


def as_bytes(array):
    return np.ascontiguousarray(array).view(np.uint8)


def unsigned(array):
    return array.view(f"u{array.itemsize}")


def packed(bits):
    return np.packbits(bits, axis=1, bitorder="little")


def mask_of(flags):
    """The mask that has these flags at the first bit of each lane."""
    bits = np.zeros((len(flags), 256), bool)
    bits[:, :: 256 // flags.shape[1]] = flags
    return packed(bits)


def random_masks(rows=ROWS, seed=0):
    """A bool for each bit. The first rows are all true, and the last is all false."""
    bits = np.random.default_rng(seed).random((rows, 256)) < 0.7
    bits[: rows // 2], bits[-1] = True, False
    return bits


def special_values(dtype):
    if dtype.kind in "iu":
        low, high = np.iinfo(dtype).min, np.iinfo(dtype).max
        return np.array([0, 1, 2, 7, low, low + 1, high, high - 1, high // 2 + 1, -1 if low else 3], dtype)
    info = ml_dtypes.finfo(dtype)
    magnitudes = np.array([0, 1, 2.5, info.smallest_subnormal, info.tiny, info.max, np.inf, np.nan], dtype)
    return np.concatenate([magnitudes, -magnitudes])


def samples(name, count=3):
    """Operands that begin with every pair of special values, and go on with random bits and small numbers."""
    dtype = NUMPY.get(name, np.dtype(np.uint8))
    rng = np.random.default_rng(1)
    arrays = rng.integers(0, 256, (count, ROWS, 256), np.uint8).view(dtype)
    small = rng.normal(0, 8, arrays[:, 1::2].shape)
    arrays[:, 1::2] = small.astype(np.int64 if dtype.kind in "iu" else np.float32).astype(dtype)
    special = special_values(dtype)
    for array, values in zip(arrays, np.meshgrid(special, special), strict=False):
        array.reshape(-1)[: values.size] = values.ravel()
    return list(arrays)


def canonical(values):
    """With each NaN as the device makes it."""
    if values.dtype.kind in "iub":
        return values
    bits = unsigned(values)
    return (
        np.where(values != values, np.iinfo(bits.dtype).max >> 1, bits).astype(bits.dtype).view(values.dtype)
    )


def blended(m, values, others=None):
    """`values` in the lanes that the mask's bits enable; `others` or zeros elsewhere."""
    otherwise = np.zeros_like(values) if others is None else others
    return np.where(m[:, :: values.itemsize], unsigned(values), unsigned(otherwise)).view(values.dtype)
