"""The sweep's `dot` family: products, attention and convolutions, as JAX users write them."""

import math
from functools import partial
from typing import TYPE_CHECKING, Any

import functions as fn
import jax
import jax.numpy as jnp
from jax import Array, lax
from workloads import bf16, f32, s8, s32, typed

if TYPE_CHECKING:
    from sweep import Draw, Menu

u8 = typed(jnp.uint8)
attend = partial(jax.nn.dot_product_attention, implementation="xla")


def linear_relu(x: Array, w: Array, b: Array) -> Array:
    return jax.nn.relu(x @ w + b)


def linear_residual(x: Array, w: Array, residual: Array) -> Array:
    return residual + x @ w / 8


def swiglu(x: Array, gate: Array, up: Array) -> Array:
    return jax.nn.silu(x @ gate / 32) * (x @ up / 32)


def mlp(x: Array, up: Array, b: Array, down: Array) -> Array:
    return x + jax.nn.gelu(x @ up / 32 + b) @ down / 32


def low_rank(x: Array, w: Array, a: Array, b: Array) -> Array:
    return x @ w + x @ a @ b / 8


def int8_product(x: Array, w: Array, rows: Array, columns: Array) -> Array:
    sums = jnp.matmul(x, w, preferred_element_type=jnp.int32)
    return (sums * rows[:, None] * columns).astype(jnp.bfloat16)


def int8_rows(x: Array, w: Array, scale: Array) -> Array:
    """Weights [n, k], as PyTorch stores them."""
    return x @ w.astype(x.dtype).T * scale


def grouped_weights(x: Array, w: Array, scale: Array) -> Array:
    """One row of scales for each group of rows."""
    groups = w.astype(x.dtype).reshape(len(scale), -1, w.shape[1])
    return x @ (groups * scale[:, None]).reshape(w.shape)


def int4_weights(x: Array, packed: Array, scale: Array) -> Array:
    """Each byte holds two neighbouring rows."""
    pairs = jnp.stack([packed & 15, packed >> 4], 1).astype(jnp.int8) - 8
    return grouped_weights(x, pairs.reshape(-1, packed.shape[1]), scale)


def f8_weights(x: Array, bits: Array, scale: Array) -> Array:
    w = lax.bitcast_convert_type(bits & 0xB7, jnp.float8_e4m3fn)
    return fn.int8_weights(x, w, scale)


def distances(x: Array, y: Array) -> Array:
    return (x * x).sum(1)[:, None] + (y * y).sum(1) - 2 * x @ y.T


def experts(x: Array, w: Array) -> Array:
    return jax.nn.silu(jnp.einsum("etk,ekn->etn", x, w) / 32)


def padded_attention(q: Array, k: Array, v: Array, lengths: Array) -> Any:
    keys = k.shape[1]
    return attend(q, k, v, mask=jnp.arange(keys) < keys - lengths[:, None, None, None] % keys // 2)


def convolve(x: Array, w: Array, stride: int = 1, groups: int = 1) -> Array:
    order = "NHWC", "HWIO", "NHWC"
    return lax.conv_general_dilated(
        x, w, (stride, stride), "SAME", dimension_numbers=order, feature_group_count=groups
    )


def convolution_relu(x: Array, w: Array, b: Array) -> Array:
    return jax.nn.relu(convolve(x, w) + b)


def products(d: "Draw") -> "Menu":
    k, small = d.size(math.isqrt(d.elements) // 8 + 2, 2 * math.isqrt(d.elements)), d.size(2, 64)
    n = d.elements // k
    m, few, batch = d.size(1, min(k, 4096)), d.size(1, 16), d.size(2, 16)
    x, w, row, groups = d.real(m, k), d.real(k, n), d.real(n), max(1, k // 128)
    matrices = d.real(max(1, d.elements // (2 * small**2)), small, small)
    vectors, scales = bf16(few, 128 * groups), bf16(groups, n)
    return {
        "gemm_bias_gelu": (fn.gemm_bias_gelu, x, w, row),
        "linear_relu": (linear_relu, x, w, row),
        "linear_residual": (linear_residual, x, w, d.real(m, n)),
        "linear_backward": (fn.backward(linear_relu), d.real(m, n), x, w, row),
        "swiglu": (swiglu, x, w, w),
        "mlp": (mlp, x, w, row, d.real(n, k)),
        "low_rank": (low_rank, x, w, d.real(k, few), d.real(few, n)),
        "int8_product": (int8_product, s8(m, k), s8(k, n), f32(m), f32(n)),
        "gemv": (jnp.matmul, d.real(n, k), d.real(k)),
        "int8_weights": (fn.int8_weights, bf16(few, k), s8(k, n), bf16(n)),
        "int8_rows": (int8_rows, bf16(few, k), s8(n, k), bf16(n)),
        "grouped_weights": (grouped_weights, vectors, s8(128 * groups, n), scales),
        "int4_weights": (int4_weights, vectors, u8(64 * groups, n), scales),
        "f8_weights": (f8_weights, bf16(few, k), u8(k, n), bf16(n)),
        "batched": (jnp.matmul, matrices, matrices),
        "distances": (distances, f32(n, small), f32(k, small)),
        "experts": (experts, d.real(batch, m, k), d.real(batch, k, max(1, n // batch))),
    }


def attentions(d: "Draw") -> "Menu":
    head = d.choice([32, 64, 80, 128, 256])
    tokens = d.size(2, min(4096, d.elements // head))
    heads = max(1, d.elements // (head * tokens))
    cache, shared = bf16(heads, tokens, 1, head), max(1, heads // 32)
    q, kv = d.real(1, tokens, 4 * shared, head), d.real(1, tokens, shared, head)
    window = d.size(1, tokens), 0
    return {
        "causal_attention": (fn.attention, q, q, q),
        "grouped_attention": (fn.attention, q, kv, kv),
        "window_attention": (partial(attend, is_causal=True, local_window_size=window), q, q, q),
        "padded_attention": (padded_attention, q, q, q, s32(1)),
        "attention_backward": (fn.backward(fn.attention), q, q, q, q),
        "decode_attention": (fn.decode_attention, bf16(heads, 1, 4, head), cache, cache),
    }


def convolutions(d: "Draw") -> "Menu":
    channels, size = d.size(3, 256), d.choice([1, 3, 3, 5])
    side = d.size(4, min(128, math.isqrt(d.elements // channels)))
    x = d.real(max(1, d.elements // (4 * channels * side**2)), side, side, channels)
    w = d.real(size, size, channels, channels)
    return {
        f"convolution_{size}": (convolution_relu, x, w, d.real(channels)),
        f"convolution_{size}_backward": (fn.backward(convolve), x, x, w),
        "depthwise": (partial(convolve, groups=channels), x, d.real(3, 3, 1, channels)),
    }


def dot(d: "Draw") -> "Menu":
    return products(d) | attentions(d) | convolutions(d)
