"""What the stand-in changes in torch once a program uses the device."""

from __future__ import annotations

import os
import threading

import torch

from pypto_pro._npu import backend, wrappers
from pypto_pro.runtime._streams import Stream

_activation_lock = threading.RLock()
_is_active = False
_first_process = os.getpid()


def _use_one_thread_if_forked() -> None:
    """OpenMP's threads do not survive a fork, and a child's first large operator would wait for them."""
    if os.getpid() != _first_process:
        torch.set_num_threads(1)


def activate() -> None:
    """Makes the device work. Torch asks for this before it puts the first tensor there."""
    global _is_active
    with _activation_lock:
        if _is_active:
            return
        from pypto_pro._npu import autocast, operators, special_cases

        backend.start_device()
        operators.register()
        special_cases.register()
        autocast.register()
        _accept_our_streams()
        wrappers.accept_pinned_factories()
        os.register_at_fork(after_in_child=_use_one_thread_if_forked)
        _use_one_thread_if_forked()
        _is_active = True


def _accept_our_streams() -> None:
    record_stream = torch.Tensor.record_stream
    torch.Tensor.record_stream = lambda self, stream: (  # type: ignore[method-assign,assignment]
        None if isinstance(stream, Stream) else record_stream(self, stream)
    )
