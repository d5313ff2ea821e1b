"""`pypto-pro info`."""

from __future__ import annotations

import argparse
import importlib.metadata
import platform
from collections.abc import Callable
from typing import Any

from pypto_pro import _core
from pypto_pro._cli import cache
from pypto_pro._cli.status import WRONG_USAGE
from pypto_pro._npu import import_hook
from pypto_pro.runtime.platform import get_platform_info


def version(distribution: str = "pypto-pro-cpu") -> str:
    try:
        return importlib.metadata.version(distribution)
    except importlib.metadata.PackageNotFoundError:
        return "(not installed)"


def _part() -> str:
    part = get_platform_info()
    return f"Ascend 950 ({part.arch}), {part.cube_core_num} Cube and {part.vector_core_num} Vector cores"


def _print_info(options: argparse.Namespace) -> int:
    facts: dict[str, Callable[[], object]] = {
        "pypto-pro-cpu": version,
        "Python": lambda: f"{platform.python_version()} on {platform.system()} {platform.machine()}",
        "llvmlite": lambda: version("llvmlite"),
        "NumPy": lambda: version("numpy"),
        "torch": lambda: version("torch"),
        "torch_npu": lambda: (
            "a real one is installed" if import_hook.is_real("torch_npu") else "the stand-in"
        ),
        "simulated part": _part,
        "instruction set": lambda: f"{_core.active_isa()} (usable: {', '.join(_core.usable_isas())})",
        "threads": _core.host_threads,
        "engine": _core.engine_name,
        "cache": cache.describe,
    }
    status = 0
    for name, fact in facts.items():
        try:
            value = fact()
        except ValueError as bad_setting:
            value, status = f"error: {bad_setting}", WRONG_USAGE
        print(f"{name:<17}{value}")
    return status


def add_parser(subparsers: Any) -> None:
    parser = subparsers.add_parser("info", help="show versions and the settings in effect")
    parser.set_defaults(handler=_print_info)
