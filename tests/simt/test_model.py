"""The programming model: grids, blocks and threads, entries and helpers, and what they share."""

import numpy as np
import pytest

import pypto_pro.language as pl
from support.simt import BF16, BOOL, F16, F32, I8, I32, I64, U8, U32, define, elementwise, run_threads

Row = pl.Tensor[[1, 256], pl.DT_FP32]


def vec(columns, dtype=pl.DT_FP32, **fields):
    return pl.TileType(shape=[1, columns], dtype=dtype, target_memory=pl.MemorySpace.Vec, **fields)


@pytest.mark.parametrize(
    "shape", [(1,), (33,), (2048,), (4, 2), (1, 5), (6, 5, 2), (2, 1, 16), (8, 4, 3)], ids=str
)
def test_each_thread_knows_its_place(engine, shape):
    x, y, z = (*shape, 1, 1)[:3]
    out = np.zeros((3, x * y * z, 12), I64)
    fields = [
        f"simt.{query}().{axis}"
        for query in ("thread_idx", "block_dim", "block_idx", "grid_dim")
        for axis in "xyz"
    ]
    body = "\n".join(f"out[simt.block_idx().x, t, {i}] = {field}" for i, field in enumerate(fields))
    run_threads(body, ", ".join(map(str, shape)), 3, out=out)
    places = [(i, j, k) for k in range(z) for j in range(y) for i in range(x)]
    assert out.tolist() == [
        [[*place, x, y, z, block, 0, 0, 3, 1, 1] for place in places] for block in range(3)
    ]


def test_a_global_index_covers_the_grid_once(engine):
    body = """
        size, grid = simt.block_dim(), simt.grid_dim()
        per_block = size.x * size.y * size.z
        visits[0, simt.block_idx().x * per_block + t] += grid.x * grid.y * grid.z * per_block
    """
    visits = np.zeros((1, 26), I32)
    run_threads(body, "4, 2", 3, visits=visits)
    assert visits.tolist() == [[24] * 24 + [0, 0]]


def test_a_dim3_is_a_named_tuple(engine):
    body = """
        x, y, z = simt.thread_idx()
        chosen = simt.block_dim()
        if t % 2 == 0:
            chosen = simt.thread_idx()
        out[t] = 100 * chosen.y + 10 * chosen[0] + x + y + z
    """
    out = np.zeros(6, I32)
    run_threads(body, "3, 2", out=out)
    assert out.tolist() == [0, 231, 22, 231, 112, 233]


def test_warps_follow_the_linear_index(engine):
    out = np.zeros((5, 9), U32)
    run_threads("out[simt.thread_idx().y, simt.thread_idx().x] = simt.warp_active_mask()", "9, 5", out=out)
    assert out.ravel().tolist() == [0xFFFFFFFF] * 32 + [2**13 - 1] * 13


@pl.vector_function(mode="simt", max_threads=64)
def note_block(out):
    out[pl.simt.block_idx().x] = pl.simt.grid_dim().x


def test_only_cores_that_reach_the_launch_start_a_block(engine):
    @pl.jit
    def kernel(out: pl.Tensor[[8], pl.DT_INT32]):
        with pl.section_vector():
            if pl.get_block_idx() % 2 == 1:
                note_block[1](out)

    out = np.zeros(8, I32)
    kernel[None, 5](out)
    assert out.tolist() == [0, 5, 0, 5, 0, 0, 0, 0]


def test_a_mixed_kernel_has_two_blocks_for_each_cube_core(engine):
    @pl.jit
    def kernel(out: pl.Tensor[[8], pl.DT_INT32]):
        with pl.section_cube():
            pass
        with pl.section_vector():
            note_block[1](out)

    out = np.zeros(8, I32)
    kernel[None, 3](out)
    assert out.tolist() == [6] * 6 + [0, 0]


@pl.vector_function(mode="simt", max_threads=256)
def reverse_and_scale(source, target, factor: pl.DT_FP32):
    t = pl.simt.linear_thread_idx()
    count = source.valid_shape[1]
    if t < count:
        target[0, t] = source[0, count - 1 - t] * factor


def test_threads_work_between_transfers_and_tile_operations(engine):
    @pl.jit
    def kernel(x: Row, y: Row, count: pl.DT_INT32):
        inputs = pl.make_tile_group(type=vec(256, valid_shape=[-1, -1]), addrs=0, mutex_ids=[0, 1])
        outputs = pl.make_tile_group(type=vec(256, valid_shape=[-1, -1]), addrs=4096, mutex_ids=[2, 3])
        with pl.section_vector():
            pl.set_validshape(inputs, [1, count])
            pl.set_validshape(outputs, [1, count])
            for start in pl.range(0, 256, 128):
                source, target = inputs.next(), outputs.next()
                pl.load(source, x, [0, start])
                pl.add(source, source, source)
                reverse_and_scale[128](source, target, 3.0)
                pl.add(target, target, source)
                pl.store(y, target, [0, start])

    x, y = np.arange(256, dtype=F32)[None], np.zeros((1, 256), F32)
    kernel(x, y, 100)
    halves = x.reshape(2, 128)[:, :100]
    np.testing.assert_array_equal(
        y.reshape(2, 128), np.pad(6 * halves[:, ::-1] + 2 * halves, [(0, 0), (0, 28)])
    )


def test_the_older_spellings(engine):
    @pl.simt.function
    def doubled(value: pl.DT_INT32) -> pl.DT_INT32:
        return value * 2

    @pl.simt.function(max_threads=32)
    def fill(out: pl.Tensor[[1, 1], pl.DT_INT8], first: pl.DT_INT32) -> None:
        """Shapes and widths in annotations are not compared."""
        t = pl.simt.linear_thread_idx()
        out[first + t] = doubled(first + t)

    @pl.jit(arch="a5")
    def kernel(out: pl.Tensor[[8], pl.DT_INT32]):
        with pl.section_vector():
            pl.simt.launch(fill, threads=(2, 3), args=(out, 0))
            pl.simt.launch(fill, threads=2, args=(out, 6))

    out = np.zeros(8, I32)
    kernel(out)
    assert out.tolist() == list(range(0, 16, 2))


def test_helpers_nest_and_keep_their_first_signature(engine):
    helpers = """
        def plain(value):
            return value + 1

        @pl.vector_function(mode="simt")
        def negated(value):
            return -value

        @pl.vector_function(mode="simt")
        def put(out, row, value):
            out[row] = plain(negated(value))
    """
    out = np.zeros(2, I64)
    run_threads("put(out, 0, t + t)\nput(out, 1, 5)", 1, helpers=helpers, out=out)
    assert out.tolist() == [1, 2**32 - 4]


def test_scalars_promote_as_in_kernels(engine):
    operands = {
        "u": np.array([1], U32),
        "n": np.array([-3], I32),
        "h": np.array([2048], F16),
        "b": np.array([1], BF16),
        "c": np.array([100], I8),
    }
    table = {
        "u - 2": (I64, -1),
        "-u": (U32, 2**32 - 1),
        "u + n": (U32, 2**32 - 2),
        "n + u": (I32, -2),
        "u < n": (BOOL, True),
        "n < u": (BOOL, True),
        "n // 2": (I64, -2),
        "n % 2": (I64, 1),
        "n // (u - u)": (I32, 0),
        "u / 2": (F32, 0.5),
        "h * 2": (F32, 4096),
        "h + b": (F16, 2048),
        "b + h": (BF16, 2048),
        "c + c > 127": (BOOL, True),
        "(c + c) // c": (I8, 2),
        "simt.warp_size() // 2": (I64, 16),
        "min(u, 8)": (I64, 1),
    }
    results = elementwise({expression: dtype for expression, (dtype, _) in table.items()}, **operands)
    assert dict(zip(table, (result[0] for result in results), strict=True)) == {
        name: value for name, (_, value) in table.items()
    }


def test_loop_bounds_differ_for_each_thread(engine):
    body = """
        total = 0
        for k in pl.range(t % 5, t, t % 3 + 1):
            total += k
        out[t] = total
    """
    out = np.zeros(70, I64)
    run_threads(body, 70, out=out)
    assert out.tolist() == [sum(range(t % 5, t, t % 3 + 1)) for t in range(70)]


def test_a_name_that_a_path_leaves_unset_is_zero_in_every_warp(engine):
    out = np.ones(96, I32)
    run_threads("if t < 32:\n    value = t + 7\nout[t] = value", 96, out=out)
    assert out.tolist() == [t + 7 if t < 32 else 0 for t in range(96)]


def test_each_thread_may_choose_its_own_container(engine):
    body = """
        source, target = a, b
        for _ in pl.range(0, t % 3):
            target[t] = source[t] + 1
            source, target = target, source
        simt.atomic_add(source[t], 100)
    """
    a, b = np.zeros((2, 40), I32)
    run_threads(body, 40, a=a, b=b)
    assert list(zip(a, b, strict=True)) == [[(100, 0), (0, 101), (102, 1)][t % 3] for t in range(40)]


def test_the_shape_of_a_container_that_each_thread_chooses(engine):
    a, b = np.zeros(40, I32), np.zeros(7, I32)
    run_threads("chosen = a if t % 3 else b\na[t] = chosen.shape[0]", 40, a=a, b=b)
    assert a.tolist() == [40 if t % 3 else 7 for t in range(40)]


def test_a_launch_that_waits_keeps_the_arguments_it_was_issued_with(engine):
    kernel = define("""
        @pl.vector_function(mode="simt", max_threads=1)
        def put(out, index):
            out[index] = index + 1

        @pl.jit
        def kernel(out: pl.Tensor[[3], pl.DT_INT32]):
            with pl.section_vector():
                pl.system.sync_dst(set_pipe=pl.PipeType.MTE2, wait_pipe=pl.PipeType.V, event_id=0)
                for i in pl.range(0, 3):
                    put[1](out, i)
                pl.system.sync_src(set_pipe=pl.PipeType.MTE2, wait_pipe=pl.PipeType.V, event_id=0)
    """)["kernel"]
    out = np.zeros(3, I32)
    kernel(out)
    assert out.tolist() == [1, 2, 3]


def test_scalar_arguments_of_every_family(engine):
    out = np.zeros(4, F32)
    run_threads(
        "out[t] = (a, b * 1.0, c * 1.0, 7.0 if d else 0.0)[t]",
        4,
        out=out,
        a=F32.type(0.5),
        b=BF16.type(3),
        c=U8.type(200),
        d=np.True_,
    )
    assert out.tolist() == [0.5, 3, 200, 7]


def test_division_of_wide_integers_on_both_sides_of_32_bits(engine):
    """Each row is a warp, and the interpreter divides a warp of small operands as doubles."""
    top, rng = 2**31 - 1, np.random.default_rng(0)
    b = np.stack([rng.integers(1, 2 ** (1 + row % 31), 32) for row in range(40)])
    a = top // b * b - rng.integers(0, 2, b.shape)
    a[35, 3], a[36, 3], b[37, 3], b[38, 3], a[39, 3], b[39, 3] = top + 1, -7, top + 1, -3, top - 1, top
    quotients, remainders = np.zeros((2, *a.shape), np.int64)
    body = """
        for row in pl.range(40):
            quotients[row, t] = a[row, t] // b[row, t]
            remainders[row, t] = a[row, t] % b[row, t]
    """
    run_threads(body, a=a, b=b, quotients=quotients, remainders=remainders)
    np.testing.assert_array_equal([quotients, remainders], np.divmod(a, b))
