"""Each case is a function of `t`, which has some tensors and a correct set of FP16 tiles."""

import numpy as np
import pytest

import pypto_pro
import pypto_pro.language as pl
from pypto_pro._errors import InvalidArgument, InvalidFormat, InvalidShape, InvalidType
from pypto_pro.language.parser.diagnostics import ParserSyntaxError
from support import faults, rejected
from support.cube import Space, matrix, tile

FP16, FP32, FP8, E8M0 = pl.DT_FP16, pl.DT_FP32, pl.DT_FP8E4M3FN, pl.DT_FP8E8M0
SQUARE = [64, 64]
Mode = pl.AccToVecMode


def launch(body, number=0):
    @pl.jit
    def kernel(
        x: matrix(FP16),
        out: matrix(FP32),
        narrow: matrix(pl.DT_INT8),
        nz: pl.Tensor[SQUARE, FP16, pl.NZ],
        n: pl.DT_INT64,
    ):
        with pl.section_cube():
            l1, acc = tile(Space.Mat, SQUARE, FP16, 0, 0), tile(Space.Acc, SQUARE, FP32, 0, 3)
            left, right = tile(Space.Left, SQUARE, FP16, 0, 1), tile(Space.Right, SQUARE, FP16, 0, 2)
            body(
                pl.make_tuple(x=x, out=out, narrow=narrow, nz=nz, n=n, l1=l1, left=left, right=right, acc=acc)
            )

    kernel(*(np.zeros(SQUARE, dtype) for dtype in (np.float16, np.float32, np.int8, np.float16)), number)


def square(space, dtype, layout=None):
    return tile(space, SQUARE, dtype, 0, 5, layout)


def scaled_operands(groups=2, address=0):
    scale_a, scale_b = (
        tile(Space.ScaleLeft, [64, groups], E8M0, address, 6),
        tile(Space.ScaleRight, [2, 64], E8M0, 0, 7),
    )
    return square(Space.Left, FP8), square(Space.Right, FP8), scale_a, scale_b


REFUSED = []


def refused(*classes, match):
    return lambda body: REFUSED.append(pytest.param(body, classes, match, id=body.__name__))


@refused(ParserSyntaxError, match="MemorySpace.Left")
def swapped_operands(t):
    pl.matmul(t.acc, t.right, t.left)  # refused


@refused(ParserSyntaxError, match="bias_tile")
def bias_by_keyword(t):
    pl.matmul(t.acc, t.left, t.right, bias_tile=tile(Space.Bias, [1, 64], FP32, 0, 5))  # refused


@refused(RuntimeError, match="cannot multiply DT_FP16 by DT_BF16")
def mixed_dtypes(t):
    pl.matmul(t.acc, t.left, square(Space.Right, pl.DT_BF16))  # refused


@refused(RuntimeError, match="summed in DT_FP32")
def half_accumulator(t):
    pl.matmul(square(Space.Acc, FP16), t.left, t.right)  # refused


@refused(RuntimeError, match="DT_FP4E2M1")
def fp4_without_scales(t):
    pl.matmul(t.acc, square(Space.Left, pl.DT_FP4E2M1), square(Space.Right, pl.DT_FP4E2M1))  # refused


@refused(RuntimeError, match="acc_tile")
def unlike_accumulators(t):
    pl.matmul_acc(t.acc, tile(Space.Acc, [32, 64], FP32, 0, 5), t.left, t.right)  # refused


@refused(InvalidType, match="AccPhase")
def number_for_a_phase(t):
    pl.matmul(t.acc, t.left, t.right, phase=1)  # refused


@refused(ParserSyntaxError, InvalidType, match="cannot multiply DT_FP16")
def scaled_halves(t):
    _, _, scale_a, scale_b = scaled_operands()
    pl.matmul_mx(t.acc, t.left, t.right, scale_a, scale_b)  # refused


@refused(ParserSyntaxError, InvalidShape, match=r"must be \[64, 2\]")
def too_many_scales(t):
    left, right, scale_a, scale_b = scaled_operands(groups=4)
    pl.matmul_mx(t.acc, left, right, scale_a, scale_b)  # refused


@refused(ParserSyntaxError, match="are read from 0")
def misplaced_scales(t):
    left, right, scale_a, scale_b = scaled_operands(address=256)
    pl.matmul_mx(t.acc, left, right, scale_a, scale_b)  # refused


@refused(RuntimeError, InvalidFormat, match="descending")
def zn_without_transposing(t):
    pl.load(square(Space.Mat, FP16, pl.ZN), t.x, [0, 0])  # refused


@refused(RuntimeError, match="last axis of size 2")
def scales_from_a_matrix(t):
    pl.load(square(Space.Mat, E8M0, pl.ZZ), t.narrow, [0, 0])  # refused


@refused(ParserSyntaxError, match="last two axes, ascending")
def transposed_nz_tensor(t):
    pl.load(t.l1, t.nz, [0, 0], order=[1, 0])  # refused


@refused(ParserSyntaxError, match="multiple of 16")
def nz_offset_inside_a_strip(t):
    pl.store(t.nz, t.acc, [0, 8])  # refused


@refused(RuntimeError, match="cannot turn DT_FP16 into DT_BF16")
def converting_move(t):
    pl.move(square(Space.Left, pl.DT_BF16), t.l1)  # refused


@refused(RuntimeError, match="multiples of 16")
def crossing_half_boxes(t):
    pl.move(tile(Space.Right, [8, 64], FP32, 0, 6), square(Space.Mat, FP32), [0, 0])  # refused


@refused(RuntimeError, match="cannot make a bias")
def half_bias(t):
    pl.move(tile(Space.Bias, [1, 64], FP16, 0, 5), tile(Space.Mat, [1, 64], FP16, 0, 6))  # refused


@refused(RuntimeError, match="DT_INT8 without 'scale'")
def unscaled_int8(t):
    pl.store(t.narrow, t.acc, [0, 0])  # refused


@refused(ParserSyntaxError, InvalidType, match="'scale' of pl.store cannot be")
def tensor_for_a_scale(t):
    pl.store(t.narrow, t.acc, [0, 0], scale=t.x)  # refused


@refused(ParserSyntaxError, match="MemorySpace.Scaling")
def mat_tile_for_a_scale(t):
    pl.store(t.narrow, t.acc, [0, 0], scale=t.l1)  # refused


@refused(ParserSyntaxError, match="neither 'relu_pre_mode' nor 'phase'")
def phase_with_a_scaling_tile(t):
    scales = tile(Space.Scaling, [1, 64], pl.DT_INT64, 0, 5)
    pl.store(t.narrow, t.acc, [0, 0], scale=scales, phase=pl.STPhase.Final)  # refused


@refused(RuntimeError, match="cannot convert DT_FP32 to DT_FP16 in DualModeSplitM")
def converting_dual_move(t):
    pl.move(square(Space.Vec, FP16), t.acc, acc_to_vec_mode=Mode.DualModeSplitM)  # refused


@refused(RuntimeError, match="cannot be fixed")
def dual_move_of_a_fixed_shape(t):
    acc = pl.make_tile(
        pl.TileType(shape=SQUARE, dtype=FP32, target_memory=Space.Acc, valid_shape=[9, 64]), addr=0
    )
    pl.move(square(Space.Vec, FP32), acc, acc_to_vec_mode=Mode.DualModeSplitM)  # refused


@refused(RuntimeError, InvalidFormat, match="ZN layout")
def insert_into_zn(t):
    pl.insert(square(Space.Mat, FP16, pl.ZN), t.acc, [0, 0])  # refused


@refused(InvalidArgument, match="only from Acc to Mat")
def scaled_insert_into_vec(t):
    pl.insert(square(Space.Vec, FP16), t.acc, [0, 0], scale=2.0)  # refused


@refused(InvalidArgument, match="both 'phase' and 'offset'")
def phased_part_to_vec(t):
    pl.move(square(Space.Vec, FP32), t.acc, [0, 16], phase=pl.STPhase.Final)  # refused


@pytest.mark.parametrize(("body", "classes", "match"), REFUSED)
def test_refused(body, classes, match):
    with rejected(*classes, match=match):
        launch(body)


def wild_load(t):
    pl.set_validshape(t.l1, [t.n, t.n])
    pl.load(t.l1, t.x, [0, 0], order=[1, 0])  # faults


def wild_offset(t):
    pl.move(t.right, t.l1, [0, t.n])  # faults


def wild_product(t):
    pl.set_validshape(t.left, [64, t.n])
    pl.matmul(t.acc, t.left, t.right, phase=pl.AccPhase.Final)  # faults


def wild_store(t):
    pl.set_validshape(t.acc, [t.n, t.n])
    pl.store(t.out, t.acc, [0, 0], phase=pl.STPhase.Final)  # faults


def wild_insert(t):
    pl.insert(t.l1, t.acc, [t.n, t.n])  # faults


def wild_nz_offset(t):
    pl.load(t.l1, t.nz, [t.n, t.n])  # faults


@pytest.mark.parametrize(
    "body", [wild_load, wild_offset, wild_product, wild_store, wild_insert, wild_nz_offset]
)
def test_wild_numbers_fault(body):
    for number in 65536, 2**31, 2**63 - 1:
        with faults("out-of-bounds"):
            launch(body, number)


def fill(t):
    pl.load(t.l1, t.x, [0, 0])
    pl.move(t.left, t.l1)
    pl.move(t.right, t.l1)


def tail_on_a_full_pitch(t):
    fill(t)
    pl.set_validshape(t.left, [40, 64])
    pl.matmul(t.acc, t.left, t.right)  # found


def tail_of_depth_alone(t):
    fill(t)
    pl.set_validshape(t.left, [64, 40])
    pl.matmul(t.acc, t.left, t.right)
    pl.store(t.out, t.acc, [0, 0])


def tail_inside_the_first_strip(t):
    fill(t)
    pl.set_validshape(t.left, [40, 16])
    pl.set_validshape(t.acc, [40, 16])
    pl.matmul(t.acc, t.left, t.right)
    pl.store(t.out, t.acc, [0, 0])


def adding_to_a_drained_sum(t):
    fill(t)
    pl.matmul(t.acc, t.left, t.right)
    pl.store(t.out, t.acc, [0, 0])
    pl.matmul_acc(t.acc, t.acc, t.left, t.right)  # found


def restarting_a_drained_sum(t):
    fill(t)
    for _ in pl.range(2):
        pl.matmul(t.acc, t.left, t.right, phase=pl.AccPhase.Partial)
        pl.matmul_acc(t.acc, t.acc, t.left, t.right, phase=pl.AccPhase.Final)
        pl.store(t.out, t.acc, [0, 0], phase=pl.STPhase.Final)


def phased_product_and_plain_store(t):
    fill(t)
    pl.matmul(t.acc, t.left, t.right, phase=pl.AccPhase.Final)
    pl.store(t.out, t.acc, [0, 0])  # found


def offset_inside_a_box(t):
    fill(t)
    pl.move(tile(Space.Left, [16, 16], FP16, 0, 1), t.l1, [8, 0])  # found


def scales_out_of_step(t):
    _, right, _, scale_b = scaled_operands()
    kind = pl.TileType(shape=SQUARE, dtype=FP8, target_memory=Space.Left)
    lefts = pl.make_tile_group(type=kind, addrs=[0, 0x2000], depth=2)
    kind = pl.TileType(shape=[64, 2], dtype=E8M0, target_memory=Space.ScaleLeft)
    scales = pl.make_tile_group(type=kind, addrs=0, depth=2)
    pl.matmul_mx(t.acc, lefts[t.n + 1], right, scales[t.n + 1], scale_b)  # found


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        (tail_on_a_full_pitch, [("error", "pitch-mismatch")]),
        (tail_of_depth_alone, []),
        (tail_inside_the_first_strip, []),
        (adding_to_a_drained_sum, [("warning", "suspicious")]),
        (restarting_a_drained_sum, []),
        (phased_product_and_plain_store, [("error", "pipe-race")]),
        (offset_inside_a_box, [("warning", "misaligned")]),
        (scales_out_of_step, [("error", "undefined-operation")]),
    ],
)
def test_checking(body, expected):
    with pypto_pro.checking() as report:
        launch(body)
    assert [(finding.severity, finding.code) for finding in report.findings] == expected
    assert all("# found" in finding.locations[0].source for finding in report.findings)


def test_any_shapes_and_offsets_end_in_a_result_or_a_fault():
    @pl.jit
    def kernel(x: matrix(FP16), out: matrix(FP32), n: pl.Tensor[[7], pl.DT_INT64]):
        with pl.section_cube():
            l1, vec = tile(Space.Mat, SQUARE, FP16, 0, 0), tile(Space.Vec, SQUARE, FP32, 0, 4)
            left = tile(Space.Left, SQUARE, FP16, 0, 1, compact=1)
            right = tile(Space.Right, SQUARE, FP16, 0, 2, compact=1)
            acc = tile(Space.Acc, SQUARE, FP32, 0, 3, compact=1)
            first, second, at = [n[1], n[2]], [n[3], n[4]], [n[5], n[6]]
            pl.set_validshape(l1, first)
            pl.set_validshape(left, first)
            pl.set_validshape(acc, first)
            pl.set_validshape(right, second)
            pl.set_validshape(vec, second)
            if n[0] == 0:
                pl.load(l1, x, at, order=[1, 0])
            elif n[0] == 1:
                pl.move(left, l1, at)
                pl.move(right, l1, at)
            elif n[0] == 2:
                pl.matmul(acc, left, right, phase=pl.AccPhase.Final)
                pl.move(l1, acc, at, phase=pl.STPhase.Final)
                pl.move(vec, acc, at)
            elif n[0] == 3:
                pl.store(out, acc, at, scale=2.0)
            elif n[0] == 4:
                pl.move(vec, acc, at, acc_to_vec_mode=Mode.DualModeSplitN)
            else:
                pl.insert(l1, acc, at)

    rng = np.random.default_rng(0)
    numbers = [0, 1, 15, 16, 17, 64] * 4 + [-1, -16, 65, 1000, 4096, 2**24, 2**32, 2**63 - 1, -(2**63)]
    outcomes = set()
    x, out = np.zeros((128, 128), np.float16), np.zeros((128, 128), np.float32)
    for trial in range(3000):
        try:
            kernel(x, out, np.array([trial % 6, *rng.choice(numbers, 6)]))
            outcomes.add("ran")
        except pypto_pro.KernelFault as fault:
            outcomes.add(fault.findings[0].code)
    assert outcomes == {"ran", "out-of-bounds", "deadlock"}
