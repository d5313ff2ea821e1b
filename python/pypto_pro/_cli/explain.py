"""`pypto-pro explain`."""

from __future__ import annotations

import argparse
import difflib
from typing import Any

from pypto_pro._cli.status import WRONG_USAGE, complain


def _explain(options: argparse.Namespace) -> int:
    from rich.console import Console
    from rich.syntax import Syntax

    from pypto_pro._check.codes import CODES, explanation

    if options.code is None:
        width = max(map(len, CODES)) + 2
        print("\n".join(f"{code:<{width}}{summary}" for code, summary in CODES.items()))
        return 0
    code = options.code.lower().replace("_", "-")
    if code not in CODES:
        nearest = [known for known in CODES if code in known] or difflib.get_close_matches(
            code, CODES, cutoff=0
        )
        complain(f"no finding has the code {options.code!r}; the nearest are {', '.join(nearest)}")
        return WRONG_USAGE
    explained = explanation(code)
    console = Console(markup=False, highlight=False, soft_wrap=True)
    console.print(f"{code}: {explained.text}")
    for title, script in (("Wrong:", explained.wrong), ("Cured:", explained.cured)):
        console.print(f"\n{title}\n", style="bold")
        console.print(Syntax(script, "python", theme="ansi_dark").highlight(script), end="")
    return 0


def add_parser(subparsers: Any) -> None:
    parser = subparsers.add_parser(
        "explain", help="explain a finding's code, with a wrong and a cured example"
    )
    parser.add_argument("code", metavar="CODE", nargs="?", help="without one, all codes are listed")
    parser.set_defaults(handler=_explain)
