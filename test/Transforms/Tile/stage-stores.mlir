// RUN: hlogpu-opt %s --hlogpu-tile-stage-stores | FileCheck %s

// CHECK-LABEL: @long_runs
// CHECK:       tile.store {{.*}} {staged}
func.func @long_runs(%x0: tensor<8192xf32>) -> (tensor<8192xf32>) {
  %y = tile.kernel "long_runs"(%x0) : (tensor<8192xf32>) -> (tensor<8192xf32>) {
  ^bb0(%in0: memref<8192xf32>, %out0: memref<8192xf32>):
    tile.part [1, 8192] #kernel.schedule<outer = <>, inner = <blocks = 16, threads = 64, vector = 8>> {
    ^bb0(%i: index, %j: index):
      %v = tile.load %in0[%j] : memref<8192xf32> -> f32
      %w = arith.negf %v : f32
      %at = tile.index %j : i64
      tile.store %w to %out0[%at] for (%i, %j) : f32 to memref<8192xf32>
    }
  }
  return %y : tensor<8192xf32>
}

// CHECK-LABEL: @one_vector
// CHECK-NOT:   staged
func.func @one_vector(%x0: tensor<8192xf32>) -> (tensor<8192xf32>) {
  %y = tile.kernel "one_vector"(%x0) : (tensor<8192xf32>) -> (tensor<8192xf32>) {
  ^bb0(%in0: memref<8192xf32>, %out0: memref<8192xf32>):
    tile.part [1, 8192] #kernel.schedule<outer = <>, inner = <blocks = 32, threads = 64, vector = 4>> {
    ^bb0(%i: index, %j: index):
      %v = tile.load %in0[%j] : memref<8192xf32> -> f32
      %w = arith.negf %v : f32
      %at = tile.index %j : i64
      tile.store %w to %out0[%at] for (%i, %j) : f32 to memref<8192xf32>
    }
  }
  return %y : tensor<8192xf32>
}
