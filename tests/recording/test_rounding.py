import numpy as np
import pytest

import pypto_pro
from support.recording import Chain, Program, on_rows

RANDOM = np.random.default_rng(0)


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("kind", ["tile", "register", "simt"])
def test_the_shares_are_what_widening_each_line_takes_away(kind, seed, tmp_path, engine):
    chain = Chain(kind, seed)
    program, out = Program(tmp_path, chain.text()), np.zeros_like(chain.x)
    ranking = program.record(chain.x, out, cores=2).rounding(out)
    steps = set(range(len(chain.steps)))
    np.testing.assert_array_equal(out, chain.exact(steps))
    errors = {step: np.square(chain.exact(steps - {step}) - chain.exact()).sum() for step in (None, *steps)}
    gains = {program.line(f"# step {step}"): errors[None] - errors[step] for step in steps}
    shares = {each.line: each.share for each in ranking}
    assert list(shares.values()) == sorted(shares.values(), reverse=True)
    assert sum(shares.values()) == pytest.approx(1) and {each.file for each in ranking} == {
        program.module.__file__
    }
    for line, gain in gains.items():
        assert shares.get(line, 0) == pytest.approx(gain / sum(gains.values()), abs=0.1), str(ranking)
    worst = next(step for step in steps if program.line(f"# step {step}") == ranking[0].line)
    assert ranking._without_worst.squares == pytest.approx(errors[worst], rel=0.01)


PRODUCT = """
    @pl.jit
    def kernel(x: Halves, y: Halves, out: Halves):
        with pl.section_cube():
            a, b = tile([32, 32], F16, 0, pl.MemorySpace.Mat), tile([32, 32], F16, 1, pl.MemorySpace.Mat)
            left, right = tile([32, 32], F16, 2, pl.MemorySpace.Left), tile([32, 32], F16, 3, pl.MemorySpace.Right)
            sums = tile([32, 32], F32, 4, pl.MemorySpace.Acc)
            pl.load(a, x, [0, 0])
            pl.load(b, y, [0, 0])
            pl.move(left, a)
            pl.move(right, b)
            pl.matmul(sums, left, right)
            pl.store(out, sums, [0, 0])
"""


def test_a_converting_store_is_a_line_that_rounds(tmp_path, engine):
    x, y, out = RANDOM.standard_normal((3, 32, 32)).astype(np.float16)
    program = Program(tmp_path, PRODUCT)
    store, product = program.record(x, y, out).rounding(out)
    exact = x.astype(np.float64) @ y
    assert (store.line, product.line) == (program.line("pl.store"), program.line("pl.matmul"))
    assert store.error == pytest.approx(np.abs(exact.astype(np.float16) - exact).max(), rel=0.01)
    assert product.error == pytest.approx(
        np.abs(np.cumsum(x.astype(np.float32)[:, :, None] * y, 1)[:, -1] - exact).max()
    )


def test_the_line_that_rounds_is_blamed_and_not_the_subtraction(tmp_path, engine):
    body = "pl.adds(b, a, 1000.0)\npl.subs(b, b, 1000.0)"
    program, x = Program(tmp_path, on_rows(body)), RANDOM.random((2, 64), np.float32)
    out = np.zeros_like(x)
    assert [(each.line, each.share) for each in program.record(x, out).rounding(out)] == [
        (program.line("adds"), 1)
    ]


CAST = "pl.cast({}, {}, mode=pl.RoundMode.CAST_RINT)"


def test_double_rounding_is_named_on_the_first_cast(tmp_path, engine):
    body = f"{CAST.format('c', 'a')}\n{CAST.format('b', 'c')}"
    program = Program(tmp_path, on_rows(body, "Floats, Codes", ("F32", "pl.DT_INT8", "F16")))
    x, out = RANDOM.uniform(-120, 120, (64, 64)).astype(np.float32), np.zeros((64, 64), np.int8)
    run = program.record(x, out)
    (first,) = ranking = run.rounding(out)
    wrong = (out != np.rint(x)).sum()
    assert first.line == program.line("cast(c") and wrong > 0
    assert first.notes[0].startswith("double rounding") and f" {wrong} of its results" in first.notes[0]
    assert "in FP32, the others would leave no error" in str(ranking)
    assert run.compare(out, np.rint(x.astype(np.float64))) and run.compare(out, x.astype(np.float64))
    assert not run.compare(out, np.floor(x.astype(np.float64)))


@pytest.mark.parametrize(
    ("body", "kinds", "tiles", "value", "note"),
    [
        (CAST.format("b", "a"), "Halves, Codes", ("F16", "pl.DT_INT8"), 300, "overflow: 1 "),
        (
            "pl.expands(c, 1.0)\npl.quant(b, a, c)",
            "Floats, Codes",
            ("F32", "pl.DT_INT8", "F32"),
            300,
            "saturation: 1 ",
        ),
        ("pl.mul(b, a, a)\npl.sqrt(b, b)", "Halves, Halves", ("F16", "F16"), 300, "overflow: 1 "),
        (
            "pl.exp(b, a)\npl.muls(b, b, 1e30)",
            "Floats, Floats",
            ("F32", "F32"),
            -95,
            "flushed subnormals: 1 ",
        ),
    ],
)
def test_losses_of_range_are_named_where_they_matter(body, kinds, tiles, value, note, tmp_path, engine):
    dtypes = {"Halves": np.float16, "Floats": np.float32, "Codes": np.int8}
    x, out = (np.zeros((2, 64), dtypes[kind]) for kind in kinds.split(", "))
    x[0], x[1, 0] = value / 64, value
    x[1, 1:] = 1 if value > 0 else -np.inf
    program = Program(tmp_path, on_rows(body, kinds, tiles))
    run = program.record(x, out)
    worst = run.rounding(out[1])[0]
    assert worst.line == program.line(
        body.removeprefix("pl.expands(c, 1.0)\n").splitlines()[0]
    ) and worst.notes[0].startswith(note)
    assert not any(each.notes for each in run.rounding(out[0]))


MERGED = """
    @pl.vector_function
    def narrow(b, a):
        every = vf.create_mask()
        even, odd = vf.load_align(a, 0, dist=pl.LoadDist.DINTLV_B32)
        low = vf.astype(even, every, dtype=F16, layout=pl.CastLayout.ZERO)
        high = vf.astype(vf.muls(odd, 2.0, every), every, dtype=F16, layout=pl.CastLayout.ONE)
        halves = vf.create_mask(dtype=F16)
        vf.store_align(b, vf.or_(low, high, halves), halves)
"""


def test_rounding_is_followed_through_the_or_that_merges_two_casts(tmp_path, engine):
    program = Program(tmp_path, on_rows("narrow(b, a)", "Floats, Halves", ("F32", "F16"), 128, MERGED))
    x, out = RANDOM.uniform(1, 2, (32, 128)).astype(np.float32), np.zeros((32, 128), np.float16)
    run = program.record(x, out)
    high, low = run.rounding(out)
    assert (high.line, low.line) == (program.line("high = "), program.line("low = "))
    assert high.share == pytest.approx(0.8, abs=0.03)
    assert run.why(out, (3, 5)).inputs == {"x": {(3, 5)}}


def test_rounding_crosses_launches(tmp_path, engine):
    narrow = Program(tmp_path, on_rows(CAST.format("b", "a"), "Floats, Halves", ("F32", "F16")))
    widen = Program(tmp_path, on_rows("pl.cast(b, a)\npl.muls(b, b, 3.0)", "Halves, Floats", ("F16", "F32")))
    x, halves, out = (
        RANDOM.random((2, 64), np.float32),
        np.zeros((2, 64), np.float16),
        np.zeros((2, 64), np.float32),
    )
    with pypto_pro.recording() as run:
        narrow.module.kernel(x, halves)
        widen.module.kernel(halves, out)
    assert [(each.file, each.line) for each in run.rounding(out)] == [
        (narrow.module.__file__, narrow.line("pl.cast"))
    ]
    assert run.compare(out, x.astype(np.float64) * 3).explained


SOME_THREADS = """
    @pl.vector_function(mode="simt", max_threads=64)
    def square(b, a):
        t = pl.simt.linear_thread_idx()
        value = a[0, t]
        if t % 8 == 0:
            value = pl.simt.cast(value * value, F16)
        b[0, t] = value
"""


def test_threads_that_skip_a_line_lose_nothing_there(tmp_path, engine):
    x, out = np.full((2, 1, 64), 300, np.float16)
    text = on_rows("square[64](b, a)", "Halves, Halves", ("F16", "F16"), before=SOME_THREADS)
    (line,) = Program(tmp_path, text).record(x, out).rounding(out)
    assert np.isinf(out).sum() == 8 and [note for note in line.notes if " 8 " in note and "overflow" in note]
