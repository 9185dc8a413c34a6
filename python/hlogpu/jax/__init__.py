"""`jax.jit`, with HloGpu as the compiler.

The function becomes an ordinary nested `jax.jit` with a marked name. JAX keeps that name through
differentiation, batching and every other transformation, so all of them work as usual, and whatever
they make of the function is compiled when JAX lowers it.
"""

import functools
import inspect
import json
import re
from collections.abc import Callable
from typing import Any, overload

import jax
from jax.extend.core.primitives import jit_p
from jax.interpreters import mlir

from ._partition import outline
from ._piece import is_inside

__all__ = ["jit"]

_MARK = re.compile(r"hlogpu(\{.*?\})")
_OF_JAX = inspect.signature(jax.jit).parameters
_OF_BOTH = ("static_argnums", "static_argnames", "donate_argnums", "donate_argnames")


@overload
def jit(fun: Callable[..., Any], /, **options: Any) -> jax.stages.Wrapped: ...
@overload
def jit(**options: Any) -> Callable[[Callable[..., Any]], jax.stages.Wrapped]: ...
def jit(fun: Callable[..., Any] | None = None, /, **options: Any) -> Any:
    """Takes the arguments of `jax.jit`, and the options of `hlogpu.compile`."""
    if fun is None:
        return functools.partial(jit, **options)
    theirs = {name: options.pop(name) for name in _OF_JAX if name in options}

    @functools.wraps(fun, updated=())
    def marked(*args: Any, **kwargs: Any) -> Any:
        return fun(*args, **kwargs)

    marked.__name__ = f"hlogpu{json.dumps(options)}{getattr(fun, '__name__', '')}"
    inner = jax.jit(marked, **{name: theirs[name] for name in _OF_BOTH if name in theirs})

    # JAX lowers the outermost function without the rule below.
    @functools.wraps(fun, updated=())
    def outer(*args: Any, **kwargs: Any) -> Any:
        return inner(*args, **kwargs)

    return jax.jit(outer, **theirs)


def _lower_jit(ctx: mlir.LoweringRuleContext, *operands: Any, **params: Any) -> Any:
    mark = _MARK.match(params["name"])
    if mark and not is_inside(ctx):
        params["jaxpr"] = outline(params["jaxpr"], mark[1], params["donated_invars"])
    return _lower_as_jax(ctx, *operands, **params)


_lower_as_jax = mlir._lowerings[jit_p].rule
mlir.register_lowering(jit_p, _lower_jit, cacheable=False)
