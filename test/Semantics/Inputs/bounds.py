"""bounds.py COMMAND...: each op on a tensor of r x c live elements, padded with NaN to 6 x 10.

NumPy, given only the live elements, says what must come out.
"""

from collections.abc import Callable

import numpy as np
from harness import Array, run_text
from numpy.lib.stride_tricks import sliding_window_view

HEAD = """
HloModule bounds
add { a = f32[] parameter(0) b = f32[] parameter(1) ROOT r = f32[] add(a, b) }
max { a = f32[] parameter(0) b = f32[] parameter(1) ROOT r = f32[] maximum(a, b) }
ge { a = f32[] parameter(0) b = f32[] parameter(1) ROOT r = pred[] compare(a, b), direction=GE }
gt { a = f32[] parameter(0) b = f32[] parameter(1) ROOT r = pred[] compare(a, b), direction=GT }
sums {
  a = f32[<=6] parameter(0) b = f32[<=6] parameter(1) s = f32[<=6] add(a, b)
  ROOT r = (f32[<=6], f32[<=6]) tuple(s, s)
}
keep { ROOT x = f32[<=6,<=10] parameter(0) }
flip { x = f32[<=6,<=10] parameter(0) ROOT r = f32[<=6,<=10] reverse(x), dimensions={0} }
wide {
  x = f32[<=6,<=10] parameter(0) n = s32[] get-dimension-size(x), dimensions={1}
  two = s32[] constant(2) ROOT r = pred[] compare(n, two), direction=GT
}
narrow {
  x = f32[<=6,<=10] parameter(0) n = s32[] get-dimension-size(x), dimensions={1}
  one = s32[] constant(1) m = s32[] subtract(n, one) y = f32[<=6,<=10] reverse(x), dimensions={1}
  ROOT r = f32[<=6,<=10] set-dimension-size(y, m), dimensions={1}
}
ENTRY main {
  room = f32[6,10] parameter(0)
  r = s32[] parameter(1)
  c = s32[] parameter(2)
  rows = f32[<=6,10] set-dimension-size(room, r), dimensions={0}
  x = f32[<=6,<=10] set-dimension-size(rows, c), dimensions={1}
  zero = f32[] constant(0)
  seven = f32[] constant(7)
  low = f32[] constant(-inf)
  i0 = s32[] constant(0)
  i1 = s32[] constant(1)
  i9 = s32[] constant(9)
  ones = f32[2,2] constant({{1, 1}, {1, 1}})
  ids = s32[3] constant({9, 0, 2})
  spots = s32[3,2] constant({{0, 0}, {2, 5}, {1, 1}})
  patches = f32[3,2,2] broadcast(seven), dimensions={}
  bins = f32[4] broadcast(zero), dimensions={}
  sevens = f32[6,10] broadcast(seven), dimensions={}
  six = f32[6] broadcast(seven), dimensions={}
  starts = f32[<=6] set-dimension-size(six, r), dimensions={0}
  kernel = f32[3,1,1] constant({{{1}}, {{2}}, {{3}}})
  columns = s32[6,10] iota(), iota_dimension=1
  zeros = s32[<=6,<=10] convert(x)
  spread = s32[<=6,<=10] multiply(zeros, zeros)
  homes = s32[<=6,<=10] minimum(columns, spread)
  signal = f32[<=6,<=10,1] reshape(x)
  corner = f32[<=3,<=4] slice(x), slice={[0:3], [0:4]}
  top = (f32[<=6,<=4], s32[<=6,<=4]) topk(x), k=4, largest=true
  back = (f32[<=6,<=10], f32[<=6]) scan(x, starts), dimensions={1}, num_carries=1,
      is_reverse=true, is_associative=true, to_apply=sums
  steps = (f32[<=6,<=10], f32[<=6]) scan(x, starts), dimensions={1}, num_carries=1,
      is_reverse=true, to_apply=sums
  static = (f32[6,10], s32[], s32[]) custom-call(x), custom_call_target="PadToStatic"
  odd = pred[] compare(r, c), direction=LT
"""


def fit(x: Array, rows: int, columns: int) -> Array:
    """Zeros where a slice is longer than the run-time size."""
    return np.pad(x, [(0, max(0, rows - x.shape[0])), (0, max(0, columns - x.shape[1]))])


def windows(x: Array, size: int, low: int, high: int, fill: float) -> Array:
    padded = np.pad(x, [(0, 0), (low, high + size)], constant_values=fill)
    return sliding_window_view(padded, size, 1)[:, : max(0, x.shape[1] + low + high - size + 1)]


def spaced(x: Array) -> Array:
    result = np.full((x.shape[0] + 1, max(0, 2 * x.shape[1] - 1) + 3), 7.0)
    result[:-1, 1 : 2 * x.shape[1] : 2] = x
    return result


def updated(x: Array, update: Array, row: int, column: int) -> Array:
    result = fit(x, *update.shape)
    row, column = np.minimum((row, column), np.subtract(result.shape, update.shape))
    result[row : row + update.shape[0], column : column + update.shape[1]] = update
    return result[: x.shape[0], : x.shape[1]]


def patched(x: Array) -> Array:
    result = x.copy()
    for row, column in [(0, 0), (2, 5), (1, 1)]:
        if row + 2 <= x.shape[0] and column + 2 <= x.shape[1]:
            result[row : row + 2, column : column + 2] += 7
    return result


def binned(x: Array) -> Array:
    homes = np.minimum(np.arange(x.shape[1]), x * x).astype(int)
    return np.bincount(homes.ravel(), x.ravel(), 4)[:4]


def unpooled(x: Array) -> Array:
    result = np.zeros_like(x)
    for row, start in np.ndindex(x.shape):
        result[row, start + x[row, start : start + 3].argmax()] += 7
    return result


def narrowed(x: Array) -> Array:
    return narrowed(x[:, :0:-1]) if x.shape[1] > 2 else x


def suffix_sums(x: Array) -> Array:
    return x[:, ::-1].cumsum(1)[:, ::-1]


CASES: dict[str, Callable[[Array], Array]] = {
    "f32[<=6,<=10] add(sevens, x)": lambda x: x + 7,
    "f32[<=6,<=10]{0,1} copy(x)": lambda x: x,
    "f32[<=10,<=6] transpose(x), dimensions={1,0}": lambda x: x.T,
    "f32[<=6,2,<=10] broadcast(x), dimensions={0,2}": lambda x: np.stack([x, x], 1),
    "f32[<=6,<=10] reverse(x), dimensions={0,1}": lambda x: x[::-1, ::-1],
    "f32[<=4,<=3] slice(x), slice={[1:5], [2:9:3]}": lambda x: x[1:5, 2:9:3],
    "f32[1,<=10] slice(x), slice={[4:5], [0:10]}": lambda x: fit(x, 5, 0)[4],
    "f32[<=6,<=30] concatenate(x, sevens, x), dimensions={1}": lambda x: np.hstack(
        [x, np.full((len(x), 10), 7), x]
    ),
    "f32[<=7,<=22] pad(x, seven), padding=0_1x1_2_1": spaced,
    "f32[<=60] reshape(x)": np.ravel,
    "f32[<=10,<=6] dynamic-reshape(x, c, r)": np.ravel,
    "f32[] reduce(x, seven), dimensions={0,1}, to_apply=add": lambda x: x.sum() + 7,
    "f32[<=10] reduce(x, low), dimensions={0}, to_apply=max": lambda x: x.max(0, initial=-np.inf),
    "f32[<=6,<=6] dot(x, x), lhs_contracting_dims={1}, rhs_contracting_dims={1}": lambda x: x @ x.T,
    "f32[<=6,<=5] reduce-window(x, low), window={size=1x3 stride=1x2 pad=0_0x1_1}, to_apply=max": (
        lambda x: windows(x, 3, 1, 1, -np.inf)[:, ::2].max(2)
    ),
    "f32[<=6,<=10] reduce-window(x, zero), window={size=1x10 pad=0_0x0_9}, to_apply=add": (
        suffix_sums
    ),
    "f32[<=6,<=10] select-and-scatter(x, sevens, zero), window={size=1x3 pad=0_0x0_2},"
    " select=ge, scatter=add": unpooled,
    "f32[<=6,<=10,1] convolution(signal, kernel), window={size=3 pad=1_1},"
    " dim_labels=b0f_0io->b0f": lambda x: windows(x, 3, 1, 1, 0) @ [1, 2, 3],
    "f32[<=6,<=10] sort(x), dimensions={1}, to_apply=gt": lambda x: -np.sort(-x),
    "f32[<=6,<=4] get-tuple-element(top), index=0": lambda x: -np.sort(-x)[:, :4],
    "f32[<=6,<=10] get-tuple-element(back), index=0": lambda x: suffix_sums(x) + 7,
    "f32[<=6] get-tuple-element(back), index=1": lambda x: x.sum(1) + 7,
    "f32[<=6,<=10] get-tuple-element(steps), index=0": lambda x: suffix_sums(x) + 7,
    "f32[<=6] get-tuple-element(steps), index=1": lambda x: x.sum(1) + 7,
    "f32[<=6,2] dynamic-slice(x, i0, i9), dynamic_slice_sizes={6,2}": lambda x: fit(x, 0, 2)[
        :, -2:
    ],
    "f32[<=6,<=10] dynamic-update-slice(x, ones, i1, i9)": lambda x: updated(
        x, np.ones((2, 2)), 1, 9
    ),
    "f32[6,10] dynamic-update-slice(sevens, corner, i9, i1)": lambda x: updated(
        np.full((6, 10), 7.0), x[:3, :4], 9, 1
    ),
    "f32[3,<=10] gather(x, ids), offset_dims={1}, collapsed_slice_dims={0}, start_index_map={0},"
    " index_vector_dim=1, slice_sizes={1,10}": lambda x: fit(x, 1, 0).take(
        [9, 0, 2], 0, mode="clip"
    ),
    "f32[<=6,<=10] scatter(x, spots, patches), update_window_dims={1,2}, inserted_window_dims={},"
    " scatter_dims_to_operand_dims={0,1}, index_vector_dim=1, to_apply=add": patched,
    "f32[4] scatter(bins, homes, x), update_window_dims={}, inserted_window_dims={0},"
    " scatter_dims_to_operand_dims={0}, index_vector_dim=2, to_apply=add": binned,
    "f32[<=6,<=10] while(x), condition=wide, body=narrow": narrowed,
    "f32[<=6,<=10] conditional(odd, x, x), true_computation=flip, false_computation=keep": (
        lambda x: x[::-1] if len(x) < x.shape[1] else x
    ),
    "f32[<=6,<=10] set-dimension-size(x, i9), dimensions={1}": lambda x: fit(x, 0, 9)[:, :9],
    "f32[6,10] get-tuple-element(static), index=0": lambda x: fit(x, 6, 10),
    'f32[<=6,<=10] custom-call(room, r, c), custom_call_target="SliceToDynamic"': lambda x: x,
}

lines = [f"v{number} = {text}" for number, text in enumerate(CASES)]
shapes = ", ".join(text.split()[0] for text in CASES)
names = ", ".join(line.split()[0] for line in lines)
program = "\n".join([HEAD, *lines, f"ROOT all = ({shapes}) tuple({names})", "}"])
for rows, columns in [(4, 7), (6, 10), (1, 1), (3, 0), (0, 5)]:
    room = np.full((6, 10), np.nan, np.float32)
    live = room[:rows, :columns]
    live[:] = np.random.default_rng(rows).integers(-9, 10, live.shape)
    sizes = np.array(rows, np.int32), np.array(columns, np.int32)
    results = run_text(program, "hlo", [np.float32] * len(CASES), room, *sizes)
    for (text, expect), found in zip(CASES.items(), results, strict=True):
        np.testing.assert_array_equal(found, np.ravel(expect(live)), f"{text} on {live.shape}")
