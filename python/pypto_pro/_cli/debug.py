"""`pypto-pro debug`."""

from __future__ import annotations

import argparse
import os
from typing import Any

from pypto_pro._cli.script import add_schedule_option, add_script_arguments, run_script, scheduled


def _debug(options: argparse.Namespace) -> int:
    from pypto_pro._debug.console import Console
    from pypto_pro._debug.session import Session

    session = Session(os.path.abspath(options.script))
    with session.attached(Console(session, options.commands).interact), scheduled(options.schedule):
        return run_script(options.script, options.args)


def add_parser(subparsers: Any) -> None:
    parser = subparsers.add_parser(
        "debug",
        help="stop a script's kernels and look inside",
        description="Runs SCRIPT and stops at the first statement of its first kernel. Type `help` there.",
    )
    parser.add_argument(
        "-c",
        "--command",
        dest="commands",
        metavar="COMMAND",
        action="append",
        default=[],
        help="run it as if typed; may be repeated",
    )
    add_schedule_option(parser)
    add_script_arguments(parser)
    parser.set_defaults(handler=_debug)
