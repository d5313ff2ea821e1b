"""Threads that repeat an earlier call, or an earlier phase between barriers, cost less and hide nothing."""

import random as randomness

import numpy as np
import pytest

import pypto_pro.language as pl
from support.checking import (
    MTE2,
    MTE3,
    ROW,
    Floats,
    Integers,
    V,
    effort_of,
    findings_of,
    finds,
    order,
    random,
    tile,
    zeros,
)

threads = pl.vector_function(mode="simt", max_threads=64)
LAST = 3
TRIPS = 24


@threads
def mirror(dst, src):
    i = pl.simt.thread_idx().x
    dst[0, 63 - i] = src[0, i]


def test_more_calls_take_no_more_observing(engine):
    @pl.jit
    def kernel(x: pl.Tensor[[pl.DYNAMIC, 64], pl.DT_FP32], out: pl.Tensor[[pl.DYNAMIC, 64], pl.DT_FP32]):
        with pl.section_vector():
            src, dst = tile(0, 0), tile(256, 1)
            for i in pl.range(x.shape[0]):
                pl.load(src, x, [i, 0])
                mirror[64](dst, src)
                pl.store(out, dst, [i, 0])

    x, out = random(16, 64), zeros(16, 64)
    assert effort_of(kernel, x, out).observed_calls == 1
    np.testing.assert_array_equal(out, x[:, ::-1])


@finds("pipe-race")
def test_a_race_of_the_last_call(cured):
    @threads
    def copy(dst, src):
        i = pl.simt.thread_idx().x
        dst[0, i] = src[0, i]  # here

    @pl.jit
    def kernel(x: Floats, out: Floats):
        with pl.section_vector():
            src, dst = tile(0, 0), pl.make_tile(ROW, addr=256)
            for i in pl.range(LAST + 1):
                pl.load(src, x, [i, 0])
                copy[64](dst, src)
                if cured or i < LAST:
                    order(V, MTE3)
                pl.store(out, dst, [i, 0])  # here
                order(MTE3, V)

    kernel(random(LAST + 1, 64), zeros(LAST + 1, 64))


@finds("uninitialized", "warning", match="stale data")
def test_garbage_in_the_last_call(cured):
    @threads
    def copy(dst, src):
        i = pl.simt.thread_idx().x
        dst[0, i] = src[0, i]

    @pl.jit
    def kernel(x: Floats, out: Floats):
        with pl.section_vector():
            src, dst = tile(0, 0), tile(256, 1)
            for i in pl.range(LAST + 1):
                pl.set_validshape(src, [1, 64 if cured or i < LAST else 40])
                pl.load(src, x, [i, 0])  # here
                pl.set_validshape(src, [1, 64])
                copy[64](dst, src)
                pl.store(out, dst, [i, 0])  # here

    kernel(random(LAST + 1, 64), zeros(LAST + 1, 64))


@threads
def index_from_data(dst, src, trip):
    i = pl.simt.thread_idx().x
    dst[0, i + src[0, i]] = i


@threads
def index_from_a_branch(dst, src, trip):
    i, shift = pl.simt.thread_idx().x, 0
    if src[0, i] != 0:
        shift = 1
    dst[0, i + shift] = i


@threads
def index_from_a_loop(dst, src, trip):
    i, shift = pl.simt.thread_idx().x, 0
    for _ in pl.range(1):
        if src[0, i] == 0:
            break
        shift = 1
    dst[0, i + shift] = i


@threads
def index_from_a_vote(dst, src, trip):
    i = pl.simt.thread_idx().x
    dst[0, i // (1 + pl.simt.warp_any(src[0, i]))] = i


@threads
def store_behind_a_return(dst, src, trip):
    i = pl.simt.thread_idx().x
    if src[0, 0] == 0:
        return
    dst[0, 0] = i


@threads
def divisor_from_data(dst, src, trip):
    i = pl.simt.thread_idx().x
    dst[0, i] = 6 // (1 - src[0, i])


@threads
def values_that_are_equal_until_then(dst, src, trip):
    dst[0, 0] = src[0, pl.simt.thread_idx().x]


@threads
def index_from_a_scalar(dst, src, trip):
    i = pl.simt.thread_idx().x
    dst[0, i // (1 + trip // LAST)] = i


@threads
def index_from_the_block(dst, src, trip):
    i = pl.simt.thread_idx().x
    dst[0, i // (1 + pl.simt.block_idx().x // LAST)] = i


@pytest.mark.parametrize(
    ("body", "code"),
    [
        (index_from_data, "thread-race"),
        (index_from_a_branch, "thread-race"),
        (index_from_a_loop, "thread-race"),
        (index_from_a_vote, "thread-race"),
        (store_behind_a_return, "thread-race"),
        (divisor_from_data, "division-by-zero"),
        (values_that_are_equal_until_then, "thread-race"),
        (index_from_a_scalar, "thread-race"),
        (index_from_the_block, "thread-race"),
    ],
)
def test_a_mistake_that_only_the_last_block_makes(body, code):
    @pl.jit
    def kernel(x: Integers):
        with pl.section_vector():
            src, dst = tile(0, 0, dtype=pl.DT_INT32), tile(256, 1, dtype=pl.DT_INT32)
            pl.load(src, x, [pl.get_block_idx(), 0])
            body[64](dst, src, pl.get_block_idx())

    x = zeros(LAST + 1, 64, dtype=np.int32)
    x[LAST, 0] = 1
    assert not findings_of(kernel[None, LAST], x)
    assert [found.code for found in findings_of(kernel[None, LAST + 1], x)] == [code]


@threads
def exchange(shared, x, plan, out):
    """In each trip, `plan` moves the reads, and may add a store to their phase."""
    i = pl.simt.thread_idx().x
    for trip in pl.range(plan.shape[0]):
        shared[0, i] = x[0, i] + pl.simt.cast(trip, pl.DT_FP32)
        pl.simt.syncthreads()
        out[trip, i] = shared[0, i ^ plan[trip, 0]]
        if i == plan[trip, 1]:
            shared[0, plan[trip, 2]] = -1.0
        pl.simt.syncthreads()


@pl.jit
def exchanges(x: Floats, plan: Integers, out: Floats):
    with pl.section_vector():
        exchange[64](pl.make_tile(ROW, addr=0), x, plan, out)


def plain_plan(trips):
    return np.tile(np.int32([1, -1, 0]), (trips, 1))


def test_more_trips_take_no_more_comparing():
    few, many = (effort_of(exchanges, random(1, 64), plain_plan(n), zeros(n, 64)) for n in (TRIPS, 4 * TRIPS))
    assert 0 < few.thread_visits == many.thread_visits


def test_a_late_trip_races_exactly_where_a_store_meets_the_read_of_another_thread():
    rng = randomness.Random(0)
    for _ in range(60):
        plan = plain_plan(TRIPS)
        plan[:, 0] = rng.choices([0, 1, 32], k=TRIPS)
        for trip in rng.sample(range(TRIPS // 2, TRIPS), 2):
            thread = rng.choice([3, 40])
            plan[trip, 1:] = thread, thread ^ rng.choice([plan[trip, 0], plan[trip, 0], 0, 32])
        races = any(thread >= 0 and element ^ flip != thread for flip, thread, element in plan)
        found = findings_of(exchanges, random(1, 64), plan, zeros(TRIPS, 64))
        assert {one.code for one in found} == ({"thread-race"} if races else set()), plan


@finds("pipe-race")
def test_a_load_after_threads_whose_last_phases_repeat(cured):
    @threads
    def rotate(shared, out):
        i = pl.simt.thread_idx().x
        for trip in pl.range(TRIPS):
            out[trip, i] = shared[0, i ^ 1]  # here
            pl.simt.syncthreads()

    @pl.jit
    def kernel(x: Floats, out: Floats):
        with pl.section_vector():
            shared = pl.make_tile(ROW, addr=0)
            pl.expands(shared, 1.0)
            order(V, MTE2)
            rotate[64](shared, out)
            if cured:
                order(V, MTE2)
            pl.load(shared, x, [0, 0])  # here

    kernel(random(1, 64), zeros(TRIPS, 64))
