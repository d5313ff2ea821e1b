"""Graph capture. Launches, operators and collectives are recorded where they would otherwise run."""

from __future__ import annotations

import itertools
from typing import Any

import torch

from pypto_pro._dynamo import untraced
from pypto_pro.runtime._graph_recording import GraphRecording, Task
from pypto_pro.runtime._streams import Stream, checked_stream, selected, submit

_pool_ids = itertools.count(1)


def graph_pool_handle() -> tuple[int, int]:
    """A token for `pool=`, which has no effect: a graph keeps its own tensors alive."""
    return 0, next(_pool_ids)


def is_current_stream_capturing() -> bool:
    return selected.capture is not None


class NPUGraph:
    """The device's work between `capture_begin` and `capture_end`, to be run by each `replay`."""

    def __init__(self) -> None:
        self._recording = GraphRecording()
        self._tasks: list[Task] | None = None
        self._pool = graph_pool_handle()

    @untraced
    def capture_begin(self, pool: tuple[int, int] | None = None, capture_error_mode: str = "global") -> None:
        if is_current_stream_capturing():
            raise RuntimeError("a graph is being captured already; end that capture first")
        if self._tasks is not None:
            raise RuntimeError("this NPUGraph holds a captured graph; call reset(), or make a new one")
        self._pool = pool or self._pool
        self._recording = selected.capture = GraphRecording()

    @untraced
    def capture_end(self) -> None:
        if selected.capture is not self._recording:
            raise RuntimeError("capture_end() needs an earlier capture_begin() of this graph, in this thread")
        self._tasks, selected.capture = self._recording.finish(), None

    @untraced
    def replay(self) -> None:
        if self._tasks is None:
            raise RuntimeError("this NPUGraph holds no graph; capture one with `with torch.npu.graph(g):`")
        # Tensors that were made in inference mode can be written only in it.
        with torch.inference_mode():
            for task in self._tasks:
                submit(task)

    def reset(self) -> None:
        if selected.capture is self._recording:
            selected.capture = None
        self._recording, self._tasks = GraphRecording(), None

    def pool(self) -> tuple[int, int]:
        return self._pool

    def register_generator_state(self, generator: torch.Generator) -> None:
        """Does nothing, since a replay draws from each generator as it then is."""

    def __getattr__(self, name: str) -> Any:
        raise AttributeError(f"`torch.npu.NPUGraph.{name}` is not supported by the stand-in of pypto-pro-cpu")


class graph:
    """Captures the body of a `with` statement. If that raises, the graph stays empty."""

    def __init__(
        self,
        npu_graph: NPUGraph,
        pool: tuple[int, int] | None = None,
        stream: Stream | None = None,
        auto_dispatch_capture: bool = False,
        capture_error_mode: str = "global",
    ) -> None:
        if not isinstance(npu_graph, NPUGraph):
            raise TypeError(f"expected a torch.npu.NPUGraph, not {type(npu_graph).__name__}")
        self.npu_graph = npu_graph
        self.pool = pool
        self.capture_stream = Stream() if stream is None else checked_stream(stream)

    def __enter__(self) -> None:
        self.npu_graph.capture_begin(self.pool)
        self.capture_stream.__enter__()

    def __exit__(self, kind: object, *exception: object) -> None:
        self.capture_stream.__exit__()
        if kind is None:
            self.npu_graph.capture_end()
        else:
            self.npu_graph.reset()
