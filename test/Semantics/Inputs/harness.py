"""Runs one HLO program on NumPy arrays, with the command in the script's arguments."""

import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
import numpy.typing as npt

Array = npt.NDArray[Any]
NAMES = {"float32": "f32", "float64": "f64", "complex64": "c64", "complex128": "c128"}
rng = np.random.default_rng(0)


def draw(dtype: Any, *sizes: int) -> Array:
    values = rng.normal(size=sizes) + 1j * rng.normal(size=sizes)
    return (values if np.dtype(dtype).kind == "c" else values.real).astype(dtype)


def get_shape(array: Array) -> str:
    return f"{NAMES.get(array.dtype.name, 's32')}[{','.join(map(str, array.shape))}]"


def adjoint(a: Array) -> Array:
    return np.conj(a.swapaxes(-1, -2))


def run(body: list[str], results: dict[str, tuple[str, Any]], *inputs: Array) -> dict[str, Array]:
    """`results` maps the name of an instruction in `body` to its HLO shape and its dtype."""
    shapes = ", ".join(shape for shape, _ in results.values())
    lines = ["HloModule test", "ENTRY main {", *body]
    lines += [f"ROOT all = ({shapes}) tuple({', '.join(results)})", "}"]
    dtypes = [dtype for _, dtype in results.values()]
    return dict(zip(results, run_text("\n".join(lines), "hlo", dtypes, *inputs), strict=True))


def run_text(text: str, suffix: str, dtypes: list[Any], *inputs: Array) -> list[Array]:
    """The flattened results of a whole program."""
    with tempfile.TemporaryDirectory() as scratch:
        Path(scratch, f"test.{suffix}").write_text(text)
        command = [*sys.argv[1:], f"{scratch}/test.{suffix}", f"--output={scratch}"]
        for index, value in enumerate(inputs):
            np.save(f"{scratch}/in{index}.npy", value)
            command.append(f"--input={scratch}/in{index}.npy")
        subprocess.run(command, check=True)
        return [read(Path(scratch, f"{index}.npy"), dtype) for index, dtype in enumerate(dtypes)]


def read(path: Path, dtype: Any) -> Array:
    """NumPy cannot load the `<f1` that it writes for f8e5m2, so this skips the header."""
    data = path.read_bytes()
    return np.frombuffer(data[data.index(b"\n", 10) + 1 :], dtype)
