"""Decides whether our results are right, given XLA's. README.md states the rule."""

import functools
import re
from collections.abc import Callable
from typing import Any

import ml_dtypes
import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]

FLOAT = r"\b(?:bf16|f16|f32|f64)(?=\[)"
# Ops that make floats without rounding. Those with a computation leave the question to its ops.
EXACT_OPS = re.compile(
    "abs|bitcast-convert|broadcast|call|clamp|concatenate|conditional|constant|copy|dynamic-slice|"
    "dynamic-update-slice|gather|get-tuple-element|maximum|minimum|negate|pad|parameter|reduce|"
    "reduce-window|reshape|reverse|scatter|select|select-and-scatter|slice|sort|transpose|while"
)
LEVELS = 2.0 ** np.arange(24)
CHUNK = 2**20


class WrongResultError(Exception):
    pass


def rounds(text: str) -> bool:
    return not all(map(EXACT_OPS.fullmatch, re.findall(rf"= {FLOAT}\S+ ([\w-]+)\(", text)))


@functools.lru_cache(1)  # Asked for each result, and slow for a model.
def compares_floats(text: str) -> bool:
    floats = set(re.findall(rf"(?<!\S)(\S+) = {FLOAT}\[\d", text))
    return not floats.isdisjoint(re.findall(r" compare\(([^,]+),", text))


def widened(text: str) -> str:
    """The same program on f64, except that bits still become floats of their own width."""
    text = re.sub(r", algorithm=dot_\w+", "", text)
    text = re.sub(
        rf"(\S+) = ({FLOAT})(\S+) (bitcast-convert.*)",
        r"\1.bits = \2 \3 \4\n\1 = \2\3 convert(\1.bits)",
        text,
    )
    return re.sub(FLOAT, "f64", re.sub(r"ROOT (\S+\.bits .*\n)", r"\1ROOT ", text))


def is_float(array: Array) -> bool:
    return array.dtype.kind not in "biu"


def error_counts(got: Array, want: Array, tolerance: float) -> Array:
    """How many elements are further from `want` than each of `LEVELS` times the tolerance.

    A float's error is relative to its own size plus the array's typical size, since a sum that
    cancels keeps the rounding of its terms. An integer's is absolute.
    """
    got, want, counts = got.reshape(-1), want.reshape(-1), np.zeros(len(LEVELS), np.int64)
    sample = want[np.random.default_rng(0).integers(0, want.size, 2**16 * bool(want.size))]
    sample = np.abs(sample.astype(np.float64))
    sample = sample[np.isfinite(sample) & (sample > 0)]
    typical = np.median(sample) if sample.size else 0.0
    for start in range(0, want.size, CHUNK):
        a, b = got[start : start + CHUNK], want[start : start + CHUNK]
        if a.dtype == b.dtype:
            differ = a.view(f"u{a.itemsize}") != b.view(f"u{b.itemsize}")
            a, b = a[differ], b[differ]
        with np.errstate(all="ignore"):
            x, y = a.astype(np.float64), b.astype(np.float64)
            if is_float(want):
                error = np.nan_to_num(np.abs(x - y) / (np.abs(y) + typical), nan=np.inf)
                error[(x == y) | (np.isnan(x) & np.isnan(y))] = 0
            else:
                error = np.maximum(np.abs(x - y), 1)
        error = error[error > tolerance]
        counts += [np.count_nonzero(error > tolerance * level) for level in LEVELS]
    return counts


def tolerance_of(array: Array) -> float:
    if not is_float(array):
        return 0.5
    return float(ml_dtypes.finfo(array.dtype).eps) * (1 if array.itemsize <= 2 else 64)


def judge(text: str, ours: list[Array], xla: list[Array], wide: Callable[[], list[Array]]) -> str:
    """Says how the results agree, or raises. `wide` runs the widened program; call it rarely."""
    if [a.shape for a in ours] != [a.shape for a in xla]:
        raise WrongResultError("the results' shapes differ from XLA's")
    inexact, verdict, exact = rounds(text), "close", None
    for index, (got, want) in enumerate(zip(ours, xla, strict=True)):
        tolerance = tolerance_of(want) if inexact else 0
        differing = error_counts(got, want, tolerance)[0]
        if not differing:
            continue
        fault = WrongResultError(f"result {index}: {differing} of {want.size} elements differ")
        if not inexact:
            raise fault
        exact = exact or wide()
        our_errors = error_counts(got, exact[index], tolerance)
        xla_errors = error_counts(want, exact[index], tolerance)
        # Errors may be up to four times XLA's, and large ones twice as frequent.
        shift = 2 if is_float(want) else 0
        excess = (our_errors[shift:] - 2 * xla_errors[: len(LEVELS) - shift]).max()
        has_ties = not is_float(want) or compares_floats(text)
        if excess > has_ties * np.ceil(2e-5 * want.size):
            raise fault
        verdict = f"{excess} ties" if excess > 0 else "as XLA" if verdict == "close" else verdict
    return verdict if inexact else "exact"
