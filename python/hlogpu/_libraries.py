"""What a call needs from each library of arrays: memory, a stream and a few copies."""

import functools
import importlib
import math
import operator
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import ml_dtypes  # noqa: F401 (teaches NumPy the names of its types)
import numpy as np

HOST = -1
ALIGNMENT = 16


class NumPy:
    """The other libraries differ from it where they say so. None is imported before it is used."""

    module = "numpy"
    exporter: Callable[[Any], Any] | None = None

    def __init__(self) -> None:
        self.xp: Any = importlib.import_module(self.module)

    def get_dtype(self, name: str) -> Any:
        return np.dtype(name)

    def can_export(self, dtype: str) -> bool:
        return np.dtype(dtype).type.__module__ == "numpy"

    def find_device(self, arguments: Sequence[Any]) -> int:
        return HOST

    def get_stream(self, device: int) -> int:
        return 0

    def make_allocator(self, shape: Sequence[int], dtype: str, device: int) -> Callable[[], Any]:
        return functools.partial(self.xp.empty, shape, self.get_dtype(dtype))

    def allocate(self, allocators: Iterable[Callable[[], Any]], device: int) -> list[Any]:
        return [*map(operator.call, allocators)]

    def permute(self, array: Any, order: Sequence[int]) -> Any:
        return array.transpose(order)

    def to_bytes(self, array: Any) -> Any:
        """The elements by rows, at an address that kernels accept."""
        if not array.flags.c_contiguous or self.get_address(array) % ALIGNMENT:
            array = array.copy("C")
        return array.reshape(-1).view("uint8")

    def get_address(self, array: Any) -> Any:
        return array.ctypes.data

    def join(self, start: Any, end: bytes, size: int) -> Any:
        """`size` bytes, of which those between the two parts are undefined."""
        whole = self.xp.empty_like(start, shape=size)
        whole[: len(start)] = start
        whole[size - len(end) :] = self.xp.asarray(np.frombuffer(end, np.uint8))
        return whole


class CuPy(NumPy):
    module = "cupy"
    # The program runs on CuPy's own stream, so nothing has to wait.
    exporter = operator.methodcaller("__dlpack__", stream=-1)

    def find_device(self, arguments: Sequence[Any]) -> int:
        return int(self.xp.cuda.runtime.getDevice())

    def get_stream(self, device: int) -> int:
        return int(self.xp.cuda.get_current_stream(device).ptr)

    def make_allocator(self, shape: Sequence[int], dtype: str, device: int) -> Callable[[], Any]:
        return functools.partial(self.xp.ndarray, shape, self.get_dtype(dtype))

    def get_address(self, array: Any) -> Any:
        return array.data.ptr


class PyTorch(NumPy):
    module = "torch"

    def __init__(self) -> None:
        super().__init__()
        # Unlike `__dlpack__`, it is not written in Python and orders no streams.
        self.exporter = self.xp.to_dlpack

    def get_dtype(self, name: str) -> Any:
        if not hasattr(self.xp, name):
            raise TypeError(f"PyTorch has no type {name}")
        return getattr(self.xp, name)

    def can_export(self, dtype: str) -> bool:
        return True

    def find_device(self, arguments: Sequence[Any]) -> int:
        for argument in arguments:
            if getattr(argument, "is_cuda", False):
                return int(argument.get_device())
        return HOST

    def get_stream(self, device: int) -> int:
        # `torch.cuda.current_stream` takes longer than a launch.
        return 0 if device == HOST else int(self.xp._C._cuda_getCurrentRawStream(device))

    def make_allocator(self, shape: Sequence[int], dtype: str, device: int) -> Callable[[], Any]:
        # What the code of `torch.compile` calls. `torch.empty` takes three times as long.
        guards = self.xp._C._dynamo.guards
        empty = guards._empty_strided_cpu if device == HOST else guards._empty_strided_cuda
        strides = tuple(math.prod(shape[dim + 1 :]) for dim in range(len(shape)))
        return functools.partial(empty, tuple(shape), strides, self.get_dtype(dtype))

    def allocate(self, allocators: Iterable[Callable[[], Any]], device: int) -> list[Any]:
        with self.xp.cuda.device(device):
            return super().allocate(allocators, device)

    def permute(self, array: Any, order: Sequence[int]) -> Any:
        return array.permute(order)

    def to_bytes(self, array: Any) -> Any:
        flat = array.detach().resolve_conj().resolve_neg().reshape(-1)
        if flat.stride(0) != 1 or flat.data_ptr() % ALIGNMENT:
            flat = flat.new_empty(len(flat)).copy_(flat)
        return flat.view(self.xp.uint8)

    def join(self, start: Any, end: bytes, size: int) -> Any:
        whole = start.new_empty(size)
        whole[: len(start)] = start
        whole[size - len(end) :] = start.new_tensor(list(end))
        return whole


class Jax(NumPy):
    module = "jax.numpy"

    def to_bytes(self, array: Any) -> Any:
        return array.reshape(-1).view("uint8")

    def join(self, start: Any, end: bytes, size: int) -> Any:
        padded = self.xp.pad(start, (0, size - len(start) - len(end)))
        return self.xp.concatenate([padded, np.frombuffer(end, np.uint8)])


# Among arguments of several libraries, the first of these makes the results.
BY_PACKAGE = {"torch": PyTorch, "cupy": CuPy, "jax": Jax, "jaxlib": Jax, "numpy": NumPy}


def _find_kind(array_type: type) -> type[NumPy] | None:
    packages = (base.__module__.partition(".")[0] for base in array_type.__mro__)
    return next((BY_PACKAGE[name] for name in packages if name in BY_PACKAGE), None)


find_kind: Callable[[type], type[NumPy] | None] = functools.cache(_find_kind)
get_library: Callable[[type], NumPy] = functools.cache(lambda kind: kind())
