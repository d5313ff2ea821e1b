"""Legal kernels that some toolchains fail to build. The notes of single operations are tested with those."""

import numpy as np

import pypto_pro.language as pl
from pypto_pro.language import Vf as vf
from support.checking import ROW, Acc, Floats, Halves, Mat, findings_of, finds, operands, tile, zeros


def run(body, dtype=pl.DT_FP32):
    @pl.jit
    def kernel(out: Floats):
        with pl.section_vector():
            rows = tile(0, 0, [2, 64], dtype)
            pl.expands(rows, 1)
            body(rows, tile(512, 1, [1, 64], dtype))

    kernel(zeros(1, 1))


@finds("portability", "note", match="DT_INT32 data", notes=True)
def test_a_gather_of_signed_integers(cured):
    @pl.vector_function
    def body(src, dst):
        every = vf.create_mask()
        vf.store_align(dst, vf.gather(src, vf.arange(0, dtype=pl.DT_UINT32), every), every)  # here

    run(body, pl.DT_UINT32 if cured else pl.DT_INT32)


@finds("portability", "note", match="carried round a loop", notes=True)
def test_a_loop_carried_mask(cured):
    @pl.vector_function
    def body(src, dst):
        every, alive = vf.create_mask(), vf.create_mask()
        for i in pl.range(2):
            alive = vf.gt(vf.load_align(src, 64 * i), 0.0, every if cured else alive)  # here
        vf.store_align(dst, vf.full(1.0), alive)

    run(body)


@finds("portability", "note", match="function `fmod`", notes=True)
def test_threads_named_like_a_c_function(cured):
    @pl.vector_function(mode="simt", max_threads=32)
    def fmod(out):
        out[0, 0] = 1.0

    @pl.vector_function(mode="simt", max_threads=32)
    def renamed(out):
        out[0, 0] = 1.0

    body = renamed if cured else fmod

    @pl.jit
    def kernel(out: Floats):
        with pl.section_vector():
            body[1](out)  # here

    kernel(zeros(1, 1))


def test_a_parameter_named_like_a_cpp_type():
    @pl.jit
    def kernel(half: Floats):
        with pl.section_vector():
            half[0, 0] = 1.0

    (note,) = findings_of(kernel, zeros(1, 1), notes=True)
    assert (note.code, note.severity) == ("portability", "note")
    assert "type `half`" in note.message


@finds("portability", "note", match="lock nothing for a move", notes=True)
def test_a_move_from_a_group_to_a_bare_tile(cured):
    @pl.jit
    def kernel(out: Floats):
        with pl.section_vector():
            target = tile(256, 1) if cured else pl.make_tile(ROW, addr=256)
            pl.move(target, tile(0, 0))  # here

    kernel(zeros(1, 1))


@finds("portability", "note", match="on V, not on MTE2", notes=True)
def test_a_fill_of_l1_under_auto_mutex(cured):
    @pl.jit(auto_mutex=not cured)
    def kernel(out: Floats):
        with pl.section_cube():
            pl.expands(tile(0, 0, [32, 32], pl.DT_FP16, Mat), 0.0)  # here

    kernel(zeros(1, 1))


@finds("portability", "warning", match="compact=0")
def test_a_read_that_rests_on_the_default_of_compact(cured):
    @pl.jit
    def kernel(a: Halves, out: Floats):
        with pl.section_cube():
            acc = tile(0, 0, [32, 32], pl.DT_FP32, Acc, 0 if cured else None)
            left, right = operands(a, a)
            pl.matmul(acc, left, right)
            pl.set_validshape(acc, [5, 32])
            pl.store(out, acc, [0, 0])  # here

    kernel(zeros(32, 32, dtype=np.float16), zeros(5, 32))
