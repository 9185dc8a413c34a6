"""Sends arrays through a program that returns its parameters, and malformed files to it."""

import io
import subprocess
from pathlib import Path
from typing import Any

import ml_dtypes
import numpy as np

TYPES = {
    "pred": np.bool_,
    "s4": ml_dtypes.int4,
    "u4": ml_dtypes.uint4,
    "s8": np.int8,
    "u16": np.uint16,
    "s32": np.int32,
    "u64": np.uint64,
    "f8e4m3fn": ml_dtypes.float8_e4m3fn,
    "f8e5m2": ml_dtypes.float8_e5m2,
    "f16": np.float16,
    "bf16": ml_dtypes.bfloat16,
    "f32": np.float32,
    "f64": np.float64,
    "c64": np.complex64,
    "c128": np.complex128,
}


def saved(array: Any, version: tuple[int, int] | None = None) -> bytes:
    stream = io.BytesIO()
    np.lib.format.write_array(stream, array, version)
    return stream.getvalue()


def run(shapes: list[str], files: list[bytes]) -> subprocess.CompletedProcess[str]:
    lines = [f"p{i} = {shape} parameter({i})" for i, shape in enumerate(shapes)]
    lines.append(f"ROOT t = ({', '.join(shapes)}) tuple({', '.join(x.split()[0] for x in lines)})")
    Path("same.hlo").write_text("HloModule same\nENTRY main {\n" + "\n".join(lines) + "\n}\n")
    for i, file in enumerate(files):
        Path(f"in{i}.npy").write_bytes(file)
    inputs = [f"--input=in{i}.npy" for i in range(len(files))]
    command = ["hlogpu-run", "same.hlo", "--device=cpu", "--output=out", *inputs]
    return subprocess.run(command, capture_output=True, text=True, check=False)


def test_round_trips() -> None:
    cube = np.arange(3 * 5 * 3).reshape(3, 5, 3) % 7
    cases = [(f"{name}[3,5,3]", cube.astype(dtype)) for name, dtype in TYPES.items()]
    plain = cube.astype(np.float32)
    cases += [
        ("f32[]", np.array(2, np.float32)),
        ("f32[2,0]", np.zeros((2, 0), np.float32)),
        ("f32[3,5,3]{0,2,1}", plain),
        ("s4[3,5,3]{0,2,1}", cube.astype(ml_dtypes.int4)),
    ]
    trips = [(shape, saved(array), saved(array)) for shape, array in cases]
    unusual = [saved(np.asfortranarray(plain)), saved(plain.astype(">f4"))]
    unusual += [saved(plain, (2, 0)), saved(plain, (3, 0))]
    trips += [("f32[3,5,3]", file, saved(plain)) for file in unusual]
    waves = (plain + 1j).astype(np.complex64)
    trips.append(("c64[3,5,3]", saved(waves.astype(">c8")), saved(waves)))

    result = run([shape for shape, _, _ in trips], [file for _, file, _ in trips])
    assert result.returncode == 0, result.stderr
    for i, (shape, _, expected) in enumerate(trips):
        # NumPy pads its header further, so that a dimension can grow.
        found = Path(f"out/{i}.npy").read_bytes().split(b"\n", 1)
        header, data = expected.split(b"\n", 1)
        assert (found[0][10:].rstrip(), found[1]) == (header[10:].rstrip(), data), shape


def test_errors() -> None:
    good = saved(np.ones(4, np.float32))
    for file, message in [
        (b"", "not a .npy file"),
        (good[:20], "ends inside its header"),
        (good[:-1], "has 15 bytes of data, expected 16"),
        (good.replace(b"\x01\x00", b"\x04\x00", 1), "has version 4"),
        (good.replace(b"(4,), ", b"(-4,),"), "negative size -4"),
        (good.replace(b"'shape'", b"'sharp'"), "unknown key 'sharp'"),
        (saved(np.array(["a", "b"])), "NumPy's type 'U1', expected 'f4' for f32"),
        (saved(np.zeros(4, [("a", "f4")])), "expected a string"),
        (saved(np.ones(5, np.float32)), "the array is f32[5], expected f32[4]"),
    ]:
        result = run(["f32[4]"], [file])
        assert result.returncode == 1, message
        assert result.stderr.startswith("in0.npy: error: parameter 0: "), result.stderr
        assert message in result.stderr, result.stderr


def test_random_values() -> None:
    assert run(["f32[400000]", "bf16[400000]", "s32[400000]", "pred[400000]"], []).returncode == 0
    single, brain, whole, truth = (np.load(f"out/{i}.npy") for i in range(4))
    for values in (single, brain.view(ml_dtypes.bfloat16).astype(np.float32)):
        assert abs(values.mean()) < 0.02
        assert abs(values.std() - 1) < 0.02
    assert 0 <= whole.min() < 2**20 < 2**29 < whole.max() < 2**30
    assert abs(truth.mean() - 0.5) < 0.01


test_round_trips()
test_errors()
test_random_values()
