"""`pypto-pro profile` and `pypto-pro compare`."""

from __future__ import annotations

import argparse
import functools
import math
import os
import sys
from typing import Any

from pypto_pro import _files, _observers
from pypto_pro._cli import reports
from pypto_pro._cli.script import add_script_arguments, run_script
from pypto_pro._cli.status import CHECK_FAILED, FAILED, WrongUsage, complain
from pypto_pro._profile import formats
from pypto_pro._profile.comparison import Comparison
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


def _percent(text: str) -> float:
    try:
        percent = float(text.removesuffix("%"))
    except ValueError:
        percent = math.nan
    if not 0 <= percent < math.inf:
        raise argparse.ArgumentTypeError(f"expected a percentage of 0 or more, such as 5, not {text!r}")
    return percent


def _status_of(comparison: Comparison, fail_above: float | None) -> int:
    failures = [] if fail_above is None else comparison.failures(fail_above)
    for failure in failures:
        complain(f"--fail-above {fail_above:g}: {failure}")
    return CHECK_FAILED if failures else 0


def _profile(options: argparse.Namespace) -> int:
    from pypto_pro._profile import terminal

    reports.refuse_clashes([options.html, options.json, options.trace], [options.script, options.part.path])
    if options.fail_above is not None and options.baseline is None:
        raise WrongUsage("--fail-above needs a --baseline to compare with")
    process = os.getpid()
    with _observers.observing(Profiler(options.part, cold_l2=options.cold_l2)) as profiler:
        status = run_script(options.script, options.args)
    if os.getpid() != process:
        return status  # a child that the script has forked ends here
    profile = profiler.profile
    # An earlier file may be somebody's baseline.
    kept_because = "the script failed" if status else None if profile.launches else "no kernel was launched"
    savers = (
        (options.html, functools.partial(profile.save_html, baseline=options.baseline)),
        (options.json, profile.save_json),
        (options.trace, profile.save_trace),
    )
    saved = [reports.save(path, save, kept_because=kept_because) for path, save in savers]
    terminal.show(terminal.summary(profile), sys.stderr)
    if options.baseline is not None:
        comparison = profile.comparison(options.baseline)
        terminal.show(terminal.comparison(comparison), sys.stderr)
        status = status or _status_of(comparison, options.fail_above)
    return status or (0 if all(saved) else FAILED)


def _compare(options: argparse.Namespace) -> int:
    from pypto_pro._profile import terminal

    (before_path, before), (after_path, after) = options.before, options.after
    reports.refuse_clashes([options.json, options.html], [before_path, after_path])
    comparison = after.comparison(before)
    savers = (
        (options.json, lambda path: _files.write_text(path, formats.dumps(comparison.document()))),
        (options.html, functools.partial(after.save_html, baseline=before)),
    )
    saved = [reports.save(path, save, kept_because=None) for path, save in savers]
    takes_output = any(_files.is_same_file(path, "/dev/stdout") for path, _ in savers if path)
    terminal.show(terminal.comparison(comparison), sys.stderr if takes_output else sys.stdout)
    return _status_of(comparison, options.fail_above) or (0 if all(saved) else FAILED)


def _add_fail_above(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--fail-above",
        metavar="PERCENT",
        type=_percent,
        help="exit with 3 if a launch became more than that much slower, or faulted",
    )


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
    _add_fail_above(parser)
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
    for name in ("before", "after"):
        parser.add_argument(name, metavar=name.upper(), type=lambda path: (path, _saved_profile(path)))
    _add_fail_above(parser)
    parser.add_argument(
        "--json", metavar="FILE", type=reports.report_path, help="write the comparison as data"
    )
    parser.add_argument(
        "--html",
        metavar="FILE",
        type=reports.report_path,
        help="write the report of AFTER, with BEFORE laid over it",
    )
    parser.set_defaults(handler=_compare)
