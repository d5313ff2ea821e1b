"""Random programs of transfers, flags, barriers and locks on two cores, against a graph of their order."""

import itertools
import random

import numpy as np

import pypto_pro
import pypto_pro.language as pl
from support.checking import MTE2, MTE3, ROW, Floats, Integers, V, order

LOAD, COMPUTE, STORE, FLAG, LOCK, BAR_MTE2, BAR_MTE3, BAR_ALL, SYNC_ALL = range(9)
PIPES = (MTE2, V, MTE3)  # of LOAD, COMPUTE and STORE
CORES, TILES, ROWS, STEPS = 2, 3, 8, 16


def flag_to(first, then, wanted):
    if pl.constexpr(first != then):  # noqa: SIM102
        if wanted:
            order(PIPES[first], PIPES[then])


def flag_from(first, wanted, then):
    flag_to(first, 0, wanted and then == 0)
    flag_to(first, 1, wanted and then == 1)
    flag_to(first, 2, wanted and then == 2)


def lock(pipe, wanted, mutex):
    if wanted:
        pl.system.mutex_lock(pipe=pipe, mutex_id=mutex)
        pl.system.mutex_unlock(pipe=pipe, mutex_id=mutex)


@pl.jit(auto_mutex=False)
def perform(program: Integers, x: Floats):
    with pl.section_vector():
        tiles = pl.make_tile_group(type=ROW, addrs=0, mutex_ids=[0, 1, 2])
        for i in pl.range(TILES):
            pl.expands(tiles[i], i + 10 * pl.get_block_idx())
        pl.system.bar_all()
        for step in pl.range(STEPS * pl.get_block_idx(), STEPS * pl.get_block_idx() + STEPS):
            kind, a, b = program[step, 0], program[step, 1], program[step, 2]
            if kind == LOAD:
                pl.load(tiles[a], x, [b, 0])
            elif kind == COMPUTE:
                pl.add(tiles[a], tiles[b], 0.37 * (step + 1))
            elif kind == STORE:
                pl.store(x, tiles[a], [b, 0])
            elif kind == BAR_MTE2:
                pl.system.bar_mte2()
            elif kind == BAR_MTE3:
                pl.system.bar_mte3()
            elif kind == BAR_ALL:
                pl.system.bar_all()
            elif kind == SYNC_ALL:
                pl.system.sync_all(core_type=pl.SyncCoreType.AIV_ONLY)
            flag_from(0, kind == FLAG and a == 0, b)
            flag_from(1, kind == FLAG and a == 1, b)
            flag_from(2, kind == FLAG and a == 2, b)
            lock(MTE2, kind == LOCK and a == 0, b)
            lock(V, kind == LOCK and a == 1, b)
            lock(MTE3, kind == LOCK and a == 2, b)


def random_program(rng):
    def step():
        kind = rng.choices(range(8), [2, 2, 2, 12, 6, 1, 1, 3])[0]
        if kind == FLAG:
            return kind, *rng.sample(range(3), 2)
        return kind, rng.randrange(3), rng.randrange({COMPUTE: TILES, LOCK: 2}.get(kind, ROWS))

    steps = [[step() for _ in range(STEPS)] for _ in range(CORES)]
    if rng.random() < 0.5:
        for own in steps:
            own[rng.randrange(STEPS)] = SYNC_ALL, 0, 0
    return steps


def unordered_conflicts(program):
    """For each pair of conflicting accesses without an order, whether both are writes of one kind of transfer."""
    accesses = []  # core, step, pipe, what is read, what is written, and the accesses that have ended before
    before_sync, after_sync = set(), set()
    for core, steps in enumerate(program):
        ended, issued, unlocked, synced = [set(), set(), set()], [set(), set(), set()], {}, False
        for number, (kind, a, b) in enumerate(steps):
            if kind <= STORE:
                read, written = [(b, (core, a)), ((core, b), (core, a)), ((core, a), b)][kind]
                before = ended[kind] | (issued[kind] if kind == COMPUTE else set())
                accesses.append(((core, number), kind, read, written, before))
                issued[kind].add((core, number))
                (after_sync if synced else before_sync).add((core, number))
            elif kind == FLAG:
                ended[b] = ended[b] | ended[a] | issued[a]
            elif kind == LOCK:
                pipe, released = unlocked.get(b, (a, set()))
                ended[a] = ended[a] | (released if pipe != a else set())
                unlocked[b] = a, ended[a] | issued[a]
            elif kind in (BAR_MTE2, BAR_MTE3):
                pipe = LOAD if kind == BAR_MTE2 else STORE
                ended[pipe] = ended[pipe] | issued[pipe]
            else:
                ended = [set().union(*issued)] * 3
                synced |= kind == SYNC_ALL
    for (one, pipe, read, written, _), (other, other_pipe, reads, writes, before) in itertools.combinations(
        accesses, 2
    ):
        is_synced = {one, other} & before_sync and {one, other} & after_sync
        if (written in (reads, writes) or writes == read) and one not in before and not is_synced:
            yield pipe == other_pipe


def run(program):
    x = np.arange(ROWS * 64, dtype=np.float32).reshape(ROWS, 64)
    perform[None, CORES](np.array(program, np.int32).reshape(-1, 3), x)
    return x.tobytes()


def test_races_are_reported_exactly_where_the_graph_has_no_order():
    rng, racy, correct = random.Random(0), 0, 0
    for _ in range(600):
        program = random_program(rng)
        conflicts = list(unordered_conflicts(program))
        with pypto_pro.checking() as report:
            result = run(program)
        races = [finding for finding in report.findings if finding.code.endswith("-race")]
        if not conflicts:
            assert not races, program
            with pypto_pro.schedule(correct):
                assert run(program) == result, program
            correct += 1
        # Whether two overwrites matter depends on their values.
        elif not any(conflicts):
            assert any(race.severity == "error" for race in races), program
            racy += 1
    assert min(racy, correct) > 100
