"""A collective or a transfer in progress. Each has a thread, so that it overlaps others and Ctrl-C works."""

from __future__ import annotations

import atexit
import datetime
import threading
import time
from collections.abc import Callable, Hashable
from typing import Any

import torch
import torch.distributed as dist

from pypto_pro._npu.transport import POLL_SECONDS
from pypto_pro.runtime._streams import selected, submit, unawaited

_THREAD_NAME = "pypto-pro hccl"

Queues = dict[Hashable, threading.Thread]
"""The last thread of each sequence of work that must stay in order."""


@atexit.register
def _let_threads_end() -> None:
    """One that is still inside torch when Python shuts down would abort the process."""
    deadline = time.monotonic() + 1
    for thread in threading.enumerate():
        if thread.name == _THREAD_NAME:
            thread.join(max(deadline - time.monotonic(), 0))


class Work(dist.Work):
    """`job` fills `results`. While it is waited for, `watch` is called now and then, and may raise."""

    def __init__(
        self,
        queues: Queues,
        queue: Hashable,
        job: Callable[[], Any],
        results: list[torch.Tensor],
        watch: Callable[[], None] = lambda: None,
    ) -> None:
        super().__init__()
        self._queues, self._queue, self._job, self._results, self._watch = queues, queue, job, results, watch
        self._thread: threading.Thread | None = None
        self._future: torch.futures.Future[Any] = torch.futures.Future()
        self._error: Exception | None = None
        self._value: Any = None
        self._is_captured = selected.capture is not None
        submit(self._start)

    def _start(self) -> None:
        self._future, self._error = torch.futures.Future(), None
        earlier = [self._queues[self._queue]] if self._queue in self._queues else []
        self._thread = threading.Thread(target=self._run, args=earlier, name=_THREAD_NAME, daemon=True)
        unawaited[self] = None
        self._thread.start()
        self._queues[self._queue] = self._thread

    def _run(self, earlier: threading.Thread | None = None) -> None:
        if earlier is not None:
            earlier.join()
        try:
            with torch.inference_mode():
                self._value = self._job()
        except Exception as error:
            self._error = error
            self._future.set_exception(error)
        else:
            unawaited.pop(self, None)
            self._future.set_result(self._results)

    def _join(self, timeout: datetime.timedelta | None) -> None:
        unawaited.pop(self, None)
        deadline = time.monotonic() + timeout.total_seconds() if timeout else float("inf")
        while self._thread is not None and self._thread.is_alive():
            if time.monotonic() > deadline:
                raise dist.DistBackendError(f"the work did not finish within {timeout}")
            self._thread.join(POLL_SECONDS)
            if self._thread.is_alive():
                self._watch()
        if self._error is not None:
            raise self._error

    def finish(self, queues: Queues | None = None) -> None:
        """If it is in these queues, or any. A future's callback cannot wait, since it holds up its queue."""
        if (queues is None or queues is self._queues) and threading.current_thread().name != _THREAD_NAME:
            self._join(None)

    def wait(self, timeout: datetime.timedelta | None = None) -> bool:
        submit(lambda: self._join(timeout))
        return True

    def synchronize(self) -> None:
        self.wait()

    def is_completed(self) -> bool:
        return self._future.done()

    def is_success(self) -> bool:
        return self._error is None

    def exception(self) -> Exception | None:
        return self._error

    def result(self) -> list[torch.Tensor]:
        return self._results

    def _source_rank(self) -> int:
        return self._value  # type: ignore[no-any-return]

    source_rank = _source_rank

    def get_future(self) -> torch.futures.Future[Any]:
        if self._is_captured:
            raise NotImplementedError(
                "the future of a collective in a captured graph is not supported; use wait()"
            )
        # An exception that Python sets is only a value to C++, such as the reducer of DistributedDataParallel.
        return self._future.then(lambda done: done.wait())
