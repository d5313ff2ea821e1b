"""`pypto-pro check`."""

from __future__ import annotations

import argparse
import contextlib
import io
import os
import sys
from typing import Any

from pypto_pro import _files
from pypto_pro._check.report import Verdict
from pypto_pro._cli import reports, script, streams
from pypto_pro._cli.info import version
from pypto_pro._cli.status import CHECK_FAILED, FAILED, WrongUsage


def _formatted(verdict: Verdict, form: str) -> str:
    from rich.console import Console

    from pypto_pro._check import formats, sarif, terminal

    if form != "text":
        return (formats.to_json if form == "json" else sarif.to_sarif)(verdict, version()) + "\n"
    text = io.StringIO()
    console = Console(file=text, color_system=None)
    terminal.print_findings(verdict.report, console)
    terminal.print_summary(verdict, console)
    return text.getvalue()


def _check(options: argparse.Namespace) -> int:
    from rich.console import Console

    from pypto_pro._check import terminal

    reports.refuse_clashes([options.output], [options.script])
    folder = os.getcwd()
    takes_stdout = options.output is None and options.format != "text"
    if options.diff and takes_stdout:
        raise WrongUsage(f"--diff and --format {options.format} both need standard output; add -o FILE")
    if options.fix or options.diff:
        from pypto_pro._cli import fix

        fix.cure(options)
    checker = terminal.CheckerWithProgress(
        Console(file=streams.opened(2, sys.stderr)), notes=options.notes, numerics=options.numerics
    )
    with (
        streams.output_to_stderr() if takes_stdout or options.diff else contextlib.nullcontext(),
        checker.attached() as report,
        script.scheduled(options.schedule),
    ):
        status = script.run_script(options.script, options.args)
        if not checker.keeps_report:
            return status  # a child that the script has forked ends here
        script.wait_for_children()
    checker.hide_bar()
    verdict = Verdict(report, status, options.strict, folder)
    is_saved = reports.save(
        options.output,
        lambda path: _files.write_text(path, _formatted(verdict, options.format)),
        kept_because="the script failed before anything was found"
        if status and not report.findings
        else None,
    )
    if takes_stdout:
        sys.stdout.write(_formatted(verdict, options.format))
    console = Console(file=sys.stderr)
    terminal.print_findings(report, console)
    terminal.print_summary(verdict, console)
    terminal.print_reach(checker.reach, console, has_notes=options.notes)
    if verdict.has_failures or not (status or report.launches):
        return CHECK_FAILED
    return status or (0 if is_saved else FAILED)


def add_parser(subparsers: Any) -> None:
    parser = subparsers.add_parser(
        "check",
        help="find races, stray accesses and undefined data",
        description="Runs SCRIPT, checks each of its launches, and reports on standard error. The exit status "
        "is 3 if there is an error, or if nothing was launched. "
        "`# pypto-pro: ignore[CODE]` on a line silences a finding.",
    )
    parser.add_argument("--strict", action="store_true", help="warnings fail too")
    parser.add_argument(
        "--notes", action="store_true", help="also show notes on portability, style and what was not reached"
    )
    parser.add_argument(
        "--numerics", action="store_true", help="also trace NaN and infinity, and find unwritten outputs"
    )
    curing = parser.add_mutually_exclusive_group()
    curing.add_argument(
        "--fix",
        action="store_true",
        help="first put the synchronisation that cures races into the source; runs SCRIPT more than once",
    )
    curing.add_argument("--diff", action="store_true", help="as --fix, but only print the patch")
    script.add_schedule_option(parser)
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
    script.add_script_arguments(parser)
    parser.set_defaults(handler=_check)
