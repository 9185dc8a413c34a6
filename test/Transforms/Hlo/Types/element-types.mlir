// RUN: hlogpu-opt %s --hlo-split-complex --hlo-emulate-narrow-types | FileCheck %s

// A sum keeps the parts apart, so that each is a plain reduction.
// CHECK-LABEL:   func @complex_sum(%arg0: tensor<8x2xf32>) -> tensor<2xf32>
// CHECK-COUNT-2: applies hlo.add
func.func @complex_sum(%z: tensor<8xcomplex<f32>>) -> tensor<complex<f32>> {
  %zero = hlo.constant dense<(0.0, 0.0)> : tensor<complex<f32>>
  %0 = hlo.reduce(%z init: %zero) applies hlo.add across dimensions = [0]
      : (tensor<8xcomplex<f32>>, tensor<complex<f32>>) -> tensor<complex<f32>>
  return %0 : tensor<complex<f32>>
}

// Elements that only move are not decoded.
// CHECK-LABEL: func @moved(%arg0: tensor<8xui8>) -> tensor<8xui8>
// CHECK-NEXT:  hlo.reverse %arg0
// CHECK-NEXT:  return
func.func @moved(%x: tensor<8xf8E4M3FN>) -> tensor<8xf8E4M3FN> {
  %0 = hlo.reverse %x, dims = [0] : tensor<8xf8E4M3FN>
  return %0 : tensor<8xf8E4M3FN>
}

// CHECK-LABEL: func @packed(%arg0: tensor<5xui8>) -> tensor<3x3xf32>
func.func @packed(%x: tensor<3x3xi4>) -> tensor<3x3xf32> {
  %0 = hlo.convert %x : (tensor<3x3xi4>) -> tensor<3x3xf32>
  return %0 : tensor<3x3xf32>
}

// CHECK-LABEL: func @plain(%arg0: tensor<8xf16>) -> tensor<8xf16>
// CHECK-NEXT:  hlo.negate %arg0
func.func @plain(%x: tensor<8xf16>) -> tensor<8xf16> {
  %0 = hlo.negate %x : tensor<8xf16>
  return %0 : tensor<8xf16>
}
