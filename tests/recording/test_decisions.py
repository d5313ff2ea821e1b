"""Comparisons and indices that rounding has changed."""

import textwrap

import numpy as np
import pytest

import pypto_pro
from support.recording import Program, on_rows

# Times 1.375, one of these rounds down to 2.
NEAR_TWO = (1 + np.arange(1024) / 1024).reshape(8, 128).astype(np.float16)
SCALED = NEAR_TWO.astype(np.float64) * 1.375

STEP = """
    @pl.vector_function
    def step(b, a):
        every = vf.create_mask(dtype=F16)
        above = vf.gt(vf.muls(vf.load_align(a), 1.375, every), 2.0, every)
        vf.store_align(b, vf.select(vf.full(5.0, dtype=F16), vf.full(7.0, dtype=F16), above), every)
"""


@pytest.fixture
def stepped(tmp_path):
    return Program(tmp_path, on_rows("step(b, a)", "Halves, Halves", ("F16", "F16"), 128, STEP))


def test_a_changed_choice_is_judged_by_the_exact_one(stepped, engine):
    out, expected = np.zeros_like(NEAR_TWO), np.where(SCALED > 2, 5.0, 7.0)
    run = stepped.record(NEAR_TWO, out)
    assert (out != expected).sum() == 1 and run.compare(out, expected).explained
    assert run.compare(out, expected + 20).unexplained.all()
    (line,) = run.rounding(out)
    assert (line.line, line.error) == (stepped.line("above ="), 2)


def test_the_exact_choice_reaches_the_next_launch(stepped, tmp_path, engine):
    triple = Program(tmp_path, on_rows("pl.muls(b, a, 3.0)", "Halves, Halves", ("F16", "F16"), 128))
    steps, out = np.zeros_like(NEAR_TWO), np.zeros_like(NEAR_TWO)
    with pypto_pro.recording() as run:
        stepped.module.kernel[None, 2](NEAR_TWO, steps)
        triple.module.kernel[None, 2](steps, out)
    expected = np.where(SCALED > 2, 15.0, 21.0)
    assert (out != expected).sum() == 1 and run.compare(out, expected).explained
    assert run.compare(out, expected + 20).unexplained.all()


def on_threads(body):
    """`body` has `value`, the scaled element of `x` at `row` and `t`."""
    return f"""
@pl.vector_function(mode="simt", max_threads=128)
def work(x, out):
    t = pl.simt.linear_thread_idx()
    for row in pl.range(8):
        value = pl.simt.cast(x[row, t] * pl.simt.cast(1.375, F16), F16)
{textwrap.indent(body, " " * 8)}

@pl.jit
def kernel(x: Halves, out: Integers):
    with pl.section_vector():
        work[128](x, out)
"""


def counts(bins):
    return np.bincount(bins.astype(int).ravel(), minlength=1024).reshape(8, 128)


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ("if value > 2.0:\n    out[row, t] = 1", (SCALED > 2).astype(int)),
        ("pl.simt.atomic_add(out[0, pl.simt.cast(value * 32.0, pl.DT_INT32)], 1)", counts(SCALED * 32)),
    ],
    ids=["guard", "index"],
)
def test_a_write_that_rounding_kept_away_is_explained(body, expected, tmp_path, engine):
    out = np.zeros((8, 128), np.int32)
    run = Program(tmp_path, on_threads(body)).record(NEAR_TWO, out)
    assert (out != expected).any() and run.compare(out, expected).explained
    assert run.compare(out, expected + 9).unexplained.all()


def test_a_reference_that_rounds_may_decide_in_its_own_way(stepped):
    out, expected = np.zeros_like(NEAR_TWO), np.where(SCALED > 2, 5.0, 7.0)
    run = stepped.record(NEAR_TWO, out)
    expected[out != expected] = 1
    assert not run.compare(out, expected).explained
    compared = run.compare(out, expected.astype(np.float16))
    assert compared.explained and "1 that differ could not be judged" in str(compared)


ENDLESS = """\
while pl.simt.cast(value + pl.simt.cast(2.0**-14, F16), F16) != value:
    out[row, t] += 1"""

GUARDED = """\
rest = pl.simt.cast(value - pl.simt.cast(2.0, F16), F16)
if rest != 0.0:
    out[row, t] = pl.simt.cast(rest / rest, pl.DT_INT32, mode=pl.RoundMode.CAST_RINT)
else:
    out[row, t] = 0"""


@pytest.mark.parametrize("body", [ENDLESS, GUARDED], ids=["endless", "guarded"])
def test_where_the_exact_path_cannot_be_taken_nothing_is_blamed(body, tmp_path):
    out = np.zeros((8, 128), np.int32)
    run = Program(tmp_path, on_threads(body)).record(NEAR_TWO, out)
    compared = run.compare(out, np.ones(out.shape) if body == GUARDED else out)
    assert compared.explained and ("could not be judged" in str(compared)) == (body == GUARDED)


ARGMAX = """
    @pl.vector_function(mode="simt", max_threads=256)
    def find(x, out):
        t = pl.simt.linear_thread_idx()
        peak, best = pl.simt.cast(0.0, F16), 0
        for row in pl.range(x.shape[0]):
            value = pl.simt.cast(x[row, t] + pl.simt.cast(100.0, F16), F16)
            if value > peak:
                peak, best = value, row
        out[0, t] = best

    @pl.jit
    def kernel(x: Halves, out: Integers):
        with pl.section_vector():
            find[256](x, out)
"""


def test_a_position_is_explained_only_by_the_exact_one(tmp_path, engine):
    x, out = np.random.default_rng(0).random((50, 256)).astype(np.float16), np.zeros((1, 256), np.int32)
    run, right = Program(tmp_path, ARGMAX).record(x, out), x.argmax(0, keepdims=True)
    assert (out != right).sum() > 50 and run.compare(out, right).explained
    wrong = x[:-5].argmax(0, keepdims=True)
    np.testing.assert_array_equal(run.compare(out, wrong).unexplained, (wrong != right) & (wrong != out))
