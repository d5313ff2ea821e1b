"""Reading and writing the user's files: with a limit on size, whole or not at all. No report replaces source."""

from __future__ import annotations

import contextlib
import errno
import os
import stat

StrPath = str | os.PathLike[str]

_SOURCE_SUFFIXES = {".py", ".pyi", ".pyw", ".pyx", ".ipynb", ".c", ".cc", ".cpp", ".cu", ".h", ".hpp", ".sh"}
_CHUNK_BYTES = 1 << 20


def read_bytes(path: StrPath, most_mib: int) -> bytes:
    too_large = OSError(errno.EFBIG, f"it is larger than the limit of {most_mib} MiB", os.fspath(path))
    content = bytearray()
    with open(path, "rb") as file:
        if os.fstat(file.fileno()).st_size > most_mib << 20:
            raise too_large
        while chunk := file.read(_CHUNK_BYTES):  # a pipe does not tell its size
            content += chunk
            if len(content) > most_mib << 20:
                raise too_large
    return bytes(content)


def is_same_file(first: StrPath, second: StrPath) -> bool:
    with contextlib.suppress(OSError):
        return os.path.samefile(first, second)
    return os.path.realpath(first) == os.path.realpath(second)


def is_stream(path: StrPath) -> bool:
    """Whether it is a device, a pipe, or where our own output goes. Those are appended to, not replaced."""
    with contextlib.suppress(OSError):
        found = os.stat(path)
        return not (stat.S_ISREG(found.st_mode) or stat.S_ISDIR(found.st_mode)) or any(
            os.path.samestat(found, os.fstat(descriptor)) for descriptor in (1, 2)
        )
    return False


def has_content(path: StrPath) -> bool:
    return os.path.isfile(path) and not is_stream(path) and os.path.getsize(path) > 0


def _is_source(path: str) -> bool:
    if os.path.splitext(path)[1].lower() in _SOURCE_SUFFIXES:
        return True
    with contextlib.suppress(OSError), open(path, "rb") as file:
        return file.read(2) == b"#!"
    return False


def check_writable(path: StrPath) -> None:
    """Raises the OSError that `write_text` would, as far as that can be told beforehand."""
    if is_stream(path):
        return
    target = os.path.realpath(path)
    folder = os.path.dirname(target)
    if os.path.isdir(target):
        code, reason = errno.EISDIR, "it is a folder"
    elif not os.path.isdir(folder):
        code, reason = errno.ENOENT, "its folder does not exist"
    elif _is_source(target):
        code, reason = errno.EEXIST, "that is a source file; give the report a name of its own"
    elif not all(os.access(part, os.W_OK) for part in (folder, target) if os.path.exists(part)):
        code, reason = errno.EACCES, "it or its folder is read-only"
    else:
        return
    raise OSError(code, reason, os.fspath(path))


def write_text(path: StrPath, text: str) -> None:
    """If this fails or is interrupted, an earlier file stays as it was."""
    check_writable(path)
    content = text.encode(errors="backslashreplace")
    if is_stream(path):
        with open(path, "ab") as stream:
            stream.write(content)
        return
    replace(path, content)


def replace(path: StrPath, content: bytes) -> None:
    """Whole or not at all. A symbolic link stays one, and the mode is kept."""
    target = os.path.realpath(path)
    unfinished = os.path.join(os.path.dirname(target), f".pypto-pro-{os.urandom(8).hex()}.tmp")
    try:
        with open(unfinished, "xb") as file:
            with contextlib.suppress(OSError):
                os.chmod(unfinished, stat.S_IMODE(os.stat(target).st_mode))
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        os.replace(unfinished, target)
    except BaseException:
        with contextlib.suppress(OSError):
            os.unlink(unfinished)
        raise
