"""`pytest --pypto-pro=check` and `--pypto-pro=strict`.

Findings travel on the tests' reports, which pytest-xdist sends from its workers. The process that prints them
can then show each once, however many tests ran into it.
"""

from __future__ import annotations

import contextlib
from collections.abc import Generator
from typing import Any, TypedDict

import pytest

from pypto_pro._check.checker import Checker
from pypto_pro._check.report import fails
from pypto_pro._findings import Finding
from pypto_pro._text import counted, printable, short_path


class _Entry(TypedDict):
    key: str
    text: str
    fails: bool


def _brief(finding: Finding) -> str:
    places = (f" at {short_path(place.file)}:{place.line}" for place in finding.locations[:1])
    return printable(finding.code + "".join(places))


class Checking:
    """Checks the launches of each test, of its fixtures and of their child processes."""

    def __init__(self, config: pytest.Config, *, strict: bool) -> None:
        self._strict = strict
        self._is_worker = hasattr(config, "workerinput")
        # One for the session, because a fixture's pool of processes serves many tests.
        self._checker = Checker()
        self._attached: contextlib.ExitStack | None = None
        self._entries: list[_Entry] = []  # of the phase that has just run
        self._shown_with: dict[str, str] = {}  # the test under whose failure each finding is
        self._others: dict[str, tuple[str, dict[str, None]]] = {}  # the text and the tests of the rest

    def _checked(self) -> Generator[None, object, object]:
        # No sooner, or the workers of xdist would be checked as children too.
        if self._attached is None:
            self._attached = contextlib.ExitStack()
            self._attached.enter_context(self._checker.attached())
        try:
            outcome = yield
        finally:
            found = self._checker.take_findings()
            self._entries = [
                {"key": repr(key), "text": str(finding), "fails": fails(finding, strict=self._strict)}
                for key, finding in found
            ]
        if failures := [_brief(finding) for _, finding in found if fails(finding, strict=self._strict)]:
            pytest.fail(f"pypto-pro: {', '.join(dict.fromkeys(failures))}", pytrace=False)
        return outcome

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_setup(self) -> Generator[None, object, object]:
        return (yield from self._checked())

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_call(self) -> Generator[None, object, object]:
        return (yield from self._checked())

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_teardown(self) -> Generator[None, object, object]:
        return (yield from self._checked())

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_makereport(self) -> Generator[None, Any, Any]:
        report = yield
        report.pypto_pro_findings, self._entries = self._entries, []
        return report

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        if self._is_worker:
            return
        texts = []
        add_section = getattr(report.longrepr, "addsection", None) if report.failed else None
        entries: list[_Entry] = getattr(report, "pypto_pro_findings", [])
        for entry in entries:
            key = entry["key"]
            # Also where the test has failed by itself: a race may be why its numbers are wrong.
            if not (entry["fails"] and add_section):
                self._others.setdefault(key, (entry["text"], {}))[1][report.nodeid] = None
            elif key in self._shown_with:
                texts.append(f"a finding that is shown under {self._shown_with[key]}")
            else:
                self._shown_with[key] = printable(report.nodeid)
                texts.append(entry["text"])
        if texts and add_section:
            add_section("pypto-pro findings", "\n\n".join(dict.fromkeys(texts)))

    def pytest_terminal_summary(self, terminalreporter: Any) -> None:
        others = [other for key, other in self._others.items() if key not in self._shown_with]
        if others:
            terminalreporter.section("pypto-pro warnings", yellow=True)
        for text, (first, *rest) in others:
            more = f" and {counted(len(rest), 'other test')}" if rest else ""
            terminalreporter.line(f"{text}\n  in {printable(first)}{more}\n")

    def pytest_unconfigure(self) -> None:
        if self._attached is not None:
            self._attached.close()
