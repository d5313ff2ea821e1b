"""Kernels with `mode="aicpu_kernel"`."""

import dataclasses

import numpy as np
import pytest
import torch

import pypto_pro.language as pl
from pypto_pro._errors import InvalidArgument, InvalidOperation, InvalidType, NotSupported
from support import faults, rejected
from support.checking import assert_silent
from support.sources import import_source, run_body


def tiles_in(length, size):
    return pl.ceildiv(length, size)


@pl.jit(mode="aicpu_kernel", auto_mutex=False, max_threads=8)
def schedule(lengths: pl.Tensor[[pl.DYNAMIC, 2], pl.DT_INT32], table: pl.Ptr[pl.DT_INT64], size: pl.DT_INT64):
    if lengths is None or size < 1:
        return 1  # faults
    starts = pl.make_tensor(table, [pl.numel(lengths)])
    total = 0
    for i in pl.range(pl.numel(lengths)):
        total += tiles_in(pl.astype(pl.getval(lengths, i), pl.DT_INT64), size)
        pl.setval(starts, i, pl.getval(starts, i) + total)


LENGTHS = np.array([[5, 16], [17, 1], [0, 40]], np.int32)


def test_the_body_runs_once(engine):
    table = np.zeros(6, np.int64)
    schedule(LENGTHS, table, 16)
    schedule[torch.npu.Stream()](LENGTHS, table, 16)
    torch.npu.synchronize()
    np.testing.assert_array_equal(table, 2 * np.ceil(LENGTHS.ravel() / 16).cumsum())
    assert_silent(schedule, LENGTHS, table, 16)


@pytest.mark.parametrize("waiter", ["device", "stream", "event"])
def test_a_failure_is_raised_by_the_next_synchronisation(waiter, engine):
    npu = torch.npu
    synchronize = {"device": npu, "stream": npu.current_stream(), "event": npu.Event()}[waiter].synchronize
    schedule(None, np.zeros(6, np.int64), 16)
    with faults("trap", match="`schedule` returned 1"):
        synchronize()
    synchronize()


def test_a_failure_is_raised_before_the_host_reads_a_result():
    table = torch.zeros(6, dtype=torch.int64, device="npu")
    for read in (table.cpu, table[0].item):
        schedule(LENGTHS, table, 0)
        with faults("trap"):
            read()


@pytest.mark.parametrize("brackets", [1, (None, 1)])
def test_it_takes_no_block_count(brackets):
    with pytest.raises(InvalidArgument, match="block count"):
        schedule[brackets]


@pytest.mark.parametrize(
    "option",
    [
        {"pipeline": pl.pipeline.PipelineConfig(preload=2)},
        {"tiling_key": object},
        {"datatype": {"x": "T"}},
        {"sanitizer": True},
        {"sk_cap": pl.SkCap.CAP_0_SK_ONLY},
        {"schedmode": 0},
    ],
)
def test_options_of_other_kernels_are_refused(option):
    with pytest.raises(NotSupported, match=next(iter(option))):
        pl.jit(mode="aicpu_kernel", **option)


@pytest.mark.parametrize(
    ("statement", "error"),
    [
        ("with pl.section_vector(): pass", NotSupported),
        ("t = pl.make_tile(pl.TileType([1, 8], pl.DT_FP32), addr=0)", NotSupported),
        ("pl.atomic_add(x, 0, 1)", NotSupported),
        ("v = pl.get_block_idx()", NotSupported),
        ("registers()", NotSupported),
        ("return 1.5", InvalidType),
    ],
)
def test_rejections(statement, error, tmp_path):
    source = f"""import pypto_pro.language as pl
@pl.vector_function
def registers(): pass
@pl.jit(mode="aicpu_kernel")
def kernel(x: pl.Tensor[[4], pl.DT_INT32]):
    {statement}  # refused
"""
    with rejected(error):
        import_source(tmp_path, source).kernel(np.zeros(4, np.int32))


def test_it_takes_no_tiling():
    @dataclasses.dataclass
    class Tiling:
        rows: int

    @pl.jit(mode="aicpu_kernel")
    def kernel(tiling: Tiling):  # refused
        pass

    with rejected(NotSupported):
        kernel(Tiling(1))


def test_other_kernels_have_no_numel(tmp_path):
    with rejected(InvalidOperation):
        run_body(tmp_path, "v = pl.numel(out)  # refused")
