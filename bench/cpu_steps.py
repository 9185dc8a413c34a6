"""Steps at sizes that people run on a CPU, in f32. For time_steps.py, like steps.py."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import steps
from flax import linen as nn
from jax import lax
from more_steps import classifying
from steps import STEPS, Step, cross_entropy, initial, integers, normal, step, training, weight

STEPS.clear()
steps.bf16 = jnp.float32


@step("laptop/matmul")
def matmul(small: bool) -> Step:
    return Step(jnp.matmul, (normal(1024, 1024), weight(1024, 1024)))


@step("laptop/spectrum")
def spectrum(small: bool) -> Step:
    return Step(lambda x: jnp.abs(jnp.fft.fft2(x)), (normal(512, 512),))


@step("laptop/gpt")
def gpt(small: bool) -> Step:
    model, tokens = steps.Transformer(2, 256, 2000), integers(2000, 4, 128)

    def loss(params: Any, tokens: Any) -> Any:
        return cross_entropy(model.apply(params, tokens, nn.make_causal_mask(tokens))[1], tokens)

    return training(loss, initial(model, tokens, None), tokens)


@step("laptop/convolutions")
def convolutions(small: bool) -> Step:
    model = nn.Sequential(
        [
            nn.Conv(32, (3, 3)),
            nn.relu,
            nn.Conv(64, (3, 3), 2),
            nn.relu,
            lambda x: x.mean((1, 2)),
            nn.Dense(10),
        ]
    )
    x = normal(64, 32, 32, 3)
    return training(
        lambda params, x, y: cross_entropy(model.apply(params, x), y),
        initial(model, x),
        x,
        integers(10, 64),
    )


@step("laptop/power_iteration")
def power_iteration(small: bool) -> Step:
    def run(a: Any, v: Any) -> Any:
        return jax.lax.fori_loop(
            0, 200, lambda _, v: (lambda w: w / jnp.linalg.norm(w))(a.T @ (a @ v)), v
        )

    return Step(run, (weight(400, 300), normal(300)))


@step("laptop/recurrent")
def recurrent(small: bool) -> Step:
    model, x = nn.Sequential([nn.RNN(nn.GRUCell(128)), nn.Dense(20)]), normal(16, 100, 32)
    return training(
        lambda params, x, y: cross_entropy(model.apply(params, x), y),
        initial(model, x),
        x,
        integers(20, 16, 100),
    )


@step("desktop/perceptron")
def perceptron(small: bool) -> Step:
    model = nn.Sequential([nn.Dense(512), nn.relu, nn.Dense(300), nn.gelu, nn.Dense(10)])
    return classifying(model, normal(128, 784), integers(10, 128))


@step("desktop/encoder")
def encoder(small: bool) -> Step:
    """A sentence embedding of the size of MiniLM."""
    model, tokens = steps.Transformer(6, 384, 8000), integers(8000, 8, 48)
    return Step(
        lambda params, x: model.apply(params, x, None)[0].mean(1),
        (initial(model, tokens, None), tokens),
    )


@step("desktop/decode")
def decode(small: bool) -> Step:
    """One token through six layers, with 256 cached keys."""

    def run(layers: Any, x: Any) -> Any:
        for query, out, up, down, keys, values in layers:
            heads = (jax.nn.standardize(x) @ query).reshape(1, 8, 64)
            x += jax.nn.dot_product_attention(heads, keys, values).ravel() @ out
            x += jax.nn.gelu(jax.nn.standardize(x) @ up) @ down
        return x

    shapes = (512, 512), (512, 512), (512, 2048), (2048, 512), (256, 8, 64), (256, 8, 64)
    return Step(run, ([[weight(*shape) for shape in shapes] for _ in range(6)], normal(512)))


@step("desktop/residual_network")
def residual_network(small: bool) -> Step:
    """Inference on four images."""

    class Network(nn.Module):
        @nn.compact
        def __call__(self, x: Any) -> Any:
            x = nn.max_pool(nn.relu(nn.Conv(32, (7, 7), 2)(x)), (3, 3), (2, 2), "SAME")
            for width in 64, 128, 256:
                x = nn.relu(nn.Conv(width, (3, 3), 2)(x))
                x = nn.relu(x + nn.GroupNorm(8)(nn.Conv(width, (3, 3))(x)))
            return nn.Dense(100)(x.mean((1, 2)))

    x = normal(4, 160, 160, 3)
    return Step(Network().apply, (initial(Network(), x), x))


@step("desktop/k_means")
def k_means(small: bool) -> Step:
    def run(points: Any, centres: Any) -> Any:
        def move(_: Any, centres: Any) -> Any:
            nearest = (jnp.square(centres).sum(1) - 2 * points @ centres.T).argmin(1)
            counts = jnp.bincount(nearest, length=len(centres))
            return jax.ops.segment_sum(points, nearest, len(centres)) / counts.clip(1)[:, None]

        return lax.fori_loop(0, 5, move, centres)

    centres = normal(50, 24, scale=4)
    return Step(run, (centres[integers(50, 20000)] + normal(20000, 24), centres))


@step("desktop/gaussian_process")
def gaussian_process(small: bool) -> Step:
    """The gradient of the likelihood by the scales of the kernel."""

    def cost(scales: Any, x: Any, y: Any) -> Any:
        distances = jnp.square((x[:, None] - x) / scales).sum(-1)
        root = jnp.linalg.cholesky(jnp.exp(-distances / 2) + 0.1 * jnp.eye(len(x)))
        white = jax.scipy.linalg.solve_triangular(root, y, lower=True)
        return white @ white / 2 + jnp.log(jnp.diag(root)).sum()

    return Step(jax.grad(cost), (np.ones(6, np.float32), normal(500, 6), normal(500)))


@step("desktop/bodies")
def bodies(small: bool) -> Step:
    def advance(_: Any, state: Any) -> Any:
        places, speeds = state
        apart = places[None] - places[:, None]
        pull = apart * (jnp.square(apart).sum(-1, keepdims=True) + 0.01) ** -1.5
        speeds += 1e-4 * pull.sum(1)
        return places + 0.01 * speeds, speeds

    return Step(
        lambda *state: lax.fori_loop(0, 10, advance, state), (normal(700, 3), normal(700, 3))
    )


@step("desktop/reaction_diffusion")
def reaction_diffusion(small: bool) -> Step:
    def spread(x: Any) -> Any:
        return sum(jnp.roll(x, shift, axis) for shift in (1, -1) for axis in (0, 1)) - 4 * x

    def advance(_: Any, state: Any) -> Any:
        u, v = state
        return u + 0.16 * spread(u) - u * v * v + 0.035 * (1 - u), v + 0.08 * spread(
            v
        ) + u * v * v - 0.1 * v

    start = 1 - abs(normal(300, 300, scale=0.1)), abs(normal(300, 300, scale=0.1))
    return Step(lambda *state: lax.fori_loop(0, 100, advance, state), start)


@step("desktop/graph_network")
def graph_network(small: bool) -> Step:
    def loss(weights: Any, x: Any, sources: Any, targets: Any, labels: Any) -> Any:
        for w in weights:
            y = x @ w
            x = jnp.tanh(y + 0.2 * jax.ops.segment_sum(y[sources], targets, len(x)))
        return cross_entropy(x, labels)

    edges = integers(5000, 2, 30000)
    return training(
        loss,
        [weight(100, 64), weight(64, 64), weight(64, 7)],
        normal(5000, 100),
        edges[0],
        edges[1],
        integers(7, 5000),
    )


@step("desktop/spectrogram")
def spectrogram(small: bool) -> Step:
    """Thirty seconds of speech, as a recogniser takes them."""

    def run(sound: Any, bands: Any) -> Any:
        frames = sound[160 * jnp.arange(2998)[:, None] + jnp.arange(400)] * jnp.hanning(400)
        return jnp.log(jnp.square(jnp.abs(jnp.fft.rfft(frames))) @ bands + 1e-6)

    return Step(run, (normal(480000), abs(weight(201, 80))))
