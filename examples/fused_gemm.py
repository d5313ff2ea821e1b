"""A linear layer and its activation, gelu(x @ w.T + bias), with `pl.gemm` and `pl.pipeline`.

`gemm` stands for the moves to L0 and the products. The pipeline lets the Cube core multiply one tile while
the Vector cores finish the one before, and inserts the events between them.
"""

import numpy as np

import pypto_pro.language as pl
from pypto_pro.language import Vf as vf

ROWS, DEPTH, COLS = 128, 256, 128
SLICE = 64  # of DEPTH, in L0
HALF = ROWS // 2
LANES = 64
GELU_SLOPE = 1.702

Space = pl.MemorySpace
Halves = pl.Tensor[[pl.DYNAMIC, DEPTH], pl.DT_FP16]
Floats = pl.Tensor[[pl.DYNAMIC, pl.DYNAMIC], pl.DT_FP32]


def slots(space, shape, dtype, address, mutex_ids, fwd_ids=None, bwd_ids=None):
    tile = pl.TileType(shape=shape, dtype=dtype, target_memory=space, compact=0)
    return pl.make_tile_group(type=tile, addrs=address, mutex_ids=mutex_ids, fwd_ids=fwd_ids, bwd_ids=bwd_ids)


@pl.vector_function
def gelu(out, sums):
    everything = vf.create_mask(dtype=pl.DT_FP32)
    for at in pl.range(0, HALF * COLS, LANES):
        x = vf.load_align(sums, at)
        decay = vf.exp(vf.muls(x, -GELU_SLOPE, everything), everything)
        vf.store_align(out, vf.div(x, vf.adds(decay, 1.0, everything), everything), everything, at)


@pl.pipeline.stage
def multiply(cube, sums, x, w, bias, row, col):
    x_l1, w_l1, acc = cube.x.next(), cube.w.next(), cube.acc.next()
    # The product is always a whole tile. Rows past the end of x are garbage that is never stored.
    pl.set_validshape(x_l1, [pl.min(ROWS, x.shape[0] - row), DEPTH])
    pl.load(x_l1, x, [row, 0])
    pl.load(w_l1, w, [col, 0])
    pl.load(cube.bias_l1.next(), bias, [0, col])
    pl.move(cube.bias.next(), cube.bias_l1.current())
    pl.gemm(
        acc, x_l1, w_l1, l0a=cube.left, l0b=cube.right, splitk=SLICE, trans_b=True, bias=cube.bias.current()
    )
    pl.move(sums, acc, acc_to_vec_mode=pl.AccToVecMode.DualModeSplitM)


@pl.pipeline.stage
def activate(results, sums, out, row, col):
    first, result = row + pl.get_subblock_idx() * HALF, results.next()
    gelu(result, sums)
    if first < out.shape[0]:
        pl.set_validshape(result, [pl.min(HALF, out.shape[0] - first), COLS])
        pl.store(out, result, [first, col])


@pl.jit(pipeline=pl.pipeline.PipelineConfig(preload=2))
def fused_gemm(x: Halves, w: Halves, bias: Floats, out: Floats):
    handoff = slots(Space.Vec, [HALF, COLS], pl.DT_FP32, 0, [0, 1], fwd_ids=[0, 1], bwd_ids=[2, 3])
    results = slots(Space.Vec, [HALF, COLS], pl.DT_FP32, 0x10000, [2, 3])
    cube = pl.make_tuple(
        x=slots(Space.Mat, [ROWS, DEPTH], pl.DT_FP16, 0x00000, [4, 5]),
        w=slots(Space.Mat, [COLS, DEPTH], pl.DT_FP16, 0x20000, [6, 7]),
        bias_l1=slots(Space.Mat, [1, COLS], pl.DT_FP32, 0x40000, [8, 9]),
        bias=slots(Space.Bias, [1, COLS], pl.DT_FP32, 0, [10, 11]),
        left=slots(Space.Left, [ROWS, SLICE], pl.DT_FP16, 0, [12, 13]),
        right=slots(Space.Right, [SLICE, COLS], pl.DT_FP16, 0, [14, 15]),
        acc=slots(Space.Acc, [ROWS, COLS], pl.DT_FP32, 0, [16, 17]),
    )
    across = w.shape[0] // COLS
    tiles = (x.shape[0] + ROWS - 1) // ROWS * across
    for tile in pl.range(pl.get_block_idx() // pl.get_subblock_num(), tiles, pl.get_block_num()):
        row, col, sums = tile // across * ROWS, tile % across * COLS, handoff.next()
        with pl.section_cube():
            multiply(cube, sums, x, w, bias, row, col)
        with pl.section_vector():
            activate(results, sums, out, row, col)


def main(rows=555, cols=3 * COLS, cores=4):
    rng = np.random.default_rng(0)
    x = rng.standard_normal((rows, DEPTH)).astype(np.float16)
    w = (rng.standard_normal((cols, DEPTH)) / 16).astype(np.float16)
    bias = rng.standard_normal((1, len(w))).astype(np.float32)
    out = np.empty((len(x), len(w)), np.float32)
    fused_gemm[None, cores](x, w, bias, out)
    linear = x.astype(np.float64) @ w.T + bias
    np.testing.assert_allclose(out, linear / (1 + np.exp(-GELU_SLOPE * linear)), rtol=1e-4, atol=1e-5)
    print("gelu(x @ w.T + bias) agrees with NumPy")


if __name__ == "__main__":
    main()
