"""Small kernels that show what a launch was given, and a way to run whole programs."""

import multiprocessing
import subprocess
import sys
import textwrap
import warnings

import numpy as np

import pypto_pro.language as pl

Counts = pl.Tensor[[pl.DYNAMIC], pl.DT_INT64]


@pl.jit
def count_vector_blocks(out: Counts):
    with pl.section_vector():
        if pl.get_block_idx() == 0:
            out[0] = pl.get_block_num()


@pl.jit
def count_cube_blocks(out: Counts):
    with pl.section_cube():
        if pl.get_block_idx() == 0:
            out[0] = pl.get_block_num()


@pl.jit
def count_mixed_blocks(out: Counts):
    with pl.section_cube():
        if pl.get_block_idx() == 0:
            out[0] = pl.get_block_num()
    with pl.section_vector():
        if pl.get_block_idx() == 0:
            out[1] = pl.get_block_num()


@pl.jit
def copy_bytes(source: pl.Ptr[pl.DT_UINT8], target: pl.Ptr[pl.DT_UINT8], count: pl.DT_INT64):
    with pl.section_vector():
        read, written = pl.make_tensor(source, [count]), pl.make_tensor(target, [count])
        for i in pl.range(count):
            written[i] = read[i]  # faults


def blocks_run(launcher):
    out = np.zeros(2, np.int64)
    launcher(out)
    return out[0]


def bytes_seen(source, count):
    seen = np.zeros(count, np.uint8)
    copy_bytes(source, seen, count)
    return seen


# A program's first lines: `fill(out, value)` sets out[0].
KERNEL_SOURCE = """
import numpy as np
import pypto_pro.language as pl

@pl.jit
def fill(out: pl.Tensor[[1], pl.DT_INT64], value: pl.DT_INT64):
    with pl.section_vector():
        out[0] = value
"""


def write_program(folder, *parts, name="program.py"):
    path = folder / name
    path.write_text("\n".join(map(textwrap.dedent, parts)))
    return path


def python(*arguments, cwd=None, status=0):
    done = subprocess.run([sys.executable, *arguments], cwd=cwd, capture_output=True, text=True, timeout=300)
    assert done.returncode == status, done.stdout + done.stderr
    return done


def in_forked_children(work, count=1):
    """They run at once, and each must return."""
    children = [multiprocessing.get_context("fork").Process(target=work, daemon=True) for _ in range(count)]
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", ".*fork")
        for child in children:
            child.start()
    try:
        for child in children:
            child.join(60)
            assert child.exitcode == 0
    finally:
        for child in children:
            child.kill()
