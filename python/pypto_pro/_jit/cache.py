"""The disk cache of machine code. It is disposable: whatever goes wrong with it only costs a compilation.

An entry is named after a hash of all that its code depends on, and starts with a hash of its name
and content. It is written under another name and then renamed, so writers need no lock.
"""

from __future__ import annotations

import contextlib
import hashlib
import os
from pathlib import Path

# Part of every key. Raise it when the same IR would give an entry that an earlier release cannot use, or the reverse.
_VERSION = "1"
_SUFFIX = ".jit"
_DEFAULT_MEGABYTES = 256
_DIGEST_BYTES = hashlib.sha256().digest_size
# Listing the folder costs more than a write, so only this share of the limit passes between checks.
_CHECKS_PER_LIMIT = 16

_unchecked_bytes: dict[Path, int] = {}


def directory() -> Path:
    if chosen := os.environ.get("PYPTO_PRO_CACHE_DIR"):
        return Path(chosen)
    return Path(os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache"), "pypto-pro-cpu")


def size_limit() -> int:
    text = os.environ.get("PYPTO_PRO_CACHE_MB") or str(_DEFAULT_MEGABYTES)
    try:
        return max(0, int(float(text) * 2**20))
    except (ValueError, OverflowError):
        raise ValueError(f"PYPTO_PRO_CACHE_MB must be a number of megabytes, not {text!r}") from None


def key_of(*parts: str) -> str:
    return hashlib.sha256("\0".join((_VERSION, *parts)).encode()).hexdigest()


def _digest(key: str, image: bytes) -> bytes:
    return hashlib.sha256(key.encode() + image).digest()


def read(key: str) -> bytes | None:
    path = directory() / (key + _SUFFIX)
    try:
        content = path.read_bytes()
    except OSError:
        return None
    image = content[_DIGEST_BYTES:]
    if content[:_DIGEST_BYTES] != _digest(key, image):
        return None
    with contextlib.suppress(OSError):
        os.utime(path)  # entries go in the order of their last use
    return image


def write(key: str, image: bytes) -> None:
    folder, limit = directory(), size_limit()
    unfinished = folder / f"{key}.{os.urandom(8).hex()}{_SUFFIX}"
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        unfinished.write_bytes(_digest(key, image) + image)
        unfinished.replace(folder / (key + _SUFFIX))
    except OSError:
        with contextlib.suppress(OSError):
            unfinished.unlink()
        return
    _unchecked_bytes[folder] = _unchecked_bytes.get(folder, limit) + len(image)
    if _unchecked_bytes[folder] * _CHECKS_PER_LIMIT >= limit:
        _unchecked_bytes[folder] = 0
        shrink(limit - limit // _CHECKS_PER_LIMIT)


def entries() -> list[tuple[Path, os.stat_result]]:
    """The least recently used first."""
    found = []
    with contextlib.suppress(OSError):
        for path in directory().glob("?" * 2 * _DIGEST_BYTES + "*" + _SUFFIX):
            with contextlib.suppress(OSError):  # another process may remove it
                found.append((path, path.stat()))
    return sorted(found, key=lambda entry: entry[1].st_mtime_ns)


def shrink(size: int) -> None:
    """Removes entries until at most `size` bytes are left; 0 clears the cache."""
    found = entries()
    total = sum(status.st_size for _, status in found)
    for path, status in found:
        if total > size or size == 0:
            with contextlib.suppress(OSError):
                path.unlink()
                total -= status.st_size
