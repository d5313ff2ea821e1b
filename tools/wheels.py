"""Builds the manylinux wheels into dist/, on x86-64 Linux. The compilers and Pythons come from conda-forge."""

from __future__ import annotations

import argparse
import os
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
FOLDER = ROOT / "build" / "wheels"
GCC, GLIBC_MINOR = 14, 28
# The name of each in conda-forge's packages.
PROCESSORS = {"x86_64": "linux-64", "aarch64": "linux-aarch64"}
# The last one's wheel uses the stable ABI, and so serves every later Python.
PYTHONS = ["3.10", "3.11", "3.12"]


def run(*command: str | Path, **settings: str) -> None:
    subprocess.run(command, check=True, env=os.environ | settings)


def conda_programs(name: str, *packages: str) -> Path:
    prefix = FOLDER / name
    if not (prefix / "bin").exists():
        run(
            "micromamba",
            "create",
            "-qy",
            "--prefix",
            prefix,
            "--override-channels",
            "-c",
            "conda-forge",
            *packages,
        )
    return prefix / "bin"


def python(version: str) -> Path:
    return conda_programs(f"python{version}", f"python={version}", "pip") / "python"


def backend() -> Path:
    """One copy for all Pythons, or it would clear the build folder, in which only the bindings differ."""
    folder = FOLDER / "backend"
    if not folder.exists():
        run(
            python(PYTHONS[0]),
            "-m",
            "pip",
            "install",
            "-q",
            f"--target={folder}",
            "scikit-build-core",
            "nanobind",
        )
    return folder


def build(processor: str, version: str, folder: Path) -> None:
    platform = PROCESSORS[processor]
    programs = conda_programs(
        f"gcc-{processor}", f"gxx_impl_{platform}={GCC}", f"sysroot_{platform}=2.{GLIBC_MINOR}"
    )
    settings = {
        "build-dir": FOLDER / processor,
        "cmake.define.CMAKE_SYSTEM_NAME": "Linux",
        "cmake.define.CMAKE_SYSTEM_PROCESSOR": processor,
        # The host's Python stands in for the target's: their headers differ in nothing that an extension reads.
        "cmake.define.CMAKE_CROSSCOMPILING_EMULATOR": "env",
    }
    run(
        *(
            python(version),
            "-m",
            "pip",
            "wheel",
            "-q",
            "--no-deps",
            "--no-build-isolation",
            f"--wheel-dir={folder}",
        ),
        *(f"--config-settings={name}={value}" for name, value in settings.items()),
        ROOT,
        CXX=str(programs / f"{processor}-conda-linux-gnu-g++"),
        # The systems of that age have too old a C++ library. Ours must not stand in for that of torch.
        LDFLAGS="-static-libstdc++ -Wl,--exclude-libs,ALL",
        PYTHONPATH=str(backend()),
        SETUPTOOLS_EXT_SUFFIX=f".cpython-{version.replace('.', '')}-{processor}-linux-gnu.so",
        _PYTHON_HOST_PLATFORM=f"linux_{processor}",
    )


def publish(wheel: Path, processor: str) -> None:
    """auditwheel tags it with the oldest glibc that would do. It then gets the tag that we promise."""
    run(sys.executable, "-m", "auditwheel", "repair", f"--wheel-dir={wheel.parent / 'tagged'}", wheel)
    (tagged,) = wheel.parent.glob("tagged/*.whl")
    if min(map(int, re.findall(r"manylinux_2_(\d+)", tagged.name))) > GLIBC_MINOR:
        sys.exit(f"error: {tagged.name} needs a newer system than manylinux_2_{GLIBC_MINOR}")
    (ROOT / "dist").mkdir(exist_ok=True)
    tag = f"--platform-tag=manylinux_2_{GLIBC_MINOR}_{processor}"
    run(sys.executable, "-m", "wheel", "tags", "--remove", tag, shutil.copy(tagged, ROOT / "dist"))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--processors", nargs="+", choices=PROCESSORS, default=[*PROCESSORS])
    parser.add_argument("--pythons", nargs="+", choices=PYTHONS, default=PYTHONS)
    options = parser.parse_args()
    if not shutil.which("micromamba"):
        sys.exit("error: this needs micromamba, which fetches compilers for an older glibc")
    for processor in options.processors:
        for version in options.pythons:
            with tempfile.TemporaryDirectory() as folder:
                build(processor, version, Path(folder))
                publish(next(Path(folder).glob("*.whl")), processor)


if __name__ == "__main__":
    main()
