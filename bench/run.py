"""Checks and times programs beside XLA on one card, and prints a Markdown table."""

import argparse
import contextlib
import json
import os
import re
import select
import shlex
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import compare
import numpy as np
import sweep
from compare import Array
from xla_peer import LONG_S, XlaProgram, plain_copy, warm_up

COLUMNS = {
    "name": "Program",
    "xla_us": "XLA, µs",
    "run_us": "Ours, µs",
    "speedup": "Speed-up",
    "copy_us": "Copy, µs",
    "xla_kernels": "XLA's kernels",
    "kernels": "Our kernels",
    "compile_s": "Compile, s",
    "check": "Check",
}

# Gives the arguments for a program's text, as XLA has compiled it.
Draw = Callable[[str, XlaProgram], Iterable[Array]]


@dataclass
class Case:
    """One program, with a folder for its inputs and for both sides' results."""

    name: str
    text: str
    folder: Path
    row: dict[str, Any] = field(default_factory=dict)
    peers: dict[str, XlaProgram] = field(default_factory=dict)
    process: subprocess.Popen[str] | None = None

    def files(self, kind: str) -> list[Path]:
        return sorted((self.folder / kind).glob("*.npy"), key=lambda path: int(path.stem))

    def save(self, kind: str, arrays: Iterable[Array]) -> None:
        (self.folder / kind).mkdir(exist_ok=True)
        types = []
        for index, array in enumerate(arrays):
            np.save(self.folder / kind / f"{index}.npy", array)
            types.append(array.dtype.name)  # .npy cannot name bf16
        (self.folder / kind / "types").write_text(" ".join(types))

    def load(self, kind: str, types_of: str | None = None) -> list[Array]:
        types = (self.folder / (types_of or kind) / "types").read_text().split()
        pairs = zip(self.files(kind), types, strict=True)
        return [np.asarray(np.load(path, mmap_mode="r")).view(name) for path, name in pairs]

    def inputs_of(self, peer: str) -> list[Array]:
        if peer == "xla":
            return self.load("inputs")
        return [np.zeros(dims, dtype) for dims, dtype in self.peers[peer].parameters]


def row_major(text: str) -> str:
    """Drops all layouts. JAX's dumps choose result layouts that turn transpositions into copies."""
    return re.sub(r"\]\{[\d,]*(:[^}]*)?\}", "]", text)


def select_programs(options: argparse.Namespace) -> dict[str, str]:
    files = [Path(name) for name in options.filters if name.endswith(".hlo")]
    patterns = [name for name in options.filters if not name.endswith(".hlo")]

    def wanted(name: str) -> bool:
        return not options.filters or any(re.search(pattern, name) for pattern in patterns)

    def name_of(path: Path) -> str:
        return f"{path.resolve().parent.name}/{path.stem}"

    if options.sweep:
        drawn = sweep.sweep(options.seed, options.sweep, int(options.elements))
        return {name: workload.hlo() for name, workload in drawn if wanted(name)}
    known = sorted(Path(__file__).parent.glob("hlo/*/*.hlo"))
    files += [path for path in known if wanted(name_of(path))]
    return {name_of(path): path.read_text() for path in files}


def attempt(step: Callable[[Case], None], case: Case) -> None:
    """A failure ends this program's run and no other's."""
    if "error" not in case.row:
        try:
            step(case)
        except Exception as error:
            case.row["error"] = f"{type(error).__name__}: {error}"


def measure_xla(cases: list[Case], pool: ThreadPoolExecutor, draw: Draw) -> None:
    """Leaves XLA's results in each folder and its figures in each row."""

    def compile_program(case: Case) -> None:
        peer = case.peers["xla"] = XlaProgram(case.text)
        case.row |= {"xla_compile_s": peer.compile_s, "xla_arena_bytes": peer.scratch_bytes}

    def run_once(case: Case) -> None:
        inputs = list(draw(case.text, case.peers["xla"]))
        case.save("inputs", inputs)
        results = case.peers["xla"](inputs)
        case.save("xla", results)
        case.row["bytes"] = sum(array.nbytes for array in inputs + results)
        case.peers["copy"] = plain_copy(case.row["bytes"] // 2)

    def time_calls(case: Case) -> None:
        for peer, batch_s in ("xla", 0.03), ("copy", 0.004):
            case.row[f"{peer}_us"] = case.peers[peer].wall_us(case.inputs_of(peer), batch_s)

    def time_kernels(case: Case) -> None:
        for peer, program in case.peers.items():
            is_short = case.row[f"{peer}_us"] < 1e6 * LONG_S
            if is_short and (times := program.kernels_us(case.inputs_of(peer))):
                case.row[f"{peer}_us"] = min(case.row[f"{peer}_us"], sum(times))
                case.row[f"{peer}_kernels"] = len(times)
        (case.folder / "xla.json").write_text(json.dumps([case.text, case.row]))

    warm_up()
    # Each step ends before the next begins, so that XLA is timed on an idle card. It also times
    # kernels while it compiles a contraction.
    tuned = [case for case in cases if re.search(r" (dot|convolution)\(", case.text)]
    steps: list[tuple[Callable[[Case], None], Callable[..., Iterable[None]], list[Case]]] = [
        (compile_program, pool.map, [case for case in cases if case not in tuned]),
        (compile_program, map, tuned),
        (run_once, pool.map, cases),
        (time_calls, map, cases),
        (time_kernels, map, cases),
    ]
    for step, each, some in steps:
        start = time.perf_counter()
        list(each(attempt, [step] * len(some), some))
        print(f"XLA: {step.__name__} took {time.perf_counter() - start:.1f} s", file=sys.stderr)


def open_case(name: str, text: str, root: Path) -> Case:
    """Takes over XLA's figures where `--keep` has left them for this very program."""
    case = Case(name, row_major(text), root / name, {"name": name})
    with contextlib.suppress(FileNotFoundError):
        kept_text, row = json.loads((case.folder / "xla.json").read_text())
        case.row = row if kept_text == case.text else case.row
    for stale in case.files("ours") + (
        [] if "xla_us" in case.row else case.files("inputs") + case.files("xla")
    ):
        stale.unlink()
    case.folder.mkdir(parents=True, exist_ok=True)
    (case.folder / "program.hlo").write_text(case.text)
    return case


@dataclass
class Ours:
    """The steps of our side. One process for each program lives from the first to the third."""

    options: argparse.Namespace

    def start(self, case: Case, *command: str | Path) -> None:
        with (case.folder / "errors").open("w") as errors:
            case.process = subprocess.Popen(
                [*command, *shlex.split(self.options.flags)],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=errors,
                text=True,
            )

    def read_line(self, case: Case) -> str:
        """The process's next line, or nothing once it has ended well."""
        assert case.process and case.process.stdout
        if not select.select([case.process.stdout], [], [], self.options.timeout)[0]:
            case.process.kill()
            raise TimeoutError(f"no answer in {self.options.timeout} s")
        line: str = case.process.stdout.readline()
        if not line and (status := case.process.wait()):
            errors = (case.folder / "errors").read_text()
            raise RuntimeError(f"exit {status}: {errors.strip()[:2000]}")
        return line

    def get_ready(self, case: Case) -> None:
        program = case.folder / "program.hlo"
        if self.options.compiler:
            start, source, program = time.perf_counter(), program, program.with_suffix(".exe")
            target = ["--target=host"] * (self.options.device == "cpu")
            self.start(case, self.options.compiler, source, *target, "--emit=exe", "-o", program)
            self.read_line(case)
            case.row["compile_s"] = time.perf_counter() - start
        arguments = [f"--device={self.options.device}", "--benchmark", "--json", "--take-turns"]
        arguments += [f"--input={path}" for path in case.files("inputs")]
        arguments += [f"--output={case.folder}/ours"] * self.options.check
        self.start(case, self.options.runner, program, *arguments)
        self.read_line(case)

    def time_calls(self, case: Case) -> None:
        assert case.process
        print(file=case.process.stdin, flush=True)
        case.row = json.loads(self.read_line(case)) | case.row

    def finish(self, case: Case) -> None:
        assert case.process and case.process.stdin
        case.process.stdin.close()
        self.read_line(case)

        def wide() -> list[Array]:
            return XlaProgram(compare.widened(case.text), tunes=False)(case.load("inputs"))

        if self.options.check:
            results = case.load("ours", types_of="xla"), case.load("xla")
            case.row["check"] = compare.judge(case.text, *results, wide)
        case.row["speedup"] = case.row["xla_us"] / case.row["run_us"]

    def measure(self, cases: list[Case], pool: ThreadPoolExecutor) -> None:
        """Only the timing is serial, and nothing else runs meanwhile."""
        list(pool.map(attempt, [self.get_ready] * len(cases), cases))
        for case in cases:
            attempt(self.time_calls, case)
        list(pool.map(attempt, [self.finish] * len(cases), cases))


def print_row(row: dict[str, Any], columns: dict[str, str]) -> None:
    if "error" in row:
        row = row | {"check": "FAILED: " + row["error"].splitlines()[0].replace("|", "/")[:300]}
    cells = []
    for key in columns:
        value, digits = row.get(key, ""), 1 if key.endswith("_us") else 2
        cells.append(f"{value:.{digits}f}" if isinstance(value, float) else str(value))
    print("|", " | ".join(cells), "|", flush=True)


def summarize(rows: list[dict[str, Any]], columns: dict[str, str]) -> dict[str, float]:
    """Prints and returns the geometric mean of each family's programs that did not fail."""
    families = {row["name"].split("/")[0]: row["name"].split("/")[0] + "/" for row in rows}
    means = {}
    for family, prefix in (families | {"all": ""}).items():
        members = [row for row in rows if row["name"].startswith(prefix)]
        if speedups := [row["speedup"] for row in members if "speedup" in row]:
            means[family] = statistics.geometric_mean(speedups)
            counted = f"{len(speedups)} of {len(members)}"
            print_row(
                {"name": f"**{family}**", "speedup": means[family], "check": counted}, columns
            )
    return means


def make_parser(description: str | None) -> argparse.ArgumentParser:
    """The options of `benchmark`."""
    parser = argparse.ArgumentParser(description=description)
    add = parser.add_argument
    add("runner", help="the path of hlogpu-run")
    add("--jobs", type=int, default=len(os.sched_getaffinity(0)), help="programs prepared at once")
    add("--compiler", help="the path of hlogpu-opt, to run executables rather than programs")
    add("--flags", default="", help="more flags for our tools, as in --flags='--ftz'")
    add("--device", default="cuda", help="ours; JAX_PLATFORMS chooses XLA's")
    add("--no-check", dest="check", action="store_false", help="only time")
    add("--timeout", type=float, default=60, help="seconds for one answer from our tools")
    add("--json", type=Path, help="write the figures here too")
    add("--keep", type=Path, help="work in this folder, and reuse what XLA left there before")
    return parser


def benchmark(
    programs: dict[str, str], options: argparse.Namespace, draw: Draw, columns: dict[str, str]
) -> int:
    """Prints the table, and returns the exit status."""
    # Our processes need room on the card too. JAX reads this when it first uses the device.
    os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"
    if not programs:
        sys.exit("error: no program matches")
    with (
        tempfile.TemporaryDirectory(dir="/dev/shm") as scratch,
        ThreadPoolExecutor(options.jobs) as pool,
    ):
        cases = [open_case(*program, options.keep or Path(scratch)) for program in programs.items()]
        measure_xla([case for case in cases if "xla_us" not in case.row], pool, draw)
        print_row(columns, columns)
        print("|---|" + "--:|" * (len(columns) - 2) + "---|")
        for first in range(0, len(cases), options.jobs):
            wave = cases[first : first + options.jobs]
            Ours(options).measure(wave, pool)
            for case in wave:
                print_row(case.row, columns)
    rows = [case.row for case in cases]
    means = summarize(rows, columns)
    if options.json:
        options.json.write_text(json.dumps({"programs": rows, "means": means}, indent=1))
    return int(any("error" in row for row in rows))


def main() -> int:
    parser = make_parser(__doc__)
    add = parser.add_argument
    add("filters", nargs="*", help="regular expressions for family/name, or .hlo files")
    add("--sweep", type=int, metavar="N", help="N fresh programs of each family instead")
    add("--seed", type=int, default=0, help="of the sweep")
    add("--elements", type=float, default=2**27, help="bounds the sweep's sizes")
    options = parser.parse_intermixed_args()
    return benchmark(select_programs(options), options, lambda _, xla: xla.random_inputs(), COLUMNS)


if __name__ == "__main__":
    sys.exit(main())
