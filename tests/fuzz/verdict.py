"""What may come of a kernel that is probably wrong: a result, or an error that its author can act on."""

import contextlib
import io
import os
import re
import signal
import traceback
from pathlib import Path
from unittest import mock

import pypto_pro
from pypto_pro import _core
from pypto_pro._rejections import Refusal

PACKAGE = str(Path(pypto_pro.__file__).parent)
# Processor time, so that a busy machine changes nothing.
PATIENCE_SECONDS = 1.5

_OPS = [op for _, _, family in _core.op_families() for op in family]
_PUBLIC = {name for op in _OPS if not op.internal for name in op.names}
# One with a single word for a name is just as often plain English, so it counts only behind `pl.`.
_INTERNAL = re.compile(
    "|".join(
        rf"\b{'' if '.' in op.name else 'pl[.]'}{re.escape(op.name)}\b"
        for op in _OPS
        if op.internal and op.name not in _PUBLIC and not hasattr(pypto_pro.language, op.name)
    )
)


@contextlib.contextmanager
def _patience():
    """Ends with the user's Ctrl-C."""
    signal.signal(signal.SIGINT, signal.default_int_handler)
    signal.signal(signal.SIGVTALRM, lambda *_: signal.raise_signal(signal.SIGINT))
    signal.setitimer(signal.ITIMER_VIRTUAL, PATIENCE_SECONDS)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)


def is_accident(error):
    """Whether it comes from our own code, other than from a `raise` statement."""
    ours = [
        frame for frame in traceback.extract_tb(error.__traceback__) if frame.filename.startswith(PACKAGE)
    ]
    return bool(ours) and not ours[-1].line.startswith("raise")


def judge(rng, launch):
    """Calls `launch` on some engine or under some listener. Raises what a user should never meet."""
    engine = rng.choice(["interpreter", "jit"])
    watch = rng.choice([contextlib.nullcontext] * 3 + [pypto_pro.checking, pypto_pro.profiling])
    try:
        with (
            mock.patch.dict(os.environ, PYPTO_PRO_ENGINE=engine),
            contextlib.redirect_stdout(io.StringIO()),
            _patience(),
            watch(),
        ):
            launch()
    except KeyboardInterrupt:
        return "interrupted"
    except (Refusal, pypto_pro.KernelFault) as error:
        message = error.message if isinstance(error, Refusal) else error.findings[0].message
        assert not _INTERNAL.search(message), f"an internal name in: {message}"
        assert str(error)
        return "refused" if isinstance(error, Refusal) else "faulted"
    except Exception as error:
        if isinstance(error, pypto_pro.InternalError) or is_accident(error):
            raise
        return "refused"
    return "ran"
