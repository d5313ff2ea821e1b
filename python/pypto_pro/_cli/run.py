"""`pypto-pro run`."""

from __future__ import annotations

from typing import Any

from pypto_pro._cli.script import add_script_arguments, run_script


def add_parser(subparsers: Any) -> None:
    parser = subparsers.add_parser(
        "run",
        help="run a script written for the chip",
        description="Runs SCRIPT as Python would, with stand-ins for the npu device, torch_npu and pypto.",
    )
    add_script_arguments(parser)
    parser.set_defaults(handler=lambda options: run_script(options.script, options.args))
