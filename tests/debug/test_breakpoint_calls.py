"""`breakpoint()` in a kernel."""

import bdb
import builtins
import runpy
from pathlib import Path

import pytest

from support.terminal import debugging

STOPS = Path(__file__).with_name("scripts") / "stops.py"


def typing(monkeypatch, *commands):
    """As a notebook does, which replaces `input` and has no terminal."""
    left = list(commands)
    monkeypatch.setattr(builtins, "input", lambda prompt: left.pop(0))
    return left


def test_it_stops_under_plain_python_until_it_is_cleared(monkeypatch, capsys, engine):
    left = typing(monkeypatch, "p thread, value", "why y[3]", "c", "next", "clear", "c")
    runpy.run_path(STOPS)
    shown = capsys.readouterr().out
    assert not left and shown.count("-> if t == 37: breakpoint()") == 2 and "-> y[t] = value" in shown
    assert "(37, 111)" in shown and "3 = x[3]" in shown and shown.endswith("the sum is 6048\n")


def test_quit_raises_what_pdb_does(monkeypatch):
    typing(monkeypatch, "quit")
    with pytest.raises(bdb.BdbQuit):
        runpy.run_path(STOPS)


def test_the_environment_turns_it_off(monkeypatch, capsys, engine):
    monkeypatch.setenv("PYTHONBREAKPOINT", "0")
    runpy.run_path(STOPS)
    assert capsys.readouterr().out == "the sum is 6048\n"


def test_it_stops_once_under_the_debugger():
    with debugging(STOPS) as ask:
        ask.read()
        assert "thread 37]" in ask("c")
        assert "hit 1 time" in ask("break")
        assert ask("disable 1", "c") == "the sum is 6048"
