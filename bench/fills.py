"""fills.py RUNNER [FLAG...]: times bounded programs beside static ones of their run-time sizes."""

import json
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

import numpy as np

FILLS = [1 / 512, 1 / 8, 1 / 2, 5 / 9, 1]
COMBINERS = """
add { a = f32[] parameter(0) b = f32[] parameter(1) ROOT r = f32[] add(a, b) }
max { a = f32[] parameter(0) b = f32[] parameter(1) ROOT r = f32[] maximum(a, b) }
"""
SOFTMAX = """
  peak = {rows} reduce(x, lowest), dimensions={{1}}, to_apply=max
  peaks = {all} broadcast(peak), dimensions={{0}}
  shifted = {all} subtract(x, peaks)
  weights = {all} exponential(shifted)
  total = {rows} reduce(weights, zero), dimensions={{1}}, to_apply=add
  totals = {all} broadcast(total), dimensions={{0}}
  y = {all} divide(weights, totals)"""
MAP = "y = {all} tanh(x)"
SUM = "y = {rest} reduce(x, zero), dimensions={{{axis}}}, to_apply=add"
LARGEST = "z = {rows} reduce(y, lowest), dimensions={{1}}, to_apply=max"


@dataclass
class Program:
    dims: list[int]
    axis: int
    body: str

    def write(self, size: int | None) -> str:
        """The bounded program, or the same with a static `size`."""
        dims = [str(n) for n in self.dims]
        dims[self.axis] = f"<={dims[self.axis]}" if size is None else str(size)
        parts = {"all": dims, "rows": dims[:-1], "rest": dims[: self.axis] + dims[self.axis + 1 :]}
        shapes = {name: f"f32[{','.join(part)}]" for name, part in parts.items()}
        start = f"x = {shapes['all']} parameter(0)"
        if size is None:
            start = f"""n = s32[] parameter(0) room = f32{self.dims} parameter(1)
              x = {shapes["all"]} set-dimension-size(room, n), dimensions={{{self.axis}}}"""
        return f"""HloModule fills {COMBINERS} ENTRY main {{ {start}
          zero = f32[] constant(0) lowest = f32[] constant(-inf)
          {self.body.format(axis=self.axis, **shapes)} }}"""

    def sizes(self) -> list[int]:
        return [int(fill * self.dims[self.axis]) for fill in FILLS]


PROGRAMS = {
    "softmax_rows": Program([32768, 4096], 0, SOFTMAX),
    "token_sum": Program([64, 8192, 512], 1, SUM),
    "map": Program([2**27], 0, MAP),
    "sum": Program([2**27], 0, SUM),
    "row_sums": Program([8192, 16384], 1, SUM),
    "softmax_length": Program([32768, 4096], 1, SOFTMAX + "\n" + LARGEST),
    "softmax_packed": Program([32768, 4096], 1, SOFTMAX),
    "map_middle": Program([64, 4096, 512], 1, MAP),
    "map_minor": Program([32768, 4096], 1, MAP),
}


def start(text: str, folder: Path, size: int | None) -> subprocess.Popen[str]:
    """A process that compiles and loads the program, and then waits for its turn."""
    folder.mkdir()
    (folder / "program.hlo").write_text(text)
    flags = ["--benchmark", "--json", "--take-turns"]
    if size is not None:
        np.save(folder / "size.npy", np.int32(size))
        flags.append(f"--input={folder}/size.npy")
    command = [*sys.argv[1:], f"{folder}/program.hlo", *flags]
    return subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)


def answer(process: subprocess.Popen[str], go: bool) -> str:
    assert process.stdout
    if go:
        print(file=process.stdin, flush=True)
    return process.stdout.readline()


def time(program: Program) -> list[float]:
    """The bounded program and then the static one, at each size."""
    with tempfile.TemporaryDirectory() as scratch:
        processes = [
            start(program.write(static), Path(scratch, f"{n}-{static}"), None if static else n)
            for n in program.sizes()
            for static in (None, n)
        ]
        for process in processes:
            answer(process, go=False)
        times = [float(json.loads(answer(process, go=True))["run_us"]) for process in processes]
        for process in processes:
            process.communicate()
        return times


if __name__ == "__main__":
    print("| Bounded / static, µs |", " | ".join(f"{fill:.1%}" for fill in FILLS), "|")
    print("|---|" + "--:|" * len(FILLS))
    for name, program in PROGRAMS.items():
        times = time(program)
        cells = [
            f"{ours:.1f} / {static:.1f}"
            for ours, static in zip(times[::2], times[1::2], strict=True)
        ]
        print(f"| {name} |", " | ".join(cells), "|", flush=True)
