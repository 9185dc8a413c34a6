"""Training steps of narrow networks, mostly in f32. For time_steps.py, like steps.py."""

from itertools import pairwise
from typing import Any

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from flax import linen as nn
from steps import (
    STEPS,
    Step,
    bf16,
    cross_entropy,
    initial,
    integers,
    normal,
    step,
    training,
    weight,
)

STEPS.clear()


def layers(*widths: int) -> Any:
    return [(weight(a, b), normal(b, scale=0.1)) for a, b in pairwise(widths)]


def network(params: Any, x: Any, activation: Any = jax.nn.relu) -> Any:
    for w, b in params[:-1]:
        x = activation(x @ w + b)
    return x @ params[-1][0] + params[-1][1]


def train_module(module: Any, loss: Any, *batch: Any) -> Step:
    params, rest = eqx.partition(module, eqx.is_inexact_array)
    params = jax.tree.map(np.asarray, params)
    return training(lambda p, *xs: loss(eqx.combine(p, rest), *xs), params, *batch)


@step("narrow/physics_informed")
def physics_informed(small: bool) -> Step:
    """A network that is to solve Burgers' equation."""
    points, width = (6, 8) if small else (65536, 64)

    def residual(params: Any, t: Any, x: Any) -> Any:
        def u(t: Any, x: Any) -> Any:
            return network(params, jnp.stack([t, x]), jnp.tanh)[0]

        slope = jax.grad(u, 1)
        return jax.grad(u)(t, x) + u(t, x) * slope(t, x) - 0.01 * jax.grad(slope, 1)(t, x)

    def loss(params: Any, t: Any, x: Any) -> Any:
        return jnp.square(jax.vmap(residual, (None, 0, 0))(params, t, x)).mean()

    return training(loss, layers(2, *[width] * 4, 1), *normal(2, points))


@step("narrow/actor_critic")
def actor_critic(small: bool) -> Step:
    batch, width = (4, 8) if small else (256, 256)

    def loss(params: Any, state: Any, action: Any, reward: Any, after: Any, noise: Any) -> Any:
        def act(state: Any) -> Any:
            mean, spread = jnp.split(network(params["actor"], state), 2, -1)
            action = jnp.tanh(mean + jnp.exp(jnp.clip(spread, -5, 2)) * noise)
            return action, (spread + jnp.log(1.001 - action**2)).sum(-1)

        def judge(critics: Any, *pair: Any) -> Any:
            return jnp.stack([network(c, jnp.concatenate(pair, -1))[:, 0] for c in critics])

        def worth(state: Any) -> Any:
            action, entropy = act(state)
            critics = jax.lax.stop_gradient(params["critics"])
            return judge(critics, state, action).min(0) + 0.2 * entropy

        target = jax.lax.stop_gradient(reward + 0.99 * worth(after))
        return ((judge(params["critics"], state, action) - target) ** 2 - worth(state)).mean()

    params = {"actor": layers(17, width, width, 12)}
    params["critics"] = [layers(23, width, width, 1) for _ in range(2)]
    shapes = (batch, 17), (batch, 6), (batch,), (batch, 17), (batch, 6)
    return training(loss, params, *(normal(*shape) for shape in shapes))


@step("narrow/coupling_flow")
def coupling_flow(small: bool) -> Step:
    batch, half, width = (4, 2, 8) if small else (8192, 16, 128)

    def loss(params: Any, x: Any) -> Any:
        (a, b), stretch = jnp.split(x, 2, -1), jnp.zeros(())
        for coupling in params:
            scale, shift = jnp.split(network(coupling, a, jax.nn.gelu), 2, -1)
            scale = 0.2 * jnp.tanh(scale)
            a, b, stretch = b * jnp.exp(scale) + shift, a, stretch + scale.sum(-1)
        return (0.5 * (a * a + b * b).sum(-1) - stretch).mean()

    params = [layers(half, width, width, 2 * half) for _ in range(8)]
    return training(loss, params, normal(batch, 2 * half))


@step("narrow/mesh_network")
def mesh_network(small: bool) -> Step:
    nodes, edges, width = (9, 20, 8) if small else (30_000, 180_000, 128)

    def loss(params: Any, x: Any, e: Any, source: Any, target: Any) -> Any:
        for on_edge, on_node in params:
            e += jax.nn.standardize(network(on_edge, jnp.hstack([e, x[source], x[target]])))
            inbox = jax.ops.segment_sum(e, target, nodes)
            x += jax.nn.standardize(network(on_node, jnp.hstack([x, inbox])))
        return jnp.square(x).mean()

    params = [[layers(n * width, width, width) for n in (3, 2)] for _ in range(4)]
    data = normal(nodes, width), normal(edges, width), *integers(nodes, 2, edges)
    return training(loss, params, *data)


@step("narrow/autoencoder")
def autoencoder(small: bool) -> Step:
    """Equinox, with channels first."""
    batch, widths = (2, (3, 4, 8)) if small else (128, (3, 32, 64, 128))
    key = jax.random.key(0)
    down = [eqx.nn.Conv2d(a, b, 4, 2, 1, key=key) for a, b in pairwise(widths)]
    up = [eqx.nn.ConvTranspose2d(a, b, 4, 2, padding=1, key=key) for a, b in pairwise(widths[::-1])]
    norms = [eqx.nn.GroupNorm(4, width) for width in (*widths[1:], *widths[-2:0:-1])]

    def error(module: Any, x: Any) -> Any:
        y = x
        for convolve, norm in zip(module[0], module[1], strict=False):
            y = jax.nn.silu(norm(convolve(y)))
        return jnp.square(module[0][-1](y) - x).mean()

    images = normal(batch, 3, *[8 if small else 64] * 2)
    return train_module(
        (down + up, norms), lambda m, x: jax.vmap(error, (None, 0))(m, x).mean(), images
    )


@step("narrow/characters")
def characters(small: bool) -> Step:
    """Equinox's attention, which maps over heads and tokens."""
    batch, length, width, depth = (2, 8, 16, 1) if small else (64, 256, 384, 4)
    key, heads = jax.random.key(0), max(1, width // 64)
    block = (
        eqx.nn.LayerNorm(width),
        eqx.nn.MultiheadAttention(heads, width, key=key),
        eqx.nn.MLP(width, width, 4 * width, 1, jax.nn.gelu, key=key),
    )
    module = (
        eqx.nn.Embedding(65, width, key=key),
        [block] * depth,
        eqx.nn.Linear(width, 65, key=key),
    )

    def predict(module: Any, tokens: Any) -> Any:
        x = jax.vmap(module[0])(tokens)
        for norm, attend, mix in module[1]:
            y = jax.vmap(norm)(x)
            x += attend(y, y, y, jnp.tri(length, dtype=bool))
            x += jax.vmap(mix)(jax.vmap(norm)(x))
        return jax.vmap(module[2])(x)

    def loss(module: Any, tokens: Any, labels: Any) -> Any:
        return cross_entropy(jax.vmap(predict, (None, 0))(module, tokens), labels)

    return train_module(module, loss, *integers(65, 2, batch, length))


class SpectralOperator(nn.Module):
    width: int
    modes: int

    @nn.compact
    def __call__(self, x: Any) -> Any:
        x, m = nn.Dense(self.width)(x), self.modes
        for layer in range(4):
            w = self.param(f"mix{layer}", nn.initializers.zeros, (2, m, m, self.width, self.width))
            low = jnp.fft.rfft2(x, axes=(1, 2))[:, :m, :m]
            low = jnp.einsum("bxyi,xyio->bxyo", low, w[0] + 1j * w[1])
            x = nn.gelu(nn.Dense(self.width)(x) + jnp.fft.irfft2(low, x.shape[1:3], (1, 2)))
        return nn.Dense(1)(x)


@step("narrow/fourier_operator")
def fourier_operator(small: bool) -> Step:
    model = SpectralOperator(4, 2) if small else SpectralOperator(32, 12)
    x = normal(*((2, 8, 8, 3) if small else (32, 128, 128, 3)))
    return training(lambda p, x: jnp.square(model.apply(p, x) - x).mean(), initial(model, x), x)


class PointNet(nn.Module):
    @nn.compact
    def __call__(self, x: Any) -> Any:
        for width in 64, 64, 128, 256:
            x = nn.relu(nn.LayerNorm(dtype=bf16)(nn.Dense(width, dtype=bf16)(x)))
        return nn.Dense(40, dtype=bf16)(x.max(1))


@step("narrow/point_clouds")
def point_clouds(small: bool) -> Step:
    model, x = PointNet(), normal(*((2, 8, 3) if small else (128, 4096, 3)), dtype=bf16)

    def loss(params: Any, x: Any, y: Any) -> Any:
        return cross_entropy(model.apply(params, x), y)

    return training(loss, initial(model, x), x, integers(40, len(x)))
