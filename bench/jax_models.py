"""Three models for `versus_jit.py`. Each `make_` function gives a function and its arguments."""

import itertools
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

Model = tuple[Callable[..., Any], tuple[Any, ...]]


class Draw:
    """Seeded weights, scaled so that activations keep their size."""

    def __init__(self) -> None:
        self.generator = np.random.default_rng(0)

    def __call__(self, *shape: int, fan_in: int | None = None) -> Any:
        values = self.generator.standard_normal(shape, np.float32)
        return values / np.float32(np.sqrt(fan_in or np.prod(shape[:-1])))


def normalize(x: Any, scale: Any, axes: int | tuple[int, ...] = -1) -> Any:
    wide = x.astype(jnp.float32)
    centered = wide - wide.mean(axes, keepdims=True)
    variance = jnp.square(centered).mean(axes, keepdims=True)
    return (centered * lax.rsqrt(variance + 1e-5) * scale).astype(x.dtype)


def transformer_loss(weights: Any, tokens: Any, heads: int, dtype: Any) -> Any:
    weights = jax.tree.map(lambda w: w.astype(dtype), weights)
    x = weights["words"][tokens[:, :-1]] + weights["places"]
    batch, length, width = x.shape
    causal = jnp.tril(jnp.ones((length, length), bool))
    for layer in weights["layers"]:
        qkv = (normalize(x, layer["norm1"]) @ layer["qkv"]).reshape(batch, length, 3, heads, -1)
        q, k, v = (qkv[:, :, i] for i in range(3))
        scores = jnp.einsum("bqhd,bkhd->bhqk", q, k).astype(jnp.float32) * (width // heads) ** -0.5
        attention = jax.nn.softmax(jnp.where(causal, scores, -1e30)).astype(dtype)
        x += jnp.einsum("bhqk,bkhd->bqhd", attention, v).reshape(x.shape) @ layer["out"]
        x += jax.nn.gelu(normalize(x, layer["norm2"]) @ layer["up"] + layer["bias"]) @ layer["down"]
    logits = (normalize(x, weights["norm"]) @ weights["words"].T).astype(jnp.float32)
    return -jnp.take_along_axis(jax.nn.log_softmax(logits), tokens[:, 1:, None], -1).mean()


def make_transformer(small: bool, dtype: Any = jnp.bfloat16) -> Model:
    """One step of Adam on a decoder, with clipped gradients: (state, tokens) to (state, loss)."""
    layers, width, heads, words, batch, length = (
        (1, 16, 2, 32, 2, 8) if small else (4, 512, 8, 8192, 16, 256)
    )
    draw, ones = Draw(), np.ones(width, np.float32)
    weights = {
        "words": draw(words, width, fan_in=width),
        "places": draw(length, width, fan_in=width),
        "norm": ones,
        "layers": [
            {
                "norm1": ones,
                "qkv": draw(width, 3 * width),
                "out": draw(width, width),
                "norm2": ones,
                "up": draw(width, 4 * width),
                "bias": np.zeros(4 * width, np.float32),
                "down": draw(4 * width, width),
            }
            for _ in range(layers)
        ],
    }

    def step(state: Any, tokens: Any) -> Any:
        weights, mean, square, count = state
        loss, gradients = jax.value_and_grad(transformer_loss)(weights, tokens, heads, dtype)
        norm = jnp.sqrt(sum(jnp.vdot(g, g) for g in jax.tree.leaves(gradients)))
        gradients = jax.tree.map(lambda g: g / jnp.maximum(norm, 1), gradients)
        mean = jax.tree.map(lambda m, g: 0.9 * m + 0.1 * g, mean, gradients)
        square = jax.tree.map(lambda s, g: 0.99 * s + 0.01 * g * g, square, gradients)
        count += 1
        rate = 3e-4 * jnp.sqrt(1 - 0.99**count) / (1 - 0.9**count)
        weights = jax.tree.map(
            lambda w, m, s: w - rate * m / (jnp.sqrt(s) + 1e-6), weights, mean, square
        )
        return (weights, mean, square, count), loss

    zeros = jax.tree.map(np.zeros_like, weights)
    # Each sequence counts in its own stride, which the model can learn.
    starts, strides = draw.generator.integers(1, words, (2, batch, 1))
    tokens = ((starts + strides * np.arange(length + 1)) % words).astype(np.int32)
    return step, ((weights, zeros, zeros, np.float32(0)), tokens)


def make_unet(small: bool) -> Model:
    """The denoiser of a diffusion model, in bf16: residual blocks down and up again."""
    batch, size, widths = (1, 4, (8, 16)) if small else (16, 64, (64, 128, 256))
    draw, groups = Draw(), 8

    def make_block(inputs: int, outputs: int) -> Any:
        shapes = (
            (3, 3, inputs, outputs),
            (3, 3, outputs, outputs),
            (inputs, outputs),
            (32, 2 * outputs),
        )
        return [draw(*shape) for shape in shapes]

    weights = {
        "first": draw(3, 3, 4, widths[0]),
        "down": [make_block(a, b) for a, b in itertools.pairwise(widths[:1] + widths)],
        "up": [make_block(a + b, b) for a, b in itertools.pairwise(widths[::-1])],
        "last": draw(3, 3, widths[0], 4),
    }

    def convolve(x: Any, w: Any) -> Any:
        return lax.conv_general_dilated(
            x, w, (1, 1), "SAME", dimension_numbers=("NHWC", "HWIO", "NHWC")
        )

    def group_norm(x: Any) -> Any:
        return normalize(x.reshape(*x.shape[:3], groups, -1), 1, (1, 2, 4)).reshape(x.shape)

    def block(x: Any, time: Any, weights: Any) -> Any:
        first, second, skip, modulation = weights
        scale, shift = jnp.split((time @ modulation)[:, None, None], 2, -1)
        y = convolve(jax.nn.silu(group_norm(x)), first)
        return convolve(jax.nn.silu(group_norm(y) * (1 + scale) + shift), second) + x @ skip

    def denoise(weights: Any, images: Any, steps: Any) -> Any:
        angles = steps[:, None] * jnp.exp(-0.5 * jnp.arange(16))
        time = jnp.concatenate([jnp.sin(angles), jnp.cos(angles)], -1).astype(images.dtype)
        x, skips = block(convolve(images, weights["first"]), time, weights["down"][0]), []
        for level in weights["down"][1:]:
            skips.append(x)
            n, h, w, c = x.shape
            x = block(x.reshape(n, h // 2, 2, w // 2, 2, c).mean((2, 4)), time, level)
        for level in weights["up"]:
            x = block(jnp.concatenate([x.repeat(2, 1).repeat(2, 2), skips.pop()], -1), time, level)
        return convolve(jax.nn.silu(group_norm(x)), weights["last"])

    narrow = jax.tree.map(
        lambda w: w.astype(jnp.bfloat16), (weights, draw(batch, size, size, 4, fan_in=1))
    )
    return denoise, (*narrow, draw(batch, fan_in=1))


def make_graph_network(small: bool) -> Model:
    """Rounds of attention over a graph's edges, each ending in a gated update, in f32."""
    nodes, edges, width, heads, rounds = (20, 60, 8, 2, 2) if small else (50_000, 600_000, 64, 4, 6)
    draw = Draw()
    weights = (
        draw(width, 3 * width),
        draw(width, 3 * width),
        draw(width, 3 * width),
        draw(width, 10),
    )

    def classify(weights: Any, features: Any, senders: Any, receivers: Any) -> Any:
        attend, from_messages, from_state, read_out = weights

        def one_round(state: Any, _: None) -> Any:
            q, k, v = (part.reshape(nodes, heads, -1) for part in jnp.split(state @ attend, 3, -1))
            scores = (q[receivers] * k[senders]).sum(-1) * (width // heads) ** -0.5
            shares = jnp.exp(scores - jax.ops.segment_max(scores, receivers, nodes)[receivers])
            shares /= jax.ops.segment_sum(shares, receivers, nodes)[receivers]
            messages = jax.ops.segment_sum(shares[..., None] * v[senders], receivers, nodes)
            a = jnp.split(messages.reshape(state.shape) @ from_messages, 3, -1)
            b = jnp.split(state @ from_state, 3, -1)
            reset, keep = jax.nn.sigmoid(a[0] + b[0]), jax.nn.sigmoid(a[1] + b[1])
            return normalize(keep * state + (1 - keep) * jnp.tanh(a[2] + reset * b[2]), 1), None

        return jax.nn.log_softmax(lax.scan(one_round, features, length=rounds)[0] @ read_out)

    ends = draw.generator.integers(0, nodes, (2, edges), np.int32)
    return classify, (weights, draw(nodes, width, fan_in=1), *ends)
