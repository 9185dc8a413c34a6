"""Runs StableHLO's self-checking programs, with their inputs kept from constant folding.

A program in inexact.txt expects a rounding that ours need not have. If it fails, it must instead
agree with the reference, which computes in f64.
"""

import argparse
import os
import re
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

INEXACT = re.findall(r"(?m)^\w+\.mlir", Path(__file__).with_name("inexact.txt").read_text())


def fault(path: Path, command: list[str]) -> str:
    def run(*arguments: str) -> str:
        flag = "--disable-passes=hlo-constant-folding"
        done = subprocess.run([*command, flag, *arguments], capture_output=True, text=True)
        return (
            f"{path.name}: exit {done.returncode}: {done.stderr[:300]}" if done.returncode else ""
        )

    found = run(str(path))
    if path.name not in INEXACT or "check.expect_" not in found:
        return found
    with tempfile.NamedTemporaryFile("w", suffix=".mlir") as unchecked:
        unchecked.write(re.sub(r".*@check\.expect_.*", "", path.read_text()))
        unchecked.flush()
        return run("--check", unchecked.name)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--every", type=int, default=1, help="run only every Nth program")
    parser.add_argument("folder", type=Path)
    parser.add_argument(
        "command", nargs=argparse.REMAINDER, help="such as: hlogpu-run --device=sim"
    )
    options = parser.parse_args()
    paths = sorted(options.folder.glob("*.mlir"))[:: options.every]
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        faults = list(filter(None, pool.map(lambda path: fault(path, options.command), paths)))
    print(*faults, f"{len(paths) - len(faults)} passed, {len(faults)} failed", sep="\n")
    return int(bool(faults) or not paths)


if __name__ == "__main__":
    sys.exit(main())
