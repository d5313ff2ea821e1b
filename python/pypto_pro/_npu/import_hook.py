"""Supplies `torch_npu` and `pypto`, and extends torch as soon as that is imported."""

from __future__ import annotations

import os
import sys
from collections.abc import Sequence
from importlib.machinery import ModuleSpec, PathFinder
from types import ModuleType

from pypto_pro import _dynamo
from pypto_pro._npu.after_import import OurFinder, after_import, installed_spec

_PACKAGES = ("torch_npu", "pypto")
_PACKAGE_FOLDER = os.path.join(os.path.dirname(__file__), "packages")


def is_real(name: str) -> bool:
    """Whether a package of this name exists that is neither ours nor a bare folder."""
    if (module := sys.modules.get(name)) is not None:
        return not (getattr(module, "__file__", None) or "").startswith(_PACKAGE_FOLDER)
    spec = installed_spec(name)
    return spec is not None and spec.origin is not None and not spec.origin.startswith(_PACKAGE_FOLDER)


def _extend_torch() -> None:
    _dynamo.announce()
    if not is_real("torch_npu"):
        from pypto_pro._npu import registration

        registration.offer(expects_npu=_PACKAGE_FOLDER in sys.path)


def _extend_torch_if_imported() -> None:
    if hasattr(sys.modules.get("torch"), "Tensor"):
        _extend_torch()


class _Finder(OurFinder):
    def find_spec(
        self, name: str, path: Sequence[str] | None = None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        if name not in _PACKAGES or is_real(name):
            return None
        spec = PathFinder.find_spec(name, [_PACKAGE_FOLDER])
        # The modules in a bare folder of the same name stay importable.
        if spec and spec.submodule_search_locations and (folder := installed_spec(name)):
            spec.submodule_search_locations.extend(folder.submodule_search_locations or ())
        return spec


def install() -> None:
    """Makes the stand-in available, whether torch is imported before this or after."""
    if any(isinstance(finder, _Finder) for finder in sys.meta_path):
        return
    sys.meta_path.insert(0, _Finder())
    after_import("torch", lambda _: _extend_torch_if_imported())


def expect_chip_scripts() -> None:
    """For our commands and the pytest option. Child processes then get the stand-ins with their `import torch`."""
    folders = [folder for folder in os.environ.get("PYTHONPATH", "").split(os.pathsep) if folder]
    if _PACKAGE_FOLDER not in folders and not any(map(is_real, _PACKAGES)):
        os.environ["PYTHONPATH"] = os.pathsep.join([*folders, _PACKAGE_FOLDER])
    # Interpreters that `multiprocessing` spawns take their path from this one.
    if _PACKAGE_FOLDER not in sys.path:
        sys.path.append(_PACKAGE_FOLDER)
    _extend_torch_if_imported()
