"""The `pypto-pro` command.

Each command's module has an `add_parser(subparsers)`, which ends with `parser.set_defaults(handler=...)`.
The handler takes the parsed options and returns the exit status.
"""

from __future__ import annotations

import argparse
import sys
from collections.abc import Sequence
from typing import NoReturn

from pypto_pro._cli import cache, check, debug, explain, info, ir, profile, run, status, streams
from pypto_pro._text import printable

_EXIT_STATUS = (
    "exit status: the script's own; 3 if `check` found an error or saw no launch; 2 for wrong usage"
)


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        super().error(printable(message))


def _parser() -> argparse.ArgumentParser:
    parser = _Parser(
        prog="pypto-pro",
        description="Run, check and profile PyPTO Pro kernels on the CPU.",
        epilog=_EXIT_STATUS,
    )
    parser.add_argument("--version", action="version", version=f"pypto-pro-cpu {info.version()}")
    subparsers = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    for command in (run, check, profile, debug, explain, ir, info, cache):
        command.add_parser(subparsers)
    return parser


def _run(arguments: Sequence[str] | None) -> int:
    try:
        options = _parser().parse_args(arguments)
        return int(options.handler(options))
    finally:
        if not sys.stdout.closed:
            sys.stdout.flush()


def main(arguments: Sequence[str] | None = None) -> int:
    streams.prepare()
    try:
        return _run(arguments)
    except status.WrongUsage as mistake:
        status.complain(str(mistake))
        return status.WRONG_USAGE
    except KeyboardInterrupt:
        return status.INTERRUPTED
    except OSError as error:
        if status.discard_closed_pipes():
            return status.PIPE_CLOSED
        status.complain(str(error))
        status.discard_output(1)
        return status.FAILED
