import contextlib
import io
import os
import pickle
import re
import sys
from pathlib import Path
from unittest import mock

import hypothesis
import numpy as np
import pytest
import torch

import pypto_pro
import pypto_pro.language as pl
from pypto_pro import Counterexample, explore
from pypto_pro._explore import progress, trials
from support.host import python

Line = pl.Tensor[[1, pl.DYNAMIC], pl.DT_FP32]
PIECE = pl.TileType([1, 512], pl.DT_FP32, valid_shape=[-1, -1])


@pl.jit
def copy(x: Line, out: Line, slack: pl.DT_INT64):
    """With a slack of 1 it drops a tail of one, and with -1 it goes past a last tile that is whole."""
    with pl.section_vector():
        slots = pl.make_tile_group(type=PIECE, addrs=0, mutex_ids=[0, 1])
        for first in pl.range(0, pl.max(x.shape[1] - slack, 1), 512):
            tile = slots.next()
            pl.set_validshape(tile, [1, pl.max(pl.min(512, x.shape[1] - first), 1)])
            pl.load(tile, x, [0, first])
            pl.store(out, tile, [0, first])


def copies(n, slack=0):
    x, out = np.ones((1, n), np.float32), np.zeros((1, n), np.float32)
    copy(x, out, slack)
    assert out.all(), "a zero is left"


def failure_of(function, *args, **keywords):
    with pytest.raises(Counterexample) as raised:
        function(*args, **keywords)
    return raised.value


def sizes_tried(domain=range(1, 20000), then=copies, **options):
    tried = []

    @explore(n=domain, **options)
    def function(n):
        tried.append(n)
        then(n)

    with contextlib.suppress(Counterexample):
        function()
    return tried


def drops_a_tail(n):
    copies(n, 1)


def test_a_failed_assertion_is_shrunk(engine):
    failure = failure_of(explore(n=range(1, 10**5))(copies), slack=1)
    assert (failure.arguments, failure.findings) == ({"n": 513}, [])
    assert "a zero is left" in str(failure) and isinstance(failure.__cause__, AssertionError)
    assert pickle.loads(pickle.dumps(failure)).arguments == {"n": 513}


def test_a_fault_has_its_findings_and_the_printed_call_repeats_it(engine):
    explored = explore(n=range(1, 10**5))(copies)
    failure = failure_of(explored, slack=-1)
    assert failure.arguments == {"n": 512} and {f.code for f in failure.findings} == {"out-of-bounds"}
    call = str(failure).rpartition("again: ")[2]
    assert failure_of(eval, call, {"copies": explored}).findings == failure.findings


def test_a_pass_says_what_was_covered(capsys):
    assert explore(n=range(1, 513), slack=[0], max_runs=30)(copies)() is None
    said = capsys.readouterr().err
    assert "passed 30 runs" in said and "30 of 512 values" in said
    assert re.search(r"test_explore.py:\d+: this loop made at most one trip", said)


@explore(n=range(1, 3000), max_runs=20)
@pytest.mark.parametrize("slack", [0])
def test_pytest_supplies_the_other_parameters(slack, n, tmp_path):
    assert tmp_path.is_dir()
    copies(n, slack)


class TestAMethod:
    @explore(n=range(1, 3000), max_runs=3)
    def test_gets_its_instance(self, n):
        assert isinstance(self, TestAMethod)
        copies(n)


def test_runs_share_a_checker_until_one_leaves_something_in_it(monkeypatch):
    monkeypatch.delitem(sys.modules, "torch")  # with it, each launch stays pending on a stream
    with mock.patch.object(trials, "Checker", wraps=trials.Checker) as make:
        assert len(sizes_tried(max_runs=20)) == 20 and make.call_count == 1
        failure = failure_of(explore(n=range(1, 10**5))(copies), slack=-1)
    assert make.call_count > 2 and failure.arguments == {"n": 512}


def test_the_seed_decides_the_search():
    first = sizes_tried(max_runs=60)
    assert len(set(first)) == 60
    assert sizes_tried(max_runs=60) == first != sizes_tried(max_runs=60, seed=1)


def test_a_failure_is_tried_first_until_it_is_cured():
    assert sizes_tried(then=drops_a_tail)[0] != 513
    assert sizes_tried(then=drops_a_tail)[0] == 513
    after_cure = sizes_tried(max_runs=10)
    assert after_cure[0] == 513
    assert sizes_tried(max_runs=9) == after_cure[1:]


@pytest.mark.parametrize(
    "content",
    [
        b"",
        b"\xff\xfe",
        b"{}",
        b"[[0], [null, 0]]",
        b"[[5, 5], [null, 0]]",
        b"[[5.0], [null, 0]]",
        b"[[5], [null, 999]]",
        b"[" * 10**5,
    ],
    ids=lambda content: ascii(content[:24]),
)
def test_a_damaged_memory_is_passed_over(content):
    fresh = sizes_tried(then=drops_a_tail)
    (file,) = Path(os.environ["PYPTO_PRO_CACHE_DIR"], "explored").iterdir()
    file.write_bytes(content)
    assert sizes_tried(then=drops_a_tail) == fresh


@pytest.mark.parametrize(
    ("keywords", "error", "words"),
    [
        ({"n": range(5, 5)}, ValueError, "`n` is empty"),
        ({"n": []}, ValueError, "`n` is empty"),
        ({"m": [1]}, TypeError, "`m`.*takes n, slack"),
        ({"n": 5}, TypeError, "a range or a list"),
        ({"n": "12"}, TypeError, "a range or a list"),
        ({"n": range(2**70)}, ValueError, "must lie between"),
        ({}, TypeError, "needs a domain"),
        ({"n": [1], "max_runs": 0}, ValueError, "max_runs"),
        ({"n": [1], "seed": None}, TypeError, "seed"),
    ],
)
def test_bad_input_is_refused_at_decoration(keywords, error, words):
    with pytest.raises(error, match=words):
        explore(**keywords)(copies)


def test_a_remembered_failure_is_shrunk_again():
    limits = [1200]

    @explore(n=range(1, 5000))
    def function(n):
        copies(n)
        assert n < limits[-1]

    assert failure_of(function).arguments == {"n": 1200}
    limits.append(10)
    assert failure_of(function).arguments == {"n": 10}


@pytest.mark.parametrize(
    "kinds", [(np.float16, np.float32), ((1, 2), (1, 3)), (torch.int8, torch.int32)], ids=str
)
def test_a_case_that_passes_leaves_the_memory_of_another(kinds, tmp_path):
    @explore(n=range(1, 5000), max_runs=30)
    def function(n, kind, path):
        copies(n, int(kind == kinds[0]))

    failure_of(function, kinds[0], tmp_path / "a")
    function(kinds[1], tmp_path / "b")
    assert "found in run 1)" in str(failure_of(function, kinds[0], tmp_path / "c"))


@pytest.mark.parametrize("part", ["", "explored"])
def test_a_folder_that_others_can_write_to_is_not_used(part):
    fresh = sizes_tried(then=drops_a_tail)
    cache = Path(os.environ["PYPTO_PRO_CACHE_DIR"])
    (cache / part).chmod(0o777)
    assert sizes_tried(then=drops_a_tail) == fresh
    (file,) = (cache / "explored").iterdir()
    file.unlink()
    sizes_tried(then=drops_a_tail)
    assert not file.exists()


def test_a_memory_that_cannot_be_written_changes_nothing():
    Path(os.environ["PYPTO_PRO_CACHE_DIR"]).write_text("a file")
    assert failure_of(explore(n=range(1, 5000))(drops_a_tail)).arguments == {"n": 513}


@pytest.mark.parametrize(
    "value",
    [
        np.float16,
        np.dtype("i4"),
        np.int64(3),
        torch.bfloat16,
        pl.DT_FP16,
        pl.MemorySpace.Vec,
        float("inf"),
        (np.int8, 1),
        copies,
        int,
        "it's\n",
    ],
    ids=lambda value: type(value).__name__,
)
def test_the_printed_call_spells_any_choice(value):
    seen = []

    @explore(choice=[value])
    def function(choice, fixture):
        seen.append((choice, fixture))
        raise AssertionError

    fixture = object()
    call = str(failure_of(function, fixture)).rpartition("again: ")[2]
    failure_of(eval, call, globals() | {"function": function, "fixture": fixture})
    assert seen[-1] == (value, fixture)


class Holder:
    @explore(n=[4])
    def method(self, n):
        assert not torch.empty(n).view(torch.int32).any()
        copies(n)


def test_the_printed_call_of_a_method_repeats_it():
    call = str(failure_of(Holder().method)).rpartition("again: ")[2]
    assert ".under(" in call
    failure_of(eval, call, {"Holder": Holder, "self": Holder()})


def test_arguments_without_a_name_are_passed_on():
    seen = []
    explore(n=[1], max_runs=1)(lambda a, /, *rest, n: seen.append((a, rest)) or copies(n))(1, 2, 3)
    assert seen == [(1, (2, 3))]


@explore(n=[1], max_runs=1)
@mock.patch("os.getlogin")
def test_a_decorator_below_supplies_a_parameter(getlogin, n):
    assert os.getlogin is getlogin
    copies(n)


@pytest.mark.parametrize("verdict", [pytest.skip, pytest.xfail], ids=["skip", "xfail"])
def test_a_verdict_on_the_whole_test_reaches_pytest(verdict):
    with pytest.raises(verdict.Exception, match="not here"):
        explore(n=range(1, 100))(lambda n: verdict("not here"))()


def test_a_pass_names_what_no_size_compiled(capsys):
    @pl.jit
    def kernel(x: pl.Tensor[[pl.STATIC], pl.DT_INT64]):
        if x.shape[0] == 2:
            x[0] = 2
        if x.shape[0] > 9:
            pl.trap()

    explore(n=[1, 2])(lambda n: kernel(np.zeros(n, np.int64)))()
    left_out = capsys.readouterr().err.partition("not checked:")[2]
    assert "pl.trap()" in left_out and "x[0] = 2" not in left_out


@pytest.mark.parametrize("in_threads", [False, True])
def test_a_loop_that_ends_each_time_is_no_hang(in_threads, engine):
    def count(out, n):
        for _ in pl.range(n):
            i = 0
            while i < n:
                i += 1
            out[0] = i

    threads = pl.vector_function(mode="simt", max_threads=1)(count)

    @pl.jit
    def kernel(out: pl.Tensor[[1], pl.DT_INT64], n: pl.DT_INT64):
        with pl.section_vector():
            if in_threads:
                threads[1](out, n)
            else:
                count(out, n)

    out = np.zeros(1, np.int64)
    explore(n=[750])(lambda n: kernel(out, n))(n=750)
    assert out[0] ** 2 > trials.PATIENCE


def test_a_vast_domain_costs_no_memory():
    tried = sizes_tried(range(1, 2**40), max_runs=60)
    assert len(tried) == 60 and 1024 < max(tried) < 2**26
    assert failure_of(explore(n=range(2**40, 0, -1))(drops_a_tail)).arguments == {"n": 513}


def test_lists_hold_anything_and_small_domains_are_run_whole():
    seen = set()

    @explore(n=[9, 2, 300], dtype=[np.float16, np.float32], flag=[False, True])
    def function(n, dtype, flag):
        seen.add((n, dtype, flag))
        copies(n)

    function()
    assert len(seen) == 12


@pytest.mark.filterwarnings("ignore:Using `assume`")
@pytest.mark.parametrize(
    "discards",
    [
        lambda: pypto_pro.assume(False),
        lambda: hypothesis.assume(False),
        lambda: pytest.skip("odd"),
        lambda: True,
    ],
    ids=["ours", "hypothesis", "skip", "return"],
)
def test_the_search_learns_what_is_discarded(discards):
    tried = sizes_tried(then=lambda n: (n % 24 and discards()) or copies(n), max_runs=120)
    assert sum(n % 24 == 0 for n in tried) > 80


def test_a_search_that_launches_nothing_does_not_pass():
    with pytest.raises(ValueError, match="nothing was checked"):
        explore(n=range(1, 1000))(lambda n: None)()


def test_another_exception_ends_the_search_and_names_its_sizes(capsys):
    with pytest.raises(ZeroDivisionError):
        explore(n=[7])(lambda n: n / 0)()
    assert "(n=7)" in capsys.readouterr().err


def test_a_loop_that_counts_for_ever_is_a_counterexample(engine):
    @pl.jit
    def count(out: pl.Tensor[[1], pl.DT_INT64], n: pl.DT_INT64):
        i = 0
        while i != n:
            i += 2 if n % 300 == 1 else 1
        out[0] = i

    failure = failure_of(explore(n=range(2, 5000))(lambda n: count(np.zeros(1, np.int64), n)))
    assert (failure.arguments, failure.findings[0].code) == ({"n": 301}, "deadlock")
    assert f"after {trials.PATIENCE + 9} trips" in str(failure)
    copies(5)


def test_a_comparison_without_a_formula_is_approached():
    @pl.jit
    def kernel(a: pl.DT_INT64):
        if a * a // 7 + a * 3 // 5 == 1234 * 1234 // 7 + 1234 * 3 // 5:
            pl.trap()

    assert failure_of(explore(a=range(10**5))(lambda a: kernel(a))).arguments == {"a": 1234}


def test_ctrl_c_reports_the_best_failure_so_far(capsys):
    failed = []

    @explore(n=range(1, 10**5))
    def function(n):
        if len(failed) == 2:
            raise KeyboardInterrupt
        copies(n)
        failed.extend([n] if n > 300 else [])
        assert n <= 300

    with pytest.raises(KeyboardInterrupt) as raised:
        function()
    assert isinstance(raised.value, Counterexample) and raised.value.arguments == {"n": min(failed)}
    assert f"function(n={min(failed)})" in capsys.readouterr().err
    failed.clear()
    with pypto_pro.checking() as report:
        copies(1)
    assert report.launches == 1


def test_ctrl_c_without_a_failure_counts_only_whole_runs(capsys):
    def interrupt(n):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        sizes_tried(then=interrupt)
    assert "passed 0 runs, at 0 of" in capsys.readouterr().err


@pytest.mark.parametrize("device", ["cpu", "npu"])
def test_empty_tensors_get_garbage_that_the_printed_call_repeats(device):
    @explore(n=[64])
    def function(n):
        copies(n)
        assert not torch.empty(n, device=device).cpu().any()

    call = str(failure_of(function)).rpartition("again: ")[2]
    assert re.fullmatch(r"function.under\(garbage=\d+\)\(n=64\)", call)
    failure_of(eval, call, {"function": function})
    function(n=64)


def test_buffers_get_garbage():
    @pl.jit
    def leak(out: Line):
        with pl.section_vector():
            pl.store(out, pl.make_tile(pl.TileType([1, 64], pl.DT_FP32), addr=0), [0, 0])  # pypto-pro: ignore

    @explore(n=[64])
    def function(n):
        leak(out := np.zeros((1, n), np.float32))
        assert not out.any()

    assert "under(garbage=" in str(failure_of(function))


def test_the_schedule_varies():
    @pl.jit
    def draw(counter: pl.Tensor[[1], pl.DT_INT64], out: pl.Tensor[[8, 8], pl.DT_INT64]):
        with pl.section_vector():
            out[pl.get_block_idx(), 0] = pl.atomic_add(counter, 0, 1)

    @explore(cores=[8])
    def function(cores):
        out = np.zeros((8, 8), np.int64)
        draw[None, cores](np.zeros(1, np.int64), out)
        assert list(out[:, 0]) == list(range(8))

    assert re.search(r"under\(schedule=\d+\)", str(failure_of(function)))


def test_a_terminal_gets_a_bar(monkeypatch):
    class Terminal(io.StringIO):
        def isatty(self):
            return True

    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setattr(progress, "_SECONDS_BEFORE_PROGRESS", 0)
    monkeypatch.setattr(sys, "stderr", Terminal())
    sizes_tried(max_runs=9)
    assert "8/9" in sys.stderr.getvalue() and "exploring function" in sys.stderr.getvalue()


def test_empty_tensors_get_garbage_although_the_device_came_first():
    python(
        "-c",
        "import pypto_pro, torch, torch_npu\n"
        "torch.zeros(1, device='npu')\n"
        "from pypto_pro._explore.empty_tensors import Filling\n"
        "with Filling(255): assert torch.empty(64).isnan().all()",
    )
