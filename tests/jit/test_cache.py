"""Whatever happens to the disk cache costs a compilation at most."""

import os
import resource
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from pypto_pro._jit import cache, llvm
from support.host import in_forked_children
from support.simt import run_threads


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("PYPTO_PRO_ENGINE", "jit")
    monkeypatch.setenv("PYPTO_PRO_CACHE_DIR", str(tmp_path / "cache"))
    return tmp_path / "cache"


@pytest.fixture
def compiled(monkeypatch):
    """Grows by one at each compilation."""
    texts, compile_object = [], llvm.compile_object
    monkeypatch.setattr(
        llvm, "compile_object", lambda text, *rest: texts.append(text) or compile_object(text, *rest)
    )
    return texts


def launch(factor=3):
    """Of a kernel that is made anew, so that only the disk can know it."""
    out = np.zeros(32, np.int64)
    run_threads(f"out[t] = t * {factor}", out=out)
    np.testing.assert_array_equal(out, np.arange(32) * factor)


def test_entries_are_found_by_content(folder, compiled):
    for factor in (3, 5, 3, 5):
        launch(factor)
    assert len(compiled) == len(list(folder.iterdir())) == 2


DAMAGE = {
    "emptied": lambda content, other: b"",
    "cut short": lambda content, other: content[: len(content) // 2],
    "one bit": lambda content, other: content[:150] + bytes([content[150] ^ 1]) + content[151:],
    "zeroed": lambda content, other: bytes(len(content)),
    "another entry": lambda content, other: other,
}


@pytest.mark.parametrize("damage", DAMAGE)
def test_a_damaged_entry_is_replaced(damage, folder, compiled):
    launch(3)
    (entry,) = folder.iterdir()
    launch(5)
    (other,) = set(folder.iterdir()) - {entry}
    entry.write_bytes(DAMAGE[damage](entry.read_bytes(), other.read_bytes()))
    launch(3)
    launch(3)
    assert len(compiled) == 3


def test_a_folder_in_place_of_an_entry(folder):
    launch()
    (entry,) = folder.iterdir()
    entry.unlink()
    entry.mkdir()
    launch()
    assert list(folder.iterdir()) == [entry]


def test_a_cache_folder_that_cannot_be_made(folder):
    folder.write_text("a file")
    launch()
    assert folder.read_text() == "a file"


def test_a_read_only_cache_is_still_read(folder, compiled):
    launch(3)
    folder.chmod(0o555)

    def as_a_mere_user():
        os.chdir(folder)
        os.environ["PYPTO_PRO_CACHE_DIR"] = "."
        if os.geteuid() == 0:  # whom permissions do not bind
            os.seteuid(65534)
        launch(3)
        launch(5)
        assert len(compiled) == 2

    in_forked_children(as_a_mere_user)
    assert len(list(folder.iterdir())) == 1


@pytest.mark.parametrize("exposure", ["folder", "group", "entry", "owner", "link"])
def test_code_that_another_user_could_have_written_is_not_loaded(exposure, folder, compiled, tmp_path):
    launch()
    (entry,) = folder.iterdir()
    if exposure == "owner":
        if os.geteuid() != 0:
            pytest.skip("only root can give a file away")
        os.chown(entry, 65534, 65534)
    elif exposure == "link":
        entry.symlink_to(entry.rename(tmp_path / "elsewhere"))
    else:
        (entry if exposure == "entry" else folder).chmod(0o770 if exposure == "group" else 0o707)
    launch()
    assert len(compiled) == 2


def test_a_lax_umask_exposes_nothing(compiled):
    previous = os.umask(0)
    try:
        launch()
        launch()
    finally:
        os.umask(previous)
    assert len(compiled) == 1


def test_a_full_disk_leaves_no_part_of_an_entry(folder):
    def with_room_for_100_bytes():
        resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100))
        launch()

    in_forked_children(with_room_for_100_bytes)
    assert list(folder.iterdir()) == []


def test_processes_write_and_clear_the_same_entries_at_once(folder, compiled):
    def work():
        for factor in (3, 5, 7, 3):
            launch(factor)
            if factor == 5:
                cache.shrink(0)

    in_forked_children(work, count=4)
    assert all(cache.read(path.stem) for path in folder.iterdir())


def test_a_reader_never_misses_an_entry_that_is_being_rewritten():
    key, images = cache.key_of("contested"), [bytes([i]) * 2**18 for i in range(4)]
    with ThreadPoolExecutor(4) as pool:
        assert set(pool.map(lambda image: cache.write(key, image) or cache.read(key), images * 16)) <= set(
            images
        )


def test_the_size_limit_drops_the_least_recently_used(folder, monkeypatch):
    monkeypatch.setenv("PYPTO_PRO_CACHE_MB", "1")
    folder.mkdir()
    (folder / "notes.jit").write_text("not ours")
    keys = [cache.key_of(str(i)) for i in range(100)]
    for age, key in enumerate(keys):
        cache.write(key, bytes(30_000))
        os.utime(folder / f"{key}.jit", (age, age))
        assert cache.read(keys[0])
        assert sum(path.stat().st_size for path in folder.iterdir()) <= 2**20
    assert all(map(cache.read, keys[-25:])) and not any(map(cache.read, keys[1:60]))
    assert (folder / "notes.jit").exists()


def test_a_limit_of_zero_keeps_nothing(folder, monkeypatch):
    monkeypatch.setenv("PYPTO_PRO_CACHE_MB", "0")
    launch()
    assert list(folder.iterdir()) == []


@pytest.mark.parametrize("limit", ["plenty", "nan", "inf"])
def test_a_bad_limit_is_named(limit, monkeypatch):
    monkeypatch.setenv("PYPTO_PRO_CACHE_MB", limit)
    with pytest.raises(ValueError, match=f"PYPTO_PRO_CACHE_MB must be a number of megabytes, not '{limit}'"):
        launch()
