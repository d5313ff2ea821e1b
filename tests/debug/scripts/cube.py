"""One product of small integers, which every dtype on the way holds exactly."""

import ml_dtypes
import numpy as np

import pypto_pro.language as pl

Space = pl.MemorySpace


@pl.jit
def kernel(
    a: pl.Tensor[[32, 64], pl.DT_BF16],
    b: pl.Tensor[[64, 48], pl.DT_BF16],
    out: pl.Tensor[[32, 48], pl.DT_FP32],
):
    with pl.section_cube():
        a_l1 = pl.make_tile(pl.TileType([32, 64], pl.DT_BF16, Space.Mat), addr=0)
        b_l1 = pl.make_tile(pl.TileType([64, 48], pl.DT_BF16, Space.Mat), addr=0x2000)
        left = pl.make_tile(pl.TileType([32, 64], pl.DT_BF16, Space.Left), addr=0)
        right = pl.make_tile(pl.TileType([64, 48], pl.DT_BF16, Space.Right), addr=0)
        acc = pl.make_tile(pl.TileType([32, 48], pl.DT_FP32, Space.Acc), addr=0)
        pl.load(a_l1, a, [0, 0])
        pl.load(b_l1, b, [0, 0])
        pl.system.bar_all()
        pl.move(left, a_l1)
        pl.move(right, b_l1)
        pl.system.bar_all()
        pl.matmul(acc, left, right)
        pl.system.bar_all()
        pl.store(out, acc, [0, 0])


rng = np.random.default_rng(0)
A, B = (rng.integers(-9, 10, shape).astype(np.float32) for shape in ((32, 64), (64, 48)))
kernel(A.astype(ml_dtypes.bfloat16), B.astype(ml_dtypes.bfloat16), np.zeros((32, 48), np.float32))
