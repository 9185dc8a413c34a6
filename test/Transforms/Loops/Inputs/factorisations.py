"""factorisations.py DIR: writes batches of small factorisations.

A name starts with `thread` if one thread takes a matrix, and with `warp` if lanes share it.
"""

import jax.numpy as jnp
from jax import lax
from jax.scipy.linalg import solve_triangular
from programs import write


def definite(a):
    size = a.shape[-1]
    return jnp.matmul(a, a.conj().mT, precision="highest") + 4 * size * jnp.eye(size)


def cholesky(a):
    return jnp.linalg.cholesky(definite(a))


def failures(a):
    """A matrix that is not positive definite gives NaN, and spares the others in its warp."""
    return jnp.linalg.cholesky(definite(a) * jnp.array([1, -1, 1, 0, jnp.nan])[:, None, None])


def ties(a):
    """Equal candidates for the pivot, and matrices that are singular from the start."""
    signs = jnp.sign(a[:, :, :1]) * (jnp.arange(len(a)) % 2)[:, None, None]
    return lax.linalg.lu(signs * jnp.ones(a.shape[-1]))


def solve(a, b):
    return solve_triangular(definite(a), b, lower=True)


write("thread_cholesky", cholesky, (7, 6, 6))
write("thread_lu", lax.linalg.lu, (7, 6, 6))
write("thread_solve", solve, (7, 9, 9), (7, 9, 5))
write("warp_cholesky", cholesky, (7, 32, 32))
write("warp_single", cholesky, (13, 13))
write("warp_complex", cholesky, (3, 11, 11), dtype=jnp.complex64)
write("warp_failures", failures, (5, 9, 9))
write("warp_lu", lax.linalg.lu, (7, 12, 12))
write("warp_ties", ties, (7, 9, 9))
write("warp_qr", jnp.linalg.qr, (7, 12, 9))
