import numpy as np
import pytest

import pypto_pro.language as pl
from support import faults
from support.cube import Space, matrix, operands, random_product, tile

Halves, Floats = matrix(pl.DT_FP16), matrix(pl.DT_FP32)
A, B, PRODUCT = random_product(32, 32, 48)


def launch(body):
    @pl.jit
    def kernel(a: Halves, b: Halves, out: pl.Tensor[[4, 32, 48], pl.DT_FP32]):
        with pl.section_cube():
            left, right = operands(a, b, 32, 32, 48, pl.DT_FP16)
            body(tile(Space.Acc, [32, 48], pl.DT_FP32, 0, 4), left, right, out)

    out = np.zeros((4, 32, 48), np.float32)
    kernel(A, B, out)
    return out


def test_phases_hand_the_accumulator_back_and_forth():
    def body(acc, left, right, out):
        for i in pl.range(0, 4, 2):
            pl.matmul(acc, left, right, phase=pl.AccPhase.Partial)
            for _ in pl.range(i):
                pl.matmul_acc(acc, acc, left, right, phase=pl.AccPhase.Partial)
            pl.matmul_acc(acc, acc, left, right, phase=pl.AccPhase.Final)
            pl.store(out, acc, [i, 0, 0], phase=pl.STPhase.Partial)
            pl.store(out, acc, [i + 1, 0, 0], phase=pl.STPhase.Final)

    np.testing.assert_array_equal(launch(body), np.multiply.outer([2, 2, 4, 4], PRODUCT))


def test_a_store_issued_before_its_product_waits_for_it():
    def body(acc, left, right, out):
        pl.store(out, acc, [0, 0, 0], phase=pl.STPhase.Final)
        pl.matmul(acc, left, right, phase=pl.AccPhase.Final)

    np.testing.assert_array_equal(launch(body)[0], PRODUCT)


def test_slots_have_their_own_flags_and_some_may_stay_set():
    def body(acc, left, right, out):
        other = tile(Space.Acc, [32, 48], pl.DT_FP32, 32 * 48 * 4, 4)
        pl.matmul(acc, left, right, phase=pl.AccPhase.Final)
        pl.matmul(other, left, right, phase=pl.AccPhase.Final)
        pl.set_validshape(other, [5, 20])
        pl.store(out, other, [0, 0, 0], phase=pl.STPhase.Final)

    np.testing.assert_array_equal(launch(body)[0], np.pad(PRODUCT[:5, :20], ((0, 27), (0, 28))))


def never_final(acc, left, right, out):
    pl.matmul(acc, left, right, phase=pl.AccPhase.Partial)
    pl.store(out, acc, [0, 0, 0], phase=pl.STPhase.Final)  # faults


def drained_without_a_phase(acc, left, right, out):
    for i in pl.range(2):
        pl.matmul(acc, left, right, phase=pl.AccPhase.Final)  # faults
        pl.store(out, acc, [i, 0, 0])


def tail_leaves_boxes_held(acc, left, right, out):
    pl.set_validshape(acc, [16, 48])
    pl.matmul(acc, left, right, phase=pl.AccPhase.Final)
    pl.store(out, acc, [0, 0, 0], phase=pl.STPhase.Final)
    pl.matmul(acc, left, right, phase=pl.AccPhase.Partial)  # faults


def split_reaches_unwritten_boxes(acc, left, right, out):
    vec = tile(Space.Vec, [32, 32], pl.DT_FP32, 0, 5)
    pl.matmul(acc, left, right, phase=pl.AccPhase.Final)
    pl.move(vec, acc, acc_to_vec_mode=pl.AccToVecMode.DualModeSplitN, phase=pl.STPhase.Final)  # faults


@pytest.mark.parametrize(
    ("body", "reason"),
    [
        (never_final, "AccPhase.Final to finalise"),
        (drained_without_a_phase, "STPhase.Final to free"),
        (tail_leaves_boxes_held, "3 of its 6 boxes"),
        (split_reaches_unwritten_boxes, "2 of its 8 boxes"),
    ],
)
def test_hangs(body, reason):
    with faults("deadlock", match=reason):
        launch(body)
