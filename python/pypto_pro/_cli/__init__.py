"""The `pypto-pro` command.

Each command's module has an `add_parser(subparsers)`, which ends with `parser.set_defaults(handler=...)`.
The handler takes the parsed options and returns the exit status.
"""

from __future__ import annotations

import argparse
from collections.abc import Sequence

from pypto_pro._cli import cache, check, debug, explain, info, ir, profile, run

_EXIT_STATUS = "exit status: the script's own; 3 if `check` found an error; 2 for wrong usage"


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="pypto-pro",
        description="Run, check and profile PyPTO Pro kernels on the CPU.",
        epilog=_EXIT_STATUS,
    )
    parser.add_argument("--version", action="version", version=f"pypto-pro-cpu {info.version()}")
    subparsers = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    for command in (run, check, profile, debug, explain, ir, info, cache):
        command.add_parser(subparsers)
    return parser


def main(arguments: Sequence[str] | None = None) -> int:
    options = _parser().parse_args(arguments)
    return int(options.handler(options))
