"""`pytest --pypto-pro=check`."""

from __future__ import annotations

from collections.abc import Generator

import pytest

import pypto_pro


def _checked(item: pytest.Item, phase: str) -> Generator[None, object, object]:
    with pypto_pro.checking() as report:
        try:
            outcome = yield
        finally:
            # Shown when the test fails for any reason: a race may be why its numbers are wrong.
            item.add_report_section(phase, "pypto-pro findings", "\n\n".join(map(str, report.findings)))
    if report.errors:
        pytest.fail("\n\n".join(map(str, report.errors)), pytrace=False)
    return outcome


class Checking:
    """Checks the launches of each test and of its fixtures."""

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_setup(self, item: pytest.Item) -> Generator[None, object, object]:
        return (yield from _checked(item, "setup"))

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_call(self, item: pytest.Item) -> Generator[None, object, object]:
        return (yield from _checked(item, "call"))

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_teardown(self, item: pytest.Item) -> Generator[None, object, object]:
        return (yield from _checked(item, "teardown"))
