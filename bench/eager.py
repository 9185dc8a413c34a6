"""Times a script of several hundred different small eager ops, each of which must be compiled.

HLOGPU_CACHE_DIR= python -m hlogpu eager.py
python eager.py
"""

import time

import jax
import jax.numpy as jnp

jax.devices()
start = time.perf_counter()
for size in range(3, 23):
    x = jax.random.normal(jax.random.key(size), (size, 2 * size))
    y = jnp.tanh(x * 2 + 1) - jnp.abs(x).mean(0)
    z = jnp.where(y > 0, y, jnp.exp(y)).T.reshape(-1)[::3].cumsum()
    total = float((x @ y.T).sum() + jnp.concatenate([z, jnp.sort(z)]).max() + y.argmax())
print(f"{time.perf_counter() - start:.2f} s, and the last total is {total:.4g}")
