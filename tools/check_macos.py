"""Has clang read the C++ as for macOS on Arm, with libc++ and the system's headers. Nothing is linked or run.

Usage: check_macos.py CLANG

There `int64_t` is `long long`, and Linux's own calls are missing. The headers come from the package ziglang.
"""

import json
import os
import subprocess
import sys
import sysconfig
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import nanobind
import ziglang

ROOT = Path(__file__).resolve().parents[1]
FOLDER = ROOT / "build" / "macos"


def sources() -> list[str]:
    """A folder to a file, as in a user's build."""
    settings = ["-DCMAKE_UNITY_BUILD=ON", "-DPYPTO_ISAS=baseline", f"-DPython_EXECUTABLE={sys.executable}"]
    subprocess.run(
        ["cmake", "-S", ROOT, "-B", FOLDER, "-G", "Ninja", *settings], check=True, stdout=subprocess.DEVNULL
    )
    files = [entry["file"] for entry in json.loads((FOLDER / "compile_commands.json").read_text())]
    return [file for file in files if "cmake_pch" not in file and "nanobind" not in file]


def compiler(clang: str) -> list[str]:
    resources = Path(subprocess.check_output([clang, "-print-resource-dir"], text=True).strip())
    folders = [
        resources.parents[2] / "include/c++/v1",
        resources / "include",
        Path(ziglang.__file__).parent / "lib/libc/include/any-macos-any",
        nanobind.include_dir(),
        sysconfig.get_path("include"),
    ]
    target = ["--target=arm64-apple-macos13.3", "-nostdinc", *(f"-isystem{folder}" for folder in folders)]
    return [clang, "-std=c++20", "-w", *target, f"-I{ROOT / 'src'}"]


def main(clang: str) -> int:
    files, command, header = sources(), compiler(clang), str(FOLDER / "common.pch")
    common = str(FOLDER / "CMakeFiles/core.dir/cmake_pch.hxx")
    subprocess.run(
        [*command, "-xc++-header", "-fpch-instantiate-templates", common, "-o", header], check=True
    )

    def fails(file: str) -> bool:
        return subprocess.call([*command, "-fsyntax-only", "-include-pch", header, file]) != 0

    with ThreadPoolExecutor(int(os.environ.get("CMAKE_BUILD_PARALLEL_LEVEL", 1))) as pool:
        failures = sum(pool.map(fails, files))
    print(f"{len(files) - failures} of {len(files)} files compile for macOS")
    return failures != 0


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
