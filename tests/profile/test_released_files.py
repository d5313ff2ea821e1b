"""The files in `released` were written by the first release's profiler, or shipped with it."""

import json
from pathlib import Path

import pytest

import pypto_pro
import pypto_pro.language as pl
from pypto_pro._profile import formats
from pypto_pro.language import Vf as vf
from support.profiling import Matrix, doubling, ones, profiled, tile_type

RELEASED = Path(__file__).with_name("released")


def assert_holds(whole, part):
    if isinstance(part, dict):
        for key, value in part.items():
            assert_holds(whole[key], value)
    elif isinstance(part, list):
        assert len(whole) == len(part)
        for pair in zip(whole, part, strict=True):
            assert_holds(*pair)
    else:
        assert whole == part


def test_a_profile_keeps_every_value():
    profile = pypto_pro.Profile.load(RELEASED / "profile.json")
    assert_holds(json.loads(formats.to_json(profile)), json.loads((RELEASED / "profile.json").read_text()))
    launch = profile.launches[-1]
    assert launch.critical_path == [] and [advice.saving_us for advice in launch.advice] == [None] * 3
    summary = profile.summary()
    assert "double: estimated 3.50 us (1 block, the last of 2 launches" in summary
    assert "advice[single-slot]: `outputs` has one slot" in summary and "saves" not in summary


def test_a_profile_serves_as_a_baseline():
    with pypto_pro.profiling() as now:
        doubling(1)[None, 1](ones(24, 1024), ones(24, 1024))
    comparison = now.comparison(pypto_pro.Profile.load(RELEASED / "profile.json"))
    assert comparison.pairs[0].before.counters() == comparison.pairs[0].after.counters()
    assert "the parts differ in their figures" in comparison.notes[0]


def test_a_trace_keeps_its_tracks_and_slices():
    then = json.loads((RELEASED / "trace.json").read_text())
    now = json.loads(formats.to_trace(pypto_pro.Profile.load(RELEASED / "profile.json")))
    assert now["otherData"] == then["otherData"]
    old, new = ([event for event in trace["traceEvents"] if event["ph"] in "MX"] for trace in (then, now))
    assert new == old


def test_a_whole_part_file_gives_the_time_that_it_gave():
    launch = profiled(doubling(1), 1, ones(24, 1024), ones(24, 1024), launches=2, part=RELEASED / "part.json")
    stored = pypto_pro.Profile.load(RELEASED / "profile.json").launches[-1]
    assert launch.cycles == pytest.approx(stored.cycles, rel=0.005)


@pytest.mark.parametrize("row", [{"add": {"interval": 50}}, {"mine": {"interval": 50, "matches": ["/add"]}}])
def test_a_row_still_covers_the_cases_that_now_have_their_own(row, tmp_path):
    @pl.vector_function
    def function(tile):
        mask = vf.create_mask(dtype=pl.DT_INT32)
        for at in pl.range(0, 6400, 64):
            vf.store_align(tile + at, vf.adds(vf.load_align(tile, at), 1, mask), mask)

    @pl.jit
    def kernel(x: Matrix):
        with pl.section_vector():
            function(pl.make_tile(tile_type(100, 64, pl.DT_INT32), addr=0))

    (tmp_path / "part.json").write_text(json.dumps({"extends": "950pr", "tables": {"register": row}}))
    launch = profiled(kernel, 1, ones(1, 1), part=tmp_path / "part.json")
    assert launch.utilisation("V") * launch.cycles == pytest.approx(100 * 50 / 2, rel=0.05)
