"""Each statement that a finding spells out cures it, pasted in as it stands."""

import itertools
import re
import runpy

import pytest

import pypto_pro

HEAD = """\
import numpy as np
import pypto_pro.language as pl
from pypto_pro.language import Vf as vf
from support.checking import *
"""
CALL = re.compile(r"(?:pl\.system|pl\.simt|vf)\.\w+\([^()]*\)")
MARK = re.compile(r"^( *)pass  # paste (.*)$", re.MULTILINE)

# A line `pass  # paste 0 1` takes those calls of the help, by their place in it.
CASES = {
    "a flag with a free id": """
@pl.jit
def kernel(x: Floats, out: Floats):
    with pl.section_vector():
        row = pl.make_tile(ROW, addr=0)
        pl.system.sync_src(set_pipe=MTE2, wait_pipe=MTE3, event_id=0)
        pl.load(row, x, [0, 0])
        pass  # paste 0 1
        pl.store(out, row, [0, 0])
        pl.system.sync_dst(set_pipe=MTE2, wait_pipe=MTE3, event_id=0)
kernel(x := random(1, 64), out := zeros(1, 64))
expected = x
""",
    "a barrier of one pipe": """
@pl.jit
def kernel(out: Floats):
    with pl.section_vector():
        rows = slots(0, [0, 1])
        for i in pl.range(2):
            pl.expands(rows.next(), i + 1)
            pl.store(out, rows.current(), [0, 0])
            pass  # paste 0
kernel(out := zeros(1, 64))
expected = 2
""",
    "sync_all among Vector cores": """
@pl.jit
def kernel(work: Floats, out: Floats):
    with pl.section_vector():
        row, core = tile(0, 0), pl.get_block_idx()
        pl.expands(row, core + 1)
        pl.store(work, row, [core, 0])
        pass  # paste 0
        pl.load(row, work, [1 - core, 0])
        pl.store(out, row, [core, 0])
kernel[None, 2](zeros(2, 64), out := zeros(2, 64))
expected = [[2], [1]]
""",
    "sync_all between the sides": """
@pl.jit
def kernel(a: Halves, work: Floats, out: Floats):
    with pl.section_cube():
        left, right = operands(a, a)
        product = tile(0, 0, [32, 32], space=Acc)
        pl.matmul(product, left, right)
        if pl.get_block_idx() == 1:
            pl.store(work, product, [0, 0])
        pass  # paste 0
    with pl.section_vector():
        pass  # paste 0
        if pl.get_block_idx() == 0:
            pl.load(tile(0, 0, [32, 32]), work, [0, 0])
            pl.store(out, tile(0, 0, [32, 32]), [0, 0])
kernel[None, 2](np.ones((32, 32), np.float16), zeros(32, 32), out := zeros(32, 32))
expected = 32
""",
    "an event, where the reader ran first": """
@pl.jit
def kernel(work: Halves, out: Floats):
    with pl.section_vector():
        half = tile(0, 0, [16, 32], pl.DT_FP16)
        pl.expands(half, 1.0)
        pl.store(work, half, [16 * pl.get_subblock_idx(), 0])
        pass  # paste 0
    with pl.section_cube():
        pass  # paste 1
        left, right = operands(work, work)
        product = tile(0, 0, [32, 32], space=Acc)
        pl.matmul(product, left, right)
        pl.store(out, product, [0, 0])
kernel(zeros(32, 32, dtype=np.float16), out := zeros(32, 32))
expected = 32
""",
    "an event, where a total was added to before it was cleared": """
@pl.jit
def kernel(a: Halves, out: Floats):
    with pl.section_vector():
        half = tile(0, 0, [16, 32])
        pl.expands(half, 0.0)
        pl.store(out, half, [16 * pl.get_subblock_idx(), 0])
        pass  # paste 0
    with pl.section_cube():
        left, right = operands(a, a)
        product = tile(0, 0, [32, 32], space=Acc)
        pl.matmul(product, left, right)
        pass  # paste 1
        pl.store(out, product, [0, 0], atomic=pl.AtomicType.AtomicAdd)
kernel(np.ones((32, 32), np.float16), out := random(32, 32))
expected = 32
says = "after the write on the vector side"
""",
    "an event that frees two slots": """
@pl.jit
def kernel(a: Halves, out: Floats):
    shared = slots(0, [0, 1], [16, 32])
    with pl.section_cube():
        left, right = operands(a, a)
        product = tile(0, 2, [32, 32], space=Acc)
        for i in pl.range(4):
            pl.matmul(product, left, right)
            for _ in pl.range(i):
                pl.matmul_acc(product, product, left, right)
            pass  # paste 1
            pl.move(shared.next(), product, acc_to_vec_mode=pl.AccToVecMode.DualModeSplitM)
            pl.system.set_cross_core(pipe=FIX, event_id=0)
        pass  # paste 1 1
    with pl.section_vector():
        pass  # paste 0 0
        for i in pl.range(4):
            pl.system.wait_cross_core(pipe=MTE3, event_id=0)
            pl.store(out, shared.next(), [32 * i + 16 * pl.get_subblock_idx(), 0])
            pass  # paste 0
kernel(np.ones((32, 32), np.float16), out := zeros(128, 32))
expected = np.repeat([32, 64, 96, 128], 32)[:, None]
says = "put the set 2 times"
""",
    "an event between the Vector cores": """
@pl.jit
def kernel(work: Floats, out: Floats):
    with pl.section_cube():
        pass
    with pl.section_vector():
        row = tile(0, 0)
        if pl.get_subblock_idx() == 1:
            pl.expands(row, 3.0)
            pl.store(work, row, [0, 0])
            pass  # paste 0 1
        else:
            pass  # paste 0 1
            pl.load(row, work, [0, 0])
            pl.store(out, row, [0, 0])
kernel(zeros(1, 64), out := zeros(1, 64))
expected = 3
""",
    "dcci after a store": """
@pl.jit
def kernel(x: Floats, out: Floats):
    with pl.section_vector():
        x[0, 0] = 1.0
        pass  # paste 0
        pl.load(tile(0, 0), x, [0, 0])
        pl.store(out, tile(0, 0), [0, 0])
kernel(np.ones((1, 64), np.float32), out := zeros(1, 64))
expected = 1
""",
    "dcci before a read": """
@pl.jit
def kernel(x: Floats, out: Floats):
    with pl.section_vector():
        pl.expands(tile(0, 0), x[0, 0] + 1)
        pl.store(x, tile(0, 0), [0, 0])
        pl.system.bar_all()
        pass  # paste 0
        out[0, 0] = x[0, 1]
kernel(zeros(1, 64), out := zeros(1, 1))
expected = 1
""",
    "dcci before a store into an old line": """
@pl.jit
def kernel(out: Floats):
    with pl.section_vector():
        pl.expands(tile(0, 0), out[0, 0] + 1)
        pl.store(out, tile(0, 0), [0, 0])
        pl.system.bar_all()
        pass  # paste 0
        out[0, 1] = 1.0
kernel(out := zeros(1, 64))
expected = 1
""",
    "dcci and bar_all, to take turns at a line": """
@pl.jit
def kernel(out: Floats):
    with pl.section_cube():
        out[0, 0] = 1.0
        pass  # paste 0 1
        pl.system.set_cross_core(pipe=FIX, event_id=0)
    with pl.section_vector():
        pl.system.wait_cross_core(pipe=S, event_id=0)
        if pl.get_subblock_idx() == 0:
            out[0, 1] = 1.0
kernel(out := zeros(1, 2))
expected = 1
""",
    "mem_bar": """
@pl.vector_function
def twice(row):
    for _ in pl.range(2):
        every = vf.create_mask()
        vf.store_align(row, vf.adds(vf.load_align(row), 1.0, every), every)
        pass  # paste 0
@pl.jit
def kernel(out: Floats):
    with pl.section_vector():
        pl.expands(tile(0, 0), 0.0)
        twice(tile(0, 0))
        pl.store(out, tile(0, 0), [0, 0])
kernel(out := zeros(1, 64))
expected = 2
""",
    "syncthreads": """
@pl.jit(mode="simt", max_threads=64)
def kernel(work: Floats, out: Floats):
    t = pl.simt.linear_thread_idx()
    work[0, t] = 1.0
    pass  # paste 0
    out[0, t] = work[0, 63 - t]
kernel[1, 64](zeros(1, 64), out := zeros(1, 64))
expected = 1
""",
    "threadfence": """
@pl.jit(mode="simt", max_threads=32)
def kernel(work: Floats, count: Integers, out: Floats):
    work[pl.simt.block_idx().x, 0] = 1.0
    pass  # paste 0
    if pl.simt.atomic_add(count[0, 0], 1) == 1:
        out[0, 0] = work[0, 0] + work[1, 0]
kernel[2, 1](zeros(2, 16), zeros(1, 1, dtype=np.int32), out := zeros(1, 1))
expected = 2
""",
    "a flag in place of bar_all": """
@pl.jit
def kernel(x: Floats, out: Floats):
    with pl.section_vector():
        row = pl.make_tile(ROW, addr=0)
        pl.load(row, x, [0, 0])
        pl.system.bar_all()  # goes
        pass  # paste 0 1
        pl.store(out, row, [0, 0])
kernel(x := random(1, 64), out := zeros(1, 64))
expected = x
""",
}
_numbers = itertools.count()


def run(source, folder):
    script = folder / f"case_{next(_numbers)}.py"
    script.write_text(HEAD + source)
    with pypto_pro.checking(notes="# goes" in source) as report:
        return runpy.run_path(str(script)), report


@pytest.mark.parametrize("name", CASES)
def test_pasting(name, tmp_path):
    source = CASES[name]
    names, report = run(source, tmp_path)
    cure = report.findings[0].help
    assert names.get("says", "") in cure
    calls = CALL.findall(cure)

    def paste(mark):
        return "\n".join(mark[1] + calls[int(place)] for place in mark[2].split())

    names, report = run(re.sub(r"\S+(?=  # goes)", "pass", MARK.sub(paste, source)), tmp_path)
    assert not report.findings, f"{cure}\n{report}"
    assert (names["out"] == names["expected"]).all()
