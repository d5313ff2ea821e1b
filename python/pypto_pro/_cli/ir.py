"""`pypto-pro ir`."""

from __future__ import annotations

import argparse
import contextlib
import sys
from typing import Any

from pypto_pro import _core
from pypto_pro._cli.script import add_script_arguments, run_script
from pypto_pro._cli.status import complain
from pypto_pro._text import printable_lines
from pypto_pro.runtime import _kernel


def _print_ir(options: argparse.Namespace) -> int:
    out = sys.stdout
    compiled: list[str] = []

    def show(name: str, executable: _core.Executable) -> None:
        compiled.append(name)
        if options.kernel in (None, name):
            print(printable_lines(executable.text()), file=out, flush=True)

    _kernel.compile_hooks.append(show)
    with contextlib.redirect_stdout(sys.stderr):
        status = run_script(options.script, options.args)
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
    add_script_arguments(parser)
    parser.set_defaults(handler=_print_ir)
