import numpy as np
import pytest

import pypto_pro
import pypto_pro.language as pl
from pypto_pro.language.parser import ParserSyntaxError
from pypto_pro.runtime.pipeline import PipelineConfig
from support import rejected

N = 32
Halves = pl.Tensor[[pl.DYNAMIC, N], pl.DT_FP16]
Floats = pl.Tensor[[pl.DYNAMIC, N], pl.DT_FP32]
Log = pl.Tensor[[3, 64], pl.DT_INT64]


def group(space, dtype, address, ids, rows=N):
    tile = pl.TileType(shape=[rows, N], dtype=dtype, target_memory=space)
    return pl.make_tile_group(type=tile, addrs=address, mutex_ids=ids)


def cube_buffers():
    return pl.make_tuple(
        mat=group(pl.MemorySpace.Mat, pl.DT_FP16, 0, [0, 1]),
        left=group(pl.MemorySpace.Left, pl.DT_FP16, 0, [2]),
        right=group(pl.MemorySpace.Right, pl.DT_FP16, 0, [3]),
        acc=group(pl.MemorySpace.Acc, pl.DT_FP32, 0, [4]),
    )


def times_weights(cube, source, weights, result):
    pl.move(cube.left.current(), source)
    staged = cube.mat.next()
    pl.load(staged, weights, [0, 0])
    pl.move(cube.right.current(), staged)
    pl.matmul(cube.acc.current(), cube.left.current(), cube.right.current())
    pl.move(result, cube.acc.current(), acc_to_vec_mode=pl.AccToVecMode.DualModeSplitM)


@pl.pipeline.stage
def first_product(cube, x, weights, row, result):
    source = cube.mat.next()
    pl.load(source, x, [row, 0])
    times_weights(cube, source, weights, result)


@pl.pipeline.stage
def add_bias(product, bias, half, packed, result):
    pl.add(product, product, bias)
    pl.cast(half, product)
    pl.move(packed, half)
    pl.insert(result, packed, [pl.get_subblock_idx() * (N // 2), 0])


@pl.pipeline.stage
def second_product(cube, source, weights, result):
    times_weights(cube, source, weights, result)


@pl.pipeline.stage
def write_back(product, out, task):
    pl.store(out, product, [task.row + pl.get_subblock_idx() * (N // 2), 0])


def two_products(config, second_address=0x4000, second_ids=(13, 14, 15)):
    @pl.jit(pipeline=config)
    def kernel(x: Halves, weights: Halves, out: Floats, inner: pl.DT_INT64):
        cube = cube_buffers()
        product = pl.TileType(shape=[N // 2, N], dtype=pl.DT_FP32)
        first = pl.make_tile_group(
            type=product, addrs=0, mutex_ids=[10, 11, 12], fwd_ids=[0, 1, 2], bwd_ids=[3]
        )
        second = pl.make_tile_group(
            type=product, addrs=second_address, mutex_ids=second_ids, fwd_ids=[4], bwd_ids=[5, 6, 7]
        )
        square = pl.TileType(shape=[N, N], dtype=pl.DT_FP16, target_memory=pl.MemorySpace.Mat)
        biased = pl.make_tile_group(
            type=square, addrs=0x8000, mutex_ids=[16, 17], fwd_ids=[8, 9], bwd_ids=[10, 11]
        )
        half = group(pl.MemorySpace.Vec, pl.DT_FP16, 0x8000, [18], N // 2)
        packed = pl.make_tile_group(
            type=pl.TileType(shape=[N // 2, N], dtype=pl.DT_FP16, layout=pl.NZ), addrs=0x9000, mutex_ids=[19]
        )
        task = pl.struct("Task", row=0)
        for i in pl.range(
            pl.get_block_idx() // pl.get_subblock_num(), x.shape[0] // N // 3, pl.get_block_num()
        ):
            for j in pl.range(inner):
                task.row = (3 * i + j) * N
                a, b, c = first.next(), biased.next(), second.next()
                with pl.section_cube():
                    first_product(cube, x, weights, task.row, a)
                with pl.section_vector():
                    add_bias(a, j, half.current(), packed.current(), b)
                with pl.section_cube():
                    second_product(cube, b, weights, c)
                with pl.section_vector():
                    write_back(c, out, task)

    return kernel


def check_two_products(kernel, tasks, inner, blocks):
    rng = np.random.default_rng(tasks)
    x, weights = (rng.integers(-2, 3, (rows, N)).astype(np.float16) for rows in (tasks * N, N))
    out = np.zeros(x.shape, np.float32)
    kernel[None, blocks](x, weights, out, inner)
    j = (np.arange(tasks * N) // N % 3)[:, None]
    expected = (x.astype(np.float32) @ weights + j) @ weights.astype(np.float32)
    np.testing.assert_array_equal(out, np.where(j < inner, expected, 0))


@pytest.mark.parametrize(
    "config",
    [
        PipelineConfig(0),
        PipelineConfig(1),
        PipelineConfig(2),
        PipelineConfig(3),
        PipelineConfig(sync_only=True),
    ],
    ids=str,
)
@pytest.mark.parametrize(("tasks", "inner", "blocks"), [(3, 0, 1), (3, 1, 2), (12, 3, 1), (15, 2, 2)])
def test_gives_the_results_of_the_serial_loop(engine, config, tasks, inner, blocks):
    check_two_products(two_products(config), tasks, inner, blocks)


ONE_ADDRESS = (0, (10, 11, 12))


@pytest.mark.parametrize("preload", [0, 2, 3, 4])
def test_two_groups_take_turns_at_one_address(engine, preload):
    kernel = two_products(PipelineConfig(preload), *ONE_ADDRESS)
    for tasks, inner in [(3, 0), (3, 1), (12, 3)]:
        check_two_products(kernel, tasks, inner, 1)


@pytest.mark.parametrize(("preload", "layout"), [(2, ()), (2, ONE_ADDRESS), (3, ONE_ADDRESS)])
def test_the_inserted_events_leave_no_race(preload, layout):
    with pypto_pro.checking() as report:
        check_two_products(two_products(PipelineConfig(preload), *layout), 24, 3, 2)
    assert [finding for finding in report.findings if finding.severity != "note"] == []


@pytest.mark.parametrize("preload", [2, 3])
def test_a_group_with_fewer_slots_than_the_preload_is_noted(preload):
    with pypto_pro.checking(notes=True) as report:
        check_two_products(two_products(PipelineConfig(preload)), 3, 3, 1)
    assert sum("`biased` has 2 slots" in finding.message for finding in report.findings) == (preload == 3)


def test_without_a_configuration_stages_are_plain_helpers():
    kernel = two_products(None)
    kernel(
        np.zeros((3 * N, N), np.float16), np.zeros((N, N), np.float16), np.zeros((3 * N, N), np.float32), 1
    )
    assert "cross_core" not in next(iter(kernel._compiled_by_signature.values())).executable.text()


@pl.pipeline.stage
def record(log, cursor, stage, task):
    log[pl.get_subblock_idx() + pl.get_subblock_num() - 1, cursor.next] = 100 * stage + task
    cursor.next += 1


@pytest.mark.parametrize("preload", [0, 1, 2, 3])
def test_stages_run_in_the_skewed_order(engine, preload):
    @pl.jit(pipeline=PipelineConfig(preload))
    def kernel(log: Log):
        cursor = pl.struct("Cursor", next=0)
        for i in pl.range(2):
            for j in pl.range(2):
                task = 2 * i + j + 1
                with pl.section_cube():
                    record(log, cursor, 0, task)
                with pl.section_vector():
                    record(log, cursor, 1, task)
                with pl.section_cube():
                    record(log, cursor, 2, task)
                with pl.section_vector():
                    record(log, cursor, 3, task)

    log = np.zeros((3, 64), np.int64)
    kernel(log)
    delays = [0, 1, preload, 1 + preload] if preload else [0] * 4
    for core, stages in enumerate([(0, 2), (1, 3), (1, 3)]):
        expected = [
            100 * k + step - delays[k] + 1 for step in range(10) for k in stages if 0 <= step - delays[k] < 4
        ]
        assert log[core, :9].tolist() == [*expected, 0]


@pytest.mark.parametrize("last", [1, 3, 4, 9])
def test_a_return_finishes_the_tasks_in_flight(engine, last):
    def loop(log, cursor, last):
        for task in pl.range(1, 9):
            with pl.section_cube():
                record(log, cursor, 0, task)
            with pl.section_vector():
                record(log, cursor, 1, task)
            if task == last:
                return task
        return 50

    @pl.jit(pipeline=PipelineConfig(2))
    def in_helper(log: Log, last: pl.DT_INT64):
        cursor = pl.struct("Cursor", next=0)
        result = loop(log, cursor, last)
        with pl.section_vector():
            log[1 + pl.get_subblock_idx(), cursor.next] = result

    @pl.jit(pipeline=PipelineConfig(2))
    def in_kernel(log: Log, last: pl.DT_INT64):
        cursor = pl.struct("Cursor", next=0)
        for i in pl.range(4):
            for j in pl.range(2):
                task = 2 * i + j + 1
                with pl.section_cube():
                    record(log, cursor, 0, task)
                with pl.section_vector():
                    record(log, cursor, 1, task)
                if task == last:
                    return
        with pl.section_vector():
            log[1 + pl.get_subblock_idx(), cursor.next] = 50

    tasks = [100 + task for task in range(1, min(last, 8) + 1)]
    for kernel, after in ((in_helper, last), (in_kernel, 0)):
        log = np.zeros((3, 64), np.int64)
        kernel(log, last)
        assert log[1, : len(tasks) + 1].tolist() == [*tasks, after if last < 9 else 50]
    with pypto_pro.checking() as report:
        in_kernel(log, last)
    assert sum("tasks in flight" in finding.message for finding in report.findings) == 1


def test_each_loop_has_its_own_preload(engine):
    def loop(log, cursor):
        for task in pl.range(1, 3):
            with pl.section_cube():
                record(log, cursor, 0, task)
            with pl.section_vector():
                record(log, cursor, 1, task)
            with pl.section_cube():
                record(log, cursor, 2, task)

    @pl.jit(pipeline=PipelineConfig([0, 2]))
    def kernel(log: Log):
        cursor = pl.struct("Cursor", next=0)
        loop(log, cursor)
        pl.system.sync_all()
        loop(log, cursor)

    log = np.zeros((3, 64), np.int64)
    kernel(log)
    assert log[0, :8].tolist() == [1, 201, 2, 202, 1, 2, 201, 202]


def test_too_few_slots_for_the_skew_is_a_deadlock():
    with pytest.raises(pypto_pro.KernelFault, match="deadlock"):
        check_two_products(two_products(PipelineConfig(6), *ONE_ADDRESS), 12, 3, 1)


@pl.pipeline.stage
def nothing():
    pass


@pl.pipeline.stage
def answer():
    return 1


@pl.pipeline.stage
def nested():
    nothing()  # refused


@pl.pipeline.stage
def take(value):
    pass


@pl.pipeline.stage
def clear(tile):
    pl.expands(tile, 0.0)


def no_loop(n):
    with pl.section_vector():
        nothing()  # refused


def returns_a_value(n):
    for _ in pl.range(n):
        with pl.section_vector():
            answer()  # refused


def calls_a_stage(n):
    for _ in pl.range(n):
        with pl.section_vector():
            nested()


def outside_a_section(n):
    for _ in pl.range(n):
        nothing()  # refused


def two_in_a_section(n):
    for _ in pl.range(n):
        with pl.section_vector():
            nothing()
            nothing()  # refused


def two_on_one_side(n):
    for _ in pl.range(n):
        with pl.section_cube():
            nothing()
        with pl.section_cube():
            nothing()  # refused


def in_a_while_loop(n):
    while n > 0:  # refused
        n -= 1
        with pl.section_cube():
            nothing()


def under_an_if(n):
    for i in pl.range(n):
        if i > 0:
            with pl.section_cube():
                nothing()  # refused


def takes_a_struct_array(n):
    tasks = pl.struct_array(2, "Task", row=0)
    for _ in pl.range(n):
        with pl.section_cube():
            take(tasks)  # refused


def makes_a_struct(n):
    for i in pl.range(n):
        task = pl.struct("Task", row=i)  # refused
        with pl.section_cube():
            take(task)


def group_on_one_side(n):
    tile = pl.TileType(shape=[1, 8], dtype=pl.DT_FP32)
    shared = pl.make_tile_group(type=tile, addrs=0, depth=2, fwd_ids=[0])  # refused
    for _ in pl.range(n):
        with pl.section_vector():
            clear(shared.next())


@pytest.mark.parametrize(
    "body",
    [
        no_loop,
        returns_a_value,
        calls_a_stage,
        outside_a_section,
        two_in_a_section,
        two_on_one_side,
        in_a_while_loop,
        under_an_if,
        takes_a_struct_array,
        makes_a_struct,
        group_on_one_side,
    ],
)
def test_illegal_pipelines_are_refused_on_their_line(body):
    @pl.jit(pipeline=PipelineConfig())
    def kernel(n: pl.DT_INT64):
        body(n)

    with rejected(ValueError, ParserSyntaxError):
        kernel(1)


@pytest.mark.parametrize(("preload", "problem"), [(2, "calls no stage"), (-1, "preload"), ([], "preload")])
def test_a_configuration_needs_stages_and_a_preload(preload, problem):
    @pl.jit(pipeline=PipelineConfig(preload))
    def kernel(n: pl.DT_INT64):
        pass

    with pytest.raises(ValueError, match=problem):
        kernel(1)
