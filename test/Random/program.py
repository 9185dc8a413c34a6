"""HLO programs as graphs of instructions: their text, and the smaller programs within them."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace

Dims = tuple[int, ...]


def braces(numbers: Sequence[int]) -> str:
    return "{" + ",".join(map(str, numbers)) + "}"


@dataclass(frozen=True, eq=False)
class Value:
    """An instruction. It is a tuple where it has `parts`."""

    opcode: str
    dtype: str = ""
    dims: Dims = ()
    operands: tuple["Value", ...] = ()
    attributes: str = ""
    # Attribute name and body of each computation that it calls.
    calls: tuple[tuple[str, "Computation"], ...] = ()
    parts: tuple["Value", ...] = ()
    layout: Dims | None = None
    bounded: int | None = None
    literal: str = ""
    # Whether every device must give the very same value.
    exact: bool = True

    @property
    def rank(self) -> int:
        return len(self.dims)

    @property
    def size(self) -> int:
        return math.prod(self.dims)

    @property
    def is_float(self) -> bool:
        return self.dtype.startswith(("f", "bf"))

    def shape(self) -> str:
        if self.parts:
            return "(" + ", ".join(part.shape() for part in self.parts) + ")"
        dims = ",".join("<=" * (axis == self.bounded) + str(n) for axis, n in enumerate(self.dims))
        return f"{self.dtype}[{dims}]" + (braces(self.layout) if self.layout else "")


def tuple_of(values: Sequence[Value]) -> Value:
    return Value("tuple", operands=tuple(values), parts=tuple(values))


@dataclass(frozen=True)
class Computation:
    root: Value
    # Left empty, the parameters are those that the root uses.
    parameters: tuple[Value, ...] = ()

    def instructions(self) -> list[Value]:
        ordered = dict.fromkeys(self.parameters)

        def visit(value: Value) -> None:
            if value not in ordered:
                for operand in value.operands:
                    visit(operand)
                ordered[value] = None

        visit(self.root)
        return list(ordered)

    def body(self, callees: list[str]) -> str:
        """The instructions in braces. The computations that they call are added to `callees`."""
        lines, parameters = [], 0
        names = {value: f"v{index}" for index, value in enumerate(self.instructions())}
        for value, name in names.items():
            inside = value.literal or ", ".join(names[operand] for operand in value.operands)
            if value.opcode == "parameter":
                inside, parameters = str(parameters), parameters + 1
            fields = [f"{name} = {value.shape()} {value.opcode}({inside})", value.attributes]
            for key, callee in value.calls:
                body = callee.body(callees)
                fields.append(f"{key}=c{len(callees)}")
                callees.append(f"c{len(callees)} {body}")
            lines.append("  " + "ROOT " * (value is self.root) + ", ".join(filter(None, fields)))
        return "\n".join(["{", *lines, "}\n"])

    def text(self) -> str:
        callees: list[str] = []
        entry = self.body(callees)
        return "\n".join(["HloModule random\n", *callees, f"ENTRY main {entry}"])

    def rewritten(self, change: Callable[[Value, Value], Value]) -> "Computation":
        """Calls `change` with each instruction and with its copy on the rewritten operands."""
        new: dict[Value, Value] = {}
        for old in self.instructions():
            operands = tuple(new[operand] for operand in old.operands)
            parts = operands if old.opcode == "tuple" else old.parts
            new[old] = change(old, replace(old, operands=operands, parts=parts))
        return Computation(new[self.root])

    def substituted(self, old: Value, new: Value) -> "Computation":
        return self.rewritten(lambda value, copy: new if value is old else copy)

    def simpler(self) -> Iterator["Computation"]:
        """Well-typed programs with less in them, those likely to lose the most first."""
        inner = [
            v for v in self.instructions() if v.operands and not v.parts and v is not self.root
        ]
        yield from map(Computation, inner)
        results = self.root.operands if self.root.opcode == "tuple" else ()
        if len(results) > 2:
            yield from (Computation(tuple_of([r for r in results if r is not x])) for x in results)
        for value in reversed(inner):
            # A random size could pass its bound.
            if value.bounded is None and value.opcode != "clamp":
                parameter = Value("parameter", value.dtype, value.dims, layout=value.layout)
                yield self.substituted(value, parameter)
        if any(value.layout for value in self.instructions()):
            yield self.rewritten(lambda _, copy: replace(copy, layout=None))


def shrink(program: Computation, fails: Callable[[Computation], bool]) -> Computation:
    while smaller := next(filter(fails, program.simpler()), None):
        program = smaller
    return program
