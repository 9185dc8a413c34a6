"""The computations that the benchmarks time, as JAX users write them, for any size."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array, lax

Function = Callable[..., Any]
Arrays = list[Array]


def in_f32(fn: Function) -> Function:
    """Computes in f32 and returns the first argument's type, as mixed-precision models do."""
    return lambda *a: fn(*(x.astype(jnp.float32) for x in a)).astype(a[0].dtype)


def backward(fn: Function) -> Function:
    return lambda g, *a: jax.vjp(fn, *a)[1](g)


def normalize(x: Array, axes: int | tuple[int, ...]) -> Array:
    return (x - x.mean(axes, keepdims=True)) * lax.rsqrt(x.var(axes, keepdims=True) + 1e-5)


layer_norm = in_f32(lambda x, w, b: normalize(x, -1) * w + b)
batch_norm = in_f32(lambda x, w, b: jax.nn.relu(normalize(x, (0, 1, 2)) * w + b))
group_norm = in_f32(lambda x: jax.nn.silu(normalize(x, (1, 3))))
rms_norm = in_f32(lambda x, w: x * lax.rsqrt((x * x).mean(-1, keepdims=True) + 1e-6) * w)
softmax = in_f32(jax.nn.softmax)
bias_gelu = in_f32(lambda x, b: jax.nn.gelu(x + b))


def slices(a: Array, b: Array) -> tuple[Array, ...]:
    s, half = a * b + b, len(a) // 2
    return a[half:, 1:], s[half:half], s[half : half + 1, -1:]


def concat_split(a: Array, b: Array, c: Array, d: Array) -> tuple[Array, ...]:
    joined = jnp.concatenate([a * b, c + d])
    return joined[: a.size], joined[a.size :], joined[joined.size :]


def adam(ps: Arrays, gs: Arrays, ms: Arrays, vs: Arrays) -> tuple[Arrays, ...]:
    ms = [0.9 * m + 0.1 * g for m, g in zip(ms, gs, strict=True)]
    vs = [0.999 * jnp.abs(v) + 0.001 * g * g for v, g in zip(vs, gs, strict=True)]
    ps = [p - 1e-3 * m / (jnp.sqrt(v) + 1e-8) for p, m, v in zip(ps, ms, vs, strict=True)]
    return ps, ms, vs


def rope(x: Array, angle: Array) -> Array:
    a, b = jnp.split(x.astype(jnp.float32), 2, -1)
    c, s = jnp.cos(angle)[:, None], jnp.sin(angle)[:, None]
    return jnp.concatenate([a * c - b * s, a * s + b * c], -1).astype(x.dtype)


def dropout(x: Array, residual: Array, seed: Array) -> Array:
    keep = jax.random.bernoulli(jax.random.key(seed), 0.9, x.shape)
    return jnp.where(keep, x / 0.9, 0) + residual


def lstm_cell(gates: Array, cell: Array) -> tuple[Array, Array]:
    admit, keep, new, show = jnp.split(gates, 4, -1)
    cell = jax.nn.sigmoid(keep) * cell + jax.nn.sigmoid(admit) * jnp.tanh(new)
    return cell, jax.nn.sigmoid(show) * jnp.tanh(cell)


def clip_by_norm(gs: Arrays) -> Arrays:
    scale = jnp.minimum(1, lax.rsqrt(jnp.stack([(g * g).sum() for g in gs]).sum()))
    return [g * scale for g in gs]


def cosine(x: Array, y: Array, axis: int) -> Array:
    return (x * y).sum(axis) * lax.rsqrt((x * x).sum(axis) * (y * y).sum(axis))


def nearest_center(x: Array, c: Array) -> Array:
    return ((x[:, None] - c) ** 2).sum(-1).argmin(-1)


def cross_entropy(logits: Array, labels: Array) -> Array:
    logp = jax.nn.log_softmax(logits.astype(jnp.float32))
    return -jnp.take_along_axis(logp, (labels % logits.shape[1])[:, None], 1).mean()


def quantize(x: Array) -> tuple[Array, Array]:
    x = x.astype(jnp.float32)
    scale = jnp.abs(x).max(-1, keepdims=True) / 127
    return jnp.round(x / scale).astype(jnp.int8), scale


def linear_recurrence(a: Array, b: Array) -> Any:
    def combine(p: Arrays, q: Arrays) -> tuple[Array, Array]:
        return p[0] * q[0], q[0] * p[1] + q[1]

    return lax.associative_scan(combine, (jax.nn.sigmoid(a), b), axis=1)[1]


def top_p(logits: Array) -> Array:
    ranked = -jnp.sort(-logits, -1)
    mass = jnp.cumsum(jax.nn.softmax(ranked), -1)
    cutoff = jnp.take_along_axis(ranked, (mass < 0.9).sum(-1, keepdims=True), -1)
    return jnp.where(logits >= cutoff, logits, -jnp.inf)


def embedding_bag(table: Array, i: Array) -> Array:
    return table[i % len(table)].sum(1)


def embedding_grad(rows: int) -> Function:
    return lambda g, i: jnp.zeros((rows, g.shape[1]), g.dtype).at[i % rows].add(g)


def histogram(bins: int) -> Function:
    return lambda i: jnp.zeros(bins, jnp.int32).at[i % bins].add(1)


def graph_messages(h: Array, s: Array, d: Array) -> Array:
    n = len(h)
    return jax.ops.segment_sum(jax.nn.relu(h[s % n] - h[d % n]), d % n, n)


def compact(x: Array) -> Array:
    return x[jnp.nonzero(x > 1, size=x.size // 4, fill_value=0)[0]]


def max_pool(x: Array, size: int = 3, stride: int = 2) -> Any:
    window, strides = (1, size, size, 1), (1, stride, stride, 1)
    return lax.reduce_window(x, -jnp.inf, lax.max, window, strides, "SAME")


def moving_average(size: int) -> Function:
    return lambda x: lax.reduce_window(x, 0.0, lax.add, (1, size), (1, 1), "VALID") / size


def diffuse(u: Array) -> Array:
    neighbours = sum(jnp.roll(u, s, a) for s in (1, -1) for a in range(u.ndim))
    return u + 0.1 * (neighbours - 2 * u.ndim * u)


def heat(steps: int) -> Function:
    return lambda u: lax.fori_loop(0, steps, lambda _, u: diffuse(u), u)


def lorenz(s: Array, steps: int = 500) -> Any:
    def step(_: Array, s: tuple[Array, ...]) -> tuple[Array, ...]:
        x, y, z = s
        return x + 1e-2 * (y - x), y + 1e-3 * (x * (28 - z) - y), z + 1e-3 * (x * y - 8 / 3 * z)

    return lax.fori_loop(0, steps, step, tuple(s))


def returns(reward: Array) -> Any:
    def step(g: Array, r: Array) -> tuple[Array, Array]:
        return (r + 0.99 * g,) * 2

    return lax.scan(step, jnp.zeros_like(reward[0]), reward, reverse=True)[1]


def newton(a: Array) -> Array:
    a = jnp.abs(a) + 1e-3
    return lax.while_loop(
        lambda x: jnp.abs(x * x * x - a).max() > 1e-4, lambda x: (2 * x + a / (x * x)) / 3, a + 1
    )


def gemm_bias_gelu(x: Array, w: Array, b: Array) -> Array:
    return jax.nn.gelu(x @ w + b)


def int8_weights(x: Array, w: Array, scale: Array) -> Array:
    return x @ (w.astype(x.dtype) * scale)


def attention(q: Array, k: Array, v: Array) -> Array:
    return jax.nn.dot_product_attention(q, k, v, is_causal=True, implementation="xla")


def decode_attention(q: Array, k: Array, v: Array) -> Array:
    return jnp.einsum("bhgs,bshd->bhgd", softmax(jnp.einsum("bhgd,bshd->bhgs", q, k) / 11.3), v)


def block(
    x: Array, norm: Array, qkv: Array, out: Array, gate: Array, up: Array, down: Array
) -> Any:
    q, k, v = jnp.split((rms_norm(x, norm) @ qkv / 45).reshape(*x.shape[:2], -1, 128), 3, 2)
    x = x + attention(q, k, v).reshape(x.shape) @ out / 45
    h = rms_norm(x, norm)
    return x + (jax.nn.silu(h @ gate / 45) * (h @ up / 45)) @ down / 90
