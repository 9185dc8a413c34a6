"""Puts the program that XLA's partitioner has made for each device into a module for all of them.

The result has the original's signature around one manual computation, as from `jax.shard_map`.
"""

import dataclasses
import itertools
import math
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from jax.extend.mlir import ir
from jax.extend.mlir.dialects import func

from .._errors import Error

MESH = "hlogpu_devices"
#: XLA writes some ops in its own dialect that CHLO has too.
_CHLO_NAMES = {
    f"mhlo.{name}": name
    for name in ("acos", "acosh", "asin", "asinh", "atanh", "cosh", "erf", "sinh")
}
_CHLO_NAMES["mhlo.topk"] = "top_k"


@dataclasses.dataclass
class Share:
    """What each device runs, and which tiles of each parameter and result it holds."""

    #: StableHLO.
    program: bytes
    #: The parameters, then the results. An array has one row for each device, with the index of
    #: its tile in each dimension that the sharding names.
    tiles: list[np.ndarray]


def _factor(number: int) -> Iterator[int]:
    for prime in itertools.count(2):
        if number == 1:
            return
        while number % prime == 0:
            number //= prime
            yield prime


def _list_meshes(primes: Sequence[int]) -> Iterator[tuple[int, ...]]:
    """Each different order of the primes."""
    if not primes:
        yield ()
    for first in sorted(set(primes)):
        rest = list(primes)
        rest.remove(first)
        yield from ((first, *others) for others in _list_meshes(rest))


def _describe(tiles: np.ndarray, rank: int, mesh: Sequence[int]) -> str | None:
    """The tiles in Shardy's notation. Nothing if no choice of the mesh's axes gives them."""
    places = np.indices(mesh).reshape(len(mesh), -1)
    # How far one step along each axis moves the tile.
    strides = tiles[[math.prod(mesh[axis + 1 :]) for axis in range(len(mesh))]]
    dims = []
    for dim in range(tiles.shape[1]):
        axes = [int(axis) for axis in np.argsort(-strides[:, dim]) if strides[axis, dim]]
        found = np.zeros(len(tiles), int)
        for axis in axes:
            found = found * mesh[axis] + places[axis]
        if not np.array_equal(found, tiles[:, dim]):
            return None
        dims.append(", ".join(f'"{axis}"' for axis in axes))
    dims += [""] * (rank - len(dims))
    return f"<@{MESH}, [{', '.join('{' + dim + '}' for dim in dims)}]>"


def _find_mesh(share: Share, types: Sequence[Any], devices: int) -> tuple[Sequence[int], list[str]]:
    """Axes of prime sizes can express what any coarser mesh can, whichever the program had."""
    if len(share.tiles) == len(types) and all(isinstance(x, ir.RankedTensorType) for x in types):
        for mesh in _list_meshes(list(_factor(devices))):
            found = [_describe(x, t.rank, mesh) for x, t in zip(share.tiles, types, strict=True)]
            if all(found):
                return mesh, [text for text in found if text]
    raise Error("no one mesh describes the shardings of its parameters and results")


def _walk(parent: Any) -> Iterator[Any]:
    for block in itertools.chain.from_iterable(parent.regions):
        for op in block:
            yield op.operation
            yield from _walk(op)


def _clean(function: Any) -> None:
    """Drops what the partitioner has used up, and restates XLA's own ops."""
    function.arg_attrs = [ir.DictAttr.get() for _ in function.arguments]
    function.result_attrs = ir.ArrayAttr.get([ir.DictAttr.get() for _ in function.type.results])
    for op in list(_walk(function)):
        if "mhlo.sharding" in op.attributes:
            del op.attributes["mhlo.sharding"]
        if op.name == "mhlo.copy":
            values = op.operands
        elif op.name in _CHLO_NAMES and _get(op, "largest", ir.BoolAttr.get(True)):
            values = ir.Operation.create(
                f"chlo.{_CHLO_NAMES[op.name]}",
                [result.type for result in op.results],
                list(op.operands),
                {"k": op.attributes["k"]} if "k" in op.attributes else {},
                loc=op.location,
                ip=ir.InsertionPoint(op),
            ).results
        else:
            continue
        for result, value in zip(op.results, values, strict=True):
            result.replace_all_uses_with(value)
        op.erase()


def _get(op: Any, name: str, default: Any) -> Any:
    return op.attributes[name] if name in op.attributes else default  # noqa: SIM401


def _with_shardings(all_attributes: Any, shardings: Sequence[str]) -> ir.ArrayAttr:
    lists = [{x.name: x.attr for x in attributes} for attributes in all_attributes]
    lists += [{} for _ in shardings[len(lists) :]]
    for attributes, sharding in zip(lists, shardings, strict=True):
        attributes["sdy.sharding"] = ir.Attribute.parse(f"#sdy.sharding{sharding}")
    return ir.ArrayAttr.get([ir.DictAttr.get(attributes) for attributes in lists])


def wrap(share: Share, whole: ir.Module) -> ir.Module:
    """A module that takes and gives what `whole` does, and runs the share on each device."""
    module = ir.Module.parse(share.program)
    outer: Any = ir.SymbolTable(whole.operation)["main"]
    inner: Any = ir.SymbolTable(module.operation)["main"]
    theirs: Any = whole.operation.attributes
    ours: Any = module.operation.attributes
    for name in list(ours):
        del ours[name]
    for name in theirs:
        ours[name] = theirs[name]
    for op in module.body.operations:
        if isinstance(op, func.FuncOp):
            _clean(op)
    inner.attributes["sym_name"] = ir.StringAttr.get("hlogpu.share")
    inner.attributes["sym_visibility"] = ir.StringAttr.get("private")

    count, devices = len(outer.type.inputs), theirs["mhlo.num_partitions"].value
    mesh, shardings = _find_mesh(share, [*outer.type.inputs, *outer.type.results], devices)

    def join(items: Any) -> str:
        return ", ".join(map(str, items))

    def name_all(prefix: str, types: Any, typed: bool = False) -> str:
        return join(f"%{prefix}{i}" + f": {x}" * typed for i, x in enumerate(types))

    def define(prefix: str, types: Any) -> str:
        return f"{name_all(prefix, types)} =" * bool(types)

    big, small, axes = outer.type, inner.type, [f'"{axis}"' for axis in range(len(mesh))]
    named = join(f"{{name = {a}, size = {size}}}" for a, size in zip(axes, mesh, strict=True))
    shell = ir.Module.parse(f"""
      sdy.mesh @{MESH} = <[{join(f"{a}={size}" for a, size in zip(axes, mesh, strict=True))}]>
          {{stablehlo.mesh = {{axes = [{named}]}}}}
      func.func public @main({name_all("a", big.inputs, True)}) -> ({join(big.results)}) {{
        {define("r", big.results)} sdy.manual_computation({name_all("a", big.inputs)})
            in_shardings=[{join(shardings[:count])}] out_shardings=[{join(shardings[count:])}]
            manual_axes={{{join(axes)}}} ({name_all("b", small.inputs, True)}) {{
          {define("s", small.results)} func.call @hlogpu.share({name_all("b", small.inputs)})
              : {small}
          "sdy.return"({name_all("s", small.results)}) : ({join(small.results)}) -> ()
        }} : {big}
        "func.return"({name_all("r", big.results)}) : ({join(big.results)}) -> ()
      }}
      func.func private @hlogpu.share({join(small.inputs)}) -> ({join(small.results)})""")
    mesh_op, main, _ = shell.body.operations
    # These say which arguments are donated, and their layouts.
    main.attributes["arg_attrs"] = _with_shardings(_get(outer, "arg_attrs", ()), shardings[:count])
    main.attributes["res_attrs"] = _with_shardings(_get(outer, "res_attrs", ()), shardings[count:])
    module.body.append(mesh_op)
    module.body.append(main)
    return module
