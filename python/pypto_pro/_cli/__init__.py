"""The `pypto-pro` command.

Each module of this package that has an `add_parser(subparsers)` is a sub-command. It ends that function with
`parser.set_defaults(handler=...)`; the handler takes the parsed options and returns the exit status.
"""

from __future__ import annotations

import argparse
import importlib
import pkgutil
from collections.abc import Sequence

from pypto_pro._cli.info import version

_EXIT_STATUS = "exit status: the script's own; 3 if `check` found an error; 2 for wrong usage"


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="pypto-pro",
        description="Run, check and profile PyPTO Pro kernels on the CPU.",
        epilog=_EXIT_STATUS,
    )
    parser.add_argument("--version", action="version", version=f"pypto-pro-cpu {version()}")
    subparsers = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    for found in sorted(pkgutil.iter_modules(__path__), key=lambda found: found.name != "run"):
        module = importlib.import_module(f"{__name__}.{found.name}")
        if hasattr(module, "add_parser"):
            module.add_parser(subparsers)
    return parser


def main(arguments: Sequence[str] | None = None) -> int:
    options = _parser().parse_args(arguments)
    return int(options.handler(options))
