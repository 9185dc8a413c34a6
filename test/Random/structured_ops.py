"""Random indexing, window, ordering, contraction and control-flow ops."""

import math

from builder import Builder, Step, constant, element, parameter, require
from dense_ops import combinable, combiner, identity, without
from program import Computation, Value, braces, tuple_of


def part_of(b: Builder, x: Value) -> list[int]:
    require(x.size)
    return [b.rng.choice([n, b.rng.randint(1, n)]) for n in x.dims]


def dynamic_slice(b: Builder) -> Value:
    x = b.pick(exact=False)
    require(x.rank)
    dims, starts = part_of(b, x), [b.indices((), n) for n in x.dims]
    return b.op(
        "dynamic-slice", x.dtype, dims, x, *starts, attributes=f"dynamic_slice_sizes={braces(dims)}"
    )


def dynamic_update_slice(b: Builder) -> Value:
    x = b.pick(exact=False)
    require(x.rank)
    update = b.like(x.dtype, part_of(b, x))
    return b.map("dynamic-update-slice", x, update, *[b.indices((), n) for n in x.dims])


def indexed_slices(b: Builder, x: Value, slices: list[int]) -> tuple[int, Value, list[int], str]:
    """An axis to index, its indices, the shape of all slices together, and their own axes in it."""
    axis = b.axis(x)
    dims = list(without(slices, [axis]))
    count, place = b.size(b.elements // math.prod(dims)), b.rng.randint(0, len(dims))
    dims.insert(place, count)
    return axis, b.indices([count], x.dims[axis]), dims, braces(without(range(len(dims)), [place]))


def gather(b: Builder) -> Value:
    x = b.pick(exact=False)
    slices = part_of(b, x)
    axis, indices, dims, offsets = indexed_slices(b, x, slices)
    slices[axis] = 1
    attributes = (
        f"offset_dims={offsets}, collapsed_slice_dims={{{axis}}}, start_index_map={{{axis}}}, "
        f"index_vector_dim=1, slice_sizes={braces(slices)}"
    )
    return b.op("gather", x.dtype, dims, x, indices, attributes=attributes)


def scatter(b: Builder) -> Value:
    opcode, x = combinable(b, b.pick())
    axis, indices, dims, windows = indexed_slices(b, x, part_of(b, x))
    attributes = (
        f"update_window_dims={windows}, inserted_window_dims={{{axis}}}, "
        f"scatter_dims_to_operand_dims={{{axis}}}, index_vector_dim=1"
    )
    calls = (("to_apply", combiner(opcode, x.dtype)),)
    updates = b.like(x.dtype, dims)
    updates = b.summable(updates) if opcode == "add" else updates
    return b.map("scatter", x, indices, updates, attributes=attributes, calls=calls)


def window(b: Builder, dims: tuple[int, ...], dilate: bool) -> tuple[list[int], list[int], str]:
    """The sizes of a window over `dims`, the number of its places, and its attribute."""
    require(dims and all(dims))
    sizes, places, fields = [], [], []
    for n in dims:
        size, stride, low, high, base, step = 1, 1, 0, 0, 1, 1
        if b.chance(1.5 / len(dims)):
            size, stride = b.rng.randint(1, 4), b.rng.choice([1, 1, 2, 3])
            low, high = b.rng.randrange(size), b.rng.randrange(size)
            base, step = (1 + (dilate and b.chance(0.2)) for _ in range(2))
        room = (n - 1) * base + low + high - (size - 1) * step
        require(room >= 0)
        sizes.append(size)
        places.append(room // stride + 1)
        fields.append((size, stride, f"{low}_{high}", base, step))
    names = ["size", "stride", "pad", "lhs_dilate", "rhs_dilate"]
    text = " ".join(f"{name}={'x'.join(str(f[i]) for f in fields)}" for i, name in enumerate(names))
    return sizes, places, f"window={{{text}}}"


def over_windows(b: Builder, opcode: str, x: Value, dims: list[int], attributes: str) -> Value:
    calls = (("to_apply", combiner(opcode, x.dtype)),)
    start = identity(opcode, x.dtype)
    return b.op("reduce-window", x.dtype, dims, x, start, attributes=attributes, calls=calls)


def reduce_window(b: Builder) -> Value:
    opcode, x = combinable(b, b.pick())
    return over_windows(b, opcode, x, *window(b, x.dims, dilate=True)[1:])


def along(x: Value, axis: int, size: int, low: int, high: int) -> str:
    """The attribute of a window that slides along one axis."""
    sizes, pads = ["1"] * x.rank, ["0_0"] * x.rank
    sizes[axis], pads[axis] = str(size), f"{low}_{high}"
    return f"window={{size={'x'.join(sizes)} pad={'x'.join(pads)}}}"


def running(b: Builder, opcode: str, x: Value, axis: int, backwards: bool) -> Value:
    n = x.dims[axis]
    require(0 < x.size * n < 2**24)  # the reference may be quadratic
    pads = (0, n - 1) if backwards else (n - 1, 0)
    return over_windows(b, opcode, x, list(x.dims), along(x, axis, n, *pads))


def cumulative(b: Builder) -> Value:
    opcode, x = combinable(b, b.pick())
    axis, backwards = b.axis(x), b.chance(0.5)
    one_way = running(b, opcode, x, axis, backwards)
    if b.chance(0.7):
        return one_way
    return b.map(opcode, one_way, running(b, opcode, x, axis, not backwards))


def long_window(b: Builder) -> Value:
    opcode, x = combinable(b, b.pick())
    axis, size = b.axis(x), max(2, b.size(300))
    low, high = (b.rng.choice([0, 0, -1, b.rng.randrange(size + 2)]) for _ in range(2))
    dims = list(x.dims)
    dims[axis] += low + high - size + 1
    require(x.size and dims[axis] > 0 and x.dims[axis] + min(low, 0) + min(high, 0) > 0)
    return over_windows(b, opcode, x, dims, along(x, axis, size, low, high))


def spread_window(b: Builder) -> Value:
    """The gradient of a strided sum: a window over an operand that is padded with holes."""
    opcode, x = combinable(b, b.pick())
    require(x.rank and x.size)
    dims, paddings = list(x.dims), ["0_0"] * x.rank
    for axis in b.axes(x):
        low, high, holes = (b.rng.randrange(3) for _ in range(3))
        dims[axis] += low + high + holes * (dims[axis] - 1)
        paddings[axis] = f"{low}_{high}_{holes}"
    fill = identity(opcode, x.dtype)
    spread = b.op("pad", x.dtype, dims, x, fill, attributes="padding=" + "x".join(paddings))
    return over_windows(b, opcode, spread, *window(b, spread.dims, dilate=False)[1:])


def comparator(b: Builder, direction: str, *dtypes: str) -> Computation:
    pairs = tuple(Value("parameter", dtype) for dtype in dtypes for _ in range(2))
    return Computation(b.inner().compare(direction, *pairs[:2]), pairs)


def select_and_scatter(b: Builder) -> Value:
    x = b.summable(b.pick_number())
    _, places, attributes = window(b, x.dims, dilate=False)
    source = b.summable(b.like(x.dtype, places))
    calls = ("select", comparator(b, "GE", x.dtype)), ("scatter", combiner("add", x.dtype))
    return b.map(
        "select-and-scatter", x, source, constant(x.dtype, 0), attributes=attributes, calls=calls
    )


def sort(b: Builder) -> Value:
    keys = b.pick_number()
    if not b.nested and b.chance(0.1):  # long enough for a radix sort
        keys = b.fresh(keys.dtype, (b.rng.randint(8193, 12000),))
    keys = b.summable(keys)
    axis = b.axis(keys)
    operands = [keys, b.iota(keys.dims, axis)]
    calls = (("to_apply", comparator(b, b.rng.choice(["LT", "GT"]), keys.dtype, "s32")),)
    attributes = f"dimensions={{{axis}}}, is_stable=true"
    keys, order = b.unpack("sort", operands, *operands, attributes=attributes, calls=calls)
    b.values += [keys] * b.chance(0.5)
    return order


def lexsort(b: Builder) -> Value:
    major = b.summable(b.pick_number())
    if not b.nested and b.chance(0.1):
        major = b.summable(b.fresh(major.dtype, (b.rng.randint(8193, 12000),)))
    minor = b.summable(b.like(b.rng.choice(["s8", "u16", "s32", "f32", "s64"]), major.dims))
    axis = b.axis(major)
    operands = [major, minor, b.iota(major.dims, axis)]
    pairs = tuple(Value("parameter", x.dtype) for x in operands for _ in range(2))
    inner = b.inner()
    first, second = (inner.compare(b.rng.choice(["LT", "GT"]), *pairs[i : i + 2]) for i in (0, 2))
    tie = inner.map("and", inner.compare("EQ", *pairs[:2]), second)
    calls = (("to_apply", Computation(inner.map("or", first, tie), pairs)),)
    attributes = f"dimensions={{{axis}}}, is_stable=true"
    return b.unpack("sort", operands, *operands, attributes=attributes, calls=calls)[2]


def top_k(b: Builder) -> Value:
    x = b.summable(b.pick_number())
    require(x.rank and x.size)
    k = min(x.dims[-1], max(1, b.size(64)))
    parts = [Value("", dtype, (*x.dims[:-1], k)) for dtype in (x.dtype, "s32")]
    largest, where = b.unpack("topk", parts, x, attributes=f"k={k}, largest=true")
    b.values.append(largest)
    return where


def dot(b: Builder) -> Value:
    x = b.summable(b.pick_number())
    summed = b.axes(x)
    batch = [axis for axis in range(x.rank) if axis not in summed and b.chance(0.3)]
    shared, columns = batch + summed, [b.size(40)] * b.chance(0.8)
    # The other operand's axes, in the order batch, summed, columns, are placed at random.
    sizes = [x.dims[axis] for axis in shared] + columns
    places = b.shuffled(range(len(sizes)))
    y = b.summable(b.like(x.dtype, [sizes[places.index(axis)] for axis in range(len(sizes))]))
    attributes = (
        f"lhs_batch_dims={braces(batch)}, lhs_contracting_dims={braces(summed)}, "
        f"rhs_batch_dims={braces(places[: len(batch)])}, "
        f"rhs_contracting_dims={braces(places[len(batch) : len(shared)])}"
    )
    dims = [*sizes[: len(batch)], *without(x.dims, shared), *columns]
    return b.op("dot", x.dtype, dims, x, y, attributes=attributes)


def convolution(b: Builder) -> Value:
    x = b.summable(b.pick_number())
    require(x.size)
    sizes, places, attributes = window(b, x.dims[1:-1], dilate=True)
    groups = b.rng.choice([1, 1, x.dims[-1]])
    features = groups * b.rng.randint(1, 3)
    kernel = b.summable(b.like(x.dtype, [*sizes, x.dims[-1] // groups, features]))
    space = "".join(map(str, range(len(sizes))))
    attributes += f", dim_labels=b{space}f_{space}io->b{space}f, feature_group_count={groups}"
    return b.op(
        "convolution", x.dtype, [x.dims[0], *places, features], x, kernel, attributes=attributes
    )


def call(b: Builder) -> Value:
    require(not b.nested)
    operands = [b.pick(exact=False) for _ in range(b.rng.randint(1, 2))]
    parameters = tuple(map(parameter, operands))
    inner = b.inner(*parameters)
    inner.grow(3)
    body = Computation(tuple_of(inner.values[-2:]), parameters)
    opcode, key, kind = b.rng.choice([("call", "to_apply", ""), ("fusion", "calls", "kind=kLoop")])
    *others, last = b.unpack(
        opcode, body.root.parts, *operands, attributes=kind, calls=((key, body),)
    )
    b.values += others
    return last


def updated(b: Builder, x: Value, *others: Value) -> Value:
    """Within a called computation, a new value of the type of `x`."""
    require(not b.nested)
    inner = b.inner(*others, x)
    inner.grow(3)
    return inner.map("xor" if x.dtype == "pred" else "subtract", inner.like(x.dtype, x.dims), x)


def loop(b: Builder) -> Value:
    x, inner = b.pick(), b.inner()
    start = tuple_of([constant("s32", 0), x])
    state = parameter(start)
    count = element(state, 0)
    running = inner.compare("LT", count, constant("s32", b.rng.randrange(4)))
    following = [inner.map("add", count, constant("s32", 1)), updated(b, element(state, 1), count)]
    calls = (
        ("condition", Computation(running, (state,))),
        ("body", Computation(tuple_of(following), (state,))),
    )
    return b.unpack("while", start.parts, start, calls=calls)[1]


def roll(b: Builder, x: Value) -> Value:
    axis = b.axis(x)
    n = x.dims[axis]
    require(n > 1)
    cut, parts = b.rng.randrange(1, n), []
    for start, end in (cut, n), (0, cut):
        bounds = [(start, end) if i == axis else (0, size) for i, size in enumerate(x.dims)]
        ranges = ", ".join(f"[{low}:{high}]" for low, high in bounds)
        dims = [high - low for low, high in bounds]
        parts.append(b.op("slice", x.dtype, dims, x, attributes=f"slice={{{ranges}}}"))
    return b.op("concatenate", x.dtype, x.dims, *parts, attributes=f"dimensions={{{axis}}}")


def stencil(b: Builder) -> Value:
    x = b.pick()
    return b.map("xor" if x.dtype == "pred" else "maximum", roll(b, x), roll(b, roll(b, x)))


def leapfrog(b: Builder) -> Value:
    """A loop whose elements need each other, whose state changes places, and whose trips only the
    run knows."""
    x, inner = b.pick(), b.inner()
    trips = b.op("clamp", "s32", (), constant("s32", 0), b.indices((), 6), constant("s32", 5))
    start = tuple_of([trips, x, b.like(x.dtype, x.dims)])
    state = parameter(start)
    left, now, before = (element(state, number) for number in range(3))
    rolled = roll(inner, now)
    following = [updated(b, rolled, before), b.rng.choice([now, now, before, rolled])]
    body = tuple_of([inner.map("add", left, constant("s32", -1)), *b.rng.sample(following, 2)])
    calls = (
        ("condition", Computation(inner.compare("GT", left, constant("s32", 0)), (state,))),
        ("body", Computation(body, (state,))),
    )
    _, first, second = b.unpack("while", start.parts, start, calls=calls)
    b.values += [second] * b.chance(0.5)
    return first


def conditional(b: Builder) -> Value:
    x = b.pick()
    y = parameter(x)
    calls = tuple(
        (f"{arm}_computation", Computation(updated(b, y), (y,))) for arm in ("true", "false")
    )
    return b.op("conditional", x.dtype, x.dims, b.like("pred", ()), x, x, calls=calls)


FAMILIES: dict[str, list[Step]] = {
    "call": [call],
    "index": [dynamic_slice, dynamic_update_slice, gather, gather],
    "scatter": [scatter],
    "window": [reduce_window, stencil, cumulative, long_window, spread_window, select_and_scatter],
    "order": [sort, lexsort, top_k],
    "dot": [dot, dot, convolution],
    "control": [loop, leapfrog, conditional],
}
