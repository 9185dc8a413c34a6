"""What simulation, reinforcement-learning, graph, sampling and signal-processing code does."""

from typing import Any

import jax
import jax.numpy as jnp
from functions import Function
from jax import Array, lax


def resample(weights: Array) -> Array:
    """The ancestors of a particle filter, drawn systematically by integer weights."""
    mass = jnp.cumsum(weights % 16)
    return jnp.searchsorted(mass, jnp.arange(len(mass)) * (mass[-1] // len(mass)))


def ranks(x: Array) -> Array:
    return jnp.argsort(jnp.argsort(x))


def group_by_expert(x: Array, expert: Array) -> tuple[Array, Array]:
    return x[jnp.argsort(expert % 64)], jnp.bincount(expert % 64, length=64)


def keep_top(k: int) -> Function:
    return lambda x: jnp.where(x >= lax.top_k(x, k)[0][:, -1:], x, -jnp.inf)


def segmented_sum(x: Array, flags: Array) -> Any:
    def combine(p: list[Array], q: list[Array]) -> tuple[Array, Array]:
        return jnp.where(q[1], q[0], p[0] + q[0]), p[1] | q[1]

    return lax.associative_scan(combine, (x, flags % 50 == 0), axis=1)[0]


def drawdown(x: Array) -> Array:
    wealth = x.cumsum(1)
    return (lax.cummax(wealth, 1) - wealth).max(1)


def segment_softmax(segments: int) -> Function:
    def softmax(x: Array, i: Array) -> Array:
        i = i % segments
        e = jnp.exp(x - jax.ops.segment_max(x, i, segments)[i])
        return e / jax.ops.segment_sum(e, i, segments)[i]

    return softmax


def sorted_segment_mean(run: int) -> Function:
    def mean(x: Array) -> Array:
        i, segments = jnp.arange(len(x)) // run, len(x) // run + 1
        counts = jax.ops.segment_sum(jnp.ones(len(x)), i, segments, indices_are_sorted=True)
        sums = jax.ops.segment_sum(x, i, segments, indices_are_sorted=True)
        return sums / jnp.maximum(counts, 1)[:, None]

    return mean


def sparse_product(values: Array, rows: Array, columns: Array, x: Array) -> Array:
    return jnp.zeros_like(x).at[rows % len(x)].add(values * x[columns % len(x)])


def deposit(cells: int) -> Function:
    """Shares each particle's charge between the two nearest cells."""

    def charges(x: Array) -> Array:
        position = jnp.abs(x) * 256
        cell, share = position.astype(jnp.int32), position % 1
        return jnp.zeros(cells).at[cell % cells].add(1 - share).at[(cell + 1) % cells].add(share)

    return charges


def bilinear(image: Array, y: Array, x: Array) -> Any:
    points = [(v + 4) * (size // 8) for v, size in zip((y, x), image.shape, strict=True)]
    return jax.scipy.ndimage.map_coordinates(image, points, order=1, mode="nearest")


def average_pool(x: Array, size: int, stride: int) -> Any:
    window, strides = (1, size, size, 1), (1, stride, stride, 1)
    return lax.reduce_window(x, 0.0, lax.add, window, strides, "SAME") / size**2


def peaks(size: int) -> Function:
    return lambda x: x == lax.reduce_window(x, -jnp.inf, lax.max, (size, size), (1, 1), "SAME")


def rolling_deviation(size: int) -> Function:
    def mean(x: Array) -> Any:
        return lax.reduce_window(x, 0.0, lax.add, (size, 1), (1, 1), "VALID") / size

    return lambda x: jnp.sqrt(jnp.abs(mean(x * x) - mean(x) ** 2) + 1)


def life(board: Array) -> Array:
    alive = board & 1
    around = sum(jnp.roll(alive, (i, j), (0, 1)) for i in (-1, 0, 1) for j in (-1, 0, 1)) - alive
    return jnp.asarray((around == 3) | ((alive == 1) & (around == 2)), board.dtype)


def sobel(x: Array) -> Array:
    p = jnp.pad(x, 1, mode="edge")
    rows, columns = p[:-2] + 2 * p[1:-1] + p[2:], p[:, :-2] + 2 * p[:, 1:-1] + p[:, 2:]
    return jnp.hypot(rows[:, 2:] - rows[:, :-2], columns[2:] - columns[:-2])


def relax(u: Array) -> Array:
    return u.at[1:-1, 1:-1].set((u[2:, 1:-1] + u[:-2, 1:-1] + u[1:-1, 2:] + u[1:-1, :-2]) / 4)


def filter_rows(x: Array, taps: Array) -> Array:
    return jax.vmap(lambda row: jnp.convolve(row, taps, "same", precision="highest"))(x)


def causal_depthwise(x: Array, taps: Array) -> Array:
    padded = jnp.pad(x, ((0, 0), (len(taps) - 1, 0), (0, 0)))
    return jax.nn.silu(sum(padded[:, i : i + x.shape[1]] * tap for i, tap in enumerate(taps)))


def advantages(reward: Array, value: Array, done: Array) -> Any:
    def step(after: tuple[Array, Array], now: tuple[Array, ...]) -> Any:
        r, v, goes_on = now
        advantage = r + 0.99 * goes_on * (after[1] + 0.95 * after[0]) - v
        return (advantage, v), advantage

    start = jnp.zeros_like(value[0]), value[-1]
    return lax.scan(step, start, (reward, value, done < 2), reverse=True)[1]


def wave(steps: int) -> Function:
    def step(_: Array, state: tuple[Array, Array]) -> tuple[Array, Array]:
        u, old = state
        return 1.8 * u - 0.9 * old + 0.05 * (jnp.roll(u, 1) + jnp.roll(u, -1) - 2 * u), u

    return lambda u: lax.fori_loop(0, steps, step, (u, u))[0]


def rnn(x: Array, w: Array) -> Any:
    def step(h: Array, x: Array) -> tuple[Array, Array]:
        return (jnp.tanh(jnp.dot(h, w, precision="highest") / (4 * len(w) ** 0.5) + x),) * 2

    return lax.scan(step, x[0], x)[1]


def viterbi(emissions: Array, transitions: Array) -> Any:
    def step(best: Array, emission: Array) -> tuple[Array, Array]:
        paths = best[:, :, None] + transitions
        return paths.max(1) + emission, paths.argmax(1)

    return lax.scan(step, emissions[0], emissions)


def sinkhorn(steps: int) -> Function:
    def step(_: Array, x: Array) -> Array:
        return jax.nn.log_softmax(jax.nn.log_softmax(x, 0), 1)

    return lambda x: lax.fori_loop(0, steps, step, x)


def conjugate_gradients(b: Array) -> Any:
    def apply(x: Array) -> Array:
        return 2.5 * x - jnp.roll(x, 1) - jnp.roll(x, -1)

    return jax.scipy.sparse.linalg.cg(apply, b, tol=1e-7, maxiter=50)[0]


def shortest_paths(nodes: int) -> Function:
    def distances(sources: Array, targets: Array, lengths: Array) -> Array:
        def step(state: tuple[Array, Array]) -> tuple[Array, Array]:
            shorter = state[0].at[targets % nodes].min(state[0][sources % nodes] + lengths % 9 + 1)
            return shorter, (shorter < state[0]).any()

        start = jnp.full(nodes, 2**20).at[sources[0] % nodes].set(0), jnp.array(True)
        return lax.while_loop(lambda state: state[1], step, start)[0]

    return distances


def page_rank(nodes: int) -> Function:
    def rank(sources: Array, targets: Array) -> Any:
        share = 1 / jnp.maximum(jnp.bincount(sources % nodes, length=nodes), 1)

        def step(_: Array, r: Array) -> Array:
            flow = jax.ops.segment_sum((r * share)[sources % nodes], targets % nodes, nodes)
            return 0.15 + 0.85 * flow

        return lax.fori_loop(0, 20, step, jnp.ones(nodes))

    return rank


def random_walk(steps: int) -> Function:
    def walk(x: Array, seed: Array) -> Any:
        def step(state: tuple[Array, Array], _: None) -> Any:
            key, own = jax.random.split(state[1])
            return (0.9 * state[0] + jax.random.uniform(own, x.shape), key), None

        return lax.scan(step, (x, jax.random.key(seed)), length=steps)[0][0]

    return walk
