"""Large products, for which XLA calls cuBLASLt. `python products.py DIR` writes their HLO."""

import sys

import contractions
import jax.numpy as jnp
from jax import Array
from workloads import Workload, bf16, f32, s8, write


def moments(x: Array, w: Array) -> tuple[Array, Array, Array]:
    """A 1 x 1 convolution with the statistics for its batch norm."""
    y = x @ w
    wide = y.astype(jnp.float32)
    return y, wide.mean(0), (wide * wide).mean(0)


def relu_gradient(g: Array, w: Array, y: Array) -> tuple[Array, Array]:
    """By the input of a ReLU, and by the bias before it."""
    inner = jnp.where(y > 0, g @ w.T, 0)
    return inner, inner.astype(jnp.float32).sum(0)


WORKLOADS = {
    "square_4096": Workload(jnp.matmul, bf16(4096, 4096), bf16(4096, 4096)),
    "square_1024": Workload(jnp.matmul, bf16(1024, 1024), bf16(1024, 1024)),
    "bias_relu": Workload(
        contractions.linear_relu, bf16(16384, 1024), bf16(1024, 1024), bf16(1024)
    ),
    "weight_gradient": Workload(lambda x, g: x.T @ g, bf16(8192, 768), bf16(8192, 3072)),
    "relu_gradient": Workload(relu_gradient, bf16(8192, 768), bf16(3072, 768), bf16(8192, 3072)),
    "moments": Workload(moments, bf16(200704, 64), bf16(64, 256)),
    "tf32": Workload(jnp.matmul, f32(2048, 2048), f32(2048, 2048)),
    "int8": Workload(
        contractions.int8_product, s8(4096, 4096), s8(4096, 4096), f32(4096), f32(4096)
    ),
}

if __name__ == "__main__":
    write(WORKLOADS, sys.argv[1])
