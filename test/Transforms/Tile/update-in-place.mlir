// RUN: hlogpu-opt %s --hlogpu-tile-update-in-place | FileCheck %s

// CHECK: tile.kernel "own"() into(%arg0 : tensor<64xf32>) {updates = array<i64: 0>}
// CHECK: tile.load %out0[%j]
func.func @own(%x0: tensor<64xf32>) -> (tensor<64xf32>) attributes {hlo.aliases = dense<[[0, 0]]> : tensor<1x2xi64>} {
  %y = tile.kernel "own"(%x0) : (tensor<64xf32>) -> (tensor<64xf32>) {
  ^bb0(%in0: memref<64xf32>, %out0: memref<64xf32>):
    tile.part [1, 64] #kernel.schedule<outer = <>, inner = <threads = 64>> {
    ^bb0(%i: index, %j: index):
      %v = tile.load %in0[%j] : memref<64xf32> -> f32
      %w = arith.negf %v : f32
      %at = tile.index %j : i64
      tile.store %w to %out0[%at] for (%i, %j) : f32 to memref<64xf32>
    }
  }
  return %y : tensor<64xf32>
}

// Another thread writes the element that this one reads.
// CHECK: tile.kernel "reversed"(%arg0) :
func.func @reversed(%x0: tensor<64xf32>) -> (tensor<64xf32>) attributes {hlo.aliases = dense<[[0, 0]]> : tensor<1x2xi64>} {
  %y = tile.kernel "reversed"(%x0) : (tensor<64xf32>) -> (tensor<64xf32>) {
  ^bb0(%in0: memref<64xf32>, %out0: memref<64xf32>):
    tile.part [1, 64] #kernel.schedule<outer = <>, inner = <threads = 64>> {
    ^bb0(%i: index, %j: index):
      %v = tile.load %in0[-1 * %j + 63] : memref<64xf32> -> f32
      %w = arith.negf %v : f32
      %at = tile.index %j : i64
      tile.store %w to %out0[%at] for (%i, %j) : f32 to memref<64xf32>
    }
  }
  return %y : tensor<64xf32>
}
