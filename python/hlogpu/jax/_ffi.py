"""Calls an executable from XLA, on XLA's buffers and stream."""

import functools
from collections.abc import Sequence
from typing import Any

import jax
import numpy as np
from jax.core import ShapedArray
from jax.extend import core
from jax.extend.mlir import ir
from jax.extend.mlir.dialects import stablehlo
from jax.interpreters import mlir

from .. import _buffers, _core
from .._call import check_count
from .._errors import Error
from .._executable import Call, Executable
from .._libraries import Jax, get_library

# A larger arena comes from XLA's pool, which holds most of a GPU's memory. A smaller one stays
# with the program, where its fixed address spares the CUDA graph an update.
MAX_OWN_ARENA = 64 << 20
# The `api_version` of a custom call.
TYPED_FFI = 4


def find_platform(backend: Any) -> str | None:
    """Nothing for a backend on which HloGpu does not run."""
    if backend.platform == "cpu":
        return "cpu"
    return next((x for x in ("cuda", "rocm") if x in backend.platform_version.lower()), None)


def _get_first_device(platform: str) -> int:
    return int(jax.local_devices(backend=platform)[0].local_hardware_id) if platform != "cpu" else 0


def get_target(platform: str) -> str:
    return _core.find_target(platform, _get_first_device(platform))


@functools.cache
def _register(platform: str) -> None:
    # Until the backend exists JAX queues both, and then registers the type too late.
    jax.local_devices(backend=platform)
    state, stages = _core.ffi_handlers(platform != "cpu")
    name = platform if platform == "cpu" else platform.upper()
    jax.ffi.register_ffi_type(f"hlogpu_{platform}", state, platform=name)
    jax.ffi.register_ffi_target("hlogpu", stages, platform=name)


def load(executable: Executable, platform: str) -> _core.Program:
    """Makes the program known to XLA, for as long as the result lives."""
    program = executable._program
    if platform != ("rocm" if program.is_for_amd else "cuda" if program.is_for_gpu else "cpu"):
        raise ValueError(
            f"the arrays are on JAX's {platform} platform, "
            f"but the executable is compiled for {executable.target}"
        )
    _register(platform)
    return executable._load(_get_first_device(platform)).publish()


def _get_layouts(types: Sequence[Any]) -> ir.Attribute:
    index = ir.IndexType.get()
    orders: Any = (np.arange(tensor.rank, dtype=np.int64)[::-1].copy() for tensor in types)
    return ir.ArrayAttr.get([ir.DenseIntElementsAttr.get(order, type=index) for order in orders])


def emit_call(
    program: _core.Program, operands: Sequence[Any], results: Sequence[Any], in_place: bool
) -> Any:
    types = list(results)
    if program.arena_bytes > MAX_OWN_ARENA:
        types.append(ir.RankedTensorType.get([program.arena_bytes], ir.IntegerType.get_unsigned(8)))
    aliases = [
        stablehlo.OutputOperandAlias.get([index] * (len(types) > 1), tensor.aliased_parameter, [])
        for index, tensor in enumerate(program.results)
        if in_place and tensor.aliased_parameter is not None
    ]
    number = ir.IntegerAttr.get(ir.IntegerType.get_signless(64), program.id)
    call = stablehlo.CustomCallOp(
        types,
        operands,
        "hlogpu",
        api_version=mlir.i32_attr(TYPED_FFI),
        backend_config=ir.DictAttr.get({"program": number}),
        operand_layouts=_get_layouts([operand.type for operand in operands]),
        result_layouts=_get_layouts(types),
        output_operand_aliases=ir.ArrayAttr.get(aliases),
    )
    return list(call.results)[: len(results)]


def _lower_call(ctx: mlir.LoweringRuleContext, *operands: Any, executable: Executable) -> Any:
    platforms = tuple(ctx.platforms or ctx.module_context.platforms)
    if platforms not in (("cpu",), ("cuda",), ("rocm",)):
        raise Error(
            f"HloGpu runs on the platform cpu, cuda or rocm, not on {' and '.join(platforms)}"
        )
    program = load(executable, platforms[0])
    # Until XLA has compiled the module. From then on its executable holds the program.
    ctx.module_context.add_keepalive(program)
    results = [mlir.aval_to_ir_type(ctx.module_context, aval) for aval in ctx.avals_out]
    return emit_call(program, operands, results, in_place=False)


def _is_raw(tensor: _core.Tensor) -> bool:
    """Whether XLA has no array that is laid out like the tensor, so that it travels as bytes."""
    if tensor.bounded_dims and tensor.bits < 8:
        raise TypeError(f"{tensor} is passed only as an array of NumPy")
    return bool(tensor.bounded_dims) or tensor.element_type == "token"


def _describe(tensor: _core.Tensor) -> ShapedArray:
    if _is_raw(tensor):
        return ShapedArray((tensor.nbytes,), np.uint8)
    shape = [tensor.shape[dim] for dim in _buffers.get_order(tensor)]
    return ShapedArray(shape, np.dtype(_buffers.get_dtype(tensor)))


call_p = core.Primitive("hlogpu_call")
call_p.multiple_results = True
call_p.def_impl(
    lambda *operands, **params: jax.jit(functools.partial(call_p.bind, **params))(*operands)
)
call_p.def_abstract_eval(lambda *_, executable: list(map(_describe, executable.results)))
mlir.register_lowering(call_p, _lower_call)


def _trace(executable: Executable, *arguments: Any, out: Any = None) -> Any:
    if out is not None:
        raise TypeError("JAX's arrays are immutable, so `out` cannot be used with them")
    check_count(executable, arguments)
    library, operands = get_library(Jax), []
    for index, (array, tensor) in enumerate(zip(arguments, executable.parameters, strict=True)):
        _buffers.check(array, tensor, f"argument {index}")
        operands.append(
            _buffers.encode(library, array, tensor)
            if _is_raw(tensor)
            else library.permute(array, _buffers.get_order(tensor))
        )
    buffers = call_p.bind(*operands, executable=executable)
    results = [
        buffer if _is_raw(tensor) else _buffers.to_logical(library, buffer, tensor)
        for buffer, tensor in zip(buffers, executable.results, strict=True)
    ]
    return results[0] if len(results) == 1 else tuple(results)


def prepare(executable: Executable, has_numpy: bool) -> Call:
    """How the executable is called on JAX's arrays."""
    # JAX's caches hold a copy, so that they let go when the executable does.
    twin = Executable(executable._program, executable._source, executable._options)
    jitted = jax.jit(functools.partial(_trace, twin))
    is_bounded = any(tensor.bounded_dims for tensor in twin.results)

    def call(*arguments: Any, out: Any = None) -> Any:
        if has_numpy:
            # Before JAX narrows their types.
            for index, (array, tensor) in enumerate(zip(arguments, twin.parameters, strict=False)):
                _buffers.check(array, tensor, f"argument {index}")
        results = jitted(*arguments, out=out)
        return _decode(results, twin.results) if is_bounded else results

    return call if has_numpy or is_bounded else jitted


def _decode(buffers: Any, tensors: Sequence[_core.Tensor]) -> Any:
    if not isinstance(buffers, tuple):
        return _decode((buffers,), tensors)[0]
    return tuple(
        _buffers.decode(get_library(Jax), buffer, tensor) if tensor.bounded_dims else buffer
        for buffer, tensor in zip(buffers, tensors, strict=True)
    )
