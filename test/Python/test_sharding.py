"""Programs that leave their partitioning to XLA."""

import collections
import os
import re
import socket
from pathlib import Path

import hlogpu
import jax
import jax.numpy as jnp
import numpy as np
import pytest
from common import start_python
from hlogpu.jax import jit, reports
from jax import NamedSharding, P
from jax.sharding import AxisType, Mesh

X = np.random.default_rng(0).normal(size=(24, 24)).astype(np.float32)
#: The batch, a matrix that widens the features, and one that narrows them again.
STRATEGIES = {
    "data": (P(("a", "b")), P(), P()),
    "fully sharded": (P(("a", "b")), P(("a", "b")), P(None, ("a", "b"))),
    "tensor": (P("a"), P(None, "b"), P("b")),
}


def make_mesh(shape, kind=AxisType.Auto):
    devices = np.reshape(jax.devices("cpu")[: np.prod(shape)], shape)
    return Mesh(devices, ("a", "b"), axis_types=(kind, kind))


def put(x, mesh, spec):
    return jax.make_array_from_callback(x.shape, NamedSharding(mesh, spec), x.__getitem__)


def count_collectives(compiled):
    names = "all-reduce|all-gather|all-to-all|reduce-scatter|collective-permute"
    return collections.Counter(re.findall(rf" ({names})(?:-start)?\(", compiled.as_text()))


def check(function, *arguments, **options):
    """The results, their shardings and the communication are those of `jax.jit`."""
    theirs = jax.jit(function, **options).lower(*arguments).compile()
    ours = jit(function, **options).lower(*arguments).compile()
    report = reports()[-1]
    assert report.pieces and all(re.search("other devices|controls", why) for why in report.left)
    assert count_collectives(ours) <= count_collectives(theirs)
    expected = jax.tree.leaves(theirs(*jax.tree.map(jnp.copy, arguments)))
    for a, b in zip(jax.tree.leaves(ours(*arguments)), expected, strict=True):
        assert a.sharding == b.sharding
        for x, y in zip(a.addressable_shards, b.addressable_shards, strict=True):
            np.testing.assert_allclose(x.data, y.data, 2e-4, 2e-5)
    return report


def transformer_loss(layers, x):
    def normalize(x):
        return x * jax.lax.rsqrt(jnp.square(x).mean(-1, keepdims=True) + 1e-6)

    for q, k, v, up, out, down in layers:
        heads = [(normalize(x) @ w).reshape(*x.shape[:2], 4, -1) for w in (q, k, v)]
        x += jax.nn.dot_product_attention(*heads, is_causal=True).reshape(x.shape) @ out
        x += jax.nn.gelu(normalize(x) @ up) @ down
    return jnp.square(x).mean()


def check_transformer(mesh, strategy):
    def step(layers, x):
        loss, gradients = jax.value_and_grad(transformer_loss)(layers, x)
        return jax.tree.map(lambda w, g: w - 0.1 * g, layers, gradients), loss

    batch, wide, narrow = STRATEGIES[strategy]
    random = np.random.default_rng(1)
    layers = [
        [
            put(random.normal(0, 0.2, (32, 32)).astype("f"), mesh, x)
            for x in [wide] * 4 + [narrow] * 2
        ]
        for _ in range(2)
    ]
    check(
        step, layers, put(random.normal(size=(8, 6, 32)).astype("f"), mesh, batch), donate_argnums=0
    )
    assert layers[0][0].is_deleted()


@pytest.mark.parametrize("strategy", STRATEGIES)
def test_transformer(strategy):
    check_transformer(make_mesh((4, 2)), strategy)


def test_two_processes():
    code = f"""
import sys, jax
jax.config.update("jax_platforms", "cpu")
jax.config.update("jax_num_cpu_devices", 2)
jax.distributed.initialize(sys.argv[1], 2, int(sys.argv[2]), coordinator_bind_address=sys.argv[1],
                           cluster_detection_method="deactivate")
sys.path.append({str(Path(__file__).parent)!r})
from test_sharding import *
for strategy in STRATEGIES:
    check_transformer(make_mesh((2, 2)), strategy)
print("agrees")
"""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        address = f"127.0.0.1:{probe.getsockname()[1]}"
    direct = {name: value for name, value in os.environ.items() if "proxy" not in name.lower()}
    processes = [start_python(code, address, rank, env=direct) for rank in range(2)]
    try:
        lines = [process.communicate(timeout=300)[0].splitlines()[-1:] for process in processes]
    finally:
        for process in processes:
            process.kill()
    assert lines == [["agrees"]] * 2


@pytest.mark.parametrize("kind", [AxisType.Auto, AxisType.Explicit])
@pytest.mark.parametrize("shape", [(2, 3), (3, 2), (1, 8)])
@pytest.mark.parametrize("spec", [P("a", "b"), P(("b", "a")), P(None, "a")])
def test_meshes(kind, shape, spec):
    check(lambda x: (jnp.tanh(x.T), x - x.mean(0), 1), put(X, make_mesh(shape, kind), spec))


@pytest.mark.parametrize(
    "function",
    [
        lambda x: jnp.roll(x, 5, 0) * 2,
        lambda x: jax.lax.top_k(jax.lax.erf(x), 3),
        lambda x: jnp.cumsum(x[:19, :7], 0),
        lambda x: jax.lax.scan(lambda y, _: (jnp.tanh(y @ x), y.max()), x, length=3),
        lambda x: x + jax.random.normal(jax.random.key(0), x.shape),
    ],
)
def test_ops_that_communicate(function):
    check(function, put(X, make_mesh((4, 2)), P("a", "b")))


def test_no_arguments():
    sharding = NamedSharding(make_mesh((4, 2)), P("b"))
    check(lambda: jnp.arange(16) ** 2, out_shardings=sharding)


def test_axis_that_stays_automatic():
    mesh = make_mesh((2, 2))
    mapped = jax.shard_map(jnp.tanh, mesh=mesh, in_specs=P("a"), out_specs=P("a"), axis_names={"a"})
    check(mapped, put(X, mesh, P("a", "b")))


def test_eager_ops_and_callbacks():
    x, seen = put(X, make_mesh((4, 2)), P("a")), []
    with hlogpu.jax.install():
        np.testing.assert_allclose(jnp.abs(x).sum(0), np.abs(X).sum(0), 1e-5)
        assert reports()[-1].pieces
        jax.jit(lambda x: jax.debug.callback(seen.append, (x * x).max()))(x)
        jax.effects_barrier()
    assert seen == [(X * X).max()]


def test_part_of_a_sharded_program_stays_with_xla():
    x = put(X, make_mesh((4, 2)), P("a"))
    with pytest.warns(hlogpu.CompileWarning, match="only a part of the program"):
        y = jax.jit(lambda x: jit(jnp.tanh)(x) + 1)(x)
    np.testing.assert_allclose(y, np.tanh(X) + 1, 1e-5, 1e-6)
    assert y.sharding == x.sharding


def test_large_gathered_weights_are_not_all_live():
    def loss(weights, x):
        for w in weights:
            x = jax.lax.with_sharding_constraint(jnp.tanh(x @ w), rows)
        return x.sum()

    rows = NamedSharding(make_mesh((8, 1)), P("a"))
    weights = [jax.ShapeDtypeStruct((2048, 2048), "f", sharding=rows)] * 16
    x = jax.ShapeDtypeStruct((4096, 2048), "f", sharding=rows)
    ours, theirs = (
        f(jax.grad(loss)).lower(weights, x).compile().memory_analysis() for f in (jit, jax.jit)
    )
    assert reports()[-1].pieces >= 16
    assert ours.temp_size_in_bytes <= 1.25 * theirs.temp_size_in_bytes


def test_programs_that_only_move_or_leave_sums_open():
    mesh = make_mesh((4, 2), AxisType.Explicit)
    x = put(X, mesh, P(None, "a"))
    with hlogpu.jax.install(), jax.set_mesh(mesh):
        parts = jnp.dot(x, x.T, out_sharding=P(unreduced={"a"}))
        # From 0.12 on, JAX keeps the parts along a leading dimension, which is an ordinary share.
        if jax.__version_info__ >= (0, 12):
            assert reports()[-1].pieces == 1
        else:
            assert "unreduced" in str(reports()[-1])
        np.testing.assert_allclose(jax.reshard(parts, P("b")), X @ X.T, 1e-4, 1e-4)
