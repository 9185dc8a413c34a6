"""Prints the gradient of a batch norm, a ReLU and a pooling."""

import jax
import jax.numpy as jnp
from jax import lax


def layer(x, scale, bias):
    x = x.astype(jnp.float32)
    mean = x.mean((0, 1, 2))
    y = (x - mean) * (scale * lax.rsqrt((x * x).mean((0, 1, 2)) - mean**2 + 1e-5)) + bias
    y = jax.nn.relu(y.astype(jnp.bfloat16))
    return lax.reduce_window(y, -jnp.inf, lax.max, (1, 3, 3, 1), (1, 2, 2, 1), "SAME")


def gradient(g, *arguments):
    return jax.vjp(layer, *arguments)[1](g)


g, x = (jax.ShapeDtypeStruct((64, n, n, 64), jnp.bfloat16) for n in (56, 112))
row = jax.ShapeDtypeStruct((64,), jnp.float32)
print(jax.jit(gradient).lower(g, x, row, row).as_text())
