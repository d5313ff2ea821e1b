"""`pypto-pro check`."""

from __future__ import annotations

import argparse
import contextlib
import io
import sys
from typing import Any

from pypto_pro import _files, _observers
from pypto_pro._check.report import Report
from pypto_pro._cli import reports
from pypto_pro._cli.info import version
from pypto_pro._cli.script import add_schedule_option, add_script_arguments, run_script, scheduled
from pypto_pro._cli.status import FAILED, FOUND_AN_ERROR


def _formatted(report: Report, form: str) -> str:
    from rich.console import Console

    from pypto_pro._check import formats, terminal

    if form != "text":
        return (formats.to_json if form == "json" else formats.to_sarif)(report, version()) + "\n"
    text = io.StringIO()
    terminal.print_findings(report, Console(file=text, color_system=None))
    return text.getvalue()


def _check(options: argparse.Namespace) -> int:
    from rich.console import Console

    from pypto_pro._check import terminal

    reports.refuse_clashes([options.output], [options.script])
    out = sys.stdout
    takes_stdout = options.output is None and options.format != "text"
    console = Console(file=sys.stderr)
    checker = terminal.CheckerWithProgress(console, notes=options.notes, numerics=options.numerics)
    with (
        contextlib.redirect_stdout(sys.stderr) if takes_stdout else contextlib.nullcontext(),
        _observers.observing(checker),
        scheduled(options.schedule),
    ):
        status = run_script(options.script, options.args)
    checker.hide_bar()
    report = checker.report
    is_saved = reports.save(
        options.output,
        lambda path: _files.write_text(path, _formatted(report, options.format)),
        kept_because="the script failed before anything was found"
        if status and not report.findings
        else None,
    )
    if takes_stdout:
        out.write(_formatted(report, options.format))
    terminal.print_findings(report, console)
    terminal.print_summary(report, console)
    return FOUND_AN_ERROR if report.errors else status or (0 if is_saved else FAILED)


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
    parser.add_argument(
        "-o",
        "--output",
        metavar="FILE",
        type=reports.report_path,
        help="write the report in that format to FILE",
    )
    add_script_arguments(parser)
    parser.set_defaults(handler=_check)
