"""Writes JAX functions as StableHLO, to the folder that the script's argument names."""

import sys
from pathlib import Path

import jax
import jax.numpy as jnp


def write(name, function, *shapes, dtype=jnp.float32):
    arguments = [jax.ShapeDtypeStruct(shape, dtype) for shape in shapes]
    Path(sys.argv[1]).mkdir(exist_ok=True)
    Path(sys.argv[1], f"{name}.mlir").write_text(jax.jit(function).lower(*arguments).as_text())
