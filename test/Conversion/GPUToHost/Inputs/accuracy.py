"""Measures the polynomials of the `cpu` device against f64, in units in the last place."""

import math
import subprocess
from pathlib import Path
from typing import Any

import numpy as np

BOUNDS = {"exp": 3, "log": 1, "tanh": 5, "erf": 5}
EXACT: dict[str, Any] = {
    "exp": np.exp,
    "log": np.log,
    "tanh": np.tanh,
    "erf": np.vectorize(math.erf),
}
COUNT = 1 << 20

PROGRAM = """
!buffer = memref<COUNTxf32>
!array = tensor<COUNTxf32>
module attributes {gpu.container_module} {
gpu.module @kernels {
  gpu.func @k(%in: !buffer, %out: !buffer) kernel {
    %block = gpu.block_id x
    %width = arith.constant 16 : index
    %i = arith.muli %block, %width : index
    %x = vector.load %in[%i] : !buffer, vector<16xf32>
    %y = math.FUNCTION %x : vector<16xf32>
    vector.store %y, %out[%i] : !buffer, vector<16xf32>
    gpu.return
  }
}
func.func @main(%x: !array) -> !array {
  %y = kernel.launch @kernels::@k(%x) grid [BLOCKS, 1] threads 1 : (!array) -> !array
  return %y : !array
}
}
""".replace("COUNT", str(COUNT)).replace("BLOCKS", str(COUNT // 16))

np.seterr(all="ignore")
random = np.random.default_rng(0)
x = random.integers(0, 2**32, COUNT, np.uint32).view(np.float32)
x[: COUNT // 4] = random.uniform(-110, 90, COUNT // 4)
x[: COUNT // 8] = random.normal(0, 3, COUNT // 8)
x[:8] = [0, -0.0, 1, np.inf, -np.inf, np.nan, 1e-45, 88.72283]
np.save("x", x)

for name, bound in BOUNDS.items():
    Path("math.mlir").write_text(PROGRAM.replace("FUNCTION", name))
    command = ["hlogpu-run", "math.mlir", "--device=cpu", "--input=x.npy", "--output=."]
    subprocess.run(command, check=True)
    found, exact = np.load("0.npy"), EXACT[name](x.astype(np.float64))
    rounded = exact.astype(np.float32)
    same = (found.view(np.uint32) == rounded.view(np.uint32)) | np.isnan(found) & np.isnan(exact)
    ulps = np.where(same, 0, abs(found - exact) / np.spacing(abs(rounded)))
    ulps[np.isnan(ulps) | ~same & (exact == 0)] = np.inf
    worst = ulps.argmax()
    assert ulps[worst] <= bound, f"{name}({x[worst]}) = {found[worst]}: {ulps[worst]:.2f} ULP"
