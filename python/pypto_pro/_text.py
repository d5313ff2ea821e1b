"""Pieces of text that the checker, the profiler and the debugger all print."""

from __future__ import annotations

import contextlib
import os
import unicodedata

# Controls, invisible formatting such as direction overrides, lone surrogates, and line and paragraph separators.
_ESCAPED_CATEGORIES = ("Cc", "Cf", "Cs", "Zl", "Zp")
_JOINERS = "\u200c\u200d"  # formatting that Persian, Indic scripts and emoji need


def _escaped(text: str, spared: str) -> str:
    if text.isprintable():
        return text
    return "".join(
        ascii(letter)[1:-1]
        if unicodedata.category(letter) in _ESCAPED_CATEGORIES and letter not in spared
        else letter
        for letter in text
    )


def printable(text: str) -> str:
    """One line, with escapes in place of the control characters that could steer a terminal."""
    return _escaped(text.expandtabs(1), _JOINERS)


def printable_lines(text: str) -> str:
    """As `printable`, but line feeds and tabs stay."""
    return _escaped(text, _JOINERS + "\n\t")


def short_path(file: str) -> str:
    """Relative, if it lies under the working directory."""
    with contextlib.suppress(OSError):
        return file.removeprefix(os.getcwd() + os.sep)
    return file


def counted(count: int, noun: str, plural: str = "") -> str:
    return f"{count} {noun if count == 1 else plural or noun + 's'}"
