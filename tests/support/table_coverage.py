"""Fails a run of the whole suite if an operation, or a dtype of one, was not launched on both engines.

Only launches that complete, in a test that takes the `engine` fixture, count.
"""

from pathlib import Path

import pytest

from pypto_pro import _core
from pypto_pro._dtypes import DTYPES
from support.missing_packages import MISSING


def required():
    ops = [op for _, _, family in _core.op_families() for op in family if not op.internal]
    return {(op.name, dtype) for op in ops for dtype in op.dtypes or [None]}


class Recorder:
    def __init__(self, config):
        self._config = config
        self._seen = set()
        self._missing = []

    @pytest.fixture(autouse=True)
    def _record_launches(self, request, monkeypatch):
        if "engine" not in request.fixturenames:
            return
        engine, launch = request.getfixturevalue("engine"), _core.Executable.launch

        def recording(executable, *args):
            outcome = launch(executable, *args)
            has_faulted = outcome is not None and outcome[2] is not None
            for op, dtype in () if has_faulted else executable.uses:
                self._seen.update({(engine, op, dtype), (engine, op, None)})
            return outcome

        monkeypatch.setattr(_core.Executable, "launch", recording)

    @pytest.hookimpl(optionalhook=True)
    def pytest_testnodedown(self, node):
        self._seen.update(map(tuple, getattr(node, "workeroutput", {}).get("launched", ())))

    def _ran_everything(self):
        config = self._config
        whole = [Path(arg).resolve() for arg in config.args] == [config.rootpath / "tests"]
        return whole and not (
            MISSING
            or config.option.sweep
            or config.option.keyword
            or config.option.markexpr
            or config.option.collectonly
            or config.option.lf
        )

    def pytest_sessionfinish(self, session, exitstatus):
        if hasattr(self._config, "workeroutput"):
            self._config.workeroutput["launched"] = list(self._seen)
        elif exitstatus == 0 and self._ran_everything():
            gaps = [use for use in required() if not {("interpreter", *use), ("jit", *use)} <= self._seen]
            self._missing = sorted(op if dtype is None else f"{op}({DTYPES[dtype]!r})" for op, dtype in gaps)
            if self._missing:
                session.exitstatus = pytest.ExitCode.TESTS_FAILED

    def pytest_terminal_summary(self, terminalreporter):
        if self._missing:
            terminalreporter.write_line(
                f"FAILED: no test launches these on both engines: {', '.join(self._missing)}", red=True
            )
