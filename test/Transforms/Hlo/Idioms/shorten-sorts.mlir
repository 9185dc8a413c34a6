// RUN: hlogpu-opt %s --hlo-shorten-sorts --convert-hlo-to-linalg | FileCheck %s

// CHECK-LABEL: func @first
// CHECK:       kernel.sort {{.*}} -> tensor<4x3xi32>
func.func @first(%x: tensor<4x100xi32>) -> tensor<4x2xi32> {
  %0 = "hlo.sort"(%x) ({
  ^bb0(%a: tensor<i32>, %b: tensor<i32>):
    %less = hlo.compare LT, %a, %b : (tensor<i32>, tensor<i32>) -> tensor<i1>
    hlo.return %less : tensor<i1>
  }) : (tensor<4x100xi32>) -> tensor<4x100xi32>
  %1 = hlo.slice %0 [0:4, 1:3] : (tensor<4x100xi32>) -> tensor<4x2xi32>
  return %1 : tensor<4x2xi32>
}

// CHECK-LABEL: func @all
// CHECK:       kernel.sort {{.*}} -> tensor<100xi32>
func.func @all(%x: tensor<100xi32>) -> (tensor<100xi32>, tensor<2xi32>) {
  %0 = "hlo.sort"(%x) ({
  ^bb0(%a: tensor<i32>, %b: tensor<i32>):
    %less = hlo.compare LT, %a, %b : (tensor<i32>, tensor<i32>) -> tensor<i1>
    hlo.return %less : tensor<i1>
  }) : (tensor<100xi32>) -> tensor<100xi32>
  %1 = hlo.slice %0 [0:2] : (tensor<100xi32>) -> tensor<2xi32>
  return %0, %1 : tensor<100xi32>, tensor<2xi32>
}
