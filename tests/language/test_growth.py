"""Compiling grows linearly with the text, and values that double on each line meet a limit."""

import sys

import pytest

from pypto_pro.language.parser import ParserError
from support.sources import run_body


def repeated(line, count, between="\n"):
    return between.join(line.format(i=i, next=i + 1) for i in range(count))


def in_registers(statements):
    return f"""
@pl.vector_function
def bump(r, on): r = vf.adds(r, 1.0, on)
@pl.vector_function
def registers(tile, n):
    on = vf.create_mask(); r = vf.load_align(tile, 0)
{statements}"""


# Each gives a body and a preamble.
SHAPES = {
    "branches that bind tiles": lambda n: (
        repeated("if n > {i}: t{i} = group.next()\nif n > {i}: t{i}[0, 0] = 1.0", n),
        "",
    ),
    "branches that bind one tile": lambda n: (
        "t = group.next()\n" + repeated("if n > {i}: t{i} = t\nt{i}[0, 0] = 1.0", n),
        "",
    ),
    "loops that bind tiles": lambda n: (
        repeated("for i in pl.range(n):\n    if i: t{i} = group.next()\nt{i}[0, 0] = 1.0", n),
        "",
    ),
    "exits between names": lambda n: (
        "for i in pl.range(n):\n" + repeated("    v{i} = i + {i}\n    if v{i} > 9: continue", n),
        "",
    ),
    "a chain of elif": lambda n: (
        "if n < 0: pass\n" + repeated("elif n == {i}: v{i} = n + 1; out[0] = v{i}", n),
        "",
    ),
    "reads of a table": lambda n: (
        repeated("out[0] = first(TABLE) + TABLE[{i}] + len(TABLE)", n),
        f"TABLE = list(range({10 * n}))\ndef first(table): return table[0]",
    ),
    "a tuple that nests": lambda n: ("t = (1, n)\n" + repeated("t = (1, t); u = t[1]", n), ""),
    "helpers": lambda n: (repeated("out[0] = f{i}(n)", n), repeated("def f{i}(v): return v + {i}", n)),
    "registers in loops": lambda n: (
        "registers(tile, n)",
        in_registers(
            repeated("    r{i} = vf.move(r)\n    for i in pl.range(n): r{i} = vf.move(r); r = r{i}", n)
        ),
    ),
    "registers passed on": lambda n: ("registers(tile, n)", in_registers(repeated("    bump(r, on)", n))),
}


def calls_made(folder, body, preamble):
    count = 0

    def tally(*_):
        nonlocal count
        count += 1

    sys.setprofile(tally)
    try:
        run_body(folder, body, preamble)
    finally:
        sys.setprofile(None)
    return count


@pytest.mark.parametrize("shape", SHAPES)
def test_the_work_for_each_line_does_not_grow(tmp_path, shape):
    _, small, middle, large = (calls_made(tmp_path, *SHAPES[shape](count)) for count in (1, 30, 60, 90))
    assert large - middle < 1.05 * (middle - small)


@pytest.mark.parametrize(
    ("first", "line", "limit"),
    [
        ("(n, n)", "(v, v)", "1048576 items"),
        ("tile", "pl.make_tuple(a=v, b=v)", "1048576 items"),
        ("[1]", "[v for _ in range(2)]", "1048576 items"),
        ("[1]", "v * 1000", "1048576 items"),
        ("'ab'", "v + v", "1048576 items"),
        ("'ab'", "f'{{v}}{{v}}'", "1048576 items"),
        ("'ab'", "v * 10**12", "1048576 items"),
        ("numpy.zeros(1)", "numpy.concatenate((v, v))", "1048576 items"),
        ("10", "len(list(range(v * v)))", "1048576 items"),
        ("1", "SHARED", "1048576 items"),
        ("3", "v * v", "65536 bits"),
        ("3", "v ** v", "65536 bits"),
        ("3", "pow(v, v)", "65536 bits"),
        ("3", "v << v", "65536 bits"),
        ("3", "squared(v)", "65536 bits"),
    ],
)
def test_values_that_double(tmp_path, first, line, limit):
    preamble = (
        "import numpy\ndef squared(v): return v * v\nSHARED = ()\nfor _ in range(60): SHARED = SHARED, SHARED"
    )
    with pytest.raises(ParserError, match=f"limit of {limit}") as caught:
        run_body(tmp_path, f"v = {first}\n" + repeated(f"v = {line}", 60), preamble)
    assert caught.value.span is not None


@pytest.mark.parametrize("decorator", ["", "@pl.vector_function\n"])
@pytest.mark.parametrize("argument", ["n", "1"])
def test_helpers_that_double_are_refused_before_they_are_expanded(tmp_path, decorator, argument):
    helpers = f"{decorator}def f0(v): undefined\n" + repeated(
        decorator + "def f{next}(v): f{i}(v); f{i}(v)", 60
    )
    with pytest.raises(ParserError, match="limit of 50000"):
        run_body(tmp_path, f"f60({argument})", helpers)
