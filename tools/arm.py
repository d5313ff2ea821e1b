"""Makes build/arm/venv, whose Python is Debian's for aarch64 under qemu, and installs the package in it.

Usage: arm.py SOURCE

The source is a wheel, or a folder, which the cross g++ builds. Only a missing compiler or emulator needs root.
"""

from __future__ import annotations

import os
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import tomli

ROOT = Path(__file__).resolve().parents[1]
FOLDER = ROOT / "build" / "arm"
SYSTEM = FOLDER / "system"
VENV = FOLDER / "venv"
PYTHON = VENV / "bin" / "python"
COMPILER, EMULATOR = "aarch64-linux-gnu-g++", "qemu-aarch64-static"
HOST_PACKAGES = {COMPILER: "g++-aarch64-linux-gnu", EMULATOR: "qemu-user-static"}
ARM_PACKAGES = ["python3", "libpython3-dev", "libstdc++6"]
# A core with no more than Armv8.2, as in many Ascend hosts. Newer ones also take far longer to emulate.
CPU = "neoverse-n1"


def run(*command: str | Path, **settings: str) -> None:
    subprocess.run(command, check=True, env=os.environ | settings)


def install_host_packages() -> None:
    missing = [package for program, package in HOST_PACKAGES.items() if not shutil.which(program)]
    if not shutil.which("apt-get") or (missing and os.geteuid() != 0):
        sys.exit(f"error: this needs Debian, and `sudo apt-get install {' '.join(HOST_PACKAGES.values())}`")
    if missing:
        run("apt-get", "update", "-qq")
        run(
            "apt-get",
            "install",
            "-yqq",
            "--no-install-recommends",
            *missing,
            DEBIAN_FRONTEND="noninteractive",
        )


def unpack_arm_system() -> None:
    """With package lists of its own, so that the host's stay as they are."""
    state = FOLDER / "apt"
    for folder in ("lists", "archives"):
        (state / folder / "partial").mkdir(parents=True, exist_ok=True)
    (state / "status").touch()
    options = {
        "APT::Architecture": "arm64",
        "APT::Architectures::": "arm64",
        "Dir::Cache": state,
        "Dir::State": state,
        "Dir::State::status": state / "status",
    }
    apt = ["apt-get", "-yqq", *(f"-o{name}={value}" for name, value in options.items())]
    # Another source may have nothing for Arm; the next command says if that matters.
    subprocess.run([*apt, "update"], check=False)
    run(*apt, "install", "--download-only", "--no-install-recommends", *ARM_PACKAGES)
    for package in state.glob("archives/*.deb"):
        run("dpkg-deb", "--extract", package, state / "unpacked")
    (state / "unpacked").rename(SYSTEM)


def make_venv() -> None:
    """Its `python` is a script, so that child processes are emulated too without any setting of the kernel."""
    real = (SYSTEM / "usr/bin/python3").resolve()
    PYTHON.parent.mkdir(parents=True, exist_ok=True)
    (VENV / "pyvenv.cfg").write_text(f"home = {real.parent}\ninclude-system-site-packages = false\n")
    command = shlex.join([EMULATOR, "-cpu", CPU, "-L", str(SYSTEM), "-0", str(PYTHON), str(real)])
    PYTHON.write_text(f'#!/bin/sh\nexec {command} "$@"\n')
    PYTHON.chmod(0o755)
    (VENV / "lib" / real.name / "site-packages").mkdir(parents=True, exist_ok=True)


def install_dependencies() -> None:
    """The host's pip is many times as fast."""
    (site,) = VENV.glob("lib/*/site-packages")
    # Debian 12 has glibc 2.36.
    platforms = [f"--platform=manylinux_2_{minor}_aarch64" for minor in range(17, 37)]
    target = [f"--target={site}", f"--python-version={site.parent.name.removeprefix('python')}", *platforms]
    pip = [sys.executable, "-m", "pip", "install", "-q", "--only-binary=:all:", "--upgrade"]
    run(*pip, *target, "--platform=manylinux2014_aarch64", "pip", *requirements())


def requirements() -> list[str]:

    table = tomli.loads((ROOT / "pyproject.toml").read_text())
    project = table["project"]
    return [
        *table["build-system"]["requires"],
        *project["dependencies"],
        *project["optional-dependencies"]["test-base"],
    ]


def install_package(source: str) -> None:
    pip: list[str | Path] = [
        PYTHON,
        "-m",
        "pip",
        "install",
        "-q",
        "--no-deps",
        "--no-index",
        "--no-compile",
        "--force-reinstall",
    ]
    settings = {
        "build-dir": FOLDER / "core",
        "cmake.define.CMAKE_SYSTEM_NAME": "Linux",
        "cmake.define.CMAKE_SYSTEM_PROCESSOR": "aarch64",
        "cmake.define.CMAKE_CROSSCOMPILING_EMULATOR": "env",
    }
    configured = [f"--config-settings={name}={value}" for name, value in settings.items()]
    # Debian's pyconfig.h includes that of the architecture.
    flags = shlex.join(["-idirafter", str(SYSTEM / "usr/include")])
    run(*pip, "--no-build-isolation", *configured, source, CXX=COMPILER, CXXFLAGS=flags)


def main(source: str) -> None:
    install_host_packages()
    if not SYSTEM.exists():
        unpack_arm_system()
    ready = VENV / ".ready"
    if not ready.exists() or ready.stat().st_mtime < (ROOT / "pyproject.toml").stat().st_mtime:
        make_venv()
        install_dependencies()
        ready.touch()
    install_package(source)


if __name__ == "__main__":
    main(*sys.argv[1:])
