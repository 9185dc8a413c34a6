"""foreign.py PLUGIN REFERENCE: runs each pass that the reference lists on a foreign function."""

import re
import subprocess
import sys
from pathlib import Path

plugin, reference = sys.argv[1:]
PROGRAM = """
func.func @foreign(%x: tensor<4xf32>, %buffer: memref<4xf32>, %n: index) -> tensor<4xf32> {
  %zero = arith.constant 0 : index
  %one = arith.constant 1 : index
  %unused = arith.addi %n, %zero : index
  scf.for %i = %zero to %n step %one {
    %old = memref.load %buffer[%i] : memref<4xf32>
    %new = math.exp %old : f32
    %square = arith.mulf %new, %new fastmath<fast> : f32
    memref.store %square, %buffer[%i] : memref<4xf32>
  }
  %y = "other.op"(%x) ({ "other.end"() : () -> () }) : (tensor<4xf32>) -> tensor<4xf32>
  return %y : tensor<4xf32>
}
func.func private @unused(%x: tensor<4xf32>) -> tensor<4xf32> {
  %y = "other.op"(%x) : (tensor<4xf32>) -> tensor<4xf32>
  return %y : tensor<4xf32>
}
gpu.module @theirs {
  gpu.func @main.1(%x: f32, %buffer: memref<f32>) kernel {
    %y = math.tanh %x : f32
    memref.store %y, %buffer[] : memref<f32>
    gpu.return
  }
}
"""


def run(pipeline: str) -> str | None:
    """The functions afterwards; nothing if the pass runs on another kind of op."""
    command = ["mlir-opt", f"--load-dialect-plugin={plugin}", f"--load-pass-plugin={plugin}"]
    command += ["--allow-unregistered-dialect", f"--pass-pipeline=builtin.module({pipeline})"]
    done = subprocess.run(command, input=PROGRAM, capture_output=True, text=True)
    if "restricted to" in done.stderr:
        return None
    assert done.returncode == 0, (pipeline, done.stderr)
    return done.stdout[done.stdout.index("func.func") : done.stdout.index("gpu.return")]


names = set(re.findall(r"(?m)^### `-([\w-]+)`", Path(reference).read_text()))
assert len(names) > 30
before, changers = run(""), []
for name in sorted({*names, "hlogpu-pipeline"}):
    name += "{target=gfx942}" * name.endswith("rocdl")
    if (run(f"func.func({name})") or run(name) or run(f"gpu.module({name})")) != before:
        changers.append(name)
assert not changers, changers
