"""What is compiled whole, what is left to the reference machine, and how users see both."""

import textwrap
import time

import numpy as np
import pytest

import support
from pypto_pro import KernelFault
from support.host import python, write_program
from support.optimised import RowKernel, compiling, numbers
from support.simt import define

X = numbers()
DOUBLE = "pl.load(a, x, [i, 0]); pl.add(b, a, a); pl.store(y, b, [i, 0])"
FLAG = "(set_pipe=pl.PipeType.MTE2, wait_pipe=pl.PipeType.V, event_id=0)"


def test_flags_that_program_order_gives_are_dropped():
    kernel = RowKernel(f"pl.system.sync_src{FLAG}\n{DOUBLE}\npl.system.sync_dst{FLAG}")
    np.testing.assert_array_equal(kernel(), 2 * X)
    assert "needless" in kernel.applied("lower", "sync_dst") and not kernel.declined("lower")


def test_a_later_launch_in_which_a_flag_never_comes():
    kernel = RowKernel(f"if i < n: pl.system.sync_src{FLAG}\npl.system.sync_dst{FLAG}  # faults\n{DOUBLE}")
    np.testing.assert_array_equal(kernel(), 2 * X)
    with support.faults("deadlock"):
        kernel(n=3)


def test_scalars_and_tiles_outlive_the_code_before_an_obstacle():
    kernel = RowKernel(
        f"{DOUBLE}\ntotal += i\ny[0, 0] = 9.0\npl.store(y, a, [0, 0])",
        before="total = 0",
        after='pl.printf("done\\n")\npl.store(y, b, [total - 14, 0])',
    )
    np.testing.assert_array_equal(kernel(), np.vstack([X[5], 2 * X[5], 2 * X[2:]]))
    assert "left to the reference machine" in kernel.declined("lower", "printf")
    assert "may read the tile later" in kernel.declined("forward-loads")


THREADS = """
    @pl.vector_function(mode="simt", max_threads=256)
    def reverse(source, target, shift):
        i = pl.simt.linear_thread_idx()
        target[0, i] = source[0, 255 - i + shift]  # faults
"""


@pytest.mark.parametrize(
    ("command", "expected"),
    [("pl.gathermask(b, a, pattern_mode=7)", X), ("reverse[256](a, b, 0)", X[:, ::-1])],
)
def test_a_command_without_a_lowering_does_not_cut_the_program(command, expected):
    kernel = RowKernel(f"pl.load(a, x, [i, 0])\n{command}\npl.add(c, b, b)\npl.store(y, c, [i, 0])", THREADS)
    np.testing.assert_array_equal(kernel(), 2 * expected)
    assert "handed to the reference machine" in kernel.declined("lower", command)
    assert kernel.applied("forward-stores")


def test_a_command_that_faults_leaves_the_earlier_stores_done():
    kernel = RowKernel(
        "pl.load(a, x, [i, 0])\nreverse[256](a, b, (i == n) * 2**20)\npl.store(y, b, [i, 0])", THREADS
    )
    kernel()
    y = np.zeros_like(X)
    with pytest.raises(KernelFault, match="source"):
        kernel(y=y, n=2)
    np.testing.assert_array_equal(y, np.vstack([X[:2, ::-1], 0 * X[2:]]))


def test_each_command_starts_its_cursors_anew():
    copy = """
        @pl.vector_function
        def copy(source, target):
            stream = vf.unalign_reg_for_store()
            for j in pl.range(4):
                vf.store(target + j * 64, vf.load_align(source, j * 64), 64)
            vf.store_unalign_post(target, stream, 0, post_update=True)
    """
    kernel = RowKernel('pl.load(a, x, [i, 0])\ncopy(a, b)\npl.printf("")\npl.store(y, b, [i, 0])', copy)
    np.testing.assert_array_equal(kernel(), X)
    assert "handed to the reference machine" in kernel.declined("lower", "copy(a")


def test_a_cube_side_stops_transfers_from_being_compiled_only_where_the_vector_cores_could_meet():
    source = f"""
        Rows = pl.Tensor[[6, 256], pl.DT_FP32]

        @pl.jit
        def kernel(x: Rows, y: Rows):
            a = pl.make_tile(pl.TileType([1, 256], pl.DT_FP32), addr=0)
            b = pl.make_tile(pl.TileType([1, 256], pl.DT_FP32), addr=1024)
            with pl.section_cube():
                pl.system.bar_all()
            with pl.section_vector():
                for i in pl.range(6):
                    {DOUBLE}
    """
    kernel, y = define(textwrap.dedent(source))["kernel"], np.zeros_like(X)
    with compiling() as compiled:
        kernel(X, y)
    np.testing.assert_array_equal(y, 2 * X)
    assert {"forward-loads", "forward-stores"} <= compiled.passes_applied()
    # Both cores make the same update in place, which must happen once.
    kernel(y, y)
    np.testing.assert_array_equal(y, 4 * X)


@pytest.mark.parametrize(("start", "count"), [(0, 128), (6, 41), (7, 40)])
def test_transfers_of_4_bit_elements_are_compiled(start, count):
    source = """
        Rows = pl.Tensor[[pl.DYNAMIC, pl.DYNAMIC], pl.DT_FP4E2M1]

        @pl.jit
        def kernel(x: Rows, y: Rows, start: pl.DT_INT64, count: pl.DT_INT64):
            a = pl.make_tile(pl.TileType([2, 128], pl.DT_FP4E2M1), addr=0)
            with pl.section_vector():
                pl.set_validshape(a, [2, count])
                for i in pl.range(0, 6, 2):
                    pl.load(a, x, [i, start])
                    pl.store(y, a, [i, 0])
    """
    x, y = np.arange(6 * 64).astype(np.uint8).reshape(6, 64), np.zeros((6, 64), np.uint8)
    with compiling() as compiled:
        define(textwrap.dedent(source))["kernel"](x, y, start, count)
    size = (count + 1) // 2
    np.testing.assert_array_equal(y, np.pad(x[:, start // 2 :][:, :size], [(0, 0), (0, 64 - size)]))
    assert "forward-loads" in compiled.passes_applied()


def test_an_insertion_is_a_sweep():
    kernel = RowKernel(
        "pl.load(a, x, [i, 0]); pl.expands(b, 0.0); pl.insert(b, a, [0, n]); pl.store(y, b, [i, 0])",
        before="pl.set_validshape(a, [1, 100])",
    )
    np.testing.assert_array_equal(kernel(n=64), np.pad(X[:, :100], [(0, 0), (64, 92)]))
    assert not kernel.declined("lower")


def test_indices_are_read_ahead_only_while_nothing_can_write_them():
    kernel = RowKernel(
        "y[i, 0] = 1.0\npl.load(a, x, [pl.astype(x[i, 0], pl.DT_INT64), 0])\npl.store(y, a, [i, 0])"
    )
    x = numbers()
    x[:, 0] = [5, 4, 3, 2, 1, 0]
    np.testing.assert_array_equal(kernel(x), x[::-1])
    assert kernel.applied("forward-loads") and not kernel.declined("lower")

    expected = x.copy()
    for row in expected:
        row[0] = 1
        row[:] = expected[1]
    np.testing.assert_array_equal(kernel(x, x), expected)


def test_an_index_that_the_kernel_computes_is_an_obstacle():
    kernel = RowKernel(
        "pl.expands(c, 5 - i)\nrow = pl.astype(c[0, 3], pl.DT_INT64)\n" + DOUBLE.replace("x, [i", "x, [row")
    )
    np.testing.assert_array_equal(kernel(), 2 * X[::-1])
    assert "depend on what it reads" in kernel.declined("lower", "c[0, 3]")


def test_a_later_launch_that_prints(capsys):
    kernel = RowKernel(f'{DOUBLE}\nif i == n: pl.printf("row %d\\n", i)')
    for row, printed in [(9, ""), (2, "row 2\n"), (9, "")]:
        np.testing.assert_array_equal(kernel(n=row), 2 * X)
        assert capsys.readouterr().out == printed
    assert kernel.applied("forward-stores")


def test_a_short_launch_does_not_wait_for_passes_that_take_long(monkeypatch):
    monkeypatch.setenv("PYPTO_PRO_ENGINE", "auto")
    kernel, x = RowKernel("\n".join([DOUBLE] * 300)), np.zeros_like(X)
    kernel(x, x)
    # Processor time. These launches take a tenth of a second, and the passes would take ten.
    start = time.thread_time()
    while time.thread_time() - start < 0.1:
        kernel(x, x)
    assert time.thread_time() - start < 3


@pytest.mark.parametrize("option", ["--remarks", "--optimised"])
def test_the_command_shows_what_the_passes_did(option, tmp_path):
    script = """\
        import numpy as np
        import pypto_pro.language as pl

        @pl.jit
        def double(x: pl.Tensor[[4, 64], pl.DT_FP32]):
            tile = pl.make_tile(pl.TileType([4, 64], pl.DT_FP32), addr=0)
            with pl.section_vector():
                pl.load(tile, x, [0, 0])
                pl.add(tile, tile, tile)
                pl.store(x, tile, [0, 0], atomic=pl.AtomicType.AtomicAdd)

        double(np.ones((4, 64), np.float32))
    """
    shown = python("-m", "pypto_pro", "ir", option, write_program(tmp_path, script)).stdout
    assert shown.startswith("// double, part 1\n")
    remarks = [
        "program.py:8: forward-loads applied",
        "program.py:10: forward-stores declined: copied from UB",
    ]
    assert [remark in shown for remark in remarks] == [option == "--remarks"] * 2
    assert ("guard" in shown and "compute" in shown) == (option == "--optimised")
