"""batched_loops.py DIR: writes loops that tempt hlo-shard-loops, most on integers, which are exact.

A name starts with `many` if the loop must be cut into a few shards, and with `whole` if it may not.
"""

import jax
import jax.numpy as jnp
import programs
from jax import lax

BATCH, WIDTH = 6, 70
STATE, WEIGHTS = (BATCH, WIDTH), (WIDTH, WIDTH)


def write(*shapes, dtype=jnp.int32):
    return lambda function: programs.write(function.__name__, function, *shapes, dtype=dtype)


def repeat(body, state):
    return lax.fori_loop(0, 9, body, state)


@write((5, *STATE), STATE, WEIGHTS)
def many_stacked(xs, h, w):
    return lax.scan(lambda h, x: (h @ w + x, (h ^ x)[:, :3]), h, xs, reverse=True)


@write((WIDTH, 7), WEIGHTS)
def many_prime_columns(x, w):
    return repeat(lambda i, x: w @ x + jnp.arange(7) * i + jnp.arange(WIDTH)[:, None], x)


@write((BATCH, 2, 35), WEIGHTS)
def many_reshaped(x, w):
    def body(i, x):
        rows = (x.reshape(STATE) @ w).reshape(2 * BATCH, 35)
        return jnp.pad(rows[:, ::-1], ((0, 0), (1, 0)))[:, :35].reshape(x.shape).cumsum(2)

    return repeat(body, x)


@write(STATE, WEIGHTS)
def many_indexed(x, w):
    def one(row):
        def body(i, row):
            row = row.at[row[:4] % 80 - 5].add(row[i], mode="drop") @ w
            row = lax.dynamic_update_slice(row, w[row[0] % WIDTH, :3], (row[1] % 99,))
            return row[row % WIDTH] + row.argmax()

        return repeat(body, row)

    return jax.vmap(one)(x)


@write(STATE, WEIGHTS)
def many_replace_twice(x, w):
    """Several threads store to one element of shared memory, and any of them may win."""

    def body(i, row):
        places = row[:40] % 7
        return row.at[places].set(places + i) @ w

    return jax.vmap(lambda row: repeat(body, row))(x)


@write(STATE, WEIGHTS)
def many_read_whole_too(x, w):
    """Each shard needs its own rows of `x`, and all of them."""
    return repeat(lambda i, y: (y @ x.T) @ x + x, x @ w)


@write(STATE, WEIGHTS)
def many_branches(x, w):
    cases = [lambda y: y @ w, lambda y: y @ w.T + 1, lambda y: repeat(lambda j, z: z @ w - j, y)]

    def body(i, y):
        y = lax.switch(w[0, i] % 5 - 1, cases, y)
        return lax.cond(w[1, i] % 2 == 0, cases[0], jnp.negative, y)

    return repeat(body, x)


@write(STATE, WEIGHTS)
def many_ends(x, w):
    def one(row):
        start = row, row[0] % 7 - 1
        return lax.while_loop(lambda s: s[1] > 0, lambda s: (s[0] @ w, s[1] - 1), start)

    return jax.vmap(one)(x)


@write(STATE, WEIGHTS)
def whole_counts_all_trips(x, w):
    """A shard that stopped with its own rows would miss some trips of the others."""

    def body(s):
        return jnp.where(s[1][:, None] > 0, s[0] @ w, s[0]), s[1] - 1

    return lax.while_loop(lambda s: (s[1] > 0).any(), body, (x, x[:, 0] % 7))


@write((BATCH, 5, 35), (35, 35))
def many_narrow(x, w):
    """No shard's part of these is aligned."""

    def body(i, s):
        y = (s[0].astype(jnp.int32) @ w + s[1].sum(1, keepdims=True)).astype(jnp.uint8)
        return y, y > 99, y[:, 0, 0].astype(jnp.bfloat16)

    return repeat(body, (x.astype(jnp.uint8), x % 2 == 0, jnp.zeros(BATCH, jnp.bfloat16)))


@write((7, 64, 64), (64, 64), (64, 64), dtype=jnp.bfloat16)
def tensor_cores(xs, h, w):
    return lax.scan(lambda h, x: (jnp.tanh(h @ w / 8 + x), h), h, xs)


@write((64, 64), dtype=jnp.bfloat16)
def whole_tensor_cores(x):
    """The product reads the state by rows and by columns, so it cannot overwrite it."""
    return repeat(lambda i, y: jnp.tanh(y @ y.T / 8 + y.T), x)


@write((8, 120, 110), (8, 110))
def many_large(m, x):
    """On a small chip, the matrices stay in scratch memory."""

    def body(i, s):
        y = jnp.einsum("bij,bj->bi", *s)
        return s[0] + y[..., None], jnp.einsum("bij,bi->bj", s[0], y)

    return repeat(body, (m, x))


@write(STATE, WEIGHTS)
def many_sums(x, w):
    def body(i, s):
        y, outer, columns, bins = s
        return y @ w, outer - (y.T @ x).T, y.sum(0) + columns, bins.at[y[:, 0] % 9].add(y)

    return repeat(body, (x, w, x[0], w[:8]))


def with_sum(name, step):
    def function(x, w):
        return repeat(lambda i, s: (s[0] @ w, step(*s, w + i)), (x, x[0]))

    function.__name__ = name
    write(STATE, WEIGHTS)(function)


with_sum("whole_term_of_no_shard", lambda y, total, w: total + y.sum(0) + w.sum(0))
with_sum("whole_doubled_sum", lambda y, total, w: (lambda z: z + z)(total + y.sum(0)))
with_sum("whole_negated_sum", lambda y, total, w: y.sum(0) - total)
with_sum("whole_squared_term", lambda y, total, w: total + y.sum(0) ** 2)
with_sum("whole_largest_term", lambda y, total, w: total + y.max(0))


@write(STATE, WEIGHTS)
def whole_reads_its_sum(x, w):
    return repeat(lambda i, s: (s[0] @ w + s[1], s[1] + s[0].sum(0)), (x, x[0]))


@write(STATE, WEIGHTS)
def whole_rolled(x, w):
    return repeat(lambda i, y: jnp.roll(y @ w, 1, 0), x)


@write((12, 12))
def whole_transposed(x):
    return repeat(lambda i, y: y + y.T + y.cumsum(1), x)


@write((BATCH, 9, 9), (BATCH, 9), dtype=jnp.float32)
def many_solves(a, b):
    system = a @ a.mT + 9 * jnp.eye(9)
    root = jax.scipy.linalg.cho_factor(system)
    return jax.scipy.linalg.cho_solve(root, b[..., None]), jnp.linalg.eigvalsh(system)
