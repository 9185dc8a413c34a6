"""Writes schedules into programs at the linalg level.

schedules.py replace FILE SCHEDULE        prints FILE with that schedule
schedules.py try COUNT FILE.hlo...        checks random schedules in the simulator
"""

import random
import re
import subprocess
import sys
from pathlib import Path


def replace(text: str, schedule: str) -> str:
    return re.sub(r"schedules = \[.*?\]", f"schedules = [#kernel.schedule<{schedule}>]", text)


def draw(rng: random.Random, extents: list[int], warp: int) -> str:
    """A schedule in which one axis is covered, and the other may be left to a loop."""
    threads = rng.choice([warp, 64, 128])
    inner_threads = 2 ** rng.randrange(threads.bit_length())
    loose = rng.randrange(3)
    splits = []
    for axis, (extent, count) in enumerate(
        zip(extents, [threads // inner_threads, inner_threads], strict=True)
    ):
        vector = min(extent, rng.choice([1, 2, 3, 4, 8] if axis else [1, 1, 2, 3]))
        cluster, steps = rng.choice([1, 1, 1, 1, 2]), rng.choice([1, 2, 3])
        needed = -(-(extent // vector) // (count * cluster))
        if needed <= 8 and rng.random() < 0.7:
            steps = needed
        tiles = -(-needed // steps)
        blocks = min(tiles, rng.choice([1, 1, 2])) if axis == loose else tiles
        splits.append(f"<{blocks=}, {cluster=}, {steps=}, threads={count}, {vector=}>")
    exchange = ", exchange = true" if rng.random() < 0.2 else ""
    return f"outer = {splits[0]}, inner = {splits[1]}{exchange}"


def run(*command: str, text: str | None = None) -> subprocess.CompletedProcess[str]:
    return subprocess.run(command, input=text, capture_output=True, text=True, check=False)


def try_schedules(count: int, path: str) -> None:
    rng = random.Random(Path(path).name)
    made = run("hlogpu-opt", path, "--emit=linalg", "--remarks-filter=hlogpu-schedule")
    (extents,) = re.findall(r"a domain of (\d+) by (\d+)", made.stderr)
    passed = 0
    for _ in range(40 * count):
        target, warp = rng.choice([("sm_90a", 32), ("gfx942", 64)])
        schedule = draw(rng, list(map(int, extents)), warp)
        text = replace(made.stdout, schedule)
        done = run("hlogpu-run", "-", "--check", "--device=sim", f"--target={target}", text=text)
        if done.returncode and "cannot schedule the fusion" not in done.stderr:
            sys.exit(f"{path} on {target} with {schedule}:\n{done.stdout}{done.stderr}")
        passed += not done.returncode
        if passed == count:
            return
    sys.exit(f"{path}: only {passed} schedules were accepted")


if sys.argv[1] == "replace":
    print(replace(Path(sys.argv[2]).read_text(), sys.argv[3]))
else:
    for name in sys.argv[3:]:
        try_schedules(int(sys.argv[2]), name)
