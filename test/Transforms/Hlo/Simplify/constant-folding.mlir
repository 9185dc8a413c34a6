// RUN: hlogpu-opt %s --hlo-constant-folding=max-elements=8 | FileCheck %s

// CHECK-LABEL: func @defined
// CHECK-NEXT:  dense<[255, 4]> : tensor<2xui8>
// CHECK-NEXT:  dense<0.000000e+00> : tensor<f32>
// CHECK-NEXT:  return
func.func @defined() -> (tensor<2xui8>, tensor<f32>) {
  %x = hlo.constant dense<[9, 200]> : tensor<2xui8>
  %y = hlo.constant dense<[0, 50]> : tensor<2xui8>
  %zero = hlo.constant dense<0.0> : tensor<f32>
  %0 = hlo.divide %x, %y : tensor<2xui8>
  %1 = hlo.atan2 %zero, %zero : tensor<f32>
  return %0, %1 : tensor<2xui8>, tensor<f32>
}

// CHECK-LABEL: func @shapes
// CHECK-NEXT:  dense<[15, 9, 15]> : tensor<3xi32>
// CHECK-NEXT:  return
func.func @shapes() -> tensor<3xi32> {
  %x = hlo.constant dense<[[1, 2], [3, 4]]> : tensor<2x2xi32>
  %five = hlo.constant dense<5> : tensor<i32>
  %0 = hlo.slice %x [0:2, 1:2] : (tensor<2x2xi32>) -> tensor<2x1xi32>
  %1 = hlo.pad %0, %five, low = [0, 1], high = [0, 0], interior = [0, 0]
      : (tensor<2x1xi32>, tensor<i32>) -> tensor<2x2xi32>
  %2 = hlo.slice %1 [0:2, 0:1] : (tensor<2x2xi32>) -> tensor<2x1xi32>
  %3 = hlo.slice %x [0:2, 0:1] : (tensor<2x2xi32>) -> tensor<2x1xi32>
  %4 = hlo.concatenate %2, %3, %2, dim = 1
      : (tensor<2x1xi32>, tensor<2x1xi32>, tensor<2x1xi32>) -> tensor<2x3xi32>
  %5 = hlo.reduce(%4 init: %five) applies hlo.add across dimensions = [0]
      : (tensor<2x3xi32>, tensor<i32>) -> tensor<3xi32>
  return %5 : tensor<3xi32>
}

// CHECK-LABEL: func @stays
// CHECK:       hlo.negate {{.*}} : tensor<9xi32>
// CHECK:       hlo.iota
// CHECK:       hlo.negate {{.*}} : tensor<2xi32>
func.func @stays() -> (tensor<9xi32>, tensor<2xi32>) {
  %large = hlo.constant dense<[1, 2, 3, 4, 5, 6, 7, 8, 9]> : tensor<9xi32>
  %0 = hlo.negate %large : tensor<9xi32>
  %iota = hlo.iota dim = 0 : tensor<2xi32>
  %1 = hlo.negate %iota : tensor<2xi32>
  return %0, %1 : tensor<9xi32>, tensor<2xi32>
}
