"""What a body sees, and what it folds."""

import functools
import types

import numpy as np
import pytest

import pypto_pro.language
import pypto_pro.language as pl
from pypto_pro.language import Vf as registers
from pypto_pro.language import add as tile_add
from support.sources import run_body

Out = pl.Tensor[[pl.DYNAMIC], pl.DT_INT64]

PREAMBLE = """
import types, numpy
K, SIZES, TABLE, MODE, OPTION = 3, [8, 16], {"a": 24}, "fast", None
CONFIG = types.SimpleNamespace(rows=numpy.int64(5), dtype=pl.DT_FP16)
def round_up(value, unit):
    return (value + unit - 1) // unit * unit
def not_kernel_code(count):
    return sum(2**i for i in range(count))
"""


@pytest.mark.parametrize(
    ("expression", "expected"),
    [
        ("2**K", 8),
        ("len(SIZES) + SIZES[1]", 18),
        ("TABLE['a']", 24),
        ("CONFIG.rows", 5),
        ("4 if MODE == 'fast' and OPTION is None else 0", 4),
        ("2 if CONFIG.dtype in (pl.DT_FP16, pl.DT_BF16) else 0", 2),
        ("[8 * i for i in range(3)][2]", 16),
        ("int(math.sqrt(49.0)) + CONFIG.dtype.get_bit()", 23),
        ("round_up(K * 7, 8)", 24),
        ("not_kernel_code(K)", 7),
        ("out.shape[0] * pl.const(2, pl.DT_INT32)", 32),
        ("(n, 6)[1]", 6),
        ("3 if pl.constexpr(K > 2) else undefined", 3),
        ("3 if constexpr(K < 2) else 9", 9),
        ("1 + (1 < K < 5)", 2),
    ],
)
def test_constants_can_size_a_tile(tmp_path, expression, expected):
    body = f"rows = {expression}\nout[0] = pl.make_tile(pl.TileType(shape=[rows, 8], dtype=pl.DT_FP32), addr=0).valid_shape[0]"
    assert run_body(tmp_path, body, PREAMBLE)[0][0] == expected


def launch(kernel, size=1, blocks=1):
    out = np.zeros(size, np.int64)
    kernel[None, blocks](out)
    return out.tolist()


def test_a_folded_branch_is_not_compiled(tmp_path):
    assert (
        run_body(tmp_path, "if K > 5:\n    raise undefined(pl.nothing)\nelse:\n    out[0] = 1", PREAMBLE)[0][
            0
        ]
        == 1
    )


def test_locals_are_captured_at_decoration_and_globals_at_compilation(monkeypatch):
    early = 1

    @pl.jit
    def kernel(out: Out):
        out[0] = early + LATE + defined_below()  # noqa: F821

    def defined_below():
        return 100

    early = 2
    monkeypatch.setitem(globals(), "LATE", 10)
    assert launch(kernel) == [111]
    monkeypatch.setitem(globals(), "LATE", 20)
    with pytest.raises(ValueError, match="`LATE` has changed"):
        launch(kernel)


def test_a_body_may_shadow_a_global_after_reading_it(tmp_path):
    assert run_body(tmp_path, "K = K + n\nout[0] = K", PREAMBLE)[0][0] == 8


def test_the_kernels_capture_wins_over_a_helpers():
    def make_helper(clash, own):
        def helper():
            return clash + own

        return helper

    helper, clash = make_helper(1, 10), 2

    @pl.jit
    def kernel(out: Out):
        out[0] = helper()

    assert launch(kernel) == [clash + 10]


class Factory:
    scale = 3

    def times(self, value):
        return value * self.scale

    def build(self, offset):
        @pl.jit
        def kernel(out: Out):
            with pl.section_vector():
                out[0] = self.times(pl.get_block_num()) + shifted(out[0])

        def add(amount, value):
            return value + amount

        shifted = functools.partial(add, offset)
        return kernel


def test_kernels_from_factories_and_methods():
    assert [launch(Factory().build(offset)) for offset in (10, 20)] == [[13], [23]]


def test_operations_are_recognised_under_any_spelling(engine):
    plus = registers.add

    @pl.vector_function
    def quadruple(tile):
        mask = vf.create_mask()  # noqa: F821
        value = pl.vf.load_align(tile, 0)
        value = pl.Vf.add(value, value, mask)
        value = plus(value, value, mask)
        registers.store_align(tile, value, mask)

    @pl.jit
    def kernel(x: pl.Tensor[[1, 64], pl.DT_FP32]):
        tile = pl.make_tile_group(type=pl.TileType([1, 64], pl.DT_FP32), addrs=0, mutex_ids=[0]).current()
        with pypto_pro.language.section_vector():
            pl.load(tile, x, [0, 0])
            quadruple(tile)
            tile_add(tile, tile, tile)
            pl.store(x, tile, [0, 0])

    x = np.ones((1, 64), np.float32)
    kernel(x)
    assert (x == 8).all()


def test_on_the_host():
    with pytest.raises(RuntimeError, match="inside a kernel"):
        pl.add(1, 2, 3)
    with pytest.raises(RuntimeError, match="inside a kernel"):
        pl.Vf.exp(1, 2)
    assert pl.struct("S", a=1) == pl.make_tuple(a=1) == types.SimpleNamespace(a=1)
    assert pl.jit(launch) is launch
    with pytest.warns(DeprecationWarning):
        assert pl.inline(launch) is launch


def describe_core(out, row):
    out[4 * row] = pl.get_block_idx()
    out[4 * row + 1] = pl.get_block_num()
    out[4 * row + 2] = pl.get_subblock_idx()
    out[4 * row + 3] = pl.get_subblock_num()


@pytest.mark.parametrize(("has_cube", "has_vector"), [(False, True), (True, False), (True, True)])
def test_sections_decide_the_cores(engine, has_cube, has_vector):
    @pl.jit
    def kernel(out: Out):
        if has_cube:
            with pl.section_cube():
                describe_core(out, pl.get_block_idx())
        if has_vector:
            with pl.section_vector():
                describe_core(out, 2 + pl.get_block_idx())

    lanes = 2 if has_cube else 1
    cube = [[b, 2, 0, 1] if has_cube else [0] * 4 for b in range(2)]
    vector = [[i, 2, i % lanes, lanes] if has_vector and i < 2 * lanes else [0] * 4 for i in range(4)]
    assert launch(kernel, 24, 2) == np.ravel(cube + vector).tolist()


def test_each_side_sees_only_its_own_sections():
    @pl.jit
    def kernel(out: Out):
        value = 1
        with pl.section_cube():
            value = 10
            with pl.section_vector():
                value = never_compiled  # noqa: F821
        with pl.section_vector():
            value += 1
        out[pl.get_subblock_num() - 1 + pl.get_subblock_idx()] = value

    assert launch(kernel, 3) == [10, 2, 2]


def test_a_section_that_returns_does_not_hide_the_other_side():
    @pl.jit
    def kernel(out: Out):
        with pl.section_vector():
            out[pl.get_subblock_idx()] = 1
            return
        with pl.section_cube():
            out[2] = 2

    assert launch(kernel, 3) == [1, 1, 2]


def test_threads_index_a_tuple_of_containers(engine):
    @pl.vector_function(mode="simt", max_threads=4)
    def deal(even, odd):
        thread = pl.simt.linear_thread_idx()
        (even, odd)[thread % 2][thread // 2] = thread + 10

    @pl.jit
    def kernel(even: pl.Tensor[[2], pl.DT_INT64], odd: pl.Tensor[[2], pl.DT_INT64]):
        with pl.section_vector():
            deal[4](even, odd)

    out = np.zeros((2, 2), np.int64)
    kernel(*out)
    assert out.tolist() == [[10, 12], [11, 13]]


def test_code_outside_sections_may_belong_to_the_only_side():
    @pl.jit
    def kernel(out: Out):
        with pl.section_cube():
            value = 4
        pl.system.bar_m()
        out[0] = value

    assert launch(kernel) == [4]
