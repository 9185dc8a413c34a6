"""complex.py COMMAND...: compares the complex functions with NumPy's, in extended precision."""

from collections.abc import Callable
from typing import Any

import numpy as np
from harness import Array, run

FUNCTIONS: dict[str, Callable[[Array, Array], Array]] = {
    "acos(x)": lambda x, y: np.arccos(x),
    "acosh(x)": lambda x, y: np.arccosh(x),
    "asin(x)": lambda x, y: np.arcsin(x),
    "asinh(x)": lambda x, y: np.arcsinh(x),
    "atanh(x)": lambda x, y: np.arctanh(x),
    "cosh(x)": lambda x, y: np.cosh(x),
    "cosine(x)": lambda x, y: np.cos(x),
    "divide(x, y)": np.divide,
    "exponential(x)": lambda x, y: np.exp(x),
    "exponential-minus-one(x)": lambda x, y: np.expm1(x),
    "log(x)": lambda x, y: np.log(x),
    "log-plus-one(x)": lambda x, y: 2 * np.arctanh(x / (2 + x)),
    "maximum(x, y)": np.maximum,
    "multiply(x, y)": np.multiply,
    "rsqrt(x)": lambda x, y: 1 / np.sqrt(x),
    "sign(x)": lambda x, y: x / abs(x),
    "sine(x)": lambda x, y: np.sin(x),
    "sinh(x)": lambda x, y: np.sinh(x),
    "sqrt(x)": lambda x, y: np.sqrt(x),
    "tan(x)": lambda x, y: np.tan(x),
    "tanh(x)": lambda x, y: np.tanh(x),
}
# In units of the type's epsilon, relative to the result's modulus.
BOUNDS = {"c64": 2, "c128": 8}


def check(name: str, dtype: Any) -> None:
    rng = np.random.default_rng(0)
    parts = rng.choice([-1, 1], (4, 2000)) * 10 ** rng.uniform(-6, 1.7, (4, 2000))
    x, y = (parts[:2] + 1j * parts[2:]).astype(dtype)
    shape = f"{name}[{len(x)}]"
    body = [f"x = {shape} parameter(0)", f"y = {shape} parameter(1)"]
    body += [f"r{index} = {shape} {op}" for index, op in enumerate(FUNCTIONS)]
    got = run(body, {f"r{index}": (shape, dtype) for index in range(len(FUNCTIONS))}, x, y)
    for result, (op, function) in zip(got.values(), FUNCTIONS.items(), strict=True):
        want = function(x.astype(np.clongdouble), y.astype(np.clongdouble))
        error = np.max(abs(result - want) / abs(want)) / np.finfo(dtype).eps
        assert error <= BOUNDS[name], f"{name} {op} is off by {error} epsilon"


def check_edges() -> None:
    """The two sides of the branch cuts, zeros and infinities."""
    parts = [-np.inf, -2, -0.0, 0.0, 2, np.inf]
    x = np.array([complex(re, im) for re in parts for im in parts], np.complex64)
    shape = f"c64[{len(x)}]"
    body = [f"x = {shape} parameter(0)", f"root = {shape} sqrt(x)", f"log = {shape} log(x)"]
    got = run(body, dict.fromkeys(["root", "log"], (shape, np.complex64)), x)
    with np.errstate(all="ignore"):
        for result, want in zip(got.values(), [np.sqrt(x), np.log(x)], strict=True):
            np.testing.assert_allclose(result.view(np.float32), want.view(np.float32), rtol=1e-6)
            np.testing.assert_array_equal(np.signbit(result.imag), np.signbit(want.imag))


check("c64", np.complex64)
check("c128", np.complex128)
check_edges()
