"""Tests of checking mode: a wrong kernel beside its cured twin, and short ways to write both."""

import contextlib
import inspect
import re
from types import SimpleNamespace

import numpy as np

import pypto_pro
import pypto_pro.language as pl
from pypto_pro import _observers
from pypto_pro._check.checker import Checker

S, V, M, MTE1, MTE2, MTE3, FIX = (
    pl.PipeType[name] for name in ["S", "V", "M", "MTE1", "MTE2", "MTE3", "FIX"]
)
Vec, Mat, Left, Right, Acc = (pl.MemorySpace[name] for name in ["Vec", "Mat", "Left", "Right", "Acc"])
Floats = pl.Tensor[[pl.STATIC, pl.STATIC], pl.DT_FP32]
Halves = pl.Tensor[[pl.STATIC, pl.STATIC], pl.DT_FP16]
Integers = pl.Tensor[[pl.STATIC, pl.STATIC], pl.DT_INT32]
ROW = pl.TileType([1, 64], pl.DT_FP32)


def findings_of(launch, *args, **options):
    with pypto_pro.checking(**options) as report, contextlib.suppress(pypto_pro.KernelFault):
        launch(*args)
    assert report.launches > 0
    # Small cases leave much unreached; tests/explore has the tests of that.
    return [finding for finding in report.findings if finding.code != "not-reached"]


def assert_silent(launch, *args, **options):
    findings = findings_of(launch, *args, **options)
    assert not findings, "\n\n".join(map(str, findings))


def finds(code, severity="error", match="", **options):
    """Makes a test of `case(cured)`.

    Uncured, it must have only findings of this kind, whose parties are exactly the lines marked `# here`.
    Cured, it must have none.
    """

    def decorate(case):
        def test():
            source, first = inspect.getsourcelines(case)
            marked = {number for number, line in enumerate(source, first) if "# here" in line}
            findings = findings_of(case, False, **options)
            shown = "\n\n".join(map(str, findings))
            assert {(found.code, found.severity) for found in findings} == {(code, severity)}, shown
            assert {place.line for found in findings for place in found.locations} == marked, shown
            assert re.search(match, shown), shown
            assert_silent(case, True, **options)

        return test

    return decorate


def silent(case):
    return lambda: assert_silent(case)


def effort_of(launch, *arguments):
    """The work that no memo has saved in a silent launch."""

    class Meter(Checker):
        def finished(self, launch, listener, fault):
            super().finished(launch, listener, fault)
            names = "observed_calls", "replayed_steps", "thread_visits"
            self.effort = SimpleNamespace(**{name: getattr(listener, name) for name in names})

    with _observers.observing(Meter()) as meter:
        launch(*arguments)
    assert not meter.report.findings, str(meter.report)
    return meter.effort


def random(*shape, dtype=np.float32):
    return (np.random.default_rng(sum(shape)).random(shape) + 1).astype(dtype)


def zeros(*shape, dtype=np.float32):
    return np.zeros(shape, dtype)


# The rest is for use inside kernels.


def slots(address, ids, shape=(1, 64), dtype=pl.DT_FP32, space=Vec, compact=None):
    kind = pl.TileType(shape, dtype, space, compact=compact)
    return pl.make_tile_group(type=kind, addrs=address, mutex_ids=ids)


def tile(address, mutex, shape=(1, 64), dtype=pl.DT_FP32, space=Vec, compact=None):
    return slots(address, [mutex], shape, dtype, space, compact).next()


def order(first, then, event=0):
    pl.system.sync_src(set_pipe=first, wait_pipe=then, event_id=event)
    pl.system.sync_dst(set_pipe=first, wait_pipe=then, event_id=event)


def operands(a, b, size=32, compact=None):
    """Square Left and Right tiles, loaded from two tensors."""
    a_l1 = tile(0, 20, [size, size], pl.DT_FP16, Mat)
    b_l1 = tile(32768, 21, [size, size], pl.DT_FP16, Mat)
    left = tile(0, 22, [size, size], pl.DT_FP16, Left, compact)
    right = tile(0, 23, [size, size], pl.DT_FP16, Right, compact)
    pl.load(a_l1, a, [0, 0])
    pl.load(b_l1, b, [0, 0])
    pl.move(left, a_l1)
    pl.move(right, b_l1)
    return left, right
