"""Kernels made from text, for tables of small programs."""

import importlib.util
import itertools
import textwrap

import numpy as np

_numbers = itertools.count()

_KERNEL = """\
import math
import pypto_pro.language as pl
{preamble}

@pl.jit
def kernel(out: pl.Tensor[[16], pl.DT_INT64], real: pl.Tensor[[2, 8], pl.DT_FP32], ptr: pl.Ptr[pl.DT_FP32], n: pl.DT_INT64, x: pl.DT_FP32):
    tile = pl.make_tile(pl.TileType(shape=[4, 8], dtype=pl.DT_FP32), addr=0)
    group = pl.make_tile_group(type=pl.TileType(shape=[4, 8], dtype=pl.DT_FP32), addrs=256, mutex_ids=[0, 1])
    with pl.section_vector():
{body}
"""


def import_source(folder, source, name=None):
    """`source` is text or bytes."""
    path = folder / f"{name or f'generated_{next(_numbers)}'}.py"
    path.write_bytes(source if isinstance(source, bytes) else source.encode())
    spec = importlib.util.spec_from_file_location(path.stem, path)
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def kernel_source(body, preamble=""):
    return _KERNEL.format(
        preamble=textwrap.dedent(preamble), body=textwrap.indent(textwrap.dedent(body), " " * 8)
    )


def run_body(folder, body, preamble="", n=5, x=2.5):
    """Runs the statements in the kernel above, with `ptr` at `real`. Returns `out` and `real` as flat lists."""
    out, real = np.zeros(16, np.int64), np.zeros((2, 8), np.float32)
    import_source(folder, kernel_source(body, preamble)).kernel(out, real, real, n, x)
    return out.tolist(), real.ravel().tolist()
