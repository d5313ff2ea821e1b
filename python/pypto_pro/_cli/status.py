"""How a command ends when something is wrong."""

from __future__ import annotations

import contextlib
import os
import select
import signal
import sys

from pypto_pro._text import printable

FAILED = 1
WRONG_USAGE = 2
CHECK_FAILED = 3
INTERRUPTED = 128 + signal.SIGINT
PIPE_CLOSED = 128 + signal.SIGPIPE


class WrongUsage(Exception):
    """Ends the command with one line."""


def complain(message: str) -> None:
    with contextlib.suppress(OSError):
        print(f"pypto-pro: {printable(message)}", file=sys.stderr)


def discard_output(descriptor: int) -> None:
    """So that later writes succeed, among them Python's own flush at exit."""
    with open(os.devnull, "wb") as nowhere:
        os.dup2(nowhere.fileno(), descriptor)


def discard_closed_pipes() -> bool:
    """Whether standard output or error led to a pipe whose reader has gone, as `head` does."""
    streams = select.poll()
    for descriptor in (1, 2):
        streams.register(descriptor, select.POLLOUT)
    closed = [
        descriptor for descriptor, events in streams.poll(0) if events & (select.POLLERR | select.POLLHUP)
    ]
    for descriptor in closed:
        discard_output(descriptor)
    return bool(closed)
