import numpy as np

import pypto_pro.language as pl


@pl.vector_function(mode="simt", max_threads=64)
def triple(x, y):
    t = pl.simt.linear_thread_idx()
    value = x[t] * 3
    if t == 37: breakpoint()  # fmt: skip  # noqa: E701
    y[t] = value


@pl.jit
def kernel(x: pl.Tensor[[64], pl.DT_INT32], y: pl.Tensor[[64], pl.DT_INT32]):
    with pl.section_vector():
        triple[64](x, y)


x, y = np.arange(64, dtype=np.int32), np.zeros(64, np.int32)
for _ in range(3):
    kernel(x, y)
print("the sum is", y.sum())
