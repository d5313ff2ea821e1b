"""Where garbage is followed, and what makes it an error or a warning."""

import importlib

import numpy as np
import pytest
import torch

import pypto_pro
import pypto_pro.language as pl
from pypto_pro.language import Vf as vf
from support.checking import (
    MTE2,
    ROW,
    Acc,
    Floats,
    Halves,
    Integers,
    Left,
    Mat,
    Right,
    V,
    assert_silent,
    findings_of,
    finds,
    random,
    silent,
    tile,
    zeros,
)

ADD = pl.AtomicType.AtomicAdd


def severities(launch, *args):
    findings = findings_of(launch, *args)
    assert {found.code for found in findings} <= {"uninitialized"}, findings
    return sorted({found.severity for found in findings})


def load_part(target, x, shape, whole):
    pl.set_validshape(target, shape)
    pl.load(target, x, [0, 0])
    pl.set_validshape(target, whole)


# Padding, or a spoilt result.


def exponential(t):
    pl.exp(t.result, t.part)


def with_itself(t):
    pl.mul(t.result, t.part, t.part)


def with_a_constant_tile(t):
    pl.expands(t.result, 1.0)
    pl.div(t.result, t.result, t.part)


def into_a_new_sum(t):
    pl.expands(t.result, 0.0)
    pl.add(t.result, t.result, t.part)


def into_a_running_sum(t):
    pl.expands(t.result, 3.0)
    pl.add(t.result, t.result, t.part)


def with_loaded_data(t):
    pl.add(t.result, t.full, t.part)


def by_a_value_for_each_row(t):
    pl.sum(t.column, t.full, t.result)
    pl.expand_div(t.result, t.part, t.column)


def by_its_row_sums(t):
    pl.sum(t.column, t.part, t.result)
    pl.expand_div(t.result, t.part, t.column)


def times_zero(t):
    pl.mul(t.result, t.part, 0.0)


@pytest.mark.parametrize(
    ("compute", "loaded", "severity"),
    [
        (exponential, [8, 40], "warning"),
        (with_itself, [8, 40], "warning"),
        (with_a_constant_tile, [8, 40], "warning"),
        (into_a_new_sum, [8, 40], "warning"),
        (by_a_value_for_each_row, [8, 40], "warning"),
        (by_its_row_sums, [5, 64], "warning"),
        (by_its_row_sums, [8, 40], "error"),
        (into_a_running_sum, [8, 40], "error"),
        (with_loaded_data, [8, 40], "error"),
        (times_zero, [8, 40], "error"),
    ],
)
def test_a_tail_in_an_output_is_an_error_once_it_is_mixed_with_data(compute, loaded, severity):
    @pl.jit
    def kernel(x: Floats, out: Floats):
        with pl.section_vector():
            part, full, result = tile(0, 0, [8, 64]), tile(2048, 1, [8, 64]), tile(4096, 2, [8, 64])
            load_part(part, x, loaded, [8, 64])
            pl.load(full, x, [0, 0])
            compute(pl.make_tuple(part=part, full=full, result=result, column=tile(8192, 3, [8, 1])))
            pl.store(out, result, [0, 0])

    assert severities(kernel, random(8, 64), zeros(8, 64)) == [severity]


@pytest.mark.parametrize(("is_summed", "severity"), [(False, "warning"), (True, "error")])
def test_a_register_of_nothing_but_garbage(is_summed, severity):
    @pl.vector_function
    def body(dst, src):
        every, total = vf.create_mask(), vf.full(0.0)
        for at in pl.range(0, 128, 64):
            value = vf.load_align(src, at)
            if is_summed:
                total = vf.add(total, vf.reduce_sum(value, every), every)
                value = vf.full(total, every)
            vf.store_align(dst, value, every, at)

    @pl.jit
    def kernel(x: Floats, out: Floats):
        with pl.section_vector():
            src, dst = tile(0, 0, [1, 128]), tile(512, 1, [1, 128])
            load_part(src, x, [1, 64], [1, 128])
            body(dst, src)
            pl.store(out, dst, [0, 0])

    assert severities(kernel, np.ones((1, 64), np.float32), zeros(1, 128)) == [severity]


@pytest.mark.parametrize(
    ("loaded", "computed", "stored", "shape", "severity"),
    [
        ([8, 64], [7, 64], [8, 64], [16, 64], "error"),  # between results
        ([8, 50], [8, 49], [8, 50], [16, 50], "error"),  # at the end of a row that is not rounded up
        ([8, 64], [8, 60], [8, 64], [16, 64], "warning"),
        ([8, 64], [7, 64], [8, 64], [2, 8, 64], "warning"),  # at the end of an axis
        ([7, 64], [7, 64], [8, 64], [16, 64], "warning"),  # as in groups of rows that are padded
        ([8, 64], [1, 64], [8, 64], [16, 64], "warning"),  # as in a slot for each core
    ],
)
def test_garbage_that_is_only_copied_is_an_error_where_it_cannot_be_padding(
    loaded, computed, stored, shape, severity
):
    @pl.jit
    def kernel(x: Floats, out: pl.Tensor[shape, pl.DT_FP32]):
        with pl.section_vector():
            source, result = tile(0, 0, [8, 64]), tile(2048, 1, [8, 64])
            load_part(source, x, loaded, computed)
            pl.set_validshape(result, computed)
            pl.abs(result, source)
            pl.set_validshape(result, stored)
            pl.store(pl.make_tensor(out, [16, shape[-1]]), result, [8 * pl.get_block_idx(), 0])

    assert severities(kernel[None, 2], random(8, 64), zeros(*shape)) == [severity]


@pytest.mark.parametrize("in_registers", [False, True])
@pytest.mark.parametrize(("loaded", "expected"), [(40, ["error"]), (64, [])])
def test_a_tail_in_a_count_of_equal_keys(in_registers, loaded, expected):
    @pl.vector_function
    def mark(dst, keys):
        every = vf.create_mask()
        vf.store_align(
            dst, vf.select(vf.full(1.0), vf.full(0.0), vf.eq(vf.load_align(keys), 5, every)), every
        )

    @pl.jit
    def kernel(x: Integers, out: Floats):
        with pl.section_vector():
            keys, bits = tile(0, 0, dtype=pl.DT_INT32), tile(256, 1, [1, 32], pl.DT_UINT8)
            hits, scratch, total = tile(512, 2), tile(768, 3), tile(1024, 4, [8, 1])
            load_part(keys, x, [1, loaded], [1, 64])
            if in_registers:
                mark(hits, keys)
            else:
                pl.eq(bits, keys, 5)
                pl.expands(hits, 1.0)
                pl.select(hits, bits, hits, 0.0, scratch)
            pl.set_validshape(total, [1, 1])
            pl.sum(total, hits, scratch)
            pl.store(out, total, [0, 0])

    assert severities(kernel, np.arange(64, dtype=np.int32)[None], zeros(1, 1)) == expected


def product_kernel(left_shape, right_shape, *, loads_all_first=False):
    @pl.jit
    def kernel(a: Halves, b: Halves, out: Floats):
        with pl.section_cube():
            a_l1, b_l1 = tile(0, 0, [32, 32], pl.DT_FP16, Mat), tile(4096, 1, [32, 32], pl.DT_FP16, Mat)
            left, right = tile(0, 2, [32, 32], pl.DT_FP16, Left), tile(0, 3, [32, 32], pl.DT_FP16, Right)
            product = tile(0, 4, [32, 32], space=Acc)
            if loads_all_first:
                pl.load(b_l1, a, [0, 0])
                pl.system.bar_mte2()
            load_part(a_l1, a, left_shape, [32, 32])
            load_part(b_l1, b, right_shape, [32, 32])
            pl.move(left, a_l1)
            pl.move(right, b_l1)
            pl.matmul(product, left, right)
            pl.matmul_acc(product, product, left, right)
            pl.store(out, product, [0, 0])

    return kernel


def square(zero_from=32):
    values = random(32, 32, dtype=np.float16)
    values[:, zero_from:] = 0
    return values


def test_tails_of_rows_and_columns_of_a_product_are_padding():
    assert severities(product_kernel([20, 32], [32, 16]), square(), square(), zeros(32, 32)) == ["warning"]


def test_zero_weights_drop_stale_rows_but_not_rows_that_were_never_written():
    fresh, reused = (product_kernel([32, 32], [16, 32], loads_all_first=used) for used in (False, True))
    assert severities(fresh, square(zero_from=16), square(), zeros(32, 32)) == ["error"]
    assert severities(reused, square(zero_from=16), square(), zeros(32, 32)) == []
    assert severities(reused, square(zero_from=17), square(), zeros(32, 32)) == ["error"]


# What a load leaves behind.


def keep(rows):
    pass


def square_in_place(rows):
    pl.mul(rows, rows, rows)


def clear(rows):
    pl.expands(rows, 0.0)


@pytest.mark.parametrize(
    ("between", "expected"), [(keep, ["error"]), (square_in_place, ["error"]), (clear, [])]
)
def test_rows_from_before_the_latest_load(between, expected):
    @pl.jit
    def kernel(earlier: Floats, latest: Floats, out: Floats):
        with pl.section_vector():
            rows, scratch, sums = tile(0, 0, [8, 64]), tile(2048, 1, [8, 64]), tile(4096, 2)
            pl.load(rows, earlier, [0, 0])
            between(rows)
            pl.system.bar_mte2()
            load_part(rows, latest, [5, 64], [8, 64])
            pl.sum(sums, rows, scratch, dim=1)
            pl.store(out, sums, [0, 0])

    assert severities(kernel, random(8, 64), random(5, 64), zeros(1, 64)) == expected


@silent
def test_a_slice_that_patches_a_loaded_tile():
    @pl.jit
    def kernel(x: Floats, patch: Floats, out: Floats):
        with pl.section_vector():
            row = tile(0, 0)
            pl.load(row, x, [0, 0])
            pl.system.bar_mte2()
            pl.load(row[:, :8], patch, [0, 0])
            pl.store(out, row, [0, 0])

    kernel(random(1, 64), random(1, 8), zeros(1, 64))


# What a Tile operation leaves behind.


@finds("uninitialized", match="stale data of `powers` is mixed into a result(?s:.*)earlier, wider run")
def test_rows_that_a_narrower_trip_leaves(cured):
    @pl.jit
    def kernel(x: Floats, out: Floats):
        with pl.section_vector():
            rows, powers = tile(0, 0, [8, 64]), tile(2048, 1, [8, 64])
            scratch, sums = tile(4096, 2, [8, 64]), tile(6144, 3)
            for first in pl.range(0, 15, 8):
                pl.set_validshape(rows, [pl.min(8, 15 - first), 64])
                pl.set_validshape(powers, [pl.min(8, 15 - first), 64])
                pl.load(rows, x, [first, 0])
                pl.exp(powers, rows)  # here
                if not cured:
                    pl.set_validshape(powers, [8, 64])
                pl.sum(sums, powers, scratch, dim=1)  # here
                pl.store(out, sums, [first // 8, 0])  # here

    kernel(random(15, 64), zeros(2, 64))


def exponentiate(result, rows, other):
    pl.exp(result, rows)


def exponentiate_on_another_line(result, rows, other):
    pl.exp(result, rows)


def double(result, rows, other):
    pl.mul(result, rows, 2.0)


def triple(result, rows, other):
    pl.mul(result, rows, 3.0)


def exponentiate_the_other(result, rows, other):
    pl.exp(result, other)


def fill(result, rows, other):
    pl.expands(result, 1.0)


def accumulate(result, rows, other):
    pl.add(result, result, rows)


def accumulate_by_turns(result, rows, other):
    pl.add(result, other, rows)
    pl.mul(other, result, 0.5)


def use(result, other, out):
    pl.store(out, result, [1, 0])


def use_and_reuse(result, other, out):
    pl.store(out, result, [1, 0])
    pl.add(result, other, other)
    pl.store(out, result, [9, 0])


def use_and_clear(result, other, out):
    pl.store(out, result, [1, 0])
    pl.expands(result, 0.0)
    pl.store(out, result, [9, 0])


def leave_unused(result, other, out):
    pass


@pytest.mark.parametrize("narrower", [[5, 64], [8, 63]], ids=str)
@pytest.mark.parametrize(
    ("first", "between", "second", "is_stale"),
    [
        (exponentiate, use, exponentiate, True),
        (exponentiate, use, exponentiate_on_another_line, True),
        (exponentiate, use_and_reuse, exponentiate, True),
        (exponentiate, use_and_clear, exponentiate, False),
        (exponentiate, leave_unused, exponentiate, False),
        (exponentiate, use, exponentiate_the_other, False),
        (exponentiate, use, double, False),
        (double, use, triple, False),
        (fill, use, fill, False),
        (accumulate, use, accumulate, False),
        (accumulate_by_turns, use, accumulate_by_turns, False),
    ],
)
def test_only_a_repeat_leaves_used_results_stale(first, between, second, is_stale, narrower):
    """Patches, padding and running values are meant to stay."""

    @pl.jit
    def kernel(x: Floats, out: Floats):
        with pl.section_vector():
            rows, other, result = tile(0, 0, [8, 64]), tile(2048, 1, [8, 64]), tile(4096, 2, [8, 64])
            scratch, sums = tile(6144, 3, [8, 64]), tile(8192, 4)
            pl.load(rows, x, [0, 0])
            pl.load(other, x, [8, 0])
            pl.load(result, x, [0, 0])
            first(result, rows, other)
            between(result, other, out)
            pl.set_validshape(result, narrower)
            pl.set_validshape(other, narrower)
            pl.set_validshape(rows, narrower)
            second(result, rows, other)
            pl.set_validshape(result, [8, 64])
            pl.sum(sums, result, scratch, dim=1)
            pl.store(out, sums, [0, 0])

    found = severities(kernel, random(16, 64), zeros(17, 64))
    is_single = narrower == [8, 63] and between is use_and_reuse  # one element could be padding
    assert bool(found) == (is_stale and not is_single)
    assert narrower != [5, 64] or found in ([], ["error"])


def test_stale_results_may_pad_an_output_or_get_no_weight():
    @pl.jit
    def kernel(x: Floats, weights: Floats, out: Floats):
        with pl.section_vector():
            row, factors, result, product = tile(0, 0), tile(256, 1), tile(512, 2), tile(768, 3)
            pl.load(row, x, [0, 0])
            for i in pl.range(2):
                pl.load(factors, weights, [i, 0])
                pl.exp(result[:, : 64 - 8 * i], row[:, : 64 - 8 * i])
                pl.mul(product, result, factors)
                pl.store(out, product if weights.shape[0] == 2 else result, [i, 0])

    weights = random(2, 64)
    assert severities(kernel, random(1, 64), weights, zeros(2, 64)) == ["error"]
    weights[1, 56:] = 0
    assert severities(kernel, random(1, 64), weights, zeros(2, 64)) == []
    assert severities(kernel, random(1, 64), random(3, 64), zeros(2, 64)) == ["warning"]


# Scalars.


@finds("uninitialized", match="used as an index, offset or size")
def test_garbage_in_a_field_of_a_struct(cured):
    @pl.jit
    def kernel(x: Floats):
        with pl.section_vector():
            offsets, tasks = tile(0, 0, dtype=pl.DT_INT32), pl.struct_array(2, "Task", first=0, other=0)
            offsets[0, 0] = 0
            tasks[1].first = offsets[0, 1]  # here
            task = tasks[x.shape[0]]
            pl.load(tile(256, 1), x, [task.other if cured else task.first, 0])  # here

    kernel(random(1, 64))


@finds("uninitialized", match="where a result belongs")
def test_garbage_in_a_struct_that_a_vector_function_reads(cured):
    @pl.vector_function
    def fill(dst, task):
        vf.store_align(dst, vf.full(task.value, dtype=pl.DT_FP32), vf.create_mask())

    @pl.jit
    def kernel(out: Floats):
        with pl.section_vector():
            values, dst, task = tile(0, 0), tile(256, 1), pl.struct("Task", value=0.0)
            values[0, 0] = 1.0
            for i in pl.range(4):
                task.value = values[0, 0 if cured else i // 3]  # here
                fill(dst, task)
            pl.store(out, dst, [0, 0])  # here

    kernel(zeros(1, 64))


@finds("uninitialized", match="used as a condition")
def test_garbage_in_a_struct_that_passes_through_the_shared_buffer(cured):
    @pl.jit
    def kernel(out: Floats):
        with pl.section_vector():
            values = tile(0, 0, dtype=pl.DT_INT32)
            sent, received = pl.struct("Task", count=0), pl.struct("Task", count=0)
            values[0, 0] = 1
            sent.count = values[0, 0 if cured else 1]  # here
            pl.ssbuf_store(sent, 0)
            pl.ssbuf_load(received, 0)
            if received.count > 3:  # here
                out[0, 0] = 1.0

    kernel(zeros(1, 1))


@finds("uninitialized")
def test_a_garbage_operand_of_a_command_that_waits(cured):
    @pl.jit
    def kernel(out: Floats):
        with pl.section_vector():
            values, dst = pl.make_tile(ROW, addr=0), tile(256, 1)
            values[0, 0] = 1.0
            value = values[0, 0 if cured else 1]  # here
            pl.system.sync_dst(set_pipe=MTE2, wait_pipe=V, event_id=0)
            pl.expands(dst, value)
            pl.system.sync_src(set_pipe=MTE2, wait_pipe=V, event_id=0)
            pl.store(out, dst, [0, 0])  # here

    kernel(zeros(1, 64))


def test_garbage_is_followed_from_more_origins_than_there_are_marks(tmp_path, monkeypatch):
    lines = "".join(
        f"\n        pl.abs(pl.make_tile(ROW, addr=0), pl.make_tile(ROW, addr={256 * i}))"
        for i in range(2, 302)
    )
    (tmp_path / "many_origins.py").write_text(
        "import pypto_pro.language as pl\nfrom support.checking import ROW, Floats, tile\n"
        f"@pl.jit\ndef kernel(out: Floats):\n    with pl.section_vector():{lines}\n"
        "        pl.store(out, tile(256, 0), [0, 0])\n"
    )
    monkeypatch.syspath_prepend(tmp_path)
    assert severities(importlib.import_module("many_origins").kernel, zeros(1, 64)) == ["error"]


# Tensors that are read back.


@finds("uninitialized", match="undefined data of `total` reaches tensor `out`")
def test_a_sum_that_was_never_cleared_in_an_output_that_is_updated(cured):
    @pl.jit
    def kernel(x: Floats, out: Floats):
        with pl.section_vector():
            row, total = tile(0, 0), tile(256, 1)
            if cured:
                pl.expands(total, 0.0)
            pl.load(row, x, [0, 0])
            pl.add(total, total, row)  # here
            pl.store(out, total, [0, 0])
            pl.system.bar_all()
            pl.load(row, out, [0, 0])
            pl.mul(row, row, 0.25)
            pl.store(out, row, [0, 0])  # here

    kernel(random(1, 64), zeros(1, 64))


@silent
def test_spoilt_results_in_a_workspace_that_are_loaded_and_dropped():
    @pl.jit
    def kernel(x: Floats, work: Floats, out: Floats):
        with pl.section_vector():
            part, full = tile(0, 0), tile(256, 1)
            load_part(part, x, [1, 40], [1, 64])
            pl.load(full, x, [0, 0])
            pl.add(full, full, part)
            pl.store(work, full, [0, 0])
            pl.load(full, work, [0, 0])
            pl.store(out, full[:, :40], [0, 0])

    kernel(random(1, 64), zeros(1, 64), zeros(1, 40))


# Atomics.


@pl.jit
def add_rows(x: Floats, total: Floats, width: pl.DT_INT32):
    with pl.section_vector():
        row = tile(0, 0)
        load_part(row, x, [1, width], [1, 64])
        pl.store(total, row, [0, 0], atomic=ADD)


@pytest.mark.parametrize(("before", "expected"), [(zeros, "warning"), (random, "error")])
def test_a_tail_that_is_added_atomically(before, expected):
    assert severities(add_rows[None, 3], random(1, 64), before(1, 64), 40) == [expected]


@pl.vector_function(mode="simt", max_threads=32)
def count_threads(counts, replaces):
    if replaces:
        pl.simt.atomic_exch(counts[0, pl.simt.thread_idx().x], 1)
    pl.simt.atomic_add(counts[0, pl.simt.thread_idx().x], 1)


@pl.jit
def count(counts: Integers, replaces: pl.DT_BOOL):
    with pl.section_vector():
        count_threads[32](counts, replaces)


@pl.jit
def take_ticket(counter: Integers, out: Floats):
    with pl.section_vector():
        out[0, pl.atomic_add(counter, 0, 1) & 1] = 1.0


@pytest.mark.parametrize(("allocate", "expected"), [(torch.empty, ["error"]), (torch.zeros, [])])
def test_atomics_on_a_new_tensor(allocate, expected):
    def integers():
        return allocate(1, 32, dtype=torch.int32, device="npu")

    x = torch.rand(1, 64, device="npu")
    assert severities(lambda: add_rows[None, 3](x, allocate(1, 64, device="npu"), 64)) == expected
    assert severities(lambda: count(integers(), False)) == expected
    assert severities(lambda: count(integers(), True)) == []
    used = [found.message for found in findings_of(lambda: take_ticket(integers(), x))]
    assert any("used as an index" in message for message in used) == bool(expected)


# From launch to launch.


@pl.jit
def fill(work: Floats, width: pl.DT_INT32, stored: pl.DT_INT32):
    with pl.section_vector():
        row = tile(0, 0)
        pl.set_validshape(row, [1, width])
        pl.expands(row, 1.0)
        pl.set_validshape(row, [1, stored])
        pl.store(work, row, [0, 0])  # pypto-pro: ignore[uninitialized]


@pl.jit
def row_sum(work: Floats, out: Floats, width: pl.DT_INT32):
    with pl.section_vector():
        row, total = tile(0, 0), tile(256, 1, [8, 1])
        pl.set_validshape(row, [1, width])
        pl.set_validshape(total, [1, 1])
        pl.load(row, work, [0, 0])
        pl.sum(total, row, tile(512, 2))
        pl.store(out, total, [0, 0])


ALLOCATORS = {
    "numpy": zeros,
    "cpu": torch.zeros,
    "npu": lambda *shape: torch.zeros(shape, device="npu"),
}


@pytest.mark.parametrize("allocate", ALLOCATORS.values(), ids=ALLOCATORS)
def test_garbage_that_an_earlier_launch_stored(allocate):
    def run(width, value=None):
        work = allocate(1, 64)
        fill(work, 40, 64)
        if value is not None:
            work[0, 40:] = value
        row_sum(work, allocate(1, 1), width)

    (finding,) = findings_of(run, 41)
    assert finding.severity == "error"
    assert "where an earlier launch stored garbage" in str(finding)
    assert_silent(run, 40)
    # NumPy does not tell of a write that changes nothing.
    assert_silent(run, 64, 2.0 if allocate is zeros else 0.0)


def test_a_new_array_at_the_address_of_one_that_held_garbage():
    def run():
        for _ in range(20):
            work = zeros(1, 64)
            row_sum(work, zeros(1, 1), 64)
            fill(work, 0, 64)
            del work

    assert_silent(run)


@pytest.mark.parametrize(
    "allocate",
    [
        lambda: torch.empty(1, 64, device="npu"),
        lambda: torch.empty_like(torch.zeros(1, 64, device="npu")),
        lambda: torch.zeros(1, device="npu").new_empty(1, 64),
    ],
)
def test_the_part_of_an_empty_tensor_that_no_launch_has_written(allocate):
    def run(width):
        work = allocate()
        fill(work, 40, 40)
        work.cpu()
        row_sum(work, torch.empty(1, 1, device="npu"), width)

    assert severities(run, 41) == ["error"]
    assert_silent(run, 40)


@pytest.mark.parametrize(
    ("write", "expected"),
    [
        (lambda work: work.zero_(), []),
        (lambda work: work.copy_(torch.zeros(1, 64)), []),
        (lambda work: torch.mul(torch.zeros_like(work), 2, out=work), []),
        (lambda work: torch._foreach_zero_([work]), []),
        (lambda work: (work[0, :9].zero_(), work[0, 9:].zero_()), []),
        (lambda work: work.untyped_storage().fill_(0), []),
        (lambda work: work[0, :63].zero_(), ["error"]),
        (lambda work: work + 1, ["error"]),
    ],
)
def test_what_torch_writes_to_an_empty_tensor_is_defined(write, expected):
    def run():
        work = torch.empty(1, 64, device="npu")
        write(work)
        row_sum(work, torch.empty(1, 1, device="npu"), 64)

    assert severities(run) == expected


def test_a_tensor_from_before_the_check_counts_as_defined():
    with pypto_pro.checking():
        work = torch.empty(1, 64, device="npu")
    assert_silent(row_sum, work, torch.empty(1, 1, device="npu"), 64)


@silent
def test_an_empty_output_that_is_updated_a_part_at_a_time():
    @pl.jit
    def kernel(out: Floats, first: pl.DT_INT32):
        with pl.section_vector():
            row = tile(0, 0)
            pl.load(row, out, [0, 0])
            pl.expands(row[:, first : first + 32], 1.0)
            pl.store(out, row, [0, 0])

    out = torch.empty(1, 64, device="npu")
    kernel(out, 0)
    kernel(out, 32)
    row_sum(out, torch.empty(1, 1, device="npu"), 64)
