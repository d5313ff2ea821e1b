"""The abbreviations that kernel authors put at the top of a file."""

from __future__ import annotations

import pypto_pro.language as pl

CORES = 32
LANES = 64  # of FP32

FP32, FP16, BF16, FP8 = pl.DT_FP32, pl.DT_FP16, pl.DT_BF16, pl.DT_FP8E4M3FN
INT8, INT32 = pl.DT_INT8, pl.DT_INT32
MTE2, V, MTE3 = pl.PipeType.MTE2, pl.PipeType.V, pl.PipeType.MTE3
UNPACK, BROADCAST = pl.LoadDist.UNPK_B16, pl.LoadDist.BRC_B32
PACK, PACK4, FIRST = pl.StoreDist.PACK_B32, pl.StoreDist.PACK4_B32, pl.StoreDist.FIRST_ELEMENT_B32
RINT = pl.RoundMode.CAST_RINT


def dynamic(dtype, rank=2):
    return pl.Tensor[[pl.DYNAMIC] * rank, dtype]


def static(dtype, rank=2):
    """Threads can only be given tensors of fixed sizes."""
    return pl.Tensor[[pl.STATIC] * rank, dtype]


def tile(shape, dtype, address):
    return pl.make_tile(pl.TileType(shape=shape, dtype=dtype), addr=address)


def slots(shape, dtype, address, mutex_ids):
    return pl.make_tile_group(type=pl.TileType(shape=shape, dtype=dtype), addrs=address, mutex_ids=mutex_ids)


def ping_pong(shape, dtype, address):
    """Two slots that the kernel synchronises by hand."""
    return pl.make_tile_group(type=pl.TileType(shape=shape, dtype=dtype), addrs=address, depth=2)


def ceil_div(count, step):
    return (count + step - 1) // step


def own_share(count):
    """The start and the end of this core's consecutive part of `count` things."""
    share = ceil_div(count, pl.get_block_num())
    start = pl.get_block_idx() * share
    return start, pl.min(start + share, count)


def set_flag(first, then, event=0):
    pl.system.sync_src(set_pipe=first, wait_pipe=then, event_id=event)


def wait_flag(first, then, event=0):
    pl.system.sync_dst(set_pipe=first, wait_pipe=then, event_id=event)


def order(first, then, event=0):
    set_flag(first, then, event)
    wait_flag(first, then, event)
