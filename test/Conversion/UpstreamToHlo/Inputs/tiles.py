import json
import subprocess
from pathlib import Path


def product(m, n, k, element="f32"):
    a, b, c = f"tensor<{m}x{k}x{element}>", f"tensor<{k}x{n}x{element}>", f"tensor<{m}x{n}xf32>"
    return f"""func.func @main(%a: {a}, %b: {b}) -> {c} {{
      %zero = arith.constant 0.0 : f32
      %empty = tensor.empty() : {c}
      %zeros = linalg.fill ins(%zero : f32) outs(%empty : {c}) -> {c}
      %c = linalg.matmul {{inner}} ins(%a, %b : {a}, {b}) outs(%zeros : {c}) -> {c}
      %y = linalg.abs {{outer}} ins(%c : {c}) outs(%empty : {c}) -> {c}
      return %y : {c} }}"""


ROWS = """func.func @main(%x: tensor<64x200xf32>, %start: tensor<64xf32>) -> tensor<64xf32> {
  %y = linalg.reduce {arith.addf} ins(%x : tensor<64x200xf32>) outs(%start : tensor<64xf32>)
      dimensions = [1] {outer}
  return %y : tensor<64xf32> }"""
PLACES = """func.func @main(%x: tensor<30x50xi64>) -> tensor<50x30xi64> {
  %empty = tensor.empty() : tensor<50x30xi64>
  %y = linalg.generic {indexing_maps = [affine_map<(i, j) -> (j, i)>, affine_map<(i, j) -> (i, j)>],
      iterator_types = ["parallel", "parallel"]}
      ins(%x : tensor<30x50xi64>) outs(%empty : tensor<50x30xi64>) attrs = {outer} {
  ^bb0(%in: i64, %out: i64):
    %i = linalg.index 0 : index
    %row = arith.index_cast %i : index to i64
    %sum = arith.addi %in, %row : i64
    linalg.yield %sum : i64
  } -> tensor<50x30xi64>
  return %y : tensor<50x30xi64> }"""
IMAGE = """func.func @main(%x: tensor<2x18x18x4xf32>, %w: tensor<3x3x4x8xf32>,
    %y: tensor<2x16x16x8xf32>) -> tensor<2x16x16x8xf32> {
  %z = linalg.conv_2d_nhwc_hwcf {outer} ins(%x, %w : tensor<2x18x18x4xf32>, tensor<3x3x4x8xf32>)
      outs(%y : tensor<2x16x16x8xf32>) -> tensor<2x16x16x8xf32>
  return %z : tensor<2x16x16x8xf32> }"""
OP = "!transform.any_op"


def forall(how, of="%outer", name=""):
    return f"""%tile{name}, %loop{name} = transform.structured.tile_using_forall {of} {how}
        : ({OP}) -> ({OP}, {OP})\n"""


def serial(sizes, of):
    return f"""%step, %for = transform.structured.tile_using_for {of} tile_sizes {sizes}
        : ({OP}) -> ({OP}, {OP})\n"""


FUSE = f"""%fused, %around = transform.structured.fuse_into_containing_op %inner into %loop
    : ({OP}, {OP}) -> ({OP}, {OP})\n"""
BLOCKS = "(mapping = [#gpu.block<y>, #gpu.block<x>])"
THREADS = "(mapping = [#gpu.thread<y>, #gpu.thread<x>])"


def check(name, program, steps, blocks=None, unit=None):
    Path("script.mlir").write_text(f"""module attributes {{transform.with_named_sequence}} {{
      transform.named_sequence @__transform_main(%root: {OP}) {{
        %outer = transform.structured.match attributes {{outer}} in %root : ({OP}) -> {OP}
        %inner = transform.structured.match attributes {{inner}} in %root : ({OP}) -> {OP}
        {steps} transform.yield }} }}""")
    tile = [
        "mlir-opt",
        "--transform-preload-library=transform-library-paths=script.mlir",
        "--transform-interpreter",
    ]
    subprocess.run([*tile, "-o", name], input=program, text=True, check=True)
    for device in "cpu", "sim":
        subprocess.run(["hlogpu-run", name, "--check", f"--device={device}"], check=True)
    plan = subprocess.run(
        ["hlogpu-opt", name, "--emit=plan"], capture_output=True, text=True, check=True
    )
    assert not plan.stderr, plan.stderr
    steps = [step["action"] for step in json.loads(plan.stdout)["steps"]]
    if blocks:
        tiles = [
            step
            for step in steps
            if "tiles" in json.loads(plan.stdout)["kernels"][step["kernel"]]["symbol"]
        ]
        assert [step["grid_x"] * step["grid_y"] for step in tiles] == [blocks], (name, steps)
    if unit:
        assert f"unit = {unit}" in subprocess.check_output(
            ["hlogpu-opt", name, "--emit=linalg"], text=True
        )


check("small.mlir", product(32, 16, 64), forall(f"tile_sizes [8, 8] {BLOCKS}") + FUSE, 8)
check("large.mlir", product(256, 256, 64, "f16"), forall("tile_sizes [128, 64]") + FUSE, 8, "wgmma")
check("edges.mlir", product(30, 20, 17), forall("tile_sizes [8, 16]") + FUSE, 8)
check(
    "threads.mlir",
    product(32, 32, 8),
    forall(f"tile_sizes [16, 32] {BLOCKS}", "%inner")
    + forall(f"tile_sizes [4, 4] {THREADS}", "%tile", "2"),
    2,
)
check("rows.mlir", ROWS, forall("num_threads [4]"), 4)
check("places.mlir", PLACES, forall("tile_sizes [16, 8]"), 16)
check("image.mlir", IMAGE, forall("tile_sizes [1, 8, 4]"), 16)
check(
    "depth.mlir",
    product(32, 16, 64),
    forall("tile_sizes [8, 8]", "%inner") + serial([0, 0, 16], "%tile"),
)
check("serial.mlir", product(30, 16, 20), serial([8], "%inner"))
check("serial-depth.mlir", product(8, 16, 20), serial([0, 0, 8], "%inner"))
