// RUN: hlogpu-opt %s --hlogpu-tile-batch-tensors --split-input-file --verify-diagnostics | FileCheck %s

// CHECK:      tile.part [1, 64]
// CHECK-NOT:  batch =
// CHECK:      tile.member 64(%in1, %out1)
// CHECK-NEXT: tile.member 40(%in0, %out0)
// CHECK-NEXT: tile.load %in1[%j]
// CHECK-NOT:  tile.part
func.func @alike(%x0: tensor<40xf32>, %x1: tensor<64xf32>) -> (tensor<40xf32>, tensor<64xf32>) {
  %y:2 = tile.kernel "alike"(%x0, %x1) : (tensor<40xf32>, tensor<64xf32>) -> (tensor<40xf32>, tensor<64xf32>) {
  ^bb0(%in0: memref<40xf32>, %in1: memref<64xf32>, %out0: memref<40xf32>, %out1: memref<64xf32>):
    tile.part [1, 40] #kernel.schedule<outer = <>, inner = <threads = 64>> attributes {batch = 0} {
    ^bb0(%i: index, %j: index):
      %v = tile.load %in0[%j] : memref<40xf32> -> f32
      %w = arith.negf %v : f32
      %at = tile.index %j : i64
      tile.store %w to %out0[%at] for (%i, %j) : f32 to memref<40xf32>
    }
    tile.part [1, 64] #kernel.schedule<outer = <>, inner = <threads = 64>> attributes {batch = 0} {
    ^bb0(%i: index, %j: index):
      %v = tile.load %in1[%j] : memref<64xf32> -> f32
      %w = arith.negf %v : f32
      %at = tile.index %j : i64
      tile.store %w to %out1[%at] for (%i, %j) : f32 to memref<64xf32>
    }
  }
  return %y#0, %y#1 : tensor<40xf32>, tensor<64xf32>
}

// -----

func.func @unlike(%x0: tensor<40xf32>, %x1: tensor<64xf32>) -> (tensor<40xf32>, tensor<64xf32>) {
  // expected-error @below {{batch 0 must do the same simple work on each of its tensors}}
  %y:2 = tile.kernel "unlike"(%x0, %x1) : (tensor<40xf32>, tensor<64xf32>) -> (tensor<40xf32>, tensor<64xf32>) {
  ^bb0(%in0: memref<40xf32>, %in1: memref<64xf32>, %out0: memref<40xf32>, %out1: memref<64xf32>):
    tile.part [1, 40] #kernel.schedule<outer = <>, inner = <threads = 64>> attributes {batch = 0} {
    ^bb0(%i: index, %j: index):
      %v = tile.load %in0[%j] : memref<40xf32> -> f32
      %w = arith.negf %v : f32
      %at = tile.index %j : i64
      tile.store %w to %out0[%at] for (%i, %j) : f32 to memref<40xf32>
    }
    tile.part [1, 64] #kernel.schedule<outer = <>, inner = <threads = 64>> attributes {batch = 0} {
    ^bb0(%i: index, %j: index):
      %v = tile.load %in1[%j] : memref<64xf32> -> f32
      %w = math.absf %v : f32
      %at = tile.index %j : i64
      tile.store %w to %out1[%at] for (%i, %j) : f32 to memref<64xf32>
    }
  }
  return %y#0, %y#1 : tensor<40xf32>, tensor<64xf32>
}
