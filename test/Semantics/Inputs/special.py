"""special.py COMMAND...: compares the special functions with series in extended precision."""

import math
from typing import Any

import numpy as np
from harness import Array, run_text

INF, NAN = np.inf, np.nan
rng = np.random.default_rng(0)


def apply(op: str, dtype: Any, *operands: Any) -> Array:
    arrays = [np.array(operand, dtype) for operand in operands]
    tensor = f"tensor<{len(arrays[0])}xf{np.finfo(dtype).bits}>"
    names = [f"%x{index}" for index in range(len(arrays))]
    text = f"""func.func @main({", ".join(f"{name}: {tensor}" for name in names)}) -> {tensor} {{
      %y = chlo.{op} {", ".join(names)} : {tensor}
      return %y : {tensor}
    }}"""
    return run_text(text, "mlir", [dtype], *arrays)[0]


def digamma(x: Array) -> Array:
    far = x + 2000
    steps = sum(1 / (x + k) for k in range(2000))
    return np.asarray(np.log(far) - 1 / (2 * far) - 1 / (12 * far**2) + 1 / (120 * far**4) - steps)


def zeta(s: Array, q: Array) -> Array:
    far = q + 4000
    tail = far / (s - 1) + 0.5 + s / (12 * far) - s * (s + 1) * (s + 2) / (720 * far**3)
    return np.asarray(sum((q + k) ** -s for k in range(4000)) + tail * far**-s)


def bessel_i1e(x: Array) -> Array:
    term = total = x / 2
    for k in range(1, 1000):
        term = term * x * x / (4 * k * (k + 1))
        total = total + term
    return np.asarray(total * np.exp(-abs(x)))


def erf_inv(x: float) -> float:
    low, high = 0.0, 7.0
    while low < (y := (low + high) / 2) < high:
        below = math.erf(y) < abs(x) if abs(x) < 0.5 else math.erfc(y) > 1 - abs(x)
        low, high = (y, high) if below else (low, y)
    return math.copysign(low, x)


def check(op: str, dtype: Any, exact: Any, bound: float, floor: float, *operands: Array) -> None:
    """The bound is in units of epsilon, relative to the result or to `floor` if that is larger."""
    operands = tuple(operand.astype(dtype).astype(np.longdouble) for operand in operands)
    want = exact(*operands)
    error = abs(apply(op, dtype, *operands) - want) / np.maximum(abs(want), floor)
    worst = error.max() / np.finfo(dtype).eps
    print(f"{op} {dtype.__name__}: {worst:.2f}")
    assert worst <= bound, f"expected at most {bound}"


def check_values(dtype: Any) -> None:
    gamma_bound, floor = (0.51, 1e-6) if dtype == np.float32 else (40, 1)
    signs = rng.choice([-1, 1], 500)
    wide = signs * 10 ** rng.uniform(-6, 2.5, 500)
    check("lgamma", dtype, np.vectorize(math.lgamma), gamma_bound, floor, wide)
    check("digamma", dtype, digamma, gamma_bound, floor, wide)
    s, q = rng.uniform(1.01, 12, 500), rng.uniform(0.05, 30, 500)
    check("zeta", dtype, zeta, gamma_bound, 0, s, q)
    check("polygamma", dtype, lambda n, x: -2 * zeta(n + 1, x), gamma_bound, 0, 0 * q + 2, q)
    check("bessel_i1e", dtype, bessel_i1e, 4, 0, wide)
    check("erf_inv", dtype, np.vectorize(erf_inv), 4, 0, rng.uniform(-1, 1, 500))
    near_poles = signs * (1 - np.finfo(dtype).epsneg ** rng.uniform(0, 1, 500))
    check("erf_inv", dtype, np.vectorize(erf_inv), 4, 0, near_poles)


def check_edges(dtype: Any) -> None:
    def expect(op: str, want: list[float], *operands: list[float]) -> None:
        np.testing.assert_array_equal(apply(op, dtype, *operands), want, op)

    expect("lgamma", [0, 0, INF, INF, INF, INF, NAN], [1, 2, 0, -3, INF, -INF, NAN])
    expect("digamma", [NAN, NAN, INF, NAN], [0, -2, INF, NAN])
    expect("zeta", [INF, NAN, INF, NAN, NAN], [1, 0.5, 2, 3, 2.5], [1, 1, -1, -1, -0.5])
    expect("polygamma", [NAN, NAN], [0.5, -1], [1, 1])
    expect("erf_inv", [0, INF, -INF, NAN, NAN], [0, 1, -1, 1.5, NAN])
    expect("bessel_i1e", [0, 0, NAN], [0, INF, NAN])
    tiny = float(np.finfo(dtype).smallest_subnormal)
    x, y = (grid.ravel().astype(dtype) for grid in np.meshgrid(*[[0, tiny, -tiny, 1, -1, INF]] * 2))
    np.testing.assert_array_equal(apply("next_after", dtype, x, y), np.nextafter(x, y))
    expect("next_after", [NAN, NAN], [NAN, 1], [1, NAN])


for kind in (np.float32, np.float64):
    check_values(kind)
for narrow in (np.float16, np.float32, np.float64):
    check_edges(narrow)
