import numpy as np
import pytest

import pypto_pro.language as pl
import support
from pypto_pro.language import Vf as vf
from support.unified_buffer import BEFORE, SOURCE, WIDTHS, assert_written, bits, dtype, run

pytestmark = pytest.mark.usefixtures("engine")
BLOCKS = pl.DataCopyMode.DATA_BLOCK_COPY


@pl.vector_function
def put(out, data):
    vf.store_align(out, data, vf.create_mask(dtype=pl.DT_UINT8))


def units(size, start=0):
    return SOURCE[start:].view(f"u{size}")


@pytest.mark.parametrize("name", WIDTHS)
def test_a_copy_with_a_tail(name):
    element, lanes = dtype(name), 256 // WIDTHS[name]

    @pl.vector_function
    def body(src, out, n):
        for i in pl.range((n + lanes - 1) // lanes):
            mask = vf.update_mask(pl.min(lanes, n - i * lanes), dtype=element)
            data = vf.load_align(src + lanes, i * lanes)
            vf.store_align(out + i * lanes, data, mask)
        vf.mem_bar(pl.MemBarMode.VV_ALL)

    assert_written(run(body, name, 2 * lanes + 5), (0, SOURCE[256 : 768 + 5 * WIDTHS[name]]))


SPREADS = {
    "BRC": lambda s, lanes: np.full(lanes, s[0]),
    "US": lambda s, lanes: np.repeat(s[: lanes // 2], 2),
    "DS": lambda s, lanes: s[: 2 * lanes : 2],
    "UNPK": lambda s, lanes: s[: lanes // 2].astype(f"u{2 * s.itemsize}"),
    "UNPK4": lambda s, lanes: s[:64].astype("u4"),
    "BLK": lambda s, lanes: np.tile(s[: lanes // 8], 8),
    "E2B": lambda s, lanes: np.repeat(s[:8], lanes // 8),
}
SUFFIXED = [name for name in pl.LoadDist.__members__ if "_B" in name and "DINTLV" not in name]


@pytest.mark.parametrize(
    ("member", "name", "size"),
    [(member, "FP32", int(member.split("_B")[1]) // 8) for member in SUFFIXED]
    + [("BRC", "INT64", 4), ("BRC", "FP16", 2), ("US", "FP32", 2), ("DS", "INT8", 1), ("UNPK", "BF16", 2)]
    + [("UNPK4", "INT8", 1), ("BLK", "FP32", 4), ("E2B", "INT8", 4), ("E2B", "FP16", 2)],
)
def test_load_distributions(member, name, size):
    dist = pl.LoadDist[member]

    @pl.vector_function
    def body(src, out, n):
        put(out, vf.load_align(src + n, 0, dist=dist))

    expected = SPREADS[member.split("_")[0]](units(size, 64), 256 // size)
    assert_written(run(body, name, 64 // WIDTHS[name]), (0, expected))


@pytest.mark.parametrize("size", [1, 2, 4])
def test_two_registers(size):
    load, store = pl.LoadDist[f"DINTLV_B{8 * size}"], pl.StoreDist[f"INTLV_B{8 * size}"]

    @pl.vector_function
    def body(src, out, n):
        even, odd = vf.load_align(src, 8, dist=load)
        put(out, even)
        vf.store_align(out + 64, odd, even, vf.create_mask(pl.MaskPattern.ALLF), dist=store)

    pairs = units(size, 32)[: 512 // size].reshape(-1, 2)
    assert_written(run(body), (0, pairs[:, 0]), (256, pairs[:, ::-1]))


@pytest.mark.parametrize("mask_kind", ["random", "full", "tail"])
@pytest.mark.parametrize(
    ("member", "name", "size", "kept"),
    [
        ("NORM", "INT64", 8, 8),
        ("NORM", "FP32", 4, 4),
        ("NORM_B8", "FP32", 1, 1),
        ("NORM_B16", "INT8", 2, 2),
        ("PACK", "INT8", 2, 1),
        ("PACK", "FP32", 4, 2),
        ("PACK_B32", "FP16", 4, 2),
        ("PACK_B64", "FP32", 8, 4),
        ("PACK4", "INT8", 4, 1),
    ],
)
def test_masked_stores_leave_gaps(member, name, size, kept, mask_kind):
    dist = pl.StoreDist[member]
    source = SOURCE.copy()
    if mask_kind != "random":
        source[512:544] = np.where(np.arange(32) < (32 if mask_kind == "full" else 11), 0xFF, 0)

    @pl.vector_function
    def body(src, out, n):
        mask = vf.create_mask()
        mask = vf.load_align(src, 512)
        vf.store_align(out, vf.load_align(src), mask, dist=dist)

    values = units(size)[: 256 // size].astype(f"u{kept}")
    expected = np.where(bits(source[512:544])[::size], values, BEFORE.view(values.dtype)[: values.size])
    assert_written(run(body, name, source=source), (0, expected))


def test_the_first_element_ignores_the_mask():
    @pl.vector_function
    def body(src, out, n):
        none = vf.create_mask(pl.MaskPattern.ALLF)
        data = vf.load_align(src, 3, dist=pl.LoadDist.BRC)
        vf.store_align(out, data, none, 5, dist=pl.StoreDist.FIRST_ELEMENT)
        vf.store_align(out, data, none, [1, 1], dist=pl.StoreDist.FIRST_ELEMENT_B8)

    assert_written(run(body), (20, SOURCE[12:16]), (516, SOURCE[12:13]))


def test_a_target_keeps_its_dtype():
    @pl.vector_function
    def body(src, out, n):
        data = vf.load_align(src, dtype=pl.DT_UINT8)
        data = vf.load_align(src, 1, dist=pl.LoadDist.BRC)
        put(out, data)

    assert_written(run(body), (0, np.full(256, SOURCE[4])))


def test_block_mode():
    @pl.vector_function
    def body(src, out, n):
        mask = vf.update_mask(41)
        for _ in pl.range(2):
            data = vf.load_align(
                src, mask, data_copy_mode=BLOCKS, block_stride=3, repeat_stride=1, post_update=True
            )
            vf.store_align(out, data, mask, n, 1, data_copy_mode=BLOCKS, post_update=True)
        put(out + 256, data)

    blocks = SOURCE.reshape(-1, 32)
    loaded = np.stack([blocks[0:18:3], blocks[1:18:3]], 1)
    assert_written(run(body, n=2), (0, loaded), (1024, loaded[:, 1]), (1024 + 192, np.zeros(64, np.uint8)))


def test_each_pointer_expression_has_one_cursor_for_the_whole_call():
    @pl.vector_function
    def append(out, data):
        vf.store_align(out, data, vf.update_mask(8), 8, post_update=True)

    @pl.vector_function
    def body(src, out, n):
        for _ in pl.range(2):
            append(out, vf.load_align(src, 64, post_update=True))
            append(out + n * 2, vf.load_align(src))
        append(out, vf.load_align(src, 0, post_update=True))
        append(out + n * 2, vf.load_align(src + 8, 8, post_update=True))

    blocks = SOURCE.reshape(-1, 32)
    assert_written(run(body, n=64), (0, blocks[[0, 8, 16]]), (512, blocks[[0, 0, 1]]))


def test_a_pointer_that_varies_has_a_cursor_for_each_value():
    @pl.vector_function
    def fill(src, out):
        for _ in pl.range(2):
            for row in pl.range(2):
                data = vf.load_align(src, 8, post_update=True)
                vf.store_align(out + row * 128, data, vf.update_mask(8), 8, post_update=True)

    def body(src, out, n):
        fill(src, out)
        fill(src, out)

    blocks = SOURCE.reshape(-1, 32)
    assert_written(run(body), (0, blocks[[0, 2]]), (512, blocks[[1, 3]]))


def test_the_two_register_load_moves_the_plain_address():
    @pl.vector_function
    def body(src, out, n):
        for i in pl.range(2):
            put(out + i * 64, vf.load_align(src))
            _even, _odd = vf.load_align(src, 128, post_update=True)

    assert_written(run(body), (0, SOURCE[:256]), (256, SOURCE[512:768]))


def test_address_registers_count_trips_in_their_own_dtype():
    @pl.vector_function
    def body(src, out, n):
        mask = vf.update_mask(16, dtype=pl.DT_FP16)
        for i in pl.range(2):
            for j in pl.range(5, 11, 2):
                source = vf.create_addr_reg(i, n, j, 8)
                target = vf.create_addr_reg(16, 32, dtype=pl.DT_FP16)
                vf.store_align(out, vf.load_align(src, source), mask, target)

    assert_written(run(body, "FP16", 64), (0, SOURCE.reshape(-1, 32)[[0, 8, 1, 9, 2, 10]]))


@pytest.mark.parametrize(
    ("n", "code"),
    [(1, "misaligned"), (-8, "out-of-bounds"), (65536 - 56, "out-of-bounds"), (2**58, "out-of-bounds")],
)
def test_a_stray_load_faults(n, code):
    @pl.vector_function
    def body(src, out, n):
        for i in pl.range(3):
            data = vf.load_align(src, i // 2 * n)  # faults
            put(out, data)

    with support.faults(code):
        run(body, n=n)


def test_only_active_lanes_must_be_inside_the_buffer():
    @pl.vector_function
    def body(src, out, n):
        vf.store_align(src, vf.load_align(src), vf.update_mask(n), 65536 - 8)  # faults

    assert_written(run(body, n=8))
    with support.faults("out-of-bounds"):
        run(body, n=9)


@pl.vector_function
def one_target(src, out, n):
    data = vf.load_align(src, 0, dist=pl.LoadDist.DINTLV_B32)  # refused
    put(out, data)


@pl.vector_function
def broadcast_mask(src, out, n):
    mask = vf.create_mask()
    mask = vf.load_align(src, 0, dist=pl.LoadDist.BRC)  # refused
    vf.store_align(out, mask)


@pl.vector_function
def offset_for_two(src, out, n):
    data = vf.load_align(src)
    vf.store_align(out, data, data, vf.create_mask(), 8, dist=pl.StoreDist.INTLV)  # refused


@pl.vector_function
def no_mask(src, out, n):
    vf.store_align(out, vf.load_align(src))  # refused


@pl.vector_function
def no_loop(src, out, n):
    put(out, vf.load_align(src, vf.create_addr_reg(64)))  # refused


@pytest.mark.parametrize(
    ("body", "message"),
    [
        (one_target, "two registers"),
        (broadcast_mask, "BRC"),
        (offset_for_two, "no offset"),
        (no_mask, "needs a mask"),
        (no_loop, "inside 0"),
    ],
)
def test_misuse_is_refused(body, message):
    with support.rejected(RuntimeError, match=message):
        run(body)
