"""Writes COUNT transpositions, in which tiny dimensions lie beside long ones, into FOLDER."""

import math
import random
import sys
from pathlib import Path

SIZES = [2, 2, 3, 3, 4, 5, 6, 7, 9, 12, 16, 17, 33, 40, 70, 129, 300, 1030]


def draw(rng: random.Random) -> str:
    dims: list[int] = []
    while not 3000 < math.prod(dims) < 60000:
        dims = rng.choices(SIZES, k=rng.randint(3, 5))
    order = rng.sample(range(len(dims)), len(dims))
    turned = [dims[axis] for axis in order]
    source = rng.choice(["f32", "bf16", "s8"])
    result = rng.choice([source, source, "f32"])
    return f"""HloModule drawn
ENTRY main {{
  x = {source}{dims} parameter(0)
  t = {source}{turned} transpose(x), dimensions={{{str(order)[1:-1]}}}
  ROOT c = {result}{turned} convert(t)
}}
"""


folder = Path(sys.argv[1])
folder.mkdir()
for seed in range(int(sys.argv[2])):
    (folder / f"{seed}.hlo").write_text(draw(random.Random(seed)))
