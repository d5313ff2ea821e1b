"""Buffers in GM, and arrays, in a pipeline."""

import numpy as np
import pytest

import pypto_pro
import pypto_pro.language as pl
from pypto_pro._errors import InvalidArgument, InvalidOperation, InvalidType, InvalidVal, OutOfRange
from support import rejected
from support.checking import Acc, Floats, Halves, Left, Mat, Right, findings_of, tile, zeros

TASKS = 7
A = np.random.default_rng(0).integers(-2, 3, (32 * TASKS, 32)).astype(np.float16)
B = np.random.default_rng(1).integers(-1, 2, (32, 32)).astype(np.float16)


@pl.pipeline.stage
def multiply(source, row, target, to, right, address):
    l1 = tile(2048 + address, 1 + address // 2048, [32, 32], pl.DT_FP16, Mat)
    left = tile(0, 5, [32, 32], pl.DT_FP16, Left)
    acc = tile(0, 6, [32, 32], pl.DT_FP32, Acc)
    pl.load(l1, source, [row, 0])
    pl.move(left, l1)
    pl.matmul(acc, left, right)
    pl.store(target, acc, [to, 0])


@pl.pipeline.stage
def shift(task, source, target, steps):
    half = tile(0, 0, [16, 32], pl.DT_FP16)
    row = 16 * pl.get_subblock_idx()
    pl.load(half, pl.tensor_view(source, [row, 0], [16, 32]), [0, 0])
    pl.add(half, half, steps[task])
    pl.store(target, half, [row, 0])


def chained(preload=2, depths=(2, 2), forward=(0, 1), backward=(2,), pitch=48):
    """out = (a @ b + task) @ b, through two buffers in `work`."""

    @pl.jit(pipeline=None if preload is None else pl.pipeline.PipelineConfig(preload=preload))
    def kernel(a: Halves, b: Halves, out: Floats, work: Halves):
        first = pl.make_tensor(  # refused
            work, [32, 32], [pitch, 1], depth=depths[0], fwd_ids=forward, bwd_ids=backward
        )
        rest = pl.make_ptr(work) + 4 * 32 * 48
        second = pl.make_tensor(rest, [32, 32], depth=depths[1], fwd_ids=[5], bwd_ids=[6])  # refused
        steps = pl.array(TASKS, dtype=pl.DT_FP16)
        with pl.section_cube():
            l1, right = tile(0, 0, [32, 32], pl.DT_FP16, Mat), tile(0, 7, [32, 32], pl.DT_FP16, Right)
            pl.load(l1, b, [0, 0])
            pl.move(right, l1)
        for task in pl.range(TASKS):
            steps[task] = task
            with pl.section_cube():
                multiply(a, 32 * task, first, 0, right, 0)
            with pl.section_vector():
                shift(task, first, second, steps)
            with pl.section_cube():
                multiply(second, 0, out, 32 * task, right, 2048)

    return kernel, (A, B, zeros(32 * TASKS, 32), zeros(8 * 32, 48, dtype=np.float16))


@pytest.mark.parametrize(("preload", "depths"), [(2, (2, 2)), (3, (2, 3)), (1, (2, 1)), (0, (2, 1))])
def test_each_task_gets_its_slot(preload, depths, engine):
    kernel, arguments = chained(preload, depths)
    products = A.astype(float) @ B
    expected = (products + np.arange(TASKS).repeat(32)[:, None]) @ B
    kernel(*arguments)
    np.testing.assert_array_equal(arguments[2], expected)
    # The last two tasks, 6 and 5, have left their products in slots 0 and 1.
    np.testing.assert_array_equal(arguments[3][:64, :32], np.roll(products[-64:], 32, axis=0))
    arguments[2][:] = 0
    with pypto_pro.schedule(1):
        kernel(*arguments)
    np.testing.assert_array_equal(arguments[2], expected)
    assert findings_of(kernel, *arguments) == []


def test_without_backward_ids_nothing_protects_a_slot():
    kernel, arguments = chained(backward=None)
    assert {finding.code for finding in findings_of(kernel, *arguments)} == {"core-race"}


def test_without_a_pipeline_there_is_one_slot():
    kernel, arguments = chained(None, depths=(0, None), forward=(99,))
    kernel(*arguments)
    np.testing.assert_array_equal(arguments[3][:32, :32], A[-32:] @ B)
    assert not arguments[3][32:64].any()


@pytest.mark.parametrize(
    ("options", "error", "words"),
    [
        ({"depths": (1, 2), "forward": (0,)}, InvalidOperation, "needs 2"),
        ({"preload": 3}, InvalidOperation, "needs 3"),
        ({"depths": (None, 2)}, InvalidArgument, "depth"),
        ({"depths": (0, 2)}, InvalidVal, "depth"),
        ({"depths": (1.0, 2)}, InvalidType, "depth"),
        ({"forward": (0, 16)}, OutOfRange, "16"),
        ({"forward": (0, 1, 3)}, InvalidOperation, "one for each"),
        ({"forward": None}, InvalidOperation, "no fwd_ids"),
    ],
)
def test_rejections(options, error, words):
    kernel, arguments = chained(**options)
    with rejected(error, match=words):
        kernel(*arguments)


@pl.pipeline.stage
def put(buffer, value):
    pl.setval(buffer, 0, value)


@pl.pipeline.stage
def get(source):
    pl.printf("%f", source[0])  # refused


@pl.pipeline.stage
def idle():
    pass


@pytest.mark.parametrize(
    ("mistake", "words"), [("gap", "not adjacent"), ("view", "outside the stage"), ("array", "made anew")]
)
def test_what_a_stage_cannot_be_given(mistake, words):
    @pl.jit(pipeline=pl.pipeline.PipelineConfig(preload=2))
    def kernel(work: pl.Ptr[pl.DT_FP32]):
        buffer = pl.make_tensor(work, [16], depth=4, fwd_ids=[0] if mistake == "gap" else None)  # refused
        view = pl.tensor_view(buffer, 1, [8])
        for task in pl.range(4):
            array = pl.array(1, dtype=pl.DT_FP32)
            with pl.section_cube():
                put(buffer, task)
            with pl.section_vector():
                idle()
            with pl.section_cube():
                idle()
            with pl.section_vector():
                get(buffer if mistake == "gap" else view if mistake == "view" else array)

    with rejected(InvalidOperation, match=words):
        kernel(zeros(64))
