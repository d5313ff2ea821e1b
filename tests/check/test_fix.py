"""`pypto-pro check --fix` and `--diff`."""

import ast
import os
import pathlib
import re
import runpy
import subprocess
import sys

import pytest

import pypto_pro

HERE = pathlib.Path(__file__).parent
SYNC = re.compile(r"sync_|_cross_core|bar_|mem_bar|dcci|syncthreads|threadfence|^signal$|^wait$")
HEAD = """\
import numpy as np
import pypto_pro.language as pl

Rows = pl.Tensor[[4, 64], pl.DT_FP32]
"""
KERNEL = """

@pl.jit
def square(x: Rows, out: Rows):
    with pl.section_vector():
        row = pl.make_tile(pl.TileType([1, 64], pl.DT_FP32), addr=0)
        for i in pl.range(4):
            # fetch
            pl.load(row, x, [i, 0])  # a row
            pl.mul(row,
                   row, row)
            pl.store(out, row, [i, 0])
"""
LAUNCH = """

x = np.arange(256, dtype=np.float32).reshape(4, 64)
out = np.zeros_like(x)
square(x, out)
assert (out == x * x).all()
"""
RACY = HEAD + KERNEL + LAUNCH


def syncs_in(source):
    statements = (node for node in ast.walk(ast.parse(source)) if isinstance(node, ast.Expr))
    calls = (node for node in statements if isinstance(node.value, ast.Call))
    return [node for node in calls if SYNC.search(ast.unparse(node.value.func))]


def without_syncs(source):
    lines = source.splitlines(keepends=True)
    for node in sorted(syncs_in(source), key=lambda node: -node.lineno):
        lines[node.lineno - 1 : node.end_lineno] = [" " * node.col_offset + "pass\n"]
    return "".join(lines)


def check(script, *options):
    command = [sys.executable, "-m", "pypto_pro", "check", *options, script.name]
    done = subprocess.run(command, cwd=script.parent, capture_output=True, timeout=300)
    done.stderr = done.stderr.decode()
    return done


def written(path, content):
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return path


def device_times(script):
    # On several host threads, how often a core polls, and so its estimate, varies from run to run.
    with pytest.MonkeyPatch.context() as patch, pypto_pro.profiling() as profile:
        patch.setenv("PYPTO_PRO_THREADS", "1")
        runpy.run_path(str(script), run_name="__main__")
    return {(number, launch.name): launch.device_time_us for number, launch in enumerate(profile.launches)}


SCRIPTS = [*sorted((HERE.parents[1] / "examples").glob("*.py")), HERE / "scripts/hand_synchronised.py"]


@pytest.mark.parametrize(
    "original", [path for path in SCRIPTS if syncs_in(path.read_text())], ids=lambda path: path.stem
)
def test_a_script_without_its_synchronisation_is_repaired_and_as_fast(original, tmp_path):
    script = written(tmp_path / original.name, without_syncs(original.read_text()))
    done = check(script, "--fix", "--strict")
    assert done.returncode == 0, done.stderr + script.read_text()
    assert "added" in done.stderr
    by_hand = device_times(original)
    slower = {
        name: time / by_hand[name]
        for name, time in device_times(script).items()
        if time > 1.05 * by_hand[name]
    }
    assert not slower, script.read_text()
    with pypto_pro.schedule(1):
        runpy.run_path(str(script), run_name="__main__")


def test_every_byte_that_was_there_stays(tmp_path):
    text = "# -*- coding: gbk -*-\n# 平方\n" + HEAD + KERNEL.replace("    ", "\t").rstrip()
    before = text.replace("pl.", "lang.").replace("as pl", "as lang").replace("\n", "\r\n").encode("gbk")
    kernels = written(tmp_path / "kernels.py", before)
    kernels.chmod(0o750)
    script = written(tmp_path / "main.py", "from kernels import *" + LAUNCH)
    done = check(script, "--fix")
    assert done.returncode == 0, done.stderr
    assert "more than once" in done.stderr
    after = kernels.read_bytes()
    new = [line for line in after.split(b"\r\n") if line.startswith(b"\t\t\tlang.system.sync_")]
    assert len(new) == 6
    assert [line for line in after.split(b"\r\n") if line not in new] == before.split(b"\r\n")
    assert kernels.stat().st_mode & 0o777 == 0o750
    assert script.read_text() == "from kernels import *" + LAUNCH


def test_diff_prints_the_patch_and_changes_nothing(tmp_path):
    script = written(tmp_path / "square.py", RACY + "print('the script speaks')\n")
    done = check(script, "--diff")
    assert done.returncode == 3
    assert "sync_" not in script.read_text()
    subprocess.run(["git", "apply", "-p0"], cwd=tmp_path, input=done.stdout, check=True)
    assert (
        b"+            pl.system.sync_src(set_pipe=pl.PipeType.MTE3, wait_pipe=pl.PipeType.MTE2"
        in done.stdout
    )
    with pypto_pro.checking() as report:
        runpy.run_path(str(script))
    assert not report.findings


def test_cures_take_ids_that_are_free(tmp_path):
    flag = "(set_pipe=pl.PipeType.MTE2, wait_pipe=pl.PipeType.V, event_id=0)\n"
    holding = KERNEL.replace("        for i", f"        pl.system.sync_src{flag}        for i")
    script = written(tmp_path / "square.py", f"{HEAD}{holding}        pl.system.sync_dst{flag}{LAUNCH}")
    assert check(script, "--fix", "--strict").returncode == 0
    assert script.read_text().count(flag) == 2


FAILS_IF_CURED = "import inspect\nassert 'system' not in inspect.getsource(square._capture.function)\n"
SAME_ROW = RACY.replace("square(x, out)\nassert (out == x * x).all()", "square[None, 2](x, out)").replace(
    KERNEL[KERNEL.index("        row = ") :],
    "        row = pl.make_tile_group(type=pl.TileType([1, 64], pl.DT_FP32), addrs=0, mutex_ids=[0]).next()\n"
    "        pl.load(row, out, [0, 0])\n"
    "        pl.add(row, row, 1.0)\n"
    "        pl.store(out, row, [0, 0])\n",
)


@pytest.mark.parametrize(
    ("name", "source", "mode", "reason"),
    [
        ("square.py", RACY, 0o444, "is read-only"),
        ("site-packages/square.py", RACY, 0o644, "is installed"),
        ("square.py", RACY + FAILS_IF_CURED, 0o644, "with its cure the script fails"),
        ("square.py", SAME_ROW, 0o644, "no flag, barrier, fence or event"),
    ],
    ids=["read-only", "installed", "script fails", "no cure"],
)
def test_a_file_stays_as_it_was_and_the_report_says_why(name, source, mode, reason, tmp_path):
    (tmp_path / name).parent.mkdir(exist_ok=True)
    script = written(tmp_path / name, source)
    script.chmod(mode)
    done = check(script, "--fix")
    assert done.returncode == 3
    assert re.search(f"not cured: the .*-race at square.py:.*{reason}", done.stderr), done.stderr
    assert script.read_text() == source
    assert os.listdir(script.parent) == [script.name]


def test_a_silenced_race_is_left_alone(tmp_path):
    source = RACY.replace("[i, 0])\n", "[i, 0])  # pypto-pro: ignore[pipe-race]\n")
    script = written(tmp_path / "square.py", source)
    assert check(script, "--fix").returncode == 0
    assert "MTE3" not in script.read_text()
    assert "wait_pipe=pl.PipeType.V" in script.read_text()


PRODUCT = """\
from support.checking import *

@pl.jit
def kernel(a: Halves, out: Floats, steps: pl.DT_INT32):
    with pl.section_cube():
        left, right = operands(a, a)
        product = pl.make_tile(pl.TileType([32, 32], pl.DT_FP32, Acc), addr=0)
        for step in pl.range(steps):
            if step == 0:
                pl.matmul(product, left, right)
            else:
                pl.matmul_acc(product, product, left, right)
        pl.store(out, product, [0, 0])

kernel(random(32, 32, dtype=np.float16), zeros(32, 32), 2)
"""


@pytest.fixture
def finds_support(monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(HERE.parent), prepend=os.pathsep)


@pytest.mark.usefixtures("finds_support")
def test_a_flag_stays_out_of_a_branch_that_other_shapes_skip(tmp_path):
    script = written(tmp_path / "product.py", PRODUCT)
    assert check(script, "--fix").returncode == 0
    one_step = written(tmp_path / "one_step.py", script.read_text().replace(", 2)\n", ", 1)\n"))
    with pypto_pro.checking() as report:
        runpy.run_path(str(one_step))
    assert not report.findings, one_step.read_text()


EXCHANGE = """\
import numpy as np
import pypto_pro.language as pl

@pl.jit
def kernel(cells: pl.Ptr[pl.DT_INT32], out: pl.Tensor[[2, 16], pl.DT_INT32]):
    with pl.section_vector():
        core = pl.get_block_idx()
        work = pl.make_tensor(cells, [2, 16], [16, 1])
        total = 0
        for trip in pl.range(2):
            for i in pl.range(4):
                work[core, i] = 10 * trip + core + 1
            pl.system.sync_all(core_type=pl.SyncCoreType.AIV_ONLY)
            for i in pl.range(4):
                total += work[1 - core, i]
            pl.system.sync_all(core_type=pl.SyncCoreType.AIV_ONLY)
        out[core, 0] = total

out = np.zeros((2, 16), np.int32)
kernel[None, 2](np.zeros(32, np.int32), out)
assert out[:, 0].tolist() == [56, 48]
"""


@pytest.mark.parametrize("barriers", ["pl.system.sync_all", "# "], ids=["with barriers", "without"])
def test_scalar_stores_are_flushed_outside_their_loop(barriers, tmp_path):
    script = written(tmp_path / "exchange.py", EXCHANGE.replace("pl.system.sync_all", barriers))
    done = check(script, "--fix", "--strict")
    assert done.returncode == 0, done.stderr + script.read_text()
    flushes = {line for line in script.read_text().splitlines() if "dcci" in line}
    assert flushes == {" " * 12 + "pl.system.dcci(work)"}, script.read_text()
