"""Writes the HLO of the families that the arguments name into the folder that the last names."""

import re
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

Programs = dict[str, tuple[Any, ...]]
attend = partial(jax.nn.dot_product_attention, implementation="xla")


def array(dtype: str, *sizes: int) -> jax.ShapeDtypeStruct:
    return jax.ShapeDtypeStruct(sizes, jnp.dtype(dtype))


bf16, f16, f32, s8 = (partial(array, name) for name in ("bfloat16", "float16", "float32", "int8"))
QKV = [bf16(16, 256, 16, 64)] * 3


def by_hand(weigh: Callable[[Array], Array]) -> Callable[..., Array]:
    def function(q: Array, k: Array, v: Array) -> Array:
        scores = jnp.einsum("bqhd,bkhd->bhqk", q, k, preferred_element_type=jnp.float32) / 8
        return jnp.einsum("bhqk,bkhd->bqhd", weigh(scores).astype(v.dtype), v)

    return function


def banded(scores: Array) -> Array:
    distance = jnp.arange(256)[:, None] - jnp.arange(256)
    return jax.nn.softmax(jnp.where((distance <= 50) & (distance >= -20), scores, -jnp.inf))


def biased(q: Array, k: Array, v: Array, bias: Array) -> Array:
    return by_hand(
        lambda s: jax.nn.softmax(jnp.where(jnp.tri(256, dtype=bool), s + bias, -jnp.inf))
    )(q, k, v)


def capped(scores: Array) -> Array:
    distance = jnp.arange(256)[:, None] - jnp.arange(256)
    return jax.nn.softmax(
        jnp.where((distance >= 0) & (distance < 100), jnp.tanh(scores / 3) * 3, -1e30)
    )


def repeated_heads(q: Array, k: Array, v: Array) -> Array:
    q, k, v = (x.swapaxes(1, 2) for x in (q, jnp.repeat(k, 4, 2), jnp.repeat(v, 4, 2)))
    mask = jnp.where(jnp.tril(jnp.ones((256, 384), bool), 128), 0, -jnp.inf)
    return jax.nn.softmax((q @ k.mT).astype(jnp.float32) / 8 + mask).astype(v.dtype) @ v


def divided_last(q: Array, k: Array, v: Array) -> Array:
    scores = jnp.matmul(q, k.T, preferred_element_type=jnp.float32) / 8
    weights = jnp.exp(scores - scores.max(1, keepdims=True))
    total = jnp.matmul(weights.astype(v.dtype), v, preferred_element_type=jnp.float32)
    return (total / weights.sum(1, keepdims=True)).astype(v.dtype)


def attention() -> Programs:
    band = np.triu(np.tril(np.ones((256, 256), bool)), -70)
    return {
        "band": (by_hand(banded), *QKV),
        "capped": (by_hand(capped), *QKV),
        "constant_mask": (by_hand(lambda s: jax.nn.softmax(jnp.where(band, s, -jnp.inf))), *QKV),
        "divided_last": (divided_last, bf16(4096, 96), bf16(4096, 96), bf16(4096, 32)),
        "grouped": (attend, f16(8, 500, 16, 40), *[f16(8, 500, 4, 40)] * 2),
        "repeated_heads": (repeated_heads, bf16(12, 256, 16, 64), *[bf16(12, 384, 4, 64)] * 2),
    }


def with_gradient(function: Callable[..., Array], of: tuple[int, ...] = (0, 1, 2)) -> Any:
    def both(cotangent: Array, *inputs: Array) -> Any:
        result, back = jax.vjp(function, *inputs)
        return result, [back(cotangent)[number] for number in of]

    return both


@jax.custom_jvp
def softmax_with_rule(scores: Array) -> Array:
    return jax.nn.softmax(scores)


softmax_with_rule.defjvps(lambda t, y, _: y * (t - (y * t).sum(-1, keepdims=True)))


def gradients() -> Programs:
    def numeric_mask(scores: Array) -> Array:
        mask = (jnp.arange(256)[:, None] >= jnp.arange(256)).astype(jnp.float32)
        return jax.nn.softmax(jnp.where(mask, scores, jnp.finfo(jnp.float32).min))

    def weighty_mask(scores: Array) -> Array:
        """In the first rows, the masked keys often have all the weight."""
        return jax.nn.softmax(jnp.where(jnp.tri(256, dtype=bool), scores * 1024, -1000))

    def repeated(q: Array, k: Array, v: Array) -> Array:
        return by_hand(jax.nn.softmax)(q, jnp.repeat(k, 4, 2), jnp.repeat(v, 4, 2))

    same, shared = [bf16(4, 256, 8, 64)] * 4, [bf16(4, 256, 8, 64)] * 2 + [bf16(4, 256, 2, 64)] * 2
    return {
        "by_rule": (with_gradient(by_hand(softmax_with_rule)), *same),
        "causal_groups": (with_gradient(partial(attend, is_causal=True)), *shared),
        "frozen_keys": (with_gradient(by_hand(banded), (0, 2)), *same),
        "numeric_mask": (with_gradient(by_hand(numeric_mask)), *same),
        "odd_length": (with_gradient(attend), *[f16(16, 197, 8, 40)] * 4),
        "repeated": (with_gradient(repeated), *shared),
        "weighty_mask": (with_gradient(by_hand(weighty_mask)), *same),
    }


def false_gradients() -> Programs:
    """Each differs from the true gradient in one place."""

    def softmax_with(rule: Callable[[Array, Array], Array]) -> Any:
        softmax = jax.custom_vjp(lambda scores: jax.nn.softmax(scores))
        softmax.defvjp(lambda s: (jax.nn.softmax(s),) * 2, lambda y, t: (rule(y, t),))
        return with_gradient(by_hand(softmax)), *[bf16(4, 256, 8, 64)] * 4

    def mean(y: Array, t: Array) -> Array:
        return (y * t).sum(-1, keepdims=True)

    return {
        "masked": softmax_with(
            lambda y, t: jnp.where(jnp.tri(256, dtype=bool), y * (t - mean(y, t)), 0)
        ),
        "other_axis": softmax_with(lambda y, t: y * (t - (y * t).sum(-2, keepdims=True))),
        "scaled": softmax_with(lambda y, t: 2 * y * (t - mean(y, t))),
        "sign": softmax_with(lambda y, t: y * (t + mean(y, t))),
        "transposed": softmax_with(lambda y, t: y * (t.mT - mean(y, t.mT))),
    }


def generated() -> Programs:
    def alibi(scores: Array) -> Array:
        return jax.nn.softmax(scores - jnp.abs(jnp.arange(256)[:, None] - jnp.arange(256)) / 4)

    def distances(x: Array, y: Array) -> Array:
        return jnp.sqrt(jnp.abs(2 - 2 * x @ y.T))

    return {
        "alibi": (by_hand(alibi), *QKV),
        "batched": (jnp.matmul, *[bf16(4096, 64, 64)] * 2),
        "bias": (biased, *QKV, bf16(1, 16, 256, 256)),
        "decode": (attend, bf16(8, 1, 16, 128), *[bf16(8, 2048, 4, 128)] * 2),
        "distances": (distances, *[f32(8192, 64)] * 2),
        "finite_mask": (partial(attend, is_causal=True), *QKV),
        "mild_mask": (by_hand(lambda s: jax.nn.softmax(jnp.where(jnp.tri(256), s, -5))), *QKV),
        "odd_rows": (jnp.matmul, bf16(77, 1000), bf16(1000, 30001)),
        "padding_mask": (
            lambda q, k, v, mask: attend(q, k, v, mask=mask, is_causal=True),
            *QKV,
            array("bool", 16, 1, 1, 256),
        ),
        "quantised": (lambda x, w: x @ w.astype(x.dtype), bf16(16, 4096), s8(4096, 4096)),
        "short_sums": (jnp.matmul, f32(1000000, 32), f32(32, 8)),
        "single_precision": (attend, *[f32(2, 256, 4, 64)] * 3),
        "small": (attend, *[bf16(2, 256, 4, 64)] * 3),
        "small_matrices": (jnp.matmul, *[f16(40000, 24, 24)] * 2),
    }


def lookalikes() -> Programs:
    def with_weights(q: Array, k: Array, v: Array) -> tuple[Array, Array]:
        weights = jax.nn.softmax(q @ k.mT)
        return weights @ v, weights

    return {
        "along_queries": (by_hand(partial(jax.nn.softmax, axis=2)), *QKV),
        "with_weights": (with_weights, *[bf16(256, 256, 64)] * 3),
    }


def with_gradients(layouts: str, *window: Any, **options: Any) -> Callable[..., Any]:
    lhs, rhs = layouts.split()
    options["dimension_numbers"] = (lhs, rhs, lhs)

    def convolve(x: Array, w: Array) -> Array:
        return lax.conv_general_dilated(x, w, *window, **options)

    def function(x: Array, w: Array, dy: Array) -> tuple[Array, ...]:
        y, backward = jax.vjp(convolve, x, w)
        return y, *backward(dy)

    return function


def convolution() -> Programs:
    planes = partial(with_gradients, "NHWC HWIO")
    odd = with_gradients("NCHW OIHW", (2, 1), [(0, 2), (-1, 1)], rhs_dilation=(1, 2))
    line = with_gradients("NWC WIO", (3,), "SAME")
    volume = with_gradients("NDHWC DHWIO", (1, 2, 1), "SAME")
    depthwise = planes((1, 1), "SAME", feature_group_count=64)
    strided = planes((2, 2), [(3, 3)] * 2)
    image = bf16(4, 56, 56, 64)
    return {
        "channels_first": (odd, bf16(4, 30, 41, 30), bf16(50, 30, 3, 3), bf16(4, 50, 21, 26)),
        "depthwise": (depthwise, image, bf16(3, 3, 1, 64), image),
        "one_dimension": (line, f32(8, 1000, 64), f32(5, 64, 64), f32(8, 334, 64)),
        "pointwise": (planes((1, 1), "SAME"), image, bf16(1, 1, 64, 64), image),
        "strided": (strided, f16(4, 64, 64, 3), f16(7, 7, 3, 64), f16(4, 32, 32, 64)),
        "three_dimensions": (
            volume,
            bf16(2, 10, 16, 12, 32),
            bf16(3, 3, 3, 32, 32),
            bf16(2, 10, 8, 12, 32),
        ),
    }


def matmul() -> Programs:
    def layer(x: Array, w: Array, bias: Array, residual: Array) -> Array:
        return residual + (x @ w * 0.3 + bias)

    def looped(x: Array, w: Array) -> Any:
        return lax.fori_loop(0, 3, lambda _, y: jnp.tanh(y @ w / 20), x)

    return {
        "batched": (partial(jnp.einsum, "bmk,bnk->mbn"), f16(4, 256, 128), f16(4, 192, 128)),
        "gelu": (lambda x, w, b: jax.nn.gelu(x @ w / 8 + b), *[bf16(256, 256)] * 2, bf16(256)),
        "heads": (partial(jnp.einsum, "hkd,mk->hdm"), bf16(4, 1024, 128), bf16(75, 1024)),
        "long": (lambda a, b: a.T @ b, f32(4096, 15), f32(4096, 190)),
        "integers": (
            partial(jnp.dot, preferred_element_type=jnp.int32),
            s8(301, 203),
            s8(203, 405),
        ),
        "layer": (layer, f32(512, 256), f32(256, 384), f32(384), f32(512, 384)),
        "looped": (looped, bf16(512, 256), bf16(256, 256)),
        # A few rows are NaN, which the library's ReLU must keep.
        "relu": (
            lambda x, w, b: jax.nn.relu(jnp.log(x + 3) @ w + b),
            *[bf16(256, 256)] * 2,
            bf16(256),
        ),
        "odd": (lambda a, b: (a.T @ b.T).T, bf16(203, 301), bf16(405, 203)),
    }


def main() -> None:
    folder = Path(sys.argv[-1])
    folder.mkdir(parents=True, exist_ok=True)
    families = attention, convolution, false_gradients, generated, gradients, lookalikes, matmul
    for family in families:
        for name, (function, *arguments) in family().items():
            if family.__name__ in sys.argv:
                lowered = jax.jit(function).trace(*arguments).lower(lowering_platforms=("cuda",))
                module: Any = lowered.compiler_ir("hlo")
                text = module.as_hlo_text(print_large_constants=True)
                # JAX's dumps choose result layouts that undo the last transposition.
                (folder / f"{name}.hlo").write_text(re.sub(r"\]\{[\d,]*\}", "]", text))


if __name__ == "__main__":
    main()
