import re

import numpy as np
import pytest
import torch

import pypto_pro.language as pl
from pypto_pro._errors import (
    InvalidArgument,
    InvalidFormat,
    InvalidShape,
    InvalidType,
    InvalidVal,
    OutOfRange,
)
from support import faults, rejected
from support.checking import assert_silent, finds
from support.cube import HOST, Space, matrix, sum_dtype, tile, up
from support.profiling import profiled
from support.sources import import_source

FP16, FP32 = pl.DT_FP16, pl.DT_FP32
TILE_M, TILE_K = 48, 80


def images(dtype, layout=pl.NCHW):
    return pl.Tensor[[pl.DYNAMIC] * (5 if layout == pl.NCDHW else 4), dtype, layout]


def cdiv(a, b):
    return (a + b - 1) // b


@pytest.mark.parametrize("seed", range(40))
def test_random_windows_agree_with_torch(seed, engine):
    """Tiles are larger than their valid shapes, and the loaded window is a part of a larger tensor."""
    rng = np.random.default_rng(seed)
    has_depth, lists_taps, dtype = seed % 2 == 1, seed % 4 == 2, [FP16, pl.DT_BF16][seed // 4 % 2]
    (kh, kw), stride, dilation = (rng.integers(1, most + 1, 2).tolist() for most in (4, 3, 2))
    padding, fill = rng.integers(0, 4, 4).tolist(), int(rng.integers(-2, 3))
    height, width = (
        int(rng.integers(1, 14)) + (taps - 1) * step for taps, step in zip((kh, kw), dilation, strict=True)
    )
    inputs, outputs, h0, w0 = (
        int(rng.integers(least, most)) for least, most in ((1, 40), (1, 40), (0, 3), (0, 2))
    )
    depth, kd = (3, 2) if has_depth else (1, 1)
    blocks, layout = cdiv(inputs, 16), pl.NCDHW if has_depth else pl.NCHW
    map_shape = [1, *[1] * has_depth, blocks, height, width, 16]
    filter_shape = (
        [blocks, kh, kw, up(outputs, 16), 16] if lists_taps else [blocks * kh * kw, cdiv(outputs, 16), 16, 16]
    )
    map_type = pl.TileType(
        [*map_shape[:-4], 3, 20, 21, 16], dtype, Space.Mat, layout=pl.NDC1HWC0 if has_depth else pl.NC1HWC0
    )
    filter_type = pl.TileType(
        [3, kh, kw, 48, 16] if lists_taps else [3 * kd * kh * kw, 3, 16, 16],
        dtype,
        Space.Mat,
        layout=pl.FRACTAL_Z_3D if has_depth else pl.FRACTAL_Z,
    )
    top, bottom, before, after = padding

    def at(n, c, d, h, w):
        return [n, c, d, h, w] if has_depth else [n, c, h, w]

    @pl.jit
    def kernel(
        x: images(dtype, layout),
        w: images(dtype, None if seed % 8 == 0 else layout),
        y: images(FP32, layout),
        above: pl.DT_INT32,
    ):
        with pl.section_cube():
            maps = pl.make_tile_group(type=map_type, addrs=0, mutex_ids=[0, 1])
            filters = pl.make_tile_group(type=filter_type, addrs=0x20000, mutex_ids=[2, 3])
            left, right = (
                tile(Space.Left, [TILE_M, TILE_K], dtype, 0, 4),
                tile(Space.Right, [TILE_K, 48], dtype, 0, 5),
            )
            acc = tile(Space.Acc, [TILE_M, 48], FP32, 0, 6, compact=1)
            window = pl.Img2ColConfig(
                kernel=[kh, kw],
                stride=stride,
                dilation=dilation,
                padding=[above, bottom, before, after],
                pad_value=fill,
            )
            pl.set_validshape(maps, map_shape)
            pl.set_validshape(filters, filter_shape)
            positions, terms = y.shape[-2] * y.shape[-1], maps[0].valid_shape[-4] * kh * kw * 16
            for task in pl.range(2 * (depth - kd + 1)):
                for m in pl.range(0, positions, TILE_M):
                    rows = pl.min(TILE_M, positions - m)
                    for d in pl.range(kd):
                        pl.load(maps.next(), x, at(task % 2, 0, task // 2 + d, h0, w0))
                        pl.load(filters.next(), w, at(0, 0, d, 0, 0))
                        for k in pl.range(0, terms, TILE_K):
                            pl.set_validshape(left, [rows, pl.min(TILE_K, terms - k)])
                            pl.set_validshape(right, [pl.min(TILE_K, terms - k), outputs])
                            pl.img2col(left, maps.current(), config=window, pos_m=m, pos_k=k)
                            pl.move(right, filters.current(), [k, 0])
                            if d == 0 and k == 0:
                                pl.matmul(acc, left, right)
                            else:
                                pl.matmul_acc(acc, acc, left, right)
                    pl.set_validshape(acc, [rows, outputs])
                    pl.store(y, acc, at(task % 2, 0, task // 2, m // y.shape[-1], m % y.shape[-1]))

    x = rng.integers(-4, 5, (2, inputs, depth, h0 + height + 1, w0 + width)).astype(np.float32)
    w = rng.integers(-4, 5, (outputs, inputs, kd, kh, kw)).astype(np.float32)
    padded = torch.nn.functional.pad(
        torch.from_numpy(x[..., h0:-1, w0:]), [before, after, top, bottom], value=fill
    )
    expected = torch.conv3d(
        padded.double(), torch.from_numpy(w).double(), None, [1, *stride], 0, [1, *dilation]
    ).numpy()
    if not has_depth:
        x, w, expected = x[:, :, 0], w[:, :, 0], expected[:, :, 0]
    y = np.zeros(expected.shape, np.float32)
    arguments = x.astype(HOST[dtype]), w.astype(HOST[dtype]), y, top + 256
    kernel(*arguments)
    np.testing.assert_array_equal(y, expected)
    if engine == "interpreter":
        assert_silent(kernel, *arguments)


@pytest.mark.parametrize("dtype", [pl.DT_INT8, pl.DT_FP8E5M2, FP16, FP32], ids=str)
def test_several_images_in_each_width(dtype):
    """As a matrix of one strip, a feature map has a row for each block."""
    side, sums = 256 // dtype.bits(), sum_dtype(dtype)
    shape, rows, cols = [2, 2, 2, 4, 3, side], 96, max(side, 16)

    @pl.jit
    def kernel(x: images(dtype, pl.NCDHW), w: images(dtype), out: matrix(sums)):
        with pl.section_cube():
            feature_map = tile(Space.Mat, shape, dtype, 0, 0, pl.NDC1HWC0)
            weights = tile(Space.Mat, [1, cols // 16, 16, side], dtype, 0x8000, 1, pl.FRACTAL_Z)
            left, right = (
                tile(Space.Left, [rows, side], dtype, 0, 2),
                tile(Space.Right, [side, cols], dtype, 0, 3),
            )
            acc = tile(Space.Acc, [rows, cols], sums, 0, 4)
            pl.load(feature_map, x, [1, 2, 1, 1, 2])
            pl.load(weights, w, [0, 0, 0, 0])
            pl.move(left, pl.reinterpret(feature_map, shape=[rows, side], layout=pl.NZ))
            pl.move(right, weights)
            pl.matmul(acc, left, right)
            pl.store(out, acc, [0, 0])

    x = np.random.default_rng(0).integers(-4, 5, (3, side + 5, 3, 6, 7))
    out = np.zeros((rows, cols), HOST[sums])
    kernel(x.astype(HOST[dtype]), np.eye(cols, side).astype(HOST[dtype])[..., None, None], out)
    window = np.pad(x[1:, 2:, 1:, 1:5, 2:5], [(0, 0), (0, side - 3), (0, 0), (0, 0), (0, 0)])
    expected = window.reshape(2, 2, side, 2, 4, 3).transpose(0, 3, 1, 4, 5, 2)
    np.testing.assert_array_equal(out[:, :side], expected.reshape(rows, side))


SAME = pl.Img2ColConfig(kernel=[3, 3], stride=[1, 1], dilation=[1, 1], padding=[1, 1, 1, 1])
MAP, FILTER = [1, 1, 4, 8, 16], [9, 1, 16, 16]


def ones(outputs=16, dtype=np.float32):
    return (
        np.ones((1, 16, 4, 8), np.float16),
        np.ones((outputs, 16, 3, 3), np.float16),
        np.zeros((1, 16, 4, 8), dtype),
    )


def small_tiles(x, w):
    t = pl.make_tuple(
        map=tile(Space.Mat, MAP, FP16, 0, 0, pl.NC1HWC0),
        filter=tile(Space.Mat, FILTER, FP16, 0x2000, 1, pl.FRACTAL_Z),
        left=tile(Space.Left, [32, 144], FP16, 0, 2),
        right=tile(Space.Right, [144, 16], FP16, 0, 3),
        acc=tile(Space.Acc, [32, 16], FP32, 0, 4),
    )
    pl.load(t.map, x, [0, 0, 0, 0])
    pl.load(t.filter, w, [0, 0, 0, 0])
    return t


def test_a_window_from_the_host_and_a_converting_store_are_profiled():
    @pl.jit
    def kernel(x: images(FP16), w: images(FP16), y: images(FP16)):
        with pl.section_cube():
            t = small_tiles(x, w)
            pl.img2col(t.left, t.map, config=SAME, pos_m=0, pos_k=0)
            pl.move(t.right, t.filter)
            pl.matmul(t.acc, t.left, t.right)
            pl.store(y, t.acc, [0, 0, 0, 0])

    x, w, y = ones(dtype=np.float16)
    launch = profiled(kernel, 1, x, w, y)
    assert launch.paths == {
        "GM>L1": x.nbytes + w.nbytes,
        "L1>L0A": 32 * 144 * 2,
        "L1>L0B": w.nbytes,
        "L0C>GM": y.nbytes,
    }
    assert (y == 16 * np.outer([2, 3, 3, 2], [2, *[3] * 6, 2])).all()


@finds("uninitialized", "warning")
def test_rows_past_the_last_position_are_garbage(cured):
    @pl.jit
    def kernel(x: images(FP16), w: images(FP16), y: images(FP32)):
        with pl.section_cube():
            t = small_tiles(x, w)
            pl.img2col(t.left, t.map, config=SAME, pos_m=0 if cured else 3, pos_k=0)
            pl.move(t.right, t.filter)
            pl.matmul(t.acc, t.left, t.right)  # here
            pl.store(y, t.acc, [0, 0, 0, 0])  # here

    kernel(*ones())


@finds("uninitialized", "warning", match="has no values for a part of")
def test_rows_past_the_last_position_are_garbage_in_a_tile_that_was_full(cured):
    @pl.jit
    def kernel(x: images(FP16), w: images(FP16), y: images(FP32)):
        with pl.section_cube():
            t = small_tiles(x, w)
            pl.img2col(t.left, t.map, config=SAME, pos_m=0, pos_k=0)
            pl.img2col(t.left, t.map, config=SAME, pos_m=0 if cured else 3, pos_k=0)  # here
            pl.move(t.right, t.filter)
            pl.matmul(t.acc, t.left, t.right)
            pl.store(y, t.acc, [0, 0, 0, 0])  # here

    kernel(*ones())


@finds("uninitialized", "warning")
def test_missing_output_channels_are_garbage(cured):
    @pl.jit
    def kernel(x: images(FP16), w: images(FP16), y: images(FP32)):
        with pl.section_cube():
            t = small_tiles(x, w)
            pl.img2col(t.left, t.map, config=SAME, pos_m=0, pos_k=0)
            pl.move(t.right, t.filter)  # here
            pl.matmul(t.acc, t.left, t.right)
            pl.set_validshape(t.acc, [32, 10 if cured else 11])
            pl.store(y, t.acc, [0, 0, 0, 0])  # here

    kernel(*ones(10))


@finds("pipe-race")
def test_unfolding_races_with_a_load(cured):
    @pl.jit
    def kernel(x: images(FP16), w: images(FP16), y: images(FP32)):
        with pl.section_cube():
            t = small_tiles(x, w)
            pl.img2col(t.left, t.map, config=SAME, pos_m=0, pos_k=0)  # here
            pl.load(tile(Space.Mat, MAP, FP16, 0x400, 5, pl.NC1HWC0), x, [0, 0, 0, 0])
            pl.system.bar_mte2()
            if not cured:
                pl.load(tile(Space.Mat, MAP, FP16, 0, 6, pl.NC1HWC0), x, [0, 0, 0, 0])  # here

    kernel(*ones())


def wild_map(t, x, n):
    pl.set_validshape(t.map, [n, n, n, n, 16])
    pl.load(t.map, x, [0, 0, 0, 0])  # faults


def wild_filter(t, x, n):
    pl.set_validshape(t.filter, [9, n, 16, 16])
    pl.move(t.right, t.filter)  # faults


def wild_offsets(t, x, n):
    pl.load(t.map, x, [n, 0, n, n])  # faults


def wild_position(t, x, n):
    pl.img2col(t.left, t.map, config=SAME, pos_m=n, pos_k=n // 16 * 16)
    pl.img2col(t.left, t.map, config=SAME, pos_m=-n, pos_k=0)  # faults


def wild_window(t, x, n):
    pl.set_validshape(t.map, [1, n, n, n, 16])
    pl.img2col(t.left, t.map, config=SAME, pos_m=0, pos_k=0)  # faults


@pytest.mark.parametrize("body", [wild_map, wild_filter, wild_offsets, wild_position, wild_window])
def test_wild_numbers_fault(body):
    @pl.jit
    def kernel(x: images(FP16), w: images(FP16), y: images(FP32), n: pl.DT_INT64):
        with pl.section_cube():
            body(small_tiles(x, w), x, n)

    for number in 65536, 2**31, 2**63 - 1:
        with faults("out-of-bounds"):
            kernel(*ones(), number)


def test_the_host_checks_types_and_windows():
    with pytest.raises(InvalidVal, match="Mat"):
        pl.TileType(MAP, FP16, layout=pl.NC1HWC0)
    with pytest.raises(InvalidArgument, match="top, bottom, left, right"):
        pl.Img2ColConfig(kernel=[3, 3], stride=[1, 1], dilation=[1, 1], padding=[1, 1])


REFUSALS = """
import pypto_pro.language as pl
from support.cube import Space, tile

H, MAP = pl.DT_FP16, [1, 1, 4, 8, 16]

@pl.jit
def kernel(x: pl.Tensor[[1, 16, 4, 8], H, pl.NCHW], deep: pl.Tensor[[1, 16, 1, 4, 8], H], y: pl.Tensor[[1, 16, 4, 8], pl.DT_FP32, pl.NCHW], r: pl.DT_INT64):
    with pl.section_cube():
        fm, wt = tile(Space.Mat, MAP, H, 0, 0, pl.NC1HWC0), tile(Space.Mat, [9, 1, 16, 16], H, 0, 1, pl.FRACTAL_Z)
        left, right = tile(Space.Left, [32, 144], H, 0, 2), tile(Space.Right, [144, 16], H, 0, 3)
        acc, at = tile(Space.Acc, [32, 16], pl.DT_FP32, 0, 4), [0, 0, 0, 0]
        same = pl.Img2ColConfig(kernel=[3, 3], stride=[1, 1], dilation=[1, 1], padding=[1, 1, 1, 1])
        pl.{}  # refused
"""
TYPE = "TileType({}, {}, Space.Mat, layout=pl.{})".format
WINDOW = "Img2ColConfig(kernel={}, stride={}, dilation=[1, 1], padding={})".format
UNFOLD = "img2col({}, {}, config=same, pos_m=0, pos_k={})".format


@pytest.mark.parametrize(
    ("call", "error", "text"),
    [
        ("TileType(MAP, H, Space.Left, layout=pl.NC1HWC0)", InvalidVal, "Left tile"),
        (TYPE("MAP", "pl.DT_FP32", "NC1HWC0"), InvalidShape, "C0 is 8"),
        (TYPE("MAP", "H", "NDC1HWC0"), InvalidShape, "[N, D, C1, H, W, C0]"),
        (TYPE("[1, 3, 3, 8, 16]", "H", "FRACTAL_Z"), InvalidShape, "multiple of 16"),
        (TYPE("[9, 1, 8, 16]", "H", "FRACTAL_Z_3D"), InvalidShape, "N1, 16, C0"),
        (TYPE("MAP", "H", "NZ"), InvalidShape, "one or two"),
        (TYPE("[16, 16]", "H", "NCHW"), InvalidFormat, "cannot have the layout"),
        (TYPE("[1, 1, 4, 8, 32]", "pl.DT_HF8", "NC1HWC0"), InvalidType, "cannot hold"),
        (TYPE("MAP", "H", "NC1HWC0, fractal=512"), InvalidArgument, "takes no 'fractal'"),
        (TYPE("MAP", "H", "NC1HWC0, pad=pl.TilePad.zero"), InvalidArgument, "'pad'"),
        (TYPE("MAP", "H", "NC1HWC0, valid_shape=MAP"), InvalidShape, "-1 for each"),
        ("set_validshape(fm, [4, 8])", InvalidShape, "each axis"),
        ("set_validshape(fm, [1, 1, 5, 8, 16])", InvalidShape, "in 1..4"),
        ("load(fm, x, at, order=[2, 3])", InvalidArgument, "no 'order'"),
        ("load_tile(fm, x, at)", InvalidArgument, "in elements"),
        ("load(tile(Space.Mat, MAP, pl.DT_BF16, 0, 0, pl.NC1HWC0), x, at)", InvalidType, "one dtype"),
        ("load(fm, deep, [0, 0, 0, 0, 0])", InvalidShape, "4 axes"),
        ("load(wt, x, [0, 0, 1, 0])", InvalidVal, "whole planes"),
        ("move(left, fm)", InvalidFormat, "pl.img2col"),
        ("insert(fm, acc, [0, 0])", InvalidFormat, "cannot write"),
        ("move(right, wt, [144, 0])", OutOfRange, "[144, 16]"),
        (WINDOW([3], [1, 1], [0] * 4), InvalidArgument, "[h, w]"),
        (WINDOW([3, 3], [1, 64], [0] * 4), InvalidVal, "1..63"),
        (WINDOW([3, 3], [1, 1], [256] * 4), InvalidVal, "0..255"),
        (WINDOW("[r, 3]", [1, 1], [0] * 4), InvalidType, "compile time"),
        (WINDOW([3, 3], [1, 1], "[0, 0, 0, 0], pad_value=0.5"), InvalidType, "'pad_value'"),
        (UNFOLD("left", "wt", 0), InvalidFormat, "NC1HWC0 or NDC1HWC0"),
        (UNFOLD("tile(Space.Left, [32, 16], pl.DT_BF16, 0, 2)", "fm", 0), InvalidType, "both"),
        (
            UNFOLD("left", "tile(Space.Mat, [2, 1, 4, 8, 16], H, 0, 0, pl.NC1HWC0)", 0),
            InvalidShape,
            "one image",
        ),
        (
            UNFOLD("left", "tile(Space.Mat, [1, 4096, 1, 1, 16], H, 0, 0, pl.NC1HWC0)", 0),
            InvalidShape,
            "65535",
        ),
        (UNFOLD("left", "fm", -16), InvalidVal, "not negative"),
        (UNFOLD("left", "fm", 8), InvalidVal, "multiple of 16"),
        ("img2col(left, fm, config=3, pos_m=0, pos_k=0)", InvalidType, "pl.Img2ColConfig"),
        ("store(y, acc, at, scale=2.0)", InvalidArgument, "'scale'"),
        ("store(y, acc, at, atomic=pl.AtomicType.AtomicAdd)", InvalidArgument, "'atomic'"),
        ("store(y, acc, at, order=[2, 3])", InvalidArgument, "no 'order'"),
        ("store(x, tile(Space.Vec, [4, 16], H, 0, 5), at)", InvalidFormat, "only an Acc tile"),
    ],
)
def test_refused(call, error, text, tmp_path):
    x, _, y = ones()
    with rejected(error, match=re.escape(text)):
        import_source(tmp_path, REFUSALS.format(call)).kernel(x, x[:, :, None], y, 3)
