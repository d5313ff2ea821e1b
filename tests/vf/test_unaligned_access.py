import numpy as np
import pytest

import pypto_pro
import pypto_pro.language as pl
import support
from pypto_pro.language import Vf as vf
from support.unified_buffer import BEFORE, SOURCE, WIDTHS, assert_written, bits, dtype, packed, run

pytestmark = pytest.mark.usefixtures("engine")


@pytest.mark.parametrize("name", WIDTHS)
def test_loads_and_stores_append(name):
    width = WIDTHS[name]

    @pl.vector_function
    def body(src, out, n):
        for _ in pl.range(3):
            vf.store(out + 1, vf.load(src + 3, n), n)
        vf.store(out + 1, vf.load(src + 1))

        source, target = vf.load_unalign_init(), vf.unalign_reg_for_store()
        vf.load_unalign_pre(source, src + 5)
        for _ in pl.range(3):
            data = vf.load_unalign(source, src + 5, n)
            vf.store_unalign(out + (1024 // width + 1), data, target, n, post_update=True)
        vf.store_unalign_post(out + (1024 // width + 1), target, 0, post_update=True)

    assert_written(
        run(body, name, 13),
        (width, SOURCE[3 * width : 42 * width]),
        (40 * width, SOURCE[width : width + 256]),
        (1024 + width, SOURCE[5 * width : 44 * width]),
    )


@pl.vector_function
def unflushed(src, out, n):
    vf.store_unalign(out + 1, vf.load_align(src), vf.unalign_reg_for_store(), n, post_update=True)


@pytest.mark.parametrize(("count", "reached"), [(6, 0), (7, 7), (20, 15)])
def test_without_the_post_step_the_last_bytes_are_lost(count, reached):
    assert_written(run(unflushed, n=count), (4, SOURCE[: 4 * reached]))


@pl.vector_function
def unprimed(src, out, n):
    vf.store(out, vf.load_unalign(vf.load_unalign_init(), src + 1))


@pytest.mark.parametrize(("body", "message"), [(unflushed, "never reach"), (unprimed, "not primed")])
def test_a_broken_stream_is_reported(body, message):
    with pypto_pro.checking() as report:
        run(body, n=3)
    assert [message in finding.message for finding in report.findings if finding.severity == "error"] == [
        True
    ]


@pytest.mark.parametrize("name", ["UINT16", "FP32"])
def test_a_mask_is_stored_as_one_bit_for_each_lane(name):
    element = dtype(name)

    @pl.vector_function
    def body(src, out, n):
        stream, mask = vf.unalign_reg_for_store(), vf.create_mask(dtype=element)
        for _ in pl.range(5):
            mask = vf.load_align(src, 32, post_update=True)
            vf.store_unalign(out, mask, stream)
        vf.store_unalign_post(out, stream)

    assert_written(run(body, name), (0, packed(bits(SOURCE[:160])[:: WIDTHS[name]])))


def test_an_unaligned_store_through_an_address_register():
    @pl.vector_function
    def body(src, out, n):
        stream = vf.unalign_reg_for_store()
        for i in pl.range(2):
            address = vf.create_addr_reg(65)
            vf.store_unalign(out + 1, vf.load_align(src, i * 64), stream, address, post_update=True)
            vf.store_unalign_post(out + 1, stream, address)

    assert_written(run(body), (4, SOURCE[:256]), (264, SOURCE[256:512]))


@pytest.mark.parametrize("name", WIDTHS)
def test_squeeze_stores_accumulate_across_calls(name):
    width = WIDTHS[name]

    @pl.vector_function
    def clear():
        vf.clear_spr()

    @pl.vector_function
    def keep(src, out, row):
        stream, mask = vf.unalign_reg_for_store(), vf.create_mask()
        for i in pl.range(row, row + 2):
            mask = vf.load_align(src, 1024 + 32 * i)
            kept = vf.squeeze(vf.load_align(src + i * (256 // width), dtype=pl.DT_UINT32), mask)
            vf.squeeze_store_unalign(out, kept, stream)
        vf.squeeze_store_unalign_post(out, stream)

    @pl.vector_function
    def mark(src, out, size):
        vf.store(out + 1024 // width, vf.load_align(src, dtype=pl.DT_UINT8), size // 4)

    def body(src, out, n):
        clear()
        keep(src, out, 0)
        keep(src, out, 2)
        pl.system.bar_all()
        mark(src, out, pl.get_spr())

    kept = SOURCE[:1024].view("u4")[bits(SOURCE[1024:1152])[::4] == 1]
    assert_written(run(body, name), (0, kept), (1024, SOURCE[: kept.size]))


def test_a_squeeze_store_without_a_squeeze_would_hang():
    @pl.vector_function
    def body(src, out, n):
        vf.squeeze_store_unalign(out, vf.load_align(src), vf.unalign_reg_for_store())  # faults

    with support.faults("deadlock"):
        run(body)


def with_indices(indices):
    source = SOURCE.copy()
    source[1024 : 1024 + indices.nbytes] = indices.view(np.uint8)
    return source


def indexed(access, name, index_width, indices):
    """Calls `access(src, out, index, mask)`; returns the output and which bits of the mask were set."""
    index_dtype, start = dtype(f"UINT{8 * index_width}"), 1024 // WIDTHS[name]

    @pl.vector_function
    def outer(src, out, n):
        mask = vf.create_mask()
        mask = vf.load_align(src, 1536)
        access(src, out, vf.load_align(src + start, dtype=index_dtype), mask)

    return run(outer, name, source=with_indices(indices.astype(f"u{index_width}"))), bits(
        SOURCE[1536:1568]
    ) == 1


INDEXED = [(name, {1: 2, 8: 4}.get(width, width)) for name, width in WIDTHS.items()] + [("INT64", 8)]


@pytest.mark.parametrize(
    ("name", "index_width"), [case for case in INDEXED if case[0] != "UINT4"] + [("FP16", 4)]
)
def test_gather(name, index_width):
    width = WIDTHS[name]
    slot = max(width, index_width)

    @pl.vector_function
    def body(src, out, index, mask):
        vf.store_align(out, vf.gather(src, index, mask), vf.create_mask(dtype=pl.DT_UINT8))

    indices = np.random.default_rng(2).integers(0, 1024 // width, 256 // slot)
    out, mask = indexed(body, name, index_width, indices)
    assert_written(out, (0, np.where(mask[::slot], SOURCE.view(f"u{width}")[indices], 0).astype(f"u{slot}")))


def test_gather_of_blocks():
    @pl.vector_function
    def body(src, out, index, mask):
        data = vf.gather(src, index, mask, data_copy_mode=pl.DataCopyMode.DATA_BLOCK_LOAD)
        vf.store_align(out, data, vf.create_mask())

    blocks = np.array([9, 0, 3, 3, 31, 7, 1, 2])
    out, mask = indexed(body, "FP32", 4, blocks * 32)
    assert_written(out, (0, SOURCE.reshape(-1, 32)[blocks] * mask[:32:4, None]))


@pl.vector_function
def scatter(src, out, index, mask):
    vf.scatter(out, vf.load_align(src), index, mask)  # faults


@pytest.mark.parametrize(("name", "index_width"), INDEXED)
def test_scatter_lets_the_highest_lane_win(name, index_width):
    width = WIDTHS[name]
    slot = max(width, index_width)
    indices = np.random.default_rng(3).integers(0, 100, 256 // slot)
    out, mask = indexed(scatter, name, index_width, indices)
    expected = BEFORE.view(f"u{width}").copy()
    for lane in np.flatnonzero(mask[::slot]):
        expected[indices[lane]] = SOURCE.view(f"u{width}")[lane * slot // width]
    assert_written(out, (0, expected))


def test_a_wild_index_faults():
    with support.faults("out-of-bounds"):
        indexed(scatter, "FP32", 4, np.full(64, 2**32 - 1))
