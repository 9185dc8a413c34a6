"""Checks buffer assignment on random programs of launches, loops and branches.

Each program is evaluated twice on symbolic values: once as SSA, and once by replaying its plan on
simulated memory. Both must give the same results, whichever way the branches go.
"""

import json
import random
import subprocess
import sys
from collections.abc import Callable
from typing import Any

TENSOR = "tensor<256xi8>"
BYTES = 256
MAX_TRIPS = 3

Values = dict[str, int]
Action = Callable[[Values], None]


def compute(site: int, result: int, operands: list[int]) -> int:
    return hash((site, result, *operands))


def take_loop(predicate: int, trips: int) -> bool:
    return predicate % 4 != 0 and trips < MAX_TRIPS


def run(actions: list[Action], values: Values) -> None:
    for action in actions:
        action(values)


def assign(values: Values, targets: list[str], sources: list[str]) -> None:
    values.update(zip(targets, [values[name] for name in sources], strict=True))


def types(names: list[str]) -> str:
    return ", ".join(TENSOR for _ in names)


def typed(names: list[str]) -> str:
    return f"{', '.join(names)} : {types(names)}"


def declare(names: list[str]) -> str:
    return ", ".join(f"{name}: {TENSOR}" for name in names)


class Program:
    """Builds a program's text and its meaning side by side."""

    def __init__(self, seed: int) -> None:
        self.random = random.Random(seed)
        self.count = 0
        self.lines: list[str] = []
        self.inits: dict[int, int] = {}
        self.parameters = self.fresh(3)
        scope = list(self.parameters)
        self.actions = self.block(scope, depth=0)
        self.results = self.pick(scope, 3)
        pairs = [[index, self.random.randrange(3)] for index in range(3)]
        self.text = "\n".join([
            f"func.func @main({declare(self.parameters)}) -> ({types(self.results)})",
            f"attributes {{hlo.aliases = dense<{pairs}> : tensor<3x2xi64>}} {{",
            *self.lines,
            f"return {typed(self.results)} }}",
            "gpu.module @kernels { llvm.func @k() { llvm.return } }\n",
        ])  # fmt: skip

    def fresh(self, count: int) -> list[str]:
        self.count += count
        return [f"%v{self.count - index}" for index in range(count)]

    def pick(self, scope: list[str], count: int) -> list[str]:
        return self.random.choices(scope[-self.random.choice([3, 5, 99]) :], k=count)

    def block(self, scope: list[str], depth: int) -> list[Action]:
        kinds = [self.launch] * 3 + ([self.loop, self.branch] if depth < 3 else [])
        length = self.random.randint(0, 3 if depth else 8)
        return [self.random.choice(kinds)(scope, depth) for _ in range(length)]

    def kernel(self, inputs: list[str], inits: list[str], results: list[str], to: str) -> Action:
        # The grid's size tells the replay which launch it sees.
        site = self.count
        self.inits[site] = len(inits)
        into = f"into ({typed(inits)})" if inits else ""
        self.lines.append(
            f"{', '.join(results)} = kernel.launch @kernels::@k({', '.join(inputs)}) {into} "
            f"grid [{site}, 1] threads 1 : ({types(inputs)}) -> ({to})"
        )

        def action(values: Values) -> None:
            operands = [values[name] for name in inputs + inits]
            values.update({name: compute(site, i, operands) for i, name in enumerate(results)})

        return action

    def launch(self, scope: list[str], depth: int) -> Action:
        results = self.fresh(self.random.randint(1, 2))
        inputs = self.pick(scope, self.random.randint(0, 2))
        inits = self.pick(scope, self.random.randint(0, len(results)))
        scope += results
        return self.kernel(inputs, inits, results, types(results))

    def predicate(self, scope: list[str]) -> tuple[str, Action]:
        (name,) = self.fresh(1)
        action = self.kernel(self.pick(scope, 1), [], [name], "tensor<i1>")
        self.lines.append(f"{name}_bit = tensor.extract {name}[] : tensor<i1>")
        return name, action

    def branch(self, scope: list[str], depth: int) -> Action:
        selector, select = self.predicate(scope)
        results = self.fresh(self.random.randint(1, 3))
        self.lines.append(f"{', '.join(results)} = scf.if {selector}_bit -> ({types(results)}) {{")
        cases = []
        for end in ("} else {", "}"):
            inner = list(scope)
            cases.append((self.block(inner, depth + 1), self.pick(inner, len(results))))
            self.lines.append(f"scf.yield {typed(cases[-1][1])} {end}")
        scope += results

        def action(values: Values) -> None:
            select(values)
            actions, yielded = cases[values[selector] % 2]
            run(actions, values)
            assign(values, results, yielded)

        return action

    def loop(self, scope: list[str], depth: int) -> Action:
        size = self.random.randint(1, 3)
        inits, state, arguments, results = (self.pick(scope, size), *map(self.fresh, [size] * 3))
        bound = ", ".join(f"{a} = {b}" for a, b in zip(state, inits, strict=True))
        self.lines.append(
            f"{', '.join(results)} = scf.while ({bound}) : ({types(state)}) -> ({types(state)}) {{"
        )
        inner = scope + state
        condition = self.block(inner, depth + 1)
        predicate, test = self.predicate(inner)
        forwarded = self.random.choice([state, self.pick(inner, size)])
        self.lines.append(f"scf.condition({predicate}_bit) {typed(forwarded)} }} do {{")
        self.lines.append(f"^body({declare(arguments)}):")
        inner = scope + arguments
        body = self.block(inner, depth + 1)
        yielded = self.pick(inner, size)
        self.lines.append(f"scf.yield {typed(yielded)} }}")
        scope += results

        def action(values: Values) -> None:
            assign(values, state, inits)
            for trips in range(MAX_TRIPS + 1):
                run([*condition, test], values)
                if not take_loop(values[predicate], trips):
                    break
                assign(values, arguments, forwarded)
                run(body, values)
                assign(values, state, yielded)
            assign(values, results, forwarded)

        return action


def replay(plan: Any, inits: dict[int, int], parameters: list[int]) -> list[int]:
    """Runs a plan for a caller who donates what it may. Every buffer is one cell of memory."""
    donated = {result["aliased_parameter"]: index for index, result in enumerate(plan["results"])}

    def locate(space: str, index: int, offset: int = 0) -> tuple[str, int, int]:
        if space == "Parameter" and index in donated:
            return "Result", donated[index], 0
        assert offset % BYTES == 0
        return space, index, offset

    cells = [locate(b["space"], b["index"], b["offset"]) for b in plan["buffers"]]
    memory = {locate("Parameter", index): value for index, value in enumerate(parameters)}

    def write(buffer: int, value: int) -> None:
        assert cells[buffer][0] != "Parameter"
        memory[cells[buffer]] = value

    def play(steps: Any) -> None:
        for step in steps:
            kind, action = step["action_type"], step["action"]
            if kind == "Launch":
                site, arguments, inputs = action["grid_x"], action["arguments"], action["inputs"]
                places = [cells[buffer] for buffer in arguments]
                assert all(places.count(place) == 1 for place in places[inputs:])
                operands = [memory[place] for place in places[: inputs + inits[site]]]
                for index, buffer in enumerate(arguments[inputs:]):
                    write(buffer, compute(site, index, operands))
            elif kind == "Copy":
                assert cells[action["source"]] != cells[action["target"]]
                write(action["target"], memory[cells[action["source"]]])
            elif kind == "Branch":
                play(action["cases"][memory[cells[action["selector"]]] % 2]["steps"])
            else:
                for trips in range(MAX_TRIPS + 1):
                    play(action["condition"])
                    if not take_loop(memory[cells[action["predicate"]]], trips):
                        break
                    play(action["body"])

    play(plan["steps"])
    return [memory["Result", index, 0] for index in range(len(plan["results"]))]


def main() -> None:
    programs = [Program(seed) for seed in range(int(sys.argv[1]))]
    text = "// -----\n".join(program.text for program in programs)
    command = ["hlogpu-opt", "--split-input-file", "--emit=plan"]
    output = subprocess.check_output(command, input=text, text=True)
    position = 0
    for program in programs:
        plan, position = json.JSONDecoder().raw_decode(output, output.index("{", position))
        for start in range(0, 12, 3):
            parameters = list(range(start, start + 3))
            values = dict(zip(program.parameters, parameters, strict=True))
            run(program.actions, values)
            expected = [values[name] for name in program.results]
            assert replay(plan, program.inits, parameters) == expected, program.text


if __name__ == "__main__":
    main()
