"""What runs here, but not on the device."""

import numpy as np
import pytest
import torch

import pypto_pro
import pypto_pro.language as pl
from pypto_pro.runtime._limits import limit_core_num
from support.checking import Floats, assert_silent, findings_of, finds, random, silent, tile, zeros

pytestmark = pytest.mark.filterwarnings("ignore:block_dim")
Counters = pl.Tensor[[16], pl.DT_UINT32]


@pl.jit(mode="simt", max_threads=32)
def meet(arrived: Counters):
    if pl.simt.linear_thread_idx() == 0:
        pl.simt.atomic_add(arrived[0], 1)
        while pl.simt.atomic_add(arrived[0], 0) < pl.simt.grid_dim().x:
            pass


@pytest.mark.parametrize("cores", [4, 56])
def test_a_spin_barrier_among_more_blocks_than_cores(cores):
    with limit_core_num(-1, cores):
        assert_silent(meet[cores, 32], np.zeros(16, np.uint32))
        arrived = np.zeros(16, np.uint32)
        (finding,) = findings_of(meet[cores + 1, 32], arrived)
    assert (finding.code, finding.severity, arrived[0]) == ("deadlock", "error", cores + 1)
    assert finding.locations[0].source.strip().startswith("while")


@silent
def test_blocks_that_wait_only_for_lower_ones():
    @pl.jit(mode="simt", max_threads=32)
    def kernel(turn: Counters):
        if pl.simt.linear_thread_idx() == 0:
            while pl.simt.atomic_add(turn[0], 0) < pl.simt.block_idx().x:
                pass
            pl.simt.atomic_add(turn[0], 1)

    with limit_core_num(-1, 2):
        kernel[100, 32](np.zeros(16, np.uint32))


def test_a_wait_that_counts_its_trips_still_ends():
    @pl.jit(mode="simt", max_threads=32)
    def kernel(words: Counters):
        if pl.simt.linear_thread_idx() == 0:
            pl.simt.atomic_add(words[0], 1)
            while pl.simt.atomic_add(words[0], 0) < 3:
                pl.simt.atomic_add(words[1], 1)

    words = np.zeros(16, np.uint32)
    with limit_core_num(-1, 2):
        findings_of(kernel[3, 32], words)
    assert words[0] == 3


@pl.jit
def copy(x: pl.Ptr[pl.DT_FP32], unused: Floats, out: Floats):
    with pl.section_vector():
        out[0, 0] = pl.make_tensor(x, [1])[0]


@pytest.mark.parametrize("host", [torch.ones, np.ones], ids=["torch", "numpy"])
def test_a_host_array_among_npu_tensors(host):
    on_host, on_npu = host((1, 1), dtype=np.float32 if host is np.ones else None), torch.ones(1, 1).npu()
    for arguments, name in (((on_host, on_npu, on_npu), "x"), ((on_npu, on_npu, on_host), "out")):
        (finding,) = findings_of(copy, *arguments)
        assert (finding.code, finding.severity) == ("host-tensor", "error")
        assert finding.message.startswith(f"`{name}` is in host memory")
    assert_silent(copy, on_npu, on_host, on_npu)
    assert_silent(copy, on_host, on_host, on_host)


@finds("dropped-blocks", match="of the 128 blocks")
def test_blocks_that_are_dropped_unnoticed(cured):
    @pl.jit
    def kernel(out: Floats):
        with pl.section_vector():
            for row in pl.range(pl.get_block_idx(), 128, pl.get_block_num() if cured else 128):  # here
                out[row, 0] = 1.0

    kernel[None, 128](zeros(128, 16))  # here


def test_dropped_blocks_in_a_graph_and_a_comment_on_the_launch():
    @pl.jit
    def kernel(out: Floats):
        with pl.section_vector():
            out[pl.get_block_idx(), 0] = 1.0

    out, graph = torch.zeros(128, 16, device="npu"), torch.npu.NPUGraph()
    with torch.npu.graph(graph):
        kernel[None, 128](out)
    assert [finding.code for finding in findings_of(graph.replay)] == ["dropped-blocks"]
    with pypto_pro.checking() as report:
        kernel[None, 128](out)  # pypto-pro: ignore[dropped-blocks]
    assert (report.findings, report.suppressed) == ([], 1)


@finds("assertion-failed", match="`x\\[0, i\\] > 0.0` failed: bad row 1")
def test_a_failed_assertion(cured):
    @pl.jit
    def kernel(x: Floats):
        with pl.section_vector():
            for i in pl.range(4):
                pl.pto_assert(x[0, i] > 0.0, "bad row %d\n", i)  # here

    kernel(np.float32([[1, 1, 1, 1] if cured else [1, 0, 0, 1]]))


@finds("portability", "warning", match="no toolchain")
def test_an_operation_that_no_toolchain_has(cured):
    @pl.jit
    def kernel(x: Floats):
        with pl.section_vector():
            row = tile(0, 0)
            pl.load(row, x, [0, 0])
            if not cured:
                pl.addc(row, row, row, row)  # here

    kernel(random(1, 64))


@finds("portability", "warning", match="six decimal")
def test_a_constant_that_a_toolchain_cuts(cured):
    @pl.jit
    def kernel(x: Floats):
        with pl.section_vector():
            row = tile(0, 0)
            pl.load(row, x, [0, 0])
            pl.add(row, row, 1e-6 if cured else 1e-8)  # here

    kernel(random(1, 64))


@pytest.mark.parametrize(("dtype", "count"), [(pl.DT_FP16, 1), (pl.DT_BF16, 1), (pl.DT_FP32, 0)])
def test_a_scalar_parameter_of_half_precision(dtype, count):
    @pl.jit
    def kernel(value: dtype, out: Floats):
        with pl.section_vector():
            out[0, 0] = pl.astype(value, pl.DT_FP32)

    found = [(finding.code, finding.severity) for finding in findings_of(kernel, 1.5, zeros(1, 1))]
    assert found == [("portability", "warning")] * count
