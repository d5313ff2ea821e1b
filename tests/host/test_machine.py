"""What the package makes of the machine that it finds: its CPU, its container, its compiler and its LLVM."""

import os
import platform
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from pypto_pro import _core
from support.host import python, write_program

ROOT = Path(__file__).parents[2]
V1 = "sys/fs/cgroup/cpu"
V2 = "sys/fs/cgroup"
DOUBLING = """
    import sys
    import numpy as np
    import pypto_pro.language as pl
    from pypto_pro import _core

    @pl.jit
    def double(x: pl.Tensor[[8, 64], pl.DT_FP16]):
        tile = pl.make_tile(pl.TileType([8, 64], pl.DT_FP16), addr=0)
        with pl.section_vector():
            pl.load(tile, x, [0, 0])
            pl.add(tile, tile, tile)
            pl.store(x, tile, [0, 0])

    x = np.ones((8, 64), np.float16)
    for _ in range(3):
        double(x)
    assert (x == 8).all()
    print(_core.active_isa())
"""


@pytest.mark.parametrize(
    ("groups", "files", "cpus"),
    [
        ("0::/", {f"{V2}/cpu.max": "200000 100000"}, 2),
        ("0::/", {f"{V2}/cpu.max": "150000 100000"}, 2),
        ("0::/", {f"{V2}/cpu.max": "1000 100000"}, 1),
        ("0::/", {f"{V2}/cpu.max": "max 100000"}, None),
        ("0::/a/b", {f"{V2}/a/b/cpu.max": "800000 100000", f"{V2}/a/cpu.max": "300000 100000"}, 3),
        ("0::/a/b", {f"{V2}/a/b/cpu.max": "50000 50000", f"{V2}/a/cpu.max": "max 100000"}, 1),
        (
            "3:cpuset:/x\n2:cpu,cpuacct:/docker/x",
            {f"{V1}/cpu.cfs_quota_us": "400000", f"{V1}/cpu.cfs_period_us": "100000"},
            4,
        ),
        ("2:cpu:/", {f"{V1}/cpu.cfs_quota_us": "-1", f"{V1}/cpu.cfs_period_us": "100000"}, None),
        ("0::/", {f"{V2}/cpu.max": "100000 0"}, None),
        ("0::/", {f"{V2}/cpu.max": "9" * 30}, None),
        ("nonsense", {}, None),
    ],
)
def test_the_quota_of_a_container(groups, files, cpus, tmp_path):
    for name, text in {"proc/self/cgroup": groups, **files}.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(f"{text}\n")
    assert _core.cpu_quota(str(tmp_path)) == cpus


@pytest.mark.skipif(sys.platform != "linux", reason="sets the affinity")
def test_threads_follow_the_affinity(monkeypatch):
    monkeypatch.delenv("PYPTO_PRO_THREADS", raising=False)
    pin = f"import os; os.sched_setaffinity(0, [{min(os.sched_getaffinity(0))}])"
    assert python("-c", f"{pin}; from pypto_pro import _core; print(_core.host_threads())").stdout == "1\n"


@pytest.mark.skipif(
    platform.machine() != "x86_64" or not shutil.which("qemu-x86_64-static"), reason="needs qemu"
)
@pytest.mark.parametrize(
    ("cpu", "isa"),
    [("Haswell", "avx2"), ("Haswell,-f16c", "baseline")],
)
def test_kernels_are_those_that_the_cpu_can_run(cpu, isa, tmp_path, monkeypatch):
    monkeypatch.setenv("PYPTO_PRO_ENGINE", "interpreter")
    command = ["qemu-x86_64-static", "-cpu", cpu, sys.executable, write_program(tmp_path, DOUBLING)]
    # NumPy chooses its own code by the CPU too.
    done = subprocess.run(
        command, capture_output=True, text=True, env=os.environ | {"OPENBLAS_CORETYPE": "Nehalem"}
    )
    # A build may emulate AVX-512.
    assert done.stdout.strip().replace("avx512", "avx2") == isa, done.stderr


@pytest.mark.parametrize(
    "breakage",
    [
        "sys.modules['llvmlite'] = None",
        "sys.modules['llvmlite.binding'] = None",
        "import llvmlite.binding; llvmlite.binding.check_jit_execution = lambda: open('/', 'w')",
    ],
    ids=["missing", "without its library", "forbidden to run code"],
)
def test_launches_go_on_without_llvm(breakage, tmp_path, monkeypatch):
    monkeypatch.setenv("PYPTO_PRO_ENGINE", "jit")
    done = python("-Werror", write_program(tmp_path, f"import sys; {breakage}", DOUBLING))
    assert done.stderr.count("LLVM cannot be loaded, so kernels run in the interpreter") == 1


@pytest.mark.skipif(not shutil.which("cmake"), reason="needs CMake")
@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"CMAKE_CXX_COMPILER_VERSION": "10.3.1"}, "is GNU 10.3.1.\n   It needs g++ 12, clang 14"),
        ({"CMAKE_CXX_COMPILER_ID": "Clang", "CMAKE_CXX_COMPILER_VERSION": "13.0"}, "is Clang 13.0"),
        ({"CMAKE_CXX_COMPILER_ID": "MSVC"}, "is MSVC"),
        ({"CMAKE_SYSTEM_NAME": "Windows"}, "WSL 2"),
        ({"processor": "riscv64"}, "It needs x86-64 or aarch64"),
        ({"CMAKE_SIZEOF_VOID_P": 4}, "64-bit"),
    ],
)
def test_an_unfit_machine_is_told_what_the_build_needs(change, message):
    machine = {
        "CMAKE_SYSTEM_NAME": "Linux",
        "processor": "aarch64",
        "CMAKE_SIZEOF_VOID_P": 8,
        "CMAKE_CXX_COMPILER_ID": "GNU",
        "CMAKE_CXX_COMPILER_VERSION": "12.2",
    }
    settings = [f"-D{name}={value}" for name, value in (machine | change).items()]
    done = subprocess.run(
        ["cmake", *settings, "-P", ROOT / "cmake/requirements.cmake"], capture_output=True, text=True
    )
    assert done.returncode != 0 and message in done.stderr, done.stderr


@pytest.mark.skipif(not shutil.which("cmake"), reason="needs CMake")
def test_a_machine_without_a_compiler_is_told_which_to_get(tmp_path, monkeypatch):
    monkeypatch.setenv("CXX", "absent++ -pthread")
    done = subprocess.run(["cmake", "-S", ROOT, "-B", tmp_path], capture_output=True, text=True)
    assert done.returncode != 0, done.stdout
    assert "absent++ -pthread was not found.\n   It needs g++ 12, clang 14" in done.stderr
