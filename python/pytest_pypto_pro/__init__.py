"""`pytest --pypto-pro=run|check|strict`.

Pytest loads this in every run, and importing `pypto_pro` installs the `npu` stand-in. So the plugin lives
outside that package, and imports it only when the option is given. This module uses nothing that an old
pytest or pluggy lacks.
"""

from __future__ import annotations

import importlib
import inspect

import pytest


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.getgroup("pypto-pro").addoption(
        "--pypto-pro",
        choices=("run", "check", "strict"),
        help="run PyPTO Pro kernels on the CPU; with `check`, a race or a stray access fails its test, "
        "and with `strict` a warning does too",
    )


def _install_stand_in() -> None:
    importlib.import_module("pypto_pro._npu.import_hook").expect_chip_scripts()


@pytest.hookimpl(tryfirst=True)
def pytest_load_initial_conftests(early_config: pytest.Config) -> None:
    if early_config.known_args_namespace.pypto_pro:
        _install_stand_in()


def pytest_configure(config: pytest.Config) -> None:
    mode = config.getoption("pypto_pro")
    if mode:
        _install_stand_in()
        config.addinivalue_line("markers", "soc(*names): the chips that a test is meant for")
        config.addinivalue_line("markers", "world_size(count): the ranks that a test starts")
    if mode in ("check", "strict"):
        if "wrapper" not in inspect.signature(pytest.hookimpl).parameters:
            raise pytest.UsageError(
                f"--pypto-pro={mode} needs pluggy 1.2 or later: pip install --upgrade pluggy"
            )
        from pytest_pypto_pro.checking import Checking

        config.pluginmanager.register(Checking(config, strict=mode == "strict"), "pypto-pro-check")
