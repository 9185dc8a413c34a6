"""limits.py COMMAND...: kernels that stop at a run-time size still reach every live element.

The shapes lead to flat tiles, rows on chip, looped rows, columns, and reductions over blocks.
"""

import numpy as np
from harness import run_text

SHAPES = [((40001,), 0), ((300, 257), 0), ((21, 1500), 1), ((3, 700, 24), 1), ((2, 150001), 1)]


def write(dims: tuple[int, ...], axis: int) -> str:
    def shape(*axes: int) -> str:
        return "f32[" + ",".join("<=" * (a == axis) + str(dims[a]) for a in axes) + "]"

    every = range(len(dims))
    others = [a for a in every if a != axis]
    whole, rows, rest = shape(*every), shape(*every[:-1]), shape(*others)
    turned = shape(*every[::-1])
    return f"""
    HloModule limits
    add {{ a = f32[] parameter(0) b = f32[] parameter(1) ROOT r = f32[] add(a, b) }}
    ENTRY main {{
      room = f32{list(dims)} parameter(0)
      n = s32[] parameter(1)
      x = {whole} set-dimension-size(room, n), dimensions={{{axis}}}
      zero = f32[] constant(0)
      sums = {rows} reduce(x, zero), dimensions={{{every[-1]}}}, to_apply=add
      wide = {whole} broadcast(sums), dimensions={{{",".join(map(str, every[:-1]))}}}
      centred = {whole} subtract(x, wide)
      squares = {whole} multiply(centred, x)
      across = {rest} reduce(x, zero), dimensions={{{axis}}}, to_apply=add
      total = f32[] reduce(x, zero), dimensions={{{",".join(map(str, every))}}}, to_apply=add
      turned = {turned} transpose(x), dimensions={{{",".join(map(str, every[::-1]))}}}
      ROOT all = ({whole}, {rest}, f32[], {turned}) tuple(squares, across, total, turned)
    }}"""


for dims, axis in SHAPES:
    for size in [0, dims[axis] // 8 + 1, dims[axis] - 1]:
        room = np.full(dims, np.nan, np.float32)
        x = room[(slice(None),) * axis + (slice(size),)]
        x[...] = np.random.default_rng(size).integers(-3, 4, x.shape)
        expected = [(x - x.sum(-1, keepdims=True)) * x, x.sum(axis), x.sum(), x.T]
        found = run_text(write(dims, axis), "hlo", [np.float32] * 4, room, np.array(size, np.int32))
        for number, (ours, right) in enumerate(zip(found, expected, strict=True)):
            np.testing.assert_array_equal(ours, np.ravel(right), f"{number}: {size} of {dims}")
