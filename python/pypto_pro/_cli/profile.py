"""`pypto-pro profile` and `pypto-pro compare`."""

from __future__ import annotations

import argparse
import os
import sys
from typing import Any

from pypto_pro import _observers
from pypto_pro._cli import reports
from pypto_pro._cli.script import add_script_arguments, run_script
from pypto_pro._cli.status import FAILED
from pypto_pro._profile.part import DEFAULT, Part, PartError, built_in, load_part
from pypto_pro._profile.profile import Profile, Profiler


def _part(name: str) -> Part:
    try:
        return load_part(name)
    except PartError as error:
        raise argparse.ArgumentTypeError(str(error)) from None


def _saved_profile(path: str) -> Profile:
    try:
        return Profile.load(path)
    except OSError as error:
        raise argparse.ArgumentTypeError(f"cannot read {path!r}: {error.strerror}") from None
    except ValueError as error:
        raise argparse.ArgumentTypeError(str(error)) from None


def _profile(options: argparse.Namespace) -> int:
    from pypto_pro._profile import terminal

    reports.refuse_clashes([options.html, options.json, options.trace], [options.script, options.part.path])
    process = os.getpid()
    with _observers.observing(Profiler(options.part, cold_l2=options.cold_l2)) as profiler:
        status = run_script(options.script, options.args)
    if os.getpid() != process:
        return status  # a child that the script has forked ends here
    profile = profiler.profile
    # An earlier file may be somebody's baseline.
    kept_because = "the script failed" if status else None if profile.launches else "no kernel was launched"
    savers = (
        (options.html, profile.save_html),
        (options.json, profile.save_json),
        (options.trace, profile.save_trace),
    )
    saved = [reports.save(path, save, kept_because=kept_because) for path, save in savers]
    terminal.show(terminal.summary(profile), sys.stderr)
    if options.baseline is not None:
        terminal.show(terminal.comparison(options.baseline, profile), sys.stderr)
    return status or (0 if all(saved) else FAILED)


def _compare(options: argparse.Namespace) -> int:
    from pypto_pro._profile import terminal

    terminal.show(terminal.comparison(options.before, options.after), sys.stdout)
    return 0


def add_parser(subparsers: Any) -> None:
    parser = subparsers.add_parser(
        "profile",
        help="count what a script's kernels do, and estimate their time on the chip",
        description="Runs SCRIPT and then summarises its launches on standard error.",
    )
    parser.add_argument(
        "--html", metavar="FILE", type=reports.report_path, help="write a self-contained report"
    )
    parser.add_argument("--json", metavar="FILE", type=reports.report_path, help="write the whole profile")
    parser.add_argument(
        "--trace", metavar="FILE", type=reports.report_path, help="write a Chrome trace, for Perfetto"
    )
    parser.add_argument(
        "--baseline", metavar="FILE", type=_saved_profile, help="compare with an earlier --json"
    )
    parser.add_argument(
        "--part",
        type=_part,
        default=DEFAULT,
        help=f"{', '.join(built_in())} or a data file (default: {DEFAULT})",
    )
    parser.add_argument("--cold-l2", action="store_true", help="empty L2 before each launch")
    add_script_arguments(parser)
    parser.set_defaults(handler=_profile)

    parser = subparsers.add_parser(
        "compare",
        help="compare two profiles",
        description="Compares two files from `pypto-pro profile --json`.",
    )
    parser.add_argument("before", metavar="BEFORE", type=_saved_profile)
    parser.add_argument("after", metavar="AFTER", type=_saved_profile)
    parser.set_defaults(handler=_compare)
