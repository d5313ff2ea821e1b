"""Even threads square their elements and odd ones negate them."""

import numpy as np

import pypto_pro.language as pl

Vector = pl.Tensor[[256], pl.DT_INT32]


def squared(value):
    product = value * value
    return product


@pl.vector_function(mode="simt", max_threads=64)
def body(x, y):
    t = pl.simt.linear_thread_idx()
    for i in pl.range(pl.simt.block_idx().x * 64 + t, 256, 128):
        value = x[i]
        if t % 2 == 0:
            y[i] = squared(value)
        else:
            y[i] = -value


@pl.jit
def kernel(x: Vector, y: Vector):
    with pl.section_vector():
        body[64](x, y)


x = np.arange(256, dtype=np.int32) + 1000
y = np.zeros_like(x)
kernel[None, 2](x, y)
np.testing.assert_array_equal(y, np.where(x % 2 == 0, x * x, -x))
print("the result is right")
