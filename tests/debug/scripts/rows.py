"""y = 2x + 1 in the first 40 of each row's 64 columns, through a helper and a VF function, on two cores."""

import numpy as np

import pypto_pro.language as pl
from pypto_pro.language import Vf as vf

ROWS = 2
Matrix = pl.Tensor[[8, 64], pl.DT_FP32]


@pl.vector_function
def scale(target, source, factor):
    mask = vf.update_mask(40)
    for row in pl.range(ROWS):
        value = vf.load_align(source, row * 64)
        scaled = vf.adds(vf.muls(value, factor, mask), 1.0, mask)
        vf.store_align(target + row * 64, scaled, mask)


def process(target, source):
    factor = 2.0
    scale(target, source, factor)


@pl.jit
def kernel(x: Matrix, y: Matrix):
    block = pl.TileType([ROWS, 64], pl.DT_FP32)
    inputs = pl.make_tile_group(type=block, addrs=0, mutex_ids=[0, 1])
    outputs = pl.make_tile_group(type=block, addrs=0x1000, mutex_ids=[2, 3])
    with pl.section_vector():
        for first in pl.range(ROWS * pl.get_block_idx(), 8, ROWS * pl.get_block_num()):
            source = inputs.next()
            target = outputs.next()
            pl.load(source, x, [first, 0])
            process(target, source)
            pl.store(y, target, [first, 0])


x = np.arange(8 * 64, dtype=np.float32).reshape(8, 64)
y = np.zeros_like(x)
kernel[None, 2](x, y)
np.testing.assert_array_equal(y[:, :40], 2 * x[:, :40] + 1)
print("the result is right")
