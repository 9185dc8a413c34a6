// RUN: hlogpu-opt %s | hlogpu-opt | FileCheck %s
// RUN: hlogpu-opt %s --mlir-print-op-generic | hlogpu-opt | FileCheck %s

!columns = tensor<4x8xf32, #hlo.encoding<layout = [0, 1]>>
!bounded = tensor<?x8xf32, #hlo.encoding<bounds = [4, ?]>>

// CHECK-LABEL: @elementwise
func.func @elementwise(%x: tensor<4x8xf32>, %columns: !columns, %bounded: !bounded) {
  // CHECK: hlo.add %arg0, %arg0 : tensor<4x8xf32>
  %0 = hlo.add %x, %x : (tensor<4x8xf32>, tensor<4x8xf32>) -> tensor<4x8xf32>
  // CHECK: hlo.add %arg1, %arg2 : (tensor<4x8xf32, #hlo.encoding<layout = [0, 1]>>, tensor<?x8xf32, #hlo.encoding<bounds = [4, ?]>>) ->
  %1 = hlo.add %columns, %bounded : (!columns, !bounded) -> !bounded
  // CHECK: hlo.compare LT, %arg0, %0, TOTALORDER
  %2 = hlo.compare LT, %x, %0, TOTALORDER : (tensor<4x8xf32>, tensor<4x8xf32>) -> tensor<4x8xi1>
  // CHECK: hlo.select %2, %arg0, %0 : tensor<4x8xi1>, tensor<4x8xf32>
  %3 = hlo.select %2, %x, %0 : tensor<4x8xi1>, tensor<4x8xf32>
  // CHECK: hlo.complex %arg0, %0 : tensor<4x8xcomplex<f32>>
  %4 = hlo.complex %x, %0 : tensor<4x8xcomplex<f32>>
  // CHECK: format = e5m10
  %5 = hlo.reduce_precision %x, format = e5m10 : tensor<4x8xf32>
  return
}

// CHECK-LABEL: @shape
func.func @shape(%x: tensor<4x8xf32>, %i: tensor<i32>) {
  // CHECK: hlo.slice %arg0 [0:2, 1:8:2]
  %0 = hlo.slice %x [0:2, 1:8:2] : (tensor<4x8xf32>) -> tensor<2x4xf32>
  // CHECK: hlo.concatenate %0, %0, dim = 1
  %1 = hlo.concatenate %0, %0, dim = 1 : (tensor<2x4xf32>, tensor<2x4xf32>) -> tensor<2x8xf32>
  // CHECK: hlo.dynamic_slice %arg0, %arg1, %arg1, sizes = [1, 2]
  %2 = hlo.dynamic_slice %x, %i, %i, sizes = [1, 2]
      : (tensor<4x8xf32>, tensor<i32>, tensor<i32>) -> tensor<1x2xf32>
  // CHECK: #hlo.gather<offset_dims = [0], collapsed_slice_dims = [0], start_index_map = [0]>
  %3 = "hlo.gather"(%x, %i) <{slice_sizes = array<i64: 1, 8>, dimension_numbers =
      #hlo.gather<offset_dims = [0], collapsed_slice_dims = [0], start_index_map = [0]>}>
      : (tensor<4x8xf32>, tensor<i32>) -> tensor<8xf32>
  return
}

// CHECK-LABEL: @reduction
func.func @reduction(%x: tensor<8xf32>, %init: tensor<f32>) {
  // CHECK: hlo.reduce(%arg0 init: %arg1) applies hlo.add across dimensions = [0]
  %0 = hlo.reduce(%x init: %init) applies hlo.add across dimensions = [0]
      : (tensor<8xf32>, tensor<f32>) -> tensor<f32>
  // Swapped operands do not fit the short form.
  // CHECK: reducer(%[[A:.*]]: tensor<f32>, %[[B:.*]]: tensor<f32>)
  // CHECK-NEXT: hlo.subtract %[[B]], %[[A]]
  %1 = hlo.reduce(%x init: %init) across dimensions = [0]
      : (tensor<8xf32>, tensor<f32>) -> tensor<f32>
    reducer(%a: tensor<f32>, %b: tensor<f32>) {
      %2 = hlo.subtract %b, %a : tensor<f32>
      hlo.return %2 : tensor<f32>
    }
  return
}

// CHECK-LABEL: @algebra
func.func @algebra(%x: tensor<1x8x3xf32>, %k: tensor<3x3x16xf32>) {
  // CHECK: batching_dims = [2] x [0], contracting_dims = [] x [], precision = [HIGH, DEFAULT]
  %0 = hlo.dot_general %x, %k, batching_dims = [2] x [0], contracting_dims = [] x [],
      precision = [HIGH, DEFAULT] : (tensor<1x8x3xf32>, tensor<3x3x16xf32>) -> tensor<3x1x8x3x16xf64>
  // CHECK: [b, 0, f]x[0, i, o]->[f, b, 0], window = {stride = [2], pad = {{\[}}[1, 1]], reverse = [true]}
  %1 = hlo.convolution(%x, %k) dim_numbers = [b, 0, f]x[0, i, o]->[f, b, 0],
      window = {stride = [2], pad = [[1, 1]], reverse = [true]}
      : (tensor<1x8x3xf32>, tensor<3x3x16xf32>) -> tensor<16x1x4xf32>
  return
}

// CHECK-LABEL: @control
func.func @control(%x: tensor<4x8xf32>, %more: tensor<i1>) {
  // CHECK: hlo.fusion "square"(%arg0) kind = "kLoop"
  %0 = hlo.fusion "square"(%x) kind = "kLoop" {
  ^bb0(%a: tensor<4x8xf32>):
    %1 = hlo.multiply %a, %a : tensor<4x8xf32>
    hlo.return %1 : tensor<4x8xf32>
  } : (tensor<4x8xf32>) -> tensor<4x8xf32>
  // CHECK: hlo.while(%[[STATE:.*]] = %0) : tensor<4x8xf32> cond {
  // CHECK: } do (%[[STATE]]: tensor<4x8xf32, #hlo.encoding<layout = [0, 1]>>) {
  %2 = hlo.while(%state = %0) : tensor<4x8xf32> cond {
    hlo.return %more : tensor<i1>
  } do (%state: !columns) {
    hlo.return %state : !columns
  }
  // CHECK: hlo.tuple %1, %arg1 : tuple<tensor<4x8xf32>, tensor<i1>>
  %3 = hlo.tuple %2, %more : tuple<tensor<4x8xf32>, tensor<i1>>
  // CHECK: hlo.custom_call @check.expect_eq(%arg0, %0) {has_side_effect = true}
  hlo.custom_call @check.expect_eq(%x, %0) {has_side_effect = true}
      : (tensor<4x8xf32>, tensor<4x8xf32>) -> ()
  return
}
