"""`pytest --pypto-pro=run|check`.

Pytest loads this in every run, and importing `pypto_pro` installs the `npu` stand-in. So the plugin lives
outside that package, and imports it only when the option is given.
"""

from __future__ import annotations

import importlib
from collections.abc import Generator

import pytest


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.getgroup("pypto-pro").addoption(
        "--pypto-pro",
        choices=("run", "check"),
        help="run PyPTO Pro kernels on the CPU; with `check`, a race or a stray access fails its test",
    )


def _install_stand_in() -> None:
    importlib.import_module("pypto_pro._npu").offer_to_child_processes()


@pytest.hookimpl(tryfirst=True)
def pytest_load_initial_conftests(early_config: pytest.Config) -> None:
    if early_config.known_args_namespace.pypto_pro:
        _install_stand_in()


def pytest_configure(config: pytest.Config) -> None:
    mode = config.getoption("pypto_pro")
    if mode:
        _install_stand_in()
        config.addinivalue_line("markers", "soc(*names): the chips that a test is meant for")
    if mode == "check":
        config.pluginmanager.register(_Checking(), "pypto-pro-check")


def _checked(item: pytest.Item, phase: str) -> Generator[None, object, object]:
    import pypto_pro

    with pypto_pro.checking() as report:
        try:
            outcome = yield
        finally:
            # Shown when the test fails for any reason: a race may be why its numbers are wrong.
            item.add_report_section(phase, "pypto-pro findings", "\n\n".join(map(str, report.findings)))
    if report.errors:
        pytest.fail("\n\n".join(map(str, report.errors)), pytrace=False)
    return outcome


class _Checking:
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
