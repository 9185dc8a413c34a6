"""Writes small programs of the families that the arguments name into the last one's folder."""

import re
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array, lax

Programs = dict[str, tuple[Any, ...]]
attend = partial(jax.nn.dot_product_attention, implementation="xla")


def array(dtype: str, *sizes: int) -> jax.ShapeDtypeStruct:
    return jax.ShapeDtypeStruct(sizes, jnp.dtype(dtype))


bf16, f16, f32, s8 = (partial(array, name) for name in ("bfloat16", "float16", "float32", "int8"))


def products() -> Programs:
    def distances(x: Array, y: Array, xx: Array, yy: Array) -> tuple[Array, Array]:
        squares = xx[:, None] + yy - 2 * x @ y.T
        return squares, jnp.abs(squares).astype(jnp.bfloat16)

    def convolve(x: Array, w: Array) -> Array:
        return lax.conv_general_dilated(x, w, (2, 1), "SAME", None, None, ("NHWC", "HWIO", "NHWC"))

    def nibbles(x: Array, w: Array, scales: Array) -> Array:
        both = jnp.stack([w << 4 >> 4, w >> 4], -1).reshape(64, 4, 32)
        return x @ (both.astype(x.dtype) * scales[..., None]).reshape(64, 128).T

    def gathered(x: Array, rows: Array, w: Array) -> Array:
        return jnp.tanh(x.at[rows].get(mode="clip") @ w / 8)

    integers = partial(jnp.dot, preferred_element_type=jnp.int32)
    return {
        "batched": (partial(jnp.einsum, "bkm,bnk->nbm"), f16(2, 72, 64), f16(2, 40, 72)),
        "convolution": (convolve, bf16(2, 9, 7, 16), bf16(3, 3, 16, 32)),
        "distances": (distances, f32(70, 36), f32(50, 36), f32(70), f32(50)),
        "gathered": (gathered, bf16(50, 64), array("uint8", 70), bf16(64, 64)),
        "integers": (integers, s8(40, 100), s8(100, 48)),
        "nibbles": (nibbles, bf16(5, 128), s8(64, 64), bf16(64, 4)),
        "odd": (jnp.matmul, bf16(37, 131), bf16(131, 45)),
        "plain": (jnp.matmul, bf16(128, 256), bf16(256, 128)),
        "quantised": (
            lambda x, w, s: x @ (w.astype(x.dtype) * s),
            bf16(4, 320),
            s8(320, 64),
            bf16(64),
        ),
    }


def thin() -> Programs:
    """Few rows or columns, by weights in each type and layout."""

    def grouped(x: Array, w: Array, scales: Array) -> Array:
        nibbles = lax.bitcast_convert_type(w, jnp.int4).reshape(8, 40, 72)
        return x @ (nibbles.astype(x.dtype) * scales).reshape(320, 72)

    def infinite(x: Array, w: Array) -> Array:
        """What lies behind the factors in memory must not reach the sums."""
        x, w = (a.at[:, 300:].set(jnp.inf) for a in (x, w))
        x, w = lax.optimization_barrier((x, w))
        return x[:, :300] @ w[:, :300].T

    return {
        "columns": (lambda w, x: jnp.tanh(w @ x / 16), f16(100, 264), f16(264, 24)),
        "groups": (grouped, bf16(8, 320), s8(320, 36), bf16(8, 1, 72)),
        "infinite": (infinite, bf16(30, 512), bf16(500, 512)),
        "unsigned": (lambda x, w: x @ (w & 15).astype(x.dtype).T, f16(2, 256), s8(48, 256)),
    }


def turns() -> Programs:
    """More tiles than blocks, so that the stages go round from one tile to the next."""

    def layer(x: Array, w: Array, number: Array, residual: Array) -> tuple[Array, Array]:
        sums = jnp.matmul(x[:, :, 8:], w[number % 3].T, preferred_element_type=jnp.float32)
        return sums, (sums + residual).astype(x.dtype)

    return {
        "causal": (partial(attend, is_causal=True), *[bf16(1, 136, 134, 16)] * 3),
        "layer": (layer, f16(3, 2900, 56), f16(3, 44, 48), array("uint8"), f32(3, 2900, 44)),
    }


def deep() -> Programs:
    """Factors in f32 and s8 that are contiguous along the sum."""
    integers = partial(jnp.einsum, "mk,nk->mn", preferred_element_type=jnp.int32)
    return {
        "bytes": (integers, s8(130, 304), s8(72, 304)),
        "words": (
            lambda x, w, b: jnp.tanh(x @ w.T / 16 + b),
            f32(520, 260),
            f32(264, 260),
            f32(264),
        ),
    }


def bands() -> Programs:
    """Products whose results are also summed over bands of 64 rows."""

    def sum_bands(x: Array) -> Array:
        return x.astype(jnp.float32).reshape(-1, 64, x.shape[1]).sum(1)

    def moments(x: Array, w: Array) -> tuple[Array, ...]:
        y = x @ w
        return y, sum_bands(y), sum_bands(jnp.square(y.astype(jnp.float32)))

    def masked(x: Array, w: Array, gate: Array) -> tuple[Array, Array]:
        """What lies past the last row and column must not reach the sums."""
        y = jnp.where(gate > 0, jnp.matmul(x, w.T, preferred_element_type=jnp.float32) + 1, 0)
        return y.astype(x.dtype), sum_bands(y)

    return {
        "masked": (masked, f16(448, 136), f16(200, 136), f16(448, 200)),
        "moments": (moments, bf16(19264, 32), bf16(32, 72)),
    }


def by_hand(weigh: Callable[..., Array], product: str = "float32") -> Callable[..., Array]:
    def function(q: Array, k: Array, v: Array, *more: Array) -> Array:
        scores = jnp.einsum("hqd,hkd->hqk", q, k, preferred_element_type=jnp.dtype(product))
        return weigh(scores.astype(jnp.float32) / 8, *more).astype(v.dtype) @ v

    return function


def masked(
    keeps: Callable[..., Array], fill: float, product: str = "float32"
) -> Callable[..., Array]:
    def weigh(scores: Array, *more: Array) -> Array:
        query, key = (lax.broadcasted_iota(jnp.int32, scores.shape, dim) for dim in (1, 2))
        return jax.nn.softmax(jnp.where(keeps(query, key, *more), jnp.tanh(scores) * 3, fill))

    return by_hand(weigh, product)


def attention() -> Programs:
    def alibi(scores: Array, slopes: Array) -> Array:
        distance = jnp.abs(jnp.arange(70)[:, None] - jnp.arange(101))
        return jax.nn.softmax(scores - slopes[:, None, None] * distance / 16)

    def divided_last(q: Array, k: Array, v: Array) -> Array:
        scores = jnp.matmul(q, k.T, preferred_element_type=jnp.float32) / 8
        weights = jnp.exp(scores - scores.max(1, keepdims=True))
        total = jnp.matmul(weights.astype(v.dtype), v, preferred_element_type=jnp.float32)
        return (total / weights.sum(1, keepdims=True)).astype(v.dtype)

    def repeated(q: Array, k: Array, v: Array) -> Array:
        return by_hand(jax.nn.softmax)(q, jnp.repeat(k, 4, 0), jnp.repeat(v, 4, 0))

    def transposed(q: Array, k: Array, v: Array) -> Array:
        return by_hand(jax.nn.softmax)(q.mT, k.mT, v.mT).mT

    def where(scores: Array, count: Array) -> Array:
        return jax.nn.softmax(scores, where=jnp.arange(160) < count.astype(int)[:, None])

    def statistics(has_live: bool) -> Callable[..., Any]:
        """Rows 1 to 4 have a NaN, an infinity, only -inf, and no key that is live."""

        def function(q: Array, k: Array, v: Array) -> tuple[Array, ...]:
            scores = jnp.matmul(q, k.mT, preferred_element_type=jnp.float32) / 8
            query, key = (lax.broadcasted_iota(jnp.int32, scores.shape, dim) for dim in (1, 2))
            for row, spoilt, number in (
                (1, key == 99, "nan"),
                (2, key == 7, "inf"),
                (3, True, "-inf"),
            ):
                scores += jnp.where((query == row) & spoilt, float(number), 0)
            live = (query != 4) & (key % 3 < 2) if has_live else jnp.ones(scores.shape, bool)
            peak = jnp.where(live, scores, -jnp.inf).max(2, keepdims=True)
            weights = jnp.where(live, jnp.exp(scores - peak), 0)
            total = weights.sum(2, keepdims=True)
            return jnp.where(live, weights / total, 0).astype(v.dtype) @ v, peak, total

        return function

    def scaled(scores: Array, scales: Array) -> Array:
        return jax.nn.softmax(scores) * scales

    three = [bf16(1, 160, 32)] * 3
    return {
        "alibi": (by_hand(alibi), f16(2, 70, 21), f16(2, 101, 21), f16(2, 101, 35), f32(2)),
        "decode": (attend, bf16(1, 1, 8, 64), *[bf16(1, 600, 2, 64)] * 2),
        "divided_last": (divided_last, bf16(64, 64), bf16(128, 64), bf16(128, 32)),
        "empty_rows": (masked(lambda q, k: k < q - 70, -1e9), *three),
        "grouped": (partial(attend, is_causal=True), bf16(1, 70, 4, 40), *[bf16(1, 70, 2, 40)] * 2),
        "other_mask": (masked(lambda q, k, m: (k <= q) & m, -1e9), *three, array("bool", 160)),
        "repeated": (repeated, bf16(8, 8, 32), *[bf16(2, 96, 32)] * 2),
        "rows_of_inf": (masked(lambda q, k: k > q + 20, -jnp.inf), *three),
        "scaled": (by_hand(scaled), *three, f32(160)),
        "statistics": (statistics(has_live=False), *three),
        "statistics_where": (statistics(has_live=True), *three),
        "single": (partial(attend, is_causal=True), *[f32(1, 80, 2, 32)] * 3),
        "transposed": (transposed, bf16(2, 32, 24), bf16(2, 32, 96), bf16(2, 16, 96)),
        "where": (by_hand(where), *three, s8(160)),
        "window": (masked(lambda q, k: (k <= q) & (q - k < 40), -1e30), *three),
    }


def gradients() -> Programs:
    def train(function: Callable[..., Array], trained: int = 3) -> Callable[..., Any]:
        def step(by_result: Array, *arguments: Array) -> tuple[Array, ...]:
            fixed = arguments[trained:]
            result, back = jax.vjp(lambda *x: function(*x, *fixed), *arguments[:trained])
            return result, *back(by_result)

        return step

    def biased(scores: Array, bias: Array) -> Array:
        return jax.nn.softmax(scores + bias)

    def documents(scores: Array, starts: Array) -> Array:
        number = jnp.cumsum(starts > 100)
        keeps = (number[:, None] == number) & (jnp.arange(168) <= jnp.arange(168)[:, None])
        return jax.nn.softmax(jnp.where(keeps, 5 * jnp.tanh(scores / 5), -2e38))

    def dropout(scores: Array, keeps: Array) -> Array:
        return jnp.where(keeps, jax.nn.softmax(scores) / 0.75, 0)

    def narrow(scores: Array, padding: Array) -> Array:
        mask = jnp.where(padding, jnp.finfo(jnp.bfloat16).min, 0)
        return jax.nn.softmax((scores + mask).astype(jnp.bfloat16))

    def where(scores: Array, keeps: Array) -> Array:
        return jax.nn.softmax(
            scores, where=keeps & (jnp.arange(168) <= jnp.arange(168)[:, None] + 30)
        )

    rounded, banded = (partial(form, product="bfloat16") for form in (by_hand, masked))
    four, by_heads = [bf16(3, 168, 32)] * 4, partial(attend, is_causal=True)
    return {
        "bias": (train(rounded(biased), 4), *four, f32(168, 168)),
        "causal": (train(by_heads), *[bf16(1, 197, 2, 40)] * 4),
        "documents": (train(rounded(documents)), *four, s8(168)),
        "dropout": (train(rounded(dropout)), *four, array("bool", 3, 168, 168)),
        "empty_rows": (train(banded(lambda q, k: k < q - 70, -1e9)), *four),
        "grouped": (train(by_heads), *[bf16(1, 136, 4, 32)] * 2, *[bf16(1, 136, 2, 32)] * 2),
        "length": (train(banded(lambda q, k, n: k < 100 + n // 2, -1e30)), *four, s8()),
        "narrow": (train(rounded(narrow)), *four, array("bool", 168)),
        "single": (train(by_heads), *[f32(1, 168, 3, 32)] * 4),
        "where": (train(rounded(where)), *four, array("bool", 168)),
        "window": (train(banded(lambda q, k: (k <= q) & (q - k < 40), -jnp.inf)), *four),
    }


def filters() -> Programs:
    def by_filter(layout: str, groups: int = 1, **window: Any) -> Callable[..., Array]:
        roles = layout, "OI" + "HW"[4 - len(layout) :], layout
        window = {"window_strides": (1,) * (len(layout) - 2), "padding": "SAME"} | window
        convolve = partial(
            lax.conv_general_dilated, dimension_numbers=roles, feature_group_count=groups, **window
        )
        return jax.grad(lambda w, x: jnp.sin(convolve(x, w)).astype(jnp.float32).sum())

    odd = {"window_strides": (2, 1), "rhs_dilation": (1, 2), "padding": ((3, -1), (0, 2))}
    return {
        "depthwise": (by_filter("NCHW", 48), f32(48, 1, 5, 5), f32(16, 48, 24, 24)),
        "depthwise_line": (by_filter("NWC", 64), bf16(64, 1, 31), bf16(8, 600, 64)),
        "depthwise_odd": (by_filter("NHWC", 96, **odd), f16(96, 1, 3, 4), f16(20, 45, 23, 96)),
        "few_channels": (by_filter("NHWC", **odd), bf16(32, 3, 3, 4), bf16(6, 60, 60, 3)),
        "few_filters": (
            by_filter("NCHW", padding=((2, 0), (-1, 3))),
            bf16(3, 40, 3, 2),
            bf16(14, 40, 30, 34),
        ),
    }


def chains() -> Programs:
    def layers(x: Array, up: Array, bias: Array, down: Array) -> tuple[Array, Array]:
        hidden = jax.nn.relu(x @ up / 8 + bias)
        return hidden @ down, hidden

    def gated(x: Array, gate: Array, up: Array, down: Array) -> Array:
        return (jax.nn.silu(x @ gate / 8) * (x @ up / 8)) @ down

    def kernel_sums(x: Array, y: Array, weights: Array) -> tuple[Array, Array]:
        terms = 1 / (1 + jnp.matmul(x, y.T, preferred_element_type=jnp.float32) ** 2)
        return terms.astype(weights.dtype) @ weights, terms.sum(1)

    def likelihood(w: Array, x: Array, y: Array) -> Array:
        logits = w @ x.T / 4
        return (jax.nn.softplus(logits) - y * logits).sum()

    return {
        "likelihood": (
            jax.vmap(jax.value_and_grad(likelihood), (0, None, None)),
            *(f32(520, 32), f32(5001, 32), f32(5001)),
        ),
        "gated": (gated, bf16(300, 48), bf16(48, 200), bf16(48, 200), bf16(200, 48)),
        "kernel_sums": (kernel_sums, f32(90, 12), f32(2101, 12), f32(2101, 20)),
        "narrow_sums": (kernel_sums, bf16(300, 32), *[bf16(2101, 32)] * 2),
        "layers": (layers, f16(700, 32), f16(32, 131), f16(131), f16(131, 24)),
    }


def main() -> None:
    folder = Path(sys.argv[-1])
    folder.mkdir(parents=True, exist_ok=True)
    for family in attention, bands, chains, deep, filters, gradients, products, thin, turns:
        for name, (function, *arguments) in family().items():
            if family.__name__ in sys.argv:
                lowered = jax.jit(function).trace(*arguments).lower(lowering_platforms=("cuda",))
                module: Any = lowered.compiler_ir("hlo")
                (folder / f"{name}.hlo").write_text(
                    re.sub(r"\]\{[\d,]*\}", "]", module.as_hlo_text())
                )


if __name__ == "__main__":
    main()
