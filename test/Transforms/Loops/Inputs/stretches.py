"""stretches.py DIR: writes narrow networks that tempt hlo-shard-loops.

Each must have a stretch that runs in shards. Those on integers are exact.
"""

import itertools

import jax
import jax.numpy as jnp
from programs import write


def network(x, *weights):
    for w in weights:
        x = jnp.tanh(x @ w / 8)
    return x


def gradient(x, *weights):
    def loss(weights):
        return jnp.square(network(x, *weights).astype(jnp.float32)).mean()

    return jax.value_and_grad(loss)(weights)


def layers(name, function, rows, *widths, dtype):
    write(name, function, (rows, widths[0]), *itertools.pairwise(widths), dtype=dtype)


def chain(x, u, v):
    """Long enough to pay for a stretch."""
    for _ in range(4):
        x = (x @ u) @ v
    return x


def sums(x, u, v, w):
    y = chain(x, u, v)
    z = y @ w
    return z[:, 0], x.T @ z - (y.T @ x).T, y.sum(0)


def centred(x, u, v, w):
    """The second half needs the sum over all shards of the first."""
    y = chain(x, u, v)
    return chain(y - y.sum(0), v, w)


def mixed(x, u, v, w):
    """Neither a roll nor a maximum over the batch may join."""
    y = chain(x, u, v)
    return (jnp.roll(y, 1, 0) + y @ w) @ u, (y @ v).max(0)


layers("bf16", gradient, 1024, 32, 32, 32, 16, dtype=jnp.bfloat16)
layers("odd", gradient, 1536, 19, 40, 33, 3, dtype=jnp.float16)
layers("sums", sums, 192, 9, 9, 9, 9, dtype=jnp.int32)
layers("centred", centred, 192, 9, 9, 9, 9, dtype=jnp.int32)
layers("mixed", mixed, 192, 9, 9, 9, 9, dtype=jnp.int32)
