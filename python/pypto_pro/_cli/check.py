"""`pypto-pro check`."""

from __future__ import annotations

import argparse
import contextlib
import sys
from typing import Any

from pypto_pro import _observers
from pypto_pro._cli.info import version
from pypto_pro._cli.script import add_schedule_option, add_script_arguments, run_script, scheduled
from pypto_pro._cli.status import FOUND_AN_ERROR, WRONG_USAGE, complain


def _check(options: argparse.Namespace) -> int:
    from rich.console import Console

    from pypto_pro._check import formats, terminal

    with contextlib.ExitStack() as stack:
        out = sys.stdout
        if options.output is not None:
            try:
                out = stack.enter_context(open(options.output, "w", encoding="utf-8"))
            except OSError as error:
                complain(f"cannot write {options.output!r}: {error.strerror}")
                return WRONG_USAGE
        elif options.format != "text":
            stack.enter_context(contextlib.redirect_stdout(sys.stderr))
        console = Console(file=sys.stderr)
        checker = terminal.CheckerWithProgress(console, notes=options.notes, numerics=options.numerics)
        with _observers.observing(checker), scheduled(options.schedule):
            status = run_script(options.script, options.args)
        checker.hide_bar()
        report = checker.report
        with contextlib.suppress(ValueError, OSError):
            sys.stdout.flush()

        if options.format != "text":
            print(
                (formats.to_json if options.format == "json" else formats.to_sarif)(report, version()),
                file=out,
            )
        elif options.output is not None:
            terminal.print_findings(report, Console(file=out))
        terminal.print_findings(report, console)
        terminal.print_summary(report, console)
    return FOUND_AN_ERROR if report.errors else status


def add_parser(subparsers: Any) -> None:
    parser = subparsers.add_parser(
        "check",
        help="find races, stray accesses and undefined data",
        description="Runs SCRIPT, checks each of its launches, and reports on standard error. The exit status "
        "is 3 if there is an error. `# pypto-pro: ignore[CODE]` on a line silences a finding.",
    )
    parser.add_argument("--notes", action="store_true", help="also show notes on portability and style")
    parser.add_argument(
        "--numerics", action="store_true", help="also trace NaN and infinity, and find unwritten outputs"
    )
    add_schedule_option(parser)
    parser.add_argument(
        "--format",
        choices=("text", "json", "sarif"),
        default="text",
        help="json and sarif go to standard output, and what the script prints to standard error",
    )
    parser.add_argument("-o", "--output", metavar="FILE", help="write the report in that format to FILE")
    add_script_arguments(parser)
    parser.set_defaults(handler=_check)
