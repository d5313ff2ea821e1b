"""Reports for people. Everything that comes from a kernel is shown as plain text, never as markup."""

from __future__ import annotations

import threading
from collections.abc import Iterator

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeElapsedColumn
from rich.text import Text

from pypto_pro import _core
from pypto_pro._check.checker import Checker
from pypto_pro._check.report import SEVERITIES, Report, Verdict
from pypto_pro._findings import Finding, Location
from pypto_pro._observers import LaunchInfo
from pypto_pro._reach.gaps import Reach
from pypto_pro._text import printable, short_path

_COLOURS = {"error": "bold red", "warning": "bold yellow", "note": "bold cyan"}
_MARGIN = "blue"
_SECONDS_BEFORE_PROGRESS = 1.0
_SECONDS_PER_UPDATE = 0.1


def _place(location: Location) -> str:
    return printable(f"{short_path(location.file)}:{location.line}")


def _excerpt(location: Location, width: int, colour: str) -> Iterator[Text]:
    yield Text.assemble((f"{'':{width}}--> ", _MARGIN), _place(location))
    label = printable(location.label)
    if source := location.source:
        indent = Text(printable(source[: max(location.column - 1, 0)].lstrip())).cell_len
        yield Text.assemble((f"{location.line:{width}} | ", _MARGIN), printable(source.lstrip()))
        yield Text.assemble((f"{'':{width}} | ", _MARGIN), " " * indent, (f"^ {label}".rstrip(), colour))
    elif label:
        yield Text.assemble((f"{'':{width}} | ", _MARGIN), (label, colour))
    for caller in location.callers:
        yield Text(f"{'':{width}} = called from {_place(caller)} in {printable(caller.function)}", "dim")


def render(finding: Finding) -> Text:
    colour = _COLOURS[finding.severity]
    times = f" ({finding.count:,} times)" if finding.count > 1 else ""
    heading = (f"{finding.severity}[{finding.code}]", colour), (f": {printable(finding.message)}", "bold")
    lines = [Text.assemble(*heading, (times, "dim"))]
    width = max((len(str(location.line)) for location in finding.locations), default=0) + 1
    for location in finding.locations:
        lines += _excerpt(location, width, colour)
    if finding.help:
        lines.append(Text.assemble((f"{'':{width}} = help: ", "bold green"), printable(finding.help)))
    return Text("\n").join(lines)


def print_findings(report: Report, console: Console) -> None:
    for finding in sorted(report.findings, key=lambda finding: SEVERITIES.index(finding.severity)):
        console.print(render(finding), end="\n\n", soft_wrap=True)


def print_summary(verdict: Verdict, console: Console) -> None:
    report = verdict.report
    hint = (
        f"; see `pypto-pro explain {(report.errors or report.findings)[0].code}`" if report.findings else ""
    )
    style = "bold red" if verdict.has_failures or verdict.gap else "bold" if report.findings else "bold green"
    console.print(Text.assemble((f"pypto-pro check: {verdict.summary()}", style), hint), soft_wrap=True)


def print_reach(reach: Reach | None, console: Console, *, has_notes: bool) -> None:
    if reach and (gaps := reach.gaps()).notes:
        hint = "" if has_notes else "; --notes says where"
        console.print(Text(f"{gaps}{hint}", "dim"), soft_wrap=True)


class CheckerWithProgress(Checker):
    """Shows a bar during each launch that takes long."""

    def __init__(self, console: Console, *, notes: bool, numerics: bool) -> None:
        super().__init__(notes=notes, numerics=numerics, reach=Reach())
        self._console = console
        self._bar: tuple[_core.Listener, threading.Event, threading.Thread] | None = None

    def listener(self, launch: LaunchInfo) -> _core.Listener:
        checker = super().listener(launch)
        if self._bar is None and self.keeps_report and self._console.is_terminal:
            done = threading.Event()
            thread = threading.Thread(target=self._show, args=(launch, checker, done), daemon=True)
            self._bar = checker, done, thread
            thread.start()
        return checker

    def finished(self, launch: LaunchInfo, listener: _core.Listener, fault: Finding | None) -> None:
        if self._bar is not None and self._bar[0] is listener:
            self.hide_bar()
        super().finished(launch, listener, fault)

    def hide_bar(self) -> None:
        if self._bar is not None:
            _, done, thread = self._bar
            done.set()
            thread.join()
            self._bar = None

    def _show(self, launch: LaunchInfo, checker: _core.Listener, done: threading.Event) -> None:
        if done.wait(_SECONDS_BEFORE_PROGRESS):
            return
        columns = TextColumn("checking {task.description}", markup=False), BarColumn(), MofNCompleteColumn()
        with Progress(
            *columns,
            "blocks",
            TimeElapsedColumn(),
            console=self._console,
            transient=True,
            redirect_stdout=False,
            redirect_stderr=False,
        ) as bar:
            task = bar.add_task(printable(launch.name), total=launch.blocks)
            while not done.wait(_SECONDS_PER_UPDATE):
                bar.update(task, completed=checker.finished_blocks)
