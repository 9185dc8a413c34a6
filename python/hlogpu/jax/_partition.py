"""Splits a jaxpr into the pieces that HloGpu compiles and the equations that stay with JAX."""

import collections
import itertools
from collections.abc import Sequence
from typing import Any

import jax
from jax.extend import core

from ._ffi import call_p
from ._piece import piece_p

# These call into other code: the user's, or LAPACK's and cuSOLVER's.
FOREIGN = (
    {"custom_partitioning", "ffi_call", "pallas_call", "pure_callback"}
    | {piece_p.name, call_p.name}
    | {value.name for value in vars(jax.lax.linalg).values() if isinstance(value, core.Primitive)}
)


def _is_foreign(eqn: core.JaxprEqn) -> bool:
    name, params = eqn.primitive.name, eqn.params
    names_axis = "axis_name" in params or "axis_index_groups" in params
    return bool(
        name in FOREIGN
        or name == "shard_map"
        or names_axis
        or eqn.effects
        or any(map(_holds_foreign, core.jaxprs_in_params(params)))
    )


def _holds_foreign(jaxpr: core.Jaxpr) -> bool:
    return any(map(_is_foreign, jaxpr.eqns))


def _get_inputs(eqn: core.JaxprEqn) -> list[core.Var]:
    return [atom for atom in eqn.invars if isinstance(atom, core.Var)]


def _group(jaxpr: core.Jaxpr) -> list[list[core.JaxprEqn]]:
    """Our equations at even places and JAX's at odd ones, each as early as it can run.

    A backward pass that sums each gradient over the devices thus stays one piece.
    """
    groups: list[list[core.JaxprEqn]] = []
    places: dict[core.Var, int] = {}
    last_foreign = 1
    for eqn in jaxpr.eqns:
        place = max((places.get(var, 0) for var in _get_inputs(eqn)), default=0)
        if _is_foreign(eqn):
            # Effects keep their order.
            place = last_foreign = max(place | 1, last_foreign)
        else:
            place += place % 2
        groups += [[] for _ in range(place + 1 - len(groups))]
        groups[place].append(eqn)
        places.update(dict.fromkeys(eqn.outvars, place))
    return groups


def _pair_donations(jaxpr: Any, donated: Sequence[bool]) -> dict[core.Var, core.Var]:
    """The result that takes each donated buffer. By JAX's own rule, or else XLA would copy."""
    free = collections.defaultdict[Any, collections.deque[core.Var]](collections.deque)
    for var in itertools.compress(jaxpr.invars, donated):
        free[var.aval.shape, var.aval.dtype].append(var)
    pairs = {}
    for atom in jaxpr.outvars if free else ():
        if queue := free[atom.aval.shape, atom.aval.dtype]:
            pairs[queue.popleft()] = atom
    return {var: atom for var, atom in pairs.items() if isinstance(atom, core.Var)}


def _outline_within(eqn: core.JaxprEqn, options: str) -> Any:
    def visit(value: Any) -> Any:
        if isinstance(value, core.Jaxpr | core.ClosedJaxpr):
            return outline(value, options)
        return tuple(map(visit, value)) if type(value) is tuple else value

    if eqn.primitive.name in FOREIGN:
        return eqn
    return eqn.replace(params={name: visit(value) for name, value in eqn.params.items()})


def outline(jaxpr: Any, options: str, donated: Sequence[bool] = ()) -> Any:
    """The same jaxpr, open or closed, with one `piece_p` for each group of our equations."""
    if not isinstance(jaxpr, core.Jaxpr):
        return jaxpr.replace(jaxpr=outline(jaxpr.jaxpr, options, donated))

    groups, pairs = _group(jaxpr), _pair_donations(jaxpr, donated)
    needed = {atom for atom in jaxpr.outvars if isinstance(atom, core.Var)}
    reversed_eqns = []
    for place, group in reversed(list(enumerate(groups))):
        used = dict.fromkeys(var for eqn in group for var in _get_inputs(eqn))
        defined = dict.fromkeys(var for eqn in group for var in eqn.outvars)
        if place % 2:
            reversed_eqns += [_outline_within(eqn, options) for eqn in reversed(group)]
        elif outputs := [var for var in defined if var in needed]:
            inputs = [var for var in used if var not in defined]
            debug_info = jaxpr.debug_info.with_unknown_names()
            body = core.Jaxpr((), inputs, outputs, group, debug_info=debug_info)
            numbers: dict[Any, int] = {var: number for number, var in enumerate(outputs)}
            aliases = tuple(
                None if var in needed else numbers.get(pairs.get(var)) for var in inputs
            )
            params = {"body": core.ClosedJaxpr(body, ()), "options": options, "aliases": aliases}
            piece = core.new_jaxpr_eqn(
                inputs,
                outputs,
                piece_p,
                params,
                core.no_effects,
                group[-1].source_info,
                group[-1].ctx,
            )
            reversed_eqns.append(piece)
        needed.update(used)
    return jaxpr.replace(eqns=reversed_eqns[::-1])
