"""`pypto-pro check --fix` and `--diff`, up to the last check."""

from __future__ import annotations

import argparse
import os
import sys

from pypto_pro import _files
from pypto_pro._cli.status import complain
from pypto_pro._fix.search import Search
from pypto_pro._fix.sources import Source
from pypto_pro._text import counted


def _shown(path: str) -> str:
    relative = os.path.relpath(path)
    return path if relative.startswith(os.pardir) else relative


def _write(path: str, source: Source) -> None:
    try:
        if Source.read(path).original != source.original:
            return complain(f"not changed: {_shown(path)} was edited meanwhile")
        _files.replace(path, source.content)
    except OSError as error:
        return complain(f"not changed: {_shown(path)}: {error.strerror}")
    complain(f"added {counted(source.added, 'line')} to {_shown(path)}")


def cure(options: argparse.Namespace) -> None:
    complain(
        f"--{'fix' if options.fix else 'diff'} runs the script more than once, and shows only the last run"
    )
    search = Search(options.script, options.args, options.schedule)
    for path, source in sorted(search.best.sources.items()):
        if options.fix:
            _write(path, source)
        else:
            sys.stdout.buffer.write(source.patch(_shown(path)))
            sys.stdout.buffer.flush()
    for race, finding in search.best.races.items():
        places = " and ".join(f"{_shown(file)}:{line}" for file, line in sorted(race))
        complain(f"not cured: the {finding.code} at {places}: {search.why_left(race)}")
    if search.best.cures:
        complain("the cures are for the shapes that ran; check others too")
    elif not search.best.races:
        complain("found no race to cure in the script's own process")
