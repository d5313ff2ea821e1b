import numpy as np
import pytest

import pypto_pro
from support.recording import KINDS, Program, mixing_kernel, on_rows

RANDOM = np.random.default_rng(0)


def dependences(kernel, inputs):
    """For each input element, which outputs some other value of it changes."""

    def launch():
        out = np.zeros((16, 8), np.float32)
        kernel[None, 2](*inputs.values(), out)
        return out

    usual, changes = launch(), {}
    for name, array in inputs.items():
        for index in np.ndindex(array.shape):
            own = array[index]
            changes[name, index] = np.zeros(usual.shape, bool)
            for other in ((own + 9) % 64, (own + 31) % 64) if name == "ids" else (np.nan, -1e6):
                array[index] = other
                changes[name, index] |= launch() != usual
            array[index] = own
    return changes


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize("kind", KINDS)
def test_the_inputs_are_those_whose_change_shows(kind, seed, tmp_path, monkeypatch):
    monkeypatch.setenv("PYPTO_PRO_ENGINE", "interpreter")
    text, inputs = mixing_kernel(kind, seed)
    program, out = Program(tmp_path, text), np.zeros((16, 8), np.float32)
    run = program.record(*inputs.values(), out, cores=2)
    changes = dependences(program.module.kernel, inputs)
    for index in list(np.ndindex(out.shape))[seed::7]:
        found = {(name, element) for name, each in run.why(out, index).inputs.items() for element in each}
        assert found == {key for key, changed in changes.items() if changed[index]}, (index, text)


def test_the_lines_are_those_that_the_value_passed_through(tmp_path, engine):
    before = """
        @pl.vector_function
        def work(b, a):
            few = vf.update_mask(10)
            value = vf.load_align(a)
            doubled = vf.add(value, value, vf.create_mask())
            vf.store_align(b, doubled, few)
    """
    program = Program(tmp_path, on_rows("pl.exp(b, a)\npl.muls(b, a, 3.0)\nwork(b, a)", before=before))
    x, out = RANDOM.random((4, 64), np.float32), np.zeros((4, 64), np.float32)
    run = program.record(x, out, cores=2)
    ends = {program.line("pl.load("), program.line("pl.store(")}
    assert run.why(out, (3, 9)).lines == ends | set(map(program.line, ["value =", "doubled =", "b, doubled"]))
    history = run.why(out, (-1, 10))
    assert history.lines == ends | {program.line("pl.muls")}
    assert history.value == out[3, 10] and history.inputs == {"x": {(3, 10)}}
    assert "vector core 1, row = 3" in str(history) and f"{x[3, 10]!s} = x[3, 10]" in str(history)


LONG = """
    @pl.vector_function
    def accumulate(total, row):
        every = vf.create_mask()
        vf.store_align(total, vf.add(vf.load_align(total), vf.load_align(row), every), every)

    @pl.jit
    def kernel(x: Floats, ids: Integers, out: Floats):
        total, row, kept = tile([1, 64], F32, 0), tile([1, 64], F32, 1), tile([1, 64], F32, 2)
        with pl.section_vector():
            pl.expands(total, 0.0)
            for i in pl.range(ids.shape[1]):
                pl.load(row, x, [ids[0, i], 0])
                accumulate(total, row)
                if i == 100:
                    pl.muls(kept, row, 2.0)
            pl.store(out, total, [0, 0])
            pl.store(out, kept, [1, 0])
"""


def test_a_history_reaches_far_back_and_folds_its_sum(tmp_path, engine):
    x, out = RANDOM.random((2000, 64), np.float32), np.zeros((2, 64), np.float32)
    ids = RANDOM.permutation(2000)[None, :700].astype(np.int32)
    run = Program(tmp_path, LONG).record(x, ids, out)
    total = run.why(out, (0, 5))
    assert total.inputs == {"x": {(row, 5) for row in ids[0]}, "ids": {(0, i) for i in range(700)}}
    assert "the sum of 700 terms" in str(total) and len(str(total).splitlines()) < 8
    assert run.why(out, (1, 5)).inputs == {"x": {(ids[0, 100], 5)}, "ids": {(0, 100)}}


def test_a_history_crosses_launches_but_not_what_the_host_wrote(tmp_path, engine):
    kernel = Program(tmp_path, on_rows("pl.muls(b, a, 3.0)")).module.kernel
    first, between, out = RANDOM.random((3, 2, 64), np.float32)
    with pypto_pro.recording() as run:
        kernel(first, between)
        between[1, 7] = 5
        kernel(between, out)
        kernel(out, out)
    expected = first.astype(np.float64) * 27
    expected[1, 7] = 45
    first[:] = between[:] = out[:] = 0
    assert "launch 1" in str(run.why(out, (1, 6))) and run.why(out, (1, 6)).inputs == {"x": {(1, 6)}}
    assert "5.0 = x[1, 7]" in str(run.why(out, (1, 7))) and "launch 1" not in str(run.why(out, (1, 7)))
    assert run.compare(out, expected).explained
    assert not run.compare(out, expected * (1 + 3e-6)).explained


HAND_OVER = """
    @pl.jit
    def kernel(x: Floats, out: Floats):
        a, b = tile([1, 64], F32, 0), tile([1, 64], F32, 1)
        with pl.section_vector():
            core = pl.get_block_idx()
            pl.load(a, x, [core, 0])
            pl.store(out, a, [core, 0])
            for turn in pl.range(1, 6):
                pl.system.sync_all(core_type=pl.SyncCoreType.AIV_ONLY)
                if core == turn:
                    pl.load(b, out, [core - 1, 0])
                    pl.add(a, a, b)
                    pl.store(out, a, [core, 0])
"""


def test_a_history_crosses_cores(tmp_path, engine):
    x, out = RANDOM.random((6, 64), np.float32), np.zeros((6, 64), np.float32)
    run = Program(tmp_path, HAND_OVER).record(x, out, cores=6)
    assert run.why(out, (4, 3)).inputs == {"x": {(row, 3) for row in range(5)}}
    assert run.compare(out, x.astype(np.float64).cumsum(0)).explained


SCALED = """
    @pl.jit
    def kernel(x: Floats, scales: Floats, out: Floats):
        a = tile([1, 64], F32, 0)
        with pl.section_vector():
            for row in pl.range(x.shape[0]):
                scale = scales[0, row] / 3.0
                pl.load(a, x, [row, 0])
                pl.muls(a, a, scale)
                pl.store(out, a, [row, 0])
"""


def test_a_command_keeps_its_scalar_when_the_program_runs_ahead(tmp_path):
    x, scales, out = (
        RANDOM.random((9, 64), np.float32),
        RANDOM.random((1, 9), np.float32),
        np.zeros((9, 64), np.float32),
    )
    with pypto_pro.schedule(3):
        run = Program(tmp_path, SCALED).record(x, scales, out)
    history = run.why(out, (4, 0))
    assert history.inputs == {"x": {(4, 0)}, "scales": {(0, 4)}} and "row = 4" in str(history)
    assert run.compare(out, x * (scales.T.astype(np.float64) / 3)).explained


def test_a_nan_is_traced_to_the_overflow_behind_it(tmp_path, engine):
    program = Program(
        tmp_path, on_rows("pl.exp(c, a)\npl.adds(b, c, 1.0)\npl.div(b, c, b)", tiles=["F32"] * 3)
    )
    x, out = np.ones((2, 64), np.float32), np.zeros((2, 64), np.float32)
    x[1, 2], x[1, 3] = 100, np.nan
    run = program.record(x, out)
    nan, _, infinity, _ = sources = run.why(out, (1, 2)).sources()
    assert "NaN in out[1, 2] arose from inf and inf" in nan and "pl.div" in sources[1]
    assert "infinity behind that arose from 100.0" in infinity and "pl.exp" in sources[3]
    assert run.why(out, (1, 3)).sources() == ["The NaN in out[1, 3] is x[1, 3]."]
    compared = run.compare(out, 1 / (1 + np.exp(-x.astype(np.float64))))
    assert np.argwhere(compared.unexplained).tolist() == [[1, 2]] and sources[3] in str(compared)


def test_an_element_that_nothing_wrote(tmp_path):
    x, out = np.ones((1, 64), np.float32), np.full((2, 64), 7, np.float32)
    run = Program(tmp_path, on_rows("pl.abs(b, a)")).record(x, out)
    history = run.why(out, (1, 0))
    assert (
        history.lines == set() and history.inputs == {"out": {(1, 0)}} and "has not written" in str(history)
    )
    assert "where the launch stored nothing" in str(run.compare(out, np.ones((2, 64))))


ROTATION = """
    @pl.jit(mode="simt", max_threads=64)
    def kernel(values: pl.Tensor[[pl.STATIC], F32]):
        grid = pl.simt.this_grid()
        for _ in pl.range(3):
            value = values[(grid.thread_rank() + 50) % grid.size()]
            grid.sync()
            values[grid.thread_rank()] = value * 2.0
            grid.sync()
"""


def test_a_value_is_followed_from_warp_to_warp_and_block_to_block(tmp_path, engine):
    values = np.arange(256, dtype=np.float32)
    with pypto_pro.recording() as run:
        Program(tmp_path, ROTATION).module.kernel[None, 4, 64](values)
    for index in range(0, 256, 29):
        history = run.why(values, index)
        assert history.value == values[index] and history.inputs == {"values": {((index + 150) % 256,)}}
