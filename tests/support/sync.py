"""Short spellings for kernels that are mostly synchronisation."""

import pypto_pro.language as pl

Pipe = pl.PipeType
Mode = pl.CrossCoreSyncMode
Rows = pl.Tensor[[pl.DYNAMIC, 8], pl.DT_INT32]


def row_tile(address=0):
    return pl.make_tile(pl.TileType(shape=[1, 8], dtype=pl.DT_INT32), addr=address)


def row_slots(address, mutex_ids):
    return pl.make_tile_group(
        type=pl.TileType(shape=[1, 8], dtype=pl.DT_INT32), addrs=address, mutex_ids=mutex_ids
    )


def order(first, then, event=0):
    pl.system.sync_src(set_pipe=first, wait_pipe=then, event_id=event)
    pl.system.sync_dst(set_pipe=first, wait_pipe=then, event_id=event)


def copy_row(rows, to, source, add=0):
    """Through UB, and ordered before the next load."""
    tile = row_tile()
    pl.load(tile, rows, [source, 0])
    order(Pipe.MTE2, Pipe.V)
    pl.add(tile, tile, add)
    order(Pipe.V, Pipe.MTE3)
    pl.store(rows, tile, [to, 0])
    order(Pipe.MTE3, Pipe.MTE2)
