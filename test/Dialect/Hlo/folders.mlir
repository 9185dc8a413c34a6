// RUN: hlogpu-opt %s --canonicalize | FileCheck %s

!x = tensor<2x3xf32>
!columns = tensor<2x3xf32, #hlo.encoding<layout = [0, 1]>>
!bounded = tensor<?xf32, #hlo.encoding<bounds = [4]>>

// CHECK-LABEL: @identities
// CHECK-NEXT: return %arg0
func.func @identities(%x: !x, %fill: tensor<f32>, %i: tensor<i32>, %none: tensor<0x3xf32>) -> !x {
  %0 = hlo.reshape %x : (!x) -> tensor<6xf32>
  %1 = hlo.reshape %0 : (tensor<6xf32>) -> !x
  %2 = hlo.transpose %1, dims = [1, 0] : (!x) -> tensor<3x2xf32>
  %3 = hlo.transpose %2, dims = [1, 0] : (tensor<3x2xf32>) -> !x
  %4 = hlo.reverse %3, dims = [0, 1] : !x
  %5 = hlo.reverse %4, dims = [1, 0] : !x
  %6 = hlo.slice %5 [0:2, 0:3] : (!x) -> !x
  %7 = hlo.pad %6, %fill, low = [0, 0], high = [0, 0], interior = [0, 0] : (!x, tensor<f32>) -> !x
  %8 = hlo.concatenate %none, %7, dim = 0 : (tensor<0x3xf32>, !x) -> !x
  %9 = hlo.dynamic_slice %8, %i, %i, sizes = [2, 3] : (!x, tensor<i32>, tensor<i32>) -> !x
  %10 = hlo.tuple %fill, %9 : tuple<tensor<f32>, !x>
  %11 = hlo.get_tuple_element %10[1] : (tuple<tensor<f32>, !x>) -> !x
  %12 = hlo.convert %11 : !x
  return %12 : !x
}

// CHECK-LABEL: @chains
func.func @chains(%x: tensor<9xf32>, %y: tensor<2x3x4xf32>)
    -> (tensor<2xf32>, tensor<9x5x2xf32>, tensor<4x3x2xf32>) {
  // CHECK-NEXT: hlo.slice %arg0 [3:8:4]
  %0 = hlo.slice %x [1:9:2] : (tensor<9xf32>) -> tensor<4xf32>
  %1 = hlo.slice %0 [1:4:2] : (tensor<4xf32>) -> tensor<2xf32>
  // CHECK-NEXT: hlo.broadcast_in_dim %arg0, dims = [0]
  %2 = hlo.broadcast_in_dim %x, dims = [1] : (tensor<9xf32>) -> tensor<2x9xf32>
  %3 = hlo.broadcast_in_dim %2, dims = [2, 0] : (tensor<2x9xf32>) -> tensor<9x5x2xf32>
  // CHECK-NEXT: hlo.transpose %arg1, dims = [2, 1, 0]
  %4 = hlo.transpose %y, dims = [1, 2, 0] : (tensor<2x3x4xf32>) -> tensor<3x4x2xf32>
  %5 = hlo.transpose %4, dims = [1, 0, 2] : (tensor<3x4x2xf32>) -> tensor<4x3x2xf32>
  return %1, %3, %5 : tensor<2xf32>, tensor<9x5x2xf32>, tensor<4x3x2xf32>
}

// CHECK-LABEL: @kept
func.func @kept(%x: !x, %fill: tensor<f32>, %square: tensor<2x2xf32>, %bounded: !bounded)
    -> (!columns, !x, tensor<2x2xf32>, !bounded, tensor<2xf16>) {
  // CHECK: hlo.copy
  %0 = hlo.copy %x : (!x) -> !columns
  // CHECK: hlo.pad
  %1 = hlo.pad %x, %fill, low = [1, 0], high = [-1, 0], interior = [0, 0] : (!x, tensor<f32>) -> !x
  // CHECK: hlo.broadcast_in_dim
  %2 = hlo.broadcast_in_dim %square, dims = [1, 0] : (tensor<2x2xf32>) -> tensor<2x2xf32>
  // CHECK: hlo.concatenate
  %none = hlo.constant dense<> : tensor<0xf32>
  %3 = hlo.concatenate %bounded, %none, dim = 0 : (!bounded, tensor<0xf32>) -> !bounded
  // Computing on constants is left to a pass that can be turned off.
  // CHECK: hlo.convert
  %values = hlo.constant dense<[1.0, 2.0]> : tensor<2xf32>
  %4 = hlo.convert %values : (tensor<2xf32>) -> tensor<2xf16>
  return %0, %1, %2, %3, %4 : !columns, !x, tensor<2x2xf32>, !bounded, tensor<2xf16>
}
