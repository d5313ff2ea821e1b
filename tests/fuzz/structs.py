"""Random structs passed to helpers and vector functions, which must see what they do when Python runs the same text.

A helper's assignments reach its caller. A vector function reads the fields as they are at its call, also when the
call waits on its pipe while the kernel assigns them again; a program in which it assigns one must be refused.
"""

import os
import random
import types
from unittest import mock

import numpy as np

from fuzz.threads import indented
from pypto_pro._rejections import Refusal
from support.simt import define

CALLS = 64

PROGRAM = """
@pl.vector_function
def inner(s, t, a, w, pair, n, tile, total):
{inner}
    vf.store_align(tile, vf.full(total, dtype=pl.DT_INT32), vf.create_mask(dtype=pl.DT_INT32))

@pl.vector_function
def outer(s, t, a, w, pair, n, tile):
    total = 0
{outer}
    inner({passed}, tile, total)

def helper(s, t, a, w, pair, n):
{helper}

def main(log, n):
    s = pl.struct("S", v=n, w=[1, 2, n])
    t = pl.struct("S", v=7, w=[n, 5, 6])
    a = pl.struct_array(3, "S", v=2, w=[3, 4, 5])
    w, pair, calls = t.w, (s, a[n % 3]), 0
{main}
"""
KERNEL = f"""
@pl.jit
def kernel(out: pl.Tensor[[{CALLS}, 64], pl.DT_INT32], n: pl.DT_INT64, holds_pipe: pl.DT_BOOL):
    whole = pl.make_tile(pl.TileType([{CALLS}, 64], pl.DT_INT32), addr=0)
    with pl.section_vector():
        if holds_pipe:
            pl.system.sync_dst(set_pipe=pl.PipeType.S, wait_pipe=pl.PipeType.V, event_id=0)
        main(whole, n)
        if holds_pipe:
            pl.system.sync_src(set_pipe=pl.PipeType.S, wait_pipe=pl.PipeType.V, event_id=0)
        pl.system.bar_all()
        pl.store(out, whole, [0, 0])
"""


class _Writer:
    def __init__(self, seed):
        self.rng = random.Random(seed)
        self.pick = self.rng.choice
        self.assigns_in_vector_function = seed % 5 == 4
        self.counters = []

    def index(self):
        return self.pick(["0", "1", "2", "n % 3", *self.counters])

    def struct(self):
        return self.pick(["s", "t", f"a[{self.index()}]", f"pair[{self.pick(['0', '1', 'n & 1'])}]"])

    def place(self):
        return self.pick([f"{self.struct()}.v", f"{self.struct()}.w[{self.index()}]", f"w[{self.index()}]"])

    def assignment(self):
        return f"{self.place()} = ({self.place()} * 3 + {self.place()}) % 1009"

    def reading(self):
        return f"total = (total * 5 + {self.place()}) % 10007"

    def arguments(self):
        pair = self.pick(["pair", f"({self.struct()}, {self.struct()})"])
        return f"{self.struct()}, {self.struct()}, a, {self.pick(['w', self.struct() + '.w'])}, {pair}, n"

    def call(self):
        return f"outer({self.arguments()}, log[calls : calls + 1, :]); calls += 1"

    def block(self, makers, depth):
        lines = []
        for _ in range(self.rng.randint(1, 3)):
            form = self.pick(["simple", "simple", "if", "for"] if depth else ["simple"])
            if form == "if":
                lines += [f"if {self.place()} & 1:", *indented(self.block(makers, depth - 1))]
            elif form == "for":
                self.counters.append(f"i{depth}")
                inner = self.block(makers, depth - 1)
                lines += [f"for {self.counters.pop()} in pl.range(2):", *indented(inner)]
            else:
                lines.append(self.pick(makers)())
        return lines

    def program(self):
        in_kernel = [self.assignment, self.call, lambda: f"helper({self.arguments()})"]
        blocks = {name: self.block([self.reading], 2) for name in ("inner", "outer")}
        if self.assigns_in_vector_function:
            blocks[self.pick(list(blocks))] += self.block([self.assignment], 1)
        blocks["helper"] = self.block([self.assignment], 1)
        blocks["main"] = [*self.block(in_kernel, 1), self.call(), *self.block(in_kernel, 1), self.call()]
        texts = {name: "\n".join(indented(lines)) for name, lines in blocks.items()}
        return PROGRAM.format(passed=self.arguments(), **texts)


def _struct(_, v, w):
    return types.SimpleNamespace(v=v, w=list(w))


def _in_python(functions, n):
    language = types.SimpleNamespace(
        vector_function=lambda function: function,
        range=range,
        struct=_struct,
        struct_array=lambda count, name, **fields: [_struct(name, **fields) for _ in range(count)],
        DT_INT32=None,
    )
    registers = types.SimpleNamespace(
        full=lambda value, dtype: value,
        create_mask=lambda dtype: None,
        store_align=lambda tile, value, _: tile.fill(value),
    )
    names, log = {"pl": language, "vf": registers}, np.zeros((CALLS, 64), np.int32)
    exec(functions, names)
    names["main"](log, n)
    return log


def source(seed):
    return _Writer(seed).program() + KERNEL


def check(seed):
    writer = _Writer(seed)
    functions = writer.program()
    kernel = define(functions + KERNEL)["kernel"]
    for n in range(4):
        out = np.zeros((CALLS, 64), np.int32)
        try:
            with mock.patch.dict(os.environ, PYPTO_PRO_ENGINE="jit" if seed % 4 == 3 else "interpreter"):
                kernel(out, n, n >= 2)
        except Refusal as error:
            assert writer.assigns_in_vector_function, error
            return "refused"
        np.testing.assert_array_equal(out, _in_python(functions, n))
    return "ran"
