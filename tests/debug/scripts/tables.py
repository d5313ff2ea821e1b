import numpy as np

import pypto_pro.language as pl


@pl.jit
def kernel(words: pl.Ptr[pl.DT_INT32], x: pl.Tensor[[4, 4], pl.DT_INT32]):
    with pl.section_vector():
        squares = pl.array(3, dtype=pl.DT_INT16)
        for i in pl.range(3):
            squares[i] = i * i
        second = pl.make_tensor(pl.dynamic_input_ptr(words, 0), [3, 4])
        window = pl.tensor_view(second, [1, 2], [2, 2])
        old = pl.atomic_add(window, 0, 100)
        x[0, 0] = old + squares[2]


x = np.arange(16, dtype=np.int32).reshape(4, 4)
kernel(np.array([24, 1 << 32, 0xFFFFFFFF, x[1].ctypes.data]), x)
