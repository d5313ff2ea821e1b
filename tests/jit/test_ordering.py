"""Arm may reorder stores, which no test on another processor can see. So this reads the generated code."""

import pytest

from pypto_pro._jit import llvm
from support.optimised import RowKernel

DOUBLE = "pl.load(a, x, [i, 0]); pl.add(b, a, a); pl.store(y, b, [i, 0])"
POLL = "while y[0, 0] < 0: pl.system.dcci(y)"


@pytest.mark.parametrize("polls", [False, True])
def test_stores_are_fenced_only_where_a_core_may_poll_for_them(polls, tmp_path, monkeypatch):
    monkeypatch.setenv("PYPTO_PRO_ENGINE", "jit")
    monkeypatch.setenv("PYPTO_PRO_CACHE_DIR", str(tmp_path / "cache"))
    texts, compile_object = [], llvm.compile_object
    monkeypatch.setattr(
        llvm, "compile_object", lambda text, *rest: texts.append(text) or compile_object(text, *rest)
    )
    RowKernel(DOUBLE, after=POLL * polls)()
    assert texts and any("fence release" in text for text in texts) == polls
