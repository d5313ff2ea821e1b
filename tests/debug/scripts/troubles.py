"""Runs the kernel that the command line names."""

import sys

import numpy as np

import pypto_pro.language as pl

Rows = pl.Tensor[[4, 64], pl.DT_FP32]
MTE2, V = pl.PipeType.MTE2, pl.PipeType.V


@pl.vector_function(mode="simt", max_threads=64)
def shift(x):
    t = pl.simt.linear_thread_idx()
    x[0, t + (t // 37) * 1000] = 1.0


@pl.jit
def stray(x: Rows):
    with pl.section_vector():
        shift[64](x)


@pl.jit
def hang(x: Rows):
    with pl.section_vector():
        row = pl.make_tile(pl.TileType([1, 64], pl.DT_FP32), addr=0)
        pl.load(row, x, [0, 0])
        pl.system.sync_dst(set_pipe=MTE2, wait_pipe=V, event_id=3)
        pl.add(row, row, row)


@pl.jit
def endless(x: Rows):
    with pl.section_vector():
        trips = 0
        while x[0, 0] == 0 and trips >= 0:
            trips += 1


@pl.vector_function(mode="simt", max_threads=32)
def poll(x):
    while pl.simt.atomic_add(x[0, 0], 0.0) == 0:
        pass


@pl.jit
def relay(x: Rows):
    with pl.section_vector():
        if pl.get_block_idx() == 0:
            poll[32](x)
        else:
            x[0, 0] = 1.0


globals()[sys.argv[1]][None, 2](np.zeros((4, 64), np.float32))
