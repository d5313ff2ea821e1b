"""A stand-in for the one name that PyPTO Pro scripts take from `pypto`. Part of pypto-pro-cpu."""

from __future__ import annotations

from typing import TypeVar

import pypto_pro  # noqa: F401  (in a child process, this may be what installs the stand-in)

__all__ = ["options"]

_Decorated = TypeVar("_Decorated")


class options:
    """Toolchain options, as a decorator or a context manager. None of them changes a result."""

    def __init__(self, name: str = "", **option_dicts: object) -> None:
        self.name = name
        self.option_dicts = option_dicts

    def __call__(self, decorated: _Decorated) -> _Decorated:
        return decorated

    def __enter__(self) -> options:
        return self

    def __exit__(self, *exception: object) -> None:
        pass


def __getattr__(name: str) -> object:
    raise AttributeError(f"pypto-pro-cpu stands in for `pypto.options` only; `pypto.{name}` is not supported")
