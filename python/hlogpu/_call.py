"""A call of an executable. All that follows from the arguments' types is decided once."""

import functools
import importlib.util
import operator
import weakref
from collections.abc import Callable
from typing import Any, cast

import numpy as np

from . import _buffers, _core
from ._executable import Call, Executable
from ._libraries import BY_PACKAGE, CuPy, Jax, NumPy, PyTorch, find_kind, get_library

# DLPack's numbers.
ROCM, LEGACY_STREAM = 10, 1
GPUS = (2, 13, ROCM)
# How the names of the element types begin that a Python number may stand for.
NUMBERS: dict[type, tuple[str, ...]] = {
    bool: ("pred",),
    int: ("s", "u", "f", "bf", "c"),
    float: ("f", "bf", "c"),
    complex: ("c",),
}

# The caller on a device, what makes each result there, and what encodes an argument for it.
Loaded = tuple[_core.Caller, list[Callable[[], Any]], Callable[[int, Any], Any]]
_get_form = operator.attrgetter("__class__", "dtype", "shape")


def prepare(executable: Executable, types: frozenset[type]) -> Call:
    kinds = {find_kind(array_type) for array_type in types}
    # A cycle would keep the device's memory until Python next collects garbage.
    executable = cast(Executable, weakref.proxy(executable))
    if None in kinds:
        return functools.partial(_call_adopted, executable)
    kind = next((kind for kind in BY_PACKAGE.values() if kind in kinds), NumPy)
    if kind is Jax:
        # Its `__dlpack__` and `from_dlpack` take several times as long as a jitted call.
        from .jax._ffi import prepare as prepare_jitted

        return prepare_jitted(executable, has_numpy=NumPy in kinds)
    return _DirectCall(executable, get_library(kind), is_mixed=len(kinds) > 1).run


def check_count(executable: Executable, arguments: tuple[Any, ...]) -> None:
    if len(arguments) != len(executable.parameters):
        raise TypeError(f"got {len(arguments)} arguments, expected {len(executable.parameters)}")


def _adopt(value: Any, tensor: _core.Tensor, index: int) -> Any:
    """Makes an array of a known library from a Python number or any other DLPack array."""
    if find_kind(type(value)):
        return value
    if tensor.element_type == "token":
        return np.empty(0, np.uint8)
    if tensor.element_type.startswith(NUMBERS.get(type(value), ())):
        return np.asarray(value, _buffers.get_dtype(tensor))
    if not hasattr(value, "__dlpack__"):
        raise TypeError(f"argument {index} is a {type(value).__name__}, expected an array {tensor}")
    if value.__dlpack_device__()[0] not in GPUS:
        return np.from_dlpack(value)
    for kind in (CuPy, PyTorch, Jax):
        if importlib.util.find_spec(kind.module.partition(".")[0]):
            return get_library(kind).xp.from_dlpack(value)
    raise TypeError("results on a GPU need CuPy, PyTorch or JAX")


def _call_adopted(executable: Executable, *arguments: Any, out: Any = None) -> Any:
    check_count(executable, arguments)
    return executable(
        *map(_adopt, arguments, executable.parameters, range(len(arguments))), out=out
    )


class _DirectCall:
    """Runs on the stream of the arguments' library, and takes the results from its allocator."""

    def __init__(self, executable: Executable, library: NumPy, is_mixed: bool) -> None:
        self.parameters, self.results = executable.parameters, executable.results
        self.executable, self.library, self.is_mixed = executable, library, is_mixed
        self.encoded = [i for i, tensor in enumerate(self.results) if self.is_encoded(tensor)]
        self.devices: dict[int, Loaded] = {}
        # The classes, types and shapes of the last `out` that was sound.
        self.accepted: list[tuple[Any, ...]] | None = None

    def is_encoded(self, tensor: _core.Tensor) -> bool:
        """Whether a fresh array of the result's type and shape cannot be its buffer."""
        if 0 < tensor.bits < 8 and type(self.library) is not NumPy:
            raise TypeError(f"{self.library.module} cannot hold the result {tensor}")
        is_plain = tensor.bits >= 8 and not tensor.bounded_dims and not tensor.minor_to_major
        return not (is_plain and self.library.can_export(_buffers.get_dtype(tensor)))

    def load(self, device: int) -> Loaded:
        library, gpu = self.library, max(device, 0)
        allocators = [
            library.make_allocator([tensor.nbytes], "uint8", device)
            if self.is_encoded(tensor)
            else library.make_allocator(tensor.shape, _buffers.get_dtype(tensor), device)
            for tensor in self.results
        ]
        export = functools.partial(_export, library, device)
        exporter = export if self.is_mixed else library.exporter
        caller = _core.Caller(self.executable._load(gpu), gpu, exporter)
        self.devices[device] = (
            caller,
            allocators,
            functools.partial(_encode, self.parameters, export),
        )
        return self.devices[device]

    def run(self, *arguments: Any, out: Any = None) -> Any:
        library = self.library
        device = library.find_device(arguments)
        caller, allocators, encode = self.devices.get(device) or self.load(device)
        if out is None:
            results = library.allocate(allocators, device)
        else:
            out = self.check_out(out)
            results = out.copy()
            for index in self.encoded:
                (results[index],) = library.allocate([allocators[index]], device)
        # Another library may reuse an argument's memory as soon as the call returns.
        waits = self.is_mixed
        caller.run(arguments, results, library.get_stream(device), waits, out is not None, encode)
        for index in self.encoded:
            results[index] = _buffers.decode(library, results[index], self.results[index])
            if out is not None:
                out[index][...] = results[index]
                results[index] = out[index]
        return results[0] if len(results) == 1 else tuple(results)

    def check_out(self, out: Any) -> list[Any]:
        arrays = list(out) if isinstance(out, list | tuple) else [out]
        if len(arrays) != len(self.results):
            raise TypeError(f"`out` has {len(arrays)} arrays, expected {len(self.results)}")
        try:
            forms = [*map(_get_form, arrays)]
        except AttributeError:
            forms = None
        if forms is None or forms != self.accepted:
            for index, array in enumerate(arrays):
                self.check_result(array, index)
            self.accepted = forms
        if type(self.library) is NumPy:
            for index, array in enumerate(arrays):
                if not array.flags.writeable:
                    raise ValueError(f"result {index} is read-only")
        return arrays

    def check_result(self, array: Any, index: int) -> None:
        tensor = self.results[index]
        if find_kind(type(array)) is not type(self.library):
            raise TypeError(f"result {index} is not an array of {self.library.module}")
        if tensor.bounded_dims:
            raise TypeError(f"result {index} is {tensor}, whose size `out` cannot know")
        _buffers.check(array, tensor, f"result {index}")


def _export(library: NumPy, device: int, array: Any) -> Any:
    """Hands any array over to the stream that `library` uses on `device`."""
    if library.exporter and find_kind(type(array)) is type(library):
        return library.exporter(array)
    kind = array.__dlpack_device__()[0]
    if kind not in GPUS:
        return array
    default = 0 if kind == ROCM else LEGACY_STREAM
    return array.__dlpack__(stream=library.get_stream(device) or default)


def _encode(
    parameters: tuple[_core.Tensor, ...], export: Callable[[Any], Any], index: int, array: Any
) -> Any:
    tensor, kind = parameters[index], find_kind(type(array)) or NumPy
    _buffers.check(array, tensor, f"argument {index}")
    if kind is NumPy or tensor.bits < 8:
        return _buffers.encode(get_library(NumPy), np.asarray(array), tensor)
    return export(_buffers.encode(get_library(kind), array, tensor))
