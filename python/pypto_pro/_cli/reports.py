"""The options that name a file to write."""

from __future__ import annotations

import argparse
import os
from collections.abc import Callable, Iterable

from pypto_pro import _files
from pypto_pro._cli.status import WrongUsage, complain


def report_path(path: str) -> str:
    """Checked before the script runs, and absolute in case the script changes directory."""
    try:
        _files.check_writable(path)
    except OSError as error:
        raise argparse.ArgumentTypeError(f"cannot write {path!r}: {error.strerror}") from None
    return os.path.abspath(path)


def refuse_clashes(reports: Iterable[str | None], inputs: Iterable[_files.StrPath]) -> None:
    taken = list(inputs)
    for path in filter(None, reports):
        if not _files.is_stream(path) and any(_files.is_same_file(path, other) for other in taken):
            raise WrongUsage(
                f"cannot write {path!r}: this command also reads it, or writes another report to it"
            )
        taken.append(path)


def save(path: str | None, write: Callable[[str], None], *, kept_because: str | None) -> bool:
    """False if writing failed. With `kept_because`, a file that holds something already is left alone."""
    if path is None:
        return True
    if kept_because and _files.has_content(path):
        complain(f"{path!r} is left as it was, because {kept_because}")
        return True
    try:
        write(path)
    except OSError as error:
        complain(f"cannot write {path!r}: {error.strerror}")
        return False
    return True
