"""Standard output and error, which a command shares with a script that may replace, close or detach them."""

from __future__ import annotations

import atexit
import contextlib
import ctypes
import io
import os
import sys
from collections.abc import Iterator
from typing import TextIO

from pypto_pro._cli import status

_DESCRIPTORS = {"stdout": 1, "stderr": 2}


def prepare() -> None:
    for name in _DESCRIPTORS:
        stream = getattr(sys, name)
        if stream is None:  # closed by the shell
            setattr(sys, name, open(os.devnull, "w", encoding="utf-8"))  # noqa: SIM115
        elif isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")


def opened(descriptor: int, like: TextIO) -> TextIO:
    """A stream whose fate affects no other."""
    return open(descriptor, "w", 1, like.encoding, "backslashreplace", closefd=False)


def _flush(stream: TextIO) -> bool:
    """False if it is closed, detached, or something else that cannot be flushed."""
    try:
        with contextlib.suppress(OSError):
            stream.flush()
    except (ValueError, AttributeError):
        return False
    return True


@contextlib.contextmanager
def lent() -> Iterator[None]:
    """Afterwards the streams work as before, until the script's exit handlers get back those that it chose."""
    ours = {name: getattr(sys, name) for name in _DESCRIPTORS}
    try:
        yield
    finally:
        # What the script printed comes before our report, which a reader that has gone must not prevent.
        status.discard_closed_pipes()
        for name, stream in ours.items():
            if (theirs := getattr(sys, name)) is not stream:
                _flush(theirs)
                # This also keeps it alive: a wrapper that is freed closes the buffer that it shares.
                atexit.register(setattr, sys, name, theirs)
            setattr(sys, name, stream if _flush(stream) else opened(_DESCRIPTORS[name], stream))


@contextlib.contextmanager
def output_to_stderr() -> Iterator[None]:
    """Also that of child processes and C libraries, which goes past `sys.stdout`."""
    ours = sys.stdout
    ours.flush()
    saved = os.dup(1)
    os.dup2(2, 1)
    try:
        with contextlib.redirect_stdout(opened(2, sys.stderr)):
            yield
    finally:
        _flush(ours)
        ctypes.CDLL(None).fflush(None)
        os.dup2(saved, 1)
        os.close(saved)
        status.discard_closed_pipes()
