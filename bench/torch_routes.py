"""Runs the cases that torch_export.py has written, by both routes, and compares with PyTorch."""

import argparse
import json
import subprocess
import sys
import tempfile
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from statistics import geometric_mean
from typing import Any

import numpy as np

ROUTES = ("stablehlo", "linalg")
TIMING = threading.Lock()


def make_command(case: Path, route: str, scratch: Path, tool: list[str]) -> list[str]:
    options = (case / "flags").read_text().split() if (case / "flags").exists() else []
    for name, array in np.load(case / "inputs.npz").items():
        np.save(scratch / name, array)
        options.append(f"--input={scratch / name}.npy")
    return [*tool, str(case / f"{route}.mlir"), *options]


def run(case: Path, route: str, tool: list[str], tolerance: float) -> float | str:
    """The microseconds of a run if the tool is asked for them, or else 0; or what is wrong."""
    with tempfile.TemporaryDirectory() as folder:
        command = [*make_command(case, route, Path(folder), tool), f"--output={folder}"]
        pipes: Any = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        process, printed = subprocess.Popen(command, text=True, **pipes), ""
        if "--take-turns" in tool and process.stdout and process.stdout.readline():
            with TIMING:
                print(file=process.stdin, flush=True)
                printed = process.stdout.readline()
        errors = process.communicate()[1]
        if process.returncode:
            return errors.partition("\n")[0] or f"exit status {process.returncode}"
        results = list(np.load(case / "results.npz").values())
        # Some gradients are 0 but for rounding, so the largest of all gives the scale.
        scale = max(np.abs(result).max() for result in results)
        for number, expected in enumerate(results):
            found = np.load(Path(folder, f"{number}.npy"))
            if found.shape != expected.shape:
                return f"result {number} has the shape {found.shape}, expected {expected.shape}"
            if not (error := np.abs(found - expected).max() / scale) <= tolerance:
                return f"result {number} is off by {error:.2g} of the largest value"
    return float(json.loads(printed)["run_us"]) if printed else 0


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tolerance", type=float, default=2e-5, help="relative; TF32 needs 1e-2")
    parser.add_argument("--jobs", type=int, default=1)
    parser.add_argument("folder", type=Path)
    parser.add_argument("tool", nargs=argparse.REMAINDER, help="hlogpu-run and its flags")
    flags = parser.parse_args()
    cases = sorted(path.parent for path in flags.folder.glob("*/results.npz"))
    jobs = [
        (case, route) for case in cases for route in ROUTES if (case / f"{route}.mlir").exists()
    ]
    outcomes = {}
    with ThreadPoolExecutor(flags.jobs) as pool:
        ran = pool.map(lambda job: run(job[0], job[1], flags.tool, flags.tolerance), jobs)
        for (case, route), outcome in zip(jobs, ran, strict=True):
            outcomes[case, route] = outcome
            print(case.name, route, outcome or "agrees", flush=True)
    wrong = sum(isinstance(outcome, str) for outcome in outcomes.values())
    print(f"{len(outcomes) - wrong} of {len(outcomes)} programs agree with PyTorch")
    pairs = ([outcomes.get((case, route)) for route in ROUTES] for case in cases)
    if ratios := [b / a for a, b in pairs if isinstance(a, float) and isinstance(b, float)]:
        print(f"linalg / StableHLO: {geometric_mean(ratios):.3f}, at most {max(ratios):.2f}")
    sys.exit(bool(wrong))


if __name__ == "__main__":
    main()
