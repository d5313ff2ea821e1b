"""Python 3.14 evaluates annotations late, so they may name what is not defined."""

import sys

import numpy as np
import pytest

from support.simt import define

lazy = pytest.mark.skipif(sys.version_info < (3, 14), reason="annotations are evaluated at once")


def test_annotations_keep_the_values_of_their_trip(engine):
    kernels = define("""
        kernels = []
        for dtype in (pl.DT_INT32, pl.DT_INT64):
            @pl.jit(mode="simt", max_threads=1)
            def kernel(out: pl.Tensor[[1], dtype]):
                out[0] = 7
            kernels.append(kernel)
    """)["kernels"]
    for kernel, dtype in zip(kernels, (np.int32, np.int64), strict=True):
        kernel[None, 1, 1](out := np.zeros(1, dtype))
        assert out[0] == 7


@lazy
def test_names_may_be_defined_later_or_never(engine):
    names = define("""
        def helper(value: OnlyForTypeCheckers) -> Neither:
            return value + 1

        def make(size):
            @pl.jit
            def kernel(out: pl.Tensor[[size], Later]):
                with pl.section_vector():
                    out[1] = helper(6)
            return kernel

        kernel = make(2)
        Later = pl.DT_INT64
    """)
    names["kernel"](out := np.zeros(2, np.int64))
    assert out.tolist() == [0, 7]


@lazy
def test_a_tiling_class_has_arrays_without_the_future_import(engine):
    names = define("""
        import dataclasses

        @dataclasses.dataclass
        class Tiling:
            first: int
            sizes: int[2]

        @pl.jit
        def kernel(out: pl.Tensor[[1], pl.DT_INT64], tiling: Tiling):
            with pl.section_vector():
                out[0] = tiling.first + tiling.sizes[1]
    """)
    names["kernel"](out := np.zeros(1, np.int64), names["Tiling"](1, [2, 3]))
    assert out[0] == 4
