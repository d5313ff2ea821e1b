"""The kinds and fields of what `sanitizer=True` raises."""

import pickle

import numpy as np
import pytest

import pypto_pro.language as pl
from pypto_pro.runtime.sanitizer_replay import SanitizerReplayError
from support.checking import MTE2, Acc, Floats, Halves, Integers, V, operands, random, tile, zeros

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")
Partial, Final = pl.AccPhase.Partial, pl.AccPhase.Final


@pytest.mark.parametrize("offset", [8, 4000])
def test_the_sanitizer_raises_for_stray_accesses(offset):
    @pl.jit(sanitizer=True)
    def kernel(x: Floats, offset: pl.DT_INT32):
        with pl.section_vector():
            pl.load(tile(0, 0), x, [0, offset])

    kernel(random(1, 64), 0)
    with pytest.raises(SanitizerReplayError, match="GM_OUT_OF_BOUNDS"):
        kernel(random(1, 64), offset)


def test_the_sanitizer_raises_for_a_view_larger_than_its_source():
    @pl.jit(sanitizer=True)
    def kernel(x: Floats):
        with pl.section_vector():
            pl.load(tile(0, 0), pl.make_tensor(x, [2, 64]), [0, 0])

    with pytest.raises(SanitizerReplayError, match=r"GM_OUT_OF_BOUNDS: .*this view"):
        kernel(random(1, 64))


def test_the_sanitizer_tells_a_tile_from_a_tensor():
    @pl.jit(sanitizer=True)
    def kernel(offset: pl.DT_INT32):
        with pl.section_vector():
            pl.setval(tile(0, 0), offset, 1.0)

    kernel(63)
    for offset in (64, 1 << 20):  # outside the tile, and outside UB
        with pytest.raises(SanitizerReplayError, match=r"^TILE_OUT_OF_BOUNDS"):
            kernel(offset)


@pytest.mark.parametrize(("locks", "kind"), [(1, "UNPAIRED_MUTEX_LOCK"), (0, "MUTEX_UNLOCK_BEFORE_LOCK")])
def test_the_sanitizer_tells_which_half_of_a_mutex_is_missing(locks, kind):
    @pl.jit(sanitizer=True)
    def kernel(locks: pl.DT_INT32):
        with pl.section_vector():
            if locks:
                pl.system.mutex_lock(pipe=pl.PipeType.V, mutex_id=3)
            else:
                pl.system.mutex_unlock(pipe=pl.PipeType.V, mutex_id=3)

    with pytest.raises(SanitizerReplayError, match=f"^{kind}"):
        kernel(locks)


def raised(launch, *arguments):
    with pytest.raises(SanitizerReplayError) as caught:
        launch(*arguments)
    return pickle.loads(pickle.dumps(caught.value)).findings


def test_the_launch_runs_to_its_end_and_each_line_is_counted():
    @pl.jit(sanitizer=True)
    def kernel(x: Floats, out: Floats):
        with pl.section_vector():
            row = tile(0, 0)
            for i in pl.range(3):
                pl.load(row, x, [10**6 + i, 0])
                pl.store(out, row, [-1 - i, 0])
            pl.setval(row, 10**7 + i, 1.0)
            out[0, 0] = 5.0

    out = zeros(1, 64)
    findings = raised(kernel[None, 1], random(1, 64), out)
    assert [(found.kind, found.hits) for found in findings] == [
        ("GM_OUT_OF_BOUNDS", 3),
        ("GM_OUT_OF_BOUNDS", 3),
        ("TILE_OUT_OF_BOUNDS", 1),
    ]
    file, _, line = findings[0].location.rpartition(":")
    assert (file, findings[1].location) == (__file__, f"{file}:{int(line) + 1}")
    assert all(found.message and found.hint for found in findings)
    assert out[0, 0] == 5


def test_each_axis_that_threads_leave_has_a_finding():
    @pl.vector_function(mode="simt", max_threads=64)
    def fill(out, row):
        t = pl.simt.linear_thread_idx()
        out[t // 8, t] = 1
        pl.simt.atomic_add(out[t, 0], 1)
        row[0, t] = 1.0

    @pl.jit(sanitizer=True)
    def kernel(out: Integers):
        with pl.section_vector():
            row = tile(0, 0)
            pl.set_validshape(row, [1, 60])
            fill[64](out, row)

    out = np.zeros((2, 8), np.int32)
    findings = raised(kernel, out)
    assert sorted((found.kind[:2], found.axis, found.hits) for found in findings) == [
        ("GM", 0, 48),
        ("GM", 0, 62),
        ("GM", 1, 56),
        ("TI", 1, 4),
    ]
    assert all(f"dim{found.axis}" in found.hint for found in findings)
    assert out[0].tolist() == [2] + [1] * 7


@pytest.mark.parametrize(("sets", "waits", "kind"), [(1, 0, "SYNC_UNPAIRED_SRC"), (2, 2, "SYNC_EVENT_REUSE")])
def test_flags(sets, waits, kind):
    @pl.jit(sanitizer=True)
    def kernel(sets: pl.DT_INT64, waits: pl.DT_INT64):
        with pl.section_vector():
            for _ in pl.range(sets):
                pl.system.sync_src(set_pipe=MTE2, wait_pipe=V, event_id=0)
            for _ in pl.range(waits):
                pl.system.sync_dst(set_pipe=MTE2, wait_pipe=V, event_id=0)

    kernel(1, 1)
    assert [found.kind for found in raised(kernel, sets, waits)] == [kind]


@pytest.mark.parametrize(
    ("steps", "kind"),
    [
        (((0, Partial), (1, Final), pl.STPhase.Final), None),
        (((0, None), (1, None), None), None),
        (((0, Partial), (1, Final), None), "PHASE_MISMATCH"),
        (((1, Partial), (1, Final), pl.STPhase.Final), "PHASE_MISMATCH"),
        (((0, Partial), (0, Final), pl.STPhase.Final), "PHASE_MISMATCH"),
        (((0, Partial), (2, Final), pl.STPhase.Final), "PHASE_MISMATCH"),
        (((0, Partial), (1, Partial), pl.STPhase.Final), "PHASE_DEADLOCK"),
        (((0, Final), (0, Final), "unread"), "PHASE_DEADLOCK"),
        (((0, Partial), (1, Final), "unread"), "PHASE_DEADLOCK"),
    ],
)
def test_phases(steps, kind):
    """A product is a `matmul` (0), or adds to its own tile (1) or to another (2)."""

    def multiply(acc, left, right, step):
        if step[0] == 0:
            pl.matmul(acc, left, right, phase=step[1])
        else:
            other = acc if step[0] == 1 else tile(4096, 1, [32, 32], space=Acc)
            pl.matmul_acc(acc, other, left, right, phase=step[1])

    @pl.jit(sanitizer=True)
    def kernel(a: Halves, out: Floats):
        with pl.section_cube():
            left, right = operands(a, a)
            acc = tile(0, 0, [32, 32], space=Acc)
            multiply(acc, left, right, steps[0])
            multiply(acc, left, right, steps[1])
            if steps[2] != "unread":
                pl.store(out, acc, [0, 0], phase=steps[2])

    a, out = np.eye(32, dtype=np.float16), zeros(32, 32)
    if kind is None:
        kernel(a, out)
        np.testing.assert_array_equal(out, 2 * a)
    else:
        assert {found.kind for found in raised(kernel, a, out)} == {kind}
