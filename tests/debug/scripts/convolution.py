"""Half a feature map and its weights, in L1."""

import numpy as np

import pypto_pro.language as pl

Mat = pl.MemorySpace.Mat


@pl.jit
def kernel(x: pl.Tensor[[1, 32, 4, 8], pl.DT_FP16], w: pl.Tensor[[16, 16, 3, 3], pl.DT_FP16]):
    with pl.section_cube():
        image = pl.make_tile(pl.TileType([1, 2, 4, 8, 16], pl.DT_FP16, Mat, layout=pl.NC1HWC0), addr=0)
        weights = pl.make_tile(
            pl.TileType([1, 3, 3, 16, 16], pl.DT_FP16, Mat, layout=pl.FRACTAL_Z), addr=0x2000
        )
        pl.set_validshape(image, [1, 2, 2, 8, 16])
        pl.load(image, x, [0, 0, 2, 0])
        pl.load(weights, w, [0, 0, 0, 0])
        pl.system.bar_all()


rng = np.random.default_rng(0)
X, W = (rng.integers(-9, 10, shape).astype(np.float16) for shape in ((1, 32, 4, 8), (16, 16, 3, 3)))
kernel(X, W)
