"""`pypto-pro run`."""

from __future__ import annotations

import argparse
from typing import Any

from pypto_pro._cli.script import add_schedule_option, add_script_arguments, run_script, scheduled


def _run(options: argparse.Namespace) -> int:
    with scheduled(options.schedule):
        return run_script(options.script, options.args)


def add_parser(subparsers: Any) -> None:
    parser = subparsers.add_parser(
        "run",
        help="run a script written for the chip",
        description="Runs SCRIPT as Python would, with stand-ins for the npu device, torch_npu and pypto.",
    )
    add_schedule_option(parser)
    add_script_arguments(parser)
    parser.set_defaults(handler=_run)
