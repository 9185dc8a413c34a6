// RUN: hlogpu-opt %s --hlo-fusion | FileCheck %s

!rows = tensor<4096x1024xf32>

// A reduction and its use along the row share a kernel, with the value that both need.
// CHECK-LABEL: @stitches_a_row
// CHECK-NEXT: hlo.fusion
// CHECK: hlo.exponential
// CHECK-NEXT: hlo.reduce
// CHECK: hlo.divide
// CHECK-NOT: hlo.fusion
func.func @stitches_a_row(%x: !rows) -> !rows {
  %zero = hlo.constant dense<0.0> : tensor<f32>
  %e = hlo.exponential %x : !rows
  %sum = hlo.reduce(%e init: %zero) applies hlo.add across dimensions = [1]
      : (!rows, tensor<f32>) -> tensor<4096xf32>
  %sums = hlo.broadcast_in_dim %sum, dims = [0] : (tensor<4096xf32>) -> !rows
  %y = hlo.divide %e, %sums : !rows
  return %y : !rows
}

// CHECK-LABEL: @reduces_both_ways_at_once
// CHECK-NEXT: :2 = hlo.fusion
// CHECK-NOT: hlo.fusion
func.func @reduces_both_ways_at_once(%x: !rows) -> (tensor<4096xf32>, tensor<1024xf32>) {
  %zero = hlo.constant dense<0.0> : tensor<f32>
  %across = hlo.reduce(%x init: %zero) applies hlo.add across dimensions = [1]
      : (!rows, tensor<f32>) -> tensor<4096xf32>
  %down = hlo.reduce(%x init: %zero) applies hlo.add across dimensions = [0]
      : (!rows, tensor<f32>) -> tensor<1024xf32>
  return %across, %down : tensor<4096xf32>, tensor<1024xf32>
}

// One block would have to do everything, so the sum goes through memory; the cheap negation is
// repeated instead.
// CHECK-LABEL: @keeps_a_total_apart
// CHECK: hlo.fusion
// CHECK: hlo.negate
// CHECK: -> tensor<f32>
// CHECK: hlo.fusion
// CHECK: hlo.negate
// CHECK: hlo.divide
func.func @keeps_a_total_apart(%x: !rows) -> !rows {
  %zero = hlo.constant dense<0.0> : tensor<f32>
  %n = hlo.negate %x : !rows
  %sum = hlo.reduce(%n init: %zero) applies hlo.add across dimensions = [0, 1]
      : (!rows, tensor<f32>) -> tensor<f32>
  %sums = hlo.broadcast_in_dim %sum, dims = [] : (tensor<f32>) -> !rows
  %y = hlo.divide %n, %sums : !rows
  return %y : !rows
}

// CHECK-LABEL: @computes_a_dear_table_once
// CHECK: hlo.sine
// CHECK-NEXT: hlo.return
// CHECK: hlo.multiply
func.func @computes_a_dear_table_once(%x: tensor<65536x1024xf16>, %angle: tensor<1024xf16>)
    -> tensor<65536x1024xf16> {
  %s = hlo.sine %angle : tensor<1024xf16>
  %all = hlo.broadcast_in_dim %s, dims = [1] : (tensor<1024xf16>) -> tensor<65536x1024xf16>
  %y = hlo.multiply %x, %all : tensor<65536x1024xf16>
  return %y : tensor<65536x1024xf16>
}

// CHECK-LABEL: @shares_a_launch
// CHECK-NEXT: :2 = hlo.fusion
// CHECK-NOT: hlo.fusion
func.func @shares_a_launch(%a: tensor<7xf32>, %b: tensor<900xi32>)
    -> (tensor<7xf32>, tensor<900xi32>) {
  %x = hlo.negate %a : tensor<7xf32>
  %y = hlo.not %b : tensor<900xi32>
  return %x, %y : tensor<7xf32>, tensor<900xi32>
}

// CHECK-LABEL: @needs_no_kernel
// CHECK-NEXT: hlo.reshape
// CHECK-NEXT: return
func.func @needs_no_kernel(%a: tensor<6xf32>) -> tensor<2x3xf32> {
  %x = hlo.reshape %a : (tensor<6xf32>) -> tensor<2x3xf32>
  return %x : tensor<2x3xf32>
}
