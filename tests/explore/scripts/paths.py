"""Code that means the same as a kernel and as plain Python, so that coverage.py itself says what it should count."""

import sys
import types

import numpy as np

if "plain" in sys.argv:

    class Threads:
        def __init__(self, function):
            self.function = function

        def __getitem__(self, count):
            def start(*args):
                for thread in range(count):
                    pl.simt.linear_thread_idx = lambda thread=thread: thread
                    self.function(*args)

            return start

    class Anything:
        def __getattr__(self, name):
            return lambda *args, **keywords: None

    import contextlib

    vf = Anything()
    pl = types.SimpleNamespace(
        jit=lambda function: function,
        vector_function=lambda function=None, **options: function or Threads,
        range=range,
        section_vector=contextlib.nullcontext,
        simt=types.SimpleNamespace(),
        make_tile=vf.make_tile,
        DT_INT64=None,
    )
    Words = TILE = None
else:
    import pypto_pro.language as pl
    from pypto_pro.language import Vf as vf

    Words, TILE = pl.Tensor[[64], pl.DT_INT64], pl.TileType([1, 256], pl.DT_FP32)
IS_WIDE = False

# From here on both are compared.


def clamp(value, most):
    if value > most:
        return most
    if value < 0:
        return 0
    return value


@pl.vector_function
def registers(tile, n):
    every = vf.create_mask()
    for i in pl.range(n % 4):
        vf.store_align(tile, vf.full(1.0), every, i * 64)
    for i in pl.range(n // 8):
        vf.store_align(tile, vf.full(2.0), every, i * 64)


@pl.vector_function(mode="simt", max_threads=40)
def threads(out, n):
    t = pl.simt.linear_thread_idx()
    if t >= 36:
        return
    for i in pl.range(t, n, 2):
        if i == 7:
            break
        out[t + 8] = i
    if n == 3:
        out[t + 8] = 1
    else:
        out[t + 8] += 2


@pl.jit
def kernel(out: Words, n: pl.DT_INT64):
    """A docstring is no statement."""
    total = 0
    if IS_WIDE:
        total = 100
    for i in pl.range(n):
        if i == 1:
            continue
        elif i == 5:
            break
        total += clamp(
            i,
            3,
        )
    while total > 4:
        total -= 3
    with pl.section_vector():
        out[0] = total
        registers(pl.make_tile(TILE, addr=0), n)
        if n > 2:
            threads[40](out, n)
    if n == 0:
        out[1] = 1


for size in sys.argv[2:]:
    kernel(np.zeros(64, np.int64), int(size))
