"""Replaces the pieces of a lowered module that HloGpu compiles by calls of their executables."""

import collections
import dataclasses
import hashlib
import warnings
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import jax
from jax.extend.mlir import ir, passmanager
from jax.extend.mlir.dialects import func

from .. import _core
from .._errors import CompileWarning, Error
from .._executable import compile
from .._source import Option, Source, to_flags
from . import _ffi, _shares


@dataclasses.dataclass
class Report:
    """Who compiled the ops of one program."""

    name: str
    #: The ops that HloGpu compiled, and the calls that they became.
    ours: int = 0
    pieces: int = 0
    #: The ops that HloGpu was asked for but left to XLA, by the reason.
    left: collections.Counter[str] = dataclasses.field(default_factory=collections.Counter)

    def __str__(self) -> str:
        head = f"{self.name}: HloGpu runs {self.ours} op(s) in {self.pieces} piece(s)"
        lines = (f"  XLA runs {ops} op(s): {why}" for why, ops in self.left.most_common())
        return "\n".join([head, *lines])


@dataclasses.dataclass(eq=False)
class Request:
    key: str


#: The last one says with which options everything is compiled.
installed: list[Request] = []
reports = collections.deque[Report](maxlen=10_000)
_options: dict[str, Mapping[str, Option]] = {}


def register(options: Mapping[str, Option]) -> str:
    """Checks the options, and returns the key that stands for them in any process."""
    key = hashlib.sha256(to_flags(options).encode()).hexdigest()[:8]
    if key not in _options and options:
        # Only `compile` knows the targets `cpu`, `cuda` and `hip`.
        Source.read("ENTRY e { ROOT x = f32[] parameter(0) }").emit(
            "hlo", {**options, "target": None, "tune": None}
        )
    _options[key] = dict(options)
    return key


def _list_functions(module: ir.Module) -> Iterator[Any]:
    return (op for op in module.body.operations if isinstance(op, func.FuncOp))


def _outline(module: ir.Module, key: str, platform: str) -> ir.Module:
    # JAX may be in the middle of writing another module, into which a plain clone would go.
    operation: Any = module.operation.clone(ip=False)
    operation.attributes["hlogpu.platform"] = ir.StringAttr.get(platform)
    text = operation.get_asm(binary=True, print_generic_op_form=True, enable_debug_info=True)
    return ir.Module.parse(Source(text, b"<jax>").outline(key))


def _extract(piece: Any, symbols: ir.SymbolTable) -> bytes:
    """The piece as a program."""
    module = ir.Module.create()
    with ir.InsertionPoint(module.body):
        main = piece.clone()
        main.attributes["sym_name"] = ir.StringAttr.get("main")
        del main.attributes["sym_visibility"], main.attributes["hlogpu.piece"]
        for name in piece.attributes["hlogpu.piece"]["callees"]:
            symbols[name.value].clone().attributes["sym_visibility"] = ir.StringAttr.get("private")
    operation: Any = module.operation
    # Its annotations for Shardy name meshes that it does not have.
    return bytes(operation.get_asm(binary=True, assume_verified=True, enable_debug_info=True))


def _compile(piece: Any, symbols: ir.SymbolTable, platform: str) -> _core.Program:
    """Replaces the piece's body, unless it raises."""
    key = piece.attributes["hlogpu.piece"]["key"].value
    if key not in _options:
        raise Error("its options are known only to the process that traced it")
    settings: Any = {"target": _ffi.get_target(platform), **_options[key]}
    program = _ffi.load(compile(_extract(piece, symbols), **settings), platform)
    body = piece.entry_block
    for op in reversed(list(body.operations)):
        op.erase()
    with ir.InsertionPoint(body), piece.location:
        func.ReturnOp(_ffi.emit_call(program, body.arguments, piece.type.results, in_place=True))
    return program


def _warn(message: str) -> None:
    """Only a function that names HloGpu is sure to expect it. The reports serve all others."""
    if not installed:
        warnings.warn(message, CompileWarning, stacklevel=1)


def _compile_pieces(outlined: ir.Module, platform: str) -> tuple[Report, list[_core.Program]]:
    """The programs must live until XLA's executable holds them."""
    attributes: Any = outlined.operation.attributes
    report, programs = Report(attributes["sym_name"].value), []
    report.left.update({x.name: int(x.attr.value) for x in attributes["hlogpu.left"]})
    for name in {"hlogpu.left", "hlogpu.platform", "hlogpu.unpartitioned"} & set(attributes):
        del attributes[name]
    symbols = ir.SymbolTable(outlined.operation)
    for piece in [f for f in _list_functions(outlined) if "hlogpu.piece" in f.attributes]:
        ops = int(piece.attributes["hlogpu.piece"]["ops"].value)
        try:
            programs.append(_compile(piece, symbols, platform))
            report.ours += ops
        except Error as error:
            report.left[str(error).partition("\n")[0]] += ops
            _warn(f"XLA compiles a part of {report.name}: {error}")
        del piece.attributes["hlogpu.piece"]
        piece.arg_attrs = [ir.DictAttr.get() for _ in piece.arguments]
    passmanager.PassManager.parse("builtin.module(symbol-dce)").run(outlined.operation)
    report.pieces = len(programs)
    return report, programs


def compile_module(
    module: ir.Module,
    backend: Any,
    partition: Callable[[], _shares.Share],
    finish: Callable[[ir.Module], Any],
) -> Any:
    """What `finish` makes of a copy of the module in which our pieces are calls."""
    key, platform = installed[-1].key if installed else "", _ffi.find_platform(backend)
    if not key and not any(f.name.value.startswith("hlogpu_") for f in _list_functions(module)):
        return finish(module)
    if not platform:
        _warn(f"XLA compiles this program, since HloGpu does not run on {backend.platform}")
        return finish(module)

    def compile_outlined(outlined: ir.Module, obstacle: str = "") -> Any:
        report, programs = _compile_pieces(outlined, platform)
        executable = finish(outlined if programs else module)
        if obstacle:
            report.left = collections.Counter({obstacle: report.left.total()})
            _warn(f"XLA compiles the sharded ops of {report.name}: {obstacle}")
        reports.append(report)
        return executable

    with module.context, ir.Location.unknown():
        outlined = _outline(module, key, platform)
        attributes: Any = outlined.operation.attributes
        if "hlogpu.unpartitioned" not in attributes:
            return compile_outlined(outlined)
        keys = [entry.value for entry in attributes["hlogpu.unpartitioned"]]
        try:
            if len(keys) > 1:
                # The partitioner inlines the functions whose names tell them apart.
                raise Error("only a part of the program asks for HloGpu, or for these options")
            return compile_outlined(_outline(_shares.wrap(partition(), module), keys[0], platform))
        except (Error, ir.MLIRError, jax.errors.JaxRuntimeError) as error:
            obstacle = str(error).partition("\n")[0]
        return compile_outlined(outlined, obstacle)
