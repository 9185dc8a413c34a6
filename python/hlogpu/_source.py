"""A program's text, and what the compiler makes of it."""

import os
import re
import warnings
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple, Protocol, Self, runtime_checkable

from . import _core
from ._errors import CompileError, CompileWarning, UnknownSizesError


@runtime_checkable
class Lowered(Protocol):
    """What `jax.jit(f).lower(...)` returns."""

    def as_text(self) -> str: ...


TextOrPath = str | bytes | os.PathLike[str] | Lowered
Option = bool | int | str | Sequence[str] | os.PathLike[str] | None


class Source(NamedTuple):
    text: bytes
    name: bytes

    @classmethod
    def read(cls, program: TextOrPath) -> Self:
        if isinstance(program, bytes):
            return cls(program, b"<text>")
        if isinstance(program, Lowered):
            program = program.as_text()
        if isinstance(program, str) and _is_text(program):
            return cls(program.encode(), b"<text>")
        return cls(Path(program).read_bytes(), os.fsencode(program))

    def emit(self, stage: str, options: Mapping[str, Option]) -> bytes:
        return _report(*_core.compile(self.text, self.name, to_flags(options), stage))

    def outline(self, key: str) -> bytes:
        """A module in generic form, after `hlogpu-outline-pieces`."""
        return _report(*_core.outline(self.text, self.name, key))


def _is_text(program: str) -> bool:
    """Every program has a brace, and few names of files do. A faulty one at least has spaces."""
    if re.search("[{\n]|^$", program):
        return True
    return " " in program and not os.access(program, os.F_OK)


def _report(output: bytes | None, messages: bytes) -> bytes:
    text = messages.decode(errors="replace").rstrip()
    if output is None:
        raise (UnknownSizesError if _core.unknown_sizes in text else CompileError)(text)
    if text:
        warnings.warn(text, CompileWarning, stacklevel=3)
    return output


def to_flags(options: Mapping[str, Option]) -> str:
    """`{"max_unroll": 2, "ftz": True}` is "ftz=true max-unroll=2"."""
    flags = []
    for name, value in sorted(options.items()):
        if value is None:
            continue
        if name == "tuned_file" and not re.search("[{}'\"]", path := str(value)):
            flags.append(f"tuned-file={{{path}}}")
            continue
        if isinstance(value, list | tuple):
            value = ",".join(value)
        text = str(value).lower() if isinstance(value, bool) else str(value)
        if not re.fullmatch(r"[\w.,:+<=-]*", text):
            raise CompileError(f"error: invalid value {text!r} for the option {name!r}")
        if text:
            flags.append(f"{name.replace('_', '-')}={text}")
    return " ".join(flags)


def opt(text: TextOrPath, pipeline: str | Sequence[str] = "") -> str:
    """Runs passes, written as for `mlir-opt --pass-pipeline`, and returns the MLIR after them."""
    passes = pipeline if isinstance(pipeline, str) else ",".join(pipeline)
    return _report(*_core.transform(*Source.read(text), passes)).decode()
