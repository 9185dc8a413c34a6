"""accuracy.py FOLDER FLAG...: runs the gradient of a causal attention in bf16 with those flags.

Its error against a run in f32 may be 1.5 times XLA's. `--check` cannot judge it, since the
reference rounds the gradient by the weights, and a chain does not.
"""

import subprocess
import sys
from functools import partial
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
from products import masked

MOST_RATIO = 1.5


# On a GPU, XLA stores each product in its type. On a CPU it would keep them all in f32.
@partial(jax.jit, compiler_options={"xla_allow_excess_precision": False})
def gradient(by_result: jax.Array, *arguments: jax.Array) -> tuple[jax.Array, ...]:
    attention = masked(lambda query, key: key <= query, -1e30)
    return tuple(x.astype(jnp.float32) for x in jax.vjp(attention, *arguments)[1](by_result))


def main() -> None:
    jax.config.update("jax_platforms", "cpu")
    folder = Path(sys.argv[1])
    folder.mkdir(exist_ok=True)
    wide = np.random.default_rng(0).normal(size=(4, 2, 512, 64)).astype(jnp.bfloat16)
    narrow, wide = list(wide), list(wide.astype(np.float32))
    lowered = gradient.trace(*narrow).lower(lowering_platforms=("cuda",))
    (folder / "program.mlir").write_text(lowered.as_text())
    for number, argument in enumerate(narrow):
        np.save(folder / f"in{number}.npy", argument)
    inputs = [f"--input=in{number}.npy" for number in range(len(narrow))]
    command = ["hlogpu-run", "program.mlir", *inputs, "--output=out", *sys.argv[2:]]
    subprocess.run(command, cwd=folder, check=True)
    for number, (exact, theirs) in enumerate(zip(gradient(*wide), gradient(*narrow), strict=True)):
        ours = np.load(folder / f"out/{number}.npy")
        for order in 2, np.inf:
            own, other = (np.linalg.norm((x - exact).ravel(), order) for x in (ours, theirs))
            print(f"result {number}, norm {order}: {own / other:.2f} times XLA's error")
            if not own <= MOST_RATIO * other:
                sys.exit(1)


if __name__ == "__main__":
    main()
