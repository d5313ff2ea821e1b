"""What a graph holds: its tasks, and the addresses that they rely on."""

from __future__ import annotations

import weakref
from collections.abc import Callable
from typing import Any

Task = Callable[[], object]


def _extent(storage: Any) -> tuple[int, int]:
    return storage.data_ptr(), storage.nbytes()


def _place(tensor: Any) -> tuple[int, int]:
    return tensor.untyped_storage().data_ptr(), tensor.storage_offset()


class GraphRecording:
    """A device's graph holds bare addresses, and goes on using them after a tensor has moved. Ours refuses."""

    def __init__(self) -> None:
        self.tasks: list[Task] = []
        self.host_labels: list[Any] = []
        """The storages through which its operators and collectives reach the device's memory."""
        self._extents: dict[Any, tuple[int, int]] = {}  # by storage
        self._descriptions: dict[Any, str] = {}
        self._tensors: weakref.WeakValueDictionary[int, Any] = weakref.WeakValueDictionary()
        self._places: list[tuple[weakref.ref[Any], tuple[int, int], str]] = []

    def use(self, tensor: Any) -> None:
        """Notes that a task reads or writes the torch tensor."""
        if tensor.numel():
            storage = tensor.untyped_storage()
            self._extents.setdefault(storage, _extent(storage))
            self._descriptions.setdefault(storage, _described(tensor))
            self._tensors.update((id(each), each) for each in (tensor, tensor._base) if each is not None)

    def follow(self, storage: Any) -> None:
        """The storage has grown during the capture, and the tasks have been given its new memory."""
        if storage in self._extents:
            self._extents[storage] = _extent(storage)

    def finish(self) -> list[Task]:
        """The tasks of a replay."""
        self.host_labels.clear()
        self._places = [
            (weakref.ref(each), _place(each), _described(each)) for each in self._tensors.values()
        ]
        return [self._refuse_moved, *self.tasks]

    def _refuse_moved(self) -> None:
        for storage, extent in self._extents.items():
            if _extent(storage) != extent:
                raise _moved(self._descriptions[storage])
        for reference, place, description in self._places:
            if (tensor := reference()) is not None and _place(tensor) != place:
                raise _moved(description)


def _described(tensor: Any) -> str:
    return f"a {tensor.dtype} tensor of shape {list(tensor.shape)}"


def _moved(description: str) -> RuntimeError:
    return RuntimeError(
        f"this graph uses {description} that has got other memory since, as through resize_, set_ or an "
        "assignment to .data, and a replay would use the old address; capture the graph again, or give the "
        "tensor new values with copy_"
    )
