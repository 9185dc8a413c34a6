"""Times programs through `hlogpu-run`, the C API, Python and JAX, on JAX's default device."""

import argparse
import ctypes
import functools
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import hlogpu
import jax
import jax.numpy as jnp
import numpy as np
from hlogpu._buffers import get_dtype
from run import row_major
from versus_jit import Call, list_libraries, print_head, print_row, time_calls, time_tool

BATCH_US, MOST_CALLS = 30e3, 1000


def draw(tensor: hlogpu.Tensor) -> Any:
    """Positive, so that no result is NaN. Repeating a few numbers is quicker than drawing all."""
    numbers = np.random.default_rng(0).uniform(0.5, 2, 1009).astype(get_dtype(tensor))
    return np.resize(numbers, tensor.shape)


class CApi:
    """An executable in the runtime library, with buffers of its own."""

    def __init__(self, library: Path, file: bytes, executable: hlogpu.Executable) -> None:
        self.runtime, self.handle = ctypes.CDLL(str(library.resolve())), ctypes.c_void_p()
        self.runtime.hlogpuGetLastError.restype = ctypes.c_char_p
        size = ctypes.c_size_t(len(file))
        self.check(self.runtime.hlogpuLoad(file, size, 0, ctypes.byref(self.handle)))
        parameters = [jnp.array(draw(tensor)) for tensor in executable.parameters]
        results = [
            jnp.array(draw(x)) if x.aliased_parameter is None else parameters[x.aliased_parameter]
            for x in executable.results
        ]
        self.buffers = jax.block_until_ready((parameters, results))
        self.arguments: list[Any] = []
        for arrays in self.buffers:
            addresses = [array.unsafe_buffer_pointer() for array in arrays]
            self.arguments += (
                (ctypes.c_void_p * len(arrays))(*addresses),
                ctypes.c_size_t(len(arrays)),
            )

    def check(self, status: int) -> None:
        if status:
            sys.exit(self.runtime.hlogpuGetLastError().decode())

    def __call__(self) -> None:
        self.check(self.runtime.hlogpuRun(self.handle, *self.arguments, None))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("runtime", type=Path, help="the path of libHloGpuRuntime.so")
    parser.add_argument("programs", type=Path, nargs="+", help=".hlo files with static shapes")
    options = parser.parse_args()
    on_gpu = jax.default_backend() == "gpu"
    # On a GPU, PyTorch stands for the libraries whose arrays are passed through DLPack.
    name = "PyTorch" if on_gpu else "NumPy"
    wait = list_libraries()[name][1]
    adopt = sys.modules["torch"].from_dlpack if on_gpu else np.array

    print_head("Program, µs", "hlogpu-run", "C API", f"Python, on {name}", "on JAX")
    for path in options.programs:
        executable = hlogpu.compile(row_major(path.read_text()), "cuda" if on_gpu else "cpu")
        with tempfile.NamedTemporaryFile() as saved:
            executable.save(saved.name)
            file = saved.read()
        arguments = list(map(draw, executable.parameters))
        tool, arrays = time_tool(file, arguments), list(map(jnp.array, arguments))
        ways: list[tuple[Call, Callable[[Any], Any]]] = [
            (CApi(options.runtime, file, executable), wait),
            (functools.partial(executable, *map(adopt, arrays)), wait),
            (functools.partial(executable, *arrays), jax.block_until_ready),
        ]
        count = int(np.clip(BATCH_US / tool / (1 + len(arrays) / 100), 4, MOST_CALLS))
        times = [tool, *(time_calls(*way, count)[1] for way in ways)]
        print_row(path.stem, *(f"{time:.1f}" for time in times))


if __name__ == "__main__":
    main()
