"""A matmul of whole tiles, with `pl.gemm` or with the operations that it stands for."""

from __future__ import annotations

import pypto_pro.language as pl
from examples.matmul import Floats, Halves, two_slots

TILE_M, TILE_K, TILE_N = 128, 256, 256
SLICE = 64


def shorthand(acc, a_l1, b_l1, lefts, rights, init):
    pl.gemm(acc, a_l1, b_l1, l0a=lefts, l0b=rights, splitk=SLICE, init=init)


def expansion(acc, a_l1, b_l1, lefts, rights, init):
    for k in pl.range(0, TILE_K, SLICE):
        left, right = lefts.next(), rights.next()
        pl.move(left, a_l1, [0, k])
        pl.move(right, b_l1, [k, 0])
        if init and k == 0:
            pl.matmul(acc, left, right)
        else:
            pl.matmul_acc(acc, acc, left, right)


def matmul_with(multiply):
    @pl.jit
    def kernel(a: Halves, b: Halves, out: Floats):
        with pl.section_cube():
            a_l1 = two_slots(pl.MemorySpace.Mat, [TILE_M, TILE_K], pl.DT_FP16, 0x00000, 0)
            b_l1 = two_slots(pl.MemorySpace.Mat, [TILE_K, TILE_N], pl.DT_FP16, 0x20000, 2)
            lefts = two_slots(pl.MemorySpace.Left, [TILE_M, SLICE], pl.DT_FP16, 0, 4)
            rights = two_slots(pl.MemorySpace.Right, [SLICE, TILE_N], pl.DT_FP16, 0, 6)
            sums = two_slots(pl.MemorySpace.Acc, [TILE_M, TILE_N], pl.DT_FP32, 0, 8)
            across = b.shape[1] // TILE_N
            for tile in pl.range(pl.get_block_idx(), a.shape[0] // TILE_M * across, pl.get_block_num()):
                row, col, acc = tile // across * TILE_M, tile % across * TILE_N, sums.next()
                for step in pl.range(0, a.shape[1], TILE_K):
                    pl.load(a_l1.next(), a, [row, step])
                    pl.load(b_l1.next(), b, [step, col])
                    if step == 0:
                        multiply(acc, a_l1.current(), b_l1.current(), lefts, rights, True)
                    else:
                        multiply(acc, a_l1.current(), b_l1.current(), lefts, rights, False)
                pl.store(out, acc, [row, col])

    return kernel
