import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from support import faults
from support.tiles import ALL, I8, I16, I32, I64, INTEGERS, NUMPY, Bench, F, canonical, raw

MULTIPLIABLE = [dtype for dtype in ALL if dtype not in I8]
V = np.s_[:3, :70]


def divide(a, b):
    if a.dtype.kind == "f":
        tiny = np.finfo(a.dtype).tiny
        flushed = lambda v: np.where(abs(v) < tiny, np.copysign(np.zeros_like(v), v), v)  # noqa: E731
        return flushed(flushed(a) / flushed(np.asarray(b)))
    return (a - np.fmod(a, b)) // b


def relu(a):
    return np.where(a <= 0, np.zeros_like(a), a)


BINARY = {
    "add adds": (np.add, ALL),
    "sub subs": (np.subtract, ALL),
    "mul muls": (np.multiply, MULTIPLIABLE),
    "div divs": (divide, I16 + I32 + I64 + F),
    "rem rems": (np.mod, I16 + I32 + F),
    "maximum maxs": (np.maximum, ALL),
    "minimum mins": (np.minimum, ALL),
    "and_ ands": (np.bitwise_and, INTEGERS),
    "or_ ors": (np.bitwise_or, INTEGERS),
    "xor xors": (np.bitwise_xor, INTEGERS),
    "shl shls": (np.left_shift, INTEGERS),
    "shr shrs": (np.right_shift, INTEGERS),
}


@pytest.mark.parametrize("names", BINARY)
def test_binary_with_tiles_and_scalars(engine, names):
    (name, with_scalar), (oracle, dtypes) = names.split(), BINARY[names]
    tmp = ", a" if name == "xor" else ""
    for dtype in dtypes:
        bench = Bench()
        first, second, third = bench.tiles("first second third", [4, 96], dtype, valid=[3, 70])
        a, b = bench.tile("a", [5, 128], dtype), bench.tile("b", [3, 160], dtype, valid=[1, 1])
        if name.startswith("sh"):
            b[...] = raw(b) % (8 * b.itemsize)
        lines = (
            f"pl.{name}(first, a, b{tmp}); pl.{name}(second, a, 3{tmp}); pl.{with_scalar}(third, a, 5{tmp})"
        )
        with bench.running(lines):
            first[V] = oracle(a[V], b[V])
            second[V] = oracle(a[V], NUMPY[dtype].type(3))
            third[V] = oracle(a[V], NUMPY[dtype].type(5))


UNARY = {
    "not_": (np.invert, INTEGERS),
    "neg": (np.negative, MULTIPLIABLE),
    "abs": (np.abs, ["INT8", "INT16", "INT32", *F]),
    "relu": (relu, ["INT32", *F]),
    "sqrt": (np.sqrt, F),
    "rsqrt": (lambda a: 1 / np.sqrt(a), F),
    "recip": (lambda a: 1 / a, F),
}


@pytest.mark.parametrize("name", UNARY)
def test_unary(engine, name):
    oracle, dtypes = UNARY[name]
    for dtype in dtypes:
        bench = Bench()
        out, a = bench.tile("out", [4, 96], dtype, valid=[3, 70]), bench.tile("a", [4, 128], dtype)
        if dtype in F:
            a[0, :4] = 0.0, -0.0, np.inf, -np.inf
        with bench.running(f"pl.{name}(out, a)"):
            out[V] = canonical(oracle(a[V]))


@pytest.mark.parametrize("dtype", F)
@pytest.mark.parametrize("name", ["exp", "log"])
def test_transcendentals_are_within_one_ulp(engine, name, dtype):
    bench = Bench()
    out, a = bench.tiles("out a", [4, 256], dtype)
    a[...] = bench.rng.uniform(0.01, 9, a.shape)
    bench.run(f"pl.{name}(out, a)")
    exact = getattr(np, name)(a.astype(np.float64))
    assert (abs(bench.actual(out) - exact) <= abs(np.spacing(exact.astype(a.dtype)))).all()


def test_special_values():
    bench = Bench()
    high, low, tiny, quotient = bench.tiles("high low tiny quotient", [1, 8])
    a = bench.tile("a", [1, 8], values=[0.0, -0.0, np.nan, 1, -89, -np.inf, 1e-40, -1])
    bench.tile("b", [1, 8], values=[-0.0, 0.0, 1, np.nan, 0, 0, 1, 0])
    lines = "pl.maximum(high, a, b); pl.minimum(low, a, b); pl.exp(tiny, a); pl.div(quotient, a, b)"
    with bench.running(lines):
        nan = np.nan
        high[...] = canonical(np.float32([0, 0, nan, nan, 0, 0, 1, 0]))
        low[...] = canonical(np.float32([-0.0, -0.0, nan, nan, *a[0, 4:]]))
        quotient[...] = canonical(np.float32([nan, nan, nan, nan, -np.inf, -np.inf, 0, -np.inf]))
        tiny[...] = bench.actual(tiny)
        assert tiny[0, 4:7].tolist() == [0, 0, 1]


def test_wild_shift_counts_and_divisors_do_not_trap():
    bench = Bench()
    left, right, quotient = bench.tiles("left right quotient", [1, 8], "INT32", valid=[1, 4])
    bench.tile("a", [1, 8], "INT32", values=[-8, 8, -(2**31), 7] * 2)
    bench.tile("b", [1, 8], "INT32", values=[32, 1000, -1, 0] * 2)
    with bench.running("pl.shl(left, a, b); pl.shr(right, a, b); pl.div(quotient, a, b)"):
        left[0, :4], right[0, :4], quotient[0, :4] = [0, 0, 0, 7], [-1, 0, -1, 7], [0, 0, -(2**31), -1]


def test_scalar_is_converted_to_the_tile_dtype_first():
    bench = Bench()
    half, whole = bench.tile("half", [2, 16], "FP16"), bench.tile("whole", [2, 16], "INT16")
    single = bench.tile("single", [2, 16])
    bench.argument("n", "pl.DT_INT64", 7)
    with bench.running("pl.mul(half, half, 0.1); pl.add(whole, whole, 2.9); pl.div(single, single, n)"):
        half *= np.float16(0.1)
        whole += 2
        single /= np.float32(7)


def test_operands_by_keyword():
    bench = Bench()
    out, a, b = bench.tiles("out a b", [2, 8])
    with bench.running("pl.sub(rhs=a, lhs=b, out=out)"):
        out[...] = b - a


@pytest.mark.parametrize("valid", [[0, 8], [2, 0], [-1, 8]])
def test_empty_region_writes_nothing(valid):
    bench = Bench()
    out, a = bench.tiles("out a", [2, 8])
    bench.argument("rows", "pl.DT_INT64", valid[0])
    bench.argument("cols", "pl.DT_INT64", valid[1])
    bench.run("pl.set_validshape(out, [rows, cols]); pl.exp(out, a); pl.expands(out, 1); pl.sum(a, out, a)")
    assert (bench.actual(out) == out).all() and (bench.actual(a) == a).all()


@pytest.mark.parametrize("valid", ["[n, 8]", "[1, n]", "[n, n]"])
@pytest.mark.parametrize(
    "call",
    ["add(a, a, 1)", "expands(a, 1)", "sum(b, a, b)", "lt(m, a, b)", "transpose(b, a)", "move(a, b, [0, 0])", "gather(a, b, i)",
     "expand_mul(a, b, b, dim=1)", "gathermask(b, a, pattern_mode=1)", "partadd(a, a, a)", "select(a, m, b, 0, b)", "insert(b, a, [0, 0])"],
)  # fmt: skip
def test_wild_valid_shape_faults(valid, call):
    bench = Bench()
    bench.tiles("a b", [8, 8])
    bench.tile("m", [8, 32], "UINT8")
    bench.tile("i", [8, 8], "INT32", values=0)
    bench.argument("n", "pl.DT_INT64", 2**63 - 1)
    with faults("out-of-bounds"):
        bench.run(f"pl.set_validshape(a, {valid})\npl.{call}  # faults")


def test_partly_overlapping_source_is_read_first():
    bench = Bench()
    a = bench.tile("a", [4, 1024])
    out = bench.tile("out", [4, 1024], at=bench.addresses["a"] + 64)
    with bench.running("pl.add(out, a, 1.0)"):
        out[...] = a + np.float32(1)


@given(st.data())
def test_runs_of_operations_equal_their_steps(data):
    """Adjacent operations share strips, which must not show: not with aliases, tails or broadcasts either."""
    rows, cols = data.draw(st.sampled_from([(8, 1024), (64, 64), (3, 1544), (512, 8)]))
    valid = [rows - data.draw(st.integers(0, 1)), cols - data.draw(st.sampled_from([0, 0, 3]))]
    bench = Bench()
    views = {name: bench.tile(name, [rows, cols], valid=valid) for name in "abc"}
    views["d"] = bench.tile("d", [rows, cols], valid=valid, at=bench.addresses["a"] + 32 + 4 * cols)
    region = np.s_[: valid[0], : valid[1]]
    tile = st.sampled_from("aabbccd")
    steps = data.draw(
        st.lists(
            st.tuples(st.sampled_from(["add", "sub", "col_expand_add"]), tile, tile, tile),
            min_size=2,
            max_size=11,
        )
    )
    for view in views.values():
        view[...] = bench.random(view.shape, "FP32")
    with bench.running("\n".join("pl.{}({}, {}, {})".format(*step) for step in steps)):
        for name, out, a, b in steps:
            right = views[b][region][:1] if name == "col_expand_add" else views[b][region]
            views[out][region] = views[a][region] - right if name == "sub" else views[a][region] + right


def test_saturation_flags_apply():
    bench = Bench()
    half, plain = bench.tiles("half plain", [1, 16], "FP16", values=60000)
    whole = bench.tile("whole", [1, 16], "INT16", values=30000)
    lines = """
        pl.add(plain, plain, plain)
        pl.set_saturation_flag(mode=pl.SaturationFlagMode.FLOAT, enable=True)
        pl.set_saturation_flag(mode=pl.SaturationFlagMode.INT, enable=True)
        pl.add(half, half, half)
        pl.add(whole, whole, whole)
    """
    with bench.running(lines):
        plain[...], half[...], whole[...] = np.inf, 65504, 32767


def test_mask_state_limits_no_tile_operation(engine):
    bench = Bench()
    a = bench.tile("a", [2, 64])
    lines = "pl.set_mask_count(); pl.set_vec_mask(0, 3); pl.neg(a, a); pl.set_mask_norm(); pl.reset_mask()"
    with bench.running(lines):
        a *= -1


FUSED = {
    "add_relu": (lambda out, a, b: (relu(a + b), a + b), ["INT32", *F]),
    "sub_relu": (lambda out, a, b: (relu(a - b), a - b), ["INT32", *F]),
    "mul_add_dst": (lambda out, a, b: (a * b + out, a * b), I16 + I32 + F),
    "fused_mul_add": (lambda out, a, b: (a * out + b, a * out), I16 + I32 + F),
    "fused_mul_add_relu": (lambda out, a, b: (relu(a * out + b), a * out + b), ["INT32", *F]),
}


@pytest.mark.parametrize("name", FUSED)
def test_fused_operations_round_each_step_and_overwrite_their_first_source(engine, name):
    oracle, dtypes = FUSED[name]
    for dtype in dtypes:
        bench = Bench()
        out, a, b = bench.tiles("out a b", [4, 96], dtype, valid=[3, 70])
        with bench.running(f"pl.{name}(out, a, b)"):
            out[V], a[V] = oracle(out[V], a[V], b[V])


@pytest.mark.parametrize(
    ("name", "oracle", "sources"),
    [
        ("add_relu_cast", lambda a, b: relu(a + b), ["INT32", *F]),
        ("sub_relu_cast", lambda a, b: relu(a - b), ["INT32", *F]),
        ("mul_cast", np.multiply, ["INT16", "INT32", "UINT32", "INT64", "BF16", *F]),
    ],
)
def test_fused_casts(engine, name, oracle, sources):
    for source in sources:
        target = {"FP32": "FP16", "UINT32": "UINT16"}.get(source, "FP32")
        bench = Bench()
        out, (a, b) = bench.tile("out", [2, 32], target), bench.tiles("a b", [2, 32], source)
        with bench.running(f"pl.{name}(out, a, b, target_type=pl.DT_{target}, mode=pl.RoundMode.CAST_RINT)"):
            a[...] = oracle(a, b)
            out[...] = np.minimum(a, 65535) if source == "UINT32" else a


@pytest.mark.parametrize(("target", "source"), [("FP16", "FP16"), ("FP32", "FP32"), ("FP32", "FP16")])
def test_axpy_rounds_once(engine, target, source):
    bench = Bench()
    out, a = bench.tile("out", [4, 96], target, valid=[3, 70]), bench.tile("a", [4, 96], source)
    with bench.running("pl.axpy(out, a, 0.3)"):
        out[V] = out[V].astype(np.float64) + float(NUMPY[source].type(0.3)) * a[V].astype(np.float64)


@pytest.mark.parametrize("dtype", F)
def test_three_operand_sums(engine, dtype):
    bench = Bench()
    p, q, r, s, a, b = bench.tiles("p q r s a b", [2, 32], dtype)
    with bench.running(
        "pl.addc(p, a, b, p); pl.subc(q, a, b, q); pl.addsc(r, a, 2, b); pl.subsc(s, a, 2, b)"
    ):
        p[...], q[...], r[...], s[...] = a + b + p, a - b + q, a + 2 + b, a - 2 + b


@pytest.mark.parametrize(
    ("name", "oracle"),
    [("partadd", np.add), ("partmax", np.maximum), ("partmin", np.minimum), ("partmul", np.multiply)],
)
def test_partial_operations_copy_where_one_source_is_valid(engine, name, oracle):
    for dtype in [dtype for dtype in ALL if name != "partmul" or dtype not in I64]:
        bench = Bench()
        first, second, whole = bench.tiles("first second whole", [4, 96], dtype, valid=[3, 70])
        part = bench.tile("part", [4, 64], dtype, valid=[2, 33])
        with bench.running(f"pl.{name}(first, whole, part); pl.{name}(second, part, whole)"):
            for out in first, second:
                out[V] = whole[V]
                out[:2, :33] = oracle(whole[:2, :33], part[:2, :33])


EXPANDS = {
    "add": (np.add, ALL),
    "sub": (np.subtract, ALL),
    "mul": (np.multiply, MULTIPLIABLE),
    "div": (divide, I16 + I32 + F),
    "max": (np.maximum, ALL),
    "min": (np.minimum, ALL),
}


@pytest.mark.parametrize("name", EXPANDS)
def test_expands(engine, name):
    oracle, dtypes = EXPANDS[name]
    code = list(EXPANDS).index(name)
    for dtype in set(dtypes) - set(I64):
        bench = Bench()
        *outs, a = bench.tiles("r0 r1 r2 c0 c1 c2 a", [4, 96], dtype, valid=[3, 70])
        column, row = bench.tile("column", [32, 1], dtype), bench.tile("row", [1, 128], dtype)
        column[column == 0] = 1
        lines = f"""
            pl.expand_{name}(r0, a, column); pl.row_expand_{name}(r1, a, column); pl.row_expand_binop(r2, a, column, op_type={code})
            pl.expand_{name}(c0, a, row, dim=1); pl.col_expand_{name}(c1, a, row); pl.col_expand_binop(c2, a, row, op_type={code})
        """
        with bench.running(lines):
            for position, out in enumerate(outs):
                out[V] = oracle(a[V], column[:3] if position < 3 else row[:, :70])


@pytest.mark.parametrize("dtype", F)
def test_expdif_rounds_the_difference_first(engine, dtype):
    bench = Bench()
    *outs, a = bench.tiles("r0 r1 c0 c1 a", [16, 16], dtype)
    v = bench.tile("v", [16, 1], dtype)
    bench.tile("w", [1, 16], dtype, at="v")
    a /= 4
    v /= 4
    bench.run(
        "pl.expand_expdif(r0, a, v); pl.row_expand_expdif(r1, a, v); pl.expand_expdif(c0, a, w, dim=1); pl.col_expand_expdif(c1, a, w)"
    )
    for out, other in zip(outs, [v, v, v.T, v.T], strict=True):
        np.testing.assert_allclose(
            bench.actual(out), np.exp((a - other).astype(np.float64)), np.finfo(a.dtype).eps
        )


@pytest.mark.parametrize(
    ("rows", "cols", "dtype"), [(4, 1544, "INT32"), (200, 24, "INT32"), (8, 512, "INT16")]
)
def test_each_form_of_expand_over_several_strips(rows, cols, dtype):
    bench = Bench()
    by_row, by_block, by_column, swapped, a = bench.tiles(
        "by_row by_block by_column swapped a", [rows, cols], dtype
    )
    column = bench.tile("column", [208, 1], dtype)[:rows]
    blocks, row = bench.tile("blocks", [rows, 32 // a.itemsize], dtype), bench.tile("row", [1, cols], dtype)
    lines = "pl.expand_sub(by_row, a, column); pl.expand_sub(by_block, a, blocks); pl.expand_sub(by_column, a, row, dim=1); pl.expand_sub(swapped, column, a)"
    with bench.running(lines):
        by_row[...], by_column[...], swapped[...] = a - column, a - row, column - a
        by_block[...] = a - np.tile(blocks, cols // blocks.shape[1])


def test_fills_and_repeats(engine):
    for dtype in ALL:
        bench = Bench()
        p, q, r, s, t, a = bench.tiles("p q r s t a", [4, 96], dtype, valid=[3, 70])
        column, filled = bench.tiles("column filled", [32, 1], dtype, valid=[5, 1])
        lines = "pl.expands(p, 7); pl.full(q, 9); pl.row_expand(r, a); pl.row_expand(s, column); pl.col_expand(t, a); pl.expands(filled, 3)"
        with bench.running(lines):
            p[V], q[V], r[V], s[V], t[V], filled[:5] = 7, 9, a[:3, :1], column[:3], a[:1, :70], 3


@pytest.mark.parametrize("dtype", I16 + I32)
def test_fill_index_writes_one_row(engine, dtype):
    bench = Bench()
    out = bench.tile("out", [2, 96], dtype, valid=[2, 70])
    bench.argument("start", "pl.DT_INT64", -5)
    with bench.running("pl.fill_index(out, start)"):
        out[0, :70] = np.arange(-5, 65)


@pytest.mark.parametrize("call", ["exp({}, a)", "div({}, a, b)"])
def test_ordinary_values_give_the_same_bits_beside_special_ones(call):
    """A run without special values takes a shorter way through the kernel."""
    bench = Bench()
    alone, beside, a, _ = bench.tiles("alone beside a b", [1, 1024])
    a[...] = bench.rng.uniform(-87, 87, a.shape)
    bench.run(
        f"pl.{call.format('alone')}; pl.expands(a[:, :1], 1e-40 if {'div' in call} else -100.0); pl.{call.format('beside')}"
    )
    assert (raw(bench.actual(alone)) == raw(bench.actual(beside)))[:, 1:].all()
    assert bench.actual(beside)[0, 0] == 0
