// RUN: toy-compile %s | FileCheck %s

// A tensor op, a scalar op and a function all end up in one kernel.
// CHECK: .entry
// CHECK-DAG: mul.rn.f32
// CHECK-DAG: brev.b32
// CHECK-DAG: xor.b32
// CHECK-NOT: .entry
func.func private @flip(%x: i32) -> i32 {
  %mask = arith.constant 21 : i32
  %y = arith.xori %x, %mask : i32
  return %y : i32
}

func.func @main(%x: tensor<4096x4096xf32>) -> tensor<4096x4096xi32> {
  %squares = toy.square %x : tensor<4096x4096xf32>
  %empty = tensor.empty() : tensor<4096x4096xi32>
  %y = linalg.map ins(%squares : tensor<4096x4096xf32>) outs(%empty : tensor<4096x4096xi32>) (%square: f32, %unused: i32) {
    %bits = arith.bitcast %square : f32 to i32
    %mirrored = toy.mirror %bits
    %flipped = func.call @flip(%mirrored) : (i32) -> i32
    linalg.yield %flipped : i32
  }
  return %y : tensor<4096x4096xi32>
}
