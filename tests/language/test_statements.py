"""Programs that mean the same as in Python, which is their oracle."""

import random
import textwrap
import types

import pytest

from support import faults
from support.sources import run_body

HELPERS = """
def first_multiple(limit, factor=3):
    for i in pl.range(1, limit):
        for j in pl.range(2):
            if i % factor == 0:
                return i, j + 10
    return -1, limit

def bump(record, amount):
    amount = amount * 2
    record.total += amount

def pick(flag, a, b):
    if flag:
        return pl.make_tuple(value=a, rest=(b, 1))
    return pl.make_tuple(value=b, rest=(a, 2))

def positive(value):
    if value > 0:
        return value

TABLE = [7, 11, 13]
"""

PROGRAMS = [
    "a, b = 0, 1\nfor i in pl.range(n):\n    a, b = b, a + b\nout[0] = a; out[1] = b; out[2] = i",
    "for i in pl.range(2, n + 4, 3):\n    out[i] = i\n    i = 100",
    "total = 7\nfor i in pl.range(n, 2):\n    total = 0\nout[0] = total",
    "for i in pl.range(n, 0, -2):\n    out[i] = 1",
    "for i in pl.range(0, 16, n):\n    n = 1\n    out[i] = 1",
    "k = 0\nwhile out[0] < n:\n    out[0] += 2\n    k += 1\nout[1] = k",
    "k = 0\nwhile True:\n    k += 1\n    if k % 2:\n        continue\n    out[k] = k\n    if k > n:\n        break\nout[0] = k",
    "for i in pl.range(4):\n    for j in pl.range(4):\n        if j > i:\n            break\n        last = 4 * i + j\n        out[last] = 1\nout[1] = last",
    "if n > 9:\n    v = 1\nelif n > 4:\n    v = 2\nelse:\n    v = 3\nout[0] = v",
    "v = None\nif n > 2:\n    v = n\nout[0] = v",
    "for i in pl.range(3):\n    if i == 0:\n        kept = 9\n    out[i] = kept",
    "for i in pl.range(n):\n    if i == 0:\n        total = 10\n    total += i\nout[0] = total",
    "for i in pl.range(n):\n    if i == 0:\n        v = (1, n)\n    else:\n        v = (v[1], v[0] + i)\n    out[i] = v[1]",
    "for i in pl.range(2):\n    for j in pl.range(3):\n        if i + j == 0:\n            v = n\n        if j == 1:\n            v = i\n        out[3 * i + j] = v",
    "for i in pl.range(n):\n    if i == 0:\n        first = i\n        continue\n    out[i] = first + 1",
    "prev = None\nfor i in pl.range(n):\n    if i > 0:\n        out[i] = prev + 1\n    prev = i * i",
    "for i in pl.range(n):\n    for j in pl.range(i):\n        out[i] += prev[1]\n    prev = (0, i + 3)",
    "v = None\nfor i in pl.range(n):\n    v = v * 2 if i else 3\nout[0] = v",
    "v = None\nfor i in pl.range(n):\n    if i == 0:\n        v = 3\n        continue\n    v += i\nout[0] = v",
    "s = pl.struct('S', marks=[n, 2])\nt = pl.struct('T', marks=s.marks)\nout[0] = t.marks[0] * t.marks[1] + (2 in t.marks)",
    "for i in pl.range(n):\n    if i == 1:\n        v = i\n    if i == 2:\n        v = i * 7\nout[0] = v",
    "for i in pl.range(n):\n    s = pl.struct('S', v=i)\n    if i == 2:\n        kept = s\nout[0] = kept.v",
    "out[0] = n > 9 if n < 2 else 7",
    "last = None\nfor i in pl.range(3):\n    last = i + 5\nout[0] = last",
    "v = (1, (2, n))\nfor i in pl.range(3):\n    v = (v[1][0], (v[1][1], v[0]))\nout[0] = v[0]; out[1] = v[1][1]",
    "v = 1.5\nv = n\nv = (v, v)\nout[0] = v[1]",
    "v = (1, 2)\nfor i in pl.range(3):\n    v = i\n    out[i] = v",
    "out[0] = 1\nif n > 2:\n    return\nout[1] = 1",
    "a, b = first_multiple(n)\nc, _ = first_multiple(n, 7)\nd, e = first_multiple(n, factor=2)\nout[0] = a + b; out[1] = c; out[2] = d * e",
    "s = pl.struct('S', total=1)\nt = s\namount = n\nbump(t, amount)\nbefore = s.total\ns.total = 0\nout[0] = before; out[1] = amount; out[2] = t.total",
    "for i in pl.range(3):\n    s = pl.struct('S', total=i, marks=[0, 0, 0])\n    s.marks[i] += 4\n    out[i] = s.total + s.marks[0] + s.marks[2]",
    "s = pl.struct('S', marks=[1, 2])\ns.marks = [n, 9]\nmarks = s.marks\nout[0] = marks[n - 5] * marks[1]",
    "r = pick(n > 9, 4, n)\nq = pick(True, 4, n)\nout[0] = r.value; out[1] = r.rest[0] + r.rest[1]; out[2] = q.value",
    "for i in pl.range(3):\n    out[i] = TABLE[i] + len(TABLE)",
    "v = None\nif n > 9:\n    v = 3\nout[0] = v is None; out[1] = 1 if v else 2; out[2] = v == 3",
    "v = 3\nfor i in pl.range(n):\n    out[i] = 1 if v else 2\n    v = None",
    "last = None\nfor i in pl.range(n):\n    out[i] = i // 2 != last\n    last = i // 2",
    "best = None\nfor i in pl.range(n):\n    if best is None or i % 3 > best:\n        best = i % 3\n    out[i] = best",
    "for i in pl.range(n):\n    v = positive(i - 2)\n    out[i] = -1 if v is None else v",
    "v = None\nfor i in pl.range(n):\n    if i > 0:\n        out[i] = v[0] is None\n    v = (None, i)",
    "a, b = pl.const(1, pl.DT_INT8), pl.const(1, pl.DT_INT8)\nfor i in pl.range(2):\n    b = a\n    for j in pl.range(2):\n        out[i] += b\n        b = pl.const(1, pl.DT_INT16)\n    a = 2**40",
    "'a string'\npass\nout[n] += 2; out[n] *= 7; out[n] //= 3; out[n] <<= 2; out[n] ^= 1",
]


def in_python(body, n=5):
    pl = types.SimpleNamespace(
        range=range,
        const=lambda value, _: value,
        DT_INT8=None,
        DT_INT16=None,
        make_tuple=types.SimpleNamespace,
        struct=lambda _, **fields: types.SimpleNamespace(**fields),
    )
    names = {"pl": pl}
    exec(f"{HELPERS}\ndef kernel(out, n):\n{textwrap.indent(body, '    ')}", names)
    out = [0] * 16
    names["kernel"](out, n)
    return out


@pytest.mark.parametrize("body", PROGRAMS)
def test_programs(tmp_path, body):
    assert run_body(tmp_path, body, HELPERS)[0] == in_python(body)


def random_statements(rng, depth, in_loop):
    def value():
        a, b = rng.choices(["a", "b", "c", "n", "3", "out[2]"], k=2)
        return rng.choice(
            [a, f"({a} {rng.choice('+-*^')} {b}) % 97", f"({a} if {b} % 2 else 5)", f"min({a}, {b})"]
        )

    def block(header, loops=in_loop):
        return f"{header}\n" + textwrap.indent(random_statements(rng, depth - 1, loops), "    ")

    makers = [
        lambda: f"{rng.choice('abc')} = {value()}",
        lambda: "{}, {} = {}, {}".format(*rng.sample("abc", 2), value(), value()),
        lambda: f"out[{value()} % 12] += {value()}",
    ]
    if in_loop:
        makers.append(lambda: f"if {value()} % 3 == 0:\n    {rng.choice(['break', 'continue'])}")
    if depth:
        makers += [
            lambda: block(f"if {value()} < {value()}:") + "\n" + block("else:"),
            lambda: block(f"if {value()} % 2 or {value()} > 50:"),
            lambda: block(f"for {rng.choice('abi')} in pl.range({value()} % 4):", True),
            lambda: (
                f"w{depth} = 0\n" + block(f"while w{depth} < 3 and {value()} != 7:\n    w{depth} += 1", True)
            ),
        ]
    return "\n".join(rng.choice(makers)() for _ in range(rng.randint(1, 4)))


@pytest.mark.parametrize("seed", range(60))
def test_random_programs(tmp_path, seed):
    body = f"a, b, c = 1, n, 8\n{random_statements(random.Random(seed), 3, False)}\nout[13] = a; out[14] = b; out[15] = c"
    assert run_body(tmp_path, body)[0] == in_python(body), body


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ("v = pl.const(1, pl.DT_INT32)\nfor i in pl.range(n):\n    v = v * 1000\nout[0] = v", 10**15),
        ("v = pl.const(1, pl.DT_INT8)\nif n > 1:\n    v = n * 1000\nout[0] = v", 5000),
        ("v = 0\nfor i in pl.range(n):\n    v = v + 0.5\nout[0] = v * 10", 0),
        ("v = pl.astype(n * 20, pl.DT_INT8)\nif n > 1:\n    v = v + v\nout[0] = v", -56),
        (
            "for i in pl.range(n):\n    if i == 0:\n        t = group[0]\n    if i == 2:\n        t = group[1]\n    t[0, 0] = i\nout[0] = 10 * group[0][0, 0] + group[1][0, 0]",
            14,
        ),
        (
            "kept = None\nfor i in pl.range(2):\n    t = group.next()\n    t[0, 0] = i + 7\n    if i == 0:\n        kept = t\nout[0] = kept[0, 0]",
            7,
        ),
        (
            "prev = None\nfor i in pl.range(n):\n    t = group.next()\n    t[0, 0] = i\n    if i > 0:\n        out[0] = out[0] * 10 + prev[0, 0] + 1\n    prev = t",
            1234,
        ),
        (
            "for i in pl.range(2):\n    t = group.next()\n    t[0, 0] = i + 7\n    if i == 1:\n        continue\n    kept = t\nout[0] = kept[0, 0]",
            7,
        ),
        (
            "for i in pl.range(2):\n    t = group.next()\n    t[0, 0] = i + 7\n    if i == 0:\n        kept = (t, 1)\nout[0] = kept[0][0, 0]",
            7,
        ),
        ("out[0] = 1 + (n < 2 and group[n][0, 0] > (tile, tile)[n][0, 0])", 1),
        (
            "for i in pl.range(2):\n    t = group.next()\n    t[0, 0] = i + 7\n    if i == 1:\n        t = tile\n        continue\n    kept = t\nout[0] = kept[0, 0]",
            7,
        ),
        ("out[0] = pl.const(0xFFFFFFFF, pl.DT_INT32) + pl.const(-1, pl.DT_UINT8)", 254),
        ("s = pl.struct('S', shape=[n, 3])\nout[0] = pl.make_tensor(ptr, s.shape).shape[0]", 5),
        ("if n > 9:\n    v = n\nout[0] = v + 1", 1),
        ("for i in pl.range(n / 2.5):\n    out[0] += 1", 2),
        (
            "for i in pl.range(n - 5):\n    pair = pl.make_tuple(t=group[1], o=out)\npair.o[0] = pair.t.valid_shape[1]",
            8,
        ),
        (
            "if n > 1:\n    size = 8\nelse:\n    size = 8\nt = pl.make_tile(pl.TileType(shape=[1, size], dtype=pl.DT_FP32), addr=512)\nout[0] = t.valid_shape[1]",
            8,
        ),
        (
            "s = pl.struct('S', v=1)\nt = pl.struct('S', v=2)\nu = s if n > 1 else t\nu.v = 7\nout[0] = 10 * s.v + u.v",
            17,
        ),
        (
            "s = pl.struct('S', v=pl.const(1, pl.DT_INT8), f=0.0, b=False)\ns.v = 300; s.f = n; s.b = 7\nout[0] = s.v + s.f / 2 * 100 + s.b",
            295,
        ),
        (
            "a = pl.struct_array(3, 'S', v=1, w=[2, 3])\ni = n - 4\nc = a[i]\ni = 0\nc.v = 50\na[2].w[n - 4] = 400\nout[0] = a[0].v + a[1].v + a[2].w[1] + a[1].w[1]",
            454,
        ),
        ("s = pl.struct('S', v=1)\nt = pl.struct('S', v=2)\n(s, t)[n - 4].v = 9\nout[0] = t.v", 9),
    ],
)
def test_where_kernels_differ_from_python(tmp_path, body, expected):
    assert run_body(tmp_path, body)[0][0] == expected


@pytest.mark.parametrize(
    "choice",
    [
        "t = group[0]\nif n > 1:\n    t = group[1]",
        "t = group[1] if n > 1 else group[0]",
        "t = (group[0], group[1])[n - 4]",
        "t = group[0]\nfor i in pl.range(n):\n    t[0, 1] = 1.0\n    t = group[1]",
    ],
)
def test_a_chosen_tile_is_a_copy_of_the_descriptor(tmp_path, choice):
    body = f"pl.set_validshape(group[1], [2, 8])\n{choice}\nout[0] = t.valid_shape[0]\npl.set_validshape(t, [3, 8])\nout[1] = group[1].valid_shape[0]\nt[0, 0] = 6.0\nout[2] = group[1][0, 0]"
    assert run_body(tmp_path, body)[0][:3] == [2, 2, 6]


@pytest.mark.parametrize(
    "choice",
    [
        "p = ptr if i == 1 else None",
        "p = None\nif i == 1:\n    p = ptr",
        "p = ptr + 1\nfor j in pl.range(i ^ 1):\n    p = None",
        "p = None\nfor j in pl.range(i % 2):\n    p = ptr + j",
        "pair = (ptr, 1) if i == 1 else (None, 2)\np = pair[0]",
        "p = (ptr if i > 0 else None, ptr if i > 2 else None)[i // 2]",
        "p = if_one(i, ptr)",
    ],
)
def test_a_ptr_that_is_none_on_some_paths(tmp_path, choice):
    helper = "def if_one(i, value):\n    if i == 1:\n        return value"
    body = f"for i in pl.range(3):\n{textwrap.indent(choice, '    ')}\n    out[i] = p is None"
    assert run_body(tmp_path, body, helper)[0][:3] == [1, 0, 1]


def test_a_vector_function_sees_that_a_scalar_is_none(engine, tmp_path):
    helper = """
    @pl.vector_function
    def mark(tile, value):
        vf.store_align(tile, vf.full(7.0 if value is None else 3.0, dtype=pl.DT_FP32), vf.create_mask())
    """
    body = "for i in pl.range(2):\n    mark(tile, 0 if i else None)\n    out[i] = tile[0, 0]"
    assert run_body(tmp_path, body, helper)[0][:2] == [7, 3]


def test_a_helper_that_loops_over_constants_gives_a_constant(tmp_path):
    helper = "def power_of_two(n):\n    p = 1\n    while p < n:\n        p *= 2\n    return p"
    body = "row = pl.TileType(shape=[1, power_of_two(9)], dtype=pl.DT_FP32)\nout[0] = row.shape[1]\nout[1] = power_of_two(n)"
    assert run_body(tmp_path, body, helper)[0][:2] == [16, 8]


def test_views_and_pointers(engine, tmp_path):
    body = """
    view = pl.make_tensor(ptr + 2, [n - 3, 3], [100, 1])
    view[1, 1] = 1.0
    moved = ptr
    for i in pl.range(n):
        moved = pl.addptr(moved, 2)
    other = pl.make_tensor(moved, [4])
    chosen = other if n > 1 else pl.make_tensor(real, [2])
    chosen[1] = 2.0
    real[0, 15] = 3.0
    out[0] = pl.make_tensor(pl.make_ptr(real, pl.DT_INT32), [16])[15]
    rows, cols = view.shape
    out[1] = rows * cols + chosen.shape[0]
    """
    out, real = run_body(tmp_path, body)
    assert out[:2] == [0x40400000, 10]
    assert {i: value for i, value in enumerate(real) if value} == {6: 1, 11: 2, 15: 3}


@pytest.mark.parametrize(
    "statement",
    [
        "out[n + 11] = 1",
        "out[0] = out[4 - n]",
        "out[n * 2**59] = 1",
        "tile[n * 10**6, 0] = 1.0",
        "out[0] = (1, 2)[n]",
        "t = (tile, tile)[-n]",
        "t = group[n]; t[0, 0] = 1.0",
        "s = pl.struct('S', a=[1, 2]); s.a[n] = 1",
        "s = pl.struct_array(2, 'S', v=0); s[n].v = 1",
    ],
)
def test_a_stray_index_faults(tmp_path, statement):
    with faults("out-of-bounds"):
        run_body(tmp_path, f"{statement}{'; t[0, 0] = 1.0' * statement.startswith('t = (')}  # faults")
