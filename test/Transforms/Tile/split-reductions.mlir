// RUN: hlogpu-opt %s --hlogpu-tile-split-reductions -o %t.mlir && FileCheck %s < %t.mlir
// RUN: hlogpu-opt %t.mlir --hlogpu-tile-split-reductions | diff - %t.mlir
// RUN: hlogpu-run %t.mlir --device=sim
// RUN: refused hlogpu-opt %s --convert-tile-to-scf | FileCheck %s --check-prefix=UNFINISHED
// UNFINISHED: its blocks share a reduction, which hlogpu-tile-split-reductions must finish

// Each block starts from the neutral element, so that the initial value counts once.
// CHECK:     %[[PARTIALS:.*]] = tile.scratch : memref<8xf32>
// CHECK:     tile.part [1, 4096]
// CHECK:     %[[BLOCK:.*]] = tile.block along %j of 8
// CHECK-NOT: arith.constant 1.0
// CHECK:     %[[AT:.*]] = tile.index %[[BLOCK]]
// CHECK:     tile.store {{.*}} to %[[PARTIALS]][%[[AT]]]
// CHECK:     tile.part [1, 8] {{.*}} attributes {follows = 0
// CHECK-DAG: tile.load %[[PARTIALS]][%j]
// CHECK-DAG: %[[ONE:.*]] = arith.constant 1.0
// CHECK:     tile.reduce {{.*}} from %[[ONE]]
// CHECK:     tile.store {{.*}} to %out0
func.func @main(%x0: tensor<4096xf32>) -> (tensor<1xf32>) {
  %y = tile.kernel "main"(%x0) : (tensor<4096xf32>) -> (tensor<1xf32>) {
  ^bb0(%in0: memref<4096xf32>, %out0: memref<1xf32>):
    tile.part [1, 4096] #kernel.schedule<outer = <>, inner = <blocks = 8, threads = 64>> {
    ^bb0(%i: index, %j: index):
      %v = tile.load %in0[%j] : memref<4096xf32> -> f32
      %one = arith.constant 1.0 : f32
      %sum = tile.reduce %v along %j from %one {neutral = -0.0 : f32} : f32 -> f32 {
      ^bb0(%a: f32, %b: f32):
        %c = arith.addf %a, %b : f32
        kernel.yield %c : f32
      }
      %at = tile.index 0 : i64
      tile.store %sum to %out0[%at] for (%i) : f32 to memref<1xf32>
    }
  }
  return %y : tensor<1xf32>
}
