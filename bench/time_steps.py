"""Times and compares whole steps under `jax.jit` and `hlogpu.jax.jit`, on JAX's default device.

    python time_steps.py [--small] [--json OUT] STEPS.py [REGEX]

Each step has its own process. They trace side by side, and then use the device one at a time.
"""

import argparse
import collections
import fcntl
import json
import os
import re
import runpy
import signal
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

os.environ |= {"XLA_PYTHON_CLIENT_PREALLOCATE": "false", "HLOGPU_CACHE_DIR": ""}

import jax
import numpy as np


def call(compiled: Any, arguments: list[Any], carried: int) -> Any:
    results = compiled(*arguments)
    if carried:
        arguments[:carried] = results[:carried]
    return results


def wall_us(*what: Any) -> float:
    def batch(count: int) -> float:
        start = time.perf_counter()
        for _ in range(count):
            results = call(*what)
        jax.block_until_ready(results)
        return (time.perf_counter() - start) / count

    # The first calls also wait for the host to free the copies that `sample` made.
    batch(2)
    count = max(1, min(100, int(0.1 / batch(2))))
    return 1e6 * statistics.median(batch(count) for _ in range(5))


def kernels_us(*what: Any) -> list[tuple[str, float]]:
    """By CUPTI, which slows all later launches."""
    from jax.experimental.mosaic.gpu import profiler

    cupti = vars(profiler)["mosaic_gpu_lib"]._mosaic_gpu_ext
    cupti._cupti_init()
    jax.block_until_ready(call(*what))
    return [(name, 1e3 * ms) for name, ms in cupti._cupti_get_timings(False)]


def sample(tree: Any) -> list[Any]:
    flat = (np.asarray(leaf).ravel() for leaf in jax.tree.leaves(tree))
    return [leaf[:: 1 + leaf.size // 500_009].astype(np.float64) for leaf in flat]


def measure(step: Any, row: dict[str, Any], lock: Path, limit_s: int) -> None:
    import hlogpu.jax

    donate = tuple(range(step.carried))
    jits: dict[str, Any] = {"xla": jax.jit, "ours": hlogpu.jax.jit}
    traced = {
        side: jit(step.function, donate_argnums=donate).trace(*step.arguments)
        for side, jit in jits.items()
    }
    fcntl.flock(os.open(lock, os.O_CREAT), fcntl.LOCK_EX)
    signal.alarm(limit_s)
    results, loaded = {}, {}
    for side in jits:
        arguments = jax.block_until_ready(list(jax.device_put(step.arguments)))
        start = time.perf_counter()
        compiled = traced[side].lower().compile()
        row[side] = {"compile_s": time.perf_counter() - start}
        memory = compiled.memory_analysis()
        row[side]["scratch_mb"] = memory.temp_size_in_bytes / 1e6
        if side == "xla":
            row["argument_mb"] = memory.argument_size_in_bytes / 1e6
        loaded[side] = compiled, arguments, step.carried
        results[side] = sample(call(*loaded[side]))
        row[side]["wall_us"] = wall_us(*loaded[side])
    # For each result, the root mean square of the difference over that of XLA's.
    pairs = zip(results["ours"], results["xla"], strict=True)
    errors = [float(np.linalg.norm(a - b) / (np.linalg.norm(b) + 1e-30)) for a, b in pairs]
    row["error"] = {
        "median": float(np.median(errors)),
        "p90": float(np.quantile(errors, 0.9)),
        "last": errors[-1],
    }
    for side in jits if jax.default_backend() == "gpu" else ():
        kernels, totals = kernels_us(*loaded[side]), collections.defaultdict(list)
        for name, us in kernels:
            totals[name[:70]].append(us)
        top = sorted(([round(sum(us)), len(us), name] for name, us in totals.items()), reverse=True)
        row[side] |= {
            "kernels": len(kernels),
            "kernel_us": sum(us for _, us in kernels),
            "top": top[:25],
        }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("steps")
    parser.add_argument("filter", nargs="?", default="")
    parser.add_argument("--small", action="store_true")
    parser.add_argument("--json", type=Path)
    parser.add_argument("--limit", type=int, default=150, help="seconds on the device for one step")
    parser.add_argument("--jobs", type=int, default=len(os.sched_getaffinity(0)))
    parser.add_argument("--one", nargs=2, help=argparse.SUPPRESS)
    options = parser.parse_args()
    sys.path += [str(Path(options.steps).parent)]
    steps = runpy.run_path(options.steps)["STEPS"]
    if options.one:
        row: dict[str, Any] = {}
        try:
            measure(steps[options.one[0]](options.small), row, Path(options.one[1]), options.limit)
        except Exception as error:
            row["failure"] = f"{type(error).__name__}: {error}"[:1500]
        print(json.dumps(row), flush=True)
        os._exit(0)

    from concurrent.futures import ThreadPoolExecutor

    rows: dict[str, Any] = {}

    def run(name: str) -> None:
        done = subprocess.run(
            [sys.executable, *sys.argv, "--one", name, f"{folder}/lock"],
            capture_output=True,
            text=True,
        )
        row = (
            json.loads(done.stdout.splitlines()[-1])
            if done.stdout
            else {"failure": f"exit {done.returncode}: {done.stderr[-1500:]}"}
        )
        rows[name] = row
        brief = {
            k: {n: round(x, 4) for n, x in v.items() if n != "top"} if isinstance(v, dict) else v
            for k, v in row.items()
        }
        print(name, brief, flush=True)
        if options.json:
            options.json.write_text(json.dumps(rows))

    with tempfile.TemporaryDirectory() as folder, ThreadPoolExecutor(options.jobs) as pool:
        list(pool.map(run, [name for name in steps if re.search(options.filter, name)]))


if __name__ == "__main__":
    main()
