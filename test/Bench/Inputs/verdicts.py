import numpy as np
from compare import Array, WrongResultError, judge, widened
from ml_dtypes import bfloat16

MOVES, ROUNDS = "y = f32[9] reverse(x)", "y = f32[9] add(x, x)"
rng = np.random.default_rng(0)
exact = rng.standard_normal(100_000)
single, indices = exact.astype(np.float32), np.arange(100_000)


def show(name: str, text: str, ours: Array, xla: Array, wide: Array = exact) -> None:
    try:
        print(f"{name}: {judge(text, [ours], [xla], lambda: [wide])}")
    except WrongResultError as error:
        print(f"{name}: {error}")


def noisy(size: float) -> Array:
    return (exact + size * rng.standard_normal(exact.size)).astype(bfloat16)


def changed(array: Array, value: float, count: int = 1) -> Array:
    array = array.copy()
    array[-count:] = value
    return array


show("moved", MOVES, single, single)
show("moved, one bit off", MOVES, changed(single, np.nextafter(single[-1], 9)), single)
show("other shape", MOVES, single.reshape(2, -1), single)
show("one unit in the last place", ROUNDS, np.nextafter(single, 9), single)
show("as noisy as XLA", ROUNDS, noisy(0.01), noisy(0.01))
show("ten times as noisy", ROUNDS, noisy(0.1), noisy(0.01))
show("one element lost", ROUNDS, changed(single, 0), single)
show("one NaN", ROUNDS, changed(single, np.nan), single)
peaked = changed(single, 1e12)
show("small elements lost beside a huge one", ROUNDS, changed(0 * single, 1e12), peaked, peaked)
show("one other index", ROUNDS, changed(indices, 0), indices, indices)
show("ten other indices", ROUNDS, changed(indices, 0, 10), indices, indices)
print(widened("ROOT b = f32[4] bitcast-convert(a)\n"))
