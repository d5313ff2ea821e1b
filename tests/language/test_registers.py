"""Names of registers in branches and loops, and under aliases."""

import textwrap

import numpy as np
import pytest

import pypto_pro
from pypto_pro.language.parser import ParserSyntaxError
from support import rejected
from support.sources import import_source

PROGRAM = """
import pypto_pro.language as pl

@pl.vector_function
def bump(register, on):
    register = vf.adds(register, 1, on)

@pl.vector_function
def body(row, n):
    on = vf.create_mask()
    x = vf.load_align(row, 0)
{}
    vf.store_align(row, r, on)

@pl.jit
def kernel(data: pl.Tensor[[64], pl.DT_INT32], n: pl.DT_INT64):
    rows = pl.make_tile_group(type=pl.TileType(shape=[1, 64], dtype=pl.DT_INT32), addrs=0, mutex_ids=[0])
    with pl.section_vector():
        pl.load(rows[0], data, [0])
        body(rows[0], n)
        pl.store(data, rows[0], [0])
"""
X = np.arange(64, dtype=np.int32)


def run(folder, statements):
    data = X.copy()
    import_source(folder, PROGRAM.format(textwrap.indent(statements, "    "))).kernel(data, 4)
    return data.tolist()


@pytest.mark.parametrize(
    ("later", "expected"), [("vf.add(r, x, on)", 4 * X), ("vf.mul_add_dst(x, x, on)", X + 3 * X * X)]
)
def test_a_register_that_the_first_trip_assigns(engine, tmp_path, later, expected):
    loop = f"for i in pl.range(n):\n    if i == 0:\n        r = vf.move(x)\n    else:\n        r = {later}"
    assert run(tmp_path, loop) == expected.tolist()


def test_a_mask_that_the_first_trip_assigns(engine, tmp_path):
    loop = "for i in pl.range(n):\n    if i == 0:\n        m = vf.create_mask()\n    r = vf.adds(x, 1, m)\n    m = vf.update_mask(i)"
    assert run(tmp_path, loop) == [1, 2] + [0] * 62


@pytest.mark.parametrize(
    ("statements", "expected"),
    [
        ("m = on\nif n > 1:\n    m = vf.update_mask(1)\nr = vf.adds(x, 1, m)", (X + 1) * (X < 1)),
        (
            "m = on\nfor i in pl.range(n):\n    r = vf.adds(x, 1, m)\n    m = vf.update_mask(i)",
            (X + 1) * (X < 2),
        ),
        (
            "s = x\nfor i in pl.range(n):\n    t = vf.adds(s, 1, on)\n    s = t\nr = vf.add(s, x, on)",
            2 * X + 4,
        ),
        (
            "y = vf.neg(x, on)\nfor i in pl.range(n - 1):\n    t = x\n    x = y\n    y = t\nr = vf.sub(x, y, on)",
            -2 * X,
        ),
        (
            "r = None\nfor i in pl.range(n):\n    if i == 0:\n        r = vf.move(x)\n    else:\n        r = vf.add(r, x, on)",
            4 * X,
        ),
        (
            "for i in pl.range(n):\n    y = vf.adds(x, i, on)\n    if i > 0:\n        r = vf.add(prev, y, on)\n    prev = y",
            2 * X + 5,
        ),
        (
            "for i in pl.range(n):\n    y = vf.adds(x, i, on)\n    if i == 0:\n        r = y\n    else:\n        r = vf.add(r, y, on)",
            4 * X + 6,
        ),
        ("r = (x, vf.neg(x, on))[n - 3]", -X),
        ("x = vf.astype(x, on, dtype=pl.DT_FP32)\nx = vf.load_align(row, 0)\nr = vf.adds(x, 1, on)", X + 1),
        ("_ = vf.bit_cast(x, dtype=pl.DT_UINT8)\n_, r = vf.de_interleave(x, x)", np.tile(X[1::2], 2)),
        (
            "for i in pl.range(2):\n    a = vf.create_addr_reg(1)\n    if n > 1:\n        a = vf.create_addr_reg(9)\n    r = vf.load_align(row, a, dist=pl.LoadDist.BRC)",
            np.full(64, 9),
        ),
    ],
)
def test_rebinding_a_name_leaves_other_names_alone(engine, tmp_path, statements, expected):
    assert run(tmp_path, statements) == expected.tolist()


def test_two_results_need_two_names(tmp_path):
    with rejected(ParserSyntaxError, match="both results"):
        run(tmp_path, "r, r = vf.mull(x, x, on)  # refused")


@pytest.mark.parametrize(
    ("statements", "severities"),
    [
        ("r = x\nx = vf.adds(x, 1, on)", ["warning"]),
        ("bump(x, on)\nr = vf.move(x)", ["note"]),
        ("r = x\nr = vf.adds(r, 1, on)", []),
    ],
)
def test_checking_warns_where_an_alias_shows_a_write(engine, tmp_path, statements, severities):
    with pypto_pro.checking(notes=True) as report:
        assert run(tmp_path, statements) == (X + 1).tolist()
    assert [(found.code, found.severity) for found in report.findings] == [
        ("portability", severity) for severity in severities
    ]
