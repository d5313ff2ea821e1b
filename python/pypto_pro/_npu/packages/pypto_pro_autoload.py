"""What `import torch` loads while this folder is on the path, as it would load a real `torch_npu`."""

from __future__ import annotations

import importlib.util


def load() -> None:
    # The path is also inherited by the interpreters of other environments.
    if importlib.util.find_spec("pypto_pro") is not None:
        importlib.import_module("pypto_pro")
