// RUN: hlogpu-opt %s --emit=hlo-text | FileCheck %s

// CHECK: f32[8]{{.*}} negate(
func.func @main(%x: tensor<8xf32>) -> tensor<8xf32> {
  %y = hlo.negate %x : tensor<8xf32>
  return %y : tensor<8xf32>
}
