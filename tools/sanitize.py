"""Builds the core with a sanitizer, beside the usual build, and runs Python on it.

Usage: sanitize.py address|thread [ARGUMENTS OF PYTHON]
"""

import os
import platform
import shutil
import subprocess
import sys
import sysconfig
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
# Sanitizers hold freed memory back, and report on stderr, which pytest would lose when they end the process.
PYTEST = ["-m", "pytest", "-q", "--capture=sys", "-k", "not memory_stays_flat"]
THREADED_TESTS = [
    *("tests/host/test_process.py", "tests/sync/test_cross_core.py", "tests/memory/test_transfers.py"),
    *("tests/simt/test_atomics.py", "tests/simt/test_progress.py", "tests/simt/test_kernels.py"),
    # Its kernels poll GM with plain loads, which is a race of their own.
    "--deselect=tests/simt/test_progress.py::test_any_wait_lets_a_slow_block_end_it",
]
# Folder, value of -fsanitize, run-time library, and what to run by default.
SANITIZERS = {
    "address": ("sanitize", "address,undefined", "libasan.so", PYTEST),
    "thread": ("sanitize-threads", "thread", "libtsan.so", PYTEST + THREADED_TESTS),
}
OPTIONS = {
    "ASAN_OPTIONS": "detect_leaks=0",  # Python frees little at exit
    "UBSAN_OPTIONS": "halt_on_error=1:print_stacktrace=1",
    "TSAN_OPTIONS": "halt_on_error=1:die_after_fork=0:ignore_noninstrumented_modules=1",
}


def build(folder: Path, sanitizers: str) -> None:
    isa = "avx2" if platform.machine() == "x86_64" else "baseline"
    settings = [
        f"-DPYPTO_SANITIZE={sanitizers}",
        f"-DPYPTO_ISAS={isa}",
        f"-DPython_EXECUTABLE={sys.executable}",
    ]
    subprocess.run(["cmake", "-S", ROOT, "-B", folder, "-G", "Ninja", *settings], check=True)
    subprocess.run(["cmake", "--build", folder], check=True)


def environment_with_the_build(folder: Path) -> Path:
    """Its Python sees our dependencies, but not the editable install, which would win over any path."""
    venv.create(folder / "venv", clear=True, symlinks=True)
    (site,) = folder.glob("venv/lib/*/site-packages")
    (site / "dependencies.pth").write_text(sysconfig.get_path("purelib"))
    shutil.copytree(ROOT / "python", site, ignore=shutil.ignore_patterns("*.so"), dirs_exist_ok=True)
    shutil.copy(next(folder.glob("_core.*.so")), site / "pypto_pro")
    return folder / "venv/bin/python"


def library(name: str) -> str:
    return subprocess.check_output(
        [os.environ.get("CXX", "c++"), f"-print-file-name={name}"], text=True
    ).strip()


def main(kind: str, *arguments: str) -> None:
    name, sanitizers, runtime, default = SANITIZERS[kind]
    build(ROOT / "build" / name, sanitizers)
    python = environment_with_the_build(ROOT / "build" / name)
    # The sanitizer looks for C++'s exception routines when it starts, before Python has loaded them.
    loading = {
        "LD_PRELOAD": f"{library(runtime)} {library('libstdc++.so')}",
        "PYTHONPATH": str(ROOT / "tests"),
    }
    os.execve(python, [python, *(arguments or default)], OPTIONS | dict(os.environ) | loading)


if __name__ == "__main__":
    main(*sys.argv[1:])
