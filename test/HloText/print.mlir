// What MLIR says and XLA's text cannot is restated, and still computes the same.
// RUN: hlogpu-opt %s --emit=hlo-text -o %t.hlo && FileCheck %s < %t.hlo
// RUN: rm -rf %t && hlogpu-run %s --device=reference --output=%t
// RUN: same-bits %t hlogpu-run %t.hlo --device=reference

// CHECK: %twice {
// CHECK: ENTRY %main {
func.func @main(%x: tensor<1x3xf32>) -> (tensor<2x3xf32>, tensor<2x3xf32>) {
  // CHECK: %reshape = f32[3]{0} reshape(%arg)
  // CHECK: %rows_1 = f32[2,3]{1,0} broadcast(%reshape), dimensions={1}
  %rows = hlo.broadcast_in_dim %x, dims = [0, 1] : (tensor<1x3xf32>) -> tensor<2x3xf32> loc("rows/1")
  %zero = hlo.constant dense<0> : tensor<i32>
  %one = hlo.constant dense<1> : tensor<i32>
  // The state and the two values from outside.
  // CHECK: = (s32[], f32[2,3]{1,0}, s32[], f32[2,3]{1,0}) while(%tuple)
  %loop:2 = hlo.while(%i = %zero, %sum = %rows) : tensor<i32>, tensor<2x3xf32> cond {
    %more = hlo.compare LE, %i, %one : (tensor<i32>, tensor<i32>) -> tensor<i1>
    hlo.return %more : tensor<i1>
  } do {
    %next = hlo.add %i, %one : tensor<i32>
    %larger = hlo.add %sum, %rows : tensor<2x3xf32>
    hlo.return %next, %larger : tensor<i32>, tensor<2x3xf32>
  }
  // CHECK: conditional(%constant, %tuple.1, %constant)
  %chosen = "hlo.case"(%zero) ({
    %product = hlo.multiply %rows, %loop#1 : tensor<2x3xf32>
    hlo.return %product : tensor<2x3xf32>
  }, {
    %ones = hlo.constant dense<1.0> : tensor<2x3xf32>
    hlo.return %ones : tensor<2x3xf32>
  }) : (tensor<i32>) -> tensor<2x3xf32>
  %both:2 = call @twice(%chosen) : (tensor<2x3xf32>) -> (tensor<2x3xf32>, tensor<2x3xf32>)
  return %both#1, %loop#1 : tensor<2x3xf32>, tensor<2x3xf32>
}

func.func private @twice(%x: tensor<2x3xf32>) -> (tensor<2x3xf32>, tensor<2x3xf32>) {
  return %x, %x : tensor<2x3xf32>, tensor<2x3xf32>
}
