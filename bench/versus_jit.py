"""Compares `hlogpu.jax.jit` and `hlogpu.compile` with `jax.jit` on JAX's default device.

README.md says what is measured. The exit status is 1 if any result differs.
"""

import argparse
import functools
import importlib.util
import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import hlogpu
import jax
import jax.numpy as jnp
import jax_models
import numpy as np

Call = Callable[[], Any]
JITS: tuple[Callable[..., Any], ...] = (jax.jit, hlogpu.jax.jit)
MODELS = {
    "transformer": jax_models.make_transformer,
    "unet": jax_models.make_unet,
    "graph_network": jax_models.make_graph_network,
}
# The error in root mean square, relative to that of the result. On a GPU, f32 products use TF32.
TOLERANCES = {"transformer": 2e-2, "unet": 3e-2, "graph_network": 5e-3}
STEPS = 50


def print_row(*cells: object) -> None:
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def print_head(*cells: str) -> None:
    print()
    print_row(*cells)
    print_row(*["---"] * len(cells))


def time_calls(call: Call, wait: Callable[[Any], Any], count: int) -> tuple[float, float]:
    """The median microseconds per call until the last has returned, and until it is done."""
    times = []
    for _ in range(8):
        start = time.perf_counter()
        for _ in range(count):
            result = call()
        queued = time.perf_counter()
        wait(result)
        times.append((queued - start, time.perf_counter() - start))
    host, whole = np.median(times[1:], 0) * 1e6 / count
    return host, whole


def time_tool(program: bytes, arguments: Any) -> float:
    """The microseconds per call under the package's `hlogpu-run`."""
    tool = [sys.executable, "-c", "import sys, hlogpu._tools as tools; sys.exit(tools.run())", "-"]
    with tempfile.TemporaryDirectory(dir="/dev/shm") as folder:
        for index, array in enumerate(jax.tree.leaves(arguments)):
            np.save(f"{folder}/{index}.npy", array)
            tool.append(f"--input={folder}/{index}.npy")
        device = "cuda" if jax.default_backend() == "gpu" else "cpu"
        answer = subprocess.check_output([*tool, f"--device={device}", "--json"], input=program)
    return float(json.loads(answer)["run_us"])


def measure_error(ours: Any, theirs: Any) -> float:
    a, b = (
        np.concatenate([np.ravel(x).astype(np.float64) for x in jax.tree.leaves(tree)])
        for tree in (ours, theirs)
    )
    return float(np.linalg.norm(a - b) / np.linalg.norm(b))


class Trainer:
    """Feeds each step the state that the step before it made."""

    def __init__(self, step: Callable[..., Any], state: Any, tokens: Any) -> None:
        self.step, self.state, self.tokens = step, state, tokens

    def __call__(self) -> Any:
        self.state, loss = self.step(self.state, self.tokens)
        # Adam's mean holds the gradients, whose errors the weights would hide.
        return loss, self.state[1]


def wrap(name: str, jit: Callable[..., Any], function: Callable[..., Any]) -> Any:
    return jit(function, donate_argnums=(0,) if name == "transformer" else (), keep_unused=True)


def start(name: str, jit: Callable[..., Any], model: jax_models.Model) -> Call:
    jitted, arguments = wrap(name, jit, model[0]), jax.tree.map(jnp.array, model[1])
    return Trainer(jitted, *arguments) if name == "transformer" else lambda: jitted(*arguments)


def compare_models(options: argparse.Namespace) -> bool:
    print_head(
        "Model", "jax.jit µs", "ours", "Speed-up", "hlogpu-run", "Host µs", "First call s", "Error"
    )
    agree = True
    for name in [options.model] if options.model else MODELS:
        model = function, arguments = MODELS[name](options.small)
        results, firsts, times = [], [], []
        for jit in JITS:
            call, began = start(name, jit, model), time.perf_counter()
            result = jax.block_until_ready(call())
            firsts.append(f"{time.perf_counter() - began:.1f}")
            results.append(jax.tree.map(np.array, result))
            # In a short batch the device would idle until the first call has been queued.
            whole = time_calls(call, jax.block_until_ready, 8 if options.small else 100)[1]
            times.append((time_calls(call, jax.block_until_ready, 4)[0], whole))
        parts = (
            zip(results[1], results[0], strict=True) if name == "transformer" else [results[::-1]]
        )
        error = max(measure_error(ours, theirs) for ours, theirs in parts)
        agree &= error < TOLERANCES[name]

        text = wrap(name, jax.jit, function).lower(*arguments).as_text()
        if options.keep:
            (options.keep / f"{name}.mlir").write_text(text)
        tool = time_tool(text.encode(), arguments)
        (their_host, theirs), (our_host, ours) = times
        figures = f"{theirs:.0f}", f"{ours:.0f}", f"{theirs / ours:.2f}", f"{tool:.0f}"
        hosts = f"{their_host:.0f} / {our_host:.0f}"
        print_row(name, *figures, hosts, " / ".join(firsts), f"{error:.1e}")
    return agree


def compare_training(options: argparse.Namespace) -> bool:
    print_head("Type", "First loss", f"Loss {STEPS}, jax.jit", "ours", "Largest difference")
    agree = True
    for dtype, tolerance in ((jnp.bfloat16, 2**-7), (jnp.float32, 2**-10)):
        model = jax_models.make_transformer(options.small, dtype)
        calls = [start("transformer", jit, model) for jit in JITS]
        theirs, ours = np.array([[float(call()[0]) for _ in range(STEPS)] for call in calls])
        difference = np.abs(ours - theirs).max()
        agree &= bool(difference < tolerance * theirs[0] and ours[-1] < ours[0])
        losses = (f"{loss:.5f}" for loss in (theirs[0], theirs[-1], ours[-1]))
        print_row(np.dtype(dtype).name, *losses, f"{difference:.1e}")
    return agree


def list_libraries() -> dict[str, tuple[Callable[[Any], Any], Callable[[Any], Any]]]:
    """For each library that is installed, how to make an array and how to wait for results."""
    libraries: dict[str, Any] = {"JAX": (jnp.array, jax.block_until_ready), "NumPy": (np.array, id)}
    on_gpu = jax.default_backend() == "gpu"
    if importlib.util.find_spec("torch"):
        torch = importlib.import_module("torch")
        place = "cuda" if on_gpu else "cpu"
        libraries["PyTorch"] = (
            lambda x: torch.tensor(x, device=place),
            lambda _: on_gpu and torch.cuda.synchronize(),
        )
    if on_gpu and importlib.util.find_spec("cupy"):
        cupy = importlib.import_module("cupy")
        libraries["CuPy"] = cupy.array, lambda _: cupy.cuda.runtime.deviceSynchronize()
    return libraries


def compare_calls(options: argparse.Namespace) -> bool:
    libraries, many = list_libraries(), 8 if options.small else 800
    print_head(
        "Host µs",
        "jax.jit",
        "hlogpu.jax.jit",
        "jax.jit on NumPy",
        *(f"compile on {name}" for name in libraries),
    )
    agree = True
    for label, count, function in [
        ("1 argument", 1, lambda x: x + 1),
        (f"{many} arguments, 1 result", many, lambda *xs: sum(xs)),
        (f"{many} arguments and results", many, lambda *xs: tuple(x + 1 for x in xs)),
    ]:
        values = [np.full(64, i, np.float32) for i in range(count)]
        theirs, ours = (jit(function) for jit in JITS)
        executable = hlogpu.compile(theirs.lower(*values).as_text())
        peers = [
            (theirs, *libraries["JAX"]),
            (ours, *libraries["JAX"]),
            (theirs, np.array, jax.block_until_ready),
        ]
        cells = []
        for peer, put, wait in peers + [(executable, *library) for library in libraries.values()]:
            call = functools.partial(peer, *map(put, values))
            agree &= jax.tree.map(lambda x: x.tolist(), call()) == jax.tree.map(
                lambda x: x.tolist(), function(*values)
            )
            cells.append(f"{time_calls(call, wait, max(4, 300 // count))[0]:.1f}")
        print_row(label, *cells)
    return agree


PARTS = {"models": compare_models, "training": compare_training, "calls": compare_calls}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=PARTS, action="append")
    parser.add_argument("--model", choices=MODELS)
    parser.add_argument("--small", action="store_true", help="sizes for a quick check on a CPU")
    parser.add_argument("--keep", type=Path, help="a folder for the models' StableHLO")
    options = parser.parse_args()
    os.environ.setdefault("HLOGPU_CACHE_DIR", "")
    print(f"{jax.devices()[0].device_kind}, JAX {jax.__version__}")
    failed = [part for part in options.only or PARTS if not PARTS[part](options)]
    if failed:
        print("\nResults differ:", ", ".join(failed))
    return int(bool(failed))


if __name__ == "__main__":
    sys.exit(main())
