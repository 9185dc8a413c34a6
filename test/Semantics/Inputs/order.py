"""Sorts, selections and long scans against NumPy, bit for bit, at lengths around each method's."""

import sys
from collections.abc import Callable
from typing import Any

import numpy as np
from harness import Array, run_text

RNG = np.random.default_rng(7)
NAMES = {"float16": "f16", "float32": "f32", "float64": "f64", "bool": "pred", "uint32": "u32"}
NAMES |= {f"int{bits}": f"s{bits}" for bits in (8, 16, 32, 64)}


def shape(x: Array) -> str:
    return f"{NAMES[x.dtype.name]}[{','.join(map(str, x.shape))}]"


def draw(dtype: Any, *sizes: int, special: bool = True) -> Array:
    """Many ties and the extremes; for floats, zeros and NaNs of both signs."""
    rare: list[Any]
    if dtype is bool:
        return RNG.random(sizes) < 0.5
    if np.issubdtype(dtype, np.integer):
        low, high = np.iinfo(dtype).min, np.iinfo(dtype).max
        x, rare = RNG.integers(low, high, sizes, dtype), [low, high, 0, 1, high - 1]
    else:
        tiny = np.finfo(dtype).smallest_subnormal
        x, rare = RNG.normal(size=sizes).astype(dtype), [0.0, -0.0, np.inf, -np.inf, tiny, -tiny]
        rare += [np.nan, -np.nan] * special
    return np.where(RNG.random(sizes) < 0.2, RNG.choice(np.array(rare, dtype), sizes), x)


def positions(x: Array, axis: int = -1) -> Array:
    return np.asarray(np.indices(x.shape, np.int32)[axis])


def check(name: str, region: str, body: str, inputs: list[Array], expected: list[Array]) -> None:
    """The inputs are x0, x1, ...; `body` ends in a root with the results."""
    print(name, *map(shape, inputs), flush=True)
    lines = [f"x{i} = {shape(x)} parameter({i})" for i, x in enumerate(inputs)]
    text = "\n".join(["HloModule test", region, "ENTRY main {", *lines, body, "}"])
    results = run_text(text, "hlo", [x.dtype for x in expected], *inputs)
    for result, wanted in zip(results, expected, strict=True):
        bits = f"u{wanted.itemsize}"
        np.testing.assert_array_equal(result.view(bits), wanted.ravel().view(bits))


def computation(inputs: list[Array], body: str, grouped: bool = True) -> str:
    """Its parameters are a0, b0, a1, b1, ..., or else a0, a1, ..., b0, b1, ..."""
    names = [(side, i) for i in range(len(inputs)) for side in "ab"]
    lines = [
        f"{side}{i} = {NAMES[inputs[i].dtype.name]}[] parameter({number})"
        for number, (side, i) in enumerate(names if grouped else sorted(names))
    ]
    return "\n".join(["f {", *lines, body, "}"])


def shapes(arrays: list[Array]) -> str:
    return shape(arrays[0]) if len(arrays) == 1 else f"({', '.join(map(shape, arrays))})"


def operands(inputs: list[Array]) -> str:
    return ", ".join(f"x{i}" for i in range(len(inputs)))


def sort(comparator: str, inputs: list[Array], order: Array, axis: int = -1) -> None:
    axis %= inputs[0].ndim
    body = f"ROOT r = {shapes(inputs)} sort({operands(inputs)}), dimensions={{{axis}}}"
    expected = [np.take_along_axis(x, order, axis) for x in inputs]
    region = computation(inputs, comparator)
    check("sort", region, f"{body}, is_stable=true, to_apply=f", inputs, expected)


def compare(direction: str, first: str = "a0", second: str = "b0") -> str:
    return f"ROOT r = pred[] compare({first}, {second}), direction={direction}"


def sort_as_numpy(x: Array, *others: Array, axis: int = -1) -> None:
    t = f"{NAMES[x.dtype.name]}[]"
    lines = [f"zero = {t} constant(0)", f"nan = {t} constant(nan)"]
    for v in ("a0", "b0"):
        lines += [
            f"{v}z = pred[] compare({v}, zero), direction=EQ",
            f"{v}n = pred[] compare({v}, {v}), direction=NE",
            f"{v}s = {t} select({v}z, zero, {v})",
            f"{v}k = {t} select({v}n, nan, {v}s)",
        ]
    lines.append(compare("LT", "a0k", "b0k") + ", type=TOTALORDER")
    sort("\n".join(lines), [x, *others], np.argsort(x, axis, kind="stable"), axis)


def sorts() -> None:
    for sizes in [(3, 1), (300, 2), (70, 7), (9, 33), (3, 1000), (1, 8192), (1, 17001)]:
        sort_as_numpy(draw(np.float32, *sizes))
    sort_as_numpy(draw(np.float32, 300, 21), axis=0)
    sort_as_numpy(draw(np.float32, 3, 12, 50), axis=1)
    sort_as_numpy(draw(np.float64, 2, 4100))
    sort_as_numpy(draw(np.float16, 2, 3, 500), draw(bool, 2, 3, 500))
    x = draw(np.float32, 2, 9000)
    sort_as_numpy(x, positions(x), draw(np.float64, 2, 9000))

    for dtype, length in [(np.int8, 100), (np.uint32, 8193), (np.int64, 70), (bool, 70)]:
        x = draw(dtype, 2, length)
        sort(compare("GT"), [x], np.argsort(~x, kind="stable"))
    x = draw(np.int64, 1, 2100)
    sort(compare("GT", "b0", "a0"), [x, positions(x)], np.argsort(x, kind="stable"))
    x = draw(np.float32, 4, 200, special=False)
    sort(compare("GT"), [x], np.argsort(-x, kind="stable"))

    # No single key.
    both = [
        "less = pred[] compare(a0, b0), direction=LT",
        "same = pred[] compare(a0, b0), direction=EQ",
        "next = pred[] compare(a1, b1), direction=GT",
        "ROOT r = pred[] select(same, next, less)",
    ]
    for sizes in [(5, 19), (1, 4500)]:
        x, y = draw(np.int8, *sizes), draw(np.float32, *sizes, special=False)
        sort("\n".join(both), [x, y, positions(x)], np.lexsort((-y, x)))


def top_k(x: Array, k: int) -> None:
    key = x.view(f"i{x.itemsize}")
    if x.dtype.kind == "f":
        key = np.where(key < 0, key ^ np.iinfo(key.dtype).max, key)
    order = np.argsort(~key, kind="stable")[:, :k].astype(np.int32)
    expected = [np.take_along_axis(x, order, -1), order]
    body = f"ROOT r = {shapes(expected)} topk(x0), k={k}, largest=true"
    check(f"top {k}", "", body, [x], expected)


def selections() -> None:
    for rows, length, k in [(40, 64, 2), (3, 9, 9), (2, 5001, 1), (1400, 200, 8), (3, 1500, 20)]:
        top_k(draw(np.float32, rows, length), k)
    top_k(RNG.normal(size=(2, 70001)).astype(np.float32), 50)
    top_k(draw(np.float16, 2, 9000), 5)
    top_k(draw(np.int64, 2, 5000), 3)
    top_k(draw(np.int32, 1, 9000), 1000)
    # All keys equal the padding's.
    top_k(np.full((2, 3001), np.iinfo(np.int32).min, np.int32), 40)


def scan(combiner: str, inputs: list[Array], inits: list[int], axis: int, expected: Any) -> None:
    window = ["1"] * inputs[0].ndim
    padding = ["0_0"] * inputs[0].ndim
    window[axis], padding[axis] = str(inputs[0].shape[axis]), f"{inputs[0].shape[axis] - 1}_0"
    lines = [f"c{i} = s32[] constant({init})" for i, init in enumerate(inits)]
    starts = ", ".join(f"c{i}" for i in range(len(inits)))
    lines.append(
        f"ROOT r = {shapes(inputs)} reduce-window({operands(inputs)}, {starts}), "
        f"window={{size={'x'.join(window)} pad={'x'.join(padding)}}}, to_apply=f"
    )
    check("scan", computation(inputs, combiner, grouped=False), "\n".join(lines), inputs, expected)


def scans() -> None:
    for sizes, axis in [((40000,), 0), ((2, 50001), 1), ((5000, 37), 0), ((20000, 8), 0)]:
        x = draw(np.int32, *sizes)
        scan("ROOT r = s32[] add(a0, b0)", [x], [0], axis, [x.cumsum(axis, np.int32)])

    # x -> a * x + b, whose composition does not commute; over more blocks than one level holds.
    compose = [
        "a = s32[] multiply(a0, b0)",
        "scaled = s32[] multiply(a1, b0)",
        "b = s32[] add(scaled, b1)",
        "ROOT r = (s32[], s32[]) tuple(a, b)",
    ]
    for sizes in [(300000,), (6000, 16)]:
        a, b = RNG.choice(np.array([-1, 1], np.int32), sizes), draw(np.int32, *sizes)
        signs = a.cumprod(0, np.int32)
        scan(
            "\n".join(compose), [a, b], [1, 0], 0, [signs, signs * (signs * b).cumsum(0, np.int32)]
        )

    # More values than the usual tile has shared memory for.
    many = [draw(np.int32, 64, 4096) for _ in range(10)]
    sums = [f"s{i}x = s32[] add(a{i}, b{i})" for i in range(10)]
    sums.append(f"ROOT r = ({', '.join(['s32[]'] * 10)}) tuple({', '.join(s[:3] for s in sums)})")
    scan("\n".join(sums), many, [0] * 10, 0, [x.cumsum(0, np.int32) for x in many])


FAMILIES: dict[str, Callable[[], None]] = {f.__name__: f for f in (sorts, selections, scans)}
FAMILIES[sys.argv.pop(1)]()
