import itertools
import json

import pytest

import pypto_pro
import pypto_pro.language as pl
from pypto_pro._profile import formats
from support.profiling import (
    Matrix,
    doubling,
    later_blocks_do_more,
    line_of,
    ones,
    profiled,
    published,
    tile_type,
)

START_UP = 850


@pytest.fixture
def profile():
    with pypto_pro.profiling() as made:
        later_blocks_do_more[None, 3](ones(64, 1024))
    return made


def test_it_holds_what_the_slowest_core_waits_for_and_nothing_else(profile):
    (launch,) = profile.launches
    load, last = (line_of(later_blocks_do_more, text) for text in ("pl.load", "pl.exp"))
    steps = [step for step in launch.critical_path if step.pipe != "S"]
    assert [(step.line, step.pipe, step.core) for step in steps] == [(load, "MTE2", 2)] * 5 + [(last, "V", 2)]
    assert launch.slowest_block == 2
    assert launch.critical_path[0].start == START_UP and steps[-1].end == launch.cycles
    assert all(a.end == b.start for a, b in itertools.pairwise(launch.critical_path))
    marked = [span for span in launch.timeline if span.critical]
    assert [span.start for span in marked] == [step.start for step in steps]


def test_it_is_in_the_summary_the_json_and_the_trace(profile, tmp_path):
    assert "critical path: MTE2" in profile.summary()
    profile.save_json(tmp_path / "profile.json")
    assert (
        pypto_pro.Profile.load(tmp_path / "profile.json").launches[0].critical_path
        == profile.launches[0].critical_path
    )
    names = [
        event["name"]
        for event in json.loads(formats.to_trace(profile))["traceEvents"]
        if event.get("cat") == "critical"
    ]
    assert names[-1] == "V: pl.exp(loaded, loaded)"


def test_a_wait_in_a_helper_is_charged_to_its_caller_too(profile):
    (launch,) = profile.launches
    (waiting,) = [line for line in launch.lines if line.waiting_cycles]
    (caller,) = [line for line in launch.callers if line.waiting_cycles]
    assert waiting.function == "hand_over"
    assert (caller.line, caller.waiting_cycles) == (
        line_of(later_blocks_do_more, "hand_over("),
        waiting.waiting_cycles,
    )


def test_it_crosses_between_cores():
    launch = published("Attention, one slot").profile()
    assert {launch.cores[step.core].side for step in launch.critical_path} == {"cube", "vector"}
    assert sum(line.critical_cycles for line in launch.lines) == pytest.approx(launch.cycles - START_UP)


def test_a_long_path_is_bounded_and_still_adds_up():
    launch = profiled(doubling(1, rows=1, cols=64), 1, ones(4000, 64), ones(4000, 64))
    assert len(launch.critical_path) < 1100 < sum(step.commands for step in launch.critical_path)
    assert sum(step.cycles for step in launch.critical_path) == pytest.approx(launch.cycles - START_UP)


def test_scalar_work_lies_on_its_own_lines():
    @pl.jit
    def kernel(x: Matrix):
        tile = pl.make_tile(tile_type(1, 1024), addr=0)
        with pl.section_vector():
            for i in pl.range(1000):
                pl.setval(tile, i, 1.0)
            pl.store(x, tile, [0, 0])

    launch = profiled(kernel, 1, ones(1, 1024))
    assert max(launch.lines, key=lambda line: line.critical_cycles).line == line_of(kernel, "setval")
