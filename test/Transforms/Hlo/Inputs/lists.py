"""Writes programs with scatters by fixed indices into the folder that the argument names."""

import sys
from pathlib import Path

import jax
import jax.numpy as jnp
from jax import lax

NODES = 1001


def hostile(count, nodes):
    """A hub, scattered indices, negative ones, and some past the end."""
    place = jnp.arange(count)
    return jnp.where(place % 5 == 0, 7, place * 7919 % (nodes + 40) - 20)


def twice(body, x):
    """The compiler cannot tell how few trips these are."""

    def more(state):
        return state[0] < 2 + jnp.isnan(state[1]).all()

    return lax.while_loop(more, lambda state: (state[0] + 1, body(state[1])), (0, x))[1]


def messages(target):
    def run(x, weights):
        count = len(weights)
        source, ends = lax.optimization_barrier((jnp.arange(count) % NODES, target(count, NODES)))

        def body(x):
            rows = x[source] * weights[:, None] + jnp.arange(count)[:, None] % 3
            highest = jax.ops.segment_max(rows, ends, NODES)
            ties = jax.ops.segment_sum(1.0 * (rows == highest[ends]), ends, NODES)
            return jnp.minimum(ties, 9) + x.at[source].min(rows).clip(-1, 1)

        return twice(body, x)

    return run, (NODES, 28), (9003,)


def forces(x):
    neighbours = lax.optimization_barrier(hostile(len(x) * 13, len(x)).reshape(-1, 13))

    def energy(x):
        return jnp.tanh(jnp.square(x[neighbours] - x[:, None]).sum(-1) / 64).sum()

    return twice(lambda x: x - jax.grad(energy)(x) / 4096, x)


def once(x, ends):
    return jax.ops.segment_sum(x, ends.astype(int), NODES)


def moving(x, rows):
    return twice(lambda x: x.at[jnp.resize(x[:, 0], len(rows)).astype(int)].max(rows), x)


for name, (function, *shapes) in {
    "forces": (forces, (9001, 3)),
    "messages": messages(hostile),
    "moving": (moving, (NODES, 28), (9003, 28)),
    "once": (once, (9003, 28), (9003,)),
    "presorted": messages(lambda count, nodes: jnp.arange(count) // 9),
}.items():
    arguments = (jax.ShapeDtypeStruct(shape, jnp.float32) for shape in shapes)
    Path(sys.argv[1], f"{name}.mlir").write_text(jax.jit(function).lower(*arguments).as_text())
