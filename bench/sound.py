"""Draws arguments on which a model's results stay finite and unsaturated.

Each parameter is followed through the program's text to the first ops that compute with it.
"""

import math
import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from compare import Array
from xla_peer import XlaProgram

INSTRUCTION = re.compile(r"\s+(?:ROOT )?%?([\w.-]+) = (\(.*?\)|\S+) ([\w-]+)\((.*?)\)(, .*)?")
MOVES = {"broadcast", "concatenate", "convert", "copy", "pad", "reshape", "slice", "transpose"}
# A prime, so that no two rows of a large array are equal.
MOST_DRAWN = 4_194_301


@dataclass
class Instruction:
    name: str
    dims: list[int]
    opcode: str
    operands: list[str]
    attributes: str

    def numbers(self, attribute: str) -> list[int]:
        found = re.search(rf"{attribute}=\{{([\d,]*)", self.attributes)
        return [int(number) for number in re.findall(r"\d+", found[1])] if found else []


class Program:
    def __init__(self, text: str) -> None:
        self.named: dict[str, Instruction] = {}
        self.users: dict[str, list[tuple[Instruction, int]]] = defaultdict(list)
        self.parameters: dict[str, dict[int, str]] = defaultdict(dict)
        computation = ""
        for line in text.splitlines():
            if header := re.match(r"(ENTRY )?%?([\w.-]+).*\{$", line):
                computation = "ENTRY" if header[1] else header[2]
            elif found := INSTRUCTION.fullmatch(line):
                name, shape, opcode, operands, attributes = found.groups("")
                dims = [
                    int(size) for size in re.findall(r"\d+", shape.split("[")[-1].split("]")[0])
                ]
                names = re.findall(r"([\w.-]+)(?:, |$)", operands)
                instruction = self.named[name] = Instruction(name, dims, opcode, names, attributes)
                for index, operand in enumerate(names):
                    self.users[operand].append((instruction, index))
                if opcode == "parameter":
                    self.parameters[computation][int(operands)] = name

    def uses(self, name: str, through: set[str]) -> list[tuple[Instruction, int]]:
        """The ops that read the value, and where, past calls and the opcodes in `through`."""
        found, pending, seen = [], [name], {name}
        while pending:
            for user, index in self.users[pending.pop()]:
                callee = re.search(r"to_apply=%?([\w.-]+)", user.attributes)
                following = [user.name] * (user.opcode in through)
                if user.opcode == "call" and callee:
                    following = [self.parameters[callee[1]][index]]
                    inside = self.uses(following[0], set())
                    following += [user.name] * all(op.opcode in through for op, _ in inside)
                elif not following:
                    found.append((user, index))
                pending += set(following) - seen
                seen.update(following)
        return found

    def fan_in(self, name: str) -> int:
        """How many elements of a weight go into one sum; 0 if the value is no weight."""
        sums = [0]
        for user, index in self.uses(name, MOVES):
            dims = self.named[user.operands[index]].dims
            if user.opcode == "dot":
                summed = user.numbers(("lhs", "rhs")[index] + "_contracting_dims")
                sums.append(math.prod(dims[dim] for dim in summed))
            elif user.opcode == "convolution" and index == 1:
                labels = re.findall(r"dim_labels=\w+_(\w+)", user.attributes)[0]
                sums.append(math.prod(dims) // dims[labels.index("o")])
        return max(sums)

    def index_bound(self, name: str) -> int:
        """The rows of the smallest table that the value indexes, or a few."""
        rows = [
            self.named[user.operands[0]].dims[user.numbers("start_index_map")[0]]
            for user, index in self.uses(name, MOVES | {"add", "select"})
            if user.opcode == "gather" and index == 1
        ]
        return min(rows, default=4)

    def is_under_root(self, name: str) -> bool:
        """As a variance is. Adam's second moment is first blended with the squared gradient."""
        uses = self.uses(name, MOVES | {"add"})
        return any(user.opcode in ("sqrt", "rsqrt") for user, _ in uses)

    def is_factor(self, name: str) -> bool:
        return all(user.opcode in ("multiply", "tuple") for user, _ in self.uses(name, MOVES))


def draw(text: str, xla: XlaProgram) -> Iterator[Array]:
    program, rng = Program(text), np.random.default_rng(0)
    for number, (dims, dtype) in enumerate(xla.parameters):
        name, count = program.parameters["ENTRY"][number], min(math.prod(dims), MOST_DRAWN)
        values: Array
        if dtype.kind in "biu":
            values = rng.integers(0, program.index_bound(name), count)
        elif fan_in := program.fan_in(name):
            values = rng.standard_normal(count, np.float32) / math.sqrt(fan_in)
        elif program.is_under_root(name):
            values = rng.uniform(0.5, 1.5, count)
        elif program.is_factor(name):
            values = rng.uniform(0.5, 1, count)
        else:
            values = rng.standard_normal(count, np.float32) / 4
        yield np.resize(values.astype(dtype), dims)
