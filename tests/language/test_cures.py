"""A mistake that a newcomer is likely to make is refused with its cure."""

import re

import pytest

import pypto_pro.language as pl
from pypto_pro import _errors as newer
from pypto_pro.language.parser import diagnostics
from support import rejected
from support.sources import run_body

WRONG_KIND = diagnostics.ParserSyntaxError, newer.InvalidType
WRONG_COUNT = diagnostics.InvalidOperationError, newer.InvalidArgument
WRONG_LOOP = diagnostics.ParserSyntaxError, newer.NotSupported
NOT_CONSTANT = diagnostics.UnsupportedFeatureError, newer.NotSupported
WRONG_INDEX = diagnostics.ParserTypeError, newer.InvalidType


def assert_cure(folder, classes, cure, body, preamble=""):
    with rejected(*classes) as caught:
        run_body(folder, body, preamble)
    told = f"{str(caught.value).splitlines()[0]} {caught.value.hint}"
    assert re.search(rf"{re.escape(cure)}(?!\w)", told), told


@pytest.mark.parametrize(
    ("classes", "statement", "cure"),
    [
        (WRONG_COUNT, "pl.max(tile, tile, tile)", "pl.maximum"),
        (WRONG_KIND, "v = pl.min(tile, tile)", "pl.minimum"),
        (WRONG_KIND, "v = max(tile, 0.0)", "pl.maximum"),
        (WRONG_COUNT, "v = pl.max(n, n, n)", "max(a, max(b, c))"),
        (WRONG_LOOP, "for i in range(2): pass", "pl.range in place of range"),
        (WRONG_LOOP, "for i in (1, 2): pass", "index the sequence"),
        (NOT_CONSTANT, "v = 1 in range(n)", "pl.range in place of range"),
        (WRONG_KIND, "pl.exp(group, tile)", ".next()"),
        (WRONG_KIND, "pl.add(tile, tile, group)", ".next()"),
        (WRONG_KIND, "pl.load(group, real, [0, 0])", ".next()"),
        (WRONG_KIND, "pl.store(real, group, [0, 0])", ".next()"),
        (NOT_CONSTANT, "v = len(real)", "real.shape[0]"),
        (NOT_CONSTANT, "v = abs(tile)", "pl.abs"),
        (NOT_CONSTANT, "v = math.exp(x)", "SIMT functions have pl.simt.exp"),
        (NOT_CONSTANT, "v = int(x)", "pl.astype"),
        (WRONG_KIND, "v = pl.TileType([1, 64])", "TileType.__init__() missing"),
    ],
)
def test_in_a_kernel(tmp_path, classes, statement, cure):
    assert_cure(tmp_path, classes, cure, f"{statement}  # refused")


@pytest.mark.parametrize(
    ("classes", "expression", "cure"),
    [
        (WRONG_KIND, "vf.mul(r, 2.0, m)", "vf.muls"),
        (WRONG_KIND, "vf.adds(r, r, m)", "vf.add"),
        (WRONG_KIND, "vf.div(r, 2.0, m)", "vf.full"),
        (WRONG_KIND, "vf.sub(2.0, r, m)", "vf.full"),
        (WRONG_KIND, "max(r, r)", "vf.max"),
        (NOT_CONSTANT, "math.sqrt(r)", "vf.sqrt"),
    ],
)
def test_in_a_vector_function(tmp_path, classes, expression, cure):
    function = f"""
        @pl.vector_function
        def body(t):
            m = vf.create_mask()
            r = vf.load_align(t)
            v = {expression}  # refused
    """
    assert_cure(tmp_path, classes, cure, "body(tile)", function)


@pytest.mark.parametrize(
    ("classes", "statement", "cure"),
    [
        (NOT_CONSTANT, "v = math.exp(t[0, 0])", "use pl.simt.exp"),
        (NOT_CONSTANT, "v = int(t[0, 0])", "pl.simt.cast"),
        (NOT_CONSTANT, "v = len(t)", "t.shape[0]"),
        (WRONG_INDEX, "v = t[0, pl.simt.thread_idx()]", ".x, .y, .z"),
        (WRONG_INDEX, "t[0, pl.simt.block_idx()] = 1.0", ".x, .y, .z"),
        (WRONG_KIND, "v = pl.simt.thread_idx() + 1", ".x, .y, .z"),
    ],
)
def test_in_a_simt_function(tmp_path, classes, statement, cure):
    function = f"""
        @pl.vector_function(mode="simt", max_threads=32)
        def body(t):
            {statement}  # refused
    """
    assert_cure(tmp_path, classes, cure, "body[8](real)", function)


def test_a_tile_type_on_the_host_names_itself():
    with pytest.raises(TypeError, match=r"^TileType\..*'dtype'"):
        pl.TileType([1, 64])
