"""Number formats, layouts and kernel pieces for the Cube's tests."""

import ml_dtypes
import numpy as np

import pypto_pro.language as pl
from support.formats import decode

Space = pl.MemorySpace
FP4S = (pl.DT_FP4E2M1, pl.DT_FP4E1M2)

HOST = {
    pl.DT_FP32: np.float32,
    pl.DT_FP16: np.float16,
    pl.DT_BF16: ml_dtypes.bfloat16,
    pl.DT_INT8: np.int8,
    pl.DT_UINT8: np.uint8,
    pl.DT_INT32: np.int32,
    pl.DT_FP8E4M3FN: ml_dtypes.float8_e4m3fn,
    pl.DT_FP8E5M2: ml_dtypes.float8_e5m2,
    pl.DT_HF8: np.uint8,
}
_CODED = {
    dtype: decode(dtype.name, np.arange(1 << dtype.bits(), dtype=np.uint8)) for dtype in (pl.DT_HF8, *FP4S)
}


def random_operand(rng, shape, dtype):
    """Elements, one to an entry, and their values. Floats are few enough bits for every sum to be exact."""
    if dtype in _CODED:
        values = _CODED[dtype]
        codes = rng.choice(
            np.flatnonzero((np.abs(values) <= 8) & np.isin(values * 4, np.arange(-32, 33))), shape
        )
        return codes.astype(np.uint8), values[codes]
    numbers = rng.integers(-128, 128, shape) if dtype == pl.DT_INT8 else rng.integers(-16, 17, shape) / 4
    elements = numbers.astype(HOST[dtype])
    return elements, elements.astype(np.float64)


def stored(elements, dtype, transposed=False):
    elements = np.ascontiguousarray(elements.T if transposed else elements)
    return elements[..., ::2] | elements[..., 1::2] << 4 if dtype in FP4S else elements


def sum_dtype(dtype):
    return pl.DT_INT32 if dtype == pl.DT_INT8 else pl.DT_FP32


def up(value, unit):
    return -(-value // unit) * unit


def to_strips(matrix, width):
    """The NZ order of a matrix of whole strips, in the matrix's shape."""
    *batch, rows, cols = matrix.shape
    return matrix.reshape(*batch, rows, cols // width, width).swapaxes(-2, -3).reshape(matrix.shape).copy()


def from_strips(strips, width):
    *batch, rows, cols = strips.shape
    return strips.reshape(*batch, cols // width, rows, width).swapaxes(-2, -3).reshape(strips.shape)


def matrix(dtype):
    return pl.Tensor[[pl.DYNAMIC, pl.DYNAMIC], dtype]


def tile(space, shape, dtype, address, mutex, layout=None, compact=None):
    kind = pl.TileType(shape=shape, dtype=dtype, target_memory=space, layout=layout, compact=compact)
    return pl.make_tile_group(type=kind, addrs=address, mutex_ids=[mutex]).next()


def operands(a, b, m, k, n, dtype):
    """Whole [m, k] and [k, n] tensors, brought into L0A and L0B. Uses mutexes 0 to 3 and the first half of L1."""
    a_l1, b_l1 = tile(Space.Mat, [m, k], dtype, 0, 0), tile(Space.Mat, [k, n], dtype, 0x20000, 1)
    left, right = tile(Space.Left, [m, k], dtype, 0, 2), tile(Space.Right, [k, n], dtype, 0, 3)
    pl.load(a_l1, a, [0, 0])
    pl.load(b_l1, b, [0, 0])
    pl.move(left, a_l1)
    pl.move(right, b_l1)
    return left, right


def multiplied(a, b, m, k, n, dtype, sums=pl.DT_FP32):
    """An Acc tile, under mutex 4, that holds a @ b."""
    left, right = operands(a, b, m, k, n, dtype)
    acc = tile(Space.Acc, [m, n], sums, 0, 4)
    pl.matmul(acc, left, right)
    return acc


def random_product(m, k, n, dtype=pl.DT_FP16, seed=0):
    rng = np.random.default_rng(seed)
    (a, a_values), (b, b_values) = random_operand(rng, (m, k), dtype), random_operand(rng, (k, n), dtype)
    return a, b, (a_values @ b_values).astype(HOST[sum_dtype(dtype)])
