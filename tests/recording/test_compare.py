import ml_dtypes
import numpy as np
import pytest
import torch

from support import browser as browsers
from support.recording import Chain, Program, on_rows

RANDOM = np.random.default_rng(0)

STALLING_SUM = """
    @pl.jit
    def kernel(x: Halves, out: Halves):
        total, row = tile([1, 16], F16, 0), tile([1, 16], F16, 1)
        with pl.section_vector():
            pl.expands(total, 0.0)
            for i in pl.range(x.shape[0]):
                pl.load(row, x, [i, 0])
                pl.add(total, total, row)
            pl.store(out, total, [0, 0])
"""


def test_a_sum_that_stalls_is_explained_and_its_tolerance_passes(tmp_path, engine):
    x, out = np.full((1000, 16), 0.1, np.float16), np.zeros((1, 16), np.float16)
    exact = x.astype(np.float64).sum(0, keepdims=True)
    compared = Program(tmp_path, STALLING_SUM).record(x, out).compare(out, exact)
    assert np.abs(out / exact - 1).min() > 0.03 and compared.explained
    np.testing.assert_allclose(out, exact, compared.rtol, compared.atol)
    assert not np.allclose(out, exact, compared.rtol / 1.2, compared.atol / 1.2)


COMPENSATED = """
    @pl.jit
    def kernel(x: Floats, out: Floats):
        total, row, lost, new = tile([1, 64], F32, 0), tile([1, 64], F32, 1), tile([1, 64], F32, 2), tile([1, 64], F32, 3)
        with pl.section_vector():
            pl.expands(total, 0.0)
            pl.expands(lost, 0.0)
            for i in pl.range(x.shape[0]):
                pl.load(row, x, [i, 0])
                pl.sub(row, row, lost)
                pl.add(new, total, row)
                pl.sub(lost, new, total)
                pl.sub(lost, lost, row)
                pl.move(total, new)
            pl.store(out, total, [0, 0])
"""


def test_a_method_that_cancels_its_errors_gets_no_more_room(tmp_path, engine):
    x, out = RANDOM.random((500, 64), np.float32), np.zeros((1, 64), np.float32)
    run, exact = Program(tmp_path, COMPENSATED).record(x, out), x.astype(np.float64).sum(0, keepdims=True)
    assert run.compare(out, exact).explained
    assert run.compare(out, exact + 10 * np.abs(out - exact).max()).unexplained.all()


NORM = """
    @pl.vector_function
    def normalise(b, a):
        every = vf.create_mask()
        squares = vf.full(0.0)
        for at in pl.range(0, 2048, 64):
            value = vf.load_align(a, at)
            squares = vf.add(squares, vf.mul(value, value, vf.update_mask({count} - at)), every)
        mean = vf.muls(vf.full(vf.reduce_sum(squares, every), every), 1 / 2048, every)
        root = vf.sqrt(vf.adds(mean, {epsilon}, every), every)
        for at in pl.range(0, 2048, 64):
            vf.store_align(b + at, vf.div(vf.load_align(a, at), root, every), every)
"""


@pytest.mark.parametrize(
    ("count", "epsilon", "is_right"), [(2048, 1e-5, True), (2047, 1e-5, False), (2048, 1e-6, False)]
)
def test_small_mistakes_that_pass_a_tolerance_are_not_explained(count, epsilon, is_right, tmp_path, engine):
    x, out = RANDOM.uniform(0.5, 1.5, (2, 3, 2048)).astype(np.float32)
    text = on_rows("normalise(b, a)", cols=2048, before=NORM.format(count=count, epsilon=epsilon))
    run = Program(tmp_path, text).record(x, out)
    expected = x / np.sqrt(np.square(x.astype(np.float64)).mean(1, keepdims=True) + 1e-5)
    np.testing.assert_allclose(out, expected, rtol=1e-3)
    assert run.compare(out, expected).explained == is_right
    in_singles = torch.nn.functional.rms_norm(torch.from_numpy(x), [2048], eps=1e-5)
    assert run.compare(out, in_singles).explained == is_right


def test_a_mistake_below_the_noise_is_remarked_on(tmp_path):
    x, out = RANDOM.uniform(1, 2, (2, 4, 64)).astype(np.float16)
    run = Program(tmp_path, on_rows("pl.muls(b, a, 0.7)", "Halves, Halves", ("F16", "F16"))).record(x, out)
    right, wrong = (run.compare(out, x.astype(np.float64) * factor) for factor in (0.7, 0.70001))
    assert right and wrong and "not quite" in str(wrong) and "not quite" not in str(right)


@pytest.mark.parametrize("kind", ["tile", "register", "simt"])
def test_planted_bugs_of_ten_times_the_rounding_are_not_explained(kind, tmp_path, monkeypatch):
    """Each adds a step that moves the results by ten times their largest rounding error."""
    monkeypatch.setenv("PYPTO_PRO_ENGINE", "interpreter")
    for seed, dtype in enumerate([np.float16, np.float32] * 6):
        chain = Chain(kind, seed, dtype)
        out, exact = np.zeros_like(chain.x), chain.exact()
        assert Program(tmp_path, chain.text()).record(chain.x, out).compare(out, exact).explained
        effect = float(10 * np.abs(out - exact).max())
        bug = ("add", effect) if seed % 4 < 2 else ("mul", 1 + effect / float(np.abs(exact).max()))
        run = Program(tmp_path, chain.text([*chain.steps, bug])).record(chain.x, out)
        assert not run.compare(out, exact).explained, seed


TILED = """
    @pl.jit
    def kernel(x: Floats, out: Floats):
        a = tile([4, 128], F32, 0, valid_shape=[-1, -1])
        with pl.section_vector():
            for row in pl.range(4 * pl.get_block_idx(), x.shape[0], 4 * pl.get_block_num()):
                for col in pl.range(0, x.shape[1], 128):
                    pl.set_validshape(a, [4, pl.min(128, x.shape[1] - col)])
                    pl.load(a, x, [row, col])
                    pl.muls(a, a, 0.1)
                    pl.store(out, a, [row, col])
"""


@pytest.fixture
def tiled(tmp_path):
    x, out = RANDOM.uniform(1, 2, (2, 24, 300)).astype(np.float32)
    run = Program(tmp_path, TILED).record(x, out, cores=3)

    def compare(*wrong):
        expected = x.astype(np.float64) * 0.1
        for place in wrong:
            expected[place] += 1e-5
        compared = run.compare(out, expected)
        np.testing.assert_array_equal(compared.unexplained, np.abs(out - expected) > 5e-6)
        return compared

    return compare


@pytest.mark.parametrize(
    ("wrong", "clue"),
    [
        ([np.s_[:, 256:]], "in tails"),
        ([np.s_[4:8], np.s_[16:20]], "on vector core 1\n"),
        ([np.s_[3::4]], "in row 3 of their tile"),
        ([np.s_[:, 63::64]], "in lane 63 of each 64"),
        ([np.s_[12:, 256:]], "in the last trip"),
    ],
)
def test_it_says_where_the_unexplained_elements_lie(tiled, wrong, clue):
    assert clue in str(tiled(*wrong))
    assert clue not in str(tiled(np.s_[::5, ::7]))


def test_the_map_shows_tiles_and_errors_in_a_browser(tiled):
    if browsers.CHROMIUM is None:
        pytest.skip("needs Chromium")
    with browsers.browser() as browser:
        browser.open(tiled(np.s_[4:8, 256:])._repr_html_())
        browser.evaluate("picture = new Image(); picture.src = document.querySelector('image').href.baseVal")
        browser.call("Runtime.evaluate", expression="picture.decode()", awaitPromise=True)
        pen = "pen = new OffscreenCanvas(300, 24).getContext('2d'); pen.drawImage(picture, 0, 0)"
        pixels = np.reshape(
            browser.evaluate(f"{pen}; [...pen.getImageData(0, 0, 300, 24).data]"), (24, 300, 4)
        )
        path = browser.evaluate("document.querySelector('path').getAttribute('d')")
    assert np.argwhere(pixels[..., 0] > pixels[..., 2] + 50)[[0, -1]].tolist() == [[4, 256], [7, 299]]
    assert (path.count("H"), path.count("V")) == (5, 2)


def test_the_users_text_stays_text(tmp_path):
    program = Program(tmp_path, on_rows('pl.log(b, a); "<img src=x> \x1b[2J"'))
    x, out = np.full((2, 1, 64), -1, np.float32)
    compared = program.record(x, out).compare(out, np.zeros((1, 64)))
    assert "<img src=x> \\x1b" in str(compared) and "<img" not in compared._repr_html_()


def test_nans_and_infinities_are_compared(tmp_path, engine):
    x, out = np.ones((2, 1, 64), np.float16)
    x[0, :4] = np.nan, np.inf, 300, 300
    run = Program(tmp_path, on_rows("pl.mul(b, a, a)", "Halves, Halves", ("F16", "F16"))).record(x, out)
    expected = np.square(x.astype(np.float64))
    assert run.compare(out, expected).explained
    expected[0, :6] = 0, -np.inf, 60000, np.nan, np.nan, np.inf
    assert np.flatnonzero(run.compare(out, expected).unexplained).tolist() == list(range(6))


def test_an_overflow_on_the_way_is_explained_only_if_it_does_no_harm(tmp_path, engine):
    x, out = np.linspace(-20, 20, 128).reshape(2, 64).astype(np.float16), np.zeros((2, 64), np.float16)
    sigmoid = "pl.muls(b, a, -1.0)\npl.exp(b, b)\npl.adds(b, b, 1.0)\npl.recip(b, b)"
    run = Program(tmp_path, on_rows(sigmoid, "Halves, Halves", ("F16", "F16"))).record(x, out)
    assert run.compare(out, 1 / (1 + np.exp(-x.astype(np.float64)))).explained
    body = "pl.muls(b, a, 20.0)\npl.mul(b, b, b)\npl.div(b, a, b)\npl.muls(b, b, 400.0)"
    run = Program(tmp_path, on_rows(body, "Halves, Halves", ("F16", "F16"))).record(x, out)
    compared = run.compare(out, 1 / x.astype(np.float64))
    np.testing.assert_array_equal(compared.unexplained, out == 0)
    assert "overflowed" in str(compared) and "pl.mul(b, b, b)" in str(compared)


def test_a_cast_that_wraps_is_not_explained_even_if_rounding_pushed_it_over(tmp_path, engine):
    body = "pl.cast(c, a, mode=pl.RoundMode.CAST_RINT)\npl.cast(b, c, mode=pl.RoundMode.CAST_RINT)"
    x, out = np.ones((1, 64), np.float32), np.zeros((1, 64), np.int8)
    x[0, :2] = 127.49, 360
    run = Program(tmp_path, on_rows(body, "Floats, Codes", ("F32", "pl.DT_INT8", "F16"))).record(x, out)
    compared = run.compare(out, np.rint(x.astype(np.float64)).clip(-128, 127))
    assert out[0, :2].tolist() == [-128, 104] and np.flatnonzero(compared.unexplained).tolist() == [0, 1]


def test_a_scale_that_maps_the_peak_to_the_largest_code_is_no_saturation(tmp_path, engine):
    body = "pl.row_max(c, a, d)\npl.recip(c, c)\npl.muls(c, c, 127.0)\npl.quant(b, a, c)"
    x, out = RANDOM.uniform(1, 2, (64, 64)).astype(np.float32), np.zeros((64, 64), np.int8)
    run = Program(tmp_path, on_rows(body, "Floats, Codes", ("F32", "pl.DT_INT8", "F32", "F32"))).record(
        x, out
    )
    assert run.compare(out, x / (x.max(1, keepdims=True) / np.float32(127))).explained


DIVERGING = """
    @pl.vector_function(mode="simt", max_threads=64)
    def iterate(b, a):
        t = pl.simt.linear_thread_idx()
        value = a[0, t]
        for _ in pl.range(a[0, t] * 40):
            value = value * value * 0.5 + 0.25 - value * 0.125
        b[0, t] = value
"""


def test_threads_that_leave_a_loop_at_any_time(tmp_path, engine):
    x, out = (RANDOM.integers(0, 64, (2, 50, 64)) / 64).astype(np.float32)
    run = Program(tmp_path, on_rows("iterate[64](b, a)", before=DIVERGING)).record(x, out)
    value = x.astype(np.float64)
    for trip in range(40):
        value = np.where(trip < np.trunc(x * 40), value * value * 0.5 + 0.25 - value * 0.125, value)
    assert run.compare(out, value).explained and not run.compare(out, value + 1e-6).explained


def test_a_reference_may_leave_a_quantisation_out_or_round_as_the_kernel_does(tmp_path, engine):
    body = (
        "pl.muls(a, a, 20.0)\npl.cast(c, a, mode=pl.RoundMode.CAST_RINT)\npl.cast(b, c)\npl.muls(b, b, 0.05)"
    )
    x, out = RANDOM.standard_normal((2, 8, 64)).astype(np.float16)
    run = Program(tmp_path, on_rows(body, "Halves, Halves", ("F16", "F16", "pl.DT_INT8"))).record(x, out)
    exact = x.astype(np.float64)
    for expected in (exact, np.rint(exact * 20) / 20, np.rint(x * np.float16(20)) * np.float16(0.05)):
        assert run.compare(out, expected).explained
    assert not run.compare(out, exact + 0.25).explained


@pytest.mark.parametrize("mode", ["RINT", "ROUND", "FLOOR", "TRUNC"])
@pytest.mark.parametrize("scale", [2.0, 2.5, 127.0])
@pytest.mark.parametrize("dequantises", [False, True])
def test_a_wrong_rule_in_a_quantiser_is_not_explained(mode, scale, dequantises, tmp_path):
    """The products are exact, and many are ties."""
    x = (RANDOM.integers(-4, 5, (4, 64)) / 4).astype(np.float16)
    body = f"pl.muls(a, a, {scale})\npl.cast({'bc'[dequantises]}, a, mode=pl.RoundMode.CAST_{mode})"
    if dequantises:
        text = on_rows(f"{body}\npl.cast(b, c)", "Halves, Halves", ("F16", "F16", "pl.DT_INT8"))
    else:
        text = on_rows(body, "Halves, Codes", ("F16", "pl.DT_INT8"))
    out = np.zeros(x.shape, np.float16 if dequantises else np.int8)
    expected = np.rint(x.astype(np.float64) * scale)
    compared = Program(tmp_path, text).record(x, out).compare(out, expected)
    np.testing.assert_array_equal(compared.unexplained, out != expected)
    assert compared.explained == (mode == "RINT" or (mode, scale) == ("ROUND", 127))


def test_a_reference_may_keep_one_quantisation_and_leave_out_the_next(tmp_path):
    body = """
        pl.cast(b, a, mode=pl.RoundMode.CAST_FLOOR)
        pl.cast(a, b)
        pl.muls(a, a, 3.3)
        pl.cast(b, a, mode=pl.RoundMode.CAST_RINT)
    """
    x, out = RANDOM.uniform(-30, 30, (4, 64)).astype(np.float16), np.zeros((4, 64), np.int8)
    run = Program(tmp_path, on_rows(body, "Halves, Codes", ("F16", "pl.DT_INT8"))).record(x, out)
    exact = x.astype(np.float64)
    assert run.compare(out, np.floor(exact) * 3.3) and run.compare(out, exact * 3.3)
    assert not run.compare(out, np.floor(exact) * 3.3 + 0.9)


WIDENED = """
    @pl.vector_function
    def widen(b, a):
        every = vf.create_mask(dtype=pl.DT_BF16)
        scaled = vf.mul(vf.load_align(a), vf.load_align(a), every)
        low, high = vf.interleave(vf.full(0.0, dtype=pl.DT_BF16), scaled)
        vf.store_align(b, vf.muls(vf.bit_cast(low, dtype=F32), 3.0, vf.create_mask()), vf.create_mask())
"""


def test_rounding_is_followed_through_a_change_of_dtype_by_bits(tmp_path, engine):
    text = on_rows("widen(b, a)", "Bfloats, Floats", ("pl.DT_BF16", "F32"), before=WIDENED)
    x, out = RANDOM.uniform(1, 2, (2, 64)).astype(ml_dtypes.bfloat16), np.zeros((2, 64), np.float32)
    run, exact = Program(tmp_path, text).record(x, out), 3 * np.square(x.astype(np.float64))
    assert run.compare(out, exact).explained and not run.compare(out, exact * 1.05).explained


SCALARS = """
    @pl.jit
    def kernel(longs: pl.Tensor[[2], pl.DT_INT64], out: pl.Tensor[[1], F32], near_one: pl.DT_FP32):
        with pl.section_vector():
            longs[1] = longs[0] + 1
            out[0] = near_one - 1.0
"""


def test_a_float_argument_is_exact_as_written_and_long_integers_are_compared_whole(tmp_path, engine):
    longs, out = np.array([2**60, 0]), np.zeros(1, np.float32)
    run = Program(tmp_path, SCALARS).record(longs, out, 1.00001)
    assert abs(out[0] / 1e-5 - 1) > 1e-3 and run.compare(out, [1.00001 - 1]).explained
    assert "Without any rounding" not in str(run.compare(out, [1.00001 - 1]))
    assert (
        run.compare(longs, [2**60, 2**60 + 1]).explained and not run.compare(longs, [2**60, 2**60]).explained
    )
