// RUN: hlogpu-opt %s --hlo-relax-accuracy | FileCheck %s

// CHECK-LABEL: @softmax
// CHECK: hlo.exponential {{.*}}hlogpu.approximate
// CHECK: hlo.divide {{.*}}hlogpu.approximate
func.func @softmax(%x: tensor<8xf32>) -> tensor<8xbf16> {
  %zero = hlo.constant dense<0.0> : tensor<f32>
  %e = hlo.exponential %x : tensor<8xf32>
  %sum = hlo.reduce(%e init: %zero) applies hlo.add across dimensions = [0] : (tensor<8xf32>, tensor<f32>) -> tensor<f32>
  %sums = hlo.broadcast_in_dim %sum, dims = [] : (tensor<f32>) -> tensor<8xf32>
  %p = hlo.divide %e, %sums : tensor<8xf32>
  %y = hlo.convert %p : (tensor<8xf32>) -> tensor<8xbf16>
  return %y : tensor<8xbf16>
}

// CHECK-LABEL: @also_wide
// CHECK-NOT: approximate
func.func @also_wide(%x: tensor<8xf32>) -> (tensor<8xbf16>, tensor<8xf32>) {
  %e = hlo.exponential %x : tensor<8xf32>
  %y = hlo.convert %e : (tensor<8xf32>) -> tensor<8xbf16>
  return %y, %e : tensor<8xbf16>, tensor<8xf32>
}

// A sum may cancel, and a plain quotient may be a tie.
// CHECK-LABEL: @sensitive
// CHECK-NOT: approximate
func.func @sensitive(%x: tensor<8xf32>, %z: tensor<8xf32>) -> (tensor<8xbf16>, tensor<8xbf16>) {
  %e = hlo.exponential %x : tensor<8xf32>
  %sum = hlo.add %e, %z : tensor<8xf32>
  %y = hlo.convert %sum : (tensor<8xf32>) -> tensor<8xbf16>
  %q = hlo.divide %x, %z : tensor<8xf32>
  %r = hlo.convert %q : (tensor<8xf32>) -> tensor<8xbf16>
  return %y, %r : tensor<8xbf16>, tensor<8xbf16>
}
