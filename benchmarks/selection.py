"""The options that choose workloads. It imports no library, since those read their thread counts on loading."""

from __future__ import annotations

import argparse

SIZES = ("small", "usual", "large")
"""Cache-resident, the size that the targets are stated for, and ten times that."""

GROUPS = ("Cube", "Register", "SIMT", "Tile", "Model", "Held out", "Spelling")
ON_REQUEST = ("Held out", "Spelling")
"""Nobody may tune against the first, and the second has no peers."""


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "filters", nargs="*", help="run the workloads whose group or name contains one of these"
    )
    parser.add_argument(
        "--group",
        nargs="+",
        default=[],
        choices=GROUPS,
        help=f"by default all but {' and '.join(ON_REQUEST)}",
    )
    parser.add_argument("--size", nargs="+", default=["usual"], choices=SIZES)
