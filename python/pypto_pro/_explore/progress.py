"""A bar on the terminal, for a search that takes long."""

from __future__ import annotations

import sys
import time
from typing import TYPE_CHECKING

from pypto_pro._text import printable

if TYPE_CHECKING:
    from rich.progress import Progress

_SECONDS_BEFORE_PROGRESS = 0.5


class Bar:
    def __init__(self) -> None:
        self._due = time.monotonic() + _SECONDS_BEFORE_PROGRESS
        self._is_wanted = sys.stderr is not None and sys.stderr.isatty()
        self._progress: Progress | None = None

    def show(self, doing: str, done: int, total: int | None) -> None:
        if not self._is_wanted or time.monotonic() < self._due:
            return
        self._progress = self._progress or self._start()
        (task,) = self._progress.tasks
        task.total = total
        self._progress.update(task.id, description=printable(doing), completed=done)

    @staticmethod
    def _start() -> Progress:
        from rich.console import Console
        from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeElapsedColumn

        progress = Progress(
            BarColumn(),
            MofNCompleteColumn(),
            "runs",
            TimeElapsedColumn(),
            TextColumn("{task.description}", markup=False),
            console=Console(file=sys.stderr),
            transient=True,
            redirect_stdout=False,
            redirect_stderr=False,
        )
        progress.add_task("")
        progress.start()
        return progress

    def close(self) -> None:
        if self._progress is not None:
            self._progress.stop()
        self._is_wanted, self._progress = False, None
