"""Runs StableHLO's self-checking programs, with their inputs kept from constant folding.

A program in inexact.txt expects a rounding that ours need not have. If it fails, its result must
instead lie within eps (3 |x| + rms(x)) of the x that the same program gives in f64.
"""

import argparse
import os
import re
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
from harness import Array

sys.path.append(str(Path(__file__).parents[2] / "Random"))
import batch

INEXACT = re.findall(r"(?m)^\w+\.mlir", Path(__file__).with_name("inexact.txt").read_text())


EPSILONS = {"bf16": 2**-7, "f16": 2**-10, "f32": 2**-23, "f64": 2**-52}


def widen(text: str) -> str:
    return re.sub(r"b?f(16|32)>", "f64>", text).replace("0xFF800000", "0xFFF0000000000000")


def get_types(function: str) -> list[str]:
    return re.findall(r"tensor<\S*>", function.split("\n")[0].split("->")[1])


def widening_call(name: str, callee: str, types: list[str]) -> str:
    """A function that gives the results of `callee` in f64."""
    wide = list(map(widen, types))
    lines = [f"func.func private @{name}() -> ({', '.join(wide)}) {{"]
    lines.append(f"%x:{len(types)} = call @{callee}() : () -> ({', '.join(types)})")
    lines += [f"%y{i} = hlo.convert %x#{i} : ({t}) -> {widen(t)}" for i, t in enumerate(types)]
    lines.append(f"return {', '.join(f'%y{i}' for i in range(len(types)))} : {', '.join(wide)} }}")
    return "\n".join(lines)


def measure(path: Path, command: list[str]) -> float:
    """The program's largest error, as a fraction of the bound."""
    text = re.sub(r".*(@check\.expect_|call @expected).*", "", path.read_text())
    functions = {m[1]: m[0] for m in re.finditer(r"(?ms)^  func\.func \w+ @(\w+).*?^  }", text)}
    del functions["expected"]
    (result,) = get_types(functions["main"])
    ours = "\n".join(functions.values()).replace("public @main", "private @narrow")
    inputs = functions.pop("inputs")
    exact = [inputs.replace("@inputs", "@given"), *map(widen, functions.values())]
    exact.append(widening_call("inputs", "given", get_types(inputs)))

    def evaluate(program: str, *flags: str) -> Array:
        with tempfile.TemporaryDirectory() as folder:
            Path(folder, path.name).write_text(program)
            subprocess.run([*flags, f"{folder}/{path.name}", f"--output={folder}"], check=True)
            return np.asarray(np.load(f"{folder}/0.npy"))

    found = evaluate(ours + widening_call("main", "narrow", [result]), *command)
    x = evaluate("\n".join(exact), command[0], "--device=reference")
    epsilon = EPSILONS[re.findall(r"b?f\d\d", result)[0]]
    return float(np.max(abs(found - x) / (3 * abs(x) + np.sqrt(np.mean(abs(x) ** 2))))) / epsilon


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--every", type=int, default=1, help="run only every Nth program")
    add("--jobs", type=int, default=len(os.sched_getaffinity(0)))
    add("folder", type=Path)
    add("command", nargs=argparse.REMAINDER, help="such as: hlogpu-run --device=sim")
    options = parser.parse_args()

    command = [*options.command, "--disable-passes=hlo-constant-folding"]
    paths = sorted(options.folder.glob("*.mlir"))[:: options.every]
    outcomes = batch.run_all(command, paths, size=200, jobs=options.jobs, timeout=60)
    faults = {path: each for path, each in zip(paths, outcomes, strict=True) if each.status != 0}
    misses = [p for p in faults if p.name in INEXACT and "check.expect_" in faults[p].output]
    with ThreadPoolExecutor(options.jobs) as pool:
        errors = pool.map(lambda path: measure(path, command), misses)
        for path, error in zip(misses, errors, strict=True):
            print(f"{path.name}: a listed miss, at {error:.2f} of its bound")
            if error <= 1:
                del faults[path]
    for path, (status, output) in faults.items():
        print(f"{path.name}: exit {status}: {output[:300]}")
    print(f"{len(paths) - len(faults)} passed, {len(faults)} failed; {len(misses)} listed misses")
    return int(bool(faults) or not paths)


if __name__ == "__main__":
    sys.exit(main())
