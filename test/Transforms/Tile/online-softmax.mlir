// RUN: hlogpu-opt %s --hlogpu-tile-online-softmax | FileCheck %s

// A loop over the row would have to run twice.
// CHECK-LABEL: @long
// CHECK:       %[[BOTH:.*]]:2 = tile.reduce {{.*}} {rescales} : f32, f32
// CHECK-NOT:   tile.reduce
// CHECK:       arith.mulf %[[BOTH]]#1
func.func @long(%x0: tensor<4096xf32>) -> (tensor<1xf32>) {
  %y = tile.kernel "long"(%x0) : (tensor<4096xf32>) -> (tensor<1xf32>) {
  ^bb0(%in0: memref<4096xf32>, %out0: memref<1xf32>):
    tile.part [1, 4096] #kernel.schedule<outer = <>, inner = <threads = 64>> {
    ^bb0(%i: index, %j: index):
      %v = tile.load %in0[%j] : memref<4096xf32> -> f32
      %low = arith.constant 0xFF800000 : f32
      %max = tile.reduce %v along %j from %low {neutral = 0xFF800000 : f32} : f32 -> f32 {
      ^bb0(%a: f32, %b: f32):
        %c = arith.maximumf %a, %b : f32
        kernel.yield %c : f32
      }
      %less = arith.subf %v, %max : f32
      %exp = math.exp %less : f32
      %zero = arith.constant 0.0 : f32
      %sum = tile.reduce %exp along %j from %zero {neutral = -0.0 : f32} : f32 -> f32 {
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

// A row that stays in registers is read again for free.
// CHECK-LABEL:   @short
// CHECK-COUNT-2: tile.reduce {{.*}} {neutral =
func.func @short(%x0: tensor<64xf32>) -> (tensor<1xf32>) {
  %y = tile.kernel "short"(%x0) : (tensor<64xf32>) -> (tensor<1xf32>) {
  ^bb0(%in0: memref<64xf32>, %out0: memref<1xf32>):
    tile.part [1, 64] #kernel.schedule<outer = <>, inner = <threads = 64>> {
    ^bb0(%i: index, %j: index):
      %v = tile.load %in0[%j] : memref<64xf32> -> f32
      %low = arith.constant 0xFF800000 : f32
      %max = tile.reduce %v along %j from %low {neutral = 0xFF800000 : f32} : f32 -> f32 {
      ^bb0(%a: f32, %b: f32):
        %c = arith.maximumf %a, %b : f32
        kernel.yield %c : f32
      }
      %less = arith.subf %v, %max : f32
      %exp = math.exp %less : f32
      %zero = arith.constant 0.0 : f32
      %sum = tile.reduce %exp along %j from %zero {neutral = -0.0 : f32} : f32 -> f32 {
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
