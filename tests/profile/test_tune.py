import itertools
import math

import numpy as np
import pytest

import pypto_pro
import pypto_pro.language as pl
from pypto_pro import _observers
from pypto_pro._profile.part import DEFAULT, load_part
from pypto_pro._profile.profile import Profiler
from pypto_pro._tune import space
from support.profiling import Matrix, doubling, ones, published, tile_type

X = np.arange(256 * 1024, dtype=np.float32).reshape(256, 1024)


def launch(rows=8, slots=2, cores=4):
    y = np.zeros_like(X)
    doubling(slots, rows=rows)[None, cores](X, y)
    np.testing.assert_array_equal(y, 2 * X)


def estimate(function, calls=1, **arguments):
    with pypto_pro.profiling() as profile:
        for _ in range(calls):
            function(**arguments)
    return profile.launches[-1].device_time_us


def test_it_finds_what_profiling_each_candidate_finds(engine):
    domains = {"rows": [1, 4, 8], "slots": [1, 2], "cores": range(2, 9, 3)}
    found = pypto_pro.tune(launch, **domains)
    candidates = [dict(zip(domains, values, strict=True)) for values in itertools.product(*domains.values())]
    times = [estimate(launch, **arguments) for arguments in candidates]
    assert [(trial.arguments, trial.device_time_us) for trial in found.trials] == list(
        zip(candidates, times, strict=True)
    )
    assert (found.arguments, found.device_time_us) == (candidates[times.index(min(times))], min(times))
    assert [trial.device_time_us for trial in found.runners_up] == [
        time for time in sorted(times)[1:] if time <= 1.1 * min(times)
    ]


def test_the_table_and_the_progress(capsys):
    found = pypto_pro.tune(launch, rows=[1, 4, 8])
    output = capsys.readouterr()
    assert not output.out and "1 of 3 tried" in output.err and str(found) in output.err
    lines = str(found).splitlines()
    assert lines[0].split() == ["rows", "estimate"] and lines[1].endswith("fastest")
    assert lines[2].endswith("too close to call") and lines[3].endswith("%") and "on a board" in lines[-1]
    pypto_pro.tune(launch, rows=[8], progress=False)
    assert capsys.readouterr() == ("", "")


def test_a_warm_l2_and_another_part():
    y = np.zeros_like(X)

    def in_place(cores):
        doubling()[None, cores](X, y)

    assert pypto_pro.tune(in_place, cores=[32], warm_l2=True).device_time_us == estimate(
        in_place, 2, cores=32
    )
    assert pypto_pro.tune(in_place, cores=[32], part="950dt").device_time_us < estimate(in_place, cores=32)


@pl.jit
def racy(x: Matrix, y: Matrix):
    tile = pl.make_tile(tile_type(8, 1024), addr=0)
    with pl.section_vector():
        pl.load(tile, x, [0, 0])
        pl.store(y, tile, [0, 0])


def failing(kind):
    if kind == "racy":
        racy(X, np.zeros_like(X))
    elif kind == "faults":
        doubling()(X[:12].copy(), X[:12].copy())
    elif kind == "refused":
        launch(rows=0)
    elif kind == "wrong":
        doubling()(X[:8], np.zeros_like(X))
        raise AssertionError("half of it is missing")
    elif kind == "unsupported":
        pypto_pro.assume(False)
    elif kind == "right":
        launch()


def test_a_candidate_that_fails_is_listed_with_its_reason_and_never_wins():
    reasons = {
        "racy": "checker error: pipe-race",
        "faults": "fault: out-of-bounds",
        "refused": "refused: ",
        "wrong": "AssertionError: half of it is missing",
        "unsupported": "discarded",
        "idle": "it launched no kernel",
    }
    found = pypto_pro.tune(failing, kind=[*reasons, "right"])
    assert found.arguments == {"kind": "right"} and not found.runners_up
    for trial, start in zip(found.trials, reasons.values(), strict=False):
        assert trial.device_time_us is None and trial.reason.startswith(start) and trial.reason in str(found)
    with pytest.raises(
        ValueError, match=r"(?s)every candidate failed.*kind='racy'.*pipe-race.*kind='faults'"
    ):
        pypto_pro.tune(failing, kind=["racy", "faults"])


@pytest.mark.parametrize("kind", ["numpy", "torch", "npu"])
def test_each_candidate_finds_the_arrays_as_they_were(kind):
    x = ones(600, 1024)
    if kind != "numpy":
        x = pytest.importorskip("torch").from_numpy(x)
    if kind == "npu":
        pytest.importorskip("torch_npu")
        x = x.npu()

    def in_place(rows):
        for _ in range(2):
            doubling(rows=rows)(x[8:], x[8:])
        assert (x[8:] == 4).all()

    found = pypto_pro.tune(in_place, rows=[2, 4, 5, 8])
    assert [trial.reason is None for trial in found.trials] == [True, True, False, True]
    assert (x == 1).all()


def test_tensors_that_a_list_names_are_put_back():
    @pl.jit
    def kernel(words: pl.Ptr[pl.DT_FP32], x: Matrix, count: pl.DT_INT64):
        with pl.section_vector():
            for i in pl.range(count):
                pl.setval(pl.make_tensor(pl.dynamic_input_ptr(words, i), [4]), 1, 5.0)

    x, other = ones(1, 4), pytest.importorskip("torch").ones(4)

    def through_list(count):
        assert other[1] == x[0, 1] == 1
        kernel(pl.make_list_tensor_desc([other.data_ptr(), x.ctypes.data]), x, count)
        assert other[1] == x[0, 1] == 5

    assert not any(trial.reason for trial in pypto_pro.tune(through_list, count=[2, 2]).trials)


def test_a_candidate_cannot_pass_on_the_output_of_an_earlier_one():
    y = np.zeros_like(X)

    def partly(rows):
        doubling()(X[:rows], y)
        np.testing.assert_array_equal(y, 2 * X)

    assert pypto_pro.tune(partly, rows=[256, 8]).arguments == {"rows": 256}


def test_the_arrays_are_put_back_after_an_interrupt():
    x = ones(8, 1024)

    def interrupted(rows):
        doubling(rows=rows)(x, x)
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        pypto_pro.tune(interrupted, rows=[8])
    assert (x == 1).all()


def test_data_that_decides_the_time_is_really_computed():
    @pl.jit
    def kernel(counts: pl.Tensor[[1, 1], pl.DT_INT32]):
        tile = pl.make_tile(tile_type(8, 1024), addr=0)
        with pl.section_vector():
            for _ in pl.range(pl.getval(counts, 0)):
                pl.expands(tile, 1.0)
            pl.setval(counts, 0, 0)

    def counted(count):
        kernel(np.full((1, 1), count, np.int32))

    found = pypto_pro.tune(counted, count=[50, 10])
    assert [trial.device_time_us for trial in found.trials] == [
        estimate(counted, count=count) for count in (50, 10)
    ]


@pytest.mark.parametrize(
    "name", ["Gated delta rule, local value gradient", "Elementwise, 512 x 4096, mask rebuilt"]
)
def test_a_dry_run_has_the_counts_and_the_time_of_a_real_one(name):
    found = []
    for is_dry in (False, True):
        with _observers.observing(Profiler(load_part(DEFAULT), is_dry=is_dry)) as profiler:
            published(name).launch()()
        found += profiler.profile.launches
    assert found[0].cycles == found[1].cycles and found[0].lines == found[1].lines


def test_a_dry_run_writes_nothing():
    y = np.zeros_like(X)
    with _observers.observing(Profiler(load_part(DEFAULT), is_dry=True)):
        doubling()(X, y)
    assert not y.any()


def test_a_huge_space_is_bounded():
    found = pypto_pro.tune(
        lambda cores, spare: launch(cores=cores), cores=range(1, 65), spare=range(10**30), max_trials=12
    )
    assert len({tuple(trial.arguments.values()) for trial in found.trials}) == 12
    assert found.candidates == 64 * 10**30 and "Tried 12 of about 10^31" in str(found)


@pytest.mark.parametrize("best", [(700, 3, 41), (5, 0, 99), (999, 7, 0)])
def test_the_search_closes_in_on_the_best(best):
    times = {}
    for point in space.candidates((1000, 8, 100), 200, times):
        assert point not in times
        times[point] = sum(abs(math.log((a + 1) / (b + 1))) for a, b in zip(point, best, strict=True))
    assert min(times.values()) < 0.05


@pytest.mark.parametrize(
    ("function", "keywords", "error", "message"),
    [
        (launch, {}, ValueError, "nothing to try"),
        (launch, {"rows": []}, ValueError, "`rows` are empty"),
        (launch, {"rows": 8}, TypeError, "must be a list or a range"),
        (launch, {"rows": np.array(8)}, TypeError, "must be a list or a range"),
        (launch, {"rows": itertools.count()}, TypeError, "must be a list or a range"),
        (launch, {"row": [8]}, TypeError, r"calls launch\(row=\).*'row'"),
        (failing, {"rows": [8]}, TypeError, "'kind'"),
        (launch, {"rows": [8], "max_trials": 0}, ValueError, "max_trials must be"),
        (launch, {"rows": [8], "part": "910"}, ValueError, "950dt, 950pr"),
        (launch, {"part": [1, 2]}, TypeError, "`part` is an option"),
        (None, {"rows": [8]}, TypeError, "needs a plain function"),
    ],
)
def test_bad_input(function, keywords, error, message):
    with pytest.raises(error, match=message):
        pypto_pro.tune(function, **keywords)
