import runpy
import sys
from pathlib import Path

import numpy as np
import pytest

import pypto_pro
import pypto_pro.language as pl
from support.host import python

SCRIPT = Path(__file__).parent / "scripts" / "paths.py"
Rows = pl.Tensor[[pl.DYNAMIC, 64], pl.DT_FP32]


def notes(report):
    return {
        (note.locations[0].source.strip(), note.message)
        for note in report.findings
        if note.code == "not-reached"
    }


def notes_at(monkeypatch, *sizes):
    monkeypatch.setattr(sys, "argv", ["paths.py", "kernel", *map(str, sizes)])
    with pypto_pro.checking(notes=True) as report:
        runpy.run_path(str(SCRIPT))
    return dict(notes(report))


def test_lines_branches_and_loops_are_named(engine, monkeypatch):
    found = notes_at(monkeypatch, 1)
    assert "never ran" in found["continue"] and "never ran" in found["threads[40](out, n)"]
    assert "one trip" in found["for i in pl.range(n):"] and "one trip" in found["for i in pl.range(n % 4):"]
    assert "never ran" in found["vf.store_align(tile, vf.full(2.0), every, i * 64)"]
    assert "never false" in notes_at(monkeypatch, 3)["if n > 2:"]


def test_launches_add_up(engine, monkeypatch):
    assert notes_at(monkeypatch, 0, 3, 16).keys() == {"return 0"}


@pytest.mark.parametrize(("size", "has_note"), [(4, True), (5, False)])
def test_a_while_loop_with_one_trip(size, has_note, monkeypatch):
    assert ("one trip" in notes_at(monkeypatch, size).get("while total > 4:", "")) == has_note


@pytest.mark.parametrize(("last", "has_note"), [(1, True), (2, False)])
def test_a_second_trip_that_breaks_counts(last, has_note, engine):
    @pl.jit
    def kernel(out: pl.Tensor[[1], pl.DT_INT64], last: pl.DT_INT64):
        i = 0
        while i < 9:
            i += 1
            if i == last:
                break
        out[0] = i

    with pypto_pro.checking(notes=True) as report:
        kernel(np.zeros(1, np.int64), last)
    assert ("while i < 9:" in dict(notes(report))) == has_note


@pytest.mark.parametrize(("trips", "has_note"), [(1, True), (2, False)])
def test_idle_threads_do_not_hide_a_second_trip(trips, has_note, engine):
    @pl.vector_function(mode="simt", max_threads=32)
    def threads(out, trips):
        left = trips if pl.simt.linear_thread_idx() == 0 else trips * 0
        while left > 0:
            out[0] = left
            left -= 1

    @pl.jit
    def kernel(out: pl.Tensor[[1], pl.DT_INT64], trips: pl.DT_INT64):
        with pl.section_vector():
            threads[32](out, trips)

    with pypto_pro.checking(notes=True) as report:
        kernel(np.zeros(1, np.int64), trips)
    assert ("while left > 0:" in dict(notes(report))) == has_note


@pl.jit
def copy(x: Rows, out: Rows):
    with pl.section_vector():
        turned = pl.make_tile_group(type=pl.TileType([1, 64], pl.DT_FP32), addrs=0, mutex_ids=[0, 1])
        picked = pl.make_tile_group(type=pl.TileType([1, 64], pl.DT_FP32), addrs=512, mutex_ids=[2, 3, 4])
        for row in pl.range(pl.get_block_idx(), x.shape[0], pl.get_block_num()):
            first, second = turned.next(), picked[row // pl.get_block_num() % 3]
            pl.load(first, x, [row, 0])
            pl.add(second, first, first)
            pl.store(out, second, [row, 0])


@pytest.mark.parametrize(
    ("rows", "expected"),
    [(4, {"for", "turned", "picked"}), (8, {"turned", "picked"}), (9, {"picked"}), (13, set())],
)
def test_trips_and_slots_count_on_each_core(rows, expected, engine):
    x = np.ones((rows, 64), np.float32)
    with pypto_pro.checking(notes=True) as report, pypto_pro.checking() as plain:
        copy[None, 4](x, x.copy())
    assert {source.split()[0] for source, _ in notes(report)} == expected
    assert not plain.findings


def test_a_comment_silences_the_note():
    @pl.jit
    def kernel(out: pl.Tensor[[1], pl.DT_INT64], n: pl.DT_INT64):
        if n < 0:  # pypto-pro: ignore[not-reached]
            pl.trap()
        if n > 9:
            out[0] = 1

    with pypto_pro.checking(notes=True) as report:
        kernel(np.zeros(1, np.int64), 0)
    assert [source for source, _ in notes(report)] == ["out[0] = 1"]


@pytest.mark.parametrize("sizes", [["3"], ["0", "3", "16"]], ids=str)
def test_plain_check_ends_with_what_the_notes_would_name(sizes, engine):
    """Without notes the checker skips steps and calls, and must still count the same."""
    plain, detailed = (
        python("-m", "pypto_pro", "check", *options, SCRIPT, "kernel", *sizes).stderr
        for options in ([], ["--notes"])
    )
    assert "not-reached" not in plain and "note[not-reached]" in detailed
    assert plain.splitlines()[-1] == f"{detailed.splitlines()[-1]}; --notes says where"
    assert plain.splitlines()[-1].startswith("not reached: ")
