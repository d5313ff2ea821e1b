"""Skips the tests that need torch or Numba where those are not installed, as under emulation."""

import importlib.util

import pytest

MISSING = [name for name in ("torch", "numba") if importlib.util.find_spec(name) is None]


def _skipping(report):
    """By the message, since the import may have failed in a child process."""
    for name in MISSING if report.failed else ():
        if f"No module named '{name}'" in report.longreprtext:
            report.outcome, report.longrepr = "skipped", (report.fspath, 0, f"needs {name}")
            break
    return report


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report():
    return _skipping((yield))


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    return _skipping((yield))
