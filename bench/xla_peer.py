"""Runs HLO text through the XLA inside jaxlib, as an oracle and as the peer to time.

Uses JAX's default backend: the GPU where there is one, else the CPU. The way in is through
StableHLO, so layouts and bounded parameters do not pass.
"""

import re
import statistics
import time
from collections.abc import Iterable
from typing import Any

import jax
import jax.extend.backend
import jax.numpy as jnp
import numpy as np
from jaxlib import _hlo, _jax, xla_client  # type: ignore[attr-defined]
from numpy.typing import NDArray

jax.config.update("jax_enable_x64", True)

# A program that takes this long is timed once, and not traced.
LONG_S = 0.5


def fusions_as_calls(text: str) -> str:
    """Leaves fusing to XLA, whose CPU back end refuses fusions made for a GPU."""
    text = re.sub(r",\s*kind=k\w+", "", re.sub(r"(?<=\s)fusion\(", "call(", text))
    return text.replace("calls=", "to_apply=")


def warm_up() -> None:
    """Starts the back end and its compiler the way JAX does, before we call them directly."""
    (jnp.ones((64, 64)) @ jnp.ones((64, 64)) + 1).block_until_ready()


class XlaProgram:
    """One HLO module compiled by XLA with its default options.

    One that is run only for its results need not be tuned, which takes long for products in f64.
    """

    def __init__(self, text: str, tunes: bool = True) -> None:
        proto = _hlo.hlo_module_from_text(fusions_as_calls(text)).as_serialized_hlo_module_proto()
        shapes = _hlo.XlaComputation(proto).program_shape().parameter_shapes()
        self.parameters = [(shape.dimensions(), shape.numpy_dtype()) for shape in shapes]
        aliases = re.findall(r"\{(\d*)\}: \((\d+), \{\}, \w+-alias", text)
        self.donated = {int(result or 0): int(parameter) for result, parameter in aliases}
        backend: Any = jax.extend.backend.get_backend()
        devices = xla_client.DeviceList((backend.devices()[0],))
        stablehlo = _jax.mlir.hlo_to_stablehlo(proto)
        options = xla_client.CompileOptions()
        if not tunes:
            options.env_option_overrides = [("xla_gpu_autotune_level", 0)]
        start = time.perf_counter()
        self.executable = backend.compile_and_load(stablehlo, devices, options)
        self.compile_s = time.perf_counter() - start
        self.scratch_bytes = self.executable.get_compiled_memory_stats().temp_size_in_bytes

    def random_inputs(self) -> Iterable[NDArray[Any]]:
        """Floats from N(0, 1), integers from [0, 2**30) cut to their type."""
        rng = np.random.default_rng(0)
        for dims, dtype in self.parameters:
            if jnp.issubdtype(dtype, jnp.inexact):
                yield np.asarray(rng.standard_normal(dims, np.float32), dtype)
            else:
                yield np.asarray(rng.integers(0, 2**30, dims, np.int32)).astype(dtype, copy=False)

    def upload(self, inputs: Iterable[NDArray[Any]]) -> list[jax.Array]:
        pairs = zip(inputs, self.parameters, strict=True)
        # The host would take longer to widen a model's weights than XLA to compile it.
        arrays = [jax.device_put(values).astype(dtype) for values, (_, dtype) in pairs]
        jax.block_until_ready(arrays)
        return arrays

    def __call__(self, inputs: Iterable[NDArray[Any]]) -> list[NDArray[Any]]:
        return [np.asarray(result) for result in self.executable.execute(self.upload(inputs))]

    def wall_us(self, inputs: Iterable[NDArray[Any]], batch_s: float) -> float:
        """Median time of one call among many queued back to back."""
        args = self.upload(inputs)

        def batch(count: int) -> float:
            start = time.perf_counter()
            for _ in range(count):
                results = self.executable.execute(args)
                for result, parameter in self.donated.items():
                    args[parameter] = results[result]
            jax.block_until_ready(results)
            return (time.perf_counter() - start) / count

        if (first := batch(1)) > LONG_S:
            return 1e6 * first
        batch(1)
        count = max(1, min(200, int(batch_s / batch(2))))
        return 1e6 * statistics.median(batch(count) for _ in range(5))

    def kernels_us(self, inputs: Iterable[NDArray[Any]]) -> list[float]:
        """Each GPU kernel of one call, by CUPTI. Tracing slows all later launches."""
        if jax.default_backend() != "gpu":
            return []
        from jax.experimental.mosaic.gpu import profiler

        # Warms the caches as the calls before it do for `wall_us`.
        args = self.upload(inputs)
        results = jax.block_until_ready(self.executable.execute(args))
        for result, parameter in self.donated.items():
            args[parameter] = results[result]
        cupti = profiler.mosaic_gpu_lib._mosaic_gpu_ext  # type: ignore[attr-defined]
        cupti._cupti_init()
        jax.block_until_ready(self.executable.execute(args))
        return [1e3 * ms for _, ms in cupti._cupti_get_timings(False)]


def plain_copy(size: int) -> XlaProgram:
    """A kernel that reads `size` bytes and writes as many. XLA would drop a literal copy."""
    shape = f"u32[{size // 4096 + 1},1024]"
    return XlaProgram(f"HloModule copy ENTRY e {{ x = {shape} parameter(0) y = {shape} not(x) }}")
