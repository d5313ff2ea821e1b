"""Extends a module once it is imported, without importing it."""

from __future__ import annotations

import sys
from collections.abc import Callable, Sequence
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any


class OurFinder:
    """Marks the finders that `installed_spec` passes over."""


def installed_spec(name: str, path: Sequence[str] | None = None) -> ModuleSpec | None:
    """What an import would find without us."""
    for finder in sys.meta_path:
        if not isinstance(finder, OurFinder) and hasattr(finder, "find_spec"):
            spec = finder.find_spec(name, path)
            if spec is not None:
                return spec
    return None


class _Loader:
    """Runs the module's own loader, and then extends the module."""

    def __init__(self, loader: Any, extend: Callable[[ModuleType], None]) -> None:
        self._loader = loader
        self._extend = extend

    def __getattr__(self, name: str) -> Any:
        return getattr(self._loader, name)

    def exec_module(self, module: Any) -> None:
        module.__loader__ = module.__spec__.loader = self._loader
        self._loader.exec_module(module)
        self._extend(module)


class _Watcher(OurFinder):
    def __init__(self, name: str, extend: Callable[[ModuleType], None]) -> None:
        self._name = name
        self._extend = extend

    def find_spec(
        self, name: str, path: Sequence[str] | None = None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        spec = installed_spec(name, path) if name == self._name else None
        if spec is not None and spec.origin is not None:
            spec.loader = _Loader(spec.loader, self._extend)  # type: ignore[assignment]
        return spec


def after_import(name: str, extend: Callable[[ModuleType], None]) -> None:
    """Calls `extend` with the module: now, if it is imported already."""
    if module := sys.modules.get(name):
        extend(module)
    else:
        sys.meta_path.insert(0, _Watcher(name, extend))
