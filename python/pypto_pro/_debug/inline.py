"""`breakpoint()` in a kernel, when the script does not run under `pypto-pro debug`."""

from __future__ import annotations

import bdb
import functools
import os

from pypto_pro import _core, _observers
from pypto_pro._debug.console import Console
from pypto_pro._debug.session import Session
from pypto_pro._frontend.compiler import Variant, compile_variant
from pypto_pro._frontend.dependencies import Dependencies


@functools.cache
def _session() -> Session:
    session = Session(stops_at_once=False)
    session.interact = Console(session, [], leave=bdb.BdbQuit()).interact
    return session


def compile_marked(variant: Variant) -> tuple[_core.Executable, Dependencies]:
    with _session().marking():
        return compile_variant(variant)


def observers() -> tuple[_observers.Observer, ...]:
    """For a launch of a kernel that calls `breakpoint()`."""
    is_debugged = any(isinstance(observer, Session) for observer in _observers.active)
    return () if is_debugged or os.environ.get("PYTHONBREAKPOINT") == "0" else (_session(),)
