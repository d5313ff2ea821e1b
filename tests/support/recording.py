"""Seeded kernels of each kind, for the questions that a recording answers."""

import random
import textwrap

import numpy as np

import pypto_pro
from support.sources import import_source

KINDS = ("tile", "register", "simt", "cube")

HEAD = """\
import pypto_pro.language as pl
from pypto_pro.language import Vf as vf

def tile(shape, dtype, slot, space=pl.MemorySpace.Vec, layout=None, compact=None, valid_shape=None):
    kind = pl.TileType(shape=shape, dtype=dtype, target_memory=space, layout=layout, compact=compact, valid_shape=valid_shape)
    address = slot * 0x2000 if space in (pl.MemorySpace.Vec, pl.MemorySpace.Mat) else 0
    return pl.make_tile_group(type=kind, addrs=address, mutex_ids=[slot]).next()

Floats = pl.Tensor[[pl.STATIC, pl.STATIC], pl.DT_FP32]
Halves = pl.Tensor[[pl.STATIC, pl.STATIC], pl.DT_FP16]
Integers = pl.Tensor[[pl.STATIC, pl.STATIC], pl.DT_INT32]
Bfloats = pl.Tensor[[pl.STATIC, pl.STATIC], pl.DT_BF16]
Codes = pl.Tensor[[pl.STATIC, pl.STATIC], pl.DT_INT8]
F32, F16 = pl.DT_FP32, pl.DT_FP16
"""


class Program:
    """Kernels from text. A line is found by a part of it."""

    def __init__(self, folder, text):
        self.source = HEAD + textwrap.dedent(text)
        self.module = import_source(folder, self.source)

    def line(self, part):
        (number,) = [i for i, text in enumerate(self.source.splitlines(), 1) if part in text]
        return number

    def record(self, *arguments, cores=1):
        with pypto_pro.recording() as run:
            self.module.kernel[None, cores](*arguments)
        assert run._recorder.core.verify() == []
        return run


def block(lines, depth):
    return textwrap.indent("\n".join(lines), " " * depth).lstrip()


def on_rows(body, kinds="Floats, Floats", tiles=("F32", "F32"), cols=64, before=""):
    """`kernel(x, out)`, whose body makes tile `b` from tile `a`, a row at a time."""
    x, out = kinds.split(", ")
    names = "abcdefgh"
    made = [f"{names[i]} = tile([1, {cols}], {dtype}, {i})" for i, dtype in enumerate(tiles)]
    return f"""
{textwrap.dedent(before)}
@pl.jit
def kernel(x: {x}, out: {out}):
    {block(made, 4)}
    with pl.section_vector():
        for row in pl.range(pl.get_block_idx(), x.shape[0], pl.get_block_num()):
            pl.load(a, x, [row, 0])
            {block(textwrap.dedent(body).strip().splitlines(), 12)}
            pl.store(out, b, [row, 0])
"""


def _tile_kernel(rng):
    steps = [
        "pl.add({0}, {0}, {1})",
        "pl.mul({0}, {0}, {1})",
        "pl.transpose({0}, {1})",
        "pl.sum(column, {1}, spare); pl.expand_add({0}, {0}, column)",
        "pl.col_max(line, {1}, spare); pl.expand_mul({0}, {0}, line, dim=1)",
        "pl.expands({0}[2:5, :], 1.5)",
        "pl.gather({0}, {1}, order)",
        "pl.muls({0}[:3, :], {1}[4:7, :], 0.75)",
    ]
    body = [step.format(*rng.sample("ab", 2)) for step in rng.sample(steps, 3)]
    return f"""
@pl.jit
def kernel(x: Floats, y: Floats, ids: Integers, out: Floats):
    a, b, spare, line = tile([8, 8], F32, 0), tile([8, 8], F32, 1), tile([8, 8], F32, 2), tile([1, 8], F32, 3)
    column, order = tile([8, 1], F32, 4, layout=pl.DN), tile([8, 8], pl.DT_INT32, 5)
    with pl.section_vector():
        for half in pl.range(pl.get_block_idx(), 2, pl.get_block_num()):
            pl.load(a, x, [half * 8, 0])
            pl.load(b, y, [8 - half * 8, 0])
            pl.load(order, ids, [half * 8, 0])
            {block(body, 12)}
            pl.add(a, a, b)
            pl.store(out, a, [half * 8, 0])
"""


def _register_kernel(rng):
    steps = [
        "{0} = vf.add({0}, {1}, some, mode=pl.MergeMode.MERGING)",
        "{0} = vf.mul({0}, {1}, every)",
        "{0}, {1} = vf.interleave({0}, {1})",
        "{0} = vf.add({0}, vf.full(vf.reduce_sum({1}, some), every), every)",
        "{0} = vf.select({0}, {1}, some)",
        "{0} = vf.gather({1}, vf.load_align(order))",
        "{0} = vf.add({0}, vf.load_align(a, 8, dist=pl.LoadDist.BRC_B32), every)",
        "{0} = vf.select(vf.muls({0}, 2.0, every), vf.full(0.25), vf.gt({1}, 0.0, every))",
    ]
    body = [step.format(*rng.sample("pq", 2)) for step in rng.sample(steps, 3)]
    return f"""
@pl.vector_function
def mix(a, b, order):
    every, some = vf.create_mask(), vf.update_mask({rng.randrange(5, 60)})
    p, q = vf.load_align(a), vf.load_align(b)
    {block(body, 4)}
    vf.store_align(a, vf.add(p, q, every), vf.update_mask(50))

@pl.jit
def kernel(x: Floats, y: Floats, ids: Integers, out: Floats):
    a, b, order = tile([8, 8], F32, 0), tile([8, 8], F32, 1), tile([8, 8], pl.DT_UINT32, 2)
    with pl.section_vector():
        for half in pl.range(pl.get_block_idx(), 2, pl.get_block_num()):
            pl.load(a, x, [half * 8, 0])
            pl.load(b, y, [8 - half * 8, 0])
            pl.load(order, ids, [half * 8, 0])
            mix(a, b, order)
            pl.store(out, a, [half * 8, 0])
"""


def _simt_kernel(rng):
    steps = [
        "{0} = {0} + pl.simt.warp_shfl({1}, pl.simt.cast(t * 5 % 32, pl.DT_INT32))",
        "{0} = {0} * x[ids[row, col] // 8, ids[row, col] % 8]",
        "if t % 3 == 0:\n    {0} = {1}",
        "if {1} > 0:\n    {0} = {0} * 3.0",
        "{0} = {0} + pl.simt.warp_reduce_add({1})",
        "for k in pl.range(t % 4):\n    {0} = {0} + y[k, col]",
        "shared[0, t] = {1}\npl.simt.syncthreads()\n{0} = {0} + shared[0, 63 - t]",
    ]
    body = [step.format(*rng.sample("pq", 2)) for step in rng.sample(steps, 3)]
    return f"""
@pl.vector_function(mode="simt", max_threads=64)
def mix(x, y, ids, out, shared):
    t = pl.simt.linear_thread_idx()
    row, col = pl.simt.block_idx().x * 8 + t // 8, t % 8
    p = x[row, col]
    q = y[15 - row, col]
    {block(body, 4)}
    out[row, col] = p + q

@pl.jit
def kernel(x: Floats, y: Floats, ids: Integers, out: Floats):
    shared = tile([1, 64], F32, 0)
    with pl.section_vector():
        mix[64](x, y, ids, out, shared)
"""


def _cube_kernel(rng):
    depth = rng.choice([3, 5, 8])
    again = "pl.matmul_acc(sums, sums, left, right)" if rng.random() < 0.5 else "pl.matmul(sums, left, right)"
    return f"""
def multiply_by(l1, l0, tensor, offsets, shape):
    pl.set_validshape(l1, shape)
    pl.set_validshape(l0, shape)
    pl.load(l1, tensor, offsets)
    pl.move(l0, l1)

@pl.jit
def kernel(x: Floats, y: Floats, ids: Integers, out: Floats):
    with pl.section_cube():
        a, b = tile([16, 16], F32, 0, pl.MemorySpace.Mat), tile([16, 16], F32, 1, pl.MemorySpace.Mat)
        left = tile([16, 16], F32, 2, pl.MemorySpace.Left, compact=1)
        right = tile([16, 16], F32, 3, pl.MemorySpace.Right, compact=1)
        sums = tile([16, 16], F32, 4, pl.MemorySpace.Acc, compact=1)
        half = pl.get_block_idx()
        multiply_by(a, left, x, [half * 8, 0], [8, {depth}])
        multiply_by(b, right, y, [{rng.randrange(8)}, 0], [{depth}, 8])
        pl.matmul(sums, left, right)
        multiply_by(a, left, y, [8 - half * 8, 0], [8, {depth}])
        {again}
        pl.set_validshape(sums, [8, 8])
        pl.store(out, sums, [half * 8, 0])
"""


def mixing_kernel(kind, seed):
    """The text of `kernel(x, y, ids, out)`, on two cores and arrays of 16 by 8, with its first three arguments."""
    make = dict(zip(KINDS, (_tile_kernel, _register_kernel, _simt_kernel, _cube_kernel), strict=True))[kind]
    rng = np.random.default_rng(seed)
    x, y = rng.uniform(1, 2, (2, 16, 8)).astype(np.float32)
    return make(random.Random(seed)), {"x": x, "y": y, "ids": rng.integers(0, 64, (16, 8), np.int32)}


class Chain:
    """Elementwise steps on 64 columns, a line each, in a dtype that rounds."""

    def __init__(self, kind, seed, dtype=np.float16):
        rng = random.Random(seed)
        self.kind, self.dtype = kind, dtype
        self.x = np.random.default_rng(seed).uniform(1, 2, (64, 64)).astype(dtype)
        # Every constant is exact, and a large one makes its line round coarsely.
        big = rng.choice([4.0, 16.0, 48.0])
        steps = [
            [("add", big), ("add", -big + 0.5)],
            [("mul", 1.375)],
            [("mul", None)],
            [("add", None)],
            [("mul", 0.8125)],
        ]
        self.steps = [step for group in rng.sample(steps, 4) for step in group]

    def exact(self, rounds=()):
        """In FP64, but for the steps with those numbers."""
        value = x = self.x.astype(np.float64)
        for number, (name, constant) in enumerate(self.steps):
            value = (np.add if name == "add" else np.multiply)(value, x if constant is None else constant)
            value = value.astype(self.dtype).astype(np.float64) if number in rounds else value
        return value

    def text(self, steps=None):
        kinds, dtype = ("Halves, Halves", "F16") if self.dtype == np.float16 else ("Floats, Floats", "F32")
        lines = []
        for number, (name, constant) in enumerate(steps or self.steps):
            last, suffix = "b" if number else "a", "" if constant is None else "s"
            other = "a" if constant is None else repr(constant)
            scalar = other if constant is None else f"pl.simt.cast({other}, {dtype})"
            forms = {
                "tile": f"pl.{name}{suffix}(b, {last}, {other})",
                "register": f"b = vf.{name}{suffix}({last}, {other}, every)",
                "simt": f"b = pl.simt.cast({last} {'+' if name == 'add' else '*'} {scalar}, {dtype})",
            }
            lines.append(f"{forms[self.kind]}  # step {number}")
        if self.kind == "tile":
            return on_rows("\n".join(lines), kinds, (dtype, dtype))
        if self.kind == "register":
            body = [f"every = vf.update_mask(64, dtype={dtype})", "a = vf.load_align(source)", *lines]
            body.append("vf.store_align(target, b, every)")
            before = f"@pl.vector_function\ndef steps(target, source):\n    {block(body, 4)}\n"
            return on_rows("steps(b, a)", kinds, (dtype, dtype), before=before)
        body = ["t = pl.simt.linear_thread_idx()", "a = source[0, t]", *lines, "target[0, t] = b"]
        before = f'@pl.vector_function(mode="simt", max_threads=64)\ndef steps(target, source):\n    {block(body, 4)}\n'
        return on_rows("steps[64](b, a)", kinds, (dtype, dtype), before=before)
