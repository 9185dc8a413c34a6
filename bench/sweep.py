"""Fresh programs of each family, at sizes and types drawn from a seed."""

import math
import random
from collections.abc import Callable, Iterator
from typing import Any

import algorithms as al
import functions as fn
import jax
import jax.numpy as jnp
from contractions import dot
from jax import lax
from workloads import Workload, bf16, f16, f32, s8, s32

# What a family offers for one draw: named functions with the types of their arguments.
Menu = dict[str, tuple[Any, ...]]


class Draw(random.Random):
    """Sizes spread evenly over the orders of magnitude: round, odd and arbitrary ones."""

    def __init__(self, seed: str, elements: int) -> None:
        super().__init__(seed)
        # The larger of two draws: times of small programs say little beyond the cost of a launch.
        self.elements = max(self.size(min(2**10, elements), elements) for _ in range(2))
        self.real = self.choice([f32, f32, bf16, bf16, f16])

    def size(self, low: int, high: int) -> int:
        size = round(math.exp(self.uniform(math.log(low), math.log(max(low, high)))))
        power = 1 << size.bit_length() - 1
        return max(low, self.choice([size, size | 1, power, size - size % max(1, power // 8)]))

    def shape(self, rank: int, least: int = 1, longest: int = 2**24) -> list[int]:
        """A shape of about `elements` elements."""
        sizes, left = [], self.elements
        for rest in range(rank, 1, -1):
            sizes.append(self.size(least, min(longest, int(left ** (2 / rest)) // least)))
            left //= sizes[-1]
        return [max(least, left), *self.sample(sizes, len(sizes))]

    def matrix(self, longest_row: int = 2**20) -> list[int]:
        return self.shape(2, 2, longest_row)


def loop(d: Draw) -> Menu:
    rows, width = d.matrix()
    x, row, fewer = d.real(rows, width), d.real(width), max(1, rows // 4)
    count = d.size(2, min(100, d.elements))
    tensors = [f32(d.size(1, d.elements // count)) for _ in range(count)]
    heads, half = d.size(1, 32), d.size(4, 128)
    tokens = max(1, d.elements // (4 * heads * half))
    return {
        "bias_gelu": (fn.bias_gelu, x, row),
        "swiglu": (lambda x: jax.nn.silu(x[:, : width // 2]) * x[:, -(width // 2) :], x),
        "scale_rows": (lambda x, s, b: x * s[:, None] + b, x, d.real(rows), row),
        "difference": (lambda x: x[:, 1:] - x[:, :-1], x),
        "pad_and_flip": (lambda x: jnp.pad(x[::-1], ((1, 2), (3, 0))), x),
        "join_columns": (lambda x, y: jnp.concatenate([x, y * y], 1), x, d.real(rows, 3)),
        "every_other": (lambda x: x[:, ::2] * 2, x),
        "dequantize": (lambda q, s: q.astype(s.dtype) * s, s8(rows, width), row),
        "slices": (fn.slices, x, x),
        "dropout": (fn.dropout, x, x, s32()),
        "rope": (fn.rope, d.real(2, tokens, heads, 2 * half), f32(tokens, half)),
        "adam": (fn.adam, *[tensors] * 4),
        "lstm_cell": (fn.lstm_cell, d.real(fewer, 4 * width), d.real(fewer, width)),
        "bias_gelu_backward": (fn.backward(fn.bias_gelu), x, x, row),
        "upsample": (lambda x: x.repeat(2, 0).repeat(2, 1), d.real(fewer, width)),
        "interleave": (lambda x, y: jnp.stack([x + y, x - y], -1), x, x),
        "reflect": (lambda x: jnp.pad(x, 1, "reflect"), x),
        "clip_by_norm": (fn.clip_by_norm, tensors),
    }


def transpose(d: Draw) -> Menu:
    rows, width = d.matrix()
    x, side = d.real(rows, width), math.isqrt(d.elements)
    shape = d.shape(d.randint(3, 5), 2)
    order = d.sample(range(len(shape)), len(shape))
    order = order[::-1] if order == sorted(order) else order
    label = "".join(map(str, order))
    return {
        "matrix": (lambda x: x.T, d.choice([x, s8(rows, width)])),
        f"permute_{label}": (lambda x: x.transpose(order), d.real(*shape)),
        f"permute_{label}_and_widen": (lambda x: x.transpose(order) / 127, s8(*shape)),
        "swap_heads": (lambda x: x.transpose(0, 2, 1, 3), d.real(*d.shape(4, 2))),
        "add_transposed": (lambda x, y: x.T + y, x, d.real(width, rows)),
        "both_ways": (lambda x: (jnp.abs(x), jnp.abs(x).T), x),
        "antisymmetrize": (lambda x: x - x.T, d.real(side, side)),
    }


def reduce(d: Draw) -> Menu:
    x, cube = d.real(*d.shape(2)), d.real(*d.shape(3, 2))
    axis, axes = d.randrange(2), d.choice([(1,), (0, 2), (0, 1), (1, 2)])
    features, centers = d.size(2, 32), d.size(2, 256)
    points = f32(max(1, d.elements // (8 * features)), features)
    return {
        f"sum_{axis}": (lambda x: x.sum(axis, jnp.float32), x),
        f"max_{axis}": (lambda x: x.max(axis), x),
        f"argmax_{axis}": (lambda x: x.argmax(axis), x),
        f"variance_{axis}": (fn.in_f32(lambda x: x.var(axis)), x),
        f"count_{axis}": (lambda x: (x > 0).sum(axis), x),
        f"mean_{''.join(map(str, axes))}": (lambda x: x.mean(axes), cube),
        "range": (lambda x: (x.min(), x.max()), x),
        "distance": (fn.in_f32(lambda x, y: jnp.linalg.norm(x - y)), x, x),
        "margins": (lambda x: (x.sum(0, jnp.float32), x.sum(1, jnp.float32)), x),
        "nearest_center": (fn.nearest_center, points, f32(centers, features)),
        f"logsumexp_{axis}": (fn.in_f32(lambda x: jax.nn.logsumexp(x, axis)), x),
        f"cosine_{axis}": (fn.in_f32(lambda x, y: fn.cosine(x, y, axis)), x, x),
        "pair_distances": (lambda x, c: jnp.abs(x[:, None] - c).sum(-1), points, f32(8, features)),
    }


def norm(d: Draw) -> Menu:
    rows, width = d.matrix()
    x, w, axis = d.real(rows, width), f32(width), d.randrange(3)
    cube, image = d.real(*d.shape(3, 2)), d.real(*d.shape(4, 2))
    channel = f32(image.shape[-1])
    return {
        "softmax": (fn.softmax, x),
        f"softmax_{axis}": (fn.in_f32(lambda x: jax.nn.softmax(x, axis)), cube),
        "log_softmax": (fn.in_f32(jax.nn.log_softmax), x),
        "softmax_backward": (fn.backward(fn.softmax), x, x),
        "layer_norm": (fn.layer_norm, x, w, w),
        "layer_norm_backward": (fn.backward(fn.layer_norm), x, x, w, w),
        "residual_rms_norm": (lambda x, y, w: (x + y, fn.rms_norm(x + y, w)), x, x, w),
        "rms_norm_backward": (fn.backward(fn.rms_norm), x, x, w),
        "batch_norm": (fn.batch_norm, image, channel, channel),
        "batch_norm_backward": (fn.backward(fn.batch_norm), image, image, channel, channel),
        "group_norm": (fn.group_norm, image),
        "cross_entropy_grad": (jax.value_and_grad(fn.cross_entropy), x, s32(rows)),
        "quantize": (fn.quantize, x),
        "cross_entropy": (fn.cross_entropy, x, s32(rows)),
        "instance_norm": (fn.in_f32(lambda x: fn.normalize(x, (1, 2))), image),
        "group_norm_backward": (fn.backward(fn.group_norm), image, image),
        f"standardize_{axis}": (fn.in_f32(lambda x: fn.normalize(x, axis)), cube),
    }


def order(d: Draw) -> Menu:
    rows, width = d.matrix(2**17)
    x, axis, k = d.real(rows, width), d.randrange(2), min(width, d.size(1, 128))
    fewer, cube, long = max(1, rows // 4), f32(*d.shape(3, 2)), max(4, d.elements // 4)
    return {
        f"cumsum_{axis}": (lambda x: x.cumsum(axis), d.choice([f32, s32])(rows, width)),
        f"cummin_{axis}": (lambda x: lax.cummin(x, axis), x),
        "cumsum_reversed": (lambda x: lax.cumsum(x, reverse=True), f32(d.elements)),
        "linear_recurrence": (fn.linear_recurrence, cube, cube),
        f"sort_{axis}": (lambda x: jnp.sort(x, axis), d.real(fewer, width)),
        "argsort": (jnp.argsort, d.real(fewer, width)),
        "median": (lambda x: jnp.sort(x)[:, width // 2], f32(fewer, width)),
        f"top_{k}": (lambda x: lax.top_k(x, k), x),
        "top_p": (fn.top_p, f32(fewer, width)),
        "sort_flat": (jnp.sort, d.choice([f32, s32, bf16])(long)),
        "argsort_flat": (lambda x: jnp.argsort(x, descending=True), d.choice([f32, s32])(long)),
        "sort_pairs": (lax.sort_key_val, s32(long), f32(long)),
        "lexsort": (lambda i, x: jnp.lexsort((x, i % 100)), s32(long // 4), f32(long // 4)),
        "ranks": (al.ranks, f32(fewer, width)),
        "quartiles": (lambda x: jnp.quantile(x, jnp.array([0.25, 0.75]), 1), f32(fewer, width)),
        "unique": (lambda i: jnp.unique(i % long, size=long, return_counts=True), s32(long)),
        "shuffle": (lambda seed: jax.random.permutation(jax.random.key(seed), long), s32()),
        "resample": (al.resample, s32(long)),
        f"keep_top_{k}": (al.keep_top(k), x),
        "segmented_sum": (al.segmented_sum, f32(rows, width), s32(rows, width)),
        "drawdown": (al.drawdown, f32(rows, width)),
        "summed_areas": (lambda i: (i % 256).cumsum(0).cumsum(1), s32(rows, width)),
        f"log_cumsum_exp_{axis}": (lambda x: lax.cumlogsumexp(x, axis), f32(rows, width)),
    }


def index(d: Draw) -> Menu:
    rows, width = d.matrix(2**12)
    x, ids = d.real(rows, width), s32(rows)
    entries, bag, bins = d.size(2, 2 * rows), d.size(2, 64), d.size(2, 2**20)
    flat, values = s32(max(1, d.elements // 4)), f32(max(1, d.elements // 4))
    return {
        "embedding": (lambda t, i: t[i % entries], d.real(entries, width), ids),
        "embedding_bag": (fn.embedding_bag, f32(entries, width), s32(max(1, rows // bag), bag)),
        f"embedding_grad_{entries}": (fn.embedding_grad(entries), f32(rows, width), ids),
        "take_along_rows": (lambda x, i: jnp.take_along_axis(x, i % width, 1), x, s32(rows, width)),
        f"histogram_{bins}": (fn.histogram(bins), flat),
        f"skewed_histogram_{bins}": (lambda i: fn.histogram(bins)(2**30 // (i + 1)), flat),
        f"segment_max_{entries}": (
            lambda x, i: jax.ops.segment_max(x, i % entries, entries),
            x,
            ids,
        ),
        "graph_messages": (fn.graph_messages, f32(entries, width), ids, ids),
        "compact": (fn.compact, f32(max(4, d.elements // 4))),
        f"search_{bins}": (lambda i: jnp.searchsorted(jnp.arange(bins) * 1000, i), flat),
        "interpolate": (lambda x, y: jnp.interp(x, jnp.arange(256) / 32 - 4, y), values, f32(256)),
        "float_histogram": (lambda x: jnp.histogram(x, jnp.arange(129) / 16 - 4)[0], values),
        f"segment_min_{bins}": (lambda x, i: jax.ops.segment_min(x, i % bins, bins), values, flat),
        f"segment_softmax_{bins}": (al.segment_softmax(bins), values, flat),
        f"sorted_segment_mean_{bag}": (al.sorted_segment_mean(bag), f32(rows, width)),
        "sparse_product": (al.sparse_product, values, flat, flat, f32(bins)),
        f"deposit_{bins}": (al.deposit(bins), values),
        "bilinear": (al.bilinear, f32(max(8, rows), max(8, width)), values, values),
        "group_by_expert": (al.group_by_expert, x, ids),
        "take_columns": (lambda x, i: x[:, i % width], x, s32(width)),
        "nonzero_pairs": (
            lambda x: jnp.nonzero(x > 2, size=x.size // 16),
            f32(rows // 4 + 8, width),
        ),
        "repeat": (lambda x, i: jnp.repeat(x, i % 4, total_repeat_length=2 * len(x)), values, flat),
    }


def window(d: Draw) -> Menu:
    rows, width = d.matrix()
    length, size, stride = min(width, d.size(2, 512)), d.randint(2, 5), d.randint(1, 2)
    batch, side, channels = d.shape(3, 3, 512)
    image = f32(max(1, batch // side), side, side, channels)

    def pool(x: jax.Array) -> Any:
        return fn.max_pool(x, size, stride)

    def average(x: jax.Array) -> Any:
        return al.average_pool(x, size, stride)

    def blur(x: jax.Array) -> Any:
        return lax.reduce_window(x, 0.0, lax.add, (size, size), (1, 1), "SAME") / size**2

    return {
        f"max_pool_{size}_{stride}": (pool, image),
        f"max_pool_{size}_{stride}_backward": (
            fn.backward(pool),
            jax.eval_shape(pool, image),
            image,
        ),
        f"moving_average_{length}": (fn.moving_average(length), f32(rows, width)),
        f"box_blur_{size}": (blur, f32(rows, width)),
        "stencil": (fn.diffuse, f32(*d.shape(d.randint(1, 3), 3))),
        f"average_pool_{size}_{stride}": (average, image),
        f"average_pool_{size}_{stride}_backward": (
            fn.backward(average),
            jax.eval_shape(average, image),
            image,
        ),
        f"peaks_{2 * size + 1}": (al.peaks(2 * size + 1), f32(rows, width)),
        f"rolling_deviation_{min(rows, length)}": (
            al.rolling_deviation(min(rows, length)),
            f32(rows, width),
        ),
        "life": (al.life, s8(rows, width)),
        "sobel": (al.sobel, f32(rows, width)),
        "relax": (al.relax, f32(rows + 2, width + 2)),
        f"filter_{min(length, 63)}": (al.filter_rows, f32(rows, width), f32(min(length, 63))),
        "causal_depthwise": (al.causal_depthwise, f32(batch, side, channels), f32(4, channels)),
    }


def control(d: Draw) -> Menu:
    steps = d.size(8, 1024)
    width = max(1, d.elements // steps)
    side, hidden = max(3, math.isqrt(width)), d.size(4, 256)

    def recurrent(x: jax.Array) -> Any:
        return lax.scan(lambda h, x: (jnp.tanh(0.5 * h + x),) * 2, x[0], x)

    return {
        f"ode_{steps}_steps": (lambda s: fn.lorenz(s, steps), f32(3, width)),
        "discounted_returns": (fn.returns, f32(steps, width)),
        "recurrent_cell": (recurrent, f32(steps, width)),
        f"heat_{steps}_steps": (fn.heat(steps), f32(side, side)),
        "newton": (fn.newton, f32(width)),
        "advantages": (al.advantages, *[f32(steps, width)] * 3),
        f"wave_{steps}_steps": (al.wave(steps), f32(width)),
        "rnn": (al.rnn, f32(steps, max(1, width // (8 * hidden)), hidden), f32(hidden, hidden)),
        "viterbi": (
            al.viterbi,
            f32(steps, max(1, width // hidden**2), hidden),
            f32(hidden, hidden),
        ),
        f"sinkhorn_{steps // 4}_steps": (al.sinkhorn(steps // 4), f32(side, side)),
        "conjugate_gradients": (al.conjugate_gradients, f32(width + 2)),
        "shortest_paths": (al.shortest_paths(width // 8 + 2), *[s32(width)] * 3),
        "page_rank": (al.page_rank(width // 8 + 2), s32(width), s32(width)),
        f"random_walk_{steps}_steps": (al.random_walk(steps), f32(width), s32()),
    }


FAMILIES: list[Callable[[Draw], Menu]] = [
    loop,
    transpose,
    reduce,
    norm,
    order,
    index,
    window,
    control,
    dot,
]


def sweep(seed: int, count: int, elements: int) -> Iterator[tuple[str, Workload]]:
    """`count` programs of each family, whose largest array has up to about `elements` elements."""
    for family in FAMILIES:
        first = random.Random(seed).randrange(2**16)
        for number in range(count):
            menu = family(Draw(f"{seed} {family.__name__} {number}", elements))
            name, (function, *args) = list(menu.items())[(first + number) % len(menu)]
            largest = max(jax.tree.leaves(args), key=lambda array: array.size)
            label = f"{name}.{largest.dtype}_{'x'.join(map(str, largest.shape))}"
            yield f"{family.__name__}/{label}", Workload(function, *args)
