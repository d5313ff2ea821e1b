"""What is refused, with the exception classes of both generations."""

import numpy as np
import pytest

import pypto_pro.language as pl
from pypto_pro import _errors as errors
from pypto_pro.language.parser.diagnostics import ParserSyntaxError as S
from pypto_pro.language.parser.diagnostics import ParserTypeError as T
from pypto_pro.language.parser.diagnostics import UnsupportedFeatureError as U
from support import rejected
from support.simt import define

PROGRAM = """
import pypto_pro.language as pl
from pypto_pro.language import Vf as vf
ONE = 1

@pl.vector_function(mode="simt")
def helper(value: pl.DT_INT32):
    return value

@pl.vector_function(mode="simt", max_threads=64)
def other(value):
    pass

@pl.vector_function
def registers():
    pass

{definitions}

@pl.vector_function(mode="simt", max_threads=64)
def entry(x, tile, wide):
    t, n, f = simt.linear_thread_idx(), x[0, 0], 0.5 * x[0, 0]
    h = simt.cast(f, pl.DT_FP16)
    {in_threads}

def tile_type(space=pl.MemorySpace.Vec, dtype=pl.DT_INT32, shape=(16, 16), **fields):
    return pl.TileType(shape=list(shape), dtype=dtype, target_memory=space, **fields)

@pl.jit
def kernel(x: pl.Tensor[[2, 8], pl.DT_INT32], loose: pl.Tensor[[pl.DYNAMIC, 8], pl.DT_INT32], p: pl.Ptr[pl.DT_INT32], n: pl.DT_INT32):
    tile = pl.make_tile(tile_type(), addr=0)
    wide = pl.make_tile(tile_type(dtype=pl.DT_INT64), addr=4096)
    with pl.section_vector():
        entry[64](x, tile, wide)
        {in_section}
    {outside}
"""


def launch(**parts):
    text = PROGRAM.format(
        **dict.fromkeys(["definitions", "in_threads", "in_section", "outside"], "pass") | parts
    )
    x = np.zeros((2, 8), np.int32)
    define(text)["kernel"](x, x, x, 1)


def classes(newer, older):
    return [getattr(errors, newer), *([older] if older else [])]


@pytest.mark.parametrize(
    ("statement", "newer", "older"),
    [
        ("other(1)", "InvalidVal", T),
        ("other[1](1)", "NotSupported", S),
        ("simt.launch(other, threads=1, args=(1,))", "NotSupported", S),
        ("return t", "NotSupported", S),
        ("helper(value=n)", "InvalidArgument", S),
        ("helper(*(n,))", "InvalidArgument", S),
        ("helper(n, n)", "InvalidVal", T),
        ("helper(f)", "InvalidVal", T),
        ("helper(simt.thread_idx())", "InvalidVal", T),
        ("simt.thread_idx(0)", "InvalidArgument", S),
        ("simt.exp(number=f)", "InvalidArgument", S),
        ("simt.atomic_add(x[0, 0])", "InvalidArgument", S),
        ("pl.min(t, n)", "NotSupported", U),
        ("pl.const(1, pl.DT_INT32)", "NotSupported", U),
        ("pl.astype(t, pl.DT_INT32)", "NotSupported", U),
        ("pl.get_block_idx()", "NotSupported", U),
        ("pl.add(tile, tile, tile)", "NotSupported", U),
        ("pl.set_validshape(tile, [1, 1])", "NotSupported", U),
        ("pl.system.bar_all()", "NotSupported", U),
        ("assert t < 64", "NotSupported", U),
        ("vf.create_mask()", "InvalidOperation", U),
        ("registers()", "InvalidOperation", U),
        ("tile[0:1, :]", "InvalidOperation", U),
        ("x[0:1, :]", "NotSupported", S),
        ("x[0]", "InvalidShape", S),
        ("tile[0, 0, 0] = 1", "InvalidShape", T),
        ("simt.thread_idx().w", "InvalidShape", U),
        ("x[0, f]", "InvalidType", None),
        ("x[0, t > 1]", "InvalidType", None),
        ("x[0, -1]", "InvalidVal", None),
        ("x[2, 0] = 1", "OutOfRange", None),
        ("simt.exp(n)", "NotSupported", None),
        ("simt.tan(h)", "NotSupported", None),
        ("simt.popcount(n)", "NotSupported", None),
        ("simt.rint(h, dtype=pl.DT_INT64)", "NotSupported", None),
        ("simt.max(h, 0.0)", "InvalidType", None),
        ("simt.min(t, 8)", "InvalidType", None),
        ("simt.fma(f, f, h)", "InvalidType", None),
        ("simt.pow(f, 2)", "InvalidType", None),
        ("simt.ldexp(f, t)", "InvalidType", None),
        ("simt.jn(-1, f)", "OutOfRange", None),
        ("simt.cast(f, 3)", "InvalidType", None),
        ("simt.cast(f, pl.DT_INT32, mode=1)", "InvalidType", None),
        ("simt.bitcast(f, pl.DT_INT16)", "InvalidType", None),
        ("simt.bitcast(n, pl.DT_UINT32)", "NotSupported", None),
        ("simt.bitcast(h, pl.DT_BF16)", "NotSupported", None),
        ("simt.atomic_add(n, 1)", "InvalidVal", None),
        ("simt.atomic_add(x, 1)", "InvalidVal", None),
        ("simt.atomic_add(x[0, 0:2], 1)", "NotSupported", None),
        ("simt.atomic_add(x, [0], 1)", "InvalidShape", None),
        ("simt.atomic_add(wide[0, 0], 1)", "NotSupported", None),
        ("simt.atomic_inc(x[0, 0], 1)", "NotSupported", None),
        ("simt.atomic_add(x[0, 0], ONE)", "InvalidType", None),
        ("simt.atomic_add(x[0, 0], t)", "InvalidType", None),
        ("simt.atomic_add(x[0, 0], 1.0)", "InvalidType", None),
        ("simt.atomic_cas(x[0, 0], n + 1, n)", "InvalidType", None),
        ("simt.atomic_add(x[0, 0], 2147483648)", "OutOfRange", None),
        ("simt.warp_reduce_add(t + 1)", "NotSupported", None),
        ("simt.warp_shfl(t > 1, 0)", "NotSupported", None),
        ("simt.warp_any(t)", "InvalidType", None),
        ("simt.warp_shfl(f, t)", "InvalidType", None),
        ("simt.warp_shfl_up(f, n)", "InvalidType", None),
        ("simt.warp_shfl(f, 1.0)", "InvalidType", None),
        ("simt.warp_shfl(f, 0, simt.warp_size() // 2)", "InvalidType", None),
        ("simt.warp_shfl(f, 0, 3)", "InvalidArgument", None),
        ("simt.warp_shfl_down(f, 32)", "OutOfRange", None),
        ("simt.warp_shfl_xor(f, 8, width=8)", "OutOfRange", None),
        ("simt.this_grid()", "NotSupported", None),
        ("simt.this_thread_block().shfl(f, 0)", "NotSupported", None),
        ("simt.tiled_partition(simt.this_thread_block(), 64)", "InvalidArgument", None),
        ("simt.tiled_partition(t, 4)", "InvalidType", None),
    ],
)
def test_in_threads(statement, newer, older):
    with rejected(*classes(newer, older)):
        launch(in_threads=f"{statement}  # refused")


@pytest.mark.parametrize(
    ("statement", "newer", "older"),
    [
        ("other(1)", "InvalidOperation", S),
        ("helper(1)", "InvalidOperation", S),
        ("simt.thread_idx()", "InvalidOperation", S),
        ("simt.atomic_add(x[0, 0], 1)", "InvalidOperation", S),
        ("helper[1](1)", "InvalidVal", T),
        ("registers[1]()", "NotSupported", S),
        ("other[1](value=1)", "InvalidArgument", S),
        ("simt.launch(other, threads=1)", "InvalidArgument", S),
        ("other[1, 1, 1, 1](1)", "InvalidShape", S),
        ("other[n](1)", "InvalidShape", T),
        ("other[True](1)", "InvalidShape", T),
        ("other[0](1)", "InvalidShape", T),
        ("other[2049](1)", "InvalidShape", T),
        ("other[13, 5](1)", "OutOfRange", T),
        ("other[1]()", "InvalidVal", T),
        ("other[1](p)", "InvalidVal", T),
        ("other[1]((1, 2))", "InvalidVal", T),
        ("other[1](1); other[1](1.0)", "InvalidVal", T),
        ("other[1](loose)", "DynamicShapeUnsupported", T),
        ("other[1](pl.make_tile(tile_type(pl.MemorySpace.Mat), addr=0))", "InvalidType", T),
        ("other[1](pl.make_tile(tile_type(layout=pl.NZ), addr=0))", "InvalidFormat", T),
        ("other[1](pl.make_tensor(p, [8], dtype=pl.DT_INT4))", "NotSupported", T),
        ("pl.make_tile(tile_type(), addr=216 * 1024 - 992)", "OutOfRange", None),
        ("pl.make_tile_group(type=tile_type(), addrs=215 * 1024, mutex_ids=[0, 1])", "OutOfRange", None),
    ],
)
def test_in_a_vector_section(statement, newer, older):
    with rejected(*classes(newer, older)):
        launch(in_section=f"{statement}  # refused")


@pytest.mark.parametrize("statement", ["other[1](1)", "with pl.section_cube(): other[1](1)"])
def test_outside_a_vector_section(statement):
    with rejected(errors.InvalidOperation, S):
        launch(outside=f"{statement}  # refused")


def test_a_tile_may_end_at_the_limit(engine):
    launch(in_section="pl.make_tile(tile_type(), addr=215 * 1024)")
    with pytest.raises(errors.OutOfRange, match="221184"):
        launch(in_section="pl.make_tile(tile_type(), addr=215 * 1024 + 32)")


@pytest.mark.parametrize(
    ("definition", "newer", "older"),
    [
        ("def bad(v):\n    return bad(v)  # refused", "NotSupported", S),
        ("def bad(v=1):\n    pass", "NotSupported", S),
        ("def bad(*v):\n    pass", "NotSupported", S),
        ("def bad(v):\n    return v, v", "InvalidVal", T),
        ("def bad(v) -> pl.DT_FP32:\n    return v", "InvalidVal", T),
        ("def bad(v):\n    if v > 0:\n        return v\n    return 0", "InvalidType", None),
    ],
)
def test_helpers(definition, newer, older):
    with rejected(*classes(newer, older)):
        launch(definitions=f'@pl.vector_function(mode="simt")\n{definition}', in_threads="bad(n)  # refused")


def test_two_functions_of_one_name():
    definitions = 'first = helper\n@pl.vector_function(mode="simt")\ndef helper(v):\n    pass'
    with rejected(errors.InvalidOperation, S):
        launch(definitions=definitions, in_threads="first(n); helper(n)  # refused")


@pytest.mark.parametrize(
    ("decorator", "options", "error"),
    [
        (pl.vector_function, {}, errors.NotSupported),
        (pl.simt.function, {}, TypeError),
        (pl.vector_function, {"mode": "SIMT"}, errors.InvalidVal),
        (pl.vector_function, {"max_threads": 1}, errors.InvalidVal),
        (pl.vector_function, {"mode": "simt", "max_threads": True}, errors.InvalidVal),
        (pl.vector_function, {"mode": "simt", "max_threads": 2049}, errors.OutOfRange),
        (pl.simt.function, {"max_threads": 0}, S),
        (pl.jit, {"mode": "simt"}, errors.InvalidArgument),
        (pl.jit, {"mode": "threads", "max_threads": 1}, errors.InvalidArgument),
        (pl.jit, {"mode": "simt", "max_threads": 1.0}, errors.InvalidType),
        (pl.jit, {"mode": "simt", "max_threads": 0}, errors.OutOfRange),
        (pl.jit, {"max_threads": 1}, errors.NotSupported),
        (pl.jit, {"mode": "simt", "max_threads": 1, "datatype": {"x": "T"}}, errors.NotSupported),
    ],
)
def test_decorators(decorator, options, error):
    with pytest.raises(error):
        decorator(**options)


def test_the_host_cannot_start_an_entry_or_call_an_operation():
    @pl.vector_function(mode="simt", max_threads=1)
    def entry():
        pass

    for call in (entry, entry[1], pl.simt.thread_idx):
        with pytest.raises(RuntimeError):
            call()
