"""`pypto_pro.recording()`. The replays and what they find are in src/recording."""

from __future__ import annotations

import contextlib
import operator
import threading
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from pypto_pro import _core, _observers
from pypto_pro._recording.recorder import DEFAULT_LIMIT, Recorder

if TYPE_CHECKING:
    from pypto_pro._recording.comparison import Comparison
    from pypto_pro._recording.history import History
    from pypto_pro._recording.rounding import Rounding
    from pypto_pro._recording.values import Values


class Recording:
    """Launches that can be replayed. Each `out` is an array that was an argument of one, or a view of that.

    The answers are about what the last launch that could write `out` left there.
    """

    def __init__(self, limit: int) -> None:
        self._recorder = Recorder(limit)
        self._is_open = True
        self._one_at_a_time = threading.Lock()

    def __repr__(self) -> str:
        return f"<recording of {', '.join(self._recorder.names) or 'no launch'}>"

    @contextlib.contextmanager
    def _asked(self) -> Iterator[_core.Recording]:
        if self._is_open:
            raise RuntimeError("the recording is still open; ask after its `with` block")
        if not self._recorder.names:
            raise ValueError("no kernel was launched inside this recording's `with` block")
        with self._one_at_a_time:
            yield self._recorder.core

    def compare(self, out: Any, expected: Any) -> Comparison:
        """Whether the kernel's own rounding accounts for each difference from an exact reference."""
        from pypto_pro._recording import arrays, comparison

        with self._asked() as core:
            output = arrays.find(self._recorder, out)

            def tiles() -> arrays.Array:
                with self._asked():
                    return comparison.number_tiles(core, output)

            return comparison.compare(core, output, expected, tiles)

    def rounding(self, out: Any) -> Rounding:
        """The lines that round, by the error that each adds to `out`, the largest first."""
        from pypto_pro._recording import arrays, rounding

        with self._asked() as core:
            return rounding.rank(core, arrays.find(self._recorder, out))

    def why(self, out: Any, index: Any) -> History:
        """The history of `out[index]`, back to the arguments."""
        from pypto_pro._recording import arrays, history

        with self._asked() as core:
            output = arrays.find(self._recorder, out)
            position = output.checked_index(index)
            return history.History(output.element(position), core.why(output.core, output.flat(position)))

    def values(self, line: Any, file: Any = None) -> Values:
        """What a line computed each time that it ran. `file` is needed where several have code at that number."""
        from pypto_pro._recording import values

        with self._asked() as core:
            return values.of_line(core, line, file)


@contextlib.contextmanager
def recording(*, limit: int = DEFAULT_LIMIT) -> Iterator[Recording]:
    """Keeps what is needed to replay the launches inside the block: a copy of their arguments.

    A launch that would take the copies past `limit` bytes raises `MemoryError` before it runs.
    """
    if not 0 < operator.index(limit) < 2**63:
        raise ValueError(f"the limit of a recording must be a positive number of bytes, not {limit}")
    run = Recording(limit)
    try:
        with _observers.observing(run._recorder):
            yield run
    finally:
        run._is_open = False
