"""Flax's nnx with Optax: a small network learns a sine."""

import jax
import jax.numpy as jnp
import optax
from flax import nnx

rngs = nnx.Rngs(0)
model = nnx.Sequential(nnx.Linear(1, 64, rngs=rngs), nnx.gelu, nnx.Linear(64, 1, rngs=rngs))
optimizer = nnx.Optimizer(model, optax.adam(1e-2), wrt=nnx.Param)
x = jnp.linspace(-3, 3, 256)[:, None]


@nnx.jit
def step(model: nnx.Module, optimizer: nnx.Optimizer) -> jax.Array:
    loss, gradients = nnx.value_and_grad(lambda m: jnp.mean((m(x) - jnp.sin(x)) ** 2))(model)
    optimizer.update(model, gradients)
    return jnp.asarray(loss)


print(*(step(model, optimizer) for _ in range(50)))
