"""The source of the programs in hlo/. `python workloads.py DIR` writes their HLO.

Every program accepts any input: floats are drawn from N(0, 1), integers from [0, 2**30).
"""

import sys
from pathlib import Path
from typing import Any

import functions as fn
import jax
import jax.numpy as jnp
from jax import lax


class Workload:
    """A function and the types of its arguments."""

    def __init__(self, function: fn.Function, *args: Any, donate: tuple[int, ...] = ()) -> None:
        self.jitted, self.args = jax.jit(function, donate_argnums=donate), args

    def hlo(self) -> str:
        with jax.enable_x64(False):
            lowered = self.jitted.trace(*self.args).lower(lowering_platforms=("cuda",))
        return str(lowered.as_text(dialect="hlo"))


def typed(dtype: Any) -> fn.Function:
    return lambda *shape: jax.ShapeDtypeStruct(shape, dtype)


f32, bf16, f16, s32, s8 = map(typed, (jnp.float32, jnp.bfloat16, jnp.float16, jnp.int32, jnp.int8))

TENSORS = [f32(256, 256 + 8 * i) if i % 2 else f32(512 + i) for i in range(200)]

WORKLOADS = {
    "loop/tuple_of_slices": Workload(fn.slices, f16(16384, 8192), f16(16384, 8192)),
    "loop/concat_split": Workload(fn.concat_split, *[f16(2**25)] * 2, *[f16(2**25 - 1)] * 2),
    "loop/bias_gelu": Workload(fn.bias_gelu, bf16(8192, 12288), bf16(12288)),
    "loop/adam_200_tensors": Workload(fn.adam, *[TENSORS] * 4, donate=(0, 2, 3)),
    "loop/rope": Workload(fn.rope, bf16(4, 4096, 32, 128), f32(4096, 64)),
    "loop/dropout_residual": Workload(fn.dropout, bf16(16384, 4096), bf16(16384, 4096), s32()),
    "transpose/channels_first_5d": Workload(
        lambda x: x.transpose(0, 4, 1, 2, 3), f32(64, 32, 32, 32, 16)
    ),
    "transpose/matrix_odd": Workload(lambda x: x.T, bf16(8191, 8193)),
    "transpose/rgb_to_planes": Workload(
        lambda x: x.transpose(0, 3, 1, 2).astype(jnp.bfloat16) / 127, s8(512, 224, 224, 3)
    ),
    "transpose/symmetrize": Workload(lambda x: (x + x.T) / 2, f32(8192, 8192)),
    "reduce/rows": Workload(lambda x: x.sum(1), f32(16384, 4096)),
    "reduce/columns": Workload(lambda x: x.astype(jnp.float32).sum(0), bf16(131072, 768)),
    "reduce/rows_of_7": Workload(lambda x: (x * x).sum(1), f32(8_000_000, 7)),
    "reduce/variance_all": Workload(jnp.var, f32(2**26)),
    "reduce/argmax_vocab": Workload(lambda x: x.argmax(-1), bf16(512, 128256)),
    "reduce/nearest_center": Workload(fn.nearest_center, f32(1_000_000, 8), f32(64, 8)),
    "norm/softmax_4k": Workload(fn.softmax, bf16(16384, 4096)),
    "norm/softmax_128k": Workload(fn.softmax, f32(512, 131072)),
    "norm/softmax_columns": Workload(
        fn.in_f32(lambda x: jax.nn.softmax(x, 1)), bf16(64, 512, 2048)
    ),
    "norm/layer_norm": Workload(fn.layer_norm, bf16(65536, 768), f32(768), f32(768)),
    "norm/layer_norm_backward": Workload(
        fn.backward(fn.layer_norm), *[bf16(32768, 2048)] * 2, f32(2048), f32(2048)
    ),
    "norm/rms_norm_backward": Workload(
        fn.backward(fn.rms_norm), *[bf16(16384, 4096)] * 2, f32(4096)
    ),
    "norm/batch_norm_backward": Workload(
        fn.backward(fn.batch_norm), *[bf16(128, 56, 56, 128)] * 2, f32(128), f32(128)
    ),
    "norm/group_norm": Workload(fn.group_norm, bf16(32, 4096, 32, 16)),
    "norm/cross_entropy_grad": Workload(
        jax.value_and_grad(fn.cross_entropy), bf16(4096, 50257), s32(4096)
    ),
    "norm/quantize_rows": Workload(fn.quantize, bf16(16384, 8192)),
    "order/cumsum_flat": Workload(jnp.cumsum, f32(2**26)),
    "order/cummax_columns": Workload(lambda x: lax.cummax(x, 0), f32(8192, 4096)),
    "order/linear_recurrence": Workload(fn.linear_recurrence, *[f32(8, 4096, 1024)] * 2),
    "order/argsort_rows": Workload(lambda x: jnp.argsort(x, -1), f32(16384, 1000)),
    "order/sort_flat": Workload(jnp.sort, s32(2**24)),
    "order/top_50_vocab": Workload(lambda x: lax.top_k(x, 50), f32(256, 128256)),
    "order/top_2_experts": Workload(lambda x: lax.top_k(jax.nn.softmax(x), 2), f32(524288, 64)),
    "order/top_p_filter": Workload(fn.top_p, f32(64, 32000)),
    "index/embedding_bag": Workload(fn.embedding_bag, f32(500_000, 128), s32(16384, 32)),
    "index/embedding_grad": Workload(fn.embedding_grad(32000), bf16(65536, 1024), s32(65536)),
    "index/histogram": Workload(fn.histogram(256), s32(2**25)),
    "index/graph_messages": Workload(fn.graph_messages, f32(200_000, 64), *[s32(2_000_000)] * 2),
    "index/compact": Workload(fn.compact, f32(2**24)),
    "window/max_pool": Workload(fn.max_pool, f32(64, 112, 112, 64)),
    "window/max_pool_backward": Workload(
        fn.backward(fn.max_pool), f32(64, 56, 56, 64), f32(64, 112, 112, 64)
    ),
    "window/moving_average_128": Workload(fn.moving_average(128), f32(256, 131072)),
    "window/stencil_3d": Workload(fn.diffuse, f32(384, 384, 384)),
    "control/ode_ensemble": Workload(fn.lorenz, f32(3, 65536)),
    "control/discounted_returns": Workload(fn.returns, f32(1024, 8192)),
    "control/heat_200_steps": Workload(fn.heat(200), f32(512, 512)),
    "control/newton_until_converged": Workload(fn.newton, f32(2**20)),
    "dot/gemm_bias_gelu": Workload(
        fn.gemm_bias_gelu, bf16(8192, 4096), bf16(4096, 4096), bf16(4096)
    ),
    "dot/int8_weights_gemv": Workload(fn.int8_weights, bf16(1, 8192), s8(8192, 28672), bf16(28672)),
    "dot/batched_4x4": Workload(jnp.matmul, f32(1_000_000, 4, 4), f32(1_000_000, 4, 4)),
    "dot/causal_attention": Workload(fn.attention, *[bf16(4, 4096, 16, 128)] * 3),
    "dot/decode_attention": Workload(
        fn.decode_attention, bf16(16, 8, 4, 128), *[bf16(16, 8192, 8, 128)] * 2
    ),
    "dot/transformer_block": Workload(
        fn.block,
        bf16(4, 2048, 2048),
        f32(2048),
        bf16(2048, 6144),
        bf16(2048, 2048),
        *[bf16(2048, 8192)] * 2,
        bf16(8192, 2048),
    ),
}


def write(workloads: dict[str, Workload], folder: str) -> None:
    for name, workload in workloads.items():
        path = Path(folder, f"{name}.hlo")
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(workload.hlo())


if __name__ == "__main__":
    write(WORKLOADS, sys.argv[1])
