"""The disk cache of machine code. It is disposable: whatever goes wrong with it only costs a compilation.

An entry is named after a hash of all that its code depends on, and starts with a hash of its name
and content. It is written under another name and then renamed, so writers need no lock.

Any writer can compute those hashes, so they only detect damage. Trust rests on ownership and permissions.
"""

from __future__ import annotations

import contextlib
import hashlib
import os
import re
import stat
from pathlib import Path

# Part of every key. Raise it when the same IR would give an entry that an earlier release cannot use, or the reverse.
_VERSION = "1"
_SUFFIX = ".jit"
_NAME = re.compile(r"(?P<key>[0-9a-f]{64})(?P<unfinished>\.[0-9a-f]{16})?" + re.escape(_SUFFIX))
_DEFAULT_MEGABYTES = 256
_DIGEST_BYTES = hashlib.sha256().digest_size
_LARGEST_ENTRY = 256 << 20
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


def _others_can_write(status: os.stat_result) -> bool:
    return status.st_uid not in (os.geteuid(), 0) or bool(status.st_mode & (stat.S_IWGRP | stat.S_IWOTH))


def is_exposed(folder: Path | None = None) -> bool:
    """Whether another user can write to the folder. The cache is then not used."""
    with contextlib.suppress(OSError):
        return _others_can_write((folder or directory()).stat())
    return False


def _intact_image(path: Path, key: str) -> tuple[bytes, os.stat_result] | None:
    """The status is that of the very file that was read, whatever has been renamed meanwhile."""
    with (
        contextlib.suppress(OSError),
        open(
            path, "rb", opener=lambda name, flags: os.open(name, flags | os.O_NOFOLLOW | os.O_NONBLOCK)
        ) as file,
    ):
        status = os.fstat(file.fileno())
        if stat.S_ISREG(status.st_mode) and status.st_size <= _LARGEST_ENTRY:
            digest, image = file.read(_DIGEST_BYTES), file.read()
            if digest == _digest(key, image):
                return image, status
    return None


def read(key: str) -> bytes | None:
    path = directory() / (key + _SUFFIX)
    found = None if is_exposed() else _intact_image(path, key)
    if found is None or _others_can_write(found[1]):
        return None
    with contextlib.suppress(OSError):
        os.utime(path)  # entries go in the order of their last use
    return found[0]


def write(key: str, image: bytes) -> None:
    folder, limit = directory(), size_limit()
    if is_exposed():
        return
    unfinished = folder / f"{key}.{os.urandom(8).hex()}{_SUFFIX}"
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        with open(unfinished, "xb", opener=lambda name, flags: os.open(name, flags, 0o644)) as file:
            file.write(_digest(key, image) + image)
        unfinished.replace(folder / (key + _SUFFIX))
    except OSError:
        with contextlib.suppress(OSError):
            unfinished.unlink()
        return
    _unchecked_bytes[folder] = _unchecked_bytes.get(folder, limit) + len(image)
    if _unchecked_bytes[folder] * _CHECKS_PER_LIMIT >= limit:
        _unchecked_bytes[folder] = 0
        shrink(limit - limit // _CHECKS_PER_LIMIT)


def _named_like_entries() -> list[tuple[Path, os.stat_result]]:
    """The least recently used first."""
    found = []
    with contextlib.suppress(OSError):
        for path in directory().iterdir():
            if _NAME.fullmatch(path.name):
                with contextlib.suppress(OSError):  # another process may remove it
                    found.append((path, path.lstat()))
    return sorted(found, key=lambda entry: entry[1].st_mtime_ns)


def _is_ours(path: Path) -> bool:
    """Other programs name files after hashes too, so the content must prove it."""
    name = _NAME.fullmatch(path.name)
    return name is not None and bool(name["unfinished"] or _intact_image(path, name["key"]))


def entry_sizes() -> list[int]:
    return [status.st_size for path, status in _named_like_entries() if _is_ours(path)]


def shrink(size: int) -> None:
    """Removes entries until at most `size` bytes are left; 0 clears the cache."""
    found = _named_like_entries()
    total = sum(status.st_size for _, status in found)
    for path, status in found:
        if total > size or size == 0:
            with contextlib.suppress(OSError):
                if _is_ours(path):
                    path.unlink()
                total -= status.st_size
