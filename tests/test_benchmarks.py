"""The benchmarks' kernels give the right results, and the checker finds nothing in them."""

import importlib
from pathlib import Path

import pytest

import pypto_pro


@pytest.mark.parametrize("group", ["Cube", "Model", "Held out", "Spelling"])
def test_kernels_are_right(group, engine, monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parents[1])
    workloads = importlib.import_module("benchmarks.harness").workloads(groups=[group])
    assert workloads
    for workload in workloads:
        case = workload.make("small")
        case.verify()
        with pypto_pro.checking() as report:
            case.ours()
        assert not report.findings, f"{workload.title}\n{report}"
