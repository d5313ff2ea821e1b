"""Kernels that are synchronised by hand, as well as an author would. Each launch checks its own result."""

import numpy as np

import pypto_pro.language as pl
from pypto_pro.language import Vf as vf

S, V, M, MTE1, MTE2, MTE3, FIX = (
    pl.PipeType[name] for name in ["S", "V", "M", "MTE1", "MTE2", "MTE3", "FIX"]
)
Space = pl.MemorySpace
Floats = pl.Tensor[[pl.DYNAMIC, 1024], pl.DT_FP32]
Halves = pl.Tensor[[pl.DYNAMIC, 64], pl.DT_FP16]
Sums = pl.Tensor[[pl.DYNAMIC, 64], pl.DT_FP32]
Fixed = pl.Tensor[[pl.STATIC, 64], pl.DT_FP32]
ROWS = pl.TileType([4, 1024], pl.DT_FP32)
BYTES = 4 * 1024 * 4


def sync_set(first, then, event=0):
    pl.system.sync_src(set_pipe=first, wait_pipe=then, event_id=event)


def sync_wait(first, then, event=0):
    pl.system.sync_dst(set_pipe=first, wait_pipe=then, event_id=event)


def sync_now(first, then):
    sync_set(first, then, 7)
    sync_wait(first, then, 7)


def slots(kind, address, depth):
    return pl.make_tile_group(type=kind, addrs=address, depth=depth)


def squares_through(depth):
    @pl.jit(auto_mutex=False)
    def squares(x: Floats, out: Floats):
        with pl.section_vector():
            inputs, results = slots(ROWS, 0, depth), slots(ROWS, depth * BYTES, depth)
            for slot in pl.range(depth):
                sync_set(V, MTE2, slot)
                sync_set(MTE3, V, slot)
            for i in pl.range(x.shape[0] // 4):
                rows, result = inputs.next(), results.next()
                sync_wait(V, MTE2, i % depth)
                pl.load(rows, x, [4 * i, 0])
                sync_now(MTE2, V)
                sync_wait(MTE3, V, i % depth)
                pl.mul(result, rows, rows)
                sync_set(V, MTE2, i % depth)
                sync_now(V, MTE3)
                pl.store(out, result, [4 * i, 0])
                sync_set(MTE3, V, i % depth)
            for slot in pl.range(depth):
                sync_wait(V, MTE2, slot)
                sync_wait(MTE3, V, slot)

    return squares


@pl.jit(auto_mutex=False)
def in_place(x: Floats, out: Floats):
    with pl.section_vector():
        ring = slots(ROWS, 0, 3)
        for slot in pl.range(3):
            sync_set(MTE3, MTE2, slot)
        for i in pl.range(x.shape[0] // 4):
            rows = ring.next()
            sync_wait(MTE3, MTE2, i % 3)
            pl.load(rows, x, [4 * i, 0])
            sync_now(MTE2, V)
            pl.mul(rows, rows, rows)
            sync_now(V, MTE3)
            pl.store(out, rows, [4 * i, 0])
            sync_set(MTE3, MTE2, i % 3)
        for slot in pl.range(3):
            sync_wait(MTE3, MTE2, slot)


@pl.jit(auto_mutex=False)
def product(a: Halves, b: Halves, out: Sums):
    with pl.section_cube():
        a_l1 = slots(pl.TileType([64, 64], pl.DT_FP16, Space.Mat), 0, 2)
        b_l1 = slots(pl.TileType([64, 64], pl.DT_FP16, Space.Mat), 0x8000, 2)
        left = slots(pl.TileType([64, 64], pl.DT_FP16, Space.Left), 0, 2)
        right = slots(pl.TileType([64, 64], pl.DT_FP16, Space.Right), 0, 2)
        total = pl.make_tile(pl.TileType([64, 64], pl.DT_FP32, Space.Acc), addr=0)
        for slot in pl.range(2):
            sync_set(MTE1, MTE2, slot)
            sync_set(M, MTE1, slot)
        sync_set(FIX, M)
        for row in pl.range(0, out.shape[0], 64):
            sync_wait(FIX, M)
            for k in pl.range(4):
                sync_wait(MTE1, MTE2, k % 2)
                pl.load(a_l1.next(), a, [4 * row + 64 * k, 0])
                pl.load(b_l1.next(), b, [64 * k, 0])
                sync_now(MTE2, MTE1)
                sync_wait(M, MTE1, k % 2)
                pl.move(left.next(), a_l1.current())
                pl.move(right.next(), b_l1.current())
                sync_set(MTE1, MTE2, k % 2)
                sync_now(MTE1, M)
                if k == 0:
                    pl.matmul(total, left.current(), right.current())
                else:
                    pl.matmul_acc(total, total, left.current(), right.current())
                sync_set(M, MTE1, k % 2)
            sync_now(M, FIX)
            pl.store(out, total, [row, 0])
            sync_set(FIX, M)
        sync_wait(FIX, M)
        for slot in pl.range(2):
            sync_wait(MTE1, MTE2, slot)
            sync_wait(M, MTE1, slot)


def locked(shape, address, mutex, dtype=pl.DT_FP32, space=Space.Vec):
    return pl.make_tile_group(type=pl.TileType(shape, dtype, space), addrs=address, mutex_ids=[mutex]).next()


@pl.jit
def through_a_workspace(x: Halves, work: Halves, out: Sums):
    """The sections take turns inside one loop, and the producer's comes second in the text."""
    for row in pl.range(0, x.shape[0], 64):
        with pl.section_cube():
            staged = locked([64, 64], 0, 0, pl.DT_FP16, Space.Mat)
            left = locked([64, 64], 0, 1, pl.DT_FP16, Space.Left)
            right = locked([64, 64], 0, 2, pl.DT_FP16, Space.Right)
            total = locked([64, 64], 0, 3, pl.DT_FP32, Space.Acc)
            pl.system.wait_cross_core(pipe=MTE2, event_id=0)
            pl.load(staged, work, [0, 0])
            if row + 64 < x.shape[0]:
                pl.system.set_cross_core(pipe=MTE2, event_id=1)
            pl.move(left, staged)
            pl.move(right, staged)
            pl.matmul(total, left, right)
            pl.store(out, total, [row, 0])
        with pl.section_vector():
            half = locked([32, 64], 0, 0, pl.DT_FP16)
            pl.load(half, x, [row + 32 * pl.get_subblock_idx(), 0])
            pl.add(half, half, half)
            if row > 0:
                pl.system.wait_cross_core(pipe=MTE3, event_id=1)
            pl.store(work, half, [32 * pl.get_subblock_idx(), 0])
            pl.system.set_cross_core(pipe=MTE3, event_id=0)


@pl.jit
def ring_of_blocks(rows: Sums):
    with pl.section_vector():
        row, core = locked([1, 64], 0, 0), pl.get_block_idx()
        for step in pl.range(4):
            pl.load(row, rows, [step % 2 * 4 + (core + 1) % 4, 0])
            pl.add(row, row, 1.0)
            pl.store(rows, row, [(step + 1) % 2 * 4 + core, 0])
            pl.system.sync_all(core_type=pl.SyncCoreType.AIV_ONLY)


@pl.jit
def between_vector_cores(x: Sums, work: Sums, out: Sums):
    with pl.section_cube():
        pass
    with pl.section_vector():
        row = locked([1, 64], 0, 0)
        if pl.get_subblock_idx() == 0:
            pl.system.set_cross_core(pipe=MTE3, event_id=0, sync_mode=pl.CrossCoreSyncMode.INTER_SUBBLOCK)
            pl.system.wait_cross_core(pipe=MTE2, event_id=0, sync_mode=pl.CrossCoreSyncMode.INTER_SUBBLOCK)
            pl.load(row, work, [0, 0])
            pl.store(out, row, [0, 0])
        else:
            pl.load(row, x, [0, 0])
            pl.store(work, row, [0, 0])
            pl.system.set_cross_core(pipe=MTE3, event_id=0, sync_mode=pl.CrossCoreSyncMode.INTER_SUBBLOCK)
            pl.system.wait_cross_core(pipe=MTE2, event_id=0, sync_mode=pl.CrossCoreSyncMode.INTER_SUBBLOCK)


@pl.jit
def turns_at_a_cache_line(out: Sums):
    with pl.section_cube():
        out[0, 0] = 1.0
        pl.system.dcci(out)
        pl.system.set_cross_core(pipe=S, event_id=0)
    with pl.section_vector():
        pl.system.wait_cross_core(pipe=S, event_id=0)
        if pl.get_subblock_idx() == 0:
            out[0, 1] = 2.0


@pl.jit
def flag_in_gm(x: Sums, work: Sums, flag: Sums, out: Sums):
    with pl.section_vector():
        row = locked([1, 64], 0, 0)
        if pl.get_block_idx() == 0:
            pl.load(row, x, [0, 0])
            pl.store(work, row, [0, 0])
            sync_now(MTE3, S)
            flag[0, 0] = 1.0
            pl.system.dcci(flag)
        else:
            while flag[0, 0] == 0:
                pl.system.dcci(flag)
            pl.load(row, work, [0, 0])
            pl.store(out, row, [0, 0])


def patches(clears_each_time):
    @pl.jit
    def patch(x: Halves, out: Sums):
        """The Cube core puts half a product on a background."""
        whole = pl.make_tile(pl.TileType([64, 64], pl.DT_FP32), addr=0)
        with pl.section_vector():
            for row in pl.range(0, x.shape[0], 64):
                if clears_each_time or row == 0:
                    pl.expands(whole, 7.0)
                    sync_now(V, MTE3)
                pl.system.set_cross_core(pipe=V, event_id=0)
                pl.system.wait_cross_core(pipe=MTE3, event_id=1)
                if pl.get_subblock_idx() == 0:
                    pl.store(out, whole, [row, 0])
                sync_now(MTE3, V)
        with pl.section_cube():
            staged = locked([64, 64], 0, 0, pl.DT_FP16, Space.Mat)
            left = locked([64, 64], 0, 1, pl.DT_FP16, Space.Left)
            right = locked([64, 64], 0, 2, pl.DT_FP16, Space.Right)
            total = locked([64, 64], 0, 3, pl.DT_FP32, Space.Acc)
            for row in pl.range(0, x.shape[0], 64):
                pl.load(staged, x, [row, 0])
                pl.move(left, staged)
                pl.move(right, staged)
                pl.set_validshape(total, [64, 64])
                pl.matmul(total, left, right)
                pl.set_validshape(total, [64, 32])
                pl.system.wait_cross_core(pipe=FIX, event_id=0)
                pl.move(whole, total)
                pl.system.set_cross_core(pipe=FIX, event_id=1)

    return patch


@pl.vector_function
def running_sum(rows):
    every = vf.create_mask()
    for i in pl.range(1, 8):
        above = vf.load_align(rows, (i - 1) * 64)
        vf.store_align(rows, vf.add(above, vf.load_align(rows, i * 64), every), every, i * 64)
        vf.mem_bar()


@pl.jit
def corner_of_sums(x: Sums, out: Sums):
    with pl.section_vector():
        rows = pl.make_tile(pl.TileType([8, 64], pl.DT_FP32), addr=0)
        pl.load(rows, x, [0, 0])
        sync_now(MTE2, V)
        running_sum(rows)
        sync_now(V, S)
        out[0, 0] = rows[7, 63]


@pl.vector_function(mode="simt", max_threads=64)
def add_up(x, parts, tickets, out, ticket):
    block, t = pl.simt.block_idx().x, pl.simt.linear_thread_idx()
    parts[block, t] = x[block, t] * 2
    pl.simt.syncthreads()
    if t == 0:
        pl.simt.threadfence()
        ticket[0, 0] = pl.simt.atomic_add(tickets[0, 0], 1.0)
    pl.simt.syncthreads()
    if ticket[0, 0] == 2:
        out[0, t] = parts[0, t] + parts[1, t] + parts[2, t]


@pl.jit
def last_block_adds_up(x: Fixed, parts: Fixed, tickets: Fixed, out: Fixed):
    with pl.section_vector():
        add_up[64](x, parts, tickets, out, locked([1, 8], 0, 0))


@pl.vector_function(mode="simt", max_threads=64)
def count_under_a_lock(state):
    if pl.simt.lane_id() == 0:
        while pl.simt.atomic_cas(state[0, 0], 0.0, 1.0) != 0:
            pass
        state[0, 1] += 1.0
        pl.simt.threadfence()
        pl.simt.atomic_exch(state[0, 0], 0.0)


@pl.jit
def warps_take_turns(state: Fixed):
    with pl.section_vector():
        count_under_a_lock[64](state)


def numbers(rows, columns, dtype=np.float32):
    return np.random.default_rng(rows).integers(-3, 4, (rows, columns)).astype(dtype)


def zeros(rows, dtype=np.float32):
    return np.zeros((rows, 64), dtype)


def main():
    results = []
    x = numbers(96, 1024)
    for kernel in (squares_through(2), in_place):
        out = np.zeros_like(x)
        kernel(x, out)
        results.append((out, x * x))

    a, b, out = numbers(768, 64, np.float16), numbers(256, 64, np.float16), zeros(192)
    product(a, b, out)
    results.append((out, np.einsum("rkij,kjl->ril", a.reshape(3, 4, 64, 64), b.reshape(4, 64, 64))))

    out = zeros(256)
    through_a_workspace(b, zeros(64, np.float16), out)
    results.append((out, 4 * b.reshape(4, 64, 64) @ b.reshape(4, 64, 64)))

    x = numbers(8, 64)
    rows = x.copy()
    ring_of_blocks[None, 4](rows)
    results.append((rows[:4], x[:4] + 4))

    out = zeros(1)
    between_vector_cores(x, zeros(1), out)
    results.append((out, x[0]))

    out = zeros(1)
    turns_at_a_cache_line(out)
    results.append((out[0, :2], np.array([1, 2])))

    out = zeros(1)
    flag_in_gm[None, 2](x, zeros(1), zeros(1), out)
    results.append((out, x[0]))

    out = zeros(1)
    corner_of_sums(x, out)
    results.append((out[0, 0], x[:, 63].sum()))

    out = zeros(1)
    last_block_adds_up[None, 3](x, zeros(3), zeros(1), out)
    results.append((out, 2 * x[:3].sum(axis=0)))

    out = zeros(1)
    warps_take_turns[None, 3](out)
    results.append((out[0, :2], np.array([0, 6])))

    for kernel in map(patches, (False, True)):
        out, squares = zeros(256), b.reshape(4, 64, 64) @ b.reshape(4, 64, 64)
        kernel(b, out)
        results.append((out, np.where(np.arange(64) < 32, squares, 7)))

    for got, expected in results:
        np.testing.assert_array_equal(got.ravel(), expected.ravel())


if __name__ == "__main__":
    main()
