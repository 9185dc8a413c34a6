"""Runs many files through `hlogpu-run`, several in each process."""

import re
import subprocess
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple


class Outcome(NamedTuple):
    # None for a hang.
    status: int | None
    output: str


def run(command: Sequence[str], paths: Sequence[Path], timeout: float) -> Outcome:
    try:
        done = subprocess.run(
            [*command, *paths],
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            timeout=timeout * len(paths),
        )
    except subprocess.TimeoutExpired as hang:
        return Outcome(None, (hang.output or b"").decode() + f"no answer in {hang.timeout} s")
    return Outcome(done.returncode, done.stdout.decode(errors="replace"))


def run_batch(command: Sequence[str], paths: Sequence[Path], timeout: float) -> list[Outcome]:
    """A crash or a hang counts against the file that was running, and the rest start anew."""
    outcomes: list[Outcome] = []
    while rest := paths[len(outcomes) :]:
        status, output = run(command, rest, timeout)
        *pieces, last = re.split(r"(?m)^(PASS|FAIL): .*\n", output)
        for text, verdict in zip(pieces[::2], pieces[1::2], strict=True):
            outcomes.append(Outcome(int(verdict == "FAIL"), text))
        if len(outcomes) < len(paths):
            outcomes.append(Outcome(status, last))
        elif status not in (0, 1):
            outcomes[-1] = Outcome(status, last)
    return outcomes


def run_all(
    command: Sequence[str], paths: Sequence[Path], size: int, jobs: int, timeout: float
) -> Iterator[Outcome]:
    """The outcome of each file, in order. A process gets at most `size` of them."""
    size = max(1, min(size, -(-len(paths) // jobs)))
    batches = [paths[first : first + size] for first in range(0, len(paths), size)]
    with ThreadPoolExecutor(jobs) as pool:
        for outcomes in pool.map(lambda batch: run_batch(command, batch, timeout), batches):
            yield from outcomes
