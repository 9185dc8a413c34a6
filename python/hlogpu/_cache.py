"""Compiled programs on disk.

An entry is an `exe` file, which gets its name only when it is whole and has a checksum of its own.
So writers need no lock, and whatever a crash leaves behind is at worst compiled again.
"""

import contextlib
import hashlib
import os
import uuid
from collections.abc import Mapping
from pathlib import Path

from . import _core
from ._errors import Error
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


def _make_key(source: Source, options: Mapping[str, Option]) -> str:
    # What the target leaves open: the processor that `host` means, or the choice of ptxas.
    is_host = options["target"] == "host"
    machine = _core.describe_host_cpu() if is_host else os.environ.get("CUDA_HOME")
    key = hashlib.sha256(repr((BUILD, machine, to_flags(options), source.name)).encode())
    key.update(source.text)
    return key.hexdigest()


def _store(entry: Path, file: bytes) -> None:
    entry.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    partial = entry.with_name(f"{PREFIX}{uuid.uuid4().hex}.partial")
    try:
        partial.write_bytes(file)
        partial.replace(entry)
    finally:
        partial.unlink(missing_ok=True)
    _core.prune_cache(os.fsencode(entry.parent), MAX_BYTES)


def find_or_compile(source: Source, options: Mapping[str, Option]) -> _core.Program:
    folder = _find_folder()
    entry = folder and folder / (PREFIX + _make_key(source, options))
    if entry:
        with contextlib.suppress(OSError, Error):
            return _core.Program.parse(entry.read_bytes())
    file = source.emit("exe", options)
    if entry:
        # A full or read-only disk costs only time.
        with contextlib.suppress(OSError):
            _store(entry, file)
    return _core.Program.parse(file)
