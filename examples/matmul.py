"""A tiled FP16 matmul of any size, on the Cube cores.

Each core takes result tiles in turn. Operands go GM -> L1 -> L0A and L0B, two slots at each level so
that loads overlap products; `auto_mutex` orders the pipes through the slots' mutex ids.
"""

import numpy as np

import pypto_pro.language as pl

CORES = 32
TILE_M, TILE_K, TILE_N = 128, 64, 256

Halves = pl.Tensor[[pl.DYNAMIC, pl.DYNAMIC], pl.DT_FP16]
Floats = pl.Tensor[[pl.DYNAMIC, pl.DYNAMIC], pl.DT_FP32]


def two_slots(space, shape, dtype, address, mutex):
    # A matmul assumes that a tail is packed. `compact=1` makes the moves and the store agree with it.
    tile = pl.TileType(shape=shape, dtype=dtype, target_memory=space, compact=1)
    return pl.make_tile_group(type=tile, addrs=address, mutex_ids=[mutex, mutex + 1])


def stage(l1_group, l0_group, tensor, offsets, shape):
    l1, l0 = l1_group.next(), l0_group.next()
    pl.set_validshape(l1, shape)
    pl.set_validshape(l0, shape)
    pl.load(l1, tensor, offsets)
    pl.move(l0, l1)
    return l0


@pl.jit
def matmul(a: Halves, b: Halves, out: Floats):
    m, k, n = a.shape[0], a.shape[1], b.shape[1]
    with pl.section_cube():
        a_l1 = two_slots(pl.MemorySpace.Mat, [TILE_M, TILE_K], pl.DT_FP16, 0x00000, 0)
        b_l1 = two_slots(pl.MemorySpace.Mat, [TILE_K, TILE_N], pl.DT_FP16, 0x10000, 2)
        a_l0 = two_slots(pl.MemorySpace.Left, [TILE_M, TILE_K], pl.DT_FP16, 0, 4)
        b_l0 = two_slots(pl.MemorySpace.Right, [TILE_K, TILE_N], pl.DT_FP16, 0, 6)
        sums = two_slots(pl.MemorySpace.Acc, [TILE_M, TILE_N], pl.DT_FP32, 0, 8)

        tiles_across = (n + TILE_N - 1) // TILE_N
        tiles = (m + TILE_M - 1) // TILE_M * tiles_across
        for tile in pl.range(pl.get_block_idx(), tiles, pl.get_block_num()):
            row, col = tile // tiles_across * TILE_M, tile % tiles_across * TILE_N
            rows, cols = pl.min(TILE_M, m - row), pl.min(TILE_N, n - col)
            acc = sums.next()
            for step in pl.range(0, k, TILE_K):
                depth = pl.min(TILE_K, k - step)
                left = stage(a_l1, a_l0, a, [row, step], [rows, depth])
                right = stage(b_l1, b_l0, b, [step, col], [depth, cols])
                if step == 0:
                    pl.matmul(acc, left, right)
                else:
                    pl.matmul_acc(acc, acc, left, right)
            pl.set_validshape(acc, [rows, cols])
            pl.store(out, acc, [row, col])


def main(m=300, k=200, n=555, cores=CORES):
    rng = np.random.default_rng(0)
    a = rng.standard_normal((m, k)).astype(np.float16)
    b = rng.standard_normal((k, n)).astype(np.float16)
    out = np.empty((m, n), np.float32)
    matmul[None, cores](a, b, out)
    np.testing.assert_allclose(out, a.astype(np.float64) @ b, rtol=1e-4, atol=1e-4)
    print(f"matmul of {m} x {k} x {n} agrees with NumPy")


if __name__ == "__main__":
    main()
