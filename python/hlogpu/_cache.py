"""Compiled programs on disk.

An entry is an `exe` file, which gets its name only when it is whole and has a checksum of its own.
So writers need no lock, and whatever a crash leaves behind is at worst compiled again.

Entries are machine code, so one counts only if nobody else can have written it or its folder.
"""

import contextlib
import hashlib
import os
import stat
import warnings
from collections.abc import Iterator, Mapping
from pathlib import Path

from . import _core
from ._errors import CompileWarning, Error
from ._source import Option, Source, to_flags

MAX_BYTES = 4 << 30
# LLVM's pruning looks only at files whose names begin so.
PREFIX = "llvmcache-"
# Read now, since an upgrade may replace the file under a running process.
BUILD = _core.read_build_id(os.fsencode(_core.__file__))


def _find_folder() -> Path | None:
    if (chosen := os.environ.get("HLOGPU_CACHE_DIR")) is not None:
        return Path(chosen) if chosen else None
    return Path(os.environ.get("XDG_CACHE_HOME") or "~/.cache", "hlogpu").expanduser()


def _is_private(descriptor: int) -> bool:
    status = os.fstat(descriptor)
    return status.st_uid == os.geteuid() and not status.st_mode & (stat.S_IWGRP | stat.S_IWOTH)


@contextlib.contextmanager
def _open_folder() -> Iterator[Path | None]:
    """A path that leads to the very folder that was checked, even if that is renamed meanwhile."""
    folder, descriptor = _find_folder(), None
    if folder:
        with contextlib.suppress(OSError):
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            descriptor = os.open(folder, os.O_PATH | os.O_DIRECTORY)
    if descriptor is None:
        yield None
        return
    try:
        if _is_private(descriptor):
            yield Path(f"/proc/self/fd/{descriptor}")
        else:
            message = (
                f"the cache {folder} is not used, since another user owns it or can write to it"
            )
            warnings.warn(message, CompileWarning, stacklevel=1)
            yield None
    finally:
        os.close(descriptor)


def _make_key(source: Source, options: Mapping[str, Option]) -> str:
    # What the target leaves open: the processor that `host` means, or the choice of ptxas.
    is_host = str(options["target"]).startswith("host")
    machine = _core.describe_host_cpu() if is_host else os.environ.get("CUDA_HOME")
    key = hashlib.sha256(repr((BUILD, machine, to_flags(options), source.name)).encode())
    key.update(source.text)
    with contextlib.suppress(OSError):
        key.update(Path(str(options.get("tuned_file", "hlogpu-tuned.json"))).read_bytes())
    return key.hexdigest()


def _store(entry: Path, file: bytes) -> None:
    # It would pass on its permissions.
    entry.unlink(missing_ok=True)
    _core.write_file(os.fsencode(entry), file, 0o600)
    _core.prune_cache(os.fsencode(entry.parent), MAX_BYTES)


def find_or_compile(source: Source, options: Mapping[str, Option]) -> _core.Program:
    with _open_folder() as folder:
        entry = folder and folder / (PREFIX + _make_key(source, options))
        if entry:
            with contextlib.suppress(OSError, Error), entry.open("rb") as stored:
                if _is_private(stored.fileno()):
                    return _core.Program.parse(stored.read())
        file = source.emit("exe", options)
        if entry:
            # A full or read-only disk costs only time.
            with contextlib.suppress(OSError):
                _store(entry, file)
    return _core.Program.parse(file)
