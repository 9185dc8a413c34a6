"""The cache on disk."""

import os
import re
import signal
from pathlib import Path

import hlogpu
import numpy as np
import pytest
from common import ADD, start_python
from hlogpu import _cache, _core

X = np.ones((2, 3), np.float32)
COMPILE = f"import hlogpu; print(hlogpu.compile({ADD!r}, 'host').target)"


@pytest.fixture
def folder(tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> Path:
    monkeypatch.setenv("HLOGPU_CACHE_DIR", str(tmp_path))
    return tmp_path


def list_entries(folder: Path) -> list[Path]:
    return [path for path in folder.glob("llvmcache-*") if not path.suffix]


def check_add() -> None:
    np.testing.assert_array_equal(hlogpu.compile(ADD, "host")(X, X), 2 * X)


def test_concurrent_writers_leave_one_entry(folder: Path, monkeypatch: pytest.MonkeyPatch) -> None:
    writers = [start_python(COMPILE) for _ in range(4)]
    assert [writer.communicate()[0] for writer in writers] == ["host\n"] * 4
    assert len(list(folder.glob("llvmcache-*"))) == 1
    monkeypatch.delattr(_core, "compile")
    check_add()


def test_key(folder: Path, monkeypatch: pytest.MonkeyPatch) -> None:
    hlogpu.compile(ADD, "host")
    hlogpu.compile(ADD.replace(" add(", " multiply("), "host")
    hlogpu.compile(ADD, "gfx942")
    hlogpu.compile(ADD, "host", ftz=True, max_unroll=2)
    hlogpu.compile(ADD, "host", max_unroll=2, ftz=True)
    assert len(list_entries(folder)) == 4
    assert _cache.BUILD
    monkeypatch.setattr(_cache, "BUILD", b"another")
    hlogpu.compile(ADD, "host")
    assert len(list_entries(folder)) == 5


def test_kill_in_mid_write(folder: Path) -> None:
    # The kernel ends the process once it has written 100 bytes of the entry.
    limit = """
import hlogpu._cache, resource, signal
store = hlogpu._cache._store
def limited(*arguments):
    signal.signal(signal.SIGXFSZ, signal.SIG_DFL)
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100))
    store(*arguments)
hlogpu._cache._store = limited
"""
    with start_python(limit + COMPILE) as writer:
        assert writer.wait() == -signal.SIGXFSZ
    assert [path.stat().st_size for path in folder.iterdir()] == [100]
    assert not list_entries(folder)
    check_add()


def test_damaged_entry_is_replaced(folder: Path) -> None:
    check_add()
    (entry,) = list_entries(folder)
    whole = entry.read_bytes()
    for damaged in (b"", whole[:200], whole[:-1] + bytes([whole[-1] ^ 1])):
        entry.write_bytes(damaged)
        check_add()
        assert len(entry.read_bytes()) == len(whole)
        hlogpu.load(entry)


def test_old_files_are_removed(folder: Path) -> None:
    stale, foreign = folder / "llvmcache-0.partial", folder / "notes"
    for path in (stale, foreign):
        path.touch()
        os.utime(path, (0, 0))
    check_add()
    assert not stale.exists()
    assert foreign.exists()


def test_is_private_whatever_the_umask(folder: Path, monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.setenv("HLOGPU_CACHE_DIR", str(folder / "new"))
    with start_python(COMPILE, umask=0) as writer:
        assert writer.wait() == 0
    paths = folder / "new", *list_entries(folder / "new")
    assert [path.stat().st_mode & 0o777 for path in paths] == [0o700, 0o600]


def plant_entry(folder: Path) -> Path:
    """Puts a program that subtracts where the cache looks for the one that adds."""
    check_add()
    (entry,) = list_entries(folder)
    hlogpu.compile(ADD.replace(" add(", " subtract("), "host").save(entry)
    assert not hlogpu.compile(ADD, "host")(X, X).any()
    return entry


@pytest.mark.parametrize("mode", [0o770, 0o1707, None])
def test_folder_of_others(mode: int | None, folder: Path, monkeypatch: pytest.MonkeyPatch) -> None:
    entry = plant_entry(folder)
    planted = entry.read_bytes()
    if mode:
        folder.chmod(mode)
    else:
        monkeypatch.setattr(os, "geteuid", lambda: folder.stat().st_uid + 1)
    with pytest.warns(hlogpu.CompileWarning, match="another user owns it or can write to it"):
        check_add()
    assert entry.read_bytes() == planted


def test_entry_that_others_can_write(folder: Path) -> None:
    entry = plant_entry(folder)
    entry.chmod(0o666)
    check_add()
    assert entry.stat().st_mode & 0o777 == 0o600


@pytest.mark.parametrize("setting", ["", "/dev/null/folder"])
def test_without_a_cache(setting: str, tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    monkeypatch.setenv("HLOGPU_CACHE_DIR", setting)
    check_add()
    assert not list(tmp_path.iterdir())


def test_tuned_schedules_are_part_of_the_key(folder: Path) -> None:
    program = "ENTRY m { x = f32[2048,1024] parameter(0) ROOT y = f32[2048,1024] negate(x) }"
    tuned = folder / "tuned here.json"
    executable = hlogpu.compile(program, "host", tune=True, tuned_file=tuned)
    assert (executable(np.ones((2048, 1024), np.float32)) == -1).all()
    before = hlogpu.compile(program, "host", tuned_file=tuned).ir("plan")
    own = "inner = <blocks = 7, vector = 4>, domain"
    tuned.write_text(re.sub("inner = <.*, domain", own, tuned.read_text()))
    after = hlogpu.compile(program, "host", tuned_file=tuned).ir("plan")
    assert '"grid_x": 7,' in after
    assert '"grid_x": 7,' not in before
