"""Calls and options that change only the device's timing."""

import numpy as np
import pytest

import pypto_pro
import pypto_pro.language as pl
from pypto_pro import runtime
from pypto_pro._errors import InvalidArgument, InvalidType, InvalidVal, NotSupported
from pypto_pro.runtime.platform import NpuArch
from support import rejected
from support.checking import MTE2, Floats, V, assert_silent, finds, random, tile, zeros
from support.profiling import line_of, ones, profiled
from support.sources import run_body

Load, Store = pl.TLoadL2Hint, pl.TStoreL2Hint


def copying(load=None, store=None, idle=0):
    @pl.jit(sk_cap=pl.SkCap.CAP_1_EARLY_START_WAIT | runtime.SkCap.CAP_2_EARLY_START_SET, schedmode=1)
    def copy(x: Floats, out: Floats):
        with pl.section_vector():
            pl.system.icache_preload(7)
            pl.system.wait_pre_task_end()
            rows = tile(0, 0, [1, x.shape[1]])
            for i in pl.range(x.shape[0]):
                pl.mark_stamp(MTE2, 0)
                pl.load_tile(rows, x, [i, 0], l2_cache_mode=load)
                pl.system.nop(idle)
                pl.mark_stamp(V, 4095)
                pl.store(out, rows, [i, 0], l2_cache_mode=store)
                pl.system.dsb(scope=pl.MemDsb.UB)
            pl.system.set_next_task_start(force=False)

    return copy


@pytest.mark.parametrize(("load", "store"), list(zip(Load, [*Store, None, None], strict=True)))
def test_hints_change_no_value(load, store, engine):
    x, out = random(3, 64), zeros(3, 64)
    copying(load, store)(x, out)
    np.testing.assert_array_equal(out, x)
    assert_silent(copying(load, store), x, out)


@pytest.mark.parametrize(
    ("statement", "error"),
    [
        ("pl.load(tile, real, [0, 0], l2_cache_mode=pl.TStoreL2Hint.NotAllocClean)", InvalidType),
        ("pl.store(real, tile, [0, 0], l2_cache_mode=1)", InvalidType),
        ("pl.system.icache_preload(8)", InvalidVal),
        ("pl.system.nop(n)", InvalidType),
        ("pl.system.nop(1.0)", InvalidType),
        ("pl.system.nop(2**31)", InvalidVal),
        ("pl.system.nop(-1)", InvalidVal),
        ("pl.system.dsb(pl.MemDsb.ALL)", InvalidArgument),
        ("pl.mark_stamp(pl.PipeType.ALL, 0)", InvalidArgument),
        ("pl.mark_stamp(pl.PipeType.M, 0)", InvalidArgument),
        ("pl.mark_stamp(pl.PipeType.V, True)", InvalidType),
        ("pl.mark_stamp(pl.PipeType.V, n)", InvalidType),
        ("pl.mark_stamp(pl.PipeType.V, 4096)", InvalidVal),
        ("pl.mark_stamp(pl.PipeType.V, 1); pl.mark_stamp(pl.PipeType.S, 1)", InvalidVal),
    ],
)
def test_rejections(statement, error, tmp_path):
    with rejected(error):
        run_body(tmp_path, f"{statement}  # refused")


@pytest.mark.parametrize("call", ["pl.get_cycle()", "pl.mark_stamp(pl.PipeType.V, 0)"])
def test_register_code_has_no_clock(call, tmp_path):
    with rejected(NotSupported):
        run_body(tmp_path, "f()", f"@pl.vector_function\ndef f():\n    {call}  # refused")


def test_a_cube_core_has_limits_of_its_own():
    @pl.jit
    def kernel(x: Floats):
        with pl.section_cube():
            pl.system.icache_preload(15)
            l1 = tile(0, 0, [16, 16], space=pl.MemorySpace.Mat)
            pl.load(l1, x, [0, 0], l2_cache_mode=Load.NotAllocKeep)
            pl.load(l1, x, [0, 0], l2_cache_mode=Load.NotAllocDrop)  # refused

    with rejected(InvalidVal, match="Vec"):
        kernel(zeros(16, 16))


@pytest.mark.parametrize(
    ("options", "error"),
    [({"sk_cap": 1}, InvalidType), ({"schedmode": 2}, InvalidVal), ({"schedmode": True}, InvalidType)],
)
def test_bad_options(options, error):
    with pytest.raises(error, match=next(iter(options))):
        pl.jit(**options)


def test_names_hold_their_numbers():
    assert all(int(name.split("_")[1]) == member for name, member in pl.SkCap.__members__.items())
    assert [(member.name, str(member)) for member in NpuArch] == [
        (f"DAV_{number}", str(number)) for number in (1001, 2201, 3003, 3113, 3510)
    ]


@finds("undefined-operation")
def test_a_task_boundary_comes_once(cured):
    @pl.jit
    def kernel(times: pl.DT_INT64):
        for _ in pl.range(times):
            pl.system.set_next_task_start()  # here

    kernel(1 if cured else 2)


def test_the_clock_rises(engine, tmp_path):
    out, _ = run_body(tmp_path, "for i in pl.range(16):\n    out[i] = pl.get_cycle()\n    pl.system.nop(500)")
    assert (np.diff(out) > 500).all()


def test_the_profiler_times_idling_and_shows_marks():
    x = ones(4, 64)
    kernel = copying(idle=100_000)
    launch = profiled(kernel, 1, x, x.copy())
    assert 400_000 < launch.cycles < 400_000 + profiled(copying(), 1, x, x.copy()).cycles
    marks = [launch.lines[span.line].line for span in launch.timeline if span.pipe == "V"]
    assert marks == [line_of(kernel, "4095")] * 4


@pytest.mark.parametrize(
    ("load", "store", "hit_rate"),
    [
        (Load.NormalFirstVictim, Store.NormalFirstVictim, 1),
        (Load.NormalPersistent, Store.NormalLastVictim, 1),
        (Load.NotAllocKeep, None, 0.5),
        (None, Store.NotAllocClean, 0.5),
        (Load.NotAllocDrop, Store.NotAllocClean, 0),
    ],
)
def test_l2_keeps_only_what_the_hints_let_in(load, store, hit_rate):
    x, out = ones(16, 1024), ones(16, 1024)
    assert profiled(copying(load, store), 1, x, out, launches=2).l2_hit_rate == hit_rate


@pytest.mark.parametrize(("hint", "hit_rate"), [(None, 0), (Load.NormalPersistent, 1)])
def test_persistent_lines_outlast_a_stream(hint, hit_rate):
    def reading(mode):
        @pl.jit
        def read(x: Floats):
            with pl.section_vector():
                for i in pl.range(x.shape[0]):
                    pl.load(tile(0, 0, [1, 32768]), x, [i, 0], l2_cache_mode=mode)

        return read

    weights, stream = zeros(8, 32768), zeros(1280, 32768)
    with pypto_pro.profiling() as profile:
        reading(hint)(weights)
        reading(None)(stream)
        reading(None)(weights)
    assert profile.launches[-1].l2_hit_rate == hit_rate
