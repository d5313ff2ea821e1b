"""The one test of `torch.library.opcheck` that torch refuses to run on a foreign device."""

from __future__ import annotations

from typing import Any

import torch
from torch.utils._pytree import tree_leaves

from pypto_pro._npu import backend

MODULE = "torch.testing._internal.optests.generate_tests"


def extend(module: Any) -> None:
    on_other_devices = module.autograd_registration_check

    def check_autograd_registration(operator: Any, args: Any, kwargs: Any) -> None:
        inputs = [value for value in tree_leaves((args, kwargs)) if isinstance(value, torch.Tensor)]
        if not any(tensor.device.type == "npu" for tensor in inputs):
            return on_other_devices(operator, args, kwargs)  # type: ignore[no-any-return]
        if backend.has_autograd_kernel(operator.name()):
            return
        with backend.without_autograd_fallback():
            results = tree_leaves(operator(*args, **kwargs))
        made = [result for result in results if not any(result is tensor for tensor in inputs)]
        if any(getattr(result, "requires_grad", False) for result in made):
            raise AssertionError(
                f"{operator.name()} has no autograd kernel, yet its npu kernel gives a result that requires "
                "grad; give it one with torch.library.register_autograd"
            )

    module.autograd_registration_check = check_autograd_registration
