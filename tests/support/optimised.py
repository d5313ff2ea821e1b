"""What the middle end makes of the kernels that a test launches."""

import contextlib
import linecache
import textwrap
from unittest import mock

import numpy as np

from pypto_pro._optimised import versions_of
from pypto_pro.runtime import _kernel
from support.simt import define


class Compiled:
    def __init__(self):
        self.executables = []

    def versions(self):
        return [version for executable in self.executables for version in versions_of(executable)]

    def run_versions(self):
        return [version for version in self.versions() if version.has_run]

    def remarks(self):
        """Those on code that has run, and on what was not compiled."""
        return [
            remark
            for version in self.versions()
            if version.has_run or not version.text
            for remark in version.remarks
        ]

    def passes_applied(self):
        return {remark.pass_name for remark in self.remarks() if remark.applied}


@contextlib.contextmanager
def compiling(compiled=None):
    """Collects the kernels that are compiled meanwhile."""
    compiled = compiled or Compiled()
    with mock.patch.object(_kernel, "compile_hooks", [lambda _, made: compiled.executables.append(made)]):
        yield compiled


WIDTH = 256
_KERNEL = """
from pypto_pro.language import Vf as vf

Rows = pl.Tensor[[pl.DYNAMIC, pl.DYNAMIC], pl.DT_FP32]
Line = pl.TileType([1, {width}], pl.DT_FP32)

@pl.vector_function
def double(source, target, count, shift=0):
    for j in pl.range((count + 63) // 64):
        mask = vf.update_mask(count - j * 64)
        vf.store_align(target, vf.muls(vf.load_align(source + shift, j * 64), 2.0, mask), mask, j * 64)

{preamble}

@pl.jit
def kernel(x: Rows, y: Rows, n: pl.DT_INT64):
    a = pl.make_tile(Line, addr=0)
    b = pl.make_tile(Line, addr=4 * {width})
    c = pl.make_tile(Line, addr=8 * {width})
    with pl.section_vector():
{before}
        for i in pl.range(x.shape[0]):
{body}
{after}
"""


def numbers(rows=6, columns=WIDTH):
    return np.arange(1, rows * columns + 1, dtype=np.float32).reshape(rows, columns)


class RowKernel:
    """Runs `body` for each row `i` of `x`, with three neighbouring tiles of one row. The first launch shapes its code."""

    def __init__(self, body, preamble="", before="", after=""):
        def indent(text, depth):
            return textwrap.indent(textwrap.dedent(text), "    " * depth)

        parts = {"preamble": indent(preamble, 0), "before": indent(before, 2), "after": indent(after, 2)}
        self._kernel = define(_KERNEL.format(width=WIDTH, body=indent(body, 3), **parts))["kernel"]
        self.compiled = Compiled()

    def __call__(self, x=None, y=None, n=WIDTH, blocks=1):
        """Returns `y`, which starts as zeros by default."""
        x = numbers() if x is None else x
        y = np.zeros_like(x) if y is None else y
        with compiling(self.compiled):
            self._kernel[None, blocks](x, y, n)
        return y

    def said(self, pass_name, applied, line=""):
        """The remarks of a pass on the lines that hold this text."""
        return "; ".join(
            remark.text
            for remark in self.compiled.remarks()
            if (remark.pass_name, remark.applied) == (pass_name, applied)
            and line in linecache.getline(remark.location.file, remark.location.line)
        )

    def applied(self, pass_name, line=""):
        return self.said(pass_name, True, line)

    def declined(self, pass_name, line=""):
        return self.said(pass_name, False, line)
