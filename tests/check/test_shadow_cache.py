"""The cache before a buffer's shadow, against the shadow alone, which `--notes` leaves it to."""

import random

import numpy as np

import pypto_pro.language as pl
from support.checking import MTE2, MTE3, Floats, Integers, V, findings_of, order

LOAD, COMPUTE, STORE, READ, NO_MORE = range(5)
ROWS, COLUMNS, STEPS = 8, 256, 40


@pl.jit
def perform(program: Integers, x: Floats, out: Floats):
    """Each step takes a box of one tile, and then sets the flags that its last number has bits for."""
    with pl.section_vector():
        whole = pl.make_tile(pl.TileType([ROWS, COLUMNS], pl.DT_FP32), addr=0)
        pl.expands(whole, 0.0)
        pl.system.bar_all()
        for step in pl.range(program.shape[0]):
            kind, row, column = program[step, 0], program[step, 1], program[step, 2]
            box = whole[row : row + program[step, 3], column : column + program[step, 4]]
            if kind == LOAD:
                pl.load(box, x, [step, 0])
            elif kind == COMPUTE:
                pl.add(box, box, 1.0)
            elif kind == STORE:
                pl.store(out, box, [ROWS * step, 0])
            elif kind == READ:
                out[ROWS * step, 0] = whole[row, column]
            flags = program[step, 5]
            if flags & 1:
                order(MTE2, V)
            if flags & 2:
                order(V, MTE3)
            if flags & 4:
                order(MTE3, MTE2)
            if flags & 8:
                pl.system.bar_all()


def test_random_boxes_race_on_the_same_lines():
    rng, racy = random.Random(0), 0
    x = np.arange((STEPS + ROWS) * COLUMNS, dtype=np.float32).reshape(-1, COLUMNS)

    def box():
        row, column = rng.randrange(ROWS), 64 * rng.randrange(4)
        return row, column, rng.randint(1, ROWS - row), rng.randrange(64, COLUMNS - column + 1, 64)

    for _ in range(150):
        boxes = [box() for _ in range(rng.choice([3, 6, 30]))]
        lapses = rng.choice([0.03, 0.1])
        program = [
            (
                rng.choices(range(NO_MORE), [5, 5, 5, 1])[0],
                *rng.choice(boxes),
                rng.randrange(8) if rng.random() < lapses else 8,
            )
            for _ in range(STEPS)
        ]

        def races(**options):
            out = np.zeros((ROWS * STEPS, COLUMNS), np.float32)
            found = findings_of(perform, np.int32(program), x, out, **options)  # noqa: B023
            return {(one.message, one.count) for one in found if one.code == "pipe-race"}

        assert races() == races(notes=True), program
        racy += bool(races())
    assert 30 < racy < 120
