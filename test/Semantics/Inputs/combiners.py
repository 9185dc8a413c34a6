"""combiners.py COMMAND...: computations on scalars that hold loops, branches or complex numbers."""

import numpy as np
from harness import run_text

PROGRAM = """
more { p = (s32[], s32[]) parameter(0)
  b = s32[] get-tuple-element(p), index=1
  ROOT r = pred[] compare(b, s32[] constant(0)), direction=NE }
step { p = (s32[], s32[]) parameter(0)
  a = s32[] get-tuple-element(p), index=0
  b = s32[] get-tuple-element(p), index=1
  ROOT r = tuple(b, s32[] remainder(a, b)) }
gcd { both = tuple(s32[] parameter(0), s32[] parameter(1))
  end = (s32[], s32[]) while(both), condition=more, body=step
  ROOT r = s32[] get-tuple-element(end), index=0 }

same { ROOT x = s32[] parameter(0) }
larger { a = s32[] parameter(0)
  b = s32[] parameter(1)
  first = pred[] compare(a, b), direction=GT
  ROOT r = s32[] conditional(first, a, b), true_computation=same, false_computation=same }
before { a = s32[] parameter(0)
  b = s32[] parameter(1)
  top = s32[] call(a, b), to_apply=larger
  ROOT r = pred[] compare(a, top), direction=NE }

odd { x = s32[] parameter(0)
  ROOT r = pred[] compare(x, s32[] constant(0)), direction=NE }
down { ROOT r = s32[] subtract(s32[] parameter(0), s32[] constant(2)) }
drain { ROOT r = s32[] while(s32[] parameter(0)), condition=odd, body=down }
// The loop would never end on the odd numbers, which do not take its branch.
guarded { x = s32[] parameter(0)
  parity = s32[] and(x, s32[] constant(1))
  ROOT r = s32[] conditional(parity, x, x), branch_computations={drain, same} }

longer { a = f32[] abs(c64[] parameter(0))
  b = f32[] abs(c64[] parameter(1))
  ROOT r = pred[] compare(a, b), direction=GE }
sum { ROOT r = c64[] add(c64[] parameter(0), c64[] parameter(1)) }

ENTRY main {
  x = s32[3,7] parameter(0)
  z = c64[5] parameter(1)
  zero = s32[] constant(0)
  a = s32[7] reduce(x, zero), dimensions={0}, to_apply=gcd
  b = s32[3,3] reduce-window(x, zero), window={size=1x2 stride=1x2 pad=0_0x1_0 rhs_dilate=1x2},
      to_apply=gcd
  c = s32[3,7] map(x), dimensions={0,1}, to_apply=guarded
  d = s32[3] reduce(x, zero), dimensions={1}, to_apply=larger
  e = s32[3,7] sort(x), dimensions={1}, to_apply=before
  f = c64[5] select-and-scatter(z, z, c64[] constant((0, 0))), window={size=3 pad=1_1},
      select=longer, scatter=sum
  ROOT all = tuple(a, b, c, d, e, f)
}
"""

x = (np.random.default_rng(0).integers(1, 9, (3, 7)) * [3, 6, 9, 15, 3, 21, 9]).astype(np.int32)
z = np.array([1j, 3 + 1j, -2, 1, 4j], np.complex64)
padded = np.pad(x, [(0, 0), (1, 0)])
wanted = [
    np.gcd.reduce(x, 0),
    np.gcd(padded[:, 0:5:2], padded[:, 2:7:2]),
    x * (x % 2),
    x.max(1),
    np.sort(x),
    np.array([0, z[:3].sum(), 0, 0, z[3:].sum()], np.complex64),
]
found = run_text(PROGRAM, "hlo", [each.dtype for each in wanted], x, z)
for result, each in zip(found, wanted, strict=True):
    np.testing.assert_array_equal(result, each.ravel())
