"""Compiled programs as functions."""

import os
import threading
import warnings
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from . import _cache, _core
from ._errors import CompileWarning, Error, LibraryError, UnknownSizesError
from ._sizes import BySizes
from ._source import Option, Source, TextOrPath, to_flags

Call = Callable[..., Any]

# A child would wait for ever for a module that another thread of its parent was importing.
_importing = threading.Lock()
os.register_at_fork(
    before=_importing.acquire, after_in_parent=_importing.release, after_in_child=_importing.release
)


class Executable:
    """A compiled program, from `compile` or `load`. Calls are thread-safe, and take turns."""

    def __init__(
        self,
        program: _core.Program,
        source: Source | None = None,
        options: Mapping[str, Option] | None = None,
    ) -> None:
        self._program, self._source, self._options = program, source, dict(options or {})
        # By the types of the arguments, and whether the results are fresh arrays.
        self._calls: dict[tuple[frozenset[type], bool], Call] = {}
        self._not_in_place: Executable | None = None
        self.target = program.target
        self.parameters, self.results = tuple(program.parameters), tuple(program.results)

    def __call__(self, *arguments: Any, out: Any = None) -> Any:
        """Runs the program on one array for each parameter.

        The result is an array of the arguments' library, or a tuple of them if there are several.
        `out` gives arrays to write them to.
        """
        key = frozenset(map(type, arguments)), out is None
        call = self._calls.get(key)
        if call is None:
            # Imported here, so that the tools start without NumPy.
            with _importing:
                from ._call import prepare

            executable = self._for_fresh_results() if out is None else self
            call = self._calls[key] = prepare(executable, key[0])
        return call(*arguments) if out is None else call(*arguments, out=out)

    def ir(self, level: str = "hlo") -> str:
        """The program at a stage of `hlogpu-opt --emit` that is text, such as "fused" or "ptx"."""
        if level == "plan":
            return self._program.describe()
        if level in ("cubin", "hsaco", "obj", "exe"):
            raise ValueError(f"the stage {level!r} is not text")
        if self._source is None:
            raise Error("an executable from a file holds only machine code and its 'plan'")
        return self._source.emit(level, {"libraries": True, **self._options}).decode()

    def save(self, path: str | os.PathLike[str]) -> None:
        """Writes the `exe` file, for `load`, `hlogpu-run` and the runtime library.

        If that fails, an older file of this name stays as it was.
        """
        _core.write_file(os.fsencode(path), self._program.file, 0o666)

    @staticmethod
    def load(path: str | os.PathLike[str]) -> "Executable":
        """Reads and verifies an `exe` file."""
        try:
            return _parse(Path(path).read_bytes())
        except Error as error:
            raise Error(f"{path}: {error}") from None

    def __reduce__(self) -> tuple[Any, ...]:
        return _parse, (self._program.file, self._source, self._options)

    def __repr__(self) -> str:
        parameters, results = (", ".join(map(repr, x)) for x in (self.parameters, self.results))
        signature = f"{self._program.name}({parameters}) -> ({results})"
        return f"<hlogpu.Executable {signature} for {self.target}>"

    def _for_fresh_results(self) -> "Executable":
        """This one, or the same program anew if this one would first copy arguments into them."""
        if self._source is None or all(x.aliased_parameter is None for x in self.results):
            return self
        # In Python 3.11 `cached_property` would hold a lock meanwhile, which a fork inherits.
        if self._not_in_place is None:
            built = _build(self._source, {**self._options, "in_place": False})
            # Another thread's may have come first, and its call refers to that only weakly.
            self._not_in_place = self._not_in_place or built
        return self._not_in_place

    def _load(self, gpu: int) -> _core.Program:
        """Compiles again, with generated kernels for its routine, if a library declines a call."""
        while True:
            program = self._program
            try:
                program.load(gpu)
                return program
            except LibraryError as error:
                name = f"hlo-call-{error.routine.lower()}"
                disabled = _list_disabled(self._options)
                if self._source is None or name in disabled:
                    raise
                warnings.warn(
                    f"{error}; compiling again without {name}", CompileWarning, stacklevel=2
                )
                options = {**self._options, "disable_passes": [*disabled, name]}
                self._program = _cache.find_or_compile(self._source, options)
                self._options = options


class _Unsized(Executable):
    """A program with unknown sizes, which is compiled once its arrays come."""

    def __init__(self, source: Source, options: Mapping[str, Option], reason: str) -> None:
        self._source, self._options, self._reason = source, dict(options), reason
        self.target = str(options["target"]).partition(":")[0]
        self._sized = BySizes(lambda shapes: _build(source, {**options, "shapes": shapes}))

    def __call__(self, *arguments: Any, out: Any = None) -> Any:
        return self._sized.find(arguments)(*arguments, out=out)

    def __getattr__(self, name: str) -> Any:
        """Everything else needs the sizes."""
        if name in ("_program", "parameters", "results"):
            raise UnknownSizesError(self._reason)
        raise AttributeError(name)

    def __reduce__(self) -> tuple[Any, ...]:
        return _Unsized, (self._source, self._options, self._reason)

    def __repr__(self) -> str:
        return f"<hlogpu.Executable with unknown sizes for {self.target}>"


def _list_disabled(options: Mapping[str, Option]) -> list[str]:
    flag = to_flags({"names": options.get("disable_passes")})
    return flag.removeprefix("names=").split(",") if flag else []


def _parse(file: bytes, *origin: Any) -> Executable:
    return Executable(_core.Program.parse(file), *origin)


def _build(source: Source, options: Mapping[str, Option]) -> Executable:
    return Executable(_cache.find_or_compile(source, options), source, options)


def _choose_target(target: str | None) -> str:
    target = target or ("cuda" if _core.has_gpu() else "cpu")
    return _core.find_target(target, 0) if target in ("cpu", "cuda", "hip") else target


def compile(text_or_path: TextOrPath, target: str | None = None, **options: Option) -> Executable:
    """Compiles XLA's text, StableHLO or MLIR at any level, or finds it in the cache on disk.

    `target` is one of `hlogpu-opt`, or "cuda" or "hip" for the first GPU, or "cpu"; by default
    "cuda" if that exists, else "cpu". The options are those of `hlogpu-opt` too, such as
    `ftz=True`, `max_unroll=4` or `disable_passes=["hlo-fusion"]`.

    A program with unknown sizes and no `shapes` is compiled for the arrays of its calls.
    """
    source, options = Source.read(text_or_path), {**options, "target": _choose_target(target)}
    if str(options["target"]).startswith("host"):
        options.setdefault("libraries", _core.has_host_libraries())
    try:
        return _build(source, options)
    except UnknownSizesError as error:
        return _Unsized(source, options, str(error))


load = Executable.load
