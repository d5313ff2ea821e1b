"""Failures of AI CPU kernels, which the next synchronisation raises and the launch does not."""

from __future__ import annotations

import atexit
import sys

from pypto_pro._findings import Finding, KernelFault

_pending: dict[Finding, None] = {}  # a loop may repeat one many times


def defer(finding: Finding) -> None:
    _pending[finding] = None


def raise_pending() -> None:
    if _pending:
        findings = list(_pending)
        _pending.clear()
        raise KernelFault(findings)


@atexit.register
def _show_unraised() -> None:
    for finding in _pending:
        print(finding, file=sys.stderr)
