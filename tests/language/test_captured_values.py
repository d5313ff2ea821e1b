"""What a kernel keeps of its surroundings, and what it does when they change."""

import gc
import importlib.util
import weakref

import numpy as np
import pytest

import pypto_pro
import pypto_pro.language as pl
from pypto_pro.language.parser import ParserError
from support import rejected
from support.sources import import_source

Out = pl.Tensor[[1], pl.DT_FP32]

PROGRAM = """
import dataclasses, functools, types
import numpy as np
import pypto_pro.language as pl

K, ZERO, NAN, SIZES, NESTED, TABLE, MODES = 2, 0.0, float("nan"), [1, 2], ([1], [2]), {{"a": 1, "b": 2}}, {{1}}
SMALL, LARGE = np.arange(4), np.arange(100_000)
ROW = pl.TileType([1, 8], pl.DT_FP32)
settings = types.ModuleType("settings")
settings.scale = 2

class Config:
    unit = 1
    def __init__(self): self.rows, self.steps = 2, 0
    @property
    def fresh(self): return types.SimpleNamespace(rows=self.rows)
    def times(self, v): return v * self.rows
    def in_python(self):
        assert self.rows
        return self.rows * self.unit

@dataclasses.dataclass(slots=True)
class Plan:
    rows: int

class Derived(Config): pass

config, plan, heavy, derived = Config(), Plan(2), Config(), Derived()
heavy.weights = np.zeros(1_000_000)

def helper(v, sizes=[1]): return v * K + sizes[0]
def in_python():
    assert K
    return int(K) + settings.scale
def clamped(v): return max(v, 0)
def cached(v, cache={{}}):
    assert v
    return cache.setdefault(v, v * K)
bound = functools.partial(helper, sizes=SIZES)

@pl.jit
def kernel(out: pl.Tensor[[1], pl.DT_FP32], n: pl.DT_INT64):
    with pl.section_vector():
        out[0] = {expression}
"""


def launch(kernel, *arguments):
    out = np.zeros(1, np.float32)
    kernel(out, *arguments)
    return out[0]


def launched_once(folder, expression):
    module = import_source(folder, PROGRAM.format(expression=expression))
    expected = np.float32(eval(expression, vars(module) | {"n": 1}))
    np.testing.assert_equal([launch(module.kernel, 1), launch(module.kernel, 1)], [expected] * 2)
    return module, expected


@pytest.mark.parametrize(
    ("expression", "change", "named"),
    [
        ("K", "K = 3", "`K`"),
        ("K", "K = 2.0", "`K`"),
        ("K", "del K", "`K`"),
        ("ZERO", "ZERO = -0.0", "`ZERO`"),
        ("SIZES[n]", "SIZES[1] = 5", "`SIZES`"),
        ("SIZES[0]", "SIZES[0] = True", "`SIZES`"),
        ("len(SIZES)", "SIZES.append(3)", "`SIZES`"),
        ("NESTED[1][0]", "NESTED[1][0] = 5", "`NESTED`"),
        ("TABLE['a']", "TABLE['a'] = 5", "TABLE"),
        ("TABLE.get('c', 7)", "TABLE['c'] = 5", "TABLE"),
        ("2 in MODES", "MODES.add(2)", "MODES"),
        ("1 if MODES else 2", "MODES.clear()", "MODES"),
        ("SMALL[2]", "SMALL[2] = 9", "SMALL"),
        ("LARGE[5000]", "LARGE[5000] = 9", "LARGE"),
        ("LARGE[10:][0]", "LARGE[10] = 9", "LARGE"),
        ("SMALL.tolist()[n]", "SMALL[1] = 9", "SMALL"),
        ("(SMALL * 2)[1]", "SMALL[1] = 9", "SMALL"),
        ("sum(int(v) for v in LARGE[:9])", "LARGE[1] = 9", "LARGE"),
        ("ROW.shape[1]", "ROW.shape[1] = 16", "`ROW`"),
        ("settings.scale", "settings.scale = 3", "settings.scale"),
        ("config.rows", "config.rows = 3", "config.rows"),
        ("config.unit", "Config.unit = 3", "config.unit"),
        ("config.fresh.rows", "config.rows = 3", "config.fresh"),
        ("config.times(n)", "config.rows = 3", "self.rows"),
        ("config.in_python()", "Config.unit = 3", "`unit`"),
        ("heavy.in_python()", "heavy.rows = 3", "heavy.in_python"),
        ("getattr(plan, 'rows')", "plan.rows = 3", "`rows`"),
        ("[config.rows * i for i in range(3)][n]", "config.rows = 3", "config.rows"),
        ("helper(n)", "K = 3", "`K`"),
        ("helper(n)", "helper = lambda v: v", "`helper`"),
        ("helper(n)", "helper.__defaults__[0][0] = 5", "`sizes`"),
        ("bound(n)", "SIZES[0] = 5", "bound"),
        ("in_python()", "K = 3", "`K`"),
        ("min(n, 5)", "min = max", "`min`"),
        ("len(SIZES)", "len = None", "`len`"),
        ("sum(abs(v) for v in SIZES)", "abs = lambda v: 0", "`abs`"),
        ("[abs(v) for v in SIZES][n]", "abs = lambda v: 0", "`abs`"),
        ("clamped(n)", "max = min", "`max`"),
        ("in_python()", "int = lambda v: 0", "`int`"),
        ("getattr(settings, 'shift', 1)", "settings.shift = 3", "settings"),
        ("derived.in_python()", "Derived.unit = 3", "derived.in_python"),
        ("in_python()", "settings.scale = 3", "`scale`"),
    ],
)
def test_a_changed_value_refuses_the_launch(tmp_path, expression, change, named):
    module, _ = launched_once(tmp_path, expression)
    exec(change, vars(module))
    out = np.zeros(1, np.float32)
    for _ in range(2):
        with pytest.raises(ValueError, match=f"{named}.* has changed") as caught:
            module.kernel(out, 1)
    assert not out.any() and caught.value.span["filename"] == module.__file__


@pytest.mark.parametrize(
    ("expression", "change"),
    [
        ("K", "ZERO = 1.0"),
        ("min(n, 5)", "max = 3"),
        ("min(n, 5)", "from builtins import min"),
        ("in_python()", "settings.shift = 3"),
        ("NAN", "NAN = float('nan')"),
        ("SIZES[n]", "SIZES = [1, 2]"),
        ("ROW.shape[1]", "ROW = pl.TileType([1, 8], pl.DT_FP32)"),
        ("plan.rows", "plan = Plan(2)"),
        ("TABLE['a']", "TABLE['b'] += 1"),
        ("TABLE.get('a')", "TABLE['b'] += 1"),
        ("LARGE[5000]", "LARGE[0] += 1"),
        ("config.times(n)", "config.steps += 1"),
        ("config.fresh.rows", "config.steps += 1"),
        ("config.in_python()", "config.steps += 1"),
        ("heavy.in_python()", "heavy.weights += 1"),
        ("cached(3) + cached(4)", "cached(5)"),
    ],
)
def test_a_change_that_the_kernel_cannot_see_is_no_reason_to_refuse(tmp_path, expression, change):
    module, expected = launched_once(tmp_path, expression)
    for _ in range(3):
        exec(change, vars(module))
        np.testing.assert_equal(launch(module.kernel, 1), expected)


def test_a_value_is_still_watched_after_harmless_changes(tmp_path):
    module, expected = launched_once(tmp_path, "config.in_python()")
    for _ in range(3):
        module.config.steps += 1
        module.config.rows = 3
        with pytest.raises(ValueError, match="has changed"):
            launch(module.kernel, 1)
        module.config.rows = 2
        assert launch(module.kernel, 1) == expected


def test_the_cure_works(tmp_path):
    module, _ = launched_once(tmp_path, "K")
    module.K = 3
    assert launch(pl.jit(module.kernel), 1) == 3


@pytest.mark.skipif(not importlib.util.find_spec("torch"), reason="needs torch")
def test_a_captured_tensor_that_changes():
    import torch

    table = torch.arange(4.0)

    @pl.jit
    def kernel(out: Out):
        out[0] = table[2].item()  # refused

    assert [launch(kernel), launch(kernel)] == [2, 2]
    table.numpy()[2] = 7
    with rejected(ValueError, match="table"):
        launch(kernel)


def test_a_local_may_be_rebound_but_not_changed(engine):
    scale, sizes = 2, [3]

    @pl.jit(mode="simt", max_threads=1)
    def kernel(out: Out):
        out[0] = pl.simt.cast(scale * sizes[0], pl.DT_FP32)  # refused

    assert launch(kernel[1, 1]) == 6
    scale = 5
    assert launch(kernel[1, 1]) == 6
    sizes[0] = 4
    with rejected(ValueError, match="`sizes`"):
        launch(kernel[1, 1])


class Settings:
    scale = 4


def reads_the_kernels_local():
    return settings.scale  # noqa: F821


def test_only_what_is_used_stays_alive():
    def make():
        unused, out, shape, held = (np.zeros(10) for _ in range(4))
        in_list, settings = [held], Settings()  # noqa: F841

        @pl.vector_function
        def registers():
            pass

        @pl.jit
        def kernel(out: Out):
            with pl.section_vector():
                registers()
                out[0] = out.shape[0] + reads_the_kernels_local()

        return kernel, [weakref.ref(each) for each in (unused, out, shape, held)]

    kernel, references = make()
    gc.collect()
    assert [reference() for reference in references] == [None] * 4
    assert launch(kernel) == 5


def test_del_frees_a_local_while_its_function_runs():
    large = np.zeros(10)
    reference = weakref.ref(large)

    @pl.jit
    def kernel(out: Out):
        out[0] = 1

    del large
    assert reference() is None and launch(kernel) == 1


def test_the_dict_of_locals_is_left_alone():
    size = 3
    named = locals()
    pl.jit(launch)
    assert named["size"] == size


def test_a_helper_defined_below_has_its_large_locals():
    def make():
        table = list(range(1000))

        @pl.jit
        def kernel(out: Out):
            out[0] = helper()

        def helper():
            return table[999]

        return kernel

    assert launch(make()) == 999


def test_a_local_that_is_gone_is_not_swapped_for_a_global(monkeypatch):
    def make():
        settings = Settings()  # noqa: F841

        @pl.jit
        def kernel(out: Out):
            out[0] = defined_later()  # noqa: F821

        return kernel

    kernel = make()
    monkeypatch.setitem(globals(), "defined_later", reads_the_kernels_local)
    monkeypatch.setitem(globals(), "settings", Settings())
    with pytest.raises(ParserError, match=r"`settings` .* is gone"):
        launch(kernel)


def test_checking_warns_where_the_kernels_name_hides_a_helpers():
    def make_helper(scale):
        def helper():
            return scale

        return helper

    helper, scale = make_helper(1), 2

    @pl.jit
    def kernel(out: Out):
        with pl.section_vector():
            out[0] = helper()

    with pypto_pro.checking() as report:
        assert launch(kernel) == scale
    assert [(found.code, found.severity) for found in report.findings] == [("suspicious", "warning")]
