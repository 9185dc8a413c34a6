"""Compiles a piece of a jaxpr when JAX lowers it."""

import itertools
import json
from collections.abc import Sequence
from typing import Any

from jax.extend import core
from jax.extend.mlir import ir
from jax.extend.mlir.dialects import func
from jax.interpreters import mlir

from .._errors import CompileError
from .._executable import compile
from . import _ffi

piece_p = core.Primitive("hlogpu_piece")
piece_p.multiple_results = True


class _InsideContext(mlir.ModuleContext):
    """Lowers what HloGpu compiles, where a nested `hlogpu.jax.jit` is an ordinary call."""


def is_inside(ctx: mlir.LoweringRuleContext) -> bool:
    return isinstance(ctx.module_context, _InsideContext)


def _to_module(
    ctx: mlir.LoweringRuleContext,
    operands: Sequence[Any],
    body: core.ClosedJaxpr,
    aliases: Sequence[int | None],
) -> ir.Module:
    outside = ctx.module_context
    inside = _InsideContext(
        platforms=[_ffi.get_platform(ctx)],
        backend=outside.backend,
        axis_context=outside.axis_context,
        keepalives=[],
        channel_iterator=itertools.count(),
        host_callbacks=[],
        lowering_parameters=outside.lowering_parameters,
        context=outside.context,
    )
    inputs = [operand.type for operand in operands]
    outputs = [mlir.aval_to_ir_type(inside, aval) for aval in ctx.avals_out]
    main: Any = func.FuncOp("main", (inputs, outputs), ip=inside.ip)
    inside.symbol_table.insert(main)
    main.arg_attrs = [
        ir.DictAttr.get({} if result is None else {"tf.aliasing_output": mlir.i32_attr(result)})
        for result in aliases
    ]
    with ir.InsertionPoint(main.add_entry_block()):
        within = ctx.replace(module_context=inside, const_lowering={}, platforms=None)
        func.ReturnOp(
            mlir.core_call_lowering(within, *main.arguments, name="body", call_jaxpr=body)
        )
    return inside.module


def _lower(ctx: mlir.LoweringRuleContext, *operands: Any, options: str, **params: Any) -> Any:
    module: Any = _to_module(ctx, operands, **params).operation
    settings = {"target": _ffi.get_target(ctx), **json.loads(options)}
    try:
        executable = compile(module.get_asm(), **settings)
    except CompileError:
        # Only the message needs the user's lines. With them, any edit would miss the cache.
        compile(module.get_asm(enable_debug_info=True), **settings)
        raise
    return _ffi.emit_call(ctx, operands, executable, in_place=True)


mlir.register_lowering(piece_p, _lower, cacheable=False)
