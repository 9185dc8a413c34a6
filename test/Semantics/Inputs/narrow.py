"""narrow.py COMMAND...: compares the types below 16 bits with ml_dtypes, on every value."""

from typing import Any

import ml_dtypes
import numpy as np
from harness import Array, run

FLOATS = {
    "f4e2m1fn": ml_dtypes.float4_e2m1fn,
    "f8e3m4": ml_dtypes.float8_e3m4,
    "f8e4m3": ml_dtypes.float8_e4m3,
    "f8e4m3b11fnuz": ml_dtypes.float8_e4m3b11fnuz,
    "f8e4m3fn": ml_dtypes.float8_e4m3fn,
    "f8e4m3fnuz": ml_dtypes.float8_e4m3fnuz,
    "f8e5m2": ml_dtypes.float8_e5m2,
    "f8e5m2fnuz": ml_dtypes.float8_e5m2fnuz,
    "f8e8m0fnu": ml_dtypes.float8_e8m0fnu,
}
INTEGERS = {"s2": ml_dtypes.int2, "s4": ml_dtypes.int4, "u4": ml_dtypes.uint4}


def require_same(name: str, got: Array, want: Array) -> None:
    got, want = got.astype(np.float64), want.astype(np.float64)
    np.testing.assert_array_equal(got, want, err_msg=name)
    np.testing.assert_array_equal(np.signbit(got[want == 0]), np.signbit(want[want == 0]), name)


def check_float(name: str, dtype: Any) -> None:
    every = np.arange(2 ** ml_dtypes.finfo(dtype).bits, dtype=np.uint8).view(dtype)
    # Every tie, its neighbours, and the values that no narrow type holds.
    ties = (np.arange(2**16, dtype=np.uint32) << 16).view(np.float32)
    wide = np.concatenate([ties, np.nextafter(ties, np.inf), np.nextafter(ties, -np.inf)])[:-1]
    if name == "f4e2m1fn":
        wide = wide[~np.isnan(wide)]
    n, m = len(every), len(wide)
    got = run(
        [
            f"x = {name}[{n}] parameter(0)",
            f"w = f32[{m}] parameter(1)",
            f"decoded = f32[{n}] convert(x)",
            f"encoded = {name}[{m}] convert(w)",
            f"square = {name}[{n}] multiply(x, x)",
        ],
        {
            "decoded": (f"f32[{n}]", np.float32),
            "encoded": (f"{name}[{m}]", dtype),
            "square": (f"{name}[{n}]", dtype),
        },
        every,
        wide,
    )
    require_same(f"from {name}", got["decoded"], every)
    require_same(f"to {name}", got["encoded"], wide.astype(dtype))
    require_same(f"{name} squared", got["square"], (every.astype(np.float32) ** 2).astype(dtype))


def check_integer(name: str, dtype: Any) -> None:
    info = ml_dtypes.iinfo(dtype)
    values = np.arange(info.min, info.max + 1)
    # An odd count leaves part of the last byte unused.
    x, y = (grid.ravel()[1:] for grid in np.meshgrid(values, values))
    floats = np.linspace(-20, 20, len(x), dtype=np.float32)
    mask, shape = 2**info.bits - 1, f"{name}[{len(x)}]"
    want = {
        "multiply(x, y)": x * y,
        "divide(x, y)": np.where(y == 0, -1, np.trunc(x / np.where(y == 0, 1, y))).astype(int),
        "maximum(x, y)": np.maximum(x, y),
        "shift-right-logical(x, y)": (x & mask) >> (y & mask),
        "popcnt(x)": np.bitwise_count(x & mask),
        "convert(f)": np.clip(floats, info.min, info.max).astype(int),
    }
    body = [f"x = {shape} parameter(0)", f"y = {shape} parameter(1)"]
    body += [f"f = f32[{len(x)}] parameter(2)"]
    body += [f"r{index} = {shape} {op}" for index, op in enumerate(want)]
    results = {f"r{index}": (shape, dtype) for index in range(len(want))}
    got = run(body, results, x.astype(dtype), y.astype(dtype), floats)
    for result, (op, expected) in zip(got.values(), want.items(), strict=True):
        require_same(f"{name} {op}", result, expected.astype(dtype))


with np.errstate(all="ignore"):
    for hlo_name, numpy_type in FLOATS.items():
        check_float(hlo_name, numpy_type)
    for hlo_name, numpy_type in INTEGERS.items():
        check_integer(hlo_name, numpy_type)
