"""Seeded schedules: a race shows in the numbers, and a correct kernel does not change."""

import numpy as np
import pytest

import pypto_pro
import pypto_pro.language as pl
from support.checking import MTE2, MTE3, ROW, Floats, V, order, random, slots, tile, zeros

SEEDS = range(12)


def pipes(cured):
    @pl.jit(auto_mutex=False)
    def kernel(x: Floats, out: Floats):
        with pl.section_vector():
            row = pl.make_tile(ROW, addr=0)
            for i in pl.range(8):
                pl.load(row, x, [i, 0])
                order(MTE2, V)
                pl.add(row, row, row)
                order(V, MTE3)
                pl.store(out, row, [i, 0])
                if cured:
                    order(MTE3, MTE2)

    return kernel[None, 1]


def transfers(cured):
    @pl.jit(auto_mutex=False)
    def kernel(x: Floats, out: Floats):
        with pl.section_vector():
            rows = slots(0, [0, 1], [8, 64])
            pl.expands(rows[0], 0.0)
            pl.load(rows[1], x, [0, 0])
            order(MTE2, V)
            pl.add(rows[1], rows[1], rows[1])
            order(V, MTE3)
            pl.store(out, rows[0], [0, 0])
            if cured:
                pl.system.bar_mte3()
            pl.store(out, rows[1], [0, 0])

    return kernel[None, 1]


def cores(cured):
    @pl.jit
    def kernel(x: Floats, out: Floats):
        with pl.section_vector():
            row, core = tile(0, 0), pl.get_block_idx()
            pl.load(row, x, [core, 0])
            pl.add(row, row, row)
            pl.store(x, row, [core, 0])
            if cured:
                pl.system.sync_all(core_type=pl.SyncCoreType.AIV_ONLY)
            pl.load(row, x, [(core + 1) % 8, 0])
            pl.store(out, row, [(core + 1) % 8, 0])

    return kernel[None, 8]


def warps(cured):
    @pl.vector_function(mode="simt", max_threads=512)
    def body(shared, x, out):
        i = pl.simt.thread_idx().x
        shared[i // 64, i % 64] = x[i // 64, i % 64] * 2
        if cured:
            pl.simt.syncthreads()
        out[7 - i // 64, i % 64] = shared[7 - i // 64, i % 64]

    @pl.jit
    def kernel(x: Floats, out: Floats):
        with pl.section_vector():
            body[512](tile(0, 0, [8, 64]), x, out)

    return kernel[None, 1]


def result(launch, seed):
    out = zeros(8, 64)
    with pypto_pro.schedule(seed):
        launch(random(8, 64), out)
    return out.tobytes()


@pytest.mark.parametrize("make", [pipes, transfers, cores, warps])
def test_a_race_gives_other_numbers_for_other_seeds_and_the_same_for_one(make):
    launch = make(cured=False)
    results = [result(launch, seed) for seed in SEEDS]
    assert len(set(results)) > 1
    assert results == [result(launch, seed) for seed in SEEDS]


@pytest.mark.parametrize("make", [pipes, transfers, cores, warps])
def test_a_correct_kernel_gives_the_same_bits_and_stays_silent(make):
    launch = make(cured=True)
    with pypto_pro.checking() as report:
        assert {result(launch, seed) for seed in SEEDS} == {(random(8, 64) * np.float32(2)).tobytes()}
    assert not report.findings, str(report)


@pytest.mark.parametrize("make", [pipes, transfers, cores, warps])
def test_a_race_is_reported_under_every_seed(make):
    launch = make(cured=False)
    for seed in SEEDS:
        with pypto_pro.checking() as report:
            result(launch, seed)
        assert any(finding.code.endswith("-race") for finding in report.errors)
