// RUN: hlogpu-opt %s --hlogpu-tile-occupancy | FileCheck %s

// CHECK: tile.kernel "loops"(%arg0) {resident_blocks = {{[1-9]}}
func.func @loops(%x0: tensor<65536xf32>) -> (tensor<64xf32>) {
  %y = tile.kernel "loops"(%x0) : (tensor<65536xf32>) -> (tensor<64xf32>) {
  ^bb0(%in0: memref<65536xf32>, %out0: memref<64xf32>):
    tile.part [1024, 64] #kernel.schedule<outer = <>, inner = <threads = 64>> {
    ^bb0(%i: index, %j: index):
      %v = tile.load %in0[64 * %i + %j] : memref<65536xf32> -> f32
      %one = arith.constant 1.0 : f32
      %sum = tile.reduce %v along %i from %one {neutral = -0.0 : f32} : f32 -> f32 {
      ^bb0(%a: f32, %b: f32):
        %c = arith.addf %a, %b : f32
        kernel.yield %c : f32
      }
      %at = tile.index %j : i64
      tile.store %sum to %out0[%at] for (%j) : f32 to memref<64xf32>
    }
  }
  return %y : tensor<64xf32>
}

// CHECK: tile.kernel "straight"(%arg0) :
func.func @straight(%x0: tensor<256xf32>) -> (tensor<64xf32>) {
  %y = tile.kernel "straight"(%x0) : (tensor<256xf32>) -> (tensor<64xf32>) {
  ^bb0(%in0: memref<256xf32>, %out0: memref<64xf32>):
    tile.part [4, 64] #kernel.schedule<outer = <steps = 4>, inner = <threads = 64>> {
    ^bb0(%i: index, %j: index):
      %v = tile.load %in0[64 * %i + %j] : memref<256xf32> -> f32
      %one = arith.constant 1.0 : f32
      %sum = tile.reduce %v along %i from %one {neutral = -0.0 : f32} : f32 -> f32 {
      ^bb0(%a: f32, %b: f32):
        %c = arith.addf %a, %b : f32
        kernel.yield %c : f32
      }
      %at = tile.index %j : i64
      tile.store %sum to %out0[%at] for (%j) : f32 to memref<64xf32>
    }
  }
  return %y : tensor<64xf32>
}
