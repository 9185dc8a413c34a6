"""boundary.py COMMAND...: bounded parameters and results of each width, rank and layout."""

import math

import ml_dtypes
import numpy as np
from harness import Array, run_text

TYPES = {
    "pred": np.bool_,
    "s4": ml_dtypes.int4,
    "u8": np.uint8,
    "f8e4m3fn": ml_dtypes.float8_e4m3fn,
    "bf16": ml_dtypes.bfloat16,
    "f32": np.float32,
    "f64": np.float64,
    "c64": np.complex64,
    "c128": np.complex128,
}
SHAPES = {"[<=5]": (3,), "[<=4,<=7]{0,1}": (3, 5), "[2,<=5,3]": (2, 2, 3)}

lines, shapes = [], []
inputs: list[Array] = []
for name, dtype in TYPES.items():
    for shape, sizes in SHAPES.items():
        number = len(inputs)
        shapes.append(name + shape)
        lines.append(f"x{number} = {shapes[-1]} parameter({number})")
        lines.append(f"y{number} = {shapes[-1]} reverse(x{number}), dimensions={{0}}")
        values = np.arange(math.prod(sizes)).reshape(sizes) % 7
        inputs.append((values * (1 + 2j) if name[0] == "c" else values).astype(dtype))
names = ", ".join(f"y{number}" for number in range(len(inputs)))
root = f"ROOT all = ({', '.join(shapes)}) tuple({names})"
program = "\n".join(["HloModule boundary", "ENTRY main {", *lines, root, "}"])
results = run_text(program, "hlo", [x.dtype for x in inputs], *inputs)
for shape, x, found in zip(shapes, inputs, results, strict=True):
    assert found.tobytes() == x[::-1].tobytes(), f"{shape}: {found}, expected {x[::-1].ravel()}"
