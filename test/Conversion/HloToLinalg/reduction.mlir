// RUN: hlogpu-opt %s --convert-hlo-to-linalg | FileCheck %s

// CHECK-LABEL: func @narrow_sum
// CHECK:       linalg.fill ins(%{{.*}} : f32)
// CHECK:       iterator_types = ["parallel", "reduction"]
// CHECK:       arith.addf %out, {{.*}} : f32
// CHECK:       arith.truncf
func.func @narrow_sum(%x: tensor<4x8xbf16>) -> tensor<4xbf16> {
  %zero = hlo.constant dense<0.0> : tensor<bf16>
  %0 = hlo.reduce(%x init: %zero) applies hlo.add across dimensions = [1]
      : (tensor<4x8xbf16>, tensor<bf16>) -> tensor<4xbf16>
  return %0 : tensor<4xbf16>
}

// CHECK-LABEL: func @long_combiner
// CHECK:       linalg.reduce
func.func @long_combiner(%x: tensor<8xi32>, %init: tensor<i32>) -> tensor<i32> {
  %0 = "hlo.reduce"(%x, %init) <{dimensions = array<i64: 0>}> ({
  ^bb0(%a: tensor<i32>, %b: tensor<i32>):
    %less = hlo.compare LT, %a, %b : (tensor<i32>, tensor<i32>) -> tensor<i1>
    %least = hlo.select %less, %a, %b : tensor<i1>, tensor<i32>
    hlo.return %least : tensor<i32>
  }) : (tensor<8xi32>, tensor<i32>) -> tensor<i32>
  return %0 : tensor<i32>
}

// Windows that hold each suffix are a scan. Shorter ones are guarded reads.
// CHECK-LABEL: func @windows
// CHECK:       kernel.scan reverse {{.*}} dimension 0
// CHECK:       iterator_types = ["parallel", "reduction"]
// CHECK:       scf.if
func.func @windows(%x: tensor<8xi32>, %init: tensor<i32>) -> tensor<8xi32> {
  %0 = "hlo.reduce_window"(%x, %init)
      <{window_dimensions = array<i64: 8>, padding = dense<[[0, 7]]> : tensor<1x2xi64>}> ({
  ^bb0(%a: tensor<i32>, %b: tensor<i32>):
    %sum = hlo.add %a, %b : tensor<i32>
    hlo.return %sum : tensor<i32>
  }) : (tensor<8xi32>, tensor<i32>) -> tensor<8xi32>
  %1 = "hlo.reduce_window"(%0, %init)
      <{window_dimensions = array<i64: 7>, padding = dense<[[0, 6]]> : tensor<1x2xi64>}> ({
  ^bb0(%a: tensor<i32>, %b: tensor<i32>):
    %sum = hlo.add %a, %b : tensor<i32>
    hlo.return %sum : tensor<i32>
  }) : (tensor<8xi32>, tensor<i32>) -> tensor<8xi32>
  return %1 : tensor<8xi32>
}
