"""Each program is refused on its last line, or on the one marked, with both generations' classes."""

import pickle
import traceback

import pytest

import pypto_pro.language as pl
from pypto_pro import _errors as newer
from pypto_pro.language.parser import diagnostics
from support import rejected
from support.sources import import_source, run_body

S, T, U = diagnostics.ParserSyntaxError, diagnostics.ParserTypeError, diagnostics.UndefinedVariableError
F, OP = diagnostics.UnsupportedFeatureError, diagnostics.InvalidOperationError

HELPERS = """
TABLE = {"a": 1}
def one(value): return value
def silent(value): pass
def starred(*values): return 1
def wants_float(value: pl.DT_FP32): return value
def wants_rows(t: pl.Tensor[[pl.DYNAMIC, 4], pl.DT_FP32]): return 1
@pl.vector_function
def registers(t): pass
"""

CASES = {
    (F, newer.NotSupported): [
        "assert n", "raise ValueError", "del n", "import os", "global g", "v: int", "def f(): pass", "class C: pass",
        "try: pass  # refused\nfinally: pass", "match n:  # refused\n    case 1: pass", "with open('f'): pass",
        "v = n**2", "v = n @ n", "v = f'{n}'", "v = [n for _ in range(2)]", "v = lambda: n", "v = (w := n)",
        "v = int(x)", "v = real.dtype", "v = ptr - 1", "v = ptr * 2", "v = pl.DT_FP16 < pl.DT_FP32",
        "a = pl.struct_array(2, 'S', v=0); v = len(a)", "a = pl.struct_array(2, 'S', v=0); v = a[0:1]", "v = group.last()",
    ],
    (S, newer.NotSupported): [
        "a = b = n", "(a, b), c = (1, 2), 3", "a, *b = 1, 2", "[a, b] = 1, 2", "out[0]: int = 1", "return n",
        "for i in range(3): pass", "for i in (1, 2): pass", "for i, j in pl.range(3): pass",
        "for i in pl.range(3): pass  # refused\nelse: pass", "while n: break  # refused\nelse: pass",
        "v = 1 < n < 3", "v = real[0:1, :]", "v = starred(n)",
    ],
    (S, newer.InvalidArgument): [
        "for i in pl.range(): pass", "for i in pl.range(stop=3): pass", "with pl.section_vector(), pl.section_vector(): pass",
        "v = one(*(n,))", "v = pl.const(1)", "pl.add(tile, tile)", "pl.load(tile, real, [0, 0], is_transpose=True)",
        "s = pl.struct('S')", "s = pl.struct('S', 1)", "s = pl.struct(v=1)", "s = pl.make_tuple(1)", "s = pl.make_tuple()",
        "pl.printf('%s', n)", "pl.printf('%d')", "pl.printf('100%%')", "pl.printf('%ld', n)", "pl.printf('', n)",
        "pl.dump_data(real, [0, 0])", "pl.dump_data(tile, workspace=real)",
    ],
    (S, newer.InvalidType): [
        "v = n in n", "v = x & 1", "v = ~x", "v = tile * 2", "v = real + 1", "v = (n, 1) * n", "v = pl.const(n, pl.DT_INT32)",
        "v = pl.const(1 + 1, pl.DT_INT32)", "if pl.constexpr(n): pass", "v = real.shape[n]", "v = real[x, 0]", "v = pl.addptr(real, 1)",
        "v = pl.make_tensor(ptr, [4], dtype=pl.DT_HF8)[0]", "v = pl.addptr(pl.make_ptr(ptr, pl.DT_INT4), 2)", "pl.load(real, tile, [0, 0])",
        "s = pl.struct('S', v=tile)", "s = pl.struct('S', v=[])", "s = pl.struct('S', v=[1, 2.0])", "s = pl.struct('S', v=[[1]])",
        "pl.printf('%f', n)", "pl.printf('%d', x)", "pl.printf('%p', n)", "pl.pto_assert(n)", "pl.printf('a', loc=1)",
    ],
    (S, newer.InvalidOperation): [
        "v = pl.nothing(n)", "v = pl.constexpr(1)", "v = pl.range(3)", "v = tile + 1", "v = vf.create_mask()",
        "s = pl.make_tuple(a=1); s.a = 2", "v = pl.simt.thread_idx()",
    ],
    (S, ValueError): [
        "v = (1, 2)[2]", "t = (1, 2); v = t[0, 1]", "v = real[3]", "v = pl.make_tensor(ptr, [2, 2], [1])", "s = pl.struct('S', new=1)",
        "s = pl.struct('class', v=1)", "a = pl.struct_array(0, 'S', v=0)", "a = pl.struct_array(n, 'S', v=0)", "a = pl.struct_array(2, 'S', v=0); v = a[-1]",
        "s = pl.struct('S', v=[1, 2]); s.v = [1]", "s = pl.struct('S', v=[1, 2]); s.v[2] = 1", "pl.dump_data(real, [0], [1])",
        "pl.dump_data(real, [0, 0], [0, 1])", "v = TABLE['b']",
    ],
    (T, newer.InvalidType): [
        "v = {'a': 1}", "v = {1}", "v = ...", "out[0] = TABLE", "v = n is None", "v = real is None", "v = pl.make_ptr(ptr, pl.DT_INT4) + 2",
        "v = n if n else x", "v = (1, 2.0)[n]", "v = (group, group)[n]", "v = n[0]", "v = ptr[0]", "t = (1, 2); t[0] = 1",
        "s = pl.struct('S', v=1); s.v[0] = 1", "a = pl.struct_array(2, 'S', v=0); a[0] = a[1]", "v = pl.getval(n, 0)",
        "for i in pl.range(1.5): pass", "for i in pl.range(n > 1): pass", "for i in pl.range(x, 3): pass", "if tile: pass",
        "t = pl.TileType(shape=[n, 8], dtype=pl.DT_FP32)", "t = pl.make_tile(pl.TileType([1, 8], pl.DT_FP32), addr=n)",
        "size = 8\nfor i in pl.range(2): size = 16\nt = pl.TileType(shape=[1, size], dtype=pl.DT_FP32)",
        "s = pl.struct('S', v=8); t = pl.TileType(shape=[1, s.v], dtype=pl.DT_FP32)", "v = pl.astype(n, 3)",
        "v = silent(n); w = v", "out[0] = registers(tile)", "v = wants_float(n)", "v = wants_rows(real)",
    ],
    (T, ValueError): [
        "a, b = n", "a, b = 1, 2, 3", "s = pl.struct('S', v=1); s.w = 1", "v = real.shape[2]", "v = real[0, 0, 0]", "v = one(n, n)",
        "v = tile if n else n", "v = pl.DT_FP16 if n else pl.DT_FP32", "v = tile if n else group[0]", "out[0] = 2**64",
        "v = 2**2**40", "for i in pl.range(0, 3, 0): pass",
        "v = 'a' if n else None", "v = () if n else None", "t = ('a', 1) if n else ('b', 1); v = t[0] == 'a'",
        "v = pl.make_tuple(a=1, b=2) if n else pl.make_tuple(b=1, a=2)",
        "v = 1\nif n: v = tile\nout[0] = v", "v = 1\nfor i in pl.range(n):\n    out[0] = v  # refused\n    v = tile",
    ],
    (U, newer.NameNotFound): ["v = missing", "print(1)", "for i in pl.range(n): v = v + 1", "for i in pl.range(n):\n    if i: out[0] = v + missing  # refused\n    v = i"],
    (OP, newer.InvalidArgument): ["v = pl.min(n)", "v = max(n, 1, 2)", "v = pl.max(n, b=1)"],
}  # fmt: skip


@pytest.mark.parametrize(
    ("classes", "body"), [(classes, body) for classes, bodies in CASES.items() for body in bodies], ids=str
)
def test_bodies(tmp_path, classes, body):
    with rejected(*classes):
        run_body(tmp_path, body if "# refused" in body else f"{body}  # refused", HELPERS)


@pytest.mark.parametrize(
    ("classes", "statement"),
    [
        ((S, newer.NotSupported), "v = pl.get_block_idx()"),
        ((S, newer.NotSupported), "pl.add(t, t, t)"),
        ((S, newer.NotSupported), "pl.system.bar_all()"),
        ((S, newer.NotSupported), "with pl.section_vector(): pass"),
        ((S, newer.NotSupported), "v = g.next()"),
        ((S, newer.NotSupported), "v = g.current()"),
        ((S, newer.NotSupported), "v = g.previous()"),
        ((S, newer.NotSupported), "v = t[0:1, 0:8]"),
        ((S, newer.NotSupported), "v = t[0, 0]"),
        ((S, newer.NotSupported), "v = pl.struct('S', v=1)"),
        ((S, newer.NotSupported), "v = pl.TileType([1, 8], pl.DT_FP32)"),
        ((S, newer.NotSupported), "v = one(n)"),
        ((S, newer.NotSupported), "body(t, g, n)"),
        ((S, newer.NotSupported), "while n: pass"),
        ((S, newer.NotSupported), "return n"),
        ((S, newer.InvalidArgument), "registers(t=t)"),
        ((S, newer.InvalidOperation), "v = vf.reg_tensor()"),
        ((S, newer.InvalidOperation), "v = vf.nothing()"),
        ((T, newer.OutOfRange), "for i in pl.range(70000): pass"),
        ((T, newer.OutOfRange), "for i in pl.range(0, 65535, 2): pass"),
    ],
)
def test_vector_functions(tmp_path, classes, statement):
    with rejected(*classes):
        run_body(
            tmp_path,
            "body(tile, group, n)",
            f"{HELPERS}@pl.vector_function\ndef body(t, g, n):\n    {statement}  # refused",
        )


@pytest.mark.parametrize(
    ("older", "signature"),
    [
        (T, "(a: pl.DT_INT64, b)"),
        (T, "(a: pl.DT_INT64, b: int)"),
        (T, "(a: pl.DT_INT64, b: pl.Tensor)"),
        (T, "(a: pl.DT_INT64, b: pl.DT_HF8)"),
        (S, "(a: pl.DT_INT64, b: pl.DT_INT64) -> int"),
    ],
)
def test_signatures(tmp_path, older, signature):
    kernel = import_source(
        tmp_path, f"import pypto_pro.language as pl\n@pl.jit\ndef kernel{signature}:  # refused\n    pass"
    ).kernel
    for _ in range(2):
        with rejected(older):
            kernel(1, 2)


@pytest.mark.parametrize("shape", [[0], [True], [2.0], [..., 2], 4])
def test_a_malformed_shape_fails_at_once(shape):
    with pytest.raises(TypeError):
        pl.Tensor[shape, pl.DT_FP32]


def test_a_tile_operation_on_the_wrong_side(tmp_path):
    @pl.jit
    def kernel(n: pl.DT_INT64):
        tile = pl.make_tile(pl.TileType([1, 8], pl.DT_FP32), addr=0)
        with pl.section_cube():
            pl.add(tile, tile, tile)  # refused

    with rejected(S, match="section_vector"):
        kernel(1)


def test_a_parse_error_wins_over_an_earlier_build_error(tmp_path):
    unbuildable = "t = pl.make_tile(pl.TileType([1, 3], pl.DT_FP32), addr=0)"
    with rejected(RuntimeError, match="32 bytes"):
        run_body(tmp_path, f"{unbuildable}  # refused")
    with rejected(U):
        run_body(tmp_path, f"{unbuildable}\nv = missing  # refused")


def test_an_error_teaches(tmp_path):
    helpers = "def inner(width):\n    return widht + 1  # refused\ndef outer(v):\n    return inner(v)"
    with rejected(U) as caught:
        run_body(tmp_path, "out[0] = outer(n)", helpers)
    lines = str(caught.value).splitlines()
    assert lines[2:4] == ["    return widht + 1  # refused", "           ^"]
    assert [line.split()[-1] for line in lines[4:6]] == ["outer", "kernel"]
    assert caught.value.hint == "did you mean `width`?"
    assert (
        sum("pypto_pro" in frame.filename for frame in traceback.extract_tb(caught.value.__traceback__)) <= 1
    )
    copy = pickle.loads(pickle.dumps(caught.value))
    assert (type(copy), str(copy)) == (type(caught.value), str(caught.value))


@pytest.mark.parametrize(
    ("body", "hint"),
    [
        ("pl.lod(tile, real, [0, 0])", "pl.load"),
        ("pl.load(tile, real, [0, 0], oder=[0, 1])", "'order'"),
        ("pl.system.bar_al()", "pl.system.bar_all"),
        ("v = peek(1)", "pass `n`"),
    ],
)
def test_suggestions(tmp_path, body, hint):
    with pytest.raises(diagnostics.ParserError) as caught:
        run_body(tmp_path, body, "def peek(v): return n + v")
    assert hint in caught.value.hint


@pytest.mark.parametrize(
    ("preamble", "body", "limit"),
    [
        ("", "v = " + " + ".join(["n"] * 1200), "1000"),
        (
            "def f0(v): return v\n" + "".join(f"def f{i + 1}(v): return f{i}(v)\n" for i in range(120)),
            "v = f120(n)",
            "100",
        ),
        (
            "def f0(v): pass\n" + "".join(f"def f{i + 1}(v): f{i}(v); f{i}(v)\n" for i in range(40)),
            "f40(n)",
            "50000",
        ),
    ],
    ids=["nesting", "call depth", "expansions"],
)
def test_limits_are_named(tmp_path, preamble, body, limit):
    with pytest.raises(F, match=f"limit of {limit}"):
        run_body(tmp_path, body, preamble)


@pytest.mark.parametrize(
    "statement", ["v = nothing() + 1", "v = nothing() == 0", "v = 1 if nothing() else 2"]
)
def test_a_missing_result_is_no_operand(tmp_path, statement):
    with rejected(T, match="no result"):
        run_body(tmp_path, f"{statement}  # refused", "def nothing():\n    pass")


@pytest.mark.parametrize(
    ("statement", "words"),
    [
        ("out[0] = tile", "the value of an element must be a scalar"),
        ("v = ptr + x", "an index or offset"),
        ("v = n + None", "the value cannot be None"),
    ],
)
def test_syntax_is_refused_without_naming_internal_operations(tmp_path, statement, words):
    with rejected(S, match=f"^{words}"):
        run_body(tmp_path, f"{statement}  # refused")
