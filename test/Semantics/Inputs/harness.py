"""Runs one HLO program on NumPy arrays, with the command in the script's arguments."""

import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
import numpy.typing as npt

Array = npt.NDArray[Any]


def run(body: list[str], results: dict[str, tuple[str, Any]], *inputs: Array) -> dict[str, Array]:
    """`results` maps the name of an instruction in `body` to its HLO shape and its dtype."""
    shapes = ", ".join(shape for shape, _ in results.values())
    lines = ["HloModule test", "ENTRY main {", *body]
    lines += [f"ROOT all = ({shapes}) tuple({', '.join(results)})", "}"]
    with tempfile.TemporaryDirectory() as scratch:
        Path(scratch, "test.hlo").write_text("\n".join(lines))
        command = [*sys.argv[1:], f"{scratch}/test.hlo", f"--output={scratch}"]
        for index, value in enumerate(inputs):
            np.save(f"{scratch}/in{index}.npy", value)
            command.append(f"--input={scratch}/in{index}.npy")
        subprocess.run(command, check=True)
        return {
            name: read(Path(scratch, f"{index}.npy"), dtype)
            for index, (name, (_, dtype)) in enumerate(results.items())
        }


def read(path: Path, dtype: Any) -> Array:
    """NumPy cannot load the `<f1` that it writes for f8e5m2, so this skips the header."""
    data = path.read_bytes()
    return np.frombuffer(data[data.index(b"\n", 10) + 1 :], dtype)
