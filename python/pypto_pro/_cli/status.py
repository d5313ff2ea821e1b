"""How a command ends when something is wrong."""

from __future__ import annotations

import sys

FAILED = 1
WRONG_USAGE = 2
FOUND_AN_ERROR = 3


def complain(message: str) -> None:
    print(f"pypto-pro: {message}", file=sys.stderr)
