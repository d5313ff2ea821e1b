"""Block-scaled matmul: FP8 operands, with a power-of-two scale for every 32 terms.

The hardware finds an operand's scales from the operand's own address, shifted right by four. So the
scale groups here are laid out, and rotated, in step with the groups of L0A and L0B.
"""

import ml_dtypes
import numpy as np

import pypto_pro.language as pl

M, N, TILE_K = 128, 128, 128
GROUP = 32
GROUPS = TILE_K // GROUP
FP8, SCALE = pl.DT_FP8E4M3FN, pl.DT_FP8E8M0
OPERAND_SLOTS = [0, 0x8000]
SCALE_SLOTS = [address >> 4 for address in OPERAND_SLOTS]


def path(space, shape, dtype, l1_layout, l1_address, l0_addresses, mutex):
    """Two slots in L1, and two in the buffer that they feed."""
    l1 = pl.TileType(shape=shape, dtype=dtype, target_memory=pl.MemorySpace.Mat, layout=l1_layout)
    l0 = pl.TileType(shape=shape, dtype=dtype, target_memory=space)
    return pl.make_tuple(
        l1=pl.make_tile_group(type=l1, addrs=l1_address, mutex_ids=[mutex, mutex + 1]),
        l0=pl.make_tile_group(type=l0, addrs=l0_addresses, mutex_ids=[mutex + 2, mutex + 3]),
    )


def fetch(groups, tensor, offsets):
    pl.load(groups.l1.next(), tensor, offsets)
    pl.move(groups.l0.next(), groups.l1.current())
    return groups.l0.current()


@pl.jit
def matmul_mx(
    a: pl.Tensor[[M, pl.DYNAMIC], FP8],
    b: pl.Tensor[[pl.DYNAMIC, N], FP8],
    a_scales: pl.Tensor[[M, pl.DYNAMIC, 2], SCALE],
    b_scales: pl.Tensor[[pl.DYNAMIC, N, 2], SCALE],
    out: pl.Tensor[[M, N], pl.DT_FP32],
):
    with pl.section_cube():
        lefts = path(pl.MemorySpace.Left, [M, TILE_K], FP8, pl.NZ, 0x00000, OPERAND_SLOTS, 0)
        rights = path(pl.MemorySpace.Right, [TILE_K, N], FP8, pl.NZ, 0x08000, OPERAND_SLOTS, 4)
        left_scales = path(pl.MemorySpace.ScaleLeft, [M, GROUPS], SCALE, pl.ZZ, 0x10000, SCALE_SLOTS, 8)
        right_scales = path(pl.MemorySpace.ScaleRight, [GROUPS, N], SCALE, pl.NN, 0x11000, SCALE_SLOTS, 12)
        sums = pl.TileType(shape=[M, N], dtype=pl.DT_FP32, target_memory=pl.MemorySpace.Acc)
        acc = pl.make_tile_group(type=sums, addrs=0, mutex_ids=[16]).next()
        for k in pl.range(0, a.shape[1], TILE_K):
            pair = k // (2 * GROUP)  # scales are stored, and addressed, two groups at a time
            left, right = fetch(lefts, a, [0, k]), fetch(rights, b, [k, 0])
            scale_a = fetch(left_scales, a_scales, [0, pair, 0])
            scale_b = fetch(right_scales, b_scales, [pair, 0, 0])
            if k == 0:
                pl.matmul_mx(acc, left, right, scale_a, scale_b)
            else:
                pl.matmul_mx_acc(acc, acc, left, right, scale_a, scale_b)
        pl.store(out, acc, [0, 0])


def quantise(rows):
    """Returns FP8 values, their scales as [rows, K / 64, 2], and what the two stand for."""
    groups = rows.reshape(len(rows), -1, GROUP)
    scales = 2.0 ** np.ceil(np.log2(np.abs(groups).max(axis=2, keepdims=True) / 448))
    values = (groups / scales).astype(ml_dtypes.float8_e4m3fn)
    codes = scales.astype(ml_dtypes.float8_e8m0fnu).reshape(len(rows), -1, 2)
    return values.reshape(rows.shape), codes, (values.astype(np.float64) * scales).reshape(rows.shape)


def main(depth=512):
    rng = np.random.default_rng(0)
    a, a_scales, a_exact = quantise(rng.standard_normal((M, depth)))
    b, b_scales, b_exact = quantise(rng.standard_normal((N, depth)))
    out = np.empty((M, N), np.float32)
    matmul_mx(a, b.T.copy(), a_scales, b_scales.transpose(1, 0, 2).copy(), out)
    np.testing.assert_allclose(out, a_exact @ b_exact.T, rtol=1e-5, atol=1e-4)
    print("the MX product agrees with NumPy")


if __name__ == "__main__":
    main()
