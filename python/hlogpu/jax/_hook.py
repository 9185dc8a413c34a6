"""The one place where HloGpu reaches into JAX's private code.

No public extension point sees a module before XLA does: one for HLO comes after XLA's fusion, and
a PJRT plugin under a new platform's name loses donation, callbacks and several factorisations.
"""

import functools
import inspect
import tempfile
import threading
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import jax
import numpy as np
from jax._src import compiler
from jaxlib import _jax, xla_client

from .._errors import Error
from . import _modules
from ._shares import Share

_NEEDED = {"backend", "computation", "compile_options", "executable_devices"}
_attaching = threading.Lock()


def _find_tiles(proto: Any, devices: int) -> np.ndarray:
    sharding = xla_client.HloSharding.from_proto(proto)
    groups = [kind.name for kind in sharding.subgroup_types()]
    if set(groups) - {"REPLICATED"} or proto.type.name not in ("REPLICATED", "OTHER"):
        raise Error("a parameter or a result is unreduced, or lies on one device")
    if sharding.is_replicated():
        return np.zeros((devices, 0), int)
    counts = sharding.tile_assignment_dimensions()
    places = np.unravel_index(np.argsort(sharding.tile_assignment_devices()), counts)
    has_replicas = bool(groups or sharding.replicate_on_last_tile_dim())
    return np.transpose(places)[:, : len(counts) - has_replicas]


def _get_first_field(message: bytes) -> bytes:
    """Of a protocol buffer: a tag, a length in base 128 and the contents."""
    end = next(i for i, byte in enumerate(message) if i and byte < 128) + 1
    length = sum((byte & 127) << 7 * i for i, byte in enumerate(message[1:end]))
    return message[end : end + length]


def _partition(call: Mapping[str, Any]) -> Share:
    """XLA shows the work of its partitioner only in a dump, so it compiles the module for that."""
    options = xla_client.CompileOptions.ParseFromString(call["compile_options"].SerializeAsString())
    if not options.executable_build_options.use_shardy_partitioner:
        raise Error("JAX's option jax_use_shardy_partitioner is off")
    with tempfile.TemporaryDirectory() as folder:
        overrides = {
            **dict(options.env_option_overrides),
            "xla_dump_to": folder,
            "xla_dump_hlo_module_re": ".*",
            "xla_dump_hlo_pass_re": "spmd-partitioning",
            "xla_dump_hlo_as_proto": True,
            # Otherwise collectives name meshes, which Shardy would merge with ours.
            "xla_enable_rgv3_materialization": False,
            # Its machine code never runs.
            "xla_backend_optimization_level": 0,
            "xla_gpu_autotune_level": 0,
        }
        options.env_option_overrides = list(overrides.items())
        probe = call["backend"].compile_and_load(
            call["computation"], call["executable_devices"], options
        )
        dump = min(Path(folder).glob("*after_spmd-partitioning*.pb"), default=None)
        if not dump:
            raise Error("XLA did not show its partitioned program")
        program = _jax.mlir.hlo_to_stablehlo(_get_first_field(dump.read_bytes()))
    shardings = [*(probe.get_parameter_shardings() or ()), *(probe.get_output_shardings() or ())]
    return Share(program, [_find_tiles(proto, options.num_partitions) for proto in shardings])


def attach() -> None:
    """Wraps the function that hands each module to XLA or to JAX's cache, unless that is done."""
    with _attaching:
        theirs: Any = getattr(compiler, "compile_or_get_cached", None)
        if hasattr(theirs, "is_hlogpu"):
            return
        signature = inspect.signature(theirs) if theirs else inspect.Signature()
        if not signature.parameters.keys() >= _NEEDED:
            raise Error(f"HloGpu works with JAX 0.10 to 0.12, but this is JAX {jax.__version__}")

        @functools.wraps(theirs)
        def ours(*args: Any, **kwargs: Any) -> Any:
            call = signature.bind(*args, **kwargs).arguments
            return _modules.compile_module(
                call["computation"],
                call["backend"],
                partition=lambda: _partition(call),
                finish=lambda module: theirs(**{**call, "computation": module}),
            )

        vars(ours)["is_hlogpu"] = True
        compiler.compile_or_get_cached = ours
