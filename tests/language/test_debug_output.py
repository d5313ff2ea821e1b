import re

import numpy as np
import pytest

import pypto_pro.language as pl
from support import faults
from support.sources import run_body


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        (r"'%d|%5i|%-4d|%+d|%04d\n', n, -n, n, n, n", "5|   -5|5   |+5|0005\n"),
        ("'%u %x %#x', pl.astype(-n, pl.DT_UINT32), n * 51, n", "4294967291 ff 0x5"),
        ("'%d %d', n * 2**40, n > 1", "5497558138880 1"),
        ("'%f %.2f %8.3f', x, x, -x", "2.500000 2.50   -2.500"),
        ("'没有转换'", "没有转换"),
    ],
)
def test_printf_formats_as_c_does(engine, tmp_path, capsys, arguments, expected):
    run_body(tmp_path, f"pl.printf({arguments})")
    assert capsys.readouterr().out == expected


def test_printf_shows_pointers_and_places(tmp_path, capsys):
    run_body(tmp_path, "pl.printf('%p %p', ptr, ptr + 2, loc=True)")
    first, second = re.fullmatch(
        r"\[generated_\d+\.py:10\] (0x\w+) (0x\w+)", capsys.readouterr().out
    ).groups()
    assert int(second, 16) - int(first, 16) == 8


def test_output_comes_core_by_core(capsys):
    @pl.jit
    def kernel(n: pl.DT_INT64):
        for i in pl.range(n):
            pl.printf("%d.%d ", pl.get_block_idx(), i)
            pl.system.sync_all()

    kernel[None, 2](2)
    assert capsys.readouterr().out.split() == [f"{core}.{i}" for core in (0, 0, 1, 1, 2, 3) for i in range(2)]


def test_a_failed_assertion_only_prints(engine, tmp_path, capsys):
    out, _ = run_body(tmp_path, "pl.pto_assert(n > 1)\npl.pto_assert(n  <  2, 'n is %d', n)\nout[0] = 1")
    assert capsys.readouterr().out == "Assertion failed: n  <  2\nn is 5\n"
    assert out[0] == 1


def test_threads_print_in_a_stable_order(engine, capsys):
    @pl.vector_function(mode="simt", max_threads=64)
    def body():
        t = pl.simt.thread_idx().x
        if t % 40 == 1:
            pl.printf("%u\n", t * 2)
        pl.pto_assert(t != 63)

    @pl.jit
    def kernel(n: pl.DT_INT64):
        with pl.section_vector():
            body[64]()

    kernel[None, 2](0)
    lines = [
        f"[block {b}, thread {t}] {text}"
        for b in range(2)
        for t, text in [(1, 2), (41, 82), (63, "Assertion failed: t != 63")]
    ]
    assert capsys.readouterr().out.splitlines() == lines


def test_trap_stops_the_launch_and_keeps_the_output(engine, tmp_path, capsys):
    body = "pl.printf('before')\nif n > 1:\n    pl.trap()  # faults\nout[0] = 1"
    with faults("trap"):
        run_body(tmp_path, body)
    assert capsys.readouterr().out == "before"
    assert run_body(tmp_path, body, n=0)[0][0] == 1


def test_dump_of_a_tensor(engine, tmp_path, capsys):
    run_body(tmp_path, "real[1, 2] = x\npl.dump_data(real, [0, n - 4], [2, 2], flag='here')")
    assert capsys.readouterr().out.splitlines() == [
        "=== [flag] here ===",
        "=== [dump_tensor] dtype: float32, Layout: ND, shape=[1,1,1,2,2] ===",
        "  Batch [0, 0, 0]:",
        "0.000000 0.000000 ",
        "0.000000 2.500000 ",
    ]


def test_dump_of_a_tile(tmp_path, capsys):
    body = """
    t = pl.make_tile(pl.TileType([2, 8], pl.DT_INT32), addr=0)
    for i in pl.range(16): pl.setval(t, i, i - 1)
    pl.set_validshape(t, [1, 3])
    pl.dump_data(t)
    pl.dump_data(t, [0, 1], [2, 4])
    """
    run_body(tmp_path, body)
    assert capsys.readouterr().out.splitlines() == [
        "=== [dump_tile] dtype: int32, shape=[2,8], valid=[1,3], Layout: ND ===",
        "-1 0 1 | 2 3 4 5 6 ",
        "--------",
        "7 8 9 | 10 11 12 13 14 ",
        "=== [TPRINT Tile Window] Data Type: int32, Layout: ND, TileType: Vec ===",
        "  Source Shape: [2, 8], Window Offsets: [0, 1], Requested Shape: [2, 4], Valid Shape: [1, 2]",
        "0 1 ",
    ]


def test_dump_of_an_accumulator_fills_its_workspace(capsys):
    def square(space, dtype):
        return pl.make_tile_group(type=pl.TileType([32, 32], dtype, space), addrs=0, mutex_ids=[0]).current()

    @pl.jit
    def kernel(a: pl.Tensor[[32, 32], pl.DT_FP16], workspace: pl.Tensor[[32, 32], pl.DT_FP32]):
        with pl.section_cube():
            mat, acc = square(pl.MemorySpace.Mat, pl.DT_FP16), square(pl.MemorySpace.Acc, pl.DT_FP32)
            left, right = square(pl.MemorySpace.Left, pl.DT_FP16), square(pl.MemorySpace.Right, pl.DT_FP16)
            pl.load(mat, a, [0, 0])
            pl.move(left, mat)
            pl.move(right, mat)
            pl.matmul(acc, left, right)
            pl.dump_data(acc, [0, 0], [1, 1])
            pl.dump_data(acc, [17, 18], [1, 1], workspace=workspace)

    a = np.random.default_rng(0).integers(-3, 4, (32, 32)).astype(np.float16)
    workspace = np.zeros((32, 32), np.float32)
    kernel(a, workspace)
    np.testing.assert_array_equal(workspace, a @ a)
    assert float(capsys.readouterr().out.split()[-1]) == (a @ a)[17, 18]
