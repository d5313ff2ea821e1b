"""`pypto-pro cache`."""

from __future__ import annotations

import argparse
from typing import Any

from pypto_pro._cli.status import FAILED, WRONG_USAGE, complain
from pypto_pro._jit import cache
from pypto_pro._text import counted, printable


def describe() -> str:
    sizes = cache.entry_sizes()
    usage = f"{sum(sizes) / 2**20:.1f} of {cache.size_limit() / 2**20:g} MB"
    unused = "; not used, because other users can write to it" * cache.is_exposed()
    return printable(f"{cache.directory()} ({counted(len(sizes), 'entry', 'entries')}, {usage}{unused})")


def _manage(options: argparse.Namespace) -> int:
    if options.action == "clear":
        cache.shrink(0)
    try:
        print(printable(str(cache.directory())) if options.action == "path" else describe())
    except ValueError as bad_setting:
        complain(str(bad_setting))
        return WRONG_USAGE
    if options.action == "clear" and cache.entry_sizes():
        complain("some entries could not be removed")
        return FAILED
    return 0


def add_parser(subparsers: Any) -> None:
    parser = subparsers.add_parser(
        "cache",
        help="show or clear the disk cache of machine code",
        description="PYPTO_PRO_CACHE_DIR moves the cache, and PYPTO_PRO_CACHE_MB limits its size.",
    )
    parser.add_argument("action", nargs="?", choices=("show", "path", "clear"), default="show")
    parser.set_defaults(handler=_manage)
