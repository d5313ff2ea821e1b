"""Running a user's script as `python SCRIPT ARGS` would."""

from __future__ import annotations

import argparse
import builtins
import contextlib
import io
import os
import sys
import threading
import warnings
from collections.abc import Sequence
from importlib.machinery import SourceFileLoader
from types import ModuleType

from pypto_pro import _check, _core, _files
from pypto_pro._cli import status, streams
from pypto_pro._npu import import_hook
from pypto_pro._text import printable_lines

_OUR_FOLDER = os.path.dirname(os.path.dirname(__file__)) + os.sep
_MOST_MIB = 64


def _readable_file(path: str) -> str:
    try:
        with open(path, "rb"):
            return path
    except OSError as error:
        raise argparse.ArgumentTypeError(f"cannot open {path!r}: {error.strerror}") from None


def add_script_arguments(parser: argparse.ArgumentParser) -> None:
    """Adds `SCRIPT [ARGS]`, as `options.script` and `options.args`."""
    parser.add_argument("script", metavar="SCRIPT", type=_readable_file, help="a Python file")
    passed = parser.add_argument("args", metavar="ARGS", nargs=argparse.REMAINDER, help="its arguments")
    passed.required = False  # or argparse lists it as missing whenever SCRIPT is


def add_schedule_option(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--schedule", metavar="SEED", type=int, help="run pipes, cores and warps in another legal order"
    )


def scheduled(seed: int | None) -> contextlib.AbstractContextManager[None]:
    return contextlib.nullcontext() if seed is None else _check.schedule_with_children(seed)


def _drop_our_frames(error: BaseException | None, seen: set[int]) -> None:
    if error is None or id(error) in seen or isinstance(error, _core.InternalError):
        return
    seen.add(id(error))
    kept = []
    entry = error.__traceback__
    while entry is not None:
        if not entry.tb_frame.f_code.co_filename.startswith(_OUR_FOLDER):
            kept.append(entry)
        entry = entry.tb_next
    for outer in reversed(kept):
        outer.tb_next, entry = entry, outer
    error.__traceback__ = entry
    _drop_our_frames(error.__cause__, seen)
    _drop_our_frames(error.__context__, seen)


def _status_of(code: object) -> int:
    if code is None or isinstance(code, int):
        return code or 0
    print(code, file=sys.stderr)
    return 1


def _show_traceback(error: BaseException) -> None:
    _drop_our_frames(error, set())
    is_pythons_own = sys.excepthook is sys.__excepthook__
    text = io.StringIO()
    with contextlib.redirect_stderr(text) if is_pythons_own else contextlib.nullcontext():
        sys.excepthook(type(error), error, error.__traceback__)
    with contextlib.suppress(ValueError):  # the script has closed the stream
        print(printable_lines(text.getvalue()), end="", file=sys.stderr)


def _escape_warnings() -> None:
    """Python quotes the line that a warning names as it is."""
    plain = warnings.formatwarning
    warnings.formatwarning = lambda *args, **keywords: printable_lines(plain(*args, **keywords))


def _execute(source: bytes, file: str, module: ModuleType) -> int:
    try:
        exec(compile(source, file, "exec", dont_inherit=True), vars(module))
    except SystemExit as request:
        return _status_of(request.code)
    except BaseException as error:
        if status.discard_closed_pipes() and isinstance(error, BrokenPipeError):
            return status.PIPE_CLOSED
        _show_traceback(error)
        return status.INTERRUPTED if isinstance(error, KeyboardInterrupt) else status.FAILED
    return 0


def _wait_for_threads() -> None:
    """As Python does at exit. Joining them directly would wait for ever for the workers of an executor."""
    threading._shutdown()  # type: ignore[attr-defined]


def wait_for_children() -> None:
    """Does now what Python does at exit, if the script has left processes of `multiprocessing` running."""
    multiprocessing = sys.modules.get("multiprocessing")
    if multiprocessing and not all(child.daemon for child in multiprocessing.active_children()):
        _wait_for_threads()
        multiprocessing.util._exit_function()  # it also ends managers


def run_script(path: str | os.PathLike[str], args: Sequence[str], source: bytes | None = None) -> int:
    """Runs the file, or `source` in its place, as `__main__`. Prints any traceback, and returns the exit status."""
    file = os.path.abspath(path)
    try:
        source = source or _files.read_bytes(file, _MOST_MIB)
    except OSError as error:
        raise status.WrongUsage(f"cannot read {os.fspath(path)!r}: {error.strerror}") from None
    loader = SourceFileLoader("__main__", file)
    module = ModuleType("__main__")
    vars(module).update(__file__=file, __cached__=None, __loader__=loader, __builtins__=builtins)
    # None of this is undone: the script's threads and exit handlers may outlive the call.
    sys.modules["__main__"] = module
    sys.argv = [os.fspath(path), *args]
    if not getattr(sys.flags, "safe_path", False):
        sys.path[0] = os.path.dirname(os.path.realpath(file))
    import_hook.expect_chip_scripts()
    _escape_warnings()
    earlier = set(threading.enumerate())
    with streams.lent():
        outcome = _execute(source, file, module)
        if outcome != status.INTERRUPTED and not all(
            new.daemon for new in {*threading.enumerate()} - earlier
        ):
            _wait_for_threads()
    return outcome
