"""Further whole steps, to show how well the gains carry over. For time_steps.py, like steps.py."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from flax import linen as nn
from jax import lax
from steps import (
    STEPS,
    Step,
    bf16,
    cross_entropy,
    initial,
    integers,
    normal,
    rms_norm,
    rotate,
    step,
    training,
    weight,
)

STEPS.clear()


def classifying(model: nn.Module, x: Any, labels: Any) -> Step:
    def loss(params: Any, x: Any, y: Any) -> Any:
        return cross_entropy(model.apply(params, x), y)

    return training(loss, initial(model, x), x, labels)


@step("more/scanned_llama")
def scanned_llama(small: bool) -> Step:
    """Grouped heads, with the layers under `scan` and `checkpoint`."""
    layers, batch, length, width = (4, 2, 16, 256) if small else (8, 4, 2048, 1024)

    def layer(x: Any, stacked: Any) -> Any:
        w = jax.tree.map(lambda w: w.astype(bf16), stacked)
        q, k, v = ((rms_norm(x, 1) @ w[name]).reshape(batch, length, -1, 64) for name in "qkv")
        q, k = (rotate(y, jnp.arange(length)) for y in (q, k))
        x += jax.nn.dot_product_attention(q, k, v, is_causal=True).reshape(x.shape) @ w["o"]
        y = rms_norm(x, 1)
        return x + (jax.nn.silu(y @ w["gate"]) * (y @ w["up"])) @ w["down"], None

    def loss(params: Any, x: Any) -> Any:
        return jnp.square(lax.scan(jax.checkpoint(layer), x, params)[0].astype("float32")).mean()

    columns = {"q": width, "k": width // 4, "v": width // 4, "o": width}
    columns |= {"gate": 3 * width, "up": 3 * width}
    params = {name: weight(layers, width, size) for name, size in columns.items()}
    params["down"] = weight(layers, 3 * width, width)
    return training(loss, params, normal(batch, length, width, dtype=bf16))


@step("more/speech_gru")
def speech_gru(small: bool) -> Step:
    batch, length, width = (2, 8, 128) if small else (32, 300, 384)
    both = nn.Bidirectional(nn.RNN(nn.GRUCell(width)), nn.RNN(nn.GRUCell(width)))
    model = nn.Sequential([nn.Dense(width), both, nn.Dense(29)])
    return classifying(model, normal(batch, length, 80), integers(29, batch, length))


class MobileNet(nn.Module):
    stages: tuple[tuple[int, int], ...]

    @nn.compact
    def __call__(self, x: Any) -> Any:
        def layer(x: Any, features: int, size: int, stride: int = 1, groups: int = 1) -> Any:
            x = nn.Conv(features, (size, size), stride, feature_group_count=groups, dtype=bf16)(x)
            return nn.GroupNorm(8, dtype=bf16)(x)

        x = nn.relu6(layer(x, 32, 3, 2))
        for features, stride in self.stages:
            wide = 4 * x.shape[-1]
            y = nn.relu6(layer(nn.relu6(layer(x, wide, 1)), wide, 3, stride, wide))
            y = layer(y, features, 1)
            x = x + y if x.shape == y.shape else y
        return nn.Dense(1000, dtype=bf16)(x.mean((1, 2)))


@step("more/mobilenet")
def mobilenet(small: bool) -> Step:
    stages = ((32, 2), (32, 1), (64, 2), (64, 1), (128, 2), (128, 1))
    images = normal(*((2, 16, 16, 3) if small else (64, 160, 160, 3)), dtype=bf16)
    return classifying(
        MobileNet(stages[: 2 if small else None]), images, integers(1000, len(images))
    )


class Denoiser(nn.Module):
    width: int

    @nn.compact
    def __call__(self, x: Any) -> Any:
        def block(x: Any) -> Any:
            y = nn.Conv(self.width, (3, 3), dtype=bf16)(nn.silu(nn.GroupNorm(8, dtype=bf16)(x)))
            tokens = (x + y).reshape(len(x), -1, self.width)
            attend = nn.MultiHeadDotProductAttention(self.width // 64, dtype=bf16)
            return (tokens + attend(nn.LayerNorm(dtype=bf16)(tokens))).reshape(x.shape)

        y = nn.Conv(self.width, (3, 3), dtype=bf16)(x)
        for _ in range(4):
            y = block(y)
        return nn.Conv(x.shape[-1], (3, 3), dtype=bf16)(y)


@step("more/diffusion")
def diffusion(small: bool) -> Step:
    model, shape = (Denoiser(64), (2, 4, 4, 4)) if small else (Denoiser(256), (32, 32, 32, 4))

    def loss(params: Any, x: Any, noise: Any) -> Any:
        return jnp.square(model.apply(params, 0.8 * x + 0.6 * noise) - noise).mean()

    return training(loss, initial(model, normal(*shape)), *normal(2, *shape))


@step("more/stacked_decode")
def stacked_decode(small: bool) -> Step:
    """Four tokens through feed-forward layers whose weights are stacked for `scan`."""
    layers, width = (4, 16) if small else (16, 2048)

    def layer(x: Any, w: Any) -> Any:
        return x + jax.nn.gelu(rms_norm(x, 1) @ w[0]) @ w[1], None

    shapes = (layers, width, 4 * width), (layers, 4 * width, width)
    weights = tuple(weight(*shape, dtype=bf16) for shape in shapes)
    return Step(lambda x, w: lax.scan(layer, x, w)[0], (normal(4, width, dtype=bf16), weights))


@step("more/mesh_normals")
def mesh_normals(small: bool) -> Step:
    """The gradient of a triangle mesh's area by its vertices."""
    side = 4 if small else 1000
    grid = np.arange(side * side).reshape(side, side)
    corners = grid[:-1, :-1], grid[1:, :-1], grid[:-1, 1:], grid[1:, 1:]
    faces = np.concatenate([np.stack(corners[k : k + 3], -1) for k in (0, 1)]).reshape(-1, 3)

    def area(points: Any, faces: Any) -> Any:
        a, b, c = points[faces].swapaxes(0, 1)
        return jnp.linalg.norm(jnp.cross(b - a, c - a), axis=-1).sum()

    return Step(jax.grad(area), (normal(side * side, 3), faces.astype(np.int32)))
