import numpy as np
import pytest

import pypto_pro
from support.recording import Chain, Program, on_rows


@pytest.mark.parametrize("kind", ["tile", "register", "simt"])
def test_each_line_gives_the_goldens_intermediate(kind, tmp_path, engine):
    chain = Chain(kind, 1, np.float32)
    program, out = Program(tmp_path, chain.text()), np.zeros_like(chain.x)
    run = program.record(chain.x, out, cores=2)
    while chain.steps:
        values = run.values(program.line(f"# step {len(chain.steps) - 1}"))
        found = np.zeros_like(out)
        for array, occasion in zip(values, values.occasions, strict=True):
            assert array.dtype == np.float32 and occasion.core == occasion.counters["row"] % 2
            found[occasion.counters["row"], list(occasion.threads) or slice(None)] = array
        np.testing.assert_array_equal(found, chain.exact(range(len(chain.steps))))
        chain.steps.pop()


BODY = """
    @pl.vector_function
    def work(b, a):
        some = vf.update_mask(10)
        vf.store_align(b, vf.adds(vf.load_align(a), 1.0, some), some)

    @pl.vector_function(mode="simt", max_threads=40)
    def threads(b):
        t = pl.simt.linear_thread_idx()
        choice = t * 2 if t < 3 else t + 100
        if t % 16 == 1:
            b[0, t] = choice
"""


def test_scalars_masks_stores_and_diverged_threads(tmp_path, engine):
    body = "count = row * 3 + 1\nwork(b, a)\nthreads[40](b)\nif count > 100:\n    pl.abs(b, a)"
    program = Program(tmp_path, on_rows(body, before=BODY))
    x, out = np.arange(128, dtype=np.float32).reshape(2, 64), np.zeros((2, 64), np.float32)
    run = program.record(x, out)

    def values(part):
        return [array.tolist() for array in run.values(program.line(part))]

    assert values("count = ") == [1, 4]
    assert values("some = ")[0] == [True] * 10 + [False] * 54
    assert values("vf.store_align") == (x[:, :10] + 1).tolist()
    assert values("b[0, t] = ") == [[2, 117], [133]] * 2
    assert values("pl.load") == x[:, None].tolist() and values("pl.store") == out[:, None].tolist()
    with pytest.raises(ValueError, match=r"never ran in the recorded launches: .*pl\.abs"):
        values("pl.abs")
    with pytest.raises(ValueError, match="computed and stored no numbers"):
        values("    work(b, a)")


def test_a_line_number_that_two_files_have(tmp_path):
    programs = [Program(tmp_path, on_rows(f"pl.adds(b, a, {number})")) for number in (1.0, 2.0)]
    x, out = np.zeros((2, 1, 64), np.float32)
    with pypto_pro.recording() as run:
        for program in programs:
            program.module.kernel(x, out)
    line = programs[0].line("pl.adds")
    with pytest.raises(ValueError, match="say which with file="):
        run.values(line)
    assert [run.values(line, program.module.__file__)[0][0, 0] for program in programs] == [1, 2]
