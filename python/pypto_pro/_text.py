"""Pieces of text that the checker, the profiler and the debugger all print."""

from __future__ import annotations

import contextlib
import os


def printable(text: str) -> str:
    """One line, with escapes in place of the control characters that could steer a terminal."""
    return "".join(letter if letter.isprintable() else ascii(letter)[1:-1] for letter in text.expandtabs(1))


def short_path(file: str) -> str:
    """Relative, if it lies under the working directory."""
    with contextlib.suppress(OSError):
        return file.removeprefix(os.getcwd() + os.sep)
    return file


def counted(count: int, noun: str, plural: str = "") -> str:
    return f"{count} {noun if count == 1 else plural or noun + 's'}"
