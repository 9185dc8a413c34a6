"""A seeded sample of the cases with which JAX tests its own primitives."""

import random

import hlogpu
import jax
import numpy as np
import pytest
from jax._src.internal_test_util import test_harnesses

CASES = sorted(
    (x for x in test_harnesses.all_harnesses if x.filter(jax.default_backend())),
    key=lambda x: x.fullname,
)
#: Their results are not unique: vectors have any sign, and equal keys or updates any order.
UNSPECIFIED = ("approx_top_k", "eig", "qr", "rng", "scatter_", "sort", "svd")


def get_tolerance(dtype):
    is_float = jax.numpy.issubdtype(dtype, np.inexact)
    return 64 * float(jax.numpy.finfo(dtype).eps) if is_float else 0


@pytest.mark.parametrize(
    "case",
    random.Random(0).sample([x for x in CASES if not x.fullname.startswith(UNSPECIFIED)], 150),
    ids=lambda x: x.fullname[:60],
)
def test_agrees_with_xla(case):
    def run(*arguments):
        return [
            jax.random.key_data(x) if jax.dtypes.issubdtype(x.dtype, jax.dtypes.prng_key) else x
            for x in map(jax.numpy.asarray, jax.tree.leaves(case.dyn_fun(*arguments)))
        ]

    with jax.default_matmul_precision("highest"):
        arguments = case.dyn_args_maker(np.random.RandomState(0))
        results = zip(hlogpu.jax.jit(run)(*arguments), jax.jit(run)(*arguments), strict=True)
    for ours, theirs in results:
        assert (ours.shape, ours.dtype) == (theirs.shape, theirs.dtype)
        tolerance = get_tolerance(ours.dtype)
        a, b = (np.asarray(x).astype(complex if tolerance else x.dtype) for x in (ours, theirs))
        if tolerance:
            scale = np.abs(b[np.isfinite(b)]).max(initial=1)
            np.testing.assert_allclose(a, b, 0, tolerance * scale)
        else:
            np.testing.assert_array_equal(a, b)
