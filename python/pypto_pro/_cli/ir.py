"""`pypto-pro ir`."""

from __future__ import annotations

import argparse
import contextlib
import os
import sys
from collections.abc import Iterator
from typing import Any

from pypto_pro import _core
from pypto_pro._cli import streams
from pypto_pro._cli.script import add_script_arguments, run_script
from pypto_pro._cli.status import complain
from pypto_pro._optimised import versions_of
from pypto_pro._text import printable_lines
from pypto_pro.runtime import _kernel


def _describe_versions(name: str, executable: _core.Executable, options: argparse.Namespace) -> Iterator[str]:
    for number, version in enumerate(versions_of(executable), 1):
        yield f"// {name}, part {number}"
        if options.remarks:
            yield from dict.fromkeys(map(str, version.remarks))
        if options.optimised and version.text:
            yield version.text
        yield ""


def _print_ir(options: argparse.Namespace) -> int:
    out = sys.stdout
    compiled: list[str] = []
    optimised: list[tuple[str, _core.Executable]] = []
    waits_for_passes = options.remarks or options.optimised

    def show(name: str, executable: _core.Executable) -> None:
        compiled.append(name)
        if options.kernel not in (None, name):
            return
        if waits_for_passes:
            optimised.append((name, executable))
        else:
            print(printable_lines(executable.text()), file=out, flush=True)

    if waits_for_passes:
        os.environ["PYPTO_PRO_ENGINE"] = "jit"
    _kernel.compile_hooks.append(show)
    with contextlib.redirect_stdout(streams.opened(2, sys.stderr)):
        status = run_script(options.script, options.args)
    for name, executable in optimised:
        for line in _describe_versions(name, executable, options):
            print(printable_lines(line), file=out)
    if not compiled:
        complain("no kernel was compiled; that happens at a kernel's first launch")
    elif options.kernel not in (None, *compiled):
        names = ", ".join(dict.fromkeys(compiled))
        complain(f"no kernel named {options.kernel} was compiled, only {names}")
    return status


def add_parser(subparsers: Any) -> None:
    parser = subparsers.add_parser(
        "ir",
        help="print the IR of the kernels that a script launches",
        description="Runs SCRIPT and prints the IR of each variant that it compiles. "
        "What the script prints goes to standard error.",
    )
    parser.add_argument("--kernel", metavar="NAME", help="only the kernel of this name")
    parser.add_argument(
        "--remarks", action="store_true", help="print what each pass did or declined, by line"
    )
    parser.add_argument("--optimised", action="store_true", help="print the IR after the last pass")
    add_script_arguments(parser)
    parser.set_defaults(handler=_print_ir)
