"""Compiles the programs of XLA's tests for both vendors, or checks the small ones on a device."""

import argparse
import math
import os
import re
import sys
from pathlib import Path

sys.path.append(str(Path(__file__).parents[2] / "Random"))
import batch

# What one device cannot run, and the files that test/HloText/corpus.test knows to be invalid.
EXCUSED = re.compile(
    r"unknown custom target|takes several devices|expected only device 0|the dump left out"
    r"|cannot compile the instruction"
    r"|checks_test_input\.4\.hlo|math_next_after\.1\.hlo|print_indexing_test|to_onednn\.1\.hlo"
)


def count_elements(path: Path) -> int:
    """Of the largest array."""
    shapes = re.findall(r"\w\[([\d,<=]+)\]", re.sub(r"//.*", "", path.read_text()))
    return max((math.prod(map(int, re.findall(r"\d+", dims))) for dims in shapes), default=1)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--every", type=int, default=1, help="take only every Nth program")
    add("--elements", type=float, default=math.inf, help="skip programs with larger arrays")
    add("--batch", type=int, default=50, help="programs for one process; 1 for hlogpu-opt")
    add("--jobs", type=int, default=len(os.sched_getaffinity(0)))
    add("folder", type=Path)
    add("command", nargs=argparse.REMAINDER, help="such as: hlogpu-run --check --device=sim")
    options = parser.parse_args()
    paths = sorted(options.folder.rglob("*.hlo"))[:: options.every]
    paths = [path for path in paths if count_elements(path) <= options.elements]
    outcomes = batch.run_all(options.command, paths, options.batch, options.jobs, timeout=120)
    passed = excused = 0
    for path, (status, output) in zip(paths, outcomes, strict=True):
        if status == 0:
            passed += 1
        elif status == 1 and EXCUSED.search(output):
            excused += 1
        else:
            print(f"{path}: exit {status}: {output[:400]}", flush=True)
    print(f"{passed} passed, {excused} rightly refused, {len(paths) - passed - excused} failed")
    return int(not passed or passed + excused < len(paths))


if __name__ == "__main__":
    sys.exit(main())
